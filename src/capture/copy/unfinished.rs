//! `jit-PID.unfinished.dump`, which has the recovered code in case jittui is killed.
//!
//! A function goes into the real dump only when it is replaced or the run ends, since by then its
//! shape is known best. Until then this file has the functions as they would be stored now.

use std::{fs, io};

use super::Copier;
use super::dump::CopiedDump;
use super::ranges::EVERYWHERE;

impl Copier {
    /// Writes the file anew, if code was recovered since the last time.
    pub fn save_unfinished(&mut self) -> io::Result<()> {
        self.dump.flush()?;
        let unstored = || self.stretches.overlapping(EVERYWHERE).filter(|it| it.stored.is_none());
        let starts = Vec::from_iter(unstored().map(|it| it.start));
        let sampled = unstored().filter(|it| it.sampled.is_some()).map(|it| it.start);
        let digest = sampled.fold(0, u64::wrapping_add);
        if std::mem::replace(&mut self.unfinished_digest, digest) == digest {
            return Ok(());
        }
        let path = self.dump.unfinished_path();
        let new = path.with_added_extension("new");
        let real = std::mem::replace(&mut self.dump, CopiedDump::new(new.clone(), self.pid));
        let stored = self.finish();
        self.dump = real;
        for start in starts {
            self.stretches.at_mut(start).into_iter().for_each(|it| it.stored = None);
        }
        stored?;
        if new.exists() { fs::rename(new, path) } else { Ok(()) }
    }

    pub fn remove_unfinished(&self) {
        _ = fs::remove_file(self.dump.unfinished_path());
    }
}

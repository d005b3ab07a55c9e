//! A jitdump of code that is copied out of a process, kept in step with later patches.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustc_hash::FxBuildHasher;

use super::process::Memory;
use super::records::{self, CodeLoad};
use crate::code::jit::map::Entry;
use crate::code::jit::{COPIED_MARK, Doubt};
use crate::model::Pid;

/// A larger entry names a whole code heap rather than a function.
const LARGEST_COPY: u32 = 64 << 20;
/// Where `code_index` lies in a load record.
const INDEX_FIELD: u64 = 48;

pub struct CopiedDump {
    pid: Pid,
    file: BufWriter<File>,
    length: u64,
    /// The code that nothing has replaced yet, by address.
    live: BTreeMap<u64, Copied>,
    /// The address from which the next check goes on.
    next_check: u64,
    /// How many entries named memory that could not be read.
    pub missed: u64,
}

struct Copied {
    /// Where in the dump the record is, which also serves as its unique index.
    record: u64,
    /// Where in the dump the code is.
    code: u64,
    size: usize,
    time: u64,
    /// Of the bytes last seen.
    hash: u64,
}

impl CopiedDump {
    pub fn create(path: &Path, pid: Pid) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(256 << 10, File::create_new(path)?);
        let header = records::header(pid.0.cast_unsigned(), COPIED_MARK);
        file.write_all(&header)?;
        let length = header.len() as u64;
        Ok(Self { pid, file, length, live: BTreeMap::new(), next_check: 0, missed: 0 })
    }

    /// Copies the code of `entries`, which were all in the map at `time`.
    pub fn add(
        &mut self,
        entries: &[Entry],
        time: u64,
        doubt: Option<Doubt>,
        memory: &mut Memory,
    ) -> io::Result<()> {
        let (first_new, mut overwritten) = (self.length, Vec::new());
        for entry in entries.iter().filter(|entry| entry.size > 0) {
            let (address, size) = (entry.address.0, entry.size as usize);
            overwritten.extend(self.evict(address, size).filter(|&record| record >= first_new));
            let code = (entry.size <= LARGEST_COPY).then(|| memory.read(address, size)).flatten();
            let Some(code) = code else {
                self.missed += 1;
                continue;
            };
            let (pid, record, name) =
                (self.pid.0.cast_unsigned(), self.length, entry.name.replace('\0', ""));
            let index = Doubt::index(record, doubt);
            let bytes =
                CodeLoad { time, pid, address, index, name: name.as_bytes(), code }.to_bytes();
            self.file.write_all(&bytes)?;
            self.length += bytes.len() as u64;
            let hash = FxBuildHasher.hash_one(code);
            self.live.insert(
                address,
                Copied { record, code: self.length - size as u64, size, time, hash },
            );
        }
        self.file.flush()?;
        overwritten
            .into_iter()
            .try_for_each(|record| label(self.file.get_ref(), record, Doubt::Late))
    }

    /// Forgets the code that overlaps a range, and gives its records.
    fn evict(&mut self, address: u64, size: usize) -> impl Iterator<Item = u64> {
        let before = self.live.range(..address).next_back();
        let reaching = before.filter(|&(start, copied)| start + copied.size as u64 > address);
        let from = reaching.map_or(address, |(&start, _)| start);
        self.live
            .extract_if(from..address + size as u64, |_, _| true)
            .map(|(_, copied)| copied.record)
    }

    /// Labels the copies that were made after `time` as late.
    pub fn doubt_after(&self, time: u64) -> io::Result<()> {
        let mut late = self.live.values().filter(|copied| copied.time > time);
        late.try_for_each(|copied| label(self.file.get_ref(), copied.record, Doubt::Late))
    }

    /// Compares up to `count` more copies with the memory; with `usize::MAX`, all of them.
    pub fn check(&mut self, count: usize, memory: &mut Memory) -> io::Result<()> {
        let from = if count >= self.live.len() { 0 } else { self.next_check };
        let mut copies = self.live.range_mut(from..);
        for (&address, copied) in copies.by_ref().take(count) {
            // Code that has been unmapped stays as it was last seen.
            if let Some(code) = memory.read(address, copied.size) {
                copied.update(self.file.get_ref(), code)?;
            }
        }
        self.next_check = copies.next().map_or(0, |(&address, _)| address);
        Ok(())
    }
}

impl Copied {
    /// Takes over a patch, but not whatever has taken the place of freed code.
    fn update(&mut self, dump: &File, code: &[u8]) -> io::Result<()> {
        let hash = FxBuildHasher.hash_one(code);
        if std::mem::replace(&mut self.hash, hash) == hash {
            return Ok(());
        }
        let mut kept = vec![0; self.size];
        dump.read_exact_at(&mut kept, self.code)?;
        let changed = kept.iter().zip(code).filter(|(old, new)| old != new).count();
        // A JIT may announce a range before it fills it.
        let was_blank = kept.iter().all(|&byte| byte == kept[0]);
        if changed > self.size / 4 && !was_blank {
            return label(dump, self.record, Doubt::Overwritten);
        }
        dump.write_all_at(code, self.code)?;
        label(dump, self.record, Doubt::Patched)
    }
}

fn label(dump: &File, record: u64, doubt: Doubt) -> io::Result<()> {
    dump.write_all_at(&Doubt::index(record, Some(doubt)).to_ne_bytes(), record + INDEX_FIELD)
}

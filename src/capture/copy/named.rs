//! The copies of the code that a perf map names, kept up to date when the JIT patches that code.

use std::hash::BuildHasher;
use std::io;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use super::dump::{CopiedDump, StoredLoad};
use super::memory::ProcessMemory;
use super::ranges::HasRange;
use crate::code::jit::Doubt;

/// The most bytes that the jumps at the end of a block take: a branch, and a jump for its other case.
const MAX_JUMPS_SIZE: u64 = 20;

pub struct NamedCopy {
    pub load: StoredLoad,
    pub name: Box<str>,
    /// When the code was copied.
    pub seen: u64,
    /// When the code was last found to be there.
    pub verified: u64,
    pub last_sample: u64,
    /// The hash of the bytes as they were last seen.
    hash: u64,
}

impl HasRange for NamedCopy {
    fn range(&self) -> Range<u64> {
        self.load.range()
    }
}

impl NamedCopy {
    pub fn new(load: StoredLoad, name: &str, code: &[u8], seen: u64) -> Self {
        let hash = FxBuildHasher.hash_one(code);
        Self { load, name: name.into(), seen, verified: seen, last_sample: 0, hash }
    }

    /// The part of the copy that is left when another line of the map begins at `address`. A JIT
    /// that names each block writes the next block over the jumps at the end of the last. Any
    /// larger overlap means that the code is gone, which gives an error.
    pub fn continued_at(mut self, address: u64) -> Result<Self, Self> {
        let Range { start, end } = self.range();
        if address <= start || end - address > MAX_JUMPS_SIZE {
            return Err(self);
        }
        self.load = self.load.up_to(address);
        Ok(self)
    }

    /// Compares the copy with the memory. A small change is a patch, and is written to the copy. A
    /// large one means that other code has replaced this. Returns whether the code is still there;
    /// if it has been unmapped, it stays as it was last seen.
    pub fn verify(
        &mut self,
        memory: &mut ProcessMemory,
        dump: &mut CopiedDump,
    ) -> io::Result<bool> {
        let Some(code) = (self.verified < memory.time).then(|| memory.read(self.range())).flatten()
        else {
            return Ok(true);
        };
        let hash = FxBuildHasher.hash_one(&code[..]);
        if hash != self.hash {
            let kept = dump.code(self.load)?;
            let changed = kept.iter().zip(&code).filter(|(old, new)| old != new).count();
            // A JIT may announce a range before it fills it.
            let was_blank = kept.iter().all(|&byte| byte == kept[0]);
            if changed > code.len() / 4 && !was_blank {
                dump.label(self.load, Some(Doubt::Overwritten))?;
                return Ok(false);
            }
            if changed > 0 {
                dump.patch(self.load, &code)?;
            }
        }
        self.hash = hash;
        self.verified = memory.time;
        Ok(true)
    }
}

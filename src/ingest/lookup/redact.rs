//! Decides which words of a copied stack a small archive keeps: addresses of code or of the stack.

use std::fs::File;
use std::path::Path;

use super::Recording;
use crate::files::{open_regular, own_folder};
use crate::ingest::owners::RangeSet;
use crate::isa;
use crate::model::Machine;
use crate::perf::{PerfFile, Unwinder, UserRegisters};
use crate::work::Progress;

/// A word that is this close to the stack pointer is assumed to be an address in the stack.
const MAX_STACK_SIZE: u64 = 8 << 20;

struct Addresses {
    machine: Option<Machine>,
    /// The addresses at which any process had code.
    code: RangeSet,
}

impl Unwinder for Addresses {
    fn needs(&self, registers: &UserRegisters) -> impl Fn(u64) -> bool {
        let narrow = if registers.is_64_bit { None } else { self.machine.and_then(isa::companion) };
        let abi = narrow.or(self.machine).and_then(isa::abi);
        let stack_pointer = abi.and_then(|abi| {
            let number = abi.sampled.iter().position(|&column| column == abi.stack_pointer)?;
            registers.get(number as u32)
        });
        let address_bits = abi.map_or(u64::MAX, |abi| abi.address_bits);
        move |word| {
            stack_pointer.is_some_and(|pointer| word.abs_diff(pointer) < MAX_STACK_SIZE)
                || self.code.contains(word & address_bits)
        }
    }
}

impl Recording {
    /// As [`PerfFile::redacted`]. `path` is the recording's file, or the folder of `--threads`.
    pub fn redacted(
        &self,
        path: &Path,
        progress: &Progress,
    ) -> anyhow::Result<Vec<(String, File)>> {
        let head = own_folder::head_of(path);
        let mut file = PerfFile::open(open_regular(&head)?, &head.to_string_lossy())?;
        if path.is_dir() {
            file.add_thread_files(path)?;
        }
        let mut code = RangeSet::default();
        for mapping in self.map.images.all.values().flat_map(|image| image.mappings.all()) {
            // A call at the end of a mapping returns to the first address after it.
            code.add(mapping.start.0..mapping.end().saturating_add(1));
        }
        for function in self.profile.functions.values() {
            code.add(function.address.0..function.address.0.saturating_add(function.size.into()));
        }
        file.redacted(&Addresses { machine: self.map.binaries.machine, code }, progress)
    }
}

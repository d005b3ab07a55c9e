//! Frees the disk space of the jitdump records that `jittui top` no longer needs.
//!
//! A dump's writer goes on appending, and its readers remember offsets, so nothing can move. Each run
//! of unneeded records becomes one record of a type that readers skip, with a hole for its body.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::{HEAD, Index, MAX_RECORD_SIZE};
use crate::code::jit::JitFile;

const UNUSED_RECORD: u32 = 0x6a69_0003;
/// A shorter hole would free no block.
const MIN_HOLE_SIZE: u64 = 8 << 10;

/// The byte ranges of a dump that no remaining code load uses. The dump must have this machine's
/// byte order.
pub struct UnusedRanges {
    path: PathBuf,
    ranges: Vec<Range<u64>>,
}

impl Index {
    /// Returns `None` if the file cannot be read, or if it has a `JIT_CODE_MOVE` record, because
    /// the index does not keep the offsets of those.
    pub fn unused_ranges(&self, dump: &JitFile) -> Option<UnusedRanges> {
        if !self.moves.is_empty() {
            return None;
        }
        let file = dump.file.file().ok()?;
        let mut starts = Vec::from_iter(self.scan.waiting_records().chain(self.inlined.records()));
        for records in &self.records {
            starts.extend(records.code.iter().map(|code| code.start));
            starts.extend([records.lines, records.unwinding].into_iter().flatten().map(u64::from));
        }
        starts.sort_unstable();
        // The header of the file has its size at offset 8, and a record has its size at offset 4.
        let size_at = |offset| {
            let mut size = [0; 4];
            file.read_exact_at(&mut size, offset).ok()?;
            Some(u64::from(u32::from_ne_bytes(size)))
        };
        let mut ranges = Vec::new();
        let mut previous = None;
        for start in starts.into_iter().chain([self.scan.position]) {
            if start - previous.unwrap_or(0) >= MIN_HOLE_SIZE {
                let used_end = previous.map_or(size_at(8), |at| Some(at + size_at(at + 4)?))?;
                ranges.extend((start >= used_end + MIN_HOLE_SIZE).then_some(used_end..start));
            }
            previous = Some(start);
        }
        Some(UnusedRanges { path: dump.path.clone(), ranges })
    }
}

impl UnusedRanges {
    pub fn reclaim(&self) -> io::Result<()> {
        let file = File::options().write(true).open(&self.path)?;
        for range in &self.ranges {
            // The last record takes the remainder, so that it is never too short for its header.
            let step = u64::from(MAX_RECORD_SIZE / 2);
            let count = ((range.end - range.start) / step).max(1);
            for index in 0..count {
                let start = range.start + index * step;
                let end = if index + 1 == count { range.end } else { start + step };
                let header = [UNUSED_RECORD, (end - start) as u32, 0, 0].map(u32::to_ne_bytes);
                file.write_all_at(header.as_flattened(), start)?;
                punch_hole(&file, start + HEAD as u64..end)?;
            }
        }
        Ok(())
    }
}

#[cfg(target_os = "linux")]
fn punch_hole(file: &File, range: Range<u64>) -> io::Result<()> {
    use nix::fcntl::{FallocateFlags, fallocate};
    let flags = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
    Ok(fallocate(file, flags, range.start as _, (range.end - range.start) as _)?)
}

/// `jittui top` needs Linux.
#[cfg(not(target_os = "linux"))]
fn punch_hole(_: &File, _: Range<u64>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

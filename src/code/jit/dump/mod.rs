//! Jitdumps, as `tools/perf/Documentation/jitdump-specification.txt` in Linux describes them.
//!
//! linux-perf-data parses the records. It trusts their sizes and counts, so those are checked here.

mod contents;
pub(super) mod inlined;
mod java_frames;
mod reclaim;
mod scan;

pub use contents::EhFrame;
pub use java_frames::{JavaCompilation, JavaFrames, JavaMethod};
pub use reclaim::UnusedRanges;
pub(super) use scan::read_header;

use std::num::NonZeroU64;

use linux_perf_data::Endianness;
use linux_perf_data::jitdump::JitDumpRecordHeader;
use linux_perf_data::linux_perf_event_reader::RawData;
use smallvec::SmallVec;

use super::{Keep, Move};
use crate::model::{Diagnostic, Machine};

const HEAD: usize = JitDumpRecordHeader::SIZE;
/// A larger record is treated as damage.
const MAX_RECORD_SIZE: u32 = 1 << 30;

/// This value in the header's padding marks a dump whose code `jittui record` copied from a
/// process.
pub const COPIED_MARK: u32 = u32::from_be_bytes(*b"copy");

/// The `code_index` of a load whose code a small archive has replaced with zeros.
const LEFT_OUT: [u8; 8] = *b"left out";
/// The offset of `code_index` in a load's record.
const CODE_INDEX: usize = 48;

/// Why copied bytes may differ from those that ran. It is stored in the top byte of a load's
/// `code_index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The JIT changed a small part of the code after it had announced it.
    Patched = 1,
    /// The JIT changed much of the code, and may have freed it.
    Overwritten = 2,
    /// The code may have been copied long after it was compiled: when attaching, or at exit.
    Late = 3,
}

impl Doubt {
    const SHIFT: u32 = 56;

    /// The `code_index` for the load that is numbered `serial`.
    pub fn index(serial: u64, doubt: Option<Self>) -> u64 {
        doubt.map_or(0, |doubt| doubt as u64) << Self::SHIFT | serial
    }

    fn of(code_index: u64) -> Option<Self> {
        let all = [Self::Patched, Self::Overwritten, Self::Late];
        all.into_iter().find(|&doubt| doubt as u64 == code_index >> Self::SHIFT)
    }

    fn caveat(self) -> &'static str {
        match self {
            Self::Patched => "the JIT patched this code while it ran; this is its last form",
            Self::Overwritten => {
                "the JIT overwrote this code without announcing it; this is its earlier form"
            }
            Self::Late => "this code was copied late, and may have changed since it was sampled",
        }
    }
}

/// Where a dump's records are, so that they can be read on demand.
#[derive(Clone)]
pub(super) struct Index {
    pub moves: Vec<Move>,
    machine: Machine,
    endian: Endianness,
    /// The padding word of the header.
    mark: u32,
    /// Warnings about the header, such as an unknown version.
    header_warnings: Vec<Diagnostic>,
    /// One item for each load.
    records: Vec<Records>,
    inlined: inlined::Inlined,
    scan: scan::State,
}

/// The file offsets of the records about one load.
#[derive(Clone)]
struct Records {
    /// There is one record, unless the load was joined from several blocks.
    code: SmallVec<[CodeRecord; 1]>,
    lines: Option<NonZeroU64>,
    unwinding: Option<NonZeroU64>,
}

#[derive(Clone, Copy)]
struct CodeRecord {
    start: u64,
    size: u32,
    /// The CRC of the first [`Index::covered`] bytes, which shows whether the file has changed.
    checksum: u32,
}

impl Index {
    /// How many bytes of a load's record its checksum covers. In a copied dump, the recorder
    /// rewrites everything from `code_index` on when the JIT patches the code.
    fn covered(&self) -> usize {
        if self.mark == COPIED_MARK { CODE_INDEX } else { usize::MAX }
    }

    /// Overwrites in `file` the code, the tables and the names that a small archive does not `keep`.
    pub fn blank(&self, file: &mut [u8], keep: &[Keep]) -> Option<()> {
        for load in (0..keep.len()).filter(|&load| keep[load] != Keep::Code) {
            let records = &self.records[load];
            for code in &records.code {
                let record = file.get_mut(code.start as usize..)?.get_mut(..code.size as usize)?;
                let (index, name) = record.get_mut(CODE_INDEX..)?.split_first_chunk_mut()?;
                *index = LEFT_OUT;
                let name_len = memchr::memchr(0, name)?;
                name[name_len..].fill(0);
                if keep[load] == Keep::Nothing {
                    name[..name_len].fill(b'?');
                }
            }
            // The head of each line table stays, because `is_biased` needs all of them.
            let tables = [records.lines, records.unwinding].into_iter().flatten();
            let tables = tables.map(|start| (start.get(), scan::LINE_TABLE_HEAD));
            // The record of an inlined method starts with its address and its size.
            for (start, kept) in tables.chain(self.inlined_in(load).iter().map(|&at| (at, 16))) {
                let record = file.get_mut(start as usize..)?;
                let header =
                    JitDumpRecordHeader::parse(self.endian, RawData::Single(record)).ok()?;
                let rest = record.get_mut(HEAD + kept..header.total_size as usize);
                rest.unwrap_or_default().fill(0);
            }
        }
        Some(())
    }

    pub fn retain(&mut self, keep: &[bool]) {
        // For each load, how many of the loads before it are kept.
        let mut before = vec![0];
        keep.iter().for_each(|&kept| before.push(before[before.len() - 1] + usize::from(kept)));
        for (records, _) in self.records.iter().zip(keep).filter(|(_, kept)| !**kept) {
            self.inlined.placed.remove(&records.code[0].start);
        }
        super::loads::retain(&mut self.records, keep);
        self.moves.retain(|moved| keep[moved.load]);
        for moved in &mut self.moves {
            moved.load = before[moved.load];
            moved.position = before[moved.position];
        }
        self.scan.renumber(keep, &before);
    }
}

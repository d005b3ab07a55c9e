//! The methods that a JIT inlined. The JIT announces them through VTune's API, and our collector
//! writes them to the dump.
//!
//! The record type is our own, and perf skips it. It has an address, a size, a name, and then the
//! content of a `JIT_CODE_DEBUG_INFO` record. It may come before or after the load that contains
//! the method.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Index;
use super::contents::{line_entries, word};
use crate::code::jit::{JitFile, LineTable, Load};
use crate::code::{Lines, SourceFrame};
use crate::model::{Address, Offset};
use crate::store::SharedSort;

pub const INLINED_METHOD: u32 = 0x6a69_0001;

/// The records of inlined methods, each given by its file offset.
#[derive(Clone, Default)]
pub struct Inlined {
    /// The records inside each load, by the file offset of the load's record.
    pub placed: BTreeMap<u64, Vec<u64>>,
    /// The records that lie in no load yet, by their address.
    waiting: BTreeMap<Address, Vec<u64>>,
}

impl Inlined {
    pub fn records(&self) -> impl Iterator<Item = u64> {
        self.placed.values().chain(self.waiting.values()).flatten().copied()
    }

    /// `host` is the record of the load that contains `address`, if there is one yet.
    pub fn add(&mut self, record: u64, address: Address, host: Option<u64>) {
        match host {
            Some(host) => self.placed.entry(host).or_default().push(record),
            None => self.waiting.entry(address).or_default().push(record),
        }
    }

    /// Assigns the waiting records that lie in a new `load` to it.
    pub fn claim(&mut self, load: Load, record: u64) {
        let addresses = load.address..load.address.plus(Offset(load.size));
        for (_, records) in self.waiting.extract_if(addresses, |_, _| true) {
            self.placed.entry(record).or_default().extend(records);
        }
    }
}

struct Method {
    offsets: Range<u32>,
    name: Option<Arc<str>>,
    /// Offsets count from the method's own start.
    lines: Lines,
}

impl Index {
    pub fn inlined_in(&self, load: usize) -> &[u64] {
        self.inlined.placed.get(&self.records[load].code[0].start).map_or(&[], Vec::as_slice)
    }

    /// The load's `own` lines, with the frames of its inlined methods added.
    pub(super) fn with_inlined(&self, dump: &JitFile, load: usize, own: Lines) -> Lines {
        // No compiler inlines this deeply.
        const MAX_DEPTH: usize = 256;
        let mut methods = Vec::from_iter(
            self.inlined_in(load).iter().filter_map(|&at| self.method(dump, load, at)),
        );
        if methods.is_empty() {
            return own;
        }
        methods.insert(0, Method { offsets: 0..dump.loads()[load].size, name: None, lines: own });
        methods.shared_sort_by_key(|method| (method.offsets.start, !method.offsets.end));
        let mut bounds =
            Vec::from_iter(methods.iter().flat_map(|Method { offsets, lines, .. }| {
                let runs = lines.runs.iter().flat_map(|run| [run.start.0, run.end.0]);
                runs.map(|offset| offsets.start + offset).chain([offsets.start, offsets.end])
            }));
        bounds.sort_unstable();
        bounds.dedup();
        let mut lines = Lines::default();
        let mut later = methods.iter().peekable();
        let mut open = Vec::new();
        for &[start, end] in bounds.array_windows() {
            open.extend(std::iter::from_fn(|| {
                later.next_if(|method| method.offsets.start <= start)
            }));
            open.retain(|method| method.offsets.end > start);
            open.truncate(MAX_DEPTH);
            let frames = Vec::from_iter(open.iter().rev().map(|method| method.frame_at(start)));
            if frames.len() > 1 || frames.iter().any(|frame| frame.line != 0) {
                lines.push(Offset(start), Offset(end), frames);
            }
        }
        lines
    }

    fn method(&self, dump: &JitFile, load: usize, at: u64) -> Option<Method> {
        let bytes = self.record(dump, load, at)?;
        let host = dump.loads()[load];
        let start = Address(word(self.endian, &bytes, 0)?).within(host.address, host.size)?.0;
        let size = word(self.endian, &bytes, 1)?.min((host.size - start).into()) as u32;
        let (name, table) = bytes[16..].split_at(memchr::memchr(0, &bytes[16..])?);
        let name = String::from_utf8_lossy(name);
        let entries = line_entries(self.endian, &table[1..]).unwrap_or_default();
        let lines = LineTable { name: "", size, entries, others_biased: Some(false) }.into_lines();
        Some(Method { offsets: start..start + size, name: Some(name.into()), lines })
    }
}

impl Method {
    /// A method without a line table gets line 0 and an empty file name.
    fn frame_at(&self, offset: u32) -> SourceFrame {
        let unknown = || SourceFrame { function: None, file: "".into(), line: 0, column: None };
        let own = self.lines.at(Offset(offset - self.offsets.start)).first();
        SourceFrame { function: self.name.clone(), ..own.cloned().unwrap_or_else(unknown) }
    }
}

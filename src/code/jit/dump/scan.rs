//! One pass over a jitdump that records each load, and the positions of its other records.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Context;
use linux_perf_data::Endianness;
use linux_perf_data::jitdump::{
    JitCodeLoadRecord, JitCodeMoveRecord, JitDumpHeader, JitDumpRecordHeader,
    JitDumpRecordType as Type,
};
use linux_perf_data::linux_perf_event_reader::RawData;
use rustc_hash::FxHashMap;

use super::contents::word;
use super::inlined::{INLINED_METHOD, Inlined};
use super::{COPIED_MARK, CodeRecord, HEAD, Index, MAX_RECORD_SIZE, Records};
use crate::code::jit::line_table::BIAS;
use crate::code::jit::loads::{Load, Loads, Move, code_size};
use crate::code::jit::{self, Clock, JitFile};
use crate::model::{Address, Diagnostic, Endian, Machine, Pid};

/// The only defined flag. It says that times come from the processor's counter.
const ARCH_TIMESTAMP: u64 = 1;
/// What V8 puts in the header's padding.
const V8_MARK: u32 = 0xdead_beef;
/// The size of the code's address, the number of entries, and the first entry's address.
pub const LINE_TABLE_HEAD: usize = 24;

/// Reads the header, and sets up `jit` as a dump that has no loads yet.
pub fn read_header(jit: &mut JitFile, reader: impl Read) -> anyhow::Result<()> {
    // A later version may have a longer header, and the parser needs all of it.
    let mut bytes = Vec::new();
    reader.take(4096).read_to_end(&mut bytes)?;
    let header = JitDumpHeader::parse(RawData::Single(&bytes))
        .ok()
        .context("its jitdump header is cut off or damaged")?;
    let mark = [bytes[16], bytes[17], bytes[18], bytes[19]];
    let (endian, order, mark) = match &header.magic {
        b"JiTD" => (Endianness::BigEndian, Endian::Big, u32::from_be_bytes(mark)),
        _ => (Endianness::LittleEndian, Endian::Little, u32::from_le_bytes(mark)),
    };
    let machine =
        Machine { number: header.elf_machine_arch.try_into().unwrap_or(0), endian: order };
    jit.machine = Some(machine).filter(|machine| machine.is_known());
    jit.pid = Some(Pid(header.pid.cast_signed()));
    jit.clock = if header.flags == ARCH_TIMESTAMP { Clock::Tsc } else { Clock::Monotonic };
    jit.copied = mark == COPIED_MARK;
    jit.index = jit::Index::Dump(Box::new(Index {
        moves: Vec::new(),
        machine,
        endian,
        mark,
        header_warnings: header_warnings(&jit.path, &header),
        records: Vec::new(),
        inlined: Inlined::default(),
        scan: State { position: header.total_size.into(), ..State::default() },
    }));
    Ok(())
}

fn header_warnings(path: &Path, header: &JitDumpHeader) -> Vec<Diagnostic> {
    let JitDumpHeader { version, flags, .. } = header;
    let path = path.display();
    let mut causes = Vec::new();
    if *version != 1 {
        causes.push(format!("{path} is a version {version} jitdump, and was read as version 1"));
    }
    if flags & !ARCH_TIMESTAMP != 0 {
        causes.push(format!("{path} has unknown flags ({flags:#x}), so all its flags are ignored"));
    }
    causes.into_iter().map(Diagnostic::new).collect()
}

/// The state that is carried from one record to the next.
#[derive(Clone, Default)]
pub struct State {
    /// Where the next record starts.
    pub position: u64,
    /// The line tables whose code has not been loaded yet, by the code's address.
    waiting_lines: FxHashMap<u64, NonZeroU64>,
    /// An unwinding record, which applies to the next load.
    waiting_unwinding: Option<NonZeroU64>,
    /// The current load at each address. It is brought up to date only when a record needs it.
    by_address: BTreeMap<Address, usize>,
    /// How many loads have been added to `by_address`.
    settled: usize,
    /// The number of line tables, and how many of them start at [`BIAS`].
    tables: u64,
    tables_at_bias: u64,
    malformed: u64,
}

/// Why no more records can be read.
enum Stop {
    CutOff,
    Damaged,
}

impl State {
    /// Where the records start that wait for their load.
    pub fn waiting_records(&self) -> impl Iterator<Item = u64> {
        self.waiting_lines.values().chain(&self.waiting_unwinding).map(|start| start.get())
    }

    fn settle(&mut self, loads: &[Load]) {
        let unsettled = loads.iter().enumerate().skip(self.settled);
        self.by_address.extend(unsettled.map(|(index, load)| (load.address, index)));
        self.settled = loads.len();
    }

    /// Renumbers the loads after some were dropped. `before` has the number of kept loads before
    /// each load.
    pub fn renumber(&mut self, keep: &[bool], before: &[usize]) {
        self.by_address.retain(|_, &mut load| keep[load]);
        self.by_address.values_mut().for_each(|load| *load = before[*load]);
        self.settled = before[self.settled];
    }
}

impl Index {
    /// Continues reading where the last call stopped, and returns the problems with the file.
    pub fn read(
        &mut self,
        reader: &mut BufReader<&File>,
        path: &Path,
        loads: &mut Loads,
        finished: bool,
    ) -> io::Result<Vec<Diagnostic>> {
        let length = reader.get_ref().metadata()?.len();
        reader.seek(SeekFrom::Start(self.scan.position))?;
        let trouble = match self.read_records(reader, length, loads) {
            Err(Stop::CutOff) if finished => Some("is cut off in the record"),
            Err(Stop::Damaged) => Some("is damaged"),
            _ => None,
        };
        let State { position, malformed, .. } = self.scan;
        let path = path.display();
        let kept = loads.all().len();
        let causes = [
            trouble.map(|trouble| {
                format!("{path} {trouble} at byte {position}; code loads read before that: {kept}")
            }),
            (malformed > 0).then(|| format!("{path}: malformed records skipped: {malformed}")),
        ];
        let troubles = causes.into_iter().flatten().map(Diagnostic::new);
        Ok(self.header_warnings.iter().cloned().chain(troubles).collect())
    }

    /// The file's length does not show this, because JITs that map the file extend it in advance.
    pub fn has_new_record(&self, file: &File) -> bool {
        let mut head = [0; HEAD];
        file.read_exact_at(&mut head, self.scan.position).is_ok() && head != [0; HEAD]
    }

    /// Whether the addresses in the line tables seem to include [`BIAS`].
    pub(super) fn is_biased(&self) -> bool {
        self.mark == V8_MARK || self.scan.tables_at_bias * 2 > self.scan.tables
    }

    fn read_records(
        &mut self,
        reader: &mut BufReader<&File>,
        length: u64,
        loads: &mut Loads,
    ) -> Result<(), Stop> {
        let mut record = Vec::new();
        while let Some(left @ 1..) = length.checked_sub(self.scan.position) {
            let mut head = [0; HEAD];
            let present = left.min(HEAD as u64) as usize;
            reader.read_exact(&mut head[..present]).or(Err(Stop::CutOff))?;
            // JITs that map the file extend it with zeros in advance.
            if head == [0; HEAD] {
                break;
            }
            let header = JitDumpRecordHeader::parse(self.endian, RawData::Single(&head));
            let header = header.or(Err(Stop::Damaged))?;
            if present < HEAD || u64::from(header.total_size) > left {
                return Err(Stop::CutOff);
            }
            if !(HEAD as u32..=MAX_RECORD_SIZE).contains(&header.total_size) {
                return Err(Stop::Damaged);
            }
            let size = header.total_size as usize;
            let wanted = match header.record_type {
                Type::JIT_CODE_LOAD | Type::JIT_CODE_MOVE => size,
                _ => size.min(HEAD + LINE_TABLE_HEAD),
            };
            record.resize(wanted, 0);
            record[..HEAD].copy_from_slice(&head);
            reader.read_exact(&mut record[HEAD..]).or(Err(Stop::CutOff))?;
            reader.seek_relative((size - wanted) as i64).or(Err(Stop::CutOff))?;
            self.scan.malformed += u64::from(self.add(&header, &record, loads).is_err());
            self.scan.position += u64::from(header.total_size);
        }
        Ok(())
    }

    fn add(
        &mut self,
        header: &JitDumpRecordHeader,
        record: &[u8],
        loads: &mut Loads,
    ) -> io::Result<()> {
        let start = self.scan.position;
        let body = &record[HEAD..];
        let endian = self.endian;
        let data = RawData::Single(body);
        let time = header.timestamp;
        match header.record_type {
            Type::JIT_CODE_LOAD => {
                let checksum = crc32fast::hash(&record[..self.covered().min(record.len())]);
                let code = CodeRecord { start, size: header.total_size, checksum };
                self.load(&JitCodeLoadRecord::parse(endian, data)?, time, code, loads);
            }
            Type::JIT_CODE_MOVE => {
                self.relocate(&JitCodeMoveRecord::parse(endian, data)?, time, loads.all());
            }
            Type::JIT_CODE_DEBUG_INFO => self.line_table(body),
            Type(INLINED_METHOD) => _ = self.inlined_method(body, loads.all()),
            Type::JIT_CODE_UNWINDING_INFO => self.scan.waiting_unwinding = NonZeroU64::new(start),
            _ => {}
        }
        Ok(())
    }

    fn load(&mut self, record: &JitCodeLoadRecord, time: u64, code: CodeRecord, loads: &mut Loads) {
        // `vma` should be the same, but LLVM leaves it 0.
        let address = record.code_addr;
        let lines = self.scan.waiting_lines.remove(&address);
        let unwinding = self.scan.waiting_unwinding.take();
        let Some(size) = code_size(address, record.code_bytes.len() as u64) else { return };
        let load =
            Load { address: Address(address), size, pid: Pid(record.pid.cast_signed()), time };
        let name = record.function_name.as_slice();
        let name = String::from_utf8_lossy(&name);
        let is_joined = if self.mark == COPIED_MARK {
            loads.push_or_join(load, &name)
        } else {
            loads.push(load, &name);
            false
        };
        if !is_joined {
            self.inlined.claim(load, code.start);
            return self.records.push(Records { code: [code].into(), lines, unwinding });
        }
        let last = loads.all().len() - 1;
        if last == self.records.len() {
            self.records.push(self.records[last - 1].clone());
        }
        self.records[last].code.push(code);
    }

    /// Handles a move. The code is found by its old address, because not every JIT keeps
    /// `code_index` unique.
    fn relocate(&mut self, record: &JitCodeMoveRecord, time: u64, loads: &[Load]) {
        let scan = &mut self.scan;
        scan.settle(loads);
        let (from, to) = (Address(record.old_code_addr), Address(record.new_code_addr));
        let fits = |&load: &usize| code_size(to.0, loads[load].size.into()).is_some();
        let Some(load) = scan.by_address.remove(&from).filter(fits) else {
            scan.malformed += 1;
            return;
        };
        scan.by_address.insert(to, load);
        let pid = Pid(record.pid.cast_signed());
        self.moves.push(Move { load, from, to, pid, time, position: loads.len() });
    }

    fn inlined_method(&mut self, head: &[u8], loads: &[Load]) -> Option<()> {
        let address = Address(word(self.endian, head, 0)?);
        self.scan.settle(loads);
        let before = self.scan.by_address.range(..=address).next_back();
        let host =
            before.filter(|&(&start, &load)| address.within(start, loads[load].size).is_some());
        let host = host.map(|(_, &load)| self.records[load].code[0].start);
        self.inlined.add(self.scan.position, address, host);
        Some(())
    }

    fn line_table(&mut self, head: &[u8]) {
        let scan = &mut self.scan;
        let field = |index| word(self.endian, head, index);
        let at = NonZeroU64::new(scan.position);
        let (Some(address), Some(first), Some(at)) = (field(0), field(2), at) else { return };
        scan.waiting_lines.insert(address, at);
        scan.tables += 1;
        scan.tables_at_bias += u64::from(first.wrapping_sub(address).cast_signed() == BIAS);
    }
}

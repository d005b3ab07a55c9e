//! One pass over a jitdump that notes each load, and where its other records are.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::num::NonZeroU64;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use linux_perf_data::Endianness;
use linux_perf_data::jitdump::{
    JitCodeLoadRecord, JitCodeMoveRecord, JitDumpHeader, JitDumpRecordHeader,
    JitDumpRecordType as Type,
};
use linux_perf_data::linux_perf_event_reader::RawData;
use rustc_hash::FxHashMap;

use super::contents::word;
use super::{COPIED_MARK, Index, LARGEST_RECORD, Place};
use crate::code::jit::line_table::BIAS;
use crate::code::jit::loads::{Load, Loads, Move, code_size};
use crate::code::jit::{self, Clock, JitFile};
use crate::model::{Address, Diagnostic, Endian, Machine, Pid};

/// The only flag there is: times come from the processor's counter.
const ARCH_TIMESTAMP: u64 = 1;
/// What V8 puts in the header's padding.
const V8_MARK: u32 = 0xdead_beef;
/// The code's address, the number of entries, and the first entry's address.
const LINE_TABLE_HEAD: usize = 24;

pub fn read(path: &Path, mut reader: BufReader<File>) -> anyhow::Result<JitFile> {
    let length = reader.get_ref().metadata()?.len();
    let (header, endian, mark) = read_header(&mut reader)?;
    let machine = Machine {
        number: header.elf_machine_arch.try_into().unwrap_or(0),
        endian: if endian == Endianness::BigEndian { Endian::Big } else { Endian::Little },
    };
    let mut scan = Scan::new(machine, endian);
    let mut diagnostics = oddities(path, &header);
    if let Err(error) = scan.records(&mut reader, header.total_size.into(), length) {
        let (path, kept) = (path.display(), scan.loads.all().len());
        let cause = format!("{path} {error}; code loads read before that: {kept}");
        diagnostics.push(Diagnostic::new(cause));
    }
    if scan.malformed > 0 {
        let (path, count) = (path.display(), scan.malformed);
        diagnostics.push(Diagnostic::new(format!("{path}: malformed records skipped: {count}")));
    }
    scan.index.biased = mark == V8_MARK || scan.tables_at_bias * 2 > scan.tables;
    Ok(JitFile {
        path: path.into(),
        machine: Some(machine).filter(|machine| machine.number != 0),
        pid: Some(Pid(header.pid.cast_signed())),
        clock: if header.flags == ARCH_TIMESTAMP { Clock::Tsc } else { Clock::Monotonic },
        copied: mark == COPIED_MARK,
        diagnostics,
        loads: scan.loads,
        index: jit::Index::Dump(scan.index),
    })
}

/// Also gives the byte order and the padding word, and leaves `reader` at the first record.
fn read_header(reader: &mut BufReader<File>) -> anyhow::Result<(JitDumpHeader, Endianness, u32)> {
    // Room for a later version's longer header, all of which the parser wants to see.
    let mut bytes = Vec::new();
    reader.by_ref().take(4096).read_to_end(&mut bytes)?;
    let header = JitDumpHeader::parse(RawData::Single(&bytes))
        .ok()
        .context("its jitdump header is cut off or damaged")?;
    reader.seek_relative(i64::from(header.total_size) - bytes.len() as i64)?;
    let mark = [bytes[16], bytes[17], bytes[18], bytes[19]];
    Ok(match &header.magic {
        b"JiTD" => (header, Endianness::BigEndian, u32::from_be_bytes(mark)),
        _ => (header, Endianness::LittleEndian, u32::from_le_bytes(mark)),
    })
}

fn oddities(path: &Path, header: &JitDumpHeader) -> Vec<Diagnostic> {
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

struct Scan {
    index: Index,
    loads: Loads,
    /// Line tables whose code has not been loaded yet, by its address.
    waiting_lines: FxHashMap<u64, NonZeroU64>,
    /// Unwinding information is for the next load.
    waiting_unwinding: Option<NonZeroU64>,
    /// The load that now lies at an address. It is filled only once something moves.
    residents: FxHashMap<Address, usize>,
    /// How many loads `residents` has been told of.
    settled: usize,
    tables: u64,
    tables_at_bias: u64,
    malformed: u64,
}

impl Scan {
    fn new(machine: Machine, endian: Endianness) -> Self {
        Self {
            index: Index { moves: Vec::new(), machine, endian, places: Vec::new(), biased: false },
            loads: Loads::default(),
            waiting_lines: FxHashMap::default(),
            waiting_unwinding: None,
            residents: FxHashMap::default(),
            settled: 0,
            tables: 0,
            tables_at_bias: 0,
            malformed: 0,
        }
    }

    /// Reads the records from `at` to `length`. An error completes a sentence about the file.
    fn records(
        &mut self,
        reader: &mut BufReader<File>,
        mut at: u64,
        length: u64,
    ) -> anyhow::Result<()> {
        const HEAD: usize = JitDumpRecordHeader::SIZE;
        let mut body = Vec::new();
        while at < length {
            let cut_off = || format!("is cut off in the record at byte {at}");
            let mut head = [0; HEAD];
            let present = (length - at).min(HEAD as u64) as usize;
            reader.read_exact(&mut head[..present]).with_context(cut_off)?;
            // Writers that map the file grow it ahead of what they write.
            if head == [0; HEAD] {
                break;
            }
            let header = JitDumpRecordHeader::parse(self.index.endian, RawData::Single(&head))?;
            ensure!(present == HEAD && u64::from(header.total_size) <= length - at, cut_off());
            if !(HEAD as u32..=LARGEST_RECORD).contains(&header.total_size) {
                bail!("is damaged at byte {at}");
            }
            let size = header.total_size as usize - HEAD;
            let wanted = match header.record_type {
                Type::JIT_CODE_LOAD | Type::JIT_CODE_MOVE => size,
                _ => size.min(LINE_TABLE_HEAD),
            };
            body.resize(wanted, 0);
            reader.read_exact(&mut body).with_context(cut_off)?;
            reader.seek_relative((size - wanted) as i64).with_context(cut_off)?;
            if self.record(&header, at, &body).is_err() {
                self.malformed += 1;
            }
            at += u64::from(header.total_size);
        }
        Ok(())
    }

    fn record(&mut self, header: &JitDumpRecordHeader, at: u64, body: &[u8]) -> io::Result<()> {
        let (endian, data, time) = (self.index.endian, RawData::Single(body), header.timestamp);
        match header.record_type {
            Type::JIT_CODE_LOAD => self.load(&JitCodeLoadRecord::parse(endian, data)?, time, at),
            Type::JIT_CODE_MOVE => self.relocate(&JitCodeMoveRecord::parse(endian, data)?, time),
            Type::JIT_CODE_DEBUG_INFO => self.line_table(body, at),
            Type::JIT_CODE_UNWINDING_INFO => self.waiting_unwinding = NonZeroU64::new(at),
            _ => {}
        }
        Ok(())
    }

    fn load(&mut self, record: &JitCodeLoadRecord, time: u64, at: u64) {
        // `vma` should be the same, but LLVM leaves it 0.
        let address = record.code_addr;
        let lines = self.waiting_lines.remove(&address);
        let unwinding = self.waiting_unwinding.take();
        let Some(size) = code_size(address, record.code_bytes.len() as u64) else { return };
        let load =
            Load { address: Address(address), size, pid: Pid(record.pid.cast_signed()), time };
        self.loads.push(load, &String::from_utf8_lossy(&record.function_name.as_slice()));
        self.index.places.push(Place { load: at, lines, unwinding });
    }

    /// Finds the code by its old address, since not every writer keeps `code_index` unique.
    fn relocate(&mut self, record: &JitCodeMoveRecord, time: u64) {
        let loads = self.loads.all();
        let unsettled = loads.iter().enumerate().skip(self.settled);
        self.residents.extend(unsettled.map(|(index, load)| (load.address, index)));
        self.settled = loads.len();
        let (from, to) = (Address(record.old_code_addr), Address(record.new_code_addr));
        let fits = |&load: &usize| code_size(to.0, loads[load].size.into()).is_some();
        let Some(load) = self.residents.remove(&from).filter(fits) else {
            self.malformed += 1;
            return;
        };
        self.residents.insert(to, load);
        let pid = Pid(record.pid.cast_signed());
        self.index.moves.push(Move { load, from, to, pid, time, position: loads.len() });
    }

    fn line_table(&mut self, head: &[u8], at: u64) {
        let field = |index| word(self.index.endian, head, index);
        let (Some(address), Some(first), Some(at)) = (field(0), field(2), NonZeroU64::new(at))
        else {
            return;
        };
        self.waiting_lines.insert(address, at);
        self.tables += 1;
        self.tables_at_bias += u64::from(first.wrapping_sub(address).cast_signed() == BIAS);
    }
}

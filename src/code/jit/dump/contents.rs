//! Reads the code, line table and unwinding information of one `JIT_CODE_LOAD` from a jitdump, on
//! demand.

use std::os::unix::fs::FileExt;
use std::sync::Arc;

use linux_perf_data::Endianness;
use linux_perf_data::jitdump::{
    JitCodeDebugInfoRecord, JitCodeLoadRecord, JitCodeUnwindingInfoRecord, JitDumpRecordHeader,
};
use linux_perf_data::linux_perf_event_reader::RawData;

use super::{CODE_INDEX, CodeRecord, Doubt, HEAD, Index, LEFT_OUT};
use crate::code::jit::{JitFile, LineEntry, LineTable, Load};
use crate::code::{Body, Lines, excerpts};
use crate::files;
use crate::model::{Diagnostic, Offset};

/// The size of an address, a line, a discriminator and an empty file name.
const MIN_LINE_ENTRY_SIZE: usize = 17;
/// A line entry that is further than this from its function is corrupt.
const MAX_LINE_DISTANCE: u64 = 1 << 32;

/// The `.eh_frame` section of one load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EhFrame {
    /// The offset from the code that the section's relative addresses assume: the first multiple of
    /// 8 after the code.
    pub offset: Offset,
    pub bytes: Vec<u8>,
}

/// The 64-bit field at `index`.
pub(super) fn word(endian: Endianness, bytes: &[u8], index: usize) -> Option<u64> {
    let field = *bytes.as_chunks().0.get(index)?;
    Some(match endian {
        Endianness::LittleEndian => u64::from_le_bytes(field),
        Endianness::BigEndian => u64::from_be_bytes(field),
    })
}

impl Index {
    pub fn body(&self, dump: &JitFile, load: usize) -> Result<Body, Diagnostic> {
        let mut bytes = Vec::new();
        let doubt = self.code(dump, load, &mut bytes)?;
        Ok(Body { caveat: doubt.map(|it| it.caveat().into()), ..Body::new(self.machine, bytes) })
    }

    /// Replaces `bytes` with the code. Returns why it may differ from what ran, if it may.
    pub fn code(
        &self,
        dump: &JitFile,
        load: usize,
        bytes: &mut Vec<u8>,
    ) -> Result<Option<Doubt>, Diagnostic> {
        let Load { address, size, .. } = dump.loads()[load];
        let mut record = Vec::new();
        let mut doubt = None;
        bytes.clear();
        for &code in &self.records[load].code {
            self.reread(dump, code, &mut record)?;
            let block = JitCodeLoadRecord::parse(self.endian, RawData::Single(&record[HEAD..]));
            let block = block.map_err(|_| files::changed(&dump.path))?;
            if record[CODE_INDEX..].starts_with(&LEFT_OUT) {
                return Err(excerpts::left_out(&dump.name(load)));
            }
            let tail = &record[block.code_bytes_offset_from_record_header_start()..];
            let code = without_padding(tail, block.code_bytes.len());
            // The JIT writes a block over the end of the previous one, so a late copy of that one
            // is no longer a reason for doubt.
            let start = bytes.len().min(block.code_addr.wrapping_sub(address.0) as usize);
            bytes.splice(start..bytes.len().min(start + code.len()), code.iter().copied());
            let own = if dump.copied { Doubt::of(block.code_index) } else { None };
            doubt = doubt.filter(|&doubt| doubt != Doubt::Late).or(own);
        }
        bytes.truncate(size as usize);
        Ok(doubt)
    }

    pub fn lines(&self, dump: &JitFile, load: usize) -> Result<Lines, Diagnostic> {
        Ok(self.with_inlined(dump, load, self.own_lines(dump, load)?))
    }

    fn own_lines(&self, dump: &JitFile, load: usize) -> Result<Lines, Diagnostic> {
        let Some(at) = self.records[load].lines else { return Ok(Lines::default()) };
        let bytes = self.record(dump, load, at.get()).ok_or_else(|| files::changed(&dump.path))?;
        let name = dump.loads.name(load);
        let entries = line_entries(self.endian, &bytes)
            .or_else(|| line_entries(self.endian, &with_script_name(self.endian, &bytes, name)?));
        let corrupt = || {
            let path = dump.path.display();
            Diagnostic::new(format!(
                "the line table in {path} is unusable: the JIT wrote it corrupt"
            ))
        };
        let table = LineTable {
            name,
            size: dump.loads()[load].size,
            entries: entries.ok_or_else(corrupt)?,
            others_biased: Some(self.is_biased()),
        };
        Ok(table.into_lines())
    }

    pub fn eh_frame(&self, dump: &JitFile, load: usize) -> Option<EhFrame> {
        let bytes = self.record(dump, load, self.records[load].unwinding?.get())?;
        let record =
            JitCodeUnwindingInfoRecord::parse(self.endian, RawData::Single(&bytes)).ok()?;
        let (first, second) = (record.eh_frame_hdr.as_slice(), record.eh_frame.as_slice());
        // The specification puts `.eh_frame_hdr` first, but perf, V8 and CPython put it last. It
        // starts with its version, 1, and the aligned length of a CIE cannot start with that byte.
        let header_is_first = first.first().is_none_or(|&version| version == 1);
        let mut section =
            if header_is_first { second.to_vec() } else { [&*first, &second].concat() };
        section.truncate(second.len());
        let offset = Offset(dump.loads()[load].size.checked_next_multiple_of(8)?);
        (!section.is_empty()).then_some(EhFrame { offset, bytes: section })
    }

    /// The record at the offset `at`, without its header. Returns `None` if the record of its
    /// `load` has changed.
    pub(super) fn record(&self, dump: &JitFile, load: usize, at: u64) -> Option<Vec<u8>> {
        let file = dump.file.file().ok()?;
        let code = self.records[load].code[0];
        let mut head = [0; HEAD];
        file.read_exact_at(&mut head, at).ok()?;
        let size = JitDumpRecordHeader::parse(self.endian, RawData::Single(&head)).ok()?.total_size;
        if at + u64::from(size) > self.scan.position {
            return None;
        }
        let mut body = vec![0; (size as usize).checked_sub(HEAD)?];
        file.read_exact_at(&mut body, at + HEAD as u64).ok()?;
        self.reread(dump, code, &mut Vec::new()).ok().map(|()| body)
    }

    fn reread(
        &self,
        dump: &JitFile,
        code: CodeRecord,
        record: &mut Vec<u8>,
    ) -> Result<(), Diagnostic> {
        let range = code.start..code.start + u64::from(code.size);
        dump.reread(range, record, self.covered(), code.checksum)
    }
}

/// The `size` bytes of code in `tail`, which follows a load's name. perf takes them from the end,
/// so JITs that were written for perf pad before the code. Those that follow the specification pad
/// after it.
fn without_padding(tail: &[u8], size: usize) -> &[u8] {
    let (before, code) = tail.split_at(tail.len() - size);
    if before.iter().all(|&byte| byte == 0) { code } else { &tail[..size] }
}

/// Repairs a record in which V8 wrote freed memory in place of the script's path. The garbage is as
/// long as the path, which is also in the function's `name`: `JS:*fib /app/a.js:3:1`.
fn with_script_name(endian: Endianness, bytes: &[u8], name: &str) -> Option<Vec<u8>> {
    const NUMBERS: usize = MIN_LINE_ENTRY_SIZE - 1;
    let count = usize::try_from(word(endian, bytes, 1)?).ok()?;
    let mut mended = bytes.to_vec();
    let entries = mended.get_mut(16..)?;
    let located = name.rsplitn(3, ':').nth(2)?;
    let mut paths = located.match_indices(' ').map(|(space, _)| &located[space + 1..]);
    let path = paths.find(|path| {
        let size = count.saturating_mul(MIN_LINE_ENTRY_SIZE + path.len());
        entries.len().checked_sub(size).is_some_and(|padding| padding < 8)
    })?;
    for entry in entries.chunks_exact_mut(MIN_LINE_ENTRY_SIZE + path.len()) {
        let file = &mut entry[NUMBERS..][..path.len()];
        // Inlined code may be from another script.
        if !str::from_utf8(file).is_ok_and(|file| !file.contains(char::is_control)) {
            file.copy_from_slice(path.as_bytes());
        }
    }
    Some(mended)
}

/// Returns `None` if the record is corrupt. For example, V8 may write freed memory as a file name,
/// and a NUL in that shifts all later entries.
pub(super) fn line_entries(endian: Endianness, bytes: &[u8]) -> Option<Vec<LineEntry>> {
    if word(endian, bytes, 1)? > (bytes.len() / MIN_LINE_ENTRY_SIZE) as u64 {
        return None;
    }
    let record = JitCodeDebugInfoRecord::parse(endian, RawData::Single(bytes)).ok()?;
    let mut file = Arc::<str>::from("");
    let entries = record.entries.iter().map(|entry| {
        let path = entry.file_path.as_slice();
        // A lone 0xff stands for the previous entry's file.
        if *path != [0xff] && *path != *file.as_bytes() {
            file = String::from_utf8_lossy(&path).into();
        }
        let offset = entry.code_addr.wrapping_sub(record.code_addr).cast_signed();
        let is_valid =
            offset.unsigned_abs() < MAX_LINE_DISTANCE && !file.contains(char::is_control);
        let discriminator = entry.column;
        is_valid.then(|| LineEntry { offset, file: file.clone(), line: entry.line, discriminator })
    });
    entries.collect()
}

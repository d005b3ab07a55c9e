//! Copies a recording without the program's data, for an archive that is made to be shared.
//!
//! A sample can hold a copy of the stack, registers and the fields of a tracepoint. Only the words
//! that unwinding needs are copied. The command line is left out too.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, ensure};
use linux_perf_data::Feature;
use linux_perf_data::linux_perf_event_reader::SampleFormat as Field;

use super::cursor::Cursor;
use super::record::{HEADER_FEATURE, HEADER_SIZE};
use super::walk::DataFile;
use super::{Events, Metadata, PerfFile, RawSample, Record, Records, UserRegisters};
use crate::model::Endian;
use crate::work::Progress;

/// Tells which words of one sample's stack and registers unwinding may need.
pub trait Unwinder {
    fn needs(&self, registers: &UserRegisters) -> impl Fn(u64) -> bool;
}

impl PerfFile {
    /// A temporary copy of each file of the recording, with the file's name.
    pub fn redacted(
        mut self,
        unwinder: &impl Unwinder,
        progress: &Progress,
    ) -> anyhow::Result<Vec<(String, File)>> {
        self.read_preamble()?;
        let Self { metadata, records: Records { endian, files }, .. } = self;
        // Only the first file has a header, which says where its records are.
        let mut declared = metadata.data.clone();
        let mut copies = Vec::new();
        for part in files {
            let records = Records { endian, files: vec![part] };
            let copy = copy(&records, &metadata, unwinder, progress)?;
            let part = &records.files[0];
            if declared.take().is_some_and(|declared| declared == part.range) {
                append_features(part, &copy, &metadata)
                    .with_context(|| format!("cannot copy the header of {}", part.name))?;
            }
            copies.push((part.name.clone(), copy));
        }
        Ok(copies)
    }
}

/// Copies the one file of `records` up to the end of its records, and decompresses those.
fn copy(
    records: &Records,
    metadata: &Metadata,
    unwinder: &impl Unwinder,
    progress: &Progress,
) -> anyhow::Result<File> {
    let DataFile { file, range, .. } = &records.files[0];
    let mut out = BufWriter::new(tempfile::tempfile()?);
    copy_bytes(file, 0..range.start, &mut out)?;
    let mut walk = records.begin_walk(progress);
    let mut bytes = Vec::new();
    while !walk.is_finished() {
        bytes.clear();
        walk.step(|record| {
            // The walk skips the payload of an AUX trace, so its record must go too.
            if record.payload_size() == 0 {
                let start = bytes.len();
                record.write_to(&mut bytes);
                if record.is_sample() {
                    redact(record, &metadata.events, unwinder, &mut bytes[start + HEADER_SIZE..]);
                } else if record.kind == HEADER_FEATURE {
                    remove_command_line(metadata, &mut bytes[start + HEADER_SIZE..]);
                }
            }
        })?;
        out.write_all(&bytes)?;
    }
    Ok(out.into_inner()?)
}

/// Removes the program's data from `body`, which is a copy of the body of the sample `record`.
fn redact(record: &Record, events: &Events, unwinder: &impl Unwinder, body: &mut [u8]) {
    let Some((_, sample)) = events.parse_sample(record) else { return body.fill(0) };
    let range_of = |part: &[u8]| {
        let start = part.as_ptr().addr().wrapping_sub(record.body.rest().as_ptr().addr());
        if part.is_empty() { 0..0 } else { start..start + part.len() }
    };
    let trace = sample.trace();
    body[range_of(trace.raw)].fill(0);
    body[range_of(trace.stack_field)].fill(0);
    body[range_of(trace.rest.bytes())].iter_mut().skip(access_size(&sample)).for_each(|it| *it = 0);
    let Some(registers) = trace.registers else { return };
    let is_needed = unwinder.needs(&registers);
    let word_size = if registers.is_64_bit { 8 } else { 4 };
    for (words, size) in [(registers.values.bytes(), 8), (trace.stack, word_size)] {
        let copies = body[range_of(words)].chunks_exact_mut(size);
        for (word, copy) in words.chunks_exact(size).zip(copies) {
            let mut cursor = Cursor::new(word, record.endian);
            let value = if size == 8 { cursor.u64() } else { cursor.u32().map(u64::from) };
            // A return address of zero ends a stack, so no other word may become zero.
            match value {
                Some(value) if value == 0 || is_needed(value) => copy.copy_from_slice(word),
                _ => copy.fill(1),
            }
        }
    }
}

/// The size of the fields after the stack that describe a memory access. Registers follow them.
fn access_size(sample: &RawSample) -> usize {
    let fields = [Field::WEIGHT | Field::WEIGHT_STRUCT, Field::DATA_SRC];
    8 * fields.into_iter().filter(|&field| sample.attr.sample_type.intersects(field)).count()
}

/// Overwrites the section with the command line in `features`. Zeros read as a list of no words.
fn remove_command_line(metadata: &Metadata, features: &mut [u8]) {
    if let Some(section) = metadata.features.get(Feature::CMDLINE).map(|it| it.rest())
        && let Some(start) = memchr::memmem::find(features, section)
    {
        features[start..start + section.len()].fill(0);
    }
}

/// Appends what follows the records in `original`, and mends the sizes and offsets in the header.
fn append_features(
    original: &DataFile,
    mut copy: &File,
    metadata: &Metadata,
) -> anyhow::Result<()> {
    const ATTRS_OFFSET: u64 = 24;
    const DATA_SIZE: u64 = 48;
    const FEATURE_BITS: u64 = 72;
    let DataFile { file, range, .. } = original;
    let endian = metadata.endian();
    let read = |at: u64| {
        let mut word = [0; 8];
        file.read_exact_at(&mut word, at).ok()?;
        Cursor::new(&word, endian).u64()
    };
    let end = copy.stream_position()?;
    let growth = end.wrapping_sub(range.end);
    ensure!(growth == 0 || read(ATTRS_OFFSET) < Some(range.end), "its attrs follow its records");
    let mut features = Vec::new();
    copy_bytes(file, range.end..file.metadata()?.len(), &mut features)?;
    remove_command_line(metadata, &mut features);
    copy.write_all(&features)?;
    let add_growth = |from: u64, to: u64| {
        let Some(value) = read(from).map(|value| value.wrapping_add(growth)) else { return Ok(()) };
        let word = if endian == Endian::Big { value.to_be_bytes() } else { value.to_le_bytes() };
        copy.write_all_at(&word, to)
    };
    add_growth(DATA_SIZE, DATA_SIZE)?;
    let bitmap = (0..4).filter_map(|word| read(FEATURE_BITS + 8 * word));
    // The table after the records has an offset and a size for each feature.
    for feature in 0..u64::from(bitmap.map(u64::count_ones).sum::<u32>()) {
        add_growth(range.end + 16 * feature, end + 16 * feature)?;
    }
    Ok(())
}

fn copy_bytes(mut file: &File, range: Range<u64>, out: &mut impl Write) -> io::Result<()> {
    file.seek(SeekFrom::Start(range.start))?;
    io::copy(&mut file.take(range.end.saturating_sub(range.start)), out).map(drop)
}

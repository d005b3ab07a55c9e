//! Walks over the records in the order of the file, a window at a time, and unpacks zstd.

use std::fs::File;
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::FileExt;

use anyhow::Context;
use zstd::stream::raw::{Decoder, Operation};

use super::record::{HEADER_SIZE, Record};
use crate::model::{Diagnostic, Endian};
use crate::work::Progress;

/// Holds the largest record, which has 64 KiB, and stays in the processor's cache.
const WINDOW_SIZE: usize = 256 << 10;

/// A zstd stream may grow to this many times its size, plus the allowance. Stack dumps of an idle
/// thread, which pack best of all real data, grow about 2,000 times.
const MAX_EXPANSION: u64 = 10_000;
const EXPANSION_ALLOWANCE: u64 = 64 << 20;

/// The records of a recording. They can be walked any number of times.
pub struct Records {
    pub(super) endian: Endian,
    pub(super) streams: Vec<Stream>,
}

/// Records that follow each other in one file. `perf record --threads` writes several.
pub(super) struct Stream {
    pub file: File,
    pub name: String,
    pub range: Range<u64>,
}

/// Why a stream is not read to its end.
enum Stop {
    Asked,
    Damaged(String),
    Failed(anyhow::Error),
}

impl Records {
    pub fn size(&self) -> u64 {
        self.streams.iter().map(|stream| stream.range.end - stream.range.start).sum()
    }

    /// Visits every record, and returns what kept it from reading more.
    pub fn walk(
        &self,
        progress: &Progress,
        mut visit: impl FnMut(&Record) -> ControlFlow<()>,
    ) -> anyhow::Result<Vec<Diagnostic>> {
        let mut damage = Vec::new();
        for stream in &self.streams {
            match stream.walk(self.endian, progress, &mut visit) {
                Ok(()) => {}
                Err(Stop::Asked) => break,
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Damaged(how)) => damage.push(
                    Diagnostic::new(format!("{} {how}", stream.name))
                        .with_remedy("the records before that are shown"),
                ),
            }
        }
        Ok(damage)
    }
}

impl Stream {
    fn walk(
        &self,
        endian: Endian,
        progress: &Progress,
        visit: &mut impl FnMut(&Record) -> ControlFlow<()>,
    ) -> Result<(), Stop> {
        let mut buffer = vec![0; WINDOW_SIZE];
        let mut unpacker = None;
        let mut position = self.range.start;
        while position < self.range.end {
            let window =
                &mut buffer[..(self.range.end - position).min(WINDOW_SIZE as u64) as usize];
            (self.file.read_exact_at(window, position))
                .with_context(|| format!("cannot read {} at offset {position}", self.name))
                .map_err(Stop::Failed)?;
            let used = each_record(window, endian, position, |record| match record.compressed() {
                Some(bytes) => Unpacker::of(&mut unpacker)?.feed(bytes, endian, progress, visit),
                None => proceed(visit(record)),
            })?;
            if used == 0 || used > self.range.end - position {
                return Err(Stop::Damaged(format!("ends inside the record at offset {position}")));
            }
            position += used;
            advance(progress, used)?;
        }
        match unpacker {
            Some(Unpacker { held: 1.., .. }) => {
                Err(Stop::Damaged("ends inside a compressed record".into()))
            }
            _ => Ok(()),
        }
    }
}

/// Visits the whole records of `window`, which lies at `position`. Returns the bytes that they
/// take, which may be more than the window has if the last is followed by a payload.
#[inline]
fn each_record(
    window: &[u8],
    endian: Endian,
    position: u64,
    mut visit: impl FnMut(&Record) -> Result<(), Stop>,
) -> Result<u64, Stop> {
    let mut used = 0;
    while let Some((record, size)) = Record::first_of(&window[used..], endian) {
        if size < HEADER_SIZE {
            let offset = position + used as u64;
            return Err(Stop::Damaged(format!("has a record of {size} bytes at offset {offset}")));
        }
        visit(&record)?;
        used += size;
        match record.payload_size() {
            payload if payload <= (window.len() - used) as u64 => used += payload as usize,
            payload => return Ok(payload.saturating_add(used as u64)),
        }
    }
    Ok(used as u64)
}

fn proceed(flow: ControlFlow<()>) -> Result<(), Stop> {
    if flow.is_break() { Err(Stop::Asked) } else { Ok(()) }
}

fn advance(progress: &Progress, bytes: u64) -> Result<(), Stop> {
    progress.advance(bytes).map_err(|cancelled| Stop::Failed(cancelled.into()))
}

/// The compressed records of a stream are pieces of one zstd stream, cut anywhere.
struct Unpacker {
    decoder: Decoder<'static>,
    window: Vec<u8>,
    /// The bytes at the window's start that are not yet a whole record.
    held: usize,
    packed: u64,
    unpacked: u64,
}

impl Unpacker {
    fn of(slot: &mut Option<Self>) -> Result<&mut Self, Stop> {
        if let Some(unpacker) = slot {
            return Ok(unpacker);
        }
        let decoder = Decoder::new().map_err(|error| Stop::Failed(error.into()))?;
        let window = vec![0; WINDOW_SIZE];
        Ok(slot.insert(Self { decoder, window, held: 0, packed: 0, unpacked: 0 }))
    }

    fn feed(
        &mut self,
        mut input: &[u8],
        endian: Endian,
        progress: &Progress,
        visit: &mut impl FnMut(&Record) -> ControlFlow<()>,
    ) -> Result<(), Stop> {
        let damaged = |how: String| Stop::Damaged(format!("has compressed data that {how}"));
        self.packed += input.len() as u64;
        loop {
            let step = (self.decoder.run_on_buffers(input, &mut self.window[self.held..]))
                .map_err(|error| damaged(format!("cannot be unpacked ({error})")))?;
            input = &input[step.bytes_read..];
            let filled = self.held + step.bytes_written;
            let position = self.unpacked - self.held as u64;
            self.unpacked += step.bytes_written as u64;
            if self.unpacked > self.packed * MAX_EXPANSION + EXPANSION_ALLOWANCE {
                return Err(damaged(format!(
                    "grows over the limit of {MAX_EXPANSION} times its size"
                )));
            }
            let used =
                each_record(&self.window[..filled], endian, position, |r| proceed(visit(r)))?;
            if used > filled as u64 {
                return Err(damaged("holds a trace".into()));
            }
            self.window.copy_within(used as usize..filled, 0);
            self.held = filled - used as usize;
            advance(progress, 0)?;
            // A full window may have left output inside the decoder.
            if input.is_empty() && filled < WINDOW_SIZE {
                return Ok(());
            }
        }
    }
}

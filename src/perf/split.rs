//! Splits bytes that arrive in pieces of any size into records, and decompresses zstd.

use std::fmt;

use zstd::stream::raw::{Decoder, Operation};

use super::record::{HEADER_SIZE, Record};
use crate::model::{Diagnostic, Endian};

/// The window holds the largest record, which has 64 KiB, and still fits in the cache.
const WINDOW_SIZE: usize = 256 << 10;

/// A zstd stream may grow to this many times its size, plus the allowance. Stack dumps of an idle
/// thread, which pack best of all real data, grow about 2,000 times.
const MAX_EXPANSION: u64 = 10_000;
const EXPANSION_ALLOWANCE: u64 = 64 << 20;

/// The reason why no more records can be read. The text completes a sentence that starts with the
/// file's name.
#[derive(Debug)]
pub struct Damage(String);

impl Damage {
    pub fn of_file(&self, name: &str) -> Diagnostic {
        Diagnostic::cut_off(format!("{name} {self}, so only the records before that are shown"))
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Damage {}

/// Splits one file or pipe into records. It must not be used again once it has found damage.
pub struct Splitter {
    window: Window,
    decompressor: Option<Decompressor>,
}

impl Splitter {
    /// `position` is the offset of the first record in its file.
    pub fn new(endian: Endian, position: u64) -> Self {
        Self { window: Window::new(endian, position), decompressor: None }
    }

    /// Visits the records that `bytes` complete.
    pub fn push(&mut self, mut bytes: &[u8], mut visit: impl FnMut(&Record)) -> Result<(), Damage> {
        while !bytes.is_empty() {
            let room = self.room();
            let (piece, rest) = bytes.split_at(room.len().min(bytes.len()));
            room[..piece.len()].copy_from_slice(piece);
            self.take(piece.len(), &mut visit)?;
            bytes = rest;
        }
        Ok(())
    }

    /// Where the next bytes can be put without a copy.
    pub(super) fn room(&mut self) -> &mut [u8] {
        self.window.room()
    }

    /// Visits the records that `len` more bytes in [`Self::room`] complete.
    #[inline]
    pub(super) fn take(
        &mut self,
        len: usize,
        visit: &mut impl FnMut(&Record),
    ) -> Result<(), Damage> {
        let endian = self.window.endian;
        let decompressor = &mut self.decompressor;
        self.window.take(
            len,
            #[inline(always)]
            |record| match record.compressed() {
                Some(bytes) => Decompressor::of(decompressor, endian)?.feed(bytes, visit),
                None => {
                    visit(record);
                    Ok(())
                }
            },
        )
    }

    /// Skips up to `max` bytes of the payload that follows a record, and returns how many.
    pub(super) fn skip_payload(&mut self, max: u64) -> u64 {
        self.window.skip_payload(max)
    }

    /// The offset of the first record that has not been visited, unless a payload comes first.
    pub(super) fn next_record(&self) -> Option<u64> {
        (self.window.payload == 0).then_some(self.window.position)
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.decompressor.is_some()
    }

    /// Checks that the stream does not end inside a record.
    pub fn end(&self) -> Result<(), Damage> {
        if self.window.is_inside_a_record() {
            Err(Damage(format!("ends inside the record at offset {}", self.window.position)))
        } else if self.decompressor.as_ref().is_some_and(|inner| inner.window.is_inside_a_record())
        {
            Err(Damage("ends inside a compressed record".into()))
        } else {
            Ok(())
        }
    }
}

struct Window {
    endian: Endian,
    bytes: Box<[u8]>,
    /// The number of bytes at the start that are not yet a whole record.
    held: usize,
    /// The offset of `bytes` in the stream.
    position: u64,
    /// The remaining bytes of the last record's payload.
    payload: u64,
}

impl Window {
    fn new(endian: Endian, position: u64) -> Self {
        Self { endian, bytes: vec![0; WINDOW_SIZE].into(), held: 0, position, payload: 0 }
    }

    fn room(&mut self) -> &mut [u8] {
        &mut self.bytes[self.held..]
    }

    fn is_inside_a_record(&self) -> bool {
        self.held > 0 || self.payload > 0
    }

    fn skip_payload(&mut self, max: u64) -> u64 {
        let skipped = self.payload.min(max);
        self.payload -= skipped;
        self.position += skipped;
        skipped
    }

    #[inline]
    fn take(
        &mut self,
        len: usize,
        mut visit: impl FnMut(&Record) -> Result<(), Damage>,
    ) -> Result<(), Damage> {
        let filled = self.held + len;
        let start = self.position;
        let mut used = self.skip_payload(filled as u64) as usize;
        let bytes = &self.bytes[..filled];
        while let Some((record, size)) = Record::first_of(&bytes[used..], self.endian) {
            if size < HEADER_SIZE {
                let offset = start + used as u64;
                return Err(Damage(format!("has a record of {size} bytes at offset {offset}")));
            }
            visit(&record)?;
            used += size;
            if let payload @ 1.. = record.payload_size() {
                let here = payload.min((filled - used) as u64);
                used += here as usize;
                self.payload = payload - here;
            }
        }
        self.bytes.copy_within(used..filled, 0);
        self.held = filled - used;
        self.position = start + used as u64;
        Ok(())
    }
}

/// The compressed records of a stream are pieces of one zstd stream, cut anywhere.
struct Decompressor {
    decoder: Decoder<'static>,
    window: Window,
    compressed_size: u64,
}

impl Decompressor {
    fn of(slot: &mut Option<Self>, endian: Endian) -> Result<&mut Self, Damage> {
        if let Some(decompressor) = slot {
            return Ok(decompressor);
        }
        let decoder = Decoder::new().map_err(decompression_error)?;
        Ok(slot.insert(Self { decoder, window: Window::new(endian, 0), compressed_size: 0 }))
    }

    #[inline(never)]
    fn feed(&mut self, mut input: &[u8], visit: &mut impl FnMut(&Record)) -> Result<(), Damage> {
        self.compressed_size += input.len() as u64;
        loop {
            let room = self.window.room();
            let step = self.decoder.run_on_buffers(input, room).map_err(decompression_error)?;
            // A full window may have left output inside the decoder.
            let is_drained = step.bytes_written < room.len();
            input = &input[step.bytes_read..];
            if self.window.position > self.compressed_size * MAX_EXPANSION + EXPANSION_ALLOWANCE {
                return Err(Damage(format!(
                    "has compressed data that grows over the limit of {MAX_EXPANSION} times its size"
                )));
            }
            self.window.take(step.bytes_written, |record| {
                visit(record);
                Ok(())
            })?;
            if input.is_empty() && is_drained {
                return Ok(());
            }
        }
    }
}

fn decompression_error(error: std::io::Error) -> Damage {
    Damage(format!("has compressed data that cannot be unpacked ({error})"))
}

//! The parts of ELF that differ between architectures: special symbols, PLT stubs and relocations.

use super::Mode;
use super::decoder::{Parts, Word, number};
use crate::model::{Endian, Machine, Offset};
use object::elf::RelocationType;
use rustc_hash::FxHashMap;

pub struct Linking {
    /// Whether symbols such as `$d` mark the bytes that follow them as code or data.
    pub has_mapping_symbols: bool,
    /// Whether bit 0 of a function's address says that it is Thumb code.
    pub(super) has_thumb: bool,
    /// The offset of a function's local entry point, given the `st_other` of its symbol.
    pub local_entry: fn(u8) -> u8,
    /// The section of function descriptors. If a file has it, a function's symbol points at a
    /// descriptor, whose first word is the address of the code.
    pub descriptor_section: Option<&'static str>,
    /// The range of a direct call, in bytes.
    pub call_reach: u64,
    /// Recognises the PLT stub that starts at the given address, if one does.
    pub stub: fn(&StubSite) -> Option<Stub>,
    /// Tells from a stub's bytes which instruction sets it uses.
    pub stub_modes: fn(&[u8]) -> &'static [(Offset, Mode)],
    /// Whether stubs lie among the functions, and not in a section of their own.
    pub has_scattered_stubs: bool,
    /// Applies a relocation. It changes nothing if the type is unknown or the target is out of
    /// range.
    pub relocate: fn(&mut Relocation) -> Option<()>,
}

impl Linking {
    pub(super) const UNKNOWN: Self = Self {
        has_mapping_symbols: false,
        has_thumb: false,
        local_entry: |_| 0,
        descriptor_section: None,
        call_reach: 32 << 20,
        stub: |_| None,
        stub_modes: |_| &[(Offset(0), Mode::Code)],
        has_scattered_stubs: false,
        relocate: |_| None,
    };

    pub fn of(machine: Machine) -> &'static Self {
        super::architecture(machine).map_or(&Self::UNKNOWN, |architecture| &architecture.linking)
    }

    /// The mode that `name` selects, if it is `$a`, `$t`, `$x` or `$d`, with or without a suffix.
    pub fn mapping_symbol(&self, name: &[u8]) -> Option<Mode> {
        if !self.has_mapping_symbols {
            return None;
        }
        match name.strip_prefix(b"$")? {
            [b'a' | b'x'] | [b'a' | b'x', b'.', ..] | [b'x', b'r', b'v', ..] => Some(Mode::Code),
            [b't'] | [b't', b'.', ..] => Some(Mode::Thumb),
            [b'd'] | [b'd', b'.', ..] => Some(Mode::Data),
            _ => None,
        }
    }

    /// Splits a function pointer, or a symbol's value, into the code's address and its mode.
    pub fn entry(&self, pointer: u64) -> (u64, Mode) {
        if self.has_thumb && pointer & 1 == 1 {
            (pointer - 1, Mode::Thumb)
        } else {
            (pointer, Mode::Code)
        }
    }
}

/// An address in a file at which a PLT stub may start.
#[derive(Clone, Copy)]
pub struct StubSite<'a> {
    pub address: u64,
    /// The bytes from `address` to the end of the section.
    pub bytes: &'a [u8],
    pub endian: Endian,
    /// The address of the GOT, to which the stub's operands may be relative.
    pub got: u64,
}

impl StubSite<'_> {
    pub(super) fn word(&self, index: u32) -> Option<Word> {
        let bytes = self.bytes.get(4 * index as usize..)?.get(..4)?;
        Some(Word(number(bytes, self.endian) as u32))
    }

    pub(super) fn address_of_word(&self, index: u32) -> u64 {
        self.address.wrapping_add((4 * index).into())
    }

    pub(super) fn stub(&self, size: u32, slot: u64) -> Stub {
        Stub { start: self.address, size, slot }
    }
}

/// A PLT stub: the code through which one file calls into another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stub {
    pub start: u64,
    /// The size may overlap the next stub, because linkers differ in their padding.
    pub size: u32,
    /// The address of the GOT slot that the stub jumps through.
    pub slot: u64,
}

/// One relocation to apply. As in the ELF ABIs, its place is the bytes that it changes.
pub struct Relocation<'a> {
    pub kind: RelocationType,
    /// The section's bytes, starting at the place.
    pub place: &'a mut [u8],
    pub endian: Endian,
    /// The address of the place.
    pub at: u64,
    pub symbol: u64,
    /// `None` for a REL relocation, whose addend is stored in the place.
    pub addend: Option<i64>,
    /// The distances of the section's earlier relocations, by address. RISC-V's low halves refer to
    /// them.
    pub distances: &'a mut FxHashMap<u64, i64>,
}

impl Relocation<'_> {
    /// The symbol plus the addend. `stored` is the addend that a REL relocation has in the place.
    pub(super) fn target(&self, stored: i64) -> u64 {
        self.symbol.wrapping_add_signed(self.addend.unwrap_or(stored))
    }

    pub(super) fn distance(&self, stored: i64) -> i64 {
        self.target(stored).wrapping_sub(self.at).cast_signed()
    }

    pub(super) fn read(&self, size: usize) -> Option<u64> {
        Some(number(self.place.get(..size)?, self.endian))
    }

    pub(super) fn write(&mut self, size: usize, value: u64) -> Option<()> {
        let place = self.place.get_mut(..size)?;
        place.copy_from_slice(&value.to_le_bytes()[..size]);
        if self.endian == Endian::Big {
            place.reverse();
        }
        Some(())
    }

    pub(super) fn absolute(&mut self, size: usize) -> Option<()> {
        self.write(size, self.target(self.read(size)?.cast_signed()))
    }

    pub(super) fn relative(&mut self, size: usize) -> Option<()> {
        self.write(size, self.distance(self.read(size)?.cast_signed()).cast_unsigned())
    }

    /// Puts the low bits of `value` in the `width` bits from `low` up of a 32-bit instruction.
    /// Fewer than four bytes may be left, if a shorter instruction ends the section.
    pub(super) fn insert(&mut self, low: u32, width: u32, value: u64) -> Option<()> {
        let mask = ((1 << width) - 1) << low;
        let size = self.place.len().min(4);
        self.write(size, self.read(size)? & !mask | value << low & mask)
    }

    /// The opposite of [`Word::gather`].
    pub(super) fn scatter(&mut self, parts: Parts, mut value: u64) -> Option<()> {
        for &(low, width) in parts.iter().rev() {
            self.insert(low, width, value)?;
            value >>= width;
        }
        Some(())
    }

    /// Relocates a branch whose field holds a distance in 4-byte words.
    pub(super) fn branch(&mut self, low: u32, width: u32) -> Option<()> {
        let stored = Word(self.read(4)? as u32).signed(low, width) << 2;
        self.insert(low, width, fitting(self.distance(stored) >> 2, width)?)
    }
}

/// Returns `value` if it fits in a signed field of `bits` bits.
pub(super) fn fitting(value: i64, bits: u32) -> Option<u64> {
    (-1 << (bits - 1)..1 << (bits - 1)).contains(&value).then_some(value.cast_unsigned())
}

//! What an architecture's ELF files say in a way of their own: marks on symbols, PLT stubs and
//! relocations.

use super::Mode;
use super::decoder::{Parts, Word, number};
use crate::model::{Endian, Machine, Offset};
use object::elf::RelocationType;
use rustc_hash::FxHashMap;

pub struct Linking {
    /// Whether symbols such as `$d` say how the bytes behind them are to be read.
    pub has_mapping_symbols: bool,
    /// Whether bit 0 of a function's address says that it is Thumb code.
    pub(super) has_thumb: bool,
    /// The distance of a function's second entry, by the `st_other` of its symbol.
    pub local_entry: fn(u8) -> u8,
    /// How far every direct call reaches, in bytes.
    pub call_reach: u64,
    /// The stub that starts at a site, if one does.
    pub stub: fn(&StubSite) -> Option<Stub>,
    /// How the bytes of a stub are to be read.
    pub stub_modes: fn(&[u8]) -> &'static [(Offset, Mode)],
    /// Whether stubs lie among the functions, and not in a section of their own.
    pub has_scattered_stubs: bool,
    /// Leaves the place as it is if the type is unknown or the target out of reach.
    pub relocate: fn(&mut Relocation) -> Option<()>,
}

impl Linking {
    pub(super) const UNKNOWN: Self = Self {
        has_mapping_symbols: false,
        has_thumb: false,
        local_entry: |_| 0,
        call_reach: 32 << 20,
        stub: |_| None,
        stub_modes: |_| &[(Offset(0), Mode::Code)],
        has_scattered_stubs: false,
        relocate: |_| None,
    };

    pub fn of(machine: Machine) -> &'static Self {
        super::architecture(machine).map_or(&Self::UNKNOWN, |architecture| &architecture.linking)
    }

    /// `$a`, `$t`, `$x` or `$d`, perhaps with a suffix.
    pub fn mapping_symbol(&self, name: &[u8]) -> Option<Mode> {
        match name.strip_prefix(b"$").filter(|_| self.has_mapping_symbols)? {
            [b'a' | b'x'] | [b'a' | b'x', b'.', ..] | [b'x', b'r', b'v', ..] => Some(Mode::Code),
            [b't'] | [b't', b'.', ..] => Some(Mode::Thumb),
            [b'd'] | [b'd', b'.', ..] => Some(Mode::Data),
            _ => None,
        }
    }

    /// Where the code starts that a function's symbol or a pointer to it names, and its kind.
    pub fn entry(&self, pointer: u64) -> (u64, Mode) {
        if self.has_thumb && pointer & 1 == 1 {
            (pointer - 1, Mode::Thumb)
        } else {
            (pointer, Mode::Code)
        }
    }
}

/// A place in a file where a stub may start.
#[derive(Clone, Copy)]
pub struct StubSite<'a> {
    pub address: u64,
    /// Up to the end of the section.
    pub bytes: &'a [u8],
    pub endian: Endian,
    /// The start of the table that the stub may count from.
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

/// The code through which a file calls into another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stub {
    pub start: u64,
    /// It may run into the next stub, where linkers differ in their padding.
    pub size: u32,
    /// The GOT slot that it jumps through.
    pub slot: u64,
}

pub struct Relocation<'a> {
    pub kind: RelocationType,
    /// The bytes from the place on.
    pub place: &'a mut [u8],
    pub endian: Endian,
    /// The address of the place.
    pub at: u64,
    pub symbol: u64,
    /// None if the place holds it.
    pub addend: Option<i64>,
    /// The distances that earlier relocations of the section have left for later ones, by place.
    pub distances: &'a mut FxHashMap<u64, i64>,
}

impl Relocation<'_> {
    /// What is referred to. `stored` is the addend that the place would hold.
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
    /// A shorter one may end its section.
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

    /// Fills in a branch whose field counts words.
    pub(super) fn branch(&mut self, low: u32, width: u32) -> Option<()> {
        let stored = Word(self.read(4)? as u32).signed(low, width) << 2;
        self.insert(low, width, fitting(self.distance(stored) >> 2, width)?)
    }
}

/// `value`, if so many bits hold it with its sign.
pub(super) fn fitting(value: i64, bits: u32) -> Option<u64> {
    (-1 << (bits - 1)..1 << (bits - 1)).contains(&value).then_some(value.cast_unsigned())
}

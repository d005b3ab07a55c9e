//! All that differs between architectures. Each folder fills one of these in.

use super::Syntax;
use super::decoder::Decoder;
use super::frames::Abi;
use super::linking::Linking;
use super::notation::Notation;
use crate::model::Endian;
use object::elf;

pub struct Architecture {
    /// The `EM_*` number.
    pub number: u16,
    /// In JSON.
    pub name: ByEndian,
    /// How `uname -m` may begin on such a machine.
    pub uname_prefixes: &'static [&'static str],
    /// The machine of the 32-bit programs that its kernel runs too.
    pub companion: Option<u16>,
    pub llvm_triple: Option<ByEndian>,
    pub decoder: Option<NewDecoder>,
    pub abi: Option<&'static Abi>,
    pub linking: Linking,
    pub notation: Notation,
}

type NewDecoder = fn(Syntax) -> Box<dyn Decoder>;

#[derive(Clone, Copy)]
pub struct ByEndian {
    pub little: &'static str,
    pub big: &'static str,
}

impl ByEndian {
    pub const fn both(name: &'static str) -> Self {
        Self { little: name, big: name }
    }

    pub fn get(self, endian: Endian) -> &'static str {
        if endian == Endian::Little { self.little } else { self.big }
    }
}

impl Architecture {
    /// A machine that is known only by name.
    pub const fn named(
        machine: elf::Machine,
        name: &'static str,
        uname_prefixes: &'static [&'static str],
    ) -> Self {
        Self {
            number: machine.0,
            name: ByEndian::both(name),
            uname_prefixes,
            companion: None,
            llvm_triple: None,
            decoder: None,
            abi: None,
            linking: Linking::UNKNOWN,
            notation: Notation::UNKNOWN,
        }
    }
}

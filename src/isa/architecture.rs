//! Everything that differs between architectures. Each architecture's folder defines one
//! [`Architecture`].

use super::Registers;
use super::decoder::{Convention, NewDecoder, SCRATCH};
use super::frames::Abi;
use super::linking::Linking;
use super::notation::Notation;
use crate::model::Endian;
use object::elf;

pub struct Architecture {
    /// The `EM_*` number.
    pub number: u16,
    /// The name that the JSON output uses.
    pub name: ByEndian,
    /// The prefixes of what `uname -m` prints on such a machine.
    pub uname_prefixes: &'static [&'static str],
    /// Whether the machine is big-endian unless its name ends in `le`, as `ppc64le` does.
    pub is_big_endian: bool,
    /// Whether one instruction can hold a whole address, and other numbers beside it, as on x86.
    /// Other machines build an address in several instructions.
    pub has_address_operands: bool,
    /// The `EM_*` number of the 32-bit programs that this machine's kernel also runs.
    pub companion: Option<u16>,
    pub llvm_triple: Option<ByEndian>,
    pub decoder: Option<NewDecoder>,
    /// Instructions start at multiples of this many bytes, except in Thumb code.
    pub alignment: u32,
    pub convention: Convention,
    pub abi: Option<&'static Abi>,
    pub linking: Linking,
    pub notation: Notation,
}

/// A name that may depend on the byte order.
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
    /// A machine for which we have a name, but no decoder.
    pub const fn named(
        machine: elf::Machine,
        name: &'static str,
        uname_prefixes: &'static [&'static str],
    ) -> Self {
        let none = Registers::numbered(&[]);
        Self {
            number: machine.0,
            name: ByEndian::both(name),
            uname_prefixes,
            is_big_endian: false,
            has_address_operands: false,
            companion: None,
            llvm_triple: None,
            decoder: None,
            alignment: 1,
            convention: Convention {
                preserved: none,
                stack_pointer: SCRATCH,
                frame_pointers: none,
            },
            abi: None,
            linking: Linking::UNKNOWN,
            notation: Notation::UNKNOWN,
        }
    }
}

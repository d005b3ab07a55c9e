//! Tests of disassembly: each gives bytes, and checks the rows.

mod answers;
mod data;
mod facts;
mod flow;
mod known;
mod random;
mod references;
mod registers;
mod reloads;

use super::*;
use crate::model::{Address, Offset};

/// A machine, and the mode that its code starts in.
#[derive(Clone, Copy)]
pub struct Kind(pub Machine, Mode);

const fn kind(number: u16, endian: Endian, mode: Mode) -> Kind {
    Kind(Machine { number, endian }, mode)
}

pub const X86_64: Kind = kind(62, Endian::Little, Mode::Code);
pub const I386: Kind = kind(3, Endian::Little, Mode::Code);
pub const AARCH64: Kind = kind(183, Endian::Little, Mode::Code);
pub const PPC64: Kind = kind(21, Endian::Big, Mode::Code);
const PPC64LE: Kind = kind(21, Endian::Little, Mode::Code);
const ARM: Kind = kind(40, Endian::Little, Mode::Code);
const THUMB: Kind = kind(40, Endian::Little, Mode::Thumb);
pub const RISCV: Kind = kind(243, Endian::Little, Mode::Code);
const S390X: Kind = kind(22, Endian::Big, Mode::Code);
const LOONGARCH: Kind = kind(258, Endian::Little, Mode::Code);

/// A function, and the memory around it.
pub struct Case {
    machine: Machine,
    pub address: u64,
    bytes: Vec<u8>,
    modes: Vec<(Offset, Mode)>,
    executed: Vec<Offset>,
    /// The bytes at 0x1000 after the function's start.
    beyond: Vec<u8>,
    syntax: Syntax,
}

impl Case {
    pub fn new(Kind(machine, mode): Kind, hex: &str) -> Self {
        Self {
            machine,
            address: 0x10_0000,
            bytes: bytes(hex),
            modes: vec![(Offset(0), mode)],
            executed: Vec::new(),
            beyond: Vec::new(),
            syntax: Syntax::Att,
        }
    }

    pub fn with<T>(&self, examine: impl FnOnce(&MachineCode, Vec<Instruction>) -> T) -> T {
        let read = |address: Address, size| {
            let start = address.0.checked_sub(self.address.checked_add(0x1000)?)?;
            Some(self.beyond.get(start as usize..)?.get(..size)?.to_vec())
        };
        let code = MachineCode {
            machine: self.machine,
            address: Address(self.address),
            bytes: &self.bytes,
            modes: &self.modes,
            executed: &self.executed,
            read: &read,
        };
        examine(&code, disassemble(&code, self.syntax))
    }

    fn rows(&self) -> Vec<Instruction> {
        self.with(|_, rows| rows)
    }

    #[track_caller]
    fn shows(&self, expected: &str) {
        let lines: Vec<String> = self.rows().iter().map(line).collect();
        assert_eq!(lines, expected.lines().map(str::trim).collect::<Vec<_>>());
    }
}

fn bytes(hex: &str) -> Vec<u8> {
    let digits: String = hex.split_whitespace().collect();
    let byte = |start| u8::from_str_radix(&digits[start..start + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

fn line(row: &Instruction) -> String {
    let note = match row.reference {
        Some(Reference::Memory { address, size: 0 }) => format!("  # address {:x}", address.0),
        Some(Reference::Memory { address, size }) => format!("  # {size} bytes at {:x}", address.0),
        Some(Reference::Destination(address)) => format!("  # to {:x}", address.0),
        None if row.table.is_empty() => String::new(),
        None => format!("  # {:x?}", row.table.iter().map(|offset| offset.0).collect::<Vec<_>>()),
    };
    format!("{:x}: {}{note}", row.offset.0, row.text.as_str())
}

#[track_caller]
fn check(kind: Kind, hex: &str, expected: &str) {
    Case::new(kind, hex).shows(expected);
}

#[test]
fn machines_are_known_by_their_uname() {
    for (uname, endian, expected, decoded) in [
        ("x86_64", Endian::Little, "x86_64", true),
        ("i686", Endian::Little, "i386", true),
        ("arm64", Endian::Little, "aarch64", true),
        ("AArch64", Endian::Little, "aarch64", true),
        ("armv7l", Endian::Little, "arm", true),
        ("ppc64", Endian::Big, "ppc64", true),
        ("ppc64le", Endian::Little, "ppc64le", true),
        ("ppc", Endian::Big, "ppc", false),
        ("riscv64", Endian::Little, "riscv64", true),
        ("s390x", Endian::Big, "s390x", true),
    ] {
        let machine = machine_named(uname, endian).unwrap();
        assert_eq!((name(machine).as_str(), decodes(machine)), (expected, decoded));
    }
    assert_eq!(machine_named("vax", Endian::Little), None);
}

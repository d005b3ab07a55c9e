//! 64-bit RISC-V. A table gives each encoding its mnemonic and operands, and all else follows from
//! those, since a compressed instruction is spelled as the one that it stands for.

mod facts;
mod forms;
mod frames;
mod linking;
mod registers;
mod steps;

use super::architecture::{Architecture, ByEndian};
use super::decoder::{Convention, Decoded, Decoder, Look, number};
use super::notation::Notation;
use super::operands::Spelling;
use super::{Flow, MachineCode, Mode};
use crate::model::{Address, Endian, Offset};
use object::elf;

pub const RISCV64: Architecture = Architecture {
    abi: Some(&frames::RISCV64),
    llvm_triple: Some(ByEndian::both("riscv64")),
    decoder: Some(|_| Box::new(RiscV)),
    linking: linking::LINKING,
    notation: Notation {
        comment: "#",
        register: registers::named,
        describe: |spelling, mentions, decoded| {
            facts::set_flow(spelling, decoded);
            facts::fill(spelling, mentions, decoded);
        },
        ..Notation::UNKNOWN
    },
    ..Architecture::named(elf::EM_RISCV, "riscv64", &["riscv"])
};

/// The size and the bits of the instruction at `offset`, which are little-endian even where data
/// is not. No longer encoding is in use.
fn fetch(code: &MachineCode, offset: Offset) -> Option<(u32, u64)> {
    let size = match code.bytes.get(offset.0 as usize)? {
        first if first & 0x1f == 0x1f => return None,
        first if first & 3 == 3 => 4,
        _ => 2,
    };
    Some((size, number(code.bytes[offset.0 as usize..].get(..size as usize)?, Endian::Little)))
}

pub fn spelling(code: &MachineCode, offset: Offset) -> Option<Spelling> {
    Some(forms::spell(fetch(code, offset)?.1, Address(0))?.0)
}

struct RiscV;

impl Decoder for RiscV {
    fn decode(&mut self, code: &MachineCode, offset: Offset, _: Mode) -> Option<Decoded> {
        let (size, bits) = fetch(code, offset)?;
        let address = code.address.plus(offset);
        let Some((mut spelling, target)) = forms::spell(bits, address) else {
            return Some(Decoded::unknown(".insn", size, bits));
        };
        let mut decoded = Decoded { target, ..Decoded::new(size) };
        facts::set_flow(&spelling, &mut decoded);
        if target.is_some() {
            spelling.end_in_target();
        }
        let mentions;
        (decoded.text, mentions) = spelling.cut(target, registers::named);
        facts::fill(&spelling, &mentions, &mut decoded);
        decoded.steps = steps::steps(&spelling, address).unwrap_or_default();
        // Data often reads as a short write to `zero`, or as a short load or store of a double.
        let is_idle = decoded.flow == Flow::Next
            && !decoded.facts.stores
            && spelling.operands.starts_with("zero");
        match bits {
            0 => decoded.look = Look::Nonsense,
            _ if size == 2 && is_idle => decoded.look = Look::Rare,
            _ if size == 2 && bits & 0x6003 == 0x2000 => decoded.look = Look::Unusual,
            _ => {}
        }
        Some(decoded)
    }

    fn alignment(&self, _: Mode) -> u32 {
        2
    }

    fn convention(&self) -> Convention {
        registers::CONVENTION
    }
}

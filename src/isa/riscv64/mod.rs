//! 64-bit RISC-V. A table gives each encoding its mnemonic and operands, and the flow and facts
//! follow from that text. A compressed instruction is printed as the one that it expands to, so it
//! needs no rules of its own.

mod facts;
mod forms;
mod frames;
mod linking;
mod registers;
mod value_ops;

use super::architecture::{Architecture, ByEndian};
use super::decoder::{Decoded, Decoder, Rarity, number};
use super::notation::Notation;
use super::operands::AsmText;
use super::{Flow, MachineCode, Mode};
use crate::model::{Address, Endian, Offset};
use object::elf;

pub const RISCV64: Architecture = Architecture {
    abi: Some(&frames::RISCV64),
    llvm_triple: Some(ByEndian::both("riscv64")),
    decoder: Some(|_, _| Box::new(RiscV)),
    alignment: 2,
    convention: registers::CONVENTION,
    linking: linking::LINKING,
    notation: Notation {
        comment: "#",
        register: registers::named,
        describe: |asm, mentions, decoded| {
            facts::set_flow(asm, decoded);
            facts::fill(asm, mentions, decoded);
        },
        ..Notation::UNKNOWN
    },
    ..Architecture::named(elf::EM_RISCV, "riscv64", &["riscv"])
};

/// The size and the bits of the instruction at `offset`. Instructions are little-endian even where
/// data is not. Encodings longer than four bytes are not in use.
fn fetch(code: &MachineCode, offset: Offset) -> Option<(u32, u64)> {
    let size = match code.bytes.get(offset.0 as usize)? {
        first if first & 0x1f == 0x1f => return None,
        first if first & 3 == 3 => 4,
        _ => 2,
    };
    Some((size, number(code.bytes[offset.0 as usize..].get(..size as usize)?, Endian::Little)))
}

pub fn asm(code: &MachineCode, offset: Offset) -> Option<AsmText> {
    Some(forms::to_asm(fetch(code, offset)?.1, Address(0))?.0)
}

struct RiscV;

impl Decoder for RiscV {
    fn decode(&mut self, code: &MachineCode, offset: Offset, _: Mode) -> Option<Decoded> {
        let (size, bits) = fetch(code, offset)?;
        let address = code.address.plus(offset);
        let Some((mut asm, target)) = forms::to_asm(bits, address) else {
            return Some(Decoded::unknown(".insn", size, bits));
        };
        let mut decoded = Decoded { target, ..Decoded::new(size) };
        facts::set_flow(&asm, &mut decoded);
        if target.is_some() {
            asm.end_in_target();
        }
        let mentions;
        (decoded.text, mentions) = asm.tokenize(target, registers::named);
        facts::fill(&asm, &mentions, &mut decoded);
        decoded.value_ops = value_ops::value_ops(&asm, address).unwrap_or_default();
        // Data often decodes as a compressed write to `zero`, or a compressed load or store of a
        // double.
        let is_idle =
            decoded.flow == Flow::Next && !decoded.facts.stores && asm.operands.starts_with("zero");
        match bits {
            0 => decoded.rarity = Rarity::Never,
            _ if size == 2 && is_idle => decoded.rarity = Rarity::Rare,
            _ if size == 2 && bits & 0x6003 == 0x2000 => decoded.rarity = Rarity::Unusual,
            _ => {}
        }
        Some(decoded)
    }
}

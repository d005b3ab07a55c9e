//! IBM's z/Architecture. A table gives each encoding its mnemonic and operands, and the flow and
//! facts follow from that text.

mod facts;
mod flow;
mod forms;
mod frames;
mod linking;
mod registers;
mod value_ops;

use super::architecture::{Architecture, ByEndian};
use super::decoder::{Decoded, Decoder, Rarity, number};
use super::notation::Notation;
use super::{Flow, MachineCode, Mode};
use crate::model::{Endian, Offset};
use object::elf;

pub const S390X: Architecture = Architecture {
    abi: Some(&frames::S390X),
    is_big_endian: true,
    llvm_triple: Some(ByEndian::both("s390x")),
    decoder: Some(|_, _| Box::new(S390x)),
    alignment: 2,
    convention: registers::CONVENTION,
    linking: linking::LINKING,
    notation: Notation {
        comment: "#",
        register: registers::named,
        describe: |asm, mentions, decoded| {
            flow::set(asm, decoded);
            facts::fill(asm, mentions, decoded);
        },
        ..Notation::UNKNOWN
    },
    ..Architecture::named(elf::EM_S390, "s390x", &["s390"])
};

struct S390x;

impl Decoder for S390x {
    fn decode(&mut self, code: &MachineCode, offset: Offset, _: Mode) -> Option<Decoded> {
        let opcode = *code.bytes.get(offset.0 as usize)?;
        let size = [2, 4, 4, 6][usize::from(opcode >> 6)];
        let bits = number(code.bytes[offset.0 as usize..].get(..size as usize)?, Endian::Big);
        // No instruction starts with a zero byte, so glibc uses one to abort.
        if opcode == 0 {
            let mut trap =
                Decoded { rarity: Rarity::Never, ..Decoded::unknown(".short", size, bits) };
            trap.traps(false);
            return Some(trap);
        }
        let address = code.address.plus(offset);
        let Some((mut asm, named)) = forms::to_asm(bits << (48 - 8 * size), address) else {
            return Some(Decoded::unknown(".insn", size, bits));
        };
        let mut decoded = Decoded::new(size);
        flow::set(&asm, &mut decoded);
        if named.is_some() && decoded.flow != Flow::Next {
            // Compilers trap by jumping into the jump's own offset field, which is not an
            // instruction.
            if named == Some(address.plus(Offset(2))) {
                let conditional = std::mem::take(&mut decoded.flow) == Flow::Branch;
                decoded.traps(conditional);
            } else {
                decoded.target = named;
                asm.end_in_target();
            }
        }
        let mentions;
        (decoded.text, mentions) = asm.tokenize(decoded.target, registers::named);
        facts::fill(&asm, &mentions, &mut decoded);
        decoded.value_ops =
            value_ops::value_ops(&asm, &decoded, address, named).unwrap_or_default();
        // Obsolete calls, hexadecimal floating point, and privileged and decimal instructions.
        if matches!(opcode, 0x01..=0x05 | 0x0b | 0x0c | 0x20..=0x27 | 0x29..=0x37 | 0x39..=0x3f | 0x69..=0x6f | 0x79..=0x83 | 0xf0..)
        {
            decoded.rarity = Rarity::Rare;
        }
        Some(decoded)
    }
}

//! IBM's z/Architecture. A table gives each encoding its mnemonic and operands, and all else
//! follows from those.

mod facts;
mod flow;
mod forms;
mod frames;
mod linking;
mod registers;
mod steps;

use super::architecture::{Architecture, ByEndian};
use super::decoder::{Convention, Decoded, Decoder, Look, number};
use super::notation::Notation;
use super::{Flow, MachineCode, Mode};
use crate::model::{Endian, Offset};
use object::elf;

pub const S390X: Architecture = Architecture {
    abi: Some(&frames::S390X),
    llvm_triple: Some(ByEndian::both("s390x")),
    decoder: Some(|_| Box::new(S390x)),
    linking: linking::LINKING,
    notation: Notation {
        comment: "#",
        register: registers::named,
        describe: |spelling, mentions, decoded| {
            flow::set(spelling, decoded);
            facts::fill(spelling, mentions, decoded);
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
        // No instruction starts with a zero, so glibc aborts with one.
        if opcode == 0 {
            let mut trap =
                Decoded { look: Look::Nonsense, ..Decoded::unknown(".short", size, bits) };
            trap.traps(false);
            return Some(trap);
        }
        let address = code.address.plus(offset);
        let Some((mut spelling, named)) = forms::spell(bits << (48 - 8 * size), address) else {
            return Some(Decoded::unknown(".insn", size, bits));
        };
        let mut decoded = Decoded::new(size);
        flow::set(&spelling, &mut decoded);
        if named.is_some() && decoded.flow != Flow::Next {
            // A jump into its own distance, which is no instruction, is how compilers trap.
            if named == Some(address.plus(Offset(2))) {
                let conditional = std::mem::take(&mut decoded.flow) == Flow::Branch;
                decoded.traps(conditional);
            } else {
                decoded.target = named;
                spelling.end_in_target();
            }
        }
        let mentions;
        (decoded.text, mentions) = spelling.cut(decoded.target, registers::named);
        facts::fill(&spelling, &mentions, &mut decoded);
        decoded.steps = steps::steps(&spelling, &decoded, address, named).unwrap_or_default();
        // Linkage of old, hexadecimal floating point, privileged and decimal instructions.
        if matches!(opcode, 0x01..=0x05 | 0x0b | 0x0c | 0x20..=0x27 | 0x29..=0x37 | 0x39..=0x3f | 0x69..=0x6f | 0x79..=0x83 | 0xf0..)
        {
            decoded.look = Look::Rare;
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

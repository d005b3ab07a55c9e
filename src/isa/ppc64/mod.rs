//! 64-bit POWER, in both byte orders.
//!
//! We print branches and rotates ourselves, because objdump has many extended mnemonics for them.
//! [`forms`] prints the instructions that capstone lacks or gets wrong, and capstone prints the
//! rest.

mod branch;
mod facts;
mod forms;
pub mod frames;
mod linking;
mod notation;
mod registers;
mod text;
mod value_ops;

use super::architecture::{Architecture, ByEndian};
use super::decoder::{Convention, Decoded, Decoder, Rarity, Word};
use super::{Flow, MachineCode, Mode, Registers};
use crate::model::Offset;
use object::elf;
pub use text::shift_and_bound;

pub const PPC64: Architecture = Architecture {
    abi: Some(&frames::PPC64),
    name: ByEndian { little: "ppc64le", big: "ppc64" },
    is_big_endian: true,
    companion: Some(elf::EM_PPC.0),
    llvm_triple: Some(ByEndian { little: "powerpc64le", big: "powerpc64" }),
    decoder: Some(|_, _| Box::new(Ppc64)),
    alignment: 4,
    convention: Convention {
        preserved: Registers::numbered(&[
            2, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
        ]),
        stack_pointer: registers::STACK,
        frame_pointers: Registers::numbered(&[31]),
    },
    linking: linking::LINKING,
    notation: notation::NOTATION,
    ..Architecture::named(elf::EM_PPC64, "ppc64", &["ppc64", "powerpc64"])
};

const NOP: u32 = 0x6000_0000;
/// `ori r2,r2,0`, which ends a dispatch group. Compilers pad with it before a loop.
const GROUP_ENDING_NOP: u32 = 0x6042_0000;
const TRAP: u32 = 0x7fe0_0008;
/// The primary opcode of the first word of an 8-byte instruction.
const PREFIX: u32 = 1;

pub fn word(code: &MachineCode, offset: Offset) -> Option<Word> {
    Word::at(code, offset, code.machine.endian)
}

pub fn primary(word: Word) -> u32 {
    word.bits(26, 6)
}

struct Ppc64;

impl Decoder for Ppc64 {
    fn decode(&mut self, code: &MachineCode, offset: Offset, _: Mode) -> Option<Decoded> {
        let first = word(code, offset)?;
        let address = code.address.plus(offset);
        let suffix = if primary(first) == PREFIX { word(code, Offset(offset.0 + 4)) } else { None };
        let mut decoded = Decoded::new(if suffix.is_some() { 8 } else { 4 });
        let asm = match suffix {
            Some(suffix) => forms::to_asm(u64::from(first.0) << 32 | u64::from(suffix.0)),
            None => branch::decode(first, address, &mut decoded).or_else(|| text::to_asm(first)),
        };
        let Some(asm) = asm else {
            let mut unknown = Decoded::unknown(".long", 4, first.0.into());
            // A traceback table begins with a zero word.
            if first.0 == 0 {
                unknown.rarity = Rarity::Never;
                unknown.transfers(Flow::Next, false);
            }
            return Some(unknown);
        };
        let (text, mentions) = asm.tokenize(decoded.target, registers::named);
        decoded.text = text;
        registers::fill(&asm.mnemonic, &mentions, &mut decoded.facts);
        facts::fill(&asm, &mentions, &mut decoded.facts);
        decoded.value_ops = match suffix {
            Some(suffix) => value_ops::of_prefixed(first, suffix, address),
            None => value_ops::of_word(first, address, offset),
        };
        match first.0 {
            NOP | GROUP_ENDING_NOP => decoded.pads(),
            TRAP => decoded.traps(false),
            _ if primary(first) < 4 && suffix.is_none() => decoded.rarity = Rarity::Rare,
            _ => {}
        }
        Some(decoded)
    }
}

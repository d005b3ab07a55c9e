//! AArch64. The text comes from yaxpeax-arm or capstone, and the flow from the encoding.

mod facts;
mod frames;
mod linking;
mod notation;
mod registers;
mod text;
mod value_ops;

use super::architecture::{Architecture, ByEndian};
use super::decoder::{Convention, Decoded, Decoder, Rarity, Word};
use super::{Flow, MachineCode, Mode, Registers};
use crate::model::{Address, Endian, Offset};
use object::elf;

pub const AARCH64: Architecture = Architecture {
    abi: Some(&frames::AARCH64),
    companion: Some(elf::EM_ARM.0),
    llvm_triple: Some(ByEndian::both("aarch64")),
    decoder: Some(|_, _| Box::new(AArch64)),
    alignment: 4,
    convention: Convention {
        preserved: Registers::numbered(&[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29]),
        stack_pointer: registers::STACK,
        frame_pointers: Registers::numbered(&[29]),
    },
    linking: linking::LINKING,
    notation: notation::NOTATION,
    ..Architecture::named(elf::EM_AARCH64, "aarch64", &["aarch64", "arm64"])
};

const NOP: u32 = 0xd503_201f;

/// Instructions are little-endian even where data is not.
pub fn word(code: &MachineCode, offset: Offset) -> Option<Word> {
    Word::at(code, offset, Endian::Little)
}

struct AArch64;

impl Decoder for AArch64 {
    fn decode(&mut self, code: &MachineCode, offset: Offset, _: Mode) -> Option<Decoded> {
        let word = word(code, offset)?;
        let address = code.address.plus(offset);
        let mut decoded = Decoded::new(4);
        set_flow(word, address, &mut decoded);
        let Some(asm) = text::to_asm(word, address) else {
            return Some(Decoded::unknown(".inst", 4, word.0.into()));
        };
        let (text, mentions) = asm.tokenize(decoded.target, registers::named);
        decoded.text = text;
        registers::fill(&asm, &mentions, &mut decoded);
        facts::fill(&asm, &mentions, &mut decoded.facts);
        decoded.value_ops = value_ops::value_ops(word, address);
        decoded.rarity = match word.0 {
            NOP => Rarity::Padding,
            0 => Rarity::Never,
            1..=0xffff => Rarity::Rare,
            _ => Rarity::Usual,
        };
        Some(decoded)
    }
}

/// The address that a branch, a literal load, `adr` or `adrp` names.
fn named_address(word: Word, address: Address) -> Option<Address> {
    let split = word.signed(5, 19) << 2 | i64::from(word.bits(29, 2));
    let (base, distance) = match () {
        () if word.is(0x7c00_0000, 0x1400_0000) => (address.0, word.signed(0, 26) << 2),
        () if word.is(0x7e00_0000, 0x3600_0000) => (address.0, word.signed(5, 14) << 2),
        () if word.is(0x9f00_0000, 0x1000_0000) => (address.0, split),
        () if word.is(0x9f00_0000, 0x9000_0000) => (address.0 & !0xfff, split << 12),
        () if is_conditional_branch(word) || is_literal_load(word) => {
            (address.0, word.signed(5, 19) << 2)
        }
        () => return None,
    };
    Some(Address(base.wrapping_add_signed(distance)))
}

/// `b.cond`, `cbz`, `tbz` and their opposites.
fn is_conditional_branch(word: Word) -> bool {
    word.is(0xff00_0000, 0x5400_0000) || word.is(0x7c00_0000, 0x3400_0000)
}

fn is_literal_load(word: Word) -> bool {
    word.is(0x3b00_0000, 0x1800_0000)
}

fn is_direct_branch(word: Word) -> bool {
    word.is(0x7c00_0000, 0x1400_0000) || is_conditional_branch(word)
}

/// `br`, `blr`, `ret` and `eret`, with or without pointer authentication.
fn is_register_branch(word: Word) -> bool {
    word.is(0xfe1f_0000, 0xd61f_0000)
}

fn set_flow(word: Word, address: Address, decoded: &mut Decoded) {
    if is_direct_branch(word) {
        decoded.target = named_address(word, address);
        let always = word.is(0xff00_000e, 0x5400_000e);
        let flow = if word.is(0xfc00_0000, 0x9400_0000) { Flow::Call } else { Flow::Jump };
        decoded.transfers(flow, is_conditional_branch(word) && !always);
    } else if is_register_branch(word) {
        let flow = match word.bits(21, 3) {
            0 => Flow::Jump,
            1 => Flow::Call,
            _ => Flow::Return,
        };
        decoded.transfers(flow, false);
    } else if word.is(0xffff_0000, 0)
        || word.is(0xffe0_001f, 0xd420_0000)
        || word.is(0xffe0_001f, 0xd440_0000)
    {
        // `udf`, `brk` and `hlt`.
        decoded.traps(false);
    }
}

//! Frames on riscv64.

use crate::isa::Flow;
use crate::isa::decoder::{Word, number, sign_extend};
use crate::isa::frames::{Abi, Column, Effect, FrameUse, Kept, Rule, Rules, SignalReturn, Target};
use crate::model::{Address, Endian};

const RA: u32 = 1;
const SP: u32 = 2;
const FP: u32 = 8;

/// A sample has the program counter in place of `x0`, which is always zero.
const REGISTERS: [Column; 32] = Column::list(&[Column::PC.0]);

pub static RISCV64: Abi = Abi {
    sampled: &REGISTERS,
    stack_pointer: Column(SP as u8),
    frame_pointer: Column(FP as u8),
    link: Some(Column(RA as u8)),
    chain_starts_with_link: true,
    // The frame pointer points just above the record.
    usual_rules: Some(|abi| Rules {
        cfa: Rule::Sum(abi.frame_pointer, 0),
        ..abi.frame_record_rules()
    }),
    signal_returns: &[SignalReturn {
        code: b"\x93\x08\xb0\x08\x73\0\0\0",
        distance: 304,
        registers: &REGISTERS,
    }],
    frame_use: Some(|code, _| {
        let word = |size| Some(Word(number(code.get(..size)?, Endian::Little) as u32));
        Some(if code.first()? & 3 == 3 { full(word(4)?) } else { compressed(word(2)?) })
    }),
    computed_target: |code, end, _| computed_target(code, end),
    alignment: 2,
    ..Abi::USUAL
};

/// Reads `auipc` and `jalr`, which is a call that the linker has not shortened to `jal`.
fn computed_target(code: &[u8], end: Address) -> Option<Target> {
    let (words, _) = code.last_chunk::<8>()?.as_chunks();
    let [auipc, jalr] = [0, 1].map(|index| Word(u32::from_le_bytes(words[index])));
    let is_pair =
        auipc.is(0x7f, 0x17) && jalr.is(0x707f, 0x67) && auipc.bits(7, 5) == jalr.bits(15, 5);
    let distance = (auipc.signed(12, 20) << 12) + jalr.signed(20, 12);
    is_pair.then_some(Target::Code(Address(end.0.wrapping_add_signed(distance - 8))))
}

/// Assembles an immediate. Each piece is its lowest bit in `word`, its width, and its lowest bit in
/// the immediate.
fn gather(word: Word, pieces: &[(u32, u32, u32)]) -> u64 {
    pieces.iter().map(|&(at, width, to)| u64::from(word.bits(at, width)) << to).sum()
}

fn kept(register: u32) -> Option<Kept> {
    [(RA, Kept::Link), (FP, Kept::FramePointer)].iter().find(|k| k.0 == register).map(|k| k.1)
}

fn adds(to: u32, from: u32, amount: i32) -> Option<Effect> {
    match (to, from) {
        (SP, SP) => Some(Effect::MoveStack(amount)),
        (SP, FP) => Some(Effect::StackFromPointer(amount)),
        (FP, SP) => Some(Effect::PointerFromStack(amount)),
        _ => writes(to),
    }
}

fn writes(register: u32) -> Option<Effect> {
    (register == SP)
        .then_some(Effect::LoseStack)
        .or((register == FP).then_some(Effect::LosePointer))
}

fn jumps(size: u8, link: u32, through: Option<u32>, target: Option<i64>) -> FrameUse {
    let plain = if through == Some(RA) { Flow::Return } else { Flow::Jump };
    FrameUse::new(size, if link == 0 { plain } else { Flow::Call }, target)
}

fn full(word: Word) -> FrameUse {
    let to = word.bits(7, 5);
    let from = word.bits(15, 5);
    let amount = word.signed(20, 12) as i32;
    let effect = match (word.bits(0, 7), word.bits(12, 3)) {
        (0x6f, _) => {
            let distance = gather(word, &[(21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20)]);
            return jumps(4, to, None, Some(sign_extend(distance, 21)));
        }
        (0x67, _) => return jumps(4, to, Some(from), None),
        (0x63, _) => {
            let distance = gather(word, &[(8, 4, 1), (25, 6, 5), (7, 1, 11), (31, 1, 12)]);
            return FrameUse::new(4, Flow::Branch, Some(sign_extend(distance, 13)));
        }
        (0x13, 0) => adds(to, from, amount),
        (0x03, 3) if from == SP => kept(to).map(|kept| Effect::Restore(kept, amount)),
        (0x23, 3) if from == SP => {
            kept(word.bits(20, 5)).map(|kept| Effect::Save(kept, amount & !31 | to as i32))
        }
        (0x03 | 0x13 | 0x17 | 0x1b | 0x33 | 0x37 | 0x3b, _) => writes(to),
        _ => None,
    };
    FrameUse::doing(4, effect)
}

fn compressed(word: Word) -> FrameUse {
    let (to, from) = (word.bits(7, 5), word.bits(2, 5));
    let signed = |pieces, bits| sign_extend(gather(word, pieces), bits);
    let effect = match (word.bits(0, 2), word.bits(13, 3)) {
        _ if word.0 == 0 || word.0 == 0x9002 => return FrameUse::trap(2),
        (0, 0) => {
            let amount = gather(word, &[(6, 1, 2), (5, 1, 3), (11, 2, 4), (7, 4, 6)]);
            adds(8 + (from & 7), SP, amount as i32)
        }
        (1, 0) => adds(to, to, signed(&[(2, 5, 0), (12, 1, 5)], 6) as i32),
        (1, 3) if to == SP => {
            let pieces = [(6, 1, 4), (2, 1, 5), (5, 1, 6), (3, 2, 7), (12, 1, 9)];
            adds(SP, SP, signed(&pieces, 10) as i32)
        }
        (1, 5) => {
            let low = gather(word, &[(3, 3, 1), (11, 1, 4), (2, 1, 5), (7, 1, 6), (6, 1, 7)]);
            let high = signed(&[(9, 2, 8), (8, 1, 10), (12, 1, 11)], 12);
            return jumps(2, 0, None, Some(high + low as i64));
        }
        (1, 6 | 7) => {
            let pieces = [(3, 2, 1), (10, 2, 3), (2, 1, 5), (5, 2, 6), (12, 1, 8)];
            return FrameUse::new(2, Flow::Branch, Some(signed(&pieces, 9)));
        }
        (2, 3) => {
            let slot = gather(word, &[(5, 2, 3), (12, 1, 5), (2, 3, 6)]);
            kept(to).map(|kept| Effect::Restore(kept, slot as i32))
        }
        (2, 7) => {
            let slot = gather(word, &[(10, 3, 3), (7, 3, 6)]);
            kept(from).map(|kept| Effect::Save(kept, slot as i32))
        }
        (2, 4) if from == 0 => return jumps(2, word.bits(12, 1), Some(to), None),
        (2, 4) if !word.bit(12) => adds(to, from, 0),
        (1, 1..=3) | (2, 0 | 2 | 4) => writes(to),
        _ => None,
    };
    FrameUse::doing(2, effect)
}

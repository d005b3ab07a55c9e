//! Frames on AArch64.

use crate::isa::Flow;
use crate::isa::decoder::Word;
use crate::isa::frames::{Abi, Column, Effect, FrameUse, Kept, SignalReturn, Target};
use crate::model::Address;

const FP: u32 = 29;
const LR: u32 = 30;
const SP: u32 = 31;

pub static AARCH64: Abi = Abi {
    // The last register is the vector length, on which the size of a frame with SVE registers depends.
    sampled: &Column::list::<47>(&[]),
    pc: Column(32),
    stack_pointer: Column(SP as u8),
    frame_pointer: Column(FP as u8),
    link: Some(Column(LR as u8)),
    address_bits: (1 << 48) - 1,
    usual_rules: Some(Abi::frame_record_rules),
    signal_returns: &[SignalReturn {
        code: b"\x68\x11\x80\xd2\x01\0\0\xd4",
        distance: 312,
        registers: &Column::list::<33>(&[]),
    }],
    frame_use: Some(|code, _| Some(frame_use(Word(u32::from_le_bytes(*code.first_chunk()?))))),
    // `ret`, `nop` and `brk #0`
    fillers: &[b"\xc0\x03\x5f\xd6", b"\x1f\x20\x03\xd5", b"\0\0\x20\xd4"],
    ends_in_switch,
    computed_target: |code, end, _| computed_target(code, end),
    ..Abi::USUAL
};

/// Whether `code` ends in a `br` whose register is the sum of two registers, such as an address and
/// an entry of a table.
fn ends_in_switch(code: &[u8]) -> bool {
    let Some(&bytes) = code.last_chunk() else { return false };
    let both = u64::from_le_bytes(bytes);
    let add = Word(both as u32);
    let branch = Word((both >> 32) as u32);
    add.is(0xff00_0000, 0x8b00_0000) && add.bits(0, 5) == branch.bits(5, 5)
}

/// Reads `adrp`, then `ldr` or `add`, then `blr` or `br`: a call with -fno-plt, or a linker's veneer.
fn computed_target(code: &[u8], end: Address) -> Option<Target> {
    let (words, _) = code.last_chunk::<12>()?.as_chunks();
    let [adrp, middle, branch] = [0, 1, 2].map(|index| Word(u32::from_le_bytes(words[index])));
    let is_chained = adrp.bits(0, 5) == middle.bits(5, 5) && middle.bits(0, 5) == branch.bits(5, 5);
    if !(adrp.is(0x9f00_0000, 0x9000_0000) && is_chained) {
        return None;
    }
    let pages = adrp.signed(5, 19) << 2 | i64::from(adrp.bits(29, 2));
    let page = (end.0.wrapping_sub(12) & !0xfff).wrapping_add_signed(pages << 12);
    let immediate = u64::from(middle.bits(10, 12));
    match middle.0 & 0xffc0_0000 {
        0xf940_0000 => Some(Target::Slot(Address(page.wrapping_add(8 * immediate)))),
        0x9100_0000 => Some(Target::Code(Address(page.wrapping_add(immediate)))),
        _ => None,
    }
}

fn frame_use(word: Word) -> FrameUse {
    let direct = |flow, low, width| FrameUse::new(4, flow, Some(4 * word.signed(low, width)));
    let indirect = |flow| FrameUse::new(4, flow, None);
    match word {
        _ if word.is(0xfc00_0000, 0x1400_0000) => direct(Flow::Jump, 0, 26),
        _ if word.is(0xfc00_0000, 0x9400_0000) => direct(Flow::Call, 0, 26),
        _ if word.is(0xff00_0000, 0x5400_0000) => direct(Flow::Branch, 5, 19),
        _ if word.is(0x7e00_0000, 0x3400_0000) => direct(Flow::Branch, 5, 19),
        _ if word.is(0x7e00_0000, 0x3600_0000) => direct(Flow::Branch, 5, 14),
        _ if word.is(0xfee0_0000, 0xd620_0000) => indirect(Flow::Call),
        _ if word.is(0xfee0_0000, 0xd640_0000) => indirect(Flow::Return),
        // `br`
        _ if word.is(0xfe00_0000, 0xd600_0000) => indirect(Flow::Jump),
        // `brk` and `udf`
        _ if word.is(0xffe0_0000, 0xd420_0000) || word.0 >> 16 == 0 => FrameUse::trap(4),
        _ => transfer(word).unwrap_or_else(|| FrameUse::doing(4, arithmetic(word))),
    }
}

/// A load or store at the stack pointer.
fn transfer(word: Word) -> Option<FrameUse> {
    let is_vector = word.bit(26);
    let (first, second) = (Some(word.bits(0, 5)), Some(word.bits(10, 5)));
    // The mode is 1 if the stack pointer moves afterwards, 3 if it moves first, and else 2.
    let (registers, distance, mode) = match word {
        _ if word.bits(5, 5) != SP => return None,
        _ if word.is(0x3a00_0000, 0x2800_0000) => {
            let scale = 4 << if is_vector { word.bits(30, 2) } else { word.bits(31, 1) };
            ([first, second], word.signed(15, 7) as i32 * scale, word.bits(23, 2))
        }
        _ if word.is(0x3b20_0400, 0x3800_0400) => {
            ([first, None], word.signed(12, 9) as i32, word.bits(10, 2))
        }
        _ if word.is(0xff80_0000, 0xf900_0000) => ([first, None], 8 * word.bits(10, 12) as i32, 2),
        _ => return None,
    };
    let slot = if mode & 1 == 0 { distance } else { 0 };
    let kept = registers.into_iter().zip([slot, slot + 8]).filter_map(|(register, slot)| {
        if is_vector {
            return None;
        }
        let kept = match register? {
            FP => Kept::FramePointer,
            LR => Kept::Link,
            _ => return None,
        };
        Some(if word.bit(22) { Effect::Restore(kept, slot) } else { Effect::Save(kept, slot) })
    });
    let moves = |when| (mode == when).then_some(Effect::MoveStack(distance));
    Some(FrameUse::doing(4, moves(3).into_iter().chain(kept).chain(moves(1))))
}

fn arithmetic(word: Word) -> Option<Effect> {
    let (to, from) = (word.bits(0, 5), word.bits(5, 5));
    let adds = word.is(0xbf80_0000, 0x9100_0000);
    let amount = (word.bits(10, 12) << (12 * word.bits(22, 1))) as i32;
    let amount = if word.bit(30) { -amount } else { amount };
    // Adding a register or a vector length, and `and`.
    let moves_otherwise = word.is(0xbfe0_0000, 0x8b20_0000)
        || word.is(0xffa0_f800, 0x0420_5000)
        || word.is(0xff80_0000, 0x9200_0000);
    let computes = word.is(0x1c00_0000, 0x1000_0000) || word.is(0x0e00_0000, 0x0a00_0000);
    Some(match (to, from) {
        (SP, SP) if adds => Effect::MoveStack(amount),
        (SP, FP) if adds => Effect::StackFromPointer(amount),
        (SP, _) if adds || moves_otherwise => Effect::LoseStack,
        (FP, SP) if adds => Effect::PointerFromStack(amount),
        (FP, _) if computes => Effect::LosePointer,
        _ => return None,
    })
}

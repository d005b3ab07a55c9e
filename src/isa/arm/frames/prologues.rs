//! What ARM and Thumb instructions do to a frame. The frame pointer that is followed is r7, as in
//! Thumb code. An APCS frame in r11 only counts as a link in the kernel's chain.

use crate::isa::Flow;
use crate::isa::decoder::{Word, sign_extend};
use crate::isa::frames::{Effect, FrameUse, Kept, Target};
use crate::model::Address;

const FP: u32 = 7;
const SP: u32 = 13;
const LR: u32 = 14;
const PC: u32 = 15;
/// Thumb's call of ARM code.
const BLX: u32 = 0xf000_c000;

/// The slots of the kept registers among those of `list`.
fn slots(list: u32) -> impl Iterator<Item = (Kept, i32)> {
    let slot = move |number: u32| 4 * (list & ((1 << number) - 1)).count_ones() as i32;
    let kept = [(FP, Kept::FramePointer), (LR, Kept::Link)].into_iter();
    kept.filter(move |(number, _)| list >> number & 1 == 1).map(move |(n, kept)| (kept, slot(n)))
}

fn push(size: u8, list: u32) -> FrameUse {
    let grows = Effect::MoveStack(-4 * list.count_ones() as i32);
    FrameUse::doing(size, [grows].into_iter().chain(slots(list).map(|(k, at)| Effect::Save(k, at))))
}

fn pop(size: u8, list: u32) -> FrameUse {
    let shrinks = Effect::MoveStack(4 * list.count_ones() as i32);
    let effects = slots(list).map(|(kept, at)| Effect::Restore(kept, at)).chain([shrinks]);
    let mut pop = FrameUse::doing(size, effects);
    pop.flow = if list >> PC == 1 { Flow::Return } else { Flow::Next };
    pop
}

/// `vpush` and `vpop`, which both instruction sets encode alike.
fn moves_floats(word: Word) -> Option<Effect> {
    let size = 4 * word.bits(0, 8) as i32;
    let pushes = word.is(0x0fbf_0e00, 0x0d2d_0a00).then_some(Effect::MoveStack(-size));
    pushes.or(word.is(0x0fbf_0e00, 0x0cbd_0a00).then_some(Effect::MoveStack(size)))
}

pub fn arm(code: &[u8]) -> Option<FrameUse> {
    const ALWAYS: u32 = 14;
    let word = Word(u32::from_le_bytes(*code.first_chunk()?));
    let to = word.bits(12, 4);
    let leaves = |flow, target| FrameUse::new(4, flow, target);
    let amount = word.bits(0, 8).rotate_right(2 * word.bits(8, 4)).cast_signed();
    let distance = 8 + 4 * word.signed(0, 24);
    let writes = word.is(0x0c00_0000, 0) || word.is(0x0c10_0000, 0x0410_0000);
    let doing = |effect| FrameUse::doing(4, effect);
    let always = match word {
        // `blx` to Thumb code, `bl`, and `blx` to a register.
        _ if word.is(0xfe00_0000, 0xfa00_0000) => {
            return Some(leaves(Flow::Call, Some(distance + 2 * i64::from(word.bit(24)))));
        }
        _ if word.is(0x0f00_0000, 0x0b00_0000) => return Some(leaves(Flow::Call, Some(distance))),
        _ if word.is(0x0fff_fff0, 0x012f_ff30) => return Some(leaves(Flow::Call, None)),
        _ if word.is(0x0f00_0000, 0x0a00_0000) => leaves(Flow::Jump, Some(distance)),
        // An APCS frame is made by `sub fp, ip, #4`, and undone by an `ldm` of fp and sp.
        _ if word.is(0x0fff_f000, 0x024c_b000) => doing(Some(Effect::LinkFrame)),
        _ if word.is(0x0e10_2800, 0x0810_2800) => {
            let effects = [Effect::Restore(Kept::Link, 0), Effect::EmptyStack, Effect::UnlinkFrame];
            let mut epilogue = FrameUse::doing(4, effects);
            epilogue.flow = if word.bit(PC) { Flow::Return } else { Flow::Next };
            epilogue
        }
        _ if word.is(0x0fff_ffff, 0x012f_ff1e) => leaves(Flow::Return, None),
        _ if word.is(0x0fff_0000, 0x092d_0000) => push(4, word.bits(0, 16)),
        _ if word.is(0x0fff_0000, 0x08bd_0000) => pop(4, word.bits(0, 16)),
        _ if word.is(0x0fff_0fff, 0x052d_0004) => push(4, 1 << to),
        _ if word.is(0x0fff_0fff, 0x049d_0004) => pop(4, 1 << to),
        _ if word.is(0x0fff_f000, 0x024d_d000) => {
            doing(Some(Effect::MoveStack(amount.wrapping_neg())))
        }
        _ if word.is(0x0fff_f000, 0x028d_d000) => doing(Some(Effect::MoveStack(amount))),
        // Hints have the bits of an instruction that writes the program counter.
        _ if word.is(0x0fff_ff00, 0x0320_f000) => doing(None),
        _ if writes && to == PC => leaves(Flow::Jump, None),
        _ => doing(moves_floats(word).or((writes && to == SP).then_some(Effect::LoseStack))),
    };
    Some(match (word.bits(28, 4), always.flow) {
        (ALWAYS, _) => always,
        (_, Flow::Next) | (15, _) => doing(None),
        _ => leaves(Flow::Branch, always.target),
    })
}

pub fn thumb(code: &[u8]) -> Option<FrameUse> {
    let half = |at: usize| Some(u32::from(u16::from_le_bytes(*code.get(at..)?.first_chunk()?)));
    let size = |at| Some(if half(at)? >= 0xe800 { 4 } else { 2 });
    let word = Word(half(0)?);
    if size(0)? == 4 {
        return Some(wide(Word(word.0 << 16 | half(2)?)));
    }
    let low = word.bits(0, 8);
    let doing = |effect| FrameUse::doing(2, [effect]);
    let goes = |flow, halves: i64| FrameUse::new(2, flow, Some(4 + 2 * halves));
    Some(match word.0 {
        0xb400..=0xb5ff => push(2, low | word.bits(8, 1) << LR),
        0xbc00..=0xbdff => pop(2, low | word.bits(8, 1) << PC),
        0xb000..=0xb07f => doing(Effect::MoveStack(4 * low as i32)),
        0xb080..=0xb0ff => doing(Effect::MoveStack(-4 * (low & 0x7f) as i32)),
        0xaf00..=0xafff => doing(Effect::PointerFromStack(4 * low as i32)),
        0x3700..=0x37ff => doing(Effect::MovePointer(low as i32)),
        0x466f => doing(Effect::PointerFromStack(0)),
        0x46bd => doing(Effect::StackFromPointer(0)),
        _ if word.is(0xfd87, 0x4485) => doing(Effect::LoseStack),
        0x4770 => FrameUse::new(2, Flow::Return, None),
        0x4700..=0x477f => FrameUse::new(2, Flow::Jump, None),
        0xde00..=0xdeff => FrameUse::trap(2),
        0x4780..=0x47ff => FrameUse::new(2, Flow::Call, None),
        0xd000..=0xddff => goes(Flow::Branch, word.signed(0, 8)),
        0xe000..=0xe7ff => goes(Flow::Jump, word.signed(0, 11)),
        _ if word.is(0xf500, 0xb100) => {
            goes(Flow::Branch, (word.bits(9, 1) << 5 | word.bits(3, 5)).into())
        }
        // The instructions that `it` makes conditional may be skipped.
        0xbf00..=0xbfff if low & 15 != 0 => {
            let end = (low.trailing_zeros()..4).try_fold(2, |at, _| Some(at + size(at)?))?;
            FrameUse::new(2, Flow::Branch, Some(end as i64))
        }
        _ => FrameUse::doing(2, None),
    })
}

/// The target of the Thumb `blx` with which `code` ends. It depends on the instruction's alignment.
pub fn thumb_blx_target(code: &[u8], end: Address) -> Option<Target> {
    let word = Word(u32::from_le_bytes(*code.last_chunk()?).rotate_left(16));
    let target = Address((end.0 & !3).wrapping_add_signed(far_distance(word)));
    word.is(0xf800_d000, BLX).then_some(Target::Code(target))
}

/// The distance that Thumb's `b.w`, `bl` and `blx` encode.
fn far_distance(word: Word) -> i64 {
    let sign = word.bits(26, 1);
    let top = sign << 2 | (1 ^ word.bits(13, 1) ^ sign) << 1 | 1 ^ word.bits(11, 1) ^ sign;
    2 * sign_extend((top << 21 | word.bits(16, 10) << 11 | word.bits(0, 11)).into(), 24)
}

fn wide(word: Word) -> FrameUse {
    let immediate = word.bits(26, 1) << 11 | word.bits(12, 3) << 8 | word.bits(0, 8);
    let is_rotated = !word.bit(25) && immediate >= 0x400;
    let amount =
        if is_rotated { (0x80 | immediate & 0x7f).rotate_right(immediate >> 7) } else { immediate };
    let amount = if word.bit(23) { amount.wrapping_neg() } else { amount }.cast_signed();
    let sign = word.bits(26, 1);
    let first = word.bits(13, 1);
    let second = word.bits(11, 1);
    let goes = |flow, high: u32, bits| {
        let halves = sign_extend((high << 11 | word.bits(0, 11)).into(), bits);
        FrameUse::new(4, flow, Some(4 + 2 * halves))
    };
    let adds = [0xf10d, 0xf1ad, 0xf20d, 0xf2ad].contains(&(word.0 >> 16 & 0xfbff)) && !word.bit(15);
    let computes = word.is(0xfe00_0000, 0xea00_0000) || word.is(0xf800_8000, 0xf000_0000);
    let effect = match (word.0 >> 16, word.bits(8, 4)) {
        (0xe92d, _) => return push(4, word.bits(0, 16)),
        (0xe8bd, _) => return pop(4, word.bits(0, 16)),
        _ if word.is(0xffff_0fff, 0xf84d_0d04) => return push(4, 1 << word.bits(12, 4)),
        _ if word.is(0xffff_0fff, 0xf85d_0b04) => return pop(4, 1 << word.bits(12, 4)),
        // `tbb` and `tbh`.
        _ if word.is(0xfff0_ffe0, 0xe8d0_f000) => return FrameUse::new(4, Flow::Jump, None),
        _ if word.is(0xf800_d000, BLX) => return FrameUse::new(4, Flow::Call, None),
        // `b.w` and `bl`.
        _ if word.is(0xf800_9000, 0xf000_9000) => {
            let flow = if word.bit(14) { Flow::Call } else { Flow::Jump };
            return FrameUse::new(4, flow, Some(4 + far_distance(word)));
        }
        _ if word.is(0xf800_d000, 0xf000_8000) && word.bits(23, 3) != 7 => {
            return goes(Flow::Branch, sign << 8 | second << 7 | first << 6 | word.bits(16, 6), 20);
        }
        // `strd` and `ldrd` that move the stack pointer.
        (0xe96d, _) => Some(Effect::MoveStack(-4 * word.bits(0, 8) as i32)),
        (0xe8fd, _) => Some(Effect::MoveStack(4 * word.bits(0, 8) as i32)),
        (_, SP) if adds => Some(Effect::MoveStack(amount)),
        (_, FP) if adds => Some(Effect::PointerFromStack(amount)),
        (_, SP) if computes => Some(Effect::LoseStack),
        (_, FP) if computes => Some(Effect::LosePointer),
        _ => moves_floats(word),
    };
    FrameUse::doing(4, effect)
}

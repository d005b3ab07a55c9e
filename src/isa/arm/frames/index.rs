//! `.ARM.exidx`, the unwind tables of ARM's exception handling ABI. They hold for a function's body,
//! and not in its prologue or epilogue.

use std::ops::Range;

use super::{LR, PC, SP};
use crate::isa::decoder::sign_extend;
use crate::isa::frames::{Column, ReadWord, Rule, Rules};
use crate::model::LinkAddress;

/// The index has two words for each function: its start, and its unwind program or a pointer to
/// that.
pub fn rules(
    index: Range<u64>,
    LinkAddress(address): LinkAddress,
    read: ReadWord,
) -> Option<Rules> {
    const CANNOT_UNWIND: u32 = 1;
    let read = |address| read(LinkAddress(address));
    let follow = |at: u64| Some(at.wrapping_add_signed(sign_extend(read(at)?.into(), 31)));
    let (mut before, mut after) = (0, (index.end - index.start) / 8);
    while before < after {
        let middle = before.midpoint(after);
        match follow(index.start + 8 * middle)? & !1 <= address {
            true => before = middle + 1,
            false => after = middle,
        }
    }
    let mut at = index.start + 8 * before.checked_sub(1)? + 4;
    if read(at).filter(|&word| word != CANNOT_UNWIND)? >> 31 == 0 {
        at = follow(at)?;
    }
    // A personality routine may come first. Then some bytes say how many more words there are.
    let (skipped, more) = match read(at)?.to_be_bytes() {
        [0x80, ..] => (1, 0),
        [0x81 | 0x82, more, ..] => (2, more),
        [0x83..=0xff, ..] => return None,
        _ => (5, read(at.checked_add(4)?)?.to_be_bytes()[0].checked_add(1)?),
    };
    let words = (0..=u64::from(more)).map(|word| read(at.checked_add(4 * word)?));
    let words: Vec<_> = words.collect::<Option<_>>()?;
    run(words.into_iter().flat_map(u32::to_be_bytes).skip(skipped))
}

/// The program undoes the prologue with a stack pointer of its own.
fn run(mut program: impl Iterator<Item = u8>) -> Option<Rules> {
    let mut base = SP;
    let mut distance = 0;
    let mut saved = Vec::new();
    while let Some(byte) = program.next().filter(|&byte| byte != 0xb0) {
        let low = |byte: u8, bits: u8| i64::from(byte & ((1 << bits) - 1));
        let mut popped = 0;
        let mut moved = 0;
        match byte {
            0x00..=0x3f => moved = 4 * low(byte, 6) + 4,
            0x40..=0x7f => moved = -4 * low(byte, 6) - 4,
            0x80..=0x8f => {
                let mask = low(byte, 4) << 12 | i64::from(program.next()?) << 4;
                popped = Some(mask).filter(|&mask| mask != 0)?;
            }
            0x90..=0x9f => (base, distance) = (Column(byte & 15), 0),
            0xa0..=0xaf => popped = ((2 << low(byte, 3)) - 1) << 4 | i64::from(byte & 8) << 11,
            0xb1 => popped = low(program.next()?, 4),
            0xb2 => {
                moved = 0x204;
                for shift in (2..32).step_by(7) {
                    let byte = program.next()?;
                    moved += low(byte, 7) << shift;
                    if byte < 0x80 {
                        break;
                    }
                }
            }
            // Floating-point registers. The older form saves a word more.
            0xb3 => moved = 8 * low(program.next()?, 4) + 12,
            0xb8..=0xbf => moved = 8 * low(byte, 3) + 12,
            0xc8 | 0xc9 => moved = 8 * low(program.next()?, 4) + 8,
            0xd0..=0xd7 => moved = 8 * low(byte, 3) + 8,
            _ => return None,
        }
        for number in (0..16).filter(|number| popped >> number & 1 == 1) {
            saved.push((Column(number), Rule::At(base, distance)));
            distance += 4;
        }
        distance += moved;
    }
    let rule = |wanted| saved.iter().rfind(|(column, _)| *column == wanted).map(|(_, rule)| rule);
    let return_address = rule(PC).or(rule(LR)).cloned().unwrap_or(Rule::Sum(LR, 0));
    let is_signal = rule(PC).and(rule(SP)).is_some();
    Some(Rules { cfa: Rule::Sum(base, distance), return_address, saved, is_signal })
}

//! Frames on s390x. A frame links to its caller's only in code that is built with -mbackchain.

use crate::isa::Flow;
use crate::isa::decoder::{number, sign_extend};
use crate::isa::frames::{Abi, Column, Effect, FrameUse, Kept, KernelWalk, SignalReturn};
use crate::model::Endian;

const LINK: u8 = 14;
const SP: u8 = 15;

/// `_sigregs`, from the address in the program status word on.
const CONTEXT: [Column; 17] =
    Column::list(&[Column::PC.0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);

/// A leaf saves registers in the floating-point ones, which DWARF numbers in an order of its own.
const SAMPLED: [Column; 34] = {
    let mut list = Column::list(&[]);
    let mut number = 0;
    while number < 16 {
        list[16 + number as usize] =
            Column(16 + (number & 8) + 4 * (number & 1) + (number & 7) / 2);
        number += 1;
    }
    (list[32], list[33]) = (Column::UNUSED, Column::PC);
    list
};

pub static S390X: Abi = Abi {
    sampled: &SAMPLED,
    stack_pointer: Column(SP),
    link: Some(Column(LINK)),
    frame_bias: 160,
    kernel_walk: KernelWalk::OptionalLinks,
    chain_flag: "-mbackchain",
    signal_returns: &[
        SignalReturn { code: b"\x0a\x77", distance: 184, registers: &CONTEXT },
        SignalReturn { code: b"\x0a\xad", distance: 344, registers: &CONTEXT },
    ],
    frame_use: Some(|code, _| frame_use(code)),
    alignment: 2,
    ..Abi::USUAL
};

fn frame_use(code: &[u8]) -> Option<FrameUse> {
    let size = [2, 4, 4, 6][usize::from(code.first()? >> 6)];
    let code = code.get(..size.into())?;
    Some(
        control_flow(code)
            .unwrap_or_else(|| FrameUse::doing(size, effects(code).into_iter().flatten())),
    )
}

fn signed(bytes: &[u8]) -> i64 {
    sign_extend(number(bytes, Endian::Big), 8 * bytes.len() as u32)
}

/// `code` is one instruction. The result is `None` if that always goes on to the next.
fn control_flow(code: &[u8]) -> Option<FrameUse> {
    let size = code.len() as u8;
    let (first, second) = (code[1] >> 4, code[1] & 15);
    let by_mask = |always| match first {
        0 => None,
        15 => Some(always),
        _ => Some(Flow::Branch),
    };
    let (flow, halfwords) = match (code[0], second, code.get(5)) {
        (0, ..) => return Some(FrameUse::trap(size)),
        // `bcr` and `basr`. With %r0 they do not branch.
        (0x07 | 0x0d, 0, _) => return None,
        (0x07, LINK, _) => (by_mask(Flow::Return)?, None),
        (0x0d, ..) => (Flow::Call, None),
        // Any other `bcr`, then `bc` and `bic`.
        (0x07 | 0x47, ..) | (0xe3, _, Some(0x47)) => (by_mask(Flow::Jump)?, None),
        // `brc` and `brcl`.
        (0xa7 | 0xc0, 4, _) => (by_mask(Flow::Jump)?, Some(&code[2..])),
        // `bras` and `brasl`. Old code also uses `bras` to step over its literals.
        (0xa7 | 0xc0, 5, _) if first == LINK => (Flow::Call, Some(&code[2..])),
        (0xa7, 5, _) => (Flow::Jump, Some(&code[2..])),
        // The branches that count or compare.
        (0xa7, 6 | 7, _)
        | (0x84 | 0x85, ..)
        | (0xec, _, Some(0x44 | 0x45 | 0x64 | 0x65 | 0x76 | 0x77 | 0x7c..=0x7f)) => {
            (Flow::Branch, Some(&code[2..4]))
        }
        _ => return None,
    };
    Some(FrameUse::new(size, flow, halfwords.map(|bytes| 2 * signed(bytes))))
}

/// What the one instruction in `code` does to the frame.
fn effects(code: &[u8]) -> [Option<Effect>; 3] {
    let (first, second) = (code[1] >> 4, code[1] & 15);
    let one = |effect| [Some(effect), None, None];
    let epilogue = |link| [link, Some(Effect::EmptyStack), Some(Effect::UnlinkFrame)];
    match *code {
        // `aghi %r15,N`
        [0xa7, 0xfb, ..] => one(Effect::MoveStack(signed(&code[2..]) as i32)),
        // `lgdr %r15,%fN` ends a leaf that has kept the stack pointer in a floating-point register.
        [0xb3, 0xcd, _, registers] if registers >> 4 == SP => epilogue(None),
        // Arithmetic on %r15, as `alloca` does it.
        [0xb9, _, _, registers] if registers >> 4 == SP => one(Effect::LoseStack),
        [0x41 | 0xa5, ..] if first == SP => one(Effect::LoseStack),
        [kind @ (0xe3 | 0xeb), _, base, low, high, operation] => {
            let is_on_stack = base >> 4 == SP;
            let distance =
                (signed(&[high]) << 12) as i32 | i32::from(base & 15) << 8 | i32::from(low);
            let has_link = (first..=second).contains(&LINK);
            let link_slot = distance + 8 * (i32::from(LINK) - i32::from(first));
            let restores_link = Effect::Restore(Kept::Link, link_slot);
            match (kind, operation) {
                // `lay`
                (0xe3, 0x71) if first == SP && is_on_stack => one(Effect::MoveStack(distance)),
                (0xe3, 0x71) if first == SP => one(Effect::LoseStack),
                // A `stg` to the bottom of the frame stores the back chain.
                (0xe3, 0x24) if is_on_stack && second == 0 && distance == 0 => {
                    one(Effect::LinkFrame)
                }
                // `lg %r15`, `stmg` and `lmg`
                (0xe3, 0x04) if first == SP => epilogue(None),
                (0xeb, 0x24) if is_on_stack && has_link => one(Effect::Save(Kept::Link, link_slot)),
                (0xeb, 0x04) if second == SP => epilogue(has_link.then_some(restores_link)),
                _ => [None; 3],
            }
        }
        _ => [None; 3],
    }
}

//! Frames on 64-bit POWER. ELFv1 and ELFv2 agree on all that is needed here.

use crate::isa::Flow;
use crate::isa::decoder::{Word, number};
use crate::isa::frames::{Abi, Column, Effect, FrameUse, Kept, KernelWalk, Rule, Rules};

const SP: Column = Column(1);
const LR: Column = Column(65);
/// Where in its caller's frame a function saves the link register.
const LINK_SLOT: i32 = 16;

const SAMPLED: [Column; 37] = {
    let mut list = Column::list(&[]);
    (list[32], list[36]) = (Column::PC, LR);
    (list[33], list[34], list[35]) = (Column::UNUSED, Column::UNUSED, Column::UNUSED);
    list
};

pub static PPC64: Abi = Abi {
    sampled: &SAMPLED,
    stack_pointer: SP,
    frame_pointer: Column(31),
    link: Some(LR),
    kernel_walk: KernelWalk::BackChain,
    usual_rules: Some(|_| Rules {
        cfa: Rule::At(SP, 0),
        return_address: Rule::At(Column::CFA, LINK_SLOT.into()),
        saved: Vec::new(),
        is_signal: false,
    }),
    frame_use: Some(|code, encoding| {
        Some(frame_use(Word(number(code.get(..4)?, encoding.endian) as u32)))
    }),
    ..Abi::USUAL
};

/// On 32-bit PowerPC, the kernel's call chains are read, but stack dumps are not unwound.
pub static PPC: Abi = Abi {
    word: 4,
    stack_pointer: SP,
    link: Some(LR),
    kernel_walk: KernelWalk::BackChain,
    ..Abi::USUAL
};

fn frame_use(word: Word) -> FrameUse {
    let leaves = |conditional: bool, unconditional, target| {
        let flow = if conditional { Flow::Branch } else { unconditional };
        FrameUse::new(4, if word.bit(0) { Flow::Call } else { flow }, target)
    };
    let (first, second) = (word.bits(21, 5), word.bits(16, 5));
    let is_conditional = first & 0x14 != 0x14;
    let distance = word.signed(0, 16) as i32;
    let effect = match word.bits(26, 6) {
        0 => return FrameUse::trap(4),
        // `bcl 20,31,.+4` only reads the program counter.
        16 if word.0 == 0x429f_0005 => None,
        16 => return leaves(is_conditional, Flow::Jump, Some(4 * word.signed(2, 14))),
        18 => return leaves(false, Flow::Jump, Some(4 * word.signed(2, 24))),
        19 if word.bits(1, 10) == 16 => return leaves(is_conditional, Flow::Return, None),
        19 if word.bits(1, 10) == 528 => return leaves(is_conditional, Flow::Jump, None),
        // `stdu r1,N(r1)` and `addi r1,r1,N`.
        62 if word.is(0x03ff_0003, 0x0021_0001) => Some(Effect::MoveStack(distance & !3)),
        14 if (first, second) == (1, 1) => Some(Effect::MoveStack(distance)),
        // `std` into the caller's frame, where only the link register goes from r0, and `mtlr`.
        62 if word.is(0x03ff_0003, 0x0001_0000) && distance >= LINK_SLOT => {
            Some(Effect::Save(Kept::Link, distance))
        }
        31 if word.is(0x001f_ffff, 0x0008_03a6) => Some(Effect::Restore(Kept::Link, 0)),
        // A frame that grows is left by r31, or by the back chain.
        _ if word.0 == 0x7c3f_0b78 => Some(Effect::PointerFromStack(0)),
        _ if word.0 == 0xe821_0000 => Some(Effect::EmptyStack),
        14 if (first, second) == (1, 31) => Some(Effect::StackFromPointer(distance)),
        62 if (first, second) == (31, 1) => Some(Effect::Save(Kept::FramePointer, distance)),
        58 if (first, second) == (31, 1) => Some(Effect::Restore(Kept::FramePointer, distance)),
        // Any other `addi` and `ld` into r1, then `stdux` and `mr`.
        14 | 58 if first == 1 => Some(Effect::LoseStack),
        31 if second == 1 && matches!(word.bits(1, 10), 181 | 444) => Some(Effect::LoseStack),
        _ => None,
    };
    FrameUse::doing(4, effect)
}

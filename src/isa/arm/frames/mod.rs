//! Frames on 32-bit ARM.

mod index;
mod prologues;

use crate::isa::Mode;
use crate::isa::frames::{Abi, Column, KernelWalk, OwnTables, SignalReturn};

const SP: Column = Column(13);
const LR: Column = Column(14);
const PC: Column = Column(15);
const REGISTERS: [Column; 16] = Column::list(&[]);

/// The layout of a frame record differs between ARM and Thumb code, and between gcc and clang, so
/// there are no usual rules. The kernel follows only the frames of the old APCS, through r11.
pub static ARM: Abi = Abi {
    word: 4,
    sampled: &REGISTERS,
    pc: PC,
    stack_pointer: SP,
    frame_pointer: Column(7),
    link: Some(LR),
    address_bits: 0xffff_fffe,
    kernel_walk: KernelWalk::OptionalLinks,
    chain_flag: "-marm -mapcs-frame",
    signal_returns: &[
        SignalReturn { code: b"\x77\x70\xa0\xe3\0\0\0\xef", distance: 32, registers: &REGISTERS },
        SignalReturn { code: b"\x4f\xf0\x77\x07\0\xdf", distance: 32, registers: &REGISTERS },
        SignalReturn { code: b"\xad\x70\xa0\xe3\0\0\0\xef", distance: 160, registers: &REGISTERS },
        SignalReturn { code: b"\x4f\xf0\xad\x07\0\xdf", distance: 160, registers: &REGISTERS },
    ],
    own_tables: Some(OwnTables { section: ".ARM.exidx", rules: index::rules }),
    frame_use: Some(|code, encoding| match encoding.mode {
        Mode::Thumb => prologues::thumb(code),
        _ => prologues::arm(code),
    }),
    computed_target: |code, end, encoding| match encoding.mode {
        Mode::Thumb => prologues::thumb_blx_target(code, end),
        _ => None,
    },
    alignment: 2,
    ..Abi::USUAL
};

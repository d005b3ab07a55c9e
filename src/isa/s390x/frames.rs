//! Frames on s390x. All its code has unwind tables, and no frame links to its caller's by default.

use crate::isa::frames::{Abi, Column, KernelWalk, SignalReturn};

/// `_sigregs`, from the address in the program status word on.
const CONTEXT: [Column; 17] =
    Column::list(&[Column::PC.0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);

/// A leaf saves registers in the floating-point ones, which DWARF numbers in an order of its own.
const SAMPLED: [Column; 34] = {
    let (mut list, mut number) = (Column::list(&[]), 0);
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
    stack_pointer: Column(15),
    link: Some(Column(14)),
    frame_bias: 160,
    kernel_walk: KernelWalk::Other,
    chain_flag: "-mbackchain",
    signal_returns: &[
        SignalReturn { code: b"\x0a\x77", distance: 184, registers: &CONTEXT },
        SignalReturn { code: b"\x0a\xad", distance: 344, registers: &CONTEXT },
    ],
    alignment: 2,
    ..Abi::USUAL
};

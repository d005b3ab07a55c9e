//! Frames on x86-64 and i386.

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::reader::Reader;
use crate::isa::Flow;
use crate::isa::frames::{
    Abi, Column, Effect, FrameReader, FrameUse, Kept, PlainFrame, SignalReturn, Target,
};
use crate::model::{Address, Offset};

const NO: u8 = Column::UNUSED.0;
/// Code is decoded at this address, which is so far from 0 that no target wraps around.
const BASE: Address = Address(1 << 31);
const INT3: &[u8] = b"\xcc";
/// `push %rbp; mov %rsp,%rbp`
const PROLOGUE: &[u8] = b"\x55\x48\x89\xe5";
/// `ret` and `nop`. Longer no-ops end in a zero, as unused memory does.
const FILLERS: &[&[u8]] = &[b"\xc3", b"\x90", b"\0"];

pub static X86_64: Abi = Abi {
    sampled: &Column::list::<24>(&[
        0, 3, 2, 1, 4, 5, 6, 7, 16, NO, NO, NO, NO, NO, NO, NO, 8, 9, 10, 11, 12, 13, 14, 15,
    ]),
    pc: Column(16),
    stack_pointer: Column(7),
    frame_pointer: Column(6),
    usual_rules: Some(Abi::frame_record_rules),
    signal_returns: &[SignalReturn {
        code: b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05",
        distance: 40,
        registers: &Column::list::<17>(&[8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16]),
    }],
    frame_use: Some(|code, _| frame_use(&mut Reader::new(64, code, BASE), 0)),
    frame_reader: Some(|code| frame_reader(code, 64)),
    computed_target: |code, end, _| computed_target(code, end),
    ends_in_switch,
    plain_frame,
    may_link_frame,
    starts_function: Some(starts_function),
    trap: INT3,
    fillers: FILLERS,
    alignment: 1,
    samples_retired: true,
    ..Abi::USUAL
};

/// `struct sigcontext`, from `edi` on.
const I386_CONTEXT: [Column; 11] = Column::list(&[7, 6, 5, 4, 3, 2, 1, 0, NO, NO, 8]);

pub static I386: Abi = Abi {
    word: 4,
    sampled: &Column::list::<9>(&[0, 3, 1, 2, 6, 7, 5, 4, 8]),
    pc: Column(8),
    stack_pointer: Column(4),
    frame_pointer: Column(5),
    usual_rules: Some(Abi::frame_record_rules),
    signal_returns: &[
        SignalReturn {
            code: b"\x58\xb8\x77\0\0\0\xcd\x80",
            distance: 20,
            registers: &I386_CONTEXT,
        },
        SignalReturn { code: b"\xb8\xad\0\0\0\xcd\x80", distance: 176, registers: &I386_CONTEXT },
    ],
    frame_use: Some(|code, _| frame_use(&mut Reader::new(32, code, BASE), 0)),
    frame_reader: Some(|code| frame_reader(code, 32)),
    ends_in_switch,
    trap: INT3,
    fillers: FILLERS,
    alignment: 1,
    samples_retired: true,
    ..Abi::USUAL
};

fn computed_target(code: &[u8], end: Address) -> Option<Target> {
    match *code {
        // `call *slot(%rip)` and `jmp *slot(%rip)`, as -fno-plt and rustc write them.
        [.., 0xff, 0x15 | 0x25, a, b, c, d] => {
            let distance = i32::from_le_bytes([a, b, c, d]);
            Some(Target::Slot(Address(end.0.wrapping_add_signed(distance.into()))))
        }
        // `movabs $target,%r10`, and `call *%r10` or `jmp *%r10`: a far call in V8 and HotSpot.
        [.., 0x49, 0xba, a, b, c, d, e, f, g, h, 0x41, 0xff, 0xd2 | 0xe2] => {
            Some(Target::Code(Address(u64::from_le_bytes([a, b, c, d, e, f, g, h]))))
        }
        _ => None,
    }
}

/// Whether `code` ends in an `add` and a `jmp` through the same register. A `switch` does that to
/// add an entry of its table to the table's address.
fn ends_in_switch(code: &[u8]) -> bool {
    let [before @ .., 0xff, jump @ 0xe0..=0xe7] = code else { return false };
    // The prefixes are `notrack`, and the one for %r8 to %r15.
    let before = before.strip_suffix(b"\x41").unwrap_or(before);
    let before = before.strip_suffix(b"\x3e").unwrap_or(before);
    matches!(before, [.., 0x01, add @ 0xc0..=0xff] if add & 7 == jump & 7)
}

/// Recognises a function that starts with `push %rbp; mov %rsp,%rbp`, and has no byte that could
/// undo that without returning at once.
fn plain_frame(code: &[u8]) -> Option<PlainFrame> {
    const POP: u8 = 0x5d;
    const LEAVE: u8 = 0xc9;
    let mut frame = PlainFrame { body: Offset(4), returns: Vec::new() };
    if !code.starts_with(PROLOGUE) {
        return None;
    }
    for at in memchr::memchr2_iter(POP, LEAVE, code) {
        match code[at..] {
            [_, 0xc3, ..] => frame.returns.push(Offset(at as u32 + 1)),
            // The byte of `leave` is also a common operand, so it counts only before a jump.
            [POP, ..] | [LEAVE, 0xe9 | 0xeb | 0xff, ..] => return None,
            _ => {}
        }
    }
    Some(frame)
}

/// LLVM's linker pads with `int3`. Its byte also ends the constant for a division by 10, so a
/// prologue must follow the padding, or a `ret` come before it.
fn starts_function(before: &[u8], code: &[u8]) -> bool {
    /// `endbr64`
    const LANDING_PAD: &[u8] = b"\xf3\x0f\x1e\xfa";
    /// No function is aligned to more than a cache line.
    const MAX_PADDING: usize = 64;
    if !before.ends_with(INT3) || code.starts_with(INT3) {
        return false;
    }
    let padding = before.iter().rev().take(MAX_PADDING).take_while(|&&it| [it] == INT3).count();
    code.strip_prefix(LANDING_PAD).unwrap_or(code).starts_with(PROLOGUE)
        || padding > 1 && before[..before.len() - padding].ends_with(b"\xc3")
}

/// Looks for the bytes of `mov %rsp,%rbp`, and of `lea N(%rsp),%rbp`.
fn may_link_frame(code: &[u8]) -> bool {
    memchr::memchr3_iter(0xe5, 0xec, 0x24, code).any(|at| {
        matches!(
            code[..=at],
            [.., 0x48, 0x89, 0xe5]
                | [.., 0x48, 0x8b, 0xec]
                | [.., 0x48, 0x8d, 0x2c | 0x6c | 0xac, 0x24]
        )
    })
}

fn frame_reader(code: &[u8], bitness: u32) -> FrameReader<'_> {
    let mut reader = Reader::new(bitness, code, BASE);
    Box::new(move |offset| frame_use(&mut reader, offset))
}

#[inline]
fn frame_use(reader: &mut Reader, offset: usize) -> Option<FrameUse> {
    let word = reader.bitness() as i32 / 8;
    let instruction = reader.at(offset);
    let size = instruction.len() as u8;
    let target = || {
        let target = Some(instruction.near_branch_target()).filter(|&target| target != 0)?;
        Some(target.wrapping_sub(instruction.ip()).cast_signed())
    };
    let flow = match (instruction.flow_control(), instruction.mnemonic()) {
        (_, Mnemonic::INVALID) => return None,
        // A call of the next instruction only pushes the program counter.
        (_, Mnemonic::Call) if target() == Some(size.into()) => Flow::Next,
        (_, Mnemonic::Call) => Flow::Call,
        (FlowControl::ConditionalBranch, _) => Flow::Branch,
        (FlowControl::Return, _) => Flow::Return,
        (FlowControl::UnconditionalBranch | FlowControl::IndirectBranch, _) => Flow::Jump,
        (FlowControl::Exception, _) | (_, Mnemonic::Int3 | Mnemonic::Hlt) => {
            return Some(FrameUse::trap(size));
        }
        _ => Flow::Next,
    };
    Some(match flow {
        Flow::Next => with_effects(instruction, word),
        _ => FrameUse::new(size, flow, target()),
    })
}

fn with_effects(instruction: &Instruction, word: i32) -> FrameUse {
    use {Effect::*, Kept::FramePointer, Mnemonic::*, Register::RBP, Register::RSP};
    let doing =
        |effects: &[Effect]| FrameUse::doing(instruction.len() as u8, effects.iter().copied());
    let register = |operand| instruction.op_register(operand).full_register();
    let to = register(0);
    let from = register(1);
    let base = instruction.memory_base().full_register();
    let base = if instruction.memory_index() == Register::None { base } else { Register::None };
    let distance = instruction.memory_displacement32().cast_signed();
    let amount = || {
        let amount = instruction.try_immediate(1).ok()? as i32;
        Some(if instruction.mnemonic() == Sub { amount.wrapping_neg() } else { amount })
    };
    let pushed = instruction.stack_pointer_increment();
    let is_load = instruction.op1_kind() == OpKind::Memory;
    doing(&[match (instruction.mnemonic(), to, from, base) {
        (Leave, ..) => {
            return doing(&[StackFromPointer(0), Restore(FramePointer, 0), MoveStack(word)]);
        }
        (Enter, ..) => return doing(&[LoseStack, PointerFromStack(0)]),
        (Push, RBP, ..) => return doing(&[MoveStack(pushed), Save(FramePointer, 0)]),
        (Pop, RBP, ..) => return doing(&[Restore(FramePointer, 0), MoveStack(pushed)]),
        (Pop, RSP, ..) => LoseStack,
        _ if pushed != 0 => MoveStack(pushed),
        (Cmp | Test, ..) => return doing(&[]),
        (Add | Sub, RSP, ..) => amount().map_or(LoseStack, MoveStack),
        (Lea, RSP, _, RSP) => MoveStack(distance),
        (Mov, RSP, RBP, _) => StackFromPointer(0),
        (Lea, RSP, _, RBP) => StackFromPointer(distance),
        (_, RSP, ..) => LoseStack,
        (Add | Sub, RBP, ..) => amount().map_or(LosePointer, MovePointer),
        (Mov, RBP, RSP, _) => PointerFromStack(0),
        (Lea, RBP, _, RSP) => PointerFromStack(distance),
        (Mov, RBP, _, RSP) if is_load => Restore(FramePointer, distance),
        (_, RBP, ..) => LosePointer,
        (Mov, _, RBP, RSP) => Save(FramePointer, distance),
        _ => return doing(&[]),
    }])
}

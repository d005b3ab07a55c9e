//! Parses instructions from another disassembler's text, for HotSpot logs that hold no bytes.
//!
//! The text may come from binutils, capstone or LLVM, which space and mark operands differently.

use super::architecture::Architecture;
use super::decoder::{Convention, Decoded};
use super::operands::{AsmText, Mention, TARGET};
use super::sweep::Candidate;
use super::{Flow, Instruction, Operation, Reference, Register, Registers, architecture};
use crate::model::{Address, Machine, Offset};

/// How an architecture's instructions are written.
pub struct Notation {
    /// The characters that start a comment after an instruction.
    pub(super) comment: &'static str,
    /// The words that may come before a mnemonic.
    pub(super) prefixes: &'static [&'static str],
    /// Whether PC-relative operands count from the end of the instruction, and a comment gives the
    /// address of a memory operand. Both are true on x86.
    pub(super) counts_from_end: bool,
    pub(super) register: fn(&str) -> Option<Register>,
    /// Sets the flow and the facts from the text. The mnemonic is given in lower case.
    pub(super) describe: fn(&AsmText, &[Mention], &mut Decoded),
}

impl Notation {
    pub(super) const UNKNOWN: Self = Self {
        comment: "//",
        prefixes: &[],
        counts_from_end: false,
        register: |_| None,
        describe: |_, _, _| {},
    };
}

/// Reads the instructions of one function, in order.
pub struct TextParser {
    notation: &'static Notation,
    convention: Convention,
    start: Address,
    /// The frame pointers that have been set up.
    framed: Registers,
}

impl TextParser {
    pub fn new(machine: Machine, start: Address) -> Self {
        const UNKNOWN: &Architecture = &Architecture::named(object::elf::EM_NONE, "", &[]);
        let Architecture { notation, convention, .. } = architecture(machine).unwrap_or(UNKNOWN);
        Self { notation, convention: *convention, start, framed: Registers::default() }
    }

    pub fn read(&mut self, line: &str, offset: Offset, size: u32) -> Instruction {
        let Notation { comment, prefixes, counts_from_end, register, describe } = *self.notation;
        let (line, remark) = line.split_once(comment).unwrap_or((line, ""));
        let words: Vec<&str> = line.split_whitespace().collect();
        let length = words.iter().take_while(|word| prefixes.contains(word)).count() + 1;
        let (mnemonic, operands) = words.split_at(length.min(words.len()));
        let mut asm = AsmText::new(mnemonic.join(" ").to_ascii_lowercase(), operands.join(" "));
        let (mut text, mentions) = asm.tokenize(None, register);
        let mut decoded = Decoded::new(size);
        match asm.mnemonic.as_str() {
            "" | "(bad)" | ".inst" | ".long" | ".byte" | ".word" => {
                decoded.transfers(Flow::Data, false)
            }
            _ => describe(&asm, &mentions, &mut decoded),
        }
        let origin = self.start.plus(Offset(offset.0 + if counts_from_end { size } else { 0 }));
        if matches!(decoded.flow, Flow::Jump | Flow::Branch | Flow::Call)
            && let Some((position, target)) = target(&asm.operands, origin)
        {
            asm.operands.replace_range(position.., TARGET);
            decoded.target = Some(target);
            text = asm.tokenize(decoded.target, register).0;
        }
        let referred =
            if counts_from_end { remark.split_whitespace().next().and_then(hex) } else { None };
        Instruction {
            offset,
            reference: referred
                .map(|address| Reference::Memory { address: Address(address), size: 0 }),
            on_stack: self.follow_frame(&decoded),
            ..Candidate::new(Decoded { text, ..decoded }, Into::into).instruction
        }
    }

    /// Tracks which registers point into the frame, and returns whether the instruction accesses
    /// the stack.
    fn follow_frame(&mut self, Decoded { facts, .. }: &Decoded) -> bool {
        let Convention { stack_pointer, frame_pointers, .. } = self.convention;
        let on_stack =
            facts.base.is_some_and(|base| base == stack_pointer || self.framed.contains(base));
        let written = facts.writes.shared_with(frame_pointers);
        if facts.operation == Operation::Move && facts.reads.contains(stack_pointer) {
            self.framed = self.framed.with(written);
        } else if !on_stack {
            // An epilogue restores the frame pointer from the stack, but the code after it still
            // runs with the frame. So only other writes count.
            self.framed = self.framed.without(written);
        }
        on_stack
    }
}

/// Parses the last of `operands` as a direct target. Returns its position in the text, and the
/// address.
fn target(operands: &str, origin: Address) -> Option<(usize, Address)> {
    // A name may follow the number: `0x7f33340274c0 <Stub::copy(a, b)>`.
    let operands = operands.split(['<', '=']).next()?.trim_end();
    let last = operands.rsplit([',', ' ']).next()?;
    let number = last.trim_start_matches('#');
    let value = match number.strip_prefix('-') {
        Some(magnitude) => hex(magnitude)?.wrapping_neg(),
        None => hex(number)?,
    };
    // LLVM prints an offset, not an address. If this code lies above 4 GiB, a number that small
    // cannot be an address.
    let is_distance = i32::try_from(value.cast_signed()).is_ok() && origin.0 > u32::MAX.into();
    let target = if is_distance { origin.0.wrapping_add(value) } else { value };
    Some((operands.len() - last.len(), Address(target)))
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()
}

//! Instructions from the text of an hsdis plug-in, for logs that hold no bytes.
//!
//! The plug-in may be built on binutils, capstone or LLVM, which space and mark operands differently.

use anyhow::ensure;
use object::elf::{EM_386, EM_AARCH64, EM_PPC64, EM_X86_64};

use super::line::hex;
use super::listing::LONGEST_GAP;
use crate::code::jit::Load;
use crate::isa::{Flow, Instruction, Reference, Register, Role, Text};
use crate::model::{Address, Machine, Offset};

const X86_PREFIXES: [&str; 11] =
    ["lock", "rep", "repz", "repe", "repnz", "repne", "data16", "data32", "cs", "bnd", "notrack"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    X86,
    Arm64,
    Power,
    Other,
}

/// An instruction reaches to the next row, since the text does not give its size.
pub(super) fn instructions(
    rows: &[(Offset, String)],
    machine: Machine,
    load: Load,
) -> anyhow::Result<Vec<Instruction>> {
    let family = match object::elf::Machine(machine.number) {
        EM_X86_64 | EM_386 => Family::X86,
        EM_AARCH64 => Family::Arm64,
        EM_PPC64 => Family::Power,
        _ => Family::Other,
    };
    ensure!(rows.first().is_some_and(|row| row.0 == Offset(0)), "its listing lacks its start");
    let ends = rows.iter().skip(1).map(|row| row.0.0).chain([load.size]);
    let instructions = rows.iter().zip(ends).map(|(&(offset, ref text), end)| {
        let size = end.saturating_sub(offset.0);
        ensure!((1..=LONGEST_GAP).contains(&size), "its listing breaks off at {:#x}", offset.0);
        Ok(Instruction { offset, size, ..family.parse(text, load.address.plus(offset), size) })
    });
    instructions.collect()
}

impl Family {
    fn parse(self, text: &str, address: Address, size: u32) -> Instruction {
        let (code, note) =
            text.split_once(if self == Self::X86 { "#" } else { "//" }).unwrap_or((text, ""));
        let words: Vec<&str> = code.split_whitespace().collect();
        let is_prefix = |word: &&&str| self == Self::X86 && X86_PREFIXES.contains(word);
        let (name, operands) =
            words.split_at(words.len().min(words.iter().take_while(is_prefix).count() + 1));
        let mnemonic = name.last().map_or(String::new(), |mnemonic| mnemonic.to_ascii_lowercase());
        let (flow, falls_through) = self.flow(&mnemonic);
        let operands = operands.join(" ");

        let mut text = Text::default();
        text.push(Role::Mnemonic, &name.join(" "));
        if !operands.is_empty() {
            text.push(Role::Other, " ");
        }
        let transfers = matches!(flow, Flow::Jump | Flow::Branch | Flow::Call);
        let direct = if transfers { self.target(&operands, address, size) } else { None };
        self.push_operands(&mut text, direct.map_or(&operands, |(before, _)| before));
        let target = direct.map(|(_, target)| target);
        if let Some(target) = target {
            text.push(Role::Target, &format!("{:x}", target.0));
        }
        // binutils notes where an operand relative to %rip points.
        let referred = note.split_whitespace().next().and_then(hex).filter(|_| self == Self::X86);
        let reference =
            referred.map(|address| Reference::Memory { address: Address(address), size: 0 });
        Instruction {
            flow,
            falls_through,
            target,
            reference,
            text: text.into(),
            ..Instruction::default()
        }
    }

    /// Also whether control can go on to the next instruction.
    fn flow(self, mnemonic: &str) -> (Flow, bool) {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
        let mnemonic = mnemonic.trim_end_matches(['+', '-']);
        match (self, mnemonic) {
            (_, "(bad)" | ".inst" | ".long" | ".byte" | ".word") => (Flow::Data, false),
            (Self::X86, "hlt" | "ud2" | "int3") | (Self::Arm64, "brk" | "udf" | "dcps1") => {
                (Flow::Next, false)
            }
            (Self::X86, _) if starts(&["jmp"]) => (Flow::Jump, false),
            (Self::X86, _) if starts(&["j", "loop", "xbegin"]) => (Flow::Branch, true),
            (Self::X86, _) if starts(&["call"]) => (Flow::Call, true),
            (Self::X86 | Self::Arm64, _) if starts(&["ret"]) => (Flow::Return, false),
            (Self::Arm64, "b" | "br" | "b.al") | (Self::Power, "b" | "ba" | "bctr") => {
                (Flow::Jump, false)
            }
            (Self::Arm64, _) if starts(&["bra"]) => (Flow::Jump, false),
            (Self::Arm64, _) if starts(&["b.", "bc.", "cbz", "cbnz", "tbz", "tbnz"]) => {
                (Flow::Branch, true)
            }
            (Self::Arm64, _) if starts(&["bl"]) => (Flow::Call, true),
            (Self::Power, "bl" | "bla" | "bctrl" | "blrl" | "bcl") => (Flow::Call, true),
            (Self::Power, "blr") => (Flow::Return, false),
            (Self::Power, _) if starts(&["b"]) && mnemonic.ends_with("lr") => (Flow::Return, true),
            (Self::Power, _) if starts(&["b"]) && !starts(&["bcd", "bperm", "br"]) => {
                (Flow::Branch, true)
            }
            _ => (Flow::Next, true),
        }
    }

    /// The operands before a direct target, which is always the last one, and where that points.
    fn target(self, operands: &str, address: Address, size: u32) -> Option<(&str, Address)> {
        // A name may follow the number: `0x7f33340274c0 <Stub::copy(a, b)>`.
        let operands = operands.split(['<', '=']).next()?.trim_end();
        let last = operands.rsplit([',', ' ']).next()?;
        let number = last.trim_start_matches('#');
        let value = match number.strip_prefix('-') {
            Some(magnitude) => hex(magnitude)?.wrapping_neg(),
            None => hex(number)?,
        };
        // LLVM prints a distance. No code lies that near to 0 if this code lies beyond 4 GiB.
        let is_distance = i32::try_from(value.cast_signed()).is_ok() && address.0 > u32::MAX.into();
        let origin = if self == Self::X86 { address.plus(Offset(size)) } else { address };
        let target = if is_distance { origin.0.wrapping_add(value) } else { value };
        Some((&operands[..operands.len() - last.len()], Address(target)))
    }

    fn push_operands(self, text: &mut Text, mut operands: &str) {
        let in_word = |c: char| c.is_ascii_alphanumeric() || "%$#-".contains(c);
        while let Some(first) = operands.chars().next() {
            let end = operands.find(|c| in_word(c) != in_word(first)).unwrap_or(operands.len());
            let (word, rest) = operands.split_at(end);
            let is_number =
                word.trim_start_matches(['$', '#', '-']).starts_with(|c: char| c.is_ascii_digit());
            let role = match self.register(word.trim_start_matches('%')) {
                Some(number) => Role::Register(Register(number)),
                None if is_number => Role::Number,
                None => Role::Other,
            };
            text.push(role, word);
            operands = rest;
        }
    }

    /// A number that is the same for all widths of one register.
    fn register(self, name: &str) -> Option<u8> {
        const X86_LEGACY: [[&str; 4]; 8] = [
            ["rax", "eax", "ax", "al"],
            ["rcx", "ecx", "cx", "cl"],
            ["rdx", "edx", "dx", "dl"],
            ["rbx", "ebx", "bx", "bl"],
            ["rsp", "esp", "sp", "spl"],
            ["rbp", "ebp", "bp", "bpl"],
            ["rsi", "esi", "si", "sil"],
            ["rdi", "edi", "di", "dil"],
        ];
        let Some(digits) = name.find(|c: char| c.is_ascii_digit()) else {
            return match self {
                Self::X86 => {
                    X86_LEGACY.iter().position(|names| names.contains(&name)).map(|n| n as u8)
                }
                _ => (name == "sp").then_some(31),
            };
        };
        let (bank, number) = name.split_at(digits);
        let first = match (self, bank) {
            (Self::X86 | Self::Power, "r") | (Self::Arm64, "x" | "w") => 0,
            (Self::X86, "xmm" | "ymm" | "zmm") | (Self::Power, "f") => 32,
            (Self::Arm64, "v" | "q" | "d" | "s" | "h" | "b" | "z") => 32,
            (Self::X86, "k") | (Self::Arm64, "p") | (Self::Power, "v") => 64,
            _ => return None,
        };
        let number: u8 = number.trim_end_matches(['d', 'w', 'b']).parse().ok()?;
        (number < 32).then(|| first + number)
    }
}

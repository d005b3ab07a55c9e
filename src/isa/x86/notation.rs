//! Parses x86 instructions from another disassembler's text, in AT&T or Intel syntax.

use super::RSP;
use crate::isa::decoder::Decoded;
use crate::isa::notation::Notation;
use crate::isa::operands::{AsmText, Mention, begins, mentioned, numbered};
use crate::isa::{Facts, Flow, Operation, Register};

pub const PREFIXES: &[&str] = &[
    "lock", "rep", "repz", "repe", "repnz", "repne", "xacquire", "xrelease", "bnd", "notrack",
    "data16", "data32", "addr32", "rex64", "cs", "ds", "es", "fs", "gs", "ss",
];

pub const NOTATION: Notation =
    Notation { comment: "#", prefixes: PREFIXES, counts_from_end: true, register, describe };

fn register(word: &str) -> Option<Register> {
    const LEGACY: [[&str; 4]; 8] = [
        ["rax", "eax", "ax", "al"],
        ["rcx", "ecx", "cx", "cl"],
        ["rdx", "edx", "dx", "dl"],
        ["rbx", "ebx", "bx", "bl"],
        ["rsp", "esp", "sp", "spl"],
        ["rbp", "ebp", "bp", "bpl"],
        ["rsi", "esi", "si", "sil"],
        ["rdi", "edi", "di", "dil"],
    ];
    const FILES: [(&str, u8, u8); 5] =
        [("r", 0, 16), ("xmm", 16, 32), ("ymm", 16, 32), ("zmm", 16, 32), ("k", 48, 8)];
    let name = word.trim_start_matches('%');
    let stem = name.trim_end_matches(['d', 'w', 'b']);
    let legacy = LEGACY.iter().position(|names| names.contains(&name)).map(|number| number as u8);
    let in_file =
        |&(prefix, first, count)| numbered(stem, prefix, count).map(|number| first + number);
    legacy.or_else(|| FILES.iter().find_map(in_file)).map(Register)
}

fn describe(asm: &AsmText, mentions: &[Mention], decoded: &mut Decoded) {
    let mnemonic = asm.mnemonic.rsplit(' ').next().unwrap_or("");
    match mnemonic {
        "hlt" | "ud2" | "int3" => decoded.traps(false),
        _ if begins(mnemonic, &["j", "loop", "xbegin"]) => {
            decoded.transfers(Flow::Jump, !mnemonic.starts_with("jmp"));
        }
        _ if mnemonic.starts_with("call") => decoded.transfers(Flow::Call, false),
        _ if mnemonic.starts_with("ret") => decoded.transfers(Flow::Return, false),
        _ => InstructionText::new(mnemonic, asm, mentions).fill(&mut decoded.facts),
    }
    let facts = &mut decoded.facts;
    facts.pc_relative = asm.operands.contains("rip");
    if decoded.flow == Flow::Jump && asm.operands.contains(['(', '[']) {
        facts.loads = true;
        facts.base = base(mentions);
    }
    facts.atomic = facts.stores && begins(&asm.mnemonic, &["lock", "xchg"]);
}

fn base(mentions: &[Mention]) -> Option<Register> {
    mentions.iter().find(|mention| mention.addresses).map(|mention| mention.register)
}

/// The text of an instruction that is not a jump, a call or a return.
struct InstructionText<'a> {
    /// The mnemonic without AVX's `v`.
    name: &'a str,
    operands: &'a str,
    mentions: &'a [Mention],
    /// The index of the operand that takes the result.
    result: usize,
    /// The index of the memory operand.
    memory: Option<usize>,
}

impl<'a> InstructionText<'a> {
    fn new(
        mnemonic: &'a str,
        AsmText { operands, .. }: &'a AsmText,
        mentions: &'a [Mention],
    ) -> Self {
        let mut count = 0;
        let mut memory = None;
        let mut in_address = false;
        for character in operands.chars() {
            match character {
                '(' | '[' => {
                    memory = Some(count);
                    in_address = true;
                }
                ')' | ']' => in_address = false,
                ',' if !in_address => count += 1,
                _ => {}
            }
        }
        Self {
            name: mnemonic.strip_prefix('v').unwrap_or(mnemonic),
            operands,
            mentions,
            result: if operands.contains(['%', '$']) { count } else { 0 },
            memory: if operands.contains("st(") { None } else { memory },
        }
    }

    fn fill(&self, facts: &mut Facts) {
        let name = self.name;
        facts.operation = self.operation();
        let has_result = !matches!(facts.operation, Operation::Compare | Operation::Nop)
            && !begins(name, &["push", "div", "idiv", "mul", "ldmxcsr"])
            || self.operands.contains("mm");
        let replaces = begins(name, &["mov", "lea", "pop", "set", "st", "fst", "fist", "kmov"])
            || ["extr", "maskmov", "scatter", "compress", "pmov"]
                .iter()
                .any(|part| name.contains(part));
        let is_result = |it: &Mention| has_result && it.operand == self.result && !it.addresses;
        facts.reads = mentioned(self.mentions, |it| !replaces || !is_result(it));
        facts.writes = mentioned(self.mentions, is_result);
        if self.memory.is_some() && !begins(name, &["lea", "nop", "prefetch", "clflush", "clwb"]) {
            facts.stores =
                has_result && self.memory == Some(self.result) || name.starts_with("xchg");
            facts.loads = !(facts.stores && replaces);
            facts.base = base(self.mentions);
        }
        if name.starts_with("movs") && self.operands.matches(['(', '[']).count() == 2 {
            facts.loads = true;
            facts.stores = true;
        }
        if matches!(name.trim_end_matches(['q', 'l', 'f']), "push" | "pop") {
            *if name.starts_with("pop") { &mut facts.loads } else { &mut facts.stores } = true;
            facts.base = Some(RSP);
        }
        facts.set_vector_bits(self.vector_bits());
    }

    fn operation(&self) -> Operation {
        let name = self.name;
        let plain = self.memory.is_none() && !self.operands.contains('{');
        let mut sources =
            self.mentions.iter().filter(|it| self.mentions.len() == 2 || it.operand != self.result);
        let same_sources = matches!((sources.next(), sources.next()), (Some(a), Some(b)) if a.register == b.register);
        let is_scalar_compare =
            matches!(name.trim_end_matches(['b', 'w', 'l', 'q']), "cmp" | "test" | "bt");
        match name {
            _ if name.starts_with("nop") || name == "xchg" && plain && same_sources => {
                Operation::Nop
            }
            _ if begins(name, &["div", "idiv", "sqrt", "fdiv", "fidiv", "fsqrt", "fprem"]) => {
                Operation::Divide
            }
            _ if is_scalar_compare
                || begins(name, &["comis", "ucomis", "ptest", "kortest", "ktest"]) =>
            {
                Operation::Compare
            }
            "mfence" | "lfence" | "sfence" => Operation::Barrier,
            "zeroupper" | "zeroall" => Operation::Zero,
            _ if plain && same_sources && begins(name, &["xor", "pxor"]) => Operation::Zero,
            _ if plain
                && self.mentions.len() == 2
                && (name == "mov"
                    || begins(name, &["movq", "movap", "movup", "movdq"])
                    || matches!(name, "movd" | "movl" | "movss" | "movsd")) =>
            {
                Operation::Move
            }
            _ => Operation::Other,
        }
    }

    fn vector_bits(&self) -> u16 {
        let name = self.name;
        let is_scalar = !name.starts_with('p')
            && !name.starts_with("broadcast")
            && (["ss", "sd", "sh"].iter().any(|end| name.ends_with(end))
                || begins(name, &["cvts", "cvtts", "cvtusi"]))
            || matches!(name, "movd" | "movq")
            || begins(name, &["pextr", "pinsr", "insertps", "extractps", "movlp", "movhp"]);
        let widths = [("zmm", 512), ("ymm", 256), ("xmm", 128)];
        widths
            .iter()
            .find(|(file, _)| !is_scalar && self.operands.contains(file))
            .map_or(0, |&(_, bits)| bits)
    }
}

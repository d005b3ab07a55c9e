//! Which adjacent instructions a core executes as one.
//!
//! The rules come from compilers' tables and published measurements, which docs/fusion.md lists.

mod aarch64;
mod cores;
mod cpuid;
mod power;
mod riscv;
#[cfg(test)]
mod tests;
mod x86;

use super::{Flow, Instruction, MachineCode};
use crate::model::Machine;

/// A processor core, or a family of cores with the same rules.
#[derive(Debug, PartialEq, Eq)]
pub struct Core {
    /// The name that `--cpuid` takes: `zen4`.
    pub key: &'static str,
    /// The name that is shown: `Zen 4`.
    pub name: &'static str,
    /// LLVM's name for the core, as `-mcpu` takes it. It is empty for a family of different cores.
    pub llvm_name: &'static str,
    rules: Rules,
    /// Whether the rules are borrowed from an older core. Then no verdict is better than `Likely`.
    assumed: bool,
}

#[derive(Debug, PartialEq, Eq)]
enum Rules {
    X86(x86::Rules),
    AArch64(aarch64::Rules),
    Power(power::Rules),
    RiscV(riscv::Rules),
}

/// A verdict and its reason.
#[derive(Clone, Copy)]
struct Ruling(Verdict, &'static str);

impl Ruling {
    const YES: Self = Self(Verdict::Yes, "");

    fn likely(reason: &'static str) -> Self {
        Self(Verdict::Likely, reason)
    }

    fn no(reason: &'static str) -> Self {
        Self(Verdict::No, reason)
    }

    /// The less favourable of two rulings, or this one if they are equal.
    fn and(self, other: Self) -> Self {
        if other.0 as u8 > self.0 as u8 { other } else { self }
    }
}

impl Core {
    /// The core that a key or a perf cpuid string names. On a hybrid processor, the name of the
    /// event (`cpu_atom/cycles/`) tells which of its cores is meant.
    pub fn identify(id: &str, event: &str) -> Option<&'static Self> {
        let letters = |name: &'static str| name.chars().filter(char::is_ascii_alphanumeric);
        let id = id.trim().to_ascii_lowercase();
        let is_named = |name| letters(name).eq(id.chars().filter(char::is_ascii_alphanumeric));
        let product = cpuid::PRODUCTS.iter().find(|(name, _)| is_named(name));
        match cpuid::core_key(product.map_or(&id, |(_, cpuid)| cpuid), event) {
            Some(key) => Self::all().find(|core| core.key == key),
            None if id.is_empty() => None,
            None => Self::all().find(|core| is_named(core.key) || is_named(core.llvm_name)),
        }
    }

    /// The values of `-mcpu` to try: the core's own if it has one, then ever less similar ones.
    pub fn llvm_models(&self) -> impl Iterator<Item = &'static str> + use<> {
        let next = |name: &&str| cores::STAND_INS.iter().find(|it| it.0 == *name).map(|it| it.1);
        let first = if self.llvm_name.is_empty() { next(&self.key) } else { Some(self.llvm_name) };
        std::iter::successors(first, next)
    }

    /// Whether the core may pass an integer from a store to a load with no delay, by renaming memory.
    pub fn may_rename_memory(&self) -> bool {
        cores::RENAMING_MEMORY.contains(&self.key)
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        cores::CORES.iter()
    }

    /// Whether this core can run code for `machine`.
    pub fn runs(&self, machine: Machine) -> bool {
        match self.rules {
            Rules::X86(_) => {
                [super::x86::X86_64.number, super::x86::I386.number].contains(&machine.number)
            }
            Rules::AArch64(_) => machine.number == super::aarch64::AARCH64.number,
            Rules::Power(_) => machine.number == super::ppc64::PPC64.number,
            Rules::RiscV(_) => machine.number == super::riscv64::RISCV64.number,
        }
    }

    /// The pairs in `instructions`, the disassembly of `code`, that fuse or look as if they might.
    pub fn pairs(&self, code: &MachineCode, instructions: &[Instruction]) -> Vec<Pair> {
        let mut pairs: Vec<Pair> = Vec::new();
        for first in 0..instructions.len().saturating_sub(1) {
            let Some(Ruling(verdict, reason)) = self.judge(code, instructions, first) else {
                continue;
            };
            let pair = Pair { first, verdict, reason };
            match pairs.last_mut() {
                Some(last) if last.first + 1 == first && last.verdict != Verdict::No => {
                    // If an instruction could fuse with either neighbour, the pair with a branch
                    // wins.
                    if verdict != Verdict::No && instructions[first + 1].flow == Flow::Branch {
                        *last = pair;
                    }
                }
                _ => pairs.push(pair),
            }
        }
        pairs
    }

    /// The ruling on the instructions at `index` and `index + 1`, if they look like a pair.
    fn judge(
        &self,
        code: &MachineCode,
        instructions: &[Instruction],
        index: usize,
    ) -> Option<Ruling> {
        let (first, second) = (&instructions[index], &instructions[index + 1]);
        let runs_on = first.flow == Flow::Next && first.falls_through && second.flow != Flow::Data;
        if !runs_on || !self.runs(code.machine) {
            return None;
        }
        let ruling = match &self.rules {
            Rules::X86(rules) => rules.judge(code, &instructions[..index], first, second),
            Rules::AArch64(rules) => aarch64::judge(rules, code, first, second),
            Rules::Power(rules) => rules.judge(code, first, second),
            Rules::RiscV(rules) => riscv::judge(rules, code, first, second),
        }?;
        let doubt = Ruling::likely("the rules are those of the nearest known core");
        Some(if self.assumed { ruling.and(doubt) } else { ruling })
    }

    /// The indices of the jumps that the JCC erratum keeps out of the micro-op cache: those that
    /// cross or end on a 32-byte boundary. A fused jump starts at its compare.
    pub fn erratum_jumps(&self, code: &MachineCode, instructions: &[Instruction]) -> Vec<usize> {
        if !matches!(&self.rules, Rules::X86(rules) if rules.jcc_erratum)
            || !self.runs(code.machine)
        {
            return Vec::new();
        }
        let is_hit = |&index: &usize| {
            let jump = &instructions[index];
            if matches!(jump.flow, Flow::Next | Flow::Data) {
                return false;
            }
            let fused = index.checked_sub(1).filter(|&first| {
                matches!(self.judge(code, instructions, first), Some(Ruling(Verdict::Yes, _)))
            });
            let start = code.address.plus(instructions[fused.unwrap_or(index)].offset).0;
            let end = code.address.plus(jump.offset).0.wrapping_add(jump.size.into());
            start / 32 != end / 32
        };
        (0..instructions.len()).filter(is_hit).collect()
    }
}

/// The instruction at index `first`, and the one after it. Pairs that fuse never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub first: usize,
    pub verdict: Verdict,
    /// Why the pair does not fuse, or why that is uncertain, as a clause for the status line. Empty
    /// for `Yes`.
    pub reason: &'static str,
}

/// From the most favourable to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Yes,
    /// The sources disagree, or do not cover this core.
    Likely,
    No,
}

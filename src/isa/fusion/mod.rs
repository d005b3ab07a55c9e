//! Which adjacent instructions a core executes as one.

use super::{Code, Instruction};
use crate::model::Machine;

/// A processor core, or a family of cores with the same rules.
#[derive(Debug, PartialEq, Eq)]
pub struct Core {
    /// As `--cpuid` takes it: `zen4`.
    pub key: &'static str,
    /// As a title shows it: `Zen 4`.
    pub name: &'static str,
}

impl Core {
    /// The core that a key or a perf cpuid string names. On a hybrid processor, the name of the
    /// event (`cpu_atom/cycles/`) tells which of its cores is meant.
    pub fn identify(id: &str, event: &str) -> Option<&'static Self> {
        todo!()
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        std::iter::empty()
    }

    /// Whether this core can run code for `machine`.
    pub fn runs(&self, machine: Machine) -> bool {
        todo!()
    }

    /// The pairs in `instructions`, the disassembly of `code`, that fuse or look as if they might.
    pub fn pairs(&self, code: &Code, instructions: &[Instruction]) -> Vec<Pair> {
        todo!()
    }

    /// The indices of the jumps that the JCC erratum keeps out of the micro-op cache.
    pub fn erratum_jumps(&self, code: &Code, instructions: &[Instruction]) -> Vec<usize> {
        todo!()
    }
}

/// The instruction at index `first`, and the one after it. Pairs that fuse never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub first: usize,
    pub verdict: Verdict,
    /// Why not, or why it is in doubt, as a clause for the status line. Empty for `Yes`.
    pub reason: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Yes,
    /// The sources disagree, or do not cover this core.
    Likely,
    No,
}

//! The pairs of a function's instructions that one core fuses, and the jumps that Intel's JCC
//! erratum slows down on that core.

use super::Disassembly;
use crate::isa::MachineCode;
use crate::isa::fusion::{Core, Pair, Verdict};
use crate::store::SharedSort;

#[derive(Default)]
pub struct Fusion {
    pub core: Option<&'static Core>,
    /// The pairs are sorted by instruction, as is `erratum_jumps`.
    pairs: Vec<Pair>,
    erratum_jumps: Vec<usize>,
}

impl Fusion {
    pub(super) fn new(function: &Disassembly, core: Option<&'static Core>) -> Self {
        let mut fusion = Self { core, ..Self::default() };
        if let (Some(core), Some(machine)) = (core, function.machine)
            && !function.bytes.is_empty()
        {
            let code = MachineCode {
                machine,
                address: function.function_ref.address,
                bytes: &function.bytes,
                modes: &[],
                executed: &[],
                read: &|_, _| None,
            };
            fusion.pairs = core.pairs(&code, &function.instructions);
            fusion.pairs.shared_sort_by_key(|pair| (pair.first, pair.verdict == Verdict::No));
            fusion.erratum_jumps = core.erratum_jumps(&code, &function.instructions);
        }
        fusion
    }

    /// The pair that starts at `first`, whether it fuses or not.
    pub fn pair_at(&self, first: usize) -> Option<Pair> {
        let pair = self.pairs.get(self.pairs.partition_point(|pair| pair.first < first));
        pair.copied().filter(|pair| pair.first == first)
    }

    /// `Yes` or `Likely`, if the instruction is the first of a pair that fuses.
    pub fn at(&self, first: usize) -> Option<Verdict> {
        self.pair_at(first).map(|pair| pair.verdict).filter(|&verdict| verdict != Verdict::No)
    }

    pub fn is_hit_by_erratum(&self, index: usize) -> bool {
        self.erratum_jumps.binary_search(&index).is_ok()
    }
}

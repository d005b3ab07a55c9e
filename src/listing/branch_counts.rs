//! A function's branch records, by instruction.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::percent;
use crate::analysis::{Edge, containing};
use crate::isa::Instruction;
use crate::model::FunctionId;
use crate::query::{Branches, Run, Taken};

pub struct BranchCounts {
    taken: FxHashMap<usize, Taken>,
    edges: FxHashMap<(usize, usize), u64>,
    /// Of the runs that end at each instruction, how many there were.
    left: FxHashMap<usize, u64>,
    /// How many runs went through each instruction.
    passes: Vec<u64>,
    /// By the branch that closes them.
    timed: FxHashMap<usize, (RangeInclusive<usize>, Run)>,
    ipc: Vec<Option<f64>>,
}

impl BranchCounts {
    pub(super) fn new(
        branches: &Branches,
        function: FunctionId,
        instructions: &[Instruction],
    ) -> Self {
        let at = |offset| containing(instructions, offset);
        let mut counts = Self {
            taken: FxHashMap::default(),
            edges: FxHashMap::default(),
            left: FxHashMap::default(),
            passes: vec![0; instructions.len()],
            timed: FxHashMap::default(),
            ipc: vec![None; instructions.len()],
        };
        for &(from, to, taken) in &branches.taken {
            let Some(from) = at(from) else { continue };
            counts.taken.entry(from).or_default().add(taken);
            if let Some(to) = at(to.offset).filter(|_| to.function == function) {
                *counts.edges.entry((from, to)).or_default() += taken.times;
            }
        }
        let runs = branches.runs.iter();
        let mut runs: Vec<_> =
            runs.filter_map(|&(first, last, run)| Some((at(first)?, at(last)?, run))).collect();
        // As in perf, the longest of the runs that overlap has the last word.
        runs.sort_unstable_by_key(|&(first, last, run)| (last - first, run.times, last));
        for (first, last, run) in runs {
            counts.passes[first..=last].iter_mut().for_each(|passes| *passes += run.times);
            *counts.left.entry(last).or_default() += run.times;
            if let Some(cycles) = run.mean_cycles() {
                counts.ipc[first..=last].fill(Some((last - first + 1) as f64 / cycles));
                counts.timed.insert(last, (first..=last, run));
            }
        }
        counts
    }

    pub fn taken(&self, index: usize) -> Option<Taken> {
        self.taken.get(&index).copied()
    }

    pub fn times_taken(&self, edge: Edge) -> u64 {
        self.edges.get(&(edge.from, edge.to)).copied().unwrap_or(0)
    }

    pub(super) fn was_executed(&self, index: usize) -> bool {
        self.passes[index] > 0 || self.taken.contains_key(&index)
    }

    /// Of the runs that came to a branch, the percentage that it ended.
    pub(super) fn percent_taken(&self, index: usize) -> Option<f64> {
        let left = self.left.get(&index).copied().unwrap_or(0);
        (self.passes[index] > 0).then(|| 100.0 * left as f64 / self.passes[index] as f64)
    }

    pub fn ipc(&self, index: usize) -> Option<f64> {
        self.ipc[index]
    }

    /// The run that the branch at `index` closes, if its cycles were counted.
    pub fn closed_by(&self, index: usize) -> Option<Run> {
        self.timed.get(&index).map(|&(_, run)| run)
    }

    pub(super) fn has_cycles(&self) -> bool {
        !self.timed.is_empty()
    }

    /// `IPC 1.52 over 83.0% of the code`
    pub(super) fn summary(&self) -> Option<String> {
        let runs = || self.timed.values();
        let retired: u64 =
            runs().map(|(range, run)| range.clone().count() as u64 * run.timed).sum();
        let cycles: u64 = runs().map(|(_, run)| run.cycles).sum();
        let covered = 100.0 * self.ipc.iter().flatten().count() as f64 / self.ipc.len() as f64;
        let ipc = retired as f64 / cycles as f64;
        self.has_cycles().then(|| format!("IPC {ipc:.2} over {} of the code", percent(covered)))
    }
}

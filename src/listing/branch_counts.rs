//! A function's branch records, by instruction.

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
    /// The runs whose cycles were counted, by the branch that closes them.
    timed: FxHashMap<usize, Run>,
    /// Of the runs through each instruction, and of all runs.
    work: Vec<Work>,
    all_work: Work,
}

#[derive(Clone, Copy, Default)]
struct Work {
    instructions: u64,
    cycles: u64,
}

impl Work {
    fn add(&mut self, length: usize, run: Run) {
        self.instructions += length as u64 * run.timed;
        self.cycles += run.cycles;
    }

    fn ipc(self) -> Option<f64> {
        (self.cycles > 0).then(|| self.instructions as f64 / self.cycles as f64)
    }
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
            work: vec![Work::default(); instructions.len()],
            all_work: Work::default(),
        };
        for &(from, to, taken) in &branches.taken {
            let Some(from) = at(from) else { continue };
            counts.taken.entry(from).or_default().add(taken);
            if let Some(to) = at(to.offset).filter(|_| to.function == function) {
                *counts.edges.entry((from, to)).or_default() += taken.times;
            }
        }
        let runs = branches.runs.iter();
        for (first, last, run) in
            runs.filter_map(|&(first, last, run)| Some((at(first)?, at(last)?, run)))
        {
            counts.passes[first..=last].iter_mut().for_each(|passes| *passes += run.times);
            *counts.left.entry(last).or_default() += run.times;
            if run.timed > 0 {
                // perf takes the IPC of the longest run alone, which may be a loop's rare first turn.
                counts.work[first..=last]
                    .iter_mut()
                    .for_each(|work| work.add(last - first + 1, run));
                counts.all_work.add(last - first + 1, run);
                counts.timed.entry(last).or_default().add(run);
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
        self.work[index].ipc()
    }

    /// The runs that the branch at `index` closes, if their cycles were counted.
    pub fn closed_by(&self, index: usize) -> Option<Run> {
        self.timed.get(&index).copied()
    }

    pub(super) fn has_cycles(&self) -> bool {
        !self.timed.is_empty()
    }

    /// `IPC 1.52 over 83.0% of the code`
    pub(super) fn summary(&self) -> Option<String> {
        let timed = self.work.iter().filter(|work| work.cycles > 0).count();
        let covered = percent(100.0 * timed as f64 / self.work.len() as f64);
        Some(format!("IPC {:.2} over {covered} of the code", self.all_work.ipc()?))
    }
}

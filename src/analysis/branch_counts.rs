//! A function's branch records, by instruction.
//!
//! A run is the straight code between two consecutive branch records: from the target of one taken
//! branch to the next taken branch.

use rustc_hash::FxHashMap;

use super::{Edge, containing};
use crate::isa::Instruction;
use crate::model::FunctionId;
use crate::query::{FunctionBranches, StraightRun, TakenCounts};

pub struct BranchCounts {
    taken: FxHashMap<usize, TakenCounts>,
    edges: FxHashMap<(usize, usize), u64>,
    /// How many runs end at each instruction.
    left: FxHashMap<usize, u64>,
    /// How many runs went through each instruction.
    passes: Vec<u64>,
    /// The runs whose cycles were counted, by the branch that closes them.
    timed: FxHashMap<usize, StraightRun>,
    /// The instructions and cycles of the timed runs through each instruction.
    work: Vec<Work>,
    all_work: Work,
}

#[derive(Clone, Copy, Default)]
struct Work {
    instructions: u64,
    cycles: u64,
}

impl Work {
    fn add(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.cycles += other.cycles;
    }

    fn ipc(self) -> Option<f64> {
        (self.cycles > 0).then(|| self.instructions as f64 / self.cycles as f64)
    }
}

impl BranchCounts {
    pub(super) fn new(
        branches: &FunctionBranches,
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
            if to.function == function
                && let Some(to) = at(to.offset)
            {
                *counts.edges.entry((from, to)).or_default() += taken.times;
            }
        }
        // Only the two ends of a run are recorded here, and a prefix sum fills in the rest. So a
        // long run costs no more than a short one.
        let mut ending = vec![(0, Work::default()); instructions.len()];
        let runs = branches.runs.iter();
        for (first, last, run) in
            runs.filter_map(|&(first, last, run)| Some((at(first)?, at(last)?, run)))
        {
            // We sum all runs. perf takes the IPC of the longest run alone, which may be a loop's
            // rare first iteration.
            let work =
                Work { instructions: (last - first + 1) as u64 * run.timed, cycles: run.cycles };
            counts.passes[first] += run.times;
            counts.work[first].add(work);
            ending[last].0 += run.times;
            ending[last].1.add(work);
            counts.all_work.add(work);
            *counts.left.entry(last).or_default() += run.times;
            if run.timed > 0 {
                counts.timed.entry(last).or_default().add(run);
            }
        }
        for index in 1..instructions.len() {
            let before = counts.work[index - 1];
            let (ended_runs, ended) = ending[index - 1];
            counts.passes[index] += counts.passes[index - 1] - ended_runs;
            counts.work[index].add(Work {
                instructions: before.instructions - ended.instructions,
                cycles: before.cycles - ended.cycles,
            });
        }
        counts
    }

    pub fn taken(&self, index: usize) -> Option<TakenCounts> {
        self.taken.get(&index).copied()
    }

    pub fn times_taken(&self, edge: Edge) -> u64 {
        self.edges.get(&(edge.from, edge.to)).copied().unwrap_or(0)
    }

    /// How many runs went through the instruction.
    pub fn passes(&self, index: usize) -> u64 {
        self.passes[index]
    }

    /// How many runs ended at the instruction, because it branched.
    pub fn times_branched(&self, index: usize) -> u64 {
        self.left.get(&index).copied().unwrap_or(0)
    }

    pub fn was_executed(&self, index: usize) -> bool {
        self.passes[index] > 0 || self.taken.contains_key(&index)
    }

    /// The percentage of the runs through a branch in which it was taken.
    pub fn percent_taken(&self, index: usize) -> Option<f64> {
        let left = self.times_branched(index);
        (self.passes[index] > 0).then(|| 100.0 * left as f64 / self.passes[index] as f64)
    }

    pub fn ipc(&self, index: usize) -> Option<f64> {
        self.work[index].ipc()
    }

    /// The runs that the branch at `index` closes, if their cycles were counted.
    pub fn closed_by(&self, index: usize) -> Option<StraightRun> {
        self.timed.get(&index).copied()
    }

    pub fn has_cycles(&self) -> bool {
        !self.timed.is_empty()
    }

    /// The IPC of all timed runs, and the percentage of the instructions that they cover.
    pub fn overall_ipc(&self) -> Option<(f64, f64)> {
        let timed = self.work.iter().filter(|work| work.cycles > 0).count();
        Some((self.all_work.ipc()?, 100.0 * timed as f64 / self.work.len() as f64))
    }
}

//! Sums up the hardware branch records of each function.

use rustc_hash::FxHashMap;

use super::Scope;
use crate::model::{FunctionId, Offset, Site, SiteId};

/// The branch records of one function, in no order.
#[derive(Debug, Default)]
pub struct FunctionBranches {
    /// The offset, the target and the counts of each taken branch.
    pub taken: Vec<(Offset, Site, TakenCounts)>,
    /// The first and last offset of each straight run, from a branch's target to the next taken
    /// branch.
    pub runs: Vec<(Offset, Offset, StraightRun)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TakenCounts {
    pub times: u64,
    /// This is `None` if the hardware does not report mispredictions.
    pub mispredicted: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StraightRun {
    pub times: u64,
    /// How many of those times came with a count of cycles.
    pub timed: u64,
    pub cycles: u64,
    pub min_cycles: u16,
    pub max_cycles: u16,
}

impl FunctionBranches {
    pub fn by_function(scope: &Scope) -> FxHashMap<FunctionId, Self> {
        let profile = scope.profile;
        let mut taken = FxHashMap::<(SiteId, SiteId), TakenCounts>::default();
        let mut runs = FxHashMap::<(SiteId, SiteId), StraightRun>::default();
        // If only some kinds of branch were recorded, the code between two records is not straight.
        let has_runs =
            scope.event.is_some_and(|id| profile.events[id].branch_filter.kinds.is_none());
        if let Some(samples) = scope.samples().filter(|samples| samples.has_branches()) {
            scope.for_each(|index, _| {
                let history = samples.branches(index).iter();
                let mut history = history.filter(|branch| !branch.is_wrong_path).peekable();
                while let Some(branch) = history.next() {
                    let mispredicted = branch.mispredicted.map(u64::from);
                    taken
                        .entry((branch.from, branch.to))
                        .or_default()
                        .add(TakenCounts { times: 1, mispredicted });
                    if has_runs && let Some(earlier) = history.peek() {
                        runs.entry((earlier.to, branch.from))
                            .or_default()
                            .add(StraightRun::one(branch.cycles));
                    }
                }
            });
        }

        let mut functions = FxHashMap::<FunctionId, Self>::default();
        for ((from, to), taken) in taken {
            let (from, to) = (profile.sites[from], profile.sites[to]);
            functions.entry(from.function).or_default().taken.push((from.offset, to, taken));
        }
        for ((first, last), run) in runs {
            // A run that leaves its function or goes backwards has missed a branch, as around an
            // interrupt.
            let (first, last) = (profile.sites[first], profile.sites[last]);
            if first.function == last.function && first.offset <= last.offset {
                functions.entry(first.function).or_default().runs.push((
                    first.offset,
                    last.offset,
                    run,
                ));
            }
        }
        functions
    }
}

impl TakenCounts {
    pub fn add(&mut self, other: Self) {
        self.times += other.times;
        if let Some(mispredicted) = other.mispredicted {
            *self.mispredicted.get_or_insert(0) += mispredicted;
        }
    }
}

impl StraightRun {
    /// Returns the counts of a single run. 0 `cycles` means that they were not counted.
    fn one(cycles: u16) -> Self {
        Self {
            times: 1,
            timed: (cycles > 0).into(),
            cycles: cycles.into(),
            min_cycles: cycles,
            max_cycles: cycles,
        }
    }

    pub fn add(&mut self, other: Self) {
        if self.timed == 0 || other.timed > 0 && other.min_cycles < self.min_cycles {
            self.min_cycles = other.min_cycles;
        }
        self.max_cycles = self.max_cycles.max(other.max_cycles);
        self.times += other.times;
        self.timed += other.timed;
        self.cycles += other.cycles;
    }

    pub fn mean_cycles(&self) -> Option<f64> {
        (self.timed > 0).then(|| self.cycles as f64 / self.timed as f64)
    }
}

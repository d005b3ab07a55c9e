//! The samples of one event, kept one by one so that any filter can weigh them again.

use super::{SiteId, StackId, ThreadId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// 0 where the recording has no times.
    pub time: Time,
    pub site: SiteId,
    /// The callers of `site`, which is not itself part of the stack.
    pub stack: StackId,
    pub thread: ThreadId,
    pub cpu: Option<u32>,
    pub period: u64,
}

/// One taken branch of a hardware branch record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub from: SiteId,
    pub to: SiteId,
    /// `None` where the hardware does not tell.
    pub mispredicted: Option<bool>,
    /// Since the branch before this one; 0 where the hardware does not count.
    pub cycles: u16,
}

#[derive(Debug, Default)]
pub struct Samples {
    rows: Vec<Sample>,
    branches: Vec<Branch>,
    /// For each sample up to the last that has branches, where its branches end.
    branch_ends: Vec<usize>,
}

impl Samples {
    pub fn push(&mut self, sample: Sample) {
        self.rows.push(sample);
    }

    /// Adds a sample with its branch history, the newest branch first.
    pub fn push_with_branches(&mut self, sample: Sample, branches: &[Branch]) {
        self.branch_ends.resize(self.rows.len(), self.branches.len());
        self.branches.extend_from_slice(branches);
        self.branch_ends.push(self.branches.len());
        self.push(sample);
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Sample> + '_ {
        self.rows.iter().copied()
    }

    /// The times of the earliest and the latest sample.
    pub fn span(&self) -> Option<(Time, Time)> {
        let times = || self.rows.iter().map(|sample| sample.time);
        times().min().zip(times().max())
    }

    pub fn has_cpus(&self) -> bool {
        self.rows.first().is_some_and(|sample| sample.cpu.is_some())
    }

    pub fn has_branches(&self) -> bool {
        !self.branches.is_empty()
    }

    /// The branch history of the sample at `index` of [`Self::iter`], the newest branch first.
    pub fn branches(&self, index: usize) -> &[Branch] {
        let Some(&end) = self.branch_ends.get(index) else { return &[] };
        let start = index.checked_sub(1).map_or(0, |before| self.branch_ends[before]);
        &self.branches[start..end]
    }
}

//! The samples of one event, kept one by one so that any filter can weigh them again.

use std::ops::Range;

use super::{Access, SiteId, StackId, ThreadId, Time};
use crate::store::{Row, Rows, Sealed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// This is [`Time::UNKNOWN`] in a recording without times.
    pub time: Time,
    pub site: SiteId,
    /// The callers of `site`, which is not itself part of the stack.
    pub stack: StackId,
    pub thread: ThreadId,
    pub cpu: Option<u32>,
    pub period: u64,
}

/// The numbers of the columns in which samples are stored.
impl Sample {
    const TIME: usize = 0;
    pub const SITE: usize = 1;
    pub const STACK: usize = 2;
    pub const THREAD: usize = 3;
}

impl Row<6> for Sample {
    #[inline]
    fn fields(&self) -> [u64; 6] {
        let cpu = self.cpu.map_or(0, |cpu| u64::from(cpu) + 1);
        let [site, stack, thread] = [self.site.0, self.stack.0, self.thread.0].map(u64::from);
        [self.time.0, site, stack, thread, cpu, self.period]
    }

    #[inline]
    fn from_fields([time, site, stack, thread, cpu, period]: [u64; 6]) -> Self {
        Self {
            time: Time(time),
            site: SiteId(site as u32),
            stack: StackId(stack as u32),
            thread: ThreadId(thread as u32),
            cpu: cpu.checked_sub(1).map(|cpu| cpu as u32),
            period,
        }
    }
}

/// One taken branch of a hardware branch record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch<End = SiteId> {
    pub from: End,
    pub to: End,
    /// This is `None` if the hardware does not report mispredictions.
    pub mispredicted: Option<bool>,
    /// The cycles since the previous branch, or 0 if the hardware does not count them.
    pub cycles: u16,
    pub in_transaction: bool,
    /// Whether it is a transaction's abort.
    pub aborts: bool,
    /// Whether it ran on a mispredicted path and was discarded. AMD's records include such branches.
    pub is_wrong_path: bool,
}

impl<End> Branch<End> {
    #[inline]
    pub fn map<To>(self, mut convert: impl FnMut(End) -> To) -> Branch<To> {
        let Self { from, to, mispredicted, cycles, in_transaction, aborts, is_wrong_path } = self;
        Branch {
            from: convert(from),
            to: convert(to),
            mispredicted,
            cycles,
            in_transaction,
            aborts,
            is_wrong_path,
        }
    }
}

/// A list of branches, the newest first, for each of many samples.
#[derive(Clone, Debug)]
pub struct Branches<End = SiteId> {
    all: Vec<Branch<End>>,
    /// The end of each sample's branches in `all`, up to the last sample that has any.
    ends: Vec<usize>,
}

impl<End> Branches<End> {
    /// Sets the branches of the sample at `index`, which must be greater than any index set before.
    #[inline]
    pub fn set(&mut self, index: usize, branches: impl Iterator<Item = Branch<End>>) {
        let start = self.all.len();
        branches.for_each(|branch| self.all.push(branch));
        if self.all.len() > start {
            self.ends.resize(index, start);
            self.ends.push(self.all.len());
        }
    }

    #[inline]
    pub fn of(&self, index: usize) -> &[Branch<End>] {
        let Some(&end) = self.ends.get(index) else { return &[] };
        &self.all[index.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    pub fn all(&self) -> &[Branch<End>] {
        &self.all
    }

    pub fn clear(&mut self) {
        self.all.clear();
        self.ends.clear();
    }
}

impl<End> Default for Branches<End> {
    fn default() -> Self {
        Self { all: Vec::new(), ends: Vec::new() }
    }
}

/// The samples are in the order of the file, which is not sorted by time.
#[derive(Debug, Default)]
pub struct Samples {
    rows: Sealed<Sample, 6>,
    branches: Branches,
    /// The memory access of each sample. This is empty if the event records none.
    accesses: Sealed<Access, 4>,
    span: Option<(Time, Time)>,
    whole_run_samples: usize,
}

impl Samples {
    pub fn new(rows: Sealed<Sample, 6>, branches: Branches, accesses: Sealed<Access, 4>) -> Self {
        let (min, max) = rows.bounds(Sample::TIME, 0..rows.len());
        let (mut first, mut last) = (Time(min), Time(max));
        let mut whole_run_samples = 0;
        if !last.is_timestamp() {
            (first, last) = (Time::MAX, Time::MIN);
            rows.for_each_among(0..rows.len(), |_, Sample { time, .. }| {
                if time.is_timestamp() {
                    (first, last) = (first.min(time), last.max(time));
                } else {
                    whole_run_samples += 1;
                }
            });
        }
        let span = (first <= last).then_some((first, last));
        Self { rows, branches, accesses, span, whole_run_samples }
    }

    /// A copy in which `charge` gives each sample its site and its stack. A sample that moves loses its
    /// memory access, which was that of another instruction.
    pub fn moved(&self, mut charge: impl FnMut(Sample) -> Sample) -> Self {
        let mut rows = Rows::default();
        let mut accesses = Rows::default();
        self.for_each(|index, sample| {
            let new = charge(sample);
            rows.push(new);
            if let Some(access) = self.access(index) {
                accesses.push(if new.site == sample.site { access } else { Access::default() });
            }
        });
        Self {
            rows: rows.seal(),
            branches: self.branches.clone(),
            accesses: accesses.seal(),
            ..*self
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The sample at `index`, which must be below [`Self::len`].
    #[inline]
    pub fn get(&self, index: usize) -> Sample {
        self.rows.get(index).expect("the index is below the number of samples")
    }

    pub fn iter(&self) -> impl Iterator<Item = Sample> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Calls `visit` with each sample and its index. Unlike [`Self::iter`], this is inlined, and so
    /// unpacks only the fields that `visit` reads.
    #[inline(always)]
    pub fn for_each(&self, visit: impl FnMut(usize, Sample)) {
        self.for_each_among(0..self.len(), visit);
    }

    /// Like [`Self::for_each`], for some of the indices.
    #[inline(always)]
    pub fn for_each_among(&self, indices: Range<usize>, visit: impl FnMut(usize, Sample)) {
        self.rows.for_each_among(indices, visit);
    }

    /// Returns a lower and an upper bound of the times at `indices`.
    pub fn time_bounds(&self, indices: Range<usize>) -> (Time, Time) {
        let (min, max) = self.rows.bounds(Sample::TIME, indices);
        (Time(min), Time(max))
    }

    /// The number of samples that cover the whole run, and so have no [real
    /// time](Time::is_timestamp).
    pub fn whole_run_samples(&self) -> usize {
        self.whole_run_samples
    }

    /// The times of the first and the last sample.
    pub fn span(&self) -> Option<(Time, Time)> {
        self.span
    }

    pub fn has_cpus(&self) -> bool {
        self.iter().next().is_some_and(|sample| sample.cpu.is_some())
    }

    pub fn has_branches(&self) -> bool {
        !self.branches.all.is_empty()
    }

    /// The branch history of the sample at `index`, the newest branch first.
    pub fn branches(&self, index: usize) -> &[Branch] {
        self.branches.of(index)
    }

    pub fn has_accesses(&self) -> bool {
        self.accesses.len() > 0
    }

    /// Returns the sample's memory access, if the event [has them](Self::has_accesses).
    pub fn access(&self, index: usize) -> Option<Access> {
        self.accesses.get(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_stay_with_their_sample() {
        let branch = Branch {
            from: 1,
            to: 2,
            mispredicted: None,
            cycles: 3,
            in_transaction: false,
            aborts: false,
            is_wrong_path: false,
        };
        let mut branches = Branches::default();
        branches.set(600, [branch; 2].into_iter());
        branches.set(602, [branch].into_iter());
        assert_eq!(
            [599, 600, 601, 602, 603].map(|index| branches.of(index).len()),
            [0, 2, 0, 1, 0]
        );
    }
}

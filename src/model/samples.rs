//! The samples of one event, kept one by one so that any filter can weigh them again.

use std::array;
use std::ops::Range;

use super::{Address, SiteId, StackId, ThreadId, Time};
use crate::store::Column;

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

/// What a sample says about the data that its instruction touched. What it does not say is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub address: Address,
    /// What it cost, usually a latency in cycles.
    pub weight: u64,
    /// Where the data came from, as the kernel's `perf_mem_data_src`.
    pub source: u64,
}

/// The fields of a sample as numbers.
type Fields = [u64; 6];

impl Sample {
    #[inline]
    fn fields(&self) -> Fields {
        let cpu = self.cpu.map_or(0, |cpu| u64::from(cpu) + 1);
        let [site, stack, thread] = [self.site.0, self.stack.0, self.thread.0].map(u64::from);
        [self.time.0, site, stack, thread, cpu, self.period]
    }

    #[inline]
    fn from_fields([time, site, stack, thread, cpu, period]: Fields) -> Self {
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

/// Neighbouring samples, a column for each field.
#[derive(Debug)]
struct Block([Column; 6]);

impl Block {
    const LEN: usize = 512;
    const SITE: usize = 1;
    const STACK: usize = 2;

    fn pack(rows: &[Fields]) -> Self {
        Self(array::from_fn(|field| Column::pack(rows.iter().map(|row| row[field]))))
    }

    #[inline(always)]
    fn sample(&self, index: usize) -> Sample {
        let [a, b, c, d, e, f] = &self.0;
        let get = |column: &Column| column.get(index);
        Sample::from_fields([get(a), get(b), get(c), get(d), get(e), get(f)])
    }
}

/// In the order of the file, which is not that of time.
#[derive(Debug, Default)]
pub struct Samples {
    blocks: Vec<Block>,
    /// The samples that do not fill a block yet.
    loose: Vec<Fields>,
    span: Option<(Time, Time)>,
    totals: usize,
    branches: Vec<Branch>,
    /// For each sample up to the last that has branches, where its branches end.
    branch_ends: Vec<usize>,
}

impl Samples {
    #[inline(always)]
    pub fn push(&mut self, sample: Sample) {
        if sample.time.is_moment() {
            let (first, last) = self.span.unwrap_or((sample.time, sample.time));
            self.span = Some((first.min(sample.time), last.max(sample.time)));
        } else {
            self.totals += 1;
        }
        self.loose.push(sample.fields());
        if self.loose.len() == Block::LEN {
            self.blocks.push(Block::pack(&self.loose));
            self.loose.clear();
        }
    }

    /// Adds a sample with its branch history, the newest branch first.
    #[inline(always)]
    pub fn push_with_branches(&mut self, sample: Sample, branches: &[Branch]) {
        if !branches.is_empty() {
            self.branch_ends.resize(self.len(), self.branches.len());
            self.branches.extend_from_slice(branches);
            self.branch_ends.push(self.branches.len());
        }
        self.push(sample);
    }

    pub fn len(&self) -> usize {
        self.blocks.len() * Block::LEN + self.loose.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = Sample> + '_ {
        let packed = self.blocks.iter().flat_map(|block| (0..Block::LEN).map(|i| block.sample(i)));
        packed.chain(self.loose.iter().copied().map(Sample::from_fields))
    }

    /// Calls `visit` with each sample and its index. Unlike [`Self::iter`], this is inlined, and so
    /// unpacks only the fields that `visit` reads.
    #[inline(always)]
    pub fn for_each(&self, visit: impl FnMut(usize, Sample)) {
        self.for_each_among(0..self.len(), visit);
    }

    /// As [`Self::for_each`], for some of the indices.
    #[inline(always)]
    pub fn for_each_among(&self, indices: Range<usize>, mut visit: impl FnMut(usize, Sample)) {
        let (tail, end) = (Block::pack(&self.loose), indices.end.min(self.len()));
        let blocks = (0..).step_by(Block::LEN).zip(self.blocks.iter().chain([&tail]));
        for (first, block) in blocks {
            for index in indices.start.max(first)..end.min(first + Block::LEN) {
                visit(index, block.sample(index - first));
            }
        }
    }

    /// Gives each sample the site and the stack that `place_of` returns for it.
    #[inline]
    pub fn replace_places(&mut self, mut place_of: impl FnMut(Sample) -> (SiteId, StackId)) {
        let mut places = [Default::default(); Block::LEN];
        for block in &mut self.blocks {
            for (index, place) in places.iter_mut().enumerate() {
                *place = place_of(block.sample(index));
            }
            block.0[Block::SITE] = Column::pack(places.iter().map(|(site, _)| site.0.into()));
            block.0[Block::STACK] = Column::pack(places.iter().map(|(_, stack)| stack.0.into()));
        }
        for row in &mut self.loose {
            let sample = Sample::from_fields(*row);
            let (site, stack) = place_of(sample);
            *row = Sample { site, stack, ..sample }.fields();
        }
    }

    pub fn replace_branch_ends(&mut self, site_of: impl Fn(SiteId) -> SiteId) {
        for branch in &mut self.branches {
            (branch.from, branch.to) = (site_of(branch.from), site_of(branch.to));
        }
    }

    /// How many samples stand for the whole run, and so have a time that is no moment.
    pub fn totals(&self) -> usize {
        self.totals
    }

    /// The earliest and the latest moment at which a sample was taken.
    pub fn span(&self) -> Option<(Time, Time)> {
        self.span
    }

    pub fn has_cpus(&self) -> bool {
        self.iter().next().is_some_and(|sample| sample.cpu.is_some())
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

#[cfg(test)]
mod tests {
    use super::*;

    fn collect(samples: &[Sample]) -> Samples {
        let mut store = Samples::default();
        samples.iter().for_each(|&sample| store.push(sample));
        store
    }

    #[test]
    fn gives_back_exactly_what_was_pushed() {
        let mut random = fastrand::Rng::with_seed(1);
        for bits in [0, 1, 8, 9, 31, 32, 57, 64] {
            let mut field = || u64::MAX - random.u64(..).unbounded_shr(64 - bits);
            let samples: Vec<_> =
                (0..1300).map(|_| Sample::from_fields(array::from_fn(|_| field()))).collect();
            let (store, mut visited) = (collect(&samples), Vec::new());
            assert_eq!(store.iter().collect::<Vec<_>>(), samples);
            for indices in [0..700, 700..1100, 1100..2000] {
                store.for_each_among(indices, |index, sample| visited.push((index, sample)));
            }
            assert!(visited.into_iter().eq(samples.into_iter().enumerate()));
        }
    }

    #[test]
    fn a_usual_sample_takes_ten_bytes() {
        let sample = |n: u64| [(1 << 50) + n * 250_013, n * 977, n * 3001, 7, 0, 250_000];
        let samples: Vec<_> = (0..512).map(|n| Sample::from_fields(sample(n))).collect();
        assert_eq!(collect(&samples).blocks[0].0.iter().map(Column::width).sum::<usize>(), 10);
    }

    #[test]
    fn replacing_places_leaves_the_other_fields() {
        let sample = |n: u64, site, stack| Sample::from_fields([n, site, stack, 2, 3, n * n]);
        let mut store = collect(&(0..700).map(|n| sample(n, n, 0)).collect::<Vec<_>>());
        store.replace_places(|sample| (SiteId(1000 * sample.site.0), StackId(sample.site.0 % 3)));
        assert!(store.iter().eq((0..700).map(|n| sample(n, 1000 * n, n % 3))));
    }

    #[test]
    fn branches_stay_with_their_sample() {
        let sample = Sample::from_fields([0; 6]);
        let branch = Branch { from: SiteId(1), to: SiteId(2), mispredicted: None, cycles: 3 };
        let mut store = collect(&[sample; 600]);
        store.push_with_branches(sample, &[branch; 2]);
        store.push(sample);
        assert_eq!([599, 600, 601].map(|index| store.branches(index).len()), [0, 2, 0]);
    }
}

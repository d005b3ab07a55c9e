//! The samples of one event, kept one by one so that any filter can weigh them again.

use std::array;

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

/// Neighbouring samples, which differ little. Each field is stored as its distance from the least
/// value that it has in the block, in as few bytes as the greatest needs: none if all are equal.
#[derive(Debug)]
struct Block {
    least: Fields,
    masks: Fields,
    /// Where each field starts in a row.
    starts: [u8; 6],
    row_size: u8,
    /// The rows, then padding so that every field can be read as a whole word.
    bytes: Box<[u8]>,
}

impl Block {
    const LEN: usize = 512;

    fn pack(rows: &[Fields]) -> Self {
        let (mut least, mut most) = ([u64::MAX; 6], [0; 6]);
        for row in rows {
            least = array::from_fn(|field| least[field].min(row[field]));
            most = array::from_fn(|field| most[field].max(row[field]));
        }
        let widths: [u32; 6] = array::from_fn(|f| 8 - (most[f] - least[f]).leading_zeros() / 8);
        let masks = widths.map(|width| u64::MAX.unbounded_shr(64 - 8 * width));
        let starts = array::from_fn(|field| widths[..field].iter().sum::<u32>() as u8);
        let row_size = widths.iter().sum::<u32>() as usize;
        let mut bytes = vec![0; rows.len() * row_size + 8].into_boxed_slice();
        for (index, row) in rows.iter().enumerate() {
            // Each word's upper bytes are zero, and the next field overwrites them.
            for field in 0..6 {
                let at = index * row_size + usize::from(starts[field]);
                bytes[at..at + 8].copy_from_slice(&(row[field] - least[field]).to_le_bytes());
            }
        }
        Self { least, masks, starts, row_size: row_size as u8, bytes }
    }

    #[inline]
    fn row(&self, index: usize) -> Fields {
        let row = &self.bytes[index * usize::from(self.row_size)..];
        array::from_fn(|field| {
            let word = row[self.starts[field].into()..].first_chunk().expect("a block is padded");
            self.least[field] + (u64::from_le_bytes(*word) & self.masks[field])
        })
    }
}

/// In the order of the file, which is not that of time.
#[derive(Debug, Default)]
pub struct Samples {
    blocks: Vec<Block>,
    /// The samples that do not fill a block yet.
    loose: Vec<Fields>,
    span: Option<(Time, Time)>,
    branches: Vec<Branch>,
    /// For each sample up to the last that has branches, where its branches end.
    branch_ends: Vec<usize>,
}

impl Samples {
    #[inline]
    pub fn push(&mut self, sample: Sample) {
        let (first, last) = self.span.unwrap_or((sample.time, sample.time));
        self.span = Some((first.min(sample.time), last.max(sample.time)));
        self.loose.push(sample.fields());
        if self.loose.len() == Block::LEN {
            self.blocks.push(Block::pack(&self.loose));
            self.loose.clear();
        }
    }

    /// Adds a sample with its branch history, the newest branch first.
    #[inline]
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

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Sample> + '_ {
        (0..self.len()).map(|index| {
            let row = index % Block::LEN;
            let block = self.blocks.get(index / Block::LEN);
            Sample::from_fields(block.map_or_else(|| self.loose[row], |block| block.row(row)))
        })
    }

    /// The times of the earliest and the latest sample.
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
            assert_eq!(collect(&samples).iter().collect::<Vec<_>>(), samples);
        }
    }

    #[test]
    fn a_usual_sample_takes_ten_bytes() {
        let sample = |n: u64| [(1 << 50) + n * 250_013, n * 977, n * 3001, 7, 0, 250_000];
        let samples: Vec<_> = (0..512).map(|n| Sample::from_fields(sample(n))).collect();
        assert_eq!(collect(&samples).blocks[0].row_size, 10);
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

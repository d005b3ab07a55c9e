//! Shares of wall-clock time. While four threads run, each sample stands for a quarter of its
//! period.

use rustc_hash::FxHashMap;

use super::{Key, SortKey, View, Weight};

#[derive(Debug, Default)]
pub struct Latency {
    groups: FxHashMap<Key, Weight>,
    whole: Weight,
}

impl Latency {
    /// Each period is divided by the number of threads that ran at its time, as `perf report --latency` does.
    pub fn new(view: &View, parts: &[SortKey], relative: bool) -> Self {
        let keys = view.keys(parts);
        let steps = &view.profile().parallelism;
        let scope = view.scope();
        let mut latency = Self::default();
        for sample in scope.samples().into_iter().flat_map(|samples| samples.iter()) {
            let before = &steps[..steps.partition_point(|&(since, _)| since <= sample.time)];
            let running = before.last().map_or(1, |&(_, threads)| threads.max(1));
            let weight = Weight::one(sample.period / u64::from(running));
            if scope.admits(sample) {
                *latency.groups.entry(keys.of(sample)).or_default() += weight;
            }
            let is_in_whole =
                if relative { scope.admits(sample) } else { scope.is_in_base(sample) };
            if is_in_whole {
                latency.whole += weight;
            }
        }
        latency
    }

    pub fn of(&self, key: Key) -> Weight {
        self.groups.get(&key).copied().unwrap_or_default()
    }

    pub fn share(&self, key: Key) -> f64 {
        self.of(key).percent_of(self.whole)
    }
}

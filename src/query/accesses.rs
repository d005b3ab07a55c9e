//! Sums up memory samples: how long an instruction waited, where its data came from, and which data
//! it was.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Scope, View};
use crate::ingest::DataSymbol;
use crate::model::{Access, FunctionId, Offset, Pid, Time};
use crate::store::SharedSort;

/// A sample that has a memory access.
#[derive(Clone, Copy, Debug)]
pub struct MemorySample {
    pub offset: Offset,
    access: Access,
    pid: Pid,
    time: Time,
}

pub(super) fn by_function(scope: &Scope) -> FxHashMap<FunctionId, Vec<MemorySample>> {
    let mut functions = FxHashMap::<_, Vec<_>>::default();
    let Some(samples) = scope.samples().filter(|samples| samples.has_accesses()) else {
        return functions;
    };
    scope.for_each(|index, sample| {
        let site = scope.profile.sites[sample.site];
        let pid = scope.profile.threads[sample.thread].pid;
        let with_access =
            |access| MemorySample { offset: site.offset, access, pid, time: sample.time };
        functions.entry(site.function).or_default().extend(samples.access(index).map(with_access));
    });
    functions
}

/// A summary of memory samples. Each counts once, whatever its period.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accesses {
    pub samples: u64,
    /// The number of samples that have a latency. AMD's IBS reports one only for a load that missed L1.
    pub timed: u64,
    /// The sum of those latencies.
    latency: u128,
    sources: BTreeMap<String, u64>,
}

impl Accesses {
    pub fn add(&mut self, sample: &MemorySample) {
        self.samples += 1;
        if let Some(latency) = sample.access.latency {
            self.timed += 1;
            self.latency += u128::from(latency);
        }
        if let Some(source) = sample.access.source {
            *self.sources.entry(source.to_string()).or_default() += 1;
        }
    }

    /// The mean of the [timed](Self::timed) samples only.
    pub fn mean_latency(&self) -> Option<f64> {
        (self.timed > 0).then(|| self.latency as f64 / self.timed as f64)
    }

    /// Returns each data source and its number of samples, the most common first.
    pub fn sources(&self) -> Vec<(&str, u64)> {
        let mut sources = Vec::from_iter(self.sources.iter().map(|(name, &n)| (name.as_str(), n)));
        sources.shared_sort_by_key(|&(_, samples)| Reverse(samples));
        sources
    }
}

impl View {
    /// Groups `samples` by the symbol or mapping of their data address, the most sampled first.
    pub fn data_of<'a>(
        &self,
        samples: impl Iterator<Item = &'a MemorySample>,
    ) -> Vec<(DataSymbol, Accesses)> {
        let mut data = BTreeMap::<_, Accesses>::new();
        for sample in samples {
            let Some(address) = sample.access.address else { continue };
            let name = self.recording().name_data(sample.pid, sample.time, address);
            data.entry((name.mapping, name.symbol)).or_default().add(sample);
        }
        let named = |((mapping, symbol), accesses)| (DataSymbol { symbol, mapping }, accesses);
        let mut data: Vec<(_, Accesses)> = data.into_iter().map(named).collect();
        data.shared_sort_by_key(|(_, accesses)| Reverse(accesses.samples));
        data
    }
}

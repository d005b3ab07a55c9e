//! What memory samples say: how long an instruction waited, where its data came from, and which data it was.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Scope, View};
use crate::ingest::DataPlace;
use crate::model::{Access, FunctionId, Offset, Pid, Time};

/// One sample's access.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub offset: Offset,
    access: Access,
    pid: Pid,
    time: Time,
}

pub(super) fn by_function(scope: &Scope) -> FxHashMap<FunctionId, Vec<Touch>> {
    let mut functions = FxHashMap::<_, Vec<_>>::default();
    let Some(samples) = scope.samples().filter(|samples| samples.has_accesses()) else {
        return functions;
    };
    scope.for_each(|index, sample| {
        let (site, pid) =
            (scope.profile.sites[sample.site], scope.profile.threads[sample.thread].pid);
        let touch = |access| Touch { offset: site.offset, access, pid, time: sample.time };
        functions.entry(site.function).or_default().extend(samples.access(index).map(touch));
    });
    functions
}

/// Each sample counts once, whatever its period.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accesses {
    pub samples: u64,
    /// How many of them have a latency, and its sum.
    timed: u64,
    latency: u128,
    sources: BTreeMap<String, u64>,
}

impl Accesses {
    pub fn add(&mut self, touch: &Touch) {
        self.samples += 1;
        if let Some(latency) = touch.access.latency {
            self.timed += 1;
            self.latency += u128::from(latency);
        }
        if let Some(source) = touch.access.source.filter(|source| source.is_known()) {
            *self.sources.entry(source.to_string()).or_default() += 1;
        }
    }

    pub fn mean_latency(&self) -> Option<f64> {
        (self.timed > 0).then(|| self.latency as f64 / self.timed as f64)
    }

    /// Where the data came from and how often, the most usual first.
    pub fn sources(&self) -> Vec<(&str, u64)> {
        let mut sources = Vec::from_iter(self.sources.iter().map(|(name, &n)| (name.as_str(), n)));
        sources.sort_by_key(|&(_, samples)| Reverse(samples));
        sources
    }
}

impl View {
    /// The data that `touches` have addresses of, by symbol or mapping; the most sampled first.
    pub fn data_of<'a>(
        &self,
        touches: impl Iterator<Item = &'a Touch>,
    ) -> Vec<(DataPlace, Accesses)> {
        let mut places = BTreeMap::<_, Accesses>::new();
        for touch in touches {
            let Some(address) = touch.access.address else { continue };
            let place = self.recording().name_data(touch.pid, touch.time, address);
            places.entry((place.mapping, place.symbol)).or_default().add(touch);
        }
        let named = |((mapping, symbol), accesses)| (DataPlace { symbol, mapping }, accesses);
        let mut places: Vec<(_, Accesses)> = places.into_iter().map(named).collect();
        places.sort_by_key(|(_, accesses)| Reverse(accesses.samples));
        places
    }
}

//! The samples that a filter lets through.

use std::ops::{Range, RangeInclusive};

use super::weight_table::add_all;
use super::{Filter, Weight};
use crate::model::{EventId, Profile, Sample, Samples, SiteId, Symbol, ThreadId, Time};
use crate::store::{Id, Table};
use crate::work::parallel;

/// A filter, evaluated in advance for each thread and site of one profile.
pub struct CompiledFilter {
    times: Option<Vec<RangeInclusive<Time>>>,
    cpus: Option<Vec<RangeInclusive<u32>>>,
    threads: Table<ThreadId, bool>,
    /// Whether every thread and CPU passes.
    admits_all_threads_and_cpus: bool,
    /// This is `None` if all code passes, which saves a lookup for each sample.
    sites: Option<Table<SiteId, bool>>,
}

impl CompiledFilter {
    pub fn new(profile: &Profile, filter: &Filter) -> Self {
        let sites = filter.is_on_code().then(|| {
            let admits =
                |(id, symbol): (_, &Symbol)| filter.admits(profile, symbol.object, Some(id));
            let symbols: Table<_, bool> = profile.symbols.iter().map(admits).collect();
            profile.sites.ids().map(|site| symbols[profile.symbol_of(site)]).collect()
        });
        Self {
            admits_all_threads_and_cpus: filter.cpus().is_none()
                && profile.threads.values().all(|it| filter.admits_thread(it)),
            times: filter.times().map(Vec::from),
            cpus: filter.cpus().map(Vec::from),
            threads: profile.threads.values().map(|thread| filter.admits_thread(thread)).collect(),
            sites,
        }
    }
}

/// The samples of one event that pass a filter.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub profile: &'a Profile,
    pub event: Option<EventId>,
    filter: &'a CompiledFilter,
    sites: Option<&'a Table<SiteId, bool>>,
}

impl<'a> Scope<'a> {
    pub fn new(profile: &'a Profile, event: Option<EventId>, filter: &'a CompiledFilter) -> Self {
        Self { profile, event, filter, sites: filter.sites.as_ref() }
    }

    /// Drops the conditions on objects and symbols.
    pub fn of_any_code(self) -> Self {
        Self { sites: None, ..self }
    }

    /// All the event's samples, whether they pass or not.
    pub fn samples(&self) -> Option<&'a Samples> {
        self.event.map(|event| &self.profile.events[event].samples)
    }

    pub(super) fn event_len(&self) -> usize {
        self.samples().map_or(0, Samples::len)
    }

    /// Whether the event has so few samples that a table of `rows` would cost more than they do.
    pub(super) fn has_few_samples_for(&self, rows: usize) -> bool {
        self.event_len() < rows / 64
    }

    /// Whether a sample of the event passes.
    #[inline]
    pub fn admits(&self, sample: Sample) -> bool {
        self.is_in_base(sample) && self.admits_thread_and_site(sample)
    }

    /// Calls `visit` with each sample that passes, and its index among the event's samples.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(usize, Sample)) {
        let Some(samples) = self.samples() else { return };
        samples.for_each(
            #[inline(always)]
            |index, sample| {
                if self.admits(sample) {
                    visit(index, sample);
                }
            },
        );
    }

    /// Passes the `key` and the period of each admitted sample at `indices` to `add`, a batch at a
    /// time. Returns the weight of the samples that are in the base.
    #[inline]
    pub(super) fn weigh<K: Copy + Default>(
        &self,
        indices: Range<usize>,
        key: impl Fn(usize, Sample) -> K,
        mut add: impl FnMut(&[K], &[u64]),
    ) -> Weight {
        const BATCH: usize = 512;
        let mut keys = [K::default(); BATCH];
        let mut periods = [0; BATCH];
        let mut base = Weight::default();
        let Some(samples) = self.samples() else { return base };
        for start in indices.clone().step_by(BATCH) {
            let batch = start..indices.end.min(start + BATCH);
            let mut len = 0;
            if self.admits_all(samples, batch.clone()) {
                len = batch.len();
                samples.for_each_among(batch, |index, sample| {
                    let slot = (index - start) % BATCH;
                    keys[slot] = key(index, sample);
                    periods[slot] = sample.period;
                });
                base += periods[..len].iter().copied().map(Weight::one).sum();
            } else {
                samples.for_each_among(
                    batch,
                    #[inline(always)]
                    |index, sample| {
                        if self.is_in_base(sample) {
                            base += Weight::one(sample.period);
                            keys[len] = key(index, sample);
                            periods[len] = sample.period;
                            len += usize::from(self.admits_thread_and_site(sample));
                        }
                    },
                );
            }
            add(&keys[..len], &periods[..len]);
        }
        base
    }

    /// Runs [`Self::weigh`] on all cores, each of which adds to a table of `len` weights. Returns
    /// the sum of those tables, and the weight of the base.
    #[inline]
    pub(super) fn sum_into_table<K: Copy + Default, I: Id + Send>(
        &self,
        len: usize,
        key: impl Fn(usize, Sample) -> K + Sync,
        add: impl Fn(&mut Table<I, Weight>, &[K], &[u64]) + Sync,
    ) -> (Table<I, Weight>, Weight) {
        let weigh = |share| {
            let mut sums = Table::filled(Weight::default(), len);
            let base = self.weigh(share, &key, |keys, periods| add(&mut sums, keys, periods));
            (sums, base)
        };
        parallel::fold(self.event_len(), len, weigh, |(sums, base), (more, more_base)| {
            add_all(sums, &more);
            *base += more_base;
        })
    }

    /// Whether all the samples at `indices` are known to pass, without a look at each.
    fn admits_all(&self, samples: &Samples, indices: Range<usize>) -> bool {
        let holds_all = |ranges: &[RangeInclusive<Time>]| {
            let (first, last) = samples.time_bounds(indices);
            ranges.iter().any(|range| range.contains(&first) && range.contains(&last))
        };
        self.filter.admits_all_threads_and_cpus
            && self.sites.is_none()
            && self.filter.times.as_deref().is_none_or(holds_all)
    }

    /// As in perf, a time or CPU filter takes samples out of the recording, and what is left is the
    /// *base*. The other filters only hide samples, and percentages are shares of the base by
    /// default.
    #[inline(always)]
    pub(super) fn is_in_base(&self, sample: Sample) -> bool {
        let on_cpu = |ranges| sample.cpu.is_some_and(|cpu| any_contains(ranges, cpu));
        self.filter.times.as_deref().is_none_or(|ranges| any_contains(ranges, sample.time))
            && self.filter.cpus.as_deref().is_none_or(on_cpu)
    }

    #[inline(always)]
    fn admits_thread_and_site(&self, sample: Sample) -> bool {
        self.filter.threads[sample.thread] && self.sites.is_none_or(|sites| sites[sample.site])
    }
}

pub(super) fn any_contains<T: PartialOrd>(ranges: &[RangeInclusive<T>], value: T) -> bool {
    ranges.iter().any(|range| range.contains(&value))
}

//! The samples that a filter lets through.

use std::ops::{Range, RangeInclusive};

use super::{Filter, Weight};
use crate::model::{EventId, Profile, Sample, Samples, SiteId, Symbol, ThreadId, Time};
use crate::store::Table;

/// A filter, worked out for the threads and the sites of one profile.
pub struct Sieve {
    times: Option<Vec<RangeInclusive<Time>>>,
    cpus: Option<Vec<RangeInclusive<u32>>>,
    threads: Table<ThreadId, bool>,
    /// Whether all threads and CPUs pass.
    admits_any_owner: bool,
    /// `None` when all code passes, which spares a lookup for each sample.
    sites: Option<Table<SiteId, bool>>,
}

impl Sieve {
    pub fn new(profile: &Profile, filter: &Filter) -> Self {
        let sites = filter.is_on_code().then(|| {
            let admits =
                |(id, symbol): (_, &Symbol)| filter.admits(profile, symbol.object, Some(id));
            let symbols: Table<_, bool> = profile.symbols.iter().map(admits).collect();
            profile.sites.ids().map(|site| symbols[profile.symbol_of(site)]).collect()
        });
        Self {
            admits_any_owner: filter.cpus().is_none()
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
    sieve: &'a Sieve,
    sites: Option<&'a Table<SiteId, bool>>,
}

impl<'a> Scope<'a> {
    pub fn new(profile: &'a Profile, event: Option<EventId>, sieve: &'a Sieve) -> Self {
        Self { profile, event, sieve, sites: sieve.sites.as_ref() }
    }

    /// Without the conditions on objects and symbols.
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
    pub(super) fn is_few_among(&self, rows: usize) -> bool {
        self.event_len() < rows / 64
    }

    /// Whether a sample of the event passes.
    #[inline]
    pub fn admits(&self, sample: Sample) -> bool {
        self.is_in_base(sample) && self.admits_owner(sample)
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

    /// Gives `add` the keys and the periods of those of these samples that pass, many at a time, and
    /// returns the weight of those in the base.
    #[inline]
    pub(super) fn weigh<K: Copy + Default>(
        &self,
        indices: Range<usize>,
        key: impl Fn(usize, Sample) -> K,
        mut add: impl FnMut(&[K], &[u64]),
    ) -> Weight {
        const BATCH: usize = 512;
        let (mut keys, mut periods, mut base) =
            ([K::default(); BATCH], [0; BATCH], Weight::default());
        let Some(samples) = self.samples() else { return base };
        for start in indices.clone().step_by(BATCH) {
            let (batch, mut len) = (start..indices.end.min(start + BATCH), 0);
            if self.admits_all(samples, batch.clone()) {
                len = batch.len();
                samples.for_each_among(batch, |index, sample| {
                    let at = (index - start) % BATCH;
                    (keys[at], periods[at]) = (key(index, sample), sample.period);
                });
                base += periods[..len].iter().copied().map(Weight::one).sum();
            } else {
                samples.for_each_among(
                    batch,
                    #[inline(always)]
                    |index, sample| {
                        if self.is_in_base(sample) {
                            base += Weight::one(sample.period);
                            (keys[len], periods[len]) = (key(index, sample), sample.period);
                            len += usize::from(self.admits_owner(sample));
                        }
                    },
                );
            }
            add(&keys[..len], &periods[..len]);
        }
        base
    }

    /// Whether it is quick to tell that all these samples pass.
    fn admits_all(&self, samples: &Samples, indices: Range<usize>) -> bool {
        let holds_all = |ranges: &[RangeInclusive<Time>]| {
            let (first, last) = samples.time_bounds(indices);
            ranges.iter().any(|range| range.contains(&first) && range.contains(&last))
        };
        self.sieve.admits_any_owner
            && self.sites.is_none()
            && self.sieve.times.as_deref().is_none_or(holds_all)
    }

    /// As in perf, a time or CPU filter takes samples out of the recording, while the other
    /// filters only hide them: percentages are by default shares of the base.
    #[inline(always)]
    pub(super) fn is_in_base(&self, sample: Sample) -> bool {
        let on_cpu = |ranges| sample.cpu.is_some_and(|cpu| any_holds(ranges, cpu));
        self.sieve.times.as_deref().is_none_or(|ranges| any_holds(ranges, sample.time))
            && self.sieve.cpus.as_deref().is_none_or(on_cpu)
    }

    #[inline(always)]
    fn admits_owner(&self, sample: Sample) -> bool {
        self.sieve.threads[sample.thread] && self.sites.is_none_or(|sites| sites[sample.site])
    }
}

pub(super) fn any_holds<T: PartialOrd>(ranges: &[RangeInclusive<T>], value: T) -> bool {
    ranges.iter().any(|range| range.contains(&value))
}

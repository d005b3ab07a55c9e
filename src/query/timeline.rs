//! Counts the samples of each thread over time.

use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use super::groups::ThreadNames;
use super::scope::any_contains;
use super::{Scope, Weight};
use crate::model::{FunctionId, Profile, SiteId, SymbolId, ThreadId, Time};
use crate::store::{SharedSort, Table};

/// Samples counted in equal slices of time.
#[derive(Debug)]
pub struct Timeline {
    pub slices: Slices,
    /// The samples of all threads.
    pub all: Track,
    /// The samples of the symbol that was asked for.
    pub symbol: Track,
    /// The track of each thread, the busiest first.
    pub threads: Vec<(ThreadId, Track)>,
    /// The number of code loads in each slice, for the processes of `threads`.
    pub loads: Vec<u64>,
}

#[derive(Clone, Debug)]
pub struct Track {
    pub total: Weight,
    pub slices: Vec<Weight>,
}

/// Divides a span of time into `count` slices, without overlaps or gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slices {
    pub first: Time,
    pub last: Time,
    pub count: usize,
}

impl Slices {
    fn length(self) -> u64 {
        ((self.last.0 - self.first.0) / self.count as u64).saturating_add(1)
    }

    pub fn holding(self, time: Time) -> Option<usize> {
        let inside = (self.first..=self.last).contains(&time);
        inside.then(|| (((time.0 - self.first.0) / self.length()) as usize).min(self.count - 1))
    }

    /// The times in the slices `from..=to`.
    pub fn times(self, from: usize, to: usize) -> RangeInclusive<Time> {
        let start = |n: usize| self.first.0.saturating_add(self.length().saturating_mul(n as u64));
        Time(start(from))..=Time(start(to + 1) - 1)
    }
}

/// The times of the first and the last sample of any event.
pub fn time_span(profile: &Profile) -> (Time, Time) {
    let spans = profile.events.values().filter_map(|event| event.samples.span());
    spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}

impl Timeline {
    /// If `totals_within` is given, only the samples at those times count towards a track's total.
    pub fn new(
        scope: &Scope,
        span: (Time, Time),
        totals_within: Option<&[RangeInclusive<Time>]>,
        count: usize,
        symbol: Option<SymbolId>,
    ) -> Self {
        let profile = scope.profile;
        let slices = Slices { first: span.0, last: span.1, count: count.max(1) };
        let empty =
            Track { total: Weight::default(), slices: vec![Weight::default(); slices.count] };
        let mut all = empty.clone();
        let mut of_symbol = empty.clone();
        let mut tracks: Table<ThreadId, Option<Track>> = Table::filled(None, profile.threads.len());
        let names = ThreadNames::new(profile);
        let shown_as: Table<ThreadId, ThreadId> =
            profile.threads.values().map(|t| names.of_thread[&(t.pid, t.tid)]).collect();
        let is_of_symbol: Table<FunctionId, _> =
            profile.functions.values().map(|it| Some(it.symbol) == symbol).collect();
        let in_symbol: Table<SiteId, _> =
            profile.sites.values().map(|it| is_of_symbol[it.function]).collect();
        let counts = |time| totals_within.is_none_or(|ranges| any_contains(ranges, time));
        scope.weigh(
            0..scope.event_len(),
            |_, it| (it.time, it.thread, it.site),
            |mut samples, mut periods| {
                // Neighbouring samples mostly share a thread and a slice, and such a run is added
                // at once.
                while let Some(&(time, thread, _)) = samples.first() {
                    let slice = slices.holding(time);
                    let is_counted = counts(time);
                    let times = slice.map_or(time..=time, |slice| slices.times(slice, slice));
                    let is_in_run = |it: &&(Time, ThreadId, _)| {
                        it.1 == thread
                            && times.contains(&it.0)
                            && it.0 <= slices.last
                            && counts(it.0) == is_counted
                    };
                    let len = 1 + samples[1..].iter().take_while(is_in_run).count();
                    let run = samples
                        .split_off(..len)
                        .into_iter()
                        .flatten()
                        .zip(periods.split_off(..len).into_iter().flatten());
                    let Some(slice) = slice else { continue };
                    let mut weight = Weight::default();
                    let mut own = Weight::default();
                    for (&(.., site), &period) in run {
                        weight += Weight::one(period);
                        own +=
                            if in_symbol[site] { Weight::one(period) } else { Weight::default() };
                    }
                    tracks[shown_as[thread]]
                        .get_or_insert_with(|| empty.clone())
                        .add(slice, weight, is_counted);
                    of_symbol.add(slice, own, is_counted);
                }
            },
        );
        let mut threads: Vec<_> =
            tracks.ids().filter_map(|id| Some((id, tracks[id].take()?))).collect();
        for (_, track) in &threads {
            all.total += track.total;
            all.slices.iter_mut().zip(&track.slices).for_each(|(sum, &weight)| *sum += weight);
        }
        threads.shared_sort_by_key(|(_, track)| {
            std::cmp::Reverse(track.slices.iter().copied().sum::<Weight>())
        });

        let shown: FxHashSet<_> = threads.iter().map(|&(id, _)| profile.threads[id].pid).collect();
        let mut loads = vec![0; slices.count];
        for load in profile.code_loads.iter().filter(|load| shown.contains(&load.pid)) {
            if let Some(slice) = slices.holding(load.time) {
                loads[slice] += 1;
            }
        }
        Self { slices, all, symbol: of_symbol, threads, loads }
    }
}

impl Track {
    fn add(&mut self, slice: usize, weight: Weight, is_in_total: bool) {
        if is_in_total {
            self.total += weight;
        }
        self.slices[slice] += weight;
    }
}

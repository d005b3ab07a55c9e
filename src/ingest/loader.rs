//! Takes records a batch at a time, and makes a snapshot of all that it has taken.

use std::sync::Arc;

use anyhow::ensure;
use rustc_hash::FxHashSet;

use super::Request;
use super::chains::{Chains, Skips};
use super::lookup::{Completeness, Recording, diagnose, distinguish};
use super::owners::{AddressMap, Interval, Mapper, Needs, SampleClock, Threads};
use super::samples::{Functions, Intake, Reader, Sites, Survey, Unplaced};
use crate::files::Finder;
use crate::isa;
use crate::model::{Diagnostic, EventId, Header, Machine, Profile, Time};
use crate::perf::{self, Metadata, Record};
use crate::store::Table;
use crate::work::parallel;

/// Each record is [surveyed](Self::survey) first. A sample is [taken](Self::take) later, once the
/// records that were made before it have been surveyed, since finding its callers may need them.
pub struct Loader {
    request: Request,
    /// What messages call the input.
    pub name: String,
    pub metadata: Metadata,
    /// What is wrong with the input.
    pub damage: Vec<Diagnostic>,
    pub survey: Survey,
    mapper: Mapper,
    /// `None` if more has been read since it was made.
    map: Option<Arc<AddressMap>>,
    /// One for each piece of the input.
    intakes: Vec<Intake>,
    functions: Functions,
    /// The samples before this time are dropped.
    pub start: Option<Time>,
    /// How many changes and loads were left when some were last forgotten.
    remembered: usize,
}

pub fn header(metadata: &Metadata) -> Header {
    Header {
        machine: machine(metadata),
        cpuid: metadata.features.cpuid(),
        fields: perf::describe(metadata),
    }
}

fn machine(metadata: &Metadata) -> Option<Machine> {
    isa::machine_named(&metadata.features.arch()?, metadata.endian())
}

impl Loader {
    pub fn new(request: &Request, name: String, metadata: Metadata, finder: Arc<Finder>) -> Self {
        let mut survey = Survey::default();
        survey.switches = request.latency.then(Vec::new);
        let (damage, map, intakes, functions, start, remembered) = Default::default();
        let (request, mapper) = (request.clone(), Mapper::new(finder, request.mangled));
        Self {
            request,
            name,
            metadata,
            damage,
            survey,
            mapper,
            map,
            intakes,
            functions,
            start,
            remembered,
        }
    }

    #[inline(always)]
    pub fn survey(&mut self, record: &Record) {
        self.survey.add(record, &mut self.metadata);
        self.map = None;
    }

    /// Reads what the JITs have added to their files, and looks for new files.
    pub fn look_again(&mut self) {
        self.map = None;
    }

    /// What it takes to make a map, in changes and loads.
    pub fn map_size(&self) -> usize {
        self.survey.changes.len() + self.mapper.jit_files.loads()
    }

    fn clock(&self) -> SampleClock {
        let Interval { first, last } = self.survey.span;
        SampleClock::new(
            &self.metadata,
            (first <= last).then_some((first, last)),
            self.survey.time_conversion,
        )
    }

    fn map(&mut self) -> Arc<AddressMap> {
        if let Some(map) = &self.map {
            return map.clone();
        }
        self.survey.settle();
        self.mapper.jit_files.read_on();
        let (survey, metadata, clock) = (&self.survey, &self.metadata, self.clock());
        let map =
            self.mapper.map(&survey.changes, &survey.sampled, metadata, machine(metadata), &clock);
        self.map.insert(map.into()).clone()
    }

    /// Whether what a sample means depends on other records that only one intake would see.
    pub fn needs_samples_in_order(&self) -> bool {
        !self.survey.deferred_chains.is_empty()
            || self.metadata.events.all.values().any(|event| event.attr.reads_counters())
    }

    fn wants_stacks(&self) -> bool {
        self.request.stacks || self.request.branches && self.metadata.events.have_branch_records()
    }

    /// Whether samples can be taken without knowing what was mapped, as far as the survey has seen.
    pub fn needs_no_map(&self) -> bool {
        let events = &self.metadata.events;
        let has_plain_chains = machine(&self.metadata).is_some_and(Chains::need_no_code)
            && !events.all.values().any(|event| event.attr.has_machine_state());
        events.are_timed()
            && !self.survey.lacks_modes
            && !self.needs_samples_in_order()
            && (has_plain_chains || !self.wants_stacks())
    }

    pub fn drop_samples(&mut self) {
        self.intakes.clear();
    }

    /// Gets at least `count` intakes ready for samples.
    fn prepare(&mut self, count: usize, map: &AddressMap) {
        let (has_stacks, request, metadata) = (self.wants_stacks(), &self.request, &self.metadata);
        self.intakes.resize_with(count.max(self.intakes.len()), || {
            let chains = has_stacks.then(|| {
                let machine = map.binaries.machine.or_else(|| map.machine_of_first_file());
                Chains::of(machine, metadata.features.branch_stack_depth())
            });
            Intake::new(chains, request.max_stack.map_or(usize::MAX, |most| most.saturating_sub(1)))
        });
        let mut deferred = self.survey.deferred_chains.drain(..);
        for chains in self.intakes.iter_mut().filter_map(|intake| intake.chains.as_mut()) {
            deferred.by_ref().for_each(|(cookie, words)| chains.defer(cookie, words));
            chains.forget_sites();
        }
    }

    /// Takes the samples that `feed` gives to the reader.
    pub fn take<R>(&mut self, feed: impl FnOnce(&mut Reader) -> R) -> R {
        let map = self.map();
        self.prepare(1, &map);
        self.intakes[0].take(&self.metadata.events, &map, parallel::cores() > 1, feed)
    }

    /// As [`Self::take`], for pieces that follow each other in the input. If the loader
    /// [needs no map](Self::needs_no_map), that may be before they are surveyed.
    pub fn take_each<P: Send, R: Send>(
        &mut self,
        pieces: &mut [P],
        feed: impl Fn(&mut P, &mut Reader) -> R + Sync,
    ) -> Vec<R> {
        let (finder, machine) =
            (self.mapper.catalogue.binaries.finder.clone(), machine(&self.metadata));
        let map = if self.needs_no_map() {
            AddressMap::empty(finder, machine, false).into()
        } else {
            self.map()
        };
        self.prepare(pieces.len(), &map);
        let spare_core = parallel::cores() >= 2 * pieces.len();
        parallel::each(self.intakes.iter_mut().zip(pieces), |(intake, piece)| {
            intake.take(&self.metadata.events, &map, spare_core, |reader| feed(piece, reader))
        })
    }

    /// Says that no sample to come has one of these `cookies`.
    pub fn forget_deferred(&mut self, cookies: &[u64]) {
        for chains in self.intakes.iter_mut().filter_map(|intake| intake.chains.as_mut()) {
            cookies.iter().for_each(|&cookie| chains.forget_deferred(cookie));
        }
    }

    /// A snapshot of the samples that `feed` gives, which are then forgotten. A record that has not
    /// been surveyed yet may tell more about their callers.
    pub fn preview(
        &mut self,
        feed: impl FnOnce(&mut Reader) -> anyhow::Result<()>,
        completeness: Completeness,
    ) -> anyhow::Result<Recording> {
        let deferred = self.survey.deferred_chains.clone();
        let preview = self.take(feed).and_then(|()| self.snapshot(completeness));
        self.drop_samples();
        self.survey.deferred_chains = deferred;
        preview
    }

    /// After a whole one, there can be no other.
    pub fn snapshot(&mut self, completeness: Completeness) -> anyhow::Result<Recording> {
        let is_last = completeness == Completeness::Whole;
        ensure!(
            !self.metadata.events.all.is_empty(),
            "{} ends before it names any event; record again",
            self.name
        );
        let (mut intakes, start) = (std::mem::take(&mut self.intakes), self.start);
        let gather = || {
            Unplaced::new(parallel::each(&mut intakes, |intake| {
                start.inspect(|&start| intake.retain_from(start));
                if is_last { intake.drain() } else { intake.to_taken() }
            }))
        };
        let ((map, unplaced), clock) = (parallel::join(|| self.map(), gather), self.clock());
        self.intakes = intakes;

        self.functions.begin(self.start.is_some());
        let mut sites = Sites::new(&map, std::mem::take(&mut self.functions));
        sites.addresses = self.request.addresses.then(Table::default);
        let (events, mut threads) = (&self.metadata.events, Threads::new(&self.survey.changes));
        // Whoever wants addresses, or so many callers, wants the chains as they were recorded.
        let mut skips = Skips::new(
            map.binaries
                .machine
                .filter(|_| !self.request.addresses && self.request.max_stack.is_none()),
        );
        let (samples, stacks) = unplaced.place(events, &mut sites, &mut threads, &mut skips);
        let (threads, addresses) = (threads.table, sites.addresses.take().unwrap_or_default());
        let Sites { functions, table: sites, .. } = sites;
        let (names, origins) = if is_last {
            functions.into_profile()
        } else {
            self.functions = functions;
            self.functions.to_profile()
        };

        let sampled = Vec::from_iter(samples.ids().filter(|&id| !samples[id].is_empty()));
        let losses = self.survey.losses(self.start.unwrap_or_default());
        let mut diagnostics = self.damage.clone();
        diagnostics
            .extend(losses.diagnostics(samples.values().map(|samples| samples.len() as u64).sum()));
        diagnostics.extend(events.caveats(&sampled));
        // Cuts are counted since the beginning, which is no number for a window.
        let chains = self.intakes.iter().filter_map(|intake| intake.chains.as_ref());
        let cuts = Chains::diagnostics(chains, &map).into_iter();
        diagnostics
            .extend(cuts.map(|cut| if self.start.is_some() { cut.affecting(0) } else { cut }));
        diagnostics.extend(skips.diagnostics(&map));
        let mut code_loads = map.jits.code_loads(&map.images);
        code_loads.retain(|load| self.start.is_none_or(|start| load.time >= start));

        let (mut shown, mut ids) = (Table::default(), Table::<EventId, _>::default());
        let has_others = events.all.values().any(|event| !event.attr.is_dummy());
        for (event, samples) in events.all.values().zip(Vec::from(samples)) {
            let is_shown = !(event.attr.is_dummy() && samples.is_empty() && has_others);
            ids.push(is_shown.then(|| shown.push(event.with(samples))));
        }
        let counts = self.survey.thread_counts.iter();
        let mut profile = Profile {
            header: header(&self.metadata),
            events: shown,
            sites: sites.rows,
            addresses: addresses.values().map(|seen| seen.0).collect(),
            stacks,
            threads,
            code_loads,
            lost: losses.samples(),
            thread_counts: counts
                .filter_map(|&(pid, tid, event, count)| Some((pid, tid, ids[event]?, count)))
                .collect(),
            parallelism: self.survey.parallelism(),
            diagnostics,
            ..names
        };
        distinguish(&mut profile, &origins, &map);
        diagnose(&mut profile, &origins, &map, &clock);
        // Until its first sample, a pipe may not have said which machine it is from.
        if self.survey.span == Interval::NEVER && self.survey.sampled.is_empty() {
            self.drop_samples();
        }
        let mut recording = Recording::new(profile, map, origins);
        recording.viewpoints = addresses.values().map(|seen| seen.1).collect();
        recording.completeness = completeness;
        Ok(recording)
    }

    /// Forgets the mappings, threads and code that were gone by the start. That waits until they
    /// have grown by a part, so that it costs little.
    pub fn forget_past(&mut self) {
        /// A sample may come a little after its thread's exit.
        const MARGIN: u64 = 100_000_000;
        let Some(start) =
            self.start.filter(|_| self.map_size() > self.remembered + self.remembered / 8)
        else {
            return;
        };
        let map = self.map();
        let needs = Needs::new(&self.survey.changes, &map, Time(start.0.saturating_sub(MARGIN)));
        let processes =
            FxHashSet::from_iter(needs.images.keys().map(|&image| map.images.all[image].pid));
        self.mapper.forget_code(&map, &needs);
        self.survey.retain(&needs, &processes);
        (self.map, self.remembered) = (None, self.map_size());
    }
}

//! Holds all that has been read from one input, and makes snapshots of it.

use std::sync::Arc;

use anyhow::ensure;
use rustc_hash::FxHashSet;

use super::Request;
use super::chains::{Chains, Skips};
use super::lookup::{Completeness, Recording, diagnose, distinguish};
use super::owners::{AddressMap, Interval, Mapper, Needs, SampleClock, SpaceAtTime, Threads};
use super::samples::{FirstPass, Functions, MergedShards, Origins, SampleParser, Shard, Sites};
use crate::files::Finder;
use crate::isa;
use crate::model::{Diagnostic, EventId, Header, Machine, Profile, Samples, SiteId, Time};
use crate::perf::{self, Metadata, Record};
use crate::store::Table;
use crate::work::parallel;

/// Each record is [scanned](Self::scan) first. A sample is [read](Self::read) later, once all older
/// records have been scanned, since finding its callers may need their mappings.
pub struct Loader {
    request: Request,
    /// The input's name in messages.
    pub name: String,
    pub metadata: Metadata,
    /// The damage that was found in the input.
    pub damage: Vec<Diagnostic>,
    pub first_pass: FirstPass,
    mapper: Mapper,
    /// The cached address map. It is dropped when another record is scanned.
    map: Option<Arc<AddressMap>>,
    /// Has a shard for each chunk of the input.
    shards: Vec<Shard>,
    functions: Functions,
    /// In a live view, the samples before this time are dropped.
    pub window_start: Option<Time>,
    /// The [`Self::map_size`] after the last [`Self::forget_past`].
    kept_map_size: usize,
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
        let mut first_pass = FirstPass::default();
        first_pass.switches = request.latency.then(Vec::new);
        Self {
            request: request.clone(),
            name,
            metadata,
            damage: Vec::new(),
            first_pass,
            mapper: Mapper::new(finder, request.mangled),
            map: None,
            shards: Vec::new(),
            functions: Functions::default(),
            window_start: None,
            kept_map_size: 0,
        }
    }

    /// Passes a record to the first pass.
    #[inline(always)]
    pub fn scan(&mut self, record: &Record) {
        self.first_pass.add(record, &mut self.metadata);
        self.map = None;
    }

    /// Drops the cached map. The next one reads what the JITs have added to their files, and looks
    /// for new files.
    pub fn invalidate_map(&mut self) {
        self.map = None;
    }

    /// Returns the number of changes and code loads, which is what building a map costs.
    pub fn map_size(&self) -> usize {
        self.first_pass.changes.len() + self.mapper.jit_files.loads()
    }

    fn clock(&self) -> SampleClock {
        let Interval { first, last } = self.first_pass.span;
        SampleClock::new(
            &self.metadata,
            (first <= last).then_some((first, last)),
            self.first_pass.time_conversion,
        )
    }

    fn map(&mut self) -> Arc<AddressMap> {
        if let Some(map) = &self.map {
            return map.clone();
        }
        self.first_pass.finish();
        self.mapper.jit_files.read_on();
        let first_pass = &self.first_pass;
        let metadata = &self.metadata;
        let clock = self.clock();
        let map = self.mapper.map(
            &first_pass.changes,
            &first_pass.sample_counts,
            metadata,
            machine(metadata),
            &clock,
        );
        self.map.insert(map.into()).clone()
    }

    /// Whether samples depend on earlier records of another chunk, so that one shard must read them
    /// all.
    pub fn needs_samples_in_order(&self) -> bool {
        !self.first_pass.deferred_chains.is_empty()
            || self.metadata.events.all.values().any(|event| event.attr.reads_counters())
    }

    fn wants_stacks(&self) -> bool {
        self.request.stacks || self.request.branches && self.metadata.events.have_branch_records()
    }

    /// Whether samples can be read without knowing the mappings, as far as the first pass has seen.
    pub fn can_read_without_map(&self) -> bool {
        let events = &self.metadata.events;
        let has_plain_chains = machine(&self.metadata).is_some_and(Chains::need_no_code)
            && !events.all.values().any(|event| event.attr.has_machine_state());
        events.are_timed()
            && !self.first_pass.lacks_modes
            && !self.needs_samples_in_order()
            && (has_plain_chains || !self.wants_stacks())
    }

    pub fn drop_samples(&mut self) {
        self.shards.clear();
    }

    /// Makes sure that there are `count` shards, and gets them ready for a new map.
    fn prepare(&mut self, count: usize, map: &AddressMap) {
        let has_stacks = self.wants_stacks();
        let request = &self.request;
        let metadata = &self.metadata;
        self.shards.resize_with(count.max(self.shards.len()), || {
            let chains = has_stacks.then(|| {
                let machine = map.binaries.machine.or_else(|| map.machine_of_first_file());
                Chains::of(machine, metadata.features.branch_stack_depth())
            });
            Shard::new(chains, request.max_stack.map_or(usize::MAX, |max| max.saturating_sub(1)))
        });
        let mut deferred = self.first_pass.deferred_chains.drain(..);
        for chains in self.shards.iter_mut().filter_map(|shard| shard.chains.as_mut()) {
            deferred.by_ref().for_each(|(cookie, words)| chains.defer(cookie, words));
            chains.forget_sites();
        }
    }

    /// Stores the samples that `feed` passes to the parser.
    pub fn read<R>(&mut self, feed: impl FnOnce(&mut SampleParser) -> R) -> R {
        let map = self.map();
        self.prepare(1, &map);
        self.shards[0].read(&self.metadata.events, &map, parallel::cores(), feed)
    }

    /// Like [`Self::read`], with a thread and a shard for each of the `chunks`, which are in file
    /// order. If the loader [can read without a map](Self::can_read_without_map), the chunks need
    /// not have been scanned yet.
    pub fn read_chunks<C: Send, R: Send>(
        &mut self,
        chunks: &mut [C],
        feed: impl Fn(&mut C, &mut SampleParser) -> anyhow::Result<R> + Sync,
    ) -> anyhow::Result<Vec<R>> {
        let map = if self.can_read_without_map() {
            let finder = self.mapper.catalogue.binaries.finder.clone();
            AddressMap::empty(finder, machine(&self.metadata), false).into()
        } else {
            self.map()
        };
        self.prepare(chunks.len(), &map);
        let cores = parallel::cores() / chunks.len();
        let results = parallel::each(self.shards.iter_mut().zip(chunks), |(shard, chunk)| {
            shard.read(&self.metadata.events, &map, cores, |parser| feed(chunk, parser))
        });
        results.into_iter().collect()
    }

    /// Frees the deferred call chains with these `cookies`, which no later sample refers to.
    pub fn forget_deferred(&mut self, cookies: &[u64]) {
        for chains in self.shards.iter_mut().filter_map(|shard| shard.chains.as_mut()) {
            cookies.iter().for_each(|&cookie| chains.forget_deferred(cookie));
        }
    }

    /// Makes a snapshot of the samples that `feed` passes, and then drops them. They are read again
    /// later, when more is known about their callers.
    pub fn preview(
        &mut self,
        feed: impl FnOnce(&mut SampleParser) -> anyhow::Result<()>,
        completeness: Completeness,
    ) -> anyhow::Result<Recording> {
        let deferred = self.first_pass.deferred_chains.clone();
        let preview = self.read(feed).and_then(|()| self.snapshot(completeness));
        self.drop_samples();
        self.first_pass.deferred_chains = deferred;
        preview
    }

    /// Makes a recording of the samples read so far. After a whole one, the loader is used up.
    pub fn snapshot(&mut self, completeness: Completeness) -> anyhow::Result<Recording> {
        ensure!(
            !self.metadata.events.all.is_empty(),
            "{} ends before it names any event; record again",
            self.name
        );
        let mut resolved = self.resolve(completeness);
        self.add_diagnostics(&mut resolved);
        // Before its first sample, a pipe may not have said which machine it is from. The shards
        // depend on that, so they are made anew.
        if self.first_pass.span == Interval::NEVER && self.first_pass.sample_counts.is_empty() {
            self.drop_samples();
        }
        Ok(self.assemble(resolved, completeness))
    }

    /// Gives each sample its site, stack and thread.
    fn resolve(&mut self, completeness: Completeness) -> Resolved {
        let is_last = completeness == Completeness::Whole;
        let window_start = self.window_start;
        let mut shards = std::mem::take(&mut self.shards);
        let tables_of = |shard: &mut Shard| {
            if let Some(start) = window_start {
                shard.retain_from(start);
            }
            if is_last { shard.take_tables() } else { shard.copy_tables() }
        };
        let merge = || MergedShards::new(parallel::each(&mut shards, tables_of));
        let (map, merged) = parallel::join(|| self.map(), merge);
        self.shards = shards;

        if window_start.is_some() {
            self.functions.recycle_ids();
        }
        self.functions.begin_snapshot();
        let mut sites = Sites::new(&map, std::mem::take(&mut self.functions));
        sites.addresses = self.request.addresses.then(Table::default);
        let mut threads = Threads::new(&self.first_pass.changes);
        // `script` and `--max-stack` show the chains as they were recorded, without added frames.
        let keeps_chains = self.request.addresses || self.request.max_stack.is_some();
        let mut skips = Skips::new(if keeps_chains { None } else { map.binaries.machine });
        let (samples, stacks) =
            merged.resolve(&self.metadata.events, &mut sites, &mut threads, &mut skips);

        let Sites { functions, table: sites, addresses, .. } = sites;
        let (profile, origins) = if is_last {
            functions.into_profile(&map)
        } else {
            self.functions = functions;
            self.functions.copy_profile(&map)
        };
        let (addresses, viewpoints): (Vec<_>, Vec<_>) =
            Vec::from(addresses.unwrap_or_default()).into_iter().unzip();
        let profile = Profile {
            sites: sites.rows,
            addresses: addresses.into(),
            stacks,
            threads: threads.table,
            ..profile
        };
        Resolved { profile, samples, origins, viewpoints: viewpoints.into(), skips, map }
    }

    /// Reports what is wrong with the input, its samples and its call chains.
    fn add_diagnostics(&self, Resolved { profile, samples, skips, map, .. }: &mut Resolved) {
        let losses = self.first_pass.losses(self.window_start.unwrap_or(Time::MIN));
        profile.lost = losses.samples();
        let diagnostics = &mut profile.diagnostics;
        diagnostics.extend(self.damage.iter().cloned());
        diagnostics.extend(losses.diagnostics(samples.values().map(|it| it.len() as u64).sum()));
        let sampled = Vec::from_iter(samples.ids().filter(|&id| !samples[id].is_empty()));
        diagnostics.extend(self.metadata.events.caveats(&sampled));
        let chains = self.shards.iter().filter_map(|shard| shard.chains.as_ref());
        for cut in Chains::diagnostics(chains, map) {
            // Cut chains are counted from the start of the recording, so a window has no count.
            diagnostics.push(if self.window_start.is_some() { cut.affecting(0) } else { cut });
        }
        diagnostics.extend(skips.diagnostics(map));
    }

    /// Completes the profile with its events and with what the first pass has collected.
    fn assemble(&mut self, resolved: Resolved, completeness: Completeness) -> Recording {
        let Resolved { mut profile, samples, origins, viewpoints, map, .. } = resolved;
        let events = &self.metadata.events.all;
        // perf's dummy event only receives mappings. It is left out, which changes the later ids.
        let has_real_event = events.values().any(|event| !event.attr.is_dummy());
        let mut new_ids = Table::<EventId, _>::default();
        for (event, samples) in events.values().zip(Vec::from(samples)) {
            let is_shown = !(event.attr.is_dummy() && samples.is_empty() && has_real_event);
            new_ids.push(is_shown.then(|| profile.events.push(event.with(samples))));
        }
        profile.thread_counts = (self.first_pass.thread_counts.iter())
            .filter_map(|&(pid, tid, event, count)| Some((pid, tid, new_ids[event]?, count)))
            .collect();
        profile.parallelism = self.first_pass.parallelism();
        profile.code_loads = map.jits.code_loads(&map.images);
        profile.code_loads.retain(|load| self.window_start.is_none_or(|start| load.time >= start));
        let clock = self.clock();
        let describe_code = || {
            distinguish(&mut profile, &origins, &map);
            diagnose(&mut profile, &origins, &map, &clock);
        };
        // The header has a local time, and finding the time zone takes milliseconds.
        let metadata = &self.metadata;
        profile.header = parallel::join(describe_code, || header(metadata)).1;
        let mut recording = Recording::new(profile, map, origins);
        recording.viewpoints = viewpoints;
        recording.completeness = completeness;
        recording
    }

    /// Forgets the mappings, threads and code that were gone when the window starts. To keep that
    /// cheap, it waits until their number has grown by an eighth.
    pub fn forget_past(&mut self) {
        /// A sample may come a little after its thread's exit.
        const MARGIN_NS: u64 = 100_000_000;
        let Some(start) = self.window_start else { return };
        if self.map_size() <= self.kept_map_size + self.kept_map_size / 8 {
            return;
        }
        let map = self.map();
        let start = Time(start.0.saturating_sub(MARGIN_NS));
        let needs = Needs::new(&self.first_pass.changes, &map, start);
        let processes =
            FxHashSet::from_iter(needs.images.keys().map(|&image| map.images.all[image].pid));
        self.mapper.forget_code(&map, &needs);
        self.first_pass.retain(&needs, &processes);
        self.map = None;
        self.kept_map_size = self.map_size();
    }
}

/// A snapshot in the making. The profile has no events yet.
struct Resolved {
    profile: Profile,
    samples: Table<EventId, Samples>,
    origins: Origins,
    viewpoints: Table<SiteId, SpaceAtTime>,
    skips: Skips,
    map: Arc<AddressMap>,
}

//! Turns sample records into samples, in two stages.
//!
//! **Reading** stores what a record says: addresses, not functions. A big file has a [`Shard`] for
//! each core, and each shard numbers what it sees in tables of its own. The [`parser`] fills them a
//! batch of records at a time.
//!
//! | Table | Key | Id |
//! |---|---|---|
//! | [`areas`] | a sampled address, as one bit in a row of 256 addresses | `IpId` |
//! | [`callers`] | the address of a call, or of an end of a branch | `CallerId` |
//! | | a call chain, stored as a path in a tree of callers | `ChainId` |
//! | [`unresolved`] | a pid and a tid | `TaskId` |
//!
//! An `UnresolvedSample` is a time, a CPU, a period and one `IpId`, `ChainId` and `TaskId`. Areas,
//! callers and chains also keep the interval of time in which they were seen.
//!
//! **Resolving** happens for each snapshot, with all that is known by then. So a mapping or a JIT's
//! code load that arrives late still names the samples before it.
//!
//! 1. [`locations`] merges the addresses of all shards, sorts them and looks each up once. That maps
//!    each `IpId` and `CallerId` to a site, which is an offset in a function. [`sites`] and
//!    [`functions`] hand out the ids.
//! 2. [`stacks`] maps each `ChainId` to a stack, which is a chain of sites.
//! 3. [`resolve`] replaces the three ids of each sample with its site, stack and thread.
//!
//! An address is *stable* if it belonged to one function for the whole interval in which it was
//! seen, and a chain is stable if all its addresses are. Stable ids take the fast path, which is a
//! table lookup on any core. The others, such as an address that a JIT has reused, take the slow
//! path: one thread looks them up by the time of each sample.
//!
//! Before all this, the [`FirstPass`] collects the records that are not samples.

mod areas;
mod callers;
mod first_pass;
mod functions;
mod locations;
mod losses;
mod parser;
mod resolve;
mod site_table;
mod sites;
mod stacks;
mod unresolved;

pub use first_pass::{ChunkScan, FirstPass, Position};
pub use functions::{Functions, Origins};
pub use parser::SampleParser;
pub use resolve::{MergedShards, ShardTables};
pub use sites::Sites;

use std::mem::take;

use super::chains::Chains;
use super::owners::AddressMap;
use crate::model::Time;
use crate::perf::Events;
use crate::work::parallel::{Sink, pipeline};
use areas::Areas;
use callers::Callers;
use parser::Batch;
use unresolved::{UnresolvedSample, UnresolvedSamples};

/// The samples of one chunk of the input, before they are resolved.
#[derive(Default)]
pub struct Shard {
    tables: Tables,
    /// Finds the callers of a sample. It is `None` if neither callers nor branches are wanted.
    pub chains: Option<Chains>,
    max_callers: usize,
}

#[derive(Default)]
struct Tables {
    samples: UnresolvedSamples,
    areas: Areas,
    callers: Callers,
}

impl Tables {
    fn add(&mut self, batch: &mut Batch) {
        self.areas.intern_batch(batch);
        self.callers.intern_chains(batch);
        let branches = self.callers.intern_branches(batch);
        self.samples.add(batch, &branches);
    }
}

impl Shard {
    pub fn new(chains: Option<Chains>, max_callers: usize) -> Self {
        Self { chains, max_callers, ..Self::default() }
    }

    /// Stores the samples that `feed` passes to the parser. `map` is only used to find their
    /// callers. With two `cores` or more, one thread parses while another fills the tables.
    pub fn read<R>(
        &mut self,
        events: &Events,
        map: &AddressMap,
        cores: usize,
        feed: impl FnOnce(&mut SampleParser) -> R,
    ) -> R {
        // Shards lie side by side in memory. As locals, these share no cache line with other threads.
        let mut tables = take(&mut self.tables);
        let mut chains = self.chains.take();
        tables.samples.add_new_events(events);
        let parse = |sink: Sink<Batch>| {
            let mut parser = SampleParser {
                events,
                chains: chains.as_mut(),
                max_callers: self.max_callers,
                sites: Sites::new(map, Functions::default()),
                batch: Batch::default(),
                sink,
            };
            let result = feed(&mut parser);
            parser.flush();
            result
        };
        let result;
        (result, self.tables) = if cores > 1 {
            pipeline(parse, move |batches| {
                let mut tables = tables;
                batches.for_each(|batch| tables.add(batch));
                tables
            })
        } else {
            (parse(&mut |batch| tables.add(batch)), tables)
        };
        self.chains = chains;
        result
    }

    /// Drops the samples before `start`, with the addresses and chains that only they used.
    pub fn retain_from(&mut self, start: Time) {
        let old = take(&mut self.tables);
        let new = &mut self.tables;
        let mut compactor = old.callers.into_compactor();
        new.samples = old.samples.retain_from(start, |sample, branches| {
            for branch in branches {
                *branch = branch.map(|end| compactor.keep_caller(end, sample.time));
            }
            UnresolvedSample {
                ip: new.areas.intern(old.areas.location(sample.ip), sample.time),
                chain: compactor.keep_chain(sample.chain, sample.time),
                ..sample
            }
        });
        new.callers = compactor.new;
    }

    /// Copies the tables for a snapshot, after which more records may come.
    pub fn copy_tables(&self) -> ShardTables {
        let Tables { samples, areas, callers } = &self.tables;
        ShardTables {
            events: samples.events.clone(),
            tasks: samples.tasks.rows.clone(),
            areas: areas.to_rows(),
            callers: callers.to_tables(),
        }
    }

    /// Moves the tables out for the last snapshot.
    pub fn take_tables(&mut self) -> ShardTables {
        let Tables { mut samples, areas, callers } = take(&mut self.tables);
        samples.flush_overwritten();
        ShardTables {
            events: samples.events,
            tasks: samples.tasks.into_rows(),
            areas: areas.into_rows(),
            callers: callers.into_tables(),
        }
    }
}

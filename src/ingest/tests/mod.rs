//! What only a snapshot can show, and recordings that grow against the answers for a whole file.

mod accesses;
mod batches;
mod chunks;
mod feeds;

mod windows;

#[allow(dead_code, unused_imports, reason = "other tests use the rest")]
#[path = "../../../tests/support/writers.rs"]
mod writers;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use super::loader::Loader;
use super::owners::AddressMap;
use super::stream::Stream;
use super::{Recording, Request, load};
use crate::files::{Finder, Search};
use crate::model::{Profile, SiteId};
use crate::perf::{Metadata, PIPE_HEADER_SIZE, pipe_endian};
use crate::work::Progress;
use writers::{Dump, Perf};

const PID: u32 = 4242;
const HEAP: u64 = 0x7f00_0000_0000;
const SECOND: u64 = 1_000_000_000;
const CODE: [u8; 16] = [0x90; 16];

fn request(input: &Path) -> Request {
    let search = Search { buildid_dir: input.parent().map(Into::into), ..Search::default() };
    Request {
        input: input.into(),
        search,
        stacks: true,
        wait_for_downloads: true,
        ..Request::default()
    }
}

impl Recording {
    /// Wraps a profile that was built by hand, for the tests of queries.
    pub fn without_code(profile: Profile) -> Self {
        let finder = Arc::new(Finder::new(&Search::default(), Path::new("perf.data"), true));
        Self::new(profile, AddressMap::empty(finder, None, false).into(), Default::default())
    }
}

fn whole(input: &Path) -> Recording {
    load(&request(input), &Progress::default()).unwrap()
}

/// A stream that has been given the header of `pipe`, and the rest of that.
fn stream<'a>(input: &Path, pipe: &'a [u8]) -> (Stream, &'a [u8]) {
    let request = request(input);
    let (header, rest) = pipe.split_at(PIPE_HEADER_SIZE);
    let finder = Arc::new(Finder::new(&request.search, input, true));
    let metadata = Metadata::new(pipe_endian(header).unwrap());
    (Stream::new(Loader::new(&request, "pipe".into(), metadata, finder), Some(header)), rest)
}

/// Every fact about every sample, without ids, and sorted.
fn answers(profile: &Profile) -> Vec<String> {
    let mut lines = answers_in_order(profile);
    lines.sort();
    lines
}

fn answers_in_order(profile: &Profile) -> Vec<String> {
    let site = |id: SiteId| {
        let site = profile.sites[id];
        let symbol = profile.symbol_of(id);
        let object = &profile.object_of(symbol).name;
        let size = profile.functions[site.function].size;
        format!("{object}:{}+{}/{size}", profile.symbols[symbol].name, site.offset.0)
    };
    let mut lines = Vec::new();
    for event in profile.events.values() {
        event.samples.for_each(|index, sample| {
            let path = Vec::from_iter(
                [sample.site].into_iter().chain(profile.stacks.callers(sample.stack)).map(site),
            );
            let branches =
                Vec::from_iter(event.samples.branches(index).iter().map(|branch| branch.map(site)));
            let own = (sample.time, sample.cpu, sample.period, event.samples.access(index));
            lines.push(format!(
                "{} {own:?} {:?} {path:?} {branches:?}",
                event.name, profile.threads[sample.thread]
            ));
        });
    }
    lines
}

/// The names of the sampled functions, each once, and sorted.
fn sampled(recording: &Recording) -> Vec<String> {
    let profile = &recording.profile;
    let samples = profile.events.values().flat_map(|event| event.samples.iter());
    let names =
        samples.map(|sample| profile.symbols[profile.symbol_of(sample.site)].name.to_string());
    std::collections::BTreeSet::from_iter(names).into_iter().collect()
}

/// A process with a JIT, which is still running.
struct Jit {
    folder: TempDir,
    perf: Perf,
    dump: Dump,
}

impl Jit {
    /// Also returns what its pipe starts with.
    fn start(mut perf: Perf) -> (Self, Vec<u8>) {
        let pipe = perf.exec(1, PID, "jit").mmap(2, PID, HEAP, 1 << 20, "//anon").pipe();
        perf.take_records();
        (Self { folder: TempDir::new().unwrap(), perf, dump: Dump::new(PID) }, pipe)
    }

    fn input(&self) -> std::path::PathBuf {
        self.folder.path().join("perf.data")
    }

    /// Adds to the dump's file, and returns the new records as a round of perf's.
    fn flush(&mut self) -> Vec<u8> {
        use std::io::Write;
        let mut file = fs::File::options()
            .append(true)
            .create(true)
            .open(self.folder.path().join("jit-4242.dump"))
            .unwrap();
        file.write_all(&self.dump.file()[file.metadata().unwrap().len() as usize..]).unwrap();
        self.perf.end_round().take_records()
    }
}

//! What a finished recording says about the files that belong to it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::process;
use super::tap::head_of;
use crate::files::{BuildId, open_regular};
use crate::model::Pid;
use crate::perf::{PerfFile, RawSample, SideRecord};
use crate::work::Progress;

/// A binary that is older than this, or is the system's, is not about to be built again. Nor is a
/// larger one than this outside the current folder, which is a runtime that was just installed.
const RECENT: Duration = Duration::from_hours(7 * 24);
const LARGEST_ELSEWHERE: u64 = 8 << 20;
const SYSTEM_FOLDERS: [&str; 5] = ["/usr/", "/lib", "/bin/", "/sbin/", "/nix/"];

#[derive(Default)]
pub struct Inventory {
    pub pids: BTreeSet<Pid>,
    /// Each with a process that mapped it.
    pub dumps: BTreeMap<PathBuf, Pid>,
    /// The sampled binaries that someone may be working on.
    pub fresh_binaries: BTreeMap<PathBuf, Option<BuildId>>,
    /// Whether any program was started or sampled.
    pub has_run: bool,
}

impl Inventory {
    /// `on_record` sees each record that is no sample.
    pub fn add(
        &mut self,
        recording: &Path,
        mut on_record: impl FnMut(&SideRecord),
    ) -> anyhow::Result<()> {
        let head = head_of(recording);
        let mut file = PerfFile::open(open_regular(&head)?, &head.to_string_lossy())?;
        if file.has_thread_files() {
            file.add_thread_files(recording)?;
        }
        let (events, mut unsampled) = (&file.metadata.events, FreshMappings::default());
        file.records.walk(&Progress::default(), |record| {
            if record.is_sample() {
                self.has_run = true;
                let event = events.of_sample(record).filter(|_| !unsampled.ranges.is_empty());
                let sample = event.and_then(|it| RawSample::parse(record, &events.all[it].attr));
                if let Some(path) = sample.and_then(|sample| unsampled.take(sample.ip.0)) {
                    let id = file.metadata.build_ids.get(&path).and_then(|it| BuildId::new(it));
                    self.fresh_binaries.insert(path.into(), id);
                }
            } else if let Some(side) = record.side() {
                on_record(&side);
                match side {
                    SideRecord::Comm { pid, exec, .. } => {
                        self.pids.insert(pid);
                        self.has_run |= exec;
                    }
                    SideRecord::Fork { pid, .. } => _ = self.pids.insert(pid),
                    SideRecord::Mmap(mmap) if process::is_jitdump(&mmap.path) => {
                        self.dumps.entry(mmap.path.into()).or_insert(mmap.pid);
                    }
                    SideRecord::Mmap(mmap) if !mmap.is_data => {
                        unsampled
                            .add(mmap.path, mmap.start.0..mmap.start.0.saturating_add(mmap.size));
                    }
                    _ => {}
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(())
    }
}

/// Where fresh binaries lie that have no sample yet, in any process.
#[derive(Default)]
struct FreshMappings {
    /// By start, with the end.
    ranges: BTreeMap<u64, (u64, String)>,
    /// For each path so far, whether it is such a binary.
    is_wanted: FxHashMap<String, bool>,
}

impl FreshMappings {
    fn add(&mut self, path: String, range: Range<u64>) {
        if *self.is_wanted.entry(path.clone()).or_insert_with(|| is_fresh(&path)) {
            self.ranges.insert(range.start, (range.end, path));
        }
    }

    fn take(&mut self, address: u64) -> Option<String> {
        let (_, (_, path)) =
            self.ranges.range(..=address).next_back().filter(|it| address < it.1.0)?;
        let path = path.clone();
        self.ranges.retain(|_, (_, other)| *other != path);
        self.is_wanted.insert(path.clone(), false);
        Some(path)
    }
}

fn is_fresh(path: &str) -> bool {
    let Ok(status) = Path::new(path).metadata() else { return false };
    let is_here = std::env::current_dir().is_ok_and(|folder| Path::new(path).starts_with(folder));
    let is_systems = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
    status.is_file()
        && status.modified().is_ok_and(|time| !time.elapsed().is_ok_and(|age| age > RECENT))
        && (is_here || !is_systems && status.len() <= LARGEST_ELSEWHERE)
}

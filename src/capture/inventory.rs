//! What a finished recording says about the files that belong to it.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;

use super::binaries::BinaryKeeper;
use super::tap::parse_event;
use crate::files::own_folder::head_of;
use crate::files::{JitFileName, open_regular};
use crate::model::{Pid, Time};
use crate::perf::{Mmap, PerfFile, SideRecord};
use crate::store::SharedSort;
use crate::work::Progress;

#[derive(Default)]
pub struct Inventory {
    pub pids: BTreeSet<Pid>,
    /// The mappings by which JITs announced their dumps.
    pub dumps: Vec<Mmap>,
    /// Copies the sampled binaries while the recording is read. It is `None` if they were copied
    /// during the run.
    pub keeper: Option<BinaryKeeper>,
    /// Whether any program was started or sampled.
    pub has_run: bool,
}

impl Inventory {
    /// Reads `recording`, and passes each record but the samples to `on_record`, in order of time.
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
        let mut dumps = rustc_hash::FxHashSet::from_iter(self.dumps.iter().map(|dump| dump.inode));
        let mut side_records = Vec::new();
        file.records.walk(&Progress::default(), |record| {
            if let Some(keeper) = &mut self.keeper
                && let Some((time, event)) =
                    parse_event(record, &mut file.metadata, |pid| keeper.waits_for(pid))
            {
                keeper.take(time.map_or(Time::UNKNOWN, Time), &event);
            }
            if record.is_sample() {
                self.has_run = true;
            } else if let Some(side) = record.side() {
                match &side {
                    SideRecord::Comm { pid, exec, .. } => {
                        self.pids.insert(*pid);
                        self.has_run |= exec;
                    }
                    SideRecord::Fork { pid, .. } => _ = self.pids.insert(*pid),
                    SideRecord::Mmap(mmap)
                        if JitFileName::is_dump(&mmap.path) && dumps.insert(mmap.inode) =>
                    {
                        self.dumps.push(mmap.clone());
                    }
                    _ => {}
                }
                side_records.push((file.metadata.events.time_of(record), side));
            }
            ControlFlow::Continue(())
        })?;
        // perf writes the records of one CPU after those of another, so an exec may follow its mappings.
        side_records.shared_sort_by_key(|&(time, _)| time);
        side_records.iter().for_each(|(_, side)| on_record(side));
        Ok(())
    }
}

//! What a finished recording says about the files that belong to it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::process;
use crate::files::open_regular;
use crate::files::own_folder::head_of;
use crate::model::Pid;
use crate::perf::{PerfFile, SideRecord};
use crate::work::Progress;

#[derive(Default)]
pub struct Inventory {
    pub pids: BTreeSet<Pid>,
    /// Each with a process that mapped it.
    pub dumps: BTreeMap<PathBuf, Pid>,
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
        file.records.walk(&Progress::default(), |record| {
            if record.is_sample() {
                self.has_run = true;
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
                    _ => {}
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(())
    }
}

//! The jitdumps, perf maps and HotSpot logs that are open. In a live recording they are read on as
//! they grow, and are compacted: loads that the window no longer needs are dropped.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::jit::{JitFile, UnusedRanges};
use crate::files::Inode;
use crate::model::Pid;
use crate::store::{Table, ids};

ids! {
    FileId,
    /// The number of a load in its file. Unlike its index, it survives a compaction.
    LoadId,
}

/// A file as one snapshot sees it.
#[derive(Clone)]
pub struct OpenFile {
    file: JitFile,
    /// The ids of the loads that survived the last compaction.
    ids: Vec<LoadId>,
    /// The id of the first load that was added since the last compaction.
    next: u32,
    compaction: Arc<NextCompaction>,
}

/// All versions of a file between two compactions share this. When the last snapshot with such a
/// version is gone, the disk space of the loads that the compaction dropped is given back.
#[derive(Default)]
struct NextCompaction {
    /// It also holds the compaction after it, whose loads these versions need too.
    done: OnceLock<(UnusedRanges, Arc<Self>)>,
}

impl Drop for NextCompaction {
    fn drop(&mut self) {
        // A loop, since a screen that was frozen for hours holds a long chain.
        let mut done = self.done.take();
        while let Some((unused, next)) = done {
            _ = unused.reclaim();
            done = Arc::into_inner(next).and_then(|mut next| next.done.take());
        }
    }
}

impl OpenFile {
    pub fn new(file: JitFile) -> Arc<Self> {
        Arc::new(Self { file, ids: Vec::new(), next: 0, compaction: Arc::default() })
    }

    pub fn id(&self, index: usize) -> LoadId {
        self.ids
            .get(index)
            .copied()
            .unwrap_or_else(|| LoadId(self.next + (index - self.ids.len()) as u32))
    }

    /// `None` if a compaction has dropped the load.
    pub fn index(&self, id: LoadId) -> Option<usize> {
        match id.0.checked_sub(self.next) {
            Some(distance) => {
                Some(self.ids.len() + distance as usize).filter(|&index| index < self.loads().len())
            }
            None => self.ids.binary_search(&id).ok(),
        }
    }

    fn retain(&mut self, keep: impl Fn(usize) -> bool, is_temporary: bool) {
        let len = self.loads().len();
        let ids = (0..len).filter(|&index| keep(index)).map(|index| self.id(index)).collect();
        (self.next, self.ids) = (self.id(len).0, ids);
        self.file.retain(keep);
        if is_temporary && let Some(unused) = self.file.unused_ranges() {
            let done = std::mem::take(&mut self.compaction);
            _ = done.done.set((unused, self.compaction.clone()));
        }
    }
}

impl std::ops::Deref for OpenFile {
    type Target = JitFile;

    fn deref(&self) -> &JitFile {
        &self.file
    }
}

#[derive(Default)]
pub struct JitFiles {
    pub all: Table<FileId, Arc<OpenFile>>,
    by_inode: FxHashMap<Inode, FileId>,
    /// Finds a file that has been deleted since it was opened.
    by_path: FxHashMap<PathBuf, FileId>,
    /// Where each file of a process was last found.
    found: FxHashMap<(Pid, String), PathBuf>,
}

impl JitFiles {
    /// Returns `found`, or else where the file `name` of `pid` was found for an earlier snapshot.
    /// The process may have ended since, or the file may have been deleted.
    pub fn remember(&mut self, pid: Pid, name: &str, found: Option<PathBuf>) -> Option<PathBuf> {
        let key = (pid, name.to_owned());
        let Some(found) = found else { return self.found.get(&key).cloned() };
        self.found.insert(key, found.clone());
        Some(found)
    }

    pub fn id_if_open(&self, path: &Path) -> Option<FileId> {
        Inode::at(path)
            .map_or_else(|| self.by_path.get(path), |inode| self.by_inode.get(&inode))
            .copied()
    }

    pub fn open(&mut self, path: &Path) -> anyhow::Result<FileId> {
        if let Some(id) = self.id_if_open(path) {
            self.by_path.insert(path.into(), id);
            return Ok(id);
        }
        let id = self.all.push(OpenFile::new(JitFile::open(path)?));
        self.by_inode.extend(Inode::at(path).map(|inode| (inode, id)));
        self.by_path.insert(path.into(), id);
        Ok(id)
    }

    /// Reads what the JITs have added.
    pub fn read_on(&mut self) {
        for id in self.all.ids() {
            if self.all[id].has_grown() {
                Arc::make_mut(&mut self.all[id]).file.read_on();
            }
        }
    }

    pub fn loads(&self) -> usize {
        self.all.values().map(|file| file.loads().len()).sum()
    }

    /// Compacts each file in `lasting`, so that only the loads with those indices remain. Only a
    /// file in the `temporary` folder of `jittui top` is also made smaller on the disk.
    pub fn retain(
        &mut self,
        lasting: &FxHashMap<FileId, FxHashSet<usize>>,
        temporary: Option<&Path>,
    ) {
        for (&id, lasting) in lasting {
            if lasting.len() < self.all[id].loads().len() {
                let path = &self.all[id].path;
                let is_temporary =
                    temporary.is_some() && path.parent() == temporary && !path.is_symlink();
                Arc::make_mut(&mut self.all[id])
                    .retain(|index| lasting.contains(&index), is_temporary);
            }
        }
    }
}

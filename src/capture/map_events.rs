//! inotify events that tell at once when a perf map was opened or has grown.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use rustc_hash::FxHashSet;

use crate::files::JitFileName;
use crate::model::Pid;

/// A read gives 4 KiB of events. This many reads empty a full queue, and the limit ends the loop if
/// events keep coming.
const MAX_READS: usize = 256;

pub struct MapEvents(Inotify);

#[derive(Default)]
/// A summary of the inotify events since the last read.
pub struct MapChanges {
    /// The pids in the names of the maps that were opened.
    pub opened: FxHashSet<Pid>,
    /// Whether a followed map has grown.
    pub has_lines: bool,
    /// Whether the kernel has dropped events.
    pub has_gaps: bool,
}

impl MapEvents {
    pub fn in_folder(folder: &Path) -> Option<Self> {
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok()?;
        // A map that an earlier process left is opened, not created.
        _ = inotify.add_watch(folder, AddWatchFlags::IN_OPEN | AddWatchFlags::IN_MOVED_TO);
        Some(Self(inotify))
    }

    pub fn follow(&self, map: &Path) {
        _ = self.0.add_watch(map, AddWatchFlags::IN_MODIFY);
    }

    /// Takes all waiting events, since in a busy folder a map's event may come after many others.
    pub fn take(&self) -> MapChanges {
        let mut changes = MapChanges::default();
        for event in (0..MAX_READS).map_while(|_| self.0.read_events().ok()).flatten() {
            changes.has_lines |= event.mask.contains(AddWatchFlags::IN_MODIFY);
            changes.has_gaps |= event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW);
            changes
                .opened
                .extend(event.name.and_then(|name| JitFileName::pid_of_map(name.as_ref())));
        }
        changes
    }
}

impl AsFd for MapEvents {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_map_is_heard_of_at_once_behind_other_files() {
        let folder = tempfile::tempdir().unwrap();
        let events = MapEvents::in_folder(folder.path()).unwrap();
        (0..2000).for_each(|name| fs::write(folder.path().join(name.to_string()), "").unwrap());
        let map = folder.path().join("perf-7.map");
        fs::write(&map, "").unwrap();
        let changes = events.take();
        assert_eq!((Vec::from_iter(changes.opened), changes.has_lines), (vec![Pid(7)], false));

        events.follow(&map);
        fs::write(&map, "1000 10 f\n").unwrap();
        assert!(events.take().has_lines);
    }
}

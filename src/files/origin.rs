//! Where a recording was made, and what follows from that for the files of this machine.
//!
//! Inodes and pids mean something only on the machine that recorded. And a recording from elsewhere
//! can name any path, so an HTML page of it must not take a local file by that name alone.

use std::path::{Path, PathBuf};

use super::Finder;
use super::ledger::Kind;
use crate::model::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    ThisBoot,
    /// On this machine, before it last booted.
    EarlierBoot,
    Elsewhere,
    Unknown,
}

impl Finder {
    /// Sets what `uname -n` and `uname -r` printed on the machine that recorded.
    pub fn set_recorded_host(&self, hostname: &str, release: &str) {
        let is_named =
            self.names_this_machine.get_or_init(|| self.host.is_named(hostname, release));
        self.origin
            .get_or_init(|| if *is_named { self.boot_of_recording() } else { Origin::Elsewhere });
    }

    pub(super) fn origin(&self) -> Origin {
        self.origin.get().copied().unwrap_or(Origin::Unknown)
    }

    /// The origin of a recording that was made on this machine.
    pub(super) fn boot_of_recording(&self) -> Origin {
        let is_after_boot = self.host.boot_time().is_some_and(|boot| boot <= self.recorded);
        if is_after_boot { Origin::ThisBoot } else { Origin::EarlierBoot }
    }

    /// An archive counts as being from elsewhere, since it may come from anyone.
    fn is_from_elsewhere(&self) -> bool {
        self.is_unpacked || self.names_this_machine.get() != Some(&true)
    }

    /// Whether a file of this machine needs more than its name to be used.
    pub(super) fn hides_local_files(&self) -> bool {
        self.search.is_for_page && self.is_from_elsewhere()
    }

    /// `path` on this machine, if its name is enough. `--symfs` says that this is another machine.
    pub(super) fn unverified(&self, path: &Path) -> Option<PathBuf> {
        if self.search.symfs.is_some() || self.hides_local_files() {
            None
        } else {
            self.host.path(path)
        }
    }

    /// Notes `found` for [`Self::obstacle_to_page`] if it is this machine's file at `recorded`.
    pub(super) fn note_if_unverified(&self, kind: Kind, found: &Path, recorded: &Path) {
        if found == recorded && self.search.symfs.is_none() {
            self.note_unverified(kind, found);
        }
    }

    pub(super) fn note_unverified(&self, kind: Kind, found: &Path) {
        if self.is_from_elsewhere() {
            self.ledger().unverified.insert(kind, found.into());
        }
    }

    /// Returns an error if the screen has used a local file that an HTML page must not include.
    pub fn obstacle_to_page(&self, has_source: bool) -> Option<Diagnostic> {
        let ledger = self.ledger();
        let mut files = ledger.unverified.iter();
        let (&kind, path) = files.find(|(kind, _)| has_source || **kind != Kind::Source)?;
        let flag = if kind == Kind::Source { "--source-dir" } else { "--symfs" };
        let cause = format!("a recording from elsewhere names the local file {}", path.display());
        let remedy = format!("use --html, or allow the file with {flag}");
        Some(Diagnostic::new(cause).with_remedy(remedy))
    }
}

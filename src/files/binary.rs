//! Where executables, libraries and the vdso are looked for, and in which order.

use std::path::{Path, PathBuf};

use super::finder::{SYMFS, is_build};
use super::identity::{AtPath, place_of};
use super::ledger::{Kind, rooted};
use super::origin::Origin;
use super::selection::{Need, Selection};
use super::{Finder, Inode, Opened, Wanted, is_injected};
use crate::model::Diagnostic;

impl Wanted {
    fn is_vdso(&self) -> bool {
        self.path.starts_with("[vdso")
    }
}

impl Finder {
    /// An executable, a library, a file written by `perf inject`, or the vdso.
    pub fn binary(&self, wanted: &Wanted) -> Result<Opened, Diagnostic> {
        let mut selection = Selection::new(wanted, Need::Code);
        // The binary may lie inside a bundle such as an APK. `member` then records that bundle for
        // `jittui archive`.
        if let Some(member) = self.member(wanted).and_then(|member| selection.judge(member)) {
            return Ok(member);
        }
        let id = wanted.build_id.as_ref();
        let name_in_cache = if wanted.is_vdso() { "vdso" } else { "elf" };
        let found = (self.mapped_file(wanted).and_then(|file| selection.judge(file)))
            .or_else(|| selection.first(self.places_by_name(wanted)))
            .or_else(|| self.indexed(&mut selection, id?, name_in_cache))
            .or_else(|| selection.first(self.recorded_path(wanted)))
            .or_else(|| self.vdso_of_this_kernel(wanted))
            .or_else(|| self.renamed_copy(wanted))
            .or_else(|| {
                // No debuginfod server has the files of `perf inject`.
                if is_injected(&wanted.path) {
                    None
                } else {
                    self.debuginfod.binary(id?, Need::Code)
                }
            });
        match found {
            Some(found) => {
                self.note_binary(wanted, &found);
                Ok(found)
            }
            None => Err(self.missing_binary(wanted, selection.refusal)),
        }
    }

    /// The places that are tried before the caches: `--symfs`, and the recording's folder.
    pub(super) fn places_by_name(&self, wanted: &Wanted) -> Vec<PathBuf> {
        let path = wanted.file();
        let name = wanted.name();
        let mut places = self.brought_along(path);
        if path.file_name() != Some(name.as_os_str()) {
            places.extend(self.brought_along(name));
        }
        if wanted.build_id.is_some() {
            return places;
        }
        if self.search.is_archive && wanted.inode.is_some() {
            // Whatever the archive has under this name is another file.
            places.retain(|place| !place.starts_with(&self.folder));
        }
        match self.at_path(wanted) {
            // The file that ran is still there, so other files of that name are not tried.
            AtPath::Mapped => places.retain(|place| self.is_given(place)),
            AtPath::Another => self.remove_same_file(&mut places, path),
            AtPath::Unknown => {}
        }
        places
    }

    /// Removes the `places` that lead to the file at `wrong`. There are such places if the
    /// recording lies in that file's folder.
    pub(super) fn remove_same_file(&self, places: &mut Vec<PathBuf>, wrong: &Path) {
        let wrong = Inode::at(wrong);
        places.retain(|place| self.is_given(place) || Inode::at(place) != wrong);
    }

    /// The path of `wanted` on this machine, if the file there may be used.
    pub(super) fn recorded_path(&self, wanted: &Wanted) -> Option<PathBuf> {
        let path = wanted.file();
        if wanted.build_id.is_some() {
            return self.host.path(path);
        }
        match self.at_path(wanted) {
            AtPath::Mapped => self.host.path(path),
            AtPath::Another => None,
            AtPath::Unknown => self.unverified(path),
        }
    }

    fn vdso_of_this_kernel(&self, wanted: &Wanted) -> Option<Opened> {
        match &wanted.build_id {
            Some(id) if wanted.is_vdso() => self.host.vdso().filter(|it| is_build(&it.bytes, id)),
            // A kernel has one vdso for programs of its own word size.
            None if wanted.path == "[vdso]" && self.runs_recorded_kernel() => self.host.vdso(),
            _ => None,
        }
    }

    /// The kernel hides its build id from an ordinary user's perf. The recording must then be from
    /// this boot of this machine.
    fn runs_recorded_kernel(&self) -> bool {
        match self.recorded_kernel.get().zip(self.host.kernel_build_id()) {
            Some((recorded, running)) => recorded.matches(&running),
            None => self.origin() == Origin::ThisBoot,
        }
    }

    /// Chooses the path of `found` inside an archive. That is its recorded path, unless the name
    /// would not be enough to find it.
    fn note_binary(&self, wanted: &Wanted, found: &Opened) {
        let by_name = rooted(SYMFS, wanted.file());
        if wanted.build_id.is_some() {
            return self.note_elf(Kind::Binary, by_name, wanted, found);
        }
        let is_at_path = self.at_path(wanted) == AtPath::Mapped;
        if !is_at_path {
            self.note_if_unverified(Kind::Binary, &found.path, wanted.file());
        }
        let is_taken = self.ledger().used.contains_key(&by_name);
        let place = match wanted.inode {
            Some(inode) if is_taken || !is_at_path || inode.since.is_some() => {
                // The file replaces the note that its build id is not known.
                self.ledger().used.remove(&place_of(inode));
                place_of(inode)
            }
            _ => by_name,
        };
        self.note_elf(Kind::Binary, place, wanted, found);
    }

    fn missing_binary(&self, wanted: &Wanted, mut refusal: Option<String>) -> Diagnostic {
        if let Some(inode) = wanted.inode {
            self.note_build_id(wanted, inode);
        }
        let has_id = wanted.build_id.is_some();
        let is_here = self.host.path(wanted.file()).is_some_and(|path| path.is_file());
        let remedy = if !has_id && self.at_path(wanted) == AtPath::Another {
            refusal = Some("the file at that path is not the one that was mapped".into());
            "pass --symfs DIR with the file that ran, or record with `jittui record`, which keeps it"
        } else if !has_id && is_here && self.hides_local_files() {
            refusal =
                Some("a page of a recording from elsewhere takes no local file by name".into());
            "pass --symfs / to allow that"
        } else if !has_id && wanted.path == "[vdso]" {
            "record again, and run `jittui archive` on that machine before it reboots"
        } else if !has_id && wanted.is_vdso() {
            "record into a file and without -z, so that perf keeps it"
        } else if wanted.is_vdso() {
            "run `jittui archive` on the machine that recorded, and open the archive"
        } else if refusal.is_some() {
            "record again, or copy the recorded build beside the recording"
        } else {
            "copy it beside the recording, or pass --symfs DIR"
        };
        self.miss(Kind::Binary, wanted, refusal, remedy)
    }
}

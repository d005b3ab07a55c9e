//! Where the symbols and the DWARF that were split off a binary are looked for.

use std::path::{Path, PathBuf};

use super::finder::{DEBUG_ROOT, SYMFS};
use super::ledger::{Kind, Packed, rooted};
use super::selection::{Need, Selection};
use super::{BuildId, Finder, Opened, Supplement, Wanted};
use crate::model::Diagnostic;

/// What a stripped binary's `.gnu_debuglink` says about its debug file.
#[derive(Clone, Debug)]
pub struct DebugLink {
    pub name: String,
    pub crc: u32,
}

impl Finder {
    /// The debug file of `binary`, which was found at `found_at`. The build id is the binary's own.
    pub fn debug_file(
        &self,
        binary: &Wanted,
        found_at: &Path,
        link: Option<&DebugLink>,
    ) -> Result<Opened, Diagnostic> {
        let id = binary.build_id.as_ref();
        let link = link.and_then(|link| Some((Path::new(&link.name).file_name()?, link.crc)));
        let mut selection = Selection::new(binary, Need::Debug).with_crc(link.map(|(_, crc)| crc));
        let paths = self.debug_places(binary, found_at, link.map(|(name, _)| name.as_ref()));
        let found = selection
            .first(paths)
            .or_else(|| Selection::new(binary, Need::Debug).first(self.cache.paths(id?, "debug")))
            .or_else(|| self.unstripped_copy(binary, found_at, Need::Dwarf))
            .or_else(|| self.debuginfod.binary(id?, Need::Debug))
            .or_else(|| self.unstripped_copy(binary, found_at, Need::Debug));
        let Some(found) = found else {
            let mut cause = format!("no debug file was found for {}", binary.describe());
            cause.extend(selection.refusal.map(|refusal| format!(": {refusal}")));
            // A debug file is identified by a build id or by `.gnu_debuglink`.
            let remedy = match (id, link) {
                (Some(_), _) => {
                    "install its debug package, copy its debug file beside the recording, or set \
                     DEBUGINFOD_URLS"
                        .into()
                }
                (None, Some((name, _))) => format!("copy {} beside the recording", name.display()),
                (None, None) => "record a build that is not stripped".into(),
            };
            return Err(Diagnostic::new(cause).with_remedy(remedy));
        };
        let place = match (id, link) {
            (None, Some((name, _))) => binary.file().with_file_name(".debug").join(name),
            _ => Path::new(DEBUG_ROOT).join(id.map(|id| id.link(".debug")).unwrap_or_default()),
        };
        self.note_elf(Kind::Debug, rooted(SYMFS, place), binary, &found);
        Ok(found)
    }

    /// Whether [`Self::debug_file`] has found a file for the build `id`, which an archive then holds.
    pub fn has_used_debug_file(&self, id: &BuildId) -> bool {
        let place = rooted(SYMFS, DEBUG_ROOT).join(id.link(".debug"));
        self.ledger().used.contains_key(&place)
    }

    /// The file into which `dwz` moved what the DWARF in `found_at` shares with that of others.
    pub fn supplement(&self, link: &Supplement, found_at: &Path) -> Result<Opened, Diagnostic> {
        let path = found_at.canonicalize().unwrap_or(found_at.into()).with_file_name(&link.path);
        let path = path.to_string_lossy().into();
        let id = &link.id;
        let wanted = Wanted { path, build_id: Some(id.clone()), ..Wanted::default() };
        let mut selection = Selection::new(&wanted, Need::Dwarf);
        let found = selection
            .first(self.debug_places(&wanted, found_at, Some(wanted.name())))
            .or_else(|| self.unstripped_copy(&wanted, found_at, Need::Dwarf))
            .or_else(|| self.debuginfod.binary(id, Need::Debug));
        let Some(found) = found else {
            let remedy = "copy it beside the recording, or set DEBUGINFOD_URLS";
            return Err(self.miss(Kind::Dwarf, &wanted, selection.refusal, remedy));
        };
        let place = Path::new(DEBUG_ROOT).join(id.link(".debug"));
        self.note_elf(Kind::Dwarf, rooted(SYMFS, place), &wanted, &found);
        Ok(found)
    }

    /// Tries `read` on each candidate for a `.dwo` or `.dwp` file, and returns its first result. The
    /// compiler wrote the file to `path`, and the binary was found at `found_at`.
    pub fn split_dwarf<T>(
        &self,
        path: &Path,
        found_at: &Path,
        read: impl Fn(&Opened) -> Option<T>,
    ) -> Option<T> {
        let mut places = self.brought_along(path);
        places.push(found_at.with_file_name(path.file_name()?));
        places.extend(path.is_relative().then(|| found_at.with_file_name(path)));
        places.into_iter().chain(self.as_written(path)).find_map(|place| {
            let found = Opened::open(place).ok()?;
            let accepted = read(&found)?;
            let name = path.to_string_lossy();
            self.note(Kind::Dwarf, rooted(SYMFS, path), &name, Packed::Read(found));
            Some(accepted)
        })
    }

    /// The candidates for a debug file: first by the name that `link` gives, then by build id.
    fn debug_places(&self, binary: &Wanted, found_at: &Path, link: Option<&Path>) -> Vec<PathBuf> {
        let recorded_folder = binary.file().parent().unwrap_or(Path::new("/"));
        let mut paths = Vec::new();
        if let Some(name) = link {
            // If the binary is a symbolic link, such as /lib/libc.so.6, the debug file lies beside
            // the link's target.
            let target = found_at.canonicalize().unwrap_or_else(|_| found_at.into());
            for folder in [found_at.parent(), target.parent()].into_iter().flatten() {
                paths.extend([folder.join(name), folder.join(".debug").join(name)]);
            }
            paths.push(self.folder.join(name));
            let folders = [recorded_folder.into(), recorded_folder.join(".debug")];
            let merged_usr = rooted(Path::new(DEBUG_ROOT).join("usr"), recorded_folder);
            for folder in
                folders.into_iter().chain([rooted(DEBUG_ROOT, recorded_folder), merged_usr])
            {
                paths.extend(self.in_every_root(&folder.join(name)));
            }
        }
        if let Some(id) = &binary.build_id {
            let in_debug_root = rooted(DEBUG_ROOT, binary.file());
            let suffixed = binary.file().with_added_extension("debug");
            let by_id = Path::new(DEBUG_ROOT).join(id.link(".debug"));
            for path in [by_id, in_debug_root.with_added_extension("debug"), in_debug_root] {
                paths.extend(self.in_every_root(&path));
                paths.extend(process_root(found_at).map(|root| rooted(root, &path)));
            }
            paths.extend(self.brought_along(&suffixed).into_iter().chain(self.host.path(suffixed)));
        }
        paths.retain(|path| path != found_at);
        paths
    }

    fn unstripped_copy(&self, binary: &Wanted, found_at: &Path, need: Need) -> Option<Opened> {
        let id = binary.build_id.as_ref()?;
        let others = self.cache.paths(id, "elf").into_iter().chain(self.host.path(binary.file()));
        let others = others.chain(self.brought_along(binary.file()));
        let others = others.chain(self.copies(id).iter().cloned()).filter(|path| path != found_at);
        let mut selection = Selection::new(binary, need);
        selection.first(others).or_else(|| selection.judge(self.cache.packed(id, "debug")?))
    }
}

/// `/proc/PID/root`, if `path` starts with that.
fn process_root(path: &Path) -> Option<PathBuf> {
    let root = PathBuf::from_iter(path.components().take(4));
    (root.starts_with("/proc") && root.ends_with("root")).then_some(root)
}

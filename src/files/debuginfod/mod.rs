//! A debuginfod client. It shares its cache and its environment variables with elfutils, and so
//! with gdb and perf.

mod download;
mod settings;
#[cfg(test)]
pub(super) mod tests;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tempfile::NamedTempFile;

use self::download::{Download, Failure};
use self::settings::Settings;
use super::host::Host;
use super::ledger::rooted;
use super::selection::{Need, Selection};
use super::{BuildId, Opened, Wanted};
use crate::model::Diagnostic;

/// How long we remember that no server has a file. Like elfutils, we mark that with an empty file.
const MISS_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Debuginfod {
    settings: Settings,
    wait: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    postponed: Vec<(BuildId, Artifact)>,
    /// Servers that did not answer, and are not asked again.
    down: Vec<String>,
    problems: Vec<Diagnostic>,
}

/// A file that a server may have for one build id.
#[derive(Clone, PartialEq, Eq)]
enum Artifact {
    Executable,
    DebugInfo,
    /// A source file, by its absolute path without `.` or `..`.
    Source(String),
}

impl Artifact {
    /// What follows the build id in a URL of `server`.
    fn path(&self, server: &str) -> String {
        let escape = |byte: u8| match byte {
            _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => {
                char::from(byte).into()
            }
            _ => format!("%{byte:02X}"),
        };
        match self {
            Self::Source(path) if server.starts_with("file://") => format!("source{path}"),
            Self::Source(path) => format!("source{}", String::from_iter(path.bytes().map(escape))),
            _ => self.cached_as(),
        }
    }

    fn cached_as(&self) -> String {
        match self {
            Self::Executable => "executable".into(),
            Self::DebugInfo => "debuginfo".into(),
            Self::Source(path) => {
                let end = &path[path.ceil_char_boundary(path.len().saturating_sub(128))..];
                format!("source-{:08x}-{}", crc32fast::hash(path.as_bytes()), end.replace('/', "#"))
            }
        }
    }

    /// Opens the file at `path`, if it is this artifact of the build `id`.
    fn verified(&self, path: &Path, id: &BuildId) -> Option<Opened> {
        let wanted = Wanted { build_id: Some(id.clone()), ..Wanted::default() };
        match self {
            Self::Executable => Selection::new(&wanted, Need::Code).first([path.into()]),
            Self::DebugInfo => Selection::new(&wanted, Need::Debug).first([path.into()]),
            Self::Source(_) => Opened::open(path).ok().filter(|file| !file.bytes.is_empty()),
        }
    }
}

impl Debuginfod {
    pub fn from_environment(wait: bool) -> Self {
        Self {
            settings: Settings::read(|name| Host::variable(name)?.into_string().ok()),
            wait,
            ..Self::default()
        }
    }

    /// A binary or its debug file, from the cache. If it is not there, it is downloaded now if
    /// `wait` is set, and otherwise put on the list for [`Self::fetch_postponed`].
    pub fn binary(&self, id: &BuildId, need: Need) -> Option<Opened> {
        self.file(id, if need == Need::Code { Artifact::Executable } else { Artifact::DebugInfo })
    }

    /// Like [`Self::binary`], for the source file that the build `id` had at `path`. Returns its
    /// path in the cache.
    pub fn source(&self, id: &BuildId, path: &Path) -> Option<PathBuf> {
        let artifact = Artifact::Source(rooted("/", path).to_string_lossy().into());
        self.file(id, artifact).map(|file| file.path)
    }

    fn file(&self, id: &BuildId, artifact: Artifact) -> Option<Opened> {
        let path = self.cached_at(id, &artifact)?;
        let cached = || artifact.verified(&path, id);
        if let Some(found) = cached() {
            return Some(found);
        }
        if self.settings.servers.is_empty() || is_recent_miss(&path) {
            return None;
        }
        if self.wait {
            return self.fetch(id, &artifact).then(cached)?;
        }
        let postponed = &mut self.state().postponed;
        let request = (id.clone(), artifact);
        if !postponed.contains(&request) {
            postponed.push(request);
        }
        None
    }

    pub fn is_waited_for(&self) -> bool {
        self.wait && !self.settings.servers.is_empty()
    }

    pub fn has_postponed(&self) -> bool {
        !self.state().postponed.is_empty()
    }

    /// Downloads the files that were asked for earlier. Returns whether any arrived.
    pub fn fetch_postponed(&self) -> bool {
        let mut postponed = std::mem::take(&mut self.state().postponed);
        // A distribution's binary is stripped, so its debug file would be needed next.
        let binaries = postponed.iter().filter(|(_, artifact)| *artifact == Artifact::Executable);
        let debug_files = binaries.map(|(id, _)| (id.clone(), Artifact::DebugInfo));
        postponed.extend(Vec::from_iter(debug_files.filter(|next| !postponed.contains(next))));
        postponed.iter().filter(|(id, artifact)| self.fetch(id, artifact)).count() > 0
    }

    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        if self.settings.servers.is_empty() {
            return Vec::new();
        }
        self.settings.problem.iter().chain(&self.state().problems).cloned().collect()
    }

    /// Asks one server after another, and returns whether the file is now in the cache.
    fn fetch(&self, id: &BuildId, artifact: &Artifact) -> bool {
        let Some(path) = self.cached_at(id, artifact) else { return false };
        let mut denials = 0;
        for server in &self.settings.servers {
            if self.state().down.contains(server) {
                continue;
            }
            let url = format!("{server}/buildid/{id}/{}", artifact.path(server));
            let why = match self.download(&url, &path, id, artifact) {
                Ok(()) => return true,
                Err(Failure::Unknown) => {
                    denials += 1;
                    continue;
                }
                Err(Failure::File(why)) => why,
                Err(Failure::Server(why)) => {
                    self.state().down.push(server.clone());
                    why
                }
            };
            let cause = format!("{} was not downloaded: {}", without_password(&url), why.cause);
            self.state().problems.push(Diagnostic { cause, ..why });
        }
        if denials == self.settings.servers.len() {
            // If the marker cannot be written, the servers are just asked again next time.
            _ = create_folder_of(&path).and_then(|_| File::create(&path));
        }
        false
    }

    fn download(
        &self,
        url: &str,
        path: &Path,
        id: &BuildId,
        artifact: &Artifact,
    ) -> Result<(), Failure> {
        let mut download = Download::start(url, &self.settings);
        let mut chunk = download.next_chunk()?;
        let failure = |cause, remedy| Failure::File(Diagnostic::new(cause).with_remedy(remedy));
        let unwritable = |error| {
            let cause = format!("{} cannot be written: {error}", path.display());
            failure(cause, "set DEBUGINFOD_CACHE_PATH to another folder")
        };
        let mut file =
            create_folder_of(path).and_then(NamedTempFile::new_in).map_err(unwritable)?;
        let mut size = 0;
        let limit = self.settings.max_size;
        while !chunk.is_empty() {
            size += chunk.len() as u64;
            if size > limit {
                let cause = format!("it has more than {limit} bytes");
                return Err(failure(cause, "raise DEBUGINFOD_MAXSIZE"));
            }
            file.write_all(&chunk).map_err(unwritable)?;
            chunk = download.next_chunk()?;
        }
        artifact.verified(file.path(), id).ok_or_else(|| {
            failure("the server sent the wrong file".into(), "check DEBUGINFOD_URLS")
        })?;
        file.persist(path).map_err(|failure| unwritable(failure.error))?;
        Ok(())
    }

    fn cached_at(&self, id: &BuildId, artifact: &Artifact) -> Option<PathBuf> {
        Some(self.settings.cache.as_ref()?.join(id.to_string()).join(artifact.cached_as()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics while it holds the state")
    }
}

fn is_recent_miss(path: &Path) -> bool {
    let age =
        || path.metadata().ok().filter(|file| file.len() == 0)?.modified().ok()?.elapsed().ok();
    age().is_some_and(|age| age < MISS_LIFETIME)
}

fn create_folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().expect("a file in the cache lies in its build id's folder");
    fs::create_dir_all(folder).map(|()| folder)
}

fn without_password(url: &str) -> String {
    match (url.split_once("://"), url.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, rest))) => format!("{scheme}://{rest}"),
        _ => url.into(),
    }
}

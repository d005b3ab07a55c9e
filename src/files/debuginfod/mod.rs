//! A debuginfod client. It shares its cache and its environment variables with elfutils, and so
//! with gdb and perf.

mod download;
#[cfg(test)]
pub(super) mod tests;

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tempfile::NamedTempFile;

use self::download::{Download, Failure};
use super::hunt::{Hunt, Need};
use super::{BuildId, Found, Wanted};
use crate::model::Diagnostic;

/// How long it is believed that no server has a file. elfutils marks that with an empty file.
const MISS_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Debuginfod {
    settings: Settings,
    wait: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct Settings {
    servers: Vec<String>,
    cache: Option<PathBuf>,
    /// How long a server may stay silent.
    patience: Option<Duration>,
    /// For a whole download.
    max_time: Option<Duration>,
    max_size: u64,
}

#[derive(Default)]
struct State {
    postponed: Vec<(BuildId, Need)>,
    /// Servers that did not answer, and are not asked again.
    down: Vec<String>,
    problems: Vec<String>,
}

impl Settings {
    fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let number = |name| variable(name)?.trim().parse::<u64>().ok();
        // As in elfutils, 0 means no limit.
        let seconds = |name, default| match number(name).unwrap_or(default) {
            0 => None,
            seconds => Some(Duration::from_secs(seconds.min(u32::MAX.into()))),
        };
        let home = variable("HOME").map(PathBuf::from);
        let old_cache = home.as_ref().map(|home| home.join(".debuginfod_client_cache"));
        let caches =
            variable("XDG_CACHE_HOME").map(PathBuf::from).or(home.map(|h| h.join(".cache")));
        let urls = variable("DEBUGINFOD_URLS").unwrap_or_default();
        // `ima:` words set a signature policy, and name no server.
        let servers = urls.split_whitespace().filter(|word| !word.starts_with("ima:")).map(|url| {
            let scheme = if url.contains("://") { "" } else { "http://" };
            format!("{scheme}{}", url.trim_end_matches('/'))
        });
        Self {
            servers: servers.collect(),
            cache: (variable("DEBUGINFOD_CACHE_PATH").map(PathBuf::from))
                .or(old_cache.filter(|cache| cache.is_dir()))
                .or(caches.map(|caches| caches.join("debuginfod_client"))),
            patience: seconds("DEBUGINFOD_TIMEOUT", 30),
            max_time: seconds("DEBUGINFOD_MAXTIME", 3600),
            max_size: number("DEBUGINFOD_MAXSIZE").filter(|&size| size > 0).unwrap_or(16 << 30),
        }
    }
}

impl Debuginfod {
    pub fn from_environment(wait: bool) -> Self {
        Self { settings: Settings::read(|name| env::var(name).ok()), wait, ..Self::default() }
    }

    /// The file from the cache or, if downloads are waited for, from a server.
    pub fn file(&self, id: &BuildId, need: Need) -> Option<Found> {
        let path = self.cached_at(id, need)?;
        let cached = || verified(&path, id, need);
        if let Some(found) = cached() {
            return Some(found);
        }
        if self.settings.servers.is_empty() || is_recent_miss(&path) {
            return None;
        }
        if self.wait {
            return self.fetch(id, need).then(cached)?;
        }
        let postponed = &mut self.state().postponed;
        if !postponed.contains(&(id.clone(), need)) {
            postponed.push((id.clone(), need));
        }
        None
    }

    pub fn is_waited_for(&self) -> bool {
        self.wait && !self.settings.servers.is_empty()
    }

    pub fn has_postponed(&self) -> bool {
        !self.state().postponed.is_empty()
    }

    /// Returns whether any file arrived.
    pub fn fetch_postponed(&self) -> bool {
        let postponed = std::mem::take(&mut self.state().postponed);
        let mut arrived = false;
        for (id, need) in postponed {
            let fetched = self.fetch(&id, need);
            // A binary from a distribution is stripped, so its debug file would be missed next.
            if fetched && need == Need::Code {
                self.fetch(&id, Need::Debug);
            }
            arrived |= fetched;
        }
        arrived
    }

    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let remedy = "check DEBUGINFOD_URLS, or unset it";
        self.state()
            .problems
            .iter()
            .map(|cause| Diagnostic::new(cause).with_remedy(remedy))
            .collect()
    }

    /// Asks one server after another, and returns whether the file is now in the cache.
    fn fetch(&self, id: &BuildId, need: Need) -> bool {
        let Some(path) = self.cached_at(id, need) else { return false };
        let mut denials = 0;
        for server in &self.settings.servers {
            if self.state().down.contains(server) {
                continue;
            }
            let url = format!("{server}/buildid/{id}/{}", artifact(need));
            let why = match self.download(&url, &path, id, need) {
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
            let problem = format!("{} was not downloaded: {why}", without_password(&url));
            self.state().problems.push(problem);
        }
        if denials == self.settings.servers.len() {
            // Without the mark, the servers are merely asked again next time.
            _ = create_folder_of(&path).and_then(|_| File::create(&path));
        }
        false
    }

    fn download(&self, url: &str, path: &Path, id: &BuildId, need: Need) -> Result<(), Failure> {
        let mut download = Download::start(url, self.settings.patience, self.settings.max_time);
        let mut chunk = download.next_chunk()?;
        let unwritable =
            |error| Failure::File(format!("{} cannot be written: {error}", path.display()));
        let mut file =
            create_folder_of(path).and_then(NamedTempFile::new_in).map_err(unwritable)?;
        let (mut size, limit) = (0, self.settings.max_size);
        while !chunk.is_empty() {
            size += chunk.len() as u64;
            if size > limit {
                return Err(Failure::File(format!(
                    "it has more than {limit} bytes (DEBUGINFOD_MAXSIZE)"
                )));
            }
            file.write_all(&chunk).map_err(unwritable)?;
            chunk = download.next_chunk()?;
        }
        verified(file.path(), id, need)
            .ok_or(Failure::File("the server sent another file".into()))?;
        file.persist(path).map_err(|failure| unwritable(failure.error))?;
        Ok(())
    }

    fn cached_at(&self, id: &BuildId, need: Need) -> Option<PathBuf> {
        Some(self.settings.cache.as_ref()?.join(id.to_string()).join(artifact(need)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics while it holds the state")
    }
}

fn artifact(need: Need) -> &'static str {
    if need == Need::Code { "executable" } else { "debuginfo" }
}

fn verified(path: &Path, id: &BuildId, need: Need) -> Option<Found> {
    let wanted = Wanted { build_id: Some(id.clone()), ..Wanted::default() };
    Hunt::new(&wanted, need).first([path.into()])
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

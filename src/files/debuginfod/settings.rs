//! The environment variables of elfutils' client, as debuginfod-client-config(7) describes them.

use std::path::PathBuf;
use std::time::Duration;

use crate::files::Opened;
use crate::model::Diagnostic;

#[derive(Clone, Default)]
pub struct Settings {
    pub servers: Vec<String>,
    pub cache: Option<PathBuf>,
    /// How long a server may stay silent.
    pub timeout: Option<Duration>,
    /// The time limit for a whole download.
    pub max_time: Option<Duration>,
    pub max_size: u64,
    /// The HTTP headers that are sent with each request.
    pub headers: Vec<(String, String)>,
    /// Why `DEBUGINFOD_HEADERS_FILE` could not be read.
    pub problem: Option<Diagnostic>,
}

impl Settings {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        // A number of 0 or less means no limit.
        let limit = |name, default: i64| {
            let number = variable(name).and_then(|value| value.trim().parse().ok());
            u64::try_from(number.unwrap_or(default)).ok().filter(|&limit| limit > 0)
        };
        let seconds = |name, default| {
            limit(name, default).map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into())))
        };
        let headers = variable("DEBUGINFOD_HEADERS_FILE").map(headers);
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
            timeout: seconds("DEBUGINFOD_TIMEOUT", 90),
            max_time: seconds("DEBUGINFOD_MAXTIME", 3600),
            max_size: limit("DEBUGINFOD_MAXSIZE", 0).unwrap_or(16 << 30),
            problem: headers.clone().and_then(Result::err),
            headers: headers.and_then(Result::ok).unwrap_or_default(),
        }
    }
}

/// The lines `Name: value` of the file at `path`.
fn headers(path: String) -> Result<Vec<(String, String)>, Diagnostic> {
    let file = Opened::read(&path, 1 << 20).map_err(|error| {
        Diagnostic::new(format!("DEBUGINFOD_HEADERS_FILE {path} cannot be read: {error}"))
    })?;
    let text = String::from_utf8_lossy(&file.bytes);
    let lines = text.trim_start_matches('\u{feff}').lines();
    let fields = lines.filter_map(|line| line.trim().split_once(':'));
    let fields = fields.filter(|(name, _)| ureq::http::HeaderName::try_from(*name).is_ok());
    Ok(fields.map(|(name, value)| (name.into(), value.trim().into())).collect())
}

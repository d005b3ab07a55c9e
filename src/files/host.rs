//! The machine that jittui runs on. The search for a recording's files reaches this machine's
//! libraries, caches and kernel only through [`Host`], so that a test can hide them.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use object::Endianness;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::NoteIterator;

use super::{BuildId, Opened};
use crate::model::{Address, Pid};

const KALLSYMS: &str = "/proc/kallsyms";

#[derive(Clone, Debug, Default)]
pub struct Host {
    /// Only paths that start with this text are visible. It is empty, except in tests.
    visible: OsString,
}

pub(super) struct RunningProcess {
    /// `/proc/PID/root`: the root folder of the process, which may be that of a container.
    pub root: PathBuf,
    pub inner_pid: Pid,
    pub started: SystemTime,
}

impl Host {
    /// Unit tests see only the folders that `tempfile` makes. The tests that run the binary ask
    /// for the same through an environment variable.
    pub(super) fn current() -> Self {
        if cfg!(test) {
            return Self { visible: env::temp_dir().join(".tmp").into() };
        }
        Self { visible: env::var_os("JITTUI_TEST_VISIBLE").unwrap_or_default() }
    }

    /// The value of an environment variable that names a cache or a server.
    pub(super) fn variable(name: &str) -> Option<OsString> {
        if cfg!(test) { None } else { env::var_os(name) }
    }

    /// `path`, if it is absolute and visible.
    pub(super) fn path(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let path = path.as_ref();
        let text = path.as_os_str().as_encoded_bytes();
        let is_visible = path.is_absolute() && text.starts_with(self.visible.as_encoded_bytes());
        is_visible.then(|| path.into())
    }

    /// The process `pid`, if it has a mapping at `address` and its root may be entered.
    pub(super) fn running_process(&self, pid: Pid, address: Address) -> Option<RunningProcess> {
        /// /proc counts in hundredths of a second.
        const TICK: Duration = Duration::from_millis(10);
        /// The position of the start time among the fields that follow the command's name.
        const START_FIELD: usize = 19;
        let folder = self.path(format!("/proc/{}", pid.0))?;
        let maps = self.text(folder.join("maps"))?;
        maps.lines().filter_map(mapping_extent).find(|&(start, _)| start == address.0)?;
        let stat = self.text(folder.join("stat"))?;
        let ticks: u64 = stat.rsplit_once(") ")?.1.split(' ').nth(START_FIELD)?.parse().ok()?;
        let started = self.boot_time()? + TICK.mul_f64(ticks as f64);
        let root = Some(folder.join("root")).filter(|root| root.is_dir())?;
        Some(RunningProcess { root, inner_pid: inner_pid(pid), started })
    }

    fn read(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        fs::read(self.path(path)?).ok()
    }

    fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        Some(String::from_utf8_lossy(&self.read(path)?).into())
    }

    /// Whether `uname -n` and `uname -r` print these names.
    pub(super) fn is_named(&self, hostname: &str, release: &str) -> bool {
        let says = |file, name| self.text(file).is_some_and(|text| text.trim() == name);
        says("/proc/sys/kernel/hostname", hostname) && says("/proc/sys/kernel/osrelease", release)
    }

    pub(super) fn boot_time(&self) -> Option<SystemTime> {
        let statistics = self.text("/proc/stat")?;
        let seconds = statistics.lines().find_map(|line| line.strip_prefix("btime "))?;
        Some(UNIX_EPOCH + Duration::from_secs(seconds.parse().ok()?))
    }

    pub(super) fn kernel_build_id(&self) -> Option<BuildId> {
        let notes = self.read("/sys/kernel/notes")?;
        let endian = Endianness::default();
        // A note has the same layout in 32-bit and 64-bit files.
        let notes = NoteIterator::<FileHeader64<Endianness>>::new(endian, 4, &notes).ok()?;
        let note = notes
            .map_while(Result::ok)
            .find(|note| note.name() == ELF_NOTE_GNU && note.n_type(endian) == NT_GNU_BUILD_ID)?;
        BuildId::new(note.desc())
    }

    /// The running kernel's build id, for a recording that lists none. The recording must be from
    /// a machine of this name and release, and have `symbol` at its address in this boot.
    pub fn build_id_of_this_boot(
        &self,
        hostname: &str,
        release: &str,
        (symbol, address): &(String, Address),
    ) -> Option<BuildId> {
        if !self.is_named(hostname, release) {
            return None;
        }
        let list = BufReader::new(File::open(self.path(KALLSYMS)?).ok()?);
        let mut lines = list.lines().map_while(Result::ok);
        let line = lines.find(|line| line.rsplit(' ').next() == Some(symbol))?;
        let listed = u64::from_str_radix(line.split(' ').next()?, 16).ok()?;
        if listed == address.0 { self.kernel_build_id() } else { None }
    }

    pub(super) fn kallsyms(&self) -> Option<Opened> {
        Some(Opened { path: KALLSYMS.into(), bytes: self.read(KALLSYMS)?.into() })
    }

    /// The vdso of this process.
    pub(super) fn vdso(&self) -> Option<Opened> {
        let maps = self.text("/proc/self/maps")?;
        let (start, size) = mapping_extent(maps.lines().find(|line| line.ends_with(" [vdso]"))?)?;
        let mut bytes = vec![0; usize::try_from(size).ok()?];
        File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok()?;
        Some(Opened { path: "[vdso]".into(), bytes: bytes.into() })
    }
}

/// The pid by which a running process knows itself. In a container it differs from `pid`.
pub fn inner_pid(pid: Pid) -> Pid {
    let status = fs::read(format!("/proc/{}/status", pid.0)).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let pids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
    pids.and_then(|pids| pids.split_whitespace().next_back()?.parse().ok()).map_or(pid, Pid)
}

/// When the file was last created, renamed or changed. Unlike its other times, this cannot be set.
pub(super) fn change_time(status: &fs::Metadata) -> SystemTime {
    UNIX_EPOCH + Duration::new(status.ctime().max(0) as u64, status.ctime_nsec() as u32)
}

/// The start and the size of the mapping that a line of `/proc/PID/maps` describes.
pub fn mapping_extent(line: &str) -> Option<(u64, u64)> {
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).ok());
    Some((start?, end?.checked_sub(start?)?))
}

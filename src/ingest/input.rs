//! Opening what the user named, and telling by its content what it is.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, anyhow, bail, ensure};
use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::code::jit::JitKind;
use crate::files::{archive, is_compressed, open_regular};
use crate::perf::{self, PerfFile};
use crate::work::Progress;

const HEAD_SIZE: usize = 4096;

/// What came through each pipe, in unlinked files. A pipe can be read only once, while a recording
/// is walked twice and may be loaded again.
static SPOOLS: Mutex<Vec<(PathBuf, File)>> = Mutex::new(Vec::new());

pub enum Input {
    Recording(Box<PerfFile>),
    Archive(PathBuf),
    Elf(PathBuf),
    Jit(PathBuf),
}

/// What messages call the input.
pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

pub fn open(path: &Path, progress: &Progress) -> anyhow::Result<Input> {
    let name = name(path);
    if path == "-" {
        ensure!(
            !io::stdin().is_terminal(),
            "{name} is a terminal; pipe `perf record -o -` into it"
        );
        return open_file(&spool(path, || Ok(io::stdin().lock()), progress)?, &name);
    }
    let kind = fs::metadata(path).map_err(|error| unopenable(&name, &error))?.file_type();
    if kind.is_fifo() {
        open_file(&spool(path, || open_fifo(path), progress)?, &name)
    } else if kind.is_dir() {
        let header = path.join("data");
        ensure!(
            header.is_file(),
            "{name} is a folder that holds no recording; name a perf.data file"
        );
        open_file(&header, &self::name(&header))
    } else {
        open_file(path, &name)
    }
}

fn open_file(path: &Path, name: &str) -> anyhow::Result<Input> {
    let file = open_regular(path).map_err(|error| unopenable(name, &error))?;
    let mut head = [0; HEAD_SIZE];
    let len = file.read_at(&mut head, 0).map_err(|error| unopenable(name, &error))?;
    let head = &head[..len];
    ensure!(len > 0, "{name} is empty; make a recording with `perf record` or `jittui record`");
    Ok(if perf::is_recording(head) {
        let mut recording = PerfFile::open(file, name)?;
        // A killed perf has not said that it wrote such files.
        if recording.has_thread_files() || !recording.damage.is_empty() && path.ends_with("data") {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            recording.add_thread_files(folder.unwrap_or(Path::new(".")))?;
        }
        Input::Recording(recording.into())
    } else if head.starts_with(&object::elf::ELFMAG) {
        Input::Elf(path.into())
    } else if archive::is_archive(path) {
        Input::Archive(path.into())
    } else if JitKind::of(head).is_some() {
        Input::Jit(path.into())
    } else {
        bail!(
            "{name} is not a perf recording, an archive, an ELF file or a jitdump; \
             make a recording with `perf record` or `jittui record`"
        )
    })
}

fn unopenable(name: &str, error: &io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::NotFound => anyhow!(
            "{name} does not exist; name a recording with -i, make one with \
             `jittui record -- COMMAND`, or try `jittui demo`"
        ),
        ErrorKind::PermissionDenied => anyhow!(
            "{name} may not be read by this user; perf writes it for its owner alone, so `chown` it"
        ),
        _ => anyhow!("cannot read {name}: {error}"),
    }
}

/// A FIFO that nobody writes to reads as empty, and is not waited for.
fn open_fifo(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    fcntl(&file, FcntlArg::F_SETFL(OFlag::empty()))?;
    Ok(file)
}

/// A path to the content of the pipe `path`, which is read if it has not been.
fn spool<R: Read>(
    path: &Path,
    open: impl FnOnce() -> io::Result<R>,
    progress: &Progress,
) -> anyhow::Result<PathBuf> {
    if content_path(path) == path {
        let pipe = open().map_err(|error| unopenable(&name(path), &error))?;
        let file = copy(pipe, &name(path), progress)?;
        spools().push((path.into(), file));
    }
    Ok(content_path(path))
}

/// Where the bytes of `input` can be read again: in its spool if it is a pipe that was loaded.
pub fn content_path(input: &Path) -> PathBuf {
    match spools().iter().find(|(pipe, _)| pipe == input) {
        Some((_, file)) => format!("/proc/self/fd/{}", file.as_raw_fd()).into(),
        None => input.into(),
    }
}

fn spools() -> MutexGuard<'static, Vec<(PathBuf, File)>> {
    SPOOLS.lock().expect("no thread panics while it has the spools")
}

fn copy(mut pipe: impl Read, name: &str, progress: &Progress) -> anyhow::Result<File> {
    const CHUNK_SIZE: u64 = 64 << 10;
    let no_room =
        || format!("cannot keep {name} in a temporary file; set TMPDIR to a folder with room");
    let mut file = tempfile::tempfile().with_context(no_room)?;
    let mut chunk = Vec::new();
    progress.expect(0);
    for index in 0u64.. {
        chunk.clear();
        let read = pipe.by_ref().take(CHUNK_SIZE).read_to_end(&mut chunk);
        let len = read.with_context(|| format!("cannot read {name}"))?;
        file.write_all(&chunk).with_context(no_room)?;
        progress.advance(len as u64)?;
        // A foreign stream may have no end, and its start is enough to refuse it.
        if len == 0 || index == 0 && !may_be_readable(&chunk) {
            break;
        }
    }
    Ok(file)
}

fn may_be_readable(head: &[u8]) -> bool {
    const TAR_MAGIC_AT: usize = 257;
    perf::is_recording(head)
        || head.starts_with(&object::elf::ELFMAG)
        || JitKind::of(head).is_some()
        || is_compressed(head)
        || head.get(TAR_MAGIC_AT..).is_some_and(|rest| rest.starts_with(b"ustar"))
}

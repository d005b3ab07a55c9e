//! Opening what the user named, and telling by its content what it is.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, anyhow, bail, ensure};

use super::Request;
use super::pipe::Pipe;
use crate::code::jit::JitKind;
use crate::files::{archive, is_compressed, open_regular};
use crate::model::Endian;
use crate::perf::{self, PIPE_HEADER_SIZE, PerfFile};
use crate::work::Progress;

const HEAD_SIZE: usize = 4096;

/// What came through the pipes that had to be kept, in unlinked files. A pipe can be read only once,
/// and only from front to back.
static SPOOLS: Mutex<Vec<(PathBuf, File)>> = Mutex::new(Vec::new());

pub enum Input {
    Recording(Box<PerfFile>),
    /// The output of `perf record -o -`, with the header that has been read from it.
    Stream(Pipe, Vec<u8>, Endian),
    Archive(PathBuf),
    Elf(PathBuf),
    Jit(PathBuf),
}

/// What messages call the input.
pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

pub fn open(request: &Request, progress: &Progress) -> anyhow::Result<Input> {
    let (path, name) = (request.input.as_path(), name(&request.input));
    if content_path(path) != path {
        return open_file(&content_path(path), &name);
    } else if path == "-" {
        ensure!(
            !io::stdin().is_terminal(),
            "{name} is a terminal; pipe `perf record -o -` into it"
        );
        let file =
            io::stdin().as_fd().try_clone_to_owned().map_err(|error| unopenable(&name, &error))?;
        return open_pipe(Pipe::new(file.into(), name), request, progress);
    }
    let kind = fs::metadata(path).map_err(|error| unopenable(&name, &error))?.file_type();
    if kind.is_fifo() {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let file = file.map_err(|error| unopenable(&name, &error))?;
        open_pipe(Pipe::new(file, name), request, progress)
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

/// The output of a perf that this program has started.
pub fn of_perf(mut pipe: Pipe, progress: &Progress) -> anyhow::Result<Input> {
    let head = pipe.read(PIPE_HEADER_SIZE, progress)?;
    let endian = perf::pipe_endian(&head).context("perf wrote no recording")?;
    Ok(Input::Stream(pipe, head, endian))
}

/// What is no stream of records is read to its end first.
fn open_pipe(mut pipe: Pipe, request: &Request, progress: &Progress) -> anyhow::Result<Input> {
    const PIECE_SIZE: usize = 64 << 10;
    progress.expect(0);
    let mut piece = pipe.read(PIPE_HEADER_SIZE, progress)?;
    if let Some(endian) = perf::pipe_endian(&piece).filter(|_| !request.keeps_pipe) {
        return Ok(Input::Stream(pipe, piece, endian));
    }
    piece.extend(pipe.read(PIECE_SIZE, progress)?);
    let name = pipe.name.clone();
    let no_room =
        || format!("cannot keep {name} in a temporary file; set TMPDIR to a folder with room");
    let mut file = tempfile::tempfile().with_context(no_room)?;
    // A foreign stream may have no end, and its start is enough to refuse it.
    let is_worth_reading = may_be_readable(&piece);
    while !piece.is_empty() {
        file.write_all(&piece).with_context(no_room)?;
        piece = if is_worth_reading { pipe.read(PIECE_SIZE, progress)? } else { Vec::new() };
    }
    keep(&request.input, file);
    open_file(&content_path(&request.input), &name)
}

/// From now on, `file` is read in the place of the pipe `input`.
pub fn keep(input: &Path, file: File) {
    spools().push((input.into(), file));
}

/// Where the bytes of `input` can be read again: in its spool if it is a pipe that was kept.
pub fn content_path(input: &Path) -> PathBuf {
    const DESCRIPTORS: &str = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let mut spools = spools();
    let Some((_, file)) = spools.iter_mut().find(|(pipe, _)| pipe == input) else {
        return input.into();
    };
    // On macOS, whoever opens the path shares this position.
    _ = file.rewind();
    format!("{DESCRIPTORS}/{}", file.as_raw_fd()).into()
}

fn spools() -> MutexGuard<'static, Vec<(PathBuf, File)>> {
    SPOOLS.lock().expect("no thread panics while it has the spools")
}

fn may_be_readable(head: &[u8]) -> bool {
    const TAR_MAGIC_AT: usize = 257;
    perf::is_recording(head)
        || head.starts_with(&object::elf::ELFMAG)
        || JitKind::of(head).is_some()
        || is_compressed(head)
        || head.get(TAR_MAGIC_AT..).is_some_and(|rest| rest.starts_with(b"ustar"))
}

//! Opens what the user named, and tells from its content what it is.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, anyhow, bail, ensure};

use super::Request;
use super::pipe::Pipe;
use crate::code::jit::JitKind;
use crate::files::{archive, is_compressed, open_regular, own_folder};
use crate::model::Endian;
use crate::perf::{self, PIPE_HEADER_SIZE, PerfFile};
use crate::work::Progress;

pub enum Input {
    Recording(Box<PerfFile>),
    /// The output of `perf record -o -`, with the header that has been read from it.
    Stream(Pipe, Vec<u8>, Endian),
    Archive(PathBuf),
    Elf(PathBuf),
    Jit(PathBuf),
}

/// The kinds of file that can be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Recording,
    Archive,
    Elf,
    /// A jitdump, a perf map or a HotSpot log.
    Jit,
}

impl Format {
    /// Returns the format of a file. The folder that `perf record --threads` writes is a recording.
    pub fn of(path: &Path) -> Option<Self> {
        let path = &own_folder::head_of(path);
        Self::of_file(&open_regular(path).ok()?, path).ok()?
    }

    fn of_file(file: &File, path: &Path) -> io::Result<Option<Self>> {
        let mut head = [0; 4096];
        let len = file.read_at(&mut head, 0)?;
        let format = Self::guess(&head[..len]);
        Ok(format.filter(|&format| format != Self::Archive || archive::is_archive(path)))
    }

    /// Guesses the format from the first bytes alone. Any compressed file counts as an archive.
    fn guess(head: &[u8]) -> Option<Self> {
        const TAR_MAGIC_AT: usize = 257;
        let is_tar = head.get(TAR_MAGIC_AT..).is_some_and(|rest| rest.starts_with(b"ustar"));
        if perf::is_recording(head) {
            Some(Self::Recording)
        } else if head.starts_with(&object::elf::ELFMAG) {
            Some(Self::Elf)
        } else if is_tar || is_compressed(head) {
            Some(Self::Archive)
        } else {
            JitKind::of(head).map(|_| Self::Jit)
        }
    }
}

/// Copies of the pipes that have been read, in unlinked files. A pipe can be read only once, so a
/// second load reads its copy. Clones share the copies.
#[derive(Clone, Debug, Default)]
pub struct Spools(Arc<Mutex<Vec<(PathBuf, File)>>>);

impl Spools {
    pub(super) fn add(&self, pipe: &Path, copy: File) {
        self.lock().push((pipe.into(), copy));
    }

    /// Returns a path from which `input` can be read again: that of its copy, if it has one.
    pub fn content_path(&self, input: &Path) -> PathBuf {
        const FDS: &str = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
        let mut spools = self.lock();
        let Some((_, copy)) = spools.iter_mut().find(|(pipe, _)| pipe == input) else {
            return input.into();
        };
        // On macOS, opening the path shares this file position.
        _ = copy.rewind();
        format!("{FDS}/{}", copy.as_raw_fd()).into()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(PathBuf, File)>> {
        self.0.lock().expect("no thread panics while it holds the lock")
    }
}

/// Returns the input's name for messages.
pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

pub fn open(request: &Request, progress: &Progress) -> anyhow::Result<Input> {
    let path = request.input.as_path();
    let name = name(&request.input);
    let content = request.spools.content_path(path);
    if content != path {
        return open_file(&content, &name);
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
        let header = own_folder::head_of(path);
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
    const REMEDY: &str = "make a recording with `perf record` or `jittui record`";
    Ok(match Format::of_file(&file, path).map_err(|error| unopenable(name, &error))? {
        Some(Format::Recording) => {
            let mut recording = PerfFile::open(file, name)?;
            // The header of a killed `perf record --threads` does not say that there are more files.
            let may_be_killed = !recording.damage.is_empty() && path.ends_with("data");
            if recording.has_thread_files() || may_be_killed {
                let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
                recording.add_thread_files(folder.unwrap_or(Path::new(".")))?;
            }
            Input::Recording(recording.into())
        }
        Some(Format::Archive) => Input::Archive(path.into()),
        Some(Format::Elf) => Input::Elf(path.into()),
        Some(Format::Jit) => Input::Jit(path.into()),
        None if file.metadata()?.len() == 0 => bail!("{name} is empty; {REMEDY}"),
        None => {
            bail!("{name} is not a perf recording, an archive, an ELF file or a jitdump; {REMEDY}")
        }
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

/// Opens the output of a perf that this program has started.
pub fn of_perf(mut pipe: Pipe, progress: &Progress) -> anyhow::Result<Input> {
    let head = pipe.read(PIPE_HEADER_SIZE, progress)?;
    let endian = perf::pipe_endian(&head).context("perf wrote no recording")?;
    Ok(Input::Stream(pipe, head, endian))
}

/// A stream of records is loaded as it arrives. Anything else is copied to a spool first.
fn open_pipe(mut pipe: Pipe, request: &Request, progress: &Progress) -> anyhow::Result<Input> {
    const READ_SIZE: usize = 64 << 10;
    progress.expect(0);
    let mut bytes = pipe.read(PIPE_HEADER_SIZE, progress)?;
    if let Some(endian) = perf::pipe_endian(&bytes)
        && !request.keeps_pipe
    {
        return Ok(Input::Stream(pipe, bytes, endian));
    }
    bytes.extend(pipe.read(READ_SIZE, progress)?);
    let name = pipe.name.clone();
    let no_room =
        || format!("cannot keep {name} in a temporary file; set TMPDIR to a folder with room");
    let mut file = tempfile::tempfile().with_context(no_room)?;
    // A stream of unknown format may never end, and its start is enough to refuse it.
    let is_worth_reading = Format::guess(&bytes).is_some();
    while !bytes.is_empty() {
        file.write_all(&bytes).with_context(no_room)?;
        bytes = if is_worth_reading { pipe.read(READ_SIZE, progress)? } else { Vec::new() };
    }
    request.spools.add(&request.input, file);
    open_file(&request.spools.content_path(&request.input), &name)
}

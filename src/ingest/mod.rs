//! Turns a recording into a profile.
//!
//! [`owners`] knows which code was at an address at a time. [`samples`] turns records into samples,
//! with the callers that [`chains`] finds. [`lookup`] leads from a profile back to its code. The
//! [`loader`] drives them all, for a [`mod@file`] or a [`stream`].

mod chains;
mod chunks;
mod feed;
mod file;
mod heap;
mod input;
mod journal;
mod loader;
mod lookup;
mod owners;
mod pipe;
mod samples;
mod stream;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;

pub use feed::{Feed, SnapshotPace, Source};
pub use input::{Format, Spools, name as input_name};
pub use lookup::{Completeness, DataSymbol, Deopt, FunctionRef, GeneratedCode, Located, Recording};

use crate::files::{Finder, Search, archive};
use crate::model::Header;
use crate::perf::{Metadata, PIPE_HEADER_SIZE, PerfFile, Splitter};
use crate::work::Progress;
use feed::Watcher;
use input::Input;
use loader::Loader;
use lookup::alone;
use stream::Stream;

/// What to open.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A recording, an archive, an ELF file or a jitdump; `-` is standard input.
    pub input: PathBuf,
    pub search: Search,
    /// Whether call chains and branch records are wanted. Self time needs neither.
    pub stacks: bool,
    /// Whether to read call chains and branch records even without `stacks`, if the recording has
    /// branch records.
    pub branches: bool,
    /// How many entries of a call chain are kept, the sampled one included.
    pub max_stack: Option<usize>,
    /// Whether functions keep their mangled names.
    pub mangled: bool,
    /// Whether [`crate::model::Profile::addresses`] are wanted.
    pub addresses: bool,
    /// Whether [`crate::model::Profile::parallelism`] is wanted.
    pub latency: bool,
    /// Whether a pipe is copied to `spools` before it is loaded, because its bytes are needed
    /// again.
    pub keeps_pipe: bool,
    /// To load a pipe a second time, use a clone of the first request, which shares these.
    pub spools: Spools,
    /// Whether to wait for debuginfod. Otherwise see [`Recording::downloads`].
    pub wait_for_downloads: bool,
}

/// Fails with [`crate::work::Cancelled`] if `progress` is cancelled.
pub fn load(request: &Request, progress: &Progress) -> anyhow::Result<Recording> {
    load_input(input::open(request, progress)?, request, progress, None)
}

fn load_input(
    input: Input,
    request: &Request,
    progress: &Progress,
    watcher: Option<Watcher>,
) -> anyhow::Result<Recording> {
    let finder =
        || Arc::new(Finder::new(&request.search, &request.input, request.wait_for_downloads));
    let name = input::name(&request.input);
    match input {
        Input::Recording(file) => {
            let PerfFile { metadata, records, damage } = *file;
            let mut loader = Loader::new(request, name, metadata, finder());
            loader.damage = damage;
            file::load(loader, &records, progress, watcher)
        }
        Input::Stream(pipe, header, endian) => {
            let loader = Loader::new(request, pipe.name.clone(), Metadata::new(endian), finder());
            let is_kept = watcher.is_some() || !request.wait_for_downloads;
            let recording =
                pipe.load(Stream::new(loader, is_kept.then_some(&header)), progress, watcher)?;
            // The downloaded files are used only by a second load, which needs a copy of the pipe.
            if let Some(records) = &recording.records
                && recording.downloads().is_some()
                && let Ok(file) = tempfile::tempfile()
                    .and_then(|mut file| records.write(&mut file).map(|()| file))
            {
                request.spools.add(&request.input, file);
            }
            Ok(recording)
        }
        Input::Elf(path) => alone::elf(&path, name, finder(), request.mangled),
        Input::Jit(path) => alone::jit(&path, name, finder(), request.mangled),
        Input::Archive(path) => load_archive(&path, request, progress, watcher),
    }
}

fn load_archive(
    path: &Path,
    request: &Request,
    progress: &Progress,
    watcher: Option<Watcher>,
) -> anyhow::Result<Recording> {
    let (inner, unpacked) = unpack(path, request, progress)?;
    let unpacked = Arc::new(unpacked);
    let with_files = |mut recording: Recording| {
        recording._unpacked = Some(unpacked.clone());
        recording
    };
    let input = input::open(&inner, progress)?;
    let Some(Watcher { pace, is_cleared, deliver }) = watcher else {
        return load_input(input, &inner, progress, None).map(with_files);
    };
    let deliver = &mut |snapshot| deliver(with_files(snapshot));
    load_input(input, &inner, progress, Some(Watcher { pace, is_cleared, deliver })).map(with_files)
}

/// Reads no more of the input than its header needs.
pub fn load_header(request: &Request) -> anyhow::Result<Header> {
    let progress = Progress::default();
    match input::open(request, &progress)? {
        Input::Recording(mut file) => {
            file.read_preamble()?;
            Ok(loader::header(&file.metadata))
        }
        Input::Stream(mut pipe, _, endian) => {
            let mut metadata = Metadata::new(endian);
            let mut is_complete = false;
            let mut splitter = Splitter::new(endian, PIPE_HEADER_SIZE as u64);
            while !is_complete {
                let bytes = pipe.read(4096, &progress)?;
                let pushed = splitter.push(&bytes, |record| {
                    metadata.absorb(record);
                    is_complete |= record.is_sample();
                });
                is_complete |= bytes.is_empty() || pushed.is_err();
            }
            Ok(loader::header(&metadata))
        }
        Input::Archive(path) => load_header(&unpack(&path, request, &progress)?.0),
        code => Ok(load_input(code, request, &progress, None)?.profile.header),
    }
}

/// Returns the request for the recording in the archive at `path`, and the guard of its unpacked
/// files.
fn unpack(
    path: &Path,
    request: &Request,
    progress: &Progress,
) -> anyhow::Result<(Request, archive::Unpacked)> {
    let unpacked = archive::unpack(path, &request.search, progress)?;
    let name = input::name(&request.input);
    ensure!(
        !archive::is_archive(&unpacked.recording),
        "{name} holds another archive and no recording"
    );
    let input = unpacked.recording.clone();
    let search = unpacked.search.clone();
    Ok((Request { input, search, ..request.clone() }, unpacked))
}

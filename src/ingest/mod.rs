//! Makes a profile of a recording, and resolves each address once.
//!
//! The file is walked twice, and its samples are never sorted. The [`survey`] gathers the records
//! that change what an address means, and [`memory`] indexes them by address and time. The
//! [`replay`] then asks that index about each caller, and about each of the [`leaves`].

mod alone;
mod binaries;
mod chains;
mod code;
mod diagnose;
mod drafts;
mod facts;
mod functions;
mod heap;
mod history;
mod input;
mod jit;
mod leaves;
mod losses;
mod memory;
mod recording;
mod replay;
mod sites;
mod spaces;
mod survey;
mod threads;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;

pub use input::{content_path, name as input_name};
pub use recording::{Located, Recording, Routine};

use crate::files::{Finder, Search, archive};
use crate::isa;
use crate::model::Header;
use crate::perf::{self, PerfFile};
use crate::work::Progress;
use binaries::{Binaries, BinaryId};
use chains::Chains;
use code::{Code, Gap, Viewpoint};
use facts::Home;
use history::Span;
use input::Input;
use jit::SampleClock;
use memory::Memory;
use sites::{Frame, Sites};
use spaces::SpaceId;
use survey::Survey;
use threads::Threads;

/// What to open.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A recording, an archive, an ELF file or a jitdump; `-` is standard input.
    pub input: PathBuf,
    pub search: Search,
    /// Whether call chains and branch records are wanted. Self time needs neither.
    pub stacks: bool,
    /// Whether to read both all the same, if the recording has branch records.
    pub branches: bool,
    /// Whether to wait for debuginfod. Otherwise see [`Recording::downloads`].
    pub wait_for_downloads: bool,
}

/// Fails with [`crate::work::Cancelled`] if `progress` is cancelled.
pub fn load(request: &Request, progress: &Progress) -> anyhow::Result<Recording> {
    let finder =
        || Arc::new(Finder::new(&request.search, &request.input, request.wait_for_downloads));
    let name = input::name(&request.input);
    match input::open(&request.input, progress)? {
        Input::Recording(file) => load_recording(*file, &name, finder(), request, progress),
        Input::Elf(path) => alone::elf(&path, name, finder()),
        Input::Jit(path) => alone::jit(&path, name, finder()),
        Input::Archive(path) => {
            let (inner, unpacked) = unpack(&path, request, progress)?;
            Ok(Recording { _unpacked: Some(unpacked), ..load(&inner, progress)? })
        }
    }
}

/// Reads no more of the input than its header needs.
pub fn load_header(request: &Request) -> anyhow::Result<Header> {
    let progress = Progress::default();
    match input::open(&request.input, &progress)? {
        Input::Recording(mut file) => {
            file.read_preamble()?;
            Ok(header(&file))
        }
        Input::Archive(path) => load_header(&unpack(&path, request, &progress)?.0),
        Input::Elf(_) | Input::Jit(_) => Ok(load(request, &progress)?.profile.header),
    }
}

/// The request for what the archive at `path` holds, and the owner of its files.
fn unpack(
    path: &std::path::Path,
    request: &Request,
    progress: &Progress,
) -> anyhow::Result<(Request, archive::Unpacked)> {
    let unpacked = archive::unpack(path, &request.search, progress)?;
    let name = input::name(&request.input);
    ensure!(
        !archive::is_archive(&unpacked.recording),
        "{name} holds another archive and no recording"
    );
    let (input, search) = (unpacked.recording.clone(), unpacked.search.clone());
    Ok((Request { input, search, ..*request }, unpacked))
}

fn header(file: &PerfFile) -> Header {
    let (features, endian) = (&file.metadata.features, file.metadata.endian());
    let machine = features.arch().and_then(|arch| isa::machine_named(&arch, endian));
    Header { machine, cpuid: features.cpuid(), fields: perf::describe(&file.metadata) }
}

fn load_recording(
    mut file: PerfFile,
    name: &str,
    finder: Arc<Finder>,
    request: &Request,
    progress: &Progress,
) -> anyhow::Result<Recording> {
    let stacks = request.stacks || request.branches && file.metadata.events.have_branch_records();
    let _frugal = heap::Frugal::begin();
    progress.expect(2 * file.records.size());
    let mut survey = Survey::of(&mut file, stacks, progress)?;
    let metadata = &file.metadata;
    ensure!(!metadata.events.all.is_empty(), "{name} ends before it names any event; record again");
    let header = header(&file);
    let clock = SampleClock::new(metadata, survey.span, survey.time_conversion);
    let memory = Memory::new(&survey, metadata, &clock, Binaries::new(finder, header.machine));
    let threads = Threads::new(&std::mem::take(&mut survey.changes));
    let chains = stacks.then(|| {
        let machine = header.machine.or_else(|| memory.machine_of_first_file());
        Chains::new(machine, survey.deferred_chains, metadata.features.branch_stack_depth())
    });

    let (mut profile, origins) = replay::replay(&file, &memory, threads, chains, progress)?;
    profile.header = header;
    profile.code_loads = memory.jits.code_loads(&memory.spaces);
    if metadata.events.has_tracepoints() {
        survey.losses.add_tracing_data();
    }
    let losses = survey.losses.diagnostics(survey.sampled.values().sum());
    profile.diagnostics.splice(..0, [file.damage, survey.damage, losses].concat());
    diagnose::diagnose(&mut profile, &origins, &memory, &clock);
    Ok(Recording { profile, memory, origins, _unpacked: None })
}

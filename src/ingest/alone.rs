//! A file of code that is opened on its own: all its functions, and no events.

use std::path::Path;
use std::sync::Arc;

use super::Recording;
use super::code::{Code, Hit, Viewpoint};
use super::functions::Functions;
use super::jit::Jits;
use super::memory::Memory;
use super::spaces::SpaceId;
use crate::code::Elf;
use crate::code::jit::JitFile;
use crate::files::Finder;
use crate::isa;
use crate::model::{Address, Diagnostic, Header, Pid, Time};

pub fn elf(path: &Path, name: String, finder: Arc<Finder>) -> anyhow::Result<Recording> {
    let elf = Elf::open(&finder, path)?;
    let extents: Vec<_> = elf.functions().collect();
    let diagnostics = elf.missing_symbols().into_iter().collect();
    let mut memory = Memory::empty(finder, Some(elf.machine()));
    let binary = memory.binaries.add_open(name.clone(), elf);
    let hit = |extent| Hit::new(Code::Native { binary, extent }, Address(extent.start.0));
    let hits = extents.into_iter().map(|extent| (hit(extent), Time(0))).collect();
    Ok(recording(memory, SpaceId::EMPTY, hits, name, diagnostics))
}

pub fn jit(path: &Path, name: String, finder: Arc<Finder>) -> anyhow::Result<Recording> {
    let file = JitFile::open(path)?;
    let diagnostics = file.diagnostics.clone();
    let mut memory = Memory::empty(finder, file.machine);
    let space = memory.spaces.latest(Pid(0));
    let (jits, file) = Jits::alone(file, space, &memory.spaces);
    let hit = |(load, index): (&crate::code::jit::Load, u32)| {
        (Hit::new(Code::Jit { file, load: index }, load.address), Time(load.time))
    };
    let hits = jits.files[file].loads().iter().zip(0..).map(hit).collect();
    memory.jits = jits;
    Ok(recording(memory, space, hits, name, diagnostics))
}

/// `hits` are the functions, each with a time at which it was there.
fn recording(
    memory: Memory,
    space: SpaceId,
    hits: Vec<(Hit, Time)>,
    name: String,
    mut diagnostics: Vec<Diagnostic>,
) -> Recording {
    let mut functions = Functions::default();
    for (hit, time) in hits {
        functions.id(hit, Viewpoint { space, time }, &memory);
    }
    let (mut profile, origins) = functions.finish();
    let machine = memory.binaries.machine;
    let mut fields = vec![("file".into(), name)];
    fields.extend(machine.map(|machine| ("arch".into(), isa::name(machine))));
    fields.push(("functions".into(), profile.functions.len().to_string()));
    profile.header = Header { machine, cpuid: None, fields };
    diagnostics.extend(memory.binaries.finder.diagnostics());
    profile.diagnostics = diagnostics;
    Recording { profile, memory, origins, _unpacked: None }
}

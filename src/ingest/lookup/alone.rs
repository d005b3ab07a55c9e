//! A file of code that is opened on its own: all its functions, and no events.

use std::path::Path;
use std::sync::Arc;

use super::{Recording, distinguish};
use crate::code::Elf;
use crate::code::jit::JitFile;
use crate::files::Finder;
use crate::ingest::owners::{AddressMap, CodeRef, Hit, SpaceAtTime, SpaceId};
use crate::ingest::samples::Functions;
use crate::isa;
use crate::model::{Address, Diagnostic, Header, Time};

pub fn elf(
    path: &Path,
    name: String,
    finder: Arc<Finder>,
    is_mangled: bool,
) -> anyhow::Result<Recording> {
    let elf = Elf::open(&finder, path)?;
    let extents: Vec<_> = elf.functions().collect();
    let diagnostics = elf.missing_symbols().into_iter().collect();
    let mut map = AddressMap::empty(finder, Some(elf.machine()), is_mangled);
    let binary = map.binaries.add_open(name.clone(), elf);
    let hit = |extent| Hit::new(CodeRef::Native { binary, extent }, Address(extent.start.0));
    let hits = extents.into_iter().map(|extent| (hit(extent), Time::MIN)).collect();
    Ok(recording(map, hits, name, diagnostics))
}

pub fn jit(
    path: &Path,
    name: String,
    finder: Arc<Finder>,
    is_mangled: bool,
) -> anyhow::Result<Recording> {
    let file = JitFile::open(path)?;
    let diagnostics = file.diagnostics.clone();
    let mut map = AddressMap::empty(finder, file.machine, is_mangled);
    let file = map.jits.add_alone(file, &map.images);
    let loads = map.jits.files[file].loads().iter().enumerate();
    let hits = loads
        .map(|(index, load)| (Hit::new(map.jits.code(file, index), load.address), Time(load.time)))
        .collect();
    Ok(recording(map, hits, name, diagnostics))
}

/// `hits` are the functions, each with a time at which it was there.
fn recording(
    map: AddressMap,
    hits: Vec<(Hit, Time)>,
    name: String,
    mut diagnostics: Vec<Diagnostic>,
) -> Recording {
    let mut functions = Functions::default();
    let space = SpaceId::of(AddressMap::ONLY_PID);
    for (hit, time) in hits {
        functions.id(hit, SpaceAtTime { space, time }, &map);
    }
    let (mut profile, origins) = functions.into_profile(&map);
    distinguish(&mut profile, &origins, &map);
    let machine = map.binaries.machine;
    let mut fields = vec![("file".into(), name)];
    fields.extend(machine.map(|machine| ("arch".into(), isa::name(machine))));
    fields.push(("functions".into(), profile.functions.len().to_string()));
    profile.header = Header { machine, cpuid: None, fields };
    diagnostics.extend(map.binaries.finder.diagnostics());
    profile.diagnostics = diagnostics;
    Recording::new(profile, map.into(), origins)
}

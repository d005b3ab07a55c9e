//! Makes the diagnostics for samples that lack a name or code: why, how many, and what to do.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::code::jit::JitKind;
use crate::ingest::owners::{
    AddressMap, BinaryId, CodeRef, FileId, Foreign, FrameMarker, Gap, Kind, Origin, SampleClock,
    SpaceAtTime,
};
use crate::ingest::samples::Origins;
use crate::model::{Address, Diagnostic, FunctionId, Profile, SiteId, Topic};
use crate::store::{SharedSort, Table};

/// Why a function lacks its name or its code. Functions with equal reasons share one diagnostic.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trouble {
    Gap(Gap),
    Unnamed(BinaryId),
    /// Only a debug file was found.
    NoCode(BinaryId),
    NamedOnly(FileId),
    KernelCode(Option<BinaryId>),
    Generated,
}

impl AddressMap {
    fn trouble(&self, code: CodeRef) -> Option<Trouble> {
        match code {
            CodeRef::Native { binary, .. } => {
                self.binaries.elf(binary).ok()?.missing_code().map(|_| Trouble::NoCode(binary))
            }
            CodeRef::Unnamed { binary, .. } => Some(Trouble::Unnamed(binary)),
            CodeRef::Jit { file, .. } => {
                (self.jits.files[file].kind() == JitKind::Map).then_some(Trouble::NamedOnly(file))
            }
            CodeRef::Kernel { module, .. } => Some(Trouble::KernelCode(module)),
            CodeRef::Generated(_) => self.body(code).is_none().then_some(Trouble::Generated),
            CodeRef::Embedded { binary, .. } => Some(Trouble::Gap(Gap::Binary(binary))),
            CodeRef::Unknown(gap) => Some(Trouble::Gap(gap)),
        }
    }

    /// Why the function at `address` lacks a name or bytes, if it does.
    pub fn explain(
        &self,
        Origin { code, space_at_time }: Origin,
        address: Address,
    ) -> Option<Diagnostic> {
        match self.trouble(code)? {
            Trouble::Gap(gap) => Some(self.explain_gap(gap, space_at_time, address)),
            Trouble::NoCode(binary) => self.binaries.elf(binary).ok()?.missing_code().cloned(),
            Trouble::Unnamed(binary) => self.binaries.elf(binary).ok()?.missing_symbols(),
            Trouble::NamedOnly(file) => {
                let path = self.jits.files[file].path.display();
                let cause = format!("{path} gives names only: a perf map holds no code bytes");
                Some(Diagnostic::new(cause).with_remedy("record with `jittui record -- COMMAND`, which copies the code"))
            }
            Trouble::KernelCode(module) => match code {
                CodeRef::Kernel { function, .. } => Some(self.about_kernel(self.kernel.why_no_code(function)?, module, Topic::KernelCode)),
                _ => None,
            },
            Trouble::Generated => Some(
                Diagnostic::new("the recording has no bytes of the code that the kernel generated, such as BPF programs")
                    .with_remedy("record as root with `perf record --kcore`"),
            ),
        }
    }

    fn explain_gap(&self, gap: Gap, space_at_time: SpaceAtTime, address: Address) -> Diagnostic {
        match gap {
            Gap::Unmapped => Diagnostic::new(
                "the recording has no mapping for some addresses, as after a lost record or a skid out of the process",
            ),
            Gap::Binary(binary) => self.explain_binary(binary),
            Gap::Unannounced(_) => self.explain_unannounced(space_at_time),
            Gap::Ambiguous(file) => {
                let path = self.jits.files[file].path.display();
                Diagnostic::new(format!("{path} has several functions at one address, and its times cannot tell them apart"))
                    .with_remedy("record with `perf record -k 1`")
            }
            Gap::Kernel(module) => self.about_kernel(self.kernel.why_unnamed(address), module, Topic::KernelNames),
            Gap::Marker(FrameMarker::Truncated) => Diagnostic::new(
                "the outer frames of this call chain were not recorded",
            )
            .with_remedy("`jittui report --diagnostics` says why"),
            Gap::Marker(FrameMarker::MissingCaller) => Diagnostic::new(
                "the code that was called from here keeps no frame pointer, so the chain skips its caller",
            )
            .with_remedy("record with `--call-graph dwarf`"),
            Gap::Foreign(Foreign::Hypervisor) => {
                Diagnostic::new("the hypervisor's code is not known")
                    .with_remedy("leave it out by recording with the modifier :uk")
            }
            Gap::Foreign(_) => Diagnostic::new("the code of virtual machines is not known")
                .with_remedy("record inside the guest").about(Topic::VirtualMachines),
        }
    }

    /// Gives `diagnostic` a topic. For a module the topic is always its missing file, since that
    /// causes all its other problems.
    fn about_kernel(
        &self,
        diagnostic: Diagnostic,
        module: Option<BinaryId>,
        topic: Topic,
    ) -> Diagnostic {
        match module {
            _ if diagnostic.topic.is_some() => diagnostic,
            Some(module) => {
                diagnostic.about(Topic::MissingFile(self.binaries.all[module].wanted.path.clone()))
            }
            None => diagnostic.about(topic),
        }
    }

    fn explain_binary(&self, id: BinaryId) -> Diagnostic {
        let binary = &self.binaries.all[id];
        let path = &binary.wanted.path;
        match (binary.kind, self.binaries.elf(id)) {
            (Kind::Injected, Err(_)) => {
                let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
                Diagnostic::new(format!(
                    "files jitted-*.so that `perf inject` wrote to {folder} are missing or changed"
                ))
                .with_remedy("copy them or the jitdump beside the recording")
                .about(Topic::MissingFile(format!("{folder}/jitted-*.so")))
            }
            (Kind::Anonymous, _) => {
                Diagnostic::new("simpleperf keeps the names of generated code, but not its bytes")
                    .about(Topic::EmbeddedNames)
            }
            (_, Err(diagnostic)) => diagnostic.clone(),
            (_, Ok(_)) => Diagnostic::new(format!("{path} has no code at some sampled addresses"))
                .with_remedy("if it was rebuilt, pass --symfs DIR with the build that ran"),
        }
    }

    fn explain_unannounced(&self, space_at_time: SpaceAtTime) -> Diagnostic {
        let image = self.images.at(space_at_time);
        let pid = space_at_time.space.pid().unwrap_or_default().0;
        if let Some(path) = self.jits.missing_dump(image) {
            Diagnostic::new(format!("the jitdump {path} was not found"))
                .with_remedy("copy it beside the recording, or pass --jit FILE")
                .about(Topic::MissingFile(path.clone()))
        } else if self.jits.describes(image) {
            Diagnostic::new(format!(
                "process {pid} ran generated code that its JIT did not announce"
            ))
            .with_remedy("record with `jittui record -- COMMAND`, which copies such code too")
        } else {
            Diagnostic::new(format!("process {pid} ran generated code, and neither jit-{pid}.dump nor perf-{pid}.map was found"))
                .with_remedy("pass --jit FILE, or record with `jittui record -- COMMAND`, which copies the code of any JIT")
        }
    }

    /// What is doubtful about the JITs' files.
    fn jit_diagnostics(&self, clock: &SampleClock) -> Vec<Diagnostic> {
        let mut all = self.jits.diagnostics.clone();
        let used = || self.jits.used.iter().map(|&id| (id, &self.jits.files[id]));
        for (id, file) in used().filter(|(_, file)| !file.loads().is_empty()) {
            let path = file.path.display();
            let by_address =
                |why| Diagnostic::new(format!("{path} is matched by address alone, because {why}"));
            if self.jits.lacks_clock(id) && clock.is_monotonic() {
                all.push(
                    by_address("its times are not those of the samples' clock")
                        .with_remedy("check that it is from this run"),
                );
            } else if self.jits.lacks_clock(id) {
                all.push(
                    by_address("the recording was made without -k 1")
                        .with_remedy("record with `perf record -k 1`"),
                );
            } else if self.jits.misnames_clock(id) {
                all.push(Diagnostic::new(format!("{path} claims time-stamp counter ticks, but its times fit the samples' clock and are used as such")));
            }
        }
        all.extend(used().flat_map(|(_, file)| file.diagnostics.iter().cloned()));
        all
    }
}

/// Adds the diagnostics about code to those of `profile`, and puts all in order.
pub fn diagnose(profile: &mut Profile, origins: &Origins, map: &AddressMap, clock: &SampleClock) {
    let mut found = std::mem::take(&mut profile.diagnostics);
    found.extend(map.jit_diagnostics(clock));
    for (function, samples) in troubled(profile, origins, map) {
        let explanation = map.explain(origins.all[function], profile.functions[function].address);
        found.extend(explanation.map(|diagnostic| diagnostic.affecting(samples)));
    }
    found.extend(map.kernel.diagnostics());
    found.extend(map.binaries.finder.diagnostics());

    let mut positions = FxHashMap::default();
    for diagnostic in found {
        let merged = &mut profile.diagnostics;
        let position = diagnostic
            .topic
            .clone()
            .map_or(merged.len(), |topic| *positions.entry(topic).or_insert(merged.len()));
        match merged.get_mut(position) {
            Some(same) => same.samples += diagnostic.samples,
            None => merged.push(diagnostic),
        }
    }
    // Ties are sorted by text, since the order of the functions depends on earlier snapshots.
    let key =
        |said: &Diagnostic| (Reverse(said.samples), (said.samples > 0).then(|| said.cause.clone()));
    profile.diagnostics.shared_sort_by_key(key);
}

/// For each trouble, one function that has it and the number of samples that it affects.
fn troubled(profile: &Profile, origins: &Origins, map: &AddressMap) -> Vec<(FunctionId, u64)> {
    let mut groups: Vec<(FunctionId, u64)> = Vec::new();
    let mut positions = FxHashMap::default();
    let mut group = |(function, origin): (FunctionId, &Origin)| {
        Some(*positions.entry(map.trouble(origin.code)?).or_insert_with(|| {
            groups.push((function, 0));
            groups.len() as u32 - 1
        }))
    };
    let group_of: Table<FunctionId, Option<u32>> = origins.all.iter().map(&mut group).collect();
    if !groups.is_empty() {
        let group_at = |site: SiteId| group_of[profile.sites[site].function];
        // This table is small enough for the processor's cache, and the table of sites is not.
        let is_troubled: Table<SiteId, _> =
            profile.sites.ids().map(|site| group_at(site).is_some()).collect();
        for event in profile.events.values() {
            event.samples.for_each(|_, sample| {
                if is_troubled[sample.site]
                    && let Some(group) = group_at(sample.site)
                {
                    groups[group as usize].1 += 1;
                }
            });
        }
    }
    groups.retain(|&(_, samples)| samples > 0);
    groups
}

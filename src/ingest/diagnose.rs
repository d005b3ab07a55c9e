//! Says why samples lack a name or code, how many do, and what would mend it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::binaries::{BinaryId, Kind};
use super::code::{Code, Gap};
use super::functions::Origins;
use super::jit::{FileId, SampleClock};
use super::memory::Memory;
use super::spaces::SpaceId;
use crate::code::jit::JitKind;
use crate::model::{Address, Diagnostic, FunctionId, Profile, SiteId, Time};
use crate::store::Table;

/// Functions that are troubled for the same reason.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trouble {
    Gap(Gap),
    Unnamed(BinaryId),
    NamedOnly(FileId),
    KernelCode(Option<BinaryId>),
    Generated,
}

impl Memory {
    fn trouble(&self, code: Code) -> Option<Trouble> {
        match code {
            Code::Native { .. } => None,
            Code::Unnamed { binary, .. } => Some(Trouble::Unnamed(binary)),
            Code::Jit { file, .. } => {
                (self.jits.files[file].kind() == JitKind::Map).then_some(Trouble::NamedOnly(file))
            }
            Code::Kernel { module, .. } => Some(Trouble::KernelCode(module)),
            Code::Generated(_) => Some(Trouble::Generated),
            Code::Embedded { binary, .. } => Some(Trouble::Gap(Gap::Binary(binary))),
            Code::Unknown(gap) => Some(Trouble::Gap(gap)),
        }
    }

    /// Why the function `code` at `address` lacks a name or bytes, if it does.
    pub fn explain(&self, code: Code, address: Address) -> Option<Diagnostic> {
        match self.trouble(code)? {
            Trouble::Gap(gap) => Some(self.explain_gap(gap, address)),
            Trouble::Unnamed(binary) => self.binaries.elf(binary).ok()?.missing_symbols(),
            Trouble::NamedOnly(file) => {
                let path = self.jits.files[file].path.display();
                let cause = format!("{path} gives names only: a perf map holds no code bytes");
                Some(Diagnostic::new(cause).with_remedy("record with `jittui record -- COMMAND`, which copies the code"))
            }
            Trouble::KernelCode(_) => match code {
                Code::Kernel { function, .. } => self.kernel.why_no_code(function),
                _ => None,
            },
            Trouble::Generated => Some(
                Diagnostic::new("the recording has no bytes of the code that the kernel generated, such as BPF programs")
                    .with_remedy("`bpftool prog dump jited` shows a program that is still loaded"),
            ),
        }
    }

    fn explain_gap(&self, gap: Gap, address: Address) -> Diagnostic {
        match gap {
            Gap::Unmapped => Diagnostic::new("the recording has no mapping for some addresses")
                .with_remedy(
                    "perf may have lost the records, or a sample skidded out of its process",
                ),
            Gap::Binary(binary) => self.explain_binary(binary),
            Gap::Unannounced(space) => self.explain_unannounced(space),
            Gap::Ambiguous(file) => {
                let path = self.jits.files[file].path.display();
                Diagnostic::new(format!("{path} has several functions at one address, and its times cannot tell them apart"))
                    .with_remedy("record with `perf record -k 1`")
            }
            Gap::Kernel(_) => self.kernel.why_unnamed(address),
            Gap::Elsewhere(SpaceId::TRUNCATED) => Diagnostic::new(
                "the outer frames of this call chain were not recorded",
            )
            .with_remedy("`jittui report --diagnostics` says why"),
            Gap::Elsewhere(SpaceId::MISSING_CALLER) => Diagnostic::new(
                "the code that was called from here keeps no frame pointer, so the chain skips its caller",
            )
            .with_remedy("record with `--call-graph dwarf`"),
            Gap::Elsewhere(SpaceId::HYPERVISOR) => {
                Diagnostic::new("the hypervisor's code is not known")
                    .with_remedy("leave it out by recording with the modifier :uk")
            }
            Gap::Elsewhere(_) => Diagnostic::new("the code of virtual machines is not known")
                .with_remedy("record inside the guest"),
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
            }
            (Kind::Anonymous, _) => {
                Diagnostic::new("simpleperf keeps the names of generated code, but not its bytes")
            }
            (_, Err(diagnostic)) => diagnostic.clone(),
            (_, Ok(_)) => Diagnostic::new(format!("{path} has no code at some sampled addresses"))
                .with_remedy("if it was rebuilt, pass --symfs DIR with the build that ran"),
        }
    }

    fn explain_unannounced(&self, space: SpaceId) -> Diagnostic {
        let lineage = || self.spaces.lineage(space, Time(0)).map(|(space, _)| space);
        let pid = self.spaces.all[space].pid.0;
        if let Some(path) = lineage().find_map(|space| self.jits.missing.get(&space)) {
            Diagnostic::new(format!("the jitdump {path} was not found"))
                .with_remedy("copy it beside the recording, or pass --jit FILE")
        } else if lineage().any(|space| self.jits.describes(space)) {
            Diagnostic::new(format!(
                "process {pid} ran generated code that its JIT did not announce"
            ))
        } else {
            Diagnostic::new(format!("process {pid} ran generated code, and neither jit-{pid}.dump nor perf-{pid}.map was found"))
                .with_remedy("pass --jit FILE, or make the JIT write one, as `jittui record -- COMMAND` does for common runtimes")
        }
    }

    /// What is doubtful about the JITs' files.
    fn jit_diagnostics(&self, clock: &SampleClock) -> Vec<Diagnostic> {
        let mut all = self.jits.diagnostics.clone();
        for (id, file) in self.jits.files.iter().filter(|(_, file)| !file.loads().is_empty()) {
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
        all.extend(self.jits.files.values().flat_map(|file| file.diagnostics.iter().cloned()));
        all
    }
}

/// Adds the diagnostics about code to those of `profile`, and puts all in order.
pub fn diagnose(profile: &mut Profile, origins: &Origins, memory: &Memory, clock: &SampleClock) {
    let mut found = std::mem::take(&mut profile.diagnostics);
    found.extend(memory.jit_diagnostics(clock));
    for (function, samples) in troubled(profile, origins, memory) {
        let explanation =
            memory.explain(origins.all[function].code, profile.functions[function].address);
        found.extend(explanation.map(|diagnostic| diagnostic.affecting(samples)));
    }
    found.extend(memory.kernel.diagnostics());
    found.extend(memory.binaries.finder.diagnostics());

    let mut positions = FxHashMap::default();
    for diagnostic in found {
        let merged = &mut profile.diagnostics;
        let position = *positions.entry(diagnostic.cause.clone()).or_insert(merged.len());
        match merged.get_mut(position) {
            Some(same) => same.samples += diagnostic.samples,
            None => merged.push(diagnostic),
        }
    }
    profile.diagnostics.sort_by_key(|diagnostic| Reverse(diagnostic.samples));
}

/// For each trouble that samples are in, one function that has it and the number of those samples.
fn troubled(profile: &Profile, origins: &Origins, memory: &Memory) -> Vec<(FunctionId, u64)> {
    let mut groups: Vec<(FunctionId, u64)> = Vec::new();
    let mut positions = FxHashMap::default();
    let mut group = |(function, origin): (FunctionId, &super::code::Origin)| {
        Some(*positions.entry(memory.trouble(origin.code)?).or_insert_with(|| {
            groups.push((function, 0));
            groups.len() as u32 - 1
        }))
    };
    let group_of: Table<FunctionId, Option<u32>> = origins.all.iter().map(&mut group).collect();
    if !groups.is_empty() {
        let group_at = |site: SiteId| group_of[profile.sites[site].function];
        // Unlike the table of sites, this stays in the cache.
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

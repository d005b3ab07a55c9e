//! What the JITs' files say about compilations: which there were, and what became of them.

use rustc_hash::FxHashSet;

use super::{FunctionRef, Recording};
use crate::code::Lines;
use crate::code::jit::{CompileFailure, CompileInfo, JitFile, JitKind, MegamorphicSite};
use crate::ingest::owners::{CodeRef, Hit, SpaceAtTime, SpaceId};
use crate::model::{ObjectKind, Pid, Time};

/// A deoptimisation. Its time is `None` if the log's clock cannot be related to that of the
/// samples.
pub type Deopt = crate::code::jit::Deopt<Option<Time>>;

/// One piece of generated code.
pub struct GeneratedCode {
    pub code: FunctionRef,
    pub pid: Pid,
    pub loaded: Option<Time>,
    pub info: CompileInfo,
}

impl Recording {
    /// All the code that the JITs have announced with a time, and then any other generated code that
    /// is in the profile. Only code whose name `is_wanted` is listed.
    pub fn generated_code(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<GeneratedCode> {
        let map = &self.map;
        let mut announced = Vec::new();
        for (image, hit) in map.jits.compilations() {
            let space = SpaceId::of(map.images.all[image].pid);
            announced.push((hit, SpaceAtTime { space, time: hit.loaded.unwrap_or(Time::MAX) }));
        }
        let profile = &self.profile;
        let sampled = profile.functions.iter().filter(|(_, function)| {
            function.size > 0 && profile.object_of(function.symbol).kind == ObjectKind::Jit
        });
        let sampled = sampled.map(|(id, function)| {
            let origin = self.origins.all[id];
            let hit = Hit { code: origin.code, start: function.address, loaded: function.loaded };
            (hit, origin.space_at_time)
        });
        let mut seen = FxHashSet::default();
        let all = announced.into_iter().chain(sampled);
        let wanted = all.filter(|(hit, _)| seen.insert(hit.code) && is_wanted(&map.name(hit.code)));
        let describe = |(hit, space_at_time): (Hit, SpaceAtTime)| GeneratedCode {
            code: self.routine_of(hit, space_at_time),
            pid: map.images.all[map.images.at(space_at_time)].pid,
            loaded: hit.loaded,
            info: map
                .jits
                .load(hit.code)
                .map(|(file, load)| file.compile_info(load))
                .unwrap_or_default(),
        };
        wanted.map(describe).collect()
    }

    /// The deoptimisations of `function` that a log has, in order of time.
    pub fn deopts(&self, function: &FunctionRef) -> Vec<Deopt> {
        let jits = &self.map.jits;
        let code = function.origin.code;
        let (CodeRef::Jit { file: id, .. }, Some((file, load))) = (code, jits.load(code)) else {
            return Vec::new();
        };
        let loaded = jits.load_time(id, load);
        let deopts = jits.v8_code(code).map_or_else(|| file.deopts(load), |(_, _, it)| it.deopts());
        let after_load = |delay: u64| Some(Time(loaded?.0.saturating_add(delay)));
        deopts.into_iter().map(|deopt| deopt.with_time(after_load)).collect()
    }

    pub fn compile_failures(&self) -> Vec<CompileFailure> {
        self.jit_files().flat_map(JitFile::failures).collect()
    }

    pub fn megamorphic_sites(&self) -> impl Iterator<Item = &MegamorphicSite> {
        self.jit_files().filter_map(JitFile::v8_log).flat_map(|log| &log.megamorphic)
    }

    /// Whether the recording has a log that gives reasons, and not only code.
    pub fn has_jit_log(&self) -> bool {
        self.jit_files().any(|file| !matches!(file.kind(), JitKind::Dump | JitKind::Map))
    }

    /// The lines of generated code with the inlined functions that V8's log knows of.
    pub(super) fn lines_from_v8_log(&self, code: CodeRef) -> Option<Lines> {
        let (file, log, code) = self.map.jits.v8_code(code)?;
        log.lines(code, file)
    }

    fn jit_files(&self) -> impl Iterator<Item = &JitFile> {
        self.map.jits.used.iter().map(|&id| &**self.map.jits.files[id])
    }
}

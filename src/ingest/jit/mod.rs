//! Which piece of generated code owns an address at a time.
//!
//! The code that was announced last before that time does. If there is none, the code that is
//! announced next does, since JITs write their records late. A perf map, which has no times,
//! comes last.

mod clock;
mod find;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub use clock::SampleClock;

use super::binaries::{Binaries, BinaryId, Kind};
use super::code::{Code, Gap, Hit};
use super::history::{History, Span, Tenancy};
use super::spaces::{SpaceId, Spaces};
use crate::code::Content;
use crate::code::jit::{Clock, JitFile, JitKind};
use crate::model::{Address, CodeLoad, Diagnostic, Pid, Time};
use crate::store::{Table, ids};
use clock::Conversion;

ids!(FileId);

/// Where a layer's loads come from. Of two layers that know an address, the lesser wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Dump(FileId),
    Injected,
    HotSpotLog(FileId),
    CopiedDump(FileId),
    Map(FileId),
}

impl Source {
    fn of(id: FileId, file: &JitFile) -> Self {
        match file.kind() {
            JitKind::Dump if file.copied => Self::CopiedDump(id),
            JitKind::Dump => Self::Dump(id),
            JitKind::HotSpotLog => Self::HotSpotLog(id),
            JitKind::Map => Self::Map(id),
        }
    }

    fn file(self) -> Option<FileId> {
        match self {
            Self::Injected => None,
            Self::Dump(id) | Self::CopiedDump(id) | Self::HotSpotLog(id) | Self::Map(id) => {
                Some(id)
            }
        }
    }
}

/// The loads of one source in one space. A tenant is the index of a load in its file, or the id of
/// an injected binary. Without a common clock, every time is 0.
struct Layer {
    source: Source,
    loads: History<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Announced,
    AnnouncedLate,
    Mapped,
}

/// A question about an address.
pub struct Query<'a> {
    pub space: SpaceId,
    pub address: Address,
    pub time: Time,
    /// Whether code that was announced at some time can still, or already, be there.
    pub has_same_memory: &'a dyn Fn(Time) -> bool,
}

#[derive(Default)]
pub struct Jits {
    pub files: Table<FileId, JitFile>,
    /// For each file, how its times become the samples'.
    conversions: Table<FileId, Option<Conversion>>,
    layers: FxHashMap<SpaceId, Vec<Layer>>,
    /// The recorded paths of announced dumps that are not there.
    pub missing: FxHashMap<SpaceId, String>,
    pub diagnostics: Vec<Diagnostic>,
}

type Pending = BTreeMap<(SpaceId, Source), Vec<Tenancy<u32>>>;

impl Jits {
    pub fn new(
        spaces: &Spaces,
        binaries: &Binaries,
        sampled: &FxHashMap<Pid, u64>,
        clock: &SampleClock,
    ) -> Self {
        let found = find::find(spaces, binaries, sampled);
        let mut jits = Self {
            conversions: found.files.values().map(|file| clock.conversion(file)).collect(),
            files: found.files,
            layers: FxHashMap::default(),
            missing: found.missing,
            diagnostics: found.diagnostics,
        };
        let mut pending = Pending::new();
        for (file, space) in found.owners {
            jits.place(file, space, spaces, &mut pending);
        }
        for space in spaces.ids() {
            for mapping in spaces.all[space].mappings.all() {
                let (&Tenancy { start, size, time, .. }, binary) = (mapping, mapping.tenant.binary);
                if binaries.all[binary].kind == Kind::Injected {
                    let loads = pending.entry((space, Source::Injected)).or_default();
                    loads.push(Tenancy { start, size, time, tenant: binary.0 });
                }
            }
        }
        jits.index(pending);
        jits
    }

    /// A file on its own, in `space` and on its own clock.
    pub fn alone(file: JitFile, space: SpaceId, spaces: &Spaces) -> (Self, FileId) {
        let mut jits = Self::default();
        jits.conversions.push((file.clock != Clock::None).then_some(Conversion::SAME));
        let id = jits.files.push(file);
        let mut pending = Pending::new();
        jits.place(id, space, spaces, &mut pending);
        jits.index(pending);
        (jits, id)
    }

    /// Shares out the loads and moves of a file that the process with the space `owner` wrote.
    fn place(&self, id: FileId, owner: SpaceId, spaces: &Spaces, pending: &mut Pending) {
        let (file, conversion) = (&self.files[id], self.conversions[id]);
        let owner_pid = spaces.all[owner].pid;
        let mut add = |load: usize, start, pid, time| {
            // A forked child may write to its parent's dump.
            let is_child = pid != Pid(0) && file.pid == Some(owner_pid) && pid != owner_pid;
            let child = spaces.of(pid).next_back().filter(|_| is_child);
            let space = child.unwrap_or(owner);
            let time = conversion.map(|conversion| conversion.apply(time));
            let space = time.map_or(space, |time| {
                spaces.at(spaces.all[space].pid, time, &mut { Span::ALWAYS })
            });
            let (size, time) = (file.loads()[load].size.into(), time.unwrap_or_default());
            let loads = pending.entry((space, Source::of(id, file))).or_default();
            loads.push(Tenancy { start, size, time, tenant: load as u32 });
        };
        let mut moves = file.moves().iter().peekable();
        for (index, load) in file.loads().iter().enumerate() {
            add(index, load.address, load.pid, load.time);
            while let Some(moved) = moves.next_if(|moved| moved.position <= index + 1) {
                add(moved.load, moved.to, moved.pid, moved.time);
            }
        }
    }

    fn index(&mut self, pending: Pending) {
        for ((space, source), loads) in pending {
            self.layers
                .entry(space)
                .or_default()
                .push(Layer { source, loads: History::new(loads) });
        }
    }

    /// Whether the file has times, but not such as can be compared with those of the samples.
    pub fn lacks_clock(&self, file: FileId) -> bool {
        self.conversions[file].is_none() && self.files[file].clock != Clock::None
    }

    /// Whether the file says that its times are ticks, although they are nanoseconds.
    pub fn misnames_clock(&self, file: FileId) -> bool {
        self.files[file].clock == Clock::Tsc && self.conversions[file] == Some(Conversion::SAME)
    }

    /// When a JIT announced the load, if it did so on the samples' clock.
    pub fn load_time(&self, id: FileId, load: usize) -> Option<Time> {
        let file = &self.files[id];
        Some(self.conversions[id].filter(|_| !file.copied)?.apply(file.loads()[load].time))
    }

    /// Whether any file describes generated code in `space` itself.
    pub fn describes(&self, space: SpaceId) -> bool {
        self.layers.contains_key(&space)
    }

    pub fn code_loads(&self, spaces: &Spaces) -> Vec<CodeLoad> {
        let mut all = Vec::new();
        for (&space, layers) in &self.layers {
            let pid = spaces.all[space].pid;
            let has_dump = matches!(layers[0].source, Source::Dump(_));
            for layer in
                layers.iter().filter(|layer| !(has_dump && layer.source == Source::Injected))
            {
                // A move is no compilation.
                let is_load = |load: &&Tenancy<u32>| match layer.source.file() {
                    Some(file) => self.load_time(file, load.tenant as usize) == Some(load.time),
                    None => true,
                };
                all.extend(
                    layer
                        .loads
                        .all()
                        .iter()
                        .filter(is_load)
                        .map(|load| CodeLoad { time: load.time, pid }),
                );
            }
        }
        all.sort_unstable_by_key(|load| (load.time, load.pid));
        all.dedup();
        all
    }

    pub fn find(
        &self,
        query: &Query,
        spaces: &Spaces,
        binaries: &Binaries,
        span: &mut Span,
    ) -> Option<Hit> {
        let hit = self.owner(query, spaces, binaries, span)?;
        Some(self.copy_of(hit, query, span).unwrap_or(hit))
    }

    /// A HotSpot log names methods whose code it does not print, and a copied dump may have that.
    fn copy_of(&self, hit: Hit, query: &Query, span: &mut Span) -> Option<Hit> {
        let Code::Jit { file, load } = hit.code else { return None };
        let (file, load) = (&self.files[file], load as usize);
        if file.has_code(load) {
            return None;
        }
        self.layers.get(&query.space)?.iter().find_map(|layer| {
            let Source::CopiedDump(copies) = layer.source else { return None };
            let around = layer.loads.around(query.address, query.time, span);
            let copy = around.past().next().or(around.next())?;
            let code = Code::Jit { file: copies, load: copy.tenant };
            copy.start.within(hit.start, file.loads()[load].size).map(|_| Hit {
                code,
                start: copy.start,
                ..hit
            })
        })
    }

    /// The bytes from `start` on in the last copy that was made of the code there.
    pub fn copied_bytes(&self, space: SpaceId, start: Address) -> Option<Vec<u8>> {
        self.layers.get(&space)?.iter().find_map(|layer| {
            let Source::CopiedDump(copies) = layer.source else { return None };
            let around = layer.loads.around(start, Time(u64::MAX), &mut { Span::ALWAYS });
            let copy = around.past().next()?;
            let Content::Bytes(bytes) = self.files[copies].body(copy.tenant as usize).ok()?.content
            else {
                return None;
            };
            Some(bytes.get((start.0 - copy.start.0) as usize..)?.to_vec())
        })
    }

    fn owner(
        &self,
        query: &Query,
        spaces: &Spaces,
        binaries: &Binaries,
        span: &mut Span,
    ) -> Option<Hit> {
        let mut ambiguous = None;
        for stage in [Stage::Announced, Stage::AnnouncedLate, Stage::Mapped] {
            for (space, time) in spaces.lineage(query.space, query.time) {
                // What a parent does after the fork is nothing to its child.
                let is_own = space == query.space;
                let mut frozen = Span::ALWAYS;
                let span = if is_own { &mut *span } else { &mut frozen };
                for layer in self.layers.get(&space).into_iter().flatten() {
                    let is_map = matches!(layer.source, Source::Map(_));
                    if is_map != (stage == Stage::Mapped)
                        || stage == Stage::AnnouncedLate && !is_own
                    {
                        continue;
                    }
                    let around = layer.loads.around(query.address, time, span);
                    let hit = match stage {
                        Stage::AnnouncedLate => {
                            self.claim(layer, around.next().into_iter(), query, binaries)
                        }
                        _ => self.claim(layer, around.past(), query, binaries),
                    };
                    match hit {
                        Some(Hit { code: Code::Unknown(_), .. }) => ambiguous = hit,
                        Some(_) if ambiguous.is_none() || !is_map => return hit,
                        _ => {}
                    }
                }
            }
        }
        ambiguous
    }

    /// The code that `layer` has at the address, of `loads` that cover it, the likeliest first.
    fn claim<'a>(
        &self,
        layer: &Layer,
        mut loads: impl Iterator<Item = &'a Tenancy<u32>>,
        query: &Query,
        binaries: &Binaries,
    ) -> Option<Hit> {
        let Some(id) = layer.source.file() else {
            return claim_injected(loads, query, binaries);
        };
        let (file, load) = (&self.files[id], loads.next()?);
        let index = load.tenant as usize;
        if self.conversions[id].is_some() && !(query.has_same_memory)(load.time) {
            return None;
        }
        let differs = |other: &Tenancy<u32>| {
            (other.start, other.size) != (load.start, load.size)
                || file.name(other.tenant as usize) != file.name(index)
        };
        if self.lacks_clock(id) && loads.any(differs) {
            return Some(Hit::unknown(Gap::Ambiguous(id)));
        }
        let code = Code::Jit { file: id, load: load.tenant };
        Some(Hit { code, start: load.start, loaded: self.load_time(id, index) })
    }
}

/// An injected mapping also covers the function's unwind tables, and so overlaps its neighbours.
/// Only its file tells where the code ends.
fn claim_injected<'a>(
    loads: impl Iterator<Item = &'a Tenancy<u32>>,
    query: &Query,
    binaries: &Binaries,
) -> Option<Hit> {
    for load in loads {
        let binary = BinaryId(load.tenant);
        let extent = binaries.elf(binary).ok()?.functions().next()?;
        if query.address.within(load.start, extent.size).is_some() {
            let hit = Hit {
                code: Code::Native { binary, extent },
                start: load.start,
                loaded: Some(load.time),
            };
            return (query.has_same_memory)(load.time).then_some(hit);
        }
    }
    None
}

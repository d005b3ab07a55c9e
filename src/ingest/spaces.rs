//! Address spaces over time. A process gets a new one when it is forked and when it execs.

use rustc_hash::FxHashMap;

use super::binaries::{BinaryId, Catalogue, Kind};
use super::history::{History, Span, Tenancy, value_at};
use crate::model::{Address, FileOffset, Pid, Time};
use crate::perf::{CpuMode, SideRecord};
use crate::store::{Id, Table, ids};

ids!(SpaceId);

/// The spaces that belong to no process.
impl SpaceId {
    pub const KERNEL: Self = Self(0);
    pub const GUEST_KERNEL: Self = Self(1);
    pub const GUEST_USER: Self = Self(2);
    pub const HYPERVISOR: Self = Self(3);
    /// Where the frames lie that a call chain lacks.
    pub const TRUNCATED: Self = Self(4);
    /// Where the frame lies that a call chain skips.
    pub const MISSING_CALLER: Self = Self(5);
    /// Of a process about which nothing is known.
    pub const EMPTY: Self = Self(6);

    /// The space of code that runs in `mode` for the process that has this space.
    #[inline]
    pub fn in_mode(self, mode: CpuMode) -> Self {
        let elsewhere = match mode {
            CpuMode::User | CpuMode::Unknown => Self::EMPTY,
            CpuMode::Kernel => Self::KERNEL,
            CpuMode::GuestKernel => Self::GUEST_KERNEL,
            CpuMode::GuestUser => Self::GUEST_USER,
            CpuMode::Hypervisor => Self::HYPERVISOR,
        };
        // This form needs no jump table.
        std::hint::select_unpredictable(
            matches!(mode, CpuMode::User | CpuMode::Unknown),
            self,
            elsewhere,
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Mapped {
    pub binary: BinaryId,
    pub offset: FileOffset,
}

pub type Mapping = Tenancy<Mapped>;

impl Mapping {
    pub fn file_offset(&self, address: Address) -> FileOffset {
        FileOffset(self.tenant.offset.0.wrapping_add(address.0.wrapping_sub(self.start.0)))
    }
}

#[derive(Default)]
pub struct Space {
    pub pid: Pid,
    /// The space that this one was forked from, and when.
    pub parent: Option<(SpaceId, Time)>,
    pub mappings: History<Mapped>,
    /// Whether it mapped or inherited memory for generated code.
    pub generates_code: bool,
}

pub struct Spaces {
    pub all: Table<SpaceId, Space>,
    by_pid: FxHashMap<Pid, Vec<(Time, SpaceId)>>,
}

impl Default for Spaces {
    fn default() -> Self {
        let all = (0..=SpaceId::EMPTY.0).map(|_| Space::default()).collect();
        Self { all, by_pid: FxHashMap::default() }
    }
}

impl Spaces {
    pub fn new(changes: &[(Time, SideRecord)], catalogue: &mut Catalogue) -> Self {
        let mut spaces = Self::default();
        let mut mappings = FxHashMap::<SpaceId, Vec<Mapping>>::default();
        for &(time, ref change) in changes {
            match *change {
                SideRecord::Fork { pid, parent: (parent, _), copies_memory: true, .. }
                    if pid != parent =>
                {
                    let parent = spaces.latest(parent);
                    spaces.begin(pid, time, Some(parent));
                }
                SideRecord::Comm { pid, exec: true, .. } => _ = spaces.begin(pid, time, None),
                SideRecord::Mmap(ref mmap) => {
                    let space = match mmap.mode {
                        CpuMode::User | CpuMode::Unknown => spaces.latest(mmap.pid),
                        CpuMode::Kernel => SpaceId::KERNEL,
                        _ => continue,
                    };
                    let tenant = Mapped { binary: catalogue.id(mmap), offset: mmap.offset };
                    let kind = catalogue.binaries.all[tenant.binary].kind;
                    spaces.all[space].generates_code |= kind == Kind::Anonymous;
                    let mapping = Mapping { start: mmap.start, size: mmap.size, time, tenant };
                    mappings.entry(space).or_default().push(mapping);
                }
                _ => {}
            }
        }
        for (space, mappings) in mappings {
            spaces.all[space].mappings = History::new(mappings);
        }
        spaces
    }

    /// The last space of `pid`, which gets one if it has none.
    pub fn latest(&mut self, pid: Pid) -> SpaceId {
        let known = self.of(pid).last();
        known.unwrap_or_else(|| self.begin(pid, Time(0), None))
    }

    fn begin(&mut self, pid: Pid, time: Time, parent: Option<SpaceId>) -> SpaceId {
        let generates_code = parent.is_some_and(|parent| self.all[parent].generates_code);
        let parent = parent.map(|parent| (parent, time));
        let space = self.all.push(Space { pid, parent, generates_code, ..Space::default() });
        self.by_pid.entry(pid).or_default().push((time, space));
        space
    }

    /// The spaces of processes.
    pub fn ids(&self) -> impl Iterator<Item = SpaceId> + use<> {
        self.all.ids().skip(SpaceId::EMPTY.index() + 1)
    }

    /// The spaces that `pid` had, in order of time.
    pub fn of(&self, pid: Pid) -> impl DoubleEndedIterator<Item = SpaceId> + Clone {
        self.by_pid.get(&pid).into_iter().flatten().map(|&(_, space)| space)
    }

    pub fn at(&self, pid: Pid, time: Time, span: &mut Span) -> SpaceId {
        let spaces = self.by_pid.get(&pid);
        spaces.and_then(|spaces| value_at(spaces, time, span)).copied().unwrap_or(SpaceId::EMPTY)
    }

    /// `space` at `time`, then each space that it inherits from at the time of the fork.
    pub fn lineage(&self, space: SpaceId, time: Time) -> impl Iterator<Item = (SpaceId, Time)> {
        std::iter::successors(Some((space, time)), |&(space, _)| self.all[space].parent)
    }

    pub fn mapping(
        &self,
        space: SpaceId,
        address: Address,
        time: Time,
        span: &mut Span,
    ) -> Option<&Mapping> {
        self.all[space].mappings.at(address, time, span).or_else(|| {
            let mut ancestors = self.lineage(space, time).skip(1);
            ancestors.find_map(|(space, time)| {
                self.all[space].mappings.at(address, time, &mut { Span::ALWAYS })
            })
        })
    }
}

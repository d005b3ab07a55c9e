//! The mappings of each process over time. A process gets a new image at its fork and at each exec.

use rustc_hash::FxHashMap;

use super::binaries::{BinaryId, Kind};
use super::catalogue::Catalogue;
use super::changes::{Change, ChangeId};
use super::history::{Claim, History, Interval, value_at};
use super::inheritance::Inheritance;
use super::twins::Twin;
use super::{SpaceAtTime, SpaceId};
use crate::model::{Address, FileOffset, Pid, Time};
use crate::perf::{CpuMode, Mmap, SideRecord};
use crate::store::{Id, Table, ids};

ids!(ImageId);

impl ImageId {
    pub const KERNEL: Self = Self(0);
    /// The image of a process about which nothing is known.
    pub const EMPTY: Self = Self(1);
}

const HUGE_PAGE: u64 = 2 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Mapped {
    pub binary: BinaryId,
    pub offset: FileOffset,
    pub change: ChangeId,
    /// Whether this is anonymous memory into which the program has copied that part of the file.
    pub is_copy: bool,
}

pub type Mapping = Claim<Mapped>;

impl Mapping {
    pub fn file_offset(&self, address: Address) -> FileOffset {
        FileOffset(self.owner.offset.0.wrapping_add(address.0.wrapping_sub(self.start.0)))
    }
}

/// The memory of one process, from a fork or an exec until the next exec.
#[derive(Default)]
pub struct ProcessImage {
    pub pid: Pid,
    /// The fork or exec that made the image.
    pub origin: Option<ChangeId>,
    pub fork: Option<Fork>,
    /// The mappings of code, without the inherited ones.
    pub mappings: History<Mapped>,
    pub data: History<Mapped>,
    /// The executable, which is the first file that the image mapped or inherited.
    pub program: Option<BinaryId>,
    /// The mappings that the program may copy into huge pages: its own code, and big libraries.
    pub movable: Vec<Mapping>,
    /// The parts of that code which are mapped at a second address too.
    pub twins: Vec<Twin>,
    /// Whether the image mapped or inherited memory for generated code.
    pub generates_code: bool,
    /// Whether the main thread of the process ended during the recording.
    pub has_exited: bool,
}

/// The moment at which an image was copied from its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fork {
    pub parent: ImageId,
    pub time: Time,
}

pub struct Images {
    pub all: Table<ImageId, ProcessImage>,
    by_pid: FxHashMap<Pid, Vec<(Time, ImageId)>>,
    inheritance: Inheritance,
}

impl Images {
    /// Each of the `sampled` processes gets an image, even if no change names it.
    pub fn new(
        changes: &Table<ChangeId, Change>,
        sampled: &[Pid],
        catalogue: &mut Catalogue,
    ) -> Self {
        let all = (0..=ImageId::EMPTY.0).map(|_| ProcessImage::default()).collect();
        let mut images =
            Self { all, by_pid: FxHashMap::default(), inheritance: Inheritance::default() };
        let mut mappings = FxHashMap::<(ImageId, bool), Vec<Mapping>>::default();
        for (change, &Change { time, ref record, .. }) in changes.iter() {
            match *record {
                SideRecord::Fork { pid, parent: (parent, _), copies_memory: true, .. }
                    if pid != parent =>
                {
                    let parent = images.latest(parent);
                    images.begin(pid, time, Some(change), Some(parent));
                }
                SideRecord::Comm { pid, exec: true, .. } => {
                    _ = images.begin(pid, time, Some(change), None)
                }
                SideRecord::Exit { pid, tid } if pid.0 == tid.0 => {
                    let last = images.of(pid).next_back();
                    last.into_iter().for_each(|image| images.all[image].has_exited = true);
                }
                SideRecord::Mmap(ref mmap) => {
                    let image = match mmap.mode {
                        CpuMode::User | CpuMode::Unknown => images.latest(mmap.pid),
                        CpuMode::Kernel => ImageId::KERNEL,
                        _ => continue,
                    };
                    let (binary, offset) = catalogue.id(mmap, time);
                    let Mmap { start, size, is_data, .. } = *mmap;
                    let mapping = Mapping {
                        start,
                        size,
                        time,
                        owner: Mapped { binary, offset, change, is_copy: false },
                    };
                    let list = mappings.entry((image, is_data)).or_default();
                    list.push(mapping);
                    if !is_data {
                        images.all[image].note(mapping, catalogue.kind(binary), list);
                    }
                }
                _ => {}
            }
        }
        for ((image, is_data), mappings) in mappings {
            let image = &mut images.all[image];
            *(if is_data { &mut image.data } else { &mut image.mappings }) = History::new(mappings);
        }
        sampled.iter().for_each(|&pid| _ = images.latest(pid));
        images.inheritance = Inheritance::new(&images.all, |fork| {
            images.all[fork.parent].mappings.ranges_until(fork.time)
        });
        images
    }

    /// The last image of `pid`. An empty one is made if there is none.
    fn latest(&mut self, pid: Pid) -> ImageId {
        let known = self.of(pid).next_back();
        known.unwrap_or_else(|| self.begin(pid, Time::MIN, None, None))
    }

    fn begin(
        &mut self,
        pid: Pid,
        time: Time,
        origin: Option<ChangeId>,
        parent: Option<ImageId>,
    ) -> ImageId {
        let from = &self.all[parent.unwrap_or(ImageId::EMPTY)];
        let image = self.all.push(ProcessImage {
            pid,
            origin,
            fork: parent.map(|parent| Fork { parent, time }),
            program: from.program,
            movable: from.movable.clone(),
            twins: from.twins.clone(),
            generates_code: from.generates_code,
            ..ProcessImage::default()
        });
        self.by_pid.entry(pid).or_default().push((time, image));
        image
    }

    /// For each image, the nearest one that `matches` among itself and its ancestors.
    pub fn nearest(&self, matches: impl Fn(ImageId) -> bool) -> Table<ImageId, Option<ImageId>> {
        let mut nearest = Table::<ImageId, _>::default();
        for (id, image) in self.all.iter() {
            let inherited = image.fork.and_then(|fork| nearest[fork.parent]);
            nearest.push(if matches(id) { Some(id) } else { inherited });
        }
        nearest
    }

    /// All images except the kernel's and the empty one.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = ImageId> + use<> {
        (ImageId::EMPTY.index() + 1..self.all.len()).map(ImageId::new)
    }

    /// When `pid` was forked or began its first program, if that was during the recording.
    pub fn start_of(&self, pid: Pid) -> Option<Time> {
        let images = self.by_pid.get(&pid)?.iter();
        // perf synthesizes records for its own child before the exec. Those images have no time and
        // no JIT code, and are skipped.
        let mut images =
            images.skip_while(|&&(time, id)| time == Time::MIN && !self.all[id].generates_code);
        Some(images.next()?.0).filter(|&time| time != Time::MIN)
    }

    /// The images that `pid` had, in order of time.
    pub fn of(&self, pid: Pid) -> impl DoubleEndedIterator<Item = ImageId> + Clone {
        self.by_pid.get(&pid).into_iter().flatten().map(|&(_, image)| image)
    }

    pub fn at(&self, space_at_time: SpaceAtTime) -> ImageId {
        self.at_with_interval(space_at_time).0
    }

    /// Also returns the times at which the space has that image.
    pub fn at_with_interval(
        &self,
        SpaceAtTime { space, time }: SpaceAtTime,
    ) -> (ImageId, Interval) {
        let images = space.pid().and_then(|pid| self.by_pid.get(&pid));
        match images.and_then(|images| value_at(images, time)) {
            Some((&image, interval)) => (image, interval),
            None if space == SpaceId::KERNEL => (ImageId::KERNEL, Interval::ALWAYS),
            None => (ImageId::EMPTY, Interval::ALWAYS),
        }
    }

    /// The mapping of code at `address`, which `image` has made or inherited.
    pub fn mapping(&self, image: ImageId, address: Address, time: Time) -> Option<&Mapping> {
        let own = self.all[image].mappings.at(address, time);
        own.or_else(|| self.inherited_mapping(image, address))
    }

    pub fn inherited_mapping(&self, image: ImageId, address: Address) -> Option<&Mapping> {
        let mut forks = self.inheritance.forks(&self.all, image, address);
        forks.find_map(|fork| self.all[fork.parent].mappings.at(address, fork.time))
    }

    pub fn mapping_at(&self, space_at_time: SpaceAtTime, address: Address) -> Option<&Mapping> {
        self.mapping(self.at(space_at_time), address, space_at_time.time)
    }

    /// `image` at `time`, and then each of its ancestors at the time of the fork.
    pub fn lineage(&self, image: ImageId, time: Time) -> impl Iterator<Item = (ImageId, Time)> {
        let parent =
            |&(image, _): &(ImageId, Time)| self.all[image].fork.map(|it| (it.parent, it.time));
        std::iter::successors(Some((image, time)), parent)
    }
}

impl ProcessImage {
    /// Takes note of a new mapping of code, which is the last of `mappings`.
    fn note(&mut self, mapping: Mapping, kind: Kind, mappings: &mut Vec<Mapping>) {
        /// No real process has more, and each is compared with every anonymous mapping.
        const MAX_MOVABLE: usize = 64;
        let binary = mapping.owner.binary;
        if kind == Kind::File {
            let is_program = *self.program.get_or_insert(binary) == binary;
            self.movable.retain(|old| {
                old.end() <= mapping.start.0
                    || mapping.end() <= old.start.0
                    || old.owner.binary == binary
            });
            if self.twins.len() < MAX_MOVABLE {
                self.twins.extend(self.movable.iter().find_map(|first| Twin::of(first, &mapping)));
            }
            if (is_program || mapping.size >= HUGE_PAGE) && self.movable.len() < MAX_MOVABLE {
                self.movable.push(mapping);
            }
        } else if kind == Kind::Anonymous {
            self.generates_code = true;
            mappings.extend(self.movable.iter().filter_map(|file| self.moved(file, &mapping)));
        }
    }

    /// To get huge pages, a program may copy its code into `anonymous` memory at the same address.
    /// This returns the part of `file` that was copied. A library may also have been unloaded, which
    /// perf does not record, so for a library only whole huge pages within its code count.
    fn moved(&self, file: &Mapping, anonymous: &Mapping) -> Option<Mapping> {
        let (start, end) = (file.start.max(anonymous.start), file.end().min(anonymous.end()));
        let size = end.checked_sub(start.0).filter(|&size| size > 0)?;
        let is_huge = size == anonymous.size && (start.0 | size).is_multiple_of(HUGE_PAGE);
        let owner = Mapped {
            offset: file.file_offset(start),
            change: anonymous.owner.change,
            is_copy: true,
            ..file.owner
        };
        (is_huge || self.program == Some(file.owner.binary)).then_some(Mapping {
            start,
            size,
            time: anonymous.time,
            owner,
        })
    }
}

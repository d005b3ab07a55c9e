//! What each process had mapped when. A process gets a new image when it is forked and when it execs.

use rustc_hash::FxHashMap;

use super::binaries::{BinaryId, Kind};
use super::catalogue::Catalogue;
use super::changes::{Change, ChangeId};
use super::history::{Claim, History, Interval, value_at};
use super::inheritance::Inheritance;
use super::{SpaceId, Viewpoint};
use crate::model::{Address, FileOffset, Pid, Time};
use crate::perf::{CpuMode, Mmap, SideRecord};
use crate::store::{Id, Table, ids};

ids!(ImageId);

impl ImageId {
    pub const KERNEL: Self = Self(0);
    /// Of a process about which nothing is known.
    pub const EMPTY: Self = Self(1);
}

const HUGE_PAGE: u64 = 2 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Mapped {
    pub binary: BinaryId,
    pub offset: FileOffset,
    pub change: ChangeId,
    /// Whether it is really anonymous memory, into which that part of the file was copied.
    pub is_copy: bool,
}

pub type Mapping = Claim<Mapped>;

impl Mapping {
    pub fn file_offset(&self, address: Address) -> FileOffset {
        FileOffset(self.owner.offset.0.wrapping_add(address.0.wrapping_sub(self.start.0)))
    }
}

#[derive(Default)]
pub struct Image {
    pub pid: Pid,
    /// The fork or exec that made it.
    pub origin: Option<ChangeId>,
    /// The image that this one was forked from, and when.
    pub parent: Option<(ImageId, Time)>,
    /// Of code.
    pub mappings: History<Mapped>,
    pub data: History<Mapped>,
    /// The first file that it mapped or inherited, which is never unloaded.
    pub program: Option<BinaryId>,
    /// The code of the program, and of libraries that are big enough for huge pages.
    pub movable: Vec<Mapping>,
    /// Whether it mapped or inherited memory for generated code.
    pub generates_code: bool,
}

/// For each image, the nearest ancestor that has something to hand down, and when that forked.
#[derive(Default)]
pub struct Ancestry(Table<ImageId, Option<(ImageId, Time)>>);

impl Ancestry {
    pub fn parent(&self, image: ImageId) -> Option<(ImageId, Time)> {
        self.0[image]
    }

    /// `image` at `time`, then each of those ancestors at the time of its fork.
    pub fn lineage(&self, image: ImageId, time: Time) -> impl Iterator<Item = (ImageId, Time)> {
        std::iter::successors(Some((image, time)), |&(image, _)| self.0[image])
    }
}

pub struct Images {
    pub all: Table<ImageId, Image>,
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
        let all = (0..=ImageId::EMPTY.0).map(|_| Image::default()).collect();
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
                SideRecord::Mmap(ref mmap) => {
                    let image = match mmap.mode {
                        CpuMode::User | CpuMode::Unknown => images.latest(mmap.pid),
                        CpuMode::Kernel => ImageId::KERNEL,
                        _ => continue,
                    };
                    let (binary, offset) = catalogue.id(mmap);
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
        images.inheritance = Inheritance::new(&images.all);
        images
    }

    /// The last image of `pid`, which gets one if it has none.
    fn latest(&mut self, pid: Pid) -> ImageId {
        let known = self.of(pid).next_back();
        known.unwrap_or_else(|| self.begin(pid, Time(0), None, None))
    }

    fn begin(
        &mut self,
        pid: Pid,
        time: Time,
        origin: Option<ChangeId>,
        parent: Option<ImageId>,
    ) -> ImageId {
        let from = &self.all[parent.unwrap_or(ImageId::EMPTY)];
        let image = self.all.push(Image {
            pid,
            origin,
            parent: parent.map(|parent| (parent, time)),
            program: from.program,
            movable: from.movable.clone(),
            generates_code: from.generates_code,
            ..Image::default()
        });
        self.by_pid.entry(pid).or_default().push((time, image));
        image
    }

    /// Leaves out the ancestors that do not `matter`, so that a long line of forks costs nothing.
    pub fn ancestry_of(&self, matters: impl Fn(ImageId) -> bool) -> Ancestry {
        let mut nearest = Table::<ImageId, _>::default();
        for image in self.all.values() {
            let skip =
                |fork: (ImageId, Time)| if matters(fork.0) { Some(fork) } else { nearest[fork.0] };
            nearest.push(image.parent.and_then(skip));
        }
        Ancestry(nearest)
    }

    /// The images of processes.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = ImageId> + use<> {
        (ImageId::EMPTY.index() + 1..self.all.len()).map(ImageId::new)
    }

    /// The images that `pid` had, in order of time.
    pub fn of(&self, pid: Pid) -> impl DoubleEndedIterator<Item = ImageId> + Clone {
        self.by_pid.get(&pid).into_iter().flatten().map(|&(_, image)| image)
    }

    pub fn at(&self, Viewpoint { space, time }: Viewpoint, interval: &mut Interval) -> ImageId {
        let images = space.pid().and_then(|pid| self.by_pid.get(&pid));
        let other = if space == SpaceId::KERNEL { ImageId::KERNEL } else { ImageId::EMPTY };
        images.and_then(|images| value_at(images, time, interval)).copied().unwrap_or(other)
    }

    pub fn mapping(
        &self,
        image: ImageId,
        address: Address,
        time: Time,
        interval: &mut Interval,
    ) -> Option<&Mapping> {
        let own = self.all[image].mappings.at(address, time, interval);
        own.or_else(|| self.inheritance.mapping(&self.all, image, address))
    }

    /// `image` at `time`, then each image that it inherits from at the time of the fork.
    pub fn lineage(&self, image: ImageId, time: Time) -> impl Iterator<Item = (ImageId, Time)> {
        std::iter::successors(Some((image, time)), |&(image, _)| self.all[image].parent)
    }

    pub fn mapping_at(&self, viewpoint: Viewpoint, address: Address) -> Option<&Mapping> {
        let any = &mut { Interval::ALWAYS };
        self.mapping(self.at(viewpoint, any), address, viewpoint.time, any)
    }
}

impl Image {
    /// Takes note of a new mapping of code, which is the last of `mappings`.
    fn note(&mut self, mapping: Mapping, kind: Kind, mappings: &mut Vec<Mapping>) {
        /// No real process has more, and each is compared with every anonymous mapping.
        const MOST_MOVABLE: usize = 64;
        let binary = mapping.owner.binary;
        if kind == Kind::File {
            let is_program = *self.program.get_or_insert(binary) == binary;
            self.movable.retain(|old| {
                old.end() <= mapping.start.0
                    || mapping.end() <= old.start.0
                    || old.owner.binary == binary
            });
            if (is_program || mapping.size >= HUGE_PAGE) && self.movable.len() < MOST_MOVABLE {
                self.movable.push(mapping);
            }
        } else if kind == Kind::Anonymous {
            self.generates_code = true;
            mappings.extend(self.movable.iter().filter_map(|file| self.moved(file, &mapping)));
        }
    }

    /// The part of `file` whose code was copied into the `anonymous` memory that took its place, as
    /// programs do to get huge pages. perf does not record that a library is unloaded, so there
    /// only whole huge pages within its code count.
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

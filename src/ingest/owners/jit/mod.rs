//! Finds the code that JITs generated, by process image, address and time.

mod clock;
mod files;
mod find;
mod layers;
mod logs;
mod rank;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use clock::SampleClock;
pub use files::{FileId, JitFiles, LoadId};
pub use rank::Query;

use super::binaries::Binaries;
use super::history::Claim;
use super::images::{Fork, ImageId, Images};
use super::inheritance::Inheritance;
use super::{AddressMap, CodeRef, Needs};
use crate::code::Content;
use crate::code::jit::{Clock, JitFile};
use crate::model::{Address, CodeLoad, Diagnostic, Pid, Time};
use crate::store::Table;
use clock::Conversion;
use files::OpenFile;
use layers::{Code, Layers, Source};

#[derive(Default)]
pub struct Jits {
    pub files: Table<FileId, Arc<OpenFile>>,
    /// The files that belong to some process.
    pub used: Vec<FileId>,
    /// How each file's times are converted to the clock of the samples.
    conversions: Table<FileId, Option<Conversion>>,
    layers: Layers,
    v8_logs: logs::V8Logs,
    /// The recorded paths of announced dumps that are not there.
    missing: FxHashMap<ImageId, String>,
    /// For each image, the nearest one in `missing` among itself and its ancestors.
    nearest_missing: Table<ImageId, Option<ImageId>>,
    /// For each image, the nearest one that has `layers` among itself and its ancestors.
    nearest_described: Table<ImageId, Option<ImageId>>,
    inheritance: Inheritance,
    pub diagnostics: Vec<Diagnostic>,
}

impl Jits {
    pub fn new(
        files: &mut JitFiles,
        images: &Images,
        binaries: &Binaries,
        sampled: &FxHashMap<Pid, u64>,
        clock: &SampleClock,
    ) -> Self {
        let find::Matches { owners, missing, diagnostics } =
            find::find(files, images, binaries, sampled, clock);
        let files = files.all.clone();
        let conversions: Table<FileId, _> =
            files.values().map(|file| clock.conversion(file)).collect();
        let mut by_process = BTreeMap::<_, Vec<_>>::new();
        let mut layers = Layers::default();
        for (file, image) in owners {
            by_process.entry((file, images.all[image].pid)).or_default().push(image);
        }
        for (&(id, _), owners) in &by_process {
            layers::add_file(&mut layers, (id, &files[id]), conversions[id], owners, images);
        }
        layers::add_injected(&mut layers, images, binaries);
        let mut used = Vec::from_iter(by_process.keys().map(|&(file, _)| file));
        used.dedup();
        let handed_down = |Fork { parent, time }| {
            let layers = layers.get(&parent).into_iter().flatten();
            layers.flat_map(move |layer| layer.loads.ranges_until(time))
        };
        Self {
            v8_logs: logs::pair_v8_logs(&files, by_process.keys().copied()),
            inheritance: Inheritance::new(&images.all, handed_down),
            nearest_missing: images.nearest(|id| missing.contains_key(&id)),
            nearest_described: images.nearest(|id| layers.contains_key(&id)),
            files,
            used,
            conversions,
            layers,
            missing,
            diagnostics,
        }
    }

    /// Adds a file that was opened without a recording. Its code goes to the only process.
    pub fn add_alone(&mut self, file: JitFile, images: &Images) -> FileId {
        let conversion = (file.clock != Clock::None).then_some(Conversion::SAME);
        let id = self.conversions.push(conversion);
        layers::add_file(
            &mut self.layers,
            (id, &file),
            conversion,
            &Vec::from_iter(images.ids()),
            images,
        );
        self.files.push(OpenFile::new(file))
    }

    /// The load at `index` of a file.
    pub fn code(&self, file: FileId, index: usize) -> CodeRef {
        CodeRef::Jit { file, load: self.files[file].id(index) }
    }

    /// The file and the index of `code`, if that is a load which has not been forgotten.
    pub fn load(&self, code: CodeRef) -> Option<(&JitFile, usize)> {
        let CodeRef::Jit { file, load } = code else { return None };
        let file = self.files.get(file)?;
        Some((file, file.index(load)?))
    }

    /// Whether `code` was copied although nobody announced it.
    pub fn is_unnamed(&self, code: CodeRef) -> bool {
        self.load(code).is_some_and(|(file, load)| file.is_unnamed(load))
    }

    /// Whether the file has times, but they cannot be compared with those of the samples.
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
        if file.copied {
            return None;
        }
        Some(self.conversions[id]?.apply(file.loads()[load].time))
    }

    /// The recorded path of a dump that `image` or an ancestor announced, and that is not there.
    pub fn missing_dump(&self, image: ImageId) -> Option<&String> {
        self.missing.get(self.nearest_missing.get(image)?.as_ref()?)
    }

    /// Whether any file describes generated code that `image` has.
    pub fn describes(&self, image: ImageId) -> bool {
        self.nearest_described.get(image).is_some_and(Option::is_some)
    }

    pub fn code_loads(&self, images: &Images) -> Vec<CodeLoad> {
        let mut all = Vec::new();
        for (&image, layers) in &self.layers {
            let pid = images.all[image].pid;
            let has_dump = matches!(layers[0].source, Source::Dump(_));
            for layer in layers {
                let times = layer.loads.all().iter().filter_map(|claim| {
                    let is_compilation = match layer.source.file().zip(claim.owner.load()) {
                        // The claim of a move has another time than its load.
                        Some((file, load)) => self.load_time(file, load) == Some(claim.time),
                        // Injected files repeat the loads of a dump.
                        None => !has_dump,
                    };
                    is_compilation.then_some(claim.time)
                });
                all.extend(times.map(|time| CodeLoad { time, pid }));
            }
        }
        all.sort_unstable_by_key(|load| (load.time, load.pid));
        all.dedup();
        all
    }

    /// The bytes from `start` on in the last copy that was made of the code there.
    pub fn copied_bytes(&self, image: ImageId, start: Address) -> Option<Vec<u8>> {
        self.layers.get(&image)?.iter().find_map(|layer| {
            let Source::CopiedDump(copies) = layer.source else { return None };
            let around = layer.loads.around(start, Time::MAX);
            let copy = around.past().next()?;
            let Content::Bytes(bytes) = self.files[copies].body(copy.owner.load()?).ok()?.content
            else {
                return None;
            };
            Some(bytes.get((start.0 - copy.start.0) as usize..)?.to_vec())
        })
    }

    /// Fills `bytes`, the code of a load at `start`, from the first copies that were made of it.
    /// Returns whether there were any.
    pub fn fill_from_copies(
        &self,
        image: ImageId,
        code: CodeRef,
        start: Address,
        bytes: &mut [u8],
    ) -> bool {
        let CodeRef::Jit { file, .. } = code else { return false };
        let loaded = self.load(code).and_then(|(_, load)| self.load_time(file, load));
        let end = start.0.saturating_add(bytes.len() as u64);
        let mut copies = Vec::new();
        for layer in self.layers.get(&image).into_iter().flatten() {
            let (Source::CopiedDump(file) | Source::Recovered(file)) = layer.source else {
                continue;
            };
            let overlapping =
                layer.loads.all().iter().filter(|it| it.start.0 < end && start.0 < it.end());
            let later = overlapping.filter(|it| Some(it.time) >= loaded);
            copies.extend(later.filter_map(|it| Some((it.time, it.start, file, it.owner.load()?))));
        }
        copies.sort_by_key(|&(time, ..)| std::cmp::Reverse(time));
        let mut copied = Vec::new();
        for &(_, address, file, load) in &copies {
            self.files[file].code(load, &mut copied);
            let targets = bytes.iter_mut().skip(address.0.saturating_sub(start.0) as usize);
            let sources = copied.iter().skip(start.0.saturating_sub(address.0) as usize);
            // A copy has zeros where it holds no instruction.
            targets.zip(sources).filter(|(_, from)| **from != 0).for_each(|(to, from)| *to = *from);
        }
        !copies.is_empty()
    }

    /// For each file that is used, the indices of the loads that can still own an address.
    pub fn still_needed(
        &self,
        needs: &Needs,
        map: &AddressMap,
    ) -> FxHashMap<FileId, FxHashSet<usize>> {
        let mut lasting =
            FxHashMap::from_iter(self.used.iter().map(|&file| (file, FxHashSet::default())));
        for (&image, times) in &needs.images {
            for layer in self.layers.get(&image).into_iter().flatten() {
                let Some(file) = layer.source.file() else { continue };
                let has_memory = |load: &&Claim<Code>| {
                    let mapping = map.images.mapping(image, load.start, needs.now);
                    load.time > needs.now
                        || times != &[needs.now]
                        || map.has_same_memory(image, load.start, mapping, load.time)
                };
                let loads =
                    layer.loads.still_needed(times, needs.now).into_iter().filter(has_memory);
                lasting.entry(file).or_default().extend(loads.filter_map(|load| load.owner.load()));
            }
        }
        lasting
    }
}

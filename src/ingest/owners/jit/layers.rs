//! Assigns the loads in the JITs' files to process images. An image has one layer for each file.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::FileId;
use super::clock::Conversion;
use crate::code::jit::{JitFile, JitKind};
use crate::ingest::owners::binaries::{Binaries, BinaryId, Kind};
use crate::ingest::owners::history::{Claim, History};
use crate::ingest::owners::images::{ImageId, Images};
use crate::ingest::owners::{SpaceAtTime, SpaceId};
use crate::model::Pid;

/// Where a layer's loads come from. If two layers have an address, the source that is
/// listed first wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Dump(FileId),
    Injected,
    HotSpotLog(FileId),
    CopiedDump(FileId),
    Map(FileId),
    /// The loads of a copied dump that nobody announced.
    Recovered(FileId),
}

impl Source {
    fn of(id: FileId, file: &JitFile, load: usize) -> Self {
        match file.kind() {
            JitKind::Dump if file.is_unnamed(load) => Self::Recovered(id),
            JitKind::Dump if file.copied => Self::CopiedDump(id),
            JitKind::Dump => Self::Dump(id),
            JitKind::HotSpotLog => Self::HotSpotLog(id),
            // The logs of V8 and LuaJIT have no loads.
            JitKind::Map | JitKind::V8Log | JitKind::LuaJitLog => Self::Map(id),
        }
    }

    pub fn file(self) -> Option<FileId> {
        match self {
            Self::Injected => None,
            Self::Dump(id)
            | Self::CopiedDump(id)
            | Self::HotSpotLog(id)
            | Self::Map(id)
            | Self::Recovered(id) => Some(id),
        }
    }
}

/// One piece of generated code in a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    /// The index of a load in the layer's file.
    Load(u32),
    Injected(BinaryId),
}

impl Code {
    pub fn load(self) -> Option<usize> {
        match self {
            Self::Load(index) => Some(index as usize),
            Self::Injected(_) => None,
        }
    }
}

/// The loads of one source in one image. Without a common clock, each has the earliest time.
#[derive(Clone)]
pub struct Layer {
    pub source: Source,
    pub loads: Arc<History<Code>>,
}

/// The layers of each image, sorted by their source.
pub type Layers = FxHashMap<ImageId, Vec<Layer>>;

/// Adds a file that one process wrote. A load goes to the image that the process had at its time or,
/// if that cannot be told, to all of `owners`, of which there is at least one.
pub fn add_file(
    layers: &mut Layers,
    (id, file): (FileId, &JitFile),
    conversion: Option<Conversion>,
    owners: &[ImageId],
    images: &Images,
) {
    let mut claims = BTreeMap::<(ImageId, Source), Vec<Claim<Code>>>::new();
    let owner_pid = images.all[owners[0]].pid;
    let mut add = |load: usize, start, pid, time| {
        // A forked child may write to its parent's dump.
        let is_child = pid != Pid(0) && file.pid == Some(owner_pid) && pid != owner_pid;
        let image = is_child.then(|| images.of(pid).next_back()).flatten().unwrap_or(owners[0]);
        let space = SpaceId::of(images.all[image].pid);
        let time = conversion.map(|by| by.apply(time));
        let image = time.map_or(image, |time| images.at(SpaceAtTime { space, time }));
        let size = file.loads()[load].size.into();
        let time = time.unwrap_or_default();
        let claim = Claim { start, size, time, owner: Code::Load(load as u32) };
        claims.entry((image, Source::of(id, file, load))).or_default().push(claim);
    };
    let mut moves = file.moves().iter().peekable();
    for (index, load) in file.loads().iter().enumerate() {
        add(index, load.address, load.pid, load.time);
        while let Some(moved) = moves.next_if(|moved| moved.position <= index + 1) {
            add(moved.load, moved.to, moved.pid, moved.time);
        }
    }
    for ((image, source), claims) in claims {
        let layer = Layer { source, loads: History::new(claims).into() };
        let is_shared = conversion.is_none() && image == owners[0];
        for &image in if is_shared { owners } else { std::slice::from_ref(&image) } {
            add_layer(layers, image, layer.clone());
        }
    }
}

/// Adds the functions that `perf inject` has mapped.
pub fn add_injected(layers: &mut Layers, images: &Images, binaries: &Binaries) {
    for image in images.ids() {
        let mappings = images.all[image].mappings.all().iter();
        let injected =
            mappings.filter(|mapping| binaries.all[mapping.owner.binary].kind == Kind::Injected);
        let claims = Vec::from_iter(injected.map(|&Claim { start, size, time, owner }| Claim {
            start,
            size,
            time,
            owner: Code::Injected(owner.binary),
        }));
        if !claims.is_empty() {
            add_layer(
                layers,
                image,
                Layer { source: Source::Injected, loads: History::new(claims).into() },
            );
        }
    }
}

fn add_layer(layers: &mut Layers, image: ImageId, layer: Layer) {
    let layers = layers.entry(image).or_default();
    if let Err(place) = layers.binary_search_by_key(&layer.source, |layer| layer.source) {
        layers.insert(place, layer);
    }
}

//! The records that change what an address or a tid means: mappings, forks, execs and names. A live
//! recording drops those that its window no longer needs.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::binaries::Kind;
use super::images::{Fork, ImageId};
use super::{AddressMap, SpaceAtTime, SpaceId, Threads};
use crate::model::{Pid, Tid, Time};
use crate::perf::SideRecord;
use crate::store::{Table, ids};

ids!(ChangeId);

pub struct Change {
    pub time: Time,
    pub record: SideRecord,
    /// The original record, if the recording may have to be written out again.
    pub bytes: Option<Arc<[u8]>>,
}

/// The images and changes that are still needed to resolve samples from `now` on.
pub struct Needs {
    pub now: Time,
    /// The times at which each image is still looked up: now, and when its children were forked.
    pub images: FxHashMap<ImageId, Vec<Time>>,
    pub changes: Table<ChangeId, bool>,
}

impl Needs {
    /// `map` must have been made of `changes`.
    pub fn new(changes: &Table<ChangeId, Change>, map: &AddressMap, now: Time) -> Self {
        let mut alive = FxHashMap::<Pid, FxHashSet<Tid>>::default();
        let mut ended = FxHashSet::default();
        for change in changes.values().filter(|change| change.time <= now) {
            match change.record {
                SideRecord::Fork { pid, tid, .. } | SideRecord::Comm { pid, tid, .. } => {
                    // An exec ends the other threads.
                    if matches!(change.record, SideRecord::Comm { exec: true, .. }) {
                        alive.remove(&pid);
                    }
                    alive.entry(pid).or_default().insert(tid);
                    ended.remove(&pid);
                }
                SideRecord::Exit { pid, tid } => {
                    let threads =
                        alive.entry(pid).or_insert_with(|| [Tid(pid.0)].into_iter().collect());
                    threads.remove(&tid);
                    ended.extend(threads.is_empty().then_some(pid));
                }
                _ => {}
            }
        }
        let images = images_in_use(changes, map, &ended, now);
        let mut needed: Table<ChangeId, _> =
            changes.values().map(|change| change.time > now).collect();
        for (&id, times) in &images {
            let image = &map.images.all[id];
            let is_marker = |mapping: &&super::Mapping| {
                map.binaries.all[mapping.owner.binary].kind == Kind::DumpMarker
            };
            let markers = image.mappings.all().iter().filter(is_marker);
            let lasting = [&image.mappings, &image.data].map(|all| all.still_needed(times, now));
            let mappings = lasting.into_iter().flatten().chain(markers).chain(&image.movable);
            mappings
                .map(|mapping| mapping.owner.change)
                .chain(image.origin)
                .for_each(|id| needed[id] = true);
        }
        let later = changes.values().filter_map(|change| match change.record {
            SideRecord::Fork { parent: (_, tid), .. } if change.time > now => Some(tid),
            _ => None,
        });
        let names = Threads::new(changes);
        for tid in alive.into_values().flatten().chain(later) {
            names.sources(tid, now).for_each(|id| needed[id] = true);
        }
        // If the start of a thread is kept, its exit is kept too, or it would seem to be running.
        let mut remembered = FxHashSet::default();
        for (id, change) in changes.iter() {
            match change.record {
                SideRecord::Fork { tid, .. } | SideRecord::Comm { tid, .. } if needed[id] => {
                    _ = remembered.insert(tid)
                }
                SideRecord::Mmap(ref mmap) if needed[id] => _ = remembered.insert(Tid(mmap.pid.0)),
                SideRecord::Exit { tid, .. } => needed[id] |= remembered.remove(&tid),
                SideRecord::KernelSymbol(_) => needed[id] = true,
                _ => {}
            }
        }
        Self { now, images, changes: needed }
    }
}

fn images_in_use(
    changes: &Table<ChangeId, Change>,
    map: &AddressMap,
    ended: &FxHashSet<Pid>,
    now: Time,
) -> FxHashMap<ImageId, Vec<Time>> {
    let mut used = FxHashMap::from_iter([(ImageId::KERNEL, vec![now])]);
    // Children come before their parents.
    for id in map.images.ids().rev() {
        let image = &map.images.all[id];
        let space_at_time = SpaceAtTime { space: SpaceId::of(image.pid), time: now };
        let is_current = map.images.at(space_at_time) == id;
        let is_later = image.origin.is_some_and(|origin| changes[origin].time > now);
        if is_later || is_current && !ended.contains(&image.pid) {
            used.entry(id).or_default().push(now);
        }
        if let Some(Fork { parent, time }) = image.fork
            && used.contains_key(&id)
        {
            used.entry(parent).or_default().push(time.min(now));
        }
    }
    used.values_mut().for_each(Vec::dedup);
    used
}

//! Decides which piece of generated code owns an address at a time. The stages are tried in turn.

use super::Jits;
use super::layers::{Code, Layer, Source};
use crate::ingest::owners::binaries::Binaries;
use crate::ingest::owners::history::{Claim, Interval};
use crate::ingest::owners::images::{ImageId, Images};
use crate::ingest::owners::{CodeRef, Gap, Hit};
use crate::model::{Address, Time};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The code that was announced last before the sample.
    Announced,
    /// The code that is announced next, since JITs write their records late.
    AnnouncedLate,
    /// The recorder's copies, if there is a HotSpot log too. The JVM may log a method only after it
    /// first ran.
    CopiedBesideLog,
    /// A perf map, which has no times.
    Mapped,
    /// Code that the recorder copied although no JIT announced it.
    Recovered,
}

pub struct Query<'a> {
    pub images: &'a Images,
    pub image: ImageId,
    pub address: Address,
    pub time: Time,
    /// Whether code that was announced at some time can still, or already, be there.
    pub has_same_memory: &'a dyn Fn(Time) -> bool,
}

impl Jits {
    pub fn find(&self, query: &Query, binaries: &Binaries, interval: &mut Interval) -> Option<Hit> {
        let hit = self.owner(query, binaries, interval)?;
        Some(self.copy_of(hit, query, interval).unwrap_or(hit))
    }

    /// The first address after `address` at which `image` itself may have other code. It is not known
    /// for injected code, whose end only its file tells.
    pub fn next_bound(&self, image: ImageId, address: Address) -> Option<Address> {
        self.layers.get(&image).into_iter().flatten().try_fold(Address(u64::MAX), |end, layer| {
            layer.source.file().map(|_| end.min(layer.loads.next_bound(address)))
        })
    }

    /// Finds the recorder's copy of the code of `hit`. A HotSpot log names some methods without
    /// printing their code.
    fn copy_of(&self, hit: Hit, query: &Query, interval: &mut Interval) -> Option<Hit> {
        let (file, load) = self.load(hit.code).filter(|(file, load)| !file.has_code(*load))?;
        self.layers.get(&query.image)?.iter().find_map(|layer| {
            let Source::CopiedDump(copies) = layer.source else { return None };
            let around = layer.loads.around(query.address, query.time).narrowing(interval);
            let copy = around.past().next().or(around.next())?;
            let code = self.code(copies, copy.owner.load()?);
            copy.start.within(hit.start, file.loads()[load].size).map(|_| Hit {
                code,
                start: copy.start,
                ..hit
            })
        })
    }

    fn owner(&self, query: &Query, binaries: &Binaries, interval: &mut Interval) -> Option<Hit> {
        let has_code_nearby = |(image, time): (ImageId, Time)| {
            let layers = self.layers.get(&image)?;
            let is_near = layers.iter().any(|layer| layer.loads.span().contains(&query.address.0));
            is_near.then_some((image, time, layers))
        };
        let candidates = || {
            let forks = self.inheritance.forks(&query.images.all, query.image, query.address);
            let ancestors = forks.map(|fork| (fork.parent, fork.time));
            std::iter::once((query.image, query.time)).chain(ancestors).filter_map(has_code_nearby)
        };
        let mut ambiguous = None;
        for stage in [
            Stage::Announced,
            Stage::AnnouncedLate,
            Stage::CopiedBesideLog,
            Stage::Mapped,
            Stage::Recovered,
        ] {
            for (image, time, layers) in candidates() {
                // A child never sees what its parent does after the fork, so that narrows nothing.
                let is_own = image == query.image;
                let mut frozen = Interval::ALWAYS;
                let interval = if is_own { &mut *interval } else { &mut frozen };
                let has_log =
                    layers.iter().any(|layer| matches!(layer.source, Source::HotSpotLog(_)));
                for layer in layers {
                    let has_turn = match layer.source {
                        Source::CopiedDump(_) if has_log => stage == Stage::CopiedBesideLog,
                        Source::Map(_) => stage == Stage::Mapped,
                        Source::Recovered(_) => stage == Stage::Recovered,
                        _ => stage == Stage::Announced || stage == Stage::AnnouncedLate && is_own,
                    };
                    if !has_turn || is_superseded(layer, layers, query.address, time, interval) {
                        continue;
                    }
                    let around = layer.loads.around(query.address, time).narrowing(interval);
                    let past = || self.claim(layer, around.past(), query, binaries);
                    let next = || self.claim(layer, around.next().into_iter(), query, binaries);
                    let hit = match stage {
                        Stage::AnnouncedLate => next(),
                        Stage::Recovered | Stage::CopiedBesideLog if is_own => past().or_else(next),
                        _ => past(),
                    };
                    match hit {
                        Some(Hit { code: CodeRef::Unknown(_), .. }) => ambiguous = hit,
                        Some(_) if ambiguous.is_none() || stage != Stage::Mapped => return hit,
                        _ => {}
                    }
                }
            }
        }
        ambiguous
    }

    /// The code that `layer` has at the address. `loads` cover that address, the likeliest first.
    fn claim<'a>(
        &self,
        layer: &Layer,
        mut loads: impl Iterator<Item = &'a Claim<Code>>,
        query: &Query,
        binaries: &Binaries,
    ) -> Option<Hit> {
        let Some(id) = layer.source.file() else {
            return claim_injected(loads, query, binaries);
        };
        let file = &self.files[id];
        let load = loads.next()?;
        let index = load.owner.load()?;
        if self.conversions[id].is_some() && !(query.has_same_memory)(load.time) {
            return None;
        }
        let differs = |other: &Claim<Code>| {
            (other.start, other.size) != (load.start, load.size)
                || other.owner.load().is_some_and(|other| file.name(other) != file.name(index))
        };
        if self.lacks_clock(id) && loads.any(differs) {
            return Some(Hit::unknown(Gap::Ambiguous(id)));
        }
        let code = self.code(id, index);
        Some(Hit { code, start: load.start, loaded: self.load_time(id, index) })
    }
}

/// An injected mapping also covers the function's unwind tables, and so overlaps its neighbours.
/// Only its file tells where the code ends.
fn claim_injected<'a>(
    loads: impl Iterator<Item = &'a Claim<Code>>,
    query: &Query,
    binaries: &Binaries,
) -> Option<Hit> {
    for load in loads {
        let Code::Injected(binary) = load.owner else { continue };
        let extent = binaries.elf(binary).ok()?.functions().next()?;
        if query.address.within(load.start, extent.size).is_some() {
            let hit = Hit {
                code: CodeRef::Native { binary, extent },
                start: load.start,
                loaded: Some(load.time),
            };
            return (query.has_same_memory)(load.time).then_some(hit);
        }
    }
    None
}

/// Whether the name that `layer` has for the address is out of date. That is so if the recorder knew
/// the name, but copied the code that was there at `time` without a name.
fn is_superseded(
    layer: &Layer,
    layers: &[Layer],
    address: Address,
    time: Time,
    interval: &mut Interval,
) -> bool {
    let (
        Source::CopiedDump(_) | Source::Map(_),
        Some(Layer { source: Source::Recovered(file), loads }),
    ) = (layer.source, layers.last())
    else {
        return false;
    };
    let named = layers.iter().find(|layer| layer.source == Source::CopiedDump(*file));
    let unnamed = loads.around(address, time).narrowing(interval).past().next();
    let Some((named, unnamed)) = named.zip(unnamed) else { return false };
    let around = named.loads.around(address, time).narrowing(interval);
    match around.past().next() {
        Some(named) => (named.time, named.owner) < (unnamed.time, unnamed.owner),
        None => around.next().is_some(),
    }
}

//! Where samples were taken. Neighbouring addresses share a row, so that the table of even a JIT's
//! whole heap stays in the caches.

use super::reader::Batch;
use crate::ingest::owners::{Interval, Location};
use crate::model::{Address, Time};
use crate::store::{Interner, Table, ids};

ids!(AreaId);

const AREA_SIZE: u64 = 256;

/// Some addresses from a start on.
#[derive(Clone, Copy, Default)]
pub struct Area {
    /// A bit for each that was seen.
    pub bits: [u64; 4],
    /// When any of them was.
    pub seen: Interval,
}

/// What is kept of an area.
pub trait Sighting: Copy + Sync {
    /// How many addresses it can have.
    const SIZE: usize;

    fn merge(&mut self, other: &Self);
    fn area(self) -> Area;
}

impl Sighting for Area {
    const SIZE: usize = AREA_SIZE as usize;

    fn merge(&mut self, other: &Self) {
        self.bits.iter_mut().zip(other.bits).for_each(|(own, other)| *own |= other);
        self.seen.widen(other.seen);
    }

    #[inline]
    fn area(self) -> Area {
        self
    }
}

/// The times of an area that is its start alone.
impl Sighting for Interval {
    const SIZE: usize = 1;

    fn merge(&mut self, other: &Self) {
        self.widen(*other);
    }

    #[inline]
    fn area(self) -> Area {
        Area { bits: [1, 0, 0, 0], seen: self }
    }
}

impl Area {
    /// How far from the start each address is, in order.
    #[inline]
    pub fn distances(&self) -> impl Iterator<Item = u8> + use<> {
        let (mut bits, mut word) = (self.bits, 0);
        std::iter::from_fn(move || {
            while *bits.get(word)? == 0 {
                word += 1;
            }
            let bit = bits[word].trailing_zeros();
            bits[word] &= bits[word] - 1;
            Some(64 * word as u8 + bit as u8)
        })
    }
}

/// With their starts.
pub type Areas = Table<AreaId, (Location, Area)>;

/// One address of an area.
#[derive(Clone, Copy)]
pub struct LeafId(pub u64);

impl LeafId {
    #[inline]
    pub fn new(area: AreaId, distance: u8) -> Self {
        Self(u64::from(area.0) * AREA_SIZE + u64::from(distance))
    }

    #[inline]
    pub fn split(self) -> (AreaId, u8) {
        (AreaId((self.0 / AREA_SIZE) as u32), (self.0 % AREA_SIZE) as u8)
    }
}

#[derive(Default)]
pub struct Leaves(Interner<AreaId, Location, Area>);

impl Leaves {
    pub fn number(&mut self, batch: &mut Batch) {
        self.0.entries(
            &batch.records,
            |record| start_of(record.location),
            |record, id, area| batch.leaf_ids.push(mark(id, area, record.location, record.moment)),
        );
    }

    pub fn see(&mut self, location: Location, time: Time) -> LeafId {
        let (id, area) = self.0.entry(start_of(location));
        mark(id, area, location, time)
    }

    pub fn location(&self, leaf: LeafId) -> Location {
        let (area, distance) = leaf.split();
        self.0[area].plus(distance)
    }

    pub fn to_areas(&self) -> Areas {
        self.0.rows.clone()
    }

    pub fn into_areas(self) -> Areas {
        self.0.into_rows()
    }
}

#[inline]
fn start_of(location: Location) -> Location {
    Location { address: Address(location.address.0 / AREA_SIZE * AREA_SIZE), ..location }
}

#[inline]
fn mark(id: AreaId, area: &mut Area, location: Location, time: Time) -> LeafId {
    let distance = (location.address.0 % AREA_SIZE) as u8;
    area.bits[usize::from(distance / 64)] |= 1 << (distance % 64);
    area.seen.widen(Interval::at(time));
    LeafId::new(id, distance)
}

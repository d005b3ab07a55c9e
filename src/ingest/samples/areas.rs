//! The addresses at which samples were taken. 256 neighbouring addresses share a row, so the table
//! stays in the caches even for a JIT's whole code heap.

use super::parser::Batch;
use crate::ingest::owners::{Interval, Location};
use crate::model::{Address, Time};
use crate::store::{Interner, ids};

ids!(AreaId);

pub const AREA_SIZE: u64 = 256;

/// Says which of [`AREA_SIZE`] neighbouring addresses were seen.
#[derive(Clone, Copy, Default)]
pub struct Area {
    /// Has a bit for each address.
    pub bits: [u64; 4],
    /// The times at which any of the addresses was seen.
    pub seen: Interval,
}

impl Area {
    /// Returns the offsets of the seen addresses from the start of the area, in order.
    #[inline]
    pub fn offsets(&self) -> impl Iterator<Item = u8> + use<> {
        let mut bits = self.bits;
        let mut word = 0;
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

/// A sample's instruction pointer, as an area and an offset in it.
#[derive(Clone, Copy)]
pub struct IpId(pub u64);

impl IpId {
    #[inline]
    pub fn split(self) -> (AreaId, u8) {
        (AreaId((self.0 / AREA_SIZE) as u32), (self.0 % AREA_SIZE) as u8)
    }
}

/// The areas of one shard, by their start.
#[derive(Default)]
pub struct Areas(Interner<AreaId, Location, Area>);

impl Areas {
    /// Fills [`Batch::ip_ids`].
    pub fn intern_batch(&mut self, batch: &mut Batch) {
        self.0.entries(
            &batch.records,
            |record| area_start(record.ip),
            |record, id, area| batch.ip_ids.push(mark(id, area, record.ip, record.lookup_time)),
        );
    }

    pub fn intern(&mut self, ip: Location, time: Time) -> IpId {
        let (id, area) = self.0.entry(area_start(ip));
        mark(id, area, ip, time)
    }

    pub fn location(&self, ip: IpId) -> Location {
        let (area, offset) = ip.split();
        self.0[area].plus(offset)
    }

    pub fn to_rows(&self) -> Vec<(Location, Area)> {
        self.0.rows.clone().into()
    }

    pub fn into_rows(self) -> Vec<(Location, Area)> {
        self.0.into_rows().into()
    }
}

#[inline]
fn area_start(ip: Location) -> Location {
    Location { address: Address(ip.address.0 / AREA_SIZE * AREA_SIZE), ..ip }
}

/// Notes in `area` that `ip` was seen at `time`.
#[inline]
fn mark(id: AreaId, area: &mut Area, ip: Location, time: Time) -> IpId {
    let offset = ip.address.0 % AREA_SIZE;
    area.bits[offset as usize / 64] |= 1 << (offset % 64);
    area.seen.widen(Interval::at(time));
    IpId(u64::from(id.0) * AREA_SIZE + offset)
}

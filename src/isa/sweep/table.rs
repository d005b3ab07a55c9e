//! Jump tables, in the function or outside it.

use crate::isa::Code;
use crate::isa::decoder::{number, sign_extend};
use crate::model::{Address, Offset};

/// A longer table is read only this far.
const MOST_ENTRIES: u32 = 4096;

/// An entry leads to `base + (entry << shift)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    pub start: Address,
    /// Known if the index was checked.
    pub count: Option<u32>,
    /// Of one entry, in bytes.
    pub size: u8,
    pub signed: bool,
    pub shift: u8,
    pub base: u64,
}

pub struct Entry {
    pub address: Address,
    /// None if it leads out of the function, as to a cold part.
    pub target: Option<Offset>,
}

impl Table {
    /// A table of 32-bit distances from its own start.
    pub fn of_distances(start: Address) -> Self {
        Self { start, count: None, size: 4, signed: true, shift: 0, base: start.0 }
    }

    /// The entries, as far as they can be read. Without a count, they end before the first that
    /// leaves the function. Either way they end where the code that they lead to begins.
    pub fn entries<'a>(self, code: &'a Code) -> impl Iterator<Item = Entry> + 'a {
        let size = u32::from(self.size);
        let mut end = u64::MAX;
        (0..self.count.unwrap_or(MOST_ENTRIES).min(MOST_ENTRIES)).map_while(move |index| {
            let address = self.start.plus(Offset(index * size));
            let entry_end = address.0.checked_add(size.into())?;
            let destination = self.destination(code, address)?;
            if destination >= self.start {
                end = end.min(destination.0);
            }
            let target = destination.within(code.address, code.bytes.len() as u32);
            let plausible = entry_end <= end && (target.is_some() || self.count.is_some());
            plausible.then_some(Entry { address, target })
        })
    }

    fn destination(self, code: &Code, entry: Address) -> Option<Address> {
        let size = usize::from(self.size);
        let endian = code.machine.endian;
        let raw = match entry.within(code.address, code.bytes.len() as u32) {
            Some(offset) => number(code.bytes[offset.0 as usize..].get(..size)?, endian),
            None => number((code.read)(entry, size)?.get(..size)?, endian),
        };
        let bits = 8 * u32::from(self.size);
        let value = if self.signed { sign_extend(raw, bits).cast_unsigned() } else { raw };
        let sum = self.base.wrapping_add(value << self.shift);
        // Unsigned 32-bit distances come from 32-bit machines, where the sum wraps around.
        let wraps = self.size == 4 && !self.signed && self.base >> 32 == 0;
        Some(Address(if wraps { sum & 0xffff_ffff } else { sum }))
    }
}

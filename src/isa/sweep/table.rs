//! Jump tables, in the function or outside it.

use crate::isa::MachineCode;
use crate::isa::decoder::{number, sign_extend};
use crate::model::{Address, Offset};

/// A longer table is read only this far.
const MAX_ENTRIES: u32 = 4096;

/// A jump table. The target of an entry is `base + (entry << shift)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JumpTable {
    pub start: Address,
    pub length: Length,
    /// The size of one entry, in bytes.
    pub size: u8,
    pub signed: bool,
    pub shift: u8,
    pub base: u64,
    /// Whether bit 0 of a target selects Thumb code, and must be cleared.
    pub mode_bit: bool,
}

/// The number of entries in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    /// The code checks the index against this bound.
    Checked(u32),
    /// The code masks the index to be below this bound, but the table may be shorter.
    AtMost(u32),
    Unknown,
}

pub struct TableEntry {
    pub address: Address,
    /// `None` if the target is outside the function, for example in its cold part.
    pub target: Option<Offset>,
}

impl JumpTable {
    /// A table whose entries are the targets themselves.
    pub fn new(start: Address, length: Length, size: u8, signed: bool) -> Self {
        Self { start, length, size, signed, shift: 0, base: 0, mode_bit: false }
    }

    /// A table of 32-bit distances from its own start.
    pub fn of_distances(start: Address) -> Self {
        Self { base: start.0, ..Self::new(start, Length::Unknown, 4, true) }
    }

    pub fn is_checked(self) -> bool {
        matches!(self.length, Length::Checked(_))
    }

    pub fn lies_in(self, code: &MachineCode) -> bool {
        self.start.within(code.address, code.bytes.len() as u32).is_some()
    }

    /// The entries. A table without a checked length ends at the first entry whose target is
    /// outside the function.
    pub fn entries<'a>(self, code: &'a MachineCode) -> impl Iterator<Item = TableEntry> + 'a {
        self.destinations(code).map_while(move |(address, destination)| {
            let target = destination.within(code.address, code.bytes.len() as u32);
            (target.is_some() || self.is_checked()).then_some(TableEntry { address, target })
        })
    }

    /// The address and the target of each entry that can be read. The table ends at the first of
    /// its own targets that lies after its start.
    pub fn destinations<'a>(
        self,
        code: &'a MachineCode,
    ) -> impl Iterator<Item = (Address, Address)> + 'a {
        let size = u32::from(self.size);
        let mut end = u64::MAX;
        let count = match self.length {
            Length::Checked(count) | Length::AtMost(count) => count,
            // Nearly any byte would lead somewhere in the function, so nothing would end the table.
            Length::Unknown if self.size < 4 && !self.lies_in(code) => 0,
            Length::Unknown => MAX_ENTRIES,
        };
        (0..count.min(MAX_ENTRIES)).map_while(move |index| {
            let address = self.start.plus(Offset(index * size));
            let entry_end = address.0.checked_add(size.into())?;
            let destination = self.destination(code, address)?;
            if destination >= self.start {
                end = end.min(destination.0);
            }
            (entry_end <= end).then_some((address, destination))
        })
    }

    fn destination(self, code: &MachineCode, entry: Address) -> Option<Address> {
        let size = usize::from(self.size);
        let endian = code.machine.endian;
        let raw = match entry.within(code.address, code.bytes.len() as u32) {
            Some(offset) => number(code.bytes[offset.0 as usize..].get(..size)?, endian),
            None => number((code.read)(entry, size)?.get(..size)?, endian),
        };
        let bits = 8 * u32::from(self.size);
        let value = if self.signed { sign_extend(raw, bits).cast_unsigned() } else { raw };
        let sum = self.base.wrapping_add(value << self.shift) & !u64::from(self.mode_bit);
        // Unsigned 32-bit distances come from 32-bit machines, where the sum wraps around.
        let wraps = self.size == 4 && !self.signed && self.base >> 32 == 0;
        Some(Address(if wraps { sum & 0xffff_ffff } else { sum }))
    }
}

//! The debugging information entries of one file, and the way along the references between them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DebugInfoOffset, Reader as _, UnitHeader, UnitOffset, UnitType};

use super::{Reader, Sections};

pub type Entry = gimli::DebuggingInformationEntry<Reader>;
pub type UnitRef<'a> = gimli::UnitRef<'a, Reader>;
type Parsed = OnceLock<gimli::Result<Box<gimli::Unit<Reader>>>>;

pub struct Entries {
    pub sections: Arc<Sections>,
    /// By offset, without the units of types.
    units: Vec<(UnitHeader<Reader>, Parsed)>,
    supplement: Option<Box<Entries>>,
}

/// Where an entry is.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub entries: &'a Entries,
    pub unit: UnitRef<'a>,
    pub offset: UnitOffset,
}

impl Entries {
    pub fn new(sections: Arc<Sections>) -> gimli::Result<Self> {
        let mut units = Vec::new();
        for header in sections.units() {
            let header = header?;
            if !matches!(header.type_(), UnitType::Type { .. } | UnitType::SplitType { .. }) {
                units.push((header, OnceLock::new()));
            }
        }
        let supplement = sections.sup.clone().map(Self::new).transpose()?.map(Box::new);
        Ok(Self { sections, units, supplement })
    }

    pub fn len(&self) -> usize {
        self.units.len()
    }

    pub fn unit(&self, index: usize) -> gimli::Result<UnitRef<'_>> {
        let (header, unit) = &self.units[index];
        let unit = unit.get_or_init(|| self.sections.unit(header.clone()).map(Box::new));
        Ok(UnitRef::new(&self.sections, unit.as_deref().map_err(|&error| error)?))
    }

    /// Gives the half of `skeleton` that is in these entries the addresses that it lacks.
    pub fn complete(&mut self, skeleton: UnitRef) -> Option<usize> {
        let index = (0..self.len())
            .find(|&index| self.unit(index).is_ok_and(|unit| unit.dwo_id == skeleton.dwo_id))?;
        self.units[index].1.get_mut()?.as_mut().ok()?.copy_relocated_attributes(&skeleton);
        Some(index)
    }

    /// The last unit that starts no later than `offset`.
    pub fn index_at(&self, offset: DebugInfoOffset) -> Option<usize> {
        self.units.partition_point(|(header, _)| header.offset().0 <= offset.0).checked_sub(1)
    }

    fn position(&self, offset: DebugInfoOffset) -> Option<Position<'_>> {
        let unit = self.unit(self.index_at(offset)?).ok()?;
        Some(Position { entries: self, unit, offset: offset.to_unit_offset(&unit.header)? })
    }
}

impl<'a> Position<'a> {
    /// What the entry here refers to with `reference`.
    pub fn follow(self, reference: AttributeValue<Reader>) -> Option<Self> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(Self { offset, ..self }),
            AttributeValue::DebugInfoRef(offset) => self.entries.position(offset),
            AttributeValue::DebugInfoRefSup(offset) => {
                self.entries.supplement.as_ref()?.position(offset)
            }
            _ => None,
        }
    }

    /// No other entry has the same.
    pub fn key(self) -> (usize, usize) {
        (std::ptr::from_ref(self.unit.unit).addr(), self.offset.0)
    }
}

pub fn ranges(unit: UnitRef, entry: &Entry) -> gimli::Result<Vec<Range<u64>>> {
    let (mut ranges, mut all) = (unit.die_ranges(entry)?, Vec::new());
    while let Some(range) = ranges.next()? {
        all.push(range.begin..range.end);
    }
    Ok(all)
}

pub fn text(unit: UnitRef, value: AttributeValue<Reader>) -> Option<String> {
    Some(unit.attr_string(value).ok()?.to_string_lossy().ok()?.into())
}

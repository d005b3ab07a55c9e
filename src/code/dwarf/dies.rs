//! The debugging information entries (DIEs) of one file, and how to follow references between them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DebugInfoOffset, Reader as _, UnitHeader, UnitOffset, UnitType};

use super::{Sections, Slice};

pub type Die = gimli::DebuggingInformationEntry<Slice>;
pub type UnitRef<'a> = gimli::UnitRef<'a, Slice>;
type Parsed = OnceLock<gimli::Result<Box<gimli::Unit<Slice>>>>;

pub struct Dies {
    pub sections: Arc<Sections>,
    /// The units in order of offset, without the type units.
    units: Vec<(UnitHeader<Slice>, Parsed)>,
    supplement: Option<Box<Dies>>,
}

/// The location of a DIE.
#[derive(Clone, Copy)]
pub struct DieRef<'a> {
    pub dies: &'a Dies,
    pub unit: UnitRef<'a>,
    pub offset: UnitOffset,
}

impl Dies {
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

    /// Finds the split unit that belongs to `skeleton`, gives it the skeleton's address attributes,
    /// and returns its index.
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

    fn position(&self, offset: DebugInfoOffset) -> Option<DieRef<'_>> {
        let unit = self.unit(self.index_at(offset)?).ok()?;
        Some(DieRef { dies: self, unit, offset: offset.to_unit_offset(&unit.header)? })
    }
}

impl<'a> DieRef<'a> {
    /// The DIE that `reference`, an attribute of this DIE, refers to.
    pub fn follow(self, reference: AttributeValue<Slice>) -> Option<Self> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(Self { offset, ..self }),
            AttributeValue::DebugInfoRef(offset) => self.dies.position(offset),
            AttributeValue::DebugInfoRefSup(offset) => {
                self.dies.supplement.as_ref()?.position(offset)
            }
            _ => None,
        }
    }

    /// A key that is unique to this DIE.
    pub fn key(self) -> (usize, usize) {
        (std::ptr::from_ref(self.unit.unit).addr(), self.offset.0)
    }
}

pub fn ranges(unit: UnitRef, entry: &Die) -> gimli::Result<Vec<Range<u64>>> {
    let mut ranges = unit.die_ranges(entry)?;
    let mut all = Vec::new();
    while let Some(range) = ranges.next()? {
        all.push(range.begin..range.end);
    }
    Ok(all)
}

pub fn text(unit: UnitRef, value: AttributeValue<Slice>) -> Option<String> {
    Some(unit.attr_string(value).ok()?.to_string_lossy().ok()?.into())
}

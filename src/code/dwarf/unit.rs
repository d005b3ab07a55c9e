//! One compile unit: its lines, and the addresses of its functions.

use std::sync::{Arc, OnceLock};

use gimli::UnitOffset;

use super::SplitFiles;
use super::calls::InlinedCalls;
use super::dies::{self, DieRef, Dies};
use super::line_program::{FileLine, LineProgram};
use crate::code::SourceFrame;
use crate::code::ranges::Ranges;
use crate::model::Diagnostic;

pub struct Unit {
    pub program: LineProgram,
    /// Why the unit's `.dwo` file could not be used.
    pub missing: Option<Diagnostic>,
    /// The DIEs of the unit's `.dwo` file, if it has one.
    split: Option<Dies>,
    /// The index of the unit in `split`, or else in the binary.
    index: usize,
    functions: Ranges<(UnitOffset, OnceLock<gimli::Result<InlinedCalls>>)>,
}

impl Unit {
    pub fn parse(
        dies: &Dies,
        index: usize,
        code: &Ranges<()>,
        files: &SplitFiles,
    ) -> gimli::Result<Self> {
        let skeleton = dies.unit(index)?;
        let (split, index, missing) = match files.split_unit(skeleton) {
            Some(Ok((split, index))) => (Some(split), index, None),
            missing => (None, index, missing.and_then(Result::err)),
        };
        let unit = split.as_ref().unwrap_or(dies).unit(index)?;
        let mut raw = unit.entries_raw(None)?;
        let mut functions = Vec::new();
        while !raw.is_empty() {
            let offset = raw.next_offset();
            let Some(abbreviation) = raw.read_abbreviation()? else { continue };
            raw.skip_attributes(abbreviation.attributes())?;
            let mut names = abbreviation.attributes().iter().map(|attribute| attribute.name());
            if abbreviation.tag() == gimli::DW_TAG_subprogram
                && names.any(|name| matches!(name, gimli::DW_AT_low_pc | gimli::DW_AT_ranges))
            {
                // The end address of a function that the linker dropped may overflow, which is an
                // error.
                let ranges = dies::ranges(unit, &unit.entry(offset)?).unwrap_or_default();
                let kept = ranges.into_iter().filter(|range| code.holds(range.start));
                functions.extend(kept.map(|range| (range, (offset, OnceLock::new()))));
            }
        }
        let program = LineProgram::parse(skeleton, code)?;
        Ok(Self { program, missing, split, index, functions: functions.into_iter().collect() })
    }

    /// The frames of the code at `address`, whose own source position is `point`. Also returns the
    /// address at which the inlined functions change.
    pub fn frames_at(
        &self,
        address: u64,
        mut point: FileLine,
        dies: &Dies,
    ) -> gimli::Result<(Vec<SourceFrame>, u64)> {
        let Some(calls) = self.calls_at(address, dies)? else {
            return Ok((vec![self.program.frame(None, point)], u64::MAX));
        };
        let (stack, end) = calls.at(address);
        let frames =
            stack.map(|(name, site)| self.program.frame(name, std::mem::replace(&mut point, site)));
        Ok((frames.collect(), end))
    }

    /// The names of the functions at `address`, the innermost first.
    pub fn functions_at(
        &self,
        address: u64,
        dies: &Dies,
    ) -> gimli::Result<Option<Vec<Option<Arc<str>>>>> {
        let calls = self.calls_at(address, dies)?;
        Ok(calls.map(|calls| calls.at(address).0.map(|(name, _)| name).collect()))
    }

    fn calls_at<'a>(
        &'a self,
        address: u64,
        dies: &Dies,
    ) -> gimli::Result<Option<&'a InlinedCalls>> {
        let Some((_, (offset, calls))) = self.functions.at(address).next_back() else {
            return Ok(None);
        };
        let dies = self.split.as_ref().unwrap_or(dies);
        let parse =
            || InlinedCalls::parse(DieRef { dies, unit: dies.unit(self.index)?, offset: *offset });
        calls.get_or_init(parse).as_ref().map(Some).map_err(|&error| error)
    }
}

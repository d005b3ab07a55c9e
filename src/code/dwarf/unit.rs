//! One compile unit: its lines, and where its functions are.

use std::sync::{Arc, OnceLock};

use gimli::UnitOffset;

use super::SplitFiles;
use super::calls::Calls;
use super::entries::{self, Entries, Position};
use super::line_program::{LineProgram, Point};
use crate::code::SourceFrame;
use crate::code::ranges::Ranges;
use crate::model::Diagnostic;

pub struct Unit {
    pub program: LineProgram,
    /// Why its functions are not known, although they were split off.
    pub missing: Option<Diagnostic>,
    /// Those of its `.dwo` file, if it has one.
    split: Option<Entries>,
    /// Which unit it is there, or else in the binary.
    index: usize,
    functions: Ranges<(UnitOffset, OnceLock<gimli::Result<Calls>>)>,
}

impl Unit {
    pub fn parse(
        entries: &Entries,
        index: usize,
        code: &Ranges<()>,
        files: &SplitFiles,
    ) -> gimli::Result<Self> {
        let skeleton = entries.unit(index)?;
        let (split, index, missing) = match files.other_half(skeleton) {
            Some(Ok((split, index))) => (Some(split), index, None),
            missing => (None, index, missing.and_then(Result::err)),
        };
        let unit = split.as_ref().unwrap_or(entries).unit(index)?;
        let (mut raw, mut functions) = (unit.entries_raw(None)?, Vec::new());
        while !raw.is_empty() {
            let offset = raw.next_offset();
            let Some(abbreviation) = raw.read_abbreviation()? else { continue };
            raw.skip_attributes(abbreviation.attributes())?;
            let mut names = abbreviation.attributes().iter().map(|attribute| attribute.name());
            if abbreviation.tag() == gimli::DW_TAG_subprogram
                && names.any(|name| matches!(name, gimli::DW_AT_low_pc | gimli::DW_AT_ranges))
            {
                // The end of a function that was dropped may lie beyond the last address.
                let ranges = entries::ranges(unit, &unit.entry(offset)?).unwrap_or_default();
                let kept = ranges.into_iter().filter(|range| code.holds(range.start));
                functions.extend(kept.map(|range| (range, (offset, OnceLock::new()))));
            }
        }
        let program = LineProgram::parse(skeleton, code)?;
        Ok(Self { program, missing, split, index, functions: functions.into_iter().collect() })
    }

    /// The frames of the code at `address`, which was made from `point`, and how far they hold.
    pub fn frames_at(
        &self,
        address: u64,
        mut point: Point,
        entries: &Entries,
    ) -> gimli::Result<(Vec<SourceFrame>, u64)> {
        let Some(calls) = self.calls_at(address, entries)? else {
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
        entries: &Entries,
    ) -> gimli::Result<Option<Vec<Option<Arc<str>>>>> {
        let calls = self.calls_at(address, entries)?;
        Ok(calls.map(|calls| calls.at(address).0.map(|(name, _)| name).collect()))
    }

    fn calls_at<'a>(&'a self, address: u64, entries: &Entries) -> gimli::Result<Option<&'a Calls>> {
        let Some((_, (offset, calls))) = self.functions.at(address).next_back() else {
            return Ok(None);
        };
        let entries = self.split.as_ref().unwrap_or(entries);
        let parse =
            || Calls::parse(Position { entries, unit: entries.unit(self.index)?, offset: *offset });
        calls.get_or_init(parse).as_ref().map(Some).map_err(|&error| error)
    }
}

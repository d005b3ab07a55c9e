//! Source lines and inlined functions from DWARF. A compile unit is parsed when it is first needed.
//!
//! We use gimli directly and not the addr2line crate, because a lookup has to skip code that the
//! linker dropped, follow split units, tell apart inlined functions that have the same name, and
//! know each source file's checksum.
//!
//! A linker keeps the DWARF of the code that it drops, and moves it to address 0, where it can
//! overlap real code. So a range counts only if it starts in an executable section.

mod calls;
mod dies;
pub mod injected;
mod line_program;
mod names;
mod split;
mod unit;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{EndianReader, RunTimeEndian, SectionId};

use self::dies::Dies;
pub use self::split::SplitFiles;
use self::unit::Unit;
use super::Lines;
use super::elf::Image;
use crate::code::ranges::Ranges;
use crate::files::{Bytes, Opened};
use crate::model::{Diagnostic, Endian, Offset};
use crate::store::SharedSort;
use crate::work::parallel;

type Slice = EndianReader<RunTimeEndian, Bytes>;
type Sections = gimli::Dwarf<Slice>;

pub struct Dwarf {
    dies: Dies,
    /// The addresses of the executable sections.
    code: Ranges<()>,
    /// Which unit describes which addresses.
    coverage: Ranges<usize>,
    units: Vec<OnceLock<gimli::Result<Box<Unit>>>>,
    split: SplitFiles,
    supplement: Option<Result<Opened, Diagnostic>>,
}

impl Dwarf {
    /// `supplement` is the file that `dwz` split off `image`, if there was one.
    pub fn new(
        image: &Image,
        supplement: Option<Result<Image, Diagnostic>>,
        split: SplitFiles,
    ) -> gimli::Result<Self> {
        let load = |image| {
            // Decompressing takes most of the time, so the big sections get a core each.
            let big = [
                SectionId::DebugInfo,
                SectionId::DebugLine,
                SectionId::DebugAbbrev,
                SectionId::DebugStr,
                SectionId::DebugRngLists,
            ];
            let read = |id: SectionId| section(image, id, Some(id.name()));
            let early = parallel::map(&big, |&id| read(id));
            Sections::load(|id| {
                big.iter().position(|&it| it == id).map_or_else(|| read(id), |at| early[at].clone())
            })
        };
        let mut sections = load(image)?;
        if let Some(Ok(supplement)) = &supplement {
            sections.set_sup(load(supplement)?);
        }
        let dies = Dies::new(Arc::new(sections))?;
        let code = image.sections.iter().filter(|section| section.is_code());
        let mut dwarf = Self {
            code: code.map(|section| (section.addresses(), ())).collect(),
            coverage: Ranges::default(),
            units: (0..dies.len()).map(|_| OnceLock::new()).collect(),
            supplement: supplement.map(|found| found.map(|image| image.file)),
            dies,
            split,
        };
        dwarf.coverage = dwarf.cover();
        Ok(dwarf)
    }

    /// The lines of the function at `addresses`.
    pub fn lines(&self, addresses: Range<u64>) -> Lines {
        let damaged =
            |error| Lines::absent(Diagnostic::new(format!("its DWARF is damaged: {error}")));
        let mut lines = self.read_lines(addresses).unwrap_or_else(damaged);
        if let Some(Err(missing)) = &self.supplement {
            let cause = format!("inlined functions have no names, because {}", missing.cause);
            lines.problem = Some(Diagnostic { cause, ..missing.clone() });
        }
        lines
    }

    /// The functions inlined at `address`, the outermost first. The function that contains them is
    /// left out.
    pub fn inlined_at(&self, address: u64) -> Vec<Arc<str>> {
        let mut names = self.functions_at(address).unwrap_or_default();
        names.pop();
        names.into_iter().rev().flatten().collect()
    }

    /// Fails if the supplementary file or the `.dwp` file has changed since it was opened.
    pub fn check(&self) -> Result<(), Diagnostic> {
        let mut files = self.supplement.iter().flatten().chain(self.split.package_file());
        files.try_for_each(Opened::check)
    }

    /// The names of the functions at `address`, the innermost first.
    fn functions_at(&self, address: u64) -> Option<Vec<Option<Arc<str>>>> {
        self.coverage.at(address).find_map(|(_, &index)| {
            self.unit(index).ok()?.functions_at(address, &self.dies).ok()?
        })
    }

    fn read_lines(&self, addresses: Range<u64>) -> gimli::Result<Lines> {
        let mut indexes = Vec::from_iter(self.coverage.overlapping(&addresses).map(|(_, &it)| it));
        indexes.sort_unstable();
        indexes.dedup();
        let mut sequences = Vec::new();
        for index in indexes {
            let unit = self.unit(index)?;
            let overlapping = unit.program.sequences.overlapping(&addresses);
            sequences.extend(overlapping.map(|(range, rows)| (range, rows, unit)));
        }
        // If the linker merged the copies of an inline function, several units may describe the
        // same code.
        sequences.shared_sort_by_key(|(range, ..)| range.start);
        let offset = |address: u64| Offset((address - addresses.start) as u32);
        let mut lines = Lines::default();
        let mut at = addresses.start;
        for (range, rows, unit) in sequences {
            at = at.max(range.start);
            while at < range.end.min(addresses.end) {
                let (row, row_end) = line_program::row_at(rows, at);
                // An inlined call can begin or end in the middle of a row.
                let (frames, frames_end) = unit.frames_at(at, row, &self.dies)?;
                let end = row_end.min(frames_end).min(range.end).min(addresses.end);
                // Line 0 marks code that has no source line.
                if row.line != 0 {
                    lines.push(offset(at), offset(end), frames);
                }
                at = end;
            }
            lines.problem = lines.problem.or(unit.missing.clone());
            unit.program.add_checksums(&mut lines);
        }
        Ok(lines)
    }

    fn unit(&self, index: usize) -> gimli::Result<&Unit> {
        let parse = || Unit::parse(&self.dies, index, &self.code, &self.split).map(Box::new);
        self.units[index].get_or_init(parse).as_deref().map_err(|&error| error)
    }

    /// Finds the addresses of each unit. `.debug_aranges` saves parsing a unit, but any unit may be
    /// missing from it.
    fn cover(&self) -> Ranges<usize> {
        let mut all = Vec::new();
        let mut is_listed = vec![false; self.units.len()];
        for set in self.dies.sections.debug_aranges.headers().map_while(Result::ok) {
            let Some(index) = self.dies.index_at(set.debug_info_offset()) else { continue };
            for entry in set.entries().flatten().filter(|entry| entry.length() > 0) {
                all.push((entry.range().begin..entry.range().end, index));
                is_listed[index] = true;
            }
        }
        for index in (0..self.units.len()).filter(|&index| !is_listed[index]) {
            let ranges = self.ranges_of(index).unwrap_or_default();
            all.extend(ranges.into_iter().map(|range| (range, index)));
        }
        all.into_iter().filter(|(range, _)| self.code.holds(range.start)).collect()
    }

    fn ranges_of(&self, index: usize) -> gimli::Result<Vec<Range<u64>>> {
        let unit = self.dies.unit(index)?;
        let root = unit.entry(unit.header.root_offset())?;
        let stated = dies::ranges(unit, &root)?;
        // A partial unit shares the line program of another unit, so it does not cover that code.
        if !stated.is_empty() || root.tag() != gimli::DW_TAG_compile_unit {
            return Ok(stated);
        }
        let program = line_program::LineProgram::parse(unit, &self.code)?;
        Ok(program.sequences.overlapping(&(0..u64::MAX)).map(|(range, _)| range.clone()).collect())
    }
}

pub fn byte_order(endian: Endian) -> RunTimeEndian {
    match endian {
        Endian::Little => RunTimeEndian::Little,
        Endian::Big => RunTimeEndian::Big,
    }
}

/// The section `id`, which `image` calls `name`.
fn section(image: &Image, id: SectionId, name: Option<&str>) -> gimli::Result<Slice> {
    use SectionId::*;
    // These are big, may be compressed, and say nothing about lines.
    let unused = matches!(
        id,
        DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugTypes | DebugNames
    );
    // But the index of a `.dwp` file points into them, so a split file needs them.
    let unused = unused && name != id.dwo_name();
    let bytes = if unused { None } else { name.and_then(|name| image.content(name)) };
    Ok(Slice::new(bytes.unwrap_or_default(), byte_order(image.machine.endian)))
}

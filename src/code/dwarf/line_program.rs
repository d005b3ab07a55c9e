//! The line table of one compile unit.

use std::num::NonZero;
use std::sync::Arc;

use gimli::{ColumnType, LineProgramHeader};
use rustc_hash::FxHashSet;

use super::Slice;
use super::dies::{UnitRef, text};
use crate::code::ranges::Ranges;
use crate::code::{Lines, SourceFrame};

#[derive(Default)]
pub struct LineProgram {
    files: Vec<File>,
    /// The rows of each sequence, in order of address. The first row is at the sequence's start.
    pub sequences: Ranges<Vec<(u64, FileLine)>>,
}

struct File {
    path: Arc<str>,
    md5: Option<[u8; 16]>,
}

/// A source position. 0 stands for an unknown line or column.
#[derive(Clone, Copy, Default)]
pub struct FileLine {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

impl LineProgram {
    /// Sequences that start outside `code` are dropped.
    pub fn parse(unit: UnitRef, code: &Ranges<()>) -> gimli::Result<Self> {
        let Some(program) = unit.line_program.clone() else { return Ok(Self::default()) };
        let mut sequences = Vec::new();
        let mut rows = Vec::<(u64, FileLine)>::new();
        let mut program = program.rows();
        while let Some((_, row)) = program.next_row()? {
            rows.pop_if(|last| last.0 == row.address());
            if !row.end_sequence() {
                let column = match row.column() {
                    ColumnType::LeftEdge => 0,
                    ColumnType::Column(column) => column.get() as u32,
                };
                let file = row.file_index() as u32;
                let line = row.line().map_or(0, NonZero::get);
                rows.push((row.address(), FileLine { file, line: line as u32, column }));
            } else if let Some(&(start, _)) = rows.first().filter(|first| code.holds(first.0)) {
                sequences.push((start..row.address(), std::mem::take(&mut rows)));
            } else {
                rows.clear();
            }
        }
        // Before DWARF 5, files count from 1.
        let indexes = 0..=program.header().file_names().len() as u64;
        let files = indexes.map(|index| File::parse(unit, program.header(), index));
        let files =
            files.map(|file| file.unwrap_or_else(|| File { path: UNKNOWN.into(), md5: None }));
        Ok(Self { files: files.collect(), sequences: sequences.into_iter().collect() })
    }

    pub fn frame(&self, function: Option<Arc<str>>, point: FileLine) -> SourceFrame {
        let file = self.files.get(point.file as usize);
        SourceFrame {
            function,
            file: file.map_or_else(|| UNKNOWN.into(), |file| file.path.clone()),
            line: point.line,
            column: Some(point.column).filter(|&column| column > 0 && point.line > 0),
        }
    }

    /// Adds the MD5 checksums of the files that `lines` name.
    pub fn add_checksums(&self, lines: &mut Lines) {
        let frames = lines.runs.iter().flat_map(|run| &run.frames);
        let named: FxHashSet<_> = frames.map(|frame| &frame.file).collect();
        let files = self.files.iter().filter(|file| named.contains(&file.path));
        lines.checksums.extend(files.filter_map(|file| Some((file.path.clone(), file.md5?))));
    }
}

const UNKNOWN: &str = "??";

impl File {
    fn parse(unit: UnitRef, header: &LineProgramHeader<Slice>, index: u64) -> Option<Self> {
        let file = header.file(index)?;
        // Directory 0 is the one that the compiler ran in, which `path` adds.
        let folder = if file.directory_index() == 0 { None } else { file.directory(header) };
        let folder = folder.and_then(|folder| text(unit, folder));
        let path = path(unit, folder.into_iter().chain([text(unit, file.path_name())?]));
        let md5 = Some(*file.md5()).filter(|md5| header.file_has_md5() && *md5 != [0; 16]);
        Some(Self { path: path.into(), md5 })
    }
}

/// Joins `parts` into a path. The first is relative to the directory that the compiler ran in.
pub fn path(unit: UnitRef, parts: impl IntoIterator<Item = String>) -> String {
    let start = unit.comp_dir.as_ref().map(|folder| String::from_utf8_lossy(folder).into_owned());
    parts.into_iter().fold(start.unwrap_or_default(), |path, part| {
        // The code may have been compiled on Windows.
        let is_absolute =
            part.starts_with(['/', '\\']) || matches!(part.get(1..3), Some(":/" | ":\\"));
        match path.chars().next_back() {
            Some('/') if !is_absolute => path + &part,
            Some(_) if !is_absolute => path + "/" + &part,
            _ => part,
        }
    })
}

/// The source position of `address` in a sequence, and the address of the next row.
pub fn row_at(rows: &[(u64, FileLine)], address: u64) -> (FileLine, u64) {
    let next = rows.partition_point(|&(start, _)| start <= address);
    let end = rows.get(next).map(|&(start, _)| start).filter(|&start| start > address);
    (rows[next.saturating_sub(1)].1, end.unwrap_or(u64::MAX))
}

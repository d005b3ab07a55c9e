//! The source lines of a function: where each instruction came from, and the text there.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Disassembly;
use crate::code::{Lines, SourceFrame};
use crate::ingest::Recording;
use crate::model::{Diagnostic, Offset};

/// A longer line is assumed to be minified code, and each of its columns is treated as a line.
const MAX_LINE_LENGTH: usize = 160;

pub struct Sources {
    lines: Lines,
    problem: Option<Diagnostic>,
    /// The offset of each instruction.
    offsets: Vec<Offset>,
    /// `None` for a file that was not found.
    files: FxHashMap<Arc<str>, Option<File>>,
}

struct File {
    text: Arc<str>,
    line_starts: Vec<usize>,
}

/// A line of a file, or one column of a very long line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourcePosition {
    pub file: Arc<str>,
    pub line: u32,
    pub column: Option<u32>,
}

impl Sources {
    pub(super) fn new(recording: &Recording, code: &Disassembly) -> Self {
        let lines = recording.lines(&code.function_ref);
        let mut files = FxHashMap::default();
        for frame in lines.runs.iter().flat_map(|run| &run.frames) {
            files.entry(frame.file.clone()).or_insert_with(|| {
                lines.source(recording.finder(), &frame.file).ok().map(|it| File::new(it.text))
            });
        }
        Self {
            problem: lines.problem(recording.finder()),
            lines,
            offsets: code.instructions.iter().map(|i| i.offset).collect(),
            files,
        }
    }

    /// The source positions of the instruction, the innermost inlined function first.
    pub fn frames(&self, index: usize) -> &[SourceFrame] {
        self.lines.at(self.offsets[index])
    }

    pub fn place_of(&self, index: usize) -> Option<SourcePosition> {
        self.frames(index).first().map(|frame| self.place(frame))
    }

    /// Whether the instruction is the first, or comes from another line than the previous one.
    pub fn starts_line(&self, index: usize) -> bool {
        index == 0 || self.place_of(index - 1) != self.place_of(index)
    }

    pub fn place(&self, frame: &SourceFrame) -> SourcePosition {
        let is_long =
            self.text(&frame.file, frame.line).is_some_and(|text| text.len() > MAX_LINE_LENGTH);
        SourcePosition {
            file: frame.file.clone(),
            line: frame.line,
            column: if is_long { frame.column } else { None },
        }
    }

    pub fn text(&self, file: &str, line: u32) -> Option<&str> {
        let file = self.files.get(file)?.as_ref()?;
        let start = *file.line_starts.get((line as usize).checked_sub(1)?)?;
        let end = file.line_starts.get(line as usize).copied().unwrap_or(file.text.len());
        Some(file.text[start..end].trim_end())
    }

    /// The text at `place`, from its column on and with tabs expanded.
    pub fn snippet(&self, place: &SourcePosition) -> Option<String> {
        let skipped = place.column.unwrap_or(1).saturating_sub(1) as usize;
        let text: String = self
            .text(&place.file, place.line)?
            .chars()
            .skip(skipped)
            .take(MAX_LINE_LENGTH)
            .collect();
        Some(text.replace('\t', "    "))
    }

    pub fn is_empty(&self) -> bool {
        self.lines.runs.is_empty()
    }

    /// Says why source text is missing, or why it may differ from the text that was compiled.
    pub fn problem(&self) -> Option<Diagnostic> {
        self.problem.clone()
    }
}

impl File {
    fn new(text: Arc<str>) -> Self {
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let first = text.len() - text.trim_start_matches('\u{feff}').len();
        let line_starts =
            std::iter::once(first).chain(breaks).filter(|&at| at < text.len()).collect();
        Self { text, line_starts }
    }
}

//! The source lines that a function's code was compiled from.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::files::{Compiled, Finder, Source};
use crate::model::{Diagnostic, Offset};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lines {
    /// Sorted and disjoint. Code between two runs has no known source.
    pub runs: Vec<LineRun>,
    /// Why lines or inlined functions are missing, although the file was meant to have them.
    pub(super) problem: Option<Diagnostic>,
    /// The binary that the lines are from.
    pub(super) build: Compiled,
    /// The MD5 of each file whose line table has one.
    pub(super) checksums: Vec<(Arc<str>, [u8; 16])>,
}

/// A range of code that was compiled from one source position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineRun {
    pub start: Offset,
    pub end: Offset,
    /// The innermost inlined function first, and the function itself last. Never empty.
    pub frames: Vec<SourceFrame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFrame {
    /// The demangled name, which is unique among the functions in these [`Lines`]. A jitdump has no
    /// names.
    pub function: Option<Arc<str>>,
    pub file: Arc<str>,
    pub line: u32,
    /// Counted from 1.
    pub column: Option<u32>,
}

impl Lines {
    pub(super) fn new(runs: Vec<LineRun>) -> Self {
        Self { runs, ..Self::default() }
    }

    /// No lines, for the reason `why`.
    pub(super) fn absent(why: Diagnostic) -> Self {
        Self { problem: Some(why), ..Self::default() }
    }

    /// Adds the code from `start` to `end`, which must lie after all that was added before.
    pub(super) fn push(&mut self, start: Offset, end: Offset, frames: Vec<SourceFrame>) {
        match self.runs.last_mut() {
            Some(last) if last.end == start && last.frames == frames => last.end = end,
            _ => self.runs.push(LineRun { start, end, frames }),
        }
    }

    /// The text of a frame's `file`, unless it is missing or is another version.
    pub fn source(&self, finder: &Finder, file: &str) -> Result<Source, Diagnostic> {
        let md5 = self.checksums.iter().find(|(name, _)| &**name == file).map(|&(_, md5)| md5);
        finder.source_of(file, Compiled { md5, ..self.build.clone() })
    }

    /// Says why source text is missing, or why it may differ from the text that was compiled.
    pub fn problem(&self, finder: &Finder) -> Option<Diagnostic> {
        if self.runs.is_empty() {
            let no_table = Diagnostic::new("this function has no line table")
                .with_remedy("build with -g, or have the JIT write line tables");
            return Some(self.problem.clone().unwrap_or(no_table));
        }
        let mut last_lines = BTreeMap::<&str, (u32, bool)>::new();
        for run in &self.runs {
            for (frame, depth) in run.frames.iter().rev().zip(0..).filter(|it| it.0.line > 0) {
                let (line, is_own) = last_lines.entry(&frame.file).or_default();
                *line = frame.line.max(*line);
                *is_own |= depth == 0;
            }
        }
        let problems = last_lines.into_iter().filter_map(|(file, (line, is_own))| {
            let problem = match self.source(finder, file) {
                Ok(source) => source.doubt.clone().or_else(|| source.lacks(file, line))?,
                // The headers of another machine are often missing. That is not worth a warning,
                // and their names are still shown.
                Err(why) if why == Source::missing(file) && !is_own => return None,
                Err(why) => why,
            };
            Some((is_own, problem))
        });
        let about_files = problems.min_by_key(|&(is_own, _)| !is_own).map(|(_, problem)| problem);
        about_files.or_else(|| self.problem.clone())
    }

    /// The frames of the code at `offset`, the innermost first.
    pub fn at(&self, offset: Offset) -> &[SourceFrame] {
        let run = self.runs.get(self.runs.partition_point(|run| run.end <= offset));
        run.filter(|run| run.start <= offset).map_or(&[], |run| &run.frames)
    }
}

//! Which source lines a function's code was made from.

use std::sync::Arc;

use crate::model::Offset;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lines {
    /// Sorted and disjoint. Code between two runs has no known source.
    pub runs: Vec<LineRun>,
    /// Why there are no runs although the file tried to give some.
    pub problem: Option<String>,
}

/// A stretch of code made from one place in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineRun {
    pub start: Offset,
    pub end: Offset,
    /// The innermost inlined function first, and the function itself last. Never empty.
    pub frames: Vec<SourceFrame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFrame {
    /// Demangled. A jitdump's line table names no functions.
    pub function: Option<Arc<str>>,
    pub file: Arc<str>,
    pub line: u32,
    /// Counted from 1.
    pub column: Option<u32>,
}

impl Lines {
    /// The frames of the code at `offset`, the innermost first.
    pub fn at(&self, offset: Offset) -> &[SourceFrame] {
        let run = self.runs.get(self.runs.partition_point(|run| run.end <= offset));
        run.filter(|run| run.start <= offset).map_or(&[], |run| &run.frames)
    }
}

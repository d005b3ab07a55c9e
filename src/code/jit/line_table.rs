//! Converts a JIT's line table to source lines, and corrects the quirks of the JIT that wrote it.
//! `perf inject` copies a table into an ELF file with the quirks intact, so those tables come
//! through here too.

use std::sync::Arc;

use crate::code::{Lines, SourceFrame};
use crate::model::{Diagnostic, Offset};
use crate::runtimes::v8;

/// V8 and LLVM add this to every address: the size of the ELF header that `perf inject` once put
/// before the code.
pub(super) const BIAS: i64 = 0x40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineEntry {
    /// The offset from the start of the code, as written: it may be biased or out of range.
    pub offset: i64,
    pub file: Arc<str>,
    /// The line is 0 for code that belongs to no line.
    pub line: u32,
    /// V8 puts the column here.
    pub discriminator: u32,
}

pub struct LineTable<'a> {
    /// The function's name as its JIT wrote it. The name can tell which JIT that was.
    pub name: &'a str,
    pub size: u32,
    pub entries: Vec<LineEntry>,
    /// Whether the writer's other tables are biased, if any are known.
    pub others_biased: Option<bool>,
}

impl LineTable<'_> {
    pub fn into_lines(mut self) -> Lines {
        self.entries.sort_by_key(|entry| entry.offset);
        if self.is_biased() {
            self.entries.iter_mut().for_each(|entry| entry.offset -= BIAS);
        }
        if self.counts_bytecode() {
            return Lines::absent(Diagnostic::new(
                "V8 gives the lines of baseline code by bytecode, not by instruction",
            ));
        }
        let lines = self.lines();
        if lines.runs.is_empty() && self.entries.iter().any(|entry| entry.line != 0) {
            return Lines::absent(Diagnostic::new(
                "the JIT's line table lies outside the function",
            ));
        }
        lines
    }

    fn is_from_jvm(&self) -> bool {
        super::java::demangle(self.name).is_some()
    }

    fn is_biased(&self) -> bool {
        let (Some(first), Some(last)) = (self.entries.first(), self.entries.last()) else {
            return false;
        };
        if first.offset < BIAS || self.is_from_jvm() {
            return false;
        }
        let fits_only_without = (1..=BIAS).contains(&(last.offset - i64::from(self.size)));
        fits_only_without
            || self.others_biased.unwrap_or(first.offset == BIAS || v8::is_function(self.name))
    }

    /// Whether the offsets are those of bytecode. V8 gives baseline code the table of its bytecode,
    /// which is several times shorter than the machine code.
    fn counts_bytecode(&self) -> bool {
        v8::is_baseline(self.name)
            && self.entries.last().is_some_and(|last| last.offset < i64::from(self.size / 2))
    }

    fn lines(&self) -> Lines {
        // A real discriminator is 0 for the first block of each line. A column never is.
        let has_columns = self.entries.iter().all(|entry| entry.discriminator != 0);
        // The JVM's entries mark the end of their instructions, as a return address does.
        let marks_ends = self.is_from_jvm();
        let clamp = |entry: &LineEntry| Offset(entry.offset.clamp(0, self.size.into()) as u32);
        let bounds: Vec<Offset> = if marks_ends {
            [Offset(0)].into_iter().chain(self.entries.iter().map(clamp)).collect()
        } else {
            self.entries.iter().map(clamp).chain([Offset(self.size)]).collect()
        };
        let mut lines = Lines::default();
        for (entry, &[start, end]) in self.entries.iter().zip(bounds.array_windows()) {
            // An entry may lie in a header just before the code, as Erlang's first does.
            if start == end || entry.line == 0 || entry.offset < -BIAS {
                continue;
            }
            let frames = vec![SourceFrame {
                function: None,
                file: entry.file.clone(),
                line: entry.line,
                column: has_columns.then_some(entry.discriminator),
            }];
            lines.push(start, end, frames);
        }
        lines
    }
}

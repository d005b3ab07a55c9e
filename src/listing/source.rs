//! The source location and the source text of an instruction.

use super::{Line, Options, Role, short_name};
use crate::analysis::Annotation;
use crate::code::{Lines, SourceFrame};
use crate::model::Offset;

impl Annotation {
    pub(super) fn location_with(&self, index: usize, options: &Options) -> Option<String> {
        let frame = self.sources.as_ref()?.frames(index).first()?;
        Some(options.location(&frame.file, frame.line, frame.column))
    }

    /// The row that shows the instruction's source line.
    pub fn source_line(&self, index: usize, options: &Options) -> Line {
        let mut line = Line::default();
        let Some(sources) = &self.sources else { return line };
        let frames = sources.frames(index);
        let (Some(frame), Some(own)) = (frames.first(), frames.last()) else { return line };
        let place = sources.place(frame);
        let snippet = sources.snippet(&place);
        if snippet.is_none() || frame.file != own.file {
            line.push(Role::Faint, options.location(&frame.file, frame.line, None) + " ");
        } else if options.line_numbers {
            let column = place.column.map(|column| format!(":{column}")).unwrap_or_default();
            line.push(Role::Faint, format!("{}{column} ", frame.line));
        }
        line.push(Role::Source, snippet.as_deref().unwrap_or_default().trim());
        if let Some(inlined) = &frame.function
            && frames.len() > 1
        {
            line.push(Role::Faint, "  in ").push_name(Role::Faint, inlined);
        }
        line
    }
}

/// A function's line table with all its inlined calls, the foreign ones included.
pub struct InlineChains {
    lines: Lines,
    /// The greatest number of frames at any instruction: 0 without lines, and 1 without inlining.
    pub depth: usize,
}

impl InlineChains {
    /// This reads the line table, which can take a while.
    pub fn new(annotation: &Annotation) -> Self {
        let lines = annotation.view.recording().recorded_lines(&annotation.code.function_ref);
        Self { depth: lines.runs.iter().map(|run| run.frames.len()).max().unwrap_or(0), lines }
    }

    /// `mix.h:4 in rotate ← app.c:26`, the innermost first. Frames in the middle are dropped to fit
    /// `room` cells.
    pub fn describe(&self, offset: Offset, room: usize) -> Option<String> {
        let (own, inlined) = self.lines.at(offset).split_last()?;
        let location = |it: &SourceFrame| Options::default().location(&it.file, it.line, None);
        let name = |it: &SourceFrame| short_name(it.function.as_deref().unwrap_or("?"), 16);
        let mut calls =
            Vec::from_iter(inlined.iter().map(|it| format!("{} in {} ← ", location(it), name(it))));
        let mut gap = "";
        while calls.len() > 1 && (calls.concat() + gap + &location(own)).chars().count() > room {
            calls.pop();
            gap = "… ← ";
        }
        Some(calls.concat() + gap + &location(own))
    }
}

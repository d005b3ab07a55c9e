//! The source location and the source text of an instruction.

use super::{Line, Options, Role};
use crate::analysis::Annotation;

impl Annotation {
    /// `blend.c:7`, and the column if there is one.
    pub fn location(&self, index: usize) -> Option<String> {
        self.location_with(index, &Options::default())
    }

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

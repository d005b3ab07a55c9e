//! One row of an annotation, as named cells. An output may change or link a cell before it joins them.

use unicode_width::UnicodeWidthStr;

use super::{Line, Role};

/// Notes start this far after the start of the instruction, unless the instruction is longer.
const NOTE_COLUMN: usize = 32;
/// Notes never cut an instruction shorter than this.
const MIN_TEXT_WIDTH: usize = 28;

/// The cells are in the order in which they are shown.
#[derive(Default)]
pub struct Cells {
    pub numbers: Line,
    /// The edges, the number of incoming jumps, and the spaces that align the label.
    pub gutter: Line,
    pub label: Line,
    /// The bracket of a fused pair, the bytes, and the arrow that says where a jump goes.
    pub marks: Line,
    /// The instruction, or whatever else the row is about.
    pub text: Line,
    /// What an operand stands for.
    pub remark: Line,
    /// The most important first. The first is always shown, and the others if they fit.
    pub notes: Vec<(Role, String)>,
    /// What the compiler wrote about the instruction.
    pub comment: Line,
}

/// The spans of the joined line that an output may turn into links.
pub struct CellSpans {
    pub label: Option<usize>,
    /// The label or the name that a direct jump or call goes to.
    pub target: Option<usize>,
    pub remark: Option<usize>,
}

impl Cells {
    /// The width of all cells before the text.
    pub(super) fn indent(&self) -> usize {
        self.numbers.width() + self.gutter.width() + self.label.width() + self.marks.width()
    }

    pub fn join(self, width: Option<usize>) -> Line {
        self.join_with_spans(width).0
    }

    /// The spans are valid only if `width` is `None`, since cutting a line changes them.
    pub fn join_with_spans(self, width: Option<usize>) -> (Line, CellSpans) {
        let width = width.unwrap_or(usize::MAX);
        let start = self.indent();
        let mut line = self.numbers;
        line.append(self.gutter);
        let label = (self.label.width() > 0).then(|| line.span_count());
        let text = line.append(self.label).append(self.marks).span_count();
        let is_target = |(role, _)| matches!(role, Role::Label | Role::Name);
        let target = self.text.spans().position(is_target).map(|span| text + span);
        let min_width = line.append(self.text).width().min(start + MIN_TEXT_WIDTH);

        let mut notes = Line::default();
        for (role, note) in self.notes {
            if notes.width() == 0 || min_width + notes.width() + 2 + note.width() <= width {
                notes.space(2).push(role, note);
            }
        }
        let room = width.saturating_sub(notes.width());
        let remark = (self.remark.width() > 0).then(|| {
            let column = (start + NOTE_COLUMN).min(room.saturating_sub(self.remark.width() + 4));
            line.pad_to(column).push(Role::Faint, "  # ").span_count()
        });
        line.append(self.remark);
        if notes.width() > 0 {
            line = line.cut(room.max(min_width));
            line.pad_to((start + NOTE_COLUMN).min(room)).append(notes);
        }
        if self.comment.width() > 0 {
            line.pad_to(start + NOTE_COLUMN).append(self.comment);
        }
        (line.cut(width), CellSpans { label, target, remark })
    }
}

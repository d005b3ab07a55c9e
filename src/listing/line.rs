//! A row of output, as spans of text that each have a role.

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::short_name::elisions;
use crate::model::ObjectKind;
use crate::words::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Context that the eye should pass over.
    Faint,
    Title,
    Heat(Heat),
    Object(ObjectKind),
    Edge,
    /// An edge that was not seen to run.
    ColdEdge,
    /// An edge that starts or ends at the cursor.
    ActiveEdge,
    Label,
    Mnemonic,
    Register,
    Number,
    /// A function's or variable's name in an operand.
    Name,
    Fused,
    Loop,
    Source,
    /// What the user is looking for: matched letters, the uses of a register.
    Match,
    Warning,
    /// In a comparison, what grew or was added.
    More,
    /// What shrank or was removed.
    Less,
    /// A key to press.
    Key,
}

/// How hot a percentage is, by perf's thresholds for its colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heat {
    Cool,
    Warm,
    Hot,
}

impl Heat {
    pub fn of(percent: f64) -> Self {
        match percent {
            5.0.. => Self::Hot,
            0.5.. => Self::Warm,
            _ => Self::Cool,
        }
    }
}

/// Whatever goes into a line is made printable, and widths are counted in cells.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    text: String,
    /// The role of each span, and the byte of `text` at which the span ends.
    spans: SmallVec<[(Role, u32); 16]>,
    width: usize,
    /// The bytes of the text that are a function's name, which [`Self::cut`] shortens first.
    name: Option<Range<usize>>,
}

impl Line {
    pub fn of(role: Role, text: impl AsRef<str>) -> Self {
        Self::default().with(role, text)
    }

    pub fn push(&mut self, role: Role, text: impl AsRef<str>) -> &mut Self {
        let text = printable(text.as_ref());
        self.push_printable(role, &text, width(&text))
    }

    pub fn with(mut self, role: Role, text: impl AsRef<str>) -> Self {
        self.push(role, text);
        self
    }

    fn push_printable(&mut self, role: Role, text: &str, cells: usize) -> &mut Self {
        /// Most rows fit in this many bytes, and so are allocated once.
        const USUAL_SIZE: usize = 96;
        if text.is_empty() {
            return self;
        } else if self.text.is_empty() {
            self.text.reserve(USUAL_SIZE);
        }
        self.text.push_str(text);
        self.width += cells;
        let end = self.text.len() as u32;
        match self.spans.last_mut() {
            Some(last) if last.0 == role => last.1 = end,
            _ => self.spans.push((role, end)),
        }
        self
    }

    pub fn of_name(role: Role, name: impl AsRef<str>) -> Self {
        let line = Self::of(role, name);
        Self { name: Some(0..line.text.len()), ..line }
    }

    /// Adds a function's name, whose last part stays in view however the line is cut.
    pub fn push_name(&mut self, role: Role, name: impl AsRef<str>) -> &mut Self {
        self.append(Self::of_name(role, name))
    }

    /// Adds `fields` with the user's own `separator` between them, which may be a tab.
    pub fn push_separated(&mut self, fields: &[String], separator: &str) -> &mut Self {
        let text = Vec::from_iter(fields.iter().map(|field| printable(field))).join(separator);
        self.push_printable(Role::Plain, &text, text.width())
    }

    /// Appends `other`. If both lines hold a name, [`Self::cut`] will shorten the longer one.
    pub fn append(&mut self, other: Self) -> &mut Self {
        let own = self.name.as_ref().map_or(0, Range::len);
        if let Some(name) = other.name.filter(|name| name.len() > own) {
            self.name = Some(self.text.len() + name.start..self.text.len() + name.end);
        }
        self.width += other.width;
        let before = self.text.len() as u32;
        self.spans.extend(other.spans.iter().map(|&(role, end)| (role, before + end)));
        self.text.push_str(&other.text);
        self
    }

    pub fn space(&mut self, cells: usize) -> &mut Self {
        const SPACES: &str = "                                ";
        for start in (0..cells).step_by(SPACES.len()) {
            let some = SPACES.len().min(cells - start);
            self.push_printable(Role::Plain, &SPACES[..some], some);
        }
        self
    }

    pub fn pad_to(&mut self, column: usize) -> &mut Self {
        self.space(column.saturating_sub(self.width))
    }

    /// Adds `text` flush right in `cells` cells.
    pub fn right(&mut self, role: Role, text: impl AsRef<str>, cells: usize) -> &mut Self {
        self.space(cells.saturating_sub(width(text.as_ref()))).push(role, text)
    }

    /// Adds `text` in exactly `cells` cells, cut or padded.
    pub fn left(&mut self, role: Role, text: impl AsRef<str>, cells: usize) -> &mut Self {
        let end = self.width + cells;
        self.push_within(role, text, cells).pad_to(end)
    }

    /// Adds `text`, cut to at most `cells` cells.
    pub fn push_within(&mut self, role: Role, text: impl AsRef<str>, cells: usize) -> &mut Self {
        let text = printable(text.as_ref());
        match width(&text) {
            needed if needed <= cells => self.push_printable(role, &text, needed),
            _ => self.append(Self::of(role, text).cut(cells)),
        }
    }

    /// Cuts the line to at most `cells` cells, with an ellipsis where something is missing.
    pub fn cut(self, cells: usize) -> Self {
        if self.width <= cells {
            return self;
        }
        if let Some(name) = self.name.clone() {
            return self.shortened(name, cells).cut(cells);
        }
        let mut cut = Self::default();
        for (role, text) in self.spans() {
            let mut used = cut.width;
            let overflows = |c: char| {
                used += c.width().unwrap_or(0);
                used >= cells
            };
            let end = text.find(overflows);
            cut.push(role, &text[..end.unwrap_or(text.len())]);
            if end.is_some() {
                cut.push(role, if cells > 0 { "…" } else { "" });
                break;
            }
        }
        cut
    }

    /// Shortens the name in the line, so that the line fits in `cells` if it can.
    fn shortened(self, name: Range<usize>, cells: usize) -> Self {
        let text = &self.text;
        let (before, after) = (text[..name.start].width(), text[name.end..].width());
        // The name keeps at least half the room, even if the text after it must then be cut.
        let room = cells.saturating_sub(before);
        let gaps = elisions(&text[name.clone()], room.saturating_sub(after).max(room / 2));
        let mut gaps =
            gaps.iter().map(|gap| name.start + gap.start..name.start + gap.end).peekable();
        let mut short = Self::default();
        let mut at = 0;
        for (role, c) in self.spans().flat_map(|(role, text)| text.chars().map(move |c| (role, c)))
        {
            gaps.next_if(|gap| gap.end <= at);
            match gaps.peek().filter(|gap| gap.contains(&at)) {
                Some(gap) => short.push(role, if gap.start == at { "…" } else { "" }),
                None => short.push(role, c.encode_utf8(&mut [0; 4])),
            };
            at += c.len_utf8();
        }
        short
    }

    /// Gives `role` to the characters whose position `chosen` accepts.
    pub fn mark(self, role: Role, chosen: impl Fn(usize) -> bool) -> Self {
        let mut marked = Self { name: self.name.clone(), ..Self::default() };
        let characters = self.spans().flat_map(|(own, text)| text.chars().map(move |c| (own, c)));
        for (position, (own, c)) in characters.enumerate() {
            marked.push(if chosen(position) { role } else { own }, c.encode_utf8(&mut [0; 4]));
        }
        marked
    }

    /// A name whose characters at the positions `matched` are marked.
    pub fn of_match(name: impl AsRef<str>, matched: &[usize]) -> Self {
        let line = Self::of_name(Role::Plain, name);
        if matched.is_empty() { line } else { line.mark(Role::Match, |at| matched.contains(&at)) }
    }

    /// Breaks the line at spaces into lines of at most `cells`, all but the first indented.
    pub fn wrap(self, cells: usize, indent: usize) -> Vec<Self> {
        let mut lines = Vec::new();
        let mut open = Self::default();
        let room = cells.saturating_sub(indent).max(1);
        for (role, text) in self.spans() {
            for word in text.split_inclusive(' ') {
                let characters: Vec<char> = word.chars().collect();
                for piece in characters.chunks(room).map(String::from_iter) {
                    if open.width + piece.trim_end().width() > cells && open.width > indent {
                        lines.push(std::mem::take(&mut open).trimmed());
                        open.space(indent);
                    }
                    open.push(role, piece);
                }
            }
        }
        lines.push(open);
        lines
    }

    /// Removes the spaces at the end.
    pub fn trimmed(mut self) -> Self {
        let spaces =
            self.spans().last().map_or(0, |(_, it)| it.len() - it.trim_end_matches(' ').len());
        self.text.truncate(self.text.len() - spaces);
        self.width -= spaces;
        self.spans.last_mut().into_iter().for_each(|(_, end)| *end -= spaces as u32);
        self
    }

    pub fn span_count(&self) -> usize {
        self.spans.len()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn spans(&self) -> impl Iterator<Item = (Role, &str)> {
        self.spans.iter().scan(0, |start, &(role, end)| {
            Some((role, &self.text[std::mem::replace(start, end as usize)..end as usize]))
        })
    }

    pub fn as_str(&self) -> &str {
        self.text.trim_end()
    }
}

impl std::ops::Add for Line {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.append(other);
        self
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// What stands for one of our glyphs on a terminal that has only ASCII.
pub fn ascii(glyph: char) -> char {
    match glyph {
        '│' | '┃' | '▕' | '▏' => '|',
        '─' | '▁' | '▂' => '-',
        '…' | '⋯' => '~',
        '┌' | '┐' | '└' | '┘' | '├' | '┤' | '┬' | '┴' | '┼' => '+',
        '╭' => ',',
        '╰' => '`',
        '┆' => ':',
        '↑' | '▲' => '^',
        '↘' => '\\',
        '↓' | '▾' | '▼' => 'v',
        '→' | '▸' | '›' => '>',
        '←' | '◂' => '<',
        '·' | '░' => '.',
        '▎' | '▍' | '▃' | '▒' => ':',
        '▌' | '▋' | '▄' | '▅' | '▓' => '=',
        '▊' | '▉' | '█' | '▆' | '▇' => '#',
        '×' => 'x',
        'µ' => 'u',
        '◆' => '*',
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_by_cells() {
        let cut = |text, cells| Line::of(Role::Plain, text).cut(cells).to_string();
        assert_eq!(
            [cut("abcd", 4), cut("abcde", 4), cut("abc", 1), cut("abc", 0)],
            ["abcd", "abc…", "…", ""]
        );
        assert_eq!(cut("日本語です", 6), "日本…");
    }

    #[test]
    fn a_name_is_shortened_before_the_line_is_cut() {
        let mut line = Line::of(Role::Plain, "9% ");
        line.push_name(Role::Name, "std::Table<long, long>::find").push(Role::Faint, " ×2");
        let cut = [25, 14, 7].map(|cells| line.clone().cut(cells).to_string());
        assert_eq!(cut, ["9% std::Table<…>::find ×2", "9% …::find ×2", "9% …::…"]);
    }

    #[test]
    fn control_characters_are_escaped_and_counted() {
        let line = Line::of(Role::Plain, "a\x1b");
        assert_eq!((line.to_string().as_str(), line.width()), (r"a\u{1b}", 7));
    }

    #[test]
    fn wraps_at_spaces_and_inside_words_that_fit_nowhere() {
        let lines = Line::of(Role::Plain, "one two three /a/long/path").wrap(9, 2);
        let lines: Vec<_> = lines.iter().map(Line::to_string).collect();
        assert_eq!(lines, ["one two", "  three", "  /a/long", "  /path"]);
    }

    #[test]
    fn the_space_at_a_break_takes_no_room() {
        assert_eq!(Line::of(Role::Plain, "one two three").wrap(7, 0)[0].width(), 7);
    }
}

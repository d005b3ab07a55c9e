//! The columns of a table as data, and the one renderer of titles and rows.

use std::borrow::Cow;

use super::{Heat, Line, Role, bar, count};

/// One column of a table. `K` says what the column holds, and is usually an enum that the table
/// defines.
pub struct Column<K> {
    kind: K,
    title: String,
    title_role: Role,
    /// The number of spaces before the column.
    gap: usize,
    width: usize,
    layout: CellLayout,
    /// A narrow screen drops the columns with the lowest priority first.
    priority: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CellLayout {
    Right,
    Left,
    Flexible,
    Last,
}

/// The priority of a column that is never dropped.
const ESSENTIAL: u8 = u8::MAX;

impl<K> Column<K> {
    pub fn right(kind: K, title: impl Into<String>, width: usize) -> Self {
        let title = title.into();
        let layout = CellLayout::Right;
        Self { kind, title, title_role: Role::Faint, gap: 0, width, layout, priority: ESSENTIAL }
    }

    /// Longer text is cut.
    pub fn left(kind: K, title: impl Into<String>, width: usize) -> Self {
        Self { gap: 2, layout: CellLayout::Left, ..Self::right(kind, title, width) }
    }

    /// A screen gives this column at most a quarter of its width. In print, longer text stays whole.
    pub fn flexible(kind: K, title: impl Into<String>, width: usize) -> Self {
        Self { layout: CellLayout::Flexible, ..Self::left(kind, title, width) }
    }

    /// The column that takes the rest of the row. Others are dropped until it has `min_width` cells.
    pub fn last(kind: K, title: impl Into<String>, min_width: usize) -> Self {
        Self { layout: CellLayout::Last, ..Self::left(kind, title, min_width) }
    }

    pub fn bar(kind: K, width: usize) -> Self {
        Self::left(kind, "", width).gap(1)
    }

    pub fn gap(self, gap: usize) -> Self {
        Self { gap, ..self }
    }

    pub fn priority(self, priority: u8) -> Self {
        Self { priority, ..self }
    }

    /// Makes the title stand out if the rows are sorted by this column.
    pub fn sorted(self, is_sorted: bool) -> Self {
        Self { title_role: if is_sorted { Role::Title } else { Role::Faint }, ..self }
    }

    fn width_in(&self, row_width: Option<usize>) -> usize {
        match (self.layout, row_width) {
            (CellLayout::Flexible, Some(row_width)) => self.width.min((row_width / 4).max(16)),
            _ => self.width,
        }
    }
}

/// What one row has in one column.
pub enum Cell<'a> {
    Text(Role, Cow<'a, str>),
    Line(Line),
}

impl<'a> Cell<'a> {
    pub const EMPTY: Self = Self::Text(Role::Plain, Cow::Borrowed(""));

    pub fn of(role: Role, text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(role, text.into())
    }

    /// `41.20%`, coloured by its heat.
    pub fn percent(share: f64) -> Self {
        let role = if share > 0.0 { Role::Heat(Heat::of(share)) } else { Role::Faint };
        Self::of(role, format!("{share:.2}%"))
    }

    /// `41.20`, for a column whose title says that it holds percentages.
    pub fn share(share: f64) -> Self {
        Self::of(Role::Heat(Heat::of(share)), format!("{share:.2}"))
    }

    pub fn count(number: u64) -> Self {
        Self::of(Role::Plain, count(number))
    }

    /// A bar that is `filled` percent long, coloured by the heat of `share`.
    pub fn bar(share: f64, filled: f64, cells: usize) -> Self {
        Self::of(Role::Heat(Heat::of(share)), bar(filled / 100.0, cells))
    }

    pub fn faint(self) -> Self {
        match self {
            Self::Text(_, text) => Self::Text(Role::Faint, text),
            line => line,
        }
    }
}

/// A `width` is that of a screen's row. It is `None` in print, where no column is dropped.
pub struct Columns<K>(pub Vec<Column<K>>);

impl<K> Columns<K> {
    /// A table leaves out a column by giving `None` for it.
    pub fn new(columns: impl IntoIterator<Item = Option<Column<K>>>) -> Self {
        Self(columns.into_iter().flatten().collect())
    }

    pub fn titles(&self, width: Option<usize>) -> Line {
        self.render(width, |column, _| Cell::of(column.title_role, column.title.clone()))
    }

    /// `cell` is given each column's kind, and the number of terminal cells that its text may take.
    pub fn row<'a>(
        &self,
        width: Option<usize>,
        mut cell: impl FnMut(&K, usize) -> Cell<'a>,
    ) -> Line {
        self.render(width, |column, room| cell(&column.kind, room))
    }

    /// The highest priority that does not fit.
    fn dropped_priority(&self, width: usize) -> u8 {
        let fits = |&dropped: &u8| {
            let kept = self.0.iter().filter(|column| column.priority > dropped);
            kept.map(|column| column.gap + column.width_in(Some(width))).sum::<usize>() <= width
        };
        (0..ESSENTIAL).find(fits).unwrap_or(ESSENTIAL - 1)
    }

    fn render<'a>(
        &self,
        width: Option<usize>,
        mut cell: impl FnMut(&Column<K>, usize) -> Cell<'a>,
    ) -> Line {
        let dropped = width.map_or(0, |width| self.dropped_priority(width));
        let mut line = Line::default();
        for column in self.0.iter().filter(|column| column.priority > dropped) {
            let start = line.space(column.gap).width();
            let cells = column.width_in(width);
            let room = match (column.layout, width) {
                (CellLayout::Last, Some(width)) => width.saturating_sub(start),
                (CellLayout::Last | CellLayout::Flexible, None) => usize::MAX,
                _ => cells,
            };
            match (cell(column, room), column.layout) {
                (Cell::Text(role, text), CellLayout::Right) => line.right(role, text, cells),
                (Cell::Text(role, text), _) => line.push_within(role, text, room),
                (Cell::Line(own), CellLayout::Last) => line.append(own),
                (Cell::Line(own), _) => line.append(own.cut(room)),
            };
            if column.layout != CellLayout::Last {
                line.pad_to(start + cells);
            }
        }
        line
    }
}

impl Columns<()> {
    /// Prints the titles and then the rows, each of which has a cell for every column.
    pub fn print<'a, const N: usize>(
        columns: [Column<()>; N],
        rows: impl IntoIterator<Item = [Cell<'a>; N]>,
    ) -> Vec<Line> {
        let columns = Self(columns.into());
        let row = |cells: [Cell<'a>; N]| {
            let mut cells = cells.into_iter();
            columns.row(None, |(), _| cells.next().unwrap_or(Cell::EMPTY)).trimmed()
        };
        let mut lines = Vec::from_iter(rows.into_iter().map(row));
        if !lines.is_empty() {
            lines.insert(0, columns.titles(None));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_row_drops_the_least_useful_column_first() {
        let columns = Columns(vec![
            Column::right((), "Self", 5),
            Column::right((), "Total", 6).priority(2),
            Column::right((), "Samples", 8).priority(1),
            Column::last((), "Name", 10),
        ]);
        let titles = [31, 30, 22, 1].map(|width| columns.titles(Some(width)).to_string());
        assert_eq!(titles[..2], [" Self Total Samples  Name", " Self Total  Name"]);
        assert_eq!(titles[2..], [" Self  Name", " Self"]);
    }
}

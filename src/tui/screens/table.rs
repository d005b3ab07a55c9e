//! The one table screen. It has the cursor and the name filter, and its [`Content`] has the rest.

use std::sync::atomic::AtomicBool;

use ratatui::layout::{Constraint, Layout};

use super::overview;
use super::tabs::Tab;
use crate::listing::count;
use crate::model::FunctionId;
use crate::query::ItemId;
use crate::tui::fuzzy::Pattern;
use crate::tui::prelude::*;
use crate::words::printable;

/// A row shows one of the table's entries, or a detail that is listed under that entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub entry: usize,
    pub detail: Option<Detail>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Compilation(FunctionId),
    Call(ItemId),
}

impl Row {
    pub fn of(entry: usize) -> Self {
        Self { entry, detail: None }
    }
}

/// The entries of a table. Another thread filters them by their names.
pub trait Entries: Send + Sync {
    fn count(&self) -> usize;
    fn name(&self, entry: usize) -> &str;
    fn view(&self) -> &View;
}

/// Makes a table's content on another thread. It may give up once the flag is set.
pub type Rebuild<C> = Box<dyn FnOnce(&AtomicBool) -> C + Send>;

/// What a table lists. A `width` is that of a row on screen.
pub trait Content: Send + Sized + 'static {
    const TAB: Tab;
    const KEYS: &[Section];
    const SIGNS: Signs;

    fn entries(&self) -> Arc<dyn Entries>;

    fn titles(&self, width: Option<usize>) -> Line;

    /// The characters of the entry's name at the positions `matched` are marked.
    fn line(&self, row: Row, width: Option<usize>, matched: &[usize]) -> Line;

    fn selected(&self, row: Row) -> Option<Selected>;

    /// The row that stands for the same thing as `row` of `old`.
    fn counterpart(&mut self, old: &Self, row: Row) -> Option<Row>;

    /// The work that gives the content for `next`, unless this content is still right.
    fn rebuild(table: &Table<Self>, next: Inputs, shared: &Shared) -> Option<Rebuild<Self>>;

    /// Why there are no entries.
    fn why_empty(&self, shared: &Shared) -> Option<String>;

    fn status(table: &Table<Self>, shared: &Shared) -> Option<Line>;

    /// Opens the row at the cursor.
    fn choose(table: &Table<Self>, shared: &mut Shared) {
        overview::annotate(table.selected(), shared);
    }

    fn details(&self, _entry: usize) -> Vec<Detail> {
        Vec::new()
    }

    /// The lines above the column titles.
    fn preamble(&self, _width: usize) -> Vec<Line> {
        Vec::new()
    }

    /// Descriptions of the entries that the content itself leaves out.
    fn hides(&self) -> Vec<String> {
        Vec::new()
    }

    fn catch_up(_table: &mut Table<Self>, _shared: &mut Shared) {}
}

pub struct Table<C> {
    pub content: C,
    pub cursor: Cursor,
    /// The entries whose names match the filter, the best match first.
    pub shown: Vec<usize>,
    pub has_titles: bool,
    /// Until the user picks a row, the cursor stays at the top as the recording grows.
    pub follows_row: bool,
    rows: Vec<Row>,
    preamble: Rect,
    titles: Rect,
}

impl<C: Content> Table<C> {
    pub fn with(content: C, query: &str, selected: Option<Selected>) -> Self {
        let entries = content.entries();
        let mut table = Self {
            shown: Pattern::new(query).filter(
                entries.count(),
                |it| entries.name(it),
                &false.into(),
            ),
            content,
            cursor: Cursor::default(),
            has_titles: true,
            follows_row: false,
            rows: Vec::new(),
            preamble: Rect::default(),
            titles: Rect::default(),
        };
        table.list_rows(None);
        if let Some(row) = selected.and_then(|it| table.find(it)) {
            table.cursor.reset(table.rows.len(), row, usize::MAX);
            table.follows_row = true;
        }
        table
    }

    pub fn row(&self) -> Option<Row> {
        self.rows.get(self.cursor.row()).copied()
    }

    /// The width of a row. The last column is the scroll bar's.
    pub fn width(&self) -> Option<usize> {
        Some(usize::from(self.cursor.area().width).saturating_sub(1))
    }

    /// Lists the rows again, with the cursor on `wanted`, or else on its entry, or else at the top.
    pub fn list_rows(&mut self, wanted: Option<Row>) {
        self.rows.clear();
        self.rows.reserve(self.shown.len());
        for &entry in &self.shown {
            self.rows.push(Row::of(entry));
            let details = self.content.details(entry).into_iter();
            self.rows.extend(details.map(|detail| Row { entry, detail: Some(detail) }));
        }
        let row = wanted.and_then(|row| self.position_of(row));
        self.cursor.reset(self.rows.len(), row.unwrap_or(0), self.cursor.line());
    }

    fn position_of(&self, wanted: Row) -> Option<usize> {
        let first = self.rows.iter().position(|row| row.entry == wanted.entry)?;
        let mut own = self.rows[first..].iter().take_while(|row| row.entry == wanted.entry);
        Some(first + own.position(|&row| row == wanted).unwrap_or(0))
    }

    /// The first entry that is about the same function as `wanted`.
    fn find(&self, wanted: Selected) -> Option<usize> {
        let entries = self.content.entries();
        let profile = entries.view().profile();
        let symbol = wanted.symbol(profile);
        let is_it = |it: Selected| it == wanted || symbol.is_some() && it.symbol(profile) == symbol;
        self.rows
            .iter()
            .position(|&row| row.detail.is_none() && self.content.selected(row).is_some_and(is_it))
    }

    /// Shows the rows of `new`, with the cursor on the same thing as before.
    pub fn replace(&mut self, mut new: Self) {
        let row = self.row().and_then(|row| new.content.counterpart(&self.content, row));
        let row = row.and_then(|row| new.position_of(row));
        let len = new.rows.len();
        match new.content.entries().view().is_of_same_recording(self.content.entries().view()) {
            true => self.cursor.reset(len, row.unwrap_or(0), self.cursor.line()),
            false => self.cursor.follow(len, if self.follows_row { row } else { None }),
        }
        self.follows_row |= self.cursor.row() > 0;
        Self { content: self.content, shown: self.shown, rows: self.rows, .. } = new;
    }
}

impl<C: Content> Screen for Table<C> {
    fn keys(&self) -> &'static [Section] {
        C::KEYS
    }

    fn tab(&self) -> Option<Tab> {
        Some(C::TAB)
    }

    fn signs(&self) -> Signs {
        C::SIGNS
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        let rows = (self.content.preamble(room.width.into()).len() as u16).min(room.height / 2);
        let [preamble, rest] =
            Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(room);
        let [titles, body] = if self.has_titles { titled(rest) } else { [Rect::default(), rest] };
        self.preamble = preamble;
        self.titles = titles;
        self.cursor.fit(body);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let entries = self.content.entries();
        let pattern = Pattern::new(&shared.query);
        let has_shares = shared.comparison.is_none() && shared.view.event.is_some();
        let legend = has_shares.then(|| Line::of(Role::Faint, shared.legend_of_shares()));
        canvas.lines(self.preamble, self.content.preamble(self.preamble.width.into()));
        canvas.titles(self.titles, self.content.titles(self.width()), Vec::from_iter(legend));
        canvas.list(self.cursor, true, |position| {
            let row = self.rows[position];
            let name = if shared.query.is_empty() { "" } else { entries.name(row.entry) };
            self.content.line(row, self.width(), &pattern.positions(&printable(name)))
        });
        if self.rows.is_empty() {
            let no_match = format!("No name matches {}.", shared.query);
            let why = match entries.count() {
                0 => overview::why_empty(shared).or_else(|| self.content.why_empty(shared)),
                _ => Some(overview::undoable(&no_match, shared)),
            };
            canvas.explain(self.cursor.area(), why);
        }
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.cursor.step(motion);
        self.follows_row = true;
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        self.follows_row = true;
        if self.cursor.mouse(gesture, at) {
            self.choose(shared);
        }
    }

    fn choose(&mut self, shared: &mut Shared) {
        self.follows_row = true;
        C::choose(self, shared);
    }

    fn status(&self, shared: &Shared) -> Line {
        C::status(self, shared).unwrap_or_default()
    }

    fn hides(&self, shared: &Shared) -> Vec<String> {
        let mut hidden = self.content.hides();
        if !shared.query.is_empty() {
            let [shown, all] =
                [self.shown.len(), self.content.entries().count()].map(|n| count(n as u64));
            hidden.push(format!("names like {} ({shown} of {all})", shared.query));
        }
        hidden
    }

    fn selected(&self) -> Option<Selected> {
        self.content.selected(self.row()?)
    }

    fn select(&mut self, selected: Selected) {
        self.find(selected).into_iter().for_each(|row| self.cursor.jump(row));
        self.follows_row = true;
    }

    fn select_neighbour(&mut self, forward: bool) -> Option<Selected> {
        let current = self.content.selected(Row::of(self.row()?.entry));
        let other = |position: usize| {
            let row = Some(self.rows[position]).filter(|row| row.detail.is_none())?;
            let selected =
                self.content.selected(row).filter(|it| !matches!(it, Selected::Group(_)))?;
            (Some(selected) != current).then_some((position, selected))
        };
        let (position, selected) = match forward {
            true => (self.cursor.row()..self.rows.len()).find_map(other)?,
            false => (0..self.cursor.row()).rev().find_map(other)?,
        };
        self.cursor.jump(position);
        Some(selected)
    }

    fn refresh(&self, next: &Inputs, shared: &Shared) -> Option<Refresh> {
        let query = next.query.clone();
        if let Some(rebuild) = C::rebuild(self, next.clone(), shared) {
            let work = move |stale: &_| Self::with(rebuild(stale), &query, None);
            return Some(Refresh::new(work, Self::replace));
        } else if query == shared.query {
            return None;
        }
        // A longer query can only match what the shorter one did.
        let entries = self.content.entries();
        let narrows = query.starts_with(&shared.query) && self.shown.len() < entries.count() / 2;
        let mut candidates =
            if narrows { self.shown.clone() } else { (0..entries.count()).collect() };
        let keeps_row = query.is_empty();
        let work = move |stale: &_| {
            candidates.sort();
            let name = |at| entries.name(candidates[at]);
            let found = Pattern::new(&query).filter(candidates.len(), name, stale);
            found.into_iter().map(|at| candidates[at]).collect()
        };
        Some(Refresh::new(work, move |table: &mut Self, shown| {
            table.shown = shown;
            table.list_rows(if keeps_row { table.row() } else { None });
        }))
    }

    fn catch_up(&mut self, shared: &mut Shared) {
        C::catch_up(self, shared);
    }
}

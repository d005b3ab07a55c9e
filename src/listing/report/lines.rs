//! The columns of the symbol list, and its rows as lines.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

use super::{Entry, Order, Report};
use crate::listing::{
    Cell, Column, Columns, Line, Role, count, describe_function, describe_samples,
};
use crate::model::{EventId, FunctionId, ThreadId};
use crate::query::{CallTreeView, Direction, ItemId, Key, SortKey, Weight};

const PERCENT: usize = 7;
const BAR: usize = 6;
const MIN_NAME_WIDTH: usize = 30;
const MAX_INDENT: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branching {
    Leaf,
    Closed,
    Open,
}

impl Branching {
    pub fn of(has_children: bool, is_open: bool) -> Self {
        match (has_children, is_open) {
            (false, _) => Self::Leaf,
            (true, false) => Self::Closed,
            (true, true) => Self::Open,
        }
    }

    fn marker(self) -> &'static str {
        match self {
            Self::Leaf => "  ",
            Self::Closed => "+ ",
            Self::Open => "- ",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Own,
    Bar,
    Latency,
    Total,
    Event(EventId),
    Samples,
    Period,
    SortKey(SortKey),
    Name,
}

/// One row of the list, before it is put into columns.
pub struct ReportRow {
    entry: Entry,
    name: Line,
    numbers: Numbers,
}

enum Numbers {
    All,
    /// The row is listed under another row, so it has fewer numbers, and they are faint.
    Nested,
    /// This text stands in place of all numbers.
    Only(String),
}

impl ReportRow {
    pub(super) fn with_value(self, value: String) -> Self {
        Self { numbers: Numbers::Only(value), ..self }
    }
}

impl Report {
    pub fn summary(&self) -> String {
        let has_only_callers = self.view.self_time().selected.is_zero() && !self.entries.is_empty();
        let callers =
            if self.has_totals && has_only_callers { "; the rows only make calls" } else { "" };
        describe_samples(&self.view, self.options.relative) + callers
    }

    pub(super) fn choose_columns(&self) -> Columns<Kind> {
        let view = &self.view;
        let options = &self.options;
        let mut columns = Columns(Vec::new());
        if view.event.is_some() {
            let selected = view.self_time().selected;
            let event = |&event: &EventId| {
                let name = &view.profile().events[event].name;
                Some(Column::right(Kind::Event(event), name, name.width().max(PERCENT) + 1))
            };
            let is_by_total = options.order == Order::Total;
            let total = Column::right(Kind::Total, "Total", PERCENT + 1).sorted(is_by_total);
            let shares = [
                Some(Column::right(Kind::Own, "Self", PERCENT).sorted(options.order == Order::Own)),
                Some(Column::bar(Kind::Bar, BAR).priority(2)),
                options.latency.then(|| Column::right(Kind::Latency, "Latency", 8).sorted(true)),
                self.has_totals.then(|| if is_by_total { total } else { total.priority(4) }),
            ];
            let period_width = count(selected.period).len().max("Period".len()) + 2;
            let counts = [
                Some(Column::right(Kind::Samples, "Samples", self.samples_width()).priority(1)),
                options.periods.then(|| Column::right(Kind::Period, "Period", period_width)),
            ];
            let events = self.other_events.iter().map(event);
            columns = Columns::new(shares.into_iter().chain(events).chain(counts));
        }
        columns.0.extend(self.parts_shown().map(|part| self.column_of(part)));
        columns
    }

    pub(super) fn samples_width(&self) -> usize {
        count(self.view.self_time().selected.samples).len().max("Samples".len()) + 1
    }

    fn column_of(&self, part: SortKey) -> Column<Kind> {
        let threads = self.view.profile().threads.values();
        let thread_width = || threads.map(|it| it.name.width()).max().unwrap_or(0).clamp(7, 16);
        let title = match part {
            SortKey::Line => "Line",
            SortKey::File => "File",
            SortKey::Inlined | SortKey::AnyTier => "Function",
            _ => "Symbol",
        };
        let kind = Kind::SortKey(part);
        let order = self.options.order;
        match part {
            SortKey::Command => Column::left(kind, "Command", thread_width()),
            SortKey::Process => Column::left(kind, "    Pid Process", thread_width() + 8),
            SortKey::Thread => Column::left(kind, "    Tid Thread", thread_width() + 8),
            SortKey::Cpu => Column::right(kind, "CPU", 6),
            SortKey::Object => {
                let column = Column::left(kind, "Object", self.object_width());
                let is_implied = self.options.parts.iter().any(|part| part.is_function());
                let may_go = is_implied && !self.options.full_paths && order != Order::Object;
                if may_go { column.priority(3) } else { column.sorted(order == Order::Object) }
            }
            _ if self.parts_shown().last() == Some(part) => {
                Column::last(Kind::Name, format!("  {title}"), MIN_NAME_WIDTH)
                    .sorted(order == Order::Name)
            }
            _ => {
                let labels = self.entries.iter().filter_map(|it| self.label(it.key, SortKey::Line));
                let widest = labels.map(|text| text.width()).max().unwrap_or(0);
                Column::flexible(kind, title, widest.clamp(11, 40))
            }
        }
    }

    /// The sort keys in the user's order, except that the object and the function come last.
    fn parts_shown(&self) -> impl Iterator<Item = SortKey> {
        let parts = || self.options.parts.iter().copied();
        let has_function = parts().any(SortKey::is_function);
        let first =
            parts().filter(move |&it| !has_function || it != SortKey::Object && !it.is_function());
        let functions = [SortKey::Symbol, SortKey::AnyTier, SortKey::Inlined].into_iter();
        let functions = functions.filter(|part| self.options.parts.contains(part));
        first.chain(has_function.then_some(SortKey::Object)).chain(functions)
    }

    /// The text of one sort key of a row. Numbers of processes and threads are aligned.
    pub(super) fn part_text(&self, key: Key, part: SortKey) -> Option<Cow<'_, str>> {
        let profile = self.view.profile();
        let thread = |id: Option<ThreadId>| id.map(|id| &profile.threads[id]);
        Some(match part {
            SortKey::Command => thread(key.command)?.name.as_str().into(),
            SortKey::Process => {
                thread(key.process).map(|it| format!("{:7} {}", it.pid.0, it.name))?.into()
            }
            SortKey::Thread => {
                thread(key.thread).map(|it| format!("{:7} {}", it.tid.0, it.name))?.into()
            }
            SortKey::Cpu => key.cpu?.to_string().into(),
            SortKey::Object => self.object_name(&profile.objects[key.object?]).into(),
            SortKey::Symbol => profile.symbols[key.symbol?].label().into(),
            _ => self.label(key, part)?.into(),
        })
    }

    pub fn titles(&self) -> Line {
        self.titles_in(None)
    }

    pub fn titles_in(&self, width: Option<usize>) -> Line {
        self.columns.titles(width)
    }

    /// The printed line of an entry.
    pub fn line(&self, entry: &Entry, branching: Branching, matched: &[usize]) -> Line {
        self.paint(self.entry_row(entry, branching, matched), None)
    }

    /// The characters of the entry's name at the positions `matched` are marked.
    pub fn entry_row(&self, entry: &Entry, branching: Branching, matched: &[usize]) -> ReportRow {
        let key = entry.key;
        let mut name = Line::of(Role::Faint, branching.marker());
        name.append(match self.parts_shown().last().and_then(|last| self.label(key, last)) {
            Some(label) if key.function.is_some() || key.symbol.is_none() => {
                Line::of_match(label, matched)
            }
            _ => Line::of_match(key.name(self.view.profile()), matched),
        });
        if !key.has_places()
            && let Some(count @ 2..) = key.symbol.map(|id| self.function_count(id))
        {
            name.push(Role::Faint, format!(" ×{count}"));
        }
        ReportRow { entry: *entry, name, numbers: Numbers::All }
    }

    /// The row of a caller or a callee.
    pub fn call_row(
        &self,
        tree_view: &CallTreeView,
        id: ItemId,
        branching: Branching,
    ) -> ReportRow {
        let profile = self.view.profile();
        let item = tree_view.item(id);
        let mut entry = Entry { key: Key::default(), own: item.own, total: item.total };
        let mut name = Line::default();
        if let Some(frame) = tree_view.frame(id) {
            let arrow = if tree_view.direction() == Direction::Callers { "← " } else { "→ " };
            // A path is indented only where it forks, so that deep stacks stay on screen.
            name.space(2 + 2 * item.forks_above.min(MAX_INDENT));
            name.push(Role::Faint, branching.marker()).push(Role::Faint, arrow);
            name.push_name(Role::Plain, frame.describe(profile));
            name.push(Role::Faint, if frame.inlined.is_some() { " (inlined)" } else { "" });
            entry.key = Key::of_symbol(profile, frame.symbol);
        }
        ReportRow { entry, name, numbers: Numbers::Nested }
    }

    /// The row of one of the compilations that share an entry's name.
    pub fn function_row(&self, function: FunctionId) -> ReportRow {
        let own = self.view.self_time().functions[function];
        let entry = Entry { key: Key::default(), own, total: Weight::default() };
        let name = format!("   ◆ {}", describe_function(&self.view, function));
        ReportRow { entry, name: Line::of(Role::Faint, name), numbers: Numbers::Nested }
    }

    pub fn paint(&self, row: ReportRow, width: Option<usize>) -> Line {
        let ReportRow { entry, mut name, numbers } = row;
        self.columns.row(width, |&kind, room| match (kind, &numbers) {
            (Kind::Name, _) => Cell::Line(std::mem::take(&mut name)),
            (Kind::SortKey(_), _) | (_, Numbers::All) => self.cell(&entry, kind, room),
            (Kind::Own, Numbers::Only(value)) => Cell::of(Role::Faint, value.clone()),
            (Kind::Total, Numbers::Nested) if entry.total.is_zero() => Cell::EMPTY,
            (Kind::Own | Kind::Total | Kind::Samples | Kind::Period, Numbers::Nested) => {
                self.cell(&entry, kind, room).faint()
            }
            _ => Cell::EMPTY,
        })
    }

    fn cell(&self, entry: &Entry, kind: Kind, room: usize) -> Cell<'_> {
        let key = entry.key;
        match kind {
            Kind::Own => Cell::percent(entry.own.percent_of(self.whole())),
            Kind::Total => Cell::percent(entry.total.percent_of(self.whole())),
            Kind::Bar => {
                let weight = self.ranked(entry);
                Cell::bar(weight.percent_of(self.whole()), weight.percent_of(self.peak), room)
            }
            Kind::Latency => Cell::of(Role::Plain, format!("{:.2}%", self.latency.share(key))),
            Kind::Event(event) => {
                let self_time = self.view.self_time_of(event);
                let own = key.symbol.map(|symbol| self_time.symbols[symbol]).unwrap_or_default();
                Cell::percent(own.percent_of(self_time.whole(self.options.relative)))
            }
            Kind::Samples => Cell::count(entry.own.samples),
            Kind::Period => Cell::count(entry.own.period),
            Kind::SortKey(part) => {
                let role = match (part, key.object) {
                    (SortKey::Object, Some(id)) => {
                        Role::Object(self.view.profile().objects[id].kind)
                    }
                    _ if part.is_of_code() => Role::Source,
                    _ => Role::Plain,
                };
                let missing = if part == SortKey::Cpu { "-" } else { "" };
                Cell::of(role, self.part_text(key, part).unwrap_or(missing.into()))
            }
            Kind::Name => Cell::EMPTY,
        }
    }
}

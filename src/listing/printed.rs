//! Whole listings, as every output that has no cursor shows them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{
    Cell, Column, Columns, Comments, Folds, Heat, Layout, Line, Options, Painter, Role, SourceRow,
    SourceView, Viewport, count,
};
use crate::analysis::Annotation;
use crate::model::EventId;
use crate::query::{LabelKind, Place, View, Weight};
use crate::work::parallel;

/// This many lanes hold every edge of nearly any function, and leave half a wide terminal for the code.
pub(super) const STANDARD_LANES: usize = 32;

/// The rows are painted on all cores, in chunks of this many.
pub(super) const ROWS_PER_CHUNK: usize = 512;

impl Options {
    /// The options for print, which shows whole comments, since it has no key to open them.
    pub fn printed(self) -> Self {
        let is_hidden = self.comments == Comments::Hidden;
        Self { comments: if is_hidden { Comments::Hidden } else { Comments::All }, ..self }
    }
}

impl Annotation {
    pub fn title(&self) -> Line {
        let function_ref = &self.code.function_ref;
        let mut line = Line::of_name(Role::Title, function_ref.label());
        line.space(2).push(Role::Object(function_ref.object.kind), &function_ref.object.name);
        line.push(
            Role::Plain,
            format!(" at {} · {}", function_ref.address, self.facts().join(" · ")),
        );
        line
    }

    /// Gives `visit` the column titles and the instructions in `range`, with all their edges and comments.
    pub fn excerpt<E>(
        &self,
        options: &Options,
        range: Range<usize>,
        mut visit: impl FnMut(Line) -> Result<(), E>,
    ) -> Result<(), E> {
        let options = &options.printed();
        let layout = Layout::new(self, options, range, &Folds::default(), STANDARD_LANES);
        let painter = Painter::new(self, &layout, options, Viewport::default());
        visit(painter.titles())?;
        let visit_all = |lines: Vec<Line>| lines.into_iter().try_for_each(&mut visit);
        parallel::chunks_in_order(
            layout.rows.len(),
            ROWS_PER_CHUNK,
            |row| painter.line(row),
            visit_all,
        )
    }

    /// The source lines that are at least warm, the hottest first, under their titles.
    pub fn hottest_lines(&self, options: &Options) -> Vec<Line> {
        let Some(sources) = &self.sources else { return Vec::new() };
        let view = SourceView::new(self, sources);
        let line = |row: usize| {
            let SourceRow::Line(place, cost) = &view.rows[row] else { return None };
            let location = options.location(&place.file, place.line, place.column);
            let text = sources.snippet(place).unwrap_or_default();
            let share = Cell::share(self.weights.share(cost.own, options));
            let text = Cell::of(Role::Faint, text.trim().to_owned());
            let is_warm = Heat::of(cost.own.percent_of(self.weights.function)) > Heat::Cool;
            is_warm.then(|| [share, Cell::of(Role::Source, location), text])
        };
        let columns = [
            Column::right((), "Percent", 8),
            Column::flexible((), "Line", 18),
            Column::last((), "", 0),
        ];
        let mut lines = Columns::print(columns, view.by_heat().into_iter().filter_map(line));
        if !lines.is_empty() {
            lines.push(Line::default());
        }
        lines
    }
}

pub const PLACE_TITLES: &str = "  Share  Samples  Place";

/// `41.20%  312  main  app.c:20`, where `whole` is 100%.
pub fn describe_place(view: &View, place: &Place, whole: Weight) -> Line {
    let profile = view.profile();
    let share = place.weight.percent_of(whole);
    let symbol = profile.functions[place.function].symbol;
    let mut line = Line::default();
    line.right(Role::Heat(Heat::of(share)), format!("{share:.2}%"), 7);
    line.right(Role::Plain, count(place.weight.samples), 9).space(2);
    line.push_name(Role::Plain, profile.symbols[symbol].label());
    if view.functions_of(symbol).len() > 1 {
        line.push(Role::Faint, format!(" at {}", profile.functions[place.function].address));
    }
    if let Some(call) = place.call {
        line.space(2).push(Role::Source, view.labels(LabelKind::Line).text(call));
    }
    line
}

/// What each thread counted of each event, as perf's `-T` has it.
pub fn thread_counts(view: &View) -> Vec<Line> {
    let profile = view.profile();
    let mut threads = BTreeMap::<_, BTreeMap<EventId, u64>>::new();
    for &(pid, tid, event, value) in &profile.thread_counts {
        let sum = threads.entry((pid, tid)).or_default().entry(event).or_default();
        *sum = sum.saturating_add(value);
    }
    let events = BTreeSet::from_iter(profile.thread_counts.iter().map(|&(.., event, _)| event));
    let row = |start: String, cell: &dyn Fn(EventId) -> String| {
        let mut line = Line::of(Role::Plain, start);
        for &event in &events {
            line.space(2).right(Role::Plain, cell(event), profile.events[event].name.len().max(12));
        }
        line
    };
    let titles = row(format!("#{:>7}  {:>7}", "PID", "TID"), &|id| profile.events[id].name.clone());
    let rows = threads.iter().map(|((pid, tid), counts)| {
        row(format!("{:8}  {:7}", pid.0, tid.0), &|id| counts.get(&id).unwrap_or(&0).to_string())
    });
    let lines = [Line::default(), titles].into_iter().chain(rows);
    if events.is_empty() { Vec::new() } else { lines.collect() }
}

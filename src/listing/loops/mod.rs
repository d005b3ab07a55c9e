//! The hottest loops of the whole profile as rows of a table, and what is said at a loop's head.

mod summary;

use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

pub use summary::trait_name;

use super::{
    Heat, Line, ReportOptions, Role, bar, count, describe_filter, describe_samples, model, percent,
};
use crate::analysis::{AnalysisOptions, HotLoop, IpcEvents, LOOPS_MODELLED, LoopSearch, NoModel};
use crate::model::{Diagnostic, EventId};
use crate::query::{View, Weight};
use crate::words::base_name;

const PERCENT: usize = 7;
const BAR: usize = 4;
const TRIPS: usize = 8;
const MODEL: usize = 12;
/// The columns fit so many rows, and keep their widths while the others arrive.
const ROWS_FITTED: usize = 30;
/// What a narrow screen keeps for the body, before it gives any room to the source.
const LEAST_BODY: usize = 34;

pub struct LoopList {
    pub view: Arc<View>,
    pub rows: Vec<HotLoop>,
    pub whole: Weight,
    /// The other events, and what 100% is in each.
    pub others: Vec<(EventId, Weight)>,
    /// Whether sums of periods are shown.
    periods: bool,
    full_paths: bool,
    ipc: Option<IpcEvents>,
    modelled: bool,
    /// Until all rows are there.
    search: Option<LoopSearch>,
    problems: Vec<Diagnostic>,
    name_width: usize,
    place_width: usize,
}

impl LoopList {
    /// It has its first rows, if there are any.
    pub fn new(view: Arc<View>, options: &AnalysisOptions, report: &ReportOptions) -> Self {
        let search = LoopSearch::new(view.clone(), options.clone(), report.limit);
        let events: Vec<_> = view.event.iter().chain(&search.other_events).copied().collect();
        let whole = |&event: &EventId| (event, view.tally_of(event).whole(options.relative));
        let mut list = Self {
            rows: Vec::new(),
            whole: view.whole(options.relative),
            others: search.other_events.iter().map(whole).collect(),
            periods: report.periods,
            full_paths: report.full_paths,
            ipc: IpcEvents::among(view.profile(), &events),
            modelled: options.modeller.is_some(),
            search: Some(search),
            problems: Vec::new(),
            name_width: 0,
            place_width: 0,
            view,
        };
        list.grow();
        let first = || list.rows.iter().take(ROWS_FITTED);
        let places = first().map(|row| list.place(row).width()).max().filter(|&width| width > 0);
        let names = first().map(|row| list.name(row, usize::MAX).width()).max().unwrap_or(0);
        (list.name_width, list.place_width) = (names, places.map_or(0, |it| it.clamp(6, 28)));
        list
    }

    /// Adds the next rows, and returns whether there were any.
    pub fn grow(&mut self) -> bool {
        let Some(mut search) = self.search.take() else { return false };
        let Some(rows) = search.next() else {
            self.problems.extend(self.unseen(search));
            let unmodelled = self.rows.len().saturating_sub(LOOPS_MODELLED);
            self.problems.extend((self.modelled && unmodelled > 0).then(|| {
                Diagnostic::new(format!("only the {LOOPS_MODELLED} hottest loops are modelled"))
                    .with_remedy("choose others with --symbol-filter")
            }));
            return false;
        };
        for row in &rows {
            if let Some(Err(NoModel::Problem(problem))) = &row.model
                && !self.problems.contains(problem)
            {
                self.problems.push(problem.clone());
            }
        }
        self.rows.extend(rows);
        self.search = Some(search);
        true
    }

    pub fn is_complete(&self) -> bool {
        self.search.is_none()
    }

    fn unseen(&self, search: LoopSearch) -> Option<Diagnostic> {
        let problem = search.problem?;
        let share = percent(search.unseen.percent_of(self.whole));
        let cause = match self.view.event {
            Some(_) => format!("{share} is in functions without code, whose loops are unknown"),
            None => "some functions have no code, so their loops are unknown".into(),
        };
        let cause = format!("{cause}: {}", problem.cause);
        Some(Diagnostic { cause, samples: search.unseen.samples, ..problem })
    }

    /// Why loops or their models are missing, as far as the rows have come.
    pub fn problems(&self) -> &[Diagnostic] {
        &self.problems
    }

    /// Whose figures are in the column of models, if it has any.
    pub fn about_the_model(&self) -> Option<String> {
        let source =
            model::source(self.rows.iter().find_map(|row| row.model.as_ref()?.as_ref().ok())?);
        Some(format!("Model: cycles per iteration by {source}, not measured; ? may be far off"))
    }

    /// What stands above printed rows. It starts with `#`, as in perf.
    pub fn heading(&self) -> Vec<Line> {
        let view = &self.view;
        let samples = Some(describe_samples(view, self.whole == view.tally().selected));
        let filter =
            (!view.filter.is_empty()).then(|| format!("Filter: {}", describe_filter(view)));
        let about = [samples, filter, self.about_the_model()].into_iter().flatten();
        let titles = self.titles(None).to_string().replacen(' ', "#", 1);
        let texts = about.map(|text| format!("# {text}")).chain(["#".into(), titles]);
        texts.map(|text| Line::of(Role::Plain, text)).collect()
    }

    /// Where the time is, if not in loops.
    pub fn why_empty(&self) -> String {
        let why = match self.view.event {
            Some(_) => "no loop has samples to show; `jittui report` lists the functions that have",
            None => "there is no loop in this code",
        };
        self.view.why_empty().unwrap_or_else(|| why.into())
    }

    pub fn ipc(&self, row: &HotLoop) -> Option<f64> {
        self.ipc?.ipc([row.own].into_iter().chain(row.others.iter().copied()))
    }

    /// For rows of `width` cells, if that is limited.
    pub fn titles(&self, width: Option<usize>) -> Line {
        let mut line = Line::default();
        if self.view.event.is_some() {
            line.right(Role::Title, "Self", PERCENT).space(BAR + 1);
        }
        for (title, cells) in self.columns(width) {
            line.right(Role::Faint, title.name(&self.view), cells);
        }
        let (name, place) = self.widths(line.width(), width);
        line.space(2).left(Role::Faint, "Loop", name);
        if place > 0 {
            line.space(2).left(Role::Faint, "Source", place);
        }
        line.space(2).push(Role::Faint, "Body");
        line
    }

    pub fn line(&self, row: &HotLoop, width: Option<usize>) -> Line {
        let mut line = Line::default();
        let share = |weight: Weight, whole| {
            let share = weight.percent_of(whole);
            let role = if weight.is_zero() { Role::Faint } else { Role::Heat(Heat::of(share)) };
            (role, format!("{share:.2}%"))
        };
        if self.view.event.is_some() {
            let (role, text) = share(row.own, self.whole);
            let filled = row.own.percent_of(self.rows[0].own) / 100.0;
            line.right(role, text, PERCENT).space(1).push(role, bar(filled, BAR));
        }
        for (column, cells) in self.columns(width) {
            let (role, text) = match column {
                Column::Total => share(row.total, self.whole),
                Column::Event(at, _) => share(row.others[at], self.others[at].1),
                Column::Samples => (Role::Plain, count(row.own.samples)),
                Column::Period => (Role::Plain, count(row.own.period)),
                Column::Ipc => {
                    (Role::Number, self.ipc(row).map_or("-".into(), |ipc| format!("{ipc:.2}")))
                }
                Column::Trips => (Role::Number, row.trips.map_or("-".into(), summary::brief_trips)),
                Column::Model => model::brief(row.model.as_ref()),
            };
            line.right(role, text, cells);
        }
        let (name, place_width) = self.widths(line.width(), width);
        let mut column = |cell: Line, cells: usize| {
            let end = line.space(2).width() + cells;
            line.append(cell.cut(width.map_or(usize::MAX, |_| cells))).pad_to(end);
        };
        column(self.name(row, width.map_or(usize::MAX, |_| name)), name);
        if place_width > 0 || width.is_none() && row.place.is_some() {
            column(Line::of(Role::Source, self.place(row)), place_width);
        }
        let room = width.map_or(usize::MAX, |width| width.saturating_sub(line.width() + 2));
        line.space(2).append(summary::join(summary::body(&row.body, None), room));
        line
    }

    /// What a narrow row leaves out: the model's verdict, or else the source line and the body.
    pub fn detail(&self, row: &HotLoop, room: usize) -> Line {
        let parts = match &row.model {
            Some(modelled) => model::verdict(modelled),
            None => {
                let place = row.place.as_ref().map(|_| Line::of(Role::Source, self.place(row)));
                place.into_iter().chain(summary::body(&row.body, None)).collect()
            }
        };
        summary::join(parts, room)
    }

    /// `blend+0x12`. The offset tells a function's loops apart, so the name gives way to it.
    fn name(&self, row: &HotLoop, cells: usize) -> Line {
        let profile = self.view.profile();
        let symbol = &profile.symbols[profile.functions[row.function].symbol];
        let head = format!("+{:#x}", row.head.0);
        let mut name =
            Line::of_name(Role::Plain, symbol.label()).cut(cells.saturating_sub(head.len()));
        name.push(Role::Label, head);
        name
    }

    fn place(&self, row: &HotLoop) -> String {
        let Some(place) = &row.place else { return String::new() };
        let file = if self.full_paths { &place.file } else { base_name(&place.file) };
        format!("{file}:{}", place.line)
    }

    /// Those between the bar and the name, with their widths.
    fn columns(&self, width: Option<usize>) -> Vec<(Column, usize)> {
        let (view, sampled) = (&self.view, self.view.event.is_some());
        let (selected, is_wide) = (view.tally().selected, width.is_none_or(|width| width >= 120));
        let events = self.others.iter().enumerate().map(|(at, &(event, _))| {
            let column = Column::Event(at, event);
            Some((column, column.name(view).width().max(PERCENT) + 1))
        });
        let rest = [
            self.ipc.map(|_| (Column::Ipc, 6)),
            (sampled && is_wide)
                .then(|| (Column::Samples, count(selected.samples).len().max(7) + 1)),
            (sampled && self.periods)
                .then(|| (Column::Period, count(selected.period).len().max(6) + 2)),
            view.has_branch_records().then_some((Column::Trips, TRIPS)),
            self.modelled.then_some((Column::Model, MODEL)),
        ];
        let total =
            (sampled && width.is_none_or(|it| it >= 100)).then_some((Column::Total, PERCENT + 1));
        [total].into_iter().chain(events).chain(rest).flatten().collect()
    }

    /// Of the name and of the source, in a row of which `used` cells are taken.
    fn widths(&self, used: usize, width: Option<usize>) -> (usize, usize) {
        let Some(width) = width else { return (self.name_width.clamp(4, 48), self.place_width) };
        let room = width.saturating_sub(used + 4);
        let name = self.name_width.clamp(4, (room * 2 / 5).max(16));
        let has_room = room >= name + LEAST_BODY.min(room / 3) + 2 + self.place_width;
        (name, if has_room { self.place_width } else { 0 })
    }
}

#[derive(Clone, Copy)]
enum Column {
    Total,
    /// With its position among the other events.
    Event(usize, EventId),
    Ipc,
    Samples,
    Period,
    Trips,
    Model,
}

impl Column {
    fn name(self, view: &View) -> &str {
        match self {
            Self::Total => "Total",
            Self::Event(_, event) => &view.profile().events[event].name,
            Self::Ipc => "IPC",
            Self::Samples => "Samples",
            Self::Period => "Period",
            Self::Trips => "Trips",
            Self::Model => "Model",
        }
    }
}

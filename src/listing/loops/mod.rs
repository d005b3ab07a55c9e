//! The hottest loops of the whole profile as rows of a table, and what is said at a loop's head.

mod summary;

use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

pub use summary::class_name;

use super::{
    Cell, Column, Columns, Line, ReportOptions, Role, count, describe_filter, describe_samples,
    model, percent,
};
use crate::analysis::{AnalysisOptions, HotLoop, IpcEvents, LoopSearch, NoModel};
use crate::model::{Diagnostic, EventId};
use crate::query::{View, Weight};
use crate::words::base_name;

const PERCENT: usize = 7;

/// The widths of the columns come from this many first rows, and stay as more rows arrive.
const ROWS_FITTED: usize = 30;

#[derive(Clone, Copy)]
enum Kind {
    Own,
    Bar,
    Total,
    /// Holds the event's position in [`LoopList::others`].
    Event(usize),
    Ipc,
    Samples,
    Period,
    Trips,
    Model,
    Name,
    Source,
    Body,
}

pub struct LoopList {
    pub view: Arc<View>,
    pub rows: Vec<HotLoop>,
    pub whole: Weight,
    /// The other events, and what 100% is in each.
    pub others: Vec<(EventId, Weight)>,

    full_paths: bool,
    ipc: Option<IpcEvents>,
    modelled: bool,
    /// The search for more rows, which is `None` once it has ended.
    search: Option<LoopSearch>,
    problems: Vec<Diagnostic>,
    columns: Columns<Kind>,
}

impl LoopList {
    /// Finds only the hottest loops. [`Self::grow`] adds the others.
    pub fn new(view: Arc<View>, options: &AnalysisOptions, report: &ReportOptions) -> Self {
        let search = LoopSearch::new(view.clone(), options.clone(), report.limit);
        let events: Vec<_> = view.event.iter().chain(&search.other_events).copied().collect();
        let whole = |&event: &EventId| (event, view.self_time_of(event).whole(options.relative));
        let mut list = Self {
            rows: Vec::new(),
            whole: view.whole(options.relative),
            others: search.other_events.iter().map(whole).collect(),

            full_paths: report.full_paths,
            ipc: IpcEvents::among(view.profile(), &events),
            modelled: options.modeller.is_some(),
            search: Some(search),
            problems: Vec::new(),
            columns: Columns(Vec::new()),
            view,
        };
        list.grow();
        list.columns = list.choose_columns(report.periods);
        list
    }

    /// Adds the next rows, and returns whether there were any.
    pub fn grow(&mut self) -> bool {
        let Some(mut search) = self.search.take() else { return false };
        let Some(rows) = search.next() else {
            self.problems.extend(self.unseen(search));
            // Of a recording, the loops without a model are too cold to deserve a warning.
            let modelled = self.rows.iter().filter(|row| row.model.is_some()).count();
            if self.modelled && self.view.event.is_none() && modelled < self.rows.len() {
                let cause = format!("only the first {modelled} loops are modelled");
                self.problems
                    .push(Diagnostic::new(cause).with_remedy("choose others with --symbol-filter"));
            }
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

    /// The reasons why loops or models are missing among the rows found so far.
    pub fn problems(&self) -> &[Diagnostic] {
        &self.problems
    }

    /// The note that says which tool the column of models comes from, if there are any models.
    pub fn about_the_model(&self) -> Option<String> {
        let source =
            model::source(self.rows.iter().find_map(|row| row.model.as_ref()?.as_ref().ok())?);
        Some(format!(
            "Model: fewest cycles per iteration, by {source}; > the samples show more; ? may be far off"
        ))
    }

    /// The lines above printed rows. They start with `#`, as in perf.
    pub fn heading(&self) -> Vec<Line> {
        let view = &self.view;
        let samples = Some(describe_samples(view, self.whole == view.self_time().selected));
        let filter =
            (!view.filter.is_empty()).then(|| format!("Filter: {}", describe_filter(view)));
        let own_code = view.own_code().map(|rule| format!("Own code: {}", rule.summary()));
        let about = [samples, own_code, filter, self.about_the_model()].into_iter().flatten();
        let titles = self.titles(None).to_string().replacen(' ', "#", 1);
        let texts = about.map(|text| format!("# {text}")).chain(["#".into(), titles]);
        texts.map(|text| Line::of(Role::Plain, text)).collect()
    }

    /// Why the list has no rows.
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

    fn choose_columns(&self, has_periods: bool) -> Columns<Kind> {
        let view = &self.view;
        let selected = view.self_time().selected;
        let first_rows = || self.rows.iter().take(ROWS_FITTED);
        let name_width = first_rows().map(|row| self.name(row, usize::MAX, &[]).width()).max();
        let source_width = first_rows().map(|row| self.location(row).width()).max().unwrap_or(0);
        let mut columns = Vec::new();
        if view.event.is_some() {
            columns.extend([
                Column::right(Kind::Own, "Self", PERCENT).sorted(true),
                Column::bar(Kind::Bar, 4).priority(3),
                Column::right(Kind::Total, "Total", PERCENT + 1).priority(2),
            ]);
            for (position, &(event, _)) in self.others.iter().enumerate() {
                let name = &view.profile().events[event].name;
                let width = name.width().max(PERCENT) + 1;
                columns.push(Column::right(Kind::Event(position), name, width).priority(5));
            }
            columns.extend(self.ipc.map(|_| Column::right(Kind::Ipc, "IPC", 6)));
            let width = count(selected.samples).len().max(7) + 1;
            columns.push(Column::right(Kind::Samples, "Samples", width).priority(1));
            let width = count(selected.period).len().max(6) + 2;
            columns.extend(has_periods.then(|| Column::right(Kind::Period, "Period", width)));
        }
        let source = || Column::flexible(Kind::Source, "Source", source_width.clamp(6, 28));
        let blank = Column::flexible(Kind::Source, "", 0);
        let rest = [
            view.has_branch_records().then(|| Column::right(Kind::Trips, "Trips", 8)),
            self.modelled.then(|| Column::right(Kind::Model, "Model cycles", 14)),
            Some(Column::flexible(Kind::Name, "Loop", name_width.unwrap_or(0).clamp(4, 48))),
            // In print, a colder loop shows its source even if none of the first loops has any.
            Some(if source_width > 0 { source().priority(4) } else { blank }),
            Some(Column::last(Kind::Body, "Body", 30)),
        ];
        Columns::new(columns.into_iter().map(Some).chain(rest))
    }

    pub fn titles(&self, width: Option<usize>) -> Line {
        self.columns.titles(width)
    }

    pub fn line(&self, row: &HotLoop, width: Option<usize>) -> Line {
        self.marked_line(row, width, &[])
    }

    /// The characters of the name at the positions `matched` are marked.
    pub fn marked_line(&self, row: &HotLoop, width: Option<usize>, matched: &[usize]) -> Line {
        let share = row.own.percent_of(self.whole);
        let number = |text: Option<String>| Cell::of(Role::Number, text.unwrap_or("-".into()));
        self.columns.row(width, |&kind, room| match kind {
            Kind::Own => Cell::percent(share),
            Kind::Bar => Cell::bar(share, row.own.percent_of(self.rows[0].own), room),
            Kind::Total => Cell::percent((row.total + row.callees).percent_of(self.whole)),
            Kind::Event(at) => Cell::percent(row.others[at].percent_of(self.others[at].1)),
            Kind::Ipc => number(self.ipc(row).map(|ipc| format!("{ipc:.2}"))),
            Kind::Samples => Cell::count(row.own.samples),
            Kind::Period => Cell::count(row.own.period),
            Kind::Trips => number(row.trips.map(summary::brief_trips)),
            Kind::Model => model::brief(row.model.as_ref()),
            Kind::Name => Cell::Line(self.name(row, room, matched)),
            Kind::Source => Cell::of(Role::Source, self.location(row)),
            Kind::Body => Cell::Line(summary::join(summary::body(&row.body, None), room)),
        })
    }

    /// What a narrow row leaves out: the model's verdict, or else the source line and the body.
    pub fn detail(&self, row: &HotLoop, room: usize) -> Line {
        let parts = match &row.model {
            Some(modelled) => model::verdict(modelled),
            None => {
                let source =
                    row.source.as_ref().map(|_| Line::of(Role::Source, self.location(row)));
                source.into_iter().chain(summary::body(&row.body, None)).collect()
            }
        };
        summary::join(parts, room)
    }

    /// `blend+0x12`. The offset tells a function's loops apart, so only the name is shortened.
    fn name(&self, row: &HotLoop, cells: usize, matched: &[usize]) -> Line {
        let profile = self.view.profile();
        let symbol = &profile.symbols[profile.functions[row.function].symbol];
        let head = format!("+{:#x}", row.head.0);
        let mut name =
            Line::of_match(symbol.label(), matched).cut(cells.saturating_sub(head.len()));
        name.push(Role::Label, head);
        name
    }

    fn location(&self, row: &HotLoop) -> String {
        let Some(frame) = &row.source else { return String::new() };
        let file = if self.full_paths { &frame.file } else { base_name(&frame.file) };
        format!("{file}:{}", frame.line)
    }
}

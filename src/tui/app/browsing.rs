//! Actions on the screens that show the whole profile. They share one selection and one filter.

use std::sync::Arc;

use super::{App, Effect, Overview};
use crate::ingest;
use crate::listing::{NO_CALL_CHAINS, Order, Regions, Report, Shape, View};
use crate::model::{EventId, ObjectKind, Progress, SymbolId};
use crate::query::{Condition, Direction, Filter, PATH_LIMIT, Part};
use crate::tui::Action;
use crate::tui::cursor::Cursor;
use crate::tui::screens::{
    Axis, Expansion, Flame, Landing, Pattern, Prompt, Question, Selected, Symbols, TimelinePanel,
};

/// `E` opens this many rows at most, since each takes a pass over the call tree.
const MOST_EXPANDED: usize = 100;

/// What an overview is made from, apart from the view.
#[derive(Clone, Copy)]
enum Plan {
    Symbols,
    Timeline(Axis),
    Flame(Direction),
    Regions,
}

impl App {
    pub(super) fn browse(&mut self, action: Action) {
        if !self.act_in_overview(action) {
            self.act_on_profile(action);
        }
    }

    /// Returns whether the overview has a use of its own for `action`.
    fn act_in_overview(&mut self, action: Action) -> bool {
        match &mut self.overview {
            Overview::Flame(_) => self.act_in_flame(action),
            Overview::Regions(_, cursor) => cursor.apply(action),
            Overview::Timeline(_) => self.act_in_timeline(action) || self.act_in_list(action),
            Overview::Symbols => self.act_in_list(action),
        }
    }

    fn act_on_profile(&mut self, action: Action) {
        let view = self.view().clone();
        let shape = self.symbols.report.shape.clone();
        let showing = |wanted: Action| match self.overview {
            Overview::Flame(_) => wanted == Action::Flame,
            Overview::Timeline(_) => wanted == Action::Timeline,
            Overview::Regions(..) => wanted == Action::Regions,
            Overview::Symbols => false,
        };
        match action {
            Action::Back if matches!(self.overview, Overview::Symbols) => {
                self.effects.push(Effect::Quit)
            }
            Action::Undo => self.undo(),
            Action::Annotate => self.annotate_selection(),
            Action::Header => self.show_header(),
            Action::Diagnostics => self.show_diagnostics(),
            _ if action == Action::Back || showing(action) => {
                self.share_selection();
                self.overview = Overview::Symbols;
            }
            _ if view.is_code_only() => self.say("This file holds code and no samples"),
            Action::Menu => self.show_menu(),
            Action::Flame => self.switch_to(Plan::Flame(Direction::Callees)),
            Action::Regions => self.switch_to(Plan::Regions),
            Action::Timeline if view.span().0 == view.span().1 => {
                self.complain("The samples have no times; record with perf record -T");
            }
            Action::Timeline => self.switch_to(Plan::Timeline(self.axis(false))),
            Action::NextEvent => self.step_event(true),
            Action::PreviousEvent => self.step_event(false),
            Action::ZoomThread => self.zoom_by(Part::Thread, &Condition::Threads(Vec::new())),
            Action::ZoomProcess => self.zoom_by(Part::Process, &Condition::Processes(Vec::new())),
            Action::ZoomCpu => self.zoom_by(Part::Cpu, &Condition::Cpus(Vec::new())),
            Action::ZoomObject => self.zoom_by(Part::Object, &Condition::Objects(Vec::new())),
            Action::ZoomKernel if self.zoom_out(&Condition::Kernel) => {}
            Action::ZoomKernel
                if view.profile().objects.values().any(|o| o.kind == ObjectKind::Kernel) =>
            {
                self.zoom(vec![Condition::Kernel]);
            }
            Action::ZoomKernel => self.say("No sample is in the kernel"),
            Action::Relative => {
                self.say(if shape.relative {
                    "Percentages are of everything"
                } else {
                    "Percentages are of what is zoomed into"
                });
                self.reshape(Shape { relative: !shape.relative, ..shape });
            }
            Action::Inlined => {
                self.say(if view.inlined {
                    "Inlined functions are hidden"
                } else {
                    "Inlined functions are frames of the call paths"
                });
                self.refresh(
                    Arc::new(view.with(view.event, view.filter.clone(), !view.inlined)),
                    shape,
                    self.plan(),
                );
            }
            _ => {}
        }
    }

    fn act_in_list(&mut self, action: Action) -> bool {
        let shape = self.symbols.report.shape.clone();
        match action {
            Action::Search => {
                self.prompt = Some(Prompt {
                    question: Question::FilterNames,
                    text: self.symbols.query.clone(),
                })
            }
            Action::Limit => {
                self.prompt = Some(Prompt { question: Question::Limit, text: String::new() })
            }
            Action::Expand | Action::ExpandEntry => {
                let deep = action == Action::ExpandEntry;
                self.symbols
                    .toggle(deep)
                    .into_iter()
                    .for_each(|entry| self.expand(vec![entry], deep));
            }
            Action::ExpandAll => {
                let report = &self.symbols.report;
                let matters = |&entry: &usize| {
                    report.entries[entry].total.percent_of(report.whole()) >= PATH_LIMIT
                };
                self.expand(
                    self.symbols
                        .shown()
                        .iter()
                        .copied()
                        .filter(matters)
                        .take(MOST_EXPANDED)
                        .collect(),
                    true,
                );
            }
            Action::CollapseAll => drop(self.symbols.collapse()),
            Action::Reverse => {
                self.symbols.direction = self.symbols.direction.reversed();
                let callers = self.symbols.direction == Direction::Callers;
                self.say(if callers {
                    "Rows open into their callers"
                } else {
                    "Rows open into their callees"
                });
                let open = self.symbols.collapse();
                if !open.is_empty() {
                    self.expand(open, false);
                }
            }
            Action::Sort => {
                let (order, name) = match shape.order {
                    Order::Own if self.symbols.report.has_totals => (Order::Total, "total time"),
                    Order::Own | Order::Total => (Order::Name, "name"),
                    Order::Name => (Order::Object, "object"),
                    Order::Object => (Order::Own, "self time"),
                };
                self.say(format!("Ordered by {name}"));
                self.reshape(Shape { order, ..shape });
            }
            Action::Group if !self.view().is_code_only() => self.show_groupings(),
            Action::AllEvents if self.has_other_events() => {
                self.reshape(Shape { all_events: !shape.all_events, ..shape })
            }
            Action::Verbose => self.reshape(Shape {
                full_paths: !shape.full_paths,
                periods: !shape.full_paths,
                ..shape
            }),
            Action::Titles => self.titled = !self.titled,
            Action::Save => self.save_list(),
            _ => return self.symbols.cursor.apply(action),
        }
        true
    }

    fn act_in_flame(&mut self, action: Action) -> bool {
        let Overview::Flame(flame) = &mut self.overview else { return false };
        match action {
            Action::Left => flame.sidestep(-1),
            Action::Right => flame.sidestep(1),
            Action::ZoomIn => flame.zoom_in(),
            Action::ZoomOut => drop(flame.zoom_out()),
            Action::Undo => return flame.search.take().is_some() || flame.zoom_out(),
            Action::Search => {
                self.prompt = Some(Prompt { question: Question::MarkFrames, text: String::new() })
            }
            Action::NextMatch if flame.next_marked() => {}
            Action::NextMatch => self.say("No frame on screen is marked"),
            Action::Reverse => {
                let direction = flame.outline.direction().reversed();
                self.switch_to(Plan::Flame(direction));
            }
            _ => return flame.cursor.distance(action).map(|levels| flame.climb(levels)).is_some(),
        }
        true
    }

    fn act_in_timeline(&mut self, action: Action) -> bool {
        let view = self.view().clone();
        let Overview::Timeline(panel) = &mut self.overview else { return false };
        let current = view.filter.times().and_then(|ranges| ranges.first().cloned());
        let (first, last) = current.map_or(view.span(), std::ops::RangeInclusive::into_inner);
        let (from, to) = panel.chosen_times().into_inner();
        let range = match action {
            Action::Mark | Action::Annotate if panel.anchor.is_some() => from..=to,
            Action::CutBefore => from..=if from < last { last } else { view.span().1 },
            Action::CutAfter => (if first < to { first } else { view.span().0 })..=to,
            _ => {
                match action {
                    Action::Left => panel.step(-1),
                    Action::Right => panel.step(1),
                    Action::FarLeft => panel.step(-10),
                    Action::FarRight => panel.step(10),
                    Action::ThreadsUp => panel.scroll_threads(-1),
                    Action::ThreadsDown => panel.scroll_threads(1),
                    Action::Mark => panel.anchor = Some(panel.slice),
                    Action::Undo => return panel.anchor.take().is_some(),
                    Action::ZoomIn if view.filter.times().is_none() => {
                        self.say(format!("Choose a range with {} first", self.key(Action::Mark)))
                    }
                    Action::ZoomIn => {
                        let stretched = !panel.axis.stretched;
                        self.switch_to(Plan::Timeline(self.axis(stretched)));
                    }
                    _ => return false,
                }
                return true;
            }
        };
        panel.anchor = None;
        self.zoom(vec![Condition::Times(vec![range])]);
        true
    }

    fn undo(&mut self) {
        let mut filter = self.view().filter.clone();
        if self.hides_rows() && !self.symbols.query.is_empty() {
            self.filter_names("");
        } else if filter.undo().is_some() {
            self.refilter(filter);
        } else if self.hides_rows() {
            self.set_limit("0");
        } else if !matches!(self.overview, Overview::Symbols)
            || std::mem::replace(&mut self.leaving, true)
        {
            self.browse(Action::Back);
        } else {
            self.say(format!(
                "Nothing to undo; {} again or {} quits",
                self.key(Action::Undo),
                self.key(Action::Back)
            ));
        }
    }

    /// What the cursor of the overview is on.
    pub fn selected(&self) -> Option<Selected> {
        match &self.overview {
            Overview::Flame(flame) => flame.frame().map(|frame| Selected::Symbol(frame.symbol)),
            Overview::Regions(regions, cursor) => {
                regions.all.get(cursor.row()).map(|r| Selected::Function(r.function))
            }
            _ => self.symbols.selected(),
        }
    }

    pub(super) fn selected_symbol(&self) -> Option<SymbolId> {
        match self.selected()? {
            Selected::Group(_) => None,
            Selected::Symbol(symbol) | Selected::Caller(symbol, _) => Some(symbol),
            Selected::Function(function) => Some(self.view().profile().functions[function].symbol),
        }
    }

    fn share_selection(&mut self) {
        if let (Overview::Flame(_) | Overview::Regions(..), Some(symbol)) =
            (&self.overview, self.selected_symbol())
        {
            self.symbols.select(symbol);
        }
    }

    fn annotate_selection(&mut self) {
        self.share_selection();
        let landing = match &self.overview {
            Overview::Regions(regions, cursor) => {
                regions.all.get(cursor.row()).map(|region| Landing::At(region.peak))
            }
            _ => None,
        };
        match self.selected() {
            Some(Selected::Group(key)) => {
                let shape =
                    Shape { parts: vec![Part::Symbol], ..self.symbols.report.shape.clone() };
                self.refresh(
                    self.narrowed(key.conditions(self.view().profile())),
                    shape,
                    self.plan(),
                );
            }
            Some(Selected::Symbol(symbol)) => self.open_symbol(symbol, Landing::Hottest),
            Some(Selected::Caller(symbol, callee)) => {
                self.open_symbol(symbol, Landing::CallOf(callee))
            }
            Some(Selected::Function(function)) => {
                self.open_function_at(function, landing.unwrap_or(Landing::Hottest))
            }
            None => self.say("No function is selected"),
        }
    }

    pub(super) fn filter_names(&mut self, text: &str) {
        text.clone_into(&mut self.symbols.query);
        let (report, query) = (self.symbols.report.clone(), text.to_owned());
        let filter = move |stale: &_| Pattern::new(&query).filter(Symbols::names(&report), stale);
        self.start("Filtering", filter, |app, shown| app.symbols.show(shown));
    }

    pub(super) fn set_limit(&mut self, text: &str) {
        match text.trim_end_matches('%').parse().ok().filter(|limit| (0.0..=100.0).contains(limit))
        {
            Some(limit) => self.reshape(Shape { limit, ..self.symbols.report.shape.clone() }),
            None => self.complain("The limit must be a number from 0 to 100"),
        }
    }

    fn expand(&mut self, mut entries: Vec<usize>, deep: bool) {
        let (report, direction) = (self.symbols.report.clone(), self.symbols.direction);
        entries.retain(|&entry| self.symbols.can_expand(entry));
        if entries.is_empty() {
            return self.say(if report.shape.is_by_symbol() {
                format!("Nothing to open: {NO_CALL_CHAINS}")
            } else {
                "Only symbols open into callers".into()
            });
        }
        let expand = move |_: &_| {
            let of = |entry: usize| {
                Some((
                    entry,
                    Expansion::new(&report, report.entries[entry].key.symbol?, direction, deep),
                ))
            };
            entries.into_iter().filter_map(of).collect()
        };
        self.start("Following call paths", expand, |app, expansions| {
            app.symbols.expand(expansions)
        });
    }

    pub(super) fn has_other_events(&mut self) -> bool {
        let others = self.view().events_side_by_side(true).len() > 1;
        if !others {
            self.say("The recording has no other event with samples");
        }
        others
    }

    pub(super) fn step_event(&mut self, forward: bool) {
        if self.has_other_events() {
            let events = self.view().sampled_events();
            let current = events.iter().position(|&event| event == self.view().event);
            self.choose_event(
                current.map_or(0, |at| {
                    (at + if forward { 1 } else { events.len() - 1 }) % events.len()
                }),
            );
        }
    }

    /// `number` counts the events that have samples, from 0.
    pub(super) fn choose_event(&mut self, number: usize) {
        match self.view().sampled_events().get(number) {
            Some(&event) => self.review(event, self.view().filter.clone()),
            None => self.say(format!("There is no event {number}")),
        }
    }

    fn narrowed(&self, conditions: Vec<Condition>) -> Arc<View> {
        let view = self.view();
        let filter = view.filter.conditions().iter().cloned().chain(conditions).collect();
        Arc::new(view.with(view.event, filter, view.inlined))
    }

    pub(super) fn zoom(&mut self, conditions: Vec<Condition>) {
        self.refresh(self.narrowed(conditions), self.symbols.report.shape.clone(), self.plan());
    }

    /// Drops the filter's condition of that kind, if it has one.
    pub(super) fn zoom_out(&mut self, kind: &Condition) -> bool {
        let mut filter = self.view().filter.clone();
        let had = filter.clear(kind);
        if had {
            self.refilter(filter);
        }
        had
    }

    fn refilter(&mut self, filter: Filter) {
        self.review(self.view().event, filter);
    }

    fn review(&mut self, event: EventId, filter: Filter) {
        let view = Arc::new(self.view().with(event, filter, self.view().inlined));
        self.refresh(view, self.symbols.report.shape.clone(), self.plan());
    }

    pub(super) fn reshape(&mut self, shape: Shape) {
        self.refresh(self.view().clone(), shape, self.plan());
    }

    fn axis(&self, stretched: bool) -> Axis {
        let stretched = stretched && self.view().filter.times().is_some();
        Axis {
            slices: Axis::slices_in(self.areas.whole.width.into()),
            symbol: self.selected_symbol(),
            stretched,
        }
    }

    fn plan(&self) -> Plan {
        match &self.overview {
            Overview::Symbols => Plan::Symbols,
            Overview::Timeline(panel) => Plan::Timeline(panel.axis),
            Overview::Flame(flame) => Plan::Flame(flame.outline.direction()),
            Overview::Regions(..) => Plan::Regions,
        }
    }

    /// What makes the overview of `plan`, on any thread.
    fn builder(
        &self,
        plan: Plan,
        relative: bool,
    ) -> impl FnOnce(Arc<View>) -> Overview + Send + use<> {
        let (width, symbol) = (self.areas.whole.width.into(), self.selected_symbol());
        move |view| match plan {
            Plan::Symbols => Overview::Symbols,
            Plan::Timeline(axis) => Overview::Timeline(TimelinePanel::new(axis.weigh(&view), axis)),
            Plan::Flame(direction) => Overview::Flame(Flame::new(view, direction, width, symbol)),
            Plan::Regions => {
                let regions = Regions::new(view.clone(), relative);
                let row = regions
                    .all
                    .iter()
                    .position(|r| Some(view.profile().functions[r.function].symbol) == symbol);
                let mut cursor = Cursor::default();
                cursor.reset(regions.all.len(), row.unwrap_or(0), usize::MAX);
                Overview::Regions(regions, cursor)
            }
        }
    }

    fn adopt(&mut self, overview: Overview) {
        match (&mut self.overview, overview) {
            (Overview::Timeline(old), Overview::Timeline(new)) => {
                old.replace(new.timeline, new.axis)
            }
            (old, new) => *old = new,
        }
    }

    fn switch_to(&mut self, plan: Plan) {
        self.share_selection();
        let (view, build) =
            (self.view().clone(), self.builder(plan, self.symbols.report.shape.relative));
        self.start("Weighing the samples", |_| build(view), Self::adopt);
    }

    /// Computes the list and the overview again, and swaps both in at once.
    fn refresh(&mut self, view: Arc<View>, shape: Shape, plan: Plan) {
        self.share_selection();
        let (query, build) = (self.symbols.query.clone(), self.builder(plan, shape.relative));
        let work = move |stale: &_| {
            let report = Report::new(view.clone(), shape);
            let shown = Pattern::new(&query).filter(Symbols::names(&report), stale);
            (Arc::new(report), shown, build(view))
        };
        self.start("Weighing the samples", work, |app, (report, shown, overview)| {
            (app.settings.recipe.relative, app.settings.recipe.all_events) =
                (report.shape.relative, report.shape.all_events);
            app.symbols.replace(report, shown);
            app.adopt(overview);
        });
    }

    /// Starts the work that brings something outdated up to date, if there is any.
    pub(super) fn catch_up(&mut self) {
        if self.pane.is_some() {
            return self.update_annotation();
        }
        if self.popups.is_empty() && self.prompt.is_none() && std::mem::take(&mut self.outdated) {
            return self.reload();
        }
        if let Overview::Timeline(panel) = &self.overview {
            let axis = self.axis(panel.axis.stretched);
            if axis != panel.axis {
                self.switch_to(Plan::Timeline(axis));
            }
        }
    }

    pub(super) fn start_downloads(&mut self) {
        let Some(download) = self.view().recording().downloads() else { return };
        self.message.get_or_insert_with(|| {
            crate::listing::Line::of(
                crate::listing::Role::Plain,
                "Asking debuginfod for missing files, in the background",
            )
        });
        self.effects.push(Effect::Run(Box::new(|| {
            let found = download();
            Box::new(move |app| app.outdated = found)
        })));
    }

    /// Ids differ from one load to the next, so only what is held by name or number is kept.
    fn reload(&mut self) {
        let (request, old) = (self.settings.request.clone(), self.symbols.report.clone());
        let load = move |_: &_| {
            let view = View::new(ingest::load(&request, &Progress::default())?);
            anyhow::Ok(Report::new(
                Arc::new(view.with(old.view.event, old.view.filter.clone(), old.view.inlined)),
                old.shape.clone(),
            ))
        };
        self.start("Loading the files from debuginfod", load, |app, report| match report {
            Ok(report) => {
                (app.symbols, app.overview) =
                    (Symbols::new(Arc::new(report), app.symbols.direction), Overview::Symbols);
                app.say("Loaded again, with the files from debuginfod");
            }
            Err(error) => app.complain(format!("{error:#}")),
        });
    }
}

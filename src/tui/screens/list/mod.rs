//! The symbol list.

mod expansion;
mod rows;

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

use self::expansion::Expansion;
use self::rows::Rows;
use super::overview::{self, OverviewAction};
use crate::listing::{Line, Order, Report, Role, count, parse_percent};
use crate::model::SymbolId;
use crate::query::{Direction, Key, PATH_LIMIT, Part};
use crate::tui::canvas::Canvas;
use crate::tui::cursor::{Gesture, Motion};
use crate::tui::fuzzy::Pattern;
use crate::tui::keys::{Section, actions};
use crate::tui::screen::{Renewal, Screen, Selected, titled};
use crate::tui::shared::{Basis, Shared};

actions! {
    pub enum ListAction => SymbolList::act;
    "Symbol list" {
        Search       "/"  "filter the names as you type"  [1 "filter"]
        Expand       "+"  "open or close the row's compilations and callers"  [2 "expand"]
        ExpandEntry  "e"  "open or close all of the row's call paths"
        ExpandAll    "E"  "open the call paths of all hot rows"
        CollapseAll  "C"  "close all rows"
        Reverse      "u"  "show callees in place of callers, or back"
        Sort         "o"  "order by self time, total time, name or object"  [5 "order"]
        Group        "b"  "group by source line, inlined function, object, thread and more"
        JoinTiers    "J"  "join the tiers of each JIT function in one row, or part them"
        AllEvents    "A"  "show all events side by side"
        Limit        "L"  "hide the rows below a percentage"
        Titles       "H"  "show or hide the column titles"
        Verbose      "V"  "show the objects' paths, and the periods"
        Save         "P"  "save the list to perf.hist.N"
    }
}

pub const KEYS: &[Section] = &[ListAction::ALL, OverviewAction::ALL];

/// `E` opens this many rows at most, since each takes a pass over the call tree.
const MOST_EXPANDED: usize = 100;

pub struct SymbolList {
    rows: Rows,
    /// Whether the user has taken an interest in the row at the cursor. Until then, the cursor stays
    /// at the top as the recording grows.
    is_held: bool,
    has_titles: bool,
    titles: Rect,
}

impl SymbolList {
    pub fn new(report: Report, direction: Direction) -> Self {
        let rows = Rows::new(Arc::new(report), direction);
        Self { rows, is_held: false, has_titles: true, titles: Rect::default() }
    }

    fn act(&mut self, action: ListAction, shared: &mut Shared) {
        let report = self.rows.report.clone();
        match action {
            ListAction::Search => {
                shared.ask_as_typed(
                    "Filter: ",
                    self.rows.query.clone(),
                    Self::filter,
                    |_, _, _| {},
                );
            }
            ListAction::Limit => shared.ask("Hide rows below, in percent: ", Self::set_limit),
            ListAction::Expand | ListAction::ExpandEntry => {
                let deep = action == ListAction::ExpandEntry;
                if let Some(entry) = self.rows.toggle(deep) {
                    self.expand(vec![entry], deep, shared);
                }
            }
            ListAction::ExpandAll => {
                let share = |entry: usize| report.entries[entry].total.percent_of(report.whole());
                let hot = self.rows.shown().iter().copied().filter(|&it| share(it) >= PATH_LIMIT);
                self.expand(hot.take(MOST_EXPANDED).collect(), true, shared);
            }
            ListAction::CollapseAll => drop(self.rows.collapse()),
            ListAction::Reverse => {
                self.rows.direction = self.rows.direction.reversed();
                shared.say(match self.rows.direction {
                    Direction::Callers => "Rows open into their callers",
                    Direction::Callees => "Rows open into their callees",
                });
                let open = self.rows.collapse();
                if !open.is_empty() {
                    self.expand(open, false, shared);
                }
            }
            ListAction::Sort => {
                let (order, name) = match report.options.order {
                    Order::Own if report.has_totals => (Order::Total, "total time"),
                    Order::Own | Order::Total => (Order::Name, "name"),
                    Order::Name => (Order::Object, "object"),
                    Order::Object => (Order::Own, "self time"),
                };
                shared.say(format!("Ordered by {name}"));
                shared.change_report(|report| report.order = order);
            }
            ListAction::Group | ListAction::JoinTiers if shared.view.event.is_none() => {
                shared.say(overview::NO_SAMPLES)
            }
            ListAction::Group => offer_groupings(shared),
            ListAction::JoinTiers => {
                let (part, said) = match report.options.parts == [Part::AnyTier] {
                    true => (Part::Symbol, "Each tier has its own row"),
                    false => (Part::AnyTier, "The tiers of a function share a row"),
                };
                shared.say(said);
                shared.change_report(|report| report.parts = vec![part]);
            }
            ListAction::AllEvents => shared.toggle_all_events(),
            ListAction::Verbose => shared.change_report(|report| {
                report.full_paths ^= true;
                report.periods = report.full_paths;
            }),
            ListAction::Titles => self.has_titles ^= true,
            ListAction::Save => {
                let shown = self.rows.shown().to_vec();
                shared.save((0..).map(|number| format!("perf.hist.{number}")), move |printer| {
                    printer.report(&report, shown.iter().map(|&at| &report.entries[at]), None, true)
                });
            }
        }
    }

    fn filter(&mut self, shared: &mut Shared, text: &str) {
        let query = text.to_owned();
        shared.start("Filtering", self.rows.filtering(text), |list: &mut Self, _, shown| {
            list.rows.show(query, shown);
        });
    }

    fn set_limit(&mut self, shared: &mut Shared, text: &str) {
        match parse_percent(text.trim()) {
            Ok(limit) => shared.change_report(|report| report.limit = limit),
            Err(why) => shared.complain(format!("No limit was set: {why}")),
        }
    }

    fn expand(&mut self, mut entries: Vec<usize>, deep: bool, shared: &mut Shared) {
        let (report, direction) = (self.rows.report.clone(), self.rows.direction);
        self.is_held = true;
        entries.retain(|&entry| self.rows.can_expand(entry));
        if entries.is_empty() {
            return shared.say(match report.view.why_no_callers() {
                _ if !report.options.is_by_symbol() => "Only symbols open into callers".into(),
                Some(why) => format!("Nothing to open: {why}"),
                None => "Nothing to open".into(),
            });
        }
        let work = move |_: &_| {
            let of = |entry: usize| {
                let symbol = report.entries[entry].key.symbol?;
                Some((entry, Expansion::new(&report, symbol, direction, deep)))
            };
            entries.into_iter().filter_map(of).collect()
        };
        shared.start("Following call paths", work, |list: &mut Self, _, new| list.rows.expand(new));
    }

    fn replace(&mut self, mut new: Rows) {
        let is_later = !new.report.view.is_of_same_recording(&self.rows.report.view);
        let (row, len) = (new.counterpart(&self.rows), new.cursor.len());
        new.cursor = self.rows.cursor;
        match is_later {
            true => new.cursor.follow(len, row.filter(|_| self.is_held)),
            false => new.cursor.reset(len, row.unwrap_or(0), new.cursor.line()),
        }
        self.is_held |= new.cursor.row() > 0;
        self.rows = new;
    }

    pub fn name(&self, key: Key) -> &str {
        self.rows.report.name(key)
    }

    /// Goes to the nearest entry after or before the cursor's that has another symbol.
    pub fn step_to_symbol(&mut self, forward: bool) -> Option<SymbolId> {
        self.rows.step_to_symbol(forward)
    }

    fn why_empty(&self, shared: &Shared) -> Option<String> {
        let own = || match &*self.rows.query {
            _ if self.hides().is_empty() => None,
            "" => Some(overview::undoable("No row reaches the limit.", shared)),
            query => Some(overview::undoable(&format!("No name matches {query}."), shared)),
        };
        // A function that only makes calls has a row, though no sample passes the filter.
        self.rows.shown().is_empty().then(|| overview::why_empty(shared).or_else(own))?
    }

    fn is_cut_off(&self) -> bool {
        let cursor = self.rows.cursor;
        cursor.row() < cursor.len()
            && self.rows.line(cursor.row(), &Pattern::new("")).width() >= cursor.area().width.into()
    }
}

fn offer_groupings(shared: &mut Shared) {
    use Part::{AnyTier, Command, Cpu, File, Inlined, Object, Process, Symbol, Thread};
    let parts = [Symbol, Object, Process, Thread, Command, Cpu, Part::Line, File, Inlined, AnyTier];
    let current = parts.iter().position(|&part| shared.settings.report.parts == [part]);
    let items = parts.map(|part| (Line::of(Role::Plain, part.name()), part));
    shared.offer("Group by", items.into(), current, |_: &mut SymbolList, shared, part| {
        shared.change_report(|report| report.parts = vec![part]);
    });
}

impl Screen for SymbolList {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        let [titles, body] = if self.has_titles { titled(room) } else { [Rect::default(), room] };
        self.titles = titles;
        self.rows.cursor.fit(body);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let pattern = Pattern::new(&self.rows.query);
        canvas.line(self.titles, self.rows.report.titles());
        canvas.list(self.rows.cursor, true, |row| self.rows.line(row, &pattern));
        canvas.explain(self.rows.cursor.area(), self.why_empty(shared));
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.rows.cursor.step(motion);
        self.is_held = true;
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        self.is_held = true;
        if self.rows.cursor.mouse(gesture, at) {
            self.choose(shared);
        }
    }

    fn title(&self, shared: &Shared, width: usize) -> Line {
        overview::title("", shared, width)
    }

    fn status(&self, shared: &Shared) -> Line {
        // A name that is cut off matters more than the warning, once the user is on the move.
        let warning = overview::warning(shared);
        let warning = warning.filter(|_| self.rows.cursor.row() == 0 || !self.is_cut_off());
        match (warning, shared.selected, shared.selected_symbol()) {
            (Some(warning), ..) => warning,
            (_, Some(Selected::Group(group)), _) => {
                let does = if group.has_places() {
                    "shows its code"
                } else {
                    "lists this group's symbols"
                };
                Line::of(Role::Faint, format!("{} {does}", shared.key(OverviewAction::Annotate)))
            }
            (.., Some(symbol)) if self.is_cut_off() => {
                Line::of_name(Role::Faint, shared.view.profile().symbols[symbol].label())
            }
            _ => Line::default(),
        }
    }

    fn hides(&self) -> Vec<String> {
        let (report, query) = (&self.rows.report, &self.rows.query);
        let [shown, all] = [self.rows.shown().len(), report.entries.len()].map(|n| count(n as u64));
        let limit = Some(report.options.limit).filter(|&limit| limit > 0.0);
        let names = (!query.is_empty()).then(|| format!("names like {query} ({shown} of {all})"));
        limit.map(|limit| format!("rows from {limit}%")).into_iter().chain(names).collect()
    }

    fn selected(&self) -> Option<Selected> {
        self.rows.selected()
    }

    fn select(&mut self, symbol: SymbolId) {
        self.rows.select(symbol);
        self.is_held = true;
    }

    fn choose(&mut self, shared: &mut Shared) {
        self.is_held = true;
        overview::annotate(shared);
    }

    fn undo(&mut self, shared: &mut Shared) {
        if !self.rows.query.is_empty() {
            self.filter(shared, "");
        } else if shared.view.filter.is_empty() && self.rows.report.options.limit > 0.0 {
            self.set_limit(shared, "0");
        } else {
            shared.undo();
        }
    }

    fn renew(&self, next: &Basis, _: &Shared) -> Option<Renewal> {
        let report = &self.rows.report;
        let same = Arc::ptr_eq(&next.view, &report.view) && next.report == report.options;
        (!same).then(|| self.rows.renewal(next))
    }
}

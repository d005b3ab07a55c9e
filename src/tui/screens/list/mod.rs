//! The Functions tab: the symbol list, whose rows open into compilations and call paths.

mod content;
mod expansion;

use self::content::Symbols;
use self::expansion::Expansion;
use super::overview::{self, FilterAction, OverviewAction};
use super::table::{Detail, Table};
use crate::listing::{Order, Report, parse_percent};
use crate::query::{Direction, PATH_LIMIT, SortKey};
use crate::tui::prelude::*;
use crate::tui::saving::numbered;

actions! {
    pub enum ListAction => SymbolList::act, SymbolList::state;
    "Functions" {
        Expand       "+"  "open or close the row's compilations and call paths"  [3 "expand"]
        ExpandEntry  "e"  "open or close all of the row's call paths"
        ExpandAll    "E"  "open the call paths of all hot rows"  [8 "expand all"]
        CollapseAll  "C"  "close all rows"
        Reverse      "u"  "direction of the call paths"  [6 "callers/callees"]
        Recursion    "R"  "collapse recursion"  [6 "recursion"]
        Sort         "$"  "order of the rows"  [5 "sort"]
        Group        "g"  "group by source line, inlined function, thread and more"  [5 "group"]
        JoinTiers    ""   "one row for all tiers of a JIT function"
        AllEvents    "A"  "all events side by side"  [6 "all events"]
        Limit        "L"  "hide the rows below a percentage"
        Titles       "H"  "column titles"
        Verbose      "V"  "paths of the objects, and periods"
        Save         "P"  "save the list to perf.hist.N"
    }
}

pub const KEYS: &[Section] = &[ListAction::ALL, FilterAction::ALL, OverviewAction::ALL];

/// `E` opens at most this many rows, since each takes a pass over the call tree.
const MAX_EXPANDED: usize = 100;

pub type SymbolList = Table<Symbols>;

impl SymbolList {
    pub fn of_report(report: Report, shared: &Shared) -> Self {
        Self::with(Symbols::new(Arc::new(report), shared.settings.direction), "", None)
    }

    fn state(&self, action: ListAction, shared: &Shared) -> State {
        use ListAction as Do;
        let report = &self.content.report;
        let options = &report.options;
        match action {
            Do::Expand => {
                State::ready_if(self.row().is_some_and(|it| self.content.can_expand(it.entry)))
            }
            Do::ExpandAll => State::ready_if(report.has_paths()),
            Do::Reverse if !report.has_paths() => State::Idle,
            Do::Reverse if self.content.direction == Direction::Callers => State::Value("callers"),
            Do::Reverse => State::Value("callees"),
            Do::Sort => State::Value(match options.order {
                Order::Own => "self time",
                Order::Total => "total time",
                Order::Name => "name",
                Order::Object => "object",
            }),
            Do::Group | Do::JoinTiers if shared.view.event.is_none() => {
                State::Refused(overview::NO_SAMPLES)
            }
            Do::JoinTiers => State::on_off(options.parts == [SortKey::AnyTier]),
            Do::AllEvents if shared.view.other_events().next().is_none() => {
                State::Refused(overview::NO_OTHER_EVENT)
            }
            Do::AllEvents => State::on_off(options.all_events),
            Do::Recursion => overview::recursion_state(shared),
            Do::Titles => State::on_off(self.has_titles),
            Do::Verbose => State::on_off(options.full_paths),
            _ => State::Ready,
        }
    }

    fn act(&mut self, action: ListAction, shared: &mut Shared) {
        use ListAction as Do;
        let report = self.content.report.clone();
        match action {
            Do::Limit => shared.ask("Hide rows below, in percent: ", Self::set_limit),
            Do::Expand | Do::ExpandEntry => self.toggle(action == Do::ExpandEntry, shared),
            Do::ExpandAll => {
                let share = |entry: usize| report.entries[entry].total.percent_of(report.whole());
                let hot = self.shown.iter().copied().filter(|&it| share(it) >= PATH_LIMIT);
                self.expand(hot.take(MAX_EXPANDED).collect(), true, shared);
            }
            Do::CollapseAll => drop(self.collapse()),
            Do::Reverse => {
                self.content.direction = self.content.direction.reversed();
                let open = self.collapse();
                if !open.is_empty() {
                    self.expand(open, false, shared);
                }
            }
            Do::Sort => shared.change(|next| {
                next.report.order = match report.options.order {
                    Order::Own if report.has_totals => Order::Total,
                    Order::Own | Order::Total => Order::Name,
                    Order::Name => Order::Object,
                    Order::Object => Order::Own,
                }
            }),
            Do::Group => offer_groupings(shared),
            Do::JoinTiers => {
                let is_joined = report.options.parts == [SortKey::AnyTier];
                let part = if is_joined { SortKey::Symbol } else { SortKey::AnyTier };
                shared.change(|next| next.report.parts = vec![part]);
            }
            Do::AllEvents => shared.change(|next| next.report.all_events ^= true),
            Do::Verbose => shared.change(|next| {
                next.report.full_paths ^= true;
                next.report.periods = next.report.full_paths;
            }),
            Do::Recursion => shared.change(|next| next.collapses_recursion ^= true),
            Do::Titles => self.has_titles ^= true,
            Do::Save => {
                let shown = self.shown.clone();
                shared.save(numbered("perf.hist"), move |printer| {
                    printer.report(&report, shown.iter().map(|&at| &report.entries[at]), None, true)
                });
            }
        }
    }

    fn set_limit(&mut self, shared: &mut Shared, text: &str) {
        match parse_percent(text.trim()) {
            Ok(limit) => shared.change(|next| next.report.limit = limit),
            Err(why) => shared.warn(format!("No limit was set: {why}")),
        }
    }

    /// Opens or closes the row at the cursor. If `deep`, all warm paths under it are opened.
    fn toggle(&mut self, deep: bool, shared: &mut Shared) {
        let Some(row) = self.row() else { return };
        let content = &mut self.content;
        match (row.detail, content.expansions.get_mut(&row.entry)) {
            (_, None) => return self.expand(vec![row.entry], deep, shared),
            (Some(Detail::Call(item)), Some(expansion)) => {
                if !expansion.open.remove(&item) {
                    expansion.open(&content.report, item, deep);
                }
            }
            _ => drop(content.expansions.remove(&row.entry)),
        }
        self.list_rows(Some(row));
    }

    /// Closes every entry, and returns those that were open.
    fn collapse(&mut self) -> Vec<usize> {
        let open = self.content.expansions.drain().map(|(entry, _)| entry).collect();
        self.list_rows(self.row());
        open
    }

    fn expand(&mut self, mut entries: Vec<usize>, deep: bool, shared: &mut Shared) {
        let report = self.content.report.clone();
        let style = (self.content.direction, shared.collapses_recursion);
        self.follows_row = true;
        entries.retain(|&entry| self.content.can_expand(entry));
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
                Some((entry, Expansion::new(&report, symbol, style, deep)))
            };
            Vec::from_iter(entries.into_iter().filter_map(of))
        };
        shared.start("Following call paths", work, |list: &mut Self, _, new| {
            list.content.expansions.extend(new);
            list.list_rows(list.row());
        });
    }
}

fn offer_groupings(shared: &mut Shared) {
    use SortKey::{AnyTier, Command, Cpu, File, Inlined, Object, Process, Symbol, Thread};
    let parts =
        [Symbol, Object, Process, Thread, Command, Cpu, SortKey::Line, File, Inlined, AnyTier];
    let current = parts.iter().position(|&part| shared.report.parts == [part]);
    let items = parts.map(|part| (Line::of(Role::Plain, part.name()), part));
    shared.offer("Group by".into(), items.into(), current, |_: &mut SymbolList, shared, part| {
        shared.change(|next| next.report.parts = vec![part]);
    });
}

//! Actions on the symbol list.

use super::App;
use crate::listing::{NO_CALL_CHAINS, Order, ReportOptions, parse_percent};
use crate::query::{Direction, PATH_LIMIT};
use crate::tui::Action;
use crate::tui::screens::{Expansion, Prompt, Question, Symbols};

/// `E` opens this many rows at most, since each takes a pass over the call tree.
const MOST_EXPANDED: usize = 100;

impl App {
    pub(super) fn act_in_list(&mut self, action: Action) -> bool {
        let shape = self.symbols.report.options.clone();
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
                self.reshape(ReportOptions { order, ..shape });
            }
            Action::Group if self.view().event.is_some() => self.show_groupings(),
            Action::AllEvents if self.has_other_events() => {
                self.reshape(ReportOptions { all_events: !shape.all_events, ..shape })
            }
            Action::Verbose => self.reshape(ReportOptions {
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

    pub(super) fn filter_names(&mut self, text: &str) {
        text.clone_into(&mut self.symbols.query);
        let (report, query) = (self.symbols.report.clone(), text.to_owned());
        let filter = move |stale: &_| Symbols::matching(&report, &query, stale);
        self.start("Filtering", filter, |app, shown| app.symbols.show(shown));
    }

    pub(super) fn set_limit(&mut self, text: &str) {
        match parse_percent(text) {
            Ok(limit) => {
                self.reshape(ReportOptions { limit, ..self.symbols.report.options.clone() })
            }
            Err(why) => self.complain(format!("No limit was set: {why}")),
        }
    }

    fn expand(&mut self, mut entries: Vec<usize>, deep: bool) {
        let (report, direction) = (self.symbols.report.clone(), self.symbols.direction);
        entries.retain(|&entry| self.symbols.can_expand(entry));
        if entries.is_empty() {
            return self.say(if report.options.is_by_symbol() {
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
}

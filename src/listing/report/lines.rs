//! The symbol list's rows, as lines.

use unicode_width::UnicodeWidthStr;

use super::{Entry, Order, Report};
use crate::listing::{Heat, Line, Role, bar, count, describe_function, percent, plural};
use crate::model::{EventId, FunctionId, ThreadId};
use crate::query::{Direction, ItemId, Key, Outline, Part, Weight};

const PERCENT: usize = 7;
const BAR: usize = 6;
const DEEPEST_INDENT: usize = 12;

/// Whether a row has others under it.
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

    fn marker(self) -> char {
        match self {
            Self::Leaf => ' ',
            Self::Closed => '+',
            Self::Open => '-',
        }
    }
}

impl Report {
    /// `cpu-clock · 2,686 samples`, and their share if the filter hides others.
    pub fn summary(&self) -> String {
        let Some(event) = self.view.event() else {
            let functions = plural(self.view.profile().functions.len() as u64, "function");
            return format!("{functions} · no samples");
        };
        let tally = self.view.tally();
        let hides = tally.selected != tally.base;
        let recorded = event.samples.len() as u64;
        // The share that follows must be of the number before it.
        let all = if hides { tally.base.samples } else { recorded };
        let mut summary = format!("{} · ", self.view.event_name());
        if tally.selected.samples < all {
            summary += &format!("{} of ", count(tally.selected.samples));
        }
        summary += &plural(all, "sample");
        if hides {
            let share = percent(tally.selected.percent_of(tally.base));
            let shown = if self.options.relative { ", shown as 100%" } else { "" };
            summary += &format!(" ({share}{shown})");
        }
        summary
    }

    pub fn titles(&self) -> Line {
        let mut line = Line::default();
        let role = |order| if self.options.order == order { Role::Title } else { Role::Faint };
        if self.view.event.is_some() {
            line.right(role(Order::Own), "Self", PERCENT).space(BAR + 1);
            if self.has_totals {
                line.right(role(Order::Total), "Total", PERCENT + 1);
            }
            for &event in &self.other_events {
                line.right(
                    Role::Faint,
                    &self.view.profile().events[event].name,
                    self.event_width(event),
                );
            }
            line.right(Role::Faint, "Samples", self.samples_width + 1);
            if self.options.periods {
                line.right(Role::Faint, "Period", self.period_width + 2);
            }
        }
        for part in self.columns() {
            line.space(2);
            match part {
                Part::Command => line.left(Role::Faint, "Command", self.thread_width),
                Part::Process => line.left(Role::Faint, "    Pid Process", self.thread_width + 8),
                Part::Thread => line.left(Role::Faint, "    Tid Thread", self.thread_width + 8),
                Part::Cpu => line.right(Role::Faint, "CPU", 4),
                Part::Object => line.left(role(Order::Object), "Object", self.object_width),
                Part::Symbol => line.space(2).push(role(Order::Name), "Symbol"),
            };
        }
        line
    }

    fn event_width(&self, event: EventId) -> usize {
        self.view.profile().events[event].name.width().max(PERCENT) + 1
    }

    /// The parts in the user's order, but with the object and the symbol last.
    fn columns(&self) -> impl Iterator<Item = Part> {
        let has_symbol = self.options.parts.contains(&Part::Symbol);
        let last = [Part::Object, Part::Symbol].into_iter().filter(move |_| has_symbol);
        let parts = self.options.parts.iter().copied();
        parts
            .filter(move |part| !has_symbol || !matches!(part, Part::Object | Part::Symbol))
            .chain(last)
    }

    /// The entry's row. The characters of its name at `matched` are marked.
    pub fn line(&self, entry: &Entry, branching: Branching, matched: &[usize]) -> Line {
        let mut name = Line::of(Role::Faint, format!("{} ", branching.marker()));
        if let Some(symbol) = entry.key.symbol {
            let plain = Line::of_name(Role::Plain, &self.view.profile().symbols[symbol].name);
            name.append(if matched.is_empty() {
                plain
            } else {
                plain.mark(Role::Match, |at| matched.contains(&at))
            });
            if self.function_count(symbol) > 1 {
                name.push(Role::Faint, format!(" ×{}", self.function_count(symbol)));
            }
        }
        self.row(entry, true, name)
    }

    /// The row of a caller or callee, which hangs under the entry that `outline` is of.
    pub fn call(&self, outline: &Outline, id: ItemId, branching: Branching) -> Line {
        let (profile, item) = (self.view.profile(), outline.item(id));
        let Some(frame) = outline.frame(id) else { return Line::default() };
        // A path that does not fork is not indented, so that deep stacks stay on screen.
        let forks = outline.lineage(id).filter_map(|id| outline.item(id).parent);
        let indent = forks.filter(|&parent| outline.forks(parent)).count().min(DEEPEST_INDENT);
        let arrow = if outline.direction() == Direction::Callers { '←' } else { '→' };
        let mut name = Line::default();
        name.space(2 + 2 * indent).push(Role::Faint, format!("{} {arrow} ", branching.marker()));
        name.push_name(Role::Plain, frame.name(profile));
        name.push(Role::Faint, if frame.inlined.is_some() { " (inlined)" } else { "" });
        self.row(
            &Entry { key: Key::of_symbol(profile, frame.symbol), own: item.own, total: item.total },
            false,
            name,
        )
    }

    /// The row of one of the functions that share an entry's name.
    pub fn function(&self, function: FunctionId) -> Line {
        let own = self.view.tally().functions[function];
        let name =
            Line::of(Role::Faint, format!("   ◆ {}", describe_function(&self.view, function)));
        self.row(&Entry { key: Key::default(), own, total: Weight::default() }, false, name)
    }

    fn row(&self, entry: &Entry, leading: bool, mut name: Line) -> Line {
        let profile = self.view.profile();
        let mut line =
            if self.view.event.is_none() { Line::default() } else { self.numbers(entry, leading) };
        let key = entry.key;
        let thread = |id: Option<ThreadId>| id.map(|id| &profile.threads[id]);
        for part in self.columns() {
            line.space(2);
            let (number, owner) = match part {
                Part::Command => (None, thread(key.command)),
                Part::Process => (thread(key.process).map(|t| t.pid.0), thread(key.process)),
                Part::Thread => (thread(key.thread).map(|t| t.tid.0), thread(key.thread)),
                Part::Cpu => {
                    line.right(Role::Plain, key.cpu.map_or("-".into(), |cpu| cpu.to_string()), 4);
                    continue;
                }
                Part::Object => {
                    let object = key.object.map(|id| &profile.objects[id]);
                    let (role, text) = object
                        .map_or((Role::Plain, ""), |o| (Role::Object(o.kind), self.object_name(o)));
                    line.left(role, text, self.object_width);
                    continue;
                }
                Part::Symbol => {
                    line.append(std::mem::take(&mut name));
                    continue;
                }
            };
            if let Some(number) = number {
                line.right(Role::Plain, number.to_string(), 7).space(1);
            }
            line.left(Role::Plain, owner.map_or("", |thread| &thread.name), self.thread_width);
        }
        line
    }

    fn numbers(&self, entry: &Entry, leading: bool) -> Line {
        let mut line = Line::default();
        let cell = |line: &mut Line, weight: Weight, whole: Weight, width: usize| {
            let share = weight.percent_of(whole);
            let role = if leading && !weight.is_zero() {
                Role::Heat(Heat::of(share))
            } else {
                Role::Faint
            };
            line.right(role, format!("{share:.2}%"), width);
        };
        cell(&mut line, entry.own, self.whole(), PERCENT);
        let filled = if leading { self.ranked(entry).percent_of(self.peak) / 100.0 } else { 0.0 };
        let heat = Heat::of(self.ranked(entry).percent_of(self.whole()));
        line.space(1).push(Role::Heat(heat), bar(filled, BAR));
        if self.has_totals && (leading || !entry.total.is_zero()) {
            cell(&mut line, entry.total, self.whole(), PERCENT + 1);
        } else if self.has_totals {
            line.space(PERCENT + 1);
        }
        for (&event, (weight, whole)) in self.other_events.iter().zip(self.others(entry)) {
            if leading {
                cell(&mut line, weight, whole, self.event_width(event));
            } else {
                line.space(self.event_width(event));
            }
        }
        let role = if leading { Role::Plain } else { Role::Faint };
        line.right(role, count(entry.own.samples), self.samples_width + 1);
        if self.options.periods {
            line.right(role, count(entry.own.period), self.period_width + 2);
        }
        line
    }
}

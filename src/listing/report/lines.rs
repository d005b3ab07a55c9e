//! The symbol list's rows, as lines.

use unicode_width::UnicodeWidthStr;

use super::{Entry, Order, Report};
use crate::listing::{Heat, Line, Role, bar, count, describe_function, describe_samples};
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
    pub fn summary(&self) -> String {
        let has_only_callers = self.view.tally().selected.is_zero() && !self.entries.is_empty();
        let callers =
            if self.has_totals && has_only_callers { "; the rows only make calls" } else { "" };
        describe_samples(&self.view, self.options.relative) + callers
    }

    pub fn titles(&self) -> Line {
        let mut line = Line::default();
        let role = |order| if self.options.order == order { Role::Title } else { Role::Faint };
        if self.view.event.is_some() {
            line.right(role(Order::Own), "Self", PERCENT).space(BAR + 1);
            if self.options.latency {
                line.right(Role::Title, "Latency", PERCENT + 1);
            }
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
                _ if self.is_last_name(part) => line.space(2).push(role(Order::Name), title(part)),
                _ => line.left(Role::Faint, title(part), self.label_width),
            };
        }
        line
    }

    fn event_width(&self, event: EventId) -> usize {
        self.view.profile().events[event].name.width().max(PERCENT) + 1
    }

    /// The parts in the user's order, but with those of functions last, behind their object.
    fn columns(&self) -> impl Iterator<Item = Part> {
        let parts = || self.options.parts.iter().copied();
        let has_function = parts().any(Part::is_function);
        let first =
            parts().filter(move |&it| !has_function || it != Part::Object && !it.is_function());
        let functions = [Part::Symbol, Part::AnyTier, Part::Inlined].into_iter();
        let functions = functions.filter(|part| self.options.parts.contains(part));
        first.chain(has_function.then_some(Part::Object)).chain(functions)
    }

    /// Whether `part` is the last column, which has the row's name at any length.
    fn is_last_name(&self, part: Part) -> bool {
        self.columns().last() == Some(part) && part.is_of_code() && part != Part::Object
    }

    /// The entry's row. The characters of its name at `matched` are marked.
    pub fn line(&self, entry: &Entry, branching: Branching, matched: &[usize]) -> Line {
        let mut name = Line::of(Role::Faint, format!("{} ", branching.marker()));
        let key = entry.key;
        let plain = match self.columns().last().and_then(|last| self.label(key, last)) {
            Some(label) if key.function.is_some() || key.symbol.is_none() => {
                Line::of_name(Role::Plain, label)
            }
            _ => Line::of_name(Role::Plain, key.name(self.view.profile())),
        };
        name.append(if matched.is_empty() {
            plain
        } else {
            plain.mark(Role::Match, |at| matched.contains(&at))
        });
        let compilations =
            key.symbol.filter(|_| !key.has_places()).map(|id| self.function_count(id));
        if let Some(count @ 2..) = compilations {
            name.push(Role::Faint, format!(" ×{count}"));
        }
        self.row(self.numbers(entry, true), key, name)
    }

    /// The row of a caller or callee, which hangs under the entry that `outline` is of.
    pub fn call(&self, outline: &Outline, id: ItemId, branching: Branching) -> Line {
        let (item, (key, name)) = (outline.item(id), self.call_name(outline, id, branching));
        self.row(self.numbers(&Entry { key, own: item.own, total: item.total }, false), key, name)
    }

    /// As [`Self::call`], with `value` in place of all its numbers.
    pub(super) fn call_with_value(&self, outline: &Outline, id: ItemId, value: &str) -> Line {
        let (key, name) = self.call_name(outline, id, Branching::Leaf);
        let blank = Entry { key, own: Weight::default(), total: Weight::default() };
        let mut numbers = Line::default();
        numbers.right(Role::Faint, value, PERCENT).pad_to(self.numbers(&blank, false).width());
        self.row(numbers, key, name)
    }

    fn call_name(&self, outline: &Outline, id: ItemId, branching: Branching) -> (Key, Line) {
        let profile = self.view.profile();
        let Some(frame) = outline.frame(id) else { return Default::default() };
        // A path that does not fork is not indented, so that deep stacks stay on screen.
        let indent = outline.item(id).forks_above.min(DEEPEST_INDENT);
        let arrow = if outline.direction() == Direction::Callers { '←' } else { '→' };
        let mut name = Line::default();
        name.space(2 + 2 * indent).push(Role::Faint, format!("{} {arrow} ", branching.marker()));
        name.push_name(Role::Plain, frame.describe(profile));
        name.push(Role::Faint, if frame.inlined.is_some() { " (inlined)" } else { "" });
        (Key::of_symbol(profile, frame.symbol), name)
    }

    /// The row of one of the functions that share an entry's name.
    pub fn function(&self, function: FunctionId) -> Line {
        let own = self.view.tally().functions[function];
        let name =
            Line::of(Role::Faint, format!("   ◆ {}", describe_function(&self.view, function)));
        let entry = Entry { key: Key::default(), own, total: Weight::default() };
        self.row(self.numbers(&entry, false), entry.key, name)
    }

    /// Adds the columns of `key` to the numbers in `line`.
    fn row(&self, mut line: Line, key: Key, mut name: Line) -> Line {
        let profile = self.view.profile();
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
                _ if self.is_last_name(part) => {
                    line.append(std::mem::take(&mut name));
                    continue;
                }
                _ => {
                    let symbol = key.symbol.filter(|_| part == Part::Symbol);
                    let text = symbol.map(|id| profile.symbols[id].label().into());
                    let text = text.or_else(|| self.label(key, part)).unwrap_or_default();
                    // Text for scripts must not lose a part of a name.
                    let end = line.width() + self.label_width;
                    line.push(Role::Source, text).pad_to(end);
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
        if self.view.event.is_none() {
            return line;
        }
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
        if self.options.latency {
            let share = leading.then(|| format!("{:.2}%", self.latency.share(entry.key)));
            line.right(Role::Plain, share.unwrap_or_default(), PERCENT + 1);
        }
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

fn title(part: Part) -> &'static str {
    match part {
        Part::Line => "Line",
        Part::File => "File",
        Part::Inlined | Part::AnyTier => "Function",
        _ => "Symbol",
    }
}

//! The list in perf's own columns, for scripts that choose them or split them at a separator.

use std::cmp::Reverse;

use unicode_width::UnicodeWidthStr;

use super::{Entry, Report};
use crate::listing::{Cell, Column, Columns, Line, Role};
use crate::model::ObjectKind;
use crate::query::SortKey;
use crate::store::SharedSort;
use crate::words::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Overhead,
    Children,
    Latency,
    Samples,
    Period,
    SortKey(SortKey),
}

/// A sort key. Numbers sort in descending order, and text in ascending order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank<'a> {
    Number(Reverse<u64>),
    Text(&'a str),
}

impl Report {
    /// The titles, and a row for each entry in the order of the fields. Columns are aligned unless
    /// there is a `separator`, which no field then holds.
    pub fn fields(&self, fields: &[Field], separator: Option<&str>) -> (Line, Vec<Line>) {
        let cells =
            |entry| Vec::from_iter(fields.iter().map(|&field| self.field_text(entry, field)));
        let mut rows: Vec<_> = self.entries.iter().map(|entry| (entry, cells(entry))).collect();
        rows.shared_sort_by(|a, b| {
            self.ranks(fields, a.0, &a.1).cmp(self.ranks(fields, b.0, &b.1))
        });
        let titles = Vec::from_iter(fields.iter().map(|&it| title(it, fields).to_owned()));
        let width = |at: usize| {
            let texts = rows.iter().map(|row| &row.1).chain([&titles]);
            texts.map(|cells| cells[at].width()).max().unwrap_or(0)
        };

        let column = |at: usize| match fields[at] {
            Field::SortKey(_) => Column::left(at, "", width(at)),
            _ => Column::right(at, "", width(at)),
        };
        let columns = Columns((0..fields.len()).map(|at| column(at).gap(2 * at.min(1))).collect());
        let line = |start: &str, cells: &[String]| {
            let Some(separator) = separator else {
                return Line::of(Role::Plain, start)
                    + columns.row(None, |&at, _| Cell::of(Role::Plain, &cells[at]));
            };
            let safe = Vec::from_iter(cells.iter().map(|it| it.replace(separator, ".")));
            Line::of(Role::Plain, start.trim_start()).push_separated(&safe, separator).clone()
        };
        (line("# ", &titles), rows.iter().map(|(_, cells)| line("  ", cells)).collect())
    }

    fn ranks<'a>(
        &self,
        fields: &[Field],
        entry: &Entry,
        cells: &'a [String],
    ) -> impl Iterator<Item = Rank<'a>> {
        fields.iter().zip(cells).map(|(field, cell)| match field {
            Field::Overhead | Field::Period => Rank::Number(Reverse(entry.own.period)),
            Field::Children => Rank::Number(Reverse(entry.total.period)),
            Field::Latency => Rank::Number(Reverse(self.latency.of(entry.key).period)),
            Field::Samples => Rank::Number(Reverse(entry.own.samples)),
            Field::SortKey(_) => Rank::Text(cell),
        })
    }

    fn field_text(&self, entry: &Entry, field: Field) -> String {
        let profile = self.view.profile();
        let key = entry.key;
        let percent = |share: f64| format!("{share:.2}%");
        let thread = |id: Option<_>| id.map(|id| &profile.threads[id]);
        let object = key.object.map(|id| &profile.objects[id]);
        let text = match field {
            Field::Overhead => Some(percent(entry.own.percent_of(self.whole()))),
            Field::Children => Some(percent(entry.total.percent_of(self.whole()))),
            Field::Latency => Some(percent(self.latency.share(key))),
            Field::Samples => Some(entry.own.samples.to_string()),
            Field::Period => Some(entry.own.period.to_string()),

            Field::SortKey(SortKey::Process) => {
                thread(key.process).map(|it| format!("{}:{}", it.pid.0, it.name))
            }
            Field::SortKey(SortKey::Thread) => {
                thread(key.thread).map(|it| format!("{}:{}", it.tid.0, it.name))
            }
            Field::SortKey(SortKey::Cpu) => {
                Some(key.cpu.map_or("-001".into(), |it| format!("{it:03}")))
            }
            Field::SortKey(SortKey::Object) => {
                object.map(|object| match self.object_name(object) {
                    "[kernel]" => "[kernel.kallsyms]".into(),
                    name => name.into(),
                })
            }
            Field::SortKey(SortKey::Symbol) => key.symbol.map(|symbol| {
                let is_kernel = object.is_some_and(|object| object.kind == ObjectKind::Kernel);
                let mode = if is_kernel { 'k' } else { '.' };
                format!("[{mode}] {}", profile.symbols[symbol].label())
            }),
            Field::SortKey(part) => self.part_text(key, part).map(String::from),
        };
        printable(&text.unwrap_or_default()).into_owned()
    }
}

fn title(field: Field, all: &[Field]) -> &'static str {
    match field {
        Field::Overhead if all.contains(&Field::Children) => "Self",
        Field::Overhead => "Overhead",
        Field::Children => "Children",
        Field::Latency => "Latency",
        Field::Samples => "Samples",
        Field::Period => "Period",
        Field::SortKey(SortKey::Command) => "Command",
        Field::SortKey(SortKey::Process) => "Tgid:Command",
        Field::SortKey(SortKey::Thread) => "Pid:Command",
        Field::SortKey(SortKey::Cpu) => "CPU",
        Field::SortKey(SortKey::Object) => "Shared Object",
        Field::SortKey(SortKey::Symbol) => "Symbol",
        Field::SortKey(SortKey::Line) => "Source:Line",
        Field::SortKey(SortKey::File) => "Source File",
        Field::SortKey(SortKey::Inlined | SortKey::AnyTier) => "Function",
    }
}

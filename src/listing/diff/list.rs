//! The functions of a comparison, a line each.

use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::unit::{self, Unit};
use crate::compare::{Compared, Comparison, MoveKind, Sameness, Side, Sides};
use crate::listing::{Cell, Column, Columns, Line, Role, bar, count};

const MAX_OBJECT_WIDTH: usize = 14;

enum Kind {
    Amount(Side),
    Difference,
    Relative,
    Margin,
    Bar,
    Verdict,
    MoreRuns,
    Size(Side),
    Growth,
    Code,
    Object,
    Name,
}

pub struct ChangeList {
    pub comparison: Arc<Comparison>,
    unit: Unit,
    columns: Columns<Kind>,
}

impl ChangeList {
    pub fn new(comparison: Arc<Comparison>) -> Self {
        let event = comparison.view(Side::After).event_name();
        let objects = comparison.runs.iter().flatten().flat_map(|it| it.profile().objects.values());
        let widest = objects.map(|object| object.name.width()).max().unwrap_or(0);
        let unit = Unit::new(event, comparison.compared, comparison.whole.larger_amount());
        let amount = |side, title| {
            Column::right(Kind::Amount(side), format!("{title} {}", unit.name).trim_end(), 10)
        };
        let mut columns = match comparison.has_samples() {
            true => vec![
                amount(Side::Before, "Before"),
                amount(Side::After, "After"),
                Column::right(Kind::Difference, "Change", 10).sorted(true).priority(3),
                Column::right(Kind::Relative, "", 8),
                Column::right(Kind::Margin, "", 7),
                Column::bar(Kind::Bar, 4).priority(1),
                Column::left(Kind::Verdict, "Verdict", 7).gap(1),
                Column::left(Kind::MoreRuns, "Needs", 8).gap(1).priority(2),
            ],
            false => vec![
                Column::right(Kind::Size(Side::Before), "Bytes before", 13),
                Column::right(Kind::Size(Side::After), "Bytes after", 13),
                Column::right(Kind::Growth, "Change", 10).sorted(true),
            ],
        };
        columns.extend([
            Column::left(Kind::Code, "Code", 7).priority(4),
            Column::left(Kind::Object, "Object", widest.clamp(6, MAX_OBJECT_WIDTH)).priority(2),
            Column::last(Kind::Name, "Symbol", 22),
        ]);
        Self { unit, columns: Columns(columns), comparison }
    }

    /// Whether a short list has the row: it changed, or it has `min_share` percent of a side.
    pub fn is_notable(&self, index: usize, min_share: f64) -> bool {
        let comparison = &self.comparison;
        let row = &self.comparison.rows()[index];
        if !comparison.has_samples() {
            return comparison.code(row) != Some(Sameness::Same);
        }
        row.change.verdict().is_change()
            || comparison.share(row) >= min_share
            || comparison.moves.iter().any(|it| it.from == index || it.to == index)
    }

    pub fn titles(&self, width: Option<usize>) -> Line {
        self.columns.titles(width)
    }

    /// The characters of the name at the positions `matched` are marked.
    pub fn line(&self, index: usize, width: Option<usize>, matched: &[usize]) -> Line {
        self.columns.row(width, |kind, room| self.cell(index, kind, room, matched))
    }

    pub fn name(&self, index: usize) -> &str {
        self.comparison.latest(self.comparison.row(index)).symbol().label()
    }

    fn cell(&self, index: usize, kind: &Kind, room: usize, matched: &[usize]) -> Cell<'_> {
        let comparison = &self.comparison;
        let row = comparison.row(index);
        let change = &row.change;
        let verdict = change.verdict();
        let role = if verdict.is_change() { unit::role(verdict) } else { Role::Faint };
        let lacks = |side| comparison.member(row, side).is_none();
        match *kind {
            Kind::Amount(side) if change.amounts[side].weight.is_zero() => {
                Cell::of(Role::Plain, "-")
            }
            Kind::Amount(side) => {
                Cell::of(Role::Plain, self.unit.number(change.amounts[side].mean))
            }
            Kind::Difference => Cell::of(role, self.unit.signed(change.difference())),
            Kind::Relative => Cell::of(role, unit::relative(change)),
            Kind::Margin => Cell::of(Role::Faint, unit::margin(change)),
            Kind::Bar if !verdict.is_change() => Cell::EMPTY,
            Kind::Bar => {
                let largest = comparison.row(0).change.difference();
                Cell::of(role, bar((change.difference() / largest).abs(), room))
            }
            Kind::Verdict => Cell::of(role, verdict.name()),
            Kind::MoreRuns => Cell::of(Role::Faint, unit::more_runs(change)),
            Kind::Size(side) => match comparison.sizes(row)[side] {
                0 => Cell::of(Role::Plain, "-"),
                size => Cell::count(size.into()),
            },
            Kind::Growth => {
                let Sides { before, after } = comparison.sizes(row);
                let (role, sign) = match after.cmp(&before) {
                    std::cmp::Ordering::Greater => (Role::More, "+"),
                    std::cmp::Ordering::Less => (Role::Less, "-"),
                    std::cmp::Ordering::Equal => (Role::Faint, ""),
                };
                Cell::of(role, format!("{sign}{}", count(after.abs_diff(before).into())))
            }
            Kind::Code => match comparison.code(row) {
                Some(Sameness::Same) => Cell::of(Role::Faint, "same"),
                Some(Sameness::Changed) => Cell::of(Role::Title, "changed"),
                // In a recording, a function may be missing only because it was not sampled.
                None if comparison.has_samples() => Cell::EMPTY,
                None if lacks(Side::Before) => Cell::of(Role::More, "added"),
                None if lacks(Side::After) => Cell::of(Role::Less, "removed"),
                None => Cell::EMPTY,
            },
            Kind::Object => {
                let object = comparison.latest(row).object();
                Cell::of(Role::Object(object.kind), object.name.clone())
            }
            Kind::Name => {
                let mut name = Line::of_match(self.name(index), matched);
                for note in self.notes(index) {
                    name.push(Role::Faint, format!("  {note}"));
                }
                Cell::Line(name)
            }
        }
    }

    /// The function's earlier name, and where its time went or came from.
    pub fn notes(&self, index: usize) -> Vec<String> {
        let comparison = &self.comparison;
        let rows = self.comparison.rows();
        let earlier = comparison.earlier_name(&rows[index]);
        let mut notes = Vec::from_iter(earlier.map(|name| format!("was {name}")));
        let mut together = rows[index].change.difference();
        for moved in comparison.moves.iter().filter(|it| it.from == index || it.to == index) {
            let other = if moved.from == index { moved.to } else { moved.from };
            let words = match (moved.kind, moved.from == index) {
                (MoveKind::Inlined, true) => "inlined into",
                (MoveKind::Inlined, false) => "now inlines",
                (MoveKind::NoLongerInlined, true) => "no longer inlines",
                (MoveKind::NoLongerInlined, false) => "was inlined into",
                (MoveKind::Recompiled, true) => "now runs as",
                (MoveKind::Recompiled, false) => "ran as",
            };
            together += rows[other].change.difference();
            notes.push(format!("{words} {}", self.name(other)));
        }
        if notes.len() > usize::from(earlier.is_some()) {
            let unit =
                if comparison.compared == Compared::Shares { "points" } else { self.unit.name };
            notes.push(format!(
                "(together {})",
                format!("{} {unit}", self.unit.signed(together)).trim_end()
            ));
        }
        notes
    }
}

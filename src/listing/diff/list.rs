//! The functions of a comparison, a line each.

use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::unit::{self, Unit};
use crate::compare::{Compared, Comparison, MoveKind, Row, Sameness, Side, Sides, Verdict};
use crate::listing::{Line, Role, bar, count};

const AMOUNT: usize = 10;
const RELATIVE: usize = 8;
const BAR: usize = 4;
const WORD: usize = 7;
const WIDEST_OBJECT: usize = 14;

pub struct ChangeList {
    pub comparison: Arc<Comparison>,
    unit: Unit,
    object_width: usize,
}

impl ChangeList {
    pub fn new(comparison: Arc<Comparison>) -> Self {
        let event = comparison.view(Side::After).event_name();
        let objects = comparison.runs.iter().flatten().flat_map(|it| it.profile().objects.values());
        let widest = objects.map(|object| object.name.width()).max().unwrap_or(0);
        Self {
            unit: Unit::new(event, comparison.compared, comparison.whole.larger_amount()),
            object_width: widest.clamp("Object".len(), WIDEST_OBJECT),
            comparison,
        }
    }

    /// Whether the row is worth a line where there is no room for all: it changed, or it has
    /// `least` percent of a side.
    pub fn is_notable(&self, index: usize, least: f64) -> bool {
        let (comparison, row) = (&self.comparison, &self.comparison.rows()[index]);
        if !comparison.has_samples() {
            return comparison.code(row) != Some(Sameness::Same);
        }
        row.verdict != Verdict::Same
            || comparison.share(row) >= least
            || comparison.moves.iter().any(|it| it.from == index || it.to == index)
    }

    /// A narrow list does without bars and objects.
    pub fn titles(&self, narrow: bool) -> Line {
        let mut line = Line::default();
        let unit = if self.comparison.has_samples() { self.unit.name } else { "B" };
        line.right(Role::Faint, format!("Before {unit}").trim_end(), AMOUNT);
        line.right(Role::Faint, format!("After {unit}").trim_end(), AMOUNT);
        line.right(Role::Title, "Change", AMOUNT);
        if self.comparison.has_samples() {
            line.space(RELATIVE + if narrow { 1 } else { BAR + 2 }).push(Role::Faint, "Verdict");
        }
        line.space(2).left(Role::Faint, "Code", WORD).space(2);
        if !narrow {
            line.left(Role::Faint, "Object", self.object_width).space(2);
        }
        line.push(Role::Faint, "Symbol");
        line
    }

    /// The characters of the name at `matched` are marked.
    pub fn line(&self, index: usize, narrow: bool, matched: &[usize]) -> Line {
        let (comparison, row) = (&self.comparison, &self.comparison.rows()[index]);
        let members = Sides::new(|side| comparison.member(row, side));
        let mut line =
            if comparison.has_samples() { self.amounts(row, narrow) } else { self.sizes(row) };
        let (role, code) = match comparison.code(row) {
            Some(Sameness::Same) => (Role::Faint, "same"),
            Some(Sameness::Changed) => (Role::Title, "changed"),
            // In a recording, a function may be missing only because it was not sampled.
            None if comparison.has_samples() => (Role::Plain, ""),
            None if members.before.is_none() => (Role::More, "added"),
            None if members.after.is_none() => (Role::Less, "removed"),
            None => (Role::Plain, ""),
        };
        line.space(2).left(role, code, WORD).space(2);
        let latest = comparison.latest(row);
        if !narrow {
            line.left(Role::Object(latest.object().kind), &latest.object().name, self.object_width)
                .space(2);
        }
        line.append(
            Line::of_name(Role::Plain, self.name(index))
                .mark(Role::Match, |at| matched.contains(&at)),
        );
        for note in self.notes(index) {
            line.push(Role::Faint, format!("  {note}"));
        }
        line
    }

    pub fn name(&self, index: usize) -> &str {
        self.comparison.latest(&self.comparison.rows()[index]).symbol().label()
    }

    fn amounts(&self, row: &Row, narrow: bool) -> Line {
        let (change, mut line) = (&row.change, Line::default());
        for amount in change.amounts.iter() {
            let text =
                if amount.weight.is_zero() { "-".into() } else { self.unit.number(amount.mean) };
            line.right(Role::Plain, text, AMOUNT);
        }
        let role = if row.verdict == Verdict::Same { Role::Faint } else { unit::role(row.verdict) };
        line.right(role, self.unit.signed(change.difference()), AMOUNT);
        line.right(role, unit::relative(change), RELATIVE).space(1);
        if !narrow {
            let largest = self.comparison.rows()[0].change.difference();
            let filled =
                if row.verdict == Verdict::Same { 0.0 } else { change.difference() / largest };
            line.push(role, bar(filled.abs(), BAR)).space(1);
        }
        line.left(role, row.verdict.name(), WORD);
        line
    }

    fn sizes(&self, row: &Row) -> Line {
        let (sizes, mut line) = (self.comparison.sizes(row), Line::default());
        for &size in sizes.iter() {
            line.right(
                Role::Plain,
                if size == 0 { "-".into() } else { count(size.into()) },
                AMOUNT,
            );
        }
        let (role, sign) = match sizes.after.cmp(&sizes.before) {
            std::cmp::Ordering::Greater => (Role::More, "+"),
            std::cmp::Ordering::Less => (Role::Less, "-"),
            std::cmp::Ordering::Equal => (Role::Faint, ""),
        };
        line.right(
            role,
            format!("{sign}{}", count(sizes.after.abs_diff(sizes.before).into())),
            AMOUNT,
        );
        line
    }

    /// The function's earlier name, and where its time went or came from.
    pub fn notes(&self, index: usize) -> Vec<String> {
        let (comparison, rows) = (&self.comparison, self.comparison.rows());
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

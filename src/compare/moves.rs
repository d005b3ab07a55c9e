//! Finds time that only moved from one function to another: into a caller that now inlines the
//! function, back out of such a caller, or to another tier or clone of the same function.

use std::cell::OnceCell;
use std::sync::Arc;

use super::likeness::containment;
use super::member::Decoded;
use super::stem::Stem;
use super::{Comparison, Member, Row, Sameness, Side, Sides, Verdict};

/// Only this many of the largest changes are examined.
const MAX_ROWS: usize = 32;
/// A caller that inlined a function has gained at least this fraction of what the function lost.
const MIN_GAIN: f64 = 0.1;
/// The gain must be at least this fraction if there is neither a line table nor a call that went
/// away.
const MIN_GAIN_WITHOUT_CALL: f64 = 0.5;
/// The fraction of a function's hot instructions that must run in the caller that inlined it.
const MIN_CONTAINMENT: f32 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveKind {
    Inlined,
    NoLongerInlined,
    /// The two are tiers or clones of one function.
    Recompiled,
}

/// `from` and `to` are indices of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: usize,
    pub to: usize,
    pub kind: MoveKind,
}

pub fn find(comparison: &Comparison) -> Vec<Move> {
    let rows = comparison.rows().iter().take(MAX_ROWS);
    let candidates: Vec<_> = rows.map(|row| Candidate::new(comparison, row)).collect();
    let mut moves = Vec::new();
    for (from, loser) in candidates.iter().enumerate().filter(|(_, it)| it.gain() < 0.0) {
        for (to, winner) in candidates.iter().enumerate().filter(|(_, it)| it.gain() > 0.0) {
            let inlined = (loser.row.change.verdict() == Verdict::Less)
                .then(|| winner.inlines(loser, Side::After));
            let outlined = (winner.row.change.verdict() == Verdict::More)
                .then(|| loser.inlines(winner, Side::Before));
            let kind = if inlined.flatten() < outlined.flatten() {
                MoveKind::NoLongerInlined
            } else if inlined.flatten().is_some() {
                MoveKind::Inlined
            } else if loser.is_version_of(winner) {
                MoveKind::Recompiled
            } else {
                continue;
            };
            moves.push(Move { from, to, kind });
        }
    }
    moves
}

/// In order of increasing certainty.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Instructions,
    LineTable,
}

/// The names of the functions that are inlined at a sampled site, and the site's period.
type Inlined = (Vec<Arc<str>>, u64);

/// A function, and a weight for each of its instructions.
type Weighed = (Decoded, Vec<f32>);

/// A row that may have given or received time. Its code and lines are read on first use.
struct Candidate<'a> {
    comparison: &'a Comparison,
    row: &'a Row,
    members: Sides<Option<Member<'a>>>,
    code: Sides<OnceCell<Option<Weighed>>>,
    inlined: Sides<OnceCell<Vec<Inlined>>>,
}

impl<'a> Candidate<'a> {
    fn new(comparison: &'a Comparison, row: &'a Row) -> Self {
        let members = Sides::new(|side| comparison.member(row, side));
        Self { comparison, row, members, code: Default::default(), inlined: Default::default() }
    }

    fn gain(&self) -> f64 {
        self.row.change.difference()
    }

    fn is_version_of(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| Stem::of(self.comparison.latest(it.row).name()));
        [self, other].iter().all(|it| it.row.change.verdict().is_change())
            && ours.text == theirs.text
            && (ours.is_version || theirs.is_version)
    }

    /// The evidence that this function inlines `callee` on `side`, and not on the other side.
    fn inlines(&self, callee: &Self, side: Side) -> Option<Evidence> {
        let name = callee.members[side.other()]?.name();
        let other = side.other();
        let taken = (self.gain() / callee.gain()).abs();
        if taken < MIN_GAIN || self.comparison.code(self.row) == Some(Sameness::Same) {
            return None;
        }
        let inlined = |side| self.share_inlined(name, side) * self.row.change.amounts[side].mean;
        let calls = |side: Side| self.calls(callee.members[side].map_or(name, Member::name), side);
        if inlined(side) - inlined(other) >= MIN_GAIN * callee.gain().abs() {
            return Some(Evidence::LineTable);
        }
        let is_gone = callee.row.change.amounts[side].mean < MIN_GAIN * callee.gain().abs();
        let is_plausible =
            !calls(side) && (calls(other) || is_gone && taken >= MIN_GAIN_WITHOUT_CALL);
        // A call that came or went is not enough: the program may simply do other work.
        (is_plausible && self.runs_code_of(callee, side)).then_some(Evidence::Instructions)
    }

    fn code(&self, side: Side) -> Option<&Weighed> {
        let decode = || {
            let member = self.members[side]?;
            let decoded = member.decode(member.function())?;
            let heat = decoded.heat(member.view);
            Some((decoded, heat))
        };
        self.code[side].get_or_init(decode).as_ref()
    }

    fn calls(&self, name: &str, side: Side) -> bool {
        self.code(side).is_some_and(|(Decoded { code, .. }, _)| {
            code.operands.keys().any(|&index| code.callee(index) == Some(name))
        })
    }

    /// The fraction of its samples that its line table puts in an inlined function called `name`.
    fn share_inlined(&self, name: &str, side: Side) -> f64 {
        let Some(member @ Member { view, id }) = self.members[side] else { return 0.0 };
        let sites = self.inlined[side].get_or_init(|| {
            let sites =
                view.functions_of(id).iter().flat_map(|&function| view.sampled_sites(function));
            sites
                .map(|&site| (view.recording().inlined_at(site), view.site_weights()[site].period))
                .collect()
        });
        let stem = Stem::of(name).text;
        let within =
            sites.iter().filter(|(names, _)| names.iter().any(|it| **it == *name || **it == stem));
        within.map(|&(_, period)| period as f64).sum::<f64>() / member.weight().period.max(1) as f64
    }

    /// Whether the hot instructions that `callee` has on the other side run in this function on
    /// `side`, and only on `side`.
    fn runs_code_of(&self, callee: &Self, side: Side) -> bool {
        let Some((part, heat)) = callee.code(side.other()) else { return false };
        let contains = |side| {
            let whole = self.code(side).map(|(whole, heat)| (&whole.tokens[..], &heat[..]));
            whole.is_some_and(|whole| containment((&part.tokens, heat), whole) >= MIN_CONTAINMENT)
        };
        contains(side) && !contains(side.other())
    }
}

//! Time that only went from one function to another: into a caller that has inlined it, back out
//! of one, or to another tier or clone of the same function.

use std::cell::OnceCell;
use std::sync::Arc;

use super::likeness::containment;
use super::member::Decoded;
use super::stem::Stem;
use super::{Comparison, Member, Row, Sameness, Side, Sides, Verdict};
use crate::query::{Direction, Outline};

/// Only so many of the largest changes are looked at.
const ROWS: usize = 32;
/// A function that took in another has grown by at least this part of what that lost.
const LEAST_TAKEN: f64 = 0.1;
/// Where nothing else tells, it must have grown by this part, and run this much of the other's code.
const MOSTLY: f64 = 0.5;
const CONTAINED: f32 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveKind {
    Inlined,
    NoLongerInlined,
    /// The two are tiers or clones of one function.
    Recompiled,
}

/// The rows are given by their position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: usize,
    pub to: usize,
    pub kind: MoveKind,
}

pub fn find(comparison: &Comparison) -> Vec<Move> {
    let rows = comparison.rows().iter().take(ROWS);
    let parties: Vec<_> = rows.map(|row| Party::new(comparison, row)).collect();
    let mut moves = Vec::new();
    for (from, loser) in parties.iter().enumerate().filter(|(_, it)| it.gain() < 0.0) {
        for (to, winner) in parties.iter().enumerate().filter(|(_, it)| it.gain() > 0.0) {
            let inlined =
                (loser.row.verdict == Verdict::Less).then(|| winner.takes_in(loser, Side::After));
            let outlined =
                (winner.row.verdict == Verdict::More).then(|| loser.takes_in(winner, Side::Before));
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

impl Comparison {
    /// Whether call chains that were not read might show that a function was inlined.
    pub fn could_use_chains(&self) -> bool {
        let lacks_code = |side: Side, verdict| {
            let mut rows = self.rows().iter().take(ROWS).filter(|row| row.verdict == verdict);
            rows.any(|row| {
                let member = self.member(row, side);
                self.member(row, side.other()).is_none()
                    && member.is_some_and(|it| {
                        it.size() > 0 && it.hash_of_bytes(it.function()).is_none()
                    })
            })
        };
        self.has_chains()
            && (lacks_code(Side::Before, Verdict::Less) || lacks_code(Side::After, Verdict::More))
    }
}

/// From the weakest to the surest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Likeness,
    LostCall,
    LineTable,
}

/// The names of the functions that are inlined at a sampled site, and the site's period.
type Inlined = (Vec<Arc<str>>, u64);

/// A function, and a weight for each of its instructions.
type Weighed = (Decoded, Vec<f32>);

/// A row, with what is known of its code and its calls once that has been asked for.
struct Party<'a> {
    comparison: &'a Comparison,
    row: &'a Row,
    members: Sides<Option<Member<'a>>>,
    code: Sides<OnceCell<Option<Weighed>>>,
    /// The names of the functions that it calls.
    callees: Sides<OnceCell<Vec<String>>>,
    inlined: Sides<OnceCell<Vec<Inlined>>>,
}

impl<'a> Party<'a> {
    fn new(comparison: &'a Comparison, row: &'a Row) -> Self {
        let members = Sides::new(|side| comparison.member(row, side));
        let (code, callees, inlined) = Default::default();
        Self { comparison, row, members, code, callees, inlined }
    }

    fn gain(&self) -> f64 {
        self.row.change.difference()
    }

    fn is_version_of(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| Stem::of(self.comparison.latest(it.row).name()));
        [self, other].iter().all(|it| it.row.verdict != Verdict::Same)
            && ours.text == theirs.text
            && (ours.is_version || theirs.is_version)
    }

    /// What shows that this function has `callee` inside it on `side`, and not on the other.
    fn takes_in(&self, callee: &Self, side: Side) -> Option<Evidence> {
        let name = callee.members[side.other()]?.name();
        let other = side.other();
        let taken = (self.gain() / callee.gain()).abs();
        if taken < LEAST_TAKEN || self.comparison.code(self.row) == Some(Sameness::Same) {
            return None;
        }
        let inlined = |side| self.share_inlined(name, side) * self.row.change.amounts[side].mean;
        let calls = |side: Side| {
            let name = callee.members[side].map_or(name, Member::name);
            self.callees(side).iter().any(|callee| callee == name)
        };
        if inlined(side) - inlined(other) >= LEAST_TAKEN * callee.gain().abs() {
            return Some(Evidence::LineTable);
        } else if self.members[side].is_none() || calls(side) {
            return None;
        } else if calls(other) {
            return Some(Evidence::LostCall);
        }
        let is_gone = callee.row.change.amounts[side].mean < LEAST_TAKEN * callee.gain().abs();
        (is_gone && taken >= MOSTLY && self.runs_code_of(callee, side))
            .then_some(Evidence::Likeness)
    }

    fn code(&self, side: Side) -> Option<&(Decoded, Vec<f32>)> {
        let decode = || {
            let member = self.members[side]?;
            let decoded = member.decode(member.function())?;
            let heat = decoded.heat(member.view);
            Some((decoded, heat))
        };
        self.code[side].get_or_init(decode).as_ref()
    }

    /// By its code, or without that by the call chains.
    fn callees(&self, side: Side) -> &[String] {
        self.callees[side].get_or_init(|| match (self.code(side), self.members[side]) {
            (Some((Decoded { code, .. }, _)), _) => code
                .operands
                .keys()
                .filter_map(|&index| code.callee(index))
                .map(String::from)
                .collect(),
            (None, Some(Member { view, id })) if view.profile().stacks.has_calls() => {
                let mut outline = Outline::of_symbol(view.tree().clone(), Direction::Callees, id);
                let callees = outline.open(Outline::ROOT).filter_map(|item| outline.frame(item));
                callees.map(|frame| frame.name(view.profile()).into()).collect()
            }
            _ => Vec::new(),
        })
    }

    /// The part of its samples that its line table puts in an inlined function called `name`.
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

    /// Whether what ran in `callee` on the other side runs in this function on `side` alone.
    fn runs_code_of(&self, callee: &Self, side: Side) -> bool {
        let Some((part, heat)) = callee.code(side.other()) else { return false };
        let contains = |side| {
            let whole = self.code(side).map(|(whole, heat)| (&whole.tokens[..], &heat[..]));
            whole.is_some_and(|whole| containment((&part.tokens, heat), whole) >= CONTAINED)
        };
        contains(side) && !contains(side.other())
    }
}

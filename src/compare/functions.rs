//! Compares two functions, instruction by instruction.

use super::alignment::align;
use super::amounts::Scale;
use super::shape::{self, Token};
use super::stem::Stem;
use super::{Change, Compared, Comparison, Row, Sameness, Side, Sides, compilations};
use crate::analysis::{AnalysisOptions, Annotation};
use crate::model::FunctionId;
use crate::query::{View, Weight};
use crate::store::SharedSort;
use crate::work::parallel;

/// How an instruction changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Same,
    Operands,
    Added,
    Removed,
}

/// One row of an alignment: an instruction of one side, or one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AlignedRow {
    pub indices: Sides<Option<usize>>,
    pub edit: Edit,
    /// Whether the row is padding or data, whose edits do not count as changes to the code.
    pub is_filler: bool,
}

impl AlignedRow {
    pub fn is_change(&self) -> bool {
        self.edit != Edit::Same && !self.is_filler
    }
}

/// One side of a pair.
pub struct PairSide {
    /// Its weights are the sum over all `runs`.
    pub annotation: Annotation,
    pub runs: usize,
    /// The number of this side's runs that are left out, because their code differs.
    pub runs_left_out: usize,
    per_period: f64,
    tokens: Vec<Token>,
}

impl PairSide {
    /// One function of one run.
    pub fn new(annotation: Annotation) -> Self {
        let tokens = shape::tokens(&annotation.code, annotation.view.recording());
        Self { annotation, runs: 1, runs_left_out: 0, per_period: 1.0, tokens }
    }

    /// Converts `weight` to an amount per run.
    pub fn amount(&self, weight: Weight) -> f64 {
        weight.period as f64 * self.per_period
    }

    fn meanings(&self) -> impl Iterator<Item = u64> {
        self.tokens.iter().map(|token| if token.is_filler { 0 } else { token.meaning })
    }

    fn fingerprint(&self) -> u64 {
        shape::fingerprint(&self.annotation.code, &self.tokens)
    }

    /// `function` in the row's heaviest run, plus the samples of the same code in the side's other
    /// runs.
    fn of(
        comparison: &Comparison,
        row: &Row,
        side: Side,
        function: FunctionId,
        options: &AnalysisOptions,
    ) -> Option<Self> {
        let mut members = comparison.members(row, side);
        let mut half = Self::new(Annotation::of_function(members.next()?.view, function, options));
        let mut whole = comparison.whole_of(side);
        let plain = AnalysisOptions { lines: false, calls: false, ..options.clone() };
        for member in members {
            let functions = compilations::functions(member).into_iter();
            let mut others = functions
                .map(|(id, _)| Self::new(Annotation::of_function(member.view, id, &plain)));
            match others.find(|other| other.meanings().eq(half.meanings())) {
                Some(other) => {
                    half.annotation.weights.absorb(&other.annotation.weights, &half.annotation.code)
                }
                None => {
                    let left_out = member.view.whole(comparison.relative);
                    half.runs_left_out += 1;
                    whole.period = whole.period.saturating_sub(left_out.period);
                    whole.samples -= left_out.samples;
                }
            }
        }
        half.runs = comparison.runs[side].len() - half.runs_left_out;
        half.annotation.weights.whole = whole;
        half.per_period = match comparison.compared {
            Compared::Amounts => 1.0 / half.runs as f64,
            Compared::Shares => Scale::new(Compared::Shares, whole, None).per_period,
        };
        Some(half)
    }
}

pub struct FunctionPair {
    pub halves: Sides<Option<PairSide>>,
    /// Each instruction of each side occurs once, in order.
    pub steps: Vec<AlignedRow>,
    /// `None` unless both sides have code.
    pub code: Option<Sameness>,
    pub compared: Compared,
    /// The change of the two symbols with all their compilations, if they are from different runs.
    pub change: Option<Change>,
}

impl FunctionPair {
    pub fn new(halves: Sides<Option<PairSide>>) -> Self {
        let with_code =
            halves.as_ref().map(|half| half.as_ref().filter(|it| !it.tokens.is_empty()));
        let code =
            with_code.both().map(|both| Sameness::of(both.map(PairSide::fingerprint).are_equal()));
        Self { steps: steps(with_code), halves, code, compared: Compared::Amounts, change: None }
    }

    /// `functions` is one of the row's [`Comparison::compilations`].
    pub fn of_row(
        comparison: &Comparison,
        row: &Row,
        functions: Sides<Option<FunctionId>>,
        options: &AnalysisOptions,
    ) -> Self {
        let half = |side| PairSide::of(comparison, row, side, functions[side]?, options);
        let (before, after) = parallel::join(|| half(Side::Before), || half(Side::After));
        let change = comparison.has_samples().then_some(row.change);
        Self { compared: comparison.compared, change, ..Self::new(Sides { before, after }) }
    }

    pub fn annotation(&self, side: Side) -> Option<&Annotation> {
        self.halves[side].as_ref().map(|half| &half.annotation)
    }

    /// The function as it is after, or else as it was before.
    pub fn latest(&self) -> &Annotation {
        Sides::new(|side| self.annotation(side)).latest().expect("a pair has a side")
    }

    pub fn weight(&self, side: Side, index: Option<usize>) -> Weight {
        let weight =
            |(annotation, index): (&Annotation, usize)| annotation.weights.instructions[index];
        self.annotation(side).zip(index).map(weight).unwrap_or_default()
    }

    /// The amount per run of the instruction on each side.
    pub fn amounts(&self, indices: Sides<Option<usize>>) -> Sides<f64> {
        Sides::new(|side| {
            let weight = || self.weight(side, indices[side]);
            self.halves[side].as_ref().map_or(0.0, |half| half.amount(weight()))
        })
    }

    /// The indices of the rows whose amounts differ, the largest difference first.
    pub fn steps_by_change(&self) -> Vec<usize> {
        let amounts = self.steps.iter().map(|step| self.amounts(step.indices));
        let sizes = amounts.map(|it| (it.after - it.before).abs()).enumerate();
        let mut sizes = Vec::from_iter(sizes.filter(|&(_, size)| size > 0.0));
        sizes.shared_sort_by(|a, b| b.1.total_cmp(&a.1));
        sizes.into_iter().map(|(step, _)| step).collect()
    }

    /// Whether the two instructions differ in a number or a name, and not in registers alone.
    pub fn differ_in_meaning(&self, indices: Sides<usize>) -> bool {
        !Sides::new(|side| self.halves[side].as_ref().map(|it| it.tokens[indices[side]].meaning))
            .are_equal()
    }

    /// The number of instructions with this `edit`.
    pub fn count(&self, edit: Edit) -> usize {
        self.steps.iter().filter(|step| step.edit == edit && !step.is_filler).count()
    }
}

impl Comparison {
    /// The weight that counts as 100%, summed over the side's runs.
    fn whole_of(&self, side: Side) -> Weight {
        self.runs[side].iter().map(|view| view.whole(self.relative)).sum()
    }
}

fn steps(halves: Sides<Option<&PairSide>>) -> Vec<AlignedRow> {
    let tokens = halves.map(|half| half.map_or(&[][..], |half| &half.tokens));
    let pairs = align(tokens);
    // Two jumps have the same target if the same number of pairs lies before their destinations.
    let code = Vec::from_iter(pairs.iter().filter(|pair| !tokens.after[pair.after].is_filler));
    let leads_alike = |pair: Sides<usize>, halves: Sides<&PairSide>| {
        let targets = |side: Side| {
            let code = &code;
            let destinations = shape::destinations(&halves[side].annotation.code, pair[side]);
            destinations.map(move |to| code.partition_point(|pair| pair[side] < to))
        };
        targets(Side::Before).eq(targets(Side::After))
    };
    let mut steps = Vec::new();
    let mut next = Sides::<usize>::default();
    for pair in pairs.iter().copied().chain([tokens.map(<[Token]>::len)]) {
        for (side, edit) in [(Side::Before, Edit::Removed), (Side::After, Edit::Added)] {
            steps.extend((next[side]..pair[side]).map(|index| AlignedRow {
                indices: Sides::only(side, index),
                edit,
                is_filler: tokens[side][index].is_filler,
            }));
        }
        let paired = Sides::new(|side| tokens[side].get(pair[side])).both();
        if let Some((Sides { before, after }, halves)) = paired.zip(halves.both()) {
            let is_same = before.whole == after.whole && leads_alike(pair, halves);
            let edit = if is_same { Edit::Same } else { Edit::Operands };
            let is_filler = before.is_filler && after.is_filler;
            steps.push(AlignedRow { indices: pair.map(Some), edit, is_filler });
        }
        next = pair.map(|index| index + 1);
    }
    steps
}

/// The other compilations, tiers and clones of a function, in the order in which they were loaded.
pub fn versions(view: &View, function: FunctionId) -> Vec<FunctionId> {
    let profile = view.profile();
    let own = &profile.symbols[profile.functions[function].symbol];
    let stem = Stem::of(&own.name).text;
    let symbols = profile.symbols.iter();
    let related =
        symbols.filter(|(_, it)| it.object == own.object && Stem::of(&it.name).text == stem);
    let mut found: Vec<_> = related.flat_map(|(id, _)| view.functions_of(id)).copied().collect();
    found.retain(|&id| id != function && profile.functions[id].is_resolved());
    found.shared_sort_by_key(|&id| (profile.functions[id].loaded, profile.functions[id].address));
    found
}

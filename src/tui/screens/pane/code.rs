//! What a pane shows: one function, or two that are compared.
//!
//! The pane moves in steps. With one function, a step is an instruction. With two, it is an
//! instruction of one side, or a pair of instructions that were aligned.

use std::ops::Range;

use crate::analysis::{AnalysisOptions, Annotation};
use crate::compare::{Comparison, FunctionPair, PairSide, Side, Sides};

use crate::ingest::FunctionRef;
use crate::isa::Instruction;
use crate::listing::diff::{self, PairLayout};
use crate::listing::{Folds, Layout, Options, Row};
use crate::model::FunctionId;
use crate::tui::prelude::*;

/// A function of one run.
pub type Version = (Arc<View>, FunctionId);

/// The same for code that may have no samples.
type Compiled = (Arc<View>, FunctionRef);

/// What to make a [`Code`] from.
#[derive(Clone)]
pub enum Subject {
    Function(FunctionRef),
    /// A row of a comparison, and which of its pairs of compilations.
    Change(Arc<Comparison>, usize, usize),
    Versions(Box<Sides<Option<Compiled>>>),
}

pub struct Code {
    pub subject: Subject,
    sides: Functions,

    /// For a row of a comparison: the position of this pair of compilations, and the number of
    /// pairs.
    pub nth_pair: (usize, usize),
}

enum Functions {
    /// A single function counts as the "after" side.
    One(Box<Annotation>),
    Two(Box<Pair>),
}

struct Pair {
    functions: FunctionPair,
    /// The steps whose cost changed, the largest change first.
    by_change: Vec<usize>,
    /// The step of each instruction.
    steps: Sides<Vec<usize>>,
}

/// An instruction of one of the functions.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub side: Side,
    pub annotation: &'a Annotation,
    pub index: usize,
}

impl<'a> Spot<'a> {
    pub fn instruction(self) -> &'a Instruction {
        &self.annotation.code.instructions[self.index]
    }
}

impl Subject {
    pub fn of_versions(versions: Sides<Option<Version>>) -> Self {
        let with_code = |(view, id): Version| (view.clone(), view.recording().function_ref(id));
        Self::Versions(versions.map(|side| side.map(with_code)).into())
    }

    /// Decodes and weighs the code. `view` is only needed for a single function.
    pub fn load(self, view: Arc<View>, options: AnalysisOptions) -> Code {
        let one_event = &AnalysisOptions { all_events: false, ..options.clone() };
        let mut nth_pair = (0, 1);
        let functions = match &self {
            Self::Function(function_ref) => {
                return Code::of(Annotation::new(view, function_ref.clone(), options));
            }
            Self::Change(comparison, row, nth) => {
                let row = comparison.row(*row);
                let pairs = comparison.compilations(row);
                nth_pair = (*nth, pairs.len());
                FunctionPair::of_row(comparison, row, pairs[*nth], one_event)
            }
            Self::Versions(versions) => {
                let half = |(view, code): &Compiled| {
                    PairSide::new(Annotation::new(view.clone(), code.clone(), one_event.clone()))
                };
                FunctionPair::new(Sides::as_ref(versions).map(|it| it.as_ref().map(half)))
            }
        };
        let all = 0..functions.steps.len();
        let steps = Sides::new(|side| {
            all.clone().filter(|&it| functions.steps[it].indices[side].is_some()).collect()
        });
        let pair = Pair { by_change: functions.steps_by_change(), steps, functions };
        Code { subject: self, sides: Functions::Two(Box::new(pair)), nth_pair }
    }
}

impl Code {
    pub fn of(annotation: Annotation) -> Self {
        let subject = Subject::Function(annotation.code.function_ref.clone());
        Self { subject, sides: Functions::One(Box::new(annotation)), nth_pair: (0, 1) }
    }

    pub fn pair(&self) -> Option<&FunctionPair> {
        if let Functions::Two(pair) = &self.sides { Some(&pair.functions) } else { None }
    }

    pub fn annotation(&self, side: Side) -> Option<&Annotation> {
        match &self.sides {
            Functions::One(annotation) => (side == Side::After).then_some(annotation),
            Functions::Two(pair) => pair.functions.annotation(side),
        }
    }

    /// The "after" side, unless the function is only on the "before" side.
    pub fn latest_side(&self) -> Side {
        if self.annotation(Side::After).is_some() { Side::After } else { Side::Before }
    }

    pub fn latest(&self) -> &Annotation {
        self.annotation(self.latest_side()).expect("a pair has a side")
    }

    pub fn annotations(&self) -> impl Iterator<Item = (Side, &Annotation)> {
        [Side::After, Side::Before]
            .into_iter()
            .filter_map(|side| Some((side, self.annotation(side)?)))
    }

    pub fn step_count(&self) -> usize {
        self.pair().map_or(self.latest().code.instructions.len(), |pair| pair.steps.len())
    }

    /// The instructions of a step, with that of the "after" side first.
    pub fn spots(&self, step: usize) -> impl Iterator<Item = Spot<'_>> {
        self.annotations().filter_map(move |(side, annotation)| {
            let index = self.pair().map_or(Some(step), |pair| pair.steps[step].indices[side])?;
            Some(Spot { side, annotation, index })
        })
    }

    pub fn step_of(&self, side: Side, index: usize) -> usize {
        if let Functions::Two(pair) = &self.sides { pair.steps[side][index] } else { index }
    }

    /// The steps that have samples, the hottest first. In a comparison, the hottest step is the
    /// one whose cost changed most.
    pub fn by_heat(&self) -> &[usize] {
        let own = &self.latest().weights.by_heat;
        if let Functions::Two(pair) = &self.sides { &pair.by_change } else { own }
    }

    /// The step's percentage of its function. For a pair of instructions, the larger counts.
    pub fn share(&self, step: usize) -> f64 {
        let share = |it: Spot| {
            it.annotation.weights.instructions[it.index].percent_of(it.annotation.weights.function)
        };
        self.spots(step).map(share).fold(0.0, f64::max)
    }

    pub fn folds(&self, options: &Options) -> Folds {
        let of_pair = self.pair().map(|pair| diff::unchanged_cold_code(pair, options));
        of_pair.unwrap_or_else(|| Folds::new(self.latest(), options))
    }
}

/// What the room on screen decides about the layout.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Shape {
    pub lanes: usize,
    /// Whether two functions share one column.
    pub is_merged: bool,
}

/// The rows that a [`Code`] is laid out in.
pub enum Rows {
    One(Layout),
    Two(Box<PairLayout>),
}

impl Rows {
    pub fn len(&self) -> usize {
        match self {
            Self::One(layout) => layout.rows.len(),
            Self::Two(layout) => layout.rows.len(),
        }
    }

    /// The row that shows the step, or the fold that hides it.
    pub fn row_of(&self, step: usize) -> usize {
        match self {
            Self::One(layout) => layout.row_of(step),
            Self::Two(layout) => layout.row_of(step),
        }
    }

    /// The steps that the row is about. Only a fold has more than one.
    pub fn steps(&self, row: usize) -> Option<Range<usize>> {
        let (step, fold) = match self {
            Self::One(layout) => match layout.rows.get(row)? {
                Row::Fold(run) => (run.start, Some(run.clone())),
                other => (other.instruction(), None),
            },
            Self::Two(layout) => layout.rows.get(row).map(|it| (it.step(), it.fold.clone()))?,
        };
        fold.or(Some(step..step + 1))
    }

    /// What kind of row it is. Its numbers are those of instructions, and not of steps.
    pub fn kind(&self, row: usize) -> Option<&Row> {
        match self {
            Self::One(layout) => layout.rows.get(row),
            Self::Two(layout) => layout.shown(row, Side::After).or(layout.shown(row, Side::Before)),
        }
    }

    /// The first of the rows that announce the step: its loop's summary and its source line.
    pub fn first_row_of(&self, step: usize) -> usize {
        let row = self.row_of(step);
        let announces =
            |&row: &usize| matches!(self.kind(row), Some(Row::Loop(..) | Row::Source(_)));
        (0..row).rev().take_while(announces).last().unwrap_or(row)
    }
}

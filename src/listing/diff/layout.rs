//! The rows of two aligned listings. Each side has a layout of its own, with its edges. A row here
//! shows a row of one of those layouts, or of both. A step is one row of the alignment: an
//! instruction of one side, or a pair of instructions.

use std::ops::Range;

use crate::compare::{AlignedRow, Edit, FunctionPair, Side, Sides};
use crate::listing::folds::warm_blocks;
use crate::listing::{Folds, Layout, Options, Row};

#[derive(Clone, Debug)]
pub struct PairRow {
    /// The row in each side's own layout. If a side has nothing here, it is that side's next row.
    pub(super) rows: Sides<usize>,
    /// The step that each side's row is about.
    pub steps: Sides<Option<usize>>,
    /// The steps that the row stands for, if it is a fold.
    pub fold: Option<Range<usize>>,
}

impl PairRow {
    pub fn step(&self) -> usize {
        self.steps.latest().expect("a row has a side")
    }
}

#[derive(Debug, Default)]
pub struct PairLayout {
    pub rows: Vec<PairRow>,
    /// Whether both listings share one column.
    pub is_merged: bool,
    pub(super) layouts: Sides<Layout>,
    row_of: Vec<u32>,
    /// The first row of each side's layout that is not yet listed.
    next: Sides<usize>,
}

/// The runs of steps that did not change and ran on neither side.
pub fn unchanged_cold_code(pair: &FunctionPair, options: &Options) -> Folds {
    let warm = Sides::new(|side| {
        let Some(annotation) = pair.annotation(side) else { return Vec::new() };
        let mut warm = vec![false; annotation.code.instructions.len()];
        warm_blocks(annotation).into_iter().for_each(|block| warm[block].fill(true));
        warm
    });
    let is_warm =
        |step: &AlignedRow, side: Side| step.indices[side].is_some_and(|index| warm[side][index]);
    let is_shown =
        |step: &AlignedRow| step.is_change() || Side::BOTH.iter().any(|&it| is_warm(step, it));
    let shown = pair.steps.iter().enumerate().filter(|(_, step)| is_shown(step));
    let shown: Vec<_> = shown.map(|(at, _)| at..at + 1).collect();
    let parts_pair = |at: usize| {
        Side::BOTH.into_iter().any(|side| {
            let first = pair.steps.get(at).and_then(|step| step.indices[side]?.checked_sub(1));
            first.and_then(|first| pair.annotation(side)?.fusion.at(first)).is_some()
        })
    };
    Folds::between(&shown, pair.steps.len(), parts_pair, options)
}

impl PairLayout {
    /// `folds` count in steps. Each side has at most `lanes` lanes for its edges.
    pub fn new(
        pair: &FunctionPair,
        options: &Options,
        folds: &Folds,
        lanes: usize,
        is_merged: bool,
    ) -> Self {
        let layouts = Sides::new(|side| {
            let Some(annotation) = pair.annotation(side) else { return Layout::default() };
            let runs = folds.folded().filter_map(|run| {
                let mut indices =
                    pair.steps[run.clone()].iter().filter_map(|step| step.indices[side]);
                let first = indices.next()?;
                Some(first..indices.next_back().unwrap_or(first) + 1)
            });
            let all = 0..annotation.code.instructions.len();
            Layout::new(annotation, options, all, &Folds::of(runs, true), lanes)
        });
        let mut layout =
            Self { layouts, is_merged, row_of: vec![0; pair.steps.len()], ..Self::default() };
        let mut open = 0;
        for run in folds.folded() {
            layout.list(&pair.steps, open..run.start);
            let has =
                |side| pair.steps[run.clone()].iter().any(|step| step.indices[side].is_some());
            layout.row_of[run.clone()].fill(layout.rows.len() as u32);
            layout.push(Sides::new(|side| has(side).then_some(run.start)), Some(run.clone()));
            open = run.end;
        }
        layout.list(&pair.steps, open..pair.steps.len());
        layout
    }

    /// Adds the rows of `range`. Side by side, added instructions stand beside those that they replace.
    fn list(&mut self, steps: &[AlignedRow], mut range: Range<usize>) {
        while !range.is_empty() {
            let run_of = |edit: Edit, start: usize| {
                start..(start..range.end).find(|&at| steps[at].edit != edit).unwrap_or(range.end)
            };
            let mut removed = run_of(Edit::Removed, range.start);
            let mut added = if self.is_merged && !removed.is_empty() {
                removed.end..removed.end
            } else {
                run_of(Edit::Added, removed.end)
            };
            if added.end == range.start {
                self.instruction(steps, Sides::new(|_| Some(range.start)));
            }
            range.start = added.end.max(range.start + 1);
            for _ in 0..removed.len().max(added.len()) {
                self.instruction(steps, Sides { before: removed.next(), after: added.next() });
            }
        }
    }

    /// Adds the row of the instructions, and the source, loop and comment rows that belong to them.
    /// Padding may already be listed, as a part of a fold.
    fn instruction(&mut self, all: &[AlignedRow], steps: Sides<Option<usize>>) {
        let own =
            Sides::new(|side| Some(self.layouts[side].row_of(all[steps[side]?].indices[side]?)));
        let is_above = |it: &Self, side: Side| own[side].is_some_and(|own| it.next[side] < own);
        let row = |it: &Self, side: Side| it.layouts[side].rows.get(it.next[side]).cloned();
        while self.push_those(steps, |it, side| {
            is_above(it, side) && matches!(row(it, side), Some(Row::Loop(..)))
        }) {}
        while self.push_those(steps, is_above) {}
        self.push_those(steps, |it, side| own[side] == Some(it.next[side]));
        let here = self.rows.len().saturating_sub(1) as u32;
        steps.iter().flatten().for_each(|&step| self.row_of[step] = here);
        while self.push_those(steps, |it, side| matches!(row(it, side), Some(Row::Comment(..)))) {}
    }

    /// Adds a row with the next row of each side that has a step and is `wanted`. Returns whether it
    /// did.
    fn push_those(
        &mut self,
        steps: Sides<Option<usize>>,
        wanted: impl Fn(&Self, Side) -> bool,
    ) -> bool {
        let steps = Sides::new(|side| if wanted(self, side) { steps[side] } else { None });
        let shares_column = self.is_merged && !self.layouts.after.rows.is_empty();
        let before = self.layouts.before.rows.get(self.next.before);
        let is_code = matches!(before, Some(Row::Instruction(_) | Row::Loop(..)));
        match steps {
            Sides { before: None, after: None } => return false,
            // In one column, removed code shows only its instructions and its loop summaries.
            Sides { after: None, .. } if shares_column && !is_code => self.next.before += 1,
            _ => self.push(steps, None),
        }
        true
    }

    fn push(&mut self, steps: Sides<Option<usize>>, fold: Option<Range<usize>>) {
        self.rows.push(PairRow { rows: self.next, steps, fold });
        self.next = Sides::new(|side| self.next[side] + usize::from(steps[side].is_some()));
    }

    /// The row that shows a step, or the fold that hides it.
    pub fn row_of(&self, step: usize) -> usize {
        self.row_of[step] as usize
    }

    pub fn shown(&self, row: usize, side: Side) -> Option<&Row> {
        let row = self.rows.get(row).filter(|row| row.steps[side].is_some())?;
        Some(&self.layouts[side].rows[row.rows[side]])
    }

    pub fn instruction_in(&self, row: usize, side: Side) -> Option<usize> {
        if let Row::Instruction(index) = *self.shown(row, side)? { Some(index) } else { None }
    }
}

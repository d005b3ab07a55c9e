//! Where the pane's cursor is, how it moves, and the history of its moves. A step is an instruction
//! or, in a comparison, a pair of aligned instructions.

use std::ops::Range;
use std::sync::{Arc, Weak};

use super::Pane;
use super::code::{Code, Rows, Shape, Spot, Subject};
use super::source_panel::SourcePanel;
use crate::compare::Side;
use crate::listing::diff::PairLayout;
use crate::listing::{Folds, Layout, Row};
use crate::model::{EventId, Offset};
use crate::query::Filter;
use crate::tui::cursor::round;

/// Backspace remembers this many moves.
const MAX_HISTORY: usize = 1000;

/// A position to come back to.
#[derive(Clone)]
pub struct Stop {
    /// Code holds its whole snapshot of the recording, which a stop must not keep alive.
    pub code: Weak<Code>,
    pub subject: Subject,
    pub name: String,
    instruction: Option<(Side, Offset)>,
    folds: (Folds, FoldInputs),
    /// How far below the top of the screen the cursor was.
    line: usize,
    pub caller: Option<Arc<Stop>>,
    /// The length of the history when the pane was there.
    pub depth: usize,
}

/// What folds depend on: the event, the filter, whether other events count, and the number of steps.
#[derive(Clone, PartialEq)]
struct FoldInputs(Option<EventId>, Filter, bool, usize);

impl FoldInputs {
    fn of(code: &Code) -> Self {
        let view = &code.latest().view;
        Self(view.event, view.filter.clone(), code.latest().options.all_events, code.step_count())
    }
}

impl Pane {
    /// The step at the cursor, or the one that the row there is about.
    pub(super) fn current_step(&self) -> Option<usize> {
        self.rows.steps(self.cursor.row()).map(|steps| steps.start)
    }

    /// The instruction at the cursor. For a pair, it is that of the "after" side.
    pub(super) fn spot(&self) -> Option<Spot<'_>> {
        self.code.spots(self.current_step()?).next()
    }

    pub(super) fn spot_of(&self, side: Side) -> Option<Spot<'_>> {
        self.code.spots(self.current_step()?).find(|spot| spot.side == side)
    }

    pub(super) fn row_kind(&self) -> Option<&Row> {
        self.rows.kind(self.cursor.row())
    }

    /// The steps from the anchor to the cursor.
    pub(super) fn selection(&self) -> Option<Range<usize>> {
        let anchor = self.anchor?;
        let here = self.rows.steps(self.cursor.row())?;
        Some(anchor.min(here.start)..here.end.max(anchor + 1))
    }

    pub(super) fn here(&self) -> Stop {
        Stop {
            code: Arc::downgrade(&self.code),
            subject: self.code.subject.clone(),
            name: self.code.latest().code.function_ref.label().into(),
            instruction: self.spot().map(|spot| (spot.side, spot.instruction().offset)),
            folds: (self.folds.clone(), FoldInputs::of(&self.code)),
            line: self.cursor.line(),
            caller: self.caller.clone(),
            depth: self.history.len(),
        }
    }

    pub(super) fn remember(&mut self) {
        if self.history.len() == MAX_HISTORY {
            self.history.remove(0);
        }
        self.history.push(self.here());
    }

    /// Puts the cursor on the step, and unfolds it if it is folded.
    pub(super) fn point_at(&mut self, step: usize) {
        if self.folds.reveal(step) {
            self.refold();
        }
        self.cursor.jump(self.rows.first_row_of(step));
        self.cursor.jump(self.rows.row_of(step));
    }

    /// As [`Self::point_at`], but the move can be retraced.
    pub(super) fn go(&mut self, step: usize) {
        let is_on_code = matches!(self.row_kind(), Some(Row::Instruction(_)));
        if self.current_step() != Some(step) || !is_on_code {
            self.remember();
            self.point_at(step);
        }
    }

    /// Goes to the step after or before the cursor's in `order`, or else to the first.
    pub(super) fn step_through(&mut self, order: &[usize], forward: bool) {
        // In a side-by-side comparison, two steps can share a row.
        let mut seen = rustc_hash::FxHashSet::default();
        let is_new = |&step: &usize| {
            let row = self.rows.row_of(step);
            matches!(self.rows.kind(row), Some(Row::Fold(_))) || seen.insert(row)
        };
        let order = Vec::from_iter(order.iter().copied().filter(is_new));
        let here = self.current_step().map(|step| self.rows.row_of(step));
        let current = order.iter().position(|&step| Some(self.rows.row_of(step)) == here);
        if let Some(&next) = order.get(round(current, forward, order.len())) {
            self.go(next);
        }
    }

    /// Shows other code. The cursor goes to `step` once the pane is fitted to its room.
    pub(super) fn show(&mut self, code: Arc<Code>, step: usize) {
        self.folds = code.folds(&self.options);
        self.arrival = Some(step);
        self.set_code(code);
    }

    /// Returns to `stop`, whose code may have been loaded again since.
    pub(super) fn restore(&mut self, stop: &Stop, code: Arc<Code>) {
        let (folds, fold_inputs) = &stop.folds;
        let find =
            |(side, offset)| Some(code.step_of(side, code.annotation(side)?.code.at(offset)?));
        let step = stop.instruction.and_then(find).unwrap_or(0);
        self.caller.clone_from(&stop.caller);
        let is_laid_out =
            self.arrival.is_none() && Arc::ptr_eq(&code, &self.code) && self.rows.len() > 0;
        if is_laid_out && *folds == self.folds {
            return self.cursor.reset(self.rows.len(), self.rows.row_of(step), stop.line);
        } else if *fold_inputs == FoldInputs::of(&code) {
            self.folds.clone_from(folds);
            // A recording that grows may have samples in what was cold.
            let weights = &code.latest().weights;
            for &index in weights.by_heat.iter().chain(weights.in_callees.keys()) {
                self.folds.reveal(code.step_of(code.latest_side(), index));
            }
        } else {
            self.folds = code.folds(&self.options);
        }
        self.set_code(code);
        self.lay_out(step, stop.line);
    }

    /// Shows the same code with other weights or options, and moves nothing that can stay.
    pub(super) fn replace(&mut self, code: Arc<Code>) {
        let is_same_code =
            code.pair().is_none() && Arc::ptr_eq(&code.latest().code, &self.code.latest().code);
        let stop = self.here();
        let kind = self.row_kind().cloned();
        let anchor = self.anchor;
        let source = self.source.take();
        self.restore(&stop, code);
        self.source = source.and_then(|source| source.reweighed(self.code.latest()));
        self.visited.clear();
        if is_same_code {
            self.anchor = anchor;
            // The cursor may be on a row above its instruction's, such as a source line.
            if let Some(row) =
                (0..self.rows.len()).find(|&row| self.rows.kind(row) == kind.as_ref())
            {
                self.cursor.reset(self.rows.len(), row, stop.line);
            }
        }
    }

    fn set_code(&mut self, code: Arc<Code>) {
        if Arc::ptr_eq(&code, &self.code) {
            return;
        }
        self.source =
            self.source.take().and_then(|old| SourcePanel::new(code.latest(), old.focused));
        self.anchor = None;
        self.visited.drain(..self.visited.len().saturating_sub(MAX_HISTORY));
        self.visited.push(std::mem::replace(&mut self.code, code));
    }

    /// Puts the cursor on the step, with the loop around it in view.
    pub(super) fn arrive(&mut self, step: usize) {
        self.folds.reveal(step);
        self.lay_out(step, usize::from(self.cursor.area().height) / 2);
        self.frame_loop();
    }

    /// Scrolls to show as much as fits of the loop around the cursor.
    pub(super) fn frame_loop(&mut self) {
        if let Some(steps) = self.loop_at_cursor() {
            self.cursor
                .frame(self.rows.first_row_of(steps.start)..self.rows.row_of(steps.end - 1) + 1);
        }
    }

    /// The steps of the innermost loop around the cursor.
    pub(super) fn loop_at_cursor(&self) -> Option<Range<usize>> {
        let Spot { side, annotation, index } = self.spot()?;
        let id = annotation.code.loops_around(index).next()?;
        Some(self.steps_of(side, &annotation.code.loops.all[id].extent))
    }

    pub(super) fn steps_of(&self, side: Side, instructions: &Range<usize>) -> Range<usize> {
        self.code.step_of(side, instructions.start)
            ..self.code.step_of(side, instructions.end - 1) + 1
    }

    /// Lays the rows out again, and keeps the cursor where it is on screen.
    pub(super) fn refold(&mut self) {
        self.lay_out(self.current_step().unwrap_or(0), self.cursor.line());
    }

    fn lay_out(&mut self, step: usize, line: usize) {
        let Self { code, options, folds, shape: Shape { lanes, is_merged }, .. } = &*self;
        let lanes = if code.pair().is_some() && !is_merged { lanes / 2 } else { *lanes };
        self.rows = match code.pair() {
            Some(pair) => {
                Rows::Two(PairLayout::new(pair, options, folds, lanes, *is_merged).into())
            }
            None => {
                Rows::One(Layout::new(code.latest(), options, 0..code.step_count(), folds, lanes))
            }
        };
        let row = if step < self.code.step_count() { self.rows.row_of(step) } else { 0 };
        self.cursor.reset(self.rows.len(), row, line);
        self.map_heat(self.heat_strip.len());
    }

    pub(super) fn map_heat(&mut self, cells: usize) {
        let len = self.rows.len();
        let share = |row| match (self.rows.kind(row), self.rows.steps(row)) {
            (Some(Row::Instruction(_)), Some(steps)) => self.code.share(steps.start),
            _ => 0.0,
        };
        let of_cell = |cell: usize| {
            let rows = (cell * len).div_ceil(cells)..((cell + 1) * len).div_ceil(cells);
            let hottest = rows.clone().rev().max_by(|&a, &b| share(a).total_cmp(&share(b)));
            (rows.clone().map(share).sum(), hottest.unwrap_or(rows.start))
        };
        self.heat_strip = (0..cells).map(of_cell).collect();
    }
}

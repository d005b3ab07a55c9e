//! The annotation pane: one function's rows, a cursor in them, and the way that led there.

use std::ops::Range;
use std::sync::Arc;

use super::SourcePanel;
use crate::analysis::Annotation;
use crate::isa::{Register, Role};
use crate::listing::{Folds, Layout, Options, Row};
use crate::model::{Offset, SymbolId};
use crate::query::Weight;
use crate::tui::cursor::{Cursor, round};

/// Backspace remembers this many moves.
const HISTORY: usize = 1000;

pub struct Pane {
    pub annotation: Arc<Annotation>,
    pub layout: Layout,
    pub cursor: Cursor,
    pub folds: Folds,
    /// For each cell of the scroll bar, the weight of its rows and the heaviest of them.
    pub heat_map: Vec<(Weight, usize)>,
    pub source: Option<SourcePanel>,
    /// The last search, and whether it went backward.
    pub search: Option<(String, bool)>,
    pub register: Option<Register>,
    pub inputs: bool,
    /// The instruction at which the selection starts.
    pub anchor: Option<usize>,
    pub history: Vec<Stop>,
    /// The call that was followed into this function.
    pub caller: Option<Arc<Stop>>,
    /// What the layout was made for.
    options: Options,
    lanes: usize,
}

/// A place to come back to.
#[derive(Clone)]
pub struct Stop {
    pub annotation: Arc<Annotation>,
    pub offset: Offset,
    folds: Folds,
    line: usize,
    caller: Option<Arc<Stop>>,
    /// How long the history was there.
    pub depth: usize,
}

/// Where the cursor goes in a function that is opened.
#[derive(Clone, Copy, Debug)]
pub enum Landing {
    Hottest,
    At(Offset),
    /// The heaviest call of that symbol.
    CallOf(SymbolId),
}

impl Landing {
    fn find(self, annotation: &Annotation) -> Option<usize> {
        let functions = &annotation.view.profile().functions;
        let chosen = match self {
            Self::Hottest => None,
            Self::At(offset) => Some(offset),
            Self::CallOf(symbol) => {
                let call = annotation
                    .weights
                    .calls
                    .outgoing
                    .iter()
                    .find(|call| functions[call.callee].symbol == symbol);
                call.map(|call| call.site.offset)
            }
        };
        chosen
            .and_then(|offset| annotation.code.at(offset))
            .or_else(|| annotation.weights.by_heat.first().copied())
    }
}

impl Pane {
    pub fn new(annotation: Arc<Annotation>, options: Options) -> Self {
        Self {
            annotation,
            layout: Layout::default(),
            cursor: Cursor::default(),
            folds: Folds::default(),
            heat_map: Vec::new(),
            source: None,
            search: None,
            register: None,
            inputs: false,
            anchor: None,
            history: Vec::new(),
            caller: None,
            options,
            lanes: 0,
        }
    }

    /// Shows another function.
    pub fn show(&mut self, annotation: Arc<Annotation>, landing: Landing) {
        let index = landing.find(&annotation).unwrap_or(0);
        self.adopt(annotation.clone(), Folds::new(&annotation, &self.options));
        self.folds.reveal(index);
        self.lay_out(index, self.heat_map.len() / 2);
        if index < annotation.code.instructions.len()
            && let Some(id) = annotation.code.loops_around(index).next()
        {
            let extent = &annotation.code.loops.all[id].extent;
            self.cursor
                .frame(self.layout.row_of(extent.start)..self.layout.row_of(extent.end - 1) + 1);
        }
    }

    /// Returns to `stop`, whose annotation may have been made again since.
    pub fn restore(&mut self, stop: &Stop, annotation: Arc<Annotation>) {
        let same = Arc::ptr_eq(&stop.annotation.view, &annotation.view)
            && stop.annotation.other_events.len() == annotation.other_events.len();
        let index = annotation.code.at(stop.offset).unwrap_or(0);
        self.adopt(
            annotation.clone(),
            if same { stop.folds.clone() } else { Folds::new(&annotation, &self.options) },
        );
        self.caller.clone_from(&stop.caller);
        self.lay_out(index, stop.line);
    }

    fn adopt(&mut self, annotation: Arc<Annotation>, folds: Folds) {
        if !Arc::ptr_eq(&annotation, &self.annotation) {
            self.source =
                self.source.take().and_then(|old| SourcePanel::new(&annotation, old.focused));
            self.anchor = None;
        }
        (self.annotation, self.folds) = (annotation, folds);
    }

    /// Adapts to the room and the options, if they have changed.
    pub fn fit(&mut self, width: usize, height: usize, options: Options) {
        let lanes = (width / 10).clamp(2, 16);
        self.cursor.set_height(height);
        if (lanes, options) != (self.lanes, self.options) {
            (self.lanes, self.options) = (lanes, options);
            self.refold();
        }
        if self.heat_map.len() != height {
            self.map_heat(height);
        }
    }

    /// Lays the rows out again, and keeps the cursor where it is on screen.
    pub fn refold(&mut self) {
        self.lay_out(self.instruction().unwrap_or(0), self.cursor.line());
    }

    fn lay_out(&mut self, index: usize, line: usize) {
        let count = self.annotation.code.instructions.len();
        self.layout =
            Layout::new(&self.annotation, &self.options, 0..count, &self.folds, self.lanes);
        self.cursor.reset(
            self.layout.rows.len(),
            if index < count { self.layout.row_of(index) } else { 0 },
            line,
        );
        self.map_heat(self.heat_map.len());
    }

    fn map_heat(&mut self, cells: usize) {
        let rows = &self.layout.rows;
        let weight = |row: usize| match rows[row] {
            Row::Instruction(index) => self.annotation.weights.instructions[index],
            _ => Weight::default(),
        };
        let of_cell = |cell: usize| {
            let range =
                (cell * rows.len()).div_ceil(cells)..((cell + 1) * rows.len()).div_ceil(cells);
            let hottest = range.clone().rev().max_by_key(|&row| weight(row));
            (range.clone().map(weight).sum(), hottest.unwrap_or(range.start))
        };
        self.heat_map = (0..cells).map(of_cell).collect();
    }

    pub fn row(&self) -> Option<&Row> {
        self.layout.rows.get(self.cursor.row())
    }

    /// The instruction at the cursor, or the one that the row there is about.
    pub fn instruction(&self) -> Option<usize> {
        self.row().map(Row::instruction)
    }

    pub fn here(&self) -> Stop {
        Stop {
            annotation: self.annotation.clone(),
            offset: self
                .instruction()
                .map(|index| self.annotation.code.instructions[index].offset)
                .unwrap_or_default(),
            folds: self.folds.clone(),
            line: self.cursor.line(),
            caller: self.caller.clone(),
            depth: self.history.len(),
        }
    }

    pub fn remember(&mut self) {
        if self.history.len() == HISTORY {
            self.history.remove(0);
        }
        self.history.push(self.here());
    }

    /// Puts the cursor on the instruction, out of its fold if it is in one.
    pub fn point_at(&mut self, index: usize) {
        if self.folds.reveal(index) {
            self.refold();
        }
        self.cursor.jump(self.layout.row_of(index));
    }

    /// As [`Self::point_at`], but as a move that can be retraced.
    pub fn go(&mut self, index: usize) {
        if self.row() != Some(&Row::Instruction(index)) {
            self.remember();
            self.point_at(index);
        }
    }

    /// Goes to the instruction after or before the cursor's in `order`, or else to the first, and
    /// returns its position there.
    pub fn step_through(&mut self, order: &[usize], forward: bool) -> Option<usize> {
        let current = order.iter().position(|&index| Some(index) == self.instruction());
        let next = round(current, forward, order.len());
        self.go(*order.get(next)?);
        Some(next)
    }

    /// The head of the loop around the cursor, or of the one around that if the cursor is on its head.
    pub fn enclosing_head(&self) -> Option<usize> {
        let (annotation, index) = (&self.annotation, self.instruction()?);
        let loops = annotation.code.loops_around(index);
        loops.map(|id| annotation.code.loops.all[id].head).find(|&head| head != index)
    }

    /// The instructions between the anchor and the cursor.
    pub fn selection(&self) -> Option<Range<usize>> {
        let (anchor, cursor) = (self.anchor?, self.instruction()?);
        let last = if let Some(Row::Fold(run)) = self.row() { run.end - 1 } else { cursor };
        Some(anchor.min(cursor)..anchor.max(last) + 1)
    }

    /// Marks the next of the registers that the cursor's instruction names, and after the last, none.
    pub fn next_register(&mut self) -> Option<String> {
        let mut named: Vec<(Register, &str)> = Vec::new();
        for (role, piece) in self.annotation.code.instructions[self.instruction()?].text.pieces() {
            if let Role::Register(register) = role
                && named.iter().all(|&(known, _)| known != register)
            {
                named.push((register, piece));
            }
        }
        let marked = named.iter().position(|&(register, _)| Some(register) == self.register);
        let next = named.get(marked.map_or(0, |at| at + 1));
        self.register = next.map(|&(register, _)| register);
        next.map(|&(_, name)| name.to_owned())
    }
}

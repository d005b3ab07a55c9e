//! One function's rows, a cursor in them, and the way that led there. A pane has no keys and draws
//! in whatever room it is given, so a screen may hold several.

use std::ops::Range;
use std::sync::{Arc, Weak};

use ratatui::layout::{self, Constraint, Position, Rect};

use super::source_panel::SourcePanel;
use crate::analysis::Annotation;
use crate::ingest::Routine;
use crate::isa::{Register, Role};
use crate::listing::{Folds, Layout, Options, Row};
use crate::model::{EventId, Offset, SymbolId};
use crate::query::{Filter, Weight};
use crate::tui::cursor::{Cursor, Gesture, round};
use crate::tui::screen::titled;

/// From this width on, the source stands beside the code and not above it.
const WIDE: u16 = 150;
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
    pub titles: Rect,
    /// What the layout was made for.
    pub options: Options,
    lanes: usize,
    /// The instruction that the cursor goes to as soon as the room is known.
    arrival: Option<usize>,
    /// Keeps the annotations of the history, for as long as they are up to date.
    visited: Vec<Arc<Annotation>>,
}

/// A place to come back to.
#[derive(Clone)]
pub struct Stop {
    /// An annotation holds its whole recording, which a stop must not keep from being replaced.
    pub annotation: Weak<Annotation>,
    pub routine: Routine,
    offset: Offset,
    folds: (Folds, Coldness),
    line: usize,
    caller: Option<Arc<Stop>>,
    /// How long the history was there.
    pub depth: usize,
}

/// What a function's folds were made for: the event, the filter, whether the other events count
/// too, and the number of instructions.
#[derive(Clone, PartialEq)]
struct Coldness(Option<EventId>, Filter, bool, usize);

impl Coldness {
    fn of(Annotation { view, options, code, .. }: &Annotation) -> Self {
        Self(view.event, view.filter.clone(), options.all_events, code.instructions.len())
    }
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
            folds: Folds::new(&annotation, &options),
            arrival: Some(Landing::Hottest.find(&annotation).unwrap_or(0)),
            visited: Vec::new(),
            titles: Rect::default(),
            annotation,
            layout: Layout::default(),
            cursor: Cursor::default(),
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
        self.folds = Folds::new(&annotation, &self.options);
        self.adopt(annotation);
        self.land(landing);
    }

    pub fn land(&mut self, landing: Landing) {
        self.arrival = Some(landing.find(&self.annotation).unwrap_or(0));
    }

    /// Returns to `stop`, whose annotation may have been made again since.
    pub fn restore(&mut self, stop: &Stop, annotation: Arc<Annotation>) {
        let (folds, coldness) = &stop.folds;
        let index = annotation.code.at(stop.offset).unwrap_or(0);
        self.caller.clone_from(&stop.caller);
        let is_laid_out = self.arrival.is_none() && Arc::ptr_eq(&annotation, &self.annotation);
        if is_laid_out && *folds == self.folds && !self.layout.rows.is_empty() {
            return self.cursor.reset(self.layout.rows.len(), self.layout.row_of(index), stop.line);
        } else if *coldness != Coldness::of(&annotation) {
            self.folds = Folds::new(&annotation, &self.options);
        } else {
            self.folds.clone_from(folds);
            // A recording that grows may have samples in what was cold.
            let warm = annotation.weights.by_heat.iter().chain(annotation.weights.beneath.keys());
            warm.for_each(|&index| _ = self.folds.reveal(index));
        }
        self.adopt(annotation);
        self.lay_out(index, stop.line);
    }

    /// Shows the same function with other weights or options, and moves nothing that can stay.
    pub fn renew(&mut self, annotation: Arc<Annotation>) {
        let is_same_code = Arc::ptr_eq(&annotation.code, &self.annotation.code);
        let (stop, row, cursor) = (self.here(), self.row().cloned(), self.cursor);
        let (anchor, source) = (self.anchor, self.source.take());
        self.restore(&stop, annotation);
        self.source = source.and_then(|source| source.renewed(&self.annotation));
        self.visited.clear();
        if is_same_code {
            self.anchor = anchor;
            // The cursor may be on a row before its instruction's.
            if let Some(row) = self.layout.rows.iter().position(|it| Some(it) == row.as_ref()) {
                self.cursor.reset(self.layout.rows.len(), row, cursor.line());
            }
        }
    }

    fn adopt(&mut self, annotation: Arc<Annotation>) {
        if Arc::ptr_eq(&annotation, &self.annotation) {
            return;
        }
        self.source = self.source.take().and_then(|old| SourcePanel::new(&annotation, old.focused));
        self.anchor = None;
        self.visited.drain(..self.visited.len().saturating_sub(HISTORY));
        self.visited.push(std::mem::replace(&mut self.annotation, annotation));
    }

    /// Adapts to the room and the options, if they have changed.
    pub fn fit(&mut self, room: Rect, options: Options) {
        let split = |length| [Constraint::Length(length), Constraint::Fill(1)];
        let [beside, own] = match self.source {
            None => [Rect::default(), room],
            Some(_) if room.width >= WIDE => {
                layout::Layout::horizontal(split(room.width / 2)).spacing(1).areas(room)
            }
            Some(_) => layout::Layout::vertical(split(room.height / 2)).areas(room),
        };
        let [titles, body] = titled(own);
        let (lanes, height) = (usize::from(body.width / 10).clamp(2, 16), body.height.into());
        let has_changed = lanes != self.lanes || !Layout::is_alike(&options, &self.options);
        (self.titles, self.lanes, self.options) = (titles, lanes, options);
        self.cursor.fit(body);
        match self.arrival.take() {
            Some(index) => self.arrive(index, height / 2),
            None if has_changed => self.refold(),
            None => {}
        }
        if self.heat_map.len() != height {
            self.map_heat(height);
        }
        if let Some((index, source)) = self.instruction().zip(self.source.as_mut()) {
            source.fit(beside);
            source.follow(&self.annotation, index);
        }
    }

    /// With the instruction's loop in view.
    fn arrive(&mut self, index: usize, line: usize) {
        self.folds.reveal(index);
        self.lay_out(index, line);
        let code = &self.annotation.code;
        if index < code.instructions.len()
            && let Some(id) = code.loops_around(index).next()
        {
            let extent = &code.loops.all[id].extent;
            let first = self.layout.rows.partition_point(|row| row.instruction() < extent.start);
            self.cursor.frame(first..self.layout.row_of(extent.end - 1) + 1);
        }
    }

    /// Returns whether it was a click on the row that the cursor was on.
    pub fn mouse(&mut self, gesture: Gesture, at: Position) -> bool {
        let (body, is_click) = (self.cursor.area(), gesture == Gesture::Click);
        if let Some(source) = self.source.as_mut().filter(|it| it.cursor.area().contains(at)) {
            source.focused |= is_click;
            source.cursor.mouse(gesture, at);
            self.follow_source();
            return false;
        }
        if is_click && body.contains(at) {
            if at.x + 2 >= body.right() && self.cursor.len() > self.heat_map.len() {
                self.cursor.jump(self.heat_map[usize::from(at.y - body.y)].1);
                return false;
            }
            self.source.iter_mut().for_each(|source| source.focused = false);
        }
        self.cursor.mouse(gesture, at)
    }

    /// The source, if that has the keys.
    pub fn focused_source(&mut self) -> Option<&mut SourcePanel> {
        self.source.as_mut().filter(|source| source.focused)
    }

    /// Goes to the code of the line that the source's cursor has moved to.
    pub fn follow_source(&mut self) {
        if let Some(index) = self.source.as_mut().and_then(SourcePanel::lead) {
            self.point_at(index);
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
            let (mut sum, mut hottest) = (Weight::default(), (Weight::default(), range.start));
            for (row, weight) in range.map(|row| (row, weight(row))) {
                sum += weight;
                if weight > hottest.0 {
                    hottest = (weight, row);
                }
            }
            (sum, hottest.1)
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
            annotation: Arc::downgrade(&self.annotation),
            routine: self.annotation.code.routine.clone(),
            offset: self
                .instruction()
                .map(|index| self.annotation.code.instructions[index].offset)
                .unwrap_or_default(),
            folds: (self.folds.clone(), Coldness::of(&self.annotation)),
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
        let row = self.layout.row_of(index);
        // A loop's summary stands above its head.
        let summary =
            self.layout.rows[..row].iter().rev().take_while(|it| matches!(it, Row::Loop(..)));
        self.cursor.jump(row - summary.count());
        self.cursor.jump(row);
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

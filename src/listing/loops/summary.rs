//! A loop in a few words, and the notes on the instructions behind them.

use crate::analysis::{Annotation, InstructionClass, LoopBody, LoopId, Trips};
use crate::listing::{Line, Options, Role, count, model, plural};

/// What one instruction of the kind is called.
pub fn trait_name(kind: InstructionClass) -> &'static str {
    match kind {
        InstructionClass::Vector => "vector",
        InstructionClass::Stack => "stack access",
        InstructionClass::Divide => "divide",
        InstructionClass::Atomic => "atomic",
        InstructionClass::Call => "call",
        InstructionClass::Load => "load",
        InstructionClass::Store => "store",
        InstructionClass::Exit => "exit",
    }
}

/// `14 instructions`, `scalar`, `3 stack`, `1 divide`. What is marked comes first, even if it is none.
pub(super) fn body(body: &LoopBody, marked: Option<InstructionClass>) -> Vec<Line> {
    let words = |kind| match (kind, u64::from(body.count(kind))) {
        (InstructionClass::Vector, 0) => "scalar".into(),
        (InstructionClass::Vector, n) => format!("{} vector ({}-bit)", count(n), body.vector_bits),
        (InstructionClass::Stack, 1) => "1 stack access".into(),
        (InstructionClass::Stack, n) => format!("{} stack accesses", count(n)),
        (_, n) => plural(n, trait_name(kind)),
    };
    // Every loop that ends has one exit.
    let is_news = |&kind: &InstructionClass| match kind {
        InstructionClass::Vector => true,
        InstructionClass::Exit => body.count(kind) > 1,
        _ => body.count(kind) > 0,
    };
    let others =
        InstructionClass::ALL.into_iter().filter(|&kind| Some(kind) != marked).filter(is_news);
    let length = Line::of(Role::Loop, plural(body.instructions.into(), "instruction"));
    let marked = marked.map(|kind| Line::of(Role::Match, words(kind)));
    [length]
        .into_iter()
        .chain(marked)
        .chain(others.map(|it| Line::of(Role::Loop, words(it))))
        .collect()
}

/// The first of `parts`, and as many of the others as fit in `room`.
pub(in crate::listing) fn join(parts: Vec<Line>, room: usize) -> Line {
    let (mut line, last) = (Line::default(), parts.len().saturating_sub(1));
    for (position, part) in parts.into_iter().enumerate() {
        let mark = if position < last { " …".chars().count() } else { 0 };
        if position > 0 && line.width() + " · ".chars().count() + part.width() + mark > room {
            line.push(Role::Faint, " …");
            break;
        }
        line.push(Role::Faint, if position > 0 { " · " } else { "" }).append(part);
    }
    line
}

pub(super) fn brief_trips(trips: Trips) -> String {
    match trips.per_entry() {
        None => "no exit".into(),
        Some(mean) if mean < 100.0 => format!("{mean:.1}"),
        Some(mean) => count(mean.round() as u64),
    }
}

impl Annotation {
    /// How many rows stand above the instruction: none unless it is the head of a loop that has
    /// samples, or of any loop in a function without them.
    pub fn rows_at_head(&self, index: usize) -> usize {
        let weights = &self.weights;
        let shown = |&id: &LoopId| weights.function.is_zero() || !weights.loops[id].is_zero();
        let rows = |id| 1 + self.models.get(&id).map_or(0, |it| self.model_rows(id, it).len());
        self.code.loop_at(index).filter(shown).map_or(0, rows)
    }

    /// One of [`Self::rows_at_head`], for `room` cells.
    pub fn row_at_head(&self, index: usize, nth: usize, options: &Options, room: usize) -> Line {
        let Some(id) = self.code.loop_at(index) else { return Line::default() };
        if let Some(nth) = nth.checked_sub(1) {
            let rows = self.models.get(&id).map(|modelled| self.model_rows(id, modelled));
            return join(rows.and_then(|it| it.into_iter().nth(nth)).unwrap_or_default(), room);
        }
        let trips = self.trips(id).map(|trips| match trips.per_entry() {
            Some(_) => format!("{} trips per entry", brief_trips(trips)),
            None => format!("no exit in {} seen", plural(trips.seen, "trip")),
        });
        let mut parts = body(&self.code.bodies[id], options.marked);
        parts.splice(2..2, trips.map(|trips| Line::of(Role::Number, trips)));
        join(parts, room)
    }

    /// The count to mark after `marked`: the next that the loop around `index` has or, outside any
    /// loop, that one of the function's has.
    pub fn next_mark(
        &self,
        marked: Option<InstructionClass>,
        index: Option<usize>,
    ) -> Option<InstructionClass> {
        let here = index.and_then(|index| self.code.loops_around(index).next());
        let bodies = || self.code.bodies.iter().filter(|&(id, _)| here.is_none_or(|it| it == id));
        let passed = InstructionClass::ALL
            .iter()
            .position(|&kind| Some(kind) == marked)
            .map_or(0, |at| at + 1);
        InstructionClass::ALL
            .into_iter()
            .skip(passed)
            .find(|&kind| bodies().any(|it| it.1.count(kind) > 0))
    }

    pub fn trips(&self, id: LoopId) -> Option<Trips> {
        Trips::of(&self.code, self.weights.edge_counts()?, id)
    }

    /// Whether the instruction is behind the count that is marked, and what the model says of it.
    pub(in crate::listing) fn loop_notes(
        &self,
        index: usize,
        options: &Options,
    ) -> [(Role, Option<String>); 2] {
        let marked = options.marked.filter(|&kind| self.code.is_counted(index, kind));
        let id = self.code.loops_around(index).next();
        let found = id.and_then(|id| self.models.get(&id)?.as_ref().ok());
        let (role, note) =
            found.and_then(|it| model::note(it, self.code.instructions[index].offset)).unzip();
        [
            (Role::Match, marked.map(|kind| format!("◂ {}", trait_name(kind)))),
            (role.unwrap_or(Role::Faint), note),
        ]
    }
}

//! The summary of a loop, such as `14 instructions`, and the notes on the instructions that it
//! counts.

use crate::analysis::{Annotation, InstructionClass, LoopBody, LoopId, Trips};
use crate::listing::{Line, Options, Role, count, model, plural};

/// What one instruction of the kind is called.
pub fn class_name(kind: InstructionClass) -> &'static str {
    match kind {
        InstructionClass::Vector => "vector",
        InstructionClass::Stack => "stack access",
        InstructionClass::Divide => "divide",
        InstructionClass::Atomic => "atomic",
        InstructionClass::Barrier => "barrier",
        InstructionClass::Call => "call",
        InstructionClass::Load => "load",
        InstructionClass::Store => "store",
        InstructionClass::Exit => "exit",
    }
}

/// The counts of a loop, such as `14 instructions` and `1 divide`. The marked count comes first, even
/// if it is zero.
pub(super) fn body(body: &LoopBody, marked: Option<InstructionClass>) -> Vec<Line> {
    let words = |kind| match (kind, u64::from(body.count(kind))) {
        (InstructionClass::Vector, 0) => "scalar".into(),
        (InstructionClass::Vector, n) => format!("{} vector ({}-bit)", count(n), body.vector_bits),
        (InstructionClass::Stack, 1) => "1 stack access".into(),
        (InstructionClass::Stack, n) => format!("{} stack accesses", count(n)),
        (_, n) => plural(n, class_name(kind)),
    };
    // One exit is not worth a mention, since every loop that ends has one.
    let is_notable = |&kind: &InstructionClass| match kind {
        InstructionClass::Vector => true,
        InstructionClass::Exit => body.count(kind) > 1,
        _ => body.count(kind) > 0,
    };
    let others =
        InstructionClass::ALL.into_iter().filter(|&kind| Some(kind) != marked).filter(is_notable);
    let length = Line::of(Role::Loop, plural(body.instructions.into(), "instruction"));
    let marked = marked.map(|kind| Line::of(Role::Match, words(kind)));
    let others = others.map(|kind| Line::of(Role::Loop, words(kind)));
    [length].into_iter().chain(marked).chain(others).collect()
}

/// Joins the first of `parts` with as many of the others as fit in `room` cells.
pub(in crate::listing) fn join(parts: Vec<Line>, room: usize) -> Line {
    let mut line = Line::default();
    let last = parts.len().saturating_sub(1);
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
    /// The number of summary rows above the instruction. Only the head of a sampled loop has any or, in
    /// a function without samples, the head of any loop.
    pub fn rows_at_head(&self, index: usize) -> usize {
        let weights = &self.weights;
        let shown = |&id: &LoopId| weights.function.is_zero() || !weights.loops[id].is_zero();
        let rows = |id| 1 + self.model_rows(id, &Options::default()).len();
        self.code.loop_at(index).filter(shown).map_or(0, rows)
    }

    /// One of [`Self::rows_at_head`], for `room` cells.
    pub fn row_at_head(&self, index: usize, nth: usize, options: &Options, room: usize) -> Line {
        let Some(id) = self.code.loop_at(index) else { return Line::default() };
        if let Some(nth) = nth.checked_sub(1) {
            let rows = self.model_rows(id, options);
            return join(rows.into_iter().nth(nth).unwrap_or_default(), room);
        }
        let trips = self.trips(id).map(|trips| match trips.per_entry() {
            Some(_) => format!("{} trips per entry", brief_trips(trips)),
            None => format!("no exit in {} seen", plural(trips.seen, "trip")),
        });
        let mut parts = body(&self.code.bodies[id], options.marked);
        parts.splice(2..2, trips.map(|trips| Line::of(Role::Number, trips)));
        join(parts, room)
    }

    /// The next kind of instruction to mark after `marked`. Only kinds in the loop around `index` count
    /// or, outside any loop, the kinds in any loop of the function.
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

    /// Two notes on the instruction: whether it is of the marked kind, and what the model says of it.
    pub fn loop_notes(&self, index: usize, options: &Options) -> [(Role, Option<String>); 2] {
        let marked = options.marked.filter(|&kind| self.code.is_counted(index, kind));
        let id = self.code.loops_around(index).next();
        let found = id.and_then(|id| self.models.get(&id)?.as_ref().ok());
        let (role, note) =
            found.and_then(|it| model::note(it, self.code.instructions[index].offset)).unzip();
        let marked = marked.map(|kind| format!("◂ {}", class_name(kind)));
        [(Role::Match, marked), (role.unwrap_or(Role::Faint), note)]
    }
}

//! The lines that join jumps to their targets.

use std::ops::Range;

use smallvec::SmallVec;

use super::lanes::{self, Claim};
use super::{Line, Role};

/// The line that joins a jump to its target, or to all the targets of a jump table.
#[derive(Clone, Debug, Default)]
pub struct Wire {
    /// The rows that control comes from and goes to, sorted. An end above the listing is in row -1, and
    /// an end below it is in the row after the last.
    pub sources: SmallVec<[isize; 1]>,
    pub targets: SmallVec<[isize; 1]>,

    pub heat: u64,
}

impl Wire {
    pub fn top(&self) -> isize {
        self.sources.first().min(self.targets.first()).copied().unwrap_or(0)
    }

    pub fn bottom(&self) -> isize {
        self.sources.last().max(self.targets.last()).copied().unwrap_or(0)
    }
}

#[derive(Debug, Default)]
pub struct Gutter {
    /// The lanes, from the one next to the code outwards.
    lanes: Vec<Lane>,
    wires: Vec<Wire>,
    /// Whether some jumps have no lane. One extra lane is then reserved for the jumps at the
    /// cursor.
    pub is_crowded: bool,
}

#[derive(Debug)]
struct Lane {
    /// The indices of the wires in this lane, from top to bottom.
    wires: Vec<usize>,
    /// The first and the last row of each of those wires.
    extents: Vec<(i32, i32)>,
}

const UP: u8 = 1;
const DOWN: u8 = 2;
const LEFT: u8 = 4;
const RIGHT: u8 = 8;
const GLYPHS: [char; 16] =
    [' ', '│', '│', '│', '─', '┘', '┐', '┤', '─', '└', '┌', '├', '─', '┴', '┬', '┼'];

/// Between the lanes and the labels lie two cells for arrow heads.
const TAIL: usize = 2;

impl Gutter {
    pub fn new(wires: Vec<Wire>, limit: usize) -> Self {
        let claim = |wire: &Wire| Claim {
            rows: (wire.top() + 1) as usize..=(wire.bottom() + 1) as usize,
            heat: wire.heat,
        };
        let placed = lanes::assign(&wires.iter().map(claim).collect::<Vec<_>>(), limit);
        let is_crowded = placed.iter().map(Vec::len).sum::<usize>() < wires.len();
        let extent = |&wire: &usize| (wires[wire].top() as i32, wires[wire].bottom() as i32);
        let lane = |own: Vec<usize>| Lane { extents: own.iter().map(extent).collect(), wires: own };
        Self { lanes: placed.into_iter().map(lane).collect(), wires, is_crowded }
    }

    pub fn width(&self) -> usize {
        self.lanes.len() + usize::from(self.is_crowded) + TAIL
    }

    /// The wire of each lane that passes `row`, from the code outwards.
    fn passing(&self, row: isize) -> impl Iterator<Item = Option<&Wire>> {
        self.lanes.iter().map(move |lane| {
            let at = lane.extents.partition_point(|&(_, bottom)| (bottom as isize) < row);
            let &(top, _) = lane.extents.get(at)?;
            (top as isize <= row).then(|| &self.wires[lane.wires[at]])
        })
    }

    /// The wire of the jump in `row`, if that jump has a lane.
    pub fn leaving(&self, row: isize) -> Option<&Wire> {
        self.passing(row).flatten().find(|wire| wire.sources.contains(&row))
    }

    /// The sources outside `visible` of the wires that end in `row`.
    pub fn far_sources(&self, row: isize, visible: &Range<isize>) -> Vec<isize> {
        let arriving =
            self.passing(row).flatten().filter(|wire| wire.targets.binary_search(&row).is_ok());
        let sources = arriving.flat_map(|wire| &wire.sources).copied();
        sources.filter(|source| !visible.contains(source)).collect()
    }

    /// The cells of one row or, if `is_above`, of an extra row between it and the row above.
    pub fn cells(&self, row: isize, is_above: bool, highlight: &Highlight) -> Line {
        let width = self.width();
        let mut cells = Strokes { cells: vec![(0, Role::ColdEdge); width], has_arrow: false };
        let passes = |wire: &&Wire| self.is_crowded && (wire.top()..=wire.bottom()).contains(&row);
        let spare = highlight.spare.as_ref().filter(passes).map(|wire| (wire, Role::ActiveEdge));
        let wires = self.passing(row).map(|wire| wire.map(|wire| (wire, highlight.role(wire))));
        for (column, wire) in (0..width - TAIL).rev().zip(wires.chain([spare])) {
            let Some((wire, role)) = wire else { continue };
            let up = if row > wire.top() { UP } else { 0 };
            let down = if row < wire.bottom() { DOWN } else { 0 };
            cells.add(column, if is_above { up } else { up | down }, role);
            let is_target = !is_above && wire.targets.binary_search(&row).is_ok();
            if is_target || !is_above && wire.sources.binary_search(&row).is_ok() {
                cells.add(column, RIGHT, role);
                (column + 1..width).for_each(|column| cells.add(column, LEFT | RIGHT, role));
            }
            cells.has_arrow |= is_target;
        }
        cells.into_line()
    }
}

/// The edges at the cursor, which stand out.
#[derive(Default)]
pub struct Highlight {
    /// The cursor's row, and whether the edges leave that row or arrive at it.
    pub at: Option<(isize, bool)>,
    /// The edges that have no lane of their own. They are drawn outermost.
    pub spare: Option<Wire>,
}

impl Highlight {
    fn role(&self, wire: &Wire) -> Role {
        match self.at {
            Some((row, true)) if wire.sources.binary_search(&row).is_ok() => Role::ActiveEdge,
            Some((row, false)) if wire.targets.binary_search(&row).is_ok() => Role::ActiveEdge,
            _ if wire.heat == 0 => Role::ColdEdge,
            _ => Role::Edge,
        }
    }
}

/// For each cell of a row, the directions in which lines leave it, and its role.
struct Strokes {
    cells: Vec<(u8, Role)>,
    has_arrow: bool,
}

impl Strokes {
    fn add(&mut self, column: usize, directions: u8, role: Role) {
        let cell = &mut self.cells[column];
        cell.0 |= directions;
        if cell.1 != Role::ActiveEdge && role != Role::ColdEdge {
            cell.1 = role;
        }
    }

    fn into_line(self) -> Line {
        let mut line = Line::default();
        for (column, &(directions, role)) in self.cells.iter().enumerate() {
            let is_arrow = self.has_arrow && column + 1 == self.cells.len();
            let glyph = if is_arrow { '→' } else { GLYPHS[usize::from(directions)] };
            line.push(role, glyph.encode_utf8(&mut [0; 4]));
        }
        line
    }
}

//! The lines that join jumps to their targets.

use std::ops::Range;

use smallvec::SmallVec;

use super::lanes::{self, Claim};
use super::{Line, Role};

/// What is drawn in one lane: a jump and its targets, of which a jump table has many.
#[derive(Clone, Debug, Default)]
pub struct Wire {
    /// The rows that control comes from and goes to, sorted. A row outside the listing stands for
    /// a place beyond its end: -1 above, and the number of rows below.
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
    /// From the code outwards, each from top to bottom.
    lanes: Vec<Lane>,
    wires: Vec<Wire>,
    /// Whether some jumps have no lane. One more is then kept for the jumps at the cursor.
    pub is_crowded: bool,
}

#[derive(Debug)]
struct Lane {
    /// The indices of its wires.
    wires: Vec<usize>,
    /// The first and the last row of each.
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
            lane.extents
                .get(at)
                .filter(|&&(top, _)| top as isize <= row)
                .map(|_| &self.wires[lane.wires[at]])
        })
    }

    /// The wire that the jump in `row` has a lane for.
    pub fn leaving(&self, row: isize) -> Option<&Wire> {
        self.passing(row).flatten().find(|wire| wire.sources.contains(&row))
    }

    /// The sources outside `visible` of the wires that end in `row`.
    pub fn far_sources(&self, row: isize, visible: &Range<isize>) -> Vec<isize> {
        let arriving =
            self.passing(row).flatten().filter(|wire| wire.targets.binary_search(&row).is_ok());
        arriving
            .flat_map(|wire| &wire.sources)
            .copied()
            .filter(|source| !visible.contains(source))
            .collect()
    }

    /// The wires that pass `row`, each with its column and its role. `spare` is drawn outermost.
    fn drawn<'a>(
        &'a self,
        row: isize,
        spare: Option<&'a Wire>,
        is_active: impl Fn(&Wire) -> bool,
    ) -> impl Iterator<Item = (usize, &'a Wire, Role)> {
        let with_role = move |wire: &'a Wire| match wire.heat {
            _ if is_active(wire) => (wire, Role::ActiveEdge),
            0 => (wire, Role::ColdEdge),
            _ => (wire, Role::Edge),
        };
        let spare =
            spare.filter(|wire| self.is_crowded && (wire.top()..=wire.bottom()).contains(&row));
        let wires = self.passing(row).map(move |wire| wire.map(&with_role));
        let wires = wires.chain([spare.map(|wire| (wire, Role::ActiveEdge))]);
        let columns = (0..self.width() - TAIL).rev();
        columns.zip(wires).filter_map(|(column, wire)| wire.map(|it| (column, it.0, it.1)))
    }

    /// The cells of one row. `spare` and the wires that `is_active` accepts stand out.
    pub fn cells(
        &self,
        row: isize,
        spare: Option<&Wire>,
        is_active: impl Fn(&Wire) -> bool,
    ) -> Line {
        let mut cells = Strokes::new(self.width());
        for (column, wire, role) in self.drawn(row, spare, is_active) {
            let up = if row > wire.top() { UP } else { 0 };
            let down = if row < wire.bottom() { DOWN } else { 0 };
            cells.add(column, up | down, role);
            let is_target = wire.targets.binary_search(&row).is_ok();
            if is_target || wire.sources.binary_search(&row).is_ok() {
                cells.add(column, RIGHT, role);
                (column + 1..self.width()).for_each(|column| cells.add(column, LEFT | RIGHT, role));
            }
            cells.has_arrow |= is_target;
        }
        cells.into_line()
    }

    /// The cells of an extra row between `row` and the row above it.
    pub fn cells_above(
        &self,
        row: isize,
        spare: Option<&Wire>,
        is_active: impl Fn(&Wire) -> bool,
    ) -> Line {
        let mut cells = Strokes::new(self.width());
        for (column, _, role) in self.drawn(row, spare, is_active).filter(|it| row > it.1.top()) {
            cells.add(column, UP | DOWN, role);
        }
        cells.into_line()
    }
}

/// For each cell of a row, the directions in which lines leave it, and its role.
struct Strokes {
    cells: Vec<(u8, Role)>,
    has_arrow: bool,
}

impl Strokes {
    fn new(width: usize) -> Self {
        Self { cells: vec![(0, Role::ColdEdge); width], has_arrow: false }
    }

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

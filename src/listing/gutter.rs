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
    /// The row of an instruction that is fused with the jump, and whether that is certain.
    pub fused: Option<(isize, bool)>,
    pub heat: u64,
}

impl Wire {
    pub fn top(&self) -> isize {
        let firsts =
            [self.sources.first(), self.targets.first(), self.fused.as_ref().map(|f| &f.0)];
        firsts.into_iter().flatten().copied().min().unwrap_or(0)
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

/// How a row takes part in a fused pair, and whether the pair is certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fused {
    First(bool),
    Second(bool),
}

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

    /// The cells of one row. Wires that `is_active` accepts stand out, and so does `spare`, which is
    /// drawn outermost.
    pub fn cells(
        &self,
        row: isize,
        fused: Option<Fused>,
        spare: Option<&Wire>,
        is_active: impl Fn(&Wire) -> bool,
    ) -> Line {
        let width = self.width();
        let mut cells = Cells {
            bits: vec![0; width],
            ranks: vec![Role::ColdEdge; width],
            arrow: false,
            joined: false,
        };
        let spare =
            spare.filter(|wire| self.is_crowded && (wire.top()..=wire.bottom()).contains(&row));
        let wires = self.passing(row).map(|wire| wire.map(|wire| (wire, is_active(wire))));
        for (lane, wire) in wires.chain([spare.map(|wire| (wire, true))]).enumerate() {
            if let Some((wire, active)) = wire {
                cells.draw(width - TAIL - 1 - lane, row, wire, active);
            }
        }
        cells.into_line(fused)
    }
}

struct Cells {
    bits: Vec<u8>,
    ranks: Vec<Role>,
    arrow: bool,
    /// Whether a wire joins this row to the other half of its fused pair.
    joined: bool,
}

impl Cells {
    fn draw(&mut self, column: usize, row: isize, wire: &Wire, active: bool) {
        let role = match (active, wire.heat) {
            (true, _) => Role::ActiveEdge,
            (_, 0) => Role::ColdEdge,
            _ => Role::Edge,
        };
        let vertical =
            if row > wire.top() { UP } else { 0 } | if row < wire.bottom() { DOWN } else { 0 };
        self.add(column, vertical, role);
        let is_target = wire.targets.binary_search(&row).is_ok();
        let is_source = wire.sources.binary_search(&row).is_ok();
        let is_fused = wire.fused.is_some_and(|(first, _)| first == row);
        if is_target || is_source || is_fused {
            self.add(column, RIGHT, role);
            (column + 1..self.bits.len()).for_each(|column| self.add(column, LEFT | RIGHT, role));
        }
        self.arrow |= is_target;
        self.joined |= is_fused || is_source && wire.fused.is_some();
    }

    fn add(&mut self, column: usize, bits: u8, role: Role) {
        self.bits[column] |= bits;
        if self.ranks[column] != Role::ActiveEdge && role != Role::ColdEdge {
            self.ranks[column] = role;
        }
    }

    fn into_line(mut self, fused: Option<Fused>) -> Line {
        let tail = self.bits.len() - TAIL;
        // A pair that is on no wire gets a bracket of its own.
        if let Some(half) = fused.filter(|_| !self.joined) {
            self.bits[tail] |= RIGHT | if matches!(half, Fused::First(_)) { DOWN } else { UP };
            self.bits[tail + 1] |= LEFT | RIGHT;
        }
        let doubtful = matches!(fused, Some(Fused::First(false) | Fused::Second(false)));
        let mut line = Line::default();
        for (column, (&bits, &role)) in self.bits.iter().zip(&self.ranks).enumerate() {
            let glyph = match GLYPHS[usize::from(bits)] {
                _ if self.arrow && column == tail + 1 => '→',
                '─' if doubtful && column >= tail => '╌',
                glyph => glyph,
            };
            let in_pair = fused.is_some() && column >= tail && role != Role::ActiveEdge;
            line.push(if in_pair { Role::Fused } else { role }, glyph.encode_utf8(&mut [0; 4]));
        }
        line
    }
}

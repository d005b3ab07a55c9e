//! Two listings side by side or, on a narrow terminal, in one column.

mod moving;
mod opening;
mod showing;

use std::sync::Arc;

use ratatui::layout::{Constraint, Layout, Position, Rect};

pub use self::opening::{compare_versions, open};

use self::moving::PairMove;
use self::opening::Subject;
use self::showing::PairShow;
use crate::compare::{FunctionPair, Side, Sides};
use crate::isa::Register;
use crate::listing::diff::{self, PairLayout, PairPainter, PairViewport};
use crate::listing::{Folds, Line, Options, Role};
use crate::tui::canvas::Canvas;
use crate::tui::cursor::{Cursor, Gesture, Motion};
use crate::tui::keys::Section;
use crate::tui::screen::{Renewal, Screen, titled};
use crate::tui::shared::{Basis, Shared};

pub const KEYS: &[Section] = &[PairMove::ALL, PairShow::ALL];

/// From so many columns on, two listings have room beside each other.
const WIDE: u16 = 130;
/// A listing has a lane for its edges for every so many cells.
const CELLS_A_LANE: usize = 12;

const SIGNS: [(&str, &str); 4] = [
    ("+", "an instruction that was added"),
    ("-", "an instruction that was removed"),
    ("~", "an instruction with other operands, addresses aside"),
    ("⋯", "folded code, which did not change and has no samples"),
];

struct PairScreen {
    subject: Subject,
    /// Which of how many pairs of compilations it is.
    position: (usize, usize),
    pair: Arc<FunctionPair>,
    /// The steps whose amounts differ, the largest difference first.
    by_change: Vec<usize>,
    folds: Folds,
    layout: PairLayout,
    /// What the layout was made for: the options, whether it is merged, and its lanes.
    laid_out: Option<(Options, bool, usize)>,
    /// What the user chose in place of what suits the terminal.
    is_merged: Option<bool>,
    cursor: Cursor,
    /// The step for the cursor once there is a layout.
    wanted: Option<usize>,
    /// The steps that the cursor has jumped from.
    history: Vec<usize>,
    search: Option<(String, bool)>,
    register: Option<Register>,
    areas: [Rect; 2],
}

impl PairScreen {
    /// Starts on the largest change in cost, or else on the first change of the code.
    fn new(
        subject: Subject,
        position: (usize, usize),
        pair: FunctionPair,
        options: &Options,
    ) -> Self {
        let by_change = pair.steps_by_change();
        let first_change = || pair.steps.iter().position(|step| step.is_change());
        Self {
            wanted: by_change.first().copied().or_else(first_change),
            folds: diff::unchanged_cold_code(&pair, options),
            pair: Arc::new(pair),
            subject,
            position,
            by_change,
            layout: PairLayout::default(),
            laid_out: None,
            is_merged: None,
            cursor: Cursor::default(),
            history: Vec::new(),
            search: None,
            register: None,
            areas: Default::default(),
        }
    }

    fn step_at_cursor(&self) -> Option<usize> {
        self.layout.rows.get(self.cursor.row()).map(|row| row.step())
    }

    /// The instructions in the row at the cursor.
    fn instructions(&self) -> Sides<Option<usize>> {
        Sides::new(|side| self.layout.instruction_in(self.cursor.row(), side))
    }

    fn go(&mut self, step: usize) {
        self.history.extend(self.step_at_cursor().filter(|&here| here != step));
        self.land(step);
    }

    fn land(&mut self, step: usize) {
        if self.folds.reveal(step) {
            self.laid_out = None;
        }
        self.wanted = Some(step);
    }

    fn painter<'a>(&'a self, options: &'a Options) -> PairPainter<'a> {
        let has_bar = self.cursor.visible().len() < self.cursor.len();
        let viewport = PairViewport {
            cursor: Some(self.cursor.row()),
            register: self.register,
            visible: Some(self.cursor.visible()),
            width: Some(usize::from(self.cursor.area().width).saturating_sub(has_bar.into())),
        };
        PairPainter::new(&self.pair, &self.layout, options, &viewport)
    }

    /// Shows the same functions, decoded anew.
    fn replace(&mut self, new: Self) {
        let here =
            self.step_at_cursor().map(|step| self.pair.steps[step].indices).unwrap_or_default();
        let side = if here.after.is_some() { Side::After } else { Side::Before };
        let wanted = here[side].and_then(|index| new.pair.step_of(side, index));
        let Self { is_merged, cursor, register, .. } = *self;
        *self = Self { wanted, is_merged, cursor, register, search: self.search.take(), ..new };
    }
}

impl Screen for PairScreen {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn fit(&mut self, room: Rect, shared: &Shared) {
        let (options, is_merged) =
            (shared.settings.options, self.is_merged.unwrap_or(room.width < WIDE));
        let captions = Constraint::Length((1 + u16::from(is_merged)).min(room.height / 2));
        let [captions, rest] = Layout::vertical([captions, Constraint::Fill(1)]).areas(room);
        let [titles, body] = titled(rest);
        self.areas = [captions, titles];
        self.cursor.fit(body);
        let lanes = usize::from(room.width) / CELLS_A_LANE / (2 - usize::from(is_merged));
        if self.laid_out.replace((options, is_merged, lanes)) != self.laid_out {
            let here = self.step_at_cursor();
            self.layout = PairLayout::new(&self.pair, &options, &self.folds, lanes, is_merged);
            let line = here.map_or(usize::from(body.height) / 2, |_| self.cursor.line());
            let row = here.or(self.wanted).map_or(0, |step| self.layout.row_of(step));
            self.cursor.reset(self.layout.rows.len(), row, line);
        }
        if let Some(step) = self.wanted.take() {
            self.cursor.jump(self.layout.row_of(step));
        }
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let (painter, [captions, titles]) = (self.painter(&shared.settings.options), self.areas);
        painter
            .captions()
            .into_iter()
            .zip(captions.rows())
            .for_each(|(line, row)| canvas.line(row, line));
        canvas.line(titles, painter.titles());
        canvas.list(self.cursor, true, |row| painter.line(row));
        if self.pair.steps.is_empty() {
            canvas.paragraphs(self.cursor.area(), self.pair.latest().explain_absence());
        }
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.cursor.step(motion);
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        if self.cursor.mouse(gesture, at) {
            self.follow(shared);
        }
    }

    fn title(&self, _: &Shared, _: usize) -> Line {
        Line::of(Role::Plain, " ").append(diff::pair_title(&self.pair)).clone()
    }

    fn status(&self, shared: &Shared) -> Line {
        let mut line = Line::of(Role::Plain, diff::describe_edits(&self.pair));
        if let (nth, count @ 2..) = self.position {
            line.push(Role::Faint, format!(" · pair {} of {count}, ", nth + 1));
            line.push(Role::Key, shared.key(PairMove::NextCompilation))
                .push(Role::Faint, " for the next");
        }
        line
    }

    fn signs(&self) -> &'static [(&'static str, &'static str)] {
        &SIGNS
    }

    fn renew(&self, next: &Basis, shared: &Shared) -> Option<Renewal> {
        let (subject, analysis, options) =
            (self.subject.clone(), next.analysis.clone(), shared.settings.options);
        let work = move |_: &_| subject.screen(&analysis, &options);
        (next.analysis != shared.settings.analysis).then(|| Renewal::new(work, Self::replace))
    }
}

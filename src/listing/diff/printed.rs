//! Two listings as they are printed, with no cursor.

use std::ops::Range;

use super::{PairLayout, PairPainter, unchanged_cold_code};
use crate::compare::FunctionPair;
use crate::listing::printed::{ROWS_PER_CHUNK, STANDARD_LANES};
use crate::listing::{Line, Options, Viewport};
use crate::work::parallel;

impl FunctionPair {
    /// Gives `visit` the captions, the column titles and the rows of `steps`. The listings stand
    /// side by side if there is a `width`, and otherwise in one column.
    pub fn excerpt<E>(
        &self,
        options: &Options,
        steps: Range<usize>,
        width: Option<usize>,
        mut visit: impl FnMut(Line) -> Result<(), E>,
    ) -> Result<(), E> {
        let options = &options.printed();
        let lanes = width.map_or(STANDARD_LANES, |width| width / 24);
        let is_whole = steps.len() == self.steps.len();
        let folds = if is_whole { unchanged_cold_code(self, options) } else { Default::default() };
        let layout = PairLayout::new(self, options, &folds, lanes, width.is_none());
        let painter =
            PairPainter::new(self, &layout, options, &Viewport { width, ..Viewport::default() });
        let rows = Vec::from_iter(
            (0..layout.rows.len()).filter(|&row| steps.contains(&layout.rows[row].step())),
        );
        let titles = (!rows.is_empty()).then(|| painter.titles());
        painter.captions().into_iter().chain(titles).try_for_each(&mut visit)?;
        let visit_all = |lines: Vec<Line>| lines.into_iter().try_for_each(&mut visit);
        parallel::chunks_in_order(
            rows.len(),
            ROWS_PER_CHUNK,
            |at| painter.line(rows[at]),
            visit_all,
        )
    }
}

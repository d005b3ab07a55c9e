//! Two listings for a reader who has no keys to press.

use super::{PairLayout, PairPainter, PairViewport, unchanged_cold_code};
use crate::compare::FunctionPair;
use crate::listing::printed::{STANDARD_LANES, visit_rows};
use crate::listing::{Line, Options};

impl FunctionPair {
    /// Gives `visit` the captions, the column titles and the rows: side by side in `width` cells,
    /// or without that in one column.
    pub fn excerpt<E>(
        &self,
        options: &Options,
        width: Option<usize>,
        mut visit: impl FnMut(Line) -> Result<(), E>,
    ) -> Result<(), E> {
        let options = &options.printed();
        let lanes = width.map_or(STANDARD_LANES, |width| width / 24);
        let layout = PairLayout::new(
            self,
            options,
            &unchanged_cold_code(self, options),
            lanes,
            width.is_none(),
        );
        let painter = PairPainter::new(
            self,
            &layout,
            options,
            &PairViewport { width, ..PairViewport::default() },
        );
        let titles = (!layout.rows.is_empty()).then(|| painter.titles());
        painter.captions().into_iter().chain(titles).try_for_each(&mut visit)?;
        visit_rows(layout.rows.len(), |row| painter.line(row), visit)
    }
}

//! Samples by source line, and by inlined function.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Cell, Column, Columns, Line, Options, Role, Viewport};
use crate::analysis::Annotation;
use crate::analysis::{SourcePosition, Sources, Weights, in_callees};
use crate::query::Weight;
use crate::store::SharedSort;
use crate::words::base_name;

/// This many lines without code are shown before and after each line with code.
const CONTEXT: u32 = 3;

/// The lines that a function was made from: its own file first, then the others by weight.
#[derive(Debug, Default)]
pub struct SourceView {
    pub rows: Vec<SourceRow>,
    row_of: FxHashMap<SourcePosition, usize>,
    has_inlining: bool,
    has_calls: bool,
    peak: Weight,
}

enum Kind {
    Own,
    WithInlined,
    Callees,
    Bar,
    Number,
    Text,
}

#[derive(Clone, Debug)]
pub enum SourceRow {
    File(Arc<str>),
    Line(SourcePosition, Cost),
    Gap,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub own: Weight,
    /// The line's own time, and that of the code that was inlined there.
    pub total: Weight,
    /// The time in the functions that the line calls.
    pub callees: Weight,
    /// Whether its callees may have more, since call chains skip the function.
    pub has_uncounted_callees: bool,
    /// The line's heaviest instruction, if it has any.
    pub hottest: Option<usize>,
}

impl Cost {
    fn add(&mut self, all: &Weights, index: usize, is_own: bool) {
        let weights = &all.instructions;
        self.total += weights[index];
        self.has_uncounted_callees |= all.uncounted.contains_key(&index);
        if is_own {
            self.own += weights[index];
        }
        let rank = |index: usize| (weights[index], all.in_callees.get(&index));
        if self.hottest.is_none_or(|hottest| rank(hottest) < rank(index)) {
            self.hottest = Some(index);
        }
    }
}

/// Sums the cost of each key. `keys_of` gives the keys of an instruction's frames, the innermost first.
/// A key that several of those frames have is counted once.
fn charge<K: Ord + Hash + Clone>(
    annotation: &Annotation,
    keys_of: impl Fn(usize) -> Vec<K>,
) -> BTreeMap<K, Cost> {
    let mut costs = BTreeMap::<K, Cost>::new();
    for index in 0..annotation.code.instructions.len() {
        let keys = keys_of(index);
        for (depth, key) in
            keys.iter().enumerate().filter(|&(depth, key)| !keys[..depth].contains(key))
        {
            costs.entry(key.clone()).or_default().add(&annotation.weights, index, depth == 0);
        }
    }
    let at = |offset| annotation.code.at(offset).map(&keys_of).unwrap_or_default();
    for (key, weight) in in_callees(&annotation.weights.calls, at) {
        costs.entry(key).or_default().callees = weight;
    }
    costs
}

impl SourceView {
    pub fn new(annotation: &Annotation, sources: &Sources) -> Self {
        let places =
            |index| sources.frames(index).iter().map(|frame| sources.place(frame)).collect();
        let costs: Vec<_> = charge(annotation, places).into_iter().collect();
        let own_file = (0..annotation.code.instructions.len())
            .find_map(|index| Some(&sources.frames(index).last()?.file));
        let mut files: Vec<_> = costs.chunk_by(|a, b| a.0.file == b.0.file).collect();
        files.shared_sort_by_key(|lines| {
            let weight: Weight = lines.iter().map(|(_, cost)| cost.own).sum();
            Reverse((Some(&lines[0].0.file) == own_file, weight))
        });
        let mut view = Self {
            has_inlining: costs.iter().any(|(_, cost)| cost.own != cost.total),
            has_calls: costs
                .iter()
                .any(|(_, cost)| !cost.callees.is_zero() || cost.has_uncounted_callees),
            peak: costs.iter().map(|(_, cost)| cost.total).max().unwrap_or_default(),
            ..Self::default()
        };
        files.into_iter().for_each(|lines| view.add_file(sources, lines));
        view
    }

    fn add_file(&mut self, sources: &Sources, lines: &[(SourcePosition, Cost)]) {
        let file = &lines[0].0.file;
        let mut shown: BTreeMap<SourcePosition, Cost> = lines.iter().cloned().collect();
        let nearby = lines
            .iter()
            .flat_map(|(at, _)| at.line.saturating_sub(CONTEXT)..=at.line.saturating_add(CONTEXT));
        // A single hidden line is shown, since the mark for a gap would take a row too.
        let lone =
            lines.windows(2).filter(|pair| pair[1].0.line - pair[0].0.line == 2 * CONTEXT + 2);
        for line in nearby.chain(lone.map(|pair| pair[0].0.line + CONTEXT + 1)) {
            let has_code = lines.binary_search_by_key(&line, |(place, _)| place.line).is_ok();
            if !has_code && sources.text(file, line).is_some() {
                let place = SourcePosition { file: file.clone(), line, column: None };
                shown.insert(place, Cost::default());
            }
        }
        self.rows.push(SourceRow::File(file.clone()));
        let mut previous = None;
        for (place, cost) in shown {
            let skips =
                previous.replace(place.line).is_some_and(|previous| place.line - previous > 1);
            if skips && sources.text(file, place.line).is_some() {
                self.rows.push(SourceRow::Gap);
            }
            self.row_of.insert(place.clone(), self.rows.len());
            self.rows.push(SourceRow::Line(place, cost));
        }
    }

    /// The rows of the instruction's own line and of those that it was inlined at.
    pub fn rows_of(&self, annotation: &Annotation, index: usize) -> Vec<usize> {
        let Some(sources) = &annotation.sources else { return Vec::new() };
        let places = sources.frames(index).iter().map(|frame| sources.place(frame));
        places.filter_map(|place| self.row_of.get(&place).copied()).collect()
    }

    /// The rows that have samples of their own, the hottest first. If the function has no samples of
    /// its own, the rows are ranked by the time in their callees.
    pub fn by_heat(&self) -> Vec<usize> {
        let cost = |row: usize| match self.rows[row] {
            SourceRow::Line(_, cost) if self.peak.is_zero() => cost.callees,
            SourceRow::Line(_, cost) => cost.own,
            _ => Weight::default(),
        };
        let mut rows: Vec<_> = (0..self.rows.len()).filter(|&row| !cost(row).is_zero()).collect();
        rows.shared_sort_by_key(|&row| Reverse(cost(row)));
        rows
    }

    /// The row of `line` in the file that the row `from` is in, or else the nearest after it.
    pub fn row_near(&self, from: usize, line: u32) -> Option<usize> {
        let starts_file = |&row: &usize| matches!(self.rows[row], SourceRow::File(_));
        let first = (0..=from.min(self.rows.len().checked_sub(1)?)).rfind(starts_file)? + 1;
        let rows = (first..self.rows.len()).take_while(|row| !starts_file(row));
        let distance = |row: usize| match &self.rows[row] {
            SourceRow::Line(place, _) => Some((place.line < line, place.line.abs_diff(line), row)),
            _ => None,
        };
        rows.filter_map(distance).min().map(|(.., row)| row)
    }

    fn columns(&self, annotation: &Annotation, options: &Options, file: &str) -> Columns<Kind> {
        let whole = annotation.view.name_of_whole(annotation.options.relative);
        let callees = format!("callees, % {whole}");
        Columns::new([
            Some(Column::right(Kind::Own, format!("% {}", annotation.name_of_base(options)), 8)),
            self.has_inlining.then(|| Column::right(Kind::WithInlined, "+inlined", 9).priority(2)),
            Some(Column::bar(Kind::Bar, 2).priority(1)),
            self.has_calls.then(|| Column::right(Kind::Callees, &callees, callees.len() + 1)),
            Some(Column::right(Kind::Number, "Line", 6)),
            Some(Column::last(Kind::Text, base_name(file), 30).sorted(true)),
        ])
    }

    /// The titles of the columns, and the lines of the rows in view.
    pub fn paint(
        &self,
        annotation: &Annotation,
        options: &Options,
        view: Viewport,
    ) -> (Line, Vec<Line>) {
        let rows = &self.rows[view.visible.unwrap_or_default()];
        let file = match rows.iter().find(|row| !matches!(row, SourceRow::Gap)) {
            Some(SourceRow::Line(place, _)) => &place.file,
            _ => "",
        };
        let columns = self.columns(annotation, options, file);
        let line = |row: &SourceRow| match row {
            SourceRow::File(path) => Line::of(Role::Title, format!(" {path}")),
            _ => columns.row(view.width, |kind, _| self.cell(annotation, options, row, kind)),
        };
        (columns.titles(view.width), rows.iter().map(line).collect())
    }

    fn cell(
        &self,
        annotation: &Annotation,
        options: &Options,
        row: &SourceRow,
        kind: &Kind,
    ) -> Cell<'_> {
        let SourceRow::Line(place, cost) = row else {
            return Cell::of(Role::Faint, if let Kind::Number = kind { "⋯" } else { "" });
        };
        let weights = &annotation.weights;
        let share_of = |weight| weights.share(weight, options);
        let share = |it: Weight| if it.is_zero() { Cell::EMPTY } else { Cell::share(share_of(it)) };
        match kind {
            Kind::Own => share(cost.own),
            Kind::WithInlined => share(cost.total),
            Kind::Bar => Cell::bar(share_of(cost.total), cost.total.percent_of(self.peak), 2),
            Kind::Callees if cost.callees.is_zero() && !cost.has_uncounted_callees => Cell::EMPTY,
            Kind::Callees => {
                let share = cost.callees.percent_by(options.measure, weights.whole);
                let sign = if cost.has_uncounted_callees { ">= " } else { "" };
                Cell::of(Role::Name, format!("{sign}{share:.2}"))
            }
            Kind::Number => {
                let column = place.column.map(|column| format!(":{column}")).unwrap_or_default();
                Cell::of(Role::Faint, format!("{}{column}", place.line))
            }
            Kind::Text => {
                let text = annotation.sources.as_ref().and_then(|sources| sources.snippet(place));
                let role = if cost.hottest.is_some() { Role::Plain } else { Role::Faint };
                Cell::of(role, text.unwrap_or_default())
            }
        }
    }
}

/// The function itself and each function inlined into it, the heaviest first.
pub fn inlined_functions(annotation: &Annotation) -> Vec<(Arc<str>, Cost)> {
    let Some(sources) = &annotation.sources else { return Vec::new() };
    let own: Arc<str> = annotation.code.function_ref.name.as_str().into();
    let names = |index| {
        let inlined = sources.frames(index).split_last().map_or(&[][..], |(_, inlined)| inlined);
        inlined.iter().filter_map(|frame| frame.function.clone()).chain([own.clone()]).collect()
    };
    let mut functions: Vec<_> = charge(annotation, names).into_iter().collect();
    functions.shared_sort_by_key(|(name, cost)| Reverse((cost.total, *name == own, cost.own)));
    functions
}

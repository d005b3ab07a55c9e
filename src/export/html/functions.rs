//! The annotated functions of a page, linked to one another.

use std::fmt::Write as _;
use std::ops::Range;

use super::{Page, PageRow, Spans};
use crate::analysis::Annotation;
use crate::listing::{
    Cells, Folds, Heat, Layout, Line, Offsets, Options, Painter, Role, Row, Viewport, plural,
};
use crate::model::{FunctionId, Offset, SymbolId};
use crate::work::parallel;

const LANES: usize = 12;
const CASES_LINKED: usize = 32;

/// A function whose hot code has more rows than this keeps only its hottest instructions.
const MAX_HOT_ROWS: usize = 5000;
const HOTTEST_KEPT: usize = 400;

/// How much of a function's code is on the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The cold code is left out.
    Hot,
    /// The cold code is there, in closed folds.
    Whole,
}

/// An annotation, and its rows with the cold code folded.
struct Function {
    annotation: Annotation,
    folds: Folds,
    folded: Layout,
}

/// The functions on a page. With the prefix `f`, the HTML id of function N, counted from 1, is `fN`.
/// The ids of its instructions are `fN-OFFSET`, and those of its loops `fN-loop-OFFSET`.
pub struct Functions {
    prefix: String,
    all: Vec<Function>,
    options: Options,
}

impl Functions {
    pub fn new(prefix: &str, annotations: Vec<Annotation>, options: Options) -> Self {
        let options = Options { offsets: Offsets::All, fold: true, marked: None, ..options };
        let mut functions = Self { prefix: prefix.into(), all: Vec::new(), options };
        functions.extend(annotations);
        functions
    }

    pub fn extend(&mut self, annotations: Vec<Annotation>) {
        let options = self.options;
        let fold = |annotation: &Annotation| {
            let mut folds = Folds::new(annotation, &options);
            let mut folded = lay_out(annotation, &options, &folds);
            if folded.rows.len() > MAX_HOT_ROWS {
                folds = Folds::of_hottest(annotation, HOTTEST_KEPT);
                folded = lay_out(annotation, &options, &folds);
            }
            (folds, folded)
        };
        let layouts = parallel::map(&annotations, fold);
        let all = annotations.into_iter().zip(layouts);
        let all = all.map(|(annotation, (folds, folded))| Function { annotation, folds, folded });
        self.all.extend(all);
    }

    pub fn annotations(&self) -> impl ExactSizeIterator<Item = &Annotation> {
        self.all.iter().map(|function| &function.annotation)
    }

    pub fn truncate(&mut self, len: usize) {
        self.all.truncate(len);
    }

    fn position(&self, function: FunctionId) -> Option<usize> {
        self.annotations().position(|it| it.code.function_ref.function == Some(function))
    }

    /// Where a link to the symbol's first function leads.
    pub fn symbol(&self, symbol: SymbolId) -> Option<String> {
        let is_it = |it: &Annotation| {
            let functions = &it.view.profile().functions;
            it.code.function_ref.function.is_some_and(|id| functions[id].symbol == symbol)
        };
        self.annotations().position(is_it).map(|nth| self.hottest(nth))
    }

    /// Where a link to `function` leads, if it is on the page.
    pub fn function(&self, function: FunctionId) -> Option<String> {
        let is_it = |it: &Annotation| it.code.function_ref.function == Some(function);
        self.annotations().position(is_it).map(|nth| self.hottest(nth))
    }

    /// Where a link to function `nth` leads: to its hottest instruction, as Enter does on the screen.
    pub fn hottest(&self, nth: usize) -> String {
        let hottest = self.all[nth].annotation.weights.by_heat.first();
        hottest.and_then(|&index| self.id_if_shown(nth, index)).unwrap_or_else(|| self.own_id(nth))
    }

    /// Where a call or a jump to `offset` in `function` leads.
    fn destination(&self, function: FunctionId, offset: Offset) -> Option<String> {
        let nth = self.position(function)?;
        let inside = if offset.0 > 0 { self.all[nth].annotation.code.at(offset) } else { None };
        Some(inside.and_then(|it| self.id_if_shown(nth, it)).unwrap_or_else(|| self.hottest(nth)))
    }

    /// Where a link to the loop at `head` leads. That is not where its back edge leads, so that a
    /// browser's Back button undoes one step at a time.
    pub fn loop_at(&self, function: FunctionId, head: Offset) -> Option<String> {
        let nth = self.position(function)?;
        let Function { annotation, folded, .. } = &self.all[nth];
        let has_summary = |index: usize| {
            let above = folded.row_of(index).checked_sub(1).map(|row| &folded.rows[..=row]);
            let above = above.into_iter().flatten().rev();
            above
                .take_while(|row| row.instruction() == index)
                .any(|row| matches!(row, Row::Loop(..)))
        };
        match annotation.code.at(head) {
            Some(index) if has_summary(index) => Some(self.loop_id(nth, index)),
            _ => self.destination(function, head),
        }
    }

    fn own_id(&self, nth: usize) -> String {
        format!("{}{}", self.prefix, nth + 1)
    }

    fn id(&self, nth: usize, index: usize) -> String {
        let offset = self.all[nth].annotation.code.instructions[index].offset;
        format!("{}{}-{:x}", self.prefix, nth + 1, offset.0)
    }

    fn loop_id(&self, nth: usize, head: usize) -> String {
        let offset = self.all[nth].annotation.code.instructions[head].offset;
        format!("{}-loop-{:x}", self.own_id(nth), offset.0)
    }

    fn id_if_shown(&self, nth: usize, index: usize) -> Option<String> {
        let folded = &self.all[nth].folded;
        (folded.rows[folded.row_of(index)] == Row::Instruction(index)).then(|| self.id(nth, index))
    }

    /// The number of rows that function `nth` has at least.
    pub fn rows(&self, nth: usize, detail: Detail) -> usize {
        match detail {
            Detail::Hot => self.all[nth].folded.rows.len(),
            Detail::Whole => self.all[nth].annotation.code.instructions.len(),
        }
    }

    pub fn has_cold_code(&self, nth: usize) -> bool {
        self.cold_runs(nth).next().is_some()
    }

    fn cold_runs(&self, nth: usize) -> impl Iterator<Item = &Range<usize>> {
        let Function { annotation, folded, .. } = &self.all[nth];
        let is_padding = |index: usize| annotation.code.instructions[index].is_padding();
        folded.rows.iter().filter_map(move |row| match row {
            Row::Fold(run) if !run.clone().all(is_padding) => Some(run),
            _ => None,
        })
    }

    /// Function `nth` under its `title`. `notes` is markup to put above its rows, and `listed` gives
    /// the HTML id of a symbol's row.
    pub fn page(
        &self,
        nth: usize,
        detail: Detail,
        (title, notes): (&Line, &str),
        listed: &dyn Fn(SymbolId) -> Option<String>,
    ) -> Page {
        let Function { annotation, folds, folded } = &self.all[nth];
        let mut page = Page::new("");
        if annotation.code.instructions.is_empty() {
            let rows =
                annotation.explain_absence().into_iter().map(|it| PageRow::new(it).to_string());
            page.function(&self.own_id(nth), title, notes, "", &String::from_iter(rows));
            return page;
        }
        let is_whole = detail == Detail::Whole;
        let unfolded = is_whole.then(|| lay_out(annotation, &self.options, &folds.opened()));
        let layout = unfolded.as_ref().unwrap_or(folded);
        let painter = Painter::new(annotation, layout, &self.options, Viewport::default());
        let mut cold = is_whole.then(|| self.cold_runs(nth)).into_iter().flatten().peekable();
        let mut markup = String::new();
        let mut open = None::<&Range<usize>>;
        for (row, kind) in layout.rows.iter().enumerate() {
            if open.take_if(|run| !run.contains(&kind.instruction())).is_some() {
                markup += "</details>";
            }
            if let Some(run) = cold.next_if(|run| run.contains(&kind.instruction())) {
                let rows = plural(run.len() as u64, "cold row");
                markup += &format!("<details><summary>{rows}</summary>");
                open = Some(run);
            }
            let cells = painter.cells(row);
            let row = match *kind {
                Row::Instruction(index) => self.instruction(nth, index, cells, layout, listed),
                Row::Fold(ref run) => {
                    PageRow::new(cells.join(None)).anchored(self.id(nth, run.start))
                }
                Row::Loop(head, 0) => {
                    PageRow::new(cells.join(None)).anchored(self.loop_id(nth, head))
                }
                _ => PageRow::new(cells.join(None)),
            };
            _ = write!(markup, "{row}");
        }
        markup += open.map_or("", |_| "</details>");
        page.function(&self.own_id(nth), title, notes, Spans(&painter.titles()), &markup);
        page
    }

    fn instruction(
        &self,
        nth: usize,
        index: usize,
        cells: Cells,
        layout: &Layout,
        listed: &dyn Fn(SymbolId) -> Option<String>,
    ) -> PageRow {
        let Annotation { code, weights, view, .. } = &self.all[nth].annotation;
        let local = |to: usize| self.id(nth, layout.rows[layout.row_of(to)].instruction());
        let label = |index: usize| code.label(code.instructions[index].offset, &self.options);
        let (mut line, spans) = cells.join_with_spans(None);
        let elsewhere = code.destination(index).and_then(|(function_ref, offset)| {
            let function = function_ref.function?;
            self.destination(function, offset)
                .or_else(|| listed(view.profile().functions[function].symbol))
        });
        let to = code.local_destination(index).map(local).or(elsewhere);
        let is_direct = code.instructions[index].target.is_some();
        let mut links = Vec::from_iter(if is_direct { spans.target } else { spans.remark }.zip(to));
        if !code.instructions[index].table.is_empty() {
            line.push(Role::Faint, "  to");
            for edge in code.graph.edges[code.graph.outgoing(index)].iter().take(CASES_LINKED) {
                links.push((line.space(1).spans().count(), local(edge.to)));
                line.push(Role::Label, label(edge.to));
            }
            if code.graph.outgoing(index).len() > CASES_LINKED {
                line.push(Role::Faint, " …");
            }
        }
        let heat = Heat::of(weights.instructions[index].percent_of(weights.function));
        let row = PageRow::new(line).anchored(self.id(nth, index)).heated(heat);
        let row =
            spans.label.into_iter().fold(row, |row, span| row.permalink(span, self.id(nth, index)));
        links.into_iter().fold(row, |row, (span, to)| row.link_span(span, to))
    }
}

fn lay_out(annotation: &Annotation, options: &Options, folds: &Folds) -> Layout {
    Layout::new(annotation, options, 0..annotation.code.instructions.len(), folds, LANES)
}

//! The annotated functions of a page, linked to one another.

use std::ops::Range;

use super::{Page, PageRow};
use crate::analysis::Annotation;
use crate::listing::{
    Cells, Folds, Heat, Layout, Line, Offsets, Options, Painter, Role, Row, Viewport, plural,
};
use crate::model::{FunctionId, Offset, SymbolId};

const LANES: usize = 12;
const CASES_LINKED: usize = 32;

/// An annotation, and its rows with the cold code folded.
struct Function {
    annotation: Annotation,
    folded: Layout,
}

/// The functions on a page. The HTML id of function N, counted from 1, is `fN`, and the ids of its
/// instructions are `fN-OFFSET`.
pub struct Functions {
    all: Vec<Function>,
    options: Options,
}

impl Functions {
    pub fn new(annotations: Vec<Annotation>, options: Options) -> Self {
        let options = Options { offsets: Offsets::All, fold: true, marked: None, ..options };
        let function = |annotation: Annotation| {
            let folds = Folds::new(&annotation, &options);
            Function { folded: lay_out(&annotation, &options, &folds), annotation }
        };
        Self { all: annotations.into_iter().map(function).collect(), options }
    }

    pub fn annotations(&self) -> impl ExactSizeIterator<Item = &Annotation> {
        self.all.iter().map(|function| &function.annotation)
    }

    pub fn truncate(&mut self, len: usize) {
        self.all.truncate(len);
    }

    /// The HTML id of the symbol's first function.
    pub fn symbol(&self, symbol: SymbolId) -> Option<String> {
        let is_it = |it: &Annotation| {
            let functions = &it.view.profile().functions;
            it.code.routine.function.is_some_and(|id| functions[id].symbol == symbol)
        };
        self.annotations().position(is_it).map(|nth| format!("f{}", nth + 1))
    }

    /// The HTML id of the instruction at `offset`, or of its function if that instruction is cold.
    pub fn anchor(&self, function: FunctionId, offset: Offset) -> Option<String> {
        let nth = self.annotations().position(|it| it.code.routine.function == Some(function))?;
        let Function { annotation, folded } = &self.all[nth];
        let is_shown =
            |&index: &usize| folded.rows[folded.row_of(index)] == Row::Instruction(index);
        Some(match annotation.code.at(offset).filter(is_shown) {
            Some(index) => self.id(nth, index),
            None => format!("f{}", nth + 1),
        })
    }

    fn id(&self, nth: usize, index: usize) -> String {
        format!("f{}-{:x}", nth + 1, self.all[nth].annotation.code.instructions[index].offset.0)
    }

    pub fn has_cold_code(&self, nth: usize) -> bool {
        self.cold_runs(nth).next().is_some()
    }

    fn cold_runs(&self, nth: usize) -> impl Iterator<Item = &Range<usize>> {
        let Function { annotation, folded } = &self.all[nth];
        let is_padding = |index: usize| annotation.code.instructions[index].is_padding();
        folded.rows.iter().filter_map(move |row| match row {
            Row::Fold(run) if !run.clone().all(is_padding) => Some(run),
            _ => None,
        })
    }

    /// Function `nth` under its heading. With `whole`, its cold code is included but folded, and
    /// otherwise it is left out. `listed` gives the HTML id of a symbol's row.
    pub fn page(
        &self,
        nth: usize,
        whole: bool,
        listed: &dyn Fn(SymbolId) -> Option<String>,
    ) -> Page {
        let Function { annotation, folded } = &self.all[nth];
        let mut page = Page::new("");
        page.heading(&format!("f{}", nth + 1), &annotation.title());
        if annotation.code.instructions.is_empty() {
            page.code(&Line::default(), annotation.explain_absence().into_iter().map(PageRow::new));
            return page;
        }
        for problem in annotation.problems() {
            page.paragraph(&Line::of(Role::Warning, problem.to_string()));
        }
        let unfolded = whole.then(|| lay_out(annotation, &self.options, &Folds::default()));
        let layout = unfolded.as_ref().unwrap_or(folded);
        let painter = Painter::new(annotation, layout, &self.options, Viewport::default());
        let mut cold = whole.then(|| self.cold_runs(nth)).into_iter().flatten().peekable();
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
                _ => PageRow::new(cells.join(None)),
            };
            markup += &row.to_string();
        }
        markup += open.map_or("", |_| "</details>");
        page.block("code", &painter.titles(), [markup]);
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
        let elsewhere = code.destination(index).and_then(|(routine, offset)| {
            let function = routine.function?;
            self.anchor(function, offset)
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
        let row = spans.label.into_iter().fold(row, PageRow::permalink);
        links.into_iter().fold(row, |row, (span, to)| row.link_span(span, to))
    }
}

fn lay_out(annotation: &Annotation, options: &Options, folds: &Folds) -> Layout {
    Layout::new(annotation, options, 0..annotation.code.instructions.len(), folds, LANES)
}

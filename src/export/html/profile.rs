//! The page of one recording: what goes on it, and in which order.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::flame::Flame;
use super::{
    About, BUDGET, COVERED, Detail, Functions, ListRow, MAX_FUNCTIONS, MAX_ROWS_BY_NAME,
    MIN_ROW_SIZE, Page, Spans, paragraph,
};
use crate::analysis::{AnalysisOptions, Annotation};
use crate::listing::{
    self, Branching, CompilationList, Line, LoopList, MIN_WARNING_SHARE, Options, Report,
    ReportOptions, Role, percent, plural,
};
use crate::model::{Diagnostic, FunctionId, SymbolId};
use crate::query::{View, Weight};
use crate::store::SharedSort;
use crate::work::parallel;

const SYMBOLS_LISTED: usize = 200;
const LOOPS_LISTED: usize = 50;
const COMPILATIONS_LISTED: usize = 100;
const WARNINGS_LISTED: usize = 10;
/// A longer row of a list has its name shortened.
const LIST_WIDTH: usize = 200;
/// The bytes that are reserved for the paragraphs that say what was left out.
const RESERVE: usize = 4000;

/// What the page shows first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Focus {
    Symbols,
    /// The list of loops comes first, and the functions are in the order of their loops.
    Loops,
    Compilations,
    /// The hot functions come first.
    Code,
    /// These functions come first, and no other code is on the page.
    Functions(Vec<FunctionId>),
}

pub struct Contents {
    /// The name of the recording.
    pub name: String,
    pub report: ReportOptions,
    pub analysis: AnalysisOptions,
    /// Source text is on the page only if `options.source` is set.
    pub options: Options,
    pub focus: Focus,
}

struct Parts<'a> {
    view: &'a Arc<View>,
    contents: &'a Contents,
    report: Report,
    loops: LoopList,
    compilations: CompilationList,
    functions: Functions,
    /// How many functions were wanted, before any limit.
    wanted: usize,
}

/// The markup of the flame graph, and the sentence that says what it leaves out.
type FlameMarkup = (String, String);

pub fn profile(view: &Arc<View>, contents: &Contents) -> Page {
    let analysis = AnalysisOptions { lines: true, calls: true, ..contents.analysis.clone() };
    let list_loops = || {
        let every_event = AnalysisOptions { all_events: true, ..analysis.clone() };
        let mut loops = LoopList::new(view.clone(), &every_event, &contents.report);
        while loops.rows.len() <= LOOPS_LISTED && loops.grow() {}
        loops
    };
    let (loops, (report, compilations, mut flame)) = parallel::join(list_loops, || {
        let ReportOptions { relative, limit, .. } = contents.report;
        let compilations = CompilationList::new(view.clone(), relative, limit);
        (Report::new(view.clone(), contents.report.clone()), compilations, Flame::new(view))
    });
    let chosen = choose(view, contents, &loops);
    let functions = annotate(view, &chosen, &analysis, contents);
    let mut parts =
        Parts { view, contents, report, loops, compilations, functions, wanted: chosen.len() };
    let mut draw = |parts: &Parts| Some(flame.as_mut()?.draw(|it| parts.functions.symbol(it)));
    let room = BUDGET.saturating_sub(parts.page(draw(&parts), &[]).len() + RESERVE);
    let code = parts.fit_code(room);
    parts.page(draw(&parts), &code)
}

/// Annotates the first of the `chosen` functions, until no more can fit on the page.
fn annotate(
    view: &Arc<View>,
    chosen: &[FunctionId],
    analysis: &AnalysisOptions,
    contents: &Contents,
) -> Functions {
    const FUNCTIONS_AT_A_TIME: usize = 6;
    let locations = contents.options.locations || !contents.options.source;
    let mut functions = Functions::new("f", Vec::new(), Options { locations, ..contents.options });
    let mut explained = FxHashSet::default();
    for batch in chosen[..chosen.len().min(MAX_FUNCTIONS)].chunks(FUNCTIONS_AT_A_TIME) {
        let mut annotations =
            parallel::map(batch, |&id| Annotation::of_function(view, id, analysis));
        if !matches!(contents.focus, Focus::Functions(_)) {
            // All the functions of an object usually lack their code for one reason, which is said once.
            annotations.retain(|it| {
                !it.code.instructions.is_empty()
                    || explained.insert(it.code.function_ref.object.path.clone())
            });
        }
        functions.extend(annotations);
        let rows = (0..functions.annotations().len()).map(|nth| functions.rows(nth, Detail::Hot));
        if rows.sum::<usize>() * MIN_ROW_SIZE > BUDGET {
            break;
        }
    }
    functions
}

/// The functions that belong on the page, the most important first.
fn choose(view: &View, contents: &Contents, loops: &LoopList) -> Vec<FunctionId> {
    if let Focus::Functions(functions) = &contents.focus {
        return functions.clone();
    } else if view.event.is_none() {
        return view.profile().functions.ids().collect();
    }
    let self_time = view.self_time();
    let mut covered = Weight::default();
    let whole = view.whole(contents.report.relative);
    let is_needed = |&id: &FunctionId| {
        let before = covered.percent_of(self_time.selected);
        covered += self_time.functions[id];
        before < COVERED && self_time.functions[id].percent_of(whole) >= contents.report.limit
    };
    // Unresolved samples are in no function.
    let known = self_time.sampled_functions().into_iter();
    let known = known.filter(|&id| view.profile().functions[id].is_resolved());
    let mut functions: Vec<_> = known.take_while(is_needed).collect();
    if contents.focus == Focus::Loops {
        let listed = &loops.rows[..loops.rows.len().min(LOOPS_LISTED)];
        functions.shared_sort_by_key(|&id| {
            listed.iter().position(|it| it.function == id).unwrap_or(usize::MAX)
        });
    }
    functions
}

/// The warnings about a function that has code. One without code explains itself in its rows.
fn problems(annotation: &Annotation) -> impl Iterator<Item = String> {
    let has_code = !annotation.code.instructions.is_empty();
    let problems = if has_code { annotation.problems() } else { Vec::new() };
    problems.into_iter().map(|problem| problem.to_string())
}

impl Parts<'_> {
    /// The code of each function. To fit into `room` bytes, cold code is dropped first, and then the
    /// coldest functions. A function that was asked for alone has its cold code, unless it is huge.
    fn fit_code(&mut self, room: usize) -> Vec<(Page, Detail)> {
        let mut code = self.hot_code(room);
        if code.len() < self.functions.annotations().len() {
            // The links to the functions that did not fit must lead elsewhere.
            self.functions.truncate(code.len());
            code = self.hot_code(usize::MAX);
        }
        let mut used: usize = code.iter().map(|(page, _)| page.content_len()).sum();
        let is_alone = matches!(&self.contents.focus, Focus::Functions(all) if all.len() == 1);
        let shared = self.shared_problems();
        for (nth, part) in code.iter_mut().enumerate().filter(|(_, it)| it.1 == Detail::Hot) {
            let free = (room + part.0.content_len()).saturating_sub(used);
            let rows = self.functions.rows(nth, Detail::Whole);
            if rows > if is_alone { MAX_ROWS_BY_NAME } else { free / MIN_ROW_SIZE } {
                continue;
            }
            let whole = self.code(nth, Detail::Whole, &shared);
            if whole.content_len() <= free || is_alone {
                used = used - part.0.content_len() + whole.content_len();
                *part = (whole, Detail::Whole);
            }
        }
        code
    }

    /// The first functions that fit into `room` bytes without their cold code. There is at least one.
    fn hot_code(&self, room: usize) -> Vec<(Page, Detail)> {
        let shared = self.shared_problems();
        let mut code = Vec::new();
        let mut used = 0;
        let paint = |nth: usize| (nth, self.code(nth, Detail::Hot, &shared));
        _ = parallel::try_in_order(0..self.functions.annotations().len(), paint, |(nth, page)| {
            used += page.content_len();
            if nth > 0 && used > room {
                return Err(());
            }
            code.push((
                page,
                if self.functions.has_cold_code(nth) { Detail::Hot } else { Detail::Whole },
            ));
            Ok(())
        });
        code
    }

    /// The warnings that several functions have, each with the number of those functions.
    fn shared_problems(&self) -> Vec<(String, usize)> {
        let mut counts = BTreeMap::<_, usize>::new();
        for problem in self.functions.annotations().flat_map(problems) {
            *counts.entry(problem).or_default() += 1;
        }
        counts.into_iter().filter(|&(_, count)| count > 1).collect()
    }

    fn code(&self, nth: usize, detail: Detail, shared: &[(String, usize)]) -> Page {
        let listed = |symbol: SymbolId| {
            let mut entries = self.report.entries.iter().take(SYMBOLS_LISTED);
            entries.position(|it| it.key.symbol == Some(symbol)).map(|row| format!("s{}", row + 1))
        };
        let annotation =
            self.functions.annotations().nth(nth).expect("the function is on the page");
        let note = |problem: String| match shared.iter().position(|(text, _)| *text == problem) {
            Some(index) => format!("<p><a href=\"#note{0}\">See note {0}</a></p>\n", index + 1),
            None => paragraph(&Line::of(Role::Warning, problem)),
        };
        let notes = String::from_iter(problems(annotation).map(note));
        self.functions.page(nth, detail, (&annotation.title(), &notes), &listed)
    }

    fn page(&self, flame: Option<FlameMarkup>, code: &[(Page, Detail)]) -> Page {
        let about = About::of(self.view.profile());
        let mut page = Page::new(&about.title(&self.contents.name));
        about.line().iter().for_each(|line| page.paragraph(line));
        self.introduce(&mut page);
        let functions = |page: &mut Page| self.add_functions(page, code);
        let symbols = |page: &mut Page| self.add_symbols(page);
        let loops = |page: &mut Page| self.add_loops(page);
        let compilations = |page: &mut Page| self.add_compilations(page);
        let flame = |page: &mut Page| {
            let Some((markup, left_out)) = &flame else { return };
            page.section("flame", "Flame graph");
            page.markup(markup);
            page.paragraph(&Line::of(Role::Faint, left_out));
        };
        let order: [&dyn Fn(&mut Page); 5] = match self.contents.focus {
            Focus::Symbols => [&symbols, &flame, &loops, &compilations, &functions],
            Focus::Loops => [&loops, &symbols, &flame, &compilations, &functions],
            Focus::Compilations => [&compilations, &symbols, &flame, &loops, &functions],
            Focus::Code | Focus::Functions(_) => {
                [&functions, &symbols, &flame, &loops, &compilations]
            }
        };
        order.into_iter().for_each(|add| add(&mut page));
        page
    }

    fn introduce(&self, page: &mut Page) {
        let view = self.view;
        page.paragraph(&Line::of(Role::Plain, self.report.summary()));
        if !view.filter.is_empty() {
            let filter = listing::describe_filter(view);
            page.paragraph(&Line::of(Role::Plain, format!("Filter: {filter}")));
        }
        view.why_empty().iter().for_each(|why| page.paragraph(&Line::of(Role::Warning, why)));
        let matters = |it: &&Diagnostic| {
            it.samples == 0 || view.share_of_samples(it.samples) >= MIN_WARNING_SHARE
        };
        let warnings: Vec<_> = view.profile().diagnostics.iter().filter(matters).collect();
        if !warnings.is_empty() {
            let count = plural(warnings.len() as u64, "warning");
            page.markup(format_args!("<details><summary>{count} about this recording</summary>"));
            let listed = warnings.into_iter().take(WARNINGS_LISTED);
            listed.for_each(|it| page.paragraph(&listing::describe_diagnostic(view, it)));
            page.markup("</details>\n");
        }
    }

    fn add_symbols(&self, page: &mut Page) {
        let entries = &self.report.entries;
        let (listed, rest) = entries.split_at(entries.len().min(SYMBOLS_LISTED));
        let row = |(position, entry): (usize, &listing::Entry)| {
            let row = self.report.entry_row(entry, Branching::Leaf, &[]);
            let line = self.report.paint(row, Some(LIST_WIDTH)).cut(LIST_WIDTH);
            let link = entry.key.symbol.and_then(|symbol| self.functions.symbol(symbol));
            ListRow { line, id: Some(format!("s{}", position + 1)), link }
        };
        page.section("symbols", "Symbols");
        page.list(
            &self.report.titles_in(Some(LIST_WIDTH)),
            "Symbol",
            listed.iter().enumerate().map(row),
        );
        if !rest.is_empty() {
            let rows = self.with_share(rest.len(), "more row", rest.iter().map(|it| it.own).sum());
            page.paragraph(&Line::of(Role::Faint, format!("Left out: {rows}.")));
        }
    }

    fn add_loops(&self, page: &mut Page) {
        let list = &self.loops;
        let width = Some(LIST_WIDTH);
        if list.rows.is_empty() {
            return;
        }
        let rows = list.rows.iter().take(LOOPS_LISTED).map(|row| {
            let link = self.functions.loop_at(row.function, row.head);
            ListRow { line: list.line(row, width), id: None, link }
        });
        page.section("loops", "Loops");
        page.list(&list.titles(width), "Loop", rows);
        let rest = (list.rows.len() > LOOPS_LISTED)
            .then(|| format!("Left out: all but the first {LOOPS_LISTED}."));
        let notes = list.about_the_model().into_iter().chain(rest);
        let problems = list.problems().iter().map(ToString::to_string);
        notes.chain(problems).for_each(|note| page.paragraph(&Line::of(Role::Faint, note)));
    }

    /// Only functions with samples are listed, so that the page names no code that it does not need.
    fn add_compilations(&self, page: &mut Page) {
        let list = &self.compilations;
        let functions = &list.compilations.functions;
        let sampled = list.rows.iter().filter(|row| !functions[row.function].weight.is_zero());
        let count = sampled.clone().count();
        if count == 0 {
            return;
        }
        let width = Some(LIST_WIDTH);
        let rows = sampled.take(COMPILATIONS_LISTED).map(|&row| {
            let all = &functions[row.function].compilations;
            let shown = match row.compilation {
                Some(index) => all.get(index),
                None => all.iter().max_by_key(|it| it.weight),
            };
            let link = shown.and_then(|it| self.functions.function(it.code.function?));
            ListRow { line: list.line(row, width), id: None, link }
        });
        page.section("compilations", "Compilations");
        // The first line of the heading has the samples, which are at the top of the page.
        page.markup("<div class=\"rows\"><div>");
        for line in list.heading().iter().skip(1) {
            page.markup(format_args!("<div>{}</div>", Spans(line)));
        }
        page.markup("</div></div>\n");
        page.list(&list.titles(width), "Function, and its compilations", rows);
        let more = count.saturating_sub(COMPILATIONS_LISTED) as u64;
        let more = if more > 0 { plural(more, "more row") + "; " } else { String::new() };
        let rest = format!(
            "Left out: {more}functions without samples; compilations that were given up. \
             `jittui compilations` lists them."
        );
        page.paragraph(&Line::of(Role::Faint, rest));
    }

    fn add_functions(&self, page: &mut Page, code: &[(Page, Detail)]) {
        let self_time = self.view.self_time();
        let shown = || self.functions.annotations();
        let weight: Weight = shown().map(|it| it.weights.function).sum();
        let mut text =
            format!("This page has {}.", self.with_share(shown().len(), "function", weight));
        let is_shown = |id| shown().any(|it| it.code.function_ref.function == Some(id));
        let others: Vec<_> =
            self_time.functions.sampled().filter(|&(id, _)| !is_shown(id)).collect();
        let (known, unknown): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|&(id, _)| self.view.profile().functions[id].is_resolved());
        let sum = |some: &[(FunctionId, Weight)]| some.iter().map(|it| it.1).sum::<Weight>();
        let more = known.len().max(self.wanted - shown().len());
        let abridged = code.iter().filter(|(_, detail)| *detail == Detail::Hot).count();
        let left_out = [
            (more > 0).then(|| self.with_share(more, "other function", sum(&known))),
            (!unknown.is_empty())
                .then(|| format!("{} in no known function", self.share(sum(&unknown)))),
            (abridged > 0)
                .then(|| format!("the cold code of {}", plural(abridged as u64, "function"))),
            (!self.contents.options.source).then(|| "the source text".into()),
        ];
        let left_out: Vec<_> = left_out.into_iter().flatten().collect();
        if !left_out.is_empty() {
            text += &format!(" Left out: {}.", left_out.join("; "));
        }
        page.section("code", "Code");
        page.paragraph(&Line::of(Role::Faint, text));
        for ((problem, count), number) in self.shared_problems().into_iter().zip(1..) {
            let line = Line::of(Role::Plain, format!("Note {number}, on {count} functions: "));
            let line = line.with(Role::Warning, problem);
            page.markup(format_args!("<p id=\"note{number}\">{}</p>\n", Spans(&line)));
        }
        code.iter().for_each(|(function, _)| page.append(function));
    }

    fn share(&self, weight: Weight) -> String {
        percent(weight.percent_of(self.report.whole()))
    }

    /// For example `12 functions, with 95.1% of cycles`.
    fn with_share(&self, count: usize, noun: &str, weight: Weight) -> String {
        let share =
            self.view.event().map(|it| format!(", with {} of {}", self.share(weight), it.name));
        plural(count as u64, noun) + &share.unwrap_or_default()
    }
}

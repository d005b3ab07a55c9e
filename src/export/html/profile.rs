//! The page of one recording: what goes on it, and in which order.

use std::sync::Arc;

use super::flame::flame;
use super::functions::Functions;
use super::{BUDGET, COVERED, MAX_FUNCTIONS, Page, PageRow};
use crate::analysis::{AnalysisOptions, Annotation};
use crate::listing::{
    self, Branching, Line, LoopList, MIN_WARNING_SHARE, Options, Report, ReportOptions, Role,
    percent, plural,
};
use crate::model::{Diagnostic, FunctionId, SymbolId};
use crate::query::{View, Weight};

const SYMBOLS_LISTED: usize = 200;
const LOOPS_LISTED: usize = 50;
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
    functions: Functions,
    /// How many functions were wanted, before any limit.
    wanted: usize,
}

pub fn profile(view: &Arc<View>, contents: &Contents) -> Page {
    let analysis = AnalysisOptions { lines: true, calls: true, ..contents.analysis.clone() };
    let report = Report::new(view.clone(), contents.report.clone());
    let every_event = AnalysisOptions { all_events: true, ..analysis.clone() };
    let mut loops = LoopList::new(view.clone(), &every_event, &contents.report);
    while loops.rows.len() <= LOOPS_LISTED && loops.grow() {}
    let chosen = choose(view, contents, &loops);
    let annotate = |&id| Annotation::of_function(view, id, &analysis);
    let annotations = chosen.iter().take(MAX_FUNCTIONS).map(annotate).collect();
    let locations = contents.options.locations || !contents.options.source;
    let functions = Functions::new(annotations, Options { locations, ..contents.options });
    let mut parts = Parts { view, contents, report, loops, functions, wanted: chosen.len() };
    let code = parts.fit_code();
    parts.page(&code)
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
        functions.sort_by_cached_key(|&id| {
            listed.iter().position(|it| it.function == id).unwrap_or(usize::MAX)
        });
    }
    functions
}

impl Parts<'_> {
    /// The code of each function, and whether its cold code is included. To fit the budget, cold
    /// code is dropped first, and then the coldest functions. A function that was asked for alone
    /// is always whole.
    fn fit_code(&mut self) -> Vec<(Page, bool)> {
        let room = BUDGET.saturating_sub(self.page(&[]).len() + RESERVE);
        let mut used = 0;
        let fits = |&nth: &usize| {
            used += self.code(nth, false).content_len();
            nth == 0 || used <= room
        };
        let count = (0..self.functions.annotations().len()).take_while(fits).count();
        self.functions.truncate(count);
        let brief = |nth| (self.code(nth, false), !self.functions.has_cold_code(nth));
        let mut code: Vec<_> = (0..count).map(brief).collect();
        let mut used: usize = code.iter().map(|(page, _)| page.content_len()).sum();
        let is_alone = matches!(&self.contents.focus, Focus::Functions(all) if all.len() == 1);
        for (nth, part) in code.iter_mut().enumerate().filter(|(_, (_, whole))| !whole) {
            let whole = self.code(nth, true);
            let with_it = used - part.0.content_len() + whole.content_len();
            if with_it <= room || is_alone {
                *part = (whole, true);
                used = with_it;
            }
        }
        code
    }

    fn code(&self, nth: usize, whole: bool) -> Page {
        let listed = |symbol: SymbolId| {
            let mut entries = self.report.entries.iter().take(SYMBOLS_LISTED);
            entries.position(|it| it.key.symbol == Some(symbol)).map(|row| format!("s{}", row + 1))
        };
        self.functions.page(nth, whole, &listed)
    }

    fn page(&self, code: &[(Page, bool)]) -> Page {
        let mut page = Page::new(&self.contents.name);
        self.introduce(&mut page);
        let functions = |page: &mut Page| self.add_functions(page, code);
        let symbols = |page: &mut Page| self.add_symbols(page);
        let loops = |page: &mut Page| self.add_loops(page);
        let flame = |page: &mut Page| self.add_flame(page);
        let order: [&dyn Fn(&mut Page); 4] = match self.contents.focus {
            Focus::Symbols => [&symbols, &flame, &loops, &functions],
            Focus::Loops => [&loops, &symbols, &flame, &functions],
            Focus::Code | Focus::Functions(_) => [&functions, &symbols, &flame, &loops],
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
            let line = self.report.line(entry, Branching::Leaf, &[]).cut(LIST_WIDTH);
            let link = entry.key.symbol.and_then(|symbol| self.functions.symbol(symbol));
            link.into_iter()
                .fold(PageRow::new(line).anchored(format!("s{}", position + 1)), PageRow::linked)
        };
        page.section("symbols", "Symbols");
        page.list(&self.report.titles(), listed.iter().enumerate().map(row));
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
            let link = self.functions.anchor(row.function, row.head);
            link.into_iter().fold(PageRow::new(list.line(row, width)), PageRow::linked)
        });
        page.section("loops", "Loops");
        page.list(&list.titles(width), rows);
        let rest = (list.rows.len() > LOOPS_LISTED)
            .then(|| format!("Left out: all but the first {LOOPS_LISTED}."));
        let notes = list.about_the_model().into_iter().chain(rest);
        let problems = list.problems().iter().map(ToString::to_string);
        notes.chain(problems).for_each(|note| page.paragraph(&Line::of(Role::Faint, note)));
    }

    fn add_flame(&self, page: &mut Page) {
        if self.view.profile().stacks.has_calls() && !self.view.self_time().selected.is_zero() {
            let (markup, left_out) = flame(self.view, |symbol| self.functions.symbol(symbol));
            page.section("flame", "Flame graph");
            page.markup(markup);
            page.paragraph(&Line::of(Role::Faint, left_out));
        }
    }

    fn add_functions(&self, page: &mut Page, code: &[(Page, bool)]) {
        let self_time = self.view.self_time();
        let shown = || self.functions.annotations();
        let weight: Weight = shown().map(|it| it.weights.function).sum();
        let mut text =
            format!("This page has {}.", self.with_share(shown().len(), "function", weight));
        let is_shown = |id| shown().any(|it| it.code.routine.function == Some(id));
        let others: Vec<_> =
            self_time.functions.sampled().filter(|&(id, _)| !is_shown(id)).collect();
        let (known, unknown): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|&(id, _)| self.view.profile().functions[id].is_resolved());
        let sum = |some: &[(FunctionId, Weight)]| some.iter().map(|it| it.1).sum::<Weight>();
        let more = known.len().max(self.wanted - shown().len());
        let abridged = code.iter().filter(|(_, whole)| !whole).count();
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

//! A comparison as a web page: which functions get a listing, and how much of their code.

use rustc_hash::FxHashMap;

use super::pair_page::PairListing;
use crate::analysis::AnalysisOptions;
use crate::compare::{Comparison, FunctionPair, Sameness, Side, Sides};
use crate::export::html::{
    About, BUDGET, Detail, Functions, ListRow, MAX_FUNCTIONS, MAX_ROWS_BY_NAME, MIN_ROW_SIZE, Page,
    paragraph,
};
use crate::listing::diff::{self, ChangeList};
use crate::listing::{Line, Options, Role, plural};
use crate::store::SharedSort;

/// A function that did not change is listed if it has this percentage of either side.
const MIN_SHARE: f64 = 0.1;
const MAX_LISTED: usize = 10 * MAX_FUNCTIONS;
/// A longer row of a list has its name shortened.
const LIST_WIDTH: usize = 200;
/// Of a name that was not asked for, only this many pairs of compilations are shown.
const MAX_COMPILATIONS: usize = 3;
/// A listing that does not fit is skipped for smaller ones. This many are skipped at most.
const MAX_TOO_LONG: usize = 5;
/// The bytes that are reserved for the paragraphs around the listings.
const RESERVE: usize = 20_000;

/// The code of one compilation of the function in the row `index` of the first list.
struct Listing {
    index: usize,
    code: Code,
}

enum Code {
    Pair(Box<PairListing>),
    /// The function has samples on one side only, so the other side's code is not known.
    Single {
        function: Functions,
        title: Box<Line>,
        side: Side,
    },
}

/// Where a link to the function of each name leads.
pub type Links<'a> = FxHashMap<&'a str, String>;

impl Listing {
    fn new(index: usize, nth: usize, mut pair: FunctionPair, options: &Options) -> Self {
        let id = format!("f{index}-{nth}");
        let has_samples = pair.latest().view.event.is_some();
        let sides = Vec::from_iter(Side::BOTH.into_iter().filter(|&it| pair.halves[it].is_some()));
        let code = match sides[..] {
            [side] if has_samples => {
                let title = Box::new(diff::pair_title(&pair));
                let annotation = Vec::from_iter(pair.halves[side].take().map(|it| it.annotation));
                let function = Functions::new(&format!("{id}-only"), annotation, *options);
                Code::Single { function, title, side }
            }
            _ => Code::Pair(Box::new(PairListing::new(id, pair, options))),
        };
        Self { index, code }
    }

    fn link(&self) -> String {
        match &self.code {
            Code::Pair(pair) => pair.most_changed(),
            Code::Single { function, .. } => function.hottest(0),
        }
    }

    /// The number of rows that the cold code adds, if there is any.
    fn rows_with_cold_code(&self) -> Option<usize> {
        match &self.code {
            Code::Pair(pair) => pair.has_gaps().then(|| pair.rows()),
            Code::Single { function, .. } => {
                function.has_cold_code(0).then(|| function.rows(0, Detail::Whole))
            }
        }
    }

    fn page(&self, detail: Detail, links: &Links) -> Page {
        match &self.code {
            Code::Pair(pair) => pair.page(detail, links),
            Code::Single { function, title, side } => {
                let (own, other) = (side.name(), side.other().name());
                let note = format!(
                    "This is the code {own}. It has no samples {other}, so there is nothing to compare it with."
                );
                let note = paragraph(&Line::of(Role::Faint, note));
                function.page(0, detail, (title, &note), &|_| None)
            }
        }
    }
}

impl Page {
    /// Makes a list for each event. The rows `chosen` of the first event get listings. If none are
    /// chosen, the functions that changed get them.
    pub fn of_comparison(
        lists: &[ChangeList],
        names: &Sides<Vec<String>>,
        warnings: &[String],
        chosen: &[usize],
        (analysis, options): (&AnalysisOptions, &Options),
    ) -> Self {
        let first = &lists[0].comparison;
        let listed = Vec::from_iter(lists.iter().map(notable));
        let has_changed = |&index: &usize| {
            let row = first.row(index);
            row.change.verdict().is_change() || first.code(row) == Some(Sameness::Changed)
        };
        let mut wanted = chosen.to_vec();
        if chosen.is_empty() {
            wanted.extend(listed[0].iter().copied().filter(has_changed));
        }
        let overview =
            |links: &FxHashMap<usize, String>| overview(lists, &listed, names, warnings, links);
        let room = BUDGET.saturating_sub(overview(&FxHashMap::default()).len() + RESERVE);
        let is_by_name = !chosen.is_empty();
        let listings = select(first, &wanted, is_by_name, room, (analysis, options));

        let mut code_links = FxHashMap::default();
        for listing in &listings {
            code_links.entry(listing.index).or_insert_with(|| listing.link());
        }
        let link = |&index: &usize| {
            (lists[0].name(index), code_links.get(&index).cloned().unwrap_or(format!("s{index}")))
        };
        // Of two rows with one name, the first gets the link.
        let links = Links::from_iter(listed[0].iter().rev().map(link));

        let mut page = overview(&code_links);
        page.section("code", "Code");
        if listings.iter().any(|it| matches!(it.code, Code::Pair(_))) {
            page.paragraph(&PairListing::legend());
        }
        let why = "left out to keep the page small; --symbol chooses";
        page.mention(wanted.len() - code_links.len(), "changed function", why);
        paint(&listings, &links, is_by_name, room).iter().for_each(|code| page.append(code));
        page
    }

    fn mention(&mut self, count: usize, noun: &str, what: &str) {
        if count > 0 {
            let verb = if count == 1 { "is" } else { "are" };
            let text = format!("{} {verb} {what}.", plural(count as u64, noun));
            self.paragraph(&Line::of(Role::Faint, text));
        }
    }
}

fn notable(list: &ChangeList) -> Vec<usize> {
    let all = 0..list.comparison.rows().len();
    all.filter(|&index| list.is_notable(index, MIN_SHARE)).take(MAX_LISTED).collect()
}

/// The page up to its listings. `links` leads from a row of the first list to its code.
fn overview(
    lists: &[ChangeList],
    listed: &[Vec<usize>],
    names: &Sides<Vec<String>>,
    warnings: &[String],
    links: &FxHashMap<usize, String>,
) -> Page {
    let about = Sides::new(|side| About::of(lists[0].comparison.view(side).profile()));
    let files = format!("{} → {}", names.before.join(", "), names.after.join(", "));
    let mut page = Page::new(&about.after.title(&files));
    for side in Side::BOTH {
        let label = Line::of(Role::Faint, format!("{}: ", side.name()));
        let label = label.with(Role::Plain, about[side].title(""));
        about[side].line().into_iter().for_each(|line| page.paragraph(&(label.clone() + line)));
    }
    warnings.iter().for_each(|warning| page.paragraph(&Line::of(Role::Warning, warning)));
    for (position, (list, shown)) in lists.iter().zip(listed).enumerate() {
        let comparison = &list.comparison;
        let event = Some(comparison.view(Side::After).event_name()).filter(|it| !it.is_empty());
        page.section(&format!("event{position}"), event.unwrap_or("Functions"));
        page.paragraph(&diff::headline(comparison));
        for side in Side::BOTH {
            page.paragraph(&diff::describe_side(comparison, side, &names[side]));
        }
        for remark in diff::remarks(comparison) {
            page.paragraph(&Line::of(Role::Faint, remark));
        }
        let row = |&index: &usize| {
            let line = list.line(index, Some(LIST_WIDTH), &[]).cut(LIST_WIDTH);
            match position {
                0 => ListRow {
                    line,
                    id: Some(format!("s{index}")),
                    link: links.get(&index).cloned(),
                },
                _ => ListRow { line, id: None, link: None },
            }
        };
        page.list(&list.titles(Some(LIST_WIDTH)), "Symbol", shown.iter().map(row));
        page.mention(comparison.rows().len() - shown.len(), "other function", "not listed");
    }
    page
}

/// The listings of the `wanted` rows whose hot code fits into `room` bytes, in the order of the rows.
/// The functions that both sides have come first, since only those show a change.
fn select(
    comparison: &Comparison,
    wanted: &[usize],
    is_by_name: bool,
    mut room: usize,
    (analysis, options): (&AnalysisOptions, &Options),
) -> Vec<Listing> {
    let is_on_one_side = |&index: &usize| {
        Side::BOTH.into_iter().any(|side| comparison.member(comparison.row(index), side).is_none())
    };
    let mut by_priority = wanted.to_vec();
    by_priority.shared_sort_by_key(is_on_one_side);
    let mut listings = Vec::new();
    let mut too_long = 0;
    for index in by_priority {
        if listings.len() >= MAX_FUNCTIONS || too_long >= MAX_TOO_LONG {
            break;
        }
        let row = comparison.row(index);
        let limit = if is_by_name { MAX_FUNCTIONS } else { MAX_COMPILATIONS };
        for (nth, functions) in comparison.compilations(row).into_iter().take(limit).enumerate() {
            let pair = FunctionPair::of_row(comparison, row, functions, analysis);
            let listing = Listing::new(index, nth, pair, options);
            // A link takes more room than the name that it is put around.
            let size = listing.page(Detail::Hot, &Links::default()).content_len() * 11 / 10;
            if size > room && !is_by_name && !listings.is_empty() {
                too_long += 1;
                break;
            }
            room = room.saturating_sub(size);
            listings.push(listing);
        }
    }
    listings.shared_sort_by_key(|listing| wanted.iter().position(|&index| index == listing.index));
    listings
}

/// The markup of each listing. The first ones get their cold code too, as long as there is `room`.
fn paint(listings: &[Listing], links: &Links, is_by_name: bool, room: usize) -> Vec<Page> {
    let mut pages = Vec::from_iter(listings.iter().map(|it| it.page(Detail::Hot, links)));
    let mut used: usize = pages.iter().map(Page::content_len).sum();
    for (listing, page) in listings.iter().zip(&mut pages) {
        let free = (room + page.content_len()).saturating_sub(used);
        let max_rows = if is_by_name { MAX_ROWS_BY_NAME } else { free / MIN_ROW_SIZE };
        if listing.rows_with_cold_code().is_some_and(|rows| rows <= max_rows) {
            let whole = listing.page(Detail::Whole, links);
            if whole.content_len() <= free || is_by_name {
                used = used - page.content_len() + whole.content_len();
                *page = whole;
            }
        }
    }
    pages
}

//! A comparison as a web page.

use std::convert::Infallible;

use crate::analysis::AnalysisOptions;
use crate::compare::{FunctionPair, Sameness, Side, Sides};
use crate::export::html::{BUDGET, MAX_FUNCTIONS, Page, PageRow};
use crate::listing::diff::{self, ChangeList};
use crate::listing::{Line, Options, Role, plural};

/// The width of two listings side by side, in terminal cells.
const WIDTH: usize = 181;
/// A function that did not change is listed if it has this percentage of either side.
const MIN_SHARE: f64 = 0.1;
/// A listing that does not fit is skipped for smaller ones. This many are skipped at most.
const MAX_TOO_LONG: usize = 5;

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
        let mut page =
            Self::new(&format!("{} → {}", names.before.join(", "), names.after.join(", ")));
        warnings.iter().for_each(|warning| page.paragraph(&Line::of(Role::Warning, warning)));
        let notable = |list: &ChangeList| {
            let all = 0..list.comparison.rows().len();
            Vec::from_iter(
                all.filter(|&index| list.is_notable(index, MIN_SHARE)).take(10 * MAX_FUNCTIONS),
            )
        };
        let lead = &lists[0].comparison;
        let has_changed = |&index: &usize| {
            let row = lead.row(index);
            row.change.verdict().is_change() || lead.code(row) == Some(Sameness::Changed)
        };
        let mut wanted = chosen.to_vec();
        if chosen.is_empty() {
            wanted.extend(notable(&lists[0]).into_iter().filter(has_changed));
        }
        let mut listings = Vec::new();
        let mut room = BUDGET / 2;
        let mut too_long = 0;
        for &index in &wanted {
            if listings.len() >= MAX_FUNCTIONS || too_long >= MAX_TOO_LONG {
                break;
            }
            let pairs = lead.compilations(lead.row(index)).into_iter().take(MAX_FUNCTIONS);
            let pairs = pairs.map(|it| {
                listing(&FunctionPair::of_row(lead, lead.row(index), it, analysis), options)
            });
            let pairs = Vec::from_iter(pairs);
            let size =
                pairs.iter().flatten().flat_map(Line::spans).map(|(_, text)| text.len() + 8).sum();
            // What was asked for by name is never left out.
            match room.checked_sub(size).or((!chosen.is_empty()).then_some(0)) {
                Some(left) => {
                    room = left;
                    listings.push((index, pairs));
                }
                None => too_long += 1,
            }
        }

        for (position, list) in lists.iter().enumerate() {
            let comparison = &list.comparison;
            let shown = notable(list);
            let event = Some(comparison.view(Side::After).event_name()).filter(|it| !it.is_empty());
            page.section(&format!("event{position}"), event.unwrap_or("Functions"));
            page.paragraph(&diff::headline(comparison));
            Side::BOTH
                .iter()
                .for_each(|&it| page.paragraph(&diff::describe_side(comparison, it, &names[it])));
            diff::remarks(comparison)
                .iter()
                .for_each(|it| page.paragraph(&Line::of(Role::Faint, it)));
            let row = |&index: &usize| {
                let row = PageRow::new(list.line(index, None, &[]));
                let has_listing =
                    position == 0 && listings.iter().any(|(listed, _)| *listed == index);
                if has_listing { row.linked(format!("f{index}-0")) } else { row }
            };
            page.list(&list.titles(None), shown.iter().map(row));
            page.mention(comparison.rows().len() - shown.len(), "other function", "not listed");
        }
        page.section("code", "Code");
        page.mention(
            wanted.len() - listings.len(),
            "changed function",
            "left out to keep the page small; --symbol chooses",
        );
        for (index, pairs) in listings {
            for (nth, mut lines) in pairs.into_iter().map(Vec::into_iter).enumerate() {
                page.heading(&format!("f{index}-{nth}"), &lines.next().unwrap_or_default());
                page.paragraph(&lines.next().unwrap_or_default());
                page.code(&lines.next().unwrap_or_default(), lines.map(PageRow::new));
            }
        }
        page
    }

    fn mention(&mut self, count: usize, noun: &str, what: &str) {
        if count > 0 {
            let verb = if count == 1 { "is" } else { "are" };
            self.paragraph(&Line::of(
                Role::Faint,
                format!("{} {verb} {what}.", plural(count as u64, noun)),
            ));
        }
    }
}

/// Returns the lines of a listing: its title, the count of its edits, its captions and its rows.
fn listing(pair: &FunctionPair, options: &Options) -> Vec<Line> {
    let mut lines = vec![diff::pair_title(pair), Line::of(Role::Plain, diff::describe_edits(pair))];
    let Ok(()) = pair.excerpt(options, 0..pair.steps.len(), Some(WIDTH), |line| {
        lines.push(line);
        Ok::<_, Infallible>(())
    });
    lines
}

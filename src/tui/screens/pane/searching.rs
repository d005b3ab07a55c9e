//! Finds a text, an address or a source line in the pane.

use super::{Landing, Pane};
use crate::listing::Row;
use crate::model::{Address, Offset};
use crate::store::SharedSort;
use crate::tui::fuzzy::contains;
use crate::tui::shared::Shared;

impl Pane {
    /// An empty text repeats the last search.
    pub(super) fn ask_for_search(backward: bool, shared: &mut Shared) {
        let label = if backward { "Search backward: " } else { "Search: " };
        shared.ask(label, move |pane: &mut Self, shared, text| {
            let typed =
                Some(Vec::from_iter(text.split_whitespace()).join(" ")).filter(|it| !it.is_empty());
            let last = pane.search.take().map(|(text, _)| text);
            if let Some(text) = typed.or(last) {
                pane.search = Some((text, backward));
                pane.search_again(false, shared);
            }
        });
    }

    /// Goes to the next instruction whose text, comments or source contain the text of the last
    /// search.
    pub(super) fn search_again(&self, reversed: bool, shared: &mut Shared) {
        let Some((text, backward)) = self.search.clone() else {
            return Self::ask_for_search(reversed, shared);
        };
        let Some(start) = self.current_step() else { return };
        let backward = backward != reversed;
        let mut order = Vec::from_iter(0..self.code.step_count());
        order.shared_sort_by_key(|&step| self.rows.row_of(step));
        if backward {
            order.reverse();
        }
        // Side by side, a row can have two steps, and the search starts after both.
        let row = self.rows.row_of(start);
        let is_fold = matches!(self.rows.kind(row), Some(Row::Fold(_)));
        let is_here = |&step: &usize| step == start || !is_fold && self.rows.row_of(step) == row;
        let passed = order.iter().rposition(is_here).map_or(0, |at| at + 1);
        order.rotate_left(passed);
        let code = self.code.clone();
        let options = self.options;
        let work = move |_: &_| {
            let has_it = |&step: &usize| {
                let mut parts =
                    code.spots(step).flat_map(|it| it.annotation.searchable(it.index, &options));
                parts.any(|part| contains(&part, &text).is_some())
            };
            let found = order.iter().position(has_it);
            found.map(|at| (order[at], at + passed >= order.len())).ok_or(text)
        };
        shared.start("Searching", work, move |pane: &mut Self, shared, found| match found {
            Ok((step, has_wrapped)) => {
                pane.go(step);
                if has_wrapped {
                    let end = if backward { "end" } else { "start" };
                    shared.say(format!("The search went on from the {end}"));
                }
            }
            Err(text) => shared.warn(format!("{text} was not found")),
        });
    }

    pub(super) fn go_to_line(&mut self, shared: &mut Shared, text: &str) {
        let (Ok(line), Some(source)) = (text.trim().parse(), &mut self.source) else {
            return shared.warn(format!("{text} is not a line number"));
        };
        if let Some(row) = source.view.row_near(source.cursor.row(), line) {
            source.cursor.jump(row);
            self.follow_source();
        }
    }

    /// In a comparison, the number is an offset or an address of the "after" side.
    pub(super) fn go_to_address(&mut self, shared: &mut Shared, text: &str) {
        let text = text.trim();
        let digits = text.trim_start_matches('+').trim_end_matches(':').to_ascii_lowercase();
        let Ok(number) = u64::from_str_radix(digits.trim_start_matches("0x"), 16) else {
            return shared.warn(format!("{text} is not a number in hex"));
        };
        let code = self.code.clone();
        let side = code.latest_side();
        let own = &code.latest().code;
        let offset = own.offset_of(Address(number)).or(u32::try_from(number).ok().map(Offset));
        if let Some(index) = offset.and_then(|offset| own.at(offset)) {
            return self.go(code.step_of(side, index));
        }
        let locate = move |_: &_| {
            let annotation = code.latest();
            let located = annotation
                .view
                .recording()
                .locate(&annotation.code.function_ref, Address(number))?;
            Some((located.function_ref?, Offset(located.distance.try_into().ok()?)))
        };
        shared.start("Looking for the address", locate, move |pane: &mut Self, shared, found| {
            match found {
            Some((function_ref, offset)) => pane.enter(side, function_ref, Landing::At(offset), shared),
            None => shared.warn(format!(
                "{number:#x} is neither an offset in this function nor an address in a known one"
            )),
        }
        });
    }
}

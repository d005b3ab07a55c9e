//! Finding a text or an address in the annotation pane.

use super::opening::Way;
use super::{Annotator, Landing};
use crate::analysis::Annotation;
use crate::listing::Options;
use crate::model::{Address, Offset};
use crate::tui::fuzzy::contains;
use crate::tui::shared::Shared;

impl Annotator {
    pub(super) fn ask_for_search(backward: bool, shared: &mut Shared) {
        let label = if backward { "Search backward: " } else { "Search: " };
        shared.ask(label, move |it: &mut Self, shared, text| it.search(text, backward, shared));
    }

    pub(super) fn search_again(&self, reversed: bool, shared: &mut Shared) {
        match self.pane.search.clone() {
            Some((text, backward)) => self.find(text, backward != reversed, shared),
            None => Self::ask_for_search(reversed, shared),
        }
    }

    /// An empty text repeats the last search.
    fn search(&mut self, text: &str, backward: bool, shared: &mut Shared) {
        let pane = &mut self.pane;
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let Some(text) =
            Some(words).filter(|text| !text.is_empty()).or(pane.search.take().map(|last| last.0))
        else {
            return;
        };
        pane.search = Some((text.clone(), backward));
        self.find(text, backward, shared);
    }

    fn find(&self, text: String, backward: bool, shared: &mut Shared) {
        let Some(start) = self.pane.instruction() else { return };
        let (annotation, options) = (self.pane.annotation.clone(), shared.settings.options);
        let work = move |_: &_| (next_match(&annotation, &options, &text, start, backward), text);
        shared.start("Searching", work, move |screen: &mut Self, shared, (found, text)| {
            let Some(index) = found else {
                return shared.complain(format!("{text} was not found"));
            };
            screen.pane.go(index);
            if index == start || (index > start) == backward {
                shared.say(if backward {
                    "The search went on from the end"
                } else {
                    "The search went on from the start"
                });
            }
        });
    }

    pub(super) fn go_to_line(&mut self, shared: &mut Shared, text: &str) {
        let (Ok(line), Some(source)) = (text.trim().parse(), &mut self.pane.source) else {
            return shared.complain(format!("{text} is no line number"));
        };
        if let Some(row) = source.view.row_near(source.cursor.row(), line) {
            source.cursor.jump(row);
            self.pane.follow_source();
        }
    }

    pub(super) fn go_to_place(&mut self, shared: &mut Shared, text: &str) {
        let (pane, text) = (&mut self.pane, text.trim());
        let digits = text.trim_start_matches('+').trim_end_matches(':').to_ascii_lowercase();
        let Ok(number) = u64::from_str_radix(digits.trim_start_matches("0x"), 16) else {
            return shared.complain(format!("{text} is no number in hex"));
        };
        let annotation = pane.annotation.clone();
        let as_offset = u32::try_from(number).ok().map(Offset);
        if let Some(index) = annotation
            .code
            .offset_of(Address(number))
            .or(as_offset)
            .and_then(|offset| annotation.code.at(offset))
        {
            return pane.go(index);
        }
        let locate = move |_: &_| {
            let located =
                annotation.view.recording().locate(&annotation.code.routine, Address(number))?;
            Some((located.routine?, Offset(located.distance.try_into().ok()?)))
        };
        shared.start("Looking for the address", locate, move |screen: &mut Self, shared, found| match found {
            Some((routine, offset)) => screen.go_to(routine, Landing::At(offset), Way::Call, shared),
            None => shared.complain(format!(
                "{number:#x} is neither an offset in this function nor an address in a known one"
            )),
        });
    }
}

/// The first instruction after `start`, going round, in whose text, comments or source `text` is.
fn next_match(
    annotation: &Annotation,
    options: &Options,
    text: &str,
    start: usize,
    backward: bool,
) -> Option<usize> {
    let count = annotation.code.instructions.len();
    let mut indices =
        (1..=count).map(|step| (start + if backward { count - step } else { step }) % count);
    indices.find(|&index| {
        annotation.searchable(index, options).any(|part| contains(&part, text).is_some())
    })
}

//! Finding a text or an address in the annotation pane.

use super::App;
use super::annotating::Way;
use crate::analysis::Annotation;
use crate::listing::Options;
use crate::model::{Address, Offset};
use crate::tui::screens::{Landing, contains};

impl App {
    /// An empty text repeats the last search.
    pub(super) fn search(&mut self, text: &str, backward: bool) {
        let Some(pane) = &mut self.pane else { return };
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let Some(text) =
            Some(words).filter(|text| !text.is_empty()).or(pane.search.take().map(|last| last.0))
        else {
            return;
        };
        pane.search = Some((text.clone(), backward));
        self.find(text, backward);
    }

    pub(super) fn find(&mut self, text: String, backward: bool) {
        let Some((pane, start)) =
            self.pane.as_ref().and_then(|pane| Some((pane, pane.instruction()?)))
        else {
            return;
        };
        let (annotation, options) = (pane.annotation.clone(), self.settings.options);
        let work = move |_: &_| (next_match(&annotation, &options, &text, start, backward), text);
        self.start("Searching", work, move |app, (found, text)| {
            let Some((index, pane)) = found.zip(app.pane.as_mut()) else {
                return app.complain(format!("{text} was not found"));
            };
            pane.go(index);
            if index == start || (index > start) == backward {
                app.say(if backward {
                    "The search went on from the end"
                } else {
                    "The search went on from the start"
                });
            }
        });
    }

    pub(super) fn go_to(&mut self, text: &str) {
        let Some(pane) = &mut self.pane else { return };
        let digits = text.trim_start_matches('+').trim_end_matches(':').to_ascii_lowercase();
        let Ok(number) = u64::from_str_radix(digits.trim_start_matches("0x"), 16) else {
            return self.complain(format!("{text} is no number in hex"));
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
        self.start("Looking for the address", locate, move |app, found| match found {
            Some((routine, offset)) => app.open(|_| routine, Landing::At(offset), Way::Call),
            None => app.complain(format!(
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

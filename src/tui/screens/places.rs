//! Opens the code of a source line, a file or an inlined function, which may lie in several places.

use super::pane::{self, Landing};
use crate::listing::{describe_place, short_name};
use crate::query::{Key, Place};
use crate::tui::prelude::*;
use crate::tui::screens::list::SymbolList;
use crate::tui::screens::popup::MAX_NAME_IN_TITLE;

/// Opens the code of a row of the list.
pub fn open_group(shared: &mut Shared, key: Key) {
    let view = shared.view.clone();
    let parts = shared.report.parts.clone();
    let work = move |_: &_| view.places(&parts, key);
    shared.start("Looking for the code", work, move |list: &mut SymbolList, shared, places| {
        let title =
            format!("The code of {}", short_name(list.content.report.name(key), MAX_NAME_IN_TITLE));
        open(shared, title, places);
    });
}

/// Opens the code at one of `places`, and asks which if there are several.
pub fn open(shared: &mut Shared, title: String, places: Vec<Place>) {
    let show = |shared: &mut Shared, place: Place| {
        pane::open(shared, shared.view.clone(), place.function, Landing::At(place.peak));
    };
    let whole = shared.whole();
    match places[..] {
        [] => shared.say("No known code belongs to this"),
        [only] => show(shared, only),
        _ => {
            let item = |place| (describe_place(&shared.view, &place, whole), place);
            let title = format!("{title}, in {}", shared.legend_of_shares());
            let items = places.into_iter().map(item).collect();
            shared
                .offer(title, items, None, move |_: &mut dyn Screen, shared, it| show(shared, it));
        }
    }
}

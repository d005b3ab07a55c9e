//! The screens. Each is a file or a folder, and its actions are a line of [`KEYS`].

mod callers;
mod compilations;
pub mod diff;
pub mod everywhere;
mod flame;
pub mod help;
pub mod list;
mod loops;
pub mod overview;
pub mod pane;
mod places;
pub mod popup;
mod table;
pub mod tabs;
mod timeline;

use super::keys::Action;
use super::live;
use crate::model::FunctionId;
use crate::query::Place;
use crate::tui::prelude::*;

/// The actions of every screen, in the order of the manual.
pub const KEYS: &[&[Section]] = &[
    list::KEYS,
    loops::KEYS,
    flame::KEYS,
    compilations::KEYS,
    timeline::KEYS,
    pane::KEYS,
    diff::KEYS,
    flame::COMPARISON_KEYS,
    popup::KEYS,
];

/// Names that a preferences file may use, and the actions that they stand for.
const ALIASES: [(&str, &str); 3] =
    [("fold", "expand"), ("zoom-out", "retrace"), ("inlined-functions", "inlined")];

/// What is shown at the start.
#[derive(Clone, Debug)]
pub enum Start {
    Symbols,
    Function(FunctionId),
    Regions,
    Loops,
    Compilations,

    /// The title is that of the menu, which opens if there are several places.
    Places(String, Vec<Place>),
}

impl Start {
    pub(super) fn open(self, shared: &mut Shared) {
        match self {
            Self::Symbols => {}
            Self::Function(function) => {
                shared.defer(move |app| app.first_screen().select(Selected::Function(function)));
                overview::annotate(Some(Selected::Function(function)), shared);
            }
            Self::Places(title, places) => places::open(shared, title, places),
            Self::Loops => loops::open(shared, None, false),
            Self::Compilations => compilations::open(shared, None),
            Self::Regions => loops::open(shared, None, true),
        }
    }
}

/// Every action of every screen. An action that several screens have comes more than once.
pub fn all_actions() -> impl Iterator<Item = &'static ActionSpec> {
    let common = [everywhere::KEYS, everywhere::SCREEN_KEYS];
    common.into_iter().chain(KEYS.iter().copied()).chain([live::KEYS]).flatten().copied().flatten()
}

impl Action {
    pub fn named(name: &str) -> Option<Self> {
        let name = ALIASES.iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
        all_actions().map(|spec| spec.action).find(|action| action.to_string() == name)
    }
}

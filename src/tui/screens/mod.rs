//! The screens. Each is a file or a folder, and a line of [`KEYS`].

pub mod diff;
pub mod everywhere;
mod flame;
mod help;
pub mod list;
mod loops;
mod menu;
pub mod overview;
pub mod page;
pub mod pane;
mod places;
mod popup;
mod regions;
mod timeline;

use super::keys::{Action, Offer, Section};
use super::live;
use super::screen::Screen;
use super::shared::Shared;
use crate::model::FunctionId;
use crate::query::Place;

/// The keys of every screen, in the order of the manual.
pub const KEYS: &[&[Section]] = &[
    list::KEYS,
    flame::KEYS,
    timeline::KEYS,
    regions::KEYS,
    loops::KEYS,
    pane::KEYS,
    diff::LIST_KEYS,
    diff::PAIR_KEYS,
    diff::FLAME_KEYS,
    popup::KEYS,
    help::KEYS,
];

/// What opens over the symbol list at the start.
#[derive(Clone, Debug)]
pub enum Start {
    Symbols,
    Function(FunctionId),
    Regions,
    Loops,
    /// With the title of the menu, if there are several.
    Places(String, Vec<Place>),
}

impl Start {
    pub(super) fn open(self, shared: &mut Shared) {
        match self {
            Self::Symbols => {}
            Self::Function(function) => {
                let symbol = shared.view.profile().functions[function].symbol;
                shared.reach(move |list: &mut dyn Screen, _| list.select(symbol));
                pane::open(shared, shared.view.clone(), function, pane::Landing::Hottest);
            }
            Self::Places(title, places) => places::open(shared, title, places),
            Self::Loops => overview::run(shared, overview::OverviewAction::Loops),
            Self::Regions => overview::run(shared, overview::OverviewAction::Regions),
        }
    }
}

/// Every action of every screen, some more than once.
pub fn offers() -> impl Iterator<Item = &'static Offer> {
    KEYS.iter().copied().flatten().chain(live::KEYS).chain(everywhere::KEYS).copied().flatten()
}

impl Action {
    pub fn named(name: &str) -> Option<Self> {
        offers().map(|offer| offer.action).find(|action| action.to_string() == name)
    }
}

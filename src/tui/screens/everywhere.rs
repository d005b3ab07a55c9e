//! The keys that every screen has.

use super::help;
use super::overview::OverviewAction;
use crate::tui::cursor::Motion;
use crate::tui::keys::{Offer, Section, actions};
use crate::tui::screen::Screen;
use crate::tui::shared::{Effect, Shared};

actions! {
    pub enum CommonAction => act;
    "Everywhere" {
        Help     "h F1"          "help"  [0 "help"]
        Back     "q Esc Ctrl-C"  "leave this screen, or quit from the first"  [0 "leave"]
        Quit     "Q"             "quit"
        Suspend  "Ctrl-Z"        "suspend"
    }
}

pub const KEYS: &[Section] = &[Motion::ALL, CommonAction::ALL];

pub fn act(screen: &mut dyn Screen, action: CommonAction, shared: &mut Shared) {
    match action {
        CommonAction::Help => shared.errand(help::toggle),
        CommonAction::Back => screen.leave(shared),
        CommonAction::Quit => shared.effects.push(Effect::Quit),
        CommonAction::Suspend => shared.effects.push(Effect::Suspend),
    }
}

/// Whether its keys give up a prompt or slow work.
pub fn cancels(offer: &Offer) -> bool {
    [CommonAction::Back.into(), OverviewAction::Undo.into()].contains(&offer.action)
}

//! The actions that every screen has.

use super::overview::FilterAction;
use super::popup::Popup;
use super::tabs::TabAction;
use super::{callers, help};
use crate::listing::{self};
use crate::model::Diagnostic;
use crate::tui::prelude::*;

actions! {
    pub enum CommonAction => act;
    "Everywhere" {
        Help     "h F1"          "help"  [0 "help"]
        Back     "q Esc Ctrl-C"  "go back; from a tab, quit"  [0 "back"]
        Quit     "Q"             "quit"
        Suspend  "Ctrl-Z"        "suspend"
    }
}

actions! {
    pub enum ScreenAction => act_on_screen, state;
    "Everywhere" {
        Menu         "m"  "the menu of all actions and settings"  [0 "menu"]
        Callers      "w"  "who calls this function"  [2 "callers"]
        Diagnostics  "!"  "what is missing or doubtful, and the remedies"  [6 "warnings"]
        Header       "i"  "the recording's header"  [9 "header"]
    }
}

/// The actions of all screens, popups included.
pub const KEYS: &[Section] = &[CommonAction::ALL, Motion::ALL];
/// The actions of all screens but popups.
pub const SCREEN_KEYS: &[Section] = &[ScreenAction::ALL, TabAction::ALL];

fn act(screen: &mut dyn Screen, action: CommonAction, shared: &mut Shared) {
    match action {
        CommonAction::Help => shared.defer(help::toggle_help),
        CommonAction::Back => screen.leave(shared),
        CommonAction::Quit => shared.effects.push(Effect::Quit),
        CommonAction::Suspend => shared.effects.push(Effect::Suspend),
    }
}

/// Whether the action's keys cancel a prompt or slow work.
pub fn cancels(spec: &ActionSpec) -> bool {
    [CommonAction::Back.into(), FilterAction::Undo.into()].contains(&spec.action)
}

fn diagnostics(shared: &Shared) -> &[Diagnostic] {
    if shared.comparison.is_some() { &shared.doubts } else { &shared.view.profile().diagnostics }
}

fn state(screen: &dyn Screen, action: ScreenAction, shared: &Shared) -> State {
    match action {
        ScreenAction::Callers => callers::state(screen, shared),
        ScreenAction::Diagnostics if diagnostics(shared).is_empty() => {
            State::Refused("There are no warnings")
        }
        ScreenAction::Header if shared.view.profile().header.fields.is_empty() => {
            State::Refused("This file has no header")
        }
        _ => State::Ready,
    }
}

fn act_on_screen(screen: &mut dyn Screen, action: ScreenAction, shared: &mut Shared) {
    match action {
        ScreenAction::Menu => shared.defer(help::open_menu),
        ScreenAction::Callers => callers::show(screen, shared),
        ScreenAction::Header => {
            let fields = &shared.view.profile().header.fields;
            let indent = fields.iter().map(|(name, _)| name.len()).max().unwrap_or(0).min(20) + 2;
            let name = |name| Line::of(Role::Label, format!("{name:0$} ", indent - 1));
            let field =
                |(key, value): &(String, String)| name(key.clone()).with(Role::Plain, value);
            shared.open(Popup::page("Header", fields.iter().map(field).collect(), indent));
        }
        ScreenAction::Diagnostics => {
            let describe = |it: &Diagnostic| match shared.comparison {
                Some(_) => Line::of(Role::Plain, it.to_string()),
                None => listing::describe_diagnostic(&shared.view, it),
            };
            let lines = diagnostics(shared).iter().flat_map(|it| [Line::default(), describe(it)]);
            shared.open(Popup::page("Warnings", lines.skip(1).collect(), 2));
        }
    }
}

//! What the user can ask for, and with which keys. Dispatch, the footer, the menu, help and the
//! manual all come from the tables that the screens make with [`actions`].
//!
//! perf's keys do what they do in perf. Any other key has one meaning on every screen, and is none
//! that perf uses. A rarely used action has no key, since the menu reaches it.

mod keymap;
mod keystroke;
#[cfg(test)]
mod tests;

use std::fmt;

pub use keymap::{Binding, Bindings, Keymap, Preset};
pub use keystroke::Keystroke;

use super::app::App;

/// The name of an action. Screens use one name for one meaning, so a key that the user binds works
/// on all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Action(pub(super) &'static str);

/// Writes the name in kebab case, as the preferences file has it.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.char_indices().try_for_each(|(at, c)| {
            let dash = if at > 0 && c.is_ascii_uppercase() { "-" } else { "" };
            write!(f, "{dash}{}", c.to_ascii_lowercase())
        })
    }
}

/// One row of a screen's table of actions.
#[derive(Debug)]
pub struct ActionSpec {
    /// The heading under which help and the menu list it.
    pub group: &'static str,
    pub action: Action,
    pub keys: &'static str,
    pub help: &'static str,
    /// A rank and a word for the footer. A narrow footer keeps the lowest ranks.
    pub hint: Option<(u8, &'static str)>,
    pub run: fn(&mut App),
    pub state: fn(&App) -> State,
}

/// What an action can do here and now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// The action changes a setting, which now has this value.
    Value(&'static str),
    /// The action may be run, but it is unlikely to do anything, so the footer leaves it out.
    Idle,
    /// The action cannot be run, for this reason. The footer and the menu leave it out.
    Refused(&'static str),
}

impl State {
    pub fn on_off(is_on: bool) -> Self {
        Self::Value(if is_on { "on" } else { "off" })
    }

    pub fn ready_if(is_useful: bool) -> Self {
        if is_useful { Self::Ready } else { Self::Idle }
    }
}

/// The actions that one function carries out.
pub type Section = &'static [ActionSpec];

/// Declares an enum of actions and their [`Section`], as `ALL`. After the enum's name come the
/// function that runs an action and, optionally, the function that gives its [`State`]. Under each
/// heading, a row is a variant, its keys, its help and, optionally, its [`ActionSpec::hint`].
macro_rules! actions {
    ($visibility:vis enum $name:ident => $act:expr; $($rows:tt)+) => {
        $crate::tui::keys::actions! {
            $visibility enum $name => $act,
                |_: &dyn $crate::tui::screen::Screen, _, _| $crate::tui::keys::State::Ready;
            $($rows)+
        }
    };
    (
        $visibility:vis enum $name:ident => $act:expr, $state:expr;
        $($group:literal {
            $($action:ident $keys:literal $help:literal $([$rank:literal $word:literal])?)+
        })+
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name {
            $($($action,)+)+
        }

        impl $name {
            pub const ALL: $crate::tui::keys::Section = &[$($($crate::tui::keys::ActionSpec {
                group: $group,
                action: $crate::tui::keys::Action(stringify!($action)),
                keys: $keys,
                help: $help,
                hint: [$(Some(($rank, $word)),)? None][0],
                run: |app| app.act($act, $name::$action),
                state: |app| app.state($state, $name::$action),
            },)+)+];
        }

        impl From<$name> for $crate::tui::keys::Action {
            fn from(action: $name) -> Self {
                $name::ALL[action as usize].action
            }
        }
    };
}

pub(super) use actions;

//! What the user can ask for, and with which keys. Dispatch, the footer, help and the manual's list
//! all come from the tables that the screens make with [`actions`].
//!
//! perf's keys do what they do in perf. Everything else takes keys that perf leaves free there.

mod keymap;
mod keystroke;

use std::fmt;

pub use keymap::{Binding, Bindings, Keymap, Preset};
pub use keystroke::Keystroke;

use super::app::App;

/// Screens use one name for one meaning, so that a key which the user binds holds on all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Action(pub(super) &'static str);

/// As the preferences file has it: in kebab case.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.char_indices().try_for_each(|(at, c)| {
            let dash = if at > 0 && c.is_ascii_uppercase() { "-" } else { "" };
            write!(f, "{dash}{}", c.to_ascii_lowercase())
        })
    }
}

/// An action that a screen offers.
#[derive(Debug)]
pub struct Offer {
    /// Its heading in help.
    pub group: &'static str,
    pub action: Action,
    pub keys: &'static str,
    pub help: &'static str,
    /// Its word in the footer, where a lower rank keeps its place longer as the terminal narrows.
    pub hint: Option<(u8, &'static str)>,
    pub run: fn(&mut App),
}

/// The actions that one function carries out.
pub type Section = &'static [Offer];

/// Declares an enum of actions, the function that is given them, and their [`Section`] as `ALL`.
/// Under each heading, a row is a variant, its keys, its help, and perhaps its [`Offer::hint`].
macro_rules! actions {
    (
        $(#[$doc:meta])* $visibility:vis enum $name:ident => $act:expr;
        $($group:literal {
            $($action:ident $keys:literal $help:literal $([$rank:literal $word:literal])?)+
        })+
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name { $($($action,)+)+ }

        impl $name {
            pub const ALL: $crate::tui::keys::Section = &[$($($crate::tui::keys::Offer {
                group: $group,
                action: $crate::tui::keys::Action(stringify!($action)),
                keys: $keys,
                help: $help,
                hint: [$(Some(($rank, $word)),)? None][0],
                run: |app| app.act($act, $name::$action),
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

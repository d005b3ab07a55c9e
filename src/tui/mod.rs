//! The full-screen interface: key to action, action to state, state to frame.
//!
//! `keymap` turns keys into actions, `app` applies them to the state in `screens`, and `draw` only
//! reads that state. `terminal` and `event_loop` are all that touches the outside.

mod action;
mod app;
mod areas;
mod bindings;
mod cursor;
mod draw;
mod event_loop;
mod key;
mod keymap;
mod screens;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;

pub use action::Action;
pub use app::{Settings, Start};
pub use event_loop::{Interface, Signalled};
pub use key::Key;
pub use keymap::{Keymap, Preset};
pub use theme::Theme;

//! The full-screen interface: key to action, action to state, state to frame.
//!
//! Each of `screens` owns its state, its keys and its drawing, and gets everything else from
//! `shared`. `app` stacks them. `terminal` and `event_loop` are all that touches the outside.

mod app;
mod canvas;
mod cursor;
mod event_loop;
mod fuzzy;
mod id_mapper;
mod keys;
mod live;
mod prelude;
mod prompt;
mod saving;
mod screen;
pub mod screens;
mod settings;
mod shared;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod work;

pub use event_loop::{Interface, Signalled};
pub use keys::{Action, Keymap, Keystroke, Preset};
pub use live::{RecordedProgram, SampleSource};
pub use screens::Start;
pub use settings::Settings;
pub use theme::Theme;

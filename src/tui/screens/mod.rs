//! The state of each screen, and the moves within it. None of it knows about bindings or frames.

mod flame;
mod fuzzy;
mod pane;
mod popup;
mod prompt;
mod source_panel;
mod symbols;
mod timeline;

pub use flame::Flame;
pub use fuzzy::{Pattern, contains};
pub use pane::{Landing, Pane, Stop};
pub use popup::{Choice, Popup};
pub use prompt::{Prompt, Question};
pub use source_panel::SourcePanel;
pub use symbols::{Expansion, Selected, Symbols};
pub use timeline::{Axis, TimelinePanel};

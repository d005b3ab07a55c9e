//! Text, JSON and HTML, from the same rows as the screen.

mod diff;
mod hot_regions;
pub mod html;
pub mod json;
pub mod script;
mod text;

pub use text::Printer;

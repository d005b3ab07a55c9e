//! Text and JSON, from the same rows as the screen.

mod diff;
mod hot_regions;
pub mod html;
pub mod json;
mod text;

pub use text::Printer;

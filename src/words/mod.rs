//! Formats numbers and untrusted text for display.

mod count;
mod text;

pub use count::{count, plural};
pub use text::{base_name, is_unprintable, printable};

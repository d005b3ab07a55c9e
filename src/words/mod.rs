//! Numbers and untrusted text, made fit for people to read.

mod count;
mod text;

pub use count::{count, plural};
pub use text::{is_unprintable, printable};

//! The screens of a comparison: the list of functions, two listings side by side, and the flame graph.

mod flame;
mod list;
mod pair;
#[cfg(test)]
mod tests;

pub use flame::KEYS as FLAME_KEYS;
pub use list::{ChangeScreen, KEYS as LIST_KEYS};
pub use pair::{KEYS as PAIR_KEYS, compare_versions};

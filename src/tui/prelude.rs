//! The types that nearly every screen needs.

pub use std::sync::Arc;

pub use ratatui::layout::{Position, Rect};

pub use super::app::App;
pub use super::canvas::{Canvas, Emphasis};
pub use super::cursor::{Cursor, Gesture, Motion, round};
pub use super::id_mapper::IdMapper;
pub(super) use super::keys::{ActionSpec, Section, State, actions};
pub use super::screen::{Cover, Refresh, Screen, Selected, Signs, Target, titled};
pub use super::shared::{Effect, Inputs, Shared};
pub use crate::listing::{Line, Role};
pub use crate::query::View;

//! What a screen is to the stack that holds it.

use std::any::Any;
use std::sync::atomic::AtomicBool;

use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::canvas::Canvas;
use super::cursor::{Gesture, Motion};
use super::keys::{Action, Section};
use super::shared::{Basis, Shared};
use crate::listing::{Line, Role};
use crate::model::{FunctionId, Offset, Profile, SymbolId};
use crate::query::Key;

pub trait Screen: Any {
    /// Without the keys that all screens have.
    fn keys(&self) -> &'static [Section];

    /// Gives it its room. This follows each change, so that drawing need change nothing.
    fn fit(&mut self, room: Rect, shared: &Shared);

    /// Costs only the visible rows.
    fn draw(&self, canvas: &mut Canvas, shared: &Shared);

    fn step(&mut self, motion: Motion, shared: &mut Shared);

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared);

    fn cover(&self) -> Cover {
        Cover::Whole
    }

    fn title(&self, shared: &Shared, _width: usize) -> Line {
        Line::of(Role::Title, format!(" {}", shared.settings.name))
    }

    fn status(&self, _shared: &Shared) -> Line {
        Line::default()
    }

    /// What it leaves out, beyond the filter.
    fn hides(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether the action is worth its place in the footer.
    fn hints_at(&self, _action: Action, _shared: &Shared) -> bool {
        true
    }

    /// What its signs mean, for help.
    fn signs(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn selected(&self) -> Option<Selected> {
        None
    }

    /// Follows the selection of a screen above it.
    fn select(&mut self, _symbol: SymbolId) {}

    /// Opens what is selected.
    fn choose(&mut self, shared: &mut Shared) {
        super::screens::overview::annotate(shared);
    }

    fn undo(&mut self, shared: &mut Shared) {
        shared.undo();
    }

    fn leave(&mut self, shared: &mut Shared) {
        shared.close();
    }

    /// The work that lets it show `next`, unless that is all the same to it. `shared` still holds
    /// what it shows now.
    fn renew(&self, _next: &Basis, _shared: &Shared) -> Option<Renewal> {
        None
    }

    /// Starts the work that its room or the selection has made necessary.
    fn catch_up(&mut self, _shared: &mut Shared) {}
}

/// How much a screen hides of the one beneath it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    Whole,
    /// With the rows that it would like. The one beneath has the rest.
    Top(usize),
    /// It places itself over the other, which keeps the title and the status.
    Floating,
}

/// What the cursor of an overview is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selected {
    /// A group without a symbol, such as a thread.
    Group(Key),
    Symbol(SymbolId),
    /// A caller, and what it calls.
    Caller(SymbolId, SymbolId),
    Function(FunctionId),
    Code(FunctionId, Offset),
}

impl Selected {
    pub fn symbol(self, profile: &Profile) -> Option<SymbolId> {
        match self {
            Self::Group(_) => None,
            Self::Symbol(symbol) | Self::Caller(symbol, _) => Some(symbol),
            Self::Function(id) | Self::Code(id, _) => Some(profile.functions[id].symbol),
        }
    }
}

/// Work for another thread, and how its screen takes the result in.
pub struct Renewal(pub(super) Box<dyn FnOnce(&AtomicBool) -> Adoption + Send>);

pub(super) type Adoption = Box<dyn FnOnce(&mut dyn Screen) + Send>;

impl Renewal {
    /// The cursor may have moved by the time that `adopt` runs, but nothing else has changed.
    pub fn new<S: Screen, T: Send + 'static>(
        work: impl FnOnce(&AtomicBool) -> T + Send + 'static,
        adopt: impl FnOnce(&mut S, T) + Send + 'static,
    ) -> Self {
        Self(Box::new(|stale| {
            let result = work(stale);
            Box::new(|screen| adopt(screen.as_mut().expect("a screen renews itself"), result))
        }))
    }
}

impl dyn Screen {
    pub fn is<S: Screen>(&self) -> bool {
        (self as &dyn Any).is::<S>()
    }

    fn as_mut<S: Screen>(&mut self) -> Option<&mut S> {
        (self as &mut dyn Any).downcast_mut()
    }
}

/// Whom an action or an answer is for: the topmost screen of a type or, as `dyn Screen`, of any.
pub trait Addressee: 'static {
    fn of(screen: &mut dyn Screen) -> Option<&mut Self>;
}

impl<S: Screen> Addressee for S {
    fn of(screen: &mut dyn Screen) -> Option<&mut Self> {
        screen.as_mut()
    }
}

impl Addressee for dyn Screen {
    fn of(screen: &mut dyn Screen) -> Option<&mut Self> {
        Some(screen)
    }
}

/// A row for the titles of a list's columns, if there is room for one, and the rest.
pub fn titled(room: Rect) -> [Rect; 2] {
    let titles = Constraint::Length((room.height > 2).into());
    Layout::vertical([titles, Constraint::Fill(1)]).areas(room)
}

//! The trait that every screen implements, and the types through which it talks to the stack.

use std::any::Any;
use std::sync::atomic::AtomicBool;

use ratatui::layout::{Constraint, Layout};

use super::screens::overview;
use super::screens::tabs::Tab;
use crate::model::{FunctionId, Offset, Profile, SymbolId};
use crate::query::Key;
use crate::tui::prelude::*;

/// The signs that a screen draws, each with its meaning.
pub type Signs = &'static [(&'static str, &'static str)];

pub trait Screen: Any {
    /// The screen's own actions, without those that all screens have.
    fn keys(&self) -> &'static [Section];

    /// Gives the screen its area. This is called after each change, so that drawing only reads.
    fn fit(&mut self, room: Rect, shared: &Shared);

    /// Drawing must cost only the visible rows.
    fn draw(&self, canvas: &mut Canvas, shared: &Shared);

    fn step(&mut self, motion: Motion, shared: &mut Shared);

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared);

    fn cover(&self) -> Cover {
        Cover::Whole
    }

    /// The tab that this screen is, if it is one.
    fn tab(&self) -> Option<Tab> {
        None
    }

    /// The names of the functions that leaving this screen step by step goes through, the first
    /// visited first. The last is the function that it shows now.
    fn trail(&self) -> Vec<String> {
        Vec::new()
    }

    fn title(&self, shared: &Shared, width: usize) -> Line {
        overview::title(shared, width)
    }

    /// The status line. It takes more rows if it holds a warning that does not fit.
    fn status(&self, _shared: &Shared) -> Line {
        Line::default()
    }

    /// Descriptions of what the screen leaves out, besides the samples that the filter drops.
    fn hides(&self, _shared: &Shared) -> Vec<String> {
        Vec::new()
    }

    fn signs(&self) -> Signs {
        &[]
    }

    fn selected(&self) -> Option<Selected> {
        None
    }

    /// Moves the cursor to what was selected on another screen.
    fn select(&mut self, _selected: Selected) {}

    /// Moves the cursor to the next or the previous function, and returns that.
    fn select_neighbour(&mut self, _forward: bool) -> Option<Selected> {
        None
    }

    /// Opens what is selected.
    fn choose(&mut self, shared: &mut Shared) {
        overview::annotate(shared.selected, shared);
    }

    /// Undoes the screen's own last zoom or selection, and returns whether it had one.
    fn undo(&mut self) -> bool {
        false
    }

    fn leave(&mut self, shared: &mut Shared) {
        shared.close();
    }

    /// The work that the screen needs before it can show `next`, if it needs any. `shared` still
    /// holds the current inputs.
    fn refresh(&self, _next: &Inputs, _shared: &Shared) -> Option<Refresh> {
        None
    }

    /// Starts any work that the screen's size or selection has made necessary.
    fn catch_up(&mut self, _shared: &mut Shared) {}
}

/// How much a screen hides of the one beneath it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    Whole,
    /// The screen takes up to this many rows at the top. The one under it has the rest.
    Top(usize),
    /// The screen is a popup. The one under it keeps the title and the status line.
    Floating,
}

/// What the cursor of a screen is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selected {
    /// A group without a symbol, such as a thread.
    Group(Key),
    Symbol(SymbolId),
    /// A caller, and what it calls.
    Caller(SymbolId, SymbolId),
    Function(FunctionId),
    Code(FunctionId, Offset),
    /// A row of the comparison.
    Change(usize),
}

impl Selected {
    pub fn symbol(self, profile: &Profile) -> Option<SymbolId> {
        match self {
            Self::Group(_) | Self::Change(_) => None,
            Self::Symbol(symbol) | Self::Caller(symbol, _) => Some(symbol),
            Self::Function(id) | Self::Code(id, _) => Some(profile.functions[id].symbol),
        }
    }
}

/// Work for another thread, whose result is a function that applies it to its screen.
pub struct Refresh(pub(super) Box<dyn FnOnce(&AtomicBool) -> Apply + Send>);

pub(super) type Apply = Box<dyn FnOnce(&mut dyn Screen) + Send>;

impl Refresh {
    /// The cursor may have moved by the time that `apply` runs, but nothing else has changed.
    pub fn new<S: Screen, T: Send + 'static>(
        work: impl FnOnce(&AtomicBool) -> T + Send + 'static,
        apply: impl FnOnce(&mut S, T) + Send + 'static,
    ) -> Self {
        Self(Box::new(|stale| {
            let result = work(stale);
            Box::new(|screen| apply(S::of_mut(screen).expect("a screen refreshes itself"), result))
        }))
    }
}

/// Selects the screen that receives an action or a callback: the topmost of this type. As
/// `dyn Screen`, it selects the topmost of all.
pub trait Target: 'static {
    fn of(screen: &dyn Screen) -> Option<&Self>;
    fn of_mut(screen: &mut dyn Screen) -> Option<&mut Self>;
}

impl<S: Screen> Target for S {
    fn of(screen: &dyn Screen) -> Option<&Self> {
        (screen as &dyn Any).downcast_ref()
    }

    fn of_mut(screen: &mut dyn Screen) -> Option<&mut Self> {
        (screen as &mut dyn Any).downcast_mut()
    }
}

impl Target for dyn Screen {
    fn of(screen: &dyn Screen) -> Option<&Self> {
        Some(screen)
    }

    fn of_mut(screen: &mut dyn Screen) -> Option<&mut Self> {
        Some(screen)
    }
}

/// Splits `room` into a row for the titles of a list, if there is room for one, and the rest.
pub fn titled(room: Rect) -> [Rect; 2] {
    let titles = Constraint::Length((room.height > 2).into());
    Layout::vertical([titles, Constraint::Fill(1)]).areas(room)
}

//! The annotation of one function.

mod draw;
mod menus;
mod navigating;
mod opening;
mod rows;
mod searching;
mod source_panel;
mod status;
mod taking;
mod toggles;

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

pub use self::opening::{open, open_symbol};
pub use self::rows::{Landing, Pane};
pub use self::taking::file_stem;
pub use self::toggles::{ShowAction, switch_shared};

use self::navigating::MoveAction;
use self::taking::TakeAction;
use crate::analysis::Annotation;
use crate::ingest::Completeness;
use crate::listing::{Line, Role};
use crate::model::{FunctionId, ObjectKind, Profile};
use crate::query::View;
use crate::tui::canvas::Canvas;
use crate::tui::carry::Carry;
use crate::tui::cursor::{Gesture, Motion};
use crate::tui::keys::{Action, Section};
use crate::tui::screen::{Renewal, Screen};
use crate::tui::shared::{Basis, Shared};

pub const KEYS: &[Section] = &[MoveAction::ALL, TakeAction::ALL, ShowAction::ALL];

const SIGNS: [(&str, &str); 8] = [
    ("↑ ↓", "a jump up or down, whose edge is drawn to the left"),
    ("↘", "a guard: a jump to a cold exit, whose edge shows at the cursor"),
    ("→ ←", "a call or a jump out of the function; a return"),
    ("├── ├╌╌", "a pair that the core fuses; one that it likely fuses"),
    ("loop 57%", "the head of a loop, and its share with its inner loops"),
    ("9% beneath", "the share of the event in what a call calls"),
    ("⋯", "folded code or padding, which has no samples"),
    ("░▒▓█", "where the samples are, along the scroll bar"),
];

/// A pane with its keys.
struct Annotator {
    pane: Pane,
    /// What a running JIT has compiled in place of the function since it was opened.
    successor: Option<FunctionId>,
}

impl Annotator {
    /// Whether it shows the recording that the screens share, and not one that that is compared with.
    fn is_of_shared_recording(&self, shared: &Shared) -> bool {
        self.pane.annotation.view.is_of_same_recording(&shared.view)
    }
}

impl Screen for Annotator {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn fit(&mut self, room: Rect, shared: &Shared) {
        self.pane.fit(room, shared.settings.options);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        self.pane.draw(canvas, true, status::legend(&self.pane, shared));
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        match self.pane.focused_source() {
            Some(source) => {
                source.cursor.step(motion);
                self.pane.follow_source();
            }
            None => self.pane.cursor.step(motion),
        }
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        if self.pane.mouse(gesture, at) {
            self.follow(shared);
        }
    }

    fn title(&self, _: &Shared, width: usize) -> Line {
        status::title(&self.pane, width)
    }

    fn status(&self, shared: &Shared) -> Line {
        if self.successor.is_some() && self.pane.anchor.is_none() {
            let mut line = Line::of(Role::Warning, "This function was compiled again; ");
            line.push(Role::Key, shared.key(MoveAction::NextCompilation));
            line.push(Role::Plain, " goes there");
            return line;
        }
        status::status(&self.pane, shared)
    }

    fn hints_at(&self, action: Action, _: &Shared) -> bool {
        action != MoveAction::Callers.into()
            || self.pane.annotation.view.profile().stacks.has_calls()
    }

    fn signs(&self) -> &'static [(&'static str, &'static str)] {
        &SIGNS
    }

    /// Drops the source or the selection, or else leaves the function, as perf does.
    fn leave(&mut self, shared: &mut Shared) {
        let pane = &mut self.pane;
        if pane.focused_source().is_none() && pane.anchor.take().is_some()
            || pane.source.take().is_some()
        {
            return;
        }
        match pane.caller.clone() {
            Some(call) => {
                pane.history.truncate(call.depth);
                self.return_to(Arc::unwrap_or_clone(call), shared);
            }
            None => shared.close(),
        }
    }

    fn renew(&self, next: &Basis, shared: &Shared) -> Option<Renewal> {
        let (old, options) = (self.pane.annotation.clone(), next.analysis.clone());
        let view = if self.is_of_shared_recording(shared) { &next.view } else { &old.view }.clone();
        if Arc::ptr_eq(&view, &old.view) && options == old.options {
            return None;
        }
        let successor = self.successor;
        let work = move |_: &_| {
            let kept = successor.and_then(|id| Carry { from: &old.view, to: &view }.function(id));
            (newly_compiled(&old, &view).or(kept), Arc::new(old.again(view, options)))
        };
        Some(Renewal::new(work, |screen: &mut Self, (successor, annotation)| {
            screen.successor = successor;
            screen.pane.renew(annotation);
        }))
    }
}

/// The last compilation of the function, in any tier, if it is later than `old` and new in `view`.
fn newly_compiled(old: &Annotation, view: &View) -> Option<FunctionId> {
    let is_growing = matches!(old.view.recording().completeness, Completeness::Growing { .. });
    if !is_growing || old.code.routine.object.kind != ObjectKind::Jit {
        return None;
    }
    // The function itself may have left the window, so it is found by its name.
    let (Profile { symbols, functions, .. }, own) = (view.profile(), &old.code.routine);
    let (symbol, _) = symbols.iter().find(|(_, it)| *it.name == *own.name)?;
    let loaded = own.function.and_then(|id| old.view.profile().functions[id].loaded);
    let tiers = view.tiers_of(symbol).iter().copied().chain([symbol]);
    let is_new = |&id: &FunctionId| Carry { from: view, to: &old.view }.function(id).is_none();
    let new = tiers.flat_map(|tier| view.functions_of(tier)).copied().filter(is_new);
    new.max_by_key(|&id| functions[id].loaded).filter(|&id| functions[id].loaded >= loaded)
}

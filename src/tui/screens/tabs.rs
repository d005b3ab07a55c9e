//! The tabs, which are the views of a whole profile. They share the selection and the filters.
//!
//! A new view is a variant of [`Tab`], and an action that goes to it.

use super::flame::Flame;
use super::overview::NO_SAMPLES;
use super::timeline::TimelinePanel;
use super::{compilations, loops};
use crate::model::ObjectKind;
use crate::tui::keys::Action;
use crate::tui::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Functions,
    Loops,
    Flame,
    Compilations,
    Timeline,
}

const ALL: [Tab; 5] = [Tab::Functions, Tab::Loops, Tab::Flame, Tab::Compilations, Tab::Timeline];

actions! {
    pub enum TabAction => act, state;
    "Tabs" {
        NextTab      "]"  "the next tab"  [1 "next tab"]
        PreviousTab  "["  "the previous tab"  [8 "previous tab"]
        Functions    ""   "the functions"
        Loops        ""   "the hot loops of every function"
        Flame        ""   "the flame graph"
        CompilationsTab  ""  "what the JIT compiled, and why it deoptimised"
        Timeline     ""   "the timeline"
    }
}

impl Tab {
    pub fn name(self) -> &'static str {
        match self {
            Self::Functions => "Functions",
            Self::Loops => "Loops",
            Self::Flame => "Flame",
            Self::Compilations => "Compilations",
            Self::Timeline => "Timeline",
        }
    }

    /// Why the strip leaves the tab out.
    fn why_absent(self, shared: &Shared) -> Option<&'static str> {
        let has_jit =
            || shared.view.profile().objects.values().any(|it| it.kind == ObjectKind::Jit);
        match self {
            Self::Functions | Self::Flame => None,
            _ if shared.comparison.is_some() => Some("A comparison has no such tab"),
            Self::Compilations if !has_jit() => Some("No sample is in the code of a JIT"),
            _ => None,
        }
    }

    /// Why the tab has nothing to show, if that can be told quickly.
    fn refusal(self, shared: &Shared) -> Option<&'static str> {
        match self {
            Self::Flame | Self::Timeline if shared.view.event.is_none() => Some(NO_SAMPLES),
            Self::Flame if shared.comparison.as_ref().is_some_and(|it| !it.has_chains()) => {
                Some("Both sides need call chains; record with -g, or --call-graph dwarf")
            }
            _ => self.why_absent(shared),
        }
    }

    pub fn show(self, app: &mut App) {
        if let Some(why) = self.refusal(&app.shared) {
            return app.shared.say(why);
        }
        let selected = app.selection();
        let is_current = self == app.tab();
        let width = app.shared.width;
        let shared = &mut app.shared;
        match self {
            _ if is_current => {
                while app.top().screen.tab().is_none() {
                    app.close();
                }
            }
            Self::Functions => app.leave_tab(),
            Self::Loops => loops::open(shared, selected, false),
            Self::Flame => replace(shared, move |it| Flame::open(&it, selected)),
            Self::Compilations => compilations::open(shared, selected),
            Self::Timeline => replace(shared, move |it| TimelinePanel::open(&it, selected, width)),
        }
    }
}

/// Builds a tab on another thread, and then shows it in place of the current one.
pub fn replace<S: Screen + Send>(
    shared: &mut Shared,
    build: impl FnOnce(Inputs) -> S + Send + 'static,
) {
    let inputs = shared.inputs.clone();
    let work = move |_: &_| build(inputs);
    shared.start_for_stack(Some("Summing the samples"), work, |app, screen| {
        app.leave_tab();
        app.open(Box::new(screen));
    });
}

fn in_strip(current: Tab, shared: &Shared) -> impl Iterator<Item = Tab> {
    ALL.into_iter().filter(move |&tab| tab == current || tab.why_absent(shared).is_none())
}

/// The current tab is in brackets, and a tab with nothing to show is faint.
pub fn strip(current: Tab, shared: &Shared) -> Line {
    let mut line = Line::default();
    for tab in in_strip(current, shared) {
        match tab.refusal(shared) {
            _ if tab == current => line.push(Role::Key, format!("[{}]", tab.name())),
            Some(_) => line.push(Role::Faint, format!(" {} ", tab.name())),
            None => line.push(Role::Plain, format!(" {} ", tab.name())),
        };
    }
    line.with(Role::Faint, "│")
}

/// The tab whose name the strip has in that column.
pub fn at_column(column: usize, current: Tab, shared: &Shared) -> Option<Tab> {
    let mut end = 0;
    in_strip(current, shared).find(|tab| {
        end += tab.name().len() + 2;
        column < end
    })
}

fn usable(shared: &Shared) -> Vec<Tab> {
    ALL.into_iter().filter(|tab| tab.refusal(shared).is_none()).collect()
}

/// An action that goes to one tab starts with the tab's name.
fn tab_of(action: TabAction) -> Option<Tab> {
    ALL.into_iter().find(|tab| Action::from(action).0.starts_with(tab.name()))
}

fn state(_: &dyn Screen, action: TabAction, shared: &Shared) -> State {
    let refusal = match tab_of(action) {
        Some(tab) => tab.refusal(shared),
        None if usable(shared).len() < 2 => Tab::Flame.refusal(shared),
        None => None,
    };
    refusal.map_or(State::Ready, State::Refused)
}

fn act(_: &mut dyn Screen, action: TabAction, shared: &mut Shared) {
    shared.defer(move |app| {
        let tabs = usable(&app.shared);
        let current = tabs.iter().position(|&tab| tab == app.tab());
        let neighbour = tabs[round(current, action == TabAction::NextTab, tabs.len())];
        tab_of(action).unwrap_or(neighbour).show(app);
    });
}

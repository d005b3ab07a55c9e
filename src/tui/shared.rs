//! What the screens share: the recording with its event and filter, the settings, the status line,
//! and the ways to reach the stack and one another.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use super::Settings;
use super::app::App;
use super::cursor::round;
use super::keys::{Action, Bindings, Keystroke};
use super::live::Supply;
use super::screen::{Addressee, Screen, Selected};
use super::work::{Job, Work};
use crate::analysis::AnalysisOptions;
use crate::listing::{Line, ReportOptions, Role};
use crate::model::SymbolId;
use crate::query::{Condition, Filter, View};

pub struct Shared {
    pub view: Arc<View>,
    pub settings: Settings,
    pub supply: Supply,
    /// Whether later states of the recording are held back.
    pub is_frozen: bool,
    /// Of the screen that fills the terminal.
    pub selected: Option<Selected>,
    /// Of the screen under the popups.
    pub bindings: Rc<Bindings>,
    /// Of the terminal.
    pub width: usize,
    /// The key that is being acted on.
    pub pressed: Option<Keystroke>,
    /// Stands in the status line until the next key.
    pub message: Option<Line>,
    pub effects: Vec<Effect>,
    pub(super) work: Work,
    /// For the stack to do, once the screen that asked has returned.
    pub(super) errands: VecDeque<Errand>,
}

pub(super) type Errand = Box<dyn FnOnce(&mut App)>;

/// What only the event loop can do.
pub enum Effect {
    Quit,
    Suspend,
    Copy(String),
    Run(Job),
    /// Has the feed forget its samples.
    Clear,
}

/// All that the screens are computed from.
#[derive(Clone)]
pub struct Basis {
    pub view: Arc<View>,
    pub report: ReportOptions,
    pub analysis: AnalysisOptions,
}

impl Shared {
    pub fn new(view: Arc<View>, mut settings: Settings) -> Self {
        settings.analysis.lines |= settings.options.needs_lines();
        Self {
            view,
            supply: Supply::File,
            is_frozen: false,
            selected: None,
            bindings: Rc::default(),
            width: 0,
            pressed: None,
            message: settings.greeting.as_ref().map(|text| Line::of(Role::Warning, text)),
            effects: Vec::new(),
            work: Work::default(),
            errands: VecDeque::new(),
            settings,
        }
    }

    /// The key of `action` on this screen, for a message.
    pub fn key(&self, action: impl Into<Action>) -> String {
        self.bindings.of(action).map(|binding| binding.key()).unwrap_or_default()
    }

    pub fn say(&mut self, text: impl AsRef<str>) {
        self.message = Some(Line::of(Role::Plain, text));
    }

    pub fn complain(&mut self, text: impl AsRef<str>) {
        self.message = Some(Line::of(Role::Warning, text));
    }

    pub fn selected_symbol(&self) -> Option<SymbolId> {
        self.selected?.symbol(self.view.profile())
    }

    pub(super) fn errand(&mut self, errand: impl FnOnce(&mut App) + 'static) {
        self.errands.push_back(Box::new(errand));
    }

    pub fn open(&mut self, screen: impl Screen) {
        self.errand(|app| app.open(Box::new(screen)));
    }

    /// Closes the top screen, or quits if that is the last.
    pub fn close(&mut self) {
        self.errand(App::close);
    }

    /// Hands another screen to `act`, if one of its type is open.
    pub fn reach<S: Addressee + ?Sized>(&mut self, act: impl FnOnce(&mut S, &mut Self) + 'static) {
        self.errand(|app| app.reach(act));
    }

    pub fn basis(&self) -> Basis {
        let Settings { report, analysis, .. } = &self.settings;
        Basis { view: self.view.clone(), report: report.clone(), analysis: analysis.clone() }
    }

    /// Has every open screen renewed for `next`, and then changes them all at once. If that is
    /// cancelled or fails, nothing changes.
    pub fn change(&mut self, next: Basis) {
        self.change_then(next, |_: &mut dyn Screen, _| {});
    }

    pub fn change_then<S: Addressee + ?Sized>(
        &mut self,
        mut next: Basis,
        then: impl FnOnce(&mut S, &mut Self) + Send + 'static,
    ) {
        next.analysis.relative = next.report.relative;
        next.analysis.all_events = next.report.all_events;
        self.errand(|app| app.change(next, |app| app.reach(then)));
    }

    pub fn change_report(&mut self, change: impl FnOnce(&mut ReportOptions)) {
        let mut next = self.basis();
        change(&mut next.report);
        self.change(next);
    }

    pub fn change_view(&mut self, view: View) {
        self.change(Basis { view: Arc::new(view), ..self.basis() });
    }

    pub fn step_event(&mut self, forward: bool) {
        if self.has_other_events() {
            let events = self.view.sampled_events();
            let current = events.iter().position(|&event| Some(event) == self.view.event);
            self.choose_event(round(current, forward, events.len()));
        }
    }

    /// `number` counts the events that have samples, from 0.
    pub fn choose_event(&mut self, number: usize) {
        match self.view.sampled_events().get(number) {
            Some(&event) => {
                self.settings.keeps_event = true;
                self.change_view(self.view.of_event(event));
            }
            None => self.say(format!("There is no event {number}")),
        }
    }

    pub fn toggle_all_events(&mut self) {
        if self.has_other_events() {
            self.change_report(|report| report.all_events ^= true);
        }
    }

    fn has_other_events(&mut self) -> bool {
        let others = self.view.other_events().next().is_some();
        if !others {
            self.say("The recording has no other event with samples");
        }
        others
    }

    pub fn narrowed(&self, conditions: Vec<Condition>) -> View {
        let view = &self.view;
        let filter = view.filter.conditions().iter().cloned().chain(conditions).collect();
        view.with(view.event, filter, view.inlined)
    }

    pub fn zoom(&mut self, conditions: Vec<Condition>) {
        self.change_view(self.narrowed(conditions));
    }

    /// Drops the filter's condition of that kind, if it has one.
    pub fn zoom_out(&mut self, kind: &Condition) -> bool {
        let mut filter = self.view.filter.clone();
        let had = filter.clear(kind);
        if had {
            self.refilter(filter);
        }
        had
    }

    pub fn refilter(&mut self, filter: Filter) {
        self.change_view(self.view.with(self.view.event, filter, self.view.inlined));
    }

    /// Drops the filter's newest condition or, if it has none, leaves the screen.
    pub fn undo(&mut self) {
        let mut filter = self.view.filter.clone();
        match filter.undo() {
            Some(_) => self.refilter(filter),
            None => self.errand(App::retreat),
        }
    }
}

//! What the screens share: the recording with its event and filter, the settings, the status line,
//! and the ways to reach the stack and one another.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use super::Settings;
use super::app::App;

use super::keys::{Action, ActionSpec, Bindings, Keystroke};
use super::live::Supply;
use super::screen::{Screen, Selected, Target};
use super::work::{Job, Work};
use crate::analysis::{AnalysisOptions, Modeller};
use crate::compare::Comparison;
use crate::listing::{Line, ReportOptions, Role};
use crate::model::{Diagnostic, SymbolId};
use crate::query::{Condition, Filter, View, Weight};

pub struct Shared {
    pub view: Arc<View>,
    pub settings: Settings,
    /// The name filter. Tables list the names that match it, and the flame graph marks them.
    pub query: String,
    pub collapses_recursion: bool,
    /// If two sets of runs are compared, `view` is the first run after.
    pub comparison: Option<Arc<Comparison>>,
    /// What makes the comparison doubtful.
    pub doubts: Vec<Diagnostic>,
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
    /// The last action. If it changed a setting, the status line shows the new value until the next key.
    pub announced: Option<&'static ActionSpec>,
    pub effects: Vec<Effect>,
    pub(super) work: Work,
    /// For the stack to do, once the screen that asked has returned.
    pub(super) deferred: VecDeque<Deferred>,
}

pub(super) type Deferred = Box<dyn FnOnce(&mut App)>;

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
pub struct Inputs {
    pub view: Arc<View>,
    pub report: ReportOptions,
    pub analysis: AnalysisOptions,
    pub query: String,
    pub collapses_recursion: bool,
    pub comparison: Option<Arc<Comparison>>,
}

impl Inputs {
    /// Whether the same samples are shown as now.
    pub fn has_samples_of(&self, shared: &Shared) -> bool {
        let address = |it: &Option<Arc<Comparison>>| it.as_ref().map(Arc::as_ptr);
        Arc::ptr_eq(&self.view, &shared.view)
            && address(&self.comparison) == address(&shared.comparison)
    }
}

impl Shared {
    pub fn new(view: Arc<View>, mut settings: Settings) -> Self {
        settings.analysis.lines |= settings.options.needs_lines();
        Self {
            view,
            query: String::new(),
            collapses_recursion: false,
            comparison: None,
            doubts: Vec::new(),
            announced: None,
            supply: Supply::File,
            is_frozen: false,
            selected: None,
            bindings: Rc::default(),
            width: 0,
            pressed: None,
            message: settings.greeting.as_ref().map(|text| Line::of(Role::Warning, text)),
            effects: Vec::new(),
            work: Work::default(),
            deferred: VecDeque::new(),
            settings,
        }
    }

    /// What to press for `action` on this screen, for a message. An action without a key is in the menu.
    pub fn key(&self, action: impl Into<Action>) -> String {
        self.bindings
            .of(action)
            .and_then(|binding| binding.key())
            .unwrap_or_else(|| "the menu".into())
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

    pub(super) fn defer(&mut self, deferred: impl FnOnce(&mut App) + 'static) {
        self.deferred.push_back(Box::new(deferred));
    }

    pub fn open(&mut self, screen: impl Screen) {
        self.defer(|app| app.open(Box::new(screen)));
    }

    /// Closes the top screen, or quits if that is the last.
    pub fn close(&mut self) {
        self.defer(App::close);
    }

    /// Hands another screen to `act`, if one of its type is open.
    pub fn reach<S: Target + ?Sized>(&mut self, act: impl FnOnce(&mut S, &mut Self) + 'static) {
        self.defer(|app| app.reach(act));
    }

    pub fn inputs(&self) -> Inputs {
        Inputs {
            view: self.view.clone(),
            report: self.settings.report.clone(),
            analysis: self.settings.analysis.clone(),
            query: self.query.clone(),
            collapses_recursion: self.collapses_recursion,
            comparison: self.comparison.clone(),
        }
    }

    /// Has every open screen renewed for `next`, and then changes them all at once. If that is
    /// cancelled or fails, nothing changes.
    pub fn change(&mut self, edit: impl FnOnce(&mut Inputs)) {
        self.change_then(edit, |_: &mut dyn Screen, _| {});
    }

    pub fn change_then<S: Target + ?Sized>(
        &mut self,
        edit: impl FnOnce(&mut Inputs),
        then: impl FnOnce(&mut S, &mut Self) + Send + 'static,
    ) {
        let mut next = self.inputs();
        edit(&mut next);
        next.analysis.relative = next.report.relative;
        next.analysis.all_events = next.report.all_events;
        self.defer(|app| app.change(next, |app| app.reach(then)));
    }

    /// Turns the model of the loops on or off. The screens then show its verdicts, so nothing is announced.
    pub fn toggle_model<S: Target>(
        &mut self,
        then: impl FnOnce(&mut S, &mut Self) + Send + 'static,
    ) {
        self.announced = None;
        let modeller = self.settings.analysis.modeller.is_none().then(Modeller::default);
        self.change_then(|next| next.analysis.modeller = modeller, then);
    }

    pub fn change_view(&mut self, view: View) {
        self.change(|next| next.view = Arc::new(view));
    }

    /// The view with `conditions` added to its filter.
    pub fn narrowed(&self, conditions: Vec<Condition>) -> View {
        let filter = self.view.filter.conditions().iter().cloned().chain(conditions).collect();
        self.view.with(self.view.event, filter, self.view.inlined)
    }

    pub fn zoom(&mut self, conditions: Vec<Condition>) {
        self.change_view(self.narrowed(conditions));
    }

    pub fn refilter(&mut self, filter: Filter) {
        self.change_view(self.view.with(self.view.event, filter, self.view.inlined));
    }

    /// What 100% is.
    pub fn whole(&self) -> Weight {
        self.view.whole(self.settings.report.relative)
    }

    /// `% of the run`
    pub fn legend_of_shares(&self) -> String {
        format!("% of the {}", self.view.name_of_whole(self.settings.report.relative))
    }
}

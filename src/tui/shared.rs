//! What the screens share: the recording with its event and filter, the settings, the status line,
//! and the ways to reach the stack and one another.

use std::collections::VecDeque;
use std::rc::Rc;

use super::Settings;

use super::keys::{Action, Bindings, Keystroke};
use super::live::SampleSource;
use super::work::{Job, Work};
use crate::analysis::{AnalysisOptions, Modeller};
use crate::compare::Comparison;
use crate::listing::ReportOptions;
use crate::model::{Diagnostic, SymbolId};
use crate::query::{Condition, Filter, Weight};
use crate::tui::prelude::*;

pub struct Shared {
    /// Only [`Shared::change`] replaces these. `Shared` dereferences to them.
    pub inputs: Inputs,
    pub settings: Settings,
    /// What makes the comparison doubtful.
    pub doubts: Vec<Diagnostic>,
    pub supply: SampleSource,
    /// Whether newer snapshots of the recording are held back.
    pub is_frozen: bool,
    /// The selection of the screen that fills the terminal.
    pub selected: Option<Selected>,
    /// The keys of the screen under the popups.
    pub bindings: Rc<Bindings>,
    /// The width of the terminal.
    pub width: usize,
    /// The key that is being acted on.
    pub pressed: Option<Keystroke>,
    /// A message that the status line shows until the next key.
    pub message: Option<Line>,
    /// The last action. If it changed a setting, the status line shows the new value until the next key.
    pub announced: Option<&'static ActionSpec>,
    pub effects: Vec<Effect>,
    pub(super) work: Work,
    /// The actions that the stack runs once the screen that asked for them has returned.
    pub(super) deferred: VecDeque<Deferred>,
}

pub(super) type Deferred = Box<dyn FnOnce(&mut App)>;

/// What only the event loop can do.
pub enum Effect {
    Quit,
    Suspend,
    Copy(String),
    Run(Job),
    /// Makes the live feed forget its samples.
    Clear,
}

/// All that the screens are computed from.
#[derive(Clone)]
pub struct Inputs {
    pub view: Arc<View>,
    pub report: ReportOptions,
    pub analysis: AnalysisOptions,
    /// The name filter. Tables list the names that match it, and the flame graph marks them.
    pub query: String,
    pub collapses_recursion: bool,
    /// If two sets of runs are compared, `view` is the first "after" run.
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

impl std::ops::Deref for Shared {
    type Target = Inputs;

    fn deref(&self) -> &Inputs {
        &self.inputs
    }
}

impl Shared {
    pub fn new(view: Arc<View>, mut settings: Settings) -> Self {
        settings.analysis.lines |= settings.options.needs_lines();
        let inputs = Inputs {
            view,
            report: std::mem::take(&mut settings.report),
            analysis: std::mem::take(&mut settings.analysis),
            query: String::new(),
            collapses_recursion: false,
            comparison: None,
        };
        Self {
            inputs,
            doubts: Vec::new(),
            announced: None,
            supply: SampleSource::File,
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
        let key = self.bindings.of(action).and_then(|binding| binding.key());
        key.unwrap_or_else(|| "the menu".into())
    }

    pub fn say(&mut self, text: impl AsRef<str>) {
        self.message = Some(Line::of(Role::Plain, text));
    }

    pub fn warn(&mut self, text: impl AsRef<str>) {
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

    /// Closes the top screen, or quits if that is a tab.
    pub fn close(&mut self) {
        self.defer(App::close);
    }

    /// Calls `act` on the topmost screen of its type, if one is open.
    pub fn reach<S: Target + ?Sized>(&mut self, act: impl FnOnce(&mut S, &mut Self) + 'static) {
        self.defer(|app| app.reach(act));
    }

    /// Computes every open screen for the edited inputs, and then changes them all at once. If that is
    /// cancelled or fails, nothing changes.
    pub fn change(&mut self, edit: impl FnOnce(&mut Inputs)) {
        self.change_then(edit, |_: &mut dyn Screen, _| {});
    }

    pub fn change_then<S: Target + ?Sized>(
        &mut self,
        edit: impl FnOnce(&mut Inputs),
        then: impl FnOnce(&mut S, &mut Self) + Send + 'static,
    ) {
        let mut next = self.inputs.clone();
        edit(&mut next);
        next.analysis.relative = next.report.relative;
        next.analysis.all_events = next.report.all_events;
        self.defer(|app| app.change(next, |app| app.reach(then)));
    }

    /// Turns the model of the loops on or off. The screens then show its verdicts, so nothing is announced.
    pub fn toggle_model<S: Target>(&mut self, then: fn(&mut S, &mut Self)) {
        self.announced = None;
        let modeller = self.analysis.modeller.is_none().then(Modeller::default);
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
        self.view.whole(self.report.relative)
    }

    /// `% of the run`
    pub fn legend_of_shares(&self) -> String {
        format!("% of the {}", self.view.name_of_whole(self.report.relative))
    }
}

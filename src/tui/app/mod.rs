//! The stack of open screens. The top one receives the keys.

mod chrome;
mod downloads;
mod input;
mod refresh;

use std::collections::VecDeque;
use std::rc::Rc;

use crossterm::event::Event;
use ratatui::layout::{Constraint, Layout};

use self::chrome::Areas;
use self::refresh::PendingSnapshot;
use super::keys::Bindings;

use super::live::{self, SampleSource};
use super::prompt::Prompt;
use super::screens::everywhere::{self, CommonAction};
use super::screens::overview::FilterAction;
use super::screens::tabs::Tab;
use super::work::Answer;
use crate::tui::prelude::*;

pub struct App {
    pub shared: Shared,
    /// The open screens, the top one last. There is always at least one.
    layers: Vec<Layer>,
    areas: Areas,
    /// The keys that were pressed while work that the user asked for was running.
    waiting: VecDeque<Event>,
    /// Whether the last key was an Esc that had nothing to undo.
    leaving: bool,
    /// Whether work has failed or was cancelled. No background work starts again until the next key.
    is_halted: bool,
    /// A newer snapshot of the recording, which the screens have yet to show.
    pending_snapshot: Option<PendingSnapshot>,
    /// Whether debuginfod has brought files that the recording has not been loaded with.
    outdated: bool,
}

pub struct Layer {
    pub screen: Box<dyn Screen>,
    pub bindings: Rc<Bindings>,
    pub prompt: Option<Prompt>,
    room: Rect,
    /// What a tab had selected when it was opened.
    opened_on: Option<Selected>,
}

impl Layer {
    fn new(screen: Box<dyn Screen>, shared: &Shared) -> Self {
        let mut sections = screen.keys().to_vec();
        if screen.cover() != Cover::Floating {
            sections.extend(everywhere::SCREEN_KEYS);
            sections.extend(if let SampleSource::File = shared.supply { &[] } else { live::KEYS });
        }
        sections.extend(everywhere::KEYS);
        let bindings = Rc::new(shared.settings.keymap.of(sections));
        let opened_on = screen.tab().and(screen.selected());
        Self { screen, bindings, prompt: None, room: Rect::default(), opened_on }
    }
}

impl App {
    pub fn new(first: Box<dyn Screen>, shared: Shared, size: Rect) -> Self {
        let mut app = Self {
            layers: vec![Layer::new(first, &shared)],
            shared,
            areas: Areas { whole: size, ..Areas::default() },
            waiting: VecDeque::new(),
            leaving: false,
            is_halted: false,
            pending_snapshot: None,
            outdated: false,
        };
        app.settle();
        app
    }

    pub fn size(&self) -> Rect {
        self.areas.whole
    }

    pub fn top(&self) -> &Layer {
        self.layers.last().expect("the first screen stays")
    }

    pub fn top_mut(&mut self) -> &mut Layer {
        self.layers.last_mut().expect("the first screen stays")
    }

    /// The position of the topmost screen whose cover is `wanted`.
    fn topmost(&self, wanted: impl Fn(Cover) -> bool) -> usize {
        self.layers.iter().rposition(|layer| wanted(layer.screen.cover())).unwrap_or(0)
    }

    /// The screens that can be seen, the lowest first.
    fn visible(&self) -> &[Layer] {
        &self.layers[self.topmost(|cover| cover == Cover::Whole)..]
    }

    /// The screen under the popups.
    fn base(&self) -> &Layer {
        &self.layers[self.topmost(|cover| cover != Cover::Floating)]
    }

    pub fn reach<S: Target + ?Sized>(&mut self, act: impl FnOnce(&mut S, &mut Shared)) {
        let mut screens = self.layers.iter_mut().rev();
        if let Some(screen) = screens.find_map(|layer| S::of_mut(&mut *layer.screen)) {
            act(screen, &mut self.shared);
        }
    }

    pub fn act<S: Target + ?Sized, A>(&mut self, act: fn(&mut S, A, &mut Shared), action: A) {
        self.reach(|screen, shared| act(screen, action, shared));
    }

    pub fn state<S: Target + ?Sized, A>(&self, of: fn(&S, A, &Shared) -> State, it: A) -> State {
        let screen = self.layers.iter().rev().find_map(|layer| S::of(&*layer.screen));
        screen.map_or(State::Idle, |screen| of(screen, it, &self.shared))
    }

    /// Runs the action, or says why it cannot be run.
    pub fn run(&mut self, spec: &'static ActionSpec) {
        if let State::Refused(why) = (spec.state)(self) {
            return self.shared.say(why);
        }
        self.shared.announced = Some(spec);
        (spec.run)(self);
    }

    pub fn open(&mut self, screen: Box<dyn Screen>) {
        self.layers.push(Layer::new(screen, &self.shared));
    }

    /// Closes the top screen, or quits if that is a tab.
    pub fn close(&mut self) {
        match self.top().screen.tab() {
            Some(_) => self.shared.effects.push(Effect::Quit),
            None => drop(self.layers.pop()),
        }
    }

    /// The table of functions, which is always at the bottom of the stack.
    pub fn first_screen(&mut self) -> &mut dyn Screen {
        &mut *self.layers[0].screen
    }

    /// The tab that is shown, or that the top screen was opened from.
    pub fn tab(&self) -> Tab {
        self.layers.iter().rev().find_map(|layer| layer.screen.tab()).unwrap_or(Tab::Functions)
    }

    /// The selection to take to another tab. A tab that the user only passes through does not change it.
    pub fn selection(&self) -> Option<Selected> {
        let moved =
            |layer: &Layer| layer.screen.selected().filter(|&it| Some(it) != layer.opened_on);
        self.layers[1..].iter().rev().find_map(moved).or(self.layers[0].screen.selected())
    }

    /// Closes every screen but the first, which takes over the selection.
    pub fn leave_tab(&mut self) {
        if let Some(selected) =
            self.selection().filter(|&it| Some(it) != self.layers[0].screen.selected())
        {
            self.first_screen().select(selected);
        }
        self.layers.truncate(1);
    }

    /// Quits if this is the second call in a row.
    pub fn quit_on_repeat(&mut self) {
        if std::mem::replace(&mut self.leaving, true) {
            return self.close();
        }
        let undo = self.shared.key(FilterAction::Undo);
        let back = self.shared.key(CommonAction::Back);
        self.shared.say(format!("Nothing to undo; {undo} again or {back} quits"));
    }

    pub fn receive(&mut self, answer: Answer) {
        answer(self);
        self.settle();
        while !self.is_busy()
            && let Some(event) = self.waiting.pop_front()
        {
            self.apply(&event);
        }
    }

    pub fn is_busy(&self) -> bool {
        self.shared.work.holds_keys()
    }

    /// Gives up the work under way, and drops the keys that waited for it.
    pub fn abandon(&mut self, say_why: impl FnOnce(&mut Shared)) {
        self.shared.work.give_up();
        self.waiting.clear();
        self.is_halted = true;
        say_why(&mut self.shared);
    }

    /// Runs the deferred actions, fits the screens, and starts any background work. It follows each
    /// event.
    pub fn settle(&mut self) {
        self.run_deferred();
        if !self.is_busy() && !self.is_halted {
            self.reach(<dyn Screen>::catch_up);
            self.reload_if_outdated();
            self.show_pending_snapshot();
            self.run_deferred();
        }
    }

    fn run_deferred(&mut self) {
        self.fit();
        while let Some(deferred) = self.shared.deferred.pop_front() {
            deferred(self);
            self.fit();
        }
    }

    fn fit(&mut self) {
        self.shared.bindings = self.base().bindings.clone();
        self.shared.width = self.areas.whole.width.into();
        self.shared.selected = self.visible()[0].screen.selected();
        self.fit_screens(self.areas.status.height);
        // The status line depends on the screens, and its height decides how much room they have.
        let status_rows = self.status().len() as u16;
        if status_rows != self.areas.status.height {
            self.fit_screens(status_rows);
        }
    }

    fn fit_screens(&mut self, status_rows: u16) {
        self.areas = self.lay_out(status_rows);
        let mut rest = self.areas.main;
        let lowest = self.layers.len() - self.visible().len();
        for layer in self.layers[lowest..].iter_mut().rev() {
            layer.room = match layer.screen.cover() {
                Cover::Whole => rest,
                Cover::Floating => self.areas.for_popups(),
                Cover::Top(rows) => {
                    let rows = rows.min(usize::from(rest.height) * 3 / 5) as u16;
                    let parts = [Constraint::Length(rows), Constraint::Fill(1)];
                    let [top, below] = Layout::vertical(parts).areas(rest);
                    rest = below;
                    top
                }
            };
            layer.screen.fit(layer.room, &self.shared);
        }
    }
}

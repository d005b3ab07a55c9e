//! The stack of open screens. The top one has the keys.

mod chrome;
mod downloads;
mod input;
mod renewal;

use std::collections::VecDeque;
use std::rc::Rc;

use crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};

use self::chrome::Areas;
use self::renewal::Later;
use super::keys::Bindings;
use super::live;
use super::prompt::Prompt;
use super::screen::{Addressee, Cover, Screen};
use super::screens::everywhere::{self, CommonAction};
use super::screens::overview::OverviewAction;
use super::shared::{Effect, Shared};
use super::work::Answer;

pub struct App {
    pub shared: Shared,
    /// Never empty. The last is on top.
    layers: Vec<Layer>,
    areas: Areas,
    /// Input that waits for work.
    waiting: VecDeque<Event>,
    /// Whether the last key was an Esc that had nothing to undo.
    leaving: bool,
    /// Whether work has failed or was cancelled. None starts unasked until the next key.
    halted: bool,
    /// A later state of the recording, which the screens have yet to show.
    later: Option<Later>,
    /// Whether debuginfod has brought files that the recording has not been loaded with.
    outdated: bool,
}

pub struct Layer {
    pub screen: Box<dyn Screen>,
    pub bindings: Rc<Bindings>,
    pub prompt: Option<Prompt>,
    room: Rect,
}

impl Layer {
    fn new(screen: Box<dyn Screen>, shared: &Shared) -> Self {
        let live = if screen.cover() == Cover::Floating { &[] } else { shared.supply.keys() };
        let sections = screen.keys().iter().chain(live).chain(everywhere::KEYS).copied();
        let bindings = Rc::new(shared.settings.keymap.of(sections));
        Self { screen, bindings, prompt: None, room: Rect::default() }
    }
}

impl App {
    pub fn new(first: Box<dyn Screen>, shared: Shared, size: Rect) -> Self {
        let mut app = Self {
            layers: vec![Layer::new(first, &shared)],
            shared,
            areas: Areas::new(size, false, false),
            waiting: VecDeque::new(),
            leaving: false,
            halted: false,
            later: None,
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

    pub fn reach<S: Addressee + ?Sized>(&mut self, act: impl FnOnce(&mut S, &mut Shared)) {
        let mut screens = self.layers.iter_mut().rev();
        if let Some(screen) = screens.find_map(|layer| S::of(&mut *layer.screen)) {
            act(screen, &mut self.shared);
        }
    }

    pub fn act<S: Addressee + ?Sized, A>(&mut self, act: fn(&mut S, A, &mut Shared), action: A) {
        self.reach(|screen, shared| act(screen, action, shared));
    }

    pub fn open(&mut self, screen: Box<dyn Screen>) {
        self.share_selection();
        self.layers.push(Layer::new(screen, &self.shared));
    }

    pub fn close(&mut self) {
        self.share_selection();
        match self.layers.len() {
            1 => self.shared.effects.push(Effect::Quit),
            _ => drop(self.layers.pop()),
        }
    }

    pub fn close_all_but_the_first(&mut self) {
        self.share_selection();
        self.layers.truncate(1);
    }

    /// As [`Self::close`], but it takes two in a row to quit.
    pub fn retreat(&mut self) {
        if self.layers.len() > 1 || std::mem::replace(&mut self.leaving, true) {
            return self.close();
        }
        let keys = (self.shared.key(OverviewAction::Undo), self.shared.key(CommonAction::Back));
        self.shared.say(format!("Nothing to undo; {} again or {} quits", keys.0, keys.1));
    }

    fn share_selection(&mut self) {
        if self.visible().len() < self.layers.len()
            && let Some(symbol) = self.shared.selected_symbol()
        {
            self.layers[0].screen.select(symbol);
        }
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

    /// Drops the work under way, and the keys that counted on it.
    pub fn abandon(&mut self, say_why: impl FnOnce(&mut Shared)) {
        self.shared.work.give_up();
        self.waiting.clear();
        self.halted = true;
        say_why(&mut self.shared);
    }

    /// Brings everything that depends on the state in step with it.
    pub fn settle(&mut self) {
        self.run_errands();
        if !self.is_busy() && !self.halted {
            self.reach(<dyn Screen>::catch_up);
            self.reload_if_outdated();
            self.show_later_state();
            self.run_errands();
        }
    }

    fn run_errands(&mut self) {
        self.fit();
        while let Some(errand) = self.shared.errands.pop_front() {
            errand(self);
            self.fit();
        }
    }

    fn fit(&mut self) {
        self.shared.bindings = self.base().bindings.clone();
        self.shared.width = self.areas.whole.width.into();
        self.shared.selected = self.visible()[0].screen.selected();
        let has_banner = live::banner(&self.shared).is_some();
        self.areas = Areas::new(self.areas.whole, has_banner, !self.hidden().is_empty());
        let (mut rest, lowest) = (self.areas.main, self.layers.len() - self.visible().len());
        for layer in self.layers[lowest..].iter_mut().rev() {
            layer.room = match layer.screen.cover() {
                Cover::Whole => rest,
                Cover::Floating => self.areas.above_footer(),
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

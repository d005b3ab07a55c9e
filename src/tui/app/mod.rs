//! The whole state of the interface, and what each action does to it.

mod annotating;
mod browsing;
mod downloads;
mod filtering;
mod flame;
mod input;
mod list;
mod menus;
mod navigating;
mod pages;
mod pane_menus;
mod refreshing;
mod saving;
mod searching;
mod timeline;
mod toggles;
mod work;

use std::sync::Arc;

use ratatui::layout::{Margin, Rect};

pub use work::{Answer, Job};

use super::areas::{Areas, Panel};
use super::bindings::Screen;
use super::cursor::Cursor;
use super::screens::{Flame, Pane, Popup, Prompt, Symbols, TimelinePanel};
use super::{Action, Keymap, Theme};
use crate::analysis::AnalysisOptions;
use crate::ingest::Request;
use crate::listing::{Line, Options, Regions, Report, ReportOptions, Role};
use crate::model::FunctionId;
use crate::query::Direction;
use crate::query::View;

/// What flags and preferences decide.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub keymap: Keymap,
    pub theme: Theme,
    pub ascii: bool,
    pub report: ReportOptions,
    pub direction: Direction,
    pub analysis: AnalysisOptions,
    pub options: Options,
    /// What the title calls the recording.
    pub name: String,
    /// How to load the recording again.
    pub request: Request,
    /// For the status line, until the first key.
    pub greeting: Option<String>,
}

/// The first screen.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    Symbols,
    Function(FunctionId),
    Regions,
}

/// What shows the whole profile.
pub enum Overview {
    Symbols,
    Timeline(TimelinePanel),
    Flame(Flame),
    Regions(Regions, Cursor),
}

/// What only the event loop can do.
pub enum Effect {
    Quit,
    Suspend,
    Copy(String),
    Run(Job),
}

pub struct App {
    pub settings: Settings,
    pub symbols: Symbols,
    pub overview: Overview,
    /// Covers the overview.
    pub pane: Option<Pane>,
    /// The last is on top.
    pub popups: Vec<Popup>,
    pub prompt: Option<Prompt>,
    /// Stands in the status line until the next key.
    pub message: Option<Line>,
    pub titled: bool,
    pub areas: Areas,
    pub effects: Vec<Effect>,
    work: work::Work,
    /// Whether the last key was an Esc that had nothing to undo.
    leaving: bool,
    /// Whether debuginfod has brought files that the recording has not been loaded with.
    outdated: bool,
}

impl App {
    /// `report` is of `settings.report`.
    pub fn new(report: Report, settings: Settings, start: Start, size: Rect) -> Self {
        let mut app = Self {
            symbols: Symbols::new(Arc::new(report), settings.direction),
            overview: Overview::Symbols,
            pane: None,
            popups: Vec::new(),
            prompt: None,
            message: settings.greeting.as_ref().map(|text| Line::of(Role::Warning, text)),
            titled: true,
            areas: Areas { whole: size, ..Areas::default() },
            effects: Vec::new(),
            work: work::Work::default(),
            leaving: false,
            outdated: false,
            settings,
        };
        app.fit();
        match start {
            Start::Symbols => {}
            Start::Function(function) => app.open_function(function),
            Start::Regions => app.browse(Action::Regions),
        }
        app.start_downloads();
        app
    }

    pub fn view(&self) -> &Arc<View> {
        &self.symbols.report.view
    }

    /// The screen under the popups.
    pub fn base_screen(&self) -> Screen {
        match self.overview {
            _ if self.pane.is_some() => Screen::Pane,
            Overview::Symbols => Screen::Symbols,
            Overview::Timeline(_) => Screen::Timeline,
            Overview::Flame(_) => Screen::Flame,
            Overview::Regions(..) => Screen::Regions,
        }
    }

    pub fn screen(&self) -> Screen {
        if self.popups.is_empty() { self.base_screen() } else { Screen::Popup }
    }

    /// The key of `action` on this screen, for a message.
    pub fn key(&self, action: Action) -> String {
        self.settings.keymap.key_for(self.base_screen(), action)
    }

    fn say(&mut self, text: impl AsRef<str>) {
        self.message = Some(Line::of(Role::Plain, text));
    }

    fn complain(&mut self, text: impl AsRef<str>) {
        self.message = Some(Line::of(Role::Warning, text));
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Quit => self.effects.push(Effect::Quit),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Help => self.toggle_help(),
            _ if !self.popups.is_empty() => self.act_in_popup(action),
            _ if self.pane.is_some() => self.act_in_pane(action),
            _ => self.browse(action),
        }
    }

    /// Gives every screen its room. This follows each change, so that drawing need change nothing.
    fn fit(&mut self) {
        let panel = match (&self.pane, &self.overview) {
            (Some(pane), _) if pane.source.is_some() => Panel::Source,
            (None, Overview::Timeline(timeline)) => Panel::Timeline(timeline.rows()),
            _ => Panel::None,
        };
        let filtered = !self.view().filter.is_empty() || self.pane.is_none() && self.hides_rows();
        self.areas =
            Areas::new(self.areas.whole, filtered, self.titled || self.pane.is_some(), panel);
        let (width, height) = (self.areas.body.width.into(), self.areas.body.height.into());
        match (&mut self.pane, &mut self.overview) {
            (Some(pane), _) => {
                pane.fit(width, height, self.settings.options);
                if let Some((index, source)) = pane.instruction().zip(pane.source.as_mut()) {
                    source.cursor.set_height(self.areas.panel_body().height.into());
                    source.follow(&pane.annotation, index);
                }
            }
            (_, Overview::Flame(flame)) => flame.fit(width, height),
            (_, Overview::Regions(_, cursor)) => cursor.set_height(height),
            _ => self.symbols.cursor.set_height(height),
        }
        for popup in &mut self.popups {
            popup.wrap(usize::from(self.areas.whole.width).saturating_sub(4).min(120));
            let inside =
                self.areas.popup(popup.width(), popup.lines.len()).inner(Margin::new(2, 1));
            popup.cursor.set_height(inside.height.into());
        }
    }

    /// Whether the list leaves out rows by their name or their percentage.
    pub fn hides_rows(&self) -> bool {
        let is_list = matches!(self.overview, Overview::Symbols | Overview::Timeline(_));
        is_list && (!self.symbols.query.is_empty() || self.symbols.report.options.limit > 0.0)
    }
}

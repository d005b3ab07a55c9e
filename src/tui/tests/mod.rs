//! Keys in, screen out, on real recordings.

mod comparison;
mod growing;
mod loops;
mod overviews;
mod pane;
mod robustness;
mod tabs;
mod threads;

use std::path::Path;
use std::sync::Arc;

use crossterm::event::{Event, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;

use super::app::App;
use super::screen::Screen;
use super::screens::list::SymbolList;
use super::shared::{Effect, Shared};
use super::work::Job;
use super::{Keystroke, Settings};
use crate::analysis::AnalysisOptions;
use crate::files::Search;
use crate::ingest::{self, Recording, Request};
use crate::listing::{Report, ReportOptions};
use crate::query::View;
use crate::work::Progress;

/// The interface without a terminal. Unless they are held, its jobs run at once.
pub struct Driver {
    pub app: App,
    held: Option<Vec<Job>>,
    pub clipboard: Option<String>,
    pub has_quit: bool,
}

/// Opens one of tests/data/recordings at 80x24. After a space, `case` may name a file in it.
pub fn open(case: &str) -> Driver {
    open_with(case, Settings::default())
}

pub fn load(case: &str) -> View {
    View::new(recording(case))
}

fn recording(case: &str) -> Recording {
    let (case, file) = case.split_once(' ').unwrap_or((case, "perf.data"));
    let folder = Path::new("tests/data/recordings").join(case);
    let search = Search {
        symfs: Some(folder.join("symfs")),
        buildid_dir: Some(folder.clone()),
        source_dirs: vec![folder.join("src")],
        ..Search::default()
    };
    let request = Request { input: folder.join(file), search, stacks: true, ..Request::default() };
    ingest::load(&request, &Progress::default()).unwrap()
}

pub fn open_with(case: &str, settings: Settings) -> Driver {
    open_view(load(case), settings)
}

fn open_view(view: View, settings: Settings) -> Driver {
    let shared = shared(Arc::new(view), settings);
    let report = Report::new(shared.view.clone(), shared.report.clone());
    Driver::new(SymbolList::of_report(report, &shared), shared)
}

fn shared(view: Arc<View>, settings: Settings) -> Shared {
    Shared::new(view, completed(settings))
}

/// `settings` with what the command line adds for the screens.
fn completed(settings: Settings) -> Settings {
    Settings {
        report: ReportOptions { totals: true, ..settings.report },
        analysis: AnalysisOptions { calls: true, ..AnalysisOptions::default() },
        name: "perf.data".into(),
        ..settings
    }
}

fn key_event(key: Keystroke) -> Event {
    let mut modifiers = KeyModifiers::NONE;
    modifiers.set(KeyModifiers::CONTROL, key.control);
    modifiers.set(KeyModifiers::ALT, key.alt);
    Event::Key(KeyEvent::new(key.code, modifiers))
}

impl Driver {
    fn new(first: impl Screen, shared: Shared) -> Self {
        let app = App::new(Box::new(first), shared, Rect::new(0, 0, 80, 24));
        let mut driver = Self { app, held: None, clipboard: None, has_quit: false };
        driver.perform();
        driver
    }

    pub fn send(&mut self, event: Event) -> &mut Self {
        self.app.handle(event);
        self.perform()
    }

    /// Hands over a later state of the recording.
    pub fn arrive(&mut self, view: View) -> &mut Self {
        self.app.receive(Box::new(|app| app.arrive(view)));
        self.perform()
    }

    fn perform(&mut self) -> &mut Self {
        while let Some(effect) = self.app.shared.effects.pop() {
            match effect {
                Effect::Run(job) => match &mut self.held {
                    Some(held) => held.push(job),
                    None => self.app.receive(job()),
                },
                Effect::Copy(text) => self.clipboard = Some(text),
                Effect::Quit => self.has_quit = true,
                Effect::Suspend | Effect::Clear => {}
            }
        }
        self
    }

    /// Presses the keys that the words name. Any other word is typed.
    pub fn keys(&mut self, words: &str) -> &mut Self {
        for word in words.split(' ') {
            let letters = || word.chars().map(|c| c.to_string().parse().unwrap()).collect();
            for key in word.parse().map_or_else(|_| letters(), |key| vec![key]) {
                self.send(key_event(key));
            }
        }
        self
    }

    /// Runs the first action that the menu finds for `words`.
    pub fn menu(&mut self, words: &str) -> &mut Self {
        self.keys(&format!("m / {} Enter", words.replace(' ', " Space ")))
    }

    /// Opens the pane on the best match of `name`.
    pub fn annotate(&mut self, name: &str) -> &mut Self {
        self.keys(&format!("/ {name} Enter Enter"))
    }

    pub fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.send(Event::Resize(width, height))
    }

    pub fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) -> &mut Self {
        self.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
    }

    pub fn click(&mut self, column: u16, row: u16) -> &mut Self {
        self.mouse(MouseEventKind::Down(MouseButton::Left), column, row)
    }

    pub fn frame(&self) -> Buffer {
        let mut buffer = Buffer::empty(self.app.size());
        self.app.draw(&mut buffer);
        buffer
    }

    /// Each row has a margin of one cell, in which `>` shows the cursor.
    pub fn screen(&self) -> String {
        let frame = self.frame();
        let row = |row: Rect| {
            let cells = || row.positions().map(|at| &frame[at]);
            let reversed = cells().filter(|cell| cell.modifier.contains(Modifier::REVERSED));
            let margin = if reversed.count() > 0 { '>' } else { ' ' };
            let text: String = cells().map(|cell| cell.symbol()).collect();
            format!("{margin}{text}").trim_end().to_owned() + "\n"
        };
        frame.area.rows().map(row).collect()
    }

    /// The rows, with single spaces between their words.
    pub fn rows(&self) -> Vec<String> {
        let squeeze = |row: &str| row.split_whitespace().collect::<Vec<_>>().join(" ");
        self.screen().lines().map(squeeze).collect()
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        assert!(self.rows().iter().any(|row| row.contains(text)), "{text}\n{}", self.screen());
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, text: &str) -> &mut Self {
        assert!(!self.rows().iter().any(|row| row.contains(text)), "{text}\n{}", self.screen());
        self
    }

    /// Checks the row under the cursor.
    #[track_caller]
    pub fn is_on(&mut self, text: &str) -> &mut Self {
        let found = self.rows().iter().any(|row| row.starts_with('>') && row.contains(text));
        assert!(found, "{text}\n{}", self.screen());
        self
    }

    #[track_caller]
    pub fn snapshot(&mut self, name: &str) -> &mut Self {
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, self.screen());
        });
        self
    }
}

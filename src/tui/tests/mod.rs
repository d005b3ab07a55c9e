//! Keys in, screen out, on real recordings.
//!
//! A host may have the very kernel or C library of an x86 recording, so no snapshot shows their symbols.

mod overviews;
mod pane;
mod robustness;

use std::path::Path;
use std::sync::Arc;

use crossterm::event::{Event, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;

use super::app::{App, Effect};
use super::{Key, Settings, Start, draw};
use crate::analysis::AnalysisOptions;
use crate::files::Search;
use crate::ingest::{self, Request};
use crate::listing::{Report, ReportOptions};
use crate::query::View;
use crate::work::Progress;

/// The interface without a terminal. Its jobs run at once, so every screen is the settled one.
struct Driver {
    app: App,
    clipboard: Option<String>,
    has_quit: bool,
}

/// Opens one of tests/data/recordings at 80x24. After a space, `case` may name a file in it.
fn open(case: &str) -> Driver {
    open_with(case, Settings::default())
}

fn open_with(case: &str, settings: Settings) -> Driver {
    let (case, file) = case.split_once(' ').unwrap_or((case, "perf.data"));
    let folder = Path::new("tests/data/recordings").join(case);
    let search = Search {
        symfs: Some(folder.join("symfs")),
        buildid_dir: Some(folder.clone()),
        source_dirs: vec![folder.join("src")],
        ..Search::default()
    };
    let request = Request { input: folder.join(file), search, stacks: true, ..Request::default() };
    let view = View::new(ingest::load(&request, &Progress::default()).unwrap());
    let settings = Settings {
        report: ReportOptions { totals: true, ..ReportOptions::default() },
        analysis: AnalysisOptions { calls: true, ..AnalysisOptions::default() },
        name: "perf.data".into(),
        ..settings
    };
    let report = Report::new(Arc::new(view), settings.report.clone());
    let mut app = App::new(report, settings, Start::Symbols, Rect::new(0, 0, 80, 24));
    // A debuginfod server that the environment names is not asked.
    (app.effects, app.message) = (Vec::new(), None);
    Driver { app, clipboard: None, has_quit: false }
}

fn key_event(key: Key) -> Event {
    let mut modifiers = KeyModifiers::NONE;
    modifiers.set(KeyModifiers::CONTROL, key.control);
    modifiers.set(KeyModifiers::ALT, key.alt);
    Event::Key(KeyEvent::new(key.code, modifiers))
}

impl Driver {
    fn send(&mut self, event: Event) -> &mut Self {
        self.app.handle(event);
        while let Some(effect) = self.app.effects.pop() {
            match effect {
                Effect::Run(job) => self.app.receive(job()),
                Effect::Copy(text) => self.clipboard = Some(text),
                Effect::Quit => self.has_quit = true,
                Effect::Suspend => {}
            }
        }
        self
    }

    /// Presses the keys that the words name. Any other word is typed.
    fn keys(&mut self, words: &str) -> &mut Self {
        for word in words.split(' ') {
            let letters = || word.chars().map(|c| c.to_string().parse().unwrap()).collect();
            for key in word.parse().map_or_else(|_| letters(), |key| vec![key]) {
                self.send(key_event(key));
            }
        }
        self
    }

    /// Opens the pane on the best match of `name`.
    fn annotate(&mut self, name: &str) -> &mut Self {
        self.keys(&format!("/ {name} Enter Enter"))
    }

    fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.send(Event::Resize(width, height))
    }

    fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) -> &mut Self {
        self.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
    }

    fn click(&mut self, column: u16, row: u16) -> &mut Self {
        self.mouse(MouseEventKind::Down(MouseButton::Left), column, row)
    }

    fn frame(&self) -> Buffer {
        let size = self.app.areas.whole;
        let mut terminal =
            ratatui::Terminal::new(TestBackend::new(size.width, size.height)).unwrap();
        terminal.draw(|frame| draw::draw(frame, &self.app)).unwrap().buffer.clone()
    }

    /// Each row has a margin of one cell, in which `>` shows the cursor.
    fn screen(&self) -> String {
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
    fn rows(&self) -> Vec<String> {
        let squeeze = |row: &str| row.split_whitespace().collect::<Vec<_>>().join(" ");
        self.screen().lines().map(squeeze).collect()
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        assert!(self.rows().iter().any(|row| row.contains(text)), "{text}\n{}", self.screen());
        self
    }

    #[track_caller]
    fn lacks(&mut self, text: &str) -> &mut Self {
        assert!(!self.rows().iter().any(|row| row.contains(text)), "{text}\n{}", self.screen());
        self
    }

    /// Checks the row under the cursor.
    #[track_caller]
    fn is_on(&mut self, text: &str) -> &mut Self {
        let found = self.rows().iter().any(|row| row.starts_with('>') && row.contains(text));
        assert!(found, "{text}\n{}", self.screen());
        self
    }

    #[track_caller]
    fn snapshot(&mut self, name: &str) -> &mut Self {
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, self.screen());
        });
        self
    }
}

//! Waits for keys, answers and signals, and draws. While nothing happens, it sleeps.

mod waiting;

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use crossterm::event::{Event, KeyCode, MouseEventKind};
use nix::sys::signal::{Signal, killpg};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::screens::diff::ChangeScreen;
use super::screens::list::SymbolList;
use super::terminal::Terminal;
use super::work::Answer;
use super::{Keystroke, SampleSource, Settings, Start};
use crate::ingest::{Completeness, Feed};
use crate::listing::Report;
use crate::tui::prelude::*;

/// Work that ends within this time needs no frame of its own.
const FRAME_DELAY: Duration = Duration::from_millis(12);
const TICK: Duration = Duration::from_millis(100);

/// The program was told to end.
#[derive(Debug)]
pub struct Signalled(pub i32);

impl std::fmt::Display for Signalled {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "ended by signal {}", self.0)
    }
}

impl std::error::Error for Signalled {}

enum Message {
    Input(Event),
    Answer(Answer),
    Loaded,
    /// A snapshot of a recording that is still being read.
    Snapshot(anyhow::Result<Box<View>>),
    Signal(i32),
}

/// The first Ctrl-C is meant for the perf at the other end of a pipe, which then ends its output.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Interrupt {
    Unused,
    /// We have sent SIGINT to the whole job, so we will receive it too.
    Sent,
    Used,
}

/// Builds the call tree while the user reads the first screen. Dropping this waits for the thread,
/// since its view may own temporary files.
struct Prefetch(Option<thread::JoinHandle<()>>);

impl Prefetch {
    /// Returns `None` while the recording still grows.
    fn new(view: &Arc<View>) -> Option<Self> {
        if view.recording().completeness != Completeness::Whole {
            return None;
        }
        let view = view.clone();
        Some(Self(
            view.profile().stacks.has_calls().then(|| thread::spawn(move || _ = view.tree())),
        ))
    }
}

impl Drop for Prefetch {
    fn drop(&mut self) {
        _ = self.0.take().map(thread::JoinHandle::join);
    }
}

/// The terminal is taken when there is first something to draw, and given back when this is dropped.
pub struct Interface {
    terminal: Option<Terminal>,
    sender: Sender<Message>,
    messages: Receiver<Message>,
    /// The keys and snapshots that came before the first screen.
    early: Vec<Message>,
    /// Stopping the feed can take a moment, so it is dropped after the terminal is given back.
    feed: Option<Feed>,
    prefetch: Option<Prefetch>,
    supply: SampleSource,
    /// Whether the recording is still coming from a perf that shares the terminal.
    is_piping: bool,
    interrupt: Interrupt,
}

impl Interface {
    pub fn new() -> Self {
        let (sender, messages) = channel();
        Self {
            terminal: None,
            sender,
            messages,
            early: Vec::new(),
            feed: None,
            prefetch: None,
            supply: SampleSource::File,
            is_piping: false,
            interrupt: Interrupt::Unused,
        }
    }

    fn terminal(&mut self) -> anyhow::Result<&mut Terminal> {
        if let Some(terminal) = self.terminal.take() {
            return Ok(self.terminal.insert(terminal));
        }
        let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
        let terminal = Terminal::take().context("cannot use the terminal; try --stdio")?;
        let for_signals = self.sender.clone();
        let for_input = self.sender.clone();
        thread::spawn(move || {
            signals.forever().try_for_each(|signal| for_signals.send(Message::Signal(signal)).ok())
        });
        thread::spawn(move || {
            while let Ok(event) = crossterm::event::read() {
                let is_noise =
                    event.as_mouse_event().is_some_and(|mouse| mouse.kind == MouseEventKind::Moved);
                if !is_noise && for_input.send(Message::Input(event)).is_err() {
                    return;
                }
            }
            let _ = for_input.send(Message::Signal(SIGHUP));
        });
        Ok(self.terminal.insert(terminal))
    }

    /// Starts with the symbol list. `report` must have been made with `settings.report`.
    pub fn run(mut self, report: Report, settings: Settings, start: Start) -> anyhow::Result<()> {
        let mut shared = Shared::new(report.view.clone(), settings);
        shared.supply = self.supply.clone();
        start.open(&mut shared);
        let mut app = self.app(SymbolList::of_report(report, &shared), shared)?;
        app.start_downloads();
        self.serve(app)
    }

    /// Starts with the table of a comparison.
    pub fn run_comparison(
        mut self,
        screen: ChangeScreen,
        view: Arc<View>,
        settings: Settings,
    ) -> anyhow::Result<()> {
        let shared = screen.shared(view, settings);
        let app = self.app(screen, shared)?;
        self.serve(app)
    }

    fn app(&mut self, first: impl Screen, shared: Shared) -> anyhow::Result<App> {
        Ok(App::new(Box::new(first), shared, self.terminal()?.frames.size()?.into()))
    }

    fn serve(mut self, mut app: App) -> anyhow::Result<()> {
        for message in std::mem::take(&mut self.early) {
            self.pass_on(message, &mut app)?;
        }
        let mut next_frame =
            Some(Instant::now() + if app.is_busy() { TICK } else { Duration::ZERO });
        loop {
            for effect in std::mem::take(&mut app.shared.effects) {
                match effect {
                    Effect::Quit => return Ok(()),
                    Effect::Suspend => self.terminal()?.suspend()?,
                    Effect::Copy(text) => self.terminal()?.copy(&text)?,
                    Effect::Clear => self.feed.iter().for_each(Feed::clear),
                    Effect::Run(job) => {
                        let sender = self.sender.clone();
                        thread::spawn(move || drop(sender.send(Message::Answer(job()))));
                    }
                }
            }
            let message = match next_frame {
                Some(due) => {
                    self.messages.recv_timeout(due.saturating_duration_since(Instant::now()))
                }
                None => self.messages.recv().map_err(RecvTimeoutError::from),
            };
            match message {
                Ok(message) => self.pass_on(message, &mut app)?,
                Err(_) => {
                    self.draw(&mut app)?;
                    if self.prefetch.is_none() && !app.is_busy() {
                        self.prefetch = Prefetch::new(&app.shared.view);
                    }
                    next_frame = app.is_busy().then(|| Instant::now() + TICK);
                    continue;
                }
            }
            next_frame =
                Some(Instant::now() + if app.is_busy() { FRAME_DELAY } else { Duration::ZERO });
        }
    }

    fn pass_on(&mut self, message: Message, app: &mut App) -> anyhow::Result<()> {
        match message {
            Message::Input(event) if self.is_meant_for_perf(&event) => {
                self.interrupt = Interrupt::Sent;
                killpg(nix::unistd::getpgrp(), Signal::SIGINT)?;
            }
            Message::Signal(SIGINT) if self.interrupt == Interrupt::Sent => {
                self.interrupt = Interrupt::Used
            }
            Message::Signal(signal) => return Err(Signalled(signal).into()),
            Message::Input(event) => app.handle(event),
            Message::Answer(answer) => app.receive(answer),
            Message::Snapshot(view) => {
                let view = view?;
                if self.is_piping {
                    // perf and its command write to this terminal too.
                    self.terminal()?.forget_frame();
                }
                self.is_piping &= view.recording().completeness != Completeness::Whole;
                app.receive(Box::new(|app| app.arrive(*view)));
            }
            Message::Loaded => {}
        }
        Ok(())
    }

    fn is_meant_for_perf(&self, event: &Event) -> bool {
        let ctrl_c = Keystroke { code: KeyCode::Char('c'), control: true, alt: false };
        self.is_piping
            && self.interrupt == Interrupt::Unused
            && event.as_key_event().map(Keystroke::from) == Some(ctrl_c)
    }

    fn draw(&mut self, app: &mut App) -> anyhow::Result<()> {
        let frames = &mut self.terminal()?.frames;
        // A resize while suspended comes without an event.
        let size = frames.size()?;
        if size != app.size().as_size() {
            app.handle(Event::Resize(size.width, size.height));
        }
        frames.draw(|frame| {
            if let Some(caret) = app.draw(frame.buffer_mut()) {
                frame.set_cursor_position(caret);
            }
        })?;
        Ok(())
    }
}

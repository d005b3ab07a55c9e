//! Waits for keys, answers and signals, and draws. While nothing happens, it sleeps.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use crossterm::event::{Event, MouseEventKind};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::app::App;
use super::screen::Screen;
use super::screens::everywhere::{self, CommonAction};
use super::screens::list::{self, SymbolList};
use super::shared::{Effect, Shared};
use super::terminal::Terminal;
use super::work::{Answer, guarded};
use super::{Settings, Start, loading};
use crate::listing::Report;
use crate::query::View;
use crate::work::{Cancelled, Progress};

/// Work that ends within this time needs no frame of its own.
const GRACE: Duration = Duration::from_millis(12);
/// How often progress is drawn.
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
    Signal(i32),
}

/// The terminal is taken when there is first something to draw, and given back when this is dropped.
pub struct Interface {
    terminal: Option<Terminal>,
    sender: Sender<Message>,
    messages: Receiver<Message>,
    /// Keys that were pressed while the recording loaded.
    early: Vec<Event>,
}

impl Interface {
    pub fn new() -> Self {
        let (sender, messages) = channel();
        Self { terminal: None, sender, messages, early: Vec::new() }
    }

    fn terminal(&mut self) -> anyhow::Result<&mut Terminal> {
        if let Some(terminal) = self.terminal.take() {
            return Ok(self.terminal.insert(terminal));
        }
        let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
        let terminal = Terminal::take().context("cannot use the terminal; try --stdio")?;
        let (for_signals, for_input) = (self.sender.clone(), self.sender.clone());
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

    /// Runs `load` on another thread, with a progress bar if it takes a while.
    pub fn load<T: Send + 'static>(
        &mut self,
        settings: &Settings,
        load: impl FnOnce(&Progress) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let progress = Arc::new(Progress::default());
        let (shared, sender) = (progress.clone(), self.sender.clone());
        let loader = thread::spawn(move || {
            let loaded = guarded(|| load(&shared)).flatten();
            let _ = sender.send(Message::Loaded);
            loaded
        });
        let bindings = settings.keymap.of(list::KEYS.iter().chain(everywhere::KEYS).copied());
        let stopped: anyhow::Error = loop {
            match self.messages.recv_timeout(TICK) {
                Ok(Message::Loaded) => {
                    return loader.join().expect("the loader catches its panics");
                }
                Ok(Message::Signal(signal)) => break Signalled(signal).into(),
                Ok(Message::Input(event)) => {
                    match event.as_key_event().and_then(|key| bindings.find(key.into())) {
                        Some(it) if it.action == CommonAction::Suspend.into() => {
                            self.terminal()?.suspend()?
                        }
                        Some(it)
                            if everywhere::cancels(it)
                                || it.action == CommonAction::Quit.into() =>
                        {
                            break Cancelled.into();
                        }
                        _ => self.early.push(event),
                    }
                }
                Ok(Message::Answer(_)) | Err(_) => {}
            }
            self.terminal()?
                .frames
                .draw(|frame| loading::draw(frame.buffer_mut(), settings, &progress))?;
        };
        // The loader gets a moment to remove its temporary files.
        progress.cancel();
        let deadline = Instant::now() + 5 * TICK;
        while !loader.is_finished() && Instant::now() < deadline {
            thread::sleep(GRACE);
        }
        Err(stopped)
    }

    /// Starts with the symbol list. `report` is of `settings.report`.
    pub fn run(mut self, report: Report, settings: Settings, start: Start) -> anyhow::Result<()> {
        let mut shared = Shared::new(report.view.clone(), settings);
        start.open(&mut shared);
        let mut app = self.app(SymbolList::new(report, shared.settings.direction), shared)?;
        app.start_downloads();
        self.serve(app)
    }

    /// Starts with `screen`, and nothing beneath it.
    pub fn run_alone(
        mut self,
        screen: impl Screen,
        view: Arc<View>,
        settings: Settings,
    ) -> anyhow::Result<()> {
        let app = self.app(screen, Shared::new(view, settings))?;
        self.serve(app)
    }

    fn app(&mut self, first: impl Screen, shared: Shared) -> anyhow::Result<App> {
        Ok(App::new(Box::new(first), shared, self.terminal()?.frames.size()?.into()))
    }

    fn serve(mut self, mut app: App) -> anyhow::Result<()> {
        self.early.drain(..).for_each(|event| app.handle(event));
        let mut next_frame =
            Some(Instant::now() + if app.is_busy() { TICK } else { Duration::ZERO });
        loop {
            for effect in std::mem::take(&mut app.shared.effects) {
                match effect {
                    Effect::Quit => return Ok(()),
                    Effect::Suspend => self.terminal()?.suspend()?,
                    Effect::Copy(text) => self.terminal()?.copy(&text)?,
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
                Ok(Message::Input(event)) => app.handle(event),
                Ok(Message::Answer(answer)) => app.receive(answer),
                Ok(Message::Signal(signal)) => return Err(Signalled(signal).into()),
                Ok(Message::Loaded) => {}
                Err(_) => {
                    self.draw(&mut app)?;
                    next_frame = app.is_busy().then(|| Instant::now() + TICK);
                    continue;
                }
            }
            next_frame = Some(Instant::now() + if app.is_busy() { GRACE } else { Duration::ZERO });
        }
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

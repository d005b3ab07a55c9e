//! Waits for keys, answers and signals, and draws. While nothing happens, it sleeps.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use crossterm::event::{Event, MouseEventKind};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::app::{Answer, App, Effect, Job};
use super::bindings::Screen;
use super::terminal::Terminal;
use super::{Action, Settings, Start, draw};
use crate::listing::Report;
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
            let loaded = catch_unwind(AssertUnwindSafe(|| load(&shared)));
            let _ = sender.send(Message::Loaded);
            loaded.unwrap_or_else(|panic| {
                anyhow::bail!("internal error, please report it: {}", describe(&*panic))
            })
        });
        let stopped: anyhow::Error = loop {
            match self.messages.recv_timeout(TICK) {
                Ok(Message::Loaded) => {
                    return loader.join().expect("the loader catches its panics");
                }
                Ok(Message::Signal(signal)) => break Signalled(signal).into(),
                Ok(Message::Input(event)) => {
                    match event
                        .as_key_event()
                        .and_then(|key| settings.keymap.action(Screen::Symbols, key.into()))
                    {
                        Some(Action::Back | Action::Undo | Action::Quit) => break Cancelled.into(),
                        Some(Action::Suspend) => self.terminal()?.suspend()?,
                        _ => self.early.push(event),
                    }
                }
                Ok(Message::Answer(_)) | Err(_) => {}
            }
            self.terminal()?.frames.draw(|frame| draw::draw_loading(frame, settings, &progress))?;
        };
        // The loader gets a moment to remove its temporary files.
        progress.cancel();
        let deadline = Instant::now() + 5 * TICK;
        while !loader.is_finished() && Instant::now() < deadline {
            thread::sleep(GRACE);
        }
        Err(stopped)
    }

    pub fn run(mut self, report: Report, settings: Settings, start: Start) -> anyhow::Result<()> {
        let mut app = App::new(report, settings, start, self.terminal()?.frames.size()?.into());
        self.early.drain(..).for_each(|event| app.handle(event));
        let mut next_frame =
            Some(Instant::now() + if app.is_busy() { TICK } else { Duration::ZERO });
        loop {
            for effect in std::mem::take(&mut app.effects) {
                match effect {
                    Effect::Quit => return Ok(()),
                    Effect::Suspend => self.terminal()?.suspend()?,
                    Effect::Copy(text) => self.terminal()?.copy(&text)?,
                    Effect::Run(job) => self.spawn(job),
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
        if size != app.areas.whole.as_size() {
            app.handle(Event::Resize(size.width, size.height));
        }
        frames.draw(|frame| draw::draw(frame, app))?;
        Ok(())
    }

    fn spawn(&self, job: Job) {
        let sender = self.sender.clone();
        thread::spawn(move || {
            let answer = catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| {
                let why = describe(&*panic);
                Box::new(move |app: &mut App| app.fail(&why))
            });
            let _ = sender.send(Message::Answer(answer));
        });
    }
}

fn describe(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().map(|text| (*text).to_owned());
    text.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_default()
}

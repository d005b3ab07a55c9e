//! Loads the recording on another thread, and shows a progress bar until there is a first screen.

use std::sync::mpsc::Sender;
use std::thread;
use std::time::Instant;

use anyhow::anyhow;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint;
use ratatui::widgets::{Gauge, Widget};

use super::{FRAME_DELAY, Interface, Message, Signalled, TICK};
use crate::ingest::{Completeness, Feed, Recording};
use crate::tui::prelude::*;
use crate::tui::screens::everywhere::{self, CommonAction};
use crate::tui::screens::list;
use crate::tui::work::guarded;
use crate::tui::{SampleSource, Settings};
use crate::work::{Cancelled, Progress};

/// Sends a feed's snapshots to the event loop.
pub struct SnapshotSender(Sender<Message>);

impl SnapshotSender {
    pub fn send(&self, recording: anyhow::Result<Recording>) {
        let _ = self.0.send(Message::Snapshot(recording.map(|it| Box::new(View::new(it)))));
    }
}

impl Drop for SnapshotSender {
    fn drop(&mut self) {
        if thread::panicking() {
            self.send(Err(anyhow!(
                "internal error while loading; please report it, with what --stdio prints"
            )));
        }
    }
}

impl Interface {
    /// Runs `load` on another thread, with a progress bar if it takes a while.
    pub fn load<T: Send + 'static>(
        &mut self,
        settings: &Settings,
        load: impl FnOnce(&Progress) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let progress = Arc::new(Progress::default());
        let shared = progress.clone();
        let sender = self.sender.clone();
        let loader = thread::spawn(move || {
            let loaded = guarded(|| load(&shared)).flatten();
            let _ = sender.send(Message::Loaded);
            loaded
        });
        let stopped = loop {
            match self.wait(settings, &progress) {
                Ok(Message::Loaded) => {
                    return loader.join().expect("the loader catches its panics");
                }
                Ok(snapshot) => self.early.push(snapshot),
                Err(stopped) => break stopped,
            }
        };
        // The loader gets a moment to remove its temporary files.
        progress.cancel();
        let deadline = Instant::now() + 5 * TICK;
        while !loader.is_finished() && Instant::now() < deadline {
            thread::sleep(FRAME_DELAY);
        }
        Err(stopped)
    }

    /// Returns the first snapshot of the feed that `start` makes. The later ones go to the screens.
    pub fn follow(
        &mut self,
        settings: &Settings,
        supply: SampleSource,
        start: impl FnOnce(SnapshotSender) -> Feed,
    ) -> anyhow::Result<View> {
        if let SampleSource::Top(_) = supply {
            // Taking the terminal also catches signals, so that there is time to end the command.
            self.terminal()?;
        }
        let feed = start(SnapshotSender(self.sender.clone()));
        let first = match supply {
            // Until perf has started, the terminal may be needed for sudo's password.
            SampleSource::Pipe => self.messages.recv()?,
            _ => self.wait(settings, feed.progress())?,
        };
        let Message::Snapshot(view) = first else { unreachable!("nothing else is under way") };
        let view = *view?;
        let is_growing = matches!(view.recording().completeness, Completeness::Growing { .. });
        self.is_piping = is_growing && matches!(supply, SampleSource::Pipe);
        self.supply = match supply {
            SampleSource::Top(_) => supply,
            _ if is_growing => SampleSource::Pipe,
            _ => SampleSource::File,
        };
        self.feed = Some(feed);
        Ok(view)
    }

    /// Draws the progress until another thread has something, or the user gives up.
    fn wait(&mut self, settings: &Settings, progress: &Progress) -> anyhow::Result<Message> {
        let bindings = settings.keymap.of(list::KEYS.iter().chain(everywhere::KEYS).copied());
        loop {
            match self.messages.recv_timeout(TICK) {
                Ok(Message::Signal(signal)) => return Err(Signalled(signal).into()),
                Ok(Message::Input(event)) => {
                    match event.as_key_event().and_then(|key| bindings.find(key.into())) {
                        Some(it) if it.action == CommonAction::Suspend.into() => {
                            self.terminal()?.suspend()?
                        }
                        Some(it)
                            if everywhere::cancels(it)
                                || it.action == CommonAction::Quit.into() =>
                        {
                            return Err(Cancelled.into());
                        }
                        _ => self.early.push(Message::Input(event)),
                    }
                }
                Ok(message) => return Ok(message),
                Err(_) => {}
            }
            self.terminal()?.frames.draw(|frame| draw(frame.buffer_mut(), settings, progress))?;
        }
    }
}

fn draw(buffer: &mut Buffer, settings: &Settings, progress: &Progress) {
    let area = buffer.area.centered(Constraint::Max(60), Constraint::Length(3));
    let mut canvas = Canvas { buffer, theme: settings.theme };
    let rows: Vec<_> = area.rows().collect();
    let &[title, bar, hint] = rows.as_slice() else { return };
    let (done, total) = progress.bytes();
    canvas.line(title, Line::of(Role::Title, format!("Loading {}", settings.name)));
    if let Some(total) = total {
        let style = settings.theme.style(Role::Label, Emphasis::None);
        let ratio = (done as f64 / total as f64).min(1.0);
        Gauge::default().ratio(ratio).gauge_style(style).render(bar, canvas.buffer);
    }
    canvas.line(hint, Line::of(Role::Faint, "q cancels"));
    if settings.ascii {
        canvas.make_ascii();
    }
}

//! Slow work leaves the thread that draws. Keys pressed in the meantime wait for its answer, so
//! that they mean what they would have meant on a faster machine.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossterm::event::Event;

use super::{App, Effect, Overview};

/// Work that has lasted this long is shown, and can be given up.
const PATIENCE: Duration = Duration::from_millis(150);

/// Runs on a thread of its own.
pub type Job = Box<dyn FnOnce() -> Answer + Send>;
/// Is applied on the thread that draws.
pub type Answer = Box<dyn FnOnce(&mut App) + Send>;

#[derive(Default)]
pub struct Work {
    pending: Option<Pending>,
    pub waiting: VecDeque<Event>,
}

struct Pending {
    doing: &'static str,
    since: Instant,
    /// Set once nobody wants the answer.
    stale: Arc<AtomicBool>,
}

impl App {
    /// Has `work` done elsewhere and its result given to `then`, in place of any work under way.
    pub(super) fn start<T: Send + 'static>(
        &mut self,
        doing: &'static str,
        work: impl FnOnce(&AtomicBool) -> T + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.give_up();
        let stale = Arc::new(AtomicBool::new(false));
        self.work.pending = Some(Pending { doing, since: Instant::now(), stale: stale.clone() });
        self.effects.push(Effect::Run(Box::new(move || {
            let result = work(&stale);
            Box::new(move |app| {
                if !stale.load(Relaxed) {
                    app.work.pending = None;
                    then(app, result);
                }
            })
        })));
    }

    pub(super) fn give_up(&mut self) {
        if let Some(pending) = self.work.pending.take() {
            pending.stale.store(true, Relaxed);
        }
    }

    pub fn is_busy(&self) -> bool {
        self.work.pending.is_some()
    }

    /// What is being done and for how long, once that is long enough to notice.
    pub fn slow_work(&self) -> Option<(&'static str, Duration)> {
        let pending = self.work.pending.as_ref()?;
        Some((pending.doing, pending.since.elapsed())).filter(|&(_, lasted)| lasted >= PATIENCE)
    }

    pub fn receive(&mut self, answer: Answer) {
        answer(self);
        self.settle();
        while !self.is_busy()
            && let Some(event) = self.work.waiting.pop_front()
        {
            self.apply(&event);
        }
    }

    /// For a job that panicked. What it was for is closed, or it would be asked for again.
    pub fn fail(&mut self, why: &str) {
        self.give_up();
        (self.pane, self.overview) = (None, Overview::Symbols);
        self.complain(format!("Internal error, please report it: {why}"));
    }
}

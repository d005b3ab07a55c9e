//! Runs slow work on another thread. Keys pressed in the meantime wait for its answer, so that they
//! mean what they would have meant on a faster machine.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::anyhow;

use crate::tui::prelude::*;

/// Work that has lasted this long is shown, and can be given up.
const SLOW_AFTER: Duration = Duration::from_millis(150);

/// A job runs on a thread of its own.
pub type Job = Box<dyn FnOnce() -> Answer + Send>;
/// An answer is applied on the thread that draws.
pub type Answer = Box<dyn FnOnce(&mut App) + Send>;

/// The one piece of work whose answer is wanted.
#[derive(Default)]
pub struct Work(Option<Pending>);

struct Pending {
    /// What the status line calls the work. It is `None` for background work, which keys do not wait
    /// for.
    doing: Option<&'static str>,
    since: Instant,
    /// This is set once nobody wants the answer.
    stale: Arc<AtomicBool>,
}

impl Work {
    pub fn give_up(&mut self) {
        if let Some(pending) = self.0.take() {
            pending.stale.store(true, Relaxed);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.0.is_none()
    }

    pub fn holds_keys(&self) -> bool {
        self.0.as_ref().is_some_and(|pending| pending.doing.is_some())
    }

    /// What is being done and for how long, once that is long enough to notice.
    pub fn slow(&self) -> Option<(&'static str, Duration)> {
        let pending = self.0.as_ref()?;
        Some((pending.doing?, pending.since.elapsed())).filter(|&(_, lasted)| lasted >= SLOW_AFTER)
    }

    /// Makes the work look as if it had already taken a while.
    #[cfg(test)]
    pub fn age(&mut self) {
        self.0.iter_mut().for_each(|pending| pending.since -= SLOW_AFTER);
    }
}

impl Shared {
    /// Runs `work` on another thread in place of any work under way, and gives its result to `then`.
    pub fn start<S: Target + ?Sized, T: Send + 'static>(
        &mut self,
        doing: &'static str,
        work: impl FnOnce(&AtomicBool) -> T + Send + 'static,
        then: impl FnOnce(&mut S, &mut Self, T) + Send + 'static,
    ) {
        self.start_for_stack(Some(doing), work, |app, result| {
            app.reach(|screen, shared| then(screen, shared, result));
        });
    }

    /// Runs `work` beside any other work. Nothing waits for it, and nothing gives it up.
    pub fn run_aside<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut App, T) + Send + 'static,
    ) {
        self.effects.push(Effect::Run(Box::new(|| {
            let result = guarded(work);
            Box::new(|app| match result {
                Ok(result) => then(app, result),
                Err(error) => app.shared.warn(error.to_string()),
            })
        })));
    }

    pub(super) fn start_for_stack<T: Send + 'static>(
        &mut self,
        doing: Option<&'static str>,
        work: impl FnOnce(&AtomicBool) -> T + Send + 'static,
        then: impl FnOnce(&mut App, T) + Send + 'static,
    ) {
        self.work.give_up();
        let stale = Arc::new(AtomicBool::new(false));
        self.work.0 = Some(Pending { doing, since: Instant::now(), stale: stale.clone() });
        self.effects.push(Effect::Run(Box::new(move || {
            let result = guarded(|| work(&stale));
            Box::new(move |app| {
                if stale.load(Relaxed) {
                    return;
                }
                app.shared.work.0 = None;
                match result {
                    Ok(result) => then(app, result),
                    Err(error) => app.abandon(|shared| shared.warn(error.to_string())),
                }
            })
        })));
    }
}

/// Turns a panic of `work` into an error.
pub fn guarded<T>(work: impl FnOnce() -> T) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let owned = || panic.downcast_ref::<String>().map(String::as_str);
        let why = panic.downcast_ref::<&str>().copied().or_else(owned).unwrap_or_default();
        anyhow!("internal error, please report it: {why}")
    })
}

//! Loads on a thread of its own, and hands over a snapshot now and then.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use super::lookup::Recording;
use super::pipe::Pipe;
use super::{Request, input};
use crate::work::{Cancelled, Progress};

pub enum Source {
    /// What the request names.
    Input,
    /// The output of a running perf. The request's input need not exist: the JITs' files are looked
    /// for beside it.
    Pipe(OwnedFd),
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// From one snapshot to the next.
    pub delay: Duration,
    /// For how long the samples of a pipe are kept; `None` is for ever.
    pub window: Option<Duration>,
}

/// Who gets the snapshots before the last.
pub(super) struct Watcher<'a> {
    pub pace: Pace,
    pub is_cleared: &'a AtomicBool,
    pub deliver: &'a mut dyn FnMut(Recording),
}

/// Dropping it stops the loading.
///
/// The ids of events, objects, symbols and functions stay the same from one snapshot to the next;
/// those of sites, stacks and threads do not. Once samples are dropped, the id of a function that
/// a snapshot has no site in may be another's in the next: see [`Recording::same_routine`].
pub struct Feed {
    shared: Arc<(Progress, AtomicBool)>,
    thread: Option<JoinHandle<()>>,
}

impl Feed {
    /// The last that `deliver` gets is a whole recording or an error, unless the feed is dropped
    /// first. A small file gives nothing else.
    pub fn start(
        request: Request,
        source: Source,
        pace: Pace,
        mut deliver: impl FnMut(anyhow::Result<Recording>) + Send + 'static,
    ) -> Self {
        let shared = Arc::<(Progress, AtomicBool)>::default();
        let own = shared.clone();
        let thread = std::thread::spawn(move || {
            let (progress, is_cleared) = &*own;
            let watcher =
                Watcher { pace, is_cleared, deliver: &mut |snapshot| deliver(Ok(snapshot)) };
            let input = match source {
                Source::Input => input::open(&request, progress),
                Source::Pipe(pipe) => {
                    input::of_perf(Pipe::new(pipe.into(), "perf's output".into()), progress)
                }
            };
            match input
                .and_then(|input| super::load_input(input, &request, progress, Some(watcher)))
            {
                Err(error) if error.is::<Cancelled>() => {}
                last => deliver(last),
            }
        });
        Self { shared, thread: Some(thread) }
    }

    pub fn progress(&self) -> &Progress {
        &self.shared.0
    }

    /// Drops the samples that a pipe has given so far, and makes a snapshot.
    pub fn clear(&self) {
        self.shared.1.store(true, Relaxed);
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.progress().cancel();
        // A panic there has been reported by the hook.
        _ = self.thread.take().map(JoinHandle::join);
    }
}

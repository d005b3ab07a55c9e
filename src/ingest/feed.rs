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
    /// The input that the request names.
    Input,
    /// The output of a running perf. The request's input need not exist: the JITs' files are looked
    /// for beside it.
    Pipe(OwnedFd),
}

#[derive(Clone, Copy, Debug)]
pub struct SnapshotPace {
    /// The time between two snapshots.
    pub delay: Duration,
    /// How long the samples of a pipe are kept. `None` keeps them all.
    pub window: Option<Duration>,
}

/// Receives the snapshots before the last one.
pub(super) struct Watcher<'a> {
    pub pace: SnapshotPace,
    pub is_cleared: &'a AtomicBool,
    pub deliver: &'a mut dyn FnMut(Recording),
}

/// A load that runs in the background. Dropping it stops the loading.
///
/// The ids of events, objects, symbols and functions stay the same from one snapshot to the next.
/// Those of sites, stacks and threads do not. Once a window drops samples, a function without sites
/// in one snapshot may lose its id to another in the next: see [`Recording::same_function_ref`].
pub struct Feed {
    control: Arc<Control>,
    thread: Option<JoinHandle<()>>,
}

/// The state that the feed shares with its thread.
#[derive(Default)]
struct Control {
    progress: Progress,
    is_cleared: AtomicBool,
}

impl Feed {
    /// Unless the feed is dropped first, the last thing that `deliver` gets is the whole recording
    /// or an error. For a small file, that is all it gets.
    pub fn start(
        request: Request,
        source: Source,
        pace: SnapshotPace,
        mut deliver: impl FnMut(anyhow::Result<Recording>) + Send + 'static,
    ) -> Self {
        let control = Arc::<Control>::default();
        let shared = control.clone();
        let thread = std::thread::spawn(move || {
            let Control { progress, is_cleared } = &*shared;
            let watcher =
                Watcher { pace, is_cleared, deliver: &mut |snapshot| deliver(Ok(snapshot)) };
            let input = match source {
                Source::Input => input::open(&request, progress),
                Source::Pipe(pipe) => {
                    input::of_perf(Pipe::new(pipe.into(), "perf's output".into()), progress)
                }
            };
            let load = |input| super::load_input(input, &request, progress, Some(watcher));
            match input.and_then(load) {
                Err(error) if error.is::<Cancelled>() => {}
                last => deliver(last),
            }
        });
        Self { control, thread: Some(thread) }
    }

    pub fn progress(&self) -> &Progress {
        &self.control.progress
    }

    /// Drops the samples that a pipe has delivered so far, and makes a snapshot.
    pub fn clear(&self) {
        self.control.is_cleared.store(true, Relaxed);
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.progress().cancel();
        // The panic hook has already reported a panic of the thread.
        _ = self.thread.take().map(JoinHandle::join);
    }
}

//! Loading outside the full screen, with a progress bar on standard error.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use super::plan::{Output, Plan};
use crate::ingest::{self, Recording, Request};
use crate::words::printable;
use crate::work::Progress;

/// How often the bar is updated. A load that takes less time shows no bar.
const TICK: Duration = Duration::from_millis(200);

pub fn is_piped(request: &Request) -> bool {
    request.input.as_os_str() == "-"
}

/// Ctrl-C cancels. With a pipe, the first Ctrl-C is left to the `perf record` that writes to it, which
/// then finishes its output.
pub fn load(request: &Request, plan: &Plan) -> anyhow::Result<Recording> {
    let shows_bar = !plan.quiet && io::stderr().is_terminal();
    let interrupted = Arc::new(AtomicBool::new(false));
    let exit_on_second = flag::register_conditional_default(SIGINT, interrupted.clone())?;
    flag::register(SIGINT, interrupted.clone())?;
    let progress = Progress::default();
    let (done, wait) = channel::<()>();
    let recording = std::thread::scope(|scope| {
        let progress = &progress;
        let interrupted = &interrupted;
        scope.spawn(move || {
            let mut bar = None;
            while wait.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if interrupted.load(SeqCst) && !is_piped(request) {
                    progress.cancel();
                }
                // A pipe has no total and gets no bar: the recorded program may share the terminal.
                if let (done, Some(total)) = progress.bytes()
                    && shows_bar
                {
                    let bar = bar.get_or_insert_with(|| new_bar(request));
                    bar.set_length(total);
                    bar.set_position(done);
                }
            }
            bar.inspect(ProgressBar::finish_and_clear);
        });
        let _done = done;
        ingest::load(request, progress)
    });
    if interrupted.swap(true, SeqCst) && !is_piped(request) {
        return Err(crate::work::Cancelled.into());
    }
    // From here on Ctrl-C ends the program, unless the screen handles it.
    if plan.output == Output::Tui {
        signal_hook::low_level::unregister(exit_on_second);
    }
    recording
}

fn new_bar(request: &Request) -> ProgressBar {
    let style = ProgressStyle::with_template("Loading {msg} {wide_bar} {percent}%  Ctrl-C cancels");
    let name = printable(&request.input.to_string_lossy()).into_owned();
    ProgressBar::no_length().with_style(style.expect("the template is valid")).with_message(name)
}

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
use crate::work::{Progress, parallel};

/// How often the bar is updated. A load that takes less time shows no bar.
const TICK: Duration = Duration::from_millis(200);

pub fn is_piped(request: &Request) -> bool {
    request.input.as_os_str() == "-"
}

pub fn load(request: &Request, plan: &Plan) -> anyhow::Result<Recording> {
    Ok(load_together(std::slice::from_ref(request), plan)?.remove(0))
}

/// Loads each of the `requests` on a thread of its own.
///
/// Ctrl-C cancels. With a pipe, the first Ctrl-C is left to the `perf record` that writes to it, which
/// then finishes its output.
pub fn load_together(requests: &[Request], plan: &Plan) -> anyhow::Result<Vec<Recording>> {
    let shows_bar = !plan.quiet && io::stderr().is_terminal();
    let interrupted = Arc::new(AtomicBool::new(false));
    let exit_on_second = flag::register_conditional_default(SIGINT, interrupted.clone())?;
    flag::register(SIGINT, interrupted.clone())?;
    let is_piped = requests.iter().any(is_piped);
    let progresses = Vec::from_iter(requests.iter().map(|_| Progress::default()));
    let (done, wait) = channel::<()>();
    let watch = {
        let (progresses, interrupted) = (&progresses, &interrupted);
        move || {
            let mut bar = None;
            while wait.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if interrupted.load(SeqCst) && !is_piped {
                    progresses.iter().for_each(Progress::cancel);
                }
                // A pipe has no total and gets no bar: the recorded program may share the terminal.
                let total: Option<u64> = progresses.iter().map(|it| it.bytes().1).sum();
                if let Some(total) = total.filter(|_| shows_bar) {
                    let bar = bar.get_or_insert_with(|| new_bar(requests));
                    bar.set_length(total);
                    bar.set_position(progresses.iter().map(|it| it.bytes().0).sum());
                }
            }
            bar.inspect(ProgressBar::finish_and_clear);
        }
    };
    let load = || {
        let _done = done;
        parallel::each(requests.iter().zip(&progresses), |(request, progress)| {
            ingest::load(request, progress)
        })
    };
    let (recordings, ()) = parallel::join(load, watch);
    if interrupted.swap(true, SeqCst) && !is_piped {
        return Err(crate::work::Cancelled.into());
    }
    // From here on Ctrl-C ends the program, unless the screen handles it.
    if plan.output == Output::Tui {
        signal_hook::low_level::unregister(exit_on_second);
    }
    recordings.into_iter().collect()
}

fn new_bar(requests: &[Request]) -> ProgressBar {
    let style = ProgressStyle::with_template("Loading {msg} {wide_bar} {percent}%  Ctrl-C cancels");
    let names = Vec::from_iter(requests.iter().map(|request| request.input.to_string_lossy()));
    let name = printable(&names.join(", ")).into_owned();
    ProgressBar::no_length().with_style(style.expect("the template is valid")).with_message(name)
}

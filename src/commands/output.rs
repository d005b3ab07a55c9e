//! Standard output, standard error and the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::tui::Signalled;
use crate::words::printable;

/// Tells the user something on standard error. If that is closed, there is nobody left to tell.
pub fn say(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "jittui: {}", printable(&message.to_string()));
}

pub fn warn(message: impl std::fmt::Display) {
    say(format_args!("warning: {message}"));
}

/// Copies a line of another program's output to standard error.
pub fn pass_on(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(&line.replace('\t', "    ")));
}

/// Lets `write` fill standard output. A reader that stops early, such as `head`, is not an error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write to standard output"))
        }
        _ => Ok(()),
    }
}

pub fn fail(error: &anyhow::Error) -> ExitCode {
    // The terminal is restored and temporary files are gone, so the signal can now end the process.
    if let Some(&Signalled(signal)) = error.downcast_ref() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    say(format_args!("{error:#}"));
    ExitCode::FAILURE
}

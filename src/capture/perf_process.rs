//! The `perf record` process. It runs the command itself, and ends with the command's status.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};

use anyhow::{Context, ensure};
use nix::sys::prctl;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};

use super::options::Options;
use super::process;
use crate::model::{Diagnostic, Pid};

/// Up to this `perf_event_paranoid`, anyone may record their own programs.
const HIGHEST_PERMISSIVE_LEVEL: i32 = 2;

pub fn check_installed() -> anyhow::Result<()> {
    ensure!(
        process::find_program("perf".as_ref()).is_some(),
        "perf is not installed, or not in PATH; install linux-perf (Debian), \
         linux-tools-$(uname -r) (Ubuntu) or perf (Fedora, Arch, openSUSE)"
    );
    Ok(())
}

/// Why perf may have failed, if the system is set to keep it from recording.
pub fn paranoia() -> Option<Diagnostic> {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok()?;
    let is_root = process::user(Pid(std::process::id().cast_signed())) == Some(0);
    forbidden_at(level.trim().parse().ok().filter(|_| !is_root)?)
}

fn forbidden_at(level: i32) -> Option<Diagnostic> {
    (level > HIGHEST_PERMISSIVE_LEVEL).then(|| {
        Diagnostic::new(format!("kernel.perf_event_paranoid is {level}, so only root may record"))
            .with_remedy(
                "run `sudo sysctl kernel.perf_event_paranoid=2`, or 1 to sample the kernel too",
            )
    })
}

/// While this lives, the signals that would end the program wait to be asked for instead.
pub struct HeldSignals {
    held: SigSet,
    before: SigSet,
}

impl HeldSignals {
    pub fn new() -> nix::Result<Self> {
        // SAFETY: this installs no handler. Were SIGCHLD ignored, perf's end would go unnoticed.
        unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        let mut held = Signal::SIGINT | Signal::SIGTERM | Signal::SIGCHLD;
        // Under `nohup` it is ignored, but would be delivered all the same while it is held.
        // SAFETY: this installs no handler either, and puts back what was there.
        unsafe {
            let on_hangup = signal::signal(Signal::SIGHUP, SigHandler::SigIgn)?;
            signal::signal(Signal::SIGHUP, on_hangup)?;
            held.extend((!matches!(on_hangup, SigHandler::SigIgn)).then_some(Signal::SIGHUP));
        }
        Ok(Self { held, before: held.thread_swap_mask(SigmaskHow::SIG_BLOCK)? })
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        _ = self.before.thread_set_mask();
    }
}

pub struct PerfProcess(Child);

impl PerfProcess {
    pub fn start(
        options: &Options,
        command: &[OsString],
        environment: impl Iterator<Item = (&'static str, OsString)>,
        signals: &HeldSignals,
    ) -> anyhow::Result<Self> {
        // Started by its full path, perf would put its own folder first in the command's PATH.
        let mut perf = Command::new("perf");
        perf.arg("record").envs(environment);
        if !options.has_clock {
            perf.args(["-k", "1"]);
        }
        // Left to itself, perf would write the recording to standard output if that is a pipe.
        if !options.has_output {
            perf.arg("-o").arg(&options.output);
        }
        perf.args(&options.perf);
        if !command.is_empty() {
            perf.arg("--").args(command);
        }
        let mask = signals.before;
        let prepare = move || {
            prctl::set_pdeathsig(Signal::SIGTERM)?;
            Ok(mask.thread_set_mask()?)
        };
        // SAFETY: `prepare` makes two system calls and nothing else.
        unsafe { perf.pre_exec(prepare) };
        perf.spawn().map(Self).context("cannot start perf")
    }

    pub fn pid(&self) -> Pid {
        Pid(self.0.id().cast_signed())
    }

    /// Returns the status as a shell gives it. `on_child` is called when a traced process may have
    /// stopped, and is dropped when perf has ended.
    pub fn wait(mut self, signals: &HeldSignals, on_child: impl Fn()) -> anyhow::Result<u8> {
        let pid = nix::unistd::Pid::from_raw(self.pid().0);
        loop {
            if let Some(status) = self.0.try_wait()? {
                return Ok(
                    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
                );
            }
            // On either signal perf ends the command and completes the recording.
            match signals.held.wait()? {
                Signal::SIGCHLD => on_child(),
                Signal::SIGINT => signal::kill(pid, Signal::SIGINT)?,
                _ => signal::kill(pid, Signal::SIGTERM)?,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::forbidden_at;

    #[test]
    fn blames_the_paranoia_only_where_it_forbids_everything() {
        assert_eq!(forbidden_at(2), None);
        let message = forbidden_at(4).unwrap().to_string();
        assert!(
            message.contains("is 4") && message.contains("sysctl kernel.perf_event_paranoid=2")
        );
    }
}

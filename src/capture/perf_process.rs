//! The `perf record` process. It runs the command itself, and ends with the command's status.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use anyhow::Context;
use nix::sys::prctl;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};

use super::process;
use crate::model::{Diagnostic, Pid};

/// Up to this `perf_event_paranoid`, anyone may record their own programs.
const HIGHEST_PERMISSIVE_LEVEL: i32 = 2;

/// Why perf may have failed, if the system is set to keep it from recording.
pub fn paranoia() -> Option<Diagnostic> {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok()?;
    let is_root = process::user(process::own()) == Some(0);
    if is_root { None } else { forbidden_at(level.trim().parse().ok()?) }
}

fn forbidden_at(level: i32) -> Option<Diagnostic> {
    (level > HIGHEST_PERMISSIVE_LEVEL).then(|| {
        Diagnostic::new(format!("kernel.perf_event_paranoid is {level}, so only root may record"))
            .with_remedy(
                "run `sudo sysctl kernel.perf_event_paranoid=2`, or 1 to sample the kernel too",
            )
    })
}

/// While this value lives, SIGINT, SIGTERM, SIGHUP and SIGCHLD are blocked, and jittui waits for them.
pub struct HeldSignals {
    held: SigSet,
    before: SigSet,
}

impl HeldSignals {
    pub fn new() -> nix::Result<Self> {
        // SAFETY: this installs no handler. Were SIGCHLD ignored, perf's end would go unnoticed.
        unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        let mut held = Signal::SIGINT | Signal::SIGTERM | Signal::SIGCHLD;
        // Under `nohup` SIGHUP is ignored. A blocked signal is delivered even so, so it must not be
        // blocked.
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

pub struct PerfProcess(pub Child);

impl PerfProcess {
    /// Starts perf, which ends the command and the recording when the calling thread ends. With
    /// `signals`, perf gets the signal mask from before they were blocked. Without them it gets a
    /// session of its own, so that the terminal's signals do not reach it.
    pub fn start(perf: &mut Command, signals: Option<&HeldSignals>) -> anyhow::Result<Self> {
        let mask = signals.map(|signals| signals.before);
        let prepare = move || {
            prctl::set_pdeathsig(Signal::SIGTERM)?;
            match mask {
                Some(mask) => Ok(mask.thread_set_mask()?),
                None => Ok(nix::unistd::setsid().map(drop)?),
            }
        };
        // SAFETY: `prepare` makes two system calls and nothing else.
        unsafe { perf.pre_exec(prepare) };
        perf.spawn().map(Self).context("cannot start perf")
    }

    pub fn pid(&self) -> Pid {
        Pid(self.0.id().cast_signed())
    }

    /// Forwards the blocked signals to perf until it has ended, and returns its exit status.
    pub fn wait(mut self, signals: &HeldSignals) -> anyhow::Result<u8> {
        let pid = nix::unistd::Pid::from_raw(self.pid().0);
        loop {
            if let Some(status) = self.0.try_wait()? {
                return Ok(shell_status(status));
            }
            // On either signal perf ends the command and completes the recording.
            match signals.held.wait()? {
                Signal::SIGCHLD => {}
                Signal::SIGINT => signal::kill(pid, Signal::SIGINT)?,
                _ => signal::kill(pid, Signal::SIGTERM)?,
            }
        }
    }
}

fn shell_status(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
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

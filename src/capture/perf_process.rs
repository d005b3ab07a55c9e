//! The `perf record` process. It runs the command itself, and ends with the command's status.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use anyhow::Context;
use nix::sys::prctl;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::time::ClockId;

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

/// While this value lives, SIGINT, SIGTERM, SIGHUP, SIGUSR2 and SIGCHLD are blocked, and jittui waits for them.
pub struct HeldSignals {
    held: SigSet,
    before: SigSet,
}

impl HeldSignals {
    pub fn new() -> nix::Result<Self> {
        // SAFETY: this installs no handler. Were SIGCHLD ignored, perf's end would go unnoticed.
        unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        let mut held = Signal::SIGINT | Signal::SIGTERM | Signal::SIGUSR2 | Signal::SIGCHLD;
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

    /// Forwards the blocked signals to perf until it has ended.
    pub fn wait(mut self, signals: &HeldSignals) -> anyhow::Result<Ended> {
        let pid = nix::unistd::Pid::from_raw(self.pid().0);
        loop {
            let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
            if waitid(Id::Pid(pid), peek)? != WaitStatus::StillAlive {
                // perf's own clock can be read until it is reaped. Reaping it adds both its own time
                // and the command's to the time of our children.
                let own = ClockId::pid_cpu_clock_id(pid).and_then(ClockId::now);
                let others = time_of_children() + own.map_or(Duration::ZERO, Duration::from);
                let status = shell_status(self.0.wait()?);
                return Ok(Ended {
                    status,
                    processor_time: time_of_children().saturating_sub(others),
                });
            }
            // On either signal perf ends the command and completes the recording.
            match signals.held.wait()? {
                Signal::SIGCHLD => {}
                Signal::SIGINT => signal::kill(pid, Signal::SIGINT)?,
                // This one asks perf for a new file with `--switch-output`, or for a snapshot.
                Signal::SIGUSR2 => signal::kill(pid, Signal::SIGUSR2)?,
                _ => signal::kill(pid, Signal::SIGTERM)?,
            }
        }
    }
}

pub struct Ended {
    pub status: u8,
    /// The user and system time of the command that perf ran.
    pub processor_time: Duration,
}

/// The user and system time of all children that have been reaped.
fn time_of_children() -> Duration {
    // SAFETY: `rusage` holds only integers, and the call writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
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

//! Holding a process as it exits, while its memory is still there.
//!
//! Only its first thread is traced, and only signals stop that. The kernel lets a traced process go
//! when the thread that traces it ends, so none can be left stopped, even if jittui is killed.

use std::ffi::{c_int, c_long};
use std::time::Instant;

use nix::sys::ptrace;

use super::process;
use crate::model::Pid;

/// Passing on a signal takes about 50 µs. A process that gets more than this many a second is let
/// go, before that costs it a hundredth of its time.
const MOST_SIGNALS_A_SECOND: u64 = 200;

pub struct ExitStop {
    pid: Pid,
    since: Instant,
    signals: u64,
}

/// How the program that a process was running comes to its end.
pub enum End {
    /// Its memory is still there.
    Exit,
    /// Its memory is gone, and the next program may not be a JIT, or may mind being traced.
    Exec,
}

impl ExitStop {
    /// `None` if it is forbidden, a debugger is there already, or the process would mind.
    pub fn arm(pid: Pid) -> Option<Self> {
        if process::checks_leaks(pid) {
            return None;
        }
        let events = ptrace::Options::PTRACE_O_TRACEEXIT | ptrace::Options::PTRACE_O_TRACEEXEC;
        ptrace::seize(nix::unistd::Pid::from_raw(pid.0), events).ok()?;
        Some(Self { pid, since: Instant::now(), signals: 0 })
    }

    /// Lets the process go on if it has stopped, after `at_end` if its program is ending. Returns
    /// whether it is still traced.
    pub fn attend(&mut self, at_end: impl FnOnce(End)) -> bool {
        let mut status = 0;
        // SAFETY: `status` is valid for writing. (nix cannot name a real-time signal.)
        match unsafe { libc::waitpid(self.pid.0, &mut status, libc::WNOHANG | libc::__WALL) } {
            0 => return true,
            pid if pid < 0 || !libc::WIFSTOPPED(status) => return false,
            _ => {}
        }
        match (status >> 16, libc::WSTOPSIG(status)) {
            (event @ (libc::PTRACE_EVENT_EXIT | libc::PTRACE_EVENT_EXEC), _) => {
                at_end(if event == libc::PTRACE_EVENT_EXIT { End::Exit } else { End::Exec });
                !self.resume(libc::PTRACE_DETACH as c_long, 0)
            }
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => self.go_on(libc::PTRACE_CONT as c_long, 0),
            // Job control has stopped it, and is to continue it.
            (libc::PTRACE_EVENT_STOP, _) => self.go_on(libc::PTRACE_LISTEN as c_long, 0),
            (_, signal) if self.has_too_many_signals() => {
                !self.resume(libc::PTRACE_DETACH as c_long, signal)
            }
            (_, signal) => self.go_on(libc::PTRACE_CONT as c_long, signal),
        }
    }

    fn has_too_many_signals(&mut self) -> bool {
        self.signals += 1;
        self.signals > MOST_SIGNALS_A_SECOND * (self.since.elapsed().as_secs() + 1)
    }

    fn go_on(&self, request: c_long, signal: c_int) -> bool {
        self.resume(request, signal);
        true
    }

    /// Fails if the process was killed meanwhile. It then has one more status to be waited for.
    fn resume(&self, request: c_long, signal: c_int) -> bool {
        let (pid, signal) = (c_long::from(self.pid.0), c_long::from(signal));
        // SAFETY: none of the requests made here takes a pointer.
        unsafe { libc::syscall(libc::SYS_ptrace, request, pid, 0 as c_long, signal) == 0 }
    }
}

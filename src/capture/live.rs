//! The recording side of `jittui top`. It gives perf's records as a stream, and copies the code of each
//! sample before the sample is passed on.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};

use super::copy::DumpReader;
use super::expiry::Expiry;
use super::follow::StaleMaps;
use super::jit_process::WatchContext;
use super::launch::{self, Launch};
use super::options::Options;
use super::perf_process::{self, PerfProcess};
use super::runtime::RecordedRuntimes;
use super::tap::{ControlFifo, Tap};
use super::watch::Watcher;
use super::{MAP_FOLDER, hotspot};
use crate::files::Scratch;
use crate::model::{Diagnostic, Pid};
use crate::perf::SideRecord;

/// Only the last bytes of the command's output are kept, up to this size.
const OUTPUT_KEPT: usize = 256 << 10;
const MAX_DIAGNOSTICS: usize = 100;
/// How long a command may take to end after SIGTERM, and how often that is checked.
const GRACE: Duration = Duration::from_millis(if cfg!(test) { 100 } else { 2000 });
const POLL: Duration = Duration::from_millis(5);

/// A running perf. Dropping it ends perf and the command, and removes all their files.
pub struct Live {
    folder: PathBuf,
    shared: Arc<Mutex<Shared>>,
    /// The supervisor's end of the stream.
    stream: UnixStream,
    /// Closing this pipe tells the supervisor to end.
    running: Option<io::PipeWriter>,
    supervisor: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    output: VecDeque<u8>,
    status: Option<u8>,
    diagnostics: Vec<Diagnostic>,
    /// Notes on what `--jit-log` has changed in the recording, or would add to it.
    notes: Vec<Diagnostic>,
}

impl Live {
    /// Without a command or `-p`, the whole system is sampled, and no process's memory is read.
    ///
    /// The stream is what `perf record -o -` writes. It ends once [`Self::status`] is known. A sample is
    /// shown for no longer than `lifetime`, if there is such a limit.
    pub fn start(options: Options, lifetime: Option<Duration>) -> anyhow::Result<(Self, File)> {
        ensure!(!options.has_output, "top writes no recording; for one, use `jittui record -o`");
        ensure!(!options.rules_out_pings, "top works with neither --control nor --threads");
        launch::check(&options)?;
        let temporary = std::path::absolute(std::env::temp_dir())?;
        let cannot_write =
            || format!("cannot write to {}; set TMPDIR to another folder", temporary.display());
        let scratch = Scratch::new_in(&temporary).with_context(cannot_write)?;
        let launch = Launch::prepare(options, scratch.path()).with_context(cannot_write)?;
        let folder = scratch.path().into();
        let shared = Arc::<Mutex<Shared>>::default();
        let (ours, theirs) = UnixStream::pair()?;
        let (stop, running) = io::pipe()?;
        let supervisor = Supervisor { launch, scratch, lifetime, shared: shared.clone(), stop };
        let stream = ours.try_clone()?;
        let (started, result) = mpsc::channel();
        let supervisor = thread::spawn(move || supervisor.run(ours, &started));
        let live =
            Self { folder, shared, stream, running: Some(running), supervisor: Some(supervisor) };
        result.recv()??;
        Ok((live, OwnedFd::from(theirs).into()))
    }

    /// The temporary folder with the copied code and the logs.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The end of what the command and perf have printed. It may hold any control character.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(lock(&self.shared).output.make_contiguous()).into()
    }

    /// The exit status, once perf has ended: the command's, or perf's own if perf failed.
    pub fn status(&self) -> Option<u8> {
        lock(&self.shared).status
    }

    /// What could not be copied so far, and why perf may have failed.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let shared = lock(&self.shared);
        [&shared.diagnostics[..], &shared.notes].concat()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.running = None;
        // The supervisor may be waiting for the stream's reader.
        _ = self.stream.shutdown(Shutdown::Both);
        _ = self.supervisor.take().map(JoinHandle::join);
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().expect("no thread panics while it holds the lock")
}

/// Runs perf from a thread of its own. perf gets SIGTERM when that thread ends, however jittui ends.
struct Supervisor {
    launch: Launch,
    scratch: Scratch,
    lifetime: Option<Duration>,
    shared: Arc<Mutex<Shared>>,
    stop: PipeReader,
}

impl Supervisor {
    fn run(self, stream: UnixStream, started: &mpsc::Sender<anyhow::Result<()>>) {
        let Launch { options, additions, .. } = &self.launch;
        let folder = self.scratch.path();
        let stale = &StaleMaps::in_folder(MAP_FOLDER.as_ref());
        let events = Watcher::listen();
        let (mut perf, mut tap, printing) = match self.start(&stream) {
            Ok(started) => started,
            Err(error) => return started.send(Err(error)).unwrap_or_default(),
        };
        _ = started.send(Ok(()));
        let pid = perf.pid();
        let runtimes = RefCell::new(RecordedRuntimes::new(additions));
        let attached = if options.copies() { &options.attached[..] } else { &[] };
        let root = (options.copies() && options.records_command()).then_some(pid);
        let mut on_record = |record: &SideRecord| {
            runtimes.borrow_mut().note(record);
            runtimes.borrow().make_private(record, folder, stale);
        };
        let mut expiry = self.lifetime.map(Expiry::new);
        let on_round = |new| {
            expiry.iter_mut().for_each(|expiry| expiry.sweep(folder));
            self.report(new);
            let notes = runtimes.borrow().notes(options, folder);
            lock(&self.shared).notes = notes.into_iter().map(Into::into).collect();
        };
        let context = WatchContext { folder, reader: DumpReader::Live, stale, events };
        Watcher::new(attached, root, context).run(
            &mut tap,
            self.stop.as_fd(),
            &mut on_record,
            on_round,
        );
        while status(pid).is_none() && !self.is_stopped() {
            tap.drain(&mut on_record);
            thread::sleep(POLL);
        }
        if !self.is_stopped() {
            // A child of the command may hold the pipe open.
            wait_until(GRACE / 10, || printing.is_finished());
            self.note_end(status(pid));
        }
        _ = stream.shutdown(Shutdown::Both);
        _ = (&self.stop).read(&mut [0]);

        // perf has not been reaped yet, so no other process group can have its number.
        let group = nix::unistd::Pid::from_raw(pid.0);
        _ = killpg(group, Signal::SIGTERM);
        wait_until(GRACE, || {
            tap.drain(&mut on_record);
            status(pid).is_some() && printing.is_finished()
        });
        _ = killpg(group, Signal::SIGKILL);
        _ = perf.0.wait();
        runtimes.borrow().remove_caused_files(folder, stale);
    }

    fn start(&self, stream: &UnixStream) -> anyhow::Result<(PerfProcess, Tap, JoinHandle<()>)> {
        let options = &self.launch.options;
        let control = ControlFifo::new()?;
        let has_target =
            !options.command.is_empty() || !options.attached.is_empty() || options.has_other_target;
        let option = control.option();
        let ours = ["-o", "-", &option].into_iter().chain((!has_target).then_some("-a"));
        let mut command = self.launch.perf(ours);
        // When perf writes its records to a pipe, the command's standard output goes to standard error
        // too.
        let (records, to_records) = io::pipe()?;
        let (printed, to_printed) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(to_records).stderr(to_printed);
        let tap = Tap::of_pipe(records.into(), stream.try_clone()?, control)?;
        let perf = PerfProcess::start(&mut command, None)?;
        let shared = self.shared.clone();
        Ok((perf, tap, thread::spawn(move || keep_output(printed, &shared))))
    }

    fn is_stopped(&self) -> bool {
        poll(&mut [PollFd::new(self.stop.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
    }

    fn report(&self, new: impl IntoIterator<Item = Diagnostic>) {
        let diagnostics = &mut lock(&self.shared).diagnostics;
        diagnostics.extend(new);
        diagnostics.truncate(MAX_DIAGNOSTICS);
    }

    fn note_end(&self, status: Option<u8>) {
        if status != Some(0) {
            self.report(perf_process::paranoia());
            let words = hotspot::log::jvm_errors(self.scratch.path());
            lock(&self.shared).output.extend(words.join("\n").bytes());
        }
        lock(&self.shared).status = status;
    }
}

fn wait_until(longest: Duration, mut is_done: impl FnMut() -> bool) {
    let since = Instant::now();
    while !is_done() && since.elapsed() < longest {
        thread::sleep(POLL);
    }
}

/// The exit status of `child` as a shell gives it, if it has ended. The child is not reaped.
fn status(child: Pid) -> Option<u8> {
    let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    match waitid(Id::Pid(nix::unistd::Pid::from_raw(child.0)), flags) {
        Ok(WaitStatus::Exited(_, code)) => Some(code as u8),
        Ok(WaitStatus::Signaled(_, signal, _)) => Some(128 + signal as u8),
        Ok(_) => None,
        // SIGCHLD is ignored, so the status is lost.
        Err(_) => Some(0),
    }
}

fn keep_output(mut printed: PipeReader, shared: &Mutex<Shared>) {
    let mut chunk = vec![0; 64 << 10];
    loop {
        match printed.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
            Ok(size) => {
                let output = &mut lock(shared).output;
                output.drain(..(output.len() + size).saturating_sub(OUTPUT_KEPT));
                output.extend(&chunk[..size]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::process;

    const PATIENCE: Duration = Duration::from_secs(60);

    fn start(script: &str) -> (Live, File) {
        let words = ["-e", "cpu-clock:u", "--no-bpf-event", "sh", "-c", script];
        Live::start(Options::parse(&words.map(Into::into)).unwrap(), None).unwrap()
    }

    #[test]
    #[ignore = "needs perf"]
    fn the_end_of_the_output_and_the_status_are_there_when_the_stream_ends() {
        let (live, mut stream) = start("yes | head -c 2000000; echo last words >&2; exit 7");
        let mut records = Vec::new();
        stream.read_to_end(&mut records).unwrap();
        assert!(records.starts_with(b"PERFILE2") || records.starts_with(b"2ELIFREP"));
        assert_eq!(live.status(), Some(7));
        wait_until(PATIENCE, || live.output().contains("y\nlast words\n"));
        assert!(live.output().contains("last words") && live.output().len() == OUTPUT_KEPT);
    }

    #[test]
    #[ignore = "needs perf"]
    fn leaving_ends_even_a_child_that_will_not_and_removes_the_folder() {
        let (live, _unread) = start("trap '' TERM; sleep 600 & echo $! started; wait");
        wait_until(PATIENCE, || live.output().contains("started"));
        let child = Pid(live.output().split(' ').next().unwrap().parse().unwrap());
        let folder = live.folder().to_owned();
        assert!(process::is_running(child) && folder.is_dir());
        drop(live);
        wait_until(PATIENCE, || !process::is_running(child));
        assert!(!process::is_running(child) && !folder.exists());
    }
}

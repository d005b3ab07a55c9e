//! jittui in a pseudo-terminal, with the time at which each piece of its output arrived.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::Bench;

const SIZE: PtySize = PtySize { rows: 50, cols: 160, pixel_width: 0, pixel_height: 0 };
/// A frame is the last if nothing follows for this long, and every thread sleeps.
const QUIET: Duration = Duration::from_millis(15);
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Terminal {
    /// The time from the start of the process to the frame that [`Self::open`] waited for.
    pub time_to_open: Duration,
    pub started: Instant,
    child: Box<dyn Child + Send + Sync>,
    /// The process's folder in `/proc`.
    process: PathBuf,
    keys: Box<dyn Write + Send>,
    output: Receiver<(Instant, Vec<u8>)>,
    screen: vt100::Parser,
    _master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    /// Waits until `text` is on the screen, and the whole recording is read.
    pub fn open(bench: &Bench, folder: &Path, arguments: &str, text: &str) -> anyhow::Result<Self> {
        let mut terminal = Self::start(bench, folder, arguments)?;
        while !terminal.shows(text) || terminal.shows("Partial") {
            terminal.time_to_open = terminal.last_frame()? - terminal.started;
        }
        Ok(terminal)
    }

    pub fn start(bench: &Bench, folder: &Path, arguments: &str) -> anyhow::Result<Self> {
        let pty = native_pty_system().openpty(SIZE)?;
        let mut command = CommandBuilder::new(&bench.jittui);
        command.args(arguments.split_whitespace());
        command.cwd(folder);
        command.env_clear();
        command.env("HOME", folder);
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("TERM", "xterm-256color");
        let mut reader = pty.master.try_clone_reader()?;
        let (sender, output) = channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(len @ 1..) = reader.read(&mut buffer)
                && sender.send((Instant::now(), buffer[..len].to_vec())).is_ok()
            {}
        });
        let started = Instant::now();
        let child = pty.slave.spawn_command(command)?;
        drop(pty.slave);
        Ok(Self {
            started,
            time_to_open: Duration::ZERO,
            process: format!("/proc/{}", child.process_id().context("it has no pid")?).into(),
            child,
            keys: pty.master.take_writer()?,
            output,
            screen: vt100::Parser::new(SIZE.rows.try_into()?, SIZE.cols.try_into()?, 0),
            _master: pty.master,
        })
    }

    /// Waits until `text` is on the screen, and returns when its bytes arrived.
    pub fn first_showing(&mut self, text: &str) -> anyhow::Result<Instant> {
        let start = Instant::now();
        while start.elapsed() < TIMEOUT {
            let (time, bytes) = self.output.recv_timeout(TIMEOUT)?;
            self.screen.process(&bytes);
            if self.shows(text) {
                return Ok(time);
            }
        }
        bail!("no {text}:\n{}", self.screen.screen().contents())
    }

    pub fn shows(&self, text: &str) -> bool {
        self.screen.screen().contents().contains(text)
    }

    /// The time from the key to the end of the last frame that it causes, which must show `text`.
    pub fn press_for(&mut self, key: &str, text: &str) -> anyhow::Result<Duration> {
        let start = Instant::now();
        self.keys.write_all(key.as_bytes())?;
        let time = self.last_frame()? - start;
        ensure!(self.shows(text), "no {text} after {key:?}:\n{}", self.screen.screen().contents());
        Ok(time)
    }

    /// The time from the key to the first frame that shows `text`.
    pub fn time_until(&mut self, key: &str, text: &str) -> anyhow::Result<Duration> {
        let start = Instant::now();
        self.keys.write_all(key.as_bytes())?;
        Ok(self.first_showing(text)? - start)
    }

    /// Selects an action in the menu, so that Enter runs it.
    pub fn choose(&mut self, action: &str) -> anyhow::Result<()> {
        ["m", "/", action].iter().try_for_each(|keys| self.press(keys).map(drop))
    }

    pub fn press(&mut self, key: &str) -> anyhow::Result<Duration> {
        self.press_for(key, "")
    }

    /// Waits for the output to end, and returns when it did. The bytes are parsed only then, so as
    /// not to take a core from jittui.
    fn last_frame(&mut self) -> anyhow::Result<Instant> {
        let start = Instant::now();
        let mut last = None;
        let mut bytes = Vec::new();
        let mut slept = false;
        loop {
            match (self.output.recv_timeout(QUIET), last) {
                (Ok((time, more)), _) => {
                    last = Some(time);
                    slept = false;
                    bytes.extend(more);
                }
                (Err(RecvTimeoutError::Timeout), Some(last)) if slept => {
                    self.screen.process(&bytes);
                    return Ok(last);
                }
                (Err(RecvTimeoutError::Timeout), _) if start.elapsed() < TIMEOUT => {
                    slept = self.sleeps()?;
                }
                (Err(error), _) => bail!("jittui draws nothing ({error})"),
            }
        }
    }

    fn sleeps(&self) -> anyhow::Result<bool> {
        let threads = fs::read_dir(self.process.join("task"))?.flatten();
        let mut statuses =
            threads.filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
        Ok(statuses.all(|status| status.contains("State:\tS")))
    }

    /// Returns jittui's CPU time, including its finished threads but not its children.
    pub fn cpu_time(&self) -> anyhow::Result<Duration> {
        let pid = self.child.process_id().context("it has no pid")?.cast_signed();
        // SAFETY: `timespec` is plain numbers, and the pointers are to locals.
        let (has_failed, time) = unsafe {
            let mut clock = 0;
            let mut time = std::mem::zeroed();
            let has_failed = libc::clock_getcpuclockid(pid, &mut clock) != 0
                || libc::clock_gettime(clock, &mut time) != 0;
            (has_failed, time)
        };
        ensure!(!has_failed, "jittui has ended");
        Ok(Duration::new(time.tv_sec.try_into()?, time.tv_nsec.try_into()?))
    }

    pub fn peak_kibibytes(&self) -> anyhow::Result<u64> {
        let status = fs::read_to_string(self.process.join("status"))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(peak.context("its status has no peak")?.trim().parse()?)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

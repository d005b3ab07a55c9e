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
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Terminal {
    /// From the start of the process to the frame that [`Self::open`] waited for.
    pub time_to_open: Duration,
    child: Box<dyn Child + Send + Sync>,
    /// Its folder in `/proc`.
    process: PathBuf,
    keys: Box<dyn Write + Send>,
    output: Receiver<(Instant, Vec<u8>)>,
    screen: vt100::Parser,
    _master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    /// Waits until `text` is on the screen.
    pub fn open(bench: &Bench, folder: &Path, arguments: &str, text: &str) -> anyhow::Result<Self> {
        let pty = native_pty_system().openpty(SIZE)?;
        let mut command = CommandBuilder::new(&bench.jittui);
        command.args(arguments.split_whitespace());
        command.cwd(folder);
        command.env_clear();
        command.env("HOME", folder);
        command.env("TERM", "xterm-256color");
        let (mut reader, (sender, output)) = (pty.master.try_clone_reader()?, channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(len @ 1..) = reader.read(&mut buffer)
                && sender.send((Instant::now(), buffer[..len].to_vec())).is_ok()
            {}
        });
        let start = Instant::now();
        let child = pty.slave.spawn_command(command)?;
        drop(pty.slave);
        let mut terminal = Self {
            time_to_open: Duration::ZERO,
            process: format!("/proc/{}", child.process_id().context("it has no pid")?).into(),
            child,
            keys: pty.master.take_writer()?,
            output,
            screen: vt100::Parser::new(SIZE.rows.try_into()?, SIZE.cols.try_into()?, 0),
            _master: pty.master,
        };
        while !terminal.shows(text) {
            terminal.time_to_open = terminal.last_frame()? - start;
        }
        Ok(terminal)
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

    pub fn press(&mut self, key: &str) -> anyhow::Result<Duration> {
        self.press_for(key, "")
    }

    /// When the output ended. It is interpreted only then, so as not to take a core from jittui.
    fn last_frame(&mut self) -> anyhow::Result<Instant> {
        let (start, mut last, mut bytes) = (Instant::now(), None, Vec::new());
        let mut slept = false;
        loop {
            match (self.output.recv_timeout(QUIET), last) {
                (Ok((time, more)), _) => {
                    (last, slept) = (Some(time), false);
                    bytes.extend(more);
                }
                (Err(RecvTimeoutError::Timeout), Some(last)) if slept => {
                    self.screen.process(&bytes);
                    return Ok(last);
                }
                (Err(RecvTimeoutError::Timeout), _) if start.elapsed() < PATIENCE => {
                    slept = self.sleeps()?;
                }
                (Err(error), _) => bail!("jittui draws nothing ({error})"),
            }
        }
    }

    /// The content of the file `name` for each thread.
    fn of_threads(&self, name: &str) -> anyhow::Result<Vec<String>> {
        let threads = fs::read_dir(self.process.join("task"))?.flatten();
        Ok(threads.filter_map(|thread| fs::read_to_string(thread.path().join(name)).ok()).collect())
    }

    fn sleeps(&self) -> anyhow::Result<bool> {
        Ok(self.of_threads("status")?.iter().all(|status| status.contains("State:\tS")))
    }

    /// How long its living threads have been on a processor.
    pub fn cpu_time(&self) -> anyhow::Result<Duration> {
        let of_thread = |line: &String| {
            Ok(Duration::from_nanos(line.split(' ').next().unwrap_or_default().parse()?))
        };
        self.of_threads("schedstat")?.iter().map(of_thread).sum()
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

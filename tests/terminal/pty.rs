//! A pseudo-terminal with a shell in it, and what it shows.

use std::io::{Read, Write};
use std::num::NonZero;
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

/// Only a broken program takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn cells(count: u16) -> NonZero<u16> {
    NonZero::new(count).unwrap()
}

pub struct Terminal {
    pub pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    pub display: vt100::Parser,
    shell: Box<dyn Child + Send + Sync>,
    /// The line discipline as the shell had it.
    modes: String,
}

impl Terminal {
    /// Runs `script` in the folder of x86-skvm, and then prints its status and waits.
    pub fn run(script: &str) -> Self {
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let modes = format!("{:?}", pair.master.get_termios());
        let mut command = CommandBuilder::new("/bin/sh");
        command.args(["-mc", &format!("{script}; echo status $?; read line")]);
        command.cwd(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings/x86-skvm"));
        command.env_clear();
        command.env("PATH", "/usr/bin:/bin");
        command.env("JITTUI_TEST_VISIBLE", std::env::temp_dir().join(".tmp"));
        command.env("JITTUI", env!("CARGO_BIN_EXE_jittui"));
        let shell = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(len @ 1..) = reader.read(&mut chunk)
                && sender.send(chunk[..len].to_vec()).is_ok()
            {}
        });
        let keyboard = pair.master.take_writer().unwrap();
        let display = vt100::Parser::new(cells(24), cells(80), 0);
        Self { pty: pair.master, keyboard, output, display, shell, modes }
    }

    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&vt100::Screen) -> bool) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self.display.screen()) {
            match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(bytes) => self.display.process(&bytes),
                Err(_) => panic!("the screen stayed as\n{}", self.display.screen().contents()),
            }
        }
        self
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.until(|screen| screen.contents().contains(text))
    }

    #[track_caller]
    pub fn lacks(&mut self, text: &str) -> &mut Self {
        self.until(|screen| !screen.contents().contains(text))
    }

    /// Waits for the cursor's row, which is reversed, to have `text`.
    #[track_caller]
    pub fn is_on(&mut self, text: &str) -> &mut Self {
        self.until(|screen| {
            let is_cursor = |row| screen.cell(row, 1).is_some_and(vt100::Cell::inverse);
            let mut rows = (0..).zip(screen.rows(0, screen.size().1.get()));
            rows.any(|(row, line)| is_cursor(row) && line.contains(text))
        })
    }

    #[track_caller]
    pub fn is_restored_with(&mut self, text: &str) -> &mut Self {
        let screen = self.shows(text).display.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(format!("{:?}", self.pty.get_termios()), self.modes);
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
    }
}

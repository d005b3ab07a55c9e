//! The real binary in a pseudo-terminal, under a shell with job control.

pub mod support;

use std::io::{Read, Write};
use std::num::NonZero;
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use support::{Dump, Folder, Perf};

/// Only a broken program takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn cells(count: u16) -> NonZero<u16> {
    NonZero::new(count).unwrap()
}

struct Terminal {
    pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    display: vt100::Parser,
    shell: Box<dyn Child + Send + Sync>,
    /// The line discipline as the shell had it.
    modes: String,
}

impl Terminal {
    /// Runs `script` in the folder of x86-skvm, and then prints its status and waits.
    fn run(script: &str) -> Self {
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let modes = format!("{:?}", pair.master.get_termios());
        let mut command = CommandBuilder::new("/bin/sh");
        command.args(["-mc", &format!("{script}; echo status $?; read line")]);
        command.cwd(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings/x86-skvm"));
        command.env_clear();
        command.env("PATH", "/usr/bin:/bin");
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

    fn send(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn until(&mut self, holds: impl Fn(&vt100::Screen) -> bool) -> &mut Self {
        while !holds(self.display.screen()) {
            match self.output.recv_timeout(PATIENCE) {
                Ok(bytes) => self.display.process(&bytes),
                Err(_) => panic!("the screen stayed as\n{}", self.display.screen().contents()),
            }
        }
        self
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        self.until(|screen| screen.contents().contains(text))
    }

    /// Waits for the cursor's row, which is reversed, to have `text`.
    #[track_caller]
    fn is_on(&mut self, text: &str) -> &mut Self {
        self.until(|screen| {
            let is_cursor = |row| screen.cell(row, 1).is_some_and(vt100::Cell::inverse);
            let mut rows = (0..).zip(screen.rows(0, screen.size().1.get()));
            rows.any(|(row, line)| is_cursor(row) && line.contains(text))
        })
    }

    #[track_caller]
    fn is_restored_with(&mut self, text: &str) -> &mut Self {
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

#[test]
fn from_the_list_along_the_loops_edge_and_back() {
    let mut terminal = Terminal::run("$JITTUI perf.data");
    terminal.is_on("skvm-jit-c269377f").send("\r").shows("fused").send(":ca\r").is_on("jg      12");
    terminal.send("\r").is_on("12:").send("\x7f").is_on("jg      12");
    terminal.send("qq").is_restored_with("status 0");
}

#[test]
fn the_mouse_and_resizing_work() {
    let mut terminal = Terminal::run("$JITTUI demo");
    let second = terminal.shows("h help").display.screen().rows(0, 80).nth(3).unwrap();
    terminal.send("\x1b[<0;10;4M\x1b[<0;10;4m").is_on(second.trim_end());
    terminal.display.screen_mut().set_size(cells(40), cells(120));
    terminal.pty.resize(PtySize { rows: 40, cols: 120, ..PtySize::default() }).unwrap();
    terminal.until(|screen| screen.rows(0, 120).last().unwrap().contains("h help"));
}

#[test]
fn the_keyboard_works_while_the_recording_comes_through_a_pipe() {
    let mut terminal =
        Terminal::run("cd ../x86-native-pipe; cat perf.data | $JITTUI - --symfs symfs");
    terminal.is_on("demo::Machine::run").send("\r").shows("Percent").send("Q");
    terminal.is_restored_with("status 0");
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_fg() {
    let mut terminal = Terminal::run("$JITTUI; echo suspended; read line; fg");
    terminal.is_on("skvm-jit-").send("\x1a").is_restored_with("suspended");
    terminal.send("\n").is_on("skvm-jit-").send("q").is_restored_with("status 0");
}

#[test]
fn a_signal_ends_the_program_with_the_terminal_restored() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP] {
        let mut terminal = Terminal::run("$JITTUI");
        let job = terminal.is_on("skvm-jit-").pty.process_group_leader().unwrap();
        killpg(Pid::from_raw(job), signal).unwrap();
        terminal.is_restored_with(&format!("status {}", 128 + signal as i32));
    }
}

#[test]
fn an_error_is_printed_on_the_normal_screen() {
    Terminal::run("$JITTUI absent").is_restored_with("status 1").shows("absent does not exist");
}

#[test]
fn no_color_leaves_every_cell_in_the_terminals_colours() {
    let colourless = |script| {
        let mut terminal = Terminal::run(script);
        let screen = terminal.shows("h help").display.screen();
        let mut cells = (0..24).flat_map(|row| (0..80).filter_map(move |at| screen.cell(row, at)));
        cells.all(|cell| [cell.fgcolor(), cell.bgcolor()] == [vt100::Color::Default; 2])
    };
    assert!(colourless("NO_COLOR=1 $JITTUI annotate") && !colourless("$JITTUI annotate"));
}

#[test]
fn saving_replaces_no_file() {
    let folder = Folder::default();
    let script = format!("cd {}; $JITTUI annotate -i $OLDPWD/perf.data", folder.path("").display());
    let mut terminal = Terminal::run(&script);
    terminal.shows("fused").send("PP").shows("Saved to skvm-jit-c269377f.1.annotation");
    let saved = std::fs::read_to_string(folder.path("skvm-jit-c269377f.annotation"));
    assert!(saved.unwrap().contains("jg      12"));
}

#[test]
fn a_long_function_opens_folded_with_its_fused_pair_and_its_loop_whole() {
    let sampled_block = [0x90, 0xeb, 0x00];
    let nop_cmp_je = [0x90, 0x39, 0xc0, 0x74, 0x00];
    let jumps_to_the_head = [0xeb, 0x00, 0xe9, 0x15, 0xff, 0xff, 0xff];
    let code = [&sampled_block[..], &nop_cmp_je, &[0x90; 220], &jumps_to_the_head].concat();
    let mut perf = Perf::default();
    perf.cpuid("AuthenticAMD,25,17,1").mmap(2, 7, 0x1000, 0x1000, "//anon").hit(9, 7, 0x1000);
    let folder = Folder::with(perf.file())
        .and("jit-7.dump", Dump::new(7).load(3, 0x1000, "f", &code).file());
    let mut terminal =
        Terminal::run(&format!("cd {}; $JITTUI annotate", folder.path("").display()));
    terminal.shows("⋯ 219 cold instructions").shows("↓ je ").shows("↑ jmp     0");
}

//! The real binary in a pseudo-terminal, under a shell with job control.

pub mod pty;
#[path = "../support/mod.rs"]
pub mod support;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use portable_pty::PtySize;
use pty::{Terminal, cells};
use support::{Dump, Folder, Perf};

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
    terminal.is_on("demo::Machine::run").send("\r").shows("% func").send("Q");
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
    terminal.send("U").shows("Saved to perf.0.html").send("qU").shows("Saved to perf.1.html");
    for page in ["perf.0.html", "perf.1.html"] {
        assert!(std::fs::read_to_string(folder.path(page)).unwrap().contains("vpmulld"));
    }
}

#[test]
fn a_long_function_opens_folded_with_its_fused_pair_and_its_loop_whole() {
    let sampled_block = [0x90, 0xeb, 0x00];
    let nop_cmp_je = [0x90, 0x39, 0xc0, 0x74, 0x00];
    let jumps_to_the_head = [0xeb, 0x00, 0xe9, 0x15, 0xff, 0xff, 0xff];
    let code = [&sampled_block[..], &nop_cmp_je, &[0xf8; 220], &jumps_to_the_head].concat();
    let mut perf = Perf::default();
    perf.cpuid("AuthenticAMD,25,17,1").mmap(2, 7, 0x1000, 0x1000, "//anon").hit(9, 7, 0x1000);
    let folder = Folder::with(perf.file())
        .and("jit-7.dump", Dump::new(7).load(3, 0x1000, "f", &code).file());
    let mut terminal =
        Terminal::run(&format!("cd {}; $JITTUI annotate", folder.path("").display()));
    terminal.shows("⋯ 219 cold instructions").shows("↓ je ").shows("↑ jmp     0");
}

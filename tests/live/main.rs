//! `jittui top`, and a pipe that is shown as it arrives. No test waits for a time, only for a state.

#[path = "../terminal/pty.rs"]
pub mod pty;
#[path = "../support/mod.rs"]
pub mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pty::Terminal;
use serde_json::Value;
use support::{Dump, Folder, Perf, jittui};

const TOP: &str = "top -e cpu-clock:u -F 499 -d 0.2";

/// With `./jit`, and a folder `tmp` for jittui's own files.
fn with_jit() -> Folder {
    let folder = Folder::default();
    fs::create_dir(folder.path("tmp")).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-O1", "tests/live/jit.c", "-o"]).arg(folder.path("jit"));
    assert!(compiler.status().unwrap().success());
    folder
}

fn touch(folder: &Folder, name: &str) {
    fs::write(folder.path(name), "").unwrap();
}

fn on_screen(folder: &Folder, command: &str) -> Terminal {
    let (folder, path) = (folder.path(""), std::env::var("PATH").unwrap());
    Terminal::run(&format!(
        "cd {}; unset JITTUI_TEST_VISIBLE; export TMPDIR=$PWD/tmp PATH='{path}'; {command}",
        folder.display()
    ))
}

fn with_json(folder: &Folder, line: &str) -> (Child, impl Iterator<Item = Value> + use<>) {
    let mut command = jittui(&folder.path(""));
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("TMPDIR", folder.path("tmp"));
    command.env_remove("JITTUI_TEST_VISIBLE");
    command.args(format!("{TOP} --json {line}").split(' ')).stdout(Stdio::piped());
    let mut top = command.spawn().unwrap();
    let lines = BufReader::new(top.stdout.take().unwrap()).lines();
    (top, lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()))
}

fn names(document: &Value) -> Vec<&str> {
    let symbols = document["events"][0]["symbols"].as_array().unwrap();
    symbols.iter().map(|symbol| symbol["symbol"].as_str().unwrap()).collect()
}

/// Waits for a document with `name` at the top and without `gone`.
#[track_caller]
fn until_hottest(documents: &mut impl Iterator<Item = Value>, name: &str, gone: &str) {
    let holds = |it: Value| names(&it).first() == Some(&name) && !names(&it).contains(&gone);
    assert!(documents.take(300).any(holds), "{name}");
}

/// The pid of `./jit`, by its dump.
fn pid_of_jit(folder: &Folder) -> String {
    let names = fs::read_dir(folder.path("")).unwrap().map(|it| it.unwrap().file_name());
    let pid = |name: &str| Some(name.strip_prefix("jit-")?.strip_suffix(".dump")?.to_owned());
    names.filter_map(|name| pid(name.to_str()?)).next().unwrap()
}

#[track_caller]
fn assert_nothing_is_left(folder: &Folder, pid: &str) {
    assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 0);
    let status = fs::read_to_string(Path::new("/proc").join(pid).join("status"));
    assert!(status.map_or(true, |status| status.contains("State:\tZ")));
}

#[test]
#[ignore = "needs perf"]
fn the_list_and_the_pane_follow_a_jit_from_one_function_to_the_next() {
    let folder = with_jit();
    let mut terminal = on_screen(&folder, &format!("$JITTUI {TOP} --window 2 -- ./jit steps"));
    terminal.shows("Live · the last 2 s").is_on("first").send("X").shows("Frozen");
    touch(&folder, "1");
    terminal.send("X").is_on("second").lacks("first");
    terminal.send("\r").shows("second  [jit]").shows("loop 100.0%");
    touch(&folder, "2");
    terminal.shows("This function was compiled again; } goes there").send("}");
    terminal.lacks("compiled again").shows("loop 100.0%");
    terminal.send("D").shows(r"\u{1b}[2Jcompiled first").send("qq").is_on("second");
    touch(&folder, "3");
    terminal.shows("Ended with status 3").is_on("second");
    terminal
        .send("W")
        .shows("Saved to top.0.jittui.tar.zst")
        .send("q")
        .is_restored_with("status 0");
    assert_nothing_is_left(&folder, &pid_of_jit(&folder));
    fs::remove_file(folder.path(&format!("jit-{}.dump", pid_of_jit(&folder)))).unwrap();
    let saved = folder.text(&["annotate", "-i", "top.0.jittui.tar.zst", "second"]);
    assert!(saved.contains("loop 100.0%"), "{saved}");
}

#[test]
#[ignore = "needs perf"]
fn clearing_forgets_the_samples_so_far_and_leaving_ends_the_command() {
    let folder = with_jit();
    let mut terminal = on_screen(&folder, &format!("$JITTUI {TOP} --window 0 ./jit steps"));
    terminal.shows("all samples so far").is_on("first");
    touch(&folder, "1");
    terminal.shows("second").shows("first").send("K").lacks("first").shows("second");
    terminal.send("q").is_restored_with("status 0");
    assert_nothing_is_left(&folder, &pid_of_jit(&folder));
}

#[test]
#[ignore = "needs perf"]
fn json_follows_the_jit_and_a_reader_that_leaves_ends_it() {
    let folder = with_jit();
    let (mut top, mut documents) = with_json(&folder, "--window 1 -- ./jit steps");
    until_hottest(&mut documents, "first", "second");
    touch(&folder, "1");
    until_hottest(&mut documents, "second", "first");
    drop(documents);
    assert!(top.wait().unwrap().success());
    assert_nothing_is_left(&folder, &pid_of_jit(&folder));
}

#[test]
fn a_name_under_which_nothing_can_be_saved_is_refused_before_the_program_starts() {
    let folder = Folder::default();
    fs::create_dir(folder.path("results")).unwrap();
    fs::write(folder.path("notes"), "mine").unwrap();
    for (name, message) in
        [("notes", "is not an archive"), ("results", "is not an archive"), ("no/a", "cannot write")]
    {
        let mut top = jittui(&folder.path(""));
        let output = top.args(["top", "--json", "-o", name, "touch", "started"]).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
        assert!(!output.status.success() && !folder.path("started").exists());
    }
}

#[test]
#[ignore = "needs perf"]
fn the_last_document_is_the_report_of_the_saved_archive() {
    let folder = with_jit();
    let (mut top, mut documents) = with_json(&folder, "-g --window 0 -o saved -- ./jit steps");
    until_hottest(&mut documents, "first", "second");
    touch(&folder, "1");
    until_hottest(&mut documents, "second", "");
    ["2", "3"].into_iter().for_each(|step| touch(&folder, step));
    let last = documents.last().unwrap();
    assert!(top.wait().unwrap().success() && names(&last).contains(&"first"));
    let saved: Value = serde_json::from_str(&folder.text(&["saved", "--json"])).unwrap();
    assert_eq!(last["events"], saved["events"]);
}

#[test]
#[ignore = "needs perf"]
fn a_process_that_was_attached_to_goes_on() {
    let folder = with_jit();
    let mut jit = Command::new(folder.path("jit"));
    let mut jit =
        jit.arg("steps").current_dir(folder.path("")).stdout(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(jit.stdout.take().unwrap()).lines();
    said.next();
    let (mut top, mut documents) = with_json(&folder, &format!("-p {}", jit.id()));
    until_hottest(&mut documents, "first", "second");
    kill(Pid::from_raw(top.id().cast_signed()), Signal::SIGTERM).unwrap();
    documents.for_each(drop);
    top.wait().unwrap();
    assert_nothing_is_left(&folder, &top.id().to_string());
    ["1", "2", "3"].into_iter().for_each(|step| touch(&folder, step));
    assert_eq!(jit.wait().unwrap().code(), Some(3));
}

/// Runs `top` with `script` as the only perf that it can find.
fn with_stand_in(
    folder: Folder,
    script: &str,
    arguments: &[&str],
) -> (Folder, std::process::Output) {
    let script = format!("#!/bin/sh\nPATH=/usr/bin:/bin\necho \"$@\" > arguments\n{script}\n");
    let folder = folder.and("bin/perf", script);
    fs::set_permissions(folder.path("bin/perf"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = jittui(&folder.path(""));
    let output = command.env("PATH", folder.path("bin")).arg("top").args(arguments).output();
    (folder, output.unwrap())
}

#[test]
fn without_a_target_the_whole_system_is_sampled() {
    let recorded = Path::new("tests/data/recordings/x86-native-pipe").canonicalize().unwrap();
    let symfs = format!("--symfs={}/symfs", recorded.display());
    let script = format!("cat {}/perf.data", recorded.display());
    let (folder, output) =
        with_stand_in(Folder::default(), &script, &["--json", "--window=0", &symfs]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let arguments = fs::read_to_string(folder.path("arguments")).unwrap();
    assert!(arguments.split_whitespace().any(|word| word == "-a"), "{arguments}");
    let printed = String::from_utf8(output.stdout).unwrap();
    let last: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    let whole = folder.text(&[recorded.join("perf.data").to_str().unwrap(), "--json", &symfs]);
    assert_eq!(last["events"], serde_json::from_str::<Value>(&whole).unwrap()["events"]);
    assert_eq!(names(&last)[0], "demo::Machine::run");
}

#[test]
fn a_perf_that_fails_has_its_say() {
    let (_, output) = with_stand_in(Folder::default(), "echo no such event >&2; exit 129", &[]);
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(said.contains("no such event") && said.contains("status 129"), "{said}");
}

/// A pipe recording in two parts: samples in `early`, and then more in `late`.
fn in_two_parts() -> Folder {
    let mut perf = Perf::default();
    perf.mmap(1, 7, 0x1000, 0x1000, "//anon");
    let mut add = |times: std::ops::Range<u64>, address| {
        times.for_each(|time| _ = perf.hit(time, 7, address));
        // The ends of two rounds show that no earlier record can follow.
        (0..2).for_each(|_| _ = perf.record(68, 0, perf.bytes()));
        perf.pipe()
    };
    let (start, whole) = (add(10..20, 0x1000), add(20..50, 0x1010));
    let mut dump = Dump::new(7);
    dump.load(2, 0x1000, "early", &[0xc3]).load(3, 0x1010, "late", &[0xc3]);
    Folder::default()
        .and("start", &start)
        .and("rest", &whole[start.len()..])
        .and("jit-7.dump", dump.file())
}

#[test]
fn a_pipe_is_shown_as_it_arrives_and_ctrl_c_is_for_its_writer() {
    let folder = in_two_parts();
    let writer = "sh -c 'trap \"cat rest; exit\" INT; cat start; while sleep 0.1; do :; done'";
    let mut terminal = on_screen(&folder, &format!("{writer} | $JITTUI - --jit jit-7.dump"));
    terminal.shows("Live").shows("10 samples").is_on("early").send("\x03");
    terminal
        .shows("40 samples")
        .lacks("Live")
        .is_on("late")
        .send("\x03")
        .is_restored_with("status 0");
}

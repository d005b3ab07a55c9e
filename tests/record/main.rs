//! `jittui record`, and the collector for VTune's JIT API.

mod containers;
mod harm;
mod runtimes;
mod silent;
mod unchanged;
mod vtune;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

/// A folder to record in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Makes a folder with the program `./jit` in it.
    fn with_jit() -> Self {
        let folder = Self::new();
        folder.compile("cc -O1", "tests/record/jit.c");
        folder
    }

    fn compile(&self, command: &str, source: &str) {
        let mut words = command.split_whitespace();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(source);
        succeeded(
            Command::new(words.next().unwrap())
                .args(words)
                .arg("-o")
                .arg(self.path("jit"))
                .arg(source)
                .output()
                .unwrap(),
        );
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Each sampled JIT function in `recording`, as a pair of its first mnemonic and its JSON.
    fn jit_functions(&self, recording: &str) -> Vec<(String, Value)> {
        let annotation = self.json(&format!("annotate --all -d [jit] -i {recording}"));
        let functions = annotation["functions"].as_array().unwrap().iter();
        let first =
            |it: &Value| Some(it["instructions"][0]["text"].as_str()?.split(' ').next()?.into());
        let jitted = functions.filter(|it| it["dso"] == "[jit]");
        jitted.map(|it| (first(it).unwrap_or_default(), it.clone())).collect()
    }

    fn jittui(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_jittui"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command.env("PERF_BUILDID_DIR", self.path("cache")).env_remove("DEBUGINFOD_URLS");
        command
    }

    fn recorder(&self, line: &str) -> Command {
        self.jittui(&format!("record -e cpu-clock:u -N --no-bpf-event -o perf.data {line}"))
    }

    fn record(&self, line: &str) -> Output {
        succeeded(self.recorder(line).output().unwrap())
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_slice(&succeeded(self.jittui(line).arg("--json").output().unwrap()).stdout)
            .unwrap()
    }

    /// The name and the samples of each row of JIT code, hottest first.
    fn jit_rows(&self) -> Vec<(String, u64)> {
        let report = self.json("report");
        let rows = report["events"][0]["symbols"].as_array().unwrap().iter();
        let rows = rows.filter(|row| row["dso"] == "[jit]");
        rows.map(|row| (row["symbol"].as_str().unwrap().into(), row["samples"].as_u64().unwrap()))
            .collect()
    }

    /// Checks that `name` was sampled, and returns its instructions.
    fn sampled_instructions(&self, name: &str) -> Vec<Value> {
        let annotation = self.json(&format!("annotate -s {name}"));
        let instructions = annotation["functions"][0]["instructions"].as_array().unwrap();
        assert!(instructions.iter().any(|it| it["samples"] != 0), "{annotation}");
        instructions.clone()
    }

    /// Checks that `name` was sampled and has a backward branch, and returns its instructions.
    fn assert_has_loop(&self, name: &str) -> Vec<Value> {
        let instructions = self.sampled_instructions(name);
        let goes_back = |it: &Value| {
            it["target"].as_u64().is_some_and(|to| to <= it["offset"].as_u64().unwrap())
        };
        assert!(instructions.iter().any(goes_back), "{instructions:?}");
        instructions
    }

    /// All that annotating `name` prints.
    fn text(&self, name: &str) -> String {
        let output =
            succeeded(self.jittui(&format!("annotate --stdio -s {name}")).output().unwrap());
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    fn files(&self) -> Vec<String> {
        let mut names = names_in(self.0.path());
        names.retain(|name| name != "cache");
        names
    }

    /// The names in the folder of `perf.data`.
    fn kept(&self) -> Vec<String> {
        names_in(&self.path("perf.data.files"))
    }

    fn kept_dumps(&self) -> Vec<PathBuf> {
        let dumps = self.kept().into_iter().filter(|name| name.ends_with(".dump"));
        dumps.map(|name| self.path("perf.data.files").join(name)).collect()
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

/// Removes the perf maps that the workloads left in `/tmp`.
impl Drop for Folder {
    fn drop(&mut self) {
        for name in self.kept().iter().filter(|name| name.ends_with(".map")) {
            _ = fs::remove_file(Path::new("/tmp").join(name));
        }
    }
}

fn succeeded(output: Output) -> Output {
    assert!(output.status.success(), "{}\n{}", output.status, stderr(&output));
    output
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

/// Starts a command that runs `./jit waits`, in a process group of its own, and waits until it
/// prints "ready".
fn start_waiting(command: &mut Command) -> (Child, Pid) {
    let mut child =
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let pid = Pid::from_raw(child.id().cast_signed());
    (child, pid)
}

#[test]
fn a_missing_perf_gets_the_package_names() {
    let folder = Folder::new();
    let output = folder.recorder("-- true").env("PATH", folder.0.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr(&output).contains("install linux-perf (Debian)"), "{}", stderr(&output));
}

#[test]
#[ignore = "needs perf"]
fn input_output_and_status_pass_through() {
    let folder = Folder::new();
    let mut command = folder.recorder("-- sh -c");
    command.arg("cat; echo oops >&2; exit 7").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"hello\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(7), &b"hello\n"[..]));
    assert!(stderr(&output).contains("oops\n"));
    assert!(folder.files().iter().all(|name| name == "perf.data" || name == "perf.data.files"));
}

#[test]
#[ignore = "needs perf"]
fn the_recording_goes_to_a_file_though_the_output_is_a_pipe() {
    let folder = Folder::new();
    let output =
        folder.jittui("record -e cpu-clock:u --no-buildid-cache echo hi").output().unwrap();
    assert_eq!(succeeded(output).stdout, b"hi\n");
    assert!(folder.path("perf.data").is_file());
}

#[test]
#[ignore = "needs perf"]
fn under_nohup_a_hangup_ends_nothing() {
    let folder = Folder::new();
    let line = "record -e cpu-clock:u --no-buildid-cache -o perf.data -- sh -c";
    let mut command = Command::new("nohup");
    command.arg(env!("CARGO_BIN_EXE_jittui")).args(line.split(' '));
    command.arg("kill -HUP 0; sleep 0.5; exit 7").current_dir(folder.path("")).process_group(0);
    assert_eq!(command.output().unwrap().status.code(), Some(7));
}

#[test]
#[ignore = "needs perf and AddressSanitizer"]
fn a_jit_can_trace_itself_to_check_its_leaks() {
    let folder = Folder::new();
    folder.compile("cc -fsanitize=address", "tests/record/jit.c");
    folder.record("-- ./jit patiently never-flushes");
    assert_eq!(folder.jit_rows()[0].0, "countdown");
}

#[test]
#[ignore = "needs perf"]
fn an_older_recording_is_kept_and_a_typing_error_displaces_none() {
    let folder = Folder::new();
    folder.record("true");
    let first = fs::read(folder.path("perf.data")).unwrap();
    let output = folder.recorder("-- ./no-such-program").output().unwrap();
    assert!(
        output.status.code() == Some(1) && stderr(&output).contains("cannot run ./no-such-program")
    );
    folder.record("true");
    assert_eq!(fs::read(folder.path("perf.data.old")).unwrap(), first);
}

#[test]
#[ignore = "needs perf"]
fn no_jit_flags_leaves_the_environment_alone() {
    let folder = Folder::new();
    let has_collector =
        |line| String::from_utf8(folder.record(line).stdout).unwrap().contains("INTEL_JIT");
    assert!(has_collector("-- env") && !has_collector("--no-jit-flags -- env"));
}

#[test]
#[ignore = "needs perf"]
fn code_is_copied_however_the_map_is_written() {
    for (mode, caveat) in [
        ("frees", None),
        ("forks", None),
        ("patches", Some("patched this code")),
        ("overwrites", Some("overwrote this code")),
        ("never-flushes", Some("copied late")),
        ("announces-at-exit", Some("copied late")),
    ] {
        let folder = Folder::with_jit();
        folder.record(&format!("-- ./jit patiently {mode}"));
        println!("{mode}");
        let instructions = folder.assert_has_loop("countdown");
        let samples = instructions.iter().map(|it| it["samples"].as_u64().unwrap()).sum();
        assert_eq!(folder.jit_rows(), [("countdown".into(), samples)], "{mode}");
        let text = folder.text("countdown");
        assert!(
            caveat.map_or(!text.contains("this code"), |caveat| text.contains(caveat)),
            "{mode}: {text}"
        );

        // The count from the map alone does not depend on when the code was copied, and must be the
        // same.
        fs::remove_file(&folder.kept_dumps()[0]).unwrap();
        assert_eq!(folder.jit_rows(), [("countdown".into(), samples)], "{mode}");
    }
}

#[test]
#[ignore = "needs perf"]
fn functions_at_one_address_are_told_apart() {
    let folder = Folder::with_jit();
    folder.record("-- ./jit patiently reuses");
    let mut names: Vec<_> = folder.jit_rows().into_iter().map(|(name, _)| name).collect();
    names.sort();
    assert_eq!(names, ["countdown", "successor"]);
}

#[test]
#[ignore = "needs perf"]
fn dumps_of_one_name_are_both_gathered() {
    let folder = Folder::with_jit();
    ["a", "b"].iter().for_each(|name| fs::create_dir(folder.path(name)).unwrap());
    folder.record("-- ./jit leaves-two-dumps");
    // The second is kept under its inode.
    let store = fs::read_dir(folder.path("perf.data.files/binaries")).unwrap();
    let files = store.map(|entry| entry.unwrap().path()).chain(folder.kept_dumps());
    let dump = fs::read(&folder.kept_dumps()[0]).unwrap();
    assert_eq!(files.filter(|path| fs::read(path).unwrap() == dump).count(), 2);
}

#[test]
#[ignore = "needs perf"]
fn code_is_kept_for_recordings_with_the_time_in_their_names() {
    let folder = Folder::with_jit();
    folder.record("--timestamp-filename ./jit patiently frees");
    let recording =
        folder.files().into_iter().find(|name| name.starts_with("perf.data.2")).unwrap();
    folder.record("--timestamp-filename true");
    folder.assert_has_loop(&format!("countdown -i {recording}"));
}

#[test]
#[ignore = "needs perf"]
fn a_process_that_may_not_be_read_keeps_its_names() {
    const NOBODY: u32 = 65534;
    let folder = Folder::with_jit();
    // The build's own folder may be closed to other users.
    succeeded(
        Command::new("cp").arg(env!("CARGO_BIN_EXE_jittui")).arg(folder.0.path()).output().unwrap(),
    );
    let mut command = Command::new(folder.path("jittui"));
    command
        .current_dir(folder.0.path())
        .args(folder.recorder("-- ./jit patiently hides").get_args());
    // Root may read any process.
    if folder.0.path().metadata().unwrap().uid() == 0 {
        chown(folder.0.path(), Some(NOBODY), None).unwrap();
        command.uid(NOBODY).gid(NOBODY).env("HOME", folder.0.path());
    }
    let output = succeeded(command.output().unwrap());
    assert!(stderr(&output).contains("forbids reading process"), "{}", stderr(&output));
    assert_eq!(folder.jit_rows()[0].0, "countdown");
}

#[test]
#[ignore = "needs perf"]
fn no_copy_keeps_the_names() {
    let folder = Folder::with_jit();
    folder.record("--no-copy ./jit frees");
    assert!(folder.kept().iter().any(|name| name.ends_with(".map")));
    assert!(folder.text("countdown").contains("no code bytes"));
}

#[test]
#[ignore = "needs perf"]
fn ctrl_c_keeps_the_data_and_leaves_no_process() {
    let folder = Folder::with_jit();
    let (mut recorder, group) = start_waiting(&mut folder.recorder("-- ./jit patiently waits"));
    killpg(group, Signal::SIGINT).unwrap();
    assert_eq!(recorder.wait().unwrap().code(), Some(130));
    assert_eq!(killpg(group, None), Err(nix::Error::ESRCH));
    folder.assert_has_loop("countdown");
}

#[test]
#[ignore = "needs perf"]
fn an_attached_process_is_read_and_let_go() {
    let folder = Folder::with_jit();
    let (mut jit, pid) = start_waiting(Command::new(folder.path("jit")).arg("waits"));
    let output = folder.recorder(&format!("-p {pid} -- sleep 0.3")).output().unwrap();
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    kill(pid, Signal::SIGKILL).unwrap();
    jit.wait().unwrap();
    succeeded(output);
    assert!(status.contains("State:\tR"), "{status}");
    folder.assert_has_loop("countdown");
}

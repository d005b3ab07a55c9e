//! `diff --run`, and the folder that it keeps.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::support::{Folder, jittui};
use super::{outcome, rows};

/// The binary, with the real PATH so that it finds perf, and with `tmp` for its temporary files.
fn diff(folder: &Folder, words: &[&str]) -> Command {
    fs::create_dir_all(folder.path("tmp")).unwrap();
    let mut command = jittui(&folder.path(""));
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("TMPDIR", folder.path("tmp"));
    command.arg("diff").args(words);
    command
}

fn names_in(folder: &Folder, path: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(path)).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn a_kept_folder_opens_with_its_commands_and_times() {
    let recording = |run| fs::read(format!("tests/data/comparisons/{run}/perf.data")).unwrap();
    let times = |wall| json!({ "wall": wall, "processor": 1.0 });
    let manifest = |version| {
        let pair = json!({ "before": times(1.0), "after": times(3.0) });
        let commands = json!({ "before": "./old", "after": "./new" });
        json!({ "version": version, "commands": commands, "pairs": [pair] }).to_string()
    };
    let folder = Folder::default()
        .and("runs/before-1/perf.data", recording("stages-1"))
        .and("runs/after-1/perf.data", recording("divide-1"))
        .and("runs/runs.json", manifest(1));
    let text = folder.text(&["diff", "runs"]);
    assert!(text.contains("before: ./old · 2,149 samples · wall 1,000.0 ms"), "{text}");
    let wall = &folder.json(&["diff", "runs"])["events"][0]["wall"];
    assert!(wall["after"] == 3.0 && wall["verdict"] == "more", "{wall}");
    let (status, _, err) =
        outcome(folder.and("runs/runs.json", manifest(2)).run(&["diff", "runs"]));
    assert!(status == 1 && err.contains("runs.json") && err.contains("later jittui"), "{err}");
}

#[test]
#[ignore = "needs perf"]
fn two_commands_run_alternately_and_their_kept_runs_open_again() {
    // The longer run must outweigh the start of a process, which can take tens of milliseconds.
    let source =
        "__attribute__((noinline)) void spin(long n) { for (volatile long i = 0; i < n; i++); }
        int main(int count, char **words) { spin(count > 1 ? 1500000000 : 50000000); }";
    let folder = Folder::default().and("app.c", source).and("perf.data", "the user's");
    let mut cc = Command::new("cc");
    assert!(
        cc.args(["-O1", "-o", "app", "app.c"])
            .current_dir(folder.path(""))
            .status()
            .unwrap()
            .success()
    );
    let commands = ["printf b >> order; ./app", "printf a >> order; sleep 0.2; ./app more"];
    let compare = |flags: &[&str]| {
        let mut command = diff(&folder, flags);
        let (status, out, err) =
            outcome(command.args(["--json", "--run"]).args(commands).output().unwrap());
        let answer = serde_json::from_str::<Value>(&out).expect(&err);
        (status, answer["events"][0].clone())
    };
    // The verdict is tested on one pair. On two or three, it would depend on the machine's noise.
    let (status, event) = compare(&["--budget", "0.1", "--fail-above", "50"]);
    assert_eq!((status, rows(&event["symbols"])[0].as_str()), (3, "spin > spin: more, same"));

    let (status, event) = compare(&["--budget", "3", "--keep", "runs"]);
    assert_eq!(status, 0);
    let after = |time: &str| event[time]["after"].as_f64().unwrap();
    assert!(after("processor") > 0.01 && after("wall") > after("processor") + 0.15, "{event}");
    let pairs = event["after"]["runs"].as_u64().unwrap() as usize;
    let order = fs::read_to_string(folder.path("order")).unwrap();
    assert!(order.ends_with(&"baab".repeat(pairs)[..2 * pairs]), "{order}");
    assert_eq!(folder.json(&["diff", "runs"])["events"][0], event);
    assert_eq!(fs::read(folder.path("perf.data")).unwrap(), b"the user's");
    assert_eq!(names_in(&folder, "runs").len(), 2 * pairs + 1);
    assert_eq!(names_in(&folder, "tmp"), [""; 0]);
}

#[test]
#[ignore = "needs perf"]
fn a_command_that_fails_ends_it_with_its_output_and_leaves_nothing() {
    let folder = Folder::default();
    let words = ["--run", "echo quiet", "echo it broke; exit 7"];
    let (status, out, err) = outcome(diff(&folder, &words).output().unwrap());
    assert!(status == 1 && out.is_empty() && err.starts_with("it broke\n"), "{err}");
    assert!(
        err.contains("the command after ended with status 7") && !err.contains("quiet"),
        "{err}"
    );
    assert_eq!((names_in(&folder, ""), names_in(&folder, "tmp")), (vec!["tmp".into()], vec![]));
}

#[test]
#[ignore = "needs perf"]
fn ctrl_c_ends_the_command_and_compares_the_pairs_so_far() {
    // The fifth run says that it has started, and then hangs.
    let command = "echo >> count; [ $(wc -l < count) -lt 5 ] || { echo $$ > started; sleep 1000; }";
    let folder = Folder::default();
    assert!(Command::new("mkfifo").arg(folder.path("started")).status().unwrap().success());
    let mut jittui = diff(&folder, &["--json", "--budget", "900", "--run", command, command]);
    let child = jittui.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut shell = String::new();
    BufReader::new(fs::File::open(folder.path("started")).unwrap()).read_line(&mut shell).unwrap();
    let pid = nix::unistd::Pid::from_raw(child.id().cast_signed());
    nix::sys::signal::kill(pid, nix::sys::signal::SIGINT).unwrap();
    let (status, out, err) = outcome(child.wait_with_output().unwrap());
    assert!(status == 0 && err.contains("1 run a side") && err.contains("interrupted"), "{err}");
    assert_eq!(serde_json::from_str::<Value>(&out).unwrap()["events"][0]["after"]["runs"], 1);
    assert!(fs::read(format!("/proc/{}/cmdline", shell.trim())).unwrap_or_default().is_empty());
}

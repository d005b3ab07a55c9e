//! `jittui record` never damages an earlier recording, and leaves no stray files.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::{Signal, kill, killpg};

use super::{Folder, names_in, start_waiting, stderr, succeeded};

#[test]
#[ignore = "needs perf"]
fn a_run_that_cannot_start_displaces_no_recording() {
    let folder = Folder::new();
    folder.record("true");
    folder.record("true");
    let both = || ["perf.data", "perf.data.old"].map(|name| fs::read(folder.path(name)).unwrap());
    let before = both();
    for (name, text) in [("dos", "#!/bin/sh\r\n"), ("indirect", "#!./dos\n")] {
        fs::write(folder.path(name), text).unwrap();
        fs::set_permissions(folder.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    for (line, message) in [
        ("-- ./dos", r#"no interpreter "/bin/sh\r""#),
        ("-- ./indirect", "No such file"),
        ("-e no-such-event true", "no-such-event"),
        ("-m 1000000G true", ""),
    ] {
        let output = folder.recorder(line).output().unwrap();
        assert!(!output.status.success() && stderr(&output).contains(message), "{output:?}");
        assert!(both() == before, "{line}");
    }
}

#[test]
#[ignore = "needs perf"]
fn what_was_copied_and_the_earlier_recording_survive_sigkill() {
    let folder = Folder::new();
    folder.compile("cc -O1 -pthread", "tests/record/silent.c");
    folder.record("true");
    let earlier = fs::read(folder.path("perf.data")).unwrap();
    let (mut recorder, group) = start_waiting(&mut folder.recorder("-- ./jit waits"));
    let mut moments = (0..6000).map(|_| thread::sleep(Duration::from_millis(10)));
    let has_saved = moments.any(|()| !folder.kept_dumps().is_empty());
    let second = folder.recorder("true").output().unwrap();
    killpg(group, Signal::SIGKILL).unwrap();
    recorder.wait().unwrap();
    assert!(has_saved);
    assert!(stderr(&second).contains("another jittui is recording to"), "{second:?}");
    assert_eq!(folder.jit_functions("perf.data")[0].0, "imul");
    assert_eq!(fs::read(folder.path("perf.data.old")).unwrap(), earlier);

    // The folder of the killed run is dropped like any other.
    folder.record("true");
    assert_eq!(folder.jit_functions("perf.data.old")[0].0, "imul");
    folder.record("true");
    assert!(folder.files().iter().all(|name| !name.contains("kept") && !name.contains("jittui")));
    assert!(!folder.path("perf.data.old.files/dropped").exists());
}

#[test]
#[ignore = "needs perf"]
fn a_name_that_is_something_else_is_refused_before_the_program_starts() {
    for (users, has_earlier) in [
        ("perf.data", false),
        ("perf.data/notes.txt", false),
        ("perf.data.files/notes.txt", false),
        ("perf.data.old", true),
        ("perf.data.old/data.txt", true),
        ("perf.data.old.files/notes.txt", true),
    ] {
        let folder = Folder::new();
        if has_earlier {
            folder.record("true");
        }
        fs::create_dir_all(folder.path(users).parent().unwrap()).unwrap();
        fs::write(folder.path(users), "mine").unwrap();
        let before = folder.files();
        let output = folder.recorder("touch started").output().unwrap();
        assert!(stderr(&output).contains("move it, or change -o"), "{users}: {output:?}");
        assert_eq!((output.status.code(), folder.files()), (Some(1), before));
        assert_eq!(fs::read_to_string(folder.path(users)).unwrap(), "mine");
    }
}

#[test]
#[ignore = "needs perf"]
fn a_folder_is_private_and_goes_with_its_recording_but_for_the_users_files() {
    let folder = Folder::with_jit();
    folder.record("./jit patiently frees");
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [mode(&folder.path("perf.data.files")), mode(&folder.kept_dumps()[0])],
        [0o700, 0o600]
    );
    fs::write(folder.path("perf.data.files/perf-notes.map"), "mine").unwrap();
    folder.record("./jit patiently frees");
    folder.assert_has_loop("countdown -i perf.data.old");
    fs::copy(folder.path("perf.data"), folder.path("copy.data")).unwrap();
    let output = folder.record("true");
    assert!(stderr(&output).contains("perf.data.kept.files"), "{output:?}");
    assert_eq!(names_in(&folder.path("perf.data.kept.files")), ["perf-notes.map"]);

    // A copy of a recording gets the folder when the recording itself is dropped.
    folder.record("true");
    assert!(folder.path("copy.data.files").is_dir());
    folder.assert_has_loop("countdown -i copy.data");
}

#[test]
#[ignore = "needs perf"]
fn a_pool_of_jits_gets_its_code_with_few_descriptors() {
    let folder = Folder::new();
    folder.compile("cc -O1 -pthread", "tests/record/silent.c");
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -n 256; exec "$0" "$@""#, env!("CARGO_BIN_EXE_jittui")]);
    limited.args(folder.recorder("./jit pool").get_args()).current_dir(folder.path(""));
    succeeded(limited.output().unwrap());
    assert_eq!(folder.kept_dumps().len(), 300);
}

#[test]
#[ignore = "needs perf"]
fn the_earlier_run_keeps_its_binary_when_the_program_is_built_again() {
    for (cache, linking) in [("", ""), ("-N", ""), ("", "-Wl,--build-id=none")] {
        let folder = Folder::new();
        for name in ["before", "after"] {
            fs::write(folder.path("main.c"), program_with_loop(name)).unwrap();
            folder.compile(&format!("cc {linking}"), folder.path("main.c").to_str().unwrap());
            // Unlike a linker, this writes into the file that is there.
            let mut install = Command::new("cp");
            succeeded(install.args([folder.path("jit"), folder.path("program")]).output().unwrap());
            fs::remove_file(folder.path("jit")).unwrap();
            let line = format!("record -e cpu-clock:u --no-bpf-event {cache} ./program");
            succeeded(folder.jittui(&line).output().unwrap());
        }
        folder.assert_has_loop("before -i perf.data.old");
        folder.assert_has_loop("after");
    }
}

#[test]
#[ignore = "needs perf"]
fn the_earlier_runs_of_one_process_keep_their_jit_files() {
    let folder = Folder::with_jit();
    let (mut jit, pid) = start_waiting(Command::new(folder.path("jit")).arg("waits"));
    let map = format!("/tmp/perf-{pid}.map");
    let line = fs::read_to_string(&map).unwrap();
    let outputs =
        [("first", "-o first.data"), ("second", ""), ("third", "")].map(|(name, output)| {
            fs::write(&map, line.replace("countdown", name)).unwrap();
            folder.recorder(&format!("{output} -p {pid} -- sleep 1")).output().unwrap()
        });
    kill(pid, Signal::SIGKILL).unwrap();
    jit.wait().unwrap();
    outputs.into_iter().for_each(|output| _ = succeeded(output));
    folder.assert_has_loop("first -i first.data");
    folder.assert_has_loop("second -i perf.data.old");
    folder.assert_has_loop("third");
}

#[test]
#[ignore = "needs perf"]
fn a_program_that_is_overwritten_during_the_run_never_gets_the_other_ones_names() {
    for linking in ["", "-Wl,--build-id=none"] {
        let folder = Folder::new();
        for name in ["before", "after"] {
            fs::write(folder.path("main.c"), program_with_loop(name)).unwrap();
            folder.compile(&format!("cc {linking}"), folder.path("main.c").to_str().unwrap());
            fs::rename(folder.path("jit"), folder.path(name)).unwrap();
        }
        let script =
            "cp before program; ./program; sleep 0.5; cp after program; ./program; sleep 2";
        fs::write(folder.path("both"), script).unwrap();
        let mut perf = Command::new("perf");
        perf.args("record -e cpu-clock:u -N --no-bpf-event -o plain.data sh both".split(' '));
        let names = |recording: &str| {
            let report = folder.json(&format!("report --dsos program -i {recording}"));
            let rows = report["events"][0]["symbols"].as_array().unwrap().iter();
            let hot = rows.filter(|row| row["samples"].as_u64() > Some(10));
            let mut names = Vec::from_iter(hot.map(|row| row["symbol"].to_string()));
            names.sort();
            names.join(" ").replace('"', "")
        };
        let archived = |recording: &str| {
            let line = format!("archive -i {recording} -o packed");
            succeeded(folder.jittui(&line).output().unwrap());
            names("packed")
        };
        folder.record("sh both");
        assert_eq!([names("perf.data"), archived("perf.data")], ["after before"; 2]);
        succeeded(perf.current_dir(folder.path("")).output().unwrap());
        assert_eq!([names("plain.data"), archived("plain.data")], ["[unknown] after"; 2]);
    }
}

#[test]
#[ignore = "needs perf"]
fn the_program_finds_one_more_folder_than_under_perf_and_git_ignores_it() {
    let folder = Folder::with_jit();
    folder.record("true");
    folder.record("true");
    let listing = String::from_utf8(folder.record("ls -A -I cache").stdout).unwrap();
    assert_eq!(listing, "jit\nperf.data\nperf.data.files\nperf.data.old\n");
    assert_eq!(folder.record("cat perf.data.files/.gitignore").stdout, b"*\n");
}

#[test]
#[ignore = "needs perf"]
fn sigusr2_switches_the_output_and_each_part_has_its_code_after_sigkill() {
    let folder = Folder::new();
    folder.compile("cc -O1 -pthread", "tests/record/silent.c");
    let (mut recorder, group) = start_waiting(&mut folder.recorder("--switch-output ./jit waits"));
    let manifest = folder.path("perf.data.files/manifest.json");
    let names_parts = |count| {
        let mut moments = (0..3000).map(|_| thread::sleep(Duration::from_millis(10)));
        moments.any(|()| fs::read_to_string(&manifest).unwrap().matches("md5").count() >= count)
    };
    let has_first = names_parts(1);
    kill(group, Signal::SIGUSR2).unwrap();
    let has_second = names_parts(2);
    killpg(group, Signal::SIGKILL).unwrap();
    recorder.wait().unwrap();
    assert!(has_first && has_second);
    let first = folder.files().into_iter().find(|name| name.starts_with("perf.data.2")).unwrap();
    assert_eq!(folder.jit_functions(&first)[0].0, "imul");
}

fn program_with_loop(name: &str) -> String {
    format!(
        "int {name}(){{for(volatile int n=0;n<100000000;)n++;return 0;}} int main(){{return {name}();}}"
    )
}

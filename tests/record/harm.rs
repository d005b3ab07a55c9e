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
    assert!(folder.files().iter().all(|name| !name.contains("kept") && !name.contains("dropped")));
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
    let source = |name| {
        format!(
            "int {name}(){{for(volatile int n=0;n<100000000;)n++;return 0;}} int main(){{return {name}();}}"
        )
    };
    for (cache, linking) in [("", ""), ("-N", ""), ("", "-Wl,--build-id=none")] {
        let folder = Folder::new();
        for name in ["before", "after"] {
            fs::write(folder.path("main.c"), source(name)).unwrap();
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

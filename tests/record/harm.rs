//! Earlier recordings stay whole, and nothing is left behind.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::{Signal, kill, killpg};

use super::{Folder, start_waiting, stderr, succeeded};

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
fn the_scratch_folder_goes_though_the_recorder_is_killed() {
    let folder = Folder::with_jit();
    let has_scratch = || folder.files().iter().any(|name| name.starts_with(".jittui"));
    let (mut recorder, group) = start_waiting(&mut folder.recorder("-- ./jit waits"));
    assert!(has_scratch());
    killpg(group, Signal::SIGKILL).unwrap();
    recorder.wait().unwrap();
    let mut moments = (0..6000).map(|_| thread::sleep(Duration::from_millis(10)));
    assert!(moments.any(|()| !has_scratch()));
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

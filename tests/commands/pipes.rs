//! Which recording is read when none is named.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use crate::support::{Folder, Perf, jittui};

fn recording(samples: u64) -> Perf {
    let mut perf = Perf::default();
    (0..samples).for_each(|time| _ = perf.hit(time, 7, 0x1000));
    perf
}

/// The first line of the report, and what is left in a pipe that held `bytes`.
fn report(bytes: &[u8], closed: bool) -> (String, Vec<u8>) {
    let folder = Folder::with(recording(2).file());
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(bytes).unwrap();
    let writer = Some(writer).filter(|_| !closed);
    let mut command = jittui(&folder.path(""));
    let output = command.arg("report").stdin(reader.try_clone().unwrap()).output().unwrap();
    let mut left = Vec::new();
    drop(writer);
    reader.read_to_end(&mut left).unwrap();
    (String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().into(), left)
}

#[test]
fn a_recording_in_the_pipe_comes_before_perf_data() {
    assert!(report(&recording(3).pipe(), true).0.ends_with("3 samples"));
}

#[test]
fn a_scripts_own_pipe_is_left_alone() {
    for (bytes, closed) in [(&b""[..], true), (b"", false), (b"the script's next line\n", false)] {
        let (title, left) = report(bytes, closed);
        assert!(title.ends_with("2 samples") && left == bytes, "{title}");
    }
}

#[test]
fn a_perf_that_is_slow_to_start_is_waited_for() {
    let folder = Folder::with(recording(2).file()).and("piped", recording(3).pipe());
    let mut perf = Command::new("sh");
    perf.args(["-c", "sleep 0.5; cat piped; true", "perf"]).current_dir(folder.path(""));
    let mut perf = perf.stdout(Stdio::piped()).spawn().unwrap();
    let mut command = jittui(&folder.path(""));
    let output = command.arg("report").stdin(perf.stdout.take().unwrap()).output().unwrap();
    assert!(perf.wait().unwrap().success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("3 samples"), "{output:?}");
}

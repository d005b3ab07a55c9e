//! Which recording is read when none is named.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use crate::support::{Folder, Perf, jittui};

fn recording(samples: u64) -> Perf {
    let mut perf = Perf::default();
    (0..samples).for_each(|time| _ = perf.hit(time, 7, 0x1000));
    perf
}

/// Starts `jittui report` with a pipe on standard input, beside a perf.data of 2 samples.
fn start() -> (Folder, Child) {
    let folder = Folder::with(recording(2).file());
    let mut command = jittui(&folder.path(""));
    command.arg("report").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    (folder, command.spawn().unwrap())
}

/// Writes `bytes` to the pipe and closes it. Returns all that jittui printed.
fn finish(mut child: Child, bytes: &[u8]) -> String {
    child.stdin.take().unwrap().write_all(bytes).unwrap();
    let output = child.wait_with_output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_recording_in_the_pipe_comes_before_perf_data() {
    let (_folder, child) = start();
    assert!(finish(child, &recording(3).pipe()).contains("· 3 samples"));
}

#[test]
fn an_empty_pipe_leaves_perf_data() {
    let (_folder, child) = start();
    let printed = finish(child, b"");
    assert!(printed.contains("· 2 samples") && printed.contains("empty pipe"), "{printed}");
}

#[test]
fn a_silent_pipe_is_waited_for_with_a_message() {
    let (_folder, mut child) = start();
    let mut message = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut message).unwrap();
    assert!(message.contains("waiting for a recording on standard input"), "{message}");
    assert!(finish(child, &recording(3).pipe()).contains("· 3 samples"));
}

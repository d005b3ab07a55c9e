//! Which recording is read when none is named.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::output::{say, warn};

/// How long a pipe may be silent before the user is told that jittui waits for it.
const SILENT_MILLISECONDS: u16 = 2000;

/// `-` if standard input is a pipe that is not empty, and otherwise perf.data. It waits until the
/// pipe has data or is closed.
pub fn default_input() -> PathBuf {
    let stdin = io::stdin();
    let metadata = stdin.as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    if !metadata.is_ok_and(|metadata| metadata.file_type().is_fifo()) {
        return "perf.data".into();
    }
    let mut pipe = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    if poll(&mut pipe, SILENT_MILLISECONDS) == Ok(0) {
        say("waiting for a recording on standard input; to read a file, name it with -i");
        _ = poll(&mut pipe, PollTimeout::NONE);
    }
    if pipe[0].revents() == Some(PollFlags::POLLHUP) {
        warn("standard input is an empty pipe, so perf.data is read");
        return "perf.data".into();
    }
    "-".into()
}

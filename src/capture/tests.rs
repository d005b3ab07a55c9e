//! Following a map and copying code, with this process's own memory for the JIT's.

use std::fs::{self, File};
use std::io::Write;

use tempfile::TempDir;

use super::follow::{Follower, Leftovers, open_owned};
use crate::code::Content;
use crate::code::jit::JitFile;
use crate::model::Pid;

struct Jit {
    folder: TempDir,
    memory: Vec<u8>,
    map: File,
    follower: Follower,
}

impl Jit {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("map");
        let (map, pid) = (File::create(&path).unwrap(), Pid(std::process::id().cast_signed()));
        let follower = Follower::new(pid, File::open(path).unwrap(), None, folder.path()).unwrap();
        Self { folder, memory: (0..32).collect(), map, follower }
    }

    /// Writes the start of a line for the four bytes at `offset`.
    fn announce(&mut self, offset: usize, rest: &str) {
        write!(self.map, "{:p} 4 {rest}", &self.memory[offset]).unwrap();
    }

    fn catch_up(&mut self) {
        std::hint::black_box(&mut self.memory);
        self.follower.check(usize::MAX).and_then(|()| self.follower.catch_up(None)).unwrap();
    }

    /// Each copy as `name [bytes] caveat`.
    fn copies(&self) -> Vec<String> {
        let path = self.folder.path().join(format!("jit-{}.copied.dump", std::process::id()));
        let dump = JitFile::open(&path).unwrap();
        assert!(dump.copied && dump.diagnostics.is_empty());
        let copies = (0..dump.loads().len()).map(|load| {
            let body = dump.body(load).unwrap();
            let Content::Bytes(bytes) = body.content else { panic!("no bytes") };
            let caveat = body.caveat.unwrap_or_default();
            let word =
                ["patched", "overwrote", "late"].into_iter().find(|word| caveat.contains(word));
            format!("{} {bytes:?} {}", dump.name(load), word.unwrap_or("as announced"))
        });
        copies.collect()
    }
}

#[test]
fn a_line_is_taken_only_once_it_is_whole() {
    let mut jit = Jit::new();
    jit.announce(0, "first\n");
    jit.announce(4, "sec");
    jit.catch_up();
    assert_eq!(jit.copies(), ["first [0, 1, 2, 3] as announced"]);
    jit.map.write_all(b"ond\n").unwrap();
    jit.catch_up();
    assert_eq!(jit.copies()[1], "second [4, 5, 6, 7] as announced");
}

#[test]
fn lines_from_a_buffer_or_from_the_end_are_late() {
    let mut buffered = Jit::new();
    buffered.announce(0, "f\n");
    buffered.map.set_len(4096).unwrap();
    buffered.catch_up();
    assert_eq!(buffered.copies(), ["f [0, 1, 2, 3] late"]);

    let mut exiting = Jit::new();
    exiting.announce(0, "f\n");
    exiting.catch_up();
    exiting.announce(4, "g");
    exiting.follower.finish(0).unwrap();
    assert_eq!(exiting.copies(), ["f [0, 1, 2, 3] late", "g [4, 5, 6, 7] late"]);
}

#[test]
fn changed_code_is_labelled() {
    let mut jit = Jit::new();
    jit.memory[8..12].fill(0);
    for (offset, name) in [(0, "patched\n"), (4, "freed\n"), (8, "early\n"), (12, "replaced\n")] {
        jit.announce(offset, name);
    }
    jit.catch_up();
    jit.memory[1] = 9;
    jit.memory[4..12].fill(7);
    jit.announce(14, "hidden\n");
    jit.announce(16, "successor\n");
    jit.catch_up();
    jit.memory[12] = 0;
    jit.catch_up();
    let expected = [
        "patched [0, 9, 2, 3] patched",
        "freed [4, 5, 6, 7] overwrote",
        "early [7, 7, 7, 7] patched",
        "replaced [12, 13, 14, 15] as announced",
        "hidden [14, 15, 16, 17] late",
        "successor [16, 17, 18, 19] as announced",
    ];
    assert_eq!(jit.copies(), expected);
}

#[test]
fn code_that_has_gone_is_counted() {
    let mut jit = Jit::new();
    jit.map.write_all(b"10 4 unmapped\n").unwrap();
    jit.catch_up();
    assert!(jit.copies().is_empty());
    assert!(jit.follower.shortfall().unwrap().cause.starts_with("1 of the functions"));
}

#[test]
fn leftover_lines_are_skipped_unless_the_map_was_written_anew() {
    let (folder, pid) = (TempDir::new().unwrap(), Pid(i32::MAX));
    let path = folder.path().join(format!("perf-{}.map", pid.0));
    fs::write(&path, "10 4 old\n").unwrap();
    let leftovers = Leftovers::in_folder(folder.path());
    for (text, skipped) in
        [("10 4 old\n20 4 new\n", Some(9)), ("20 4 new\n30 4 new\n", None), ("", None)]
    {
        fs::write(&path, text).unwrap();
        assert_eq!(leftovers.length(pid, &File::open(&path).unwrap()), skipped, "{text:?}");
    }
}

#[test]
fn a_leftover_map_is_no_sign_of_a_jit_until_it_grows() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("map");
    fs::write(&path, "10 4 old\n").unwrap();
    let map = File::open(&path).unwrap();
    let mut follower = Follower::new(Pid(i32::MAX), map, Some(9), folder.path()).unwrap();
    for (text, is_in_use) in [("10 4 old\n", false), ("10 4 old\n20 4 new\n", true)] {
        fs::write(&path, text).unwrap();
        follower.catch_up(None).unwrap();
        assert_eq!(follower.is_in_use, is_in_use, "{text:?}");
    }
}

#[test]
fn a_link_in_place_of_a_map_is_not_followed() {
    let folder = TempDir::new().unwrap();
    let (file, link) = (folder.path().join("file"), folder.path().join("perf-1.map"));
    fs::write(&file, "").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    assert!(open_owned(&file, None).is_some() && open_owned(&link, None).is_none());
}

//! Following a map.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use tempfile::TempDir;

use super::follow::{Follower, StaleMaps, open_owned};
use crate::model::Pid;

struct Map {
    folder: TempDir,
    path: PathBuf,
    follower: Follower,
}

impl Map {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("map");
        fs::write(&path, "").unwrap();
        let open = File::open(&path).unwrap();
        let follower = Follower::new(Pid(7), open, path.clone(), None, folder.path()).unwrap();
        Self { folder, path, follower }
    }

    /// Writes `text` over the start of the map, and returns the lines that are taken for new.
    fn after(&mut self, text: &str) -> String {
        File::options().write(true).open(&self.path).unwrap().write_all(text.as_bytes()).unwrap();
        String::from_utf8(self.follower.read().unwrap()).unwrap()
    }
}

#[test]
fn a_line_is_taken_only_once_it_is_whole() {
    let mut map = Map::new();
    assert_eq!(map.after("10 4 first\n20 4 sec"), "10 4 first\n");
    assert_eq!(map.after("10 4 first\n20 4 second\n30 4 th"), "20 4 second\n");
    assert_eq!(map.follower.read_last().unwrap(), b"30 4 th\n");
    assert!(!map.follower.is_buffered);
}

#[test]
fn a_map_that_was_closed_is_read_on() {
    let mut map = Map::new();
    map.after("10 4 a\n");
    map.follower.close();
    assert_eq!(map.after("10 4 a\n20 4 b\n"), "20 4 b\n");
}

#[test]
fn a_map_that_ends_with_a_block_comes_out_of_a_buffer() {
    let mut map = Map::new();
    map.after(&"10 4 f\n".repeat(200)[..1024]);
    assert!(map.follower.is_buffered);
}

#[test]
fn a_map_that_is_written_anew_gives_each_line_once() {
    let mut map = Map::new();
    assert_eq!(map.after("10 4 a\n"), "10 4 a\n");
    assert_eq!(map.after("20 4 b\n10 4 a\n"), "20 4 b\n");
    fs::write(&map.path, "").unwrap();
    assert_eq!(map.after("30 4 c\n"), "30 4 c\n");
    assert_eq!(map.after("30 4 c\n20 4 b\n40 4 d\n"), "40 4 d\n");
    let copy = fs::read_to_string(map.folder.path().join("perf-7.map")).unwrap();
    assert_eq!(copy, "10 4 a\n20 4 b\n30 4 c\n40 4 d\n");
}

#[test]
fn a_line_that_changes_in_the_middle_is_found_in_the_end() {
    let mut map = Map::new();
    let others = "10 4 other\n".repeat(30);
    map.after(&format!("{others}20 4 old\n{others}"));
    assert_eq!(map.after(&format!("{others}20 4 new\n{others}")), "");
    assert_eq!(map.follower.read_last().unwrap(), b"20 4 new\n");
}

#[test]
fn leftover_lines_are_skipped_unless_the_map_was_written_anew() {
    let folder = TempDir::new().unwrap();
    let pid = Pid(i32::MAX);
    let path = folder.path().join(format!("perf-{}.map", pid.0));
    fs::write(&path, "10 4 old\n").unwrap();
    let stale = StaleMaps::in_folder(folder.path());
    for (text, skipped) in
        [("10 4 old\n20 4 new\n", Some(9)), ("20 4 new\n30 4 new\n", None), ("", None)]
    {
        fs::write(&path, text).unwrap();
        assert_eq!(stale.length(pid, &File::open(&path).unwrap()), skipped, "{text:?}");
    }
}

#[test]
fn a_link_in_place_of_a_map_is_not_followed() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("file");
    let link = folder.path().join("perf-1.map");
    fs::write(&file, "").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    assert!(open_owned(&file, None).is_some() && open_owned(&link, None).is_none());
}

use super::{open, try_open};
use crate::code::jit::{Clock, JitKind};
use crate::model::Pid;

#[test]
fn every_way_of_saving_a_map_reads_the_same() {
    for text in [
        "7f00 1a int A.f(int, long)\n7e00 8 g\n",
        "0x0000000000007f00 0x000000000000001a int A.f(int, long)\n0x7e00 8 g\n",
        "\u{feff}0X7F00 1A int A.f(int, long)\r\n\r\n7E00 8 g",
        "\n  7f00\t1a  int A.f(int, long) \n \n7e00 8 g\n7e08 0 a_label\n",
    ] {
        let map = open(text);
        assert_eq!(map.listed(), ["7f00 1a int A.f(int, long)", "7e00 8 g"], "{text:?}");
        assert_eq!((map.kind(), map.clock, &*map.complaints()), (JitKind::Map, Clock::None, ""));
    }
}

#[test]
fn a_bad_line_costs_only_itself() {
    let map = open("10 4 a\n(nil) 4 b\nffffffffffffffff 4 c\n10 8 over_a\n20 4 d\n30 1");
    assert_eq!(map.listed(), ["10 4 a", "10 8 over_a", "20 4 d"]);
    assert_eq!(map.complaints(), "file: skipped line 2 and 2 more, not `ADDRESS SIZE NAME`");
}

#[test]
fn an_endless_name_is_cut_and_the_next_line_is_read() {
    let map = open(format!("10 4 {}\n20 4 next\n", "x".repeat(3 << 20)));
    assert!(map.name(0).len() < 1 << 20);
    assert_eq!(map.listed()[1], "20 4 next");
}

#[test]
fn the_name_gives_the_process_even_if_the_map_is_empty() {
    assert_eq!(try_open("perf-42.map", "").unwrap().pid, Some(Pid(42)));
    assert_eq!(try_open("perf-42.map", "10 4 f").unwrap().loads()[0].pid, Pid(42));
}

#[test]
fn asking_for_code_points_to_record() {
    let why = open("10 4 f\n").body(0).unwrap_err();
    assert!(why.cause.ends_with("a perf map holds no code bytes"));
    assert!(why.remedy.unwrap().contains("jittui record"));
}

#[test]
fn blocks_are_joined_but_neighbours_and_successors_are_not() {
    for (text, expected) in [
        ("10 a [JIT] f\n15 d [JIT] f\n1d 5 [JIT] f\n22 5 [JIT] f\n22 a [JIT] f\n", "10 1c [JIT] f"),
        ("10 a [JIT] f\n15 a [JIT] g\n40 4 [JIT] g\n", "10 5 [JIT] f, 15 a [JIT] g, 40 4 [JIT] g"),
        ("10 a f\n15 a f\n1f 1 f\n", "10 10 f"),
        ("10 8 stub\n18 8 stub\n18 a stub\n", "10 8 stub, 18 8 stub, 18 a stub"),
    ] {
        assert_eq!(open(text).listed().join(", "), expected);
    }
}

#[test]
fn a_growing_map_is_read_on_and_keeps_what_it_had() {
    let mut map = open("10 4 [JIT] f\n");
    let mut grow = |text| {
        std::fs::write(&map.path, text).unwrap();
        assert!(map.has_grown());
        (map.0.read_on(), map.has_grown(), map.listed().join(", "))
    };
    assert_eq!(grow("10 4 [JIT] f\n14 4 [JI"), (false, false, "10 4 [JIT] f".into()));
    let joined = "10 4 [JIT] f, 10 8 [JIT] f";
    assert_eq!(grow("10 4 [JIT] f\n14 4 [JIT] f\n"), (true, false, joined.into()));
    assert_eq!(grow("30 4 anew\n"), (true, false, format!("{joined}, 30 4 anew")));
}

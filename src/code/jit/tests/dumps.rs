use super::{Saved, fixture, open, runs};
use crate::code::jit::dump::inlined::INLINED_METHOD;
use crate::code::jit::{COPIED_MARK, Clock, EhFrame, LineEntry, LineTable};
use crate::model::{Address, Endian, Machine, Offset, Pid};

/// Writes a little-endian dump of process 7.
pub struct Dump(pub Vec<u8>);

impl Dump {
    pub fn new() -> Self {
        Self::with(1, 0)
    }

    fn with(version: u32, flags: u64) -> Self {
        let words = [0x4a69_5444, version, 40, 62, 0, 7].map(u32::to_le_bytes);
        Self([words.as_flattened(), &[0; 8], &flags.to_le_bytes()].concat())
    }

    fn record(mut self, kind: u32, numbers: &[u64], rest: &[u8]) -> Self {
        let time = self.0.len() as u64;
        self.0.extend(
            [kind, (16 + 8 * numbers.len() + rest.len()) as u32]
                .map(u32::to_le_bytes)
                .as_flattened(),
        );
        self.0.extend([time].iter().chain(numbers).flat_map(|number| number.to_le_bytes()));
        self.0.extend(rest);
        self
    }

    /// Like LLVM, it leaves `vma` 0.
    fn padded_load(self, address: u64, name: &str, size: usize, tail: &[u8]) -> Self {
        self.record(0, &[7, 0, address, size as u64, 0], &[name.as_bytes(), &[0], tail].concat())
    }

    pub fn load(self, address: u64, name: &str, size: usize) -> Self {
        self.padded_load(address, name, size, &vec![0x90; size])
    }

    /// Each entry is an offset, a line and a discriminator.
    pub fn lines(self, address: u64, file: &[u8], entries: &[(i64, u32, u32)]) -> Self {
        let entry = |&(offset, line, column): &(i64, u32, u32)| {
            let at = address.wrapping_add_signed(offset);
            [&at.to_le_bytes()[..], &line.to_le_bytes(), &column.to_le_bytes(), file, &[0]].concat()
        };
        self.record(
            2,
            &[address, entries.len() as u64],
            &entries.iter().flat_map(entry).collect::<Vec<_>>(),
        )
    }

    pub fn unwinding(self, header_size: u64, data: &[u8]) -> Self {
        self.record(4, &[data.len() as u64, header_size, 0], data)
    }

    /// As the recorder writes it.
    fn copied() -> Self {
        let mut dump = Self::new();
        dump.0[16..20].copy_from_slice(&COPIED_MARK.to_le_bytes());
        dump
    }

    /// A method that has one line, if `line` is not 0.
    fn inlined(self, address: u64, size: u64, name: &str, line: u32) -> Self {
        let entries = Vec::from_iter((line != 0).then_some((0, line, 0)));
        let table = &Self(Vec::new()).lines(address, b"in.c", &entries).0[16..];
        self.record(INLINED_METHOD, &[address, size], &[name.as_bytes(), &[0], table].concat())
    }

    fn open(self) -> Saved {
        open(self.0)
    }
}

#[test]
fn reads_a_real_big_endian_dump() {
    let dump = open(fixture("ppc64-jit/jit-34.dump"));
    assert_eq!(dump.machine, Some(Machine { number: 21, endian: Endian::Big }));
    assert_eq!((dump.pid, dump.loads().len(), &*dump.complaints()), (Some(Pid(34)), 3, ""));
    let blr = [0x4e, 0x80, 0x00, 0x20];
    assert!((0..3).all(|load| dump.bytes(load).as_chunks().0.contains(&blr)));
}

#[test]
fn follows_the_moves_and_lines_of_a_real_dump() {
    let dump = open(fixture("x86-reuse/jit-9865.dump"));
    let [first, second] = dump.moves() else { panic!("two moves") };
    assert_eq!(dump.name(first.load), "wanderer");
    assert_eq!(
        (first.from, second.load, second.from),
        (dump.loads()[first.load].address, first.load, first.to)
    );
    assert_eq!(dump.lines(0).at(Offset(0xb))[0].line, 3);
    // The second load at the address has no table, and does not inherit one.
    assert_eq!(dump.lines(1).runs, []);
}

#[test]
fn a_move_needs_a_load_and_takes_the_latest_at_its_address() {
    let dump = Dump::new().load(0x10, "old", 4).load(0x10, "new", 4);
    let dump = dump
        .record(1, &[7, 0, 0x10, 0x80, 4, 0], &[])
        .record(1, &[7, 0, 0x10, 0x90, 4, 0], &[])
        .open();
    let moves: Vec<_> = dump.moves().iter().map(|it| (it.load, it.to, it.position)).collect();
    assert_eq!(moves, [(1, Address(0x80), 2)]);
    assert_eq!(dump.complaints(), "file: malformed records skipped: 1");
}

#[test]
fn padding_may_lie_on_either_side_of_the_code() {
    for tail in [&[1, 2, 0][..], &[0, 0, 1, 2, 0], &[1, 2, 0, 0, 0]] {
        assert_eq!(
            Dump::new().padded_load(0x10, "f", 3, tail).open().bytes(0),
            [1, 2, 0],
            "{tail:?}"
        );
    }
}

#[test]
fn odd_headers_are_read_with_a_note() {
    let mono = Dump::with(2, 0).load(0x10, "f", 4).open();
    assert_eq!(mono.listed(), ["10 4 f"]);
    assert_eq!(mono.complaints(), "file is a version 2 jitdump, and was read as version 1");

    assert_eq!(Dump::with(1, 1).open().clock, Clock::Tsc);
    let uninitialised = Dump::with(1, 0x7ffd_1235).open();
    assert_eq!(uninitialised.clock, Clock::Monotonic);
    assert!(uninitialised.complaints().contains("unknown flags (0x7ffd1235)"));
}

#[test]
fn keeps_what_lies_before_a_cut_or_a_zero_filled_tail() {
    let whole = Dump::new().load(0x10, "kept", 4).load(0x20, "cut", 0x100).0;
    let cut = open(&whole[..whole.len() - 0x80]);
    assert_eq!(cut.listed(), ["10 4 kept"]);
    assert_eq!(
        cut.complaints(),
        "file is cut off in the record at byte 105; code loads read before that: 1"
    );
    for zeros in [5, 4096] {
        let grown = open([whole.clone(), vec![0; zeros]].concat());
        assert_eq!((grown.loads().len(), &*grown.complaints()), (2, ""));
    }
}

#[test]
fn names_are_the_same_as_in_perf() {
    let dump =
        Dump::new().load(0x10, "LSieve;fib(I)J", 4).load(0x20, "_ZN2ns1fEi", 4).load(0x30, "", 4);
    assert_eq!(dump.open().listed(), ["10 4 Sieve.fib(int)", "20 4 ns::f", "30 4 0x30"]);
}

#[test]
fn a_dump_that_was_replaced_gives_no_code() {
    let dump = Dump::new().load(0x10, "f", 4).open();
    let other = Dump::new().padded_load(0x10, "f", 4, &[0xcc; 4]).0;
    std::fs::write(&dump.path, other).unwrap();
    assert!(dump.body(0).unwrap_err().cause.ends_with("changed since it was opened"));
}

#[test]
fn a_dump_outlasts_a_file_that_takes_its_name() {
    let dump = Dump::new().load(0x10, "f", 4).open();
    std::fs::remove_file(&dump.path).unwrap();
    std::fs::write(&dump.path, Dump::new().load(0x20, "g", 8).0).unwrap();
    assert_eq!(dump.bytes(0), [0x90; 4]);
}

#[test]
fn a_growing_dump_is_read_on_from_its_last_whole_record() {
    let first = Dump::new().load(0x10, "f", 4).0.len();
    let whole = Dump::new().load(0x10, "f", 4).lines(0x20, b"a.c", &[(0, 7, 0)]).load(0x20, "g", 4);
    let whole = whole.record(1, &[7, 0, 0x20, 0x40, 4, 0], &[]).0;
    let mut dump = open(&whole[..first]);
    for end in first..=whole.len() {
        std::fs::write(&dump.path, &whole[..end]).unwrap();
        let has_grown = dump.has_grown();
        assert!(!dump.0.read_on() || has_grown);
        assert_eq!(dump.complaints(), "");
    }
    assert!(!dump.has_grown());
    assert_eq!(dump.listed(), ["10 4 f", "20 4 g"]);

    dump.0.retain(|load| load == 1);
    assert_eq!(
        (dump.listed(), runs(&dump.lines(0))),
        (vec!["20 4 g".into()], vec!["0-4 a.c:7".into()])
    );
    assert_eq!((dump.moves()[0].load, dump.moves()[0].position), (0, 1));
}

#[test]
fn copied_blocks_of_one_method_are_one_function() {
    let block = |dump: Dump, &(address, code): &(u64, &[u8])| {
        dump.padded_load(address, "[JIT] work@a.rb:1", code.len(), code)
    };
    let blocks = [(0x10, &[1, 1, 9, 9][..]), (0x12, &[2, 2, 2]), (0x15, &[3])];
    let dump = blocks.iter().fold(Dump::copied(), block).load(0x30, "", 4).open();
    assert_eq!(dump.listed(), ["10 6 [JIT] work@a.rb:1", "30 4 0x30"]);
    assert_eq!(dump.bytes(0), [1, 1, 2, 2, 2, 3]);
    assert_eq!([0, 1].map(|load| dump.is_unnamed(load)), [false, true]);
}

#[test]
fn inlined_methods_come_before_or_after_their_load() {
    let dump = Dump::new().inlined(0x1004, 8, "outer", 20).lines(0x1000, b"a.c", &[(0, 7, 0)]);
    let dump =
        dump.load(0x1000, "f", 16).load(0x1010, "g", 4).inlined(0x1006, 2, "inner", 0).open();
    let lines = dump.lines(0);
    let expected = [
        "0-4 a.c:7",
        "4-6 in.c:20 a.c:7",
        "6-8 :0 in.c:20 a.c:7",
        "8-c in.c:20 a.c:7",
        "c-10 a.c:7",
    ];
    assert_eq!(runs(&lines), expected);
    let names = lines.at(Offset(6)).iter().map(|frame| frame.function.as_deref());
    assert_eq!(Vec::from_iter(names), [Some("inner"), Some("outer"), None]);
    assert_eq!([0, 1].map(|load| dump.names_inlined(load)), [true, false]);
}

#[test]
fn a_mangled_name_has_a_signature() {
    let name = Dump::new().load(0x10, "_Z5parsed", 4).open().full_name(0);
    assert_eq!((&*name.plain, name.signature.as_deref()), ("parse", Some("parse(double)")));
}

#[test]
fn tables_pair_with_code_by_address() {
    let dump = Dump::new().lines(0x100, b"a", &[(0, 1, 0)]).lines(0x200, b"b", &[(0, 2, 0)]);
    let dump = dump.load(0x100, "a", 8).load(0x200, "b", 8).open();
    assert_eq!([runs(&dump.lines(0)), runs(&dump.lines(1))], [["0-8 a:1"], ["0-8 b:2"]]);
}

fn lines_of(name: &str, size: usize, entries: &[(i64, u32, u32)]) -> Vec<String> {
    runs(&Dump::new().lines(0x1000, b"s", entries).load(0x1000, name, size).open().lines(0))
}

#[test]
fn the_bias_changes_no_line() {
    for bias in [0, 0x40] {
        let entries = [(bias, 1, 0), (bias + 0x10, 0, 0), (bias + 0x50, 2, 0), (bias + 0x58, 2, 3)];
        assert_eq!(lines_of("f", 0x100, &entries), ["0-10 s:1", "50-100 s:2"], "{bias:#x}");
        // The start of this table does not show the bias, but its end does.
        let entries = [(bias + 8, 1, 5), (bias + 0xf0, 1, 9)];
        assert_eq!(lines_of("f", 0x100, &entries), ["8-f0 s:1:5", "f0-100 s:1:9"], "{bias:#x}");
    }
}

#[test]
fn a_table_that_could_be_either_follows_the_others() {
    for (others, start) in [(0, "40-100 s:1"), (0x40, "0-100 s:1")] {
        let mut dump = Dump::new();
        for (address, first) in [(0x1000, 0x40), (0x2000, others), (0x3000, others)] {
            dump = dump.lines(address, b"s", &[(first, 1, 0)]).load(address, "f", 0x100);
        }
        assert_eq!(runs(&dump.open().lines(0)), [start]);
    }
}

#[test]
fn a_table_on_its_own_is_judged_by_its_start_and_its_name() {
    for (name, offset, run) in
        [("f", 0x40, "0-100 s:1"), ("f", 0x4b, "4b-100 s:1"), ("JS:*'f", 0x4b, "b-100 s:1")]
    {
        let entries = vec![LineEntry { offset, file: "s".into(), line: 1, discriminator: 0 }];
        let table = LineTable { name, size: 0x100, entries, others_biased: None };
        assert_eq!(runs(&table.into_lines()), [run]);
    }
}

#[test]
fn entries_out_of_range_are_cut_to_the_function() {
    let entries = [(-0x4000, 9, 0), (-8, 1, 0), (8, 2, 0), (0x4000, 3, 0)];
    assert_eq!(lines_of("f", 0x10, &entries), ["0-8 s:1", "8-10 s:2"]);
}

#[test]
fn the_jvm_marks_where_a_lines_code_ends() {
    assert_eq!(
        lines_of("LA;f()V", 0x100, &[(0x40, 6, 0), (0x48, 7, 0)]),
        ["0-40 s:6", "40-48 s:7"]
    );
}

#[test]
fn a_script_name_that_v8_freed_is_taken_from_the_functions_name() {
    let entries = [(0x40, 1, 1), (0x42, 2, 1), (0x50, 3, 1)];
    let lines = |file: &[u8]| {
        let dump = Dump::new().lines(0x1000, file, &entries);
        runs(&dump.load(0x1000, "JS:*get f /my app/a.js:1:5", 0x100).open().lines(0))
    };
    assert_eq!(lines(b"/my app/a.js").len(), 3);
    assert_eq!(lines(b"\x12\x11\0freed\0\0\0\xff"), lines(b"/my app/a.js"));
}

#[test]
fn a_useless_table_is_dropped_and_the_function_kept() {
    let entries = [(0x40, 1, 1), (0x42, 2, 1), (0x50, 3, 1)];
    let endless = Dump::new().record(2, &[0x1000, u64::MAX, 0x1000], &[0; 9]);
    for (dump, name, why) in [
        (Dump::new().lines(0x1000, b"\x12\x11\0freed memory, 24 B", &entries), "JS:*f", "corrupt"),
        (endless, "f", "corrupt"),
        (Dump::new().lines(0x1000, b"s", &entries), "JS:^f", "by bytecode"),
        (Dump::new().lines(0x1000, b"s", &[(0x9000, 1, 0)]), "f", "outside the function"),
    ] {
        let dump = dump.load(0x1000, name, 0x100).open();
        let lines = dump.lines(0);
        assert!(lines.runs.is_empty() && lines.problem.unwrap().cause.contains(why), "{why}");
        assert_eq!(dump.bytes(0).len(), 0x100);
    }
}

#[test]
fn the_eh_frame_is_found_on_either_side_of_its_header() {
    let header = [1, 0x1b, 3, 0x3b];
    let frame = [0x14, 0, 0, 0, 9, 9];
    for data in [[&header[..], &frame].concat(), [&frame[..], &header].concat()] {
        let dump = Dump::new().unwinding(4, &data).load(0x10, "f", 11).load(0x1b, "g", 11).open();
        assert_eq!(dump.eh_frame(0), Some(EhFrame { offset: Offset(16), bytes: frame.to_vec() }));
        // The table does not enlarge its own function, and is not passed on to the next.
        assert_eq!((dump.loads()[0].size, dump.eh_frame(1)), (11, None));
    }
    assert_eq!(Dump::new().unwinding(4, &header).load(0x10, "f", 4).open().eh_frame(0), None);
}

#[test]
#[cfg(target_os = "linux")]
fn the_space_of_forgotten_loads_is_given_back_and_the_dump_stays_whole() {
    let header = [u32::from_be_bytes(*b"JiTD"), 1, 40, 62, 0, 7, 0, 0, 0, 0].map(u32::to_ne_bytes);
    let mut bytes = header.concat();
    for number in 0..200u8 {
        let address = 0x10000 + u64::from(number) * 1000;
        bytes.extend([0, 56 + 2 + 1000, 1, 0, 7, 7].map(u32::to_ne_bytes).concat());
        bytes.extend([address, address, 1000, number.into()].map(u64::to_ne_bytes).concat());
        bytes.extend([b'f', 0].into_iter().chain([number; 1000]));
    }
    let mut dump = open(&bytes);
    dump.0.retain(|load| load == 50 || load == 51 || load == 199);
    dump.unused_ranges().unwrap().reclaim().unwrap();
    assert_eq!([dump.bytes(0), dump.bytes(2)], [[50; 1000], [199; 1000]]);
    let after = std::fs::read(&dump.path).unwrap();
    assert!(after.iter().filter(|&&byte| byte != 0).count() < 3200);
    let again = open(&after);
    assert_eq!((again.listed(), again.complaints()), (dump.listed(), String::new()));
}

//! `jittui script`, against what perf prints and through a program that reads that.

pub mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use inferno::collapse::Collapse;
use support::{Branch, Dump, Endian, Event, Folder, Perf, Sample, jittui};

const PID: u32 = 4242;
const CODE: u64 = 0x7f00_0000_0000;

/// What `line` prints in the folder of `recording`.
fn text(recording: &str, line: &str) -> String {
    let folder = Path::new("tests/data/recordings").join(recording);
    let output = jittui(&folder).args(line.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Without the names in the kernel and the C library, which this machine may or may not know, and
/// without the frames of perf that are no address.
fn comparable(text: &str) -> Vec<String> {
    let is_null = |line: &&str| {
        ["0", "ffffffffffffffff"].iter().any(|null| line.trim().starts_with(&format!("{null} [")))
    };
    let nameless = |line: &str| match line.rsplit_once(" (") {
        Some((rest, object)) if !object.starts_with("/opt/") && object != "inlined)" => {
            format!("{} ({object}", rest.rsplit_once(' ').unwrap().0)
        }
        _ => line.into(),
    };
    text.lines().filter(|line| !is_null(line)).map(nameless).collect()
}

#[test]
fn the_text_is_perfs() {
    for case in fs::read_to_string("tests/data/script/cases").unwrap().lines() {
        let [name, recording, flags] = Vec::from_iter(case.splitn(3, ' '))[..] else { panic!() };
        let perfs = fs::read(format!("tests/data/script/{name}.txt.zst")).unwrap();
        let perfs = comparable(&String::from_utf8(zstd::decode_all(&*perfs).unwrap()).unwrap());
        let ours = comparable(&text(recording, &format!("script --symfs symfs {flags}")));
        assert!(perfs.len() > 3, "{name}");
        let difference = ours.iter().zip(&perfs).find(|(ours, perfs)| ours != perfs);
        assert_eq!((difference, ours.len()), (None, perfs.len()), "{name}");
    }
}

#[test]
fn inlined_functions_are_frames_in_dumps_and_on_request() {
    let line = "script --max-stack 1 --time 1573.443,1573.444 -F ip,sym,symoff,dso";
    let frames = ["scramble+0xab (inlined)", "demo::Machine::run+0xab (/opt/demo/native/nofp/app)"];
    let frames = frames.map(|frame| format!("\t            141b {frame}\n")).concat();
    assert_eq!(text("x86-native-dwarf", line), format!("\n{frames}\n"));
    let has_some = |line| text("x86-native", line).contains(" scramble+0x");
    assert_eq!(
        (has_some("script --dsos app"), has_some("script --dsos app --inline")),
        (false, true)
    );
}

#[test]
fn a_collapser_gets_the_stacks_of_the_report() {
    let script = text("x86-native-dwarf", "script --no-inline");
    let mut folded = Vec::new();
    inferno::collapse::perf::Folder::default().collapse(script.as_bytes(), &mut folded).unwrap();
    // Weighed by period, and named from `main` on, since only the program's names are certain.
    let weights = |text: &str, factor: u64| {
        let mut weights = std::collections::BTreeMap::<String, u64>::new();
        for (stack, weight) in
            text.lines().filter_map(|line| line.split_once(";main;")?.1.rsplit_once(' '))
        {
            let first = stack.split([';', '<']).next().unwrap();
            *weights.entry(first.into()).or_default() += factor * weight.parse::<u64>().unwrap();
        }
        weights
    };
    let expected = weights(&text("x86-native-dwarf", "report --folded"), 2_500_000);
    assert!(expected.contains_key("demo::Machine::run"));
    assert_eq!(weights(&String::from_utf8(folded).unwrap(), 1), expected);
}

#[test]
fn generated_code_has_names_and_instructions_on_any_architecture() {
    let first = |recording, symbol| {
        let line = format!("script -G -F ip,sym,symoff,dso,insn,disasm --symbol-filter {symbol}");
        text(recording, &line).lines().next().unwrap().trim().to_owned()
    };
    assert_eq!(
        first("x86-skvm", "c269377f"),
        "7f09039cb06d skvm-jit-c269377f+0x6d (/tmp/perf-9489.map) insn: c4 62 2d 40 d3\t\tvpmulld %ymm3,%ymm10,%ymm10"
    );
    let arm = first("arm64-jit", "measure");
    assert!(
        arm.ends_with("+0x80 (/tmp/perf-96.map) insn: 40 fd ff 34\t\tcbz w0, ffff90e27fc8"),
        "{arm}"
    );
    assert_eq!(
        first("ppc64-user", "counted_sum"),
        "10000a40 counted_sum+0x30 (/opt/demo/power) insn: 8d 49 00 01\t\tlbzu r10,1(r9)"
    );
}

/// A process whose generated function is called `name`.
fn generated(mut perf: Perf, name: &str, samples: impl IntoIterator<Item = Sample>) -> Folder {
    perf.exec(0, PID, "jit").mmap(0, PID, CODE, 0x1000, "//anon");
    perf.mmap(0, PID, 0x1000, 0x1000, "/jit-4242.dump");
    samples.into_iter().for_each(|sample| _ = perf.sample(sample));
    let dump = Dump::new(PID).load(1, CODE, name, &[0xff, 0xc9, 0x75, 0xfc, 0xc3]).file();
    Folder::with(perf.file()).and("jit-4242.dump", dump)
}

#[test]
fn samples_come_in_order_of_time_and_names_stay_text() {
    let samples = [(30, 4), (10, 0), (20, 2)].map(|(time, at)| Sample::at(time, PID, CODE + at));
    let text = generated(Perf::default(), "a\x1b[2J\nb", samples).text(&[
        "script",
        "-G",
        "--ns",
        "-F",
        "time,ip,sym,symoff",
    ]);
    let line = |(time, at)| {
        format!("    0.0000000{time}:      7f000000000{at} a\\u{{1b}}[2J\\nb+0x{at}\n")
    };
    assert_eq!(text, [(10, 0), (20, 2), (30, 4)].map(line).concat());
}

#[test]
fn branch_records_are_printed_newest_first() {
    let event = Event::named("cycles").with_branches(Event::ANY_BRANCH);
    let branch = |from, to| Branch { from: CODE + from, to: CODE + to, ..Branch::default() };
    let sample = Sample { branches: vec![branch(2, 0), branch(4, 2)], ..Sample::at(9, PID, CODE) };
    let folder = generated(Perf::new("x86_64", Endian::Little, &[event]), "spin", [sample]);
    assert_eq!(
        folder.text(&["script", "-G", "-F", "brstack"]),
        " 0x7f0000000002/0x7f0000000000/P/-/-/0/  0x7f0000000004/0x7f0000000002/P/-/-/0/ \n"
    );
}

#[test]
fn a_field_that_cannot_be_printed_is_never_dropped_in_silence() {
    let folder = generated(Perf::default(), "spin", [Sample::at(9, PID, CODE)]);
    for (fields, status, words) in [
        ("+addr", 1, "have no addr; record with `perf record -d`"),
        ("iregs", 2, "run `perf script`"),
        ("comm,+pid", 2, "either name all fields"),
        ("sym", 0, "sym has no effect here: -F lacks ip"),
    ] {
        let output = folder.run(&["script", "-F", fields]);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(status) && said.contains(words), "{fields}: {said}");
    }
    assert_eq!(folder.text(&["script", "-F", "comm", "-F", "trace:pid"]).trim(), "jit");
}

#[test]
fn a_reader_that_has_had_enough_ends_it_quietly() {
    let mut command = jittui(Path::new("tests/data/recordings/x86-native"));
    let command = command.args(["script", "-q"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, mut line) = (command.spawn().unwrap(), String::new());
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(line.starts_with("app 11197 "), "{line}");
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

//! Runs of a JIT that are built in code, so that names, code and counts are exactly as wanted.

use serde_json::Value;

use super::support::{Dump, Endian, Event, Folder, Perf, Sample, map};
use super::{changes, edits, outcome, rows};

const PID: u32 = 7;
const ROOM: u64 = 0x1000;

/// Four loops on x86-64 that have little in common.
const SUM: &[u8] = b"\x31\xc0\x48\x03\x07\x48\x83\xc7\x08\x48\x39\xf7\x75\xf4\x48\x98\xc3";
const MIX: &[u8] = b"\x48\x6b\xff\x21\x48\xc1\xc7\x05\x48\x31\xcf\xff\xc9\x75\xf1\x57\x58\xc3";
const ROOT: &[u8] = b"\xf2\x0f\x51\xc0\xf2\x0f\x58\xc1\xf2\x0f\x59\xc2\x66\x0f\x2e\xc3\x72\xee\xc3";
const SCAN: &[u8] = b"\x0f\xb6\x07\x48\xff\xc7\x84\xc0\x74\x06\x0f\xbc\xc8\xeb\xf1\x90\xf7\xd8\xc3";
/// [`MIX`] with a `not` in its loop.
const MIX_NOT: &[u8] =
    b"\x48\x6b\xff\x21\x48\xc1\xc7\x05\x48\xf7\xd7\x48\x31\xcf\xff\xc9\x75\xee\x57\x58\xc3";

#[derive(Clone)]
struct Run {
    event: &'static str,
    period: u64,
    cpuid: &'static str,
    is_arm64: bool,
    /// With a perf map in place of a dump, there is no code.
    has_code: bool,
    /// How many samples perf says that it has lost.
    lost: u64,
    /// Names, code and samples. Each lies at an address of its own, in this order.
    functions: Vec<(String, Vec<u8>, u64)>,
}

fn run(functions: &[(&str, &[u8], u64)]) -> Run {
    Run {
        event: "cpu-clock",
        period: 1_000_000,
        cpuid: "AuthenticAMD,25,17,1",
        is_arm64: false,
        has_code: true,
        lost: 0,
        functions: functions.iter().map(|&(name, code, n)| (name.into(), code.into(), n)).collect(),
    }
}

impl Run {
    fn add_to(&self, folder: Folder, name: &str, base: u64) -> Folder {
        let (arch, machine) = if self.is_arm64 { ("aarch64", 183) } else { ("x86_64", 62) };
        let mut perf = Perf::new(arch, Endian::Little, &[Event::named(self.event)]);
        let mut dump = Dump::of_machine(PID, machine, Endian::Little);
        perf.cpuid(self.cpuid).mmap(1, PID, base, 0x100 * ROOM, "//anon");
        let mut entries = Vec::new();
        let mut time = 10;
        for ((name, code, samples), address) in
            self.functions.iter().zip((base..).step_by(ROOM as usize))
        {
            dump.load(2, address, name, code);
            entries.push((address, code.len() as u64, name.as_str()));
            for _ in 0..*samples {
                let sample = Sample { period: self.period, ..Sample::at(time, PID, address) };
                perf.sample(sample);
                time += self.period;
            }
        }
        if self.lost > 0 {
            const LOST: u32 = 2;
            let identity =
                perf.bytes().u64s(&[100, self.lost]).u32s(&[PID, PID]).u64s(&[time, 0, 100]);
            perf.record(LOST, 0, identity);
        }
        let folder = folder.and(&format!("{name}/perf.data"), perf.file());
        match self.has_code {
            true => folder.and(&format!("{name}/jit-{PID}.dump"), dump.file()),
            false => folder.and(&format!("{name}/perf-{PID}.map"), map(&entries)),
        }
    }
}

/// The exit status, the output and the warnings.
fn diff(before: &[Run], after: &[Run], flags: &str) -> (i32, String, String) {
    let mut folder = Folder::default();
    let mut words = vec!["diff".to_owned()];
    let sides =
        before.iter().map(|run| ("before", run)).chain(after.iter().map(|run| ("after", run)));
    for ((side, run), number) in sides.zip(1..) {
        folder = run.add_to(folder, &format!("{number}"), 0x7f00_0000_0000 + (number << 24));
        words.extend([format!("--{side}"), format!("{number}/perf.data")]);
    }
    outcome(
        folder
            .run(&Vec::from_iter(words.iter().map(String::as_str).chain(flags.split_whitespace()))),
    )
}

#[track_caller]
fn json(before: Run, after: Run, flags: &str) -> Value {
    let (status, out, err) = diff(&[before], &[after], &format!("--json {flags}"));
    assert_eq!(status, 0, "{err}");
    serde_json::from_str(&out).unwrap()
}

/// Sorted.
fn all_rows(before: Run, after: Run) -> Vec<String> {
    let mut rows = rows(&json(before, after, "")["events"][0]["symbols"]);
    rows.sort();
    rows
}

#[test]
fn code_that_is_named_by_its_address_is_paired_by_likeness_even_if_the_address_is_used_again() {
    let before = run(&[("0x1000", SUM, 300), ("0x2000", MIX, 300), ("0x3000", ROOT, 300)]);
    let after = run(&[("0x1000", MIX_NOT, 900), ("0x2000", SUM, 300), ("0x3000", SCAN, 300)]);
    let expected = [
        "- > 0x3000: more, -",
        "0x1000 > 0x2000: unclear, same",
        "0x2000 > 0x1000: more, changed",
        "0x3000 > -: less, -",
    ];
    assert_eq!(all_rows(before, after), expected);
}

#[test]
fn a_lambda_is_known_by_its_code_and_without_that_by_its_size() {
    let before = run(&[("A.lambda$f$0()", SUM, 300), ("A.lambda$f$1()", MIX, 200)]);
    let after = run(&[
        ("A.lambda$f$0()", ROOT, 5),
        ("A.lambda$f$1()", SUM, 300),
        ("A.lambda$f$2()", MIX, 200),
    ]);
    let expected = [
        "- > A.lambda$f$0(): unclear, -",
        "A.lambda$f$0() > A.lambda$f$1(): unclear, same",
        "A.lambda$f$1() > A.lambda$f$2(): unclear, same",
    ];
    assert_eq!(all_rows(before, after), expected);
    let mapped = |functions| Run { has_code: false, ..run(functions) };
    let before = mapped(&[("A$$Lambda$1/0xa0.f()", SUM, 300), ("A$$Lambda$2/0xa8.f()", MIX, 300)]);
    let after = mapped(&[("A$$Lambda$2/0xb0.f()", SUM, 300), ("A$$Lambda$3/0xb8.f()", MIX, 300)]);
    assert_eq!(
        all_rows(before, after)[0],
        "A$$Lambda$1/0xa0.f() > A$$Lambda$2/0xb0.f(): unclear, -"
    );
}

#[test]
fn a_renamed_function_is_paired_and_a_replaced_one_is_not() {
    let before = run(&[("old", MIX, 300), ("gone", ROOT, 300), ("rare", SUM, 2)]);
    let after = run(&[("new", MIX_NOT, 300), ("fresh", SCAN, 300), ("seldom", SUM, 2)]);
    let expected = [
        "- > fresh: more, -",
        "- > seldom: unclear, -",
        "gone > -: less, -",
        "old > new: unclear, changed",
        "rare > -: unclear, -",
    ];
    assert_eq!(all_rows(before, after), expected);
}

#[test]
fn tiers_are_paired_and_time_that_went_to_another_tier_is_said_to() {
    let slow = "JS:^f a.js:1:1";
    let fast = "JS:*f a.js:2:1";
    let paired = all_rows(run(&[(fast, SUM, 100)]), run(&[(slow, SCAN, 900)]));
    assert_eq!(paired, [format!("{fast} > {slow}: more, changed")]);
    let (_, out, _) =
        diff(&[run(&[(fast, SUM, 100), (slow, SCAN, 3)])], &[run(&[(slow, SCAN, 900)])], "");
    assert!(out.contains(&format!("{fast}  now runs as {slow}  (together +797.0 ms)")), "{out}");
}

#[test]
fn each_function_of_a_shared_name_is_compared_with_its_like() {
    let before = run(&[("run", SUM, 500), ("run", MIX, 300)]);
    let after = run(&[("run", MIX_NOT, 300), ("run", SUM, 500)]);
    let pairs = json(before.clone(), after.clone(), "-s run");
    let edits = Vec::from_iter(pairs["functions"].as_array().unwrap().iter().map(edits));
    assert_eq!(edits, [vec![], vec!["added not"]]);
    assert_eq!(all_rows(before.clone(), after), ["run > run: unclear, changed"]);
    let swapped = run(&[("run", SUM, 300), ("run", MIX, 500)]);
    assert_eq!(all_rows(before, swapped), ["run > run: unclear, same"]);
}

#[test]
fn the_runs_of_a_side_may_give_a_function_different_names() {
    let runs = |names: [&str; 3], code, n: u64| {
        names.map(|name| run(&[(name, code, n), ("other", SUM, 999)]))
    };
    let (before, after) =
        (runs(["0x10", "0x20", "0x30"], MIX, 3000), runs(["0x40", "0x50", "0x60"], MIX_NOT, 3600));
    let document = serde_json::from_str(&diff(&before, &after, "--json").1).unwrap();
    assert_eq!(changes(&document), ["0x10 > 0x40: more, changed"]);
    assert_eq!(document["events"][0]["symbols"][0]["after"]["samples"], 3 * 3600);
    // One run a side cannot tell a fifth from drift.
    assert_eq!(
        changes(&json(before[0].clone(), after[0].clone(), "")),
        ["0x10 > 0x40: unclear, changed"]
    );
}

#[test]
fn addresses_do_not_count_but_constants_and_destinations_do() {
    let code = |before: &[u8], after: &[u8], is_arm64| {
        let side = |code| Run { is_arm64, ..run(&[("f", code, 50)]) };
        let pair = json(side(before), side(after), "-s f")["functions"][0].clone();
        let listed = json(side(before), side(after), "")["events"][0]["symbols"][0]["code"].clone();
        assert_eq!((&listed, listed == "same"), (&pair["code"], edits(&pair).is_empty()));
        listed == "same"
    };
    let movabs = |value: u64| [b"\x48\xb8", &value.to_le_bytes()[..], b"\xc3"].concat();
    assert!(code(&movabs(0x7f12_3456_7890), &movabs(0x3a98_7654_3210), false));
    assert!(!code(&movabs(0x5851_f42d_4c95_7f2d), &movabs(0x5851_f42d_4c95_7f2f), false));
    assert!(!code(&movabs(5 << 32), &movabs(6 << 32), false));
    assert!(!code(b"\xff\xc0\xff\xc9\x75\xfa\xc3", b"\xff\xc0\xff\xc9\x75\xfc\xc3", false));
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let address =
        |low: u32| words(&[0xd280_0008 | low << 5, 0xf2a2_4688, 0xf2cf_e008, 0xd65f_03c0]);
    let constant = |value: u32| words(&[0xd280_0008 | value << 5, 0xd65f_03c0]);
    assert!(code(&address(0x1230), &address(0x4560), true));
    assert!(!code(&constant(7), &constant(8), true));
}

#[test]
fn a_new_call_beside_a_cheaper_body_is_not_inlining() {
    const CALL_OF_NEXT_FUNCTION: &[u8] = b"\xe8\xfb\x0f\x00\x00";
    let calling = [CALL_OF_NEXT_FUNCTION, ROOT].concat();
    let before = [run(&[("outer", ROOT, 900)])];
    let after = [run(&[("outer", &calling, 100), ("inner", MIX, 500)])];
    for (_, out, _) in [diff(&before, &after, ""), diff(&after, &before, "")] {
        assert!(
            out.contains(" more ") && out.contains(" less ") && !out.contains("inline"),
            "{out}"
        );
    }
}

#[test]
fn steady_runs_show_a_cut_of_eight_percent_and_that_the_rest_is_the_same() {
    let of =
        |cut: u64| [0, 3, 1].map(|n| run(&[("sum", SUM, 1000 + n), ("mix", MIX, 500 - cut + n)]));
    let (_, out, _) = diff(&of(0), &of(40), "--json");
    let document: Value = serde_json::from_str(&out).unwrap();
    let symbols = &document["events"][0]["symbols"];
    assert_eq!(rows(symbols), ["mix > mix: less, same", "sum > sum: same, same"]);
    let [low, high] = [0, 1].map(|end| symbols[0]["interval"][end].as_f64().unwrap());
    assert!(0.9 < low && low < 0.92 && 0.921 < high && high < 0.94, "{low} {high}");
    assert!(diff(&of(0), &of(40), "").1.contains("-8.0%  ±1.2%"));
    assert!(diff(&of(0), &of(0), "").1.contains("; no function changed"));
}

#[test]
fn the_headline_admits_small_functions_that_are_unclear() {
    let runs = [0, 3, 1].map(|n| run(&[("sum", SUM, 1000 + n), ("rare", MIX, 1 + n)]));
    let (_, out, _) = diff(&runs, &runs, "");
    assert!(out.contains("; only functions under 0.5% are unclear"), "{out}");
}

#[test]
fn one_run_cannot_tell_that_a_small_function_doubled() {
    let of = |small| run(&[("sum", SUM, 1000), ("mix", MIX, small)]);
    let (_, out, _) = diff(&[of(20)], &[of(40)], "");
    assert!(out.contains("the runs cannot tell for 2 functions"), "{out}");
    let row = &json(of(20), of(40), "")["events"][0]["symbols"][0];
    assert!(row["verdict"] == "unclear" && row["more_runs"] == 4, "{row}");
}

#[test]
fn a_run_that_lost_samples_does_not_pass_the_limit() {
    let status = |lost| {
        let usual = run(&[("sum", SUM, 1000)]);
        let after = Run { lost, ..usual.clone() };
        diff(&[usual], &[after], "--fail-above 5").0
    };
    assert_eq!([status(5), status(200)], [0, 1]);
}

#[test]
fn shares_are_offered_for_runs_of_one_length_and_leave_the_speed_out() {
    let of = |sum, mix| [run(&[("sum", SUM, sum), ("mix", MIX, mix)])];
    let (_, out, _) = diff(&of(1000, 1000), &of(300, 1700), "");
    assert!(out.contains("Every run lasted 2.0 s") && out.contains("--shares"), "{out}");
    let headline =
        |flags| diff(&of(500, 500), &of(1500, 1500), flags).1.lines().next().unwrap().to_owned();
    assert!(
        headline("").starts_with("cpu-clock: more (+200% ±72%), from 1,000.0 ms to 3,000.0 ms")
    );
    assert_eq!(headline("--shares"), "cpu-clock: the runs cannot tell for 2 functions");
}

#[test]
fn other_events_and_processors_are_mentioned() {
    let usual = run(&[("sum", SUM, 100)]);
    let with = |other: Run, flags| diff(std::slice::from_ref(&usual), &[other], flags);
    assert_eq!(with(usual.clone(), "").2, "");
    let (status, _, err) =
        with(Run { event: "task-clock:u", cpuid: "GenuineIntel,6,85,4", ..usual.clone() }, "");
    assert!(
        status == 0 && err.contains("the events differ: cpu-clock before, task-clock:u after"),
        "{err}"
    );
    assert!(
        err.contains("the processors differ: AuthenticAMD,25,17,1 before, GenuineIntel"),
        "{err}"
    );
    let cycles = Run { event: "cycles", period: 77, ..usual.clone() };
    let (status, _, err) = with(cycles.clone(), "");
    assert!(
        status == 1
            && err
                .contains("no event in common: 1/perf.data has cpu-clock, 2/perf.data has cycles"),
        "{err}"
    );
    assert!(with(cycles, "--shares").1.contains("cannot tell for 1 function"));
    let (status, _, err) = with(run(&[]), "");
    assert!(status == 1 && err.contains("2/perf.data: the recording has no samples"), "{err}");
}

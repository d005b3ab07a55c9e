//! The list of loops: its counts, order, trips and events.

use crate::support::{Branch, Dump, Event, Folder, Sample};
use crate::{CODE, items, jit, json, named, run, sampled, table};

/// `dec %ecx; jne 0; ret`
const COUNTDOWN: [u8; 5] = [0xff, 0xc9, 0x75, 0xfc, 0xc3];

#[test]
fn the_known_loops_have_their_counts() {
    for row in table("bodies.tsv") {
        let answer = json(&format!("annotate -i {} {}", row["file"], row["symbol"]), "");
        let loops = items(&answer["functions"][0]["loops"]);
        let found =
            loops.iter().find(|it| it["parent"].is_null() == (row["depth"] == "0")).unwrap();
        assert_eq!(found["body"].as_object().unwrap().len(), 10);
        for (count, value) in
            found["body"].as_object().unwrap().iter().filter(|it| it.0 != "barriers")
        {
            assert_eq!(
                value.to_string(),
                row[count],
                "{count} of {} in {}",
                row["symbol"],
                row["file"]
            );
        }
        assert!(found["model"].is_null());
    }
}

#[test]
fn a_loop_is_ranked_without_its_inner_loops() {
    let answer = json("loops", "");
    let nested =
        items(&answer["loops"]).iter().enumerate().filter(|(_, it)| it["symbol"] == "nested");
    let told = nested.map(|(rank, it)| {
        format!("{rank} {} {} {} {}", it["head"], it["parent"], it["self_samples"], it["samples"])
    });
    assert_eq!(Vec::from_iter(told), ["0 12 0 553 553", "14 0 null 31 584"]);
    assert_eq!(items(&json("loops --percent-limit 10", "")["loops"]).len(), 2);
}

#[test]
fn a_row_and_the_head_of_its_loop_have_the_same_summary() {
    let summary = "7 instructions · scalar · 4 stack accesses · 3 loads · 3 stores";
    let list = run("loops", "").0;
    let row = list.lines().find(|row| row.contains(" spills+0x8 ")).unwrap();
    assert!(row.starts_with("  3.20% ") && row.ends_with(summary), "{row}");
    let code = run("annotate spills", "").0;
    let mut rows = code.lines().skip_while(|row| !row.ends_with(summary));
    assert!(rows.nth(1).unwrap().contains(" 8: "), "{code}");
}

#[test]
fn a_file_of_code_gives_all_its_loops() {
    let answer = json("loops ppc64le.o", "");
    assert_eq!(items(&answer["loops"]).len(), 5);
    assert_eq!(named(&answer["loops"], "guards")["body"]["exits"], 3);
}

/// Functions are searched in batches, the hottest first. Here, the hotter a function is, the fewer
/// samples its loop has.
#[test]
fn the_hottest_loop_may_be_in_the_coldest_function() {
    let mut perf = jit(&[Event::named("cycles")]);
    let mut dump = Dump::new(7);
    for n in 0..300 {
        let start = CODE + 16 * n;
        dump.load(3, start, &format!("f{n}"), &COUNTDOWN);
        perf.sample(Sample { period: 1 + n, ..Sample::at(10, 7, start) });
        perf.sample(Sample { period: 600 - 2 * n, ..Sample::at(10, 7, start + 4) });
    }
    let folder = Folder::with(perf.file()).and("jit-7.dump", dump.file());
    let rows = |flags: &[&str]| folder.text(&[&["loops", "-q"], flags].concat()).lines().count();
    assert_eq!([rows(&[]), rows(&["--percent-limit", "0"])], [100, 300]);
    let answer = folder.json(&["loops"]);
    let periods = items(&answer["loops"]).iter().map(|it| it["self_period"].as_u64().unwrap());
    assert!(periods.eq((1..=300).rev()));
}

#[test]
fn a_break_out_of_two_loops_is_an_exit_of_the_inner() {
    #[rustfmt::skip]
    let bytes = [
        0x90,       // 0: nop
        0x70, 0x06, // 1: jo  9
        0x72, 0xfb, // 3: jb  0
        0x75, 0xfa, // 5: jne 1
        0x78, 0xf7, // 7: js  0
        0xc3,       // 9: ret
    ];
    let answer = sampled(&bytes, &[(1, 2)]).json(&["loops"]);
    let told = |it: &serde_json::Value| {
        format!("{} {} {}", it["head"], it["body"]["instructions"], it["body"]["exits"])
    };
    assert_eq!(Vec::from_iter(items(&answer["loops"]).iter().map(told)), ["1 3 3", "0 2 1"]);
}

/// Each sample's branch records hold `calls` calls of a function whose loop runs `trips` times.
fn with_trips(trips: usize, calls: usize) -> Folder {
    let branch = |from, to| Branch { from, to, ..Branch::default() };
    let mut call = vec![branch(CODE + 0x100, CODE)];
    call.extend(vec![branch(CODE + 2, CODE); trips - 1]);
    call.push(branch(CODE + 4, CODE + 0x105));
    let mut branches: Vec<_> =
        call.iter().cycle().take(calls * call.len()).take(32).cloned().collect();
    branches.reverse();
    let mut perf = jit(&[Event::named("cycles").with_branches(Event::ANY_BRANCH)]);
    perf.sample(Sample { branches, ..Sample::at(10, 7, CODE) });
    Folder::with(perf.file()).and("jit-7.dump", Dump::new(7).load(3, CODE, "f", &COUNTDOWN).file())
}

#[test]
fn branch_records_give_the_trips_of_a_loop_that_is_entered_by_a_call() {
    let folder = with_trips(5, 3);
    assert_eq!(folder.json(&["loops"])["loops"][0]["trips"]["per_entry"], 5.0);
    assert!(folder.text(&["loops"]).contains(" 5.0  f+0x0"));
    assert!(folder.text(&["annotate"]).contains("5.0 trips per entry"));
}

#[test]
fn a_loop_that_outlasts_the_records_has_no_count_of_trips() {
    let folder = with_trips(100, 1);
    assert!(folder.json(&["loops"])["loops"][0]["trips"]["per_entry"].is_null());
    assert!(folder.text(&["annotate"]).contains("no exit in 31 trips seen"));
}

#[test]
fn cycles_and_instructions_give_the_ipc_where_both_have_enough_samples() {
    let mut perf = jit(&["cycles:u", "instructions:u"].map(Event::named));
    for (event, start, count, period) in
        [(0, 0, 40, 10), (1, 0, 50, 20), (0, 16, 3, 10), (1, 16, 50, 20)]
    {
        let sample = || Sample { event, period, ..Sample::at(10, 7, CODE + start) };
        (0..count).for_each(|_| _ = perf.sample(sample()));
    }
    let mut dump = Dump::new(7);
    dump.load(3, CODE, "busy", &COUNTDOWN).load(3, CODE + 16, "rare", &COUNTDOWN);
    let folder = Folder::with(perf.file()).and("jit-7.dump", dump.file());
    let loops = &folder.json(&["loops"])["loops"];
    assert_eq!((loops[0]["ipc"].as_f64(), loops[1]["ipc"].as_f64()), (Some(2.5), None));
    assert_eq!(loops[1]["events"][0]["self_period"], 1000);
    let text = folder.text(&["loops"]);
    assert!(text.contains("instructions:u   IPC") && text.contains("50.00%  2.50"), "{text}");
    assert!(!folder.text(&["loops", "--event", "cycles"]).contains("IPC"));
}

#[test]
fn a_loop_has_the_line_of_the_jump_that_closes_it() {
    let mut perf = jit(&[Event::named("cycles")]);
    perf.hit(10, 7, CODE);
    let mut dump = Dump::new(7);
    dump.lines(CODE, "/src/a.js", &[(CODE, 8), (CODE + 2, 7), (CODE + 4, 9)])
        .load(3, CODE, "f", &COUNTDOWN);
    let folder = Folder::with(perf.file()).and("jit-7.dump", dump.file());
    assert!(folder.text(&["loops"]).contains("f+0x0  a.js:7  2 instructions"));
}

#[test]
fn a_guard_that_a_jit_has_inlined_does_not_give_the_loop_its_line() {
    let mut perf = jit(&[Event::named("cycles")]);
    perf.hit(10, 7, CODE);
    // inc %eax; jo 9; dec %ecx; jne 0; ret; ud2
    let bytes = [0xff, 0xc0, 0x70, 0x05, 0xff, 0xc9, 0x75, 0xf8, 0xc3, 0x0f, 0x0b];
    let mut dump = Dump::new(7);
    dump.lines(CODE, "/src/a.js", &[(CODE, 2), (CODE + 4, 70), (CODE + 8, 72)])
        .load(3, CODE, "f", &bytes);
    let folder = Folder::with(perf.file()).and("jit-7.dump", dump.file());
    assert_eq!(folder.json(&["loops"])["loops"][0]["source"]["line"], 70);
}

#[test]
fn no_loops_and_no_code_are_both_explained() {
    let warnings = |folder: Folder| String::from_utf8(folder.run(&["loops"]).stderr).unwrap();
    assert!(warnings(sampled(&COUNTDOWN, &[(4, 1)])).contains("no loop has samples"));
    let mut perf = jit(&[Event::named("cycles")]);
    perf.hit(10, 7, CODE);
    let mapped =
        Folder::with(perf.file()).and("perf-7.map", crate::support::map(&[(CODE, 5, "f")]));
    assert!(warnings(mapped).contains("100.0% is in functions without code"));
}

#[test]
fn a_total_counts_each_sample_in_callees_once() {
    // 0: call *%rbx; 2: dec %ecx; 4: jne 0; 6: call *%rbx; 8: ret
    let bytes = [0xff, 0xd3, 0xff, 0xc9, 0x75, 0xfa, 0xff, 0xd3, 0xc3];
    let callee = CODE + 0x100;
    let in_loop = CODE + 2;
    let after_loop = CODE + 8;
    let mut dump = Dump::new(7);
    dump.load(3, CODE, "f", &bytes).load(3, callee, "g", &[0x90, 0xc3]);
    let totals = |chains: &[&[u64]]| {
        let mut perf = jit(&[Event::named("cycles")]);
        for chain in chains {
            perf.sample(Sample::at(10, 7, chain[0]).called_from(&chain[1..]));
        }
        let list = Folder::with(perf.file()).and("jit-7.dump", dump.file()).json(&["loops"]);
        ["samples", "total_samples"].map(|field| list["loops"][0][field].as_u64().unwrap())
    };
    assert_eq!(totals(&[&[callee, in_loop], &[callee, after_loop]]), [0, 1]);
    assert_eq!(totals(&[&[callee, in_loop, in_loop], &[CODE + 4, in_loop]]), [1, 2]);
}

#[test]
fn the_call_that_starts_a_program_is_in_no_loop() {
    // 0: call *%rbx, which does not return; 2: jmp 0
    let loops_in = |name| {
        let callee = CODE + 0x100;
        let mut dump = Dump::new(7);
        dump.load(3, CODE, name, &[0xff, 0xd3, 0xeb, 0xfc]).load(3, callee, "g", &[0x90, 0xc3]);
        let mut perf = jit(&[Event::named("cycles")]);
        perf.sample(Sample::at(10, 7, callee).called_from(&[CODE + 2]));
        let list = Folder::with(perf.file()).and("jit-7.dump", dump.file()).json(&["loops"]);
        list["loops"].as_array().unwrap().len()
    };
    assert_eq!(["serve", "__libc_start_main@@GLIBC_2.34"].map(loops_in), [1, 0]);
}

#[test]
fn a_barrier_is_counted() {
    // mfence; dec %ecx; jne 0; ret
    let folder = sampled(&[0x0f, 0xae, 0xf0, 0xff, 0xc9, 0x75, 0xf9, 0xc3], &[(3, 1)]);
    assert_eq!(folder.json(&["loops"])["loops"][0]["body"]["barriers"], 1);
}

//! Branch records of a known execution.

use crate::support::{Branch, Dump, Event, Folder, Perf, Sample};
use crate::{items, snapshot};

const CODE: u64 = 0x7f00_0000_1000;

/// A loop that skips one instruction on three turns of four.
#[rustfmt::skip]
const BYTES: [u8; 17] = [
    0x31, 0xc0,             //  0: xor  %eax,%eax
    0xf6, 0xc1, 0x03,       //  2: test $3,%cl
    0x75, 0x03,             //  5: jne  a
    0x83, 0xc0, 0x01,       //  7: add  $1,%eax
    0x83, 0xe9, 0x01,       //  a: sub  $1,%ecx
    0x75, 0xf3,             //  d: jne  2
    0x90,                   //  f: nop
    0xc3,                   // 10: ret
];

/// Ten samples. Each has the branch that starts four turns, and then those of the turns.
fn recording(branch_kinds: u64) -> Folder {
    let branch = |from, to, cycles, mispredicted| Branch {
        from: CODE + from,
        to: CODE + to,
        cycles,
        mispredicted,
        is_wrong_path: false,
    };
    let skipping = [branch(5, 0xa, 1, false), branch(0xd, 2, 4, false)];
    let oldest_first = [
        &[branch(0xd, 2, 4, false)][..],
        &skipping,
        &skipping,
        &skipping,
        &[branch(0xd, 2, 10, true)],
    ];
    recorded(branch_kinds, oldest_first.concat().into_iter().rev().collect())
}

fn recorded(branch_kinds: u64, branches: Vec<Branch>) -> Folder {
    let mut perf = Perf::of(Event::named("cycles").with_branches(branch_kinds));
    perf.exec(1, 7, "jit").mmap(2, 7, CODE, 0x1000, "//anon");
    for time in 10..20 {
        perf.sample(Sample { branches: branches.clone(), ..Sample::at(time, 7, CODE + 2) });
    }
    Folder::with(perf.file()).and("jit-7.dump", Dump::new(7).load(3, CODE, "skip", &BYTES).file())
}

/// Each branch as `OFFSET TAKEN MISPREDICTED CYCLES IPC`.
fn branches(folder: &Folder) -> Vec<String> {
    let function = &folder.annotate("skip")[0];
    let branches = items(&function["instructions"]).iter().filter(|i| i["flow"] == "branch");
    let fields = ["offset", "taken", "mispredicted", "cycles", "ipc"];
    branches.map(|i| fields.map(|field| i[field].to_string()).join(" ")).collect()
}

/// The loop's jump closes three runs of 2 instructions in 4 cycles, and one of 5 in 10. That one also
/// goes through the first jump, which closes three runs of 2 instructions in 1 cycle.
#[test]
fn branches_are_counted_and_their_runs_timed() {
    let folder = recording(Event::ANY_BRANCH);
    assert_eq!(
        branches(&folder),
        [format!("5 30 0 1.0 {}", 11.0 / 13.0), "13 50 10 5.5 0.5".into()]
    );
    snapshot("branch-records", &folder.text(&["annotate"]));
}

#[test]
fn a_branch_on_a_mispredicted_path_was_not_taken() {
    let turn = Branch { from: CODE + 0xd, to: CODE + 2, cycles: 4, ..Branch::default() };
    let wrong = Branch { from: CODE + 5, to: CODE + 0xa, is_wrong_path: true, ..turn };
    let with = recorded(Event::ANY_BRANCH, vec![turn, wrong, turn]);
    assert_eq!(branches(&with), branches(&recorded(Event::ANY_BRANCH, vec![turn, turn])));
}

#[test]
fn a_call_stack_is_no_history() {
    let folder = recording(Event::CALL_STACK);
    assert_eq!(branches(&folder), ["5 null null null null", "13 null null null null"]);
}

/// With `perf record -j any_call`, other branches lie between two records.
#[test]
fn records_of_some_kinds_of_branch_say_nothing_of_the_others() {
    const ANY_CALL: u64 = 1 << 4;
    let call = Branch { from: CODE + 0xf, to: CODE, cycles: 2, ..Branch::default() };
    let folder = recorded(ANY_CALL, vec![call, call]);
    assert_eq!(branches(&folder), ["5 null null null null", "13 null null null null"]);
    let text = folder.text(&["annotate"]);
    assert!(
        text.contains("taken 20") && !text.contains("never") && !text.contains("IPC"),
        "{text}"
    );
}

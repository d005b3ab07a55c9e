//! Mappings, forks, execs and modes over time.

use crate::support::{Elf, Folder, Mode, Perf, Sample};
use crate::{APP, HEAP, LEAF, MAIN, PID, app, started, with_app};

const CHILD: u32 = 5000;
const KERNEL_TEXT: u64 = 0xffff_ffff_8100_0000;

fn with_other(perf: &Perf) -> Folder {
    with_app(perf.file()).and("other", Elf::with(&["other_main"]).file())
}

#[test]
fn times_decide_and_not_the_order_in_the_file() {
    let mut perf = Perf::default();
    perf.hit(30, PID, MAIN).hit(10, PID, MAIN).hit(31, PID, MAIN).mmap(
        20,
        PID,
        APP,
        0x200,
        "/opt/demo/other",
    );
    perf.hit(32, PID, LEAF);
    assert_eq!(
        with_other(&started(perf)).report(&[]).rows(),
        ["app leaf 1", "app main 1", "other other_main 2"]
    );
}

#[test]
fn a_child_keeps_what_its_parent_had_at_the_fork() {
    let mut perf = started(Perf::default());
    perf.fork(10, [PID; 2], [CHILD; 2]).mmap(20, PID, APP, 0x1000, "/opt/demo/other");
    perf.fork(21, [CHILD; 2], [CHILD + 1; 2])
        .hit(30, CHILD, MAIN)
        .hit(30, CHILD + 1, MAIN)
        .hit(30, PID, MAIN);
    assert_eq!(with_other(&perf).report(&[]).rows(), ["app main 2", "other other_main 1"]);
}

#[test]
fn an_exec_and_a_reused_pid_start_afresh() {
    let mut perf = started(Perf::default());
    perf.fork(10, [PID; 2], [CHILD; 2]).hit(11, CHILD, LEAF);
    perf.exec(20, CHILD, "other").mmap(21, CHILD, APP, 0x200, "/opt/demo/other");
    perf.hit(22, CHILD, MAIN)
        .hit(23, CHILD, LEAF)
        .fork(30, [PID; 2], [CHILD; 2])
        .hit(31, CHILD, MAIN);
    let folder = with_other(&perf);
    assert_eq!(
        folder.report(&[]).rows(),
        ["[unknown] [unknown] 1", "app leaf 1", "app main 1", "other other_main 1"]
    );
    assert_eq!(folder.report(&["--comms", "app"]).rows(), ["app leaf 1", "app main 1"]);
}

#[test]
fn a_thread_shares_its_process_and_inherits_its_name() {
    let mut perf = started(Perf::default());
    let sample = |time, ip| Sample { tid: CHILD, ..Sample::at(time, PID, ip) };
    perf.fork(10, [PID; 2], [PID, CHILD]).sample(sample(11, MAIN)).comm(12, PID, CHILD, "worker");
    let folder = with_app(perf.sample(sample(13, LEAF)).file());
    assert_eq!(folder.report(&["--comms", "app"]).rows(), ["app main 1"]);
    assert_eq!(folder.report(&["--comms", "worker"]).rows(), ["app leaf 1"]);
}

#[test]
fn code_without_a_symbol_is_named_by_its_address_and_can_be_annotated() {
    let mut elf = app();
    elf.functions.remove(1);
    let folder = Folder::with(started(Perf::default()).hit(10, PID, APP + 0x234).file())
        .and("app", elf.file());
    assert_eq!(folder.report(&[]).rows(), ["app 0x200 1"]);
    assert_eq!(folder.annotate("0x200")[0]["instructions"][0x34]["samples"], 1);
}

#[test]
fn guests_and_the_hypervisor_are_not_named_after_the_hosts_code() {
    let mut perf = started(Perf::default());
    perf.kernel_mmap([KERNEL_TEXT, 0x1000, KERNEL_TEXT], "[kernel.kallsyms]_text");
    for (mode, ip) in
        [(Mode::GuestUser, MAIN), (Mode::GuestKernel, KERNEL_TEXT), (Mode::Hypervisor, MAIN)]
    {
        perf.sample(Sample { mode, ..Sample::at(10, PID, ip) });
    }
    let folder = with_app(perf.file()).and("kallsyms", "ffffffff81000000 T _text\n");
    let rows =
        ["[unknown] [guest kernel] 1", "[unknown] [guest user] 1", "[unknown] [hypervisor] 1"];
    assert_eq!(folder.report(&[]).rows(), rows);
}

#[test]
fn the_kernel_its_modules_and_its_generated_code_have_names() {
    const MODULE: u64 = 0xffff_ffff_c000_0000;
    const PROGRAM: u64 = 0xffff_ffff_c100_0000;
    let mut perf = started(Perf::default());
    perf.kernel_mmap([KERNEL_TEXT, 0x1000, KERNEL_TEXT], "[kernel.kallsyms]_text");
    perf.kernel_mmap([MODULE, 0x1000, 0], "/lib/modules/0.0/demo_fs.ko");
    for (time, name) in [(5, "bpf_prog_first"), (20, "bpf_prog_second")] {
        perf.side(
            time,
            17,
            0,
            perf.bytes().u64s(&[PROGRAM]).u32s(&[0x40]).u16(1).u16(0).c_string(name),
        );
    }
    for (time, ip) in
        [(10, KERNEL_TEXT + 0x110), (11, MODULE + 8), (12, PROGRAM + 8), (21, PROGRAM + 8)]
    {
        perf.sample(Sample { mode: Mode::Kernel, ..Sample::at(time, PID, ip) });
    }
    let symbols = "ffffffff81000000 T _text\nffffffff81000100 T schedule\nffffffff81000200 T _etext\n\
                   ffffffffc0000000 t demo_read\t[demo_fs]\n";
    let report = with_app(perf.file()).and("kallsyms", symbols).report(&["--kallsyms", "kallsyms"]);
    let rows = [
        "[demo_fs] demo_read 1",
        "[kernel] bpf_prog_first 1",
        "[kernel] bpf_prog_second 1",
        "[kernel] schedule 1",
    ];
    assert_eq!(report.rows(), rows);
    report.assert_says("vmlinux");
}

#[test]
fn diagnostics_come_in_the_order_of_their_samples() {
    let mut perf = started(Perf::default());
    perf.mmap(4, PID, 0x1000, 0x1000, "/opt/demo/jit-4242.dump").hit(10, PID, MAIN);
    perf.hit(11, PID, HEAP)
        .hit(12, PID, HEAP + 1)
        .hit(13, PID, HEAP + 2)
        .hit(14, PID, 8)
        .hit(15, PID, 9);
    let report = Folder::with(perf.file()).report(&[]);
    let counts = [0, 1, 2].map(|index| report.0["diagnostics"][index]["samples"].clone());
    assert_eq!(counts, [3, 2, 1]);
    let causes = [
        "the jitdump /opt/demo/jit-4242.dump was not found",
        "no mapping",
        "/opt/demo/app was not found",
    ];
    for (message, cause) in report.diagnostics().iter().zip(causes) {
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_binary_is_matched_by_its_build_id_and_not_by_its_name() {
    let case =
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings/arm64-user");
    let read = |name| std::fs::read(case.join(name)).unwrap();
    let folder = Folder::with(read("perf.data")).and("renamed", read("symfs/opt/demo/a64"));
    let report = folder.and("libmix.so", read("symfs/opt/demo/a64")).report(&["--symfs", "."]);
    assert!(report.rows().iter().any(|row| row.starts_with("a64 walk_list ")));
    assert!(
        report
            .rows()
            .iter()
            .filter(|row| row.starts_with("libmix.so"))
            .all(|row| row.contains("[unknown]"))
    );
    report.assert_says("/opt/demo/libmix.so (build id ");
}

#[test]
fn each_of_a_long_line_of_forks_has_what_its_ancestors_had_mapped_by_then() {
    const GENERATIONS: u32 = 40;
    let mut perf = started(Perf::default());
    let place = |generation| HEAP * 2 + 0x1000 * u64::from(generation);
    for generation in 0..GENERATIONS {
        let pid = PID + generation;
        let time = 10 * u64::from(generation + 1);
        perf.mmap(time, pid, place(generation), 0x1000, "/opt/demo/app");
        perf.fork(time + 1, [pid; 2], [pid + 1; 2]);
        perf.mmap(time + 2, pid, place(generation), 0x1000, "/opt/demo/other");
        perf.fork(time + 3, [pid; 2], [CHILD + generation; 2]);
    }
    for pid in [PID + 30, CHILD + 30] {
        (0..GENERATIONS).for_each(|generation| _ = perf.hit(999, pid, place(generation) + 0x100));
    }
    let rows = ["[unknown] [unknown] 18", "app main 60", "other other_main 2"];
    assert_eq!(with_other(&perf).report(&[]).rows(), rows);
}

//! Finding callers from call chains, registers, stack dumps and branch stacks.

use crate::support::{
    Branch, Bytes, Dump, Elf, Endian, Event, Folder, KERNEL, Mode, Perf, Sample, USER, field,
};
use crate::{APP, HEAP, LEAF, MAIN, MIDDLE, PID, app, started, with_app};

const KERNEL_TEXT: u64 = 0xffff_ffff_8100_0000;
const STACK: u64 = 0x7ffc_0000_0000;

fn folded(perf: Perf, sample: Sample) -> String {
    let mut perf = started(perf);
    perf.kernel_mmap([KERNEL_TEXT, 0x1000, KERNEL_TEXT], "[kernel.kallsyms]_text").sample(sample);
    let symbols = "ffffffff81000000 T _text\nffffffff81000100 T entry\nffffffff81000200 T work\nffffffff81000300 T _etext\n";
    with_app(perf.file()).and("kallsyms", symbols).folded().concat().replace("_[k]", "")
}

fn in_kernel(chain: &[u64]) -> Sample {
    Sample { mode: Mode::Kernel, chain: chain.into(), ..Sample::at(10, PID, KERNEL_TEXT + 0x200) }
}

fn in_leaf() -> Sample {
    Sample::at(10, PID, LEAF)
}

#[test]
fn a_return_address_is_looked_up_in_its_call() {
    // Both calls are the last instructions of their functions.
    assert_eq!(
        folded(Perf::default(), in_leaf().called_from(&[LEAF, MIDDLE, 0])),
        "main;middle;leaf 1"
    );
}

#[test]
fn the_kernel_and_user_parts_of_a_chain_are_joined() {
    let chain = [KERNEL, KERNEL_TEXT + 0x200, KERNEL_TEXT + 0x200, USER, LEAF, MAIN + 5];
    assert_eq!(folded(Perf::default(), in_kernel(&chain)), "main;leaf;entry;work 1");
    assert_eq!(folded(Perf::default(), in_kernel(&chain[3..])), "main;leaf;work 1");
    // A precise sample that was delivered in the kernel.
    assert_eq!(folded(Perf::default(), Sample { chain: chain.into(), ..in_leaf() }), "main;leaf 1");
}

#[test]
fn a_deferred_user_part_is_joined_too() {
    let sample = in_kernel(&[KERNEL, KERNEL_TEXT + 0x200, -640i64 as u64, 77]);
    assert_eq!(folded(Perf::default(), sample.clone()), "[truncated];work 1");
    let mut perf = Perf::default();
    perf.side(11, 22, 2, perf.bytes().u64s(&[77, 2, LEAF, MAIN + 5]));
    assert_eq!(folded(perf, sample), "main;leaf;work 1");
}

#[test]
fn a_chain_at_the_kernels_limit_says_that_it_was_cut() {
    let limited = || Perf::of(Event { max_stack: 3, ..Event::named("cpu-clock") });
    assert_eq!(folded(limited(), in_leaf().called_from(&[MIDDLE + 5])), "middle;leaf 1");
    assert_eq!(
        folded(limited(), in_leaf().called_from(&[MIDDLE + 5; 2])),
        "[truncated];middle;middle;leaf 1"
    );
}

/// The stacks of `samples` on another architecture than x86-64.
fn folded_on(arch: &str, machine: u16, event: Event, sample: Sample) -> String {
    let perf = started(Perf::new(arch, Endian::Little, &[event])).sample(sample).file();
    Folder::with(perf).and("app", Elf { machine, ..app() }.file()).folded().concat()
}

#[test]
fn the_link_register_of_aarch64_adds_only_a_missing_caller() {
    let event = Event::named("cpu-clock");
    let event = Event { fields: event.fields | field::REGS_USER, registers: 1 << 30, ..event };
    for (link, chain) in [
        (MIDDLE + 8, &[MAIN + 8][..]),
        (0x002a << 48 | (MIDDLE + 8), &[MAIN + 8]),
        (MIDDLE + 8, &[MIDDLE + 8, MAIN + 8]),
        (LEAF + 8, &[MIDDLE + 8, MAIN + 8]),
        (12345, &[MIDDLE + 8, MAIN + 8]),
    ] {
        let sample =
            Sample { registers: vec![link], ..Sample::at(10, PID, LEAF + 16).called_from(chain) };
        assert_eq!(
            folded_on("aarch64", 183, event.clone(), sample),
            "main;middle;leaf 1",
            "{link:#x}"
        );
    }
}

#[test]
fn the_link_register_and_saved_return_address_of_power_are_kept_only_if_they_are_callers() {
    for chain in [
        &[MIDDLE + 8, MAIN + 8][..],
        &[MIDDLE + 8, MIDDLE + 8, MAIN + 8],
        &[MIDDLE + 8, MIDDLE + 32, MAIN + 8],
        &[MIDDLE + 8, 0, MAIN + 8],
        &[LEAF + 8, MIDDLE + 8, MAIN + 8],
        &[0, MIDDLE + 8, MAIN + 8],
    ] {
        let sample = Sample::at(10, PID, LEAF + 16).called_from(chain);
        assert_eq!(
            folded_on("ppc64le", 21, Event::named("cpu-clock"), sample),
            "main;middle;leaf 1",
            "{chain:x?}"
        );
    }
}

fn branch(from: u64, to: u64) -> Branch {
    Branch { from, to, ..Branch::default() }
}

#[test]
fn an_lbr_call_stack_gives_callers_and_no_branch_counts() {
    let perf = || Perf::of(Event::named("cycles").with_branches(Event::CALL_STACK));
    let branches = vec![branch(MIDDLE, LEAF), branch(MAIN + 3, MIDDLE)];
    let sample = Sample { branches: branches.clone(), ..in_leaf() };
    assert_eq!(folded(perf(), sample.clone()), "main;middle;leaf 1");
    let chain = [KERNEL, KERNEL_TEXT + 0x200, USER, LEAF, 0xdead];
    assert_eq!(folded(perf(), Sample { branches, ..in_kernel(&chain) }), "main;middle;leaf;work 1");
    let full = Sample { branches: vec![branch(MIDDLE, MIDDLE); 32], ..in_leaf() };
    assert!(folded(perf(), full).starts_with("[truncated];middle;"));

    let leaf = &with_app(started(perf()).sample(sample).file()).annotate("leaf")[0];
    assert!(leaf["instructions"][0]["taken"].is_null());
}

#[test]
fn a_branch_stack_with_an_index_follows_a_chain_in_either_byte_order() {
    let event = Event::named("cycles").with_branches(Event::ANY_BRANCH | Event::HARDWARE_INDEX);
    for endian in [Endian::Little, Endian::Big] {
        let branches = vec![branch(HEAP + 2, HEAP), branch(HEAP + 2, HEAP), branch(0, 0)];
        let mut perf = started(Perf::new("x86_64", endian, std::slice::from_ref(&event)));
        perf.sample(Sample { branches, ..Sample::at(10, PID, HEAP).called_from(&[MAIN + 5]) });
        let dump = Dump::new(PID).load(5, HEAP, "spin", &[0xff, 0xc9, 0x75, 0xfc, 0xc3]).file();
        let folder = Folder::with(perf.file()).and("jit-4242.dump", dump);
        let folder = folder.and("app", Elf { endian, ..app() }.file());
        assert_eq!(folder.folded(), ["main;[missing caller];spin 1"]);
        assert_eq!(folder.annotate("spin")[0]["instructions"][1]["taken"], 2);
    }
}

fn dumping(registers: u64) -> Event {
    let event = Event::named("cpu-clock");
    Event { fields: event.fields | field::REGS_USER | field::STACK_USER, registers, ..event }
}

/// The `.eh_frame` of the 16 bytes of code that lie directly before it. `rules` apply to all 16.
fn eh_frame(return_register: u8, rules: &[u8]) -> Vec<u8> {
    let new = || Bytes::new(Endian::Little);
    let common = new()
        .u32s(&[0])
        .raw(b"\x01zR\0\x01\x78")
        .raw(&[return_register, 1, 0x1b])
        .raw(rules)
        .align(4);
    let to_common = common.size() as u32 + 8;
    let to_code = (common.size() as u32 + 28).wrapping_neg();
    new()
        .u32s(&[common.size() as u32])
        .raw(&common.data)
        .u32s(&[16, to_common, to_code, 16, 0, 0])
        .data
}

#[test]
fn a_stack_dump_is_unwound_through_generated_code_with_and_without_tables() {
    // `tabled` has 24 bytes above its stack pointer and no frame pointer. `framed` called it.
    let x86 = eh_frame(16, &[0x0c, 7, 24, 0x90, 1]);
    let aarch64 = eh_frame(30, &[0x0c, 31, 32, 0x9e, 2]);
    let stack = [1, 2, HEAP + 0x108, 3, STACK + 48, MAIN + 8, 0, 0];
    for (arch, machine, tables, mask, registers) in [
        ("x86_64", 62, x86, 7 << 6, vec![STACK + 32, STACK, HEAP + 4]),
        ("aarch64", 183, aarch64, 15 << 29, vec![STACK + 32, 0, STACK, HEAP + 4]),
    ] {
        let mut dump = Dump::of_machine(PID, machine.into(), Endian::Little);
        dump.unwinding(&tables).load(5, HEAP, "tabled", &[0; 16]);
        // Nothing can be read from code that runs off its end.
        dump.load(6, HEAP + 0x100, "framed", &[0x90; 16]);
        let mut perf = started(Perf::new(arch, Endian::Little, &[dumping(mask)]));
        for stack in [&stack[..], &stack[..4]] {
            perf.sample(Sample {
                registers: registers.clone(),
                stack: stack.into(),
                ..Sample::at(10, PID, HEAP + 4)
            });
        }
        let folder = Folder::with(perf.file()).and("app", Elf { machine, ..app() }.file());
        let folded = folder.and("jit-4242.dump", dump.file()).folded();
        // The null frame pointer in `main` does not prove that nothing called it.
        let expected = ["[truncated];framed;tabled 1", "[truncated];main;framed;tabled 1"];
        assert_eq!(folded, expected, "{arch}");
    }
}

#[test]
fn a_stack_dump_is_unwound_through_a_signal_frame_and_ends_at_the_entry() {
    let x86 = ("x86_64", 62, &b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05"[..], 7 << 6, 2 + 5, [10, 15, 16]);
    let aarch64 =
        ("aarch64", 183, &b"\x68\x11\x80\xd2\x01\0\0\xd4"[..], 15 << 29, 2 + 39, [29, 31, 32]);
    for (arch, machine, sigreturn, mask, context, [fp, sp, pc]) in [x86, aarch64] {
        let mut elf = Elf { machine, ..Elf::with(&["_start", "victim", "sigreturn", "handler"]) };
        elf.text[0x200..][..sigreturn.len()].copy_from_slice(sigreturn);
        let [start, victim, sigreturn, handler] = [1, 2, 3, 4].map(|n| APP + 0x100 * n);
        let slot = |index: u64| STACK + 8 * index;
        // Two frame records of a frame pointer and a return address, with the signal's frame between.
        let mut stack = vec![0; 84];
        stack[..2].copy_from_slice(&[slot(80), sigreturn]);
        stack[80..82].copy_from_slice(&[slot(83), start + 8]);
        (stack[context + fp], stack[context + sp], stack[context + pc]) =
            (slot(80), slot(80), victim);
        let mut registers = vec![STACK, STACK, handler + 4];
        registers.splice(1..1, (machine == 183).then_some(0));
        let mut perf = started(Perf::new(arch, Endian::Little, &[dumping(mask)]));
        perf.sample(Sample { registers, stack, ..Sample::at(10, PID, handler + 4) });
        let folded = Folder::with(perf.file()).and("app", elf.file()).folded();
        assert_eq!(folded, ["_start;victim;sigreturn;handler 1"], "{arch}");
    }
}

#[test]
fn stack_dumps_of_other_architectures_are_reported() {
    let mut perf = started(Perf::new("sparc64", Endian::Big, &[dumping(1)]));
    perf.sample(Sample { registers: vec![0], stack: vec![0], ..in_leaf() });
    Folder::with(perf.file()).report(&[]).assert_says("dumps of this architecture are not unwound");
}

/// `push %rbp; mov %rsp,%rbp; call *%rax; pop %rbp; ret`
const FRAMED: &[u8] = b"\x55\x48\x89\xe5\xff\xd0\x5d\xc3";
/// `sub $8,%rsp; call *%rax; add $8,%rsp; ret`
const FRAMELESS: &[u8] = b"\x48\x83\xec\x08\xff\xd0\x48\x83\xc4\x08\xc3";
const IN_FRAMED: u64 = HEAP + 6;
const IN_FRAMELESS: u64 = HEAP + 0x106;
const TESTED: u64 = HEAP + 0x200;

/// A recording of `sample` in a program that has `FRAMED`, `FRAMELESS`, and a function `tested`
/// with `code` and the unwind `rules`.
fn with_code(event: Event, code: &[u8], rules: Option<&[u8]>, sample: Sample) -> Folder {
    let mut dump = Dump::new(PID);
    dump.load(5, HEAP, "framed", FRAMED).load(5, HEAP + 0x100, "frameless", FRAMELESS);
    if let Some(rules) = rules {
        dump.unwinding(&eh_frame(16, rules));
    }
    dump.load(5, TESTED, "tested", code);
    with_app(started(Perf::of(event)).sample(sample).file()).and("jit-4242.dump", dump.file())
}

fn walked(code: &[u8], offset: u64, callers: &[u64]) -> Folder {
    let sample = Sample::at(10, PID, TESTED + offset).called_from(callers);
    with_code(Event::named("cpu-clock"), code, None, sample)
}

#[test]
fn a_chain_says_where_it_skips_a_caller() {
    // A second stub behind `mov (%rsi),%rax; jmp *0x40(%rax)`, as in HotSpot's "vtable chunks".
    let stubs = b"\x48\x8b\x06\xff\x60\x40\x48\x8b\x06\xff\x60\x48";
    // V8's baseline code calls a builtin that makes its frame.
    let baseline = b"\xe8\0\x10\0\0\x48\x8b\x45\xf8\xe9\0\x10\0\0";
    // Each handler of an interpreter is reached by a jump from the one before.
    let interpreter = b"\xff\x23\x55\x48\x89\xe5\xff\x23\xff\xc0\xff\x23";
    let tail_call = b"\x55\x48\x89\xe5\x5d\xff\xe0";
    for (code, offset, skips) in [
        (FRAMED, 0, true),
        (FRAMED, 1, true),
        (FRAMED, 4, false),
        (FRAMED, 6, false),
        (FRAMED, 7, true),
        (tail_call, 4, false),
        (tail_call, 5, true),
        (FRAMELESS, 6, true),
        (stubs, 6, true),
        (baseline, 5, false),
        (interpreter, 8, false),
    ] {
        let mark = if skips { "[missing caller];" } else { "" };
        let folded = walked(code, offset, &[IN_FRAMED, MAIN + 5]).folded();
        assert_eq!(folded, [format!("main;framed;{mark}tested 1")], "{code:x?} at {offset}");
    }
    let in_the_middle = walked(FRAMED, 4, &[IN_FRAMELESS, MAIN + 5]);
    assert_eq!(in_the_middle.folded(), ["main;[missing caller];frameless;tested 1"]);
    in_the_middle.report(&[]).assert_says("skip the caller");
}

#[test]
fn a_chain_that_ends_for_lack_of_a_frame_pointer_says_so() {
    for (callers, expected) in [
        (&[][..], "[truncated];tested 1"),
        (&[IN_FRAMELESS], "[truncated];frameless;tested 1"),
        // The register did not hold a frame pointer.
        (&[IN_FRAMELESS, 0xdead_0000, MAIN + 5], "[truncated];frameless;tested 1"),
    ] {
        let folder = walked(FRAMED, 4, callers);
        assert_eq!(folder.folded(), [expected]);
        folder.report(&[]).assert_says("build with -fno-omit-frame-pointer");
    }
}

/// An event and a sample with a stack dump and the registers `rbx`, `rbp`, `rsp` and `rip`.
fn dumped(rbx: u64, rbp: u64, ip: u64, stack: &[u64]) -> (Event, Sample) {
    let registers = vec![rbx, rbp, STACK, ip];
    let stack = stack.into();
    (dumping(1 << 1 | 7 << 6), Sample { registers, stack, ..Sample::at(10, PID, ip) })
}

#[test]
fn a_frame_may_be_found_through_any_register_or_an_expression() {
    // The CFA is rbx + 16, and then the word at rbx - 8.
    for rules in [&[0x0c, 3, 16, 0x90, 1][..], &[0x0f, 3, 0x73, 0x78, 0x06, 0x90, 1]] {
        let stack = [MIDDLE + 5, STACK + 32, 0, IN_FRAMED, 0, MAIN + 5];
        let (event, sample) = dumped(STACK + 16, STACK + 32, TESTED + 4, &stack);
        let folded = with_code(event, &[0x90; 16], Some(rules), sample).folded();
        assert_eq!(folded, ["[truncated];main;framed;tested 1"], "{rules:x?}");
    }
}

#[test]
fn a_dump_gives_the_caller_that_the_kernel_skipped() {
    let (event, sample) = dumped(0, STACK + 64, TESTED + 6, &[0, IN_FRAMED]);
    let sample = sample.called_from(&[MIDDLE + 5, MAIN + 5]);
    let folded = with_code(event, FRAMELESS, None, sample).folded();
    assert_eq!(folded, ["main;middle;framed;tested 1"]);
}

#[test]
fn each_cause_of_an_early_end_has_its_advice() {
    let says = |code, (event, sample), advice| {
        let folder = with_code(event, code, None, sample);
        assert_eq!(folder.folded(), ["[truncated];tested 1"], "{advice}");
        folder.report(&[]).assert_says(advice);
    };
    says(FRAMELESS, dumped(0, 0, TESTED + 6, &[0]), "--call-graph dwarf,8192");
    says(&[0x90; 16], dumped(0, 1, TESTED, &[0; 4]), "make the JIT keep frame pointers");
    let sample = Sample { registers: vec![TESTED], stack: vec![0], ..Sample::at(10, PID, TESTED) };
    says(FRAMED, (dumping(1 << 8), sample), "without `--user-regs`");
}

#[test]
fn a_chain_through_a_signal_lacks_the_interrupted_function() {
    let mut elf = Elf::with(&["main", "before", "sigreturn", "handler"]);
    elf.text[0x200..][..9].copy_from_slice(b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05");
    let [main, sigreturn, handler] = [1, 3, 4].map(|n| APP + 0x100 * n);
    let sample = Sample::at(10, PID, handler).called_from(&[sigreturn, main + 5]);
    let folder = Folder::with(started(Perf::default()).sample(sample).file());
    assert_eq!(folder.and("app", elf.file()).folded(), ["main;[missing caller];before;handler 1"]);
}

#[test]
fn a_dump_is_unwound_from_a_stub_that_lies_behind_other_bytes() {
    // Bytes that are no code, a frame, and then the stub: `mov (%rsi),%rax; jmp *0x40(%rax)`.
    let stubs = b"\x07\x55\x48\x89\xe5\xcc\x48\x8b\x06\xff\x60\x40";
    // The same, with `mov (%rsi),%rax; add $8,%rsp; ret`.
    let pops = b"\x07\x55\x48\x89\xe5\xcc\x48\x8b\x06\x48\x83\xc4\x08\xc3";
    for (code, top, expected) in [
        (&stubs[..], [IN_FRAMED, 0], "main;framed;tested"),
        (pops, [0, IN_FRAMED], "main;framed;tested"),
        // No call comes before this address, so the code has jumped on within the frame of `tested`.
        (stubs, [HEAP + 3, 0], "main;tested"),
    ] {
        let (event, sample) = dumped(0, STACK + 16, TESTED + 6, &[top[0], top[1], 0, MAIN + 5]);
        let folded = with_code(event, code, None, sample).folded();
        assert_eq!(folded, [format!("[truncated];{expected} 1")]);
    }
}

#[test]
fn hotspots_dispatch_stubs_are_frameless_even_without_their_bytes() {
    let sample = Sample::at(10, PID, TESTED + 6).called_from(&[MAIN + 5]);
    let folder = with_app(started(Perf::default()).sample(sample).file());
    let folder = folder.and("perf-4242.map", crate::support::map(&[(TESTED, 64, "itable stub")]));
    assert_eq!(folder.folded(), ["main;[missing caller];itable stub 1"]);
}

#[test]
fn a_goroutines_stack_is_whole_at_its_assembly_root() {
    let mut elf = Elf::with(&["runtime.goexit.abi0", "main.work"]);
    elf.text[..2].copy_from_slice(b"\x90\xcc");
    let sample = Sample::at(10, PID, APP + 0x200).called_from(&[APP + 0x101]);
    let folder = Folder::with(started(Perf::default()).sample(sample).file());
    assert_eq!(folder.and("app", elf.file()).folded(), ["runtime.goexit.abi0;main.work 1"]);
}

#[test]
fn a_caller_is_not_named_if_its_address_is_reused() {
    let call = |from: u64, to: u64| {
        let distance = (to.wrapping_sub(from + 9) as u32).to_le_bytes();
        [&b"\x55\x48\x89\xe5\xe8"[..], &distance, b"\x5d\xc3"].concat()
    };
    let [outer, middle, leaf] = [0, 1, 2].map(|n| HEAP + 0x100 * n);
    for (is_reused, caller) in [(false, "first"), (true, "[missing caller]")] {
        let mut dump = Dump::new(PID);
        dump.load(5, outer, "outer", &call(outer, middle)).load(5, leaf, "leaf", b"\x90\xc3");
        dump.load(5, middle, "first", &call(middle, leaf));
        if is_reused {
            dump.load(15, middle, "second", &call(middle, leaf));
        }
        let mut perf = started(Perf::default());
        for time in [10, 20] {
            perf.sample(Sample::at(time, PID, leaf).called_from(&[outer + 9, MAIN + 5]));
        }
        let folded = with_app(perf.file()).and("jit-4242.dump", dump.file()).folded();
        assert_eq!(folded, [format!("main;outer;{caller};leaf 2")]);
    }
}

//! Copying code, with this process's own memory for the JIT's, and samples that are made up.
#![cfg(target_arch = "x86_64")]

use std::fs;

use tempfile::TempDir;

use super::{Copier, DumpReader, SampledAddress};
use crate::capture::{clock, process};
use crate::code::Content;
use crate::code::jit::JitFile;
use crate::code::jit::map::Entry;
use crate::model::Address;

const SIZE: usize = 64 << 10;
const SECRET: &[u8] = b"the password is correct horse battery staple";

/// Loops on `edi`: the work, `dec` at 4, `jne` at 6 and `ret` at 8.
const IMUL: &str = "480fafc0 ffcf 75f8 c3";
const SQRT: &str = "f20f51c0 ffcf 75f8 c3";

struct Jit {
    folder: TempDir,
    memory: *mut u8,
    copier: Copier,
    /// Samples that the copier has not seen yet.
    waiting: Vec<SampledAddress>,
    all: Vec<SampledAddress>,
    return_addresses: Vec<SampledAddress>,
}

impl Jit {
    fn new() -> Self {
        Self::for_reader(DumpReader::AtTheEnd)
    }

    fn for_reader(reader: DumpReader) -> Self {
        let folder = TempDir::new().unwrap();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: this maps new memory, which is never unmapped.
        let memory = unsafe { libc::mmap(std::ptr::null_mut(), SIZE, 7, flags, -1, 0) }.cast();
        let copier = Copier::new(process::own(), folder.path(), reader);
        Self {
            folder,
            memory,
            copier,
            waiting: Vec::new(),
            all: Vec::new(),
            return_addresses: Vec::new(),
        }
    }

    fn address(&self, offset: usize) -> u64 {
        self.memory as u64 + offset as u64
    }

    fn write_bytes(&mut self, offset: usize, bytes: &[u8]) {
        // SAFETY: the memory is ours, and of this size.
        let memory = unsafe { std::slice::from_raw_parts_mut(self.memory, SIZE) };
        memory[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    fn write(&mut self, offset: usize, hex: &str) {
        let hex = hex.replace(' ', "");
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        self.write_bytes(offset, &Vec::from_iter((0..hex.len()).step_by(2).map(byte)));
    }

    fn protect(&mut self, protection: i32) {
        // SAFETY: the memory is ours.
        assert_eq!(unsafe { libc::mprotect(self.memory.cast(), SIZE, protection) }, 0);
        if protection & libc::PROT_EXEC != 0 {
            self.copier.note_remap(clock::now(), self.address(0)..self.address(SIZE));
        }
    }

    fn run(&mut self, offsets: &[usize]) {
        for &offset in offsets {
            self.waiting.push(SampledAddress { time: clock::now(), address: self.address(offset) });
        }
    }

    fn poll(&mut self) {
        self.copier.sample(&self.waiting, &self.return_addresses).unwrap();
        self.return_addresses.clear();
        self.all.append(&mut self.waiting);
    }

    /// Runs before and after a poll, as code does that runs for long.
    fn run_long(&mut self, offsets: &[usize]) {
        for _ in 0..2 {
            self.run(offsets);
            self.poll();
        }
    }

    /// As `run_long` at `offset`, with a call chain that returns to `caller`.
    fn run_from(&mut self, caller: usize, offset: usize) {
        for _ in 0..2 {
            self.run(&[offset]);
            self.return_addresses
                .push(SampledAddress { time: clock::now(), address: self.address(caller) });
            self.poll();
        }
    }

    fn announce(&mut self, lines: &[(usize, u32, &str)], are_late: bool) {
        let entry = |&(offset, size, name): &(_, _, &str)| Entry {
            address: Address(self.address(offset)),
            size,
            name: name.to_owned().into(),
        };
        let entries = Vec::from_iter(lines.iter().map(entry));
        self.copier.announce(&entries, clock::now(), are_late).unwrap();
    }

    /// Each load as `offset name: code, samples, label`, with zeros counted.
    fn loads(&mut self) -> Vec<String> {
        self.copier.finish().unwrap();
        let path = self.folder.path().join(format!("jit-{}.copied.dump", std::process::id()));
        let Ok(bytes) = fs::read(&path) else { return Vec::new() };
        assert!(!SECRET.windows(6).any(|part| memchr::memmem::find(&bytes, part).is_some()));
        let dump = JitFile::open(&path).unwrap();
        let owner = |sample: &SampledAddress| {
            let loads = dump.loads().iter().enumerate().filter(|(_, load)| {
                Address(sample.address).within(load.address, load.size).is_some()
            });
            let past = loads.clone().filter(|(_, load)| load.time <= sample.time);
            let next = || loads.min_by_key(|(_, load)| load.time);
            past.max_by_key(|(_, load)| load.time).or_else(next).map(|(index, _)| index)
        };
        let describe = |load| {
            let body = dump.body(load).unwrap();
            let Content::Bytes(bytes) = body.content else { panic!("no bytes") };
            let code = bytes.chunk_by(|a, b| a | b == 0).map(|run| match run {
                [0, _, _, _, ..] => format!("[{}]", run.len()),
                _ => run.iter().map(|byte| format!("{byte:02x}")).collect(),
            });
            let caveat = body.caveat.unwrap_or_default();
            let label = ["patched", "overwrote", "late"].into_iter().find(|it| caveat.contains(it));
            format!(
                "{}{}: {}, {}{}",
                dump.loads()[load].address.0 - self.address(0),
                if dump.is_unnamed(load) { String::new() } else { format!(" {}", dump.name(load)) },
                code.collect::<String>(),
                self.all.iter().filter(|sample| owner(sample) == Some(load)).count(),
                label.map_or(String::new(), |label| format!(", {label}")),
            )
        };
        (0..dump.loads().len()).map(describe).collect()
    }
}

#[test]
fn a_loop_is_found_whole_from_one_address_and_nothing_else_is_kept() {
    let mut jit = Jit::new();
    jit.write(0, IMUL);
    jit.write_bytes(9, SECRET);
    jit.run_long(&[6]);
    assert_eq!(jit.loads(), ["0: 480fafc0ffcf75f8c3, 2"]);
}

#[test]
fn the_constants_that_code_reads_are_kept_and_what_it_writes_is_not() {
    let mut jit = Jit::new();
    // add 64,%eax; mov %eax,16; ret
    jit.write(0, "03053a000000 890504000000 c3");
    jit.write_bytes(16, SECRET);
    jit.write(64, "11223344");
    jit.write_bytes(68, SECRET);
    jit.run_long(&[0]);
    assert_eq!(jit.loads(), ["0: 03053a000000890504000000c3[51]11223344, 2"]);
}

#[test]
fn data_behind_a_call_that_never_returns_is_left() {
    let mut jit = Jit::new();
    jit.write(0, "ffcf 75fc ffd0");
    jit.write_bytes(6, SECRET);
    jit.run_long(&[0]);
    assert_eq!(jit.loads(), ["0: ffcf75fcffd0, 2"]);
}

#[test]
fn odd_instructions_are_taken_for_code_once_they_keep_running() {
    let mut jit = Jit::new();
    // dec; je 8; lahf; sahf; jmp 0; ret
    jit.write(0, "ffcf 7404 9f9e ebf8 c3");
    jit.run_long(&[0]);
    jit.run_long(&[0]);
    assert_eq!(jit.loads(), ["0: ffcf74049f9eebf8c3, 4"]);
}

#[test]
fn hot_loops_stay_apart_though_they_share_their_exit_or_lead_to_each_other() {
    let mut jit = Jit::new();
    jit.write(0, "ffcf 75fc eb0a");
    jit.write(8, "ffce 75fc ebf2");
    jit.write(16, "ffca 7408 ebfa");
    jit.write(28, "ebea");
    jit.run_long(&[0, 8, 16]);
    let starts = Vec::from_iter(jit.loads().into_iter().map(|it| it[..2].to_owned()));
    assert_eq!(starts, ["0:", "8:", "16"]);
}

#[test]
fn hot_loops_stay_apart_though_their_cold_exits_take_turns_and_make_a_cycle() {
    let mut jit = Jit::new();
    // Each loop is in two parts, and leaves through a jump to the other.
    jit.write(0, "ffcf 741c eb00 ebf8");
    jit.write(16, "ffce 740e eb00 ebf8");
    jit.write(32, "ebee ebdc");
    jit.run_long(&[0, 6, 16, 22].repeat(200));
    jit.run_long(&[32, 34]);
    let loads = jit.loads();
    assert!(loads[0].starts_with("0: ffcf741ceb00ebf8, 800"), "{loads:?}");
    assert!(loads[1].starts_with("16: ffce740eeb00ebf8"), "{loads:?}");
}

#[test]
fn word_of_a_change_that_comes_late_still_dates_it() {
    let mut jit = Jit::new();
    jit.write(0, IMUL);
    jit.run_long(&[4]);
    jit.run(&[4, 4]);
    let held_back = jit.waiting.pop().unwrap();
    let changed = clock::now();
    jit.write(0, SQRT);
    jit.poll();
    jit.copier.note_remap(changed, jit.address(0)..jit.address(SIZE));
    jit.waiting.push(held_back);
    jit.run_long(&[4]);
    let loads = jit.loads();
    assert!(loads[0].starts_with("0: 480fafc0ffcf75f8c3, 4"), "{loads:?}");
    assert_eq!(loads[1..], ["0: f20f51c0ffcf75f8c3, 2"]);
}

#[test]
fn a_side_trace_joins_its_loop_around_another_function() {
    let mut jit = Jit::new();
    // dec; jne 1024; jmp 0. There: inc; jmp 0.
    jit.write(0, "ffcf 0f85f8030000 ebf6");
    jit.write(1024, "ffc0 e9f9fbffff");
    jit.write(512, IMUL);
    jit.run_long(&[512, 0, 1024]);
    let expected = ["0: ffcf0f85f8030000ebf6[1014]ffc0e9f9fbffff, 4", "512: 480fafc0ffcf75f8c3, 2"];
    assert_eq!(jit.loads(), expected);
}

#[test]
fn a_prologue_that_is_sampled_late_joins_its_function() {
    let mut jit = Jit::new();
    jit.write(5, &format!("31c0 {IMUL}"));
    jit.run_long(&[11]);
    jit.run_long(&[5]);
    assert_eq!(jit.loads(), ["5: 31c0480fafc0ffcf75f8c3, 4"]);
}

#[test]
fn code_that_is_protected_again_changes_hands_at_that_moment() {
    let mut jit = Jit::new();
    jit.write(0, IMUL);
    jit.run_long(&[4]);
    jit.run(&[4, 4]);
    jit.write(0, SQRT);
    jit.protect(7);
    jit.run_long(&[4]);
    assert_eq!(jit.loads(), ["0: 480fafc0ffcf75f8c3, 4", "0: f20f51c0ffcf75f8c3, 2"]);
}

#[test]
fn code_that_is_overwritten_in_silence_is_labelled() {
    let mut jit = Jit::new();
    jit.write(0, IMUL);
    jit.write(64, IMUL);
    jit.run_long(&[4, 68]);
    jit.write(0, SQRT);
    jit.run(&[68]);
    jit.poll();
    jit.run_long(&[4, 4, 68]);
    let expected = [
        "0: 480fafc0ffcf75f8c3, 2, overwrote",
        "0: f20f51c0ffcf75f8c3, 4",
        "64: 480fafc0ffcf75f8c3, 5",
    ];
    assert_eq!(jit.loads(), expected);
}

#[test]
fn data_in_the_place_of_code_is_not_taken_for_its_successor() {
    for (protection, ran_long) in [(7, true), (3, true), (3, false)] {
        let mut jit = Jit::new();
        jit.write(0, IMUL);
        if ran_long {
            jit.run_long(&[4]);
        }
        // Pushes and a return, which pass for code.
        jit.write(0, "50515253 54555657 c3");
        jit.protect(protection);
        jit.copier.remaps.clear();
        jit.run(&[4]);
        jit.poll();
        let loads = jit.loads();
        assert_eq!(loads.len(), usize::from(ran_long), "{loads:?}");
        assert!(loads.iter().all(|it| it.starts_with("0: 480fafc0ffcf75f8c3, 3")), "{loads:?}");
    }
}

#[test]
fn a_patched_jump_keeps_the_function_and_code_seen_once_is_labelled() {
    let mut jit = Jit::new();
    jit.write(0, "ffcf 75fc e900000010");
    jit.write(1024, IMUL);
    jit.run_long(&[0]);
    jit.write(5, "00000020");
    jit.run(&[0, 1024]);
    jit.poll();
    let expected = ["0: ffcf75fce900000020, 3, patched", "1024: 480fafc0ffcf75f8c3, 1, late"];
    assert_eq!(jit.loads(), expected);
}

#[test]
fn a_late_line_names_the_samples_so_far_but_not_those_of_earlier_code() {
    let mut jit = Jit::new();
    jit.write(0, IMUL);
    jit.run_long(&[4]);
    jit.write(0, &format!("{SQRT} 90"));
    jit.protect(7);
    jit.run_long(&[4, 4]);
    // As if the process had gone, or had put its data there.
    jit.protect(3);
    jit.announce(&[(0, 10, "root"), (2048, 4, "never ran")], true);
    assert_eq!(jit.loads(), ["0: 480fafc0ffcf75f8c3, 2", "0 root: f20f51c0ffcf75f8c390, 4, late"]);
}

#[test]
fn a_short_line_names_the_whole_loop() {
    for is_late in [false, true] {
        let mut jit = Jit::new();
        jit.write(0, IMUL);
        if is_late {
            jit.run_long(&[0, 6]);
        }
        jit.announce(&[(0, 4, "square")], false);
        jit.run_long(&[0, 6]);
        let loads = jit.loads();
        assert!(loads[loads.len() - 1].starts_with("0 square: 480fafc0ffcf75f8c3"), "{loads:?}");
    }
}

#[test]
fn named_code_that_changes_is_labelled_and_its_successor_recovered() {
    let mut jit = Jit::new();
    jit.write(0, "01020304 05060708");
    jit.write(32, IMUL);
    jit.announce(&[(0, 4, "patched"), (4, 4, "freed"), (8, 4, "early"), (32, 9, "old")], false);
    jit.run_long(&[36]);
    jit.write(1, "09");
    jit.write(4, "07070707 07070708");
    jit.write(32, "ffc0 ffc0 ffcf 75f8 c3");
    jit.copier.check(usize::MAX).unwrap();
    jit.run_long(&[36]);
    let expected = [
        "0 patched: 01090304, 0, patched",
        "4 freed: 05060708, 0, overwrote",
        "8 early: 07070708, 0, patched",
        "32 old: 480fafc0ffcf75f8c3, 2, overwrote",
        "32: ffc0ffc0ffcf75f8c3, 2",
    ];
    assert_eq!(jit.loads(), expected);
}

#[test]
fn a_reader_gets_no_load_that_would_move_the_samples_that_it_has() {
    let mut jit = Jit::for_reader(DumpReader::Live);
    // Nothing shows that the function starts at this odd address.
    jit.write(5, &format!("31c0 {IMUL}"));
    jit.run(&[11]);
    jit.poll();
    jit.copier.publish(clock::now()).unwrap();
    assert_eq!(jit.loads(), ["7: 480fafc0ffcf75f8c3, 1, late"]);
    jit.run_long(&[5, 11]);
    assert_eq!(jit.loads(), ["7: 480fafc0ffcf75f8c3, 3", "5: 31c0, 2"]);
    jit.announce(&[(5, 11, "square")], false);
    jit.run_long(&[11]);
    let samples = jit.loads().into_iter().map(|it| it.split(", ").nth(1).unwrap().to_owned());
    assert_eq!(Vec::from_iter(samples), ["3", "2", "2"]);
}

#[test]
fn padding_gives_away_the_entry_of_a_function_that_is_sampled_only_in_its_loop() {
    // Traps, zeros, a long nop behind another function's `ret`, and the start of the mapping.
    for (start, padding) in [(37, "cccc"), (32, "cc"), (32, "0000"), (32, "c30f1f00"), (0, "")] {
        let mut jit = Jit::new();
        jit.write(start - padding.len() / 2, &format!("{padding} 55 4889e5 {IMUL}"));
        jit.run_long(&[start + 8]);
        assert_eq!(jit.loads(), [format!("{start}: 554889e5480fafc0ffcf75f8c3, 2")]);
    }
}

#[test]
fn the_padding_before_a_loop_is_not_taken_for_an_entry() {
    let mut jit = Jit::new();
    jit.write(22, &format!("cccc 55 4889e5 90909090 {IMUL}"));
    jit.run_long(&[36]);
    assert_eq!(jit.loads(), ["24: 554889e590909090480fafc0ffcf75f8c3, 2"]);
}

#[test]
fn data_between_padding_and_code_is_not_taken_for_a_prologue() {
    let mut jit = Jit::new();
    jit.write(30, "cccc");
    jit.write_bytes(32, SECRET);
    jit.write(32 + SECRET.len(), IMUL);
    jit.run_long(&[36 + SECRET.len()]);
    assert_eq!(jit.loads(), [format!("{}: 480fafc0ffcf75f8c3, 2", 32 + SECRET.len())]);
}

#[test]
fn a_caller_without_samples_is_recovered_and_its_call_shows_an_entry() {
    let mut jit = Jit::new();
    // push %rbp; call 71; pop %rbp; ret. No padding comes before 71.
    jit.write(32, "55 e821000000 5d c3");
    jit.write(68, &format!("060606 31c0 {IMUL}"));
    jit.run_from(38, 77);
    assert_eq!(jit.loads(), ["32: 55e8210000005dc3, 0", "71: 31c0480fafc0ffcf75f8c3, 2"]);
}

#[test]
fn a_word_in_a_chain_that_follows_no_call_is_not_read_as_code() {
    let mut jit = Jit::new();
    jit.write(0, IMUL);
    jit.write(64, "50515253 54555657 c3");
    jit.run_from(68, 4);
    assert_eq!(jit.loads(), ["0: 480fafc0ffcf75f8c3, 2"]);
}

#[test]
fn a_tail_call_does_not_join_a_function_that_is_called_too() {
    let mut jit = Jit::new();
    // inc; jmp 16. At 64: call 16; ret.
    jit.write(0, "ffc0 eb0c");
    jit.write(16, IMUL);
    jit.write(64, "e8cbffffff c3");
    jit.run_long(&[0]);
    jit.run_from(69, 20);
    assert_eq!(jit.loads()[..2], ["0: ffc0eb0c, 2", "16: 480fafc0ffcf75f8c3, 2"]);
}

#[test]
fn each_form_of_an_inline_cache_has_its_own_tag_and_call() {
    // The second jump is too long for one sample to have both ends verified.
    for call in [16, 3000] {
        let mut jit = Jit::new();
        let form = |jit: &mut Jit, tag: u8| {
            let jump = |from: usize, to: usize| (to as i32 - from as i32).swap_bytes();
            // cmp $tag,%edi; jmp call. There: call somewhere; jmp 0.
            jit.write(0, &format!("83ff0{tag} e9{:08x}", jump(8, call)));
            jit.write(call, &format!("e8111111{tag}{tag} e9{:08x}", jump(call + 10, 0)));
        };
        form(&mut jit, 1);
        jit.run_long(&[0, call]);
        form(&mut jit, 2);
        jit.protect(7);
        jit.run_long(&[call]);
        jit.run_long(&[0, call]);
        let loads = jit.loads();
        assert_eq!(loads.len(), 2, "{loads:?}");
        for (tag, load) in (1..).zip(&loads) {
            assert!(load.starts_with(&format!("0: 83ff0{tag}")), "{loads:?}");
            assert!(load.contains(&format!("e8111111{tag}{tag}")), "{loads:?}");
        }
    }
}

#[test]
fn a_tag_that_is_a_constant_changes_with_its_call() {
    let mut jit = Jit::new();
    // cmp 16,%edi; call somewhere; jmp 0
    jit.write(0, "3b3d0a000000 e811111111 ebf3 cccccc 11111111");
    jit.run_long(&[0]);
    jit.write(7, "22222222 ebf3 cccccc 22222222");
    jit.run_long(&[0]);
    assert_eq!(jit.loads(), ["0: 3b3d0a000000e822222222ebf300000022222222, 4, patched"]);
}

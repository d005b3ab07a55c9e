use super::{Saved, open, runs};
use crate::code::Content;
use crate::code::jit::Clock;
use crate::isa::{Flow, Instruction, Role};
use crate::model::Pid;

const NMETHOD: &str = "<nmethod compile_id='12' compile_kind='osr' compiler='c2' level='4' \
    entry='0x00007f0000001000' size='512' address='0x00007f0000000f00' insts_offset='256' \
    oops_offset='276' metadata_offset='-1342536024' method='a.B &lt;init&gt; ([Z)V' stamp='1.250'/>\n";

/// `push`, `nop`, `call` at 3, `dec`, `jne` at 0xb, a poll at 0xd, `ret` and padding.
pub const X86_HEX: &str = "[MachCode]
[Verified Entry Point]
  # {method} {0x00007f8a734005b8} &apos;&lt;init&gt;&apos; &apos;([Z)V&apos; in &apos;a/B&apos;
  0x00007f0000001000: ;   {static_call}
  0x00007f0000001000: 5566 90e8 

  0x00007f0000001004: ; ImmutableOopMap {}
                      ;*invokestatic g {reexecute=0 rethrow=0 return_oop=0}
                      ; - a.C$D::f@13 (line 17)
                      ; - a.B::&lt;init&gt;@2 (line 5)
  0x00007f0000001004: 0001 0000 | 48ff c875 

  0x00007f000000100c: ; ImmutableOopMap {}
                      ; - (reexecute) a.B::&lt;init&gt;@9 (line 6)
                      ;   {poll}
  0x00007f000000100c: f341 8502 | c3f4 f4f4 
[/MachCode]
";

pub const ARM64_TEXT: &str = "[Disassembly]
  0x00007f0000000ff8:   0x00000000   0x4000000000000000
 ;; B1: #\tout( B2 )
  0x00007f0000001000:   cbnz\tw11, 0x00007f0000001010 ;*aload_1
                                                    ; - a.B::f@1 (line 3)
  0x00007f0000001004:   b.ne\t0x00007f0000001000  // b.any
  0x00007f0000001008:   tbz w0, #0x1f, #0x7f0000001004
  0x00007f000000100c:   b    0x00007f0000001008
  0x00007f0000001010:   bl\t#-0x10
[/Disassembly]
";

pub fn log(processor: &str, tty: &str) -> String {
    format!(
        "<?xml version='1.0' encoding='UTF-8'?>\n<hotspot_log version='160 1' process='39' time_ms='5000'>\n\
         <info>\nOpenJDK 64-Bit Server VM (17) for linux-{processor} JRE (17)\n</info>\n<tty>\n{tty}</tty>\n"
    )
}

pub fn printed(listing: &str) -> String {
    format!(
        "{NMETHOD}<print_nmethod compile_id='12' compiler='c2' stamp='1.251'>\n{listing}</print_nmethod>\n"
    )
}

fn instructions(log: &Saved) -> Vec<Instruction> {
    match log.body(0).unwrap().content {
        Content::Instructions(instructions) => instructions,
        Content::Bytes(_) => panic!("no text"),
    }
}

/// Each instruction's flow, and where in the method its target is.
fn edges(log: &Saved) -> Vec<(Flow, Option<u64>)> {
    let start = log.loads()[0].address.0;
    instructions(log).iter().map(|it| (it.flow, it.target.map(|target| target.0 - start))).collect()
}

fn comments(log: &Saved) -> Vec<String> {
    log.body(0)
        .unwrap()
        .comments
        .iter()
        .map(|(offset, text)| format!("{:x} {text}", offset.0))
        .collect()
}

#[test]
fn a_method_has_its_name_range_time_and_compiler() {
    let clean = log("amd64", &printed(X86_HEX));
    let resaved = format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n").replace("1.250", "1,250"));
    for text in [clean, resaved] {
        let log = open(text);
        assert_eq!(log.listed(), ["7f0000001000 14 a.B.<init>(boolean[])"]);
        assert_eq!(
            (log.pid, log.clock),
            (Some(Pid(39)), Clock::Since { wall_clock: 5_000_000_000 })
        );
        assert_eq!((log.loads()[0].time, &*log.complaints()), (1_250_000_000, ""));
        assert_eq!(log.body(0).unwrap().compiler.unwrap(), "C2 · tier 4 · OSR · compile 12");
        assert_eq!(log.bytes(0)[..6], [0x55, 0x66, 0x90, 0xe8, 0, 1]);
    }
}

#[test]
fn comments_in_a_hex_listing_go_to_their_instructions() {
    let log = open(log("amd64", &printed(X86_HEX)));
    let expected = [
        "0 [Verified Entry Point]",
        "0 {method} {0x00007f8a734005b8} '<init>' '([Z)V' in 'a/B'",
        "3 {static_call}",
        "3 ImmutableOopMap {}",
        "3 *invokestatic g",
        "3 - a.C$D::f@13 (line 17)",
        "3 - a.B::<init>@2 (line 5)",
        "b ImmutableOopMap {}",
        "b - (reexecute) a.B::<init>@9 (line 6)",
        "d {poll}",
    ];
    assert_eq!(comments(&log), expected);
    assert_eq!(runs(&log.lines(0)), ["3-8 a/C.java:17 a/B.java:5", "b-d a/B.java:6"]);
}

#[test]
fn aarch64_bytes_are_in_the_order_of_memory() {
    let listing = "[MachCode]
        0x00007f0000001000: 1f20 03d5 | 0004 00f1
        0x00007f0000001008: ;*ifne
                            ; - A::f@4 (line 8)
        0x00007f0000001008: c1ff ff54 | c003 5fd6
        [/MachCode]\n";
    let log = open(log("aarch64", &printed(listing)));
    assert_eq!(log.body(0).unwrap().machine.number, 183);
    let words: Vec<_> =
        log.bytes(0).as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    assert_eq!(words, [0xd503_201f, 0xf100_0400, 0x54ff_ffc1, 0xd65f_03c0, 0]);
    // This is not a safepoint, so the JVM has recorded every bytecode, and the line applies
    // backwards.
    assert_eq!(runs(&log.lines(0)), ["0-c A.java:8"]);
}

#[test]
fn every_edge_is_found_in_aarch64_text() {
    let log = open(log("aarch64", &printed(ARM64_TEXT)));
    let branch = Flow::Branch;
    let jump = Flow::Jump;
    let call = Flow::Call;
    let expected = [(branch, 0x10), (branch, 0), (branch, 4), (jump, 8), (call, 0)];
    assert_eq!(edges(&log), expected.map(|(flow, target)| (flow, Some(target))));
    assert_eq!(instructions(&log)[0].text.as_str(), "cbnz w11, 7f0000001010");
    assert_eq!(comments(&log), ["0 B1: # out( B2 )", "0 *aload_1", "0 - a.B::f@1 (line 3)"]);
}

#[test]
fn every_edge_is_found_in_x86_text() {
    let listing = "Decoding compiled method 0x00007f0000000f00:
        0x00007f0000001000: lock addl $0x0,-0x40(%r10)
        0x00007f0000001006: jne    0x00007f0000001000  ;*goto
        0x00007f0000001008: jmpq   *0x10(%rip)        # 0x00007f000000101e
        0x00007f000000100e: callq  0x00007f0000002000 &lt;Stub::copy(a, b)&gt;
        0x00007f0000001011: jmp\t-0xd
        0x00007f0000001013: retq\n";
    let log = open(log("amd64", &printed(listing)));
    let flows = [Flow::Next, Flow::Branch, Flow::Jump, Flow::Call, Flow::Jump, Flow::Return];
    let targets = [None, Some(0), None, Some(0x1000), Some(6), None];
    assert_eq!(edges(&log), flows.into_iter().zip(targets).collect::<Vec<_>>());
    let instructions = instructions(&log);
    assert_eq!(instructions.iter().map(|it| it.size).collect::<Vec<_>>(), [6, 2, 6, 3, 2, 1]);
    assert_eq!(instructions[0].text.pieces().next(), Some((Role::Mnemonic, "lock addl")));
    assert!(
        instructions[0].text.pieces().any(|piece| matches!(piece, (Role::Register(_), "%r10")))
    );
    assert!(instructions[2].reference.is_some());
}

#[test]
fn a_cut_off_log_keeps_its_whole_methods() {
    let whole = log("amd64", &(printed(X86_HEX) + &printed(X86_HEX).replace("1.25", "9.25")));
    let log = open(&whole[..whole.rfind("f341").unwrap()]);
    let times: Vec<_> = log.loads().iter().map(|load| load.time).collect();
    assert_eq!(times, [1_250_000_000, 9_250_000_000]);
    assert_eq!((log.has_code(0), log.has_code(1)), (true, false));
    assert_eq!(log.complaints(), "file is cut off; methods read before that: 2");
}

#[test]
fn a_method_that_was_not_printed_keeps_its_name() {
    let why = open(log("amd64", NMETHOD)).body(0).unwrap_err();
    assert!(
        why.cause.contains("a.B.<init>(boolean[])")
            && why.remedy.unwrap().contains("PrintAssembly")
    );
}

#[test]
fn listings_without_an_nmethod_are_named_by_their_headings() {
    let stub = "iload  21 iload  [0x0000000000000100, 0x0000000000000102]  2 bytes\n\
        [MachCode]\n 0x0000000000000100: 90c3\n[/MachCode]\n";
    let ranges = "Compiled method (c2) 89 12 4 a.B::&lt;init&gt; (24 bytes)\n\
        main code [0x00007f0000001000,0x00007f0000001011] = 17\n\
        stub code [0x00007f0000001011,0x00007f0000001014] = 3\n";
    let method = printed(&format!("{ranges}{X86_HEX}"));
    for tty in [method.replace(NMETHOD, ""), method, format!("{ranges}{X86_HEX}{NMETHOD}")] {
        let log = open(log("amd64", &format!("{stub}{tty}")));
        assert_eq!(log.listed(), ["100 2 iload", "7f0000001000 14 a.B.<init>(boolean[])"]);
        assert_eq!((log.bytes(0), log.bytes(1).len()), (vec![0x90, 0xc3], 0x14));
        assert!(log.body(1).unwrap().compiler.unwrap().ends_with("compile 12"));
    }
}

#[test]
fn a_log_that_was_overwritten_gives_no_code() {
    let text = log("amd64", &printed(X86_HEX));
    let log = open(&text);
    std::fs::write(&log.path, text.replace("48ff", "f9f9")).unwrap();
    assert!(log.body(0).unwrap_err().cause.ends_with("has changed since it was opened"));
    assert!(log.lines(0).runs.is_empty());
}

/// A call at 3 in an inlined method, and traps at 0xd and 0x17 for one bytecode.
const CALL_AND_TRAPS: &str = "[MachCode]
  0x00007f0000001000: ;   {virtual_call}
  0x00007f0000001000: 5566 90e8
  0x00007f0000001004: ; ImmutableOopMap {}
                      ; - a.C::f@13 (line 17)
                      ; - a.B::&lt;init&gt;@2 (line 5)
  0x00007f0000001004: 0001 0000 | bee4 ffff
  0x00007f000000100c: ;   {runtime_call UncommonTrapBlob}
  0x00007f000000100c: ffe8 0001
  0x00007f0000001010: ; ImmutableOopMap {}
                      ; - (reexecute) a.B::&lt;init&gt;@9 (line 6)
  0x00007f0000001010: 0000 bef6
  0x00007f0000001014: ;   {runtime_call UncommonTrapBlob}
  0x00007f0000001014: ffff ffe8
  0x00007f0000001018: ; ImmutableOopMap {}
                      ; - (reexecute) a.B::&lt;init&gt;@9 (line 6)
  0x00007f0000001018: 0000 0000
[/MachCode]
";

const DIARY: &str = "<compilation_log thread='1'>\n<task compile_id='12'>
<klass id='1' name='a.B'/>\n<klass id='2' name='a.C'/>
<method id='3' holder='1' name='&lt;init&gt;'/>\n<method id='4' holder='2' name='f'/>
<parse method='3'>\n<bc bci='2'/>\n<call method='4' count='9'/>\n<parse method='4'>\n<bc bci='13'/>
<call method='4' count='200' virtual='1' receiver='2' receiver_count='50'/>
<inline_fail reason='virtual call'/>\n</parse>\n<bc bci='9'/>
<uncommon_trap bci='9' reason='null_check'/>\n<uncommon_trap bci='9' reason='range_check'/>
</parse>\n</task>\n";

#[test]
fn calls_and_traps_say_why_they_are_there() {
    const TRAP: &str = "<uncommon_trap reason='range_check' compile_id='12' stamp='2.000'>
        <jvms bci='9' method='a.B &lt;init&gt; ([Z)V'/>\n</uncommon_trap>\n";
    const BROKEN: &str = "<dependency_failed type='unique_concrete_method' ctxk='a.C' witness='a.D' stamp='2.000'/>\n";
    const END: &str = "<make_not_entrant compile_id='12' compiler='c2' stamp='2.001'/>\n";
    let reasons = |events: &[&str], diary| {
        let tty = printed(CALL_AND_TRAPS).replace("oops_offset='276'", "oops_offset='284'");
        let mut all = comments(&open(log("amd64", &(tty + &events.concat())) + diary));
        all.retain(|comment| comment.contains(": "));
        all
    };
    let expected = [
        "0 deoptimised after 2.001 s: uncommon trap range_check in a.B::<init>@9",
        "3 not inlined: virtual call (a.C 25%)",
        "d uncommon trap: range_check, taken 2 times",
        "17 uncommon trap: null_check",
    ];
    assert_eq!(reasons(&[TRAP, TRAP, END], DIARY), expected);
    let expected = [
        "0 deoptimised after 2.001 s: a.D broke the assumption unique_concrete_method of a.C",
        "d uncommon trap: range_check",
        "17 uncommon trap: null_check",
    ];
    assert_eq!(reasons(&[BROKEN, END], ""), expected);
}

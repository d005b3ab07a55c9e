//! llvm-mca's figures, and the messages when there are none.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{self, Dump, Event, Folder, Sample};
use crate::{CODE, items, jit, json, named, run, sampled, sampled_by, table};

fn real_path() -> OsString {
    std::env::var_os("PATH").unwrap()
}

/// The warnings of `loops --model` when `llvm-mc` and `llvm-mca` are these shell scripts.
fn warnings_with(mc: &str, mca: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (name, script) in [("llvm-mc-17", mc), ("llvm-mca-17", mca)] {
        let path = folder.path().join(name);
        std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let (out, err) = run("loops --model --cpuid zen5", folder.path());
    assert!(out.contains("-  nested+0xc"), "{out}");
    err
}

const A_NOP_A_LINE: &str = "while read line; do echo nop; done";

#[test]
fn without_llvm_the_list_is_shown_and_says_what_to_install() {
    let answer = json("loops --model", "");
    assert!(items(&answer["loops"]).iter().all(|it| it["model"].is_null()));
    let message = "the model needs llvm-mca, which is not on PATH; install LLVM";
    assert!(answer["diagnostics"].to_string().contains(message));
    assert_eq!(run("loops --model", "").1.matches(message).count(), 1);
    assert!(run("annotate chase --model", "").0.contains("no model: the model needs llvm-mca"));
}

#[test]
fn a_core_without_a_model_is_named() {
    let warns = "echo \"'znver5' is not a recognized processor for this target\" >&2; echo nop";
    assert!(
        warnings_with(warns, warns).contains("llvm-mca 17 has no model of Zen 5; install a newer")
    );
    assert!(run("loops aarch64.o --model", "").1.contains("name one for the model with --cpuid"));
}

#[test]
fn a_tool_that_fails_is_quoted() {
    let said = warnings_with(A_NOP_A_LINE, "echo 'error: found an unsupported instruction.' >&2");
    assert!(
        said.contains("fails on a loop for Zen 5: found an unsupported instruction;"),
        "{said}"
    );
    assert!(warnings_with(A_NOP_A_LINE, "echo '{}'").contains("its report cannot be read"));
    assert!(warnings_with("echo nop", "").contains("it decodes the loop differently"));
}

/// Each instruction that is on the chain, as `OFFSET+CYCLES`.
fn chain(model: &Value) -> String {
    let links = items(&model["path"]).iter().filter(|step| !step["chain"].is_null());
    Vec::from_iter(links.map(|step| format!("{}+{}", step["offset"], step["chain"]))).join(" ")
}

#[test]
#[ignore = "needs llvm-mca"]
fn the_model_comes_near_the_measured_cycles() {
    let loops = &json("loops --model --cpuid zen3", real_path())["loops"];
    let bounds = [
        ("add_chain", "chain"),
        ("multiply_chain", "chain"),
        ("scalar_sum", "chain"),
        ("vector_sum", "chain"),
        ("multiplies_apart", "ports"),
    ];
    for (symbol, bound) in bounds {
        let known = table("bodies.tsv").into_iter().find(|row| row["symbol"] == symbol).unwrap();
        let model = &named(loops, symbol)["model"];
        let ratio = model["cycles"].as_f64().unwrap() / known["cycles"].parse::<f64>().unwrap();
        assert!((0.9..1.1).contains(&ratio) && model["bound"] == bound, "{symbol}: {model}");
    }
    // An add from memory has a latency of 10, but the running sum waits for only 3 of those cycles.
    assert_eq!(chain(&named(loops, "scalar_sum")["model"]), "4+3 8+3");
    assert_eq!(items(&named(loops, "atomics")["model"]["path"]).len(), 5);
    assert_eq!(named(loops, "atomics")["model"]["doubts"][0], "blind to the cost of atomics");
    assert!(named(loops, "calls")["model"].is_null());
    assert_eq!(named(loops, "calls")["partial_model"]["left_out"]["calls"], 1);
}

#[test]
#[ignore = "needs llvm-mca"]
fn a_loop_has_the_same_model_in_the_list_as_alone() {
    let loops = &json("loops --model --cpuid zen3", real_path())["loops"];
    for symbol in ["add_chain", "scalar_sum", "multiplies_apart"] {
        let alone = json(&format!("annotate {symbol} --model --cpuid zen3"), real_path());
        assert_eq!(named(loops, symbol)["model"], alone["functions"][0]["loops"][0]["model"]);
    }
}

#[test]
#[ignore = "needs llvm-mca"]
fn other_architectures_have_models() {
    for (file, core, sum) in [("aarch64.o", "neoverse-n1", "4+"), ("ppc64le.o", "power9", "8+")] {
        let answer =
            json(&format!("annotate -i {file} scalar_sum --model --cpuid {core}"), real_path());
        let model = &answer["functions"][0]["loops"][0]["model"];
        assert!(model["bound"] == "chain" && chain(model).starts_with(sum), "{model}");
    }
}

fn output(folder: &Folder, line: &str) -> String {
    let mut command = support::jittui(&folder.path(""));
    command.args(line.split(' ')).env("PATH", real_path());
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

fn modelled_for(core: &str, folder: &Folder) -> Value {
    let text = output(folder, &format!("loops --json --model --cpuid {core}"));
    serde_json::from_str::<Value>(&text).unwrap()["loops"][0].take()
}

/// `BODY; dec %edi; jne 0; ret`
fn repeated(body: &[u8]) -> Vec<u8> {
    [body, &[0xff, 0xcf, 0x75, 0xfc - body.len() as u8, 0xc3]].concat()
}

fn modelled(folder: &Folder) -> Value {
    modelled_for("zen3", folder)
}

#[test]
#[ignore = "needs llvm-mca"]
fn the_samples_choose_the_path_and_a_cold_call_is_left_out() {
    #[rustfmt::skip]
    let bytes = [
        0x74, 0x04,             //  0: je   6
        0x48, 0x0f, 0xaf, 0xc6, //  2: imul %rsi,%rax
        0x71, 0x02,             //  6: jno  a
        0xff, 0xd3,             //  8: call *%rbx
        0xff, 0xc9,             //  a: dec  %ecx
        0x75, 0xf2,             //  c: jne  0
        0xc3,                   //  e: ret
    ];
    let offsets = |samples| {
        let found = modelled(&sampled(&bytes, samples));
        let path = found["model"]["path"].as_array()?;
        Some(Vec::from_iter(path.iter().map(|step| step["offset"].as_u64().unwrap())))
    };
    assert_eq!(offsets(&[(0, 20), (2, 50), (0xa, 20)]), Some(vec![0, 2, 6, 0xa, 0xc]));
    assert_eq!(offsets(&[(0, 50), (2, 1), (0xa, 50)]), Some(vec![0, 6, 0xa, 0xc]));
    let with_call = modelled(&sampled(&bytes, &[(0, 20), (8, 20), (0xa, 20)]));
    assert!(with_call["model"].is_null());
    assert_eq!(with_call["partial_model"]["left_out"]["calls"], 1);
}

#[test]
#[ignore = "needs llvm-mca"]
fn a_chain_goes_through_moves_and_ends_at_a_zeroing() {
    let around = |middle: [u8; 3]| {
        // imul %rsi,%rax; mov %rax,%rdx; MIDDLE; dec %ecx; jne 0; ret
        let bytes = [
            &[0x48, 0x0f, 0xaf, 0xc6, 0x48, 0x89, 0xc2][..],
            &middle,
            &[0xff, 0xc9, 0x75, 0xf2, 0xc3],
        ];
        modelled(&sampled(&bytes.concat(), &[(0, 1)]))["model"].take()
    };
    let move_back = around([0x48, 0x89, 0xd0]);
    let zero = around([0x48, 0x31, 0xc0]);
    assert_eq!((chain(&move_back).as_str(), &move_back["bound"]), ("0+3 4+0 7+0", &"chain".into()));
    assert_eq!(zero["bound"], "ports");
}

#[test]
#[ignore = "needs llvm-mca"]
fn a_copy_keeps_its_value_when_its_source_is_overwritten() {
    let cycles_and_chain = |body: &[u8]| {
        let model = modelled(&sampled(&repeated(body), &[(0, 1)]))["model"].take();
        format!("{} {}", model["cycles"], model["bound"].as_str().unwrap())
    };
    #[rustfmt::skip]
    let recurrence = [
        0xc5, 0xf9, 0x28, 0xca, // vmovapd %xmm2,%xmm1
        0xc5, 0xfb, 0x10, 0x10, // vmovsd  (%rax),%xmm2
        0xc5, 0xeb, 0x58, 0xd1, // vaddsd  %xmm1,%xmm2,%xmm2
        0xc5, 0xfb, 0x59, 0xd2, // vmulsd  %xmm2,%xmm0,%xmm2
    ];
    assert_eq!(cycles_and_chain(&recurrence), "6.0 chain");
    #[rustfmt::skip]
    let two_interleaved_chains = [
        0x48, 0x89, 0xc3,       // mov  %rax,%rbx
        0x48, 0x6b, 0xc1, 0x03, // imul $3,%rcx,%rax
        0x48, 0x6b, 0xcb, 0x05, // imul $5,%rbx,%rcx
    ];
    assert_eq!(cycles_and_chain(&two_interleaved_chains), "3.0 chain");
}

#[test]
#[ignore = "needs llvm-mca"]
fn the_stack_pointer_carries_no_chain() {
    // push %rsi; push %rsi; call *%rbx; pop %rax; pop %rdx
    let found = modelled(&sampled(&repeated(&[0x56, 0x56, 0xff, 0xd3, 0x58, 0x5a]), &[(0, 1)]));
    assert_eq!(found["partial_model"]["chain_cycles"], 0.0);
}

#[test]
#[ignore = "needs llvm-mca"]
fn a_call_that_is_in_no_call_chain_is_not_taken_to_be_free() {
    let caller = CODE + 0x100;
    let mut dump = Dump::new(7);
    // Both functions have `call *%rbx`.
    dump.load(3, CODE, "f", &repeated(&[0xff, 0xd3])).load(3, caller, "g", &[0xff, 0xd3, 0xc3]);
    let mut perf = jit(&[Event::named("cycles")]);
    perf.sample(Sample::at(10, 7, CODE + 2).called_from(&[caller + 2]));
    let folder = Folder::with(perf.file()).and("jit-7.dump", dump.file());
    let row = output(&folder, "loops --stdio --quiet --model --cpuid zen3");
    assert!(row.contains(" ?0."), "{row}");
    let listing = output(&folder, "annotate f --stdio --model --cpuid zen3");
    assert!(listing.contains("leaves out 1 call (in no call chain"), "{listing}");
}

/// The likely causes of a loop of `body`, which has these samples.
fn causes(event: &'static str, body: &[u8], samples: &[(u64, usize)]) -> Vec<Value> {
    let found = modelled(&sampled_by(event, &repeated(body), samples));
    Vec::from_iter(items(&found["model"]["likely"]).iter().map(|it| it["cause"].clone()))
}

#[test]
#[ignore = "needs llvm-mca"]
fn small_piles_after_many_loads_are_misses_only_if_they_have_most_of_the_samples() {
    // Eight times: mov (%rsi,%rdi),%eax; add %eax,%edx; mov %eax,%ebx; xor %ebx,%ecx; and a nop
    let body = [0x8b, 0x04, 0x3e, 0x01, 0xc2, 0x89, 0xc3, 0x31, 0xd9, 0x90].repeat(8);
    let piles = |loads: u64, each: usize| {
        let elsewhere = (0..8).flat_map(|n| [5, 7, 9].map(|at| (10 * n + at, 10)));
        Vec::from_iter((0..loads).map(|n| (10 * n + 3, each)).chain(elsewhere))
    };
    assert!(causes("cycles", &body, &piles(4, 30)).is_empty());
    assert_eq!(causes("cycles", &body, &piles(8, 200)), ["memory"]);
    assert_eq!(causes("cycles", &body, &piles(1, 300)), ["memory"]);
    // A fifth of the samples, but only just.
    assert!(causes("cycles", &body, &piles(1, 62)).is_empty());
}

#[test]
#[ignore = "needs llvm-mca"]
fn the_samples_of_a_timer_lie_after_a_slow_load_even_if_perf_calls_it_precise() {
    // mov (%rsi,%rdi,4),%eax; imul $3,%eax,%eax; mov (%rdx,%rax,4),%eax; add %eax,%ecx
    let body = [0x8b, 0x04, 0xbe, 0x6b, 0xc0, 0x03, 0x8b, 0x04, 0x82, 0x01, 0xc1];
    assert!(causes("cpu-clock:ppp", &body, &[(6, 100)]).is_empty());
    assert_eq!(causes("cpu-clock:ppp", &body, &[(9, 100)]), ["memory"]);
}

#[test]
#[ignore = "needs llvm-mca"]
fn a_load_on_a_long_chain_may_hit_although_samples_follow_it() {
    // Four times imul %eax,%eax; then xor (%rsi,%rdi,4),%eax; and eight nops
    let body = [[0x0f, 0xaf, 0xc0].repeat(4), vec![0x33, 0x04, 0xbe], vec![0x90; 8]].concat();
    let samples = |after_load| [(3, 18), (6, 18), (9, 18), (12, 18), (15, after_load)];
    assert!(causes("cycles", &body, &samples(28)).is_empty());
    assert_eq!(causes("cycles", &body, &samples(900)), ["memory"]);
}

#[test]
#[ignore = "needs llvm-mca"]
fn a_chain_through_memory_counts_unless_the_core_may_rename_it() {
    #[rustfmt::skip]
    let bytes = [
        0x48, 0x8b, 0x07, // 0: mov  (%rdi),%rax
        0x48, 0x01, 0xf0, // 3: add  %rsi,%rax
        0x48, 0x89, 0x07, // 6: mov  %rax,(%rdi)
        0xff, 0xc9,       // 9: dec  %ecx
        0x75, 0xf3,       // b: jne  0
        0xc3,             // d: ret
    ];
    let folder = sampled(&bytes, &[(3, 100)]);
    let skylake = &modelled_for("skylake", &folder)["model"];
    assert_eq!((&skylake["bound"], &skylake["cycles"]), (&"chain".into(), &6.0.into()));
    assert_eq!(skylake["chain_through_memory"], serde_json::json!({ "store": 6, "load": 0 }));
    assert!(items(&skylake["likely"]).is_empty());
    let zen = &modelled(&folder)["model"];
    assert!(zen["cycles"].as_f64() < Some(3.0), "{zen}");
    assert_eq!(zen["doubts"][0], "assumes that reloading a stored integer takes no time");
}

#[test]
#[ignore = "needs llvm-mca"]
fn long_independent_chains_are_bound_by_neither() {
    // movsd (%rdi),%xmm0; then mulsd %xmm1,%xmm0 and addsd %xmm2,%xmm0 twelve times; dec %ecx; jne 0
    let horner = [0xf2, 0x0f, 0x59, 0xc1, 0xf2, 0x0f, 0x58, 0xc2].repeat(12);
    let bytes = [&[0xf2, 0x0f, 0x10, 0x07][..], &horner, &[0xff, 0xc9, 0x75, 0x98, 0xc3]].concat();
    assert_eq!(modelled(&sampled(&bytes, &[(0, 1)]))["model"]["bound"], "neither");
}

#[test]
#[ignore = "needs llvm-mca"]
fn a_core_that_llvm_lacks_gets_a_named_stand_in() {
    let (out, _) = run("annotate scalar_sum --model --cpuid AuthenticAMD,99,1,1", real_path());
    assert!(out.contains(" in place of newer AMD core"), "{out}");
}

/// The twins in pairs.tsv differ only in their data, so the cause of the slower one's time is known.
#[test]
#[ignore = "needs llvm-mca"]
fn the_samples_tell_a_slow_loop_from_its_twin_or_the_figure_is_in_doubt() {
    for row in table("pairs.tsv") {
        let hex = &row["code"];
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let bytes = Vec::from_iter((0..hex.len()).step_by(2).map(byte));
        let samples = row["samples by offset"].split(' ').filter_map(|it| it.split_once(':'));
        let samples = samples.map(|(at, count)| (at.parse().unwrap(), count.parse().unwrap()));
        let folder = sampled(&bytes, &Vec::from_iter(samples));
        let line = output(&folder, "loops --stdio --quiet --model --cpuid zen3");
        let cells = Vec::from_iter(line.split_whitespace().take_while(|it| !it.starts_with("f+")));
        let [.., figure, limit] = cells[..] else { panic!("{line}") };
        let found = match &figure[..1] {
            "?" => "?".into(),
            ">" => format!(">{limit}"),
            _ => "model".to_owned(),
        };
        assert_eq!(found, row["expected"], "{}: {line}", row["function"]);
    }
}

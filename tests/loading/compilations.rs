//! What the logs of V8 and LuaJIT add to the code in a jitdump.

use serde_json::{Value, json};

use crate::support::{Dump, Folder, Perf};
use crate::{HEAP, PID, started, with_app};

/// It has two compilations of `area` at one address, 400 µs apart. The first has inlined `sq`.
const V8_LOG: &str = include_str!("../fuzz/seeds/v8.log");
const LUAJIT_LOG: &str = include_str!("../fuzz/seeds/luajit.log");
const AREA: &str = "JS:*area /opt/demo/s.js:4:14";
/// `nop` four times, `cmp %eax,%ebx`, `jne` to the call, `ret`, the call of the deoptimiser, padding.
const CODE: [u8; 16] = *b"\x90\x90\x90\x90\x39\xc3\x75\x01\xc3\xe8\x00\x10\x00\x00\x90\x90";

fn without_log() -> Folder {
    let mut perf = started(Perf::default());
    perf.mmap(4, PID, 0x1000, 0x1000, "/opt/demo/gone/jit-4242.dump");
    perf.hit(1_100_000, PID, HEAP + 4).hit(1_500_000, PID, HEAP).hit(1_600_000, PID, HEAP);
    let mut dump = Dump::new(PID);
    dump.load(1_000_000, HEAP, AREA, &CODE).load(1_400_000, HEAP, AREA, &CODE);
    with_app(perf.file()).and("jit-4242.dump", dump.file())
}

fn compilations(folder: &Folder) -> Value {
    folder.json(&["compilations"])
}

#[test]
fn a_deoptimisation_belongs_to_the_code_of_its_time_and_names_its_guard() {
    let json = compilations(&without_log().and("v8-4242.log", V8_LOG));
    let [first, second] = [0, 1].map(|index| &json["functions"][0]["compilations"][index]);
    assert_eq!([&first["samples"], &second["samples"]], [1, 2]);
    assert_eq!(second["deopts"], json!([]));
    let deopt = &first["deopts"][0];
    assert_eq!(deopt["reason"], "wrong map");
    assert_eq!(deopt["source"], json!({ "file": "/opt/demo/s.js", "line": 2 }));
    assert_eq!(deopt["offset"], 6);
    assert!((deopt["time"].as_f64().unwrap() - 0.0001).abs() < 1e-9, "{deopt}");
}

#[test]
fn the_guard_that_fired_says_why_in_the_annotation() {
    let text = without_log().and("v8-4242.log", V8_LOG).text(&["annotate", "--all"]);
    let fired = Vec::from_iter(text.lines().filter(|line| line.contains("wrong map")));
    assert!(matches!(fired[..], [line] if line.contains("jne")), "{text}");
}

#[test]
fn without_a_log_the_compilations_are_listed_and_the_flag_is_named() {
    let json = compilations(&without_log());
    assert_eq!(json["functions"][0]["compilations"].as_array().unwrap().len(), 2);
    assert_eq!(json["time"][0]["samples"], 3);
    assert!(json["diagnostics"].to_string().contains("--jit-log"));
}

#[test]
fn a_log_that_is_cut_keeps_its_whole_lines() {
    for (end, deopts) in [("wrong map\n", 0), ("pc 0x7f", 1)] {
        let cut = &V8_LOG[..V8_LOG.find(end).unwrap() + 3];
        let json = compilations(&without_log().and("v8-4242.log", cut));
        let found = json["functions"][0]["compilations"][0]["deopts"].as_array().unwrap();
        assert_eq!(found.len(), deopts);
    }
}

#[test]
fn an_archive_has_the_log_without_the_text_of_scripts() {
    let folder = without_log().and("v8-4242.log", V8_LOG);
    for flags in [&[][..], &["--small"]] {
        folder.text(&[&["archive", "-o", "packed.tar.zst"], flags].concat());
        let packed = folder.json(&["compilations", "packed.tar.zst"]);
        assert_eq!(packed["functions"], compilations(&folder)["functions"]);
        let path = folder.path("packed.tar.zst");
        let tar = zstd::decode_all(std::fs::File::open(&path).unwrap()).unwrap();
        assert!(!String::from_utf8_lossy(&tar).contains("a secret"));
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn equal_aborts_of_traces_are_counted() {
    let json = compilations(&without_log().and("luajit-4242.log", LUAJIT_LOG));
    let failure = json!({
        "reason": "NYI: bytecode FNEW",
        "function": "trace from w.lua:3",
        "source": { "file": "w.lua", "line": 5 },
        "count": 2,
    });
    assert_eq!(json["failures"], json!([failure]));
}

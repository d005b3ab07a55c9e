//! Record, edit, rebuild, record, compare.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{changes, edits};

/// Records two builds of `source` in one folder, with no build-id cache to fall back on, and
/// returns what `jittui diff` says with each of `flags`.
fn compare_builds(source: &str, edit: [&str; 2], flags: [&str; 2]) -> [Value; 2] {
    let folder = tempfile::tempdir().unwrap();
    let run = |program: &str, line: &str| {
        let mut command = Command::new(program);
        command.current_dir(&folder).env("HOME", folder.path()).args(line.split_whitespace());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    let jittui = env!("CARGO_BIN_EXE_jittui");
    let text = fs::read_to_string(format!("tests/data/comparisons/src/{source}")).unwrap();
    fs::copy("tests/data/comparisons/src/jitdump.h", folder.path().join("jitdump.h")).unwrap();
    assert!(text.contains(edit[0]));
    for text in [text.clone(), text.replace(edit[0], edit[1])] {
        fs::write(folder.path().join("app.c"), text).unwrap();
        run("cc", "-O2 -fno-tree-vectorize -o app app.c");
        run(jittui, "record -e cpu-clock:u --no-buildid-cache -- ./app");
    }
    flags
        .map(|flags| serde_json::from_slice(&run(jittui, &format!("diff --json {flags}"))).unwrap())
}

#[test]
#[ignore = "needs perf"]
fn the_earlier_run_keeps_its_binary() {
    let [list, pairs] =
        compare_builds("stages.c", ["((x) & (size - 1))", "((x) % size)"], ["", "-s checksum"]);
    assert!(changes(&list).contains(&"checksum > checksum: more, changed".into()), "{list}");
    assert!(edits(&pairs["functions"][0]).iter().any(|edit| edit.contains("div")), "{pairs}");
}

#[test]
#[ignore = "needs perf, and x86-64 with AVX2"]
fn the_earlier_run_keeps_its_generated_code() {
    let [list, pairs] =
        compare_builds("blend.c", ["changed = argc > 1", "changed = 1"], ["", "-s c905c4a1"]);
    assert!(
        changes(&list).iter().any(|row| row.starts_with("skvm-jit-5032c351 > skvm-jit-0640f91d")),
        "{list}"
    );
    assert_eq!(edits(&pairs["functions"][0]), ["added vsqrtps"; 8]);
}

//! Real JITs, recorded with no flags of their own.

use std::fs;
use std::process::Command;

use super::{Folder, stderr, succeeded};

#[test]
#[ignore = "needs perf, g++ and libxbyak-dev"]
#[cfg(target_arch = "x86_64")]
fn xbyak_kernels_are_annotated_after_the_process_has_gone() {
    let folder = Folder::new();
    folder.compile("g++ -O1", "tests/data/recordings/x86-xbyak/src/kernels.cpp");
    folder.record("-- ./jit");
    folder.assert_has_loop("collatz_steps");
    let annotation = folder.json("annotate -s collatz_steps --cpuid zen4");
    assert_eq!(annotation["functions"][0]["instructions"][1]["fusion"], "yes");
}

#[test]
#[ignore = "needs perf and a JDK, 17 or later"]
fn java_is_annotated_with_the_jvms_comments() {
    let folder = Folder::new();
    let source = "class Churn {\n static int churn(int n) {\n  int h = 1;\n  for (int i = 0; i < n; i++) h = h * h + i;\n  return h;\n }\n\
        public static void main(String[] a) { int s = 0; for (int i = 0; i < 300; i++) s |= churn(1000000); System.out.print(s != 0); }\n}\n";
    fs::write(folder.path("Churn.java"), source).unwrap();
    succeeded(Command::new("javac").arg(folder.path("Churn.java")).output().unwrap());
    assert_eq!(
        folder
            .record(
                "--jit-log java -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Churn::churn Churn"
            )
            .stdout,
        b"true"
    );
    let rows = folder.jit_rows();
    let names: Vec<_> =
        rows.iter().map(|row| &row.0).filter(|name| name.contains("churn")).collect();
    assert_eq!(names, ["Churn.churn(int)"]);
    folder.assert_has_loop("Churn.churn");
    assert!(folder.text("Churn.churn").contains("Churn::churn@"));
    succeeded(folder.jittui("archive -o profile.tar.zst").output().unwrap());
    let diagnostics = folder.json("report -i profile.tar.zst")["diagnostics"].to_string();
    assert!(diagnostics.contains("recorded with `--jit-log`"), "{diagnostics}");
}

const CHURN: &str =
    "function churn(h) { for (let i = 0; i < 1e6; i++) h = (h * 31 + i) | 0; return h }
    for (let i = 0; i < 200; i++) [i].map(churn)";

#[test]
#[ignore = "needs perf and node"]
fn the_workers_and_children_of_node_have_their_names() {
    for start in [
        "new (require('worker_threads').Worker)('../churn.js', {execArgv: process.execArgv})",
        "require('child_process').fork('../churn.js')",
        "require('child_process').execSync('node ../churn.js')",
    ] {
        // This folder's name has the characters that separate the paths in `PATH` and `LD_PRELOAD`.
        let folder = Folder(tempfile::Builder::new().prefix("a b:c,").tempdir().unwrap());
        fs::create_dir(folder.path("app")).unwrap();
        fs::write(folder.path("churn.js"), CHURN).unwrap();
        fs::write(folder.path("app/start.js"), start).unwrap();
        succeeded(folder.recorder("sh -c").arg("cd app; node start.js; true").output().unwrap());
        assert!(folder.jit_rows().iter().any(|(name, _)| name.contains("churn.js")), "{start}");
        assert_eq!(fs::read_dir(folder.path("app")).unwrap().count(), 1);
    }
}

#[test]
#[ignore = "needs perf and node"]
fn node_behind_a_shim_that_searches_the_path_has_its_names() {
    let folder = Folder::new();
    fs::create_dir(folder.path("shims")).unwrap();
    let shim = r#"printf '#!/bin/sh\nexec "$(PATH=$(echo "$PATH" | sed s,/shims,/none,); command -v node)" "$@"' \
        > shims/node; chmod +x shims/node"#;
    succeeded(Command::new("sh").args(["-c", shim]).current_dir(folder.path("")).output().unwrap());
    fs::write(folder.path("churn.js"), CHURN).unwrap();
    let path = format!("{}:{}", folder.path("shims").display(), std::env::var("PATH").unwrap());
    succeeded(folder.recorder("node churn.js").env("PATH", path).output().unwrap());
    folder.assert_has_loop("*churn");
}

#[test]
#[ignore = "needs perf and node"]
fn node_keeps_the_log_that_the_user_asks_for() {
    let folder = Folder::new();
    folder.record("node --prof -e 0");
    assert!(folder.files().iter().any(|name| name.ends_with("-v8.log")));
}

#[test]
#[ignore = "needs perf and a JDK, 17 or later"]
fn a_jvm_that_cannot_start_says_why() {
    for flags in ["", "--jit-log"] {
        let output =
            Folder::new().recorder(&format!("{flags} java -Xms64m -Xmx32m Main")).output().unwrap();
        let printed = stderr(&output) + str::from_utf8(&output.stdout).unwrap();
        assert!(printed.contains("Initial heap size set to a larger value"), "{printed}");
    }
}

#[test]
#[ignore = "needs perf and node"]
fn node_has_its_names_though_the_scripts_arguments_look_like_flags_of_v8() {
    let folder = Folder::new();
    fs::write(folder.path("churn.js"), CHURN).unwrap();
    folder.record("node --expose-gc churn.js --log-level=3");
    folder.assert_has_loop("*churn");
}

#[test]
#[ignore = "needs perf, node, and user namespaces"]
fn node_runs_in_a_sandbox_without_proc() {
    let folder = Folder::new();
    let script = "mount -t tmpfs none /proc; node -p 6*7";
    let output = succeeded(folder.recorder("unshare -rm sh -c").arg(script).output().unwrap());
    assert_eq!(output.stdout, b"42\n");
}

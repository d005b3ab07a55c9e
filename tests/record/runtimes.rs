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
#[ignore = "needs perf and node"]
fn node_is_annotated_with_its_source() {
    let folder = Folder::new();
    let script = "function churn(n) {\n let h = 1;\n for (let i = 0; i < n; i++) h = (h * 31 + i) | 0;\n return h;\n}\n\
        let sum = 0;\nfor (let i = 0; i < 200; i++) sum += [1e6].map(churn)[0];\n";
    fs::write(folder.path("churn.js"), script).unwrap();
    let output = folder.record("-- node churn.js");
    assert!(stderr(&output).contains("--perf-prof") && output.stdout.is_empty(), "{output:?}");
    let instructions = folder.assert_has_loop("*churn");
    let hottest = instructions.iter().max_by_key(|it| it["samples"].as_u64()).unwrap();
    assert_eq!(hottest["source"]["line"], 3);
    assert!(!folder.files().iter().any(|name| name.ends_with(".log")));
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
                "-- java -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Churn::churn Churn"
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
}

#[test]
#[ignore = "needs perf and Erlang, 25 or later"]
fn erlang_is_annotated() {
    let folder = Folder::new();
    let script = "-module(churn).\n-mode(compile).\n\
        churn(0) -> 0;\nchurn(N) -> churn(N - 1).\nmain(_) -> churn(100000000).\n";
    fs::write(folder.path("churn.erl"), script).unwrap();
    folder.record("-- escript churn.erl");
    assert!(folder.sampled_instructions(":churn/1").iter().any(|it| it["flow"] == "return"));
}

#[test]
#[ignore = "needs perf and PHP 8 with opcache"]
fn php_is_annotated() {
    let folder = Folder::new();
    let script = "<?php function churn($n) { while ($n > 0) $n--; } churn(300000000);";
    fs::write(folder.path("churn.php"), script).unwrap();
    let jit = "-d opcache.enable_cli=1 -d opcache.jit=tracing -d opcache.jit_buffer_size=16M";
    // Otherwise a file that is so new is not compiled.
    folder.record(&format!("-- php {jit} -d opcache.file_update_protection=0 churn.php"));
    folder.assert_has_loop("$churn$");
}

#[test]
#[ignore = "needs perf and node"]
fn node_behind_a_script_has_its_names_and_leaves_nothing_where_it_ran() {
    let folder = Folder::new();
    fs::create_dir(folder.path("app")).unwrap();
    let script = "function churn(h) { for (let i = 0; i < 1e6; i++) h = (h * 31 + i) | 0; return h }\n\
        for (let i = 0; i < 200; i++) [i].map(churn)";
    fs::write(folder.path("churn.js"), script).unwrap();
    succeeded(folder.recorder("sh -c").arg("cd app; node ../churn.js; true").output().unwrap());
    assert!(folder.jit_rows().iter().any(|(name, _)| name.contains("churn.js")));
    assert_eq!(fs::read_dir(folder.path("app")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs perf and a JDK, 17 or later"]
fn a_jvm_that_cannot_start_says_why() {
    let output = Folder::new().recorder("java -Xms64m -Xmx32m Main").output().unwrap();
    assert!(stderr(&output).contains("Initial heap size set to a larger value"), "{output:?}");
}

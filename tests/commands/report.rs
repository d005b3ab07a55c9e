//! The symbol list as text, and what all commands share.

use std::io::Read;
use std::process::{Command, Stdio};

use crate::support::{Dump, Folder, Perf};
use crate::{command, items, json, run, snapshot, squeezed, text};

#[test]
fn the_list_and_its_call_paths() {
    snapshot("report", &text("ppc64-user", "report --percent-limit 1"));
    snapshot("report-callers", &text("ppc64-user", "report -g --percent-limit 10"));
}

#[test]
fn folded_stacks_add_up_to_the_event() {
    let counts = text("x86-native", "report --folded");
    let counts = counts.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>());
    let total: u64 = counts.map(Result::unwrap).sum();
    assert_eq!(json("x86-native", "report")["events"][0]["samples"], total);
}

#[test]
fn events_are_listed_apart_unless_one_is_chosen() {
    let names = |flags| -> Vec<_> {
        let report = json("x86-native-two-events", flags);
        items(&report["events"]).iter().map(|event| event["name"].to_string()).collect()
    };
    assert_eq!(names("report"), [r#""cpu-clock""#, r#""page-faults""#]);
    assert_eq!(names("report --event page-faults"), [r#""page-faults""#]);
    let (status, _, err) = run("x86-native-two-events", "report --event cycles");
    assert!(status == 1 && err.contains("choose from cpu-clock, page-faults"), "{err}");
}

#[test]
fn perfs_everyday_commands_are_understood() {
    for line in [
        "report --stdio --no-children -g none -n -f",
        "report -i perf.data --stdio --children --sort comm,dso,sym --percent-limit 1",
        "report --stdio -g graph,0.5,caller --show-total-period",
        "report --header --stdio -s overhead,symbol",
        "report -G -v --no-inline --no-group --stdio-color never -I --header",
        "report --comm app --dso libhash.so --no-child",
        "perf.data --stdio",
        "annotate --stdio2 -s hash_bytes -M intel --asm-raw --percent-type global-hits",
        "annotate --stdio -d libhash.so --no-source -n -q --skip-missing --no-asm-raw",
    ] {
        assert!(text("x86-native", line).contains("hash_bytes"), "{line}");
    }
}

#[test]
fn bad_usage_exits_with_2() {
    for line in ["--time soon", "--sort colour", "--percent-limit 200", "annotate --cpuid z80"] {
        assert_eq!(run("x86-skvm", line).0, 2, "{line}");
    }
}

#[test]
fn a_recording_without_call_chains_names_the_flag_that_adds_them() {
    assert!(run("x86-skvm", "report --children").2.contains("perf record -g"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut command =
        command("x86-native", "annotate --all -q --json -i symfs/opt/demo/native/app");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn control_characters_in_a_name_reach_no_terminal() {
    let name = "evil\x1b]0;title\x07\u{9b}2J;\nx";
    let mut perf = Perf::default();
    let mut dump = Dump::new(7);
    perf.exec(1, 7, "a\x1b[2Jb").mmap(2, 7, 0x1000, 0x1000, "//anon").hit(9, 7, 0x1000);
    let folder =
        Folder::with(perf.file()).and("jit-7.dump", dump.load(3, 0x1000, name, &[0xc3]).file());
    for line in ["report --sort comm,sym", "report --folded", "annotate", "annotate --hot-regions"]
    {
        let out = folder.text(&line.split(' ').collect::<Vec<_>>());
        assert!(out.contains("evil"), "{out}");
        assert!(!out.contains(|c: char| c.is_control() && c != '\n'), "{out:?}");
    }
    let raw = folder.text(&["report", "--json"]);
    assert!(!raw.trim_end().contains(char::is_control), "{raw:?}");
    assert_eq!(folder.report(&[]).0["events"][0]["symbols"][0]["symbol"], name);
}

#[test]
fn each_demo_has_code_to_show() {
    for (demo, expected) in [
        ("x86", "checksum"),
        ("arm64", "[jit]"),
        ("ppc64", "libmix.so"),
        ("loops", "a stored run of llvm-mca 19"),
        ("diff", "skvm-jit-"),
    ] {
        let output = Folder::default().run(&["demo", demo]);
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{demo}");
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{demo}");
    }
}

#[test]
fn the_manual_and_the_completions_know_every_flag() {
    for line in ["completions bash", "completions zsh", "completions fish"] {
        let out = text("x86-skvm", line).replace('\\', "");
        assert!(out.contains("hot-regions") && out.contains("symfs"), "{line}");
    }
    let folder = Folder::default();
    folder.text(&["man", "pages"]);
    let page = std::fs::read_to_string(folder.path("pages/jittui-annotate.1")).unwrap();
    assert!(page.contains(r"hot\-regions") && folder.text(&["man"]).contains("symfs"));
}

#[test]
fn a_mistake_in_the_preferences_names_its_line_and_stops_nothing() {
    let home = Folder::default().and("jittui/config.toml", "syntax = 'intel'\ntheme = 'pink'\n");
    let mut command = command("x86-skvm", "annotate");
    let output = command.env("XDG_CONFIG_HOME", home.path("")).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("config.toml:2: "));
    let rows = squeezed(&String::from_utf8_lossy(&output.stdout));
    assert!(rows.iter().any(|row| row.contains("cmp rdi,0x7")), "{rows:#?}");
}

#[test]
#[ignore = "needs perf, and the right to sample the kernel"]
fn a_pipe_from_this_boot_has_the_kernels_names_and_its_vdso() {
    let clock = "#include <time.h>\nint main() { struct timespec t; for (int i = 0; i < 5e6; i++) clock_gettime(1, &t); }";
    let folder = Folder::default().and("clock.c", clock);
    let script = "perf record -e cpu-clock -o - -- sh -c 'cc clock.c && ./a.out' > perf.data";
    let recorded = Command::new("sh").args(["-c", script]).current_dir(folder.path("")).output();
    let mut report = crate::support::jittui(&folder.path(""));
    let report = report.env_remove("JITTUI_TEST_VISIBLE").args(["report", "--json"]).output();
    let rows =
        crate::support::Report(serde_json::from_slice(&report.unwrap().stdout).unwrap()).rows();
    for object in ["[kernel]", "[vdso]"] {
        let is_named = |row: &String| row.starts_with(object) && !row.contains("[unknown]");
        assert!(rows.iter().any(is_named), "{rows:?} {recorded:?}");
    }
}

#[test]
fn chains_that_end_for_one_cause_have_one_warning() {
    let said = text("x86-native-pipe", "report --diagnostics");
    assert_eq!(said.matches("end early in code that keeps no frame pointer").count(), 1, "{said}");
}

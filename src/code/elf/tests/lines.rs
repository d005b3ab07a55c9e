//! Source lines and inlined functions.

use std::time::{Duration, SystemTime};

use super::*;

const HIDDEN: [&str; 3] =
    ["0 lines.h:2 lines.c:4 lines.c:7", "3 lines.c:4 lines.c:7", "6 lines.c:8"];

fn inlined_in(elf: &Elf, name: &str) -> Vec<String> {
    let function = named(elf, name);
    let stacks = function.addresses().map(|at| elf.inlined_at(LinkAddress(at)).join(" > "));
    let mut stacks = Vec::from_iter(stacks.filter(|stack| !stack.is_empty()));
    stacks.dedup();
    stacks
}

#[test]
fn lines_are_the_same_wherever_the_dwarf_is_kept() {
    let check = |elf: &Elf, what: &str| {
        let hidden = named(elf, "hidden");
        let lines = elf.lines(hidden);
        assert_eq!(
            (describe(&lines), lines.problem),
            (HIDDEN.map(String::from).into(), None),
            "{what}"
        );
        assert_eq!(inlined_in(elf, "hidden"), ["twice_square > square", "twice_square"], "{what}");
        assert_eq!(bytes_of(elf.body(hidden).unwrap()).last(), Some(&0xc3));
    };
    for (binary, beside) in [
        ("lines-zstd.so", &[][..]),
        ("lines-zdebug.so", &[]),
        ("lines-stripped.so", &["lines.dbg"]),
        ("lines-partial.so", &["lines.dbg"]),
        ("lines-dwz.so", &["lines-dwz.shared"]),
        ("lines-strings.so", &["lines-strings.shared"]),
        ("lines-sup.so", &["lines.sup"]),
        ("split4.so", &["split4-lines.dwo"]),
        ("split5.so", &["split5-lines.dwo"]),
    ] {
        check(&found(binary, beside).0, binary);
    }
    for package in ["split4.so.dwp", "split5.so.dwp"] {
        let (elf, scene) = found(package.trim_end_matches(".dwp"), &[]);
        scene.put("run/lib.so.dwp", object(package));
        check(&elf, package);
    }
}

#[test]
fn a_missing_part_of_the_dwarf_is_named() {
    for (binary, part) in [("split5.so", "split5-lines.dwo"), ("lines-sup.so", "lines.sup")] {
        let (elf, scene) = found(binary, &[]);
        scene.put(format!("run/{part}"), object("split4-lines.dwo"));
        let lines = elf.lines(named(&elf, "hidden"));
        assert_eq!(lines.runs[0].frames[0].line, 2);
        assert!(lines.problem.as_ref().unwrap().to_string().contains(part), "{lines:?}");
    }
}

#[test]
fn code_that_the_linker_dropped_gives_no_lines() {
    let elf = open("objects/dropped.so");
    assert_eq!(describe(&elf.lines(named(&elf, "kept"))), ["0 dropped.c:6", "3 dropped.c:7"]);
    assert_eq!(elf.lines(named(&elf, "visible")).runs, []);
}

#[test]
fn inlined_functions_of_the_same_name_are_told_apart() {
    assert_eq!(inlined_in(&open("objects/namesakes.so"), "both"), ["put(long)", "put(char)"]);
    let expected = [
        "closures::call<u8> > closures::outer::{closure#0}",
        "closures::call<u16> > closures::outer::{closure#1}",
    ];
    assert_eq!(inlined_in(&open("objects/closures.o"), "outer"), expected);
}

#[test]
fn a_source_file_must_have_the_checksum_of_the_line_table() {
    let (elf, scene) = found("namesakes.so", &[]);
    let lines = elf.lines(named(&elf, "both"));
    let compiled = String::from_utf8(object("src/namesakes.cc")).unwrap();
    let text = || lines.source(&scene.finder(), &lines.runs[0].frames[0].file).map(|it| it.text);

    scene.put("run/namesakes.cc", format!("// moved\n{compiled}"));
    assert!(text().unwrap_err().cause.ends_with("(its checksum differs)"));
    assert_eq!(lines.problem(&scene.finder()), text().err());

    scene.put("run/src/namesakes.cc", compiled.replace('\n', "\r\n"));
    assert_eq!((text(), lines.problem(&scene.finder())), (Ok(compiled.into()), None));
}

#[test]
fn without_a_checksum_a_newer_or_shorter_source_file_is_doubted() {
    let (elf, scene) = found("lines-zstd.so", &[]);
    let lines = elf.lines(named(&elf, "hidden"));
    let problem = || lines.problem(&scene.finder()).map(|problem| problem.cause);
    assert!(problem().unwrap().ends_with("lines.c was not found"));

    let source = scene.put("run/lines.c", object("src/lines.c"));
    let date = |time| fs::File::open(&source).unwrap().set_modified(time).unwrap();
    date(SystemTime::UNIX_EPOCH);
    assert_eq!(problem(), None);
    date(SystemTime::now() + Duration::from_secs(3600));
    assert!(problem().unwrap().contains("lines.c is newer than the recording"));

    scene.put("run/lines.c", "int hidden;\n");
    date(SystemTime::UNIX_EPOCH);
    assert!(problem().unwrap().ends_with("(it has no line 8)"));
}

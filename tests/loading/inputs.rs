//! Inputs that are not recordings.

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::support::{Dump, Folder, Perf, jittui};
use crate::{HEAP, MAIN, PID, app, started};

#[test]
fn an_input_that_cannot_be_opened_gets_one_line() {
    let header = Perf::default().file();
    let folder = (Folder::default().and("empty", "").and("text", "hello\n").and("folder/file", ""))
        .and("ancient", b"PERFFILE\x68\0\0\0\0\0\0\0")
        .and("cut", &header[..50])
        .and("cut-later", &header[..150])
        .and("cut-pipe", &Perf::default().pipe()[..20]);
    mkfifo(&folder.path("fifo"), Mode::S_IRWXU).unwrap();
    for (name, cause) in [
        ("absent", "absent does not exist"),
        ("empty", "empty is empty"),
        ("fifo", "fifo is empty"),
        ("-", "standard input is empty"),
        ("text", "text is not a perf recording"),
        ("folder", "folder is a folder that holds no recording"),
        ("ancient", "format of before 2012"),
        ("cut", "cut ends inside its header"),
        ("cut-later", "no readable list of events"),
        ("cut-pipe", "ends before it names any event"),
        ("/dev/zero", "not a regular file"),
    ] {
        let output = folder.run(&["report", "-i", name]);
        let error = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), error.lines().count()), (Some(1), 1), "{name}: {error}");
        assert!(error.contains(cause), "{name}: {error}");
    }
}

#[test]
fn an_endless_foreign_stream_is_refused() {
    let zeros = std::fs::File::open("/dev/zero").unwrap();
    let folder = Folder::default();
    let output = jittui(&folder.path("")).args(["report", "-"]).stdin(zeros).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("standard input is not a perf recording")
    );
}

#[test]
fn a_fifo_at_a_recorded_path_is_not_waited_for() {
    let folder = Folder::default();
    let [binary, dump] =
        ["app", "jit-4242.dump"].map(|name| folder.path(name).display().to_string());
    for path in [&binary, &dump] {
        mkfifo(path.as_str(), Mode::S_IRWXU).unwrap();
    }
    let mut perf = started(Perf::default());
    perf.mmap(4, PID, crate::APP, 0x1000, &binary).mmap(5, PID, 0x1000, 0x1000, &dump);
    let report =
        folder.and("perf.data", perf.hit(10, PID, MAIN).hit(11, PID, HEAP).file()).report(&[]);
    assert_eq!(report.rows(), ["[jit] [unknown] 1", "app [unknown] 1"]);
}

#[test]
fn files_of_code_open_on_their_own() {
    let mut dump = Dump::new(PID);
    dump.load(10, HEAP, "callee", &[0xc3]).load(
        20,
        HEAP + 0x10,
        "caller",
        &[0xe8, 0xeb, 0xff, 0xff, 0xff, 0xc3],
    );
    let folder = Folder::default().and("code", dump.file()).and("app", app().file());
    let names = |file| -> Vec<_> {
        let functions = folder.json(&["annotate", "--all", "-i", file])["functions"].take();
        let line = |f: &serde_json::Value| {
            format!("{} {} {}", f["symbol"], f["address"], f["instructions"][0]["callee"])
        };
        let mut lines: Vec<_> =
            functions.as_array().unwrap().iter().map(|f| line(f).replace('"', "")).collect();
        lines.sort();
        lines
    };
    assert_eq!(names("app"), ["leaf 0x300 null", "main 0x100 null", "middle 0x200 null"]);
    assert_eq!(names("code"), ["callee 0x7f0000000000 null", "caller 0x7f0000000010 callee"]);
}

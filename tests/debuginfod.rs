//! A recording whose binaries only a debuginfod server has.

pub mod support;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread;

use object::Object;

/// Serves each file as the `executable` or `debuginfo` of its build id, and returns the URL.
fn serve(files: Vec<(&'static str, Vec<u8>)>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let found = files.iter().find(|(kind, bytes)| {
                let id = object::File::parse(&**bytes).unwrap().build_id().unwrap().unwrap();
                let id: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
                request.starts_with(&format!("GET /buildid/{id}/{kind} "))
            });
            let (status, body) = found.map_or((404, &[][..]), |(_, bytes)| (200, bytes));
            let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        }
    });
    url
}

#[test]
fn code_and_symbols_are_downloaded_and_then_cached() {
    let case =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings/x86-native-debuglink");
    let read = |name| fs::read(case.join("symfs/opt/demo/native/stripped").join(name)).unwrap();
    let url = serve(vec![("executable", read("app")), ("debuginfo", read("app.debug"))]);
    let home = support::Folder::with(fs::read(case.join("perf.data")).unwrap());

    let annotates = |urls: &str| {
        let mut jittui = support::jittui(&home.path(""));
        jittui.env("DEBUGINFOD_URLS", urls);
        let output = jittui.args(["annotate", "--json", "demo::Machine::run"]).output().unwrap();
        let json = String::from_utf8(output.stdout).unwrap();
        json.contains("app.cpp") && json.contains("imul")
    };
    assert!(annotates(&url));
    assert!(annotates(""));
    fs::remove_dir_all(home.path(".cache/debuginfod_client")).unwrap();
    assert!(!annotates(""));
}

//! `report` and `annotate` as text and JSON.

#[path = "../support/mod.rs"]
pub mod support;

mod annotate;
mod branches;
mod events;
mod filters;
mod flags;
mod guards;
mod lines;
mod names;
mod paths;
mod pipes;
mod report;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// The binary in one of tests/data/recordings, with the words of `line` as its arguments.
fn command(case: &str, line: &str) -> Command {
    let mut command = support::jittui(&Path::new("tests/data/recordings").join(case));
    command.args(line.split(' '));
    command
}

/// A case beside those of tests/data/recordings; its `make` says how it was made.
const PATHS: &str = "../paths";

/// What perf printed for the case [`PATHS`], squeezed, without its comments.
fn perfs(name: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("tests/data/paths/expected/{name}.txt")).unwrap();
    rows(&text)
}

/// The squeezed lines that are neither empty nor comments.
fn rows(text: &str) -> Vec<String> {
    squeezed(text).into_iter().filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
}

/// The exit status, the output and the warnings.
fn run(case: &str, line: &str) -> (i32, String, String) {
    let output = command(case, line).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    (output.status.code().unwrap(), out, err)
}

#[track_caller]
fn text(case: &str, line: &str) -> String {
    let (status, out, err) = run(case, line);
    assert_eq!(status, 0, "{line}: {err}");
    out
}

#[track_caller]
fn json(case: &str, line: &str) -> Value {
    serde_json::from_str(&text(case, &format!("{line} --json"))).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// The lines, with single spaces between their words.
fn squeezed(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[track_caller]
fn snapshot(name: &str, text: &str) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

//! `jittui diff` without a terminal.

#[path = "../support/mod.rs"]
pub mod support;

mod built;
mod recorded;
mod run;
mod usual_loop;

use std::process::Output;

use serde_json::Value;

/// The exit status, the output and the warnings.
fn outcome(output: Output) -> (i32, String, String) {
    let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    (output.status.code().unwrap(), out, err)
}

/// Each as `BEFORE > AFTER: VERDICT, CODE`, with a dash for what is null.
fn rows(symbols: &Value) -> Vec<String> {
    let row = |row: &Value| {
        let fields =
            [&row["before"]["symbol"], &row["after"]["symbol"], &row["verdict"], &row["code"]];
        let [before, after, verdict, code] = fields.map(|it| it.as_str().unwrap_or("-"));
        format!("{before} > {after}: {verdict}, {code}")
    };
    symbols.as_array().unwrap().iter().map(row).collect()
}

/// The rows of the first event that take more or less, or have changed code.
fn changes(document: &Value) -> Vec<String> {
    let mut rows = rows(&document["events"][0]["symbols"]);
    rows.retain(|row| [": more", ": less", ", changed"].iter().any(|part| row.contains(part)));
    rows
}

/// The instructions of a pair that are not the same, as `CHANGE MNEMONIC`. Checks that each
/// instruction of each side is in one row.
fn edits(pair: &Value) -> Vec<String> {
    let rows = pair["rows"].as_array().unwrap();
    let instructions = |side: &str| pair[side]["instructions"].as_array().into_iter().flatten();
    for side in ["before", "after"] {
        let offsets = rows.iter().map(|row| &row[side]).filter(|offset| !offset.is_null());
        assert!(offsets.eq(instructions(side).map(|it| &it["offset"])), "{side}");
    }
    let edit = |row: &Value| {
        let side = if row["after"].is_null() { "before" } else { "after" };
        let instruction = instructions(side).find(|it| it["offset"] == row[side]).unwrap();
        let mnemonic = instruction["text"].as_str().unwrap().split(' ').next().unwrap();
        let change = row["change"].as_str().unwrap();
        (change != "same" && instruction["flow"] != "data").then(|| format!("{change} {mnemonic}"))
    };
    rows.iter().filter_map(edit).collect()
}

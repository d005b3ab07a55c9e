//! Imports point one way, and each library is used by only one folder.

use std::fs;
use std::path::Path;

/// The folders of src in order. Each may import from those before it, except for the ones listed.
const PIPELINE: [(&str, &[&str]); 18] = [
    ("runtimes", &[]),
    ("words", &[]),
    ("work", &[]),
    ("store", &[]),
    ("model", &[]),
    ("isa", &[]),
    ("files", &[]),
    ("code", &[]),
    ("perf", &["isa", "code"]),
    ("ingest", &[]),
    ("query", &["isa", "files", "code", "perf"]),
    ("analysis", &["files", "perf"]),
    ("compare", &["files", "perf"]),
    ("listing", &["perf"]),
    ("export", &["files", "code", "perf", "ingest"]),
    ("tui", &["code", "perf"]),
    ("capture", &["listing", "export", "tui"]),
    ("commands", &[]),
];

const LIBRARIES: [(&str, &str); 6] = [
    ("ratatui", "tui"),
    ("crossterm", "tui"),
    ("iced_x86", "isa"),
    ("yaxpeax_arm", "isa"),
    ("capstone", "isa"),
    ("clap", "commands"),
];

/// All the Rust code under `path`.
fn code(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|end| end == "rs") => {
            fs::read_to_string(path).unwrap()
        }
        Err(_) => String::new(),
    }
}

#[test]
fn the_pipeline_names_every_folder() {
    let entries = fs::read_dir("src").unwrap().map(Result::unwrap);
    for folder in entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name()) {
        assert!(PIPELINE.iter().any(|&(name, _)| folder == name), "{folder:?}");
    }
}

#[test]
fn a_folder_imports_only_from_those_before_it() {
    for (position, (folder, forbidden)) in PIPELINE.into_iter().enumerate() {
        let code = code(&Path::new("src").join(folder));
        assert!(!code.contains("crate::{"), "{folder} hides its imports in a group");
        for other in PIPELINE[position + 1..].iter().map(|(name, _)| name).chain(forbidden) {
            assert!(!code.contains(&format!("crate::{other}")), "{folder} imports {other}");
        }
    }
}

#[test]
fn only_one_folder_names_each_library() {
    for (library, owner) in LIBRARIES {
        let names_it =
            |folder: &&str| code(&Path::new("src").join(folder)).contains(&format!("{library}::"));
        let users: Vec<_> = PIPELINE.iter().map(|&(name, _)| name).filter(names_it).collect();
        assert_eq!(users, [owner], "{library}");
    }
}

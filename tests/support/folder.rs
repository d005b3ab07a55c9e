//! A temporary folder of inputs, and the binary's answers about them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

/// The binary in `folder`, with no tool, cache or server. It sees neither this machine's kernel nor
/// its files, except temporary folders. `.env_remove("JITTUI_TEST_VISIBLE")` shows it all of them.
pub fn jittui(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jittui"));
    command
        .current_dir(folder)
        .env_clear()
        .env("HOME", folder)
        .env("PATH", "")
        .env("JITTUI_TEST_VISIBLE", std::env::temp_dir().join(".tmp"))
        .stdin(Stdio::null());
    command
}

pub struct Folder(tempfile::TempDir);

impl Default for Folder {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl Folder {
    /// A folder with `recording` as its perf.data.
    pub fn with(recording: impl AsRef<[u8]>) -> Self {
        Self::default().and("perf.data", recording)
    }

    /// Adds or replaces a file.
    pub fn and(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn run(&self, args: &[&str]) -> Output {
        jittui(self.0.path()).args(args).output().unwrap()
    }

    /// What a command prints that must succeed.
    #[track_caller]
    pub fn text(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Adds `--json` to `args`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[args, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn report(&self, flags: &[&str]) -> Report {
        Report(self.json(&[&["report"], flags].concat()))
    }

    /// Every function called `name`, from `annotate --json`.
    #[track_caller]
    pub fn annotate(&self, name: &str) -> Vec<Value> {
        self.json(&["annotate", "-s", name])["functions"].as_array().unwrap().clone()
    }

    /// The lines of `report --folded`, sorted.
    #[track_caller]
    pub fn folded(&self) -> Vec<String> {
        let mut lines: Vec<_> =
            self.text(&["report", "--folded"]).lines().map(String::from).collect();
        lines.sort();
        lines
    }
}

/// The output of `report --json`.
pub struct Report(pub Value);

impl Report {
    /// The first event's rows that have samples of their own, as `DSO SYMBOL SAMPLES`, sorted.
    pub fn rows(&self) -> Vec<String> {
        let symbols = self.0["events"][0]["symbols"].as_array().unwrap().iter();
        let text = |row: &Value, field| row[field].as_str().unwrap().to_owned();
        let line = |row: &Value| {
            format!("{} {} {}", text(row, "dso"), text(row, "symbol"), row["samples"])
        };
        let mut rows: Vec<_> = symbols.filter(|row| row["samples"] != 0).map(line).collect();
        rows.sort();
        rows
    }

    /// Each event as `NAME SAMPLES PERIOD`.
    pub fn events(&self) -> Vec<String> {
        let line = |event: &Value| {
            format!("{} {} {}", event["name"].as_str().unwrap(), event["samples"], event["period"])
        };
        self.0["events"].as_array().unwrap().iter().map(line).collect()
    }

    pub fn diagnostics(&self) -> Vec<&str> {
        let all = self.0["diagnostics"].as_array().unwrap().iter();
        all.map(|diagnostic| diagnostic["message"].as_str().unwrap()).collect()
    }

    /// Checks that a diagnostic contains `text`.
    #[track_caller]
    pub fn assert_says(&self, text: &str) {
        let all = self.diagnostics();
        assert!(all.iter().any(|message| message.contains(text)), "no {text:?} in {all:#?}");
    }
}

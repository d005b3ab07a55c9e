//! `jittui archive`, and opening what it writes.

pub mod support;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use support::Folder;

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(path)
}

/// An empty machine: a folder that is also the home, with a temporary folder in it.
struct Machine(Folder);

impl Machine {
    fn new() -> Self {
        let machine = Self(Folder::default());
        fs::create_dir(machine.path("tmp")).unwrap();
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    fn command(&self, words: &str) -> Command {
        let mut command = support::jittui(&self.path(""));
        command.args(words.split(' ')).env("TMPDIR", self.path("tmp"));
        command
    }

    /// The result of a command that prints JSON, without the diagnostics, which name folders.
    fn json(&self, words: &str, input: &Path) -> Value {
        let output = succeed(self.command(words).arg("--json").arg("-i").arg(input));
        let mut json: Value = serde_json::from_slice(&output.stdout).unwrap();
        json["diagnostics"].take();
        json
    }

    fn shows(&self, input: &Path) -> [Value; 2] {
        ["report", "annotate --all"].map(|words| self.json(words, input))
    }
}

fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

#[test]
fn an_archive_shows_what_its_recording_shows() {
    for case in [
        "arm64-jit",
        "ppc64-pipe",
        "x86-native-debuglink",
        "x86-native-dwarf",
        "x86-native-threads",
        "x86-skvm-injected",
    ] {
        let (machine, recording) =
            (Machine::new(), fixture("recordings").join(case).join("perf.data"));
        succeed(machine.command("archive -o packed").arg(&recording));
        let shown = machine.shows(&recording);
        assert!(shown[1]["functions"][0]["instructions"][0].is_object(), "{case}");
        assert!(machine.shows("packed".as_ref()) == shown, "{case}");
        assert_eq!(machine.path("tmp").read_dir().unwrap().count(), 0, "{case}");
    }
}

#[test]
fn a_small_archive_shows_the_same_and_holds_less() {
    for case in [
        "arm32-user",
        "ppc64-jit",
        "ppc64le-user",
        "x86-native-debuglink",
        "x86-native-dwarf",
        "x86-skvm",
    ] {
        let (machine, recording) =
            (Machine::new(), fixture("recordings").join(case).join("perf.data"));
        let [whole, small] = ["whole", "small --small"].map(|words| {
            succeed(machine.command(&format!("archive -o {words}")).arg(&recording));
            let path = machine.path(&words[..5]);
            let folded =
                machine.command("report --inline --folded -i").arg(&path).output().unwrap();
            (path.metadata().unwrap().len(), machine.shows(&path), text(folded.stdout))
        });
        assert!((&small.1, &small.2) == (&whole.1, &whole.2), "{case}");
        assert!(small.0 < whole.0, "{case}");
    }
}

#[test]
fn a_small_archive_says_what_it_left_out_and_stays_of_its_version() {
    let (machine, recording) = (Machine::new(), fixture("recordings/x86-native/perf.data"));
    let version = |name| {
        let tar = zstd::decode_all(File::open(machine.path(name)).unwrap()).unwrap();
        let manifest =
            serde_json::Deserializer::from_slice(&tar[512..]).into_iter::<Value>().next();
        manifest.unwrap().unwrap()["version"].as_u64()
    };
    succeed(machine.command("archive -o whole").arg(&recording));
    succeed(machine.command("archive --small -o small").arg(&recording));
    succeed(&mut machine.command("archive small -o again"));
    assert_eq!(["whole", "small", "again"].map(version), [1, 2, 2].map(Some));
    assert!(machine.shows("again".as_ref()) == machine.shows(&recording));

    let tar = zstd::Decoder::new(File::open(machine.path("small")).unwrap()).unwrap();
    tar::Archive::new(tar).unpack(machine.path("unpacked")).unwrap();
    let mut annotate = machine.command("annotate --all -i unpacked/symfs/opt/demo/native/app");
    let shown = text(succeed(&mut annotate).stdout);
    assert!(shown.contains("which was not sampled") && shown.contains("imul"), "{shown}");
}

#[test]
fn a_recording_can_come_through_a_pipe() {
    let (machine, case) = (Machine::new(), fixture("recordings/ppc64-pipe"));
    let input = File::open(case.join("perf.data")).unwrap();
    succeed(machine.command("archive - -o packed --symfs").arg(case.join("symfs")).stdin(input));
    assert!(machine.shows("packed".as_ref()) == machine.shows(&case.join("perf.data")));
}

#[test]
fn sources_are_packed_on_request() {
    let (machine, recording) = (Machine::new(), fixture("recordings/ppc64-user/perf.data"));
    let has_source = |flags: &str| {
        succeed(machine.command(&format!("archive -o packed{flags}")).arg(&recording));
        text(succeed(&mut machine.command("annotate -i packed --source interpret")).stdout)
            .contains("switch (")
    };
    assert!(!has_source(""));
    assert!(has_source(" --source"));
}

#[test]
fn what_is_missing_is_named_and_can_be_added_later() {
    let (machine, case) = (Machine::new(), fixture("recordings/ppc64-user"));
    fs::copy(case.join("perf.data"), machine.path("perf.data")).unwrap();
    let warnings = text(succeed(&mut machine.command("archive -o packed")).stderr);
    assert_eq!(warnings.matches("/opt/demo/power (build id ").count(), 1, "{warnings}");

    let added =
        succeed(machine.command("archive packed -v -o packed --symfs").arg(case.join("symfs")));
    assert!(text(added.stdout).contains("binary    /opt/demo/power\n"));
    assert!(machine.shows("packed".as_ref()) == machine.shows(&case.join("perf.data")));
}

#[test]
fn the_recording_keeps_its_date_and_is_never_overwritten() {
    let machine = Machine::new();
    let original = fs::read(fixture("recordings/arm32-user/perf.data")).unwrap();
    fs::write(machine.path("perf.data"), &original).unwrap();
    let date = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000_000);
    File::open(machine.path("perf.data")).unwrap().set_modified(date).unwrap();

    let refused = machine.command("archive -o perf.data").output().unwrap();
    assert_eq!(refused.status.code(), Some(1));
    assert!(fs::read(machine.path("perf.data")).unwrap() == original);

    succeed(&mut machine.command("archive"));
    let header = succeed(&mut machine.command("report --header-only perf.jittui.tar.zst"));
    assert!(text(header.stdout).contains("2001"));
}

#[test]
fn a_cut_off_archive_is_one_line_of_error() {
    let (machine, whole) =
        (Machine::new(), fs::read(fixture("archives/version-1.tar.zst")).unwrap());
    fs::write(machine.path("cut"), &whole[..whole.len() - 100]).unwrap();
    let output = machine.command("report cut").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(
        text(output.stderr),
        "jittui: cannot open the archive cut: it is cut short; copy it again\n"
    );
    assert_eq!(machine.path("tmp").read_dir().unwrap().count(), 0);
}

/// The fixture is what jittui 0.1 made of ppc64-jit. It must never be made again.
#[test]
fn format_version_1_still_opens() {
    let machine = Machine::new();
    let shown = machine.shows(&fixture("archives/version-1.tar.zst"));
    assert!(shown == machine.shows(&fixture("recordings/ppc64-jit/perf.data")));
}

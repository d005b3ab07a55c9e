//! `jittui archive`, and opening what it writes.

pub mod support;

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use support::{Dump, Event, Folder, Perf, Sample, field};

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

const CODE: u64 = 0x7f00_0000_1000;

fn jit(event: Event) -> Perf {
    let mut perf = Perf::of(event);
    perf.exec(1, 7, "jit").mmap(2, 7, CODE, 0x10_0000, "//anon");
    perf
}

/// Makes `whole` and `small` in `folder`, and checks that both show the same and that only the
/// first has the `private` words.
#[track_caller]
fn assert_small_archive_lacks(folder: &Folder, private: &[&str]) {
    let [whole, small] = [&["whole"][..], &["small", "--small"]].map(|words| {
        folder.text(&[&["archive", "-o"], words].concat());
        let tar = zstd::decode_all(File::open(folder.path(words[0])).unwrap()).unwrap();
        let tar = String::from_utf8_lossy(&tar).into_owned();
        let held = Vec::from_iter(private.iter().copied().filter(|word| tar.contains(word)));
        let functions = folder.json(&["annotate", "--all", "-i", words[0]])["functions"].take();
        (held, functions, folder.text(&["report", "--folded", "-i", words[0]]))
    });
    assert_eq!((&whole.0[..], &small.0[..]), (private, &[][..]));
    assert_eq!((whole.1, whole.2), (small.1, small.2));
}

#[test]
fn a_small_archive_has_only_the_addresses_in_a_stack() {
    const STACK: u64 = 0x7ffc_0000_0000;
    let word = |text: &[u8; 8]| u64::from_le_bytes(*text);
    let fields = Event::named("").fields | field::REGS_USER | field::STACK_USER | field::RAW;
    // `push %rbp; mov %rsp,%rbp`, and then the sampled instruction or a call.
    let mut dump = Dump::new(7);
    dump.load(3, CODE, "inner", &[0x55, 0x48, 0x89, 0xe5, 0x90, 0x5d, 0xc3]);
    dump.load(3, CODE + 0x100, "outer", &[0x55, 0x48, 0x89, 0xe5, 0xff, 0xd0, 0x5d, 0xc3]);
    for form in ["file", "pipe", "compressed"] {
        // The registers are rax, rbp, rsp and rip.
        let mut perf = jit(Event { fields, registers: 0b1_1100_0001, ..Event::named("cycles") });
        perf.feature(11, Some(perf.bytes().u32s(&[1, 12]).c_string("argument").align(4)));
        perf.sample(Sample {
            registers: vec![word(b"register"), STACK, STACK, CODE + 4],
            stack: vec![STACK + 24, CODE + 0x106, word(b"password"), 0, 0],
            raw: b"filename".into(),
            ..Sample::at(10, 7, CODE + 4)
        });
        let (recording, private): (_, &[_]) = match form {
            "file" => (perf.file(), &["argument", "register", "password", "filename"]),
            "pipe" => (perf.pipe(), &["argument", "register", "password", "filename"]),
            _ => (perf.compress(81, 50).file(), &["argument"]),
        };
        let folder = Folder::with(recording).and("jit-7.dump", dump.file());
        assert_small_archive_lacks(&folder, private);
        let folded = folder.text(&["report", "--folded", "-i", "small"]);
        assert!(folded.contains("outer;inner"), "{form}: {folded}");
        assert_eq!(folder.report(&["-i", "small"]).events(), ["cycles 1 1000"]);
    }
}

#[test]
fn a_small_archive_names_only_the_generated_code_that_it_needs() {
    let mut dump = Dump::new(7);
    dump.load(3, CODE, "hot", &[0xe8, 0xfb, 0, 0, 0, 0xc3]);
    dump.load(3, CODE + 0x100, "callee", &[0xc3]).load(3, CODE + 0x200, "cold_in_dump", &[0xc3]);
    let map = support::map(&[(CODE + 0x300, 8, "cold_in_map"), (CODE + 0x400, 8, "hot_in_map")]);
    let recording = jit(Event::named("cycles")).hit(10, 7, CODE).hit(10, 7, CODE + 0x400).file();
    let folder = Folder::with(recording).and("jit-7.dump", dump.file()).and("perf-7.map", map);
    assert_small_archive_lacks(&folder, &["cold_in_dump", "cold_in_map"]);
    assert!(folder.text(&["annotate", "-i", "small", "hot"]).contains("callee"));
}

#[test]
fn no_value_of_a_jvm_is_in_a_small_archive_or_on_a_page() {
    let method = |id: u64, name: &str| {
        let start = CODE + 0x100 * id;
        format!(
            "<task_queued compile_id='{id}' method='M {name} ()V'/>
<nmethod compile_id='{id}' compiler='c2' entry='{start:#x}' size='4' address='{start:#x}' method='M {name} ()V'/>
<print_nmethod compile_id='{id}' method='M {name} ()V'>
Compiled method (c2) 1 {id} M::{name} (4 bytes)
[MachCode]
  {start:#x}: ;   {{oop(&quot;token&quot;{{0x69e}})}}
  {start:#x}: 9090 90c3
[/MachCode]
</print_nmethod>
"
        )
    };
    let log = format!(
        "<hotspot_log process='7'>\nVM (17) for linux-amd64 JRE (17)\n<args>\n-Dpassword=1</args>\n\
         <tty>\n{}{}</tty>\n<task compile_id='2' method='M unsampled ()V'>\n</task>\n",
        method(1, "sign"),
        method(2, "unsampled")
    );
    let recording = jit(Event::named("cycles")).hit(10, 7, CODE + 0x100).file();
    let folder = Folder::with(recording).and("hotspot.log", log);
    assert_small_archive_lacks(&folder, &["token", "password", "unsampled"]);
    let page = folder.text(&["report", "--html", "-"]);
    assert!(
        page.contains("M.sign") && page.contains("java/lang/String") && !page.contains("token")
    );
}

#[test]
fn a_small_archive_cuts_down_a_second_copy_that_stood_in_for_the_debug_file() {
    let binary =
        support::Elf::with(&["sampled", "neighbour", "other", "private"]).with_build_id([7; 20]);
    let mut perf = Perf::default();
    perf.mmap_as(2, 7, [CODE, 0x1000, 0], "/opt/demo/app", 0, Some([7; 20])).hit(
        10,
        7,
        CODE + 0x100,
    );
    let folder = Folder::with(perf.file()).and("app", &binary).and("copy of app", &binary);
    assert_small_archive_lacks(&folder, &["private"]);
}

#[test]
fn functions_without_symbols_or_unwind_entries_end_at_their_padding() {
    let framed = b"\x55\x48\x89\xe5\x5d\xc3";
    // `movabs $0xcccccccccccccccd,%rax` ends at an aligned address, and is no padding.
    let divides = b"\x55\x48\x89\xe5\x90\x90\x48\xb8\xcd\xcc\xcc\xcc\xcc\xcc\xcc\xcc\x5d\xc3";
    let leaf = b"\x31\xc0\xc3";
    let mut text = [&framed[..], &[0xcc; 10]].concat().repeat(0xfff);
    for code in [&divides[..], leaf, framed, framed] {
        text.extend(code);
        text.resize(text.len().next_multiple_of(16), 0xcc);
    }
    // The nops are one more function. After 64 KiB without a start, there is a cut.
    text.resize(0x3_0010, 0x90);
    let binary = support::Elf { text, ..support::Elf::with(&[]) }.with_build_id([7; 20]);
    let mut perf = Perf::default();
    perf.mmap_as(2, 7, [CODE, 0x4_0000, 0], "/opt/demo/app", 0, Some([7; 20]));
    for offset in [0x100, 0x1_00f0, 0x1_0100, 0x1_0110, 0x1_0124, 0x2_0100, 0x3_0104] {
        perf.hit(10, 7, CODE + offset);
    }
    let folder = Folder::with(perf.file()).and("app", &binary);
    assert_small_archive_lacks(&folder, &[]);
    let mut found = Vec::from_iter(
        folder.json(&["annotate", "--all"])["functions"].as_array().unwrap().iter().map(|it| {
            format!("{} {} {}", it["symbol"].as_str().unwrap(), it["size"], it["samples"])
        }),
    );
    found.sort();
    let expected = [
        "0x100 16 1",
        "0x100f0 32 2",
        "0x10110 16 1",
        "0x10120 16 1",
        "0x10140 131008 1",
        "0x30100 16 1",
    ];
    assert_eq!(found, expected);
}

#[test]
fn an_unpacked_archive_is_private_and_is_removed_even_after_a_kill() {
    let machine = Machine::new();
    succeed(machine.command("archive -o packed").arg(fixture("recordings/x86-native/perf.data")));
    // The output is longer than a pipe holds, so jittui still runs after its first byte is read.
    let mut script = machine.command("script -i packed").stdout(Stdio::piped()).spawn().unwrap();
    let mut output = script.stdout.take().unwrap();
    output.read_exact(&mut [0]).unwrap();
    let unpacked = machine.path("tmp").read_dir().unwrap().next().unwrap().unwrap();
    assert_eq!(unpacked.metadata().unwrap().mode() & 0o777, 0o700);
    script.kill().unwrap();
    script.wait().unwrap();
    let mut waits = (0..6000).map(|_| std::thread::sleep(std::time::Duration::from_millis(10)));
    assert!(waits.any(|()| !unpacked.path().exists()));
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

//! A program runs under `jittui record` as it does alone: with the same output, exit status, folder
//! and hot loop, as the command and behind a script, on an old and a new version of its runtime.
//!
//! `.ci/runtimes FOLDER` installs the runtimes, and `JITTUI_RUNTIMES` names that folder. Each program
//! prints what is in its folder while it runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use super::Folder;

/// When the hot loop must have its name in the report.
#[derive(Clone, Copy, PartialEq)]
enum Named {
    Always,
    AsCommand,
    WithJitLog,
    /// The program runs no generated code.
    NoLoop,
}

/// The generated code of a run, as mnemonics, since addresses differ from run to run.
#[derive(Debug)]
struct Code {
    hottest_name: String,
    /// The mnemonics from the hottest instruction to the next jump or call.
    hottest_block: String,
    all: String,
}

impl Code {
    /// Code without a name may be cut into other functions, so only the hot blocks are compared.
    fn is_same_as(&self, other: &Self) -> bool {
        self.all.contains(&other.hottest_block) && other.all.contains(&self.hottest_block)
    }
}

/// A folder with the programs, in which the runtime that `.ci/runtimes` calls `package` comes first
/// in `PATH`. Without a package it is the system's.
struct Setup {
    folder: Folder,
    path: String,
}

impl Setup {
    fn new(package: &str) -> Self {
        let runtimes =
            env::var_os("JITTUI_RUNTIMES").expect("run .ci/runtimes, and set JITTUI_RUNTIMES");
        let prefix = Path::new(&runtimes).join(package);
        assert!(prefix.is_dir(), "{} is missing", prefix.display());
        let prefix = prefix.display();
        let folder = Folder::new();
        fs::create_dir(folder.path("app")).unwrap();
        for program in fs::read_dir("tests/record/programs").unwrap().map(Result::unwrap) {
            fs::copy(program.path(), folder.path("app").join(program.file_name())).unwrap();
        }
        Self {
            folder,
            path: format!("{prefix}/bin:{prefix}/lib/dotnet:{}", env::var("PATH").unwrap()),
        }
    }

    /// Runs `command`. Returns its status, output and error output, and the files in its folder
    /// afterwards.
    fn run(&self, command: &mut Command) -> (Option<i32>, String, String, Vec<PathBuf>) {
        command.current_dir(self.folder.path("app")).env("PATH", &self.path);
        let output = command.env("HOME", self.folder.path("home")).output().unwrap();
        let entries = fs::read_dir(self.folder.path("app")).unwrap();
        let mut files = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
        files.sort();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        (output.status.code(), stdout, stderr, files)
    }

    fn shell(&self, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]);
        shell
    }

    fn build(&self, line: &str) {
        let (status, _, errors, _) = self.run(&mut self.shell(line));
        assert_eq!(status, Some(0), "{errors}");
    }

    fn generated_code(&self) -> Code {
        let functions =
            Vec::from_iter(self.folder.jit_functions("perf.data").into_iter().map(|it| it.1));
        let instructions = functions.iter().flat_map(|it| it["instructions"].as_array().unwrap());
        let instructions = Vec::from_iter(instructions);
        let samples = |index: &usize| instructions[*index]["samples"].as_u64();
        let mnemonics = |instructions: &[&Value]| -> String {
            let texts = instructions.iter().map(|it| it["text"].as_str().unwrap());
            texts.map(|text| format!(" {}", text.split(' ').next().unwrap())).collect()
        };
        let from_hottest =
            &instructions[(0..instructions.len()).max_by_key(samples).unwrap_or(0)..];
        let block =
            from_hottest.split_inclusive(|it| it["flow"] != "next").next().unwrap_or_default();
        Code {
            hottest_name: self.folder.jit_rows().into_iter().next().unwrap_or_default().0,
            hottest_block: mnemonics(block),
            all: mnemonics(&instructions),
        }
    }

    fn check(&self, line: &str, named: Named) {
        let alone = self.run(&mut self.shell(line));
        assert_eq!(alone.0, Some(7), "{alone:?}");
        let record = |flags: &str, command: &[&str]| {
            let start = "record -q -e cpu-clock:u -N --no-bpf-event -o ../perf.data";
            let mut recorder = self.folder.jittui(&format!("{start} {flags} --"));
            let recorded = self.run(recorder.args(command));
            assert!(
                // Ruby prints the path of its map.
                recorded == alone || flags == "--jit-log" && line.starts_with("ruby"),
                "{command:?}: {recorded:?}\n{alone:?}"
            );
            let kept = self.folder.kept();
            let in_tmp = kept.iter().filter(|name| Path::new("/tmp").join(name).exists());
            assert_eq!(in_tmp.count(), 0, "{kept:?}");
            self.generated_code()
        };
        let words = Vec::from_iter(line.split_whitespace());
        let script = format!("{line}; exit $?");
        let untouched = record("--no-jit-flags", &words);
        assert!(named == Named::NoLoop || !untouched.hottest_block.is_empty());
        for (command, has_name) in [
            (&words[..], matches!(named, Named::Always | Named::AsCommand)),
            (&["sh", "-c", &script], named == Named::Always),
        ] {
            let code = record("", command);
            if named == Named::NoLoop {
                continue;
            }
            assert!(code.is_same_as(&untouched), "{command:?}: {code:?}\n{untouched:?}");
            assert_eq!(code.hottest_name.contains("churn"), has_name, "{command:?}: {code:?}");
            if !has_name {
                assert!(
                    self.folder.json("report")["diagnostics"].to_string().contains("--jit-log")
                );
            }
        }
        if named == Named::WithJitLog || line.starts_with("node") || line.starts_with("deno") {
            let code = record("--jit-log", &words);
            assert!(code.hottest_name.contains("churn") && code.is_same_as(&untouched), "{code:?}");
        }
    }

    /// Checks that the hottest instruction of `name` is from one of `lines`.
    fn assert_has_line(&self, name: &str, lines: &[u64]) {
        let instructions = self.folder.sampled_instructions(name);
        let hottest = instructions.iter().max_by_key(|it| it["samples"].as_u64()).unwrap();
        assert!(lines.iter().any(|&line| hottest["source"]["line"] == line), "{hottest}");
    }
}

fn node(package: &str) {
    let setup = Setup::new(package);
    setup.check("node churn.js", Named::Always);
    setup.assert_has_line("*churn", &[2]);
}

fn java(package: &str) {
    let setup = Setup::new(package);
    setup.build("javac Churn.java");
    let line = "java -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Churn::churn Churn";
    setup.check(line, Named::Always);
    setup.run(&mut setup.folder.recorder(&format!("-o ../perf.data {line}")));
    setup.assert_has_line("Churn.churn(int)", &[3, 7]);
    let report = setup.folder.json("report --sort inlined");
    assert!(
        report["events"][0]["groups"][0].to_string().contains("Churn.step(int, int)"),
        "{report}"
    );
}

fn dotnet(package: &str) {
    let setup = Setup::new(package);
    setup.build("mcs -optimize Churn.cs");
    let options = r#"{"runtimeOptions": {"rollForward": "LatestMajor",
        "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
        "configProperties": {"System.Globalization.Invariant": true, "System.Runtime.TieredCompilation": false}}}"#;
    fs::write(setup.folder.path("app/Churn.runtimeconfig.json"), options).unwrap();
    setup.check("dotnet Churn.exe", Named::AsCommand);
}

fn mono(package: &str) {
    let setup = Setup::new(package);
    setup.build("mcs -optimize Churn.cs");
    setup.check("mono Churn.exe", Named::AsCommand);
}

fn php(package: &str) {
    // Without the last option, a file that is so new is not compiled.
    let jit = "-d opcache.enable_cli=1 -d opcache.jit=tracing -d opcache.jit_buffer_size=16M \
        -d opcache.file_update_protection=0";
    Setup::new(package).check(&format!("php {jit} churn.php"), Named::AsCommand);
}

macro_rules! cases {
    ($($name:ident: $check:expr,)*) => {$(
        #[test]
        #[ignore = "needs perf, and the runtimes that .ci/runtimes installs"]
        fn $name() {
            $check
        }
    )*};
}

cases! {
    node_16: node("nodejs-16"),
    node_26: node("nodejs-26"),
    node_of_the_system: node(""),
    java_8: java("openjdk-8"),
    java_25: java("openjdk-25"),
    java_of_the_system: java(""),
    deno_2_1: Setup::new("deno-2.1").check("deno run -A --no-check churn.js", Named::AsCommand),
    deno_2_8: Setup::new("deno-2.8").check("deno run -A --no-check churn.js", Named::AsCommand),
    bun_1_3: Setup::new("bun-1.3").check("bun churn.js", Named::AsCommand),
    dotnet_8: dotnet("dotnet-runtime-8.0"),
    dotnet_10: dotnet("dotnet-runtime-10.0"),
    mono_6_12: mono("mono-6.12"),
    mono_of_the_system: mono(""),
    julia_1_10: Setup::new("julia-1.10").check("julia churn.jl", Named::AsCommand),
    julia_1_12: Setup::new("julia-1.12").check("julia churn.jl", Named::AsCommand),
    erlang_29: Setup::new("erlang-29").check("escript churn.erl", Named::AsCommand),
    erlang_of_the_system: Setup::new("").check("escript churn.erl", Named::AsCommand),
    php_8_5: php("php-8.5"),
    php_of_the_system: php(""),
    python_3_12: Setup::new("python-3.12").check("python churn.py", Named::NoLoop),
    python_3_14: Setup::new("python-3.14").check("env PYTHON_JIT=1 python churn.py", Named::NoLoop),
    numba_0_60: Setup::new("numba-0.60").check("python churn_numba.py", Named::WithJitLog),
    numba_0_68: Setup::new("numba-0.68").check("python churn_numba.py", Named::WithJitLog),
    ruby_3_1: Setup::new("ruby-3.1").check("ruby churn.rb", Named::NoLoop),
    ruby_4_0: Setup::new("ruby-4.0").check("ruby --yjit churn.rb", Named::WithJitLog),
}

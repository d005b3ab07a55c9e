use super::*;
use crate::capture::options::CallChains;

/// A folder of programs that only print a version.
struct Programs(tempfile::TempDir);

impl Programs {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Returns its path.
    fn add(&self, name: &str, version: &str) -> String {
        let path = self.0.path().join(name);
        // A file that this process has just written may be busy in a child that another test forks.
        let script = r#"printf '#!/bin/sh\necho "%s"\n' "$1" > "$0"; chmod +x "$0""#;
        let mut shell = std::process::Command::new("/bin/sh");
        assert!(shell.args(["-c", script]).arg(&path).arg(version).status().unwrap().success());
        path.to_str().unwrap().into()
    }
}

/// The variables and the command with which `jittui record LINE` runs, if `variable` is set.
fn run_as(line: &str, variable: &str) -> String {
    let words: Vec<OsString> =
        line.trim_start_matches("--jit-log ").split(' ').map(Into::into).collect();
    let options =
        &Options { jit_log: line.starts_with("--jit-log"), ..Options::parse(&words).unwrap() };
    let folder = tempfile::tempdir().unwrap();
    let environment = &|name: &str| Some(variable.strip_prefix(name)?.strip_prefix('=')?.into());
    let invocation = Invocation { options, folder: folder.path(), environment };
    let additions = Additions::new(&invocation).unwrap();
    let is_collectors =
        |name: &str| name.starts_with("INTEL_JIT_PROFILER") || name.starts_with("JITTUI");
    let variables = additions.environment().filter(|(name, _)| !is_collectors(name));
    let variables = variables.map(|(name, value)| format!("{name}={}", quoted(&value)));
    let command = additions.applied_to(&options.command).into_iter().map(|word| quoted(&word));
    Vec::from_iter(variables.chain(command))
        .join(" ")
        .replace(folder.path().to_str().unwrap(), "/out")
}

#[test]
fn by_default_only_a_tested_version_of_the_command_gets_switches() {
    let programs = Programs::new();
    let lines = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints";
    for (version, is_tested) in [
        ("1.7.0_161", false),
        ("1.8.0_472", true),
        ("25.0.2", true),
        ("26", false),
        ("started", false),
    ] {
        let java = programs.add("java", version);
        let expected = if is_tested { format!("{java} {lines} A") } else { format!("{java} A") };
        assert_eq!(run_as(&format!("-g {java} A"), ""), expected);
    }
    let php = programs.add("php8.4", "PHP 8.4.1");
    let expected = format!("taskset -c 1 {php} -d opcache.jit_debug=48 a.php");
    assert_eq!(run_as(&format!("taskset -c 1 {php} a.php"), ""), expected);
    programs.add("erl", "emulator version 15.2");
    let mix = programs.add("mix", "1.0");
    assert_eq!(run_as(&mix, "ERL_FLAGS=+S 1"), format!("ERL_FLAGS='+JPperf dump +S 1' {mix}"));
}

#[test]
fn by_default_other_commands_get_nothing() {
    for line in [
        "./build.sh",
        "mvn test",
        "grep node a.txt",
        "env -C build ./bench node",
        "env PATH=/opt/suite run-benchmarks node",
        "python a.py",
        "ruby a.rb",
        "wasmtime a.wasm",
        "postgres",
    ] {
        assert_eq!(run_as(&format!("--call-graph dwarf {line}"), ""), line);
    }
}

#[test]
fn jit_log_adds_the_switches_that_cost_something() {
    let programs = Programs::new();
    let java = programs.add("java", "26");
    let old_java = programs.add("java11", "11.0.2");
    let new_ruby = programs.add("ruby", "3.4.1");
    let old_ruby = programs.add("ruby3.1", "3.1.2");
    for (line, text, is_added) in [
        (
            &*format!("-g {java} A"),
            "/out/hotspot-%p.log -Xlog:os=off -XX:+PreserveFramePointer A",
            true,
        ),
        (&format!("{java} A"), "JAVA_TOOL_OPTIONS", false),
        (&format!("{old_java} A"), "-Xlog", false),
        (&new_ruby, "RUBYOPT", true),
        (&old_ruby, "RUBYOPT", false),
        ("-g sh", "PYTHONPERFSUPPORT=1", true),
        ("python a.py", "PYTHONPERFSUPPORT", false),
        ("-g python -X perf a.py", "PYTHONPERFSUPPORT", false),
        ("sh", "NUMBA_ENABLE_PROFILING=1 NUMBA_DEBUGINFO=0", true),
        ("wasmtime run a.wasm", "wasmtime run --profile=jitdump a.wasm", true),
        ("wasmtime compile a.wasm", "--profile", false),
        ("postgres --single db", "postgres --single -c jit_profiling_support=on db", true),
    ] {
        let command = run_as(&format!("--jit-log {line}"), "");
        assert_eq!(command.contains(text), is_added, "{command}");
    }
    assert!(!run_as("--jit-log -g python", "PYTHON_JIT=1").contains("PYTHONPERFSUPPORT"));
}

#[test]
fn the_users_own_choices_are_left_alone() {
    let programs = Programs::new();
    for (line, variable) in [
        (programs.add("java", "17") + " -XX:+PrintAssembly A", ""),
        (programs.add("dotnet", "8.0.1"), "DOTNET_PerfMapEnabled=3"),
        (programs.add("erl", "15.2"), "ERL_FLAGS=+JPperf map"),
    ] {
        assert_eq!(run_as(&line, variable), line);
    }
}

/// A cell of the manual's table.
fn cell(runtime: &Runtime, needs_jit_log: bool) -> String {
    let switches = runtime.switches.iter().filter(|switch| switch.needs_jit_log == needs_jit_log);
    let switches = Vec::from_iter(switches);
    let parts = switches.chunk_by(|a, b| (a.kind, a.chains) == (b.kind, b.chains)).map(|group| {
        let words = Vec::from_iter(group.iter().map(|switch| switch.value)).join(" ");
        let words = words.replace("{tools}", "DIR/tools").replace("{folder}", "DIR");
        let condition = match group[0].chains {
            CallChains::None => "",
            CallChains::Walked => "with `-g`, ",
            CallChains::Dwarf => "with `--call-graph dwarf`, ",
        };
        match group[0].kind {
            SwitchKind::Arguments | SwitchKind::Preloaded => format!("{condition}`{words}`"),
            SwitchKind::Setting(name) => format!("{condition}`{name}={words}`"),
            SwitchKind::Options(name, between) => {
                format!("{condition}`{name}={}`", words.replace(' ', between))
            }
            SwitchKind::ConfigurationFile(name) => format!("a file in `{name}` with `{words}`"),
        }
    });
    Vec::from_iter(parts).join("; ")
}

#[test]
fn the_manual_has_the_table() {
    let row = |runtime: &Runtime| {
        format!("| {} | {} | {} |\n", runtime.name, cell(runtime, false), cell(runtime, true))
    };
    let table: String = RUNTIMES.iter().map(row).collect();
    let manual = fs::read_to_string("docs/recording.md").unwrap();
    assert!(manual.contains(&format!("|\n{table}\n")), "docs/recording.md should have:\n{table}");
}

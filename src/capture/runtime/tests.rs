use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::capture::options::CallChains;

/// What `jittui record LINE` adds if `variable` is set, and the command that it then runs.
fn added(line: &str, variable: &str) -> (Additions, String) {
    let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
    let (options, folder) = (&Options::parse(&words).unwrap(), tempfile::tempdir().unwrap());
    let environment = &|name: &str| Some(variable.strip_prefix(name)?.strip_prefix('=')?.into());
    let additions =
        Additions::new(&Invocation { options, folder: folder.path(), environment }).unwrap();
    let own = additions.own_variables.iter().map(|(name, it)| format!("{name}={}", quoted(it)));
    let command = additions.applied_to(&options.command).into_iter().map(|word| quoted(&word));
    let text = Vec::from_iter(own.chain(command)).join(" ");
    (additions, text.replace(folder.path().to_str().unwrap(), "/out"))
}

fn value(line: &str, variable: &str, name: &str) -> Option<String> {
    let (_, value) = added(line, variable).0.environment().find(|it| it.0 == name)?;
    value.into_string().ok()
}

#[test]
fn switches_on_the_runtime_that_is_the_command() {
    let php = "php -d opcache.jit_debug=48 a.php";
    for (line, command) in [
        ("taskset -c 1 php a.php", &*format!("PHP_INI_SCAN_DIR=:/out taskset -c 1 {php}")),
        ("env A=/java-17 php a.php", &format!("PHP_INI_SCAN_DIR=:/out env A=/java-17 {php}")),
        ("/v/python3.13t a.py", "PYTHONPERFSUPPORT=1 /v/python3.13t a.py"),
        ("--call-graph dwarf,64 python", "PYTHONPERFSUPPORT=1 PYTHON_PERF_JIT_SUPPORT=1 python"),
        ("rebar3 eunit", "ERL_FLAGS='+JPperf dump' rebar3 eunit"),
        ("wasmtime run a.wasm", "wasmtime run --profile=jitdump a.wasm"),
        ("wasmtime a.wasm 1", "wasmtime --profile=jitdump a.wasm 1"),
        ("postgres --single db", "postgres --single -c jit_profiling_support=on db"),
    ] {
        assert_eq!(added(line, "").1, command);
    }
}

#[test]
fn any_command_gets_the_variables_with_the_users_own_options_last() {
    let node = value("-g ./build.sh", "NODE_OPTIONS=--trace-exit", "NODE_OPTIONS").unwrap();
    assert_eq!(
        node,
        "--perf-prof --perf-basic-prof --interpreted-frames-native-stack --trace-exit"
    );
    assert!(value("mvn test", "", "JAVA_TOOL_OPTIONS").unwrap().ends_with("+DumpPerfMapAtExit"));
    assert_eq!(value("java A", "", "JAVA_TOOL_OPTIONS"), None);
    assert!(value("java -XX:LogFile=mine A", "", "JAVA_TOOL_OPTIONS").is_some());
}

#[test]
fn leaves_other_programs_and_the_users_choices_alone() {
    for (line, variable) in [
        ("grep node a.txt", ""),
        ("timeout 5 sh node", ""),
        ("wasmtime compile a.wasm", ""),
        ("node --perf-basic-prof a.js", ""),
        ("java -XX:+DumpPerfMapAtExit A", ""),
        ("python -X perf a.py", ""),
        ("python a.py", "PYTHONPERFSUPPORT=0"),
        ("dotnet a.dll", "DOTNET_PerfMapEnabled=3"),
        ("erl", "ERL_FLAGS=+JPperf map"),
    ] {
        assert_eq!(added(line, variable).1, line);
    }
}

fn install(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, script).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_runtime_that_refuses_its_switch_does_not_get_it() {
    let folder = tempfile::tempdir().unwrap();
    for (stand_in, accepts) in [("true", true), ("false", false)] {
        let ruby = folder.path().join(format!("ruby{}", u8::from(accepts)));
        std::os::unix::fs::symlink(find_program(stand_in.as_ref()).unwrap(), &ruby).unwrap();
        assert_eq!(value(ruby.to_str().unwrap(), "", "RUBYOPT").is_some(), accepts);
    }
}

#[test]
fn gives_a_jvm_only_the_flags_that_it_knows() {
    let jdk = tempfile::tempdir().unwrap();
    let java = jdk.path().join("bin/java");
    install(&java, "");
    for (version, is_new) in
        [("1.8.0_392", false), ("11.0.2", false), ("17.0.15", true), ("25", true)]
    {
        fs::write(jdk.path().join("release"), format!("JAVA_VERSION=\"{version}\"\n")).unwrap();
        let (_, command) = added(&format!("-g {} A", java.display()), "");
        assert_eq!(command.contains("DumpPerfMapAtExit"), is_new, "{command}");
        assert!(command.contains("-XX:+PreserveFramePointer"), "{command}");
        assert!(command.ends_with("-XX:LogFile=/out/hotspot-%p.log A"), "{command}");
    }
}

/// A cell of the manual's table.
fn cell(prefix: &str, separator: &str, flags: &[Flags]) -> Option<String> {
    let part = |chains, condition: &str, prefix: &str| {
        let flags = flags.iter().filter(|(_, least)| *least == chains);
        let words = Vec::from_iter(flags.flat_map(|(words, _)| words.split(' '))).join(separator);
        (!words.is_empty()).then(|| format!("{condition}`{prefix}{words}`"))
    };
    let parts = [
        part(CallChains::None, "", prefix),
        part(CallChains::Walked, "with `-g`, ", ""),
        part(CallChains::Dwarf, "with `--call-graph dwarf`, ", prefix),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join("; ")).filter(|cell| !cell.is_empty())
}

#[test]
fn the_manual_has_the_table() {
    let row = |runtime: &Runtime| {
        let variables = runtime.variables.iter().filter_map(|it| match it.kind {
            VariableKind::Setting => cell(&format!("{}=", it.name), " ", it.value),
            VariableKind::Options(between) => cell(&format!("{}=", it.name), between, it.value),
            VariableKind::Configuration => {
                Some(format!("a file in `{}` with {}", it.name, cell("", " ", it.value)?))
            }
        });
        let arguments = cell("", " ", runtime.arguments)
            .map(|cell| format!("`{}`: {cell}", runtime.commands[0]));
        let (variables, arguments) = (Vec::from_iter(variables), arguments.unwrap_or_default());
        format!("| {} | {} | {arguments} |\n", runtime.name, variables.join("; "))
    };
    let table: String = RUNTIMES.iter().map(row).collect();
    let manual = fs::read_to_string("docs/recording.md").unwrap();
    assert!(manual.contains(&format!("|\n{table}\n")), "docs/recording.md should have:\n{table}");
}

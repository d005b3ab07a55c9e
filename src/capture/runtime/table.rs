//! Every runtime that has a switch. The manual's table is made from this one.

use std::ffi::OsString;

use crate::capture::options::CallChains;

pub struct Runtime {
    pub name: &'static str,
    /// The programs that are this runtime, without their versions.
    pub commands: &'static [&'static str],
    /// How the name of a file that it maps begins.
    pub binaries: &'static [&'static str],
    /// One of these in the command or in a variable says that the user has decided.
    pub signs: &'static [&'static str],
    /// Set for every command, since any may start this runtime.
    pub variables: &'static [Variable],
    /// Added if it is the command.
    pub arguments: &'static [Flags],
    /// Behind how many of the command's own arguments; `None` if they take no such flags.
    pub position: fn(&[OsString]) -> Option<usize>,
    /// Older releases refuse the variables, so the runtime is first run with them and these.
    pub trial: Option<&'static [&'static str]>,
}

pub struct Variable {
    pub name: &'static str,
    pub value: &'static [Flags],
    pub kind: VariableKind,
}

#[derive(Clone, Copy)]
pub enum VariableKind {
    /// If it is set, the user has decided.
    Setting,
    /// Options with this between them. Those that are there come last, and so win.
    Options(&'static str),
    /// Folders of configuration files. The value is the content of one more file.
    Configuration,
}

/// Words, and the least call chains for which they are added.
pub type Flags = (&'static str, CallChains);

const fn always(flags: &'static str) -> Flags {
    (flags, CallChains::None)
}

const fn options(name: &'static str, separator: &'static str, value: &'static [Flags]) -> Variable {
    Variable { name, value, kind: VariableKind::Options(separator) }
}

const fn enabled(name: &'static str) -> Variable {
    Variable { name, value: const { &[always("1")] }, kind: VariableKind::Setting }
}

const PLAIN: Runtime = Runtime {
    name: "",
    commands: &[],
    binaries: &[],
    signs: &[],
    variables: &[],
    arguments: &[],
    position: |_| Some(0),
    trial: None,
};

/// V8 buffers its dump, and a signal loses the end, which has the hottest code. The map has it too.
const V8: Flags = always("--perf-prof --perf-basic-prof");
const V8_FRAMES: Flags = ("--interpreted-frames-native-stack", CallChains::Walked);
/// Otherwise V8 leaves a useless log for each isolate. `+` is a temporary file, whereas `/dev/null`
/// would send the log to standard output.
const V8_NO_LOG: Flags = always("--no-logfile-per-isolate --logfile=+");
const JVM_FRAMES: Flags = ("-XX:+PreserveFramePointer", CallChains::Walked);
/// The bits of ZEND_JIT_DEBUG_PERF and ZEND_JIT_DEBUG_PERF_DUMP.
const PHP_DUMP: Flags = always("opcache.jit_debug=48");

pub const JAVA: &str = "Java";

pub static RUNTIMES: [Runtime; 15] = [
    Runtime {
        name: "Node.js",
        commands: &["node", "nodejs"],
        binaries: &["node", "libnode"],
        signs: &["--perf-prof", "--perf-basic-prof"],
        variables: &[options("NODE_OPTIONS", " ", &[V8, V8_FRAMES])],
        arguments: &[V8, V8_NO_LOG, V8_FRAMES],
        ..PLAIN
    },
    Runtime {
        name: "Deno",
        commands: &["deno"],
        binaries: &["deno"],
        signs: &["--perf-prof", "--perf-basic-prof"],
        variables: &[options("DENO_V8_FLAGS", ",", &[V8, V8_NO_LOG, V8_FRAMES])],
        ..PLAIN
    },
    Runtime {
        name: "Bun",
        commands: &["bun"],
        binaries: &["bun"],
        variables: &[enabled("BUN_JSC_useJITDump")],
        trial: Some(&["-e", "0"]),
        ..PLAIN
    },
    Runtime {
        name: JAVA,
        commands: &["java"],
        binaries: &["libjvm"],
        signs: &["DumpPerfMapAtExit", "libperf-jvmti"],
        // A script may start any JDK, and those before 17 do not know the last flag.
        variables: &[options(
            "JAVA_TOOL_OPTIONS",
            " ",
            &[
                always("-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions"),
                always("-XX:+DumpPerfMapAtExit"),
                JVM_FRAMES,
            ],
        )],
        // The last keeps the listings out of the program's output, and all else that the JVM prints.
        arguments: &[
            always("-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -XX:+PrintAssembly"),
            always("-XX:-DisplayVMOutput"),
            JVM_FRAMES,
        ],
        ..PLAIN
    },
    Runtime {
        name: ".NET",
        commands: &["dotnet"],
        binaries: &["libcoreclr"],
        variables: &[enabled("DOTNET_PerfMapEnabled")],
        ..PLAIN
    },
    Runtime {
        name: "Mono",
        commands: &["mono", "mono-sgen"],
        binaries: &["mono"],
        signs: &["--jitmap", "--jitdump"],
        variables: &[options("MONO_ENV_OPTIONS", " ", &[always("--jitmap")])],
        ..PLAIN
    },
    // From 3.12 on, CPython obeys the first variable and writes a map. From 3.13 on, the second
    // makes it write a jitdump instead, whose one gain is the tables for unwinding.
    Runtime {
        name: "CPython",
        commands: &["python", "pytest"],
        binaries: &["python", "libpython"],
        signs: &["-Xperf", "-X perf"],
        variables: &[
            enabled("PYTHONPERFSUPPORT"),
            Variable { value: &[("1", CallChains::Dwarf)], ..enabled("PYTHON_PERF_JIT_SUPPORT") },
        ],
        ..PLAIN
    },
    // Without the second variable, its copy of Intel's stub never loads the collector.
    Runtime {
        name: "numba",
        variables: &[
            enabled("NUMBA_ENABLE_PROFILING"),
            enabled("INTEL_JIT_BACKWARD_COMPATIBILITY"),
        ],
        ..PLAIN
    },
    Runtime {
        name: "Julia",
        commands: &["julia"],
        binaries: &["libjulia"],
        variables: &[enabled("ENABLE_JITPROFILING")],
        ..PLAIN
    },
    // The first option alone would also switch YJIT on.
    Runtime {
        name: "Ruby",
        commands: &["ruby"],
        binaries: &["ruby", "libruby"],
        signs: &["--yjit-perf", "RUBY_YJIT_ENABLE"],
        variables: &[options("RUBYOPT", " ", &[always("--yjit-perf --disable-yjit")])],
        trial: Some(&["--disable-gems", "-e", "RubyVM::YJIT"]),
        ..PLAIN
    },
    Runtime {
        name: "Erlang",
        commands: &["erl", "escript", "rebar", "elixir", "iex", "mix"],
        binaries: &["beam"],
        signs: &["+JPperf"],
        variables: &[options("ERL_FLAGS", " ", &[always("+JPperf dump")])],
        ..PLAIN
    },
    Runtime {
        name: "PHP",
        commands: &["php", "php-cgi", "php-fpm"],
        binaries: &["php"],
        signs: &["opcache.jit_debug"],
        variables: &[Variable {
            name: "PHP_INI_SCAN_DIR",
            value: &[PHP_DUMP],
            kind: VariableKind::Configuration,
        }],
        arguments: &[always("-d"), PHP_DUMP],
        ..PLAIN
    },
    Runtime {
        name: "wasmtime",
        commands: &["wasmtime"],
        binaries: &["wasmtime"],
        signs: &["--profile"],
        arguments: &[always("--profile=jitdump")],
        // The flag belongs behind `run` or `serve`; a module's name alone implies `run`.
        position: |words| match &*words.first()?.to_string_lossy() {
            "run" | "serve" => Some(1),
            word => (word.starts_with('-') || word.contains(['.', '/'])).then_some(0),
        },
        ..PLAIN
    },
    Runtime {
        name: "PostgreSQL",
        commands: &["postgres"],
        binaries: &["postgres"],
        signs: &["jit_profiling_support"],
        arguments: &[always("-c jit_profiling_support=on")],
        position: |words| match words.first().and_then(|word| word.to_str()) {
            Some("--single") => Some(1),
            Some("--boot" | "--check" | "--describe-config" | "--help" | "--version" | "-V") => {
                None
            }
            _ => Some(0),
        },
        ..PLAIN
    },
    Runtime {
        name: "qemu-user",
        binaries: &["qemu-"],
        signs: &["-jitdump", "-perfmap"],
        variables: &[enabled("QEMU_JITDUMP")],
        ..PLAIN
    },
];

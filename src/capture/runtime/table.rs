//! Every runtime that has a switch. The manual's table is made from this one.
//!
//! A switch is on by default only if the runtime is the command, and only in the versions on which
//! `tests/record/unchanged.rs` has shown that it leaves the program as it is.

use std::ffi::OsString;
use std::ops::RangeInclusive;

use crate::capture::options::CallChains;

/// The first two numbers of a version.
pub type Version = (u32, u32);
const ANY: u32 = u32::MAX;

pub struct Runtime {
    pub name: &'static str,
    /// The programs that are this runtime, without their versions.
    pub commands: &'static [&'static str],
    /// How the name of a file that it maps begins.
    pub binaries: &'static [&'static str],
    /// One of these in the command or in a variable says that the user has chosen the switches.
    pub signs: &'static [&'static str],
    pub switches: &'static [Switch],
    /// After how many of the command's own arguments ours go; `None` if that command takes none.
    pub position: fn(&[OsString]) -> Option<usize>,
    /// `None` if no version refuses the switches, and all of them wait for `--jit-log`.
    pub versions: Option<Versions>,
    /// What call chains lack without `--jit-log`.
    pub chains_lack: Option<&'static str>,
}

pub struct Versions {
    /// A program and the arguments with which it prints its version and does nothing else.
    pub query: &'static [&'static str],
    /// An older version gets no switch at all, and a newer one only with `--jit-log`.
    pub tested: RangeInclusive<Version>,
}

pub struct Switch {
    pub kind: SwitchKind,
    /// Words with spaces between them. `{folder}` is the recording's folder, and `{tools}` is a
    /// folder in it that is removed after the run.
    pub value: &'static str,
    pub needs_jit_log: bool,
    /// It is added only if at least these call chains are recorded.
    pub chains: CallChains,
    pub since: Version,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SwitchKind {
    /// Only if the runtime is the command.
    Arguments,
    /// A variable. If the user has set it, the runtime gets no switch.
    Setting(&'static str),
    /// A variable of options, and the text between two. The user's own come last, and so win.
    Options(&'static str, &'static str),
    /// A variable that lists folders of configuration files. The value is the text of one more file.
    ConfigurationFile(&'static str),
    /// Flags that node's preloaded library hands to V8.
    Preloaded,
}

impl SwitchKind {
    pub fn variable(self) -> Option<&'static str> {
        match self {
            Self::Setting(name) | Self::Options(name, _) | Self::ConfigurationFile(name) => {
                Some(name)
            }
            Self::Arguments | Self::Preloaded => None,
        }
    }
}

use SwitchKind::{Arguments, ConfigurationFile, Options, Preloaded, Setting};

const fn by_default(kind: SwitchKind, value: &'static str) -> Switch {
    Switch { kind, value, needs_jit_log: false, chains: CallChains::None, since: (0, 0) }
}

const fn with_jit_log(kind: SwitchKind, value: &'static str) -> Switch {
    Switch { needs_jit_log: true, ..by_default(kind, value) }
}

const fn for_chains(kind: SwitchKind, value: &'static str) -> Switch {
    Switch { chains: CallChains::Walked, ..with_jit_log(kind, value) }
}

const fn versions(
    query: &'static [&'static str],
    tested: RangeInclusive<Version>,
) -> Option<Versions> {
    Some(Versions { query, tested })
}

const PLAIN: Runtime = Runtime {
    name: "",
    commands: &[],
    binaries: &[],
    signs: &[],
    switches: &[],
    position: |_| Some(0),
    versions: None,
    chains_lack: None,
};

/// Without these V8 writes a log into the current folder. `+` is a temporary file, whereas
/// `/dev/null` would send the log to standard output.
const V8_NO_LOG: &str = "--no-logfile-per-isolate --logfile=+";
/// Without the last flag, older versions also print each deoptimisation on standard output.
const V8_LOG: &str = "--log-code --log-deopt --log-ic --redirect-code-traces";
/// It gives each interpreted function a copy of the interpreter's entry code.
const V8_FRAMES: &str = "--interpreted-frames-native-stack";
const V8_CHAINS_LACK: Option<&str> = Some("the names of interpreted JavaScript functions");
const DENO_FLAGS: SwitchKind = Options("DENO_V8_FLAGS", ",");
/// The JVM prints a line about this variable on its standard error.
const JAVA_OPTIONS: SwitchKind = Options("JAVA_TOOL_OPTIONS", " ");
/// It makes the compilers note the line of every instruction, and changes no code.
const JAVA_LINES: &str = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints";
/// The bits of ZEND_JIT_DEBUG_PERF and ZEND_JIT_DEBUG_PERF_DUMP.
const PHP_DUMP: &str = "opcache.jit_debug=48";

pub const NODE: &str = "Node.js";
pub const CPYTHON: &str = "CPython";
pub const JAVA: &str = "Java";
/// The major versions of V8 in node 16 to 26. The preloaded library checks them in each process.
pub const NODE_V8_VERSIONS: RangeInclusive<u32> = 9..=14;

pub static RUNTIMES: [Runtime; 16] = [
    Runtime {
        name: NODE,
        commands: &["node", "nodejs"],
        binaries: &["node", "libnode"],
        switches: &[
            by_default(Preloaded, "--perf-prof"),
            by_default(Preloaded, V8_NO_LOG),
            with_jit_log(Preloaded, V8_LOG),
            // The library opens a file in the recording's folder in place of this one.
            with_jit_log(Preloaded, "--logfile=jittui-v8.log"),
            with_jit_log(Preloaded, "--trace-deopt --redirect-code-traces-to=jittui-v8.log"),
            for_chains(Preloaded, V8_FRAMES),
        ],
        chains_lack: V8_CHAINS_LACK,
        ..PLAIN
    },
    Runtime {
        name: JAVA,
        commands: &["java"],
        binaries: &["libjvm"],
        // The flags that print the JVM's flags would print ours too.
        signs: &[
            "-XX:LogFile",
            "+PrintAssembly",
            "DebugNonSafepoints",
            "+PrintCommandLineFlags",
            "+PrintVMOptions",
            "+PrintFlags",
        ],
        switches: &[
            by_default(Arguments, JAVA_LINES),
            with_jit_log(Arguments, "-XX:+PrintAssembly -XX:+LogCompilation -XX:-DisplayVMOutput"),
            with_jit_log(Arguments, "-XX:LogFile={folder}/hotspot-%p.log"),
            // It keeps a warning about the missing hsdis out of the program's output.
            Switch { since: (17, 0), ..with_jit_log(Arguments, "-Xlog:os=off") },
            for_chains(Arguments, "-XX:+PreserveFramePointer"),
            with_jit_log(JAVA_OPTIONS, JAVA_LINES),
            for_chains(JAVA_OPTIONS, "-XX:+PreserveFramePointer"),
        ],
        // Java 8 calls itself 1.8. Unlike `-version`, this starts no JVM.
        versions: versions(&["java", "-fullversion"], (1, 8)..=(25, ANY)),
        ..PLAIN
    },
    Runtime {
        name: "Deno",
        commands: &["deno"],
        binaries: &["deno"],
        signs: &["--perf-prof", "--perf-basic-prof", "--prof", "--logfile"],
        switches: &[
            // V8 buffers its dump, and a signal loses the end. The map has those names too.
            by_default(DENO_FLAGS, "--perf-prof --perf-prof-path={folder} --perf-basic-prof"),
            by_default(DENO_FLAGS, V8_NO_LOG),
            with_jit_log(DENO_FLAGS, V8_LOG),
            with_jit_log(DENO_FLAGS, "--logfile-per-isolate --logfile={folder}/v8.log"),
            with_jit_log(DENO_FLAGS, "--redirect-code-traces-to={folder}/v8-traces.txt"),
            for_chains(DENO_FLAGS, V8_FRAMES),
        ],
        versions: versions(&["deno", "--version"], (2, 1)..=(2, 8)),
        chains_lack: V8_CHAINS_LACK,
        ..PLAIN
    },
    // Any other Lua obeys the variable too, and the script is gone once the recording has ended.
    Runtime {
        name: "LuaJIT",
        commands: &["luajit"],
        binaries: &["luajit", "libluajit"],
        switches: &[with_jit_log(
            Setting("LUA_INIT"),
            "if jit then (loadfile('{tools}/luajit.lua') or type)('{folder}') end",
        )],
        ..PLAIN
    },
    Runtime {
        name: "Bun",
        commands: &["bun"],
        binaries: &["bun"],
        // With `BUN_JSC_jitDumpDirectory`, Bun 1.3 aborts.
        switches: &[by_default(Setting("BUN_JSC_useJITDump"), "1")],
        versions: versions(&["bun", "--version"], (1, 3)..=(1, 3)),
        ..PLAIN
    },
    Runtime {
        name: ".NET",
        commands: &["dotnet"],
        binaries: &["libcoreclr"],
        signs: &["COMPlus_PerfMapEnabled"],
        switches: &[by_default(Setting("DOTNET_PerfMapEnabled"), "1")],
        versions: versions(&["dotnet", "--list-runtimes"], (8, 0)..=(10, 0)),
        ..PLAIN
    },
    Runtime {
        name: "Mono",
        commands: &["mono", "mono-sgen"],
        binaries: &["mono"],
        signs: &["--jitmap", "--jitdump"],
        switches: &[by_default(Options("MONO_ENV_OPTIONS", " "), "--jitmap")],
        versions: versions(&["mono", "--version"], (6, 8)..=(6, 12)),
        ..PLAIN
    },
    Runtime {
        name: "Julia",
        commands: &["julia"],
        binaries: &["libjulia"],
        switches: &[
            by_default(Setting("ENABLE_JITPROFILING"), "1"),
            by_default(Setting("JITDUMPDIR"), "{tools}"),
        ],
        versions: versions(&["julia", "--version"], (1, 10)..=(1, 12)),
        ..PLAIN
    },
    // The versions are those of the emulator in OTP 25 to 29. One without the JIT refuses the query.
    Runtime {
        name: "Erlang",
        commands: &["erl", "escript", "rebar", "elixir", "iex", "mix"],
        binaries: &["beam"],
        signs: &["+JPperf"],
        switches: &[by_default(Options("ERL_FLAGS", " "), "+JPperf dump")],
        versions: versions(&["erl", "+JPperf", "dump", "-version"], (13, 0)..=(17, ANY)),
        ..PLAIN
    },
    Runtime {
        name: "PHP",
        commands: &["php", "php-cgi", "php-fpm"],
        binaries: &["php"],
        signs: &["opcache.jit_debug"],
        switches: &[
            by_default(Arguments, "-d"),
            by_default(Arguments, PHP_DUMP),
            with_jit_log(ConfigurationFile("PHP_INI_SCAN_DIR"), PHP_DUMP),
        ],
        versions: versions(&["php", "--version"], (8, 2)..=(8, 5)),
        ..PLAIN
    },
    // From 3.12 on, CPython obeys the first variable and writes a map. From 3.13 on, the second
    // makes it write a jitdump instead, which has the tables for unwinding. Both turn its JIT off.
    Runtime {
        name: CPYTHON,
        commands: &["python", "pytest"],
        binaries: &["python", "libpython"],
        signs: &["-Xperf", "-X perf", "PYTHON_JIT"],
        switches: &[
            for_chains(Setting("PYTHONPERFSUPPORT"), "1"),
            Switch {
                chains: CallChains::Dwarf,
                ..for_chains(Setting("PYTHON_PERF_JIT_SUPPORT"), "1")
            },
        ],
        chains_lack: Some("the Python functions"),
        ..PLAIN
    },
    Runtime {
        name: "numba",
        binaries: &["libllvmlite"],
        switches: &[
            with_jit_log(Setting("NUMBA_ENABLE_PROFILING"), "1"),
            // The first would otherwise turn on a debug build, which inlines nothing.
            with_jit_log(Setting("NUMBA_DEBUGINFO"), "0"),
            // Otherwise its copy of Intel's stub never loads the collector.
            with_jit_log(Setting("INTEL_JIT_BACKWARD_COMPATIBILITY"), "1"),
        ],
        ..PLAIN
    },
    // The first option gives YJIT's code frame pointers, and alone it would also switch YJIT on.
    Runtime {
        name: "Ruby",
        commands: &["ruby"],
        binaries: &["ruby", "libruby"],
        signs: &["--yjit-perf", "RUBY_YJIT_ENABLE"],
        switches: &[with_jit_log(Options("RUBYOPT", " "), "--yjit-perf --disable-yjit")],
        versions: versions(
            &["ruby", "--disable-gems", "-e", "RubyVM::YJIT;puts(RUBY_VERSION)"],
            (3, 3)..=(4, 0),
        ),
        ..PLAIN
    },
    // It writes its dump into the current folder.
    Runtime {
        name: "wasmtime",
        commands: &["wasmtime"],
        binaries: &["wasmtime"],
        signs: &["--profile"],
        switches: &[with_jit_log(Arguments, "--profile=jitdump")],
        // The flag belongs after `run` or `serve`; a module's name alone implies `run`.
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
        switches: &[with_jit_log(Arguments, "-c jit_profiling_support=on")],
        position: |words| match words.first().and_then(|word| word.to_str()) {
            Some("--single") => Some(1),
            Some("--boot" | "--check" | "--describe-config" | "--help" | "--version" | "-V") => {
                None
            }
            _ => Some(0),
        },
        ..PLAIN
    },
    // It writes its dump into the current folder.
    Runtime {
        name: "qemu-user",
        binaries: &["qemu-"],
        signs: &["-jitdump", "-perfmap"],
        switches: &[with_jit_log(Setting("QEMU_JITDUMP"), "1")],
        ..PLAIN
    },
];

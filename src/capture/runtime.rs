//! The runtimes that are recognised by name, and what makes each of them describe its code.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::options::{CallChains, Options};
use super::process::find_program;
use crate::model::Pid;

/// Programs that run the rest of their arguments.
const WRAPPERS: [&str; 9] =
    ["env", "taskset", "numactl", "nice", "chrt", "timeout", "time", "setarch", "stdbuf"];

/// The first JDK that prints code without hsdis and can write a perf map.
const FIRST_SELF_SUFFICIENT_JDK: u32 = 17;

/// Keeps the listings out of the program's output, and with them all else that the JVM prints.
const QUIET_JVM: &str = "-XX:-DisplayVMOutput";

/// What is added to a command.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Additions {
    /// How many words of the command come before `arguments`.
    position: usize,
    arguments: Vec<OsString>,
    pub environment: Vec<(&'static str, OsString)>,
}

/// Looks up a variable of the command's environment.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

impl Additions {
    /// Nothing is added that the user has decided already. Logs are sent to `folder`.
    pub fn for_command(options: &Options, folder: &Path, environment: Environment) -> Self {
        let command = &options.command;
        let is_wrapper = |word: &OsStr| WRAPPERS.contains(&&*stem(word));
        for (index, program) in command.iter().enumerate() {
            // A wrapper's own arguments, of which `setarch`'s are programs too.
            let text = program.to_string_lossy();
            if is_wrapper(program) || index > 0 && (text.contains('=') || text == env::consts::ARCH)
            {
                continue;
            }
            let rest = &command[index + 1..];
            match (Invocation { program, rest, options, folder, environment }).additions() {
                Some(found) => return Self { position: found.position + index + 1, ..found },
                None if index == 0 || find_program(program).is_some() => break,
                None => {}
            }
        }
        Self::default()
    }

    /// What the user would otherwise miss.
    pub fn side_effect(&self) -> Option<String> {
        self.arguments.contains(&QUIET_JVM.into()).then(|| {
            "the JVM's own messages, such as those of -XX:+Print flags, go to hotspot-PID.log"
                .into()
        })
    }

    pub fn applied_to(&self, command: &[OsString]) -> Vec<OsString> {
        let (before, after) = command.split_at(self.position);
        [before, &self.arguments, after].concat()
    }

    /// Each addition as one would type it.
    pub fn words(&self) -> Vec<String> {
        let variables =
            self.environment.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
        variables.chain(self.arguments.iter().map(|argument| quoted(argument))).collect()
    }

    fn arguments<T: Into<OsString>>(arguments: impl IntoIterator<Item = T>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// How to make a running runtime describe its code, where there is a way.
pub fn advice_for_running(Pid(pid): Pid) -> Option<String> {
    let program = fs::read_link(format!("/proc/{pid}/exe")).ok()?;
    (stem(program.as_os_str()) == "java").then(|| {
        format!("for Java's methods, run `jcmd {pid} Compiler.perfmap` before the recording ends")
    })
}

fn quoted(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "%+,-./:=_".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// The program's name without its folder and version: `python` for `/usr/bin/python3.13t`.
fn stem(program: &OsStr) -> String {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    let version = name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len());
    name[..version].trim_end_matches('-').into()
}

struct Invocation<'a> {
    program: &'a OsStr,
    rest: &'a [OsString],
    options: &'a Options,
    folder: &'a Path,
    environment: Environment<'a>,
}

impl Invocation<'_> {
    /// `None` if the program is not a runtime.
    fn additions(&self) -> Option<Additions> {
        Some(match &*stem(self.program) {
            "node" | "nodejs" => self.node(),
            "npm" | "npx" | "pnpm" | "yarn" => {
                self.appended("NODE_OPTIONS", "--perf-", "--perf-prof")
            }
            "java" => self.java(),
            "python" | "pytest" => self.python(),
            "wasmtime" => self.wasmtime(),
            "erl" | "escript" | "rebar" | "elixir" | "iex" | "mix" => {
                self.appended("ERL_FLAGS", "+JPperf", "+JPperf dump")
            }
            // The bits of ZEND_JIT_DEBUG_PERF and ZEND_JIT_DEBUG_PERF_DUMP.
            "php" | "php-cgi" | "php-fpm" if self.mentions("opcache.jit_debug") => {
                Additions::default()
            }
            "php" | "php-cgi" | "php-fpm" => Additions::arguments(["-d", "opcache.jit_debug=48"]),
            name if name == "dotnet" || self.is_dotnet_app() => {
                self.variables(&["DOTNET_PerfMapEnabled"])
            }
            _ => return None,
        })
    }

    fn mentions(&self, text: &str) -> bool {
        self.rest.iter().any(|word| word.to_string_lossy().contains(text))
    }

    /// Sets all of `names` to 1, unless one of them is set.
    fn variables(&self, names: &[&'static str]) -> Additions {
        let decided = names.iter().any(|name| (self.environment)(name).is_some());
        let environment = names.iter().filter(|_| !decided).map(|&name| (name, "1".into()));
        Additions { environment: environment.collect(), ..Additions::default() }
    }

    /// Adds `flags` to those in the variable `name`, unless `sign` is there or in the arguments.
    fn appended(&self, name: &'static str, sign: &str, flags: &str) -> Additions {
        let mut value = (self.environment)(name).unwrap_or_default();
        if self.mentions(sign) || value.to_string_lossy().contains(sign) {
            return Additions::default();
        }
        value.push(if value.is_empty() { "" } else { " " });
        value.push(flags);
        Additions { environment: vec![(name, value)], ..Additions::default() }
    }

    fn node(&self) -> Additions {
        if self.mentions("--perf-prof") || self.mentions("--perf-basic-prof") {
            return Additions::default();
        }
        // Otherwise V8 leaves a useless log for each isolate. `+` is a temporary file, whereas
        // `/dev/null` would send the log to standard output.
        let no_log = ["--no-logfile-per-isolate", "--logfile=+"];
        let frames = (self.options.call_chains != CallChains::None)
            .then_some("--interpreted-frames-native-stack");
        Additions::arguments(["--perf-prof"].into_iter().chain(no_log).chain(frames))
    }

    /// The log has each method's code, with its comments and its time. The map adds the interpreter
    /// and the stubs.
    fn java(&self) -> Additions {
        if ["-XX:LogFile", "-XX:+DumpPerfMapAtExit", "libperf-jvmti"]
            .iter()
            .any(|it| self.mentions(it))
        {
            return Additions::default();
        }
        let mut log = OsString::from("-XX:LogFile=");
        log.push(self.folder.join("hotspot-%p.log"));
        let mut additions = Additions::arguments([
            "-XX:+UnlockDiagnosticVMOptions",
            "-XX:+DebugNonSafepoints",
            "-XX:+PrintAssembly",
            QUIET_JVM,
        ]);
        let flags: &[&str] = if self.jdk_version().is_none_or(|it| it >= FIRST_SELF_SUFFICIENT_JDK)
        {
            // The last one keeps a warning about the missing hsdis out of the program's output.
            &["-XX:+LogVMOutput", "-XX:+DumpPerfMapAtExit", "-Xlog:os=off"]
        } else {
            &["-XX:+LogCompilation"]
        };
        let frames =
            (self.options.call_chains != CallChains::None).then_some(&"-XX:+PreserveFramePointer");
        additions.arguments.extend(flags.iter().chain(frames).map(Into::into).chain([log]));
        additions
    }

    /// From the `release` file at the top of the JDK. Java 8 calls itself 1.8.
    fn jdk_version(&self) -> Option<u32> {
        let java = self.path()?;
        let mut homes = java.ancestors().skip(2).take(2);
        let release = homes.find_map(|home| fs::read_to_string(home.join("release")).ok())?;
        let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
        version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    /// From 3.12 on, CPython obeys the first variable and writes a map. From 3.13 on, the second
    /// makes it write a jitdump instead, whose one gain is the tables for unwinding.
    fn python(&self) -> Additions {
        let names = ["PYTHONPERFSUPPORT", "PYTHON_PERF_JIT_SUPPORT"];
        let is_perf = |word: &OsString| word.to_string_lossy().starts_with("perf");
        let has_option = self.mentions("-Xperf")
            || self.rest.array_windows().any(|[flag, value]| flag == "-X" && is_perf(value));
        if has_option || names.iter().any(|name| (self.environment)(name).is_some()) {
            return Additions::default();
        }
        self.variables(if self.options.call_chains == CallChains::Dwarf {
            &names
        } else {
            &names[..1]
        })
    }

    /// The flag belongs behind `run` or `serve`; a module's name alone implies `run`.
    fn wasmtime(&self) -> Additions {
        let first = self.rest.first().map(|word| word.to_string_lossy()).unwrap_or_default();
        let position = match &*first {
            _ if self.mentions("--profile") => return Additions::default(),
            "run" | "serve" => 1,
            word if word.starts_with('-') || word.contains(['.', '/']) => 0,
            _ => return Additions::default(),
        };
        Additions { position, ..Additions::arguments(["--profile=jitdump"]) }
    }

    /// A .NET program's own launcher has its configuration beside it.
    fn is_dotnet_app(&self) -> bool {
        self.path().is_some_and(|path| path.with_added_extension("runtimeconfig.json").exists())
    }

    fn path(&self) -> Option<PathBuf> {
        find_program(self.program)?.canonicalize().ok()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// The command that `jittui record LINE` runs if `variable` is set, as one would type it.
    fn completed(line: &str, variable: &str) -> String {
        let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let options = Options::parse(&words).unwrap();
        let environment = |name: &str| Some(variable.strip_prefix(name)?.strip_prefix('=')?.into());
        let additions = Additions::for_command(&options, "/out".as_ref(), &environment);
        let mut words = additions.words();
        words.truncate(additions.environment.len());
        words.extend(additions.applied_to(&options.command).iter().map(|word| quoted(word)));
        words.join(" ")
    }

    #[test]
    fn switches_on_each_runtime() {
        for (line, command) in [
            ("php8.3 a.php", "php8.3 -d opcache.jit_debug=48 a.php"),
            ("taskset -c 1 php a.php", "taskset -c 1 php -d opcache.jit_debug=48 a.php"),
            (
                "env HOME=/lib/java-17 php a.php",
                "env HOME=/lib/java-17 php -d opcache.jit_debug=48 a.php",
            ),
            ("/v/python3.13t a.py", "PYTHONPERFSUPPORT=1 /v/python3.13t a.py"),
            (
                "--call-graph dwarf,64 python",
                "PYTHONPERFSUPPORT=1 PYTHON_PERF_JIT_SUPPORT=1 python",
            ),
            ("dotnet a.dll", "DOTNET_PerfMapEnabled=1 dotnet a.dll"),
            ("rebar3 eunit", "ERL_FLAGS='+JPperf dump' rebar3 eunit"),
            ("npm test", "NODE_OPTIONS=--perf-prof npm test"),
            ("wasmtime run a.wasm", "wasmtime run --profile=jitdump a.wasm"),
            ("wasmtime a.wasm 1", "wasmtime --profile=jitdump a.wasm 1"),
            ("node a.js", "node --perf-prof --no-logfile-per-isolate --logfile=+ a.js"),
        ] {
            assert_eq!(completed(line, ""), command);
        }
        assert_eq!(completed("erl", "ERL_FLAGS=+S1"), "ERL_FLAGS='+S1 +JPperf dump' erl");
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
            assert_eq!(completed(line, variable), line);
        }
    }

    #[test]
    fn gives_a_jvm_only_the_flags_that_it_knows() {
        let jdk = tempfile::tempdir().unwrap();
        let java = jdk.path().join("bin/java");
        fs::create_dir(jdk.path().join("bin")).unwrap();
        fs::write(&java, "").unwrap();
        fs::set_permissions(&java, fs::Permissions::from_mode(0o755)).unwrap();
        for (version, is_new) in
            [("1.8.0_392", false), ("11.0.2", false), ("17.0.15", true), ("25", true)]
        {
            fs::write(jdk.path().join("release"), format!("JAVA_VERSION=\"{version}\"\n")).unwrap();
            let command = completed(&format!("-g {} A", java.display()), "");
            assert_eq!(command.contains("DumpPerfMapAtExit"), is_new, "{command}");
            assert!(
                command.ends_with("-XX:+PreserveFramePointer -XX:LogFile=/out/hotspot-%p.log A")
            );
        }
    }
}

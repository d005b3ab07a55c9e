//! What is added to a command and its environment, so that each runtime describes its code.

pub mod java;
mod table;
#[cfg(test)]
mod tests;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io};

pub use table::Runtime;

use super::options::Options;
use super::process::find_program;
use table::{Flags, JAVA, RUNTIMES, Variable, VariableKind};

/// Programs that run the rest of their arguments.
const WRAPPERS: [&str; 9] =
    ["env", "taskset", "numactl", "nice", "chrt", "timeout", "time", "setarch", "stdbuf"];

/// Empty if the target has no shared libraries.
const COLLECTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/collector.so"));
const COLLECTOR_VARIABLE: &str =
    if cfg!(target_pointer_width = "32") { "INTEL_JIT_PROFILER32" } else { "INTEL_JIT_PROFILER64" };

type Assignment = (&'static str, OsString);

#[derive(Default)]
pub struct Additions {
    /// How many words of the command come before `arguments`.
    position: usize,
    arguments: Vec<OsString>,
    /// Those for the runtime that is the command, and all the others.
    own_variables: Vec<Assignment>,
    other_variables: Vec<Assignment>,
    /// The runtime that is the command, if it is switched on.
    pub own: Option<&'static Runtime>,
    /// All that are switched on.
    pub switched: Vec<&'static Runtime>,
}

/// The command, and the world that it will run in.
pub struct Invocation<'a> {
    pub options: &'a Options,
    /// Where logs and the files that the variables name go.
    pub folder: &'a Path,
    /// Looks up a variable of the command's environment.
    pub environment: &'a dyn Fn(&str) -> Option<OsString>,
}

impl Additions {
    /// Nothing is added that the user has decided already.
    pub fn new(invocation: &Invocation) -> io::Result<Self> {
        let (mut additions, own) = (Self::default(), invocation.runtime());
        let command = &invocation.options.command;
        for runtime in RUNTIMES.iter().filter(|runtime| !invocation.has_decided(runtime)) {
            let index = own.filter(|(_, own)| own.name == runtime.name).map(|(index, _)| index);
            let mut variables = invocation.variables(runtime)?;
            let program = index.map(|index| command[index].as_os_str());
            if runtime.trial.is_some_and(|trial| !passes(runtime, program, trial, &variables)) {
                continue;
            }
            let Some(index) = index else {
                additions.switched.extend((!variables.is_empty()).then_some(runtime));
                additions.other_variables.append(&mut variables);
                continue;
            };
            if let Some(position) = (runtime.position)(&command[index + 1..]) {
                additions.position = index + 1 + position;
                additions.arguments = invocation.words(runtime.arguments).map(Into::into).collect();
            }
            if runtime.name == JAVA && invocation.mentions(runtime, "-XX:LogFile") {
                additions.arguments.clear();
            } else if runtime.name == JAVA {
                // The JVM would announce the variable on its standard error.
                variables.clear();
                additions.arguments.extend(java::log_flags(&command[index], invocation.folder));
            }
            (additions.own, additions.own_variables) = (Some(runtime), variables);
            additions.switched.push(runtime);
        }
        additions.other_variables.extend(invocation.install_collector()?);
        Ok(additions)
    }

    /// Whether what the JVM prints goes to a log of ours.
    pub fn silences_jvm(&self) -> bool {
        self.own.is_some_and(|runtime| runtime.name == JAVA) && !self.arguments.is_empty()
    }

    pub fn applied_to(&self, command: &[OsString]) -> Vec<OsString> {
        let (before, after) = command.split_at(self.position);
        [before, &self.arguments, after].concat()
    }

    pub fn environment(&self) -> impl Iterator<Item = Assignment> {
        self.own_variables.iter().chain(&self.other_variables).cloned()
    }

    /// What is for the command's own runtime as one would type it, and a count of the rest.
    pub fn summary(&self) -> Option<String> {
        let variables =
            self.own_variables.iter().map(|(name, it)| format!("{name}={}", quoted(it)));
        let mut words: Vec<_> =
            variables.chain(self.arguments.iter().map(|it| quoted(it))).collect();
        let count = self.other_variables.len();
        words.extend((count > 0).then(|| match words.is_empty() {
            true => format!("{count} variables that make runtimes describe their code"),
            false => format!("and {count} variables for other runtimes"),
        }));
        (!words.is_empty()).then(|| words.join(" "))
    }
}

impl Runtime {
    /// Whether a process that maps `path` runs this runtime.
    pub fn is_in(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.binaries.iter().any(|start| name.starts_with(start))
    }
}

impl Invocation<'_> {
    /// The runtime that the command is, and which of its words that is.
    fn runtime(&self) -> Option<(usize, &'static Runtime)> {
        for (index, word) in self.options.command.iter().enumerate() {
            let (text, stem) = (word.to_string_lossy(), stem(word));
            // A wrapper's own arguments, of which `setarch`'s are programs too.
            let is_argument = index > 0 && (text.contains('=') || text == env::consts::ARCH);
            if WRAPPERS.contains(&&*stem) || is_argument {
                continue;
            }
            match RUNTIMES.iter().find(|runtime| runtime.commands.contains(&&*stem)) {
                Some(runtime) => return Some((index, runtime)),
                None if index == 0 || find_program(word).is_some() => break,
                None => {}
            }
        }
        None
    }

    /// Whether `text` is in the command, or in one of the runtime's variables.
    fn mentions(&self, runtime: &Runtime, text: &str) -> bool {
        let values = runtime.variables.iter().filter_map(|it| (self.environment)(it.name));
        let command = self.options.command.join(" ".as_ref());
        values.chain([command]).any(|it| it.to_string_lossy().contains(text))
    }

    fn has_decided(&self, runtime: &Runtime) -> bool {
        let is_set = |name| (self.environment)(name).is_some();
        let is_setting = |it: &&Variable| matches!(it.kind, VariableKind::Setting);
        runtime.variables.iter().filter(is_setting).any(|it| is_set(it.name))
            || runtime.signs.iter().any(|sign| is_set(sign) || self.mentions(runtime, sign))
    }

    fn words(&self, flags: &'static [Flags]) -> impl Iterator<Item = &'static str> {
        let wanted = flags.iter().filter(|(_, least)| *least <= self.options.call_chains);
        wanted.flat_map(|(words, _)| words.split(' '))
    }

    fn variables(&self, runtime: &Runtime) -> io::Result<Vec<Assignment>> {
        let mut assignments = Vec::new();
        for &Variable { name, value, kind } in runtime.variables {
            let words: Vec<_> = self.words(value).map(OsString::from).collect();
            let old = (self.environment)(name).filter(|old| !old.is_empty());
            let value = match kind {
                VariableKind::Setting => words.join(" ".as_ref()),
                VariableKind::Options(separator) => {
                    Vec::from_iter(words.into_iter().chain(old)).join(separator.as_ref())
                }
                // An empty entry stands for the usual folder.
                VariableKind::Configuration => {
                    let content = words.join(" ".as_ref());
                    fs::write(self.folder.join("jittui.ini"), content.as_encoded_bytes())?;
                    [old.unwrap_or_default(), self.folder.into()].join(":".as_ref())
                }
            };
            assignments.extend((!value.is_empty()).then_some((name, value)));
        }
        Ok(assignments)
    }

    /// Returns the variables that make a program use it. A collector that is set up already is left.
    fn install_collector(&self) -> io::Result<Vec<Assignment>> {
        if COLLECTOR.is_empty() || (self.environment)(COLLECTOR_VARIABLE).is_some() {
            return Ok(Vec::new());
        }
        let library = self.folder.join("collector.so");
        fs::write(&library, COLLECTOR)?;
        Ok(vec![(COLLECTOR_VARIABLE, library.into()), ("JITTUI_DUMP_DIR", self.folder.into())])
    }
}

/// Whether `program`, or else the runtime that is in PATH, accepts the variables.
fn passes(runtime: &Runtime, program: Option<&OsStr>, trial: &[&str], set: &[Assignment]) -> bool {
    let program = find_program(program.unwrap_or(runtime.commands[0].as_ref()));
    let run = || {
        // It may leave the files that the variables ask for.
        let (program, folder) = (std::path::absolute(program?).ok()?, tempfile::tempdir().ok()?);
        let mut command = Command::new(program);
        command.args(trial).envs(set.iter().cloned()).env("TMPDIR", folder.path());
        command.current_dir(&folder).stdin(Stdio::null()).output().ok()
    };
    run().is_some_and(|output| output.status.success())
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

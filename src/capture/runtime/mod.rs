//! What is added to a command and its environment, so that a runtime describes its code.

mod command;
mod recorded;
mod table;
#[cfg(test)]
mod tests;
mod tools;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{fs, io};

pub use recorded::RecordedRuntimes;
pub use tools::TOOLS;

use super::options::Options;
use super::process::find_program;
use table::{JAVA, NODE, RUNTIMES, Runtime, Switch, SwitchKind};

type Assignment = (&'static str, OsString);

#[derive(Default)]
pub struct Additions {
    /// How many words of the command come before `arguments`.
    position: usize,
    arguments: Vec<OsString>,
    variables: Vec<Assignment>,
    /// The switches that were added for the runtime that the command starts, as a user would type
    /// them.
    summary: Vec<String>,
    /// The runtimes that got a switch.
    switched: Vec<&'static str>,
    /// The runtimes whose switches the user has chosen.
    chosen: Vec<&'static str>,
    /// Whether what the JVM prints goes to a log of ours.
    pub silences_jvm: bool,
    /// Whether perf also records processes that the command did not start, which got no switch.
    records_others: bool,
}

/// The command and its environment.
pub struct Invocation<'a> {
    pub options: &'a Options,
    /// The recording's folder, by a path that needs no quoting in any runtime's options.
    pub folder: &'a Path,
    /// Looks up a variable of the command's environment.
    pub environment: &'a dyn Fn(&str) -> Option<OsString>,
}

impl Additions {
    pub fn new(invocation: &Invocation) -> io::Result<Self> {
        fs::create_dir(invocation.folder.join(TOOLS))?;
        if invocation.options.jit_log {
            fs::write(invocation.folder.join(TOOLS).join("luajit.lua"), super::guest::LUAJIT_HOOK)?;
        }
        let mut additions =
            Self { records_others: invocation.options.has_other_target, ..Self::default() };
        let own = command::runtime_of(&invocation.options.command);
        for runtime in &RUNTIMES {
            let index = own.filter(|(_, own)| own.name == runtime.name).map(|(index, _)| index);
            if invocation.user_has_chosen(runtime) {
                additions.chosen.push(runtime.name);
            } else if runtime.name == NODE {
                additions.add_node_launcher(invocation, runtime, index)?;
            } else {
                additions.add_switches(invocation, runtime, index)?;
            }
        }
        if (invocation.environment)(tools::COLLECTOR_VARIABLE).is_none() {
            additions.variables.extend(tools::install_collector(invocation.folder)?);
        }
        Ok(additions)
    }

    /// `index` is the position of the word that names `runtime`, if the command starts that runtime
    /// directly.
    fn add_switches(
        &mut self,
        invocation: &Invocation,
        runtime: &Runtime,
        index: Option<usize>,
    ) -> io::Result<()> {
        let switches = invocation.switches(runtime, index);
        let arguments = invocation.words(&switches, SwitchKind::Arguments);
        let command = &invocation.options.command;
        let position = index.and_then(|it| Some(it + 1 + (runtime.position)(&command[it + 1..])?));
        let takes_arguments = position.is_some() && !arguments.is_empty();
        let mut variables = Vec::new();
        if takes_arguments && let Some(position) = position {
            self.silences_jvm = runtime.name == JAVA && invocation.options.jit_log;
            self.summary.extend(arguments.iter().map(|word| quoted(word)));
            self.position = position;
            self.arguments = arguments;
        } else {
            variables = invocation.variables(&switches)?;
        }
        if index.is_some() {
            let texts = variables.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
            self.summary.extend(texts);
        }
        if takes_arguments || !variables.is_empty() {
            self.switched.push(runtime.name);
        }
        self.variables.append(&mut variables);
        Ok(())
    }

    fn add_node_launcher(
        &mut self,
        invocation: &Invocation,
        node: &Runtime,
        index: Option<usize>,
    ) -> io::Result<()> {
        // If node is not installed, the launcher must not go into `PATH`, or a script that looks
        // for node would find it.
        let is_in_path = find_program("node".as_ref()).is_some();
        if !is_in_path && index.is_none() {
            return Ok(());
        }
        let switches = Vec::from_iter(node.switches.iter().filter(|it| invocation.allows(it)));
        let flags = invocation.words(&switches, SwitchKind::Preloaded).join(" ".as_ref());
        let flags = flags.to_string_lossy();
        let jit_log = invocation.options.jit_log;
        let Some(launcher) = tools::install_node_launcher(invocation.folder, &flags, jit_log)?
        else {
            return Ok(());
        };
        if is_in_path && let Some(path) = (invocation.environment)("PATH") {
            self.variables.push(("PATH", [launcher.bin.into(), path].join(":".as_ref())));
        }
        if let Some(index) = index {
            self.summary.push(flags.into());
            self.position = index;
            self.arguments = vec![launcher.wrapper.into()];
        }
        self.switched.push(node.name);
        Ok(())
    }

    pub fn applied_to(&self, command: &[OsString]) -> Vec<OsString> {
        let (before, after) = command.split_at(self.position);
        [before, &self.arguments, after].concat()
    }

    pub fn environment(&self) -> impl Iterator<Item = Assignment> {
        self.variables.iter().cloned()
    }

    /// The switches that were added for the runtime that the command starts.
    pub fn summary(&self) -> Option<String> {
        (!self.summary.is_empty()).then(|| self.summary.join(" "))
    }
}

impl Invocation<'_> {
    fn user_has_chosen(&self, runtime: &Runtime) -> bool {
        let is_set = |name| (self.environment)(name).is_some();
        let kinds = runtime.switches.iter().map(|switch| switch.kind);
        let mut texts =
            Vec::from_iter(kinds.clone().filter_map(|it| (self.environment)(it.variable()?)));
        texts.push(self.options.command.join(" ".as_ref()));
        let is_mentioned = |sign: &str| texts.iter().any(|it| it.to_string_lossy().contains(sign));
        kinds.into_iter().any(|kind| matches!(kind, SwitchKind::Setting(name) if is_set(name)))
            || runtime.signs.iter().any(|sign| is_set(sign) || is_mentioned(sign))
    }

    fn allows(&self, switch: &Switch) -> bool {
        (self.options.jit_log || !switch.needs_jit_log) && switch.chains <= self.options.call_chains
    }

    /// Chooses the switches for `runtime`. `index` is as in [`Additions::add_switches`].
    fn switches(&self, runtime: &Runtime, index: Option<usize>) -> Vec<&'static Switch> {
        let Options { jit_log, ref command, .. } = *self.options;
        let mut switches = Vec::from_iter(runtime.switches.iter().filter(|it| self.allows(it)));
        // A script may start any version of the runtime, so by default there is no switch.
        if switches.is_empty() || index.is_none() && !jit_log {
            return Vec::new();
        }
        if let Some(versions) = &runtime.versions {
            // `env PATH=... java` may run another program than the one that would be asked.
            let wrapper = &command[..index.unwrap_or(0)];
            let changes_path =
                wrapper.iter().any(|word| word.as_encoded_bytes().starts_with(b"PATH="));
            let version = command::version(versions.query, index.map(|index| &*command[index]));
            switches.retain(|switch| {
                version.is_some_and(|version| {
                    let is_tested = !changes_path && version <= *versions.tested.end();
                    version >= switch.since.max(*versions.tested.start()) && (is_tested || jit_log)
                })
            });
        }
        switches
    }

    /// The words of all `switches` of one kind.
    fn words(&self, switches: &[&Switch], kind: SwitchKind) -> Vec<OsString> {
        let folder = self.folder.to_string_lossy();
        let of_kind = switches.iter().filter(|switch| switch.kind == kind);
        let words = of_kind.flat_map(|switch| switch.value.split(' '));
        let words = words.map(|word| word.replace("{tools}", &format!("{{folder}}/{TOOLS}")));
        words.map(|word| word.replace("{folder}", &folder).into()).collect()
    }

    fn variables(&self, switches: &[&Switch]) -> io::Result<Vec<Assignment>> {
        let mut kinds = Vec::from_iter(switches.iter().map(|switch| switch.kind));
        kinds.dedup();
        let mut assignments = Vec::new();
        for kind in kinds {
            let Some(name) = kind.variable() else { continue };
            let words = self.words(switches, kind);
            let old = (self.environment)(name).filter(|old| !old.is_empty());
            let value = match kind {
                SwitchKind::Options(_, separator) => {
                    Vec::from_iter(words.into_iter().chain(old)).join(separator.as_ref())
                }
                SwitchKind::ConfigurationFile(_) => {
                    let tools = self.folder.join(TOOLS);
                    fs::write(
                        tools.join("jittui.ini"),
                        words.join(" ".as_ref()).as_encoded_bytes(),
                    )?;
                    // An empty entry stands for the usual folder.
                    [old.unwrap_or_default(), tools.into()].join(":".as_ref())
                }
                _ => words.join(" ".as_ref()),
            };
            assignments.push((name, value));
        }
        Ok(assignments)
    }
}

/// Whether `word` means the same in a shell and in any runtime's list of options.
pub fn needs_no_quotes(word: &str) -> bool {
    word.chars().all(|c| c.is_alphanumeric() || "+-./_".contains(c))
}

fn quoted(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    match needs_no_quotes(&word.replace(['%', ',', ':', '='], "")) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

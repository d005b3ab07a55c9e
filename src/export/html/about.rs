//! What a stranger needs to know about a recording: which program ran, on which machine, and when.

use crate::listing::{Line, Role};
use crate::model::Profile;
use crate::words::base_name;

/// Without a command, a recording is named after at most this many of its processes.
const MAX_PROCESSES_NAMED: usize = 3;
/// The kernel cuts the name of a process to this many bytes.
const MAX_PROCESS_NAME: usize = 15;

pub struct About<'a> {
    profile: &'a Profile,
    command: Option<String>,
}

impl<'a> About<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let mut about = Self { profile, command: None };
        let threads = || profile.threads.values();
        let main_threads = threads().filter(|thread| thread.pid.0 == thread.tid.0);
        let mut names = Vec::new();
        for thread in main_threads.chain(threads().take(1)) {
            // perf's own child is sampled before it has become the program.
            let is_new = thread.name != "perf-exec" && !names.contains(&thread.name.as_str());
            if is_new && names.len() <= MAX_PROCESSES_NAMED {
                names.push(&thread.name);
            }
        }
        let is_sampled = |word: &str| threads().any(|thread| is_program(word, &thread.name));
        let command = about.field("cmdline").and_then(|line| command_in(line, is_sampled));
        about.command = command.or_else(|| {
            if names.len() > MAX_PROCESSES_NAMED {
                names[MAX_PROCESSES_NAMED] = "…";
            }
            (!names.is_empty()).then(|| names.join(", "))
        });
        about
    }

    fn field(&self, label: &str) -> Option<&'a str> {
        let mut fields = self.profile.header.fields.iter();
        fields.find(|(other, _)| other == label).map(|(_, value)| value.as_str())
    }

    /// For example `node app.js · perf.data`, where `name` is that of the recording's file or is empty.
    pub fn title(&self, name: &str) -> String {
        match &self.command {
            Some(command) => format!("{command} · {name}"),
            None => name.into(),
        }
    }

    /// The date and the machine, as far as the recording has them.
    pub fn line(&self) -> Option<Line> {
        let facts = [
            self.field("captured on").map(String::from),
            self.field("hostname").map(|name| format!("on {name}")),
            self.field("cpudesc").map(String::from),
            self.field("arch").map(String::from),
            self.field("os release").map(|release| format!("Linux {release}")),
        ];
        let facts = Vec::from_iter(facts.into_iter().flatten());
        (!facts.is_empty()).then(|| Line::of(Role::Plain, facts.join(" · ")))
    }
}

fn is_program(word: &str, process_name: &str) -> bool {
    let name = base_name(word);
    name == process_name || process_name.len() == MAX_PROCESS_NAME && name.starts_with(process_name)
}

/// The recorded program in perf's command `line`, with the files among its arguments. An argument of
/// another kind may be a password, so each run of those becomes an ellipsis.
fn command_in(line: &str, is_sampled: impl Fn(&str) -> bool) -> Option<String> {
    let workload = line.split_once(" -- ").or_else(|| line.split_once(" record "))?.1;
    let mut words = workload.split_whitespace();
    let mut shown = vec![words.find(|word| is_sampled(word))?];
    let is_script = |word: &str| {
        const EXTENSIONS: &str =
            "js mjs cjs ts py rb lua php jl erl exs jar java dll exe wasm bc sh pl";
        let extension = word.rsplit_once('.').map(|(_, extension)| extension);
        !word.contains(['=', ':', '@'])
            && EXTENSIONS.split(' ').any(|known| extension == Some(known))
    };
    shown.extend(words.map(|word| if is_script(word) { word } else { "…" }));
    shown.dedup();
    Some(shown.join(" "))
}

#[cfg(test)]
mod tests {
    use super::command_in;

    #[test]
    fn a_command_keeps_its_program_and_its_scripts_and_no_other_argument() {
        for (line, expected) in [
            ("perf record -g -o a.data node app.js", Some("node app.js")),
            (
                "perf record -o node -- env KEY=1 node --max=2 -p hunter2 app.js x",
                Some("node … app.js …"),
            ),
            ("perf record -p 7 -- sleep 5", None),
        ] {
            assert_eq!(command_in(line, |word| word == "node").as_deref(), expected);
        }
    }
}

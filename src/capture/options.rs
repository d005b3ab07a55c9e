//! The few things that must be known about `perf record`'s arguments. The rest are perf's business.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, ensure};

use crate::model::Pid;

/// The short options that need a value, and those that take one only if it is attached.
const SHORT_WITH_VALUE: &[u8] = b"cCDeFGjkmoprtu";
const SHORT_WITH_OPTIONAL_VALUE: &[u8] = b"ISz";

/// The long options that need a value.
const LONG_WITH_VALUE: &str = "affinity branch-filter call-graph cgroup clang-opt clang-path clockid \
    control count cpu delay event filter freq max-size mmap-flush mmap-pages num-thread-synthesize \
    off-cpu-thresh output pfm-events pid proc-map-timeout realtime setup-filter switch-max-files \
    switch-output-event synth tid uid vmlinux";

/// Long options without a value, whose names begin one of those.
const STARTS_OF_OTHERS: [&[u8]; 2] = [b"off-cpu", b"switch-output"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// What goes to perf as it is.
    pub perf: Vec<OsString>,
    pub command: Vec<OsString>,
    pub output: PathBuf,
    /// The processes and threads named by `-p` and `-t`.
    pub attached: Vec<Pid>,
    pub has_output: bool,
    pub has_clock: bool,
    /// `--control`, or `--threads`, whose threads do not listen to it.
    pub rules_out_prompts: bool,
    /// `-C`, `-u` or `-G`
    pub has_other_target: bool,
    pub call_chains: CallChains,
    /// `--no-jit-flags`
    pub adds_nothing: bool,
    /// `--no-copy`
    pub copies_nothing: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CallChains {
    #[default]
    None,
    /// By frame pointers or branch records.
    Walked,
    Dwarf,
}

impl Options {
    /// As in perf, the command starts behind `--` or at the first word that is not an option.
    pub fn parse(arguments: &[OsString]) -> anyhow::Result<Self> {
        let mut options = Self { output: "perf.data".into(), ..Self::default() };
        let mut words = arguments.iter().peekable();
        while let Some(word) = words.next_if(|word| word.as_bytes().starts_with(b"-")) {
            match word.as_bytes() {
                b"--" => break,
                b"--no-jit-flags" => options.adds_nothing = true,
                b"--no-copy" => options.copies_nothing = true,
                bytes => {
                    options.perf.push(word.clone());
                    options.rules_out_prompts |= bytes.starts_with(b"--thr");
                    let Some((name, attached)) = options.option_with_value(bytes) else { continue };
                    let value = match attached {
                        Some(value) => OsStr::from_bytes(value),
                        None => {
                            let value = words.next();
                            options.perf.extend(value.cloned());
                            value.with_context(|| format!("{} needs a value", word.display()))?
                        }
                    };
                    options.note(name, value);
                }
            }
        }
        options.command = words.cloned().collect();
        ensure!(
            options.output != *"-",
            "cannot gather JIT code beside a pipe; give -o a file, or run `perf record -k 1 -o - ... | jittui -`"
        );
        Ok(options)
    }

    /// Whether the command is what is recorded. Beside `-p`, it only says for how long.
    pub fn records_command(&self) -> bool {
        !self.command.is_empty() && self.attached.is_empty()
    }

    /// Whether code is copied. It is only out of processes that the user has named or started.
    pub fn copies(&self) -> bool {
        !(self.copies_nothing || self.command.is_empty() && self.attached.is_empty())
    }

    /// The name of the option in `word` that has a value, and the value if it is attached.
    fn option_with_value<'a>(&mut self, word: &'a [u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
        if let Some(long) = word.strip_prefix(b"--") {
            let mut parts = long.splitn(2, |&byte| byte == b'=');
            let name = parts.next()?;
            // perf takes the start of a name for the name.
            let known = LONG_WITH_VALUE
                .split(' ')
                .map(str::as_bytes)
                .filter(|known| known.starts_with(name));
            let known = known
                .min_by_key(|known| known.len())
                .filter(|_| !STARTS_OF_OTHERS.contains(&name))?;
            return Some((known, parts.next()));
        }
        for (index, letter) in word.iter().enumerate().skip(1) {
            let (name, rest) = word[index..].split_at(1);
            if SHORT_WITH_VALUE.contains(letter) {
                return Some((name, Some(rest).filter(|rest| !rest.is_empty())));
            } else if SHORT_WITH_OPTIONAL_VALUE.contains(letter) {
                break;
            }
            if *letter == b'g' {
                self.call_chains = self.call_chains.max(CallChains::Walked);
            }
        }
        None
    }

    fn note(&mut self, name: &[u8], value: &OsStr) {
        match name {
            b"o" | b"output" => (self.output, self.has_output) = (value.into(), true),
            b"k" | b"clockid" => self.has_clock = true,
            b"control" => self.rules_out_prompts = true,
            b"C" | b"cpu" | b"u" | b"uid" | b"G" | b"cgroup" => self.has_other_target = true,
            b"call-graph" if value.as_bytes().starts_with(b"dwarf") => {
                self.call_chains = CallChains::Dwarf
            }
            b"call-graph" => self.call_chains = CallChains::Walked,
            b"p" | b"pid" | b"t" | b"tid" => {
                let list = value.to_string_lossy();
                self.attached.extend(list.split(',').filter_map(|pid| pid.parse().ok()).map(Pid));
            }
            _ => {}
        }
    }
}

/// Whether `option` is one of `perf record`'s whose value is the next word.
pub fn takes_next_word(option: &OsStr) -> bool {
    matches!(Options::default().option_with_value(option.as_bytes()), Some((_, None)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(Into::into).collect()
    }

    fn parse(line: &str) -> Options {
        Options::parse(&words(line)).unwrap()
    }

    #[test]
    fn finds_where_the_command_starts() {
        for (line, perf, command) in [
            ("ls -o x", "", "ls -o x"),
            ("-g -- ls -- x", "-g", "ls -- x"),
            ("-F 99 -ecycles --call-graph dwarf ls", "-F 99 -ecycles --call-graph dwarf", "ls"),
            ("-gF 99 --freq=9 -z --threads ls", "-gF 99 --freq=9 -z --threads", "ls"),
            ("--call dwarf --switch-output ls", "--call dwarf --switch-output", "ls"),
            ("-Ir8,bp ls", "-Ir8,bp", "ls"),
            ("-g --no-copy --no-jit-flags -p 1", "-g -p 1", ""),
        ] {
            let options = parse(line);
            assert_eq!((options.perf, options.command), (words(perf), words(command)), "{line}");
        }
    }

    #[test]
    fn notes_what_matters_in_every_spelling() {
        for line in [
            "-o x -k 1 -p 3,4 -g",
            "-gox -k1 -p3 -t4",
            "--output=x --clockid mono --pid=3,4 --call-graph fp",
        ] {
            let options = parse(line);
            assert_eq!(options.output, *"x", "{line}");
            assert_eq!(options.attached, [Pid(3), Pid(4)], "{line}");
            assert!(options.has_clock && options.call_chains == CallChains::Walked, "{line}");
        }
        let plain = parse("-e page-faults:k cc -g -o a.out");
        assert_eq!(plain.output, *"perf.data");
        assert!(!plain.has_clock && plain.call_chains == CallChains::None);
    }

    #[test]
    fn refuses_a_pipe_and_a_missing_value() {
        let error = |line| Options::parse(&words(line)).unwrap_err().to_string();
        assert!(error("-o - ls").contains("| jittui -"));
        assert_eq!(error("-g -o"), "-o needs a value");
    }
}

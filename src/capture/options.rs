//! Splits the command line of `record` and `top` into jittui's flags, perf's flags and the command,
//! and notes the few flags of `perf record` that change how jittui captures code.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use anyhow::{Context, ensure};

use crate::model::Pid;

/// The flags of `perf record` that need a value.
const VALUE_REQUIRED: &str = "-c -C -D -e -F -G -j -k -m -o -p -r -t -u --affinity --branch-filter \
    --call-graph --cgroup --clang-opt --clang-path --clockid --control --count --cpu --delay --event \
    --filter --freq --max-size --mmap-flush --mmap-pages --num-thread-synthesize --off-cpu-thresh \
    --output --pfm-events --pid --proc-map-timeout --realtime --setup-filter --switch-max-files \
    --switch-output-event --synth --tid --uid --vmlinux";

/// Flags of `perf record` that never take the next word. Only those are listed that take an attached
/// value, that matter to jittui, or whose name is a prefix of one in [`VALUE_REQUIRED`].
const VALUE_OPTIONAL: &str = "-I -S -z --off-cpu --switch-output --threads";

/// Whether a flag takes a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagValue {
    None,
    /// Only in the same word: `-z3` or `--threads=core`.
    Optional,
    Required,
}

/// What to record, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The flags that are passed to `perf record`.
    pub perf: Vec<OsString>,
    pub command: Vec<OsString>,
    pub output: PathBuf,
    /// The processes and threads named by `-p` and `-t`.
    pub attached: Vec<Pid>,
    pub has_output: bool,
    pub has_clock: bool,
    /// jittui cannot use perf's control FIFO: the user gave `--control`, or `--threads`, whose threads
    /// ignore it.
    pub rules_out_pings: bool,
    /// Whether `-a`, `-C`, `-u` or `-G` says what to sample.
    pub has_other_target: bool,
    pub call_chains: CallChains,
    /// `--no-jit-flags`
    pub adds_nothing: bool,
    /// `--jit-log`
    pub jit_log: bool,
    /// `--no-copy`
    pub copies_nothing: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CallChains {
    #[default]
    None,
    /// The chains come from frame pointers or branch records.
    Walked,
    Dwarf,
}

impl Options {
    /// Returns jittui's own flags with their values, and the options made of all other words.
    /// `own_flag` is asked about each flag, such as `-d` or `--json`, and returns `None` for perf's.
    ///
    /// As in perf, the command starts after `--`, or at the first word that is not a flag.
    pub fn split(
        words: &[OsString],
        own_flag: impl Fn(&str) -> Option<FlagValue>,
    ) -> anyhow::Result<(Vec<OsString>, Self)> {
        let mut options = Self { output: "perf.data".into(), ..Self::default() };
        let mut own_words = Vec::new();
        let mut words = VecDeque::from(words.to_vec());
        while let Some(mut word) = words.pop_front_if(|word| is_flag(word))
            && word != "--"
        {
            let (flag, mut value) = flag_and_rest(&word);
            let own = own_flag(&flag);
            let (perf_name, perf_value) = perf_flag(&flag);
            let mut next_word = None;
            match (own.unwrap_or(perf_value), &value) {
                (FlagValue::Required, None) => {
                    next_word = Some(words.pop_front().context(format!("{flag} needs a value"))?);
                    value.clone_from(&next_word);
                }
                // `-gF99` is `-g -F99`, and the two flags may have different owners.
                (FlagValue::None, Some(rest)) if !flag.starts_with("--") => {
                    words.push_front(OsString::from_vec([b"-", rest.as_bytes()].concat()));
                    word = flag.clone().into();
                }
                _ => {}
            }
            let owner = if own.is_some() {
                &mut own_words
            } else {
                options.note(perf_name, &value.unwrap_or_default());
                &mut options.perf
            };
            owner.push(word);
            owner.extend(next_word);
        }
        options.command = words.into();
        ensure!(
            options.output != *"-",
            "cannot gather JIT code beside a pipe; give -o a file, or run `perf record -k 1 -o - ... | jittui -`"
        );
        Ok((own_words, options))
    }

    /// Treats all of `words` as the arguments of `perf record`.
    #[cfg(test)]
    pub fn parse(words: &[OsString]) -> anyhow::Result<Self> {
        Ok(Self::split(words, |_| None)?.1)
    }

    /// Whether the command is what is recorded. With `-p`, the command only sets the duration.
    pub fn records_command(&self) -> bool {
        !self.command.is_empty() && self.attached.is_empty()
    }

    /// Whether code is copied out of processes. jittui reads only those that the user named or started.
    pub fn copies(&self) -> bool {
        !(self.copies_nothing || self.command.is_empty() && self.attached.is_empty())
    }

    /// Adds a flag for `perf record`, by its full name.
    pub fn push(&mut self, flag: &str, value: Option<&str>) {
        self.note(flag, value.unwrap_or_default().as_ref());
        self.perf.push(flag.into());
        self.perf.extend(value.map(Into::into));
    }

    fn note(&mut self, flag: &str, value: &OsStr) {
        match flag {
            "-o" | "--output" => {
                self.output = value.into();
                self.has_output = true;
            }
            "-k" | "--clockid" => self.has_clock = true,
            "--control" | "--threads" => self.rules_out_pings = true,
            "-a" | "--all-cpus" | "-C" | "--cpu" | "-u" | "--uid" | "-G" | "--cgroup" => {
                self.has_other_target = true
            }
            "-g" => self.call_chains = self.call_chains.max(CallChains::Walked),
            "--call-graph" if value.as_bytes().starts_with(b"dwarf") => {
                self.call_chains = CallChains::Dwarf
            }
            "--call-graph" => self.call_chains = CallChains::Walked,
            "-p" | "--pid" | "-t" | "--tid" => {
                let list = value.to_string_lossy();
                self.attached.extend(list.split(',').filter_map(|pid| pid.parse().ok()).map(Pid));
            }
            _ => {}
        }
    }
}

fn is_flag(word: &OsStr) -> bool {
    matches!(word.as_bytes(), [b'-', _, ..])
}

/// Splits `--freq=99` into `--freq` and `99`, and `-F99` into `-F` and `99`.
fn flag_and_rest(word: &OsStr) -> (String, Option<OsString>) {
    let bytes = word.as_bytes();
    let (flag, rest) = if bytes.starts_with(b"--") {
        let mut parts = bytes.splitn(2, |&byte| byte == b'=');
        (parts.next().unwrap_or_default(), parts.next())
    } else {
        (&bytes[..2], Some(&bytes[2..]).filter(|rest| !rest.is_empty()))
    };
    (String::from_utf8_lossy(flag).into(), rest.map(|rest| OsStr::from_bytes(rest).into()))
}

/// The full name of a flag of `perf record`, and whether it takes a value. perf accepts a prefix of
/// a long name: `--call` is `--call-graph`.
fn perf_flag(flag: &str) -> (&str, FlagValue) {
    let required = VALUE_REQUIRED.split(' ').map(|name| (name, FlagValue::Required));
    let optional = VALUE_OPTIONAL.split(' ').map(|name| (name, FlagValue::Optional));
    let matches = required.chain(optional).filter(|(name, _)| name.starts_with(flag));
    matches.min_by_key(|(name, _)| name.len()).unwrap_or((flag, FlagValue::None))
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
    fn splits_our_flags_from_perfs_and_from_the_command() {
        let own_flag = |flag: &str| match flag {
            "-q" | "--json" => Some(FlagValue::None),
            "-d" | "--window" => Some(FlagValue::Required),
            _ => None,
        };
        for (line, own, perf, command) in [
            ("ls -o x", "", "", "ls -o x"),
            ("-g -- ls -- x", "", "-g", "ls -- x"),
            ("-F 99 -ecycles --call-graph dwarf ls", "", "-F 99 -ecycles --call-graph dwarf", "ls"),
            ("-gF 99 --freq=9 -z --threads ls", "", "-g -F 99 --freq=9 -z --threads", "ls"),
            ("--call dwarf --switch-output ls", "", "--call dwarf --switch-output", "ls"),
            ("-Ir8,bp ls", "", "-Ir8,bp", "ls"),
            ("-F 99 -d 2 -g --json node --json", "-d 2 --json", "-F 99 -g", "node --json"),
            ("-e --window --window=0 -- -d", "--window=0", "-e --window", "-d"),
            ("-gqd0.5 -qp 7", "-q -d0.5 -q", "-g -p 7", ""),
        ] {
            let (own_words, options) = Options::split(&words(line), own_flag).unwrap();
            let found = [own_words, options.perf, options.command];
            assert_eq!(found, [own, perf, command].map(words), "{line}");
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

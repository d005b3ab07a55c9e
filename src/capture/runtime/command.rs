//! Which runtime a command is, and which version of it.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, io, thread};

use super::table::{RUNTIMES, Runtime, Version};
use crate::capture::process::find_program;

/// Programs that run the rest of their arguments.
const WRAPPERS: [&str; 9] =
    ["env", "taskset", "numactl", "nice", "chrt", "timeout", "time", "setarch", "stdbuf"];
/// If a program takes longer to print its version, the version counts as unknown.
const MAX_QUERY_TIME: Duration = Duration::from_secs(10);
const MAX_QUERY_OUTPUT: u64 = 4096;

/// Finds the runtime that `command` starts. Returns the index of the word that names it, and the
/// runtime.
pub fn runtime_of(command: &[OsString]) -> Option<(usize, &'static Runtime)> {
    for (index, word) in command.iter().enumerate() {
        let text = word.to_string_lossy();
        let stem = stem(word);
        // Some of `setarch`'s arguments are programs too.
        let is_wrappers_argument = index > 0 && (text.contains('=') || text == env::consts::ARCH);
        if WRAPPERS.contains(&&*stem) || is_wrappers_argument {
            continue;
        }
        match RUNTIMES.iter().find(|runtime| runtime.commands.contains(&&*stem)) {
            Some(runtime) => return Some((index, runtime)),
            None if index == 0 || find_program(word).is_some() => break,
            // After `env -C DIR` or `env PATH=...`, a program may be one that jittui cannot find.
            None if !may_be_wrappers_word(&command[index - 1], &text) => break,
            None => {}
        }
    }
    None
}

/// Whether `word` can be an option, an option's value, or a number such as a timeout or a CPU mask.
fn may_be_wrappers_word(before: &OsStr, word: &str) -> bool {
    word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        || before.as_encoded_bytes().starts_with(b"-")
        || word.chars().all(|c| c.is_ascii_hexdigit())
}

/// The program's name without its folder and version: `python` for `/usr/bin/python3.13t`.
fn stem(program: &OsStr) -> String {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    let Some(start) = name.find(|c: char| c.is_ascii_digit()) else { return name.into() };
    let is_version =
        name[start..].trim_end_matches('t').chars().all(|c| c.is_ascii_digit() || c == '.');
    if is_version { name[..start].trim_end_matches('-').into() } else { name.into() }
}

/// Runs `query`, such as `erl -version`. Its program is `command` itself, or lies in the same
/// folder, or else comes from `PATH`. It runs in the current folder, since a version manager's shim
/// may choose the version by the folder.
pub fn version(query: &[&str], command: Option<&OsStr>) -> Option<Version> {
    let (&name, arguments) = query.split_first()?;
    let program = match command {
        Some(command) if stem(command) == name => find_program(command)?,
        Some(command) => find_program(find_program(command)?.with_file_name(name).as_os_str())
            .or_else(|| find_program(name.as_ref()))?,
        None => find_program(name.as_ref())?,
    };
    let (printed, to_printed) = io::pipe().ok()?;
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(to_printed.try_clone().ok()?)
        .stderr(to_printed)
        .spawn()
        .ok()?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut text = Vec::new();
        _ = printed.take(MAX_QUERY_OUTPUT).read_to_end(&mut text);
        sender.send(text)
    });
    let text = receiver.recv_timeout(MAX_QUERY_TIME).inspect_err(|_| _ = child.kill());
    if !child.wait().ok()?.success() {
        return None;
    }
    first_version(&String::from_utf8_lossy(&text.ok()?))
}

/// Parses the first word that starts with a digit. The word may be in quotes.
fn first_version(text: &str) -> Option<Version> {
    let mut words = text.split(|c: char| c.is_whitespace() || c == '"');
    let word = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()))?;
    let number = word.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    let mut parts = number.split('.').map_while(|part| part.parse().ok());
    Some((parts.next()?, parts.next().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_the_runtimes_print_them() {
        for (text, expected) in [
            ("openjdk full version \"1.8.0_472-b08\"", Some((1, 8))),
            (
                "NOTE: Picked up JDK_JAVA_OPTIONS: -Xmx2g\nopenjdk full version \"25+36\"",
                Some((25, 0)),
            ),
            ("Erlang (SMP,ASYNC_THREADS) (BEAM) emulator version 13.1.5", Some((13, 1))),
            ("Microsoft.NETCore.App 10.0.12 [/usr/lib/dotnet]", Some((10, 0))),
            ("started", None),
        ] {
            assert_eq!(first_version(text), expected, "{text}");
        }
    }

    #[test]
    fn only_a_version_is_taken_off_a_name() {
        for (name, expected) in [
            ("/v/python3.13t", "python"),
            ("php-8.2", "php"),
            ("mono2stereo", "mono2stereo"),
            ("java8-run.sh", "java8-run.sh"),
        ] {
            assert_eq!(stem(name.as_ref()), expected);
        }
    }
}

//! Truncates and corrupts every file of every recording, with fixed seeds. Whatever is left, jittui
//! gives an answer or one line of error: it never panics, hangs or asks for absurd memory.
//!
//! `DAMAGE_ROUNDS=200 cargo test --test damaged` searches for longer.

pub mod support;

use std::fs;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use support::Folder;

const ROUNDS: u64 = 4;

/// These limits are far above what any of the inputs needs. They stop a run that would never end.
const MAX_MEMORY: libc::rlim_t = 2 << 30;
const MAX_CPU_SECONDS: libc::rlim_t = 60;

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
        .into_iter()
        .flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] })
        .collect()
}

/// A random position in a file. Headers and tables lie near the ends, so those are chosen most
/// often.
fn position(random: &mut fastrand::Rng, len: usize) -> usize {
    let reach = random.choice([128, 1024, 8192, len]).unwrap();
    let distance = random.usize(..len.min(reach));
    if random.bool() { distance } else { len - 1 - distance }
}

fn damage(mut bytes: Vec<u8>, round: u64, random: &mut fastrand::Rng) -> Vec<u8> {
    const EXTREMES: [u64; 7] = [0, 1, 0x7fff_ffff, 0xffff_ffff, 1 << 40, 1 << 63, u64::MAX];
    let len = bytes.len();
    if round.is_multiple_of(4) {
        bytes.truncate(position(random, len));
        return bytes;
    }
    for _ in 0..random.choice([1, 4, 32]).unwrap() {
        let word = if random.bool() { random.choice(EXTREMES).unwrap() } else { random.u64(..) };
        let size = random.choice([1, 2, 4, 8]).unwrap();
        let at = position(random, len) / size * size;
        bytes[at..].iter_mut().zip(&word.to_le_bytes()[..size]).for_each(|(old, new)| *old = *new);
    }
    bytes
}

fn limit() -> io::Result<()> {
    for (resource, max) in [(libc::RLIMIT_DATA, MAX_MEMORY), (libc::RLIMIT_CPU, MAX_CPU_SECONDS)] {
        // SAFETY: the limit is a valid value that outlives the call.
        if unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: max, rlim_max: max }) } != 0
        {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Checks that jittui ends cleanly, and returns whether it gave an answer.
fn survives(folder: &Folder, args: &[&str], what: &str) -> bool {
    let mut errors = tempfile::tempfile().unwrap();
    let mut command = support::jittui(&folder.path(""));
    command
        .args(args)
        .args(["--symfs", "symfs", "-q"])
        .stdout(Stdio::null())
        .stderr(errors.try_clone().unwrap());
    // SAFETY: `setrlimit` may be called between fork and exec.
    let status = unsafe { command.pre_exec(limit) }.status().unwrap();
    let mut said = String::new();
    errors.rewind().and_then(|()| errors.read_to_string(&mut said)).unwrap();
    let is_clean = status.success() || status.code() == Some(1) && said.lines().count() == 1;
    assert!(is_clean, "{what}: {args:?}: {status}\n{said}");
    status.success()
}

/// Damages each file that `is_target` accepts, in each recording, one file at a time.
fn damage_each(is_target: impl Fn(&str, &[u8]) -> bool, commands: &[&[&str]]) {
    let rounds = std::env::var("DAMAGE_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap());
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings");
    let mut targets = 0;
    for case in fs::read_dir(&cases)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|case| case.is_dir())
    {
        let read = |path: PathBuf| {
            (path.strip_prefix(&case).unwrap().display().to_string(), fs::read(path).unwrap())
        };
        let files: Vec<_> = files_in(&case).into_iter().map(read).collect();
        let mut folder =
            files.iter().fold(Folder::default(), |folder, (name, bytes)| folder.and(name, bytes));
        for (name, bytes) in
            files.iter().filter(|(name, bytes)| !bytes.is_empty() && is_target(name, bytes))
        {
            let answers = |folder: &Folder, what: &str| {
                let what = format!("{}/{name}, {what}", case.display());
                let run = |command: &&[&str]| {
                    let args = command.iter().map(|&arg| if arg == "FILE" { name } else { arg });
                    survives(folder, &Vec::from_iter(args), &what)
                };
                commands.iter().filter(|command| run(command)).count()
            };
            // A command that refuses every input would survive any damage.
            assert_eq!(
                answers(&folder, "whole"),
                commands.len(),
                "{case:?}: {name} is refused whole"
            );
            for round in 0..rounds {
                let mut random =
                    fastrand::Rng::with_seed(round << 32 | u64::from(crc32fast::hash(bytes)));
                folder = folder.and(name, damage(bytes.clone(), round, &mut random));
                answers(&folder, &format!("round {round}"));
            }
            folder = folder.and(name, bytes);
            targets += 1;
        }
    }
    assert!(targets > 0);
}

const ANNOTATE: &[&str] = &["annotate", "--all", "--json"];

#[test]
fn recordings() {
    damage_each(
        |name, _| name.starts_with("perf.data"),
        &[&["report", "--header", "--children"], &["annotate"]],
    );
}

#[test]
fn jitdumps_and_maps() {
    let is_jits = |name: &str, _: &[u8]| name.ends_with(".dump") || name.ends_with(".map");
    damage_each(is_jits, &[ANNOTATE, &["annotate", "--all", "-i", "FILE"]]);
}

#[test]
fn elf_files() {
    damage_each(|_, bytes| bytes.starts_with(b"\x7fELF"), &[ANNOTATE]);
}

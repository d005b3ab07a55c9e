//! What the running kernel gives away. It is of use only where its build id is the recorded one.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use object::Endianness;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::NoteIterator;

use super::{BuildId, Opened};
use crate::model::Address;

pub(super) fn kernel_build_id() -> Option<BuildId> {
    let notes = fs::read("/sys/kernel/notes").ok()?;
    // A note has the same layout in 32-bit and 64-bit files.
    let notes = NoteIterator::<FileHeader64<Endianness>>::new(Endianness::default(), 4, &notes);
    let note = notes.ok()?.map_while(Result::ok).find(|note| {
        note.name() == ELF_NOTE_GNU && note.n_type(Endianness::default()) == NT_GNU_BUILD_ID
    })?;
    BuildId::new(note.desc())
}

/// Whether `uname -n` and `uname -r` give these.
pub(super) fn is_named(hostname: &str, release: &str) -> bool {
    let says = |file, recorded| fs::read_to_string(file).is_ok_and(|text| text.trim() == recorded);
    says("/proc/sys/kernel/hostname", hostname) && says("/proc/sys/kernel/osrelease", release)
}

/// Whether this boot had begun at `time`.
pub(super) fn was_up_at(time: SystemTime) -> bool {
    let boot = || {
        let statistics = fs::read_to_string("/proc/stat").ok()?;
        statistics.lines().find_map(|line| line.strip_prefix("btime ")?.parse().ok())
    };
    boot().is_some_and(|boot| time >= UNIX_EPOCH + Duration::from_secs(boot))
}

/// The running kernel's build id, if it is the one that made a recording which names none: on a
/// machine of this name and release, with `symbol` at the address that it has in this boot.
pub fn build_id_of_this_boot(
    hostname: &str,
    release: &str,
    (symbol, address): &(String, Address),
) -> Option<BuildId> {
    if !is_named(hostname, release) {
        return None;
    }
    let mut lines =
        BufReader::new(File::open("/proc/kallsyms").ok()?).lines().map_while(Result::ok);
    let line = lines.find(|line| line.rsplit(' ').next() == Some(symbol))?;
    let listed = u64::from_str_radix(line.split(' ').next()?, 16).ok()?;
    kernel_build_id().filter(|_| listed == address.0)
}

pub(super) fn kallsyms() -> Option<Opened> {
    let path = "/proc/kallsyms";
    Some(Opened { path: path.into(), bytes: fs::read(path).ok()?.into() })
}

/// The start and the size of the mapping that a line of `/proc/PID/maps` describes.
pub fn mapping_extent(line: &str) -> Option<(u64, u64)> {
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).ok());
    Some((start?, end?.checked_sub(start?)?))
}

/// The vdso of this process.
pub(super) fn vdso() -> Option<Opened> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let (start, size) = mapping_extent(maps.lines().find(|line| line.ends_with(" [vdso]"))?)?;
    let mut bytes = vec![0; usize::try_from(size).ok()?];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok()?;
    Some(Opened { path: "[vdso]".into(), bytes: bytes.into() })
}

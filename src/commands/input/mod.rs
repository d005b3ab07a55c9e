//! The recording that is meant when none is named: perf.data or, as in perf, the one on a pipe.

#[cfg(target_os = "linux")]
mod pipe;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::ingest::Format;
use crate::perf;

const USUAL: &str = "perf.data";

pub fn or_default(named: Option<PathBuf>) -> PathBuf {
    named.unwrap_or_else(|| if recording_is_piped_in() { "-" } else { USUAL }.into())
}

/// Whether `path` holds samples: it is a recording, a folder of one, or an archive.
pub fn is_recording(path: &Path) -> bool {
    matches!(Format::of(path), Some(Format::Recording | Format::Archive))
}

fn starts_as_recording(mut file: impl Read) -> bool {
    let mut magic = [0; 8];
    file.read_exact(&mut magic).is_ok() && perf::is_recording(&magic)
}

fn recording_is_piped_in() -> bool {
    let status = io::stdin().as_fd().try_clone_to_owned().and_then(|it| File::from(it).metadata());
    let has_other = Path::new(USUAL).exists();
    // Only Linux can look into a pipe without taking from it.
    status.is_ok_and(|stdin| stdin.file_type().is_fifo())
        && cfg_select! {
            target_os = "linux" => pipe::brings_recording(has_other),
            _ => !has_other,
        }
}

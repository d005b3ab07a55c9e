//! The files in which JITs announce their code: jitdumps, perf maps and HotSpot logs.
//!
//! Opening one keeps only names and ranges. Code and line tables are read from the file again when
//! they are asked for. Which load owns an address at a time is not decided here.

mod dump;
mod hotspot;
pub(super) mod java;
mod line_table;
mod loads;
pub mod map;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

pub use dump::{COPIED_MARK, Doubt, EhFrame};
pub use hotspot::patch_calls;
pub use line_table::{LineEntry, LineTable};
pub use loads::{Load, Move};

use super::demangle::demangle;
use super::{Body, Lines};
use crate::files::open_regular;
use crate::model::{Diagnostic, Machine, Pid};
use loads::Loads;

const BUFFER_SIZE: usize = 128 << 10;
/// Longer lines are cut here. V8 names a regular expression by its whole source.
const LONGEST_LINE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JitKind {
    Dump,
    Map,
    HotSpotLog,
}

impl JitKind {
    /// The kind of the file that starts with `head`, of which a few kilobytes are enough.
    pub fn of(head: &[u8]) -> Option<Self> {
        if head.starts_with(b"JiTD") || head.starts_with(b"DTiJ") {
            Some(Self::Dump)
        } else if memchr::memmem::find(head, b"<hotspot_log").is_some() {
            Some(Self::HotSpotLog)
        } else {
            map::is_map(head).then_some(Self::Map)
        }
    }
}

/// What the `time` of a file's loads and moves counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Nothing: every time is 0, and a later entry replaces an earlier one.
    None,
    /// Nanoseconds of `CLOCK_MONOTONIC`, or of whichever clock the JIT was told to use.
    Monotonic,
    /// Ticks of the processor's counter, according to a flag that some writers leave uninitialised.
    Tsc,
    /// Nanoseconds since a start that is given in nanoseconds of the wall clock.
    Since { wall_clock: u64 },
}

/// An opened jitdump, perf map or HotSpot log. A load is named by its index in [`Self::loads`].
pub struct JitFile {
    pub path: PathBuf,
    /// A perf map does not say.
    pub machine: Option<Machine>,
    /// The process that wrote the file, as it knew itself: inside a container, perf's pid differs.
    pub pid: Option<Pid>,
    pub clock: Clock,
    /// Whether `jittui record` made this dump by copying the code that a perf map named. Its times
    /// are those of the copies, which can be any time after the code first ran.
    pub copied: bool,
    pub diagnostics: Vec<Diagnostic>,
    loads: Loads,
    index: Index,
}

/// Where in the file the rest of each load is.
enum Index {
    Dump(dump::Index),
    Map,
    HotSpot(hotspot::Index),
}

impl JitFile {
    /// Fails only if nothing can be read. Damage further on becomes a diagnostic.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let mut reader = BufReader::with_capacity(BUFFER_SIZE, open_regular(path)?);
            match JitKind::of(reader.fill_buf()?) {
                Some(JitKind::Dump) => dump::read(path, reader),
                Some(JitKind::HotSpotLog) => hotspot::read(path, reader),
                Some(JitKind::Map) => map::read(path, reader),
                // A JIT that has compiled nothing leaves an empty map.
                None if map::pid_in_name(path).is_some() => map::read(path, reader),
                None => bail!("it is not a jitdump, a perf map or a HotSpot log"),
            }
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn kind(&self) -> JitKind {
        match self.index {
            Index::Dump(_) => JitKind::Dump,
            Index::Map => JitKind::Map,
            Index::HotSpot(_) => JitKind::HotSpotLog,
        }
    }

    /// In the order of the file. None is empty, and none wraps around the address space.
    pub fn loads(&self) -> &[Load] {
        self.loads.all()
    }

    /// In the order of the file.
    pub fn moves(&self) -> &[Move] {
        match &self.index {
            Index::Dump(index) => &index.moves,
            _ => &[],
        }
    }

    /// The name as perf prints it.
    pub fn name(&self, load: usize) -> Cow<'_, str> {
        let name = self.loads.name(load);
        match self.index {
            Index::Dump(_) if !self.copied => {
                java::demangle(name).map_or_else(|| demangle(name), Cow::Owned)
            }
            _ => name.into(),
        }
    }

    /// Whether the file holds the load's code, rather than only its name.
    pub fn has_code(&self, load: usize) -> bool {
        match &self.index {
            Index::Dump(_) => true,
            Index::Map => false,
            Index::HotSpot(index) => index.has_code(load),
        }
    }

    /// The code, or why there is none and how to get it.
    pub fn body(&self, load: usize) -> Result<Body, Diagnostic> {
        let path = self.path.display();
        match &self.index {
            Index::Dump(index) => index.body(self, load).map_err(|error| {
                Diagnostic::new(format!("cannot read {} from {path}: {error}", self.name(load)))
            }),
            Index::HotSpot(index) => index.body(self, load),
            Index::Map => Err(Diagnostic::new(format!(
                "{} is known only from {path}, and a perf map holds no code bytes",
                self.name(load)
            ))
            .with_remedy("record with `jittui record -- COMMAND`, which copies the code")),
        }
    }

    pub fn lines(&self, load: usize) -> Lines {
        let lines = match &self.index {
            Index::Dump(index) => index.lines(self, load),
            Index::HotSpot(index) => index.lines(self, load),
            Index::Map => Ok(Lines::default()),
        };
        lines.unwrap_or_else(|error| Lines {
            runs: Vec::new(),
            problem: Some(format!(
                "the line table in {} is unusable: {error}",
                self.path.display()
            )),
        })
    }

    /// How to unwind through the load, if its JIT said.
    pub fn eh_frame(&self, load: usize) -> Option<EhFrame> {
        match &self.index {
            Index::Dump(index) => index.eh_frame(self, load),
            _ => None,
        }
    }
}

/// Replaces `line` with the next line, and returns how many bytes of the file that took.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<u64> {
    line.clear();
    let kept = reader.take(LONGEST_LINE).read_until(b'\n', line)?;
    let skipped = if line.ends_with(b"\n") { 0 } else { reader.skip_until(b'\n')? };
    Ok((kept + skipped) as u64)
}

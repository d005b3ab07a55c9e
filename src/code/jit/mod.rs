//! The files in which JITs announce their code: jitdumps, perf maps and HotSpot logs.
//!
//! Opening a file keeps only names and address ranges. Code and line tables are read from the file
//! on demand. Which load owns an address at a given time is decided in `ingest`.

mod dump;
mod history;
mod hotspot;
pub mod java;
mod line_table;
mod loads;
mod luajit_log;
pub mod map;
#[cfg(test)]
mod tests;
mod v8_log;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

pub use dump::{
    COPIED_MARK, Doubt, EhFrame, JavaCompilation, JavaFrames, JavaMethod, UnusedRanges,
};
pub use history::{CompileFailure, CompileInfo, Deopt, MegamorphicSite};
pub use hotspot::patch_calls;
pub use line_table::{LineEntry, LineTable};
pub use loads::{Load, Move};
pub use v8_log::{Code as V8Code, V8Log};

use super::demangle::demangle;
use super::ranges::Ranges;
use super::{Body, Content, Lines, Name};
pub use crate::files::JitKind;
use crate::files::{self, JitFileName, KeptFile};
use crate::model::{Address, Diagnostic, Machine, Pid};
use loads::Loads;
use luajit_log::LuaJitLog;

const BUFFER_SIZE: usize = 128 << 10;
/// Longer lines are truncated. V8 names a regular expression by its whole source.
const MAX_LINE_LENGTH: u64 = 1 << 20;

impl JitKind {
    /// The kind of the file that starts with `head`, of which a few kilobytes are enough.
    pub fn of(head: &[u8]) -> Option<Self> {
        if head.starts_with(b"JiTD") || head.starts_with(b"DTiJ") {
            Some(Self::Dump)
        } else if head.starts_with(v8_log::MAGIC) {
            Some(Self::V8Log)
        } else if head.starts_with(luajit_log::MAGIC) {
            Some(Self::LuaJitLog)
        } else if memchr::memmem::find(head, b"<hotspot_log").is_some() {
            Some(Self::HotSpotLog)
        } else {
            map::is_map(head).then_some(Self::Map)
        }
    }
}

/// The clock of the times in a file's loads and moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The file has no times. Every time is 0, and a later entry replaces an earlier one.
    None,
    /// Nanoseconds of `CLOCK_MONOTONIC`, or of whichever clock the JIT was told to use.
    Monotonic,
    /// Ticks of the processor's counter. This comes from a flag that some JITs leave uninitialised.
    Tsc,
    /// Nanoseconds since a start time, which is given in nanoseconds of the wall clock.
    Since { wall_clock: u64 },
}

/// An open jitdump, perf map or HotSpot log. A load is identified by its index in [`Self::loads`].
#[derive(Clone)]
pub struct JitFile {
    pub path: PathBuf,
    /// `None` for a perf map, which does not name its machine.
    pub machine: Option<Machine>,
    /// The pid of the process that wrote the file. In a container, it differs from the pid that
    /// perf saw.
    pub pid: Option<Pid>,
    pub clock: Clock,
    /// Whether `jittui record` made this dump by copying the code that a perf map named. Its times
    /// are when the copies were made, which can be long after the code first ran.
    pub copied: bool,
    pub diagnostics: Vec<Diagnostic>,
    file: KeptFile,
    /// How long the file was when it was last read.
    length: u64,
    loads: Loads,
    index: Index,
}

/// What a small archive holds of one load.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Keep {
    Nothing,
    Name,
    Code,
}

/// Where each load's code and tables are in the file.
#[derive(Clone)]
enum Index {
    Dump(Box<dump::Index>),
    Map(map::Index),
    HotSpot(Box<hotspot::Index>),
    /// These two logs have no loads. They add to those of the other files of their process.
    V8(Box<V8Log>),
    LuaJit(LuaJitLog),
}

impl JitFile {
    /// Fails only if nothing can be read. Damage further on becomes a diagnostic.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        Self::read(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn read(path: &Path) -> anyhow::Result<Self> {
        let mut jit = Self {
            path: path.into(),
            machine: None,
            pid: None,
            clock: Clock::None,
            copied: false,
            diagnostics: Vec::new(),
            file: KeptFile::open(path)?,
            length: 0,
            loads: Loads::default(),
            index: Index::Map(map::Index::default()),
        };
        let file = jit.file.file()?;
        let mut reader = BufReader::with_capacity(BUFFER_SIZE, &*file);
        match JitKind::of(reader.fill_buf()?) {
            Some(JitKind::Dump) => dump::read_header(&mut jit, &mut reader)?,
            Some(JitKind::HotSpotLog) => hotspot::read(&mut jit, &mut reader)?,
            Some(JitKind::V8Log) => jit.index = Index::V8(Box::default()),
            Some(JitKind::LuaJitLog) => jit.index = Index::LuaJit(LuaJitLog::default()),
            // A JIT that has compiled nothing leaves an empty map.
            kind if kind.is_some() || JitFileName::pid_of_map(path).is_some() => {
                jit.pid = JitFileName::pid_of_map(path);
            }
            _ => bail!("it is not a jitdump, a perf map or a log of HotSpot or V8"),
        }
        jit.read_rest(&mut reader, true)?;
        Ok(jit)
    }

    /// Whether [`Self::read_on`] may find anything.
    pub fn has_grown(&self) -> bool {
        self.file.file().is_ok_and(|file| match &self.index {
            Index::Dump(index) => index.has_new_record(&file),
            Index::Map(_) | Index::V8(_) | Index::LuaJit(_) => {
                file.metadata().is_ok_and(|status| status.len() != self.length)
            }
            Index::HotSpot(_) => false,
        })
    }

    /// Reads what was appended to a dump or a map, and returns whether there are new loads or
    /// moves. The earlier ones do not change.
    pub fn read_on(&mut self) -> bool {
        let count = |jit: &Self| jit.loads().len() + jit.moves().len();
        let before = count(self);
        self.loads.seal();
        // What cannot be read now is tried again the next time.
        _ = self.file.file().and_then(|file| {
            self.read_rest(&mut BufReader::with_capacity(BUFFER_SIZE, &file), false)
        });
        count(self) > before
    }

    /// Reads from the last position to the end. Unless the file is `finished`, it may end in the
    /// middle of an entry without a warning.
    fn read_rest(&mut self, reader: &mut BufReader<&File>, finished: bool) -> io::Result<()> {
        let (path, loads) = (&self.path, &mut self.loads);
        self.diagnostics = match &mut self.index {
            Index::Dump(index) => index.read(reader, path, loads, finished)?,
            Index::Map(index) => index.read(reader, path, loads, finished)?,
            Index::V8(log) => log.read(reader).map(|()| Vec::new())?,
            Index::LuaJit(log) => log.read(reader).map(|()| Vec::new())?,
            Index::HotSpot(_) => return Ok(()),
        };
        self.length = reader.stream_position()?;
        Ok(())
    }

    /// Drops the loads that `keep` rejects, and their moves. Indexes shift as in [`Vec::retain`].
    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        let keep = Vec::from_iter((0..self.loads().len()).map(keep));
        self.loads.retain(&keep);
        match &mut self.index {
            Index::Dump(index) => index.retain(&keep),
            Index::HotSpot(index) => index.retain(&keep),
            _ => {}
        }
    }

    /// The parts of a dump that hold none of the loads that [`Self::retain`] has kept.
    pub fn unused_ranges(&self) -> Option<UnusedRanges> {
        match &self.index {
            Index::Dump(index) => index.unused_ranges(self),
            _ => None,
        }
    }

    pub fn kind(&self) -> JitKind {
        match self.index {
            Index::Dump(_) => JitKind::Dump,
            Index::Map(_) => JitKind::Map,
            Index::HotSpot(_) => JitKind::HotSpotLog,
            Index::V8(_) => JitKind::V8Log,
            Index::LuaJit(_) => JitKind::LuaJitLog,
        }
    }

    /// The loads in the order of the file. None is empty, and none wraps around the address space.
    pub fn loads(&self) -> &[Load] {
        self.loads.all()
    }

    /// The moves in the order of the file.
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
            _ if name.is_empty() => self.loads()[load].address.to_string().into(),
            Index::Dump(_) if !self.copied => {
                java::demangle(name).map_or_else(|| demangle(name), Cow::Owned)
            }
            _ => name.into(),
        }
    }

    pub fn full_name(&self, load: usize) -> Name {
        let (plain, written) = (self.name(load), self.loads.name(load));
        if plain == written || written.is_empty() {
            return plain.into_owned().into();
        }
        java::name(written).unwrap_or_else(|| Name::of(written))
    }

    /// Whether the load is code that no JIT announced. Its name is its address.
    pub fn is_unnamed(&self, load: usize) -> bool {
        self.copied && self.loads.name(load).is_empty()
    }

    /// Whether the file holds the load's code, rather than only its name.
    pub fn has_code(&self, load: usize) -> bool {
        match &self.index {
            Index::Dump(_) => true,
            Index::HotSpot(index) => index.has_code(load),
            _ => false,
        }
    }

    /// The code, or why there is none and how to get it.
    pub fn body(&self, load: usize) -> Result<Body, Diagnostic> {
        let path = self.path.display();
        match &self.index {
            Index::Dump(index) => index.body(self, load),
            Index::HotSpot(index) => index.body(self, load),
            _ => Err(Diagnostic::new(format!(
                "{} is known only from {path}, and a perf map holds no code bytes",
                self.name(load)
            ))
            .with_remedy("record with `jittui record -- COMMAND`, which copies the code")),
        }
    }

    /// Replaces `bytes` with the load's code. This is cheaper than [`Self::body`].
    pub fn code(&self, load: usize, bytes: &mut Vec<u8>) -> Option<Machine> {
        let body = match &self.index {
            Index::Dump(index) => return index.code(self, load, bytes).ok().and(self.machine),
            Index::HotSpot(index) => index.listing(self, load).ok()??.into_body(),
            _ => return None,
        };
        let Content::Bytes(code) = body.content else { return None };
        *bytes = code;
        Some(body.machine)
    }

    pub fn compile_info(&self, load: usize) -> CompileInfo {
        match &self.index {
            Index::Dump(index) => index.compile_info(self, load).unwrap_or_default(),
            Index::HotSpot(index) => index.compile_info(load),
            _ => CompileInfo::default(),
        }
    }

    /// The deoptimisations that this file has for its load. Each time is in nanoseconds after the load.
    pub fn deopts(&self, load: usize) -> Vec<Deopt<u64>> {
        match &self.index {
            Index::HotSpot(index) => index.deopts(self, load),
            _ => Vec::new(),
        }
    }

    pub fn failures(&self) -> Vec<CompileFailure> {
        match &self.index {
            Index::HotSpot(index) => index.failures(self),
            Index::LuaJit(log) => log.failures(),
            _ => Vec::new(),
        }
    }

    pub fn v8_log(&self) -> Option<&V8Log> {
        if let Index::V8(log) = &self.index { Some(log) } else { None }
    }

    pub fn lines(&self, load: usize) -> Lines {
        let lines = match &self.index {
            Index::Dump(index) if index.has_java_frames(load) => index.java_lines(self, load),
            Index::Dump(index) => index.lines(self, load),
            Index::HotSpot(index) => index.lines(self, load),
            _ => Ok(Lines::default()),
        };
        lines.unwrap_or_else(Lines::absent)
    }

    /// Whether the load's [`Self::lines`] may name functions that were inlined.
    pub fn names_inlined(&self, load: usize) -> bool {
        match &self.index {
            Index::Dump(index) => index.has_java_frames(load) || !index.inlined_in(load).is_empty(),
            _ => self.has_code(load),
        }
    }

    /// What a small archive holds of the file: the code at the `sampled` addresses, and the names of
    /// the code at the `named` ones.
    pub(super) fn excerpt(&self, sampled: &Ranges<()>, named: &Ranges<()>) -> Option<Vec<u8>> {
        let keep_at = |address: Address, size: u32| {
            let range = address.0..address.0.saturating_add(size.into());
            let overlaps = |ranges: &Ranges<()>| ranges.overlapping(&range).next().is_some();
            match (overlaps(sampled), overlaps(named)) {
                (true, _) => Keep::Code,
                (false, true) => Keep::Name,
                (false, false) => Keep::Nothing,
            }
        };
        let mut keep = Vec::from_iter(self.loads().iter().map(|it| keep_at(it.address, it.size)));
        for &Move { load, to, .. } in self.moves() {
            keep[load] = keep[load].max(keep_at(to, self.loads()[load].size));
        }
        let file = self.file.file().ok()?;
        let mut bytes = Vec::new();
        (&*file).rewind().and_then(|()| (&*file).read_to_end(&mut bytes)).ok()?;
        match &self.index {
            Index::Dump(index) => index.blank(&mut bytes, &keep).map(|()| bytes),
            Index::HotSpot(index) => index.excerpt(self, &bytes, &keep),
            Index::V8(_) => Some(v8_log::without_private_text(&bytes)),
            Index::LuaJit(_) => Some(bytes),
            Index::Map(_) => {
                let is_needed = |it: map::Entry| keep_at(it.address, it.size) != Keep::Nothing;
                let lines = bytes.split_inclusive(|&byte| byte == b'\n');
                let needed = lines.filter(|line| map::Entry::parse(line).is_some_and(is_needed));
                Some(needed.flatten().copied().collect())
            }
        }
    }

    /// The load's unwind table, if its JIT wrote one.
    pub fn eh_frame(&self, load: usize) -> Option<EhFrame> {
        match &self.index {
            Index::Dump(index) => index.eh_frame(self, load),
            _ => None,
        }
    }

    /// Reads `range` of the file into `bytes`. Fails unless the first `covered` bytes still have
    /// their `checksum`.
    fn reread(
        &self,
        range: Range<u64>,
        bytes: &mut Vec<u8>,
        covered: usize,
        checksum: u32,
    ) -> Result<(), Diagnostic> {
        bytes.resize((range.end - range.start) as usize, 0);
        let read = self.file.file().and_then(|file| file.read_exact_at(bytes, range.start));
        let is_same =
            read.is_ok() && crc32fast::hash(&bytes[..covered.min(bytes.len())]) == checksum;
        if is_same { Ok(()) } else { Err(files::changed(&self.path)) }
    }
}

/// Reads the next line into `line`, and returns its full length in the file.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<u64> {
    line.clear();
    let kept = reader.take(MAX_LINE_LENGTH).read_until(b'\n', line)?;
    let skipped = if line.ends_with(b"\n") { 0 } else { reader.skip_until(b'\n')? };
    Ok((kept + skipped) as u64)
}

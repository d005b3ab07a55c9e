//! Source lines and inlined functions from DWARF. A compile unit is parsed when it is first needed.

pub mod injected;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use gimli::{EndianReader, RunTimeEndian, SectionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::demangle::demangle;
use super::{LineRun, Lines, SourceFrame};
use crate::files::Bytes;
use crate::model::{Endian, Offset};

type Reader = EndianReader<RunTimeEndian, Bytes>;

pub struct Dwarf(Mutex<State>);

struct State {
    context: addr2line::Context<Reader>,
    names: Names,
}

/// One copy of each name.
#[derive(Default)]
struct Names {
    files: FxHashSet<Arc<str>>,
    /// By their mangled name.
    functions: FxHashMap<Box<str>, Arc<str>>,
}

impl Dwarf {
    /// `section` gives a section by its name, and `shared` one of the file that `dwz` split off.
    pub fn new(
        endian: Endian,
        section: impl Fn(&str) -> Option<Bytes>,
        shared: Option<impl Fn(&str) -> Option<Bytes>>,
    ) -> gimli::Result<Self> {
        let mut sections = load(endian, section)?;
        if let Some(shared) = shared {
            sections.set_sup(load(endian, shared)?);
        }
        let context = addr2line::Context::from_dwarf(sections)?;
        Ok(Self(Mutex::new(State { context, names: Names::default() })))
    }

    /// The lines of the function at `addresses`.
    pub fn lines(&self, addresses: Range<u64>) -> Lines {
        match self.state().runs(addresses) {
            Ok(runs) => Lines { runs, problem: None },
            Err(error) => {
                Lines { runs: Vec::new(), problem: Some(format!("its DWARF is damaged: {error}")) }
            }
        }
    }

    /// The functions inlined at `address`, the outermost first, without the one that they are in.
    pub fn inlined_at(&self, address: u64) -> Vec<Arc<str>> {
        let State { context, names } = &mut *self.state();
        let frames = frames(context, names, address).unwrap_or_default();
        frames.into_iter().rev().skip(1).filter_map(|frame| frame.function).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("reading DWARF does not panic")
    }
}

impl State {
    fn runs(&mut self, addresses: Range<u64>) -> gimli::Result<Vec<LineRun>> {
        let rows = self.context.find_location_range(addresses.start, addresses.end)?;
        let mut rows: Vec<_> =
            rows.map(|(start, len, _)| start..start.saturating_add(len)).collect();
        // Every unit that has a copy of an inline function may describe the one that was kept.
        rows.sort_by_key(|row| row.start);
        let offset = |address: u64| Offset((address - addresses.start) as u32);
        let mut runs: Vec<LineRun> = Vec::new();
        let mut done = addresses.start;
        for row in rows {
            let (mut start, row_end) = (row.start.max(done), row.end.min(addresses.end));
            while start < row_end {
                let (frames, end) = self.first_run(start..row_end)?;
                match runs.last_mut() {
                    // Line 0 marks code that the compiler made up.
                    _ if frames.first().is_none_or(|frame| frame.line == 0) => {}
                    Some(last) if last.end == offset(start) && last.frames == frames => {
                        last.end = offset(end)
                    }
                    _ => runs.push(LineRun { start: offset(start), end: offset(end), frames }),
                }
                (start, done) = (end, end);
            }
        }
        Ok(runs)
    }

    /// The frames at the start of `row`, and where they end. An inlined call can begin or end in
    /// the middle of a row of the line table.
    fn first_run(&mut self, row: Range<u64>) -> gimli::Result<(Vec<SourceFrame>, u64)> {
        let mut frames_at = |address| frames(&self.context, &mut self.names, address);
        let first = frames_at(row.start)?;
        let (mut same, mut end, mut probe) = (row.start, row.end, row.end - 1);
        while probe > same {
            if frames_at(probe)? == first {
                same = probe;
            } else {
                end = probe;
            }
            probe = same.midpoint(end);
        }
        Ok((first, end))
    }
}

/// The innermost first.
fn frames(
    context: &addr2line::Context<Reader>,
    names: &mut Names,
    address: u64,
) -> gimli::Result<Vec<SourceFrame>> {
    let mut found = context.find_frames(address).skip_all_loads()?;
    let mut frames = Vec::new();
    while let Some(frame) = found.next()? {
        let function = frame.function.as_ref().and_then(|function| function.raw_name().ok());
        let location = frame.location.as_ref();
        frames.push(SourceFrame {
            function: function.map(|mangled| names.function(&mangled)),
            file: names.file(location.and_then(|location| location.file).unwrap_or("??")),
            line: location.and_then(|location| location.line).unwrap_or(0),
            column: location.and_then(|location| location.column).filter(|&column| column > 0),
        });
    }
    Ok(frames)
}

impl Names {
    fn file(&mut self, path: &str) -> Arc<str> {
        self.files.get(path).cloned().unwrap_or_else(|| {
            let path = Arc::<str>::from(path);
            self.files.insert(path.clone());
            path
        })
    }

    fn function(&mut self, mangled: &str) -> Arc<str> {
        self.functions.get(mangled).cloned().unwrap_or_else(|| {
            self.functions.entry(mangled.into()).or_insert(demangle(mangled).into()).clone()
        })
    }
}

pub fn byte_order(endian: Endian) -> RunTimeEndian {
    match endian {
        Endian::Little => RunTimeEndian::Little,
        Endian::Big => RunTimeEndian::Big,
    }
}

fn load(
    endian: Endian,
    section: impl Fn(&str) -> Option<Bytes>,
) -> gimli::Result<gimli::Dwarf<Reader>> {
    use SectionId::*;
    gimli::Dwarf::load(|id| {
        // These are big, may be compressed, and say nothing about lines.
        let unused = matches!(
            id,
            DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugTypes | DebugNames
        );
        let bytes = (!unused).then(|| section(id.name())).flatten();
        Ok(EndianReader::new(bytes.unwrap_or_default(), byte_order(endian)))
    })
}

//! An ELF file in a small archive. It has zeros in place of everything that the recording did not
//! need. A JSON trailer says which bytes are left, and has the source lines in place of the DWARF.

mod blank;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Elf, Extent, Image};
use crate::code::ranges::Ranges;
use crate::code::{Lines, SourceFrame};
use crate::files::{Bytes, Finder, Opened, Parts};
use crate::model::{Diagnostic, LinkAddress, Offset};

/// The last bytes of the file. The JSON and then its length come just before them.
const MARK: &[u8] = b"jittui-excerpt";

pub struct Excerpt {
    kept: Ranges<()>,
    trailer: Trailer,
}

/// Names and paths are stored as indexes into `strings`.
#[derive(Default, Serialize, Deserialize)]
struct Trailer {
    /// The addresses whose bytes are real.
    kept: Vec<(u64, u64)>,
    /// The starts of functions that were recognised by the padding before them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    starts: BTreeSet<u64>,
    strings: Vec<String>,
    /// The lines of each function, by its start address.
    lines: BTreeMap<u64, StoredLines>,
    inlined: BTreeMap<u64, Vec<usize>>,
}

#[derive(Serialize, Deserialize)]
struct StoredLines {
    runs: Vec<(u32, u32, Vec<StoredFrame>)>,
    checksums: Vec<(usize, [u8; 16])>,
    /// The cause and the remedy.
    problem: Option<(String, Option<String>)>,
}

/// The function, the file, the line and the column.
type StoredFrame = (Option<usize>, usize, u32, Option<u32>);

impl Excerpt {
    /// Returns `None` if the file is not an excerpt.
    pub fn of(file: &Opened) -> Option<Self> {
        let (rest, len) = file.bytes.strip_suffix(MARK)?.split_last_chunk()?;
        let start = rest.len().checked_sub(usize::try_from(u64::from_le_bytes(*len)).ok()?)?;
        // If the trailer is damaged, no byte of the file is trusted.
        let trailer: Trailer = serde_json::from_slice(&rest[start..]).unwrap_or_default();
        Some(Self {
            kept: trailer.kept.iter().map(|&(start, end)| (start..end, ())).collect(),
            trailer,
        })
    }

    pub fn has(&self, addresses: Range<u64>) -> bool {
        self.kept.at(addresses.start).any(|(kept, ())| addresses.end <= kept.end)
    }

    pub fn function_starts(&self, addresses: Range<u64>) -> impl DoubleEndedIterator<Item = u64> {
        self.trailer.starts.range(addresses.start..addresses.end.max(addresses.start)).copied()
    }

    pub fn lines(&self, function: Extent) -> Lines {
        let mut lines = Lines::default();
        let Some(stored) = self.trailer.lines.get(&function.start.0) else { return lines };
        let frame = |&(function, file, line, column): &StoredFrame| SourceFrame {
            function: function.map(|name| self.string(name)),
            file: self.string(file),
            line,
            column,
        };
        for &(start, end, ref frames) in &stored.runs {
            let done = lines.runs.last().map_or(0, |run| run.end.0);
            if done <= start && start < end && end <= function.size && !frames.is_empty() {
                lines.push(Offset(start), Offset(end), frames.iter().map(frame).collect());
            }
        }
        lines.checksums =
            stored.checksums.iter().map(|&(file, md5)| (self.string(file), md5)).collect();
        let problem = stored.problem.clone();
        let problem =
            problem.map(|(cause, remedy)| Diagnostic { remedy, ..Diagnostic::new(cause) });
        Lines { problem, ..lines }
    }

    pub fn inlined_at(&self, address: u64) -> Vec<Arc<str>> {
        let names = self.trailer.inlined.get(&address).into_iter().flatten();
        names.map(|&name| self.string(name)).collect()
    }

    fn string(&self, index: usize) -> Arc<str> {
        self.trailer.strings.get(index).map_or("", String::as_str).into()
    }
}

impl Elf {
    /// The excerpts to pack in place of `file`, which was recorded at `path`, and of its debug
    /// file.
    pub(in crate::code) fn excerpts(
        finder: &Arc<Finder>,
        path: &str,
        file: &Opened,
        parts: &Parts,
    ) -> Result<Vec<(PathBuf, Bytes)>, Diagnostic> {
        let elf = Self { usage: None, ..Self::new(finder, path, file.clone())? };
        let plan = blank::Plan::new(&elf, parts);
        let trailer = serde_json::to_vec(&elf.trailer(parts, plan.kept_addresses(&elf.image)));
        let trailer = trailer.expect("the trailer's keys are numbers");
        let excerpt = |image: &Image, trailer: &[u8]| {
            let trailer = [trailer, &(trailer.len() as u64).to_le_bytes(), MARK].concat();
            (image.file.path.clone(), plan.blanked(image, &trailer).into())
        };
        // A debug file without a build id is identified by its checksum, so it must stay whole.
        let is_used =
            elf.identity.build_id.as_ref().is_some_and(|id| finder.has_used_debug_file(id));
        let debug_file = is_used.then(|| elf.debug_file());
        let debug_file = debug_file.into_iter().flatten().map(|image| excerpt(image, b"{}"));
        // A debug file that stands in for its binary may also be found as its own debug file. The
        // excerpt with the trailer comes last, so that it wins.
        let excerpts = debug_file.chain([excerpt(&elf.image, &trailer)]).collect();
        elf.check().map(|()| excerpts)
    }

    fn trailer(&self, parts: &Parts, kept: Vec<(u64, u64)>) -> Trailer {
        let mut strings = Vec::new();
        let mut indexes = FxHashMap::<Arc<str>, usize>::default();
        let mut index = |text: &Arc<str>| {
            *indexes.entry(text.clone()).or_insert_with(|| {
                strings.push(text.to_string());
                strings.len() - 1
            })
        };
        let mut store = |&(start, end): &(u64, u64)| {
            let lines = self.lines(Extent::unnamed(LinkAddress(start), (end - start) as u32));
            let mut frame = |frame: &SourceFrame| {
                let function = frame.function.as_ref().map(&mut index);
                (function, index(&frame.file), frame.line, frame.column)
            };
            let runs = lines.runs.iter();
            let runs = runs
                .map(|run| (run.start.0, run.end.0, run.frames.iter().map(&mut frame).collect()));
            let runs = runs.collect();
            let checksums = lines.checksums.iter().map(|(file, md5)| (index(file), *md5)).collect();
            let problem = lines.problem.map(|it| (it.cause, it.remedy));
            (start, StoredLines { runs, checksums, problem })
        };
        let lines = parts.lines.iter().map(&mut store).collect();
        let inlined = parts.inlined.iter().map(|&address| {
            (address, Vec::from_iter(self.inlined_at(LinkAddress(address)).iter().map(&mut index)))
        });
        let inlined = inlined.filter(|(_, names)| !names.is_empty()).collect();
        Trailer { kept, starts: parts.function_starts.clone(), strings, lines, inlined }
    }
}

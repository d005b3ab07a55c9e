//! The log that V8 writes with `--log-code`, `--log-deopt` and `--log-ic`.
//!
//! It adds to the functions of a jitdump or a perf map: their deoptimisations, the functions that
//! they have inlined, and the inline caches that went megamorphic. It is read in one pass, and can be
//! read on as it grows. The position tables stay in the file until they are needed.

mod scan;
mod text;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::history::{Deopt, MegamorphicSite};
use super::{JitFile, Load};
use crate::code::{Lines, SourceFrame};
use crate::model::Offset;
use crate::runtimes;

pub const MAGIC: &[u8] = b"v8-version,";
/// V8 inlines no deeper than this. A damaged log may have a cycle.
const MAX_INLINE_DEPTH: usize = 64;

#[derive(Clone, Default)]
pub struct V8Log {
    /// How far the file has been read.
    position: u64,
    functions: Vec<Function>,
    function_ids: FxHashMap<Arc<str>, usize>,
    /// The optimised code, in the order in which it was compiled.
    codes: Vec<Code>,
    by_address: FxHashMap<u64, SmallVec<[usize; 1]>>,
    pub megamorphic: FxHashSet<MegamorphicSite>,
    reasons: FxHashSet<Arc<str>>,
    scripts: FxHashMap<u64, Arc<Script>>,
    /// The function of the code or bytecode that starts at each address now, and its index in `codes`.
    live_code: BTreeMap<u64, (usize, Option<usize>)>,
    /// The function that has its `SharedFunctionInfo` at each address now.
    live_functions: FxHashMap<u64, usize>,
    /// The code that the last line was about, if a check in it has failed.
    last_eager_deopt: Option<usize>,
}

#[derive(Clone)]
struct Function {
    /// The name without a tier: `JS:fib app.js:3:1`.
    name: Arc<str>,
    script: Option<Arc<Script>>,
}

struct Script {
    file: Arc<str>,
    line_starts: Vec<u32>,
}

/// One compilation by Maglev or TurboFan.
#[derive(Clone)]
pub struct Code {
    function: usize,
    /// When it was compiled, in nanoseconds since the start of its isolate, as are the times of its
    /// deoptimisations.
    time: u64,
    address: u64,
    size: u64,
    inlining: Option<Box<Inlining>>,
    deopts: Vec<(Deopt<u64>, u64)>,
}

#[derive(Clone)]
struct Inlining {
    /// Where the `code-source-info` line is in the file.
    line: Range<u64>,
    checksum: u32,
    /// The inlined functions, in the order in which that line refers to them.
    functions: Vec<Option<usize>>,
}

impl Code {
    /// The deoptimisations, each with its time in nanoseconds after the code was compiled.
    pub fn deopts(&self) -> Vec<Deopt<u64>> {
        let since_made = |time: u64| time.saturating_sub(self.time);
        let deopts = self.deopts.iter().cloned();
        deopts.map(|(deopt, count)| Deopt { count, ..deopt }.with_time(since_made)).collect()
    }

    pub fn has_inlined(&self) -> bool {
        self.inlining.is_some()
    }
}

impl V8Log {
    /// The compilation that another file has as `load` and calls `name`. `shift` is what to add to
    /// the log's times to get that file's. It tells apart the compilations at one address.
    pub fn code_of(&self, load: Load, name: &str, shift: Option<u64>) -> Option<&Code> {
        let candidates = self.candidates(load, name);
        match shift {
            Some(shift) => {
                candidates.min_by_key(|it| it.time.wrapping_add(shift).abs_diff(load.time))
            }
            None => candidates.last(),
        }
    }

    /// The shift for [`Self::code_of`], going by the first compilation that both files have.
    pub fn shift_to(&self, file: &JitFile) -> Option<u64> {
        let shift = |must_be_alone: bool| {
            file.loads().iter().enumerate().find_map(|(index, &load)| {
                let codes = self.by_address.get(&load.address.0)?;
                let first = self.candidates(load, &file.name(index)).next()?;
                (codes.len() == 1 || !must_be_alone).then(|| load.time.wrapping_sub(first.time))
            })
        };
        // An address that was used only once is the safer match.
        shift(true).or_else(|| shift(false))
    }

    fn candidates(&self, load: Load, name: &str) -> impl Iterator<Item = &Code> + use<'_> {
        let indices = if runtimes::v8::is_optimised(name) {
            self.by_address.get(&load.address.0)
        } else {
            None
        };
        let own = runtimes::source_name(name).to_owned();
        let codes = indices.into_iter().flatten().map(|&index| &self.codes[index]);
        codes.filter(move |code| runtimes::source_name(&self.functions[code.function].name) == own)
    }

    /// The lines of `code` with its inlined functions, if it has any. `file` is the log's own.
    pub fn lines(&self, code: &Code, file: &JitFile) -> Option<Lines> {
        let inlining = code.inlining.as_ref()?;
        let mut line = Vec::new();
        file.reread(inlining.line.clone(), &mut line, usize::MAX, inlining.checksum).ok()?;
        let [_, _, _, _, _, positions, calls, ..] = scan::fields(&line);
        // Each inlined call has its function, its position, and the inlined call that it is in.
        let calls = Vec::from_iter(text::records(calls, *b"FOI"));
        let frames = |mut offset: u32, mut call: Option<u32>| {
            let mut frames = Vec::new();
            while let Some(index) = call
                && frames.len() < MAX_INLINE_DEPTH
            {
                let &[function, at, outer] = calls.get(index as usize)?;
                // A function that is inlined into itself has no number.
                let function = match function {
                    Some(function) => (*inlining.functions.get(function as usize)?)?,
                    None => code.function,
                };
                frames.push(self.functions[function].frame(offset)?);
                (offset, call) = (at?, outer);
            }
            frames.push(self.functions[code.function].frame(offset)?);
            Some(frames)
        };
        let size = u32::try_from(code.size).ok()?;
        let mut positions = text::records(positions, *b"COI").peekable();
        let mut lines = Lines::default();
        let mut done = 0;
        while let Some([start, offset, call]) = positions.next() {
            let start = start?.clamp(done, size);
            done = positions.peek().and_then(|next| next[0]).unwrap_or(size).clamp(start, size);
            if start < done
                && let Some(frames) = frames(offset?, call)
            {
                lines.push(Offset(start), Offset(done), frames);
            }
        }
        Some(lines).filter(|lines| !lines.runs.is_empty())
    }
}

impl Function {
    /// The frame for the character at `offset` in the function's script.
    fn frame(&self, offset: u32) -> Option<SourceFrame> {
        let Script { file, line_starts } = &**self.script.as_ref()?;
        let line = line_starts.partition_point(|&start| start <= offset);
        Some(SourceFrame {
            function: Some(self.name.clone()),
            file: file.clone(),
            line: line as u32,
            column: Some((offset - line_starts[line - 1]).saturating_add(1)),
        })
    }
}

/// What an archive holds of the log that has `bytes`. The log has the text of every script and the
/// keys that the program has looked up, and neither is needed.
pub fn without_private_text(bytes: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    for line in bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
        let blank;
        let mut fields = scan::fields(line);
        match fields {
            [b"script-source", _, _, source, ..] => {
                blank = text::blank_source(source);
                fields[3] = &blank;
            }
            [b"code-creation", .., shared, _, _] if !shared.is_empty() => {}
            [
                b"v8-version" | b"code-source-info" | b"code-deopt" | b"code-move" | b"sfi-move",
                ..,
            ] => {}
            [b"LoadIC" | b"StoreIC", .., old, b"N", _, _, _] if old != b"N" => {}
            [kind, .., old, b"N", _, _, _] if old != b"N" && kind.ends_with(b"IC") => {
                fields[8] = b""
            }
            _ if line.starts_with(b"[bailout ") => {
                kept.extend(b"[bailout ");
                kept.extend(line.rsplit(|&byte| byte == b' ').next().unwrap_or_default());
                continue;
            }
            _ => continue,
        }
        kept.extend(fields.join(&b','));
        kept.push(b'\n');
    }
    kept
}

//! The JVM's comments on an instruction: its bytecode, Java frames, oop map and relocations.

use crate::code::{LineRun, Lines, SourceFrame};
use crate::isa::{Flow, Instruction};
use crate::model::Offset;

/// A hex listing prints code in units of four bytes, and puts each comment before the unit that it
/// is about.
const UNIT: u32 = 4;

pub(super) struct Remark {
    pub offset: Offset,
    pub text: String,
    anchor: Anchor,
}

/// Which point of an instruction the JVM attaches a remark to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Anchor {
    /// A label, or the note of an implicit exception. It is printed only if an instruction starts
    /// exactly there.
    Exact,
    /// The start of the instruction. This is for a relocation, such as `{static_call}`.
    Start,
    /// The end of the instruction, like a return address. This is for an oop map, a bytecode or a
    /// Java frame.
    End,
}

impl Remark {
    pub fn heading(offset: Offset, text: String) -> Self {
        Self { offset, text, anchor: Anchor::Exact }
    }

    pub fn comment(offset: Offset, text: &str) -> Option<Self> {
        let text = tidy(text);
        let anchor = match text.chars().next()? {
            '{' => Anchor::Start,
            '*' | '-' => Anchor::End,
            _ if text.contains("OopMap") => Anchor::End,
            _ => Anchor::Exact,
        };
        Some(Self { offset, text, anchor })
    }
}

/// Removes extra spaces, and a bytecode's flags if none is set.
pub(super) fn tidy(text: &str) -> String {
    let text = text.replace("{reexecute=0 rethrow=0 return_oop=0}", "");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Moves each remark of a hex listing from its unit to the instruction that it is about.
pub(super) fn align(remarks: &mut [Remark], instructions: &[Instruction]) {
    for group in remarks.chunk_by_mut(|a, b| a.offset == b.offset) {
        let unit = group[0].offset.0..group[0].offset.0.saturating_add(UNIT);
        let first = instructions.partition_point(|instruction| end(instruction) <= unit.start);
        // These are the instructions that overlap the unit, and the next one.
        let near = &instructions[first..instructions.len().min(first + UNIT as usize + 1)];
        let Some(covering) = near.first() else { continue };
        let starting = || near.iter().filter(|instruction| unit.contains(&instruction.offset.0));
        let ending = || near.iter().filter(|instruction| end(instruction) <= unit.end);
        let is_safepoint = group.iter().any(|remark| remark.text.contains("OopMap"));
        let before_poll = || near.array_windows().find(|[_, next]| is_poll(next)).map(|[it, _]| it);
        let ended = (ending().find(|instruction| instruction.flow == Flow::Call))
            .or_else(|| before_poll().filter(|it| is_safepoint && end(it) <= unit.end))
            .or_else(|| ending().next());
        for remark in group {
            let instruction = match remark.anchor {
                Anchor::Exact => starting().next(),
                Anchor::Start if remark.text == "{poll}" => {
                    starting().find(|it| is_poll(it)).or(starting().next())
                }
                // An instruction that holds an address is longer than the unit, so it starts last.
                Anchor::Start => starting().next_back(),
                Anchor::End => ended,
            };
            remark.offset = instruction.unwrap_or(covering).offset;
        }
    }
}

/// On x86 a safepoint poll is a `test` of memory. Elsewhere each unit is one instruction.
fn is_poll(instruction: &Instruction) -> bool {
    let text = instruction.text.as_str();
    text.starts_with("test") && text.ends_with(')')
}

fn end(instruction: &Instruction) -> u32 {
    instruction.offset.0.saturating_add(instruction.size)
}

/// The Java frames among `remarks`, as source lines.
///
/// With `-XX:+DebugNonSafepoints` the JVM records where the code of each bytecode ends, so its
/// frames apply back to the previous record. Without the flag they apply only to their own
/// instruction.
pub(super) fn lines(remarks: &[Remark], instructions: &[Instruction]) -> Lines {
    let mut runs = Vec::new();
    let mut only_safepoints = true;
    for group in remarks.chunk_by(|a, b| a.offset == b.offset) {
        let start = group[0].offset;
        let frames: Vec<_> = group.iter().filter_map(|remark| frame(&remark.text)).collect();
        let found = instructions.binary_search_by_key(&start, |instruction| instruction.offset);
        if let Ok(index) = found
            && !frames.is_empty()
        {
            only_safepoints &= instructions[index].flow == Flow::Call
                || group.iter().any(|remark| remark.text.contains("OopMap"));
            runs.push(LineRun { start, end: Offset(end(&instructions[index])), frames });
        }
    }
    if !only_safepoints {
        let mut previous_end = Offset(0);
        for run in &mut runs {
            run.start = std::mem::replace(&mut previous_end, run.end);
        }
    }
    Lines::new(runs)
}

/// The line of a bytecode such as `Map$Entry::key@45`, if one of the `remarks` has it.
pub(super) fn source_of(wanted: &str, remarks: &[Remark]) -> Option<SourceFrame> {
    let mut naming_it = remarks.iter().filter(|remark| bytecode(&remark.text) == Some(wanted));
    naming_it.find_map(|remark| frame(&remark.text))
}

/// Extracts `Map$Entry::key@45` from a Java frame.
pub(super) fn bytecode(frame: &str) -> Option<&str> {
    let bytecode = frame.strip_prefix("- ")?.trim_start_matches("(reexecute) ");
    Some(bytecode.split_once(" (line ").map_or(bytecode, |(bytecode, _)| bytecode))
}

/// Parses `- (reexecute) java.util.Map$Entry::key@45 (line 11)`. The log names no files, so we
/// assume that the file is named after the outermost class.
fn frame(text: &str) -> Option<SourceFrame> {
    let (class, method) = bytecode(text)?.rsplit_once('@')?.0.split_once("::")?;
    let line = text.split_once(" (line ")?.1;
    let outermost = class.split('$').next()?;
    Some(SourceFrame {
        function: Some(format!("{class}.{method}").into()),
        file: format!("{}.java", outermost.replace('.', "/")).into(),
        line: line.split_once(')')?.0.parse().ok()?,
        column: None,
    })
}

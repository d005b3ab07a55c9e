//! Reads the compilers' log of each compilation, which follows the JVM's own output in the file.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::element::{self, Element, Tag};
use crate::code::jit::{BUFFER_SIZE, CompileFailure, JitFile, read_line};

/// A bytecode and the calls that it was inlined at, the innermost first: `["A::f@3", "A::main@17"]`.
pub type Bytecodes = Vec<String>;

/// The JVM's limit on inlining is far lower.
const MAX_INLINE_DEPTH: usize = 128;

#[derive(Clone)]
pub struct CompileLog {
    pub start: u64,
    index: OnceLock<TaskIndex>,
}

#[derive(Clone, Default)]
struct TaskIndex {
    /// Where in the file each compilation is, by its number.
    tasks: FxHashMap<u32, Range<u64>>,
    /// How often the compilation of each method has failed for each reason.
    failures: BTreeMap<(String, String), u64>,
}

/// One compilation.
#[derive(Default)]
pub struct Task {
    /// Why a call was not inlined.
    pub refusals: FxHashMap<Bytecodes, String>,
    /// The reasons of the uncommon traps that were planned, not all of which are in the code.
    pub traps: FxHashMap<Bytecodes, Vec<String>>,
}

/// Reads a file without moving the file's shared position.
struct ReaderAt<'a>(&'a std::fs::File, u64);

impl Read for ReaderAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|&len| self.1 += len as u64)
    }
}

impl CompileLog {
    pub fn at(start: u64) -> Self {
        Self { start, index: OnceLock::new() }
    }

    pub fn tasks(&self, log: &JitFile) -> Option<&FxHashMap<u32, Range<u64>>> {
        Some(&self.index(log)?.tasks)
    }

    pub fn failures(&self, log: &JitFile) -> Vec<CompileFailure> {
        let failures = self.index(log).into_iter().flat_map(|index| index.failures.clone());
        let failure =
            |((function, reason), count)| CompileFailure { reason, function, source: None, count };
        failures.map(failure).collect()
    }

    fn index(&self, log: &JitFile) -> Option<&TaskIndex> {
        let file = log.file.file().ok()?;
        Some(self.index.get_or_init(|| index(ReaderAt(&file, self.start))))
    }

    pub fn task(&self, log: &JitFile, id: u32) -> Option<Task> {
        let file = log.file.file().ok()?;
        let tasks = self.tasks(log)?;
        let Range { start, end } = tasks.get(&id)?.clone();
        let mut text = Vec::new();
        ReaderAt(&file, start).take(end - start).read_to_end(&mut text).ok()?;
        let mut reader = TaskReader::default();
        for tag in String::from_utf8_lossy(&text).lines().flat_map(element::tags) {
            match tag {
                Tag::Start(element) => _ = reader.start(&element),
                Tag::End(tag) => reader.end(&tag),
            }
        }
        Some(reader.task)
    }
}

fn index(compile_log: ReaderAt) -> TaskIndex {
    let mut index = TaskIndex::default();
    let mut open = None;
    // A compiler may fail, and then succeed with other options.
    let mut last_failure = None;
    let mut method = None;
    let mut position = compile_log.1;
    let mut reader = BufReader::with_capacity(BUFFER_SIZE, compile_log);
    let mut line = Vec::new();
    while let Ok(length @ 1..) = read_line(&mut reader, &mut line) {
        if (line.starts_with(b"<task") || line.starts_with(b"<failure "))
            && let Some(Tag::Start(element)) = element::tags(&String::from_utf8_lossy(&line)).next()
        {
            match element.name() {
                "task" => {
                    open = element.number("compile_id").zip(Some(position));
                    method = element.method();
                    last_failure = None;
                }
                "failure" => last_failure = element.text("reason"),
                "task_done" if element.number("success") == Some(0) => {
                    if let Some(failure) = method.take().zip(last_failure.take()) {
                        *index.failures.entry(failure).or_default() += 1;
                    }
                }
                _ => {}
            }
        } else if let Some((id, start)) = open.take_if(|_| line.starts_with(b"</task>")) {
            index.tasks.insert(id, start..position);
        }
        position += length;
    }
    index
}

#[derive(Default)]
struct TaskReader {
    task: Task,
    /// The names of classes and methods, by the numbers that the task gives them.
    names: FxHashMap<u32, String>,
    /// The methods that are being parsed and the bytecode in each, the outermost first.
    parsing: Vec<(String, i32)>,
    /// The position of a call that C2 inlines late, the innermost frame first.
    late: Bytecodes,
    is_in_late_inline: bool,
    /// What the profile says about the classes that the last call was made on.
    receivers: String,
}

impl TaskReader {
    fn start(&mut self, element: &Element) -> Option<()> {
        let name = |attribute| self.names.get(&element.number(attribute)?).cloned();
        match element.name() {
            "klass" => _ = self.names.insert(element.number("id")?, element.text("name")?),
            "method" => {
                let method = format!("{}::{}", name("holder")?, element.text("name")?);
                self.names.insert(element.number("id")?, method);
            }
            "parse" => self.parsing.push((name("method").unwrap_or_default(), 0)),
            "bc" => self.parsing.last_mut()?.1 = element.number("bci")?,
            "late_inline" => (self.late, self.is_in_late_inline) = (Vec::new(), true),
            "jvms" if self.is_in_late_inline && self.late.len() < MAX_INLINE_DEPTH => {
                self.late.push(format!("{}@{}", name("method")?, element.text("bci")?));
            }
            "call" => {
                let share = |class, count| {
                    let (count, all): (f64, f64) =
                        (element.number(count)?, element.number("count")?);
                    (all > 0.0).then_some(format!("{} {:.0}%", name(class)?, 100.0 * count / all))
                };
                let shares =
                    [share("receiver", "receiver_count"), share("receiver2", "receiver2_count")];
                self.receivers = Vec::from_iter(shares.into_iter().flatten()).join(", ");
            }
            "inline_fail" => {
                let mut reason = element.text("reason")?;
                if reason.contains("virtual") && !self.receivers.is_empty() {
                    reason = format!("{reason} ({})", self.receivers);
                }
                self.task.refusals.insert(self.site(None)?, reason);
            }
            "uncommon_trap" => {
                let site = self.site(element.number("bci"))?;
                let reason = element.text("reason")?;
                let reasons = self.task.traps.entry(site).or_default();
                reasons.extend(
                    (!reasons.contains(&reason) && reasons.len() < MAX_INLINE_DEPTH)
                        .then_some(reason),
                );
            }
            _ => {}
        }
        Some(())
    }

    fn end(&mut self, name: &str) {
        match name {
            "parse" => _ = self.parsing.pop(),
            "late_inline" => self.is_in_late_inline = false,
            _ => {}
        }
    }

    /// The position that is being parsed. A `bytecode` replaces the innermost bytecode index.
    fn site(&self, mut bytecode: Option<i32>) -> Option<Bytecodes> {
        let frames = self.parsing.iter().rev();
        let frames =
            frames.map(|(method, at)| format!("{method}@{}", bytecode.take().unwrap_or(*at)));
        (self.parsing.len() <= MAX_INLINE_DEPTH)
            .then(|| frames.chain(self.late.iter().cloned()).collect())
    }
}

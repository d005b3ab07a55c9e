//! One pass over a HotSpot log that records each method and stub, and the position of its listing.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::ops::Range;

use super::compile_log::CompileLog;
use super::deopts::Deopts;
use super::element::{self, Element, Tag};
use super::{Index, LogRange, Method, line};
use crate::code::jit::loads::{Load, code_size};
use crate::code::jit::{self, Clock, JitFile, read_line};
use crate::isa;
use crate::model::{Address, Diagnostic, Machine, Pid};

pub fn read(log: &mut JitFile, mut reader: impl BufRead) -> anyhow::Result<()> {
    let mut scan = Scan::default();
    let mut bytes = Vec::new();
    // The compilers' own logs follow the JVM's output. They are large, and are read on demand.
    while !scan.finished {
        let length = read_line(&mut reader, &mut bytes)?;
        if length == 0 {
            break;
        }
        let line = String::from_utf8_lossy(&bytes);
        let (text, tags) = line::split(&line);
        scan.text(text);
        scan.tags(tags);
        scan.printing.start.iter_mut().for_each(|(_, checksum)| checksum.update(&bytes));
        scan.position += length;
    }
    scan.fill(log);
    Ok(())
}

/// A method or a stub that the log announces or prints.
struct CodeBlob {
    range: Range<u64>,
    name: String,
    time: u64,
    method: Method,
}

/// A listing whose end has not been seen yet.
#[derive(Default)]
struct Printing {
    /// The file offset of its start, and the checksum of the bytes from there on.
    start: Option<(u64, crc32fast::Hasher)>,
    /// The addresses that the lines above the listing give.
    range: Option<Range<u64>>,
    name: Option<String>,
    last_address: Option<u64>,
}

#[derive(Default)]
struct Scan {
    /// The file offset of the current line.
    position: u64,
    pid: Option<Pid>,
    wall_clock: Option<u64>,
    machine: Option<Machine>,
    /// The latest stamp, in nanoseconds.
    time: u64,
    entries: Vec<CodeBlob>,
    /// The latest entry that starts at each address.
    by_address: BTreeMap<u64, usize>,
    printing: Printing,
    /// The compiler that the enclosing `<print_nmethod>` names.
    printing_compiler: Option<String>,
    deopts: Deopts,
    java_version: Option<u32>,
    finished: bool,
}

impl Scan {
    fn text(&mut self, text: &str) {
        if let Some((address, _)) = line::addressed(text) {
            self.start_listing();
            self.printing.last_address = Some(address);
        } else if text.is_empty() || text.starts_with(';') {
        } else if text == "[MachCode]" || text == "[Disassembly]" {
            self.printing.start = None;
            self.start_listing();
        } else if text == "[/MachCode]"
            || text == "[/Disassembly]"
            || text.starts_with("Compiled method")
        {
            self.end_listing();
        } else if text.ends_with("Entry Point]") {
            self.start_listing();
        } else if text.starts_with('#') {
            self.printing.name = self.printing.name.take().or_else(|| line::method(text));
        } else if let Some((label, range)) = line::labelled_range(text) {
            self.heading(label, range, text.contains("bytes"));
        } else if self.machine.is_none() {
            self.machine = machine_in(text);
            self.java_version = java_version_in(text);
        }
    }

    fn start_listing(&mut self) {
        self.printing.start.get_or_insert_with(|| (self.position, crc32fast::Hasher::new()));
    }

    fn heading(&mut self, label: &str, range: Range<u64>, is_stub: bool) {
        if is_stub {
            self.end_listing();
            self.printing.name = Some(stub_name(&line::unescape(label)));
            self.printing.range = Some(range);
        } else if label == "main code" {
            self.printing.range = Some(range);
        } else if let ("stub code", Some(main)) = (label, &mut self.printing.range) {
            main.end = range.end;
        }
    }

    /// Attaches the listing to its `<nmethod>`. A stub has no such element, and neither has any
    /// method in a log that was written with `-XX:+LogVMOutput` alone. Those get a new entry.
    fn end_listing(&mut self) {
        let Printing { start, range, name, last_address } = std::mem::take(&mut self.printing);
        let (Some((start, checksum)), Some(address)) = (start, last_address) else { return };
        let listing = Some(LogRange { bytes: start..self.position, checksum: checksum.finalize() });
        let inside = range.as_ref().map_or(address, |range| range.start);
        let latest = self.by_address.range(..=inside).next_back();
        let announced = latest.map(|(_, &index)| &mut self.entries[index]).filter(|entry| {
            let is_here = match &range {
                Some(range) => range.start == entry.range.start,
                None => entry.range.contains(&address),
            };
            is_here && entry.method.listing.is_none()
        });
        if let Some(entry) = announced {
            entry.method.listing = listing;
            entry.range = range.unwrap_or(entry.range.clone());
        } else if let (Some(range), Some(name)) = (range, name) {
            let method =
                Method { compiler: self.printing_compiler.take(), listing, ..Method::default() };
            self.push(CodeBlob { range, name, time: self.time, method });
        }
    }

    fn tags(&mut self, tags: &str) {
        if tags.is_empty() {
            return;
        }
        for tag in element::tags(tags) {
            match tag {
                Tag::Start(element) => self.element(&element),
                Tag::End(tag) if tag.starts_with("print_") => {
                    self.end_listing();
                    self.printing_compiler = None;
                }
                Tag::End(tag) if &*tag == "tty" => self.finished = true,
                Tag::End(tag) => self.deopts.end(&tag, self.time),
            }
        }
    }

    fn element(&mut self, element: &Element) {
        self.time = element.stamp().unwrap_or(self.time);
        match element.name() {
            "hotspot_log" => {
                self.pid = element.number("process").map(Pid);
                self.wall_clock =
                    element.number("time_ms").and_then(|ms: u64| ms.checked_mul(1_000_000));
            }
            "print_nmethod" => self.printing_compiler = element.compiler(),
            "nmethod" => self.nmethod(element),
            _ => _ = self.deopts.start(element, self.time),
        }
    }

    fn nmethod(&mut self, element: &Element) {
        let (Some(range), Some(name)) = (element.code_range(), element.method()) else { return };
        let compiler = element.compiler();
        // The wrapper of a native method is printed before it is announced.
        let printed = self.by_address.get(&range.start).map(|&index| &mut self.entries[index]);
        match printed.filter(|entry| entry.method.compiler.is_none() && entry.name == name) {
            Some(entry) => entry.method.compiler = compiler,
            None => {
                let method = Method {
                    id: element.number("compile_id"),
                    compiler,
                    tier: element.tier(),
                    is_osr: element.text("compile_kind").is_some_and(|kind| kind == "osr"),
                    listing: None,
                };
                self.push(CodeBlob { range, name, time: self.time, method });
            }
        }
    }

    fn push(&mut self, entry: CodeBlob) {
        self.by_address.insert(entry.range.start, self.entries.len());
        self.entries.push(entry);
    }

    fn fill(self, log: &mut JitFile) {
        let mut methods = Vec::new();
        for CodeBlob { range, name, time, method } in self.entries {
            if let Some(size) = code_size(range.start, range.end.saturating_sub(range.start)) {
                let pid = self.pid.unwrap_or_default();
                log.loads.push(Load { address: Address(range.start), size, pid, time }, &name);
                methods.push(method);
            }
        }
        let cut_off = (!self.finished).then(|| {
            let path = log.path.display();
            let kept = methods.len();
            Diagnostic::new(format!("{path} is cut off; methods read before that: {kept}"))
        });
        log.machine = self.machine;
        log.pid = self.pid;
        log.clock = self.wall_clock.map_or(Clock::None, |wall_clock| Clock::Since { wall_clock });
        log.diagnostics = cut_off.into_iter().collect();
        log.index = jit::Index::HotSpot(Box::new(Index {
            methods,
            deopts: self.deopts,
            java_version: self.java_version,
            compile_log: CompileLog::at(self.position),
        }));
    }
}

/// The processor in `OpenJDK 64-Bit Server VM (17.0.15) for linux-amd64 JRE`.
fn machine_in(text: &str) -> Option<Machine> {
    let name = text.split_once(" for linux-")?.1.split_whitespace().next()?;
    isa::machine_by_name_alone(name)
}

/// The 17 in `for linux-amd64 JRE (17.0.15+6)`.
fn java_version_in(text: &str) -> Option<u32> {
    text.split_once(" JRE (")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Extracts the name from `Decoding RuntimeStub - NAME 0x7f88a7b87588`, or from the interpreter's
/// `iload  21 iload`.
fn stub_name(label: &str) -> String {
    let label = label.strip_prefix("Decoding RuntimeStub - ").unwrap_or(label);
    let label = label.split_once("  ").map_or(label, |(name, _)| name);
    label.rsplit_once(" 0x").map_or(label, |(name, _)| name).into()
}

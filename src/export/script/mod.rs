//! Samples in order of time, as `perf script` prints them.
//!
//! The text of each thread and of each frame is made once. A sample then costs a few numbers and
//! some copying, and another thread does the writing.

mod data_source;
mod fields;
mod frames;

use std::io::{self, Write};
use std::sync::mpsc::sync_channel;

pub use fields::{Choice, Field, FieldSet};
use frames::{Form, FrameTexts, object_path};

use crate::isa::Syntax;
use crate::model::{
    Branch, CallGraph, EventId, EventKind, ObjectKind, Pid, Sample, SiteId, Symbol, Thread,
    ThreadId, Time,
};
use crate::query::View;
use crate::store::Table;
use crate::words::printable;
use crate::work::parallel;

/// The number of bytes that are written at once.
const CHUNK: usize = 96 << 10;

pub struct ScriptOptions {
    pub choices: Vec<Choice>,
    pub chains: bool,
    /// Whether inlined functions are frames. As in perf, the default is yes for
    /// `--call-graph dwarf`.
    pub inlines: Option<bool>,
    pub max_stack: usize,
    pub nanoseconds: bool,
    pub full_paths: bool,
    pub syntax: Syntax,
    /// Whether the recording's header comes first.
    pub header: bool,
}

impl ScriptOptions {
    /// Whether `-F` names `field`.
    pub fn asks_for(&self, field: Field) -> bool {
        self.choices.iter().any(|choice| choice.added.has(field))
    }
}

/// How the samples of one event are printed.
struct Layout {
    fields: FieldSet,
    has_chain: bool,
    /// The name of the event, or empty if it is not printed.
    label: String,
    /// An index into [`Script::frames`].
    frames: usize,
}

struct Script<'a> {
    view: &'a View,
    options: &'a ScriptOptions,
    layouts: Table<EventId, Layout>,
    frames: Vec<FrameTexts<'a>>,
    /// For each thread, the cached start of its lines, and the event that it was made for.
    heads: Table<ThreadId, Option<(EventId, String)>>,
    is_kernel: Table<SiteId, bool>,
    /// perf pads the description of a data source to the longest one so far.
    source_width: usize,
}

/// The samples of `events` that pass the filter, by time, each with its event and index.
pub fn in_order(view: &View, events: &[EventId]) -> Vec<(Time, EventId, u32)> {
    let mut order = Vec::new();
    for &event in events {
        let add = |index, sample: Sample| order.push((sample.time, event, index as u32));
        view.of_event(event).scope().for_each(add);
    }
    // Each CPU's samples are already in order, which makes the stable sort fast.
    order.sort_by_key(|&(time, ..)| time);
    order
}

pub fn write(
    view: &View,
    order: &[(Time, EventId, u32)],
    options: &ScriptOptions,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (full, chunks) = sync_channel::<Vec<u8>>(4);
    // This stops early if the writer fails and drops the receiver.
    let fill = move || {
        let mut script = Script::new(view, options);
        let mut order = order.iter();
        while order.len() > 0 {
            let mut text = Vec::with_capacity(CHUNK + CHUNK / 8);
            while text.len() < CHUNK
                && let Some(&(_, event, index)) = order.next()
            {
                script.sample(event, index as usize, &mut text);
            }
            if full.send(text).is_err() {
                break;
            }
        }
    };
    parallel::join(|| chunks.into_iter().try_for_each(|text| out.write_all(&text)), fill).0
}

impl<'a> Script<'a> {
    fn new(view: &'a View, options: &'a ScriptOptions) -> Self {
        let profile = view.profile();
        let mut frames = Vec::<FrameTexts>::new();
        let width = profile.events.values().map(|event| event.name.chars().count()).max();
        let layouts = profile.events.values().map(|event| {
            let fields = FieldSet::of(event, &options.choices);
            let inlines = options.inlines.unwrap_or(event.call_graph == CallGraph::Dumped);
            let same = frames.iter().position(|own| (own.fields, own.inlines) == (fields, inlines));
            let frames = same.unwrap_or_else(|| {
                frames.push(FrameTexts::new(view, options, fields, inlines));
                frames.len() - 1
            });
            let label = format!("{:>1$}: ", printable(&event.name), width.unwrap_or(0));
            let label = if fields.has(Field::Event) { label } else { String::new() };
            let has_chain = options.chains && event.has_chains && fields.has(Field::Ip);
            Layout { fields, has_chain, label, frames }
        });
        let is_kernel =
            |site| profile.object_of(profile.symbol_of(site)).kind == ObjectKind::Kernel;
        Self {
            view,
            options,
            layouts: layouts.collect(),
            frames,
            heads: Table::filled(None, profile.threads.len()),
            is_kernel: profile.sites.ids().map(is_kernel).collect(),
            source_width: 0,
        }
    }

    #[inline]
    fn sample(&mut self, event: EventId, index: usize, out: &mut Vec<u8>) {
        let profile = self.view.profile();
        let samples = &profile.events[event].samples;
        let sample = samples.get(index);
        let fields = self.layouts[event].fields;
        let pid = profile.threads[sample.thread].pid;
        self.head(event, sample, out);
        if [Field::Addr, Field::DataSrc, Field::Weight, Field::InsLat]
            .iter()
            .any(|&f| fields.has(f))
        {
            self.access(event, index, sample, out);
        }
        if self.layouts[event].has_chain {
            self.chain(event, sample, pid, out);
        } else if fields.has(Field::Ip) {
            out.extend(self.frames[self.layouts[event].frames].frame(
                sample.site,
                Form::Alone,
                pid,
            ));
        }
        if fields.has(Field::Brstack) {
            samples.branches(index).iter().for_each(|branch| self.branch(branch, fields, pid, out));
        }
        if fields.has(Field::Insn) || fields.has(Field::Disasm) {
            out.extend(self.frames[self.layouts[event].frames].instruction(sample.site).as_bytes());
        }
        out.push(b'\n');
    }

    /// Prints the fields up to and including the name of the event.
    #[inline]
    fn head(&mut self, event: EventId, sample: Sample, out: &mut Vec<u8>) {
        let layout = &self.layouts[event];
        let head = &mut self.heads[sample.thread];
        head.take_if(|(last, _)| *last != event);
        let thread = &self.view.profile().threads[sample.thread];
        out.extend(head.get_or_insert_with(|| (event, layout.thread(thread))).1.as_bytes());
        if layout.fields.has(Field::Cpu)
            && let Some(cpu) = sample.cpu
        {
            out.push(b'[');
            decimal(out, cpu.into(), 3, b'0');
            out.extend(b"] ");
        }
        if layout.fields.has(Field::Time) {
            let seconds = sample.time.0 / 1_000_000_000;
            let rest = sample.time.0 % 1_000_000_000;
            decimal(out, seconds, 5, b' ');
            out.push(b'.');
            let (fraction, digits) =
                if self.options.nanoseconds { (rest, 9) } else { (rest / 1000, 6) };
            decimal(out, fraction, digits, b'0');
            out.extend(b": ");
        }
        if layout.fields.has(Field::Period) {
            decimal(out, sample.period, 10, b' ');
            out.push(b' ');
        }
        out.extend(layout.label.as_bytes());
    }

    fn access(&mut self, event: EventId, index: usize, sample: Sample, out: &mut Vec<u8>) {
        let fields = self.layouts[event].fields;
        let event = &self.view.profile().events[event];
        let access = event.samples.access(index).unwrap_or_default();
        if fields.has(Field::Addr) {
            let address = access.address.unwrap_or_default();
            hex(out, address.0, 16);
            // As in perf, only the address of a page fault is named.
            if event.kind == EventKind::Software && event.name.contains("faults") {
                let pid = self.view.profile().threads[sample.thread].pid;
                let place = self.view.recording().locate_data(pid, sample.time, address);
                if fields.has(Field::Sym) {
                    let name = place.symbol.as_ref().map_or(Symbol::UNKNOWN, |(name, _)| name);
                    _ = write!(out, " {}", printable(name));
                    if fields.has(Field::Symoff)
                        && let Some((_, distance)) = place.symbol
                    {
                        _ = write!(out, "+{distance:#x}");
                    }
                }
                if fields.has(Field::Dso) {
                    _ = write!(out, " ({})", printable(&place.path));
                }
            }
        }
        if fields.has(Field::DataSrc) {
            let source = access.raw_source;
            let words = format!("{source:16x} {}", data_source::describe(source));
            self.source_width = self.source_width.max(words.len());
            _ = write!(out, "{words:0$}", self.source_width);
        }
        for (field, number) in [
            (Field::Weight, access.latency.unwrap_or(0)),
            (Field::InsLat, access.instruction_latency.into()),
        ] {
            if fields.has(field) {
                decimal(out, number, 16, b' ');
            }
        }
    }

    #[inline]
    fn chain(&mut self, event: EventId, sample: Sample, pid: Pid, out: &mut Vec<u8>) {
        let profile = self.view.profile();
        let frames = &mut self.frames[self.layouts[event].frames];
        let is_walked = profile.events[event].call_graph == CallGraph::Walked;
        let sites = std::iter::once(sample.site).chain(profile.stacks.callers(sample.stack));
        let mut callee = None;
        out.push(b'\n');
        for site in sites.take(self.options.max_stack) {
            // The first frame in the kernel and the first in user space were interrupted, so their
            // addresses are not return addresses.
            let is_kernel = self.is_kernel[site];
            let returns = callee.replace(is_kernel) == Some(is_kernel) && (is_kernel || is_walked);
            out.extend(frames.frame(site, if returns { Form::Return } else { Form::InChain }, pid));
        }
    }

    fn branch(&self, branch: &Branch, fields: FieldSet, pid: Pid, out: &mut Vec<u8>) {
        out.push(b' ');
        for site in [branch.from, branch.to] {
            out.extend(b"0x");
            hex(out, self.view.profile().addresses[site].0, 1);
            if fields.has(Field::Dso) {
                _ = write!(out, "({})", printable(&object_path(self.view, site, pid)));
            }
            out.push(b'/');
        }
        let guess = branch.mispredicted.map_or(b'-', |wrong| if wrong { b'M' } else { b'P' });
        let flag = |is_set, letter| if is_set { letter } else { b'-' };
        out.extend([
            guess,
            b'/',
            flag(branch.in_transaction, b'X'),
            b'/',
            flag(branch.aborts, b'A'),
            b'/',
        ]);
        decimal(out, branch.cycles.into(), 1, b' ');
        out.extend(b"/ ");
    }
}

impl Layout {
    fn thread(&self, thread: &Thread) -> String {
        let name = printable(&thread.name);
        let pid = thread.pid.0;
        let tid = thread.tid.0;
        // perf pads by bytes.
        let gap = if self.has_chain { 0 } else { 16usize.saturating_sub(name.len()) };
        let name =
            if self.fields.has(Field::Comm) { format!("{:gap$}{name} ", "") } else { "".into() };
        match (self.fields.has(Field::Pid), self.fields.has(Field::Tid)) {
            (true, true) => format!("{name}{pid:5}/{tid:<5} "),
            (true, false) => format!("{name}{pid:5} "),
            (false, true) => format!("{name}{tid:5} "),
            (false, false) => name,
        }
    }
}

#[inline]
fn decimal(out: &mut Vec<u8>, number: u64, width: usize, fill: u8) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.resize(out.len() + width.saturating_sub(digits.len()), fill);
    out.extend(digits.as_bytes());
}

fn hex(out: &mut Vec<u8>, number: u64, width: usize) {
    let digits = (number | 1).ilog2() as usize / 4 + 1;
    out.resize(out.len() + width.saturating_sub(digits), b' ');
    out.extend((0..digits).rev().map(|at| b"0123456789abcdef"[(number >> (4 * at)) as usize & 15]));
}

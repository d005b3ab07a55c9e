//! The JSON of `jittui annotate`: functions with their instructions, and hot regions.

use std::cell::RefCell;
use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::accesses::MemorySamples;
use super::loops::Contents;
use super::{Diagnostic, VERSION, write};
use crate::analysis::Annotation;
use crate::analysis::Region;
use crate::isa::fusion::Verdict;
use crate::isa::{self, Flow};
use crate::listing::Options;
use crate::model;
use crate::query::{Accesses, DataSymbol, LabelKind, Place, View};

/// A JSON array whose items are made while it is written.
pub(super) struct Streamed<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Streamed<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

#[derive(Serialize)]
pub(super) struct Function<'a> {
    symbol: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
    dso: String,
    arch: String,
    address: String,
    size: u32,
    samples: u64,
    period: u64,
    #[serde(flatten)]
    memory: MemorySamples,
    instructions: Instructions<'a>,
    loops: Vec<Loop>,
}

/// A function's instructions. Each is built as it is written, because there may be millions.
struct Instructions<'a>(&'a Annotation);

impl Serialize for Instructions<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut data = self.0.data_by_instruction();
        let of = |index| instruction(self.0, index, data.remove(&index).unwrap_or_default());
        serializer.collect_seq((0..self.0.code.instructions.len()).map(of))
    }
}

/// A [`Function`] that owns its annotation.
struct Owned(Annotation);

impl Serialize for Owned {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        function(&self.0).serialize(serializer)
    }
}

#[derive(Serialize)]
struct Instruction {
    offset: u32,
    size: u32,
    text: String,
    samples: u64,
    period: u64,
    flow: &'static str,
    target: Option<u32>,
    callee: Option<String>,
    fusion: Option<&'static str>,
    source: Option<Source>,
    taken: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_address: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    table: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operand: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    comments: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mispredicted: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cycles: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ipc: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    beneath: Option<Beneath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uncounted: Option<Beneath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit: Option<String>,
    #[serde(flatten)]
    memory: Option<MemorySamples>,
}

#[derive(Serialize)]
struct Beneath {
    samples: u64,
    period: u64,
}

#[derive(Serialize)]
struct Source {
    file: String,
    line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<u32>,
    /// The inlined functions, the innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inlined: Vec<String>,
}

#[derive(Serialize)]
struct Loop {
    head: u32,
    parent: Option<u32>,
    samples: u64,
    period: u64,
    #[serde(flatten)]
    contents: Contents,
}

#[derive(Serialize)]
struct HotRegion<'a> {
    symbol: &'a str,
    dso: &'a str,
    address: String,
    first: u32,
    last: u32,
    samples: u64,
    period: u64,
}

#[derive(Serialize)]
struct InlinedPlace<'a> {
    #[serde(flatten)]
    region: HotRegion<'a>,
    call: Option<String>,
}

/// The hot regions or the inlined code for which the functions were chosen, if they were not chosen
/// by name.
#[derive(Clone, Copy, Default)]
pub struct Listed<'a> {
    pub regions: Option<&'a [Region]>,
    pub places: Option<&'a [Place]>,
}

/// Writes the annotations one by one, so that a whole library's are never in memory at once.
pub fn annotations<I: Iterator<Item = Annotation>>(
    out: &mut dyn Write,
    view: &View,
    annotations: impl Fn() -> I,
    Listed { regions, places }: Listed,
    diagnostics: Vec<model::Diagnostic>,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a, F, D> {
        version: u32,
        event: Option<&'a str>,
        functions: F,
        #[serde(skip_serializing_if = "Option::is_none")]
        regions: Option<Vec<HotRegion<'a>>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        places: Option<Vec<InlinedPlace<'a>>>,
        diagnostics: D,
    }

    let diagnostics = &RefCell::new(diagnostics);
    let functions = Streamed(|| {
        annotations().map(|annotation| {
            let mut known = diagnostics.borrow_mut();
            let mut problems = annotation.problems();
            problems.retain(|problem| known.last() != Some(problem));
            known.extend(problems);
            Owned(annotation)
        })
    });
    let document = Document {
        version: VERSION,
        functions,
        event: view.event().map(|event| event.name.as_str()),
        regions: regions.map(|regions| regions.iter().map(|it| region(view, it)).collect()),
        places: places.map(|places| places.iter().map(|it| place(view, it)).collect()),
        diagnostics: Streamed(|| {
            diagnostics.take().into_iter().map(|diagnostic| Diagnostic::from(&diagnostic))
        }),
    };
    write(out, &document)
}

fn place<'a>(view: &'a View, place: &Place) -> InlinedPlace<'a> {
    let &Place { function, call, weight, first, last, peak } = place;
    InlinedPlace {
        region: region(view, &Region { function, first, last, peak, weight }),
        call: call.map(|id| view.labels(LabelKind::Line).full_text(id)),
    }
}

fn region<'a>(view: &'a View, region: &Region) -> HotRegion<'a> {
    let profile = view.profile();
    let function = &profile.functions[region.function];
    HotRegion {
        symbol: &profile.symbols[function.symbol].name,
        dso: &profile.object_of(function.symbol).name,
        address: function.address.to_string(),
        first: region.first.0,
        last: region.last.0,
        samples: region.weight.samples,
        period: region.weight.period,
    }
}

pub(super) fn function(annotation: &Annotation) -> Function<'_> {
    let function_ref = &annotation.code.function_ref;
    let loops = &annotation.code.loops.all;
    let head = |id| annotation.code.instructions[loops[id].head].offset.0;
    let of_loop = |id| {
        let weight = annotation.weights.loops[id];
        Loop {
            head: head(id),
            parent: loops[id].parent.map(head),
            samples: weight.samples,
            period: weight.period,
            contents: Contents::of(annotation, id),
        }
    };
    Function {
        symbol: function_ref.name.clone(),
        signature: function_ref.signature.clone(),
        dso: function_ref.object.name.clone(),
        arch: annotation.code.machine.map_or_else(|| "unknown".into(), isa::name),
        address: function_ref.address.to_string(),
        size: function_ref.size,
        samples: annotation.weights.function.samples,
        period: annotation.weights.function.period,
        memory: MemorySamples::new(&annotation.weights.all_accesses, annotation.data_at(None)),
        instructions: Instructions(annotation),
        loops: loops.ids().rev().map(of_loop).collect(),
    }
}

fn instruction(
    annotation: &Annotation,
    index: usize,
    data: Vec<(DataSymbol, Accesses)>,
) -> Instruction {
    let options = &Options::default();
    let decoded = &annotation.code.instructions[index];
    let weight = annotation.weights.instructions[index];
    let direct = if decoded.flow == Flow::Data { None } else { decoded.target };
    let jump = if matches!(decoded.flow, Flow::Jump | Flow::Branch) { direct } else { None };
    let frames = annotation.sources.as_ref().map_or(&[][..], |sources| sources.frames(index));
    let branches = annotation.weights.branches.as_ref();
    let taken = branches.and_then(|branches| branches.taken(index));
    let can_be_taken =
        annotation.weights.has_every_branch && !matches!(decoded.flow, Flow::Next | Flow::Data);
    Instruction {
        offset: decoded.offset.0,
        size: decoded.size,
        text: annotation.code.text(index, options, None, false).to_string(),
        samples: weight.samples,
        period: weight.period,
        flow: match decoded.flow {
            Flow::Next => "next",
            Flow::Jump => "jump",
            Flow::Branch => "branch",
            Flow::Call => "call",
            Flow::Return => "return",
            Flow::Data => "data",
        },
        target: jump.and_then(|target| annotation.code.offset_of(target)).map(|at| at.0),
        callee: annotation.code.callee(index).map(String::from),
        fusion: annotation
            .fusion
            .at(index)
            .map(|verdict| if verdict == Verdict::Yes { "yes" } else { "likely" }),
        source: frames.first().map(|frame| Source {
            file: frame.file.to_string(),
            line: frame.line,
            column: frame.column,
            inlined: frames[..frames.len() - 1]
                .iter()
                .filter_map(|f| Some(f.function.as_ref()?.to_string()))
                .collect(),
        }),
        taken: taken.map(|taken| taken.times).or(can_be_taken.then_some(0)),
        target_address: direct.map(|target| target.to_string()),
        table: decoded.table.iter().map(|offset| offset.0).collect(),
        operand: annotation.code.remark(index, options),
        comments: annotation.code.comments_at(index).map(String::from).collect(),
        mispredicted: taken.and_then(|taken| taken.mispredicted),
        cycles: branches.and_then(|branches| branches.closed_by(index)?.mean_cycles()),
        beneath: annotation
            .weights
            .in_callees
            .get(&index)
            .map(|it| Beneath { samples: it.samples, period: it.period }),
        uncounted: annotation
            .weights
            .uncounted
            .get(&index)
            .map(|it| Beneath { samples: it.samples, period: it.period }),
        exit: annotation.describe_exit(index),
        memory: annotation.weights.accesses.get(&index).map(|it| MemorySamples::new(it, data)),
        ipc: branches.and_then(|branches| branches.ipc(index)),
    }
}

//! JSON for `jittui loops`. The loops of an annotation share its [`Contents`].

use std::io::{self, Write};

use serde::Serialize;

use super::{Diagnostic, VERSION, write};
use crate::analysis::{
    self, Annotation, HotLoop, InstructionClass, LoopBody, LoopId, ModelResult, Trips,
};
use crate::listing::{LoopList, bound_name, cause_name, describe_doubt, why_no_model};

#[derive(Serialize)]
struct Loop<'a> {
    symbol: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<&'a str>,
    dso: &'a str,
    address: String,
    head: u32,
    parent: Option<u32>,
    samples: u64,
    period: u64,
    self_samples: u64,
    self_period: u64,
    total_samples: u64,
    total_period: u64,
    source: Option<Source<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    events: Vec<Event<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ipc: Option<f64>,
    #[serde(flatten)]
    contents: Contents,
}

#[derive(Serialize)]
struct Source<'a> {
    file: &'a str,
    line: u32,
}

#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    self_samples: u64,
    self_period: u64,
}

#[derive(Serialize)]
pub(super) struct Contents {
    body: Body,
    #[serde(skip_serializing_if = "Option::is_none")]
    trips: Option<SeenTrips>,
    model: Option<Model>,
    /// In place of `model` if the figure leaves out a call or an inner loop on the hot path.
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_model: Option<Model>,
    #[serde(skip_serializing_if = "Option::is_none")]
    no_model: Option<String>,
}

#[derive(Serialize)]
struct Body {
    instructions: u32,
    loads: u32,
    stores: u32,
    stack: u32,
    calls: u32,
    divides: u32,
    atomics: u32,
    barriers: u32,
    exits: u32,
    vector_bits: u16,
}

#[derive(Serialize)]
struct SeenTrips {
    per_entry: Option<f64>,
    seen: u64,
    exits: u64,
}

#[derive(Serialize)]
struct Model {
    cycles: f64,
    bound: &'static str,
    chain_cycles: f64,
    port_cycles: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    chain_through_memory: Option<Reload>,
    ports: Vec<String>,
    tool: String,
    core: &'static str,
    cpu: &'static str,
    doubts: Vec<&'static str>,
    likely: Vec<Stall>,
    left_out: LeftOut,
    path: Vec<Step>,
}

#[derive(Serialize)]
struct Reload {
    store: u32,
    load: u32,
}

#[derive(Serialize)]
struct Stall {
    cause: &'static str,
    offset: u32,
    percent: f64,
}

#[derive(Serialize)]
struct LeftOut {
    calls: usize,
    inner_loops: usize,
    callees_percent: Option<f64>,
    inner_loops_percent: f64,
    other_paths_percent: f64,
}

#[derive(Serialize)]
struct Step {
    offset: u32,
    latency: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    chain: Option<u32>,
}

pub fn loops(out: &mut dyn Write, list: &LoopList) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        version: u32,
        event: Option<&'a str>,
        loops: Vec<Loop<'a>>,
        diagnostics: Vec<Diagnostic>,
    }

    let diagnostics = list.view.profile().diagnostics.iter().chain(list.problems());
    let document = Document {
        version: VERSION,
        event: list.view.event().map(|event| event.name.as_str()),
        loops: list.rows.iter().map(|row| of_row(list, row)).collect(),
        diagnostics: diagnostics.map(Diagnostic::from).collect(),
    };
    write(out, &document)
}

fn of_row<'a>(list: &'a LoopList, row: &'a HotLoop) -> Loop<'a> {
    let profile = list.view.profile();
    let function = &profile.functions[row.function];
    let symbol = &profile.symbols[function.symbol];
    let events = list.others.iter().zip(&row.others).map(|(&(event, _), own)| Event {
        name: &profile.events[event].name,
        self_samples: own.samples,
        self_period: own.period,
    });
    Loop {
        symbol: &symbol.name,
        signature: symbol.signature.as_deref(),
        dso: &profile.object_of(function.symbol).name,
        address: function.address.to_string(),
        head: row.head.0,
        parent: row.parent.map(|head| head.0),
        samples: row.total.samples,
        period: row.total.period,
        self_samples: row.own.samples,
        self_period: row.own.period,
        total_samples: row.total.samples + row.callees.samples,
        total_period: (row.total + row.callees).period,
        source: row.source.as_ref().map(|frame| Source { file: &frame.file, line: frame.line }),
        events: events.collect(),
        ipc: list.ipc(row),
        contents: Contents::new(&row.body, row.trips, row.model.as_ref()),
    }
}

impl Contents {
    pub(super) fn of(annotation: &Annotation, id: LoopId) -> Self {
        Self::new(&annotation.code.bodies[id], annotation.trips(id), annotation.models.get(&id))
    }

    fn new(body: &LoopBody, trips: Option<Trips>, modelled: Option<&ModelResult>) -> Self {
        let model = modelled.and_then(|it| it.as_deref().ok());
        let partial = model.filter(|model| model.left_out.is_on_path());
        let no_model = match partial {
            Some(model) if model.left_out.calls > 0 => {
                Some("its hot path has a call, and the model cannot see the callee".into())
            }
            Some(_) => Some("its hot path goes through an inner loop".into()),
            None => modelled.and_then(|it| it.as_ref().err()).map(why_no_model),
        };
        Self {
            body: Body {
                instructions: body.instructions,
                loads: body.count(InstructionClass::Load),
                stores: body.count(InstructionClass::Store),
                stack: body.count(InstructionClass::Stack),
                calls: body.count(InstructionClass::Call),
                divides: body.count(InstructionClass::Divide),
                atomics: body.count(InstructionClass::Atomic),
                barriers: body.count(InstructionClass::Barrier),
                exits: body.count(InstructionClass::Exit),
                vector_bits: body.vector_bits,
            },
            trips: trips.map(|it| SeenTrips {
                per_entry: it.per_entry(),
                seen: it.seen,
                exits: it.exits,
            }),
            model: model.filter(|model| !model.left_out.is_on_path()).map(Model::from),
            partial_model: partial.map(Model::from),
            no_model,
        }
    }
}

impl From<&analysis::Model> for Model {
    fn from(model: &analysis::Model) -> Self {
        let rounded = |number: f64| (number.max(0.0) * 100.0).round() / 100.0;
        let stall = |it: &analysis::Stall| Stall {
            cause: cause_name(it.cause),
            offset: it.offset.0,
            percent: rounded(it.percent),
        };
        let left_out = model.left_out;
        let step = |it: &analysis::Step| Step {
            offset: it.offset.0,
            latency: it.latency,
            chain: it.chain,
        };
        Self {
            cycles: rounded(model.cycles),
            bound: bound_name(model.bound),
            chain_cycles: rounded(model.chain_cycles),
            port_cycles: rounded(model.port_cycles),
            chain_through_memory: model
                .chain_through_memory
                .map(|(store, load)| Reload { store: store.0, load: load.0 }),
            ports: model.busiest.clone(),
            tool: model.tool.clone(),
            core: model.core.name,
            cpu: model.cpu,
            doubts: model.doubts.iter().copied().map(describe_doubt).collect(),
            likely: model.stalls.iter().map(stall).collect(),
            left_out: LeftOut {
                calls: left_out.calls,
                inner_loops: left_out.inner_loops,
                callees_percent: left_out.callees_percent.map(rounded),
                inner_loops_percent: rounded(left_out.inner_loops_percent),
                other_paths_percent: rounded(left_out.other_paths_percent),
            },
            path: model.path.iter().map(step).collect(),
        }
    }
}

//! JSON for `jittui loops`. The loops of an annotation share its [`Contents`].

use std::io::{self, Write};

use serde::Serialize;

use super::{Diagnostic, VERSION, write};
use crate::analysis::{
    self, Annotation, HotLoop, InstructionClass, LoopBody, LoopId, ModelResult, Trips,
};
use crate::listing::{LoopList, bound_name, describe_doubt, why_no_model};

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
    ports: Vec<String>,
    tool: String,
    cpu: &'static str,
    doubts: Vec<&'static str>,
    path: Vec<Step>,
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
        source: row.place.as_ref().map(|place| Source { file: &place.file, line: place.line }),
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
        let model = modelled.and_then(|it| it.as_deref().ok()).map(Model::from);
        Self {
            body: Body {
                instructions: body.instructions,
                loads: body.count(InstructionClass::Load),
                stores: body.count(InstructionClass::Store),
                stack: body.count(InstructionClass::Stack),
                calls: body.count(InstructionClass::Call),
                divides: body.count(InstructionClass::Divide),
                atomics: body.count(InstructionClass::Atomic),
                exits: body.count(InstructionClass::Exit),
                vector_bits: body.vector_bits,
            },
            trips: trips.map(|it| SeenTrips {
                per_entry: it.per_entry(),
                seen: it.seen,
                exits: it.exits,
            }),
            model,
            no_model: modelled.and_then(|it| it.as_ref().err()).map(why_no_model),
        }
    }
}

impl From<&analysis::Model> for Model {
    fn from(model: &analysis::Model) -> Self {
        let rounded = |cycles: f64| (cycles * 100.0).round() / 100.0;
        let step = |it: &analysis::Step| Step {
            offset: it.offset.0,
            latency: it.latency,
            chain: it.chain,
        };
        Self {
            cycles: rounded(model.cycles),
            bound: bound_name(model.bound()),
            chain_cycles: rounded(model.chain_cycles),
            port_cycles: rounded(model.port_cycles),
            ports: model.busiest.clone(),
            tool: model.tool.clone(),
            cpu: model.cpu,
            doubts: model.doubts.iter().copied().map(describe_doubt).collect(),
            path: model.path.iter().map(step).collect(),
        }
    }
}

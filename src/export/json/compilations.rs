//! The JSON of `jittui compilations`. Times are seconds from the first sample.

use std::io::{self, Write};

use serde::Serialize;

use super::{Diagnostic, VERSION};
use crate::analysis::{self, Concern, Disassembly, SourceFrame};
use crate::isa::Syntax;
use crate::listing::CompilationList;
use crate::model::Time;
use crate::query::{View, Weight};

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    event: Option<&'a str>,
    time: Vec<Work>,
    tiers: Vec<Tier<'a>>,
    functions: Vec<Function<'a>>,
    failures: Vec<Failure<'a>>,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Serialize)]
struct Amount {
    samples: u64,
    period: u64,
}

#[derive(Serialize)]
struct Work {
    kind: &'static str,
    #[serde(flatten)]
    amount: Amount,
}

#[derive(Serialize)]
struct Tier<'a> {
    tier: &'a str,
    #[serde(flatten)]
    amount: Amount,
}

#[derive(Serialize)]
struct Source<'a> {
    file: &'a str,
    line: u32,
}

#[derive(Serialize)]
struct Function<'a> {
    function: &'a str,
    source: Option<Source<'a>>,
    #[serde(flatten)]
    amount: Amount,
    concern: Option<&'static str>,
    compilations: Vec<Compilation<'a>>,
    megamorphic: Vec<Megamorphic<'a>>,
}

#[derive(Serialize)]
struct Compilation<'a> {
    symbol: &'a str,
    pid: i32,
    address: String,
    size: u32,
    tier: Option<&'a str>,
    osr: bool,
    loaded: Option<f64>,
    #[serde(flatten)]
    amount: Amount,
    deopts: Vec<Deopt<'a>>,
}

#[derive(Serialize)]
struct Deopt<'a> {
    time: Option<f64>,
    reason: &'a str,
    source: Option<Source<'a>>,
    offset: Option<u32>,
    count: u64,
}

#[derive(Serialize)]
struct Megamorphic<'a> {
    access: &'a str,
    source: Source<'a>,
}

#[derive(Serialize)]
struct Failure<'a> {
    reason: &'a str,
    function: &'a str,
    source: Option<Source<'a>>,
    count: u64,
}

impl From<Weight> for Amount {
    fn from(weight: Weight) -> Self {
        Self { samples: weight.samples, period: weight.period }
    }
}

impl<'a> From<&'a SourceFrame> for Source<'a> {
    fn from(frame: &'a SourceFrame) -> Self {
        Self { file: &frame.file, line: frame.line }
    }
}

pub fn compilations(out: &mut dyn Write, list: &CompilationList) -> io::Result<()> {
    let view = &*list.view;
    let all = &list.compilations;
    let time =
        all.time.iter().map(|&(work, weight)| Work { kind: work.name(), amount: weight.into() });
    let tiers = all.tiers.iter().map(|(tier, weight)| Tier { tier, amount: (*weight).into() });
    let failures = all.failures.iter().map(|failure| Failure {
        reason: &failure.reason,
        function: &failure.function,
        source: failure.source.as_ref().map(Source::from),
        count: failure.count,
    });
    let diagnostics = all.advice.iter().chain(&view.profile().diagnostics);
    super::write(
        out,
        &Document {
            version: VERSION,
            event: view.event().map(|event| &*event.name),
            time: time.collect(),
            tiers: tiers.collect(),
            functions: all.functions.iter().map(|it| function(it, view)).collect(),
            failures: failures.collect(),
            diagnostics: diagnostics.map(Diagnostic::from).collect(),
        },
    )
}

fn function<'a>(function: &'a analysis::CompiledFunction, view: &View) -> Function<'a> {
    let sites = function.megamorphic.iter();
    Function {
        function: &function.name,
        source: function.source.as_ref().map(Source::from),
        amount: function.weight.into(),
        concern: function.concern.map(|concern| match concern {
            Concern::Deoptimised(_) => "deoptimised",
            Concern::Recompiled(_) => "recompiled",
            Concern::NotOptimised => "not optimised",
        }),
        compilations: function.compilations.iter().map(|it| compilation(it, view)).collect(),
        megamorphic: sites
            .map(|it| Megamorphic { access: &it.access, source: (&it.source).into() })
            .collect(),
    }
}

fn compilation<'a>(compilation: &'a analysis::Compilation, view: &View) -> Compilation<'a> {
    let seconds = |time: Option<Time>| Some(view.event.and(time)?.seconds_since(view.span().0));
    let mut code = None;
    let deopts = compilation.deopts.iter().map(|deopt| {
        let code = code
            .get_or_insert_with(|| Disassembly::new(view, compilation.code.clone(), Syntax::Att));
        let guard = code.guard_of(deopt, view.recording());
        Deopt {
            time: seconds(deopt.time),
            reason: &deopt.reason,
            source: deopt.source.as_ref().map(Source::from),
            offset: guard.map(|index| code.instructions[index].offset.0),
            count: deopt.count,
        }
    });
    Compilation {
        symbol: &compilation.code.name,
        pid: compilation.pid.0,
        address: compilation.code.address.to_string(),
        size: compilation.code.size,
        tier: compilation.tier.as_deref(),
        osr: compilation.is_osr,
        loaded: seconds(compilation.loaded),
        amount: compilation.weight.into(),
        deopts: deopts.collect(),
    }
}

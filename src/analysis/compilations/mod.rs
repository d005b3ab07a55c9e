//! What the JITs did, weighed by samples: where the time went, and each function's compilations.

mod guards;
mod time;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::code::SourceFrame;
use crate::code::jit::{CompileFailure, MegamorphicSite};
use crate::ingest::{Deopt, FunctionRef, GeneratedCode, Recording};
use crate::model::{Diagnostic, Pid, Time};
use crate::query::{Slices, View, Weight};
use crate::runtimes::{self, Work};
use crate::store::SharedSort;
use time::WorkKinds;
pub use time::WorkWeights;

/// This many deoptimisations or compilations of a function in one process are too many.
const MIN_REPEATS: u64 = 3;
/// A function with this percentage of the samples is hot.
const MIN_HOT_SHARE: f64 = 2.0;

pub struct Compilations {
    /// The samples of each kind of work. They add up to the samples that pass the filter.
    pub time: Vec<(Work, Weight)>,
    /// The samples in compiled code by its tier, the heaviest first, as far as tiers are known.
    pub tiers: Vec<(String, Weight)>,
    /// The functions that have samples, deoptimisations or megamorphic sites, the hottest first.
    pub functions: Vec<CompiledFunction>,
    /// The compilations that failed, the most frequent first.
    pub failures: Vec<CompileFailure>,
    /// What the recording lacks, and how to get it.
    pub advice: Vec<Diagnostic>,
    kinds: WorkKinds,
}

pub struct CompiledFunction {
    /// The name as its author wrote it, without a tier or a position.
    pub name: String,
    pub source: Option<SourceFrame>,
    pub weight: Weight,
    pub concern: Option<Concern>,
    /// The compilations in order of time. There is at least one.
    pub compilations: Vec<Compilation>,
    pub megamorphic: Vec<MegamorphicSite>,
}

pub struct Compilation {
    pub code: FunctionRef,
    pub pid: Pid,
    /// The JIT's own number for the compilation.
    pub id: Option<u32>,
    pub tier: Option<String>,
    /// Whether it is known to be an on-stack replacement, which is entered in a running loop.
    pub is_osr: bool,
    pub loaded: Option<Time>,
    pub weight: Weight,
    pub deopts: Vec<Deopt>,
}

/// Why a function stands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Concern {
    /// It was deoptimised this many times in one process.
    Deoptimised(u64),
    /// It was compiled this many times by its top tier in one process.
    Recompiled(u64),
    /// It is hot, and never reached its runtime's top tier.
    NotOptimised,
}

impl Compilations {
    pub fn new(view: &View) -> Self {
        let recording = view.recording();
        let kinds = WorkKinds::new(view.profile());
        let mut functions = functions(view);
        functions
            .shared_sort_by_key(|function| (Reverse(function.weight), Reverse(function.deopts())));
        let mut tiers = BTreeMap::<String, Weight>::new();
        for compilation in functions.iter().flat_map(|function| &function.compilations) {
            let is_compiled =
                compilation.code.function.map(|id| kinds.of_function(id)) == Some(Work::Compiled);
            if is_compiled
                && !compilation.weight.is_zero()
                && let Some(tier) = &compilation.tier
            {
                *tiers.entry(tier.clone()).or_default() += compilation.weight;
            }
        }
        let mut tiers = Vec::from_iter(tiers);
        tiers.shared_sort_by_key(|&(_, weight)| Reverse(weight));
        let mut failures = recording.compile_failures();
        failures.shared_sort_by_key(|failure| Reverse(failure.count));
        let time = Vec::from_iter(Work::ALL.into_iter().zip(kinds.total(view)));
        let advice = Vec::from_iter(advice(recording, &functions, &time));
        Self { time, tiers, functions, failures, advice, kinds }
    }

    /// The samples of each kind of work in each of the `slices`.
    pub fn over_time(&self, view: &View, slices: Slices) -> Vec<WorkWeights> {
        self.kinds.over_time(view, slices)
    }
}

fn functions(view: &View) -> Vec<CompiledFunction> {
    let recording = view.recording();
    let mut groups = BTreeMap::<String, Vec<Compilation>>::new();
    for generated in recording.generated_code(runtimes::is_compiled_function) {
        let key = runtimes::function_key(generated.code.label());
        groups.entry(key).or_default().push(Compilation::new(generated, view));
    }
    // Older versions of V8 have a function's column in the log, but not in the jitdump.
    let site_key = |name: &str| {
        let location = runtimes::location(name).map(|(file, line)| (file.to_owned(), line));
        (runtimes::function_name(name), location)
    };
    let mut sites = FxHashMap::<_, Vec<MegamorphicSite>>::default();
    for site in recording.megamorphic_sites() {
        sites.entry(site_key(&site.function)).or_default().push(site.clone());
    }
    let whole = view.self_time().selected;
    let function = |compilations: Vec<Compilation>| {
        let mut megamorphic =
            sites.remove(&site_key(&compilations[0].code.name)).unwrap_or_default();
        megamorphic
            .shared_sort_by_key(|site| (site.source.line, site.source.column, site.access.clone()));
        let compilations = without_copies(compilations);
        let weight: Weight = compilations.iter().map(|it| it.weight).sum();
        // Without an event there is only a file of code, and all of that is of interest.
        let is_listed = view.event.is_none()
            || !weight.is_zero()
            || view.filter.is_empty() && compilations.iter().any(|it| !it.deopts.is_empty());
        is_listed.then(|| CompiledFunction {
            name: runtimes::function_name(compilations[0].code.label()),
            source: source_of(&compilations, recording),
            concern: concern(&compilations, weight.percent_of(whole)),
            weight,
            compilations,
            megamorphic,
        })
    };
    groups.into_values().filter_map(function).collect()
}

/// Puts `compilations` in order of time. Entries with the same pid and compile id are merged: the
/// recorder may have copied a compilation that a log has too, or several forms of it.
fn without_copies(mut compilations: Vec<Compilation>) -> Vec<Compilation> {
    compilations.shared_sort_by_key(|it| (it.pid, it.id, it.loaded.is_none(), it.loaded));
    compilations.dedup_by(|copy, first| {
        let is_copy = copy.id.is_some() && (copy.pid, copy.id) == (first.pid, first.id);
        if is_copy {
            if first.weight.is_zero() && first.deopts.is_empty() {
                std::mem::swap(&mut first.code, &mut copy.code);
            }
            first.weight += copy.weight;
        }
        is_copy
    });
    if compilations.iter().all(|it| it.loaded.is_some()) {
        compilations.shared_sort_by_key(|it| it.loaded);
    }
    compilations
}

/// Where the function is, by its name or else by the first line of its hottest compilation.
fn source_of(compilations: &[Compilation], recording: &Recording) -> Option<SourceFrame> {
    let hottest = compilations.iter().max_by_key(|it| it.weight)?;
    if let Some((file, line)) = runtimes::location(&hottest.code.name) {
        return Some(SourceFrame { function: None, file: file.into(), line, column: None });
    }
    let lines = (!hottest.weight.is_zero()).then(|| recording.lines(&hottest.code))?;
    let own = lines.runs.iter().filter_map(|run| run.frames.last()).filter(|frame| frame.line > 0);
    own.min_by_key(|frame| frame.line).cloned()
}

fn concern(compilations: &[Compilation], share: f64) -> Option<Concern> {
    let is_top = |it: &Compilation| it.tier.as_deref().is_some_and(runtimes::is_top_tier);
    let most_in_a_process = |count: &dyn Fn(&Compilation) -> u64| {
        let mut counts = FxHashMap::<Pid, u64>::default();
        compilations.iter().for_each(|it| *counts.entry(it.pid).or_default() += count(it));
        counts.into_values().max().filter(|&most| most >= MIN_REPEATS)
    };
    let setbacks = |compilation: &Compilation| {
        let deopts = compilation.deopts.iter();
        deopts.filter(|it| !runtimes::is_routine_deopt(&it.reason)).map(|it| it.count).sum()
    };
    let is_stuck =
        share >= MIN_HOT_SHARE && compilations.iter().all(|it| it.tier.is_some() && !is_top(it));
    (most_in_a_process(&setbacks).map(Concern::Deoptimised))
        .or_else(|| {
            most_in_a_process(&|it| (is_top(it) && !it.is_osr).into()).map(Concern::Recompiled)
        })
        .or(is_stuck.then_some(Concern::NotOptimised))
}

fn advice(
    recording: &Recording,
    functions: &[CompiledFunction],
    time: &[(Work, Weight)],
) -> Option<Diagnostic> {
    let has_runtime = time.iter().any(|(work, weight)| {
        matches!(work, Work::Compiled | Work::Interpreter | Work::Gc) && !weight.is_zero()
    });
    let is_trace = |function: &CompiledFunction| {
        runtimes::luajit::is_trace(&function.compilations[0].code.name)
    };
    if functions.is_empty() && !has_runtime {
        let nothing = Diagnostic::new("no sample is in the code of a JIT or a language runtime");
        Some(nothing.with_remedy("record one with `jittui record --jit-log -- COMMAND`"))
    } else if recording.has_jit_log() || functions.iter().any(is_trace) {
        None
    } else {
        let no_log =
            Diagnostic::new("the recording has no log of its JIT, so no reasons are known");
        Some(
            no_log.with_remedy(
                "record V8, HotSpot or LuaJIT with `jittui record --jit-log -- COMMAND`",
            ),
        )
    }
}

impl Compilation {
    fn new(GeneratedCode { code, pid, loaded, info }: GeneratedCode, view: &View) -> Self {
        let by_name = runtimes::tier(&code.name).map(|(_, tier)| tier);
        let without_osr = by_name.and_then(|tier| tier.strip_suffix("OSR")).map(str::trim_end);
        Self {
            pid,
            id: info.id,
            tier: info.tier.or(without_osr.or(by_name).map(String::from)),
            is_osr: info.is_osr || without_osr.is_some(),
            loaded,
            weight: code.function.map(|id| view.self_time().functions[id]).unwrap_or_default(),
            deopts: view.recording().deopts(&code),
            code,
        }
    }
}

impl CompiledFunction {
    /// How often any of its compilations was deoptimised.
    pub fn deopts(&self) -> u64 {
        self.compilations.iter().flat_map(|it| &it.deopts).map(|deopt| deopt.count).sum()
    }
}

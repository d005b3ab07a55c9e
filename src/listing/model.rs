//! Puts the figures of llvm-mca into words. They are always labelled as a model's.

use super::{Cell, Line, Options, Role, plural};
use crate::analysis::{
    Annotation, Bound, Cause, Doubt, LeftOut, LoopId, Model, ModelResult, NoModel, Stall, Step,
};
use crate::model::Offset;

/// A figure is marked as doubtful if it leaves out more than this percentage of the loop's time.
const MAX_LEFT_OUT: f64 = 10.0;
const MAX_PORTS: usize = 4;

/// `llvm-mca 19 for znver3`, and which core that stands in for.
pub(super) fn source(model: &Model) -> String {
    let source = format!("{} for {}", model.tool, model.cpu);
    if model.cpu == model.core.llvm_name {
        return source;
    }
    format!("{source} in place of {}", model.core.name)
}

pub fn bound_name(bound: Bound) -> &'static str {
    match bound {
        Bound::Chain => "chain",
        Bound::Ports => "ports",
        Bound::Neither => "neither",
    }
}

pub fn cause_name(cause: Cause) -> &'static str {
    match cause {
        Cause::Memory => "memory",
        Cause::Misprediction => "misprediction",
        Cause::Either => "memory or misprediction",
    }
}

pub fn describe_doubt(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::Atomic => "blind to the cost of atomics",
        Doubt::Barrier => "blind to the cost of barriers",
        Doubt::Divide => "guesses a divide's time",
        Doubt::FreeReload => "assumes that reloading a stored integer takes no time",
        Doubt::ChainedLoad => "every cache miss of a load on the chain adds to it",
        Doubt::ShortStream => "the loop is too short for its samples to show cache misses",
        Doubt::Load => "assumes that loads hit L1",
    }
}

/// Whether the figure may be far off although the samples point at nothing.
fn is_doubtful(model: &Model) -> bool {
    model.doubts.iter().any(|&doubt| doubt != Doubt::Load)
        || model.left_out.percent() > MAX_LEFT_OUT
        // A call without samples may be one that the call chains skip.
        || model.left_out.calls > 0 && model.left_out.callees_percent.is_none_or(|it| it == 0.0)
}

/// For a column: `6.0 chain`, `>1.0 memory` if the samples show more, or why there is no figure.
pub(super) fn brief(modelled: Option<&ModelResult>) -> Cell<'static> {
    let model = match modelled {
        Some(Ok(model)) => model,
        Some(Err(NoModel::TooLong)) => return Cell::of(Role::Faint, "too long"),
        _ => return Cell::of(Role::Faint, "-"),
    };
    let (mark, limit) = match model.stalls.first().map(|stall| stall.cause) {
        Some(Cause::Memory) => (">", "memory"),
        Some(Cause::Misprediction) => (">", "branch"),
        Some(Cause::Either) => (">", "mem/br"),
        None => (if is_doubtful(model) { "?" } else { "" }, bound_name(model.bound)),
    };
    Cell::of(Role::Number, format!("{mark}{:.1} {limit}", model.cycles))
}

pub fn why_no_model(why: &NoModel) -> String {
    match why {
        NoModel::NoPath => "it goes round through a jump whose targets are unknown".into(),
        NoModel::TooLong => "its hot path is too long to simulate".into(),
        NoModel::Problem(problem) => problem.to_string(),
    }
}

/// The modelled cycles and the tool that they come from.
fn figure(model: &Model) -> Vec<Line> {
    let bound = match model.bound {
        Bound::Chain if model.chain_through_memory.is_some() => "bound by a chain through memory",
        Bound::Chain => "bound by a chain",
        Bound::Ports => "bound by the ports",
        Bound::Neither => "as too few iterations overlap",
    };
    let what = if model.is_stored { "stored model" } else { "model" };
    // A divide is often faster than the model says.
    let floor = if model.doubts.contains(&Doubt::Divide) { "about" } else { "at least" };
    let figure = format!("{what}: {floor} {:.1} cycles per iteration, {bound}", model.cycles);
    vec![Line::of(Role::Number, figure), Line::of(Role::Faint, source(model))]
}

fn describe_stall(stall: &Stall, label: &dyn Fn(Offset) -> String) -> Line {
    let culprits = match stall.cause {
        Cause::Memory => "memory accesses",
        Cause::Misprediction => "branches",
        Cause::Either => "memory accesses and branches",
    };
    let cause = cause_name(stall.cause);
    let evidence = format!("{:.0}% of the samples follow {culprits}", stall.percent);
    Line::of(Role::Warning, format!("likely {cause}: {evidence}, most at {}", label(stall.offset)))
}

/// The likeliest cause by the samples, and the model's figure; or why there is no model.
pub(super) fn verdict(modelled: &ModelResult) -> Vec<Line> {
    match modelled {
        Ok(model) => {
            let label = |offset: Offset| format!("+{:#x}", offset.0);
            let stall = model.stalls.first().map(|stall| describe_stall(stall, &label));
            stall.into_iter().chain(figure(model)).collect()
        }
        Err(why) => {
            let role = if matches!(why, NoModel::Problem(_)) { Role::Warning } else { Role::Faint };
            vec![Line::of(role, format!("no model: {}", why_no_model(why)))]
        }
    }
}

/// What the model says of an instruction: that it is the likely cause of a stall, what it adds to a
/// chain that bounds the loop, or else its latency.
pub(super) fn note(model: &Model, offset: Offset) -> Option<(Role, String)> {
    if let Some(stall) = model.stalls.iter().find(|stall| stall.offset == offset) {
        return Some((Role::Warning, format!("likely {}", cause_name(stall.cause))));
    }
    let Step { latency, chain, .. } = model.step_at(offset)?;
    Some(match (chain, model.bound) {
        (Some(cycles), Bound::Chain) if cycles == latency => {
            (Role::Warning, format!("chain +{cycles}"))
        }
        (Some(cycles), Bound::Chain) => {
            (Role::Warning, format!("chain +{cycles} (latency {latency})"))
        }
        _ => (Role::Faint, format!("latency {latency}")),
    })
}

/// `leaves out 2 calls (62% of the time)`, and so on. A part below 1% that is off the path is not named.
fn describe_left_out(left_out: LeftOut) -> Vec<String> {
    let share = |percent: f64| format!("{percent:.0}% of the time");
    let calls = plural(left_out.calls as u64, "call");
    let callees = match (left_out.calls, left_out.callees_percent) {
        (0, percent) => percent.filter(|&it| it >= 1.0).map(|it| format!("calls ({})", share(it))),
        (_, Some(0.0)) => Some(format!("{calls} (in no call chain, so the time is unknown)")),
        (_, Some(percent)) => Some(format!("{calls} ({})", share(percent))),
        (_, None) => Some(format!("{calls} (record with -g for their time)")),
    };
    let inner = share(left_out.inner_loops_percent);
    let inner = match left_out.inner_loops {
        0 => (left_out.inner_loops_percent >= 1.0).then(|| format!("inner loops ({inner})")),
        _ => Some(format!("inner loops after one trip ({inner})")),
    };
    let others = left_out.other_paths_percent;
    let others = (others >= 1.0).then(|| format!("other paths ({})", share(others)));
    let mut parts = Vec::from_iter([callees, inner, others].into_iter().flatten());
    if let Some(first) = parts.first_mut() {
        first.insert_str(0, "leaves out ");
    }
    parts
}

impl Annotation {
    /// The rows under a loop's summary. Each row is a list of parts, of which a narrow screen drops
    /// the last.
    pub(super) fn model_rows(&self, id: LoopId, options: &Options) -> Vec<Vec<Line>> {
        let faint = |text: String| Line::of(Role::Faint, text);
        let model = match self.models.get(&id) {
            None => return Vec::new(),
            Some(Ok(model)) => model,
            Some(Err(NoModel::Problem(problem))) => {
                let cause = Line::of(Role::Warning, format!("no model: {}", problem.cause));
                let remedy = problem.remedy.iter().map(|it| vec![Line::of(Role::Name, it)]);
                return [vec![cause]].into_iter().chain(remedy).collect();
            }
            Some(no_model) => return vec![verdict(no_model)],
        };
        let label = |offset| self.code.label(offset, options);
        let mut rows =
            Vec::from_iter(model.stalls.iter().map(|it| vec![describe_stall(it, &label)]));
        rows.push(figure(model));

        let more = if model.busiest.len() > MAX_PORTS { " …" } else { "" };
        let busiest = match &model.busiest[..model.busiest.len().min(MAX_PORTS)] {
            [] => "the core's width".into(),
            named => named.join(" ") + more,
        };
        let reload = model.chain_through_memory.map(|(store, load)| {
            format!(" (stored at {}, reloaded at {})", label(store), label(load))
        });
        let is_part = model.path.len() != self.code.bodies[id].instructions as usize;
        let limits = [
            Some(format!("chain {:.1}{}", model.chain_cycles, reload.unwrap_or_default())),
            Some(format!("ports {:.1} ({busiest})", model.port_cycles)),
            is_part
                .then(|| format!("hot path of {}", plural(model.path.len() as u64, "instruction"))),
        ];
        rows.push(limits.into_iter().flatten().map(faint).collect());
        rows.push(describe_left_out(model.left_out).into_iter().map(faint).collect());
        rows.push(model.doubts.iter().map(|&doubt| faint(describe_doubt(doubt).into())).collect());
        rows.retain(|parts| !parts.is_empty());
        rows
    }
}

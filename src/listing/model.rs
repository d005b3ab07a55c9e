//! Puts the figures of llvm-mca into words. They are always labelled as a model's.

use super::{Cell, Line, Role, plural};
use crate::analysis::{
    Annotation, Bound, Doubt, InstructionClass, LoopId, Model, ModelResult, NoModel, Step,
};
use crate::model::Offset;

/// If the hot path has less than this percentage of the loop's samples, the text says so.
const WHOLE_LOOP: f64 = 90.0;
const MAX_PORTS: usize = 4;

/// `llvm-mca 19 for znver3`
pub(super) fn source(model: &Model) -> String {
    format!("{} for {}", model.tool, model.cpu)
}

pub fn bound_name(bound: Bound) -> &'static str {
    match bound {
        Bound::Chain => "chain",
        Bound::Ports => "ports",
    }
}

pub fn describe_doubt(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::Atomic => "blind to the cost of atomics",
        Doubt::Divide => "guesses a divide's time",
        Doubt::Reload => "blind to chains through the stack",
        Doubt::Load => "assumes that loads hit L1",
    }
}

/// Whether the figure may be far off even if every load hits the L1 cache.
pub(super) fn is_doubtful(model: &Model) -> bool {
    model.doubts.iter().any(|&doubt| doubt != Doubt::Load)
        || model.coverage.is_some_and(|share| share < WHOLE_LOOP)
}

/// For a column: `6.0 chain`, or why there is no figure.
pub(super) fn brief(modelled: Option<&ModelResult>) -> Cell<'static> {
    let why = match modelled {
        Some(Ok(model)) => {
            let mark = if is_doubtful(model) { "?" } else { "" };
            let bound = bound_name(model.bound());
            return Cell::of(Role::Number, format!("{mark}{:.1} {bound}", model.cycles));
        }
        Some(Err(NoModel::Call)) => "has a call",
        Some(Err(NoModel::InnerLoop)) => "has a loop",
        Some(Err(NoModel::TooLong)) => "too long",
        Some(Err(NoModel::NoPath | NoModel::Problem(_))) | None => "-",
    };
    Cell::of(Role::Faint, why)
}

pub fn why_no_model(why: &NoModel) -> String {
    match why {
        NoModel::Call => "its hot path has a call, and the model cannot see the callee".into(),
        NoModel::InnerLoop => "its hot path goes through an inner loop".into(),
        NoModel::NoPath => "it goes round through a jump whose targets are unknown".into(),
        NoModel::TooLong => "its hot path is too long to simulate".into(),
        NoModel::Problem(problem) => problem.to_string(),
    }
}

/// The modelled cycles and the tool that they come from, or why there is no model.
pub(super) fn verdict(modelled: &ModelResult) -> Vec<Line> {
    let model = match modelled {
        Ok(model) => model,
        Err(why) => {
            let role = if matches!(why, NoModel::Problem(_)) { Role::Warning } else { Role::Faint };
            return vec![Line::of(role, format!("no model: {}", why_no_model(why)))];
        }
    };
    let bound = if model.bound() == Bound::Chain { "a chain" } else { "the ports" };
    let what = if model.is_stored { "stored model" } else { "model" };
    let figure = format!("{what}: {:.1} cycles per iteration, bound by {bound}", model.cycles);
    vec![Line::of(Role::Number, figure), Line::of(Role::Faint, source(model))]
}

/// For an instruction of the hot path: its latency, and what it adds to a chain that bounds the loop.
pub(super) fn note(model: &Model, offset: Offset) -> Option<(Role, String)> {
    let Step { latency, chain, .. } = model.step_at(offset)?;
    Some(match (chain, model.bound()) {
        (Some(cycles), Bound::Chain) if cycles == latency => {
            (Role::Warning, format!("chain +{cycles}"))
        }
        (Some(cycles), Bound::Chain) => {
            (Role::Warning, format!("chain +{cycles} (latency {latency})"))
        }
        _ => (Role::Faint, format!("latency {latency}")),
    })
}

impl Annotation {
    /// The rows under a loop's summary. Each row is a list of parts, of which a narrow screen drops the
    /// last.
    pub(super) fn model_rows(&self, id: LoopId, modelled: &ModelResult) -> Vec<Vec<Line>> {
        let faint = |text: String| Line::of(Role::Faint, text);
        let model = match modelled {
            Ok(model) => model,
            Err(NoModel::Problem(problem)) => {
                let cause = Line::of(Role::Warning, format!("no model: {}", problem.cause));
                let remedy = problem.remedy.iter().map(|it| vec![Line::of(Role::Name, it)]);
                return [vec![cause]].into_iter().chain(remedy).collect();
            }
            Err(_) => return vec![verdict(modelled)],
        };
        let more = if model.busiest.len() > MAX_PORTS { " …" } else { "" };
        let busiest = match &model.busiest[..model.busiest.len().min(MAX_PORTS)] {
            [] => "the core's width".into(),
            named => named.join(" ") + more,
        };
        let chain = faint(format!("chain {:.1}", model.chain_cycles));
        let ports = faint(format!("ports {:.1} ({busiest})", model.port_cycles));
        let mut rows = vec![verdict(modelled), vec![chain, ports]];
        let body = &self.code.bodies[id];
        let is_part = model.path.len() < body.instructions as usize;
        let calls = u64::from(body.count(InstructionClass::Call));
        let length = plural(model.path.len() as u64, "instruction");
        let coverage = model.coverage.filter(|&it| it < WHOLE_LOOP);
        let path = [
            is_part.then(|| format!("hot path of {length}")),
            coverage.map(|it| format!("{it:.0}% of the loop's samples")),
            (calls > 0).then(|| format!("{} left out", plural(calls, "call"))),
        ];
        rows.push(path.into_iter().flatten().map(faint).collect());
        rows.push(model.doubts.iter().map(|&doubt| faint(describe_doubt(doubt).into())).collect());
        rows.retain(|parts| !parts.is_empty());
        rows
    }
}

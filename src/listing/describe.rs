//! Filters, compilations and diagnostics in words.

use std::ops::RangeInclusive;

use super::{Heat, Line, Role, count, percent, plural};
use crate::analysis::Annotation;
use crate::analysis::{Weights, sampled_offsets};
use crate::isa;
use crate::model::{Diagnostic, FunctionId, Thread, Time};
use crate::query::Condition;
use crate::query::View;

pub const NO_CALL_CHAINS: &str =
    "the recording has no call chains; record with perf record -g, or --call-graph dwarf";

/// From this percentage of the samples on, what is unresolved is mentioned unasked.
pub const WORTH_A_WARNING: f64 = 1.0;

/// How many offsets are listed for a function without code.
const HOT_OFFSETS: usize = 10;

/// `thread 10014 (mixer-1) · time 0.210s to 0.430s`
pub fn describe_filter(view: &View) -> String {
    let conditions = view.filter.conditions().iter();
    conditions.map(|condition| describe_condition(view, condition)).collect::<Vec<_>>().join(" · ")
}

pub fn describe_condition(view: &View, condition: &Condition) -> String {
    let named = |id: i32, is_it: &dyn Fn(&Thread) -> bool| {
        let thread = view
            .profile()
            .threads
            .values()
            .filter(|&thread| is_it(thread))
            .max_by_key(|thread| thread.since);
        thread.map_or_else(|| id.to_string(), |thread| format!("{id} ({})", thread.name))
    };
    let (kind, values): (_, Vec<String>) = match condition {
        Condition::Kernel => return "kernel".into(),
        Condition::Objects(names) => ("object", names.clone()),
        Condition::Symbols(names) => ("symbol", names.clone()),
        Condition::NamesWith(text) => return format!("names with {text}"),
        Condition::Resolved => return "known symbols".into(),
        Condition::Commands(names) => ("command", names.clone()),
        Condition::Processes(pids) => {
            ("process", pids.iter().map(|pid| named(pid.0, &|t| t.tid.0 == pid.0)).collect())
        }
        Condition::Threads(tids) => {
            ("thread", tids.iter().map(|&tid| named(tid.0, &|t| t.tid == tid)).collect())
        }
        Condition::Cpus(ranges) => ("CPU", ranges.iter().map(describe_cpus).collect()),
        Condition::Times(ranges) => {
            ("time", ranges.iter().map(|range| describe_times(view, range)).collect())
        }
    };
    format!("{kind} {}", values.join(", "))
}

fn describe_cpus(range: &RangeInclusive<u32>) -> String {
    let (first, last) = (range.start(), range.end());
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

/// Counted from the first sample, as the timeline is.
fn describe_times(view: &View, range: &RangeInclusive<Time>) -> String {
    let (first, last) = view.span();
    if *range.end() < first || last < *range.start() {
        return format!("outside the recording's {first},{last}");
    }
    let since = |&time: &Time| time.clamp(first, last).seconds_since(first);
    format!("{:.3}s to {:.3}s", since(range.start()), since(range.end()))
}

/// What tells one of a name's functions from the others: `loaded at 0.310s · 212 bytes · 0x7f3a5c1f2000`
pub fn describe_function(view: &View, function: FunctionId) -> String {
    let function = &view.profile().functions[function];
    let place = format!("{} · {}", plural(function.size.into(), "byte"), function.address);
    match function.loaded.filter(|_| view.event.is_some()) {
        Some(time) => format!("loaded at {:.3}s · {place}", time.seconds_since(view.span().0)),
        None => place,
    }
}

/// The cause and the remedy, after the share of all samples that it affects.
pub fn describe_diagnostic(view: &View, diagnostic: &Diagnostic) -> Line {
    let mut line = Line::default();
    if diagnostic.samples > 0 {
        let share = percent(view.share_of_samples(diagnostic.samples));
        line.push(
            Role::Warning,
            format!("{share} of the samples ({}): ", count(diagnostic.samples)),
        );
    }
    line.push(Role::Plain, &diagnostic.cause);
    if let Some(remedy) = &diagnostic.remedy {
        line.push(Role::Plain, "; ").push(Role::Name, remedy);
    }
    line
}

impl Annotation {
    /// What a title says after the name, the most important first.
    pub fn facts(&self) -> Vec<String> {
        let Weights { function, whole, ref branches, .. } = self.weights;
        let mut facts = Vec::new();
        if let Some(event) = self.view.event() {
            facts.push(format!("{} of {}", percent(function.percent_of(whole)), event.name));
            facts.push(plural(function.samples, "sample"));
        }
        facts.extend(self.code.compiler.clone());
        facts.extend(self.fusion.core.map(|core| core.name.to_owned()));
        facts.extend(self.code.machine.map(isa::name));
        if let Some((ipc, covered)) = branches.as_ref().and_then(|it| it.overall_ipc()) {
            facts.push(format!("IPC {ipc:.2} over {} of the code", percent(covered)));
        }
        facts
    }

    /// What stands in place of the code of a function that has none: why, and where its samples fell.
    pub fn explain_absence(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for problem in &self.code.problems {
            lines.push(Line::of(Role::Warning, format!("No code to show: {}.", problem.cause)));
            lines.extend(
                problem
                    .remedy
                    .iter()
                    .map(|remedy| Line::of(Role::Plain, format!("Next: {remedy}"))),
            );
        }
        let mut sampled: Vec<_> = sampled_offsets(&self.view, &self.code).collect();
        sampled.sort_unstable_by_key(|&(offset, weight)| (std::cmp::Reverse(weight), offset));
        if self.code.routine.size > 0 && !sampled.is_empty() {
            lines.extend([Line::default(), Line::of(Role::Faint, " Percent  Offset")]);
            for (offset, weight) in sampled.into_iter().take(HOT_OFFSETS) {
                let share = weight.percent_of(self.weights.function);
                let mut line = Line::default();
                line.right(Role::Heat(Heat::of(share)), format!("{share:.2}"), 8);
                line.right(Role::Label, format!("{:x}", offset.0), 8);
                lines.push(line);
            }
        }
        lines
    }
}

impl View {
    /// `samples` as a percentage of those of all events.
    pub fn share_of_samples(&self, samples: u64) -> f64 {
        let all: usize = self.profile().events.values().map(|event| event.samples.len()).sum();
        (100.0 * samples as f64 / all.max(1) as f64).min(100.0)
    }

    /// Why there is nothing to list, if that is so.
    pub fn why_empty(&self) -> Option<&'static str> {
        let profile = self.profile();
        let by_cpu = |c: &Condition| matches!(c, Condition::Cpus(_));
        let Some(event) = self.event() else {
            return profile.functions.is_empty().then_some("this file names no functions");
        };
        Some(if !self.tally().selected.is_zero() {
            return None;
        } else if self.sampled_events().is_empty() {
            "the recording has no samples; record for longer, or sample more often with perf record -F"
        } else if event.samples.is_empty() {
            "this event has no samples; choose another"
        } else if self.filter.conditions().iter().any(by_cpu) && !event.samples.has_cpus() {
            "the samples name no CPU; record with perf record --sample-cpu"
        } else {
            "no sample passes the filter"
        })
    }
}

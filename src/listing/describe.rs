//! Describes filters, compilations and diagnostics for the user.

use std::ops::RangeInclusive;

use super::accesses::describe_accesses;
use super::{Cell, Column, Columns, Line, Options, Role, count, percent, plural};
use crate::analysis::{Annotation, Weights, sampled_offsets};
use crate::isa;
use crate::model::{Diagnostic, EventId, FunctionId, Site, SymbolId, Thread, Time};
use crate::query::{Condition, View, Weight};
use crate::runtimes::tier;
use crate::store::SharedSort;

const NO_CALL_CHAINS: &str =
    "the recording has no call chains; record with perf record -g, or --call-graph dwarf";

/// A diagnostic is printed without being asked for if it concerns this percentage of the samples.
pub const MIN_WARNING_SHARE: f64 = 1.0;

/// More events than this are counted, and not named.
const MAX_EVENTS: usize = 3;

/// At most this many offsets are listed for a function without code.
const MAX_OFFSETS: usize = 10;

/// `cpu-clock · 2,686 samples`, and their share if the filter hides others.
pub fn describe_samples(view: &View, relative: bool) -> String {
    let Some(event) = view.event() else {
        return plural(view.profile().functions.len() as u64, "function") + " · no samples";
    };
    let self_time = view.self_time();
    let hides = self_time.selected != self_time.base;
    // A share is printed after this number, so it must be the share's base.
    let all = if hides { self_time.base.samples } else { event.samples.len() as u64 };
    let mut summary = format!("{} · ", event.name);
    if self_time.selected.samples < all {
        summary += &format!("{} of ", count(self_time.selected.samples));
    }
    summary += &plural(all, "sample");
    if hides {
        let share = percent(self_time.selected.percent_of(self_time.base));
        summary += &format!(" ({share}{})", if relative { ", shown as 100%" } else { "" });
    }
    summary + if view.own_code().is_some() { " · charged to own code" } else { "" }
}

/// `thread 10014 (mixer-1) · time 0.210s to 0.430s`
pub fn describe_filter(view: &View) -> String {
    let conditions = view.filter.conditions().iter();
    conditions.map(|condition| describe_condition(view, condition)).collect::<Vec<_>>().join(" · ")
}

pub fn describe_condition(view: &View, condition: &Condition) -> String {
    let named = |id: i32, is_it: &dyn Fn(&Thread) -> bool| {
        let threads = view.profile().threads.values().filter(|&thread| is_it(thread));
        let thread = threads.max_by_key(|thread| thread.since);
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

/// Describes the range in seconds from the first sample, as the timeline does.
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
    let (Some(time), Some(_)) = (function.loaded, view.event) else { return place };
    // Adding 0 turns a negative zero into a plain one.
    let seconds = (time.seconds_since(view.span().0) * 1e3).round() / 1e3 + 0.0;
    format!("loaded at {seconds:.3}s · {place}")
}

/// `60 samples of page-faults, 2 samples of cycles`, if there are any.
pub fn describe_events(
    view: &View,
    counts: impl Iterator<Item = (EventId, u64)>,
) -> Option<String> {
    let of = |(event, samples): (EventId, u64)| {
        format!("{} of {}", plural(samples, "sample"), view.profile().events[event].name)
    };
    let mut counts = Vec::from_iter(counts.filter(|&(_, samples)| samples > 0));
    counts.shared_sort_by_key(|&(_, samples)| std::cmp::Reverse(samples));
    let rest = counts.split_off(counts.len().min(MAX_EVENTS)).len() as u64;
    let rest = (rest > 0).then(|| plural(rest, "more event"));
    let words = Vec::from_iter(counts.into_iter().map(of).chain(rest));
    (!words.is_empty()).then(|| words.join(", "))
}

/// The function that has the call at `site`, and its file and line. This reads its line table.
pub fn describe_caller(view: &View, site: Site) -> Line {
    let function_ref = view.recording().function_ref(site.function);
    let mut line = Line::of_name(Role::Plain, function_ref.label());
    match view.recording().lines(&function_ref).at(site.offset).last() {
        Some(own) => {
            line.space(2).push(Role::Source, Options::default().location(&own.file, own.line, None))
        }
        None if site.offset == Site::UNKNOWN_CALL => {
            line.push(Role::Faint, " by one of several calls")
        }
        // A caller's site is the last byte of the call, and not its first.
        None if function_ref.is_resolved() => {
            line.push(Role::Faint, format!(" near +{:x}", site.offset.0))
        }
        None => &mut line,
    };
    line
}

/// The cause and the remedy, after the share of all samples that it affects.
pub fn describe_diagnostic(view: &View, diagnostic: &Diagnostic) -> Line {
    let mut line = Line::default();
    if diagnostic.samples > 0 {
        let share = percent(view.share_of_samples(diagnostic.samples));
        let samples = count(diagnostic.samples);
        line.push(Role::Warning, format!("{share} of the samples ({samples}): "));
    }
    line.push(Role::Plain, &diagnostic.cause);
    if let Some(remedy) = &diagnostic.remedy {
        line.push(Role::Plain, "; ").push(Role::Name, remedy);
    }
    line
}

impl Annotation {
    /// The facts that follow the name in a title, the most important first.
    pub fn facts(&self) -> Vec<String> {
        let Weights { function, whole, ref branches, .. } = self.weights;
        let mut facts = Vec::new();
        if let Some(event) = self.view.event() {
            facts.push(format!("{} of {}", percent(function.percent_of(whole)), event.name));
            facts.extend(self.view.own_code().map(|_| "with its foreign callees".into()));
            facts.push(plural(function.samples, "sample"));
            facts.extend(self.describe_samples_elsewhere());
        }
        facts.extend(self.describe_tiers());
        facts.extend(describe_accesses(&self.weights.all_accesses));
        facts.extend(self.code.compiler.clone());
        facts.extend(self.fusion.core.map(|core| core.name.to_owned()));
        facts.extend(self.code.machine.map(isa::name));
        if let Some((ipc, covered)) = branches.as_ref().and_then(|it| it.overall_ipc()) {
            facts.push(format!("IPC {ipc:.2} over {} of the code", percent(covered)));
        }
        facts
    }

    /// `4.8% of run`
    pub fn share_of_whole(&self, weight: Weight, options: &Options) -> String {
        let share = percent(weight.percent_by(options.measure, self.weights.whole));
        format!("{share} of {}", self.view.name_of_whole(self.options.relative))
    }

    /// `57.0% of func`
    pub fn labelled_share(&self, weight: Weight, options: &Options) -> String {
        format!(
            "{} of {}",
            percent(self.weights.share(weight, options)),
            self.name_of_base(options)
        )
    }

    /// What the percentages of the instructions are shares of: the function, or the whole.
    pub fn name_of_base(&self, options: &Options) -> &'static str {
        if options.global { self.view.name_of_whole(self.options.relative) } else { "func" }
    }

    /// `60 samples of page-faults`
    pub fn describe_samples_elsewhere(&self) -> Option<String> {
        describe_events(&self.view, self.samples_elsewhere.iter().copied())
    }

    /// How the time of the source function divides between its tiers: `tiers * 71.0%, ~ 29.0%`
    fn describe_tiers(&self) -> Option<String> {
        let profile = self.view.profile();
        let self_time = self.view.self_time();
        let symbols =
            self.view.tiers_of(profile.functions[self.code.function_ref.function?].symbol);
        let of = |&id: &SymbolId| Some((self_time.symbols[id], tier(&profile.symbols[id].name)?.1));
        let mut tiers = Vec::from_iter(symbols.iter().filter_map(of).filter(|it| !it.0.is_zero()));
        tiers.shared_sort_by_key(|&(weight, _)| std::cmp::Reverse(weight));
        let all = tiers.iter().map(|&(weight, _)| weight).sum();
        let shares = tiers
            .iter()
            .map(|(weight, name)| format!("{name} {}", percent(weight.percent_of(all))));
        (tiers.len() > 1).then(|| format!("tiers: {}", Vec::from_iter(shares).join(", ")))
    }

    /// The text for a function without code: why it has none, and at which offsets its samples are.
    pub fn explain_absence(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for problem in &self.code.problems {
            lines.push(Line::of(Role::Warning, format!("No code to show: {}.", problem.cause)));
            let next = problem.remedy.as_ref().map(|remedy| format!("Next: {remedy}"));
            lines.extend(next.map(|text| Line::of(Role::Plain, text)));
        }
        let mut sampled: Vec<_> = sampled_offsets(&self.view, &self.code).collect();
        sampled.shared_sort_by_key(|&(offset, weight)| (std::cmp::Reverse(weight), offset));
        if self.code.function_ref.is_resolved() && !sampled.is_empty() {
            let columns = [Column::right((), "Percent", 8), Column::right((), "Offset", 8)];
            let rows = sampled.into_iter().take(MAX_OFFSETS).map(|(offset, weight)| {
                let share = weight.percent_of(self.weights.function);
                [Cell::share(share), Cell::of(Role::Label, format!("{:x}", offset.0))]
            });
            lines.push(Line::default());
            lines.extend(Columns::print(columns, rows));
        }
        lines
    }
}

impl View {
    /// What to call the samples that are 100%: the whole run, a range of its time, or what is zoomed into.
    pub fn name_of_whole(&self, relative: bool) -> &'static str {
        let all = self.event().map_or(0, |event| event.samples.len() as u64);
        match self.whole(relative) {
            whole if whole.samples == all => "run",
            whole if whole == self.whole(false) => "range",
            _ => "zoom",
        }
    }

    /// `samples` as a percentage of those of all events.
    pub fn share_of_samples(&self, samples: u64) -> f64 {
        let all: usize = self.profile().events.values().map(|event| event.samples.len()).sum();
        (100.0 * samples as f64 / all.max(1) as f64).min(100.0)
    }

    pub fn why_empty(&self) -> Option<String> {
        let Some(event) = self.event() else {
            let is_bare = self.profile().functions.is_empty();
            return is_bare.then(|| "this file names no functions".into());
        };
        if !self.self_time().selected.is_zero() {
            return None;
        }
        let by_cpu = self.filter.conditions().iter().any(|it| matches!(it, Condition::Cpus(_)));
        let counts = self.other_events().map(|id| (id, self.self_time_of(id).selected.samples));
        Some(match describe_events(self, counts) {
            _ if self.sampled_events().is_empty() => {
                "the recording has no samples; record for longer, or sample more often with perf record -F".into()
            }
            Some(others) if event.samples.is_empty() => {
                format!("{} has no samples; choose another event: there are {others}", event.name)
            }
            Some(others) => format!("no sample of {} passes the filter, but {others} do", event.name),
            None if by_cpu && !event.samples.is_empty() && !event.samples.has_cpus() => {
                "the samples name no CPU; record with perf record --sample-cpu".into()
            }
            None => "no sample passes the filter".into(),
        })
    }

    pub fn why_no_callers(&self) -> Option<&'static str> {
        let event = self.event()?;
        let others_have = self.profile().events.values().any(|other| other.has_chains);
        match (event.has_chains, self.profile().stacks.has_calls()) {
            (true, true) => None,
            (true, false) => Some(
                "the call chains end at the first frame; build with -fno-omit-frame-pointer, or record with --call-graph dwarf",
            ),
            (false, _) if others_have => Some("this event has no call chains, though another has"),
            (false, true) => None,
            (false, false) => Some(NO_CALL_CHAINS),
        }
    }
}

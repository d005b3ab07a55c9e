//! Which events of several runs can be compared, and what makes their amounts doubtful.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Compared, Side, Sides};
use crate::isa;
use crate::model::{Diagnostic, EventId, Topic};
use crate::query::View;

/// Lost samples matter from this fraction of a recording's samples.
const MIN_LOSS: f64 = 0.01;

/// Each side has at least one run.
pub type Runs = Sides<Vec<Arc<View>>>;

/// Why a run's amounts are too low.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// An unknown part of the recording is missing.
    CutOff,
    /// perf or the kernel lost this many samples.
    Lost(u64),
}

impl Gap {
    pub fn of(view: &View) -> Option<Self> {
        let profile = view.profile();
        let mut topics = profile.diagnostics.iter().flat_map(|diagnostic| &diagnostic.topic);
        if topics.any(|topic| matches!(topic, Topic::CutOff(_))) {
            return Some(Self::CutOff);
        }
        let samples = || profile.events.values().map(|event| event.samples.len()).sum::<usize>();
        let matters = profile.lost > 0 && profile.lost as f64 > MIN_LOSS * samples() as f64;
        matters.then_some(Self::Lost(profile.lost))
    }
}

/// What an event counts, whatever its modifiers and its kind of core: `cpu_core/cycles/P` counts cycles.
pub(super) fn quantity(name: &str) -> &str {
    let name = name.split('/').nth(1).unwrap_or(name);
    let is_modifiers = |text: &str| text.chars().all(|c| "ukhIGHpPSDWebR".contains(c));
    match name.rsplit_once(':').filter(|(_, last)| is_modifiers(last)).map_or(name, |it| it.0) {
        "task-clock" => "cpu-clock",
        "cpu-cycles" => "cycles",
        "faults" => "page-faults",
        "branch-instructions" => "branches",
        other => other,
    }
}

/// The events of one run, by what they count.
struct EventIndex<'a> {
    view: &'a Arc<View>,
    by_quantity: FxHashMap<&'a str, Vec<EventId>>,
}

impl<'a> EventIndex<'a> {
    fn new(view: &'a Arc<View>) -> Self {
        let mut by_quantity = FxHashMap::<_, Vec<_>>::default();
        for (id, event) in view.profile().events.iter() {
            by_quantity.entry(quantity(&event.name)).or_default().push(id);
        }
        Self { view, by_quantity }
    }

    /// A view of the event called `name`, or else of the busiest event that counts the same thing.
    fn view_of(&self, name: &str) -> Option<Arc<View>> {
        let view = self.view;
        let events = &view.profile().events;
        let fitting = self.by_quantity.get(quantity(name))?.iter().copied();
        let id = fitting.max_by_key(|&id| (events[id].name == name, events[id].samples.len()))?;
        Some(if view.event == Some(id) { view.clone() } else { Arc::new(view.of_event(id)) })
    }
}

/// For each event that all runs have, a view of it in every run. The event that is chosen in the
/// first "after" run comes first.
pub fn common_events(runs: &Runs) -> Vec<Runs> {
    let lead = &runs.after[0];
    let indices = runs.as_ref().map(|views| Vec::from_iter(views.iter().map(EventIndex::new)));
    let in_all = |id: EventId| {
        let name = &lead.profile().events[id].name;
        Sides::new(|side| indices[side].iter().map(|run| run.view_of(name)).collect()).both()
    };
    // An event without samples has the amount 0. It is left out only if no run has samples of it.
    let is_sampled =
        |runs: &Runs| runs.iter().flatten().any(|view| !view.self_time().base.is_zero());
    let others = lead.profile().events.ids().filter(|&id| Some(id) != lead.event);
    lead.event.into_iter().chain(others).filter_map(in_all).filter(is_sampled).collect()
}

/// Warns of differences between the runs that change the amounts even if the program is the same.
pub fn caveats(runs: &Runs, compared: Compared) -> Vec<Diagnostic> {
    let differ = |what: &str, describe: &dyn Fn(&View) -> Option<String>| {
        let kinds = Sides::new(|side: Side| {
            let mut kinds: Vec<_> = runs[side].iter().filter_map(|view| describe(view)).collect();
            kinds.sort_unstable();
            kinds.dedup();
            kinds
        });
        let is_mixed = !kinds.are_equal() || kinds.after.len() > 1;
        (is_mixed && !kinds.iter().any(Vec::is_empty)).then(|| {
            let Sides { before, after } = kinds.map(|kinds| kinds.join(" and "));
            let caveat =
                Diagnostic::new(format!("the {what} differ: {before} before, {after} after"));
            match compared {
                Compared::Amounts if runs.after[0].event.is_some() => caveat
                    .with_remedy("this can change the amounts; --shares compares shares of a run"),
                _ => caveat,
            }
        })
    };
    let processor = |view: &View| {
        let header = &view.profile().header;
        let model = header.fields.iter().find(|(label, _)| label == "cpudesc").map(|it| &it.1);
        match (model, &header.cpuid) {
            (Some(model), Some(id)) => Some(format!("{model} ({id})")),
            (model, id) => model.or(id.as_ref()).cloned(),
        }
    };
    let machines = differ("processors", &|view| view.profile().header.machine.map(isa::name));
    let events = differ("events", &|view| Some(view.event()?.name.clone()));
    events.into_iter().chain(machines.or_else(|| differ("processors", &processor))).collect()
}

/// Whether the periods of the event are nanoseconds.
pub fn is_time(name: &str) -> bool {
    matches!(quantity(name), "cpu-clock" | "offcpu-time")
}

#[cfg(test)]
mod tests {
    #[test]
    fn modifiers_and_kinds_of_core_do_not_change_what_is_counted() {
        let names = ["cycles:ppp", "cpu_core/cycles/P", "task-clock:u", "sched:sched_switch"];
        assert_eq!(
            names.map(super::quantity),
            ["cycles", "cycles", "cpu-clock", "sched:sched_switch"]
        );
    }
}

//! Instructions per cycle, from the samples of two events.

use crate::model::{EventId, Profile};
use crate::query::Weight;

const CYCLES: [&str; 5] =
    ["cycles", "cpu-cycles", "cpu_cycles", "cpu_clk_unhalted.thread", "pm_run_cyc"];
const INSTRUCTIONS: [&str; 4] =
    ["instructions", "inst_retired", "inst_retired.any", "pm_inst_cmpl"];

/// With fewer samples of either event, the ratio is uncertain by more than a quarter.
const MIN_SAMPLES: u64 = 30;

/// The positions of the cycles event and the instructions event in a list of events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IpcEvents {
    cycles: usize,
    instructions: usize,
}

impl IpcEvents {
    /// Finds the first such pair of events. On a hybrid CPU, both must be from the same kind of
    /// core.
    pub fn among(profile: &Profile, events: &[EventId]) -> Option<Self> {
        let names: Vec<_> = events.iter().map(|&id| profile.events[id].name.as_str()).collect();
        Self::named(&names)
    }

    fn named(names: &[&str]) -> Option<Self> {
        let called = |known: &'static [&str]| {
            let is_known = move |part: &str| known.iter().any(|it| it.eq_ignore_ascii_case(part));
            (0..names.len()).filter(move |&at| names[at].split([':', '/', ',']).any(is_known))
        };
        let kind_of_core =
            |at: usize| names[at].split_once('/').map(|it| it.0).filter(|pmu| pmu.contains('_'));
        let pairs = called(&CYCLES).flat_map(|cycles| {
            called(&INSTRUCTIONS).map(move |instructions| (cycles, instructions))
        });
        let (cycles, instructions) = pairs
            .filter(|&(a, b)| kind_of_core(a) == kind_of_core(b))
            .min_by_key(|&(a, b)| a.min(b))?;
        Some(Self { cycles, instructions })
    }

    /// `weights` are in the order of the events.
    pub fn ipc(self, weights: impl Iterator<Item = Weight> + Clone) -> Option<f64> {
        let period = |at| weights.clone().nth(at).filter(|it: &Weight| it.samples >= MIN_SAMPLES);
        let cycles = period(self.cycles)?.period;
        let instructions = period(self.instructions)?.period;
        (cycles > 0).then(|| instructions as f64 / cycles as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_the_events_of_one_kind_of_core() {
        let found = |names: &str| {
            let names: Vec<_> = names.split(' ').collect();
            IpcEvents::named(&names).map(|it| (it.cycles, it.instructions))
        };
        assert_eq!(found("ref-cycles instructions:u cycles:ppp"), Some((2, 1)));
        assert_eq!(found("cpu/cpu-cycles,period=9/ instructions/period=9/"), Some((0, 1)));
        let hybrid =
            "cpu_core/cycles/ cpu_atom/cycles/ cpu_atom/instructions/ cpu_core/instructions/";
        assert_eq!(found(hybrid), Some((0, 3)));
        assert_eq!(found("cpu_core/cycles/ cpu_atom/instructions/"), None);
        assert_eq!(found("cpu-clock branch-instructions stalled-cycles-frontend"), None);
    }
}

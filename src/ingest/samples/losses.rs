//! Counts the samples that a recording says it has lost, and the data in it that is not read.

use crate::model::{Diagnostic, Time};
use crate::perf::Loss;
use crate::words::plural;

#[derive(Default)]
pub struct Losses {
    records: u64,
    /// The totals that perf writes at the end, without a time. They count the samples in `records`
    /// again.
    summarised: u64,
    dropped: u64,
    throttles: u64,
    hardware_trace: u64,
    /// The number of processes whose mappings perf did not list to the end.
    pub cut_map_lists: u64,
    /// The number of samples that are cut short or belong to no event.
    pub unreadable: u64,
}

impl Losses {
    pub fn add(&mut self, loss: &Loss, time: Time) {
        let (total, amount) = match *loss {
            Loss::Records(count) => (&mut self.records, count),
            Loss::Samples(count) if time == Time::UNKNOWN => (&mut self.summarised, count),
            Loss::Samples(count) => (&mut self.dropped, count),
            Loss::Throttle => (&mut self.throttles, 1),
            Loss::HardwareTrace(bytes) => (&mut self.hardware_trace, bytes),
        };
        *total = total.saturating_add(amount);
    }

    /// Returns the number of lost samples.
    pub fn samples(&self) -> u64 {
        self.records.max(self.summarised).saturating_add(self.dropped)
    }

    /// `kept` is the number of samples that the recording has.
    pub fn diagnostics(&self, kept: u64) -> Vec<Diagnostic> {
        let share = |missing: u64| {
            let percent = 100.0 * missing as f64 / (missing as f64 + kept as f64);
            format!("{} ({percent:.1}% of those taken)", plural(missing, "sample"))
        };
        let lost = self.records.max(self.summarised);
        let notes = [
            (
                lost,
                format!("perf lost {} because its buffer was full", share(lost)),
                "record with a bigger buffer (-m 16M) or a lower frequency (-F)",
            ),
            (
                self.dropped,
                format!("the kernel lost {}", share(self.dropped)),
                "record fewer precise events at once, or with a longer period",
            ),
            (
                self.throttles,
                format!(
                    "the kernel throttled sampling {}, so busy stretches have too few samples",
                    plural(self.throttles, "time")
                ),
                "record with a lower frequency (-F), or raise kernel.perf_event_max_sample_rate",
            ),
            (
                self.unreadable,
                format!(
                    "left out {} of no known event or cut short",
                    plural(self.unreadable, "sample")
                ),
                "copy the recording again, or record again",
            ),
            (
                self.hardware_trace,
                format!(
                    "a hardware trace of {} is not decoded",
                    plural(self.hardware_trace, "byte")
                ),
                "turn it into samples with `perf inject --itrace=i100us --strip`",
            ),
            (
                self.cut_map_lists,
                "perf ran out of time while it listed the mappings of a running process".into(),
                "record with a longer --proc-map-timeout",
            ),
        ];
        let notes = notes.into_iter().filter(|note| note.0 > 0);
        notes.map(|(_, cause, remedy)| Diagnostic::new(cause).with_remedy(remedy)).collect()
    }
}

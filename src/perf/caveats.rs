//! Warns about the settings of an event that make its results incomplete or misleading.

use linux_perf_data::linux_perf_event_reader::constants::*;
use linux_perf_data::linux_perf_event_reader::{AttrFlags, SampleFormat as Field};

use super::{Attr, Events};
use crate::model::{Diagnostic, EventId};

/// A test of the attr, the warning that follows the events' names, and the remedy.
type Caveat = (fn(&Attr) -> bool, &'static str, &'static str);

const CAVEATS: [Caveat; 8] = [
    (
        |attr| !attr.has(Field::IP) && !attr.is_off_cpu,
        "the samples have no instruction pointer",
        "record with PERF_SAMPLE_IP, as `perf record` does",
    ),
    (
        |attr| !attr.has(Field::TID) && !attr.is_off_cpu,
        "the samples name no process, so only the kernel's code can be found",
        "record with PERF_SAMPLE_TID, as `perf record` does",
    ),
    (
        |attr| attr.flags.contains(AttrFlags::FREQ) && !attr.has(Field::PERIOD) && !is_clock(attr),
        "the period varied and was not recorded, so all samples weigh the same",
        "record without --no-period, or with a fixed period (-c)",
    ),
    (
        |attr| attr.is_overwritten() && attr.has(Field::READ),
        "what was counted up to the oldest sample that is left is not known, and is left out",
        "record without --overwrite for the whole run",
    ),
    (
        |attr| attr.is_overwritten() && !attr.has(Field::READ),
        "newer samples may have overwritten older ones, in each CPU's buffer at its own pace",
        "record without --overwrite for the whole run",
    ),
    (
        |attr| {
            attr.has(Field::CALLCHAIN)
                && attr.flags.contains(AttrFlags::EXCLUDE_CALLCHAIN_USER)
                && !(attr.dumps_stack() || attr.has_call_stack_branches())
                && !attr.flags.contains(AttrFlags::EXCLUDE_USER)
        },
        "the call chains leave out user code, so its totals lack what it called",
        "record without --kernel-callchains",
    ),
    (
        |attr| {
            attr.has(Field::CALLCHAIN)
                && attr.flags.contains(AttrFlags::EXCLUDE_CALLCHAIN_KERNEL)
                && !attr.flags.contains(AttrFlags::EXCLUDE_KERNEL)
        },
        "the call chains leave out the kernel, so user code seems to call its functions directly",
        "record without --user-callchains",
    ),
    (
        |attr| attr.has(Field::AUX),
        "the pieces of hardware trace in the samples are not decoded",
        "`perf script --itrace` decodes them",
    ),
];

/// For a clock event, a fixed frequency means a fixed period.
fn is_clock(attr: &Attr) -> bool {
    attr.kind == PERF_TYPE_SOFTWARE
        && [PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK].contains(&attr.config)
}

impl Events {
    /// Returns the warnings for the `sampled` events.
    pub fn caveats(&self, sampled: &[EventId]) -> Vec<Diagnostic> {
        const MAX_NAMED: usize = 3;
        let mut caveats = Vec::new();
        for (applies, cause, remedy) in CAVEATS {
            let events =
                sampled.iter().map(|&id| &self.all[id]).filter(|event| applies(&event.attr));
            let mut names = Vec::from_iter(events.map(|event| event.name.as_str()));
            if names.len() > MAX_NAMED {
                names.splice(MAX_NAMED.., ["…"]);
            }
            if !names.is_empty() {
                caveats.push(
                    Diagnostic::new(format!("{}: {cause}", names.join(", "))).with_remedy(remedy),
                );
            }
        }
        let mut sampling = self.all.values().filter(|event| !event.attr.is_dummy());
        if let Some((first, _)) = sampling.next().zip(sampling.next())
            && !(first.attr.has(Field::ID)
                || first.attr.has(Field::IDENTIFIER)
                || sampled.is_empty())
        {
            let cause =
                format!("the samples do not name their event, and all count for {}", first.name);
            caveats.push(Diagnostic::new(cause).with_remedy("record one event at a time"));
        }
        if self.all.values().any(|event| event.attr.kind == PERF_TYPE_TRACEPOINT) {
            let cause = "the fields of tracepoints are not decoded";
            caveats.push(Diagnostic::new(cause).with_remedy("`perf script` prints them"));
        }
        caveats
    }
}

//! The first walk over a recording. It gathers everything but the samples, so that the second walk
//! can place each sample at once, in whatever order they come.

use rustc_hash::FxHashMap;

use super::losses::Losses;
use crate::model::{Diagnostic, Pid, Time};
use crate::perf::{Events, PerfFile, RawSample, Record, SideRecord, TimeConversion};
use crate::work::Progress;

#[derive(Default)]
pub struct Survey {
    /// Mappings, forks, names and the kernel's generated code, in order of time.
    pub changes: Vec<(Time, SideRecord)>,
    /// How many samples each process has.
    pub sampled: FxHashMap<Pid, u64>,
    /// The times of the first and the last sample.
    pub span: Option<(Time, Time)>,
    pub time_conversion: Option<TimeConversion>,
    /// The user parts of call chains that were written apart from their samples, by cookie.
    pub deferred_chains: FxHashMap<u64, Vec<u64>>,
    pub losses: Losses,
    pub damage: Vec<Diagnostic>,
}

/// Puts records in order: by their time or, in a recording without times, by their position.
#[derive(Default)]
pub struct Sequence {
    position: u64,
}

impl Sequence {
    /// Must be called once for each record.
    #[inline]
    pub fn next(&mut self, events: &Events) -> Option<Time> {
        self.position += 1;
        (!events.are_timed()).then_some(Time(self.position))
    }
}

impl Survey {
    /// Also completes the metadata of a pipe.
    pub fn of(file: &mut PerfFile, stacks: bool, progress: &Progress) -> anyhow::Result<Self> {
        let mut survey = Self::default();
        let mut sequence = Sequence::default();
        // Samples come in runs of one process.
        let mut run = (Pid::default(), 0);
        let metadata = &mut file.metadata;
        let mut walk = file.records.begin_walk(progress);
        while !walk.is_finished() {
            walk.step(|record| {
                let position = sequence.next(&metadata.events);
                if record.is_sample() {
                    survey.add_sample(record, &metadata.events, &mut run);
                } else if let Some(side) = record.side() {
                    let time = position.or_else(|| metadata.events.time_of(record));
                    survey.add_side(side, time.unwrap_or_default(), stacks);
                } else {
                    metadata.absorb(record);
                }
            })?;
        }
        survey.damage = walk.damage;
        survey.end_run(run);
        survey.changes.sort_by_key(|change| change.0);
        Ok(survey)
    }

    #[inline]
    fn add_sample(&mut self, record: &Record, events: &Events, run: &mut (Pid, u64)) {
        let event = events.of_sample(record);
        let Some(sample) =
            event.and_then(|event| RawSample::parse(record, &events.all[event].attr))
        else {
            self.losses.unreadable += 1;
            return;
        };
        if sample.pid != run.0 {
            self.end_run(std::mem::replace(run, (sample.pid, 0)));
        }
        run.1 += 1;
        let (first, last) = self.span.unwrap_or((sample.time, sample.time));
        self.span = Some((first.min(sample.time), last.max(sample.time)));
    }

    fn end_run(&mut self, (pid, samples): (Pid, u64)) {
        if samples > 0 {
            *self.sampled.entry(pid).or_default() += samples;
        }
    }

    fn add_side(&mut self, side: SideRecord, time: Time, stacks: bool) {
        match side {
            SideRecord::TimeConversion(conversion) => self.time_conversion = Some(conversion),
            SideRecord::DeferredChain { cookie, addresses } => {
                self.deferred_chains.extend(stacks.then_some((cookie, addresses)));
            }
            SideRecord::Loss(loss) => self.losses.add(loss, time),
            SideRecord::Mmap(mmap) if mmap.is_data => {}
            change => self.changes.push((time, change)),
        }
    }
}

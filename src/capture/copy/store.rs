//! Writing recovered functions to the dump. Bytes that are neither code nor a constant become zeros.

use std::io;
use std::ops::Range;

use super::ranges::HasRange;
use super::stretch::{self, Stretch};
use super::{Copier, functions};
use crate::store::SharedSort;

/// A function, or as much of it as one load with one time can hold.
struct PlannedLoad {
    /// The indices of its stretches.
    parts: Vec<usize>,
    range: Range<u64>,
    /// The time of the first sample in `range`, which may belong to a function in a gap of this one.
    since: Option<u64>,
    /// The time of the last sample of any code that was in `range` earlier.
    earliest: u64,
}

impl Copier {
    /// Stores the functions in `around` that have a `wanted` stretch, and those in their gaps.
    pub(super) fn store(
        &mut self,
        around: Range<u64>,
        wanted: impl Fn(&Stretch) -> bool,
    ) -> io::Result<()> {
        let unstored = self.stretches.overlapping(around).filter(|it| it.stored.is_none());
        let stretches: Vec<_> = unstored.collect();
        let functions = functions::group(&stretches, &self.call_targets);
        let mut plans: Vec<_> = functions.iter().flat_map(|it| self.plan(&stretches, it)).collect();
        plans.shared_sort_by_key(|plan| plan.range.start);
        let mut stored = Vec::new();
        let mut covered = 0;
        for PlannedLoad { parts, mut range, since, .. } in plans {
            let parts = parts.iter().map(|&index| stretches[index]);
            let is_wanted = range.start < covered || parts.clone().any(&wanted);
            let is_sampled = parts.clone().any(|it| it.since().is_some());
            if !is_wanted || !is_sampled {
                continue;
            }
            let Some(since) = since else { continue };
            let constants = parts.clone().flat_map(|it| &it.constants);
            let ends = constants.map(|(address, bytes)| address + bytes.len() as u64);
            let is_free = |&end: &u64| {
                let behind = range.end..end;
                let is_taken =
                    self.stretches.overlapping(behind.clone()).any(|it| it.since().is_some());
                !is_taken && self.earliest(behind) <= since
            };
            range.end = ends.filter(is_free).fold(range.end, u64::max);
            let mut code = vec![0; (range.end - range.start) as usize];
            parts.clone().for_each(|it| it.write_to(&mut code, range.start));
            let name = self.short_lines.range(range.clone()).next().map_or("", |(_, name)| name);
            let time = since.max(self.published);
            let doubt = stretch::doubt(parts.clone());
            let load = self.dump.append(time, name, (range.start, &code), doubt)?;
            stored.extend(parts.map(|it| (it.start, load)));
            covered = covered.max(range.end);
        }
        for (start, load) in stored {
            self.stretches.at_mut(start).expect("it was just stored").stored = Some(load);
        }
        Ok(())
    }

    /// Splits `function` into several loads where a single load would cover the samples of other
    /// code.
    fn plan(&self, stretches: &[&Stretch], function: &[usize]) -> Vec<PlannedLoad> {
        let mut plans: Vec<PlannedLoad> = Vec::new();
        for &index in function {
            let range = stretches[index].range();
            if let Some(plan) = plans.last_mut() {
                let added = &stretches[plan.parts[plan.parts.len() - 1]..=index];
                let since = added.iter().filter_map(|it| self.since(it)).chain(plan.since).min();
                let earliest = plan.earliest.max(self.earliest(plan.range.end..range.end));
                if earliest <= since.unwrap_or(u64::MAX - 1) {
                    plan.parts.push(index);
                    plan.range.end = range.end;
                    plan.since = since;
                    plan.earliest = earliest;
                    continue;
                }
            }
            let since = self.since(stretches[index]);
            let earliest = self.earliest(range.clone());
            plans.push(PlannedLoad { parts: vec![index], range, since, earliest });
        }
        plans
    }

    /// When `stretch` began to run. That is after the last sample of the code that it replaced, even
    /// if it was given such a sample before the time of the change was known.
    pub(super) fn since(&self, stretch: &Stretch) -> Option<u64> {
        let replaced = self.replaced.overlapping(stretch.range()).map(|it| it.last_sample + 1);
        Some(replaced.fold(stretch.since()?, u64::max))
    }

    /// The first time at which a new load may cover `range`: never, if another load is in use there.
    fn earliest(&self, range: Range<u64>) -> u64 {
        let is_in_use = self.named.overlapping(range.clone()).next().is_some()
            || self.stretches.overlapping(range.clone()).any(|it| it.stored.is_some());
        let replaced = self.replaced.overlapping(range).map(|it| it.last_sample);
        replaced.chain(is_in_use.then_some(u64::MAX)).max().unwrap_or(0)
    }
}

//! Following control from sampled addresses, which always start an instruction, and noticing when
//! other code has taken the place.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use super::functions::FAR;
use super::ranges::{HasRange, only, widened};
use super::stretch::{self, Certainty, Change, Evidence, Stretch};
use super::{Copier, Replaced, SampledAddress, clock};
use crate::code::jit::Doubt;

/// One walk reads no more new stretches than this. A sample beyond them starts another.
const LONGEST_WALK: usize = 256;
/// A function is likely to begin and end within so many bytes of a sample.
const SURROUNDINGS: u64 = 4096;
/// Samples crowd on a few instructions of a loop, but any other may be the one that changes.
const VERIFIED_AROUND: u64 = 2048;
/// So many places where samples found no code are remembered, each of so many bytes.
const MOST_REFUSALS: usize = 1024;
const REFUSAL_SIZE: u64 = 64;
/// A larger named copy is not compared with the memory at each sample, but only in its turn.
const LARGEST_VERIFIED: u64 = 16 << 10;

impl Copier {
    /// Makes sure of the code at `samples`, which are in order of time and were taken a moment ago.
    pub fn sample(&mut self, samples: &[SampledAddress]) -> io::Result<()> {
        let mut samples = samples.to_vec();
        samples.retain(|it| !self.memory.is_in_binary(it.address));
        if samples.is_empty() {
            return Ok(());
        }
        self.memory.look(clock::now());
        for sample in &samples {
            let size = self.named.at(sample.address).map(|it| it.range().end - it.range().start);
            match size {
                Some(..=LARGEST_VERIFIED) => self.verify_named(sample.address)?,
                Some(_) => {}
                None => self.verify(widened(only(sample.address), VERIFIED_AROUND))?,
            }
        }
        // The latest are the likeliest to have run what is there now.
        samples.iter().rev().try_for_each(|&sample| self.place(sample))
    }

    fn place(&mut self, sample: SampledAddress) -> io::Result<()> {
        let SampledAddress { time, address } = sample;
        if let Some(copy) = self.named.at_mut(address) {
            copy.last_sample = copy.last_sample.max(time);
            return Ok(());
        }
        let Some(certainty) = self.succession(sample)? else { return Ok(()) };
        if self.stretches.at(address).is_none() {
            self.recover(sample)?;
        }
        // Memory that can no longer be read may have held other code in the end.
        let verified = self.stretches.at(address).map_or(time, |it| it.verified);
        let is_remapped = self.remaps(address, verified..time).next().is_some();
        let Some(stretch) = self.stretches.at_mut(address) else { return Ok(()) };
        let before = stretch.certainty;
        if stretch.sampled.is_none() {
            stretch.certainty = certainty;
            self.memory.remember(widened(stretch.range(), SURROUNDINGS));
        }
        // A sample that may be the predecessor's is no evidence against these bytes.
        if certainty != Certainty::Tentative || stretch.step_at(address).is_some() {
            stretch.count_sample(address, time);
        }
        if is_remapped {
            stretch.certainty = Certainty::Contradicted;
        }
        match stretch.stored.filter(|_| stretch.certainty != before) {
            Some(load) => {
                let all = self.stretches.overlapping(load.range()).collect::<Vec<_>>();
                let own = all.into_iter().filter(|it| it.stored == Some(load));
                self.dump.label(load, stretch::doubt(own))
            }
            None => Ok(()),
        }
    }

    /// Bytes that do not look like code are taken for it once they have been sampled again.
    fn recover(&mut self, SampledAddress { time, address }: SampledAddress) -> io::Result<()> {
        let place = address / REFUSAL_SIZE;
        let is_running = self.refusals.get(&place).is_some_and(|&refused| refused < time);
        self.walk(address, if is_running { Evidence::Running } else { Evidence::Entered })?;
        if self.stretches.at(address).is_none() {
            if self.refusals.len() >= MOST_REFUSALS {
                self.refusals.clear();
            }
            self.refusals.insert(place, self.memory.time);
        }
        Ok(())
    }

    /// How sure it is that `sample` ran what is there now; `None` if it ran what was there before.
    fn succession(&mut self, sample: SampledAddress) -> io::Result<Option<Certainty>> {
        let SampledAddress { time, address } = sample;
        let Some(Replaced { load, gone, .. }) = self.replaced.at(address).cloned() else {
            return Ok(Some(Certainty::Likely));
        };
        // The kernel tells when memory is made executable, but not when it is written to.
        let remaps: Vec<_> = self.remaps(address, gone.clone()).take(2).collect();
        let change = remaps.first().copied().unwrap_or(gone.start.midpoint(gone.end));
        let is_known = self.stretches.at(address).is_some_and(|it| it.seen <= time);
        if time < change && !is_known {
            let replaced = self.replaced.at_mut(address).expect("it was just found");
            replaced.last_sample = replaced.last_sample.max(time);
            return Ok(None);
        }
        if remaps.len() != 1 && self.stretches.at(address).is_none() {
            self.dump.label(load, Some(Doubt::Overwritten))?;
        }
        let is_sure = time >= gone.end || !remaps.is_empty();
        Ok(Some(if is_sure { Certainty::Likely } else { Certainty::Tentative }))
    }

    /// Reads the stretches that control can reach from `root`, the nearest first.
    fn walk(&mut self, root: u64, evidence: Evidence) -> io::Result<()> {
        let (mut waiting, mut count) = (VecDeque::from([(root, evidence)]), 0);
        while let Some((address, evidence)) = waiting.pop_front().filter(|_| count < LONGEST_WALK) {
            if address.abs_diff(root) > FAR {
                continue;
            }
            self.verify(only(address))?;
            if self.stretches.at(address).is_some() || !self.is_unnamed(address) {
                continue;
            }
            let Some(stretch) = self.read_stretch(address, evidence)? else { continue };
            waiting.extend(stretch.successors());
            self.stretches.insert(stretch);
            count += 1;
        }
        Ok(())
    }

    /// It ends where known code begins, unless that turns out to be gone.
    fn read_stretch(&mut self, start: u64, evidence: Evidence) -> io::Result<Option<Stretch>> {
        let named = self.named.overlapping(start..u64::MAX).next();
        let room = start..named.map_or(u64::MAX, |it| it.range().start);
        let Some(whole) = Stretch::read(&mut self.memory, room, evidence) else { return Ok(None) };
        self.verify(whole.range())?;
        let known = self.stretches.overlapping(whole.range()).next().map(|it| it.start);
        Ok(match known {
            Some(end) => Stretch::read(&mut self.memory, start..end, evidence),
            None => Some(whole),
        })
    }

    /// Whether no line names `address`, or only one whose end the code there runs past. That
    /// line's name is kept for the whole function.
    fn is_unnamed(&mut self, address: u64) -> bool {
        let Some(end) = self.named.at(address).map(|it| it.range().end) else { return true };
        let is_short = self.named.at(end).is_none()
            && self.stretches.overlapping(end..end + SURROUNDINGS).next().is_some()
            && Stretch::read(&mut self.memory, address..u64::MAX, Evidence::Entered).is_some_and(
                |it| {
                    let behind = self.stretches.overlapping(end..it.range().end).next();
                    behind.is_some_and(|known| it.step_at(known.start).is_some())
                },
            );
        if is_short {
            self.named.remove(only(address)).into_iter().for_each(|copy| {
                self.short_lines.insert(copy.range().start, copy.name);
            });
        }
        is_short
    }

    pub(super) fn verify_named(&mut self, address: u64) -> io::Result<()> {
        let Some(copy) = self.named.at_mut(address) else { return Ok(()) };
        if !copy.verify(&mut self.memory, &mut self.dump)? {
            let (load, gone) = (copy.load, copy.verified..self.memory.time);
            let last_sample = copy.last_sample.max(copy.seen);
            self.named.remove(load.range());
            self.note_replaced(Replaced { range: load.range(), load, gone, last_sample });
        }
        Ok(())
    }

    /// Compares the stretches in `range` with the memory, and retires those that have gone.
    pub(super) fn verify(&mut self, range: Range<u64>) -> io::Result<()> {
        let (gone, mut targets) = self.compare(range.clone())?;
        if !gone.is_empty() {
            // Putting functions together costs by the neighbourhood, and code seldom goes alone.
            let around = widened(range, FAR);
            let (gone, others) = self.compare(around.clone())?;
            targets.extend(others);
            self.retire(widened(around, FAR), &gone)?;
        }
        targets.into_iter().try_for_each(|target| self.walk(target, Evidence::Entered))
    }

    /// Returns where the stretches that have been replaced start, and where the patched ones lead.
    fn compare(&mut self, range: Range<u64>) -> io::Result<(Vec<u64>, Vec<u64>)> {
        let (mut gone, mut targets) = (Vec::new(), Vec::new());
        for stretch in self.stretches.overlapping_mut(range) {
            match stretch.verify(&mut self.memory) {
                Change::None | Change::Unreadable => {}
                Change::Replaced => gone.push(stretch.start),
                Change::Patched => {
                    targets.extend(stretch.steps.iter().flat_map(|step| &step.targets));
                    if let Some(load) = stretch.stored {
                        self.dump.patch(load, stretch.start, &stretch.bytes)?;
                    }
                }
            }
        }
        Ok((gone, targets))
    }

    /// Stores the functions in `around` that the stretches at `gone` are part of, and forgets them.
    fn retire(&mut self, around: Range<u64>, gone: &[u64]) -> io::Result<()> {
        let is_gone = |it: &Stretch| gone.binary_search(&it.start).is_ok();
        self.store(around, is_gone)?;
        for &start in gone {
            let Some(stretch) = self.stretches.at(start) else { continue };
            let (stored, gone) = (stretch.stored, stretch.verified..self.memory.time);
            let Some(load) = stored else {
                self.stretches.remove(only(start));
                continue;
            };
            let all = self.stretches.remove(load.range());
            let last_sample = all.iter().filter_map(|it| Some(it.sampled?.1)).max().unwrap_or(0);
            let verified = all.iter().filter(|it| is_gone(it)).map(|it| it.verified).max();
            let gone = verified.unwrap_or(gone.start)..gone.end;
            self.short_lines.extract_if(load.range(), |_, _| true).for_each(drop);
            self.note_replaced(Replaced { range: load.range(), load, gone, last_sample });
        }
        Ok(())
    }

    fn note_replaced(&mut self, replaced: Replaced) {
        let Range { start, end } = replaced.range;
        for earlier in self.replaced.remove(start..end) {
            let rests = [earlier.range.start..start, end..earlier.range.end];
            for range in rests.into_iter().filter(|range| !range.is_empty()) {
                self.replaced.insert(Replaced { range, ..earlier.clone() });
            }
        }
        self.replaced.insert(replaced);
    }
}

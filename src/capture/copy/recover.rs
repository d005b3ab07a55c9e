//! Recovers code that no JIT announced by following its control flow from sampled addresses, which
//! always start an instruction. Also notices when the code is patched or replaced.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;

use super::functions::FAR;
use super::ranges::{HasRange, only, widened};
use super::stretch::{self, Certainty, Change, Evidence, Stretch};
use super::{Copier, Replaced, SampledAddress, clock};
use crate::code::jit::Doubt;

/// One walk reads no more new stretches than this. A sample beyond them starts another.
const MAX_STRETCHES_PER_WALK: usize = 256;
/// A function is likely to begin and end within this many bytes of a sample.
const SURROUNDINGS: u64 = 4096;
/// The code within this many bytes of a sample is verified. Samples crowd on a few instructions of
/// a loop, but any other instruction may be the one that changes.
const VERIFIED_AROUND: u64 = 2048;
/// Sampled memory that did not look like code is remembered in blocks. These are the maximum number
/// of blocks, and their size.
const MAX_REFUSALS: usize = 1024;
const REFUSAL_SIZE: u64 = 64;
/// A larger named copy is not compared with the memory at each sample, but only by [`Copier::check`].
const MAX_VERIFIED_SIZE: u64 = 16 << 10;

impl Copier {
    /// Makes sure that the code of `samples` is copied, and that of the callers which have
    /// `return_addresses`. Both are in order of time, and were taken a moment ago.
    pub fn sample(
        &mut self,
        samples: &[SampledAddress],
        return_addresses: &[SampledAddress],
    ) -> io::Result<()> {
        let mut samples = samples.to_vec();
        samples.retain(|it| !self.memory.is_in_binary(it.address));
        let calls = self.calls_before(return_addresses);
        if samples.is_empty() && calls.is_empty() {
            return Ok(());
        }
        self.memory.begin_poll(clock::now());
        for sample in &samples {
            let size = self.named.at(sample.address).map(|it| it.range().end - it.range().start);
            match size {
                Some(..=MAX_VERIFIED_SIZE) => self.verify_named(sample.address)?,
                Some(_) => {}
                None => self.verify(widened(only(sample.address), VERIFIED_AROUND))?,
            }
        }
        // The latest samples are the likeliest to have run the code that is there now.
        samples.iter().rev().try_for_each(|&sample| self.add_sample(sample))?;
        calls.iter().rev().try_for_each(|&call| self.add_caller(call))
    }

    fn add_sample(&mut self, sample: SampledAddress) -> io::Result<()> {
        let SampledAddress { time, address } = sample;
        if let Some(copy) = self.named.at_mut(address) {
            copy.last_sample = copy.last_sample.max(time);
            return Ok(());
        }
        let Some(certainty) = self.certainty_of(sample)? else { return Ok(()) };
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
        // A sample that may belong to the replaced code is no evidence against these bytes.
        if certainty != Certainty::Tentative || stretch.instruction_at(address).is_some() {
            stretch.count_sample(address, time);
        }
        if is_remapped {
            stretch.certainty = Certainty::Contradicted;
        }
        self.relabel(address, before)
    }

    /// Updates the label in the dump, if the certainty of the stretch at `address` is no longer
    /// `before`.
    pub(super) fn relabel(&mut self, address: u64, before: Certainty) -> io::Result<()> {
        match self
            .stretches
            .at(address)
            .filter(|it| it.certainty != before)
            .and_then(|it| it.stored)
        {
            Some(load) => {
                let all = self.stretches.overlapping(load.range()).collect::<Vec<_>>();
                let own = all.into_iter().filter(|it| it.stored == Some(load));
                self.dump.label(load, stretch::doubt(own))
            }
            None => Ok(()),
        }
    }

    /// Reads the code at a sample. Bytes that do not look like code are refused the first time, and
    /// taken once they have been sampled again.
    fn recover(&mut self, SampledAddress { time, address }: SampledAddress) -> io::Result<()> {
        let block = address / REFUSAL_SIZE;
        let is_running = self.refusals.get(&block).is_some_and(|&refused| refused < time);
        self.verify_neighbourhood(address)?;
        self.walk(address, if is_running { Evidence::Running } else { Evidence::Entered })?;
        self.find_entry(address)?;
        if self.stretches.at(address).is_none() {
            if self.refusals.len() >= MAX_REFUSALS {
                self.refusals.clear();
            }
            self.refusals.insert(block, self.memory.time);
        }
        Ok(())
    }

    /// How sure it is that `sample` ran the code that is there now. The result is `None` if it ran the
    /// code that was there before.
    pub(super) fn certainty_of(&mut self, sample: SampledAddress) -> io::Result<Option<Certainty>> {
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
    pub(super) fn walk(&mut self, root: u64, evidence: Evidence) -> io::Result<()> {
        let mut waiting = VecDeque::from([(root, evidence)]);
        let mut count = 0;
        while let Some((address, evidence)) = waiting.pop_front()
            && count < MAX_STRETCHES_PER_WALK
        {
            if address.abs_diff(root) > FAR {
                continue;
            }
            self.verify(only(address))?;
            if self.stretches.at(address).is_some() || !self.is_unnamed(address) {
                continue;
            }
            let Some(stretch) = self.read_stretch(address, evidence)? else { continue };
            waiting.extend(stretch.successors());
            let entries = stretch.callees().filter(|&callee| self.note_call(callee));
            waiting.extend(entries.map(|entry| (entry, Evidence::Entered)));
            self.stretches.insert(stretch);
            count += 1;
        }
        Ok(())
    }

    /// Reads a stretch that ends where known code begins, unless that code turns out to be gone.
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

    /// Whether `address` is free of names. A line of the map that is too short, so that its code runs
    /// past its end, does not count: its name is kept for the whole function.
    fn is_unnamed(&mut self, address: u64) -> bool {
        let Some(end) = self.named.at(address).map(|it| it.range().end) else { return true };
        let is_short = self.named.at(end).is_none()
            && self.stretches.overlapping(end..end + SURROUNDINGS).next().is_some()
            && Stretch::read(&mut self.memory, address..u64::MAX, Evidence::Entered).is_some_and(
                |it| {
                    let behind = self.stretches.overlapping(end..it.range().end).next();
                    behind.is_some_and(|known| it.instruction_at(known.start).is_some())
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
            let load = copy.load;
            let gone = copy.verified..self.memory.time;
            let last_sample = copy.last_sample.max(copy.seen);
            self.named.remove(load.range());
            self.note_replaced(Replaced { range: load.range(), load, gone, last_sample });
        }
        Ok(())
    }

    /// Compares the stretches in `range` with the memory, and applies any change to them.
    pub(super) fn verify(&mut self, range: Range<u64>) -> io::Result<()> {
        if self.stretches.overlapping_mut(range.clone()).any(|it| it.has_changed(&mut self.memory))
        {
            self.take_changes(widened(range, FAR))?;
        }
        Ok(())
    }

    /// Verifies all that new code at `address` may be joined with. Otherwise a function could be
    /// put together from parts that were never there at the same time.
    pub(super) fn verify_neighbourhood(&mut self, address: u64) -> io::Result<()> {
        self.verify(widened(only(address), FAR))
    }

    /// Brings all stretches in `around` up to date at once, since a JIT changes several together:
    /// the tag of an inline cache and its call, for example. A function that is replaced in any part
    /// is stored as it was, without the patches that came with the change.
    fn take_changes(&mut self, around: Range<u64>) -> io::Result<()> {
        // Some of the pages may have been read just before the change.
        self.memory.forget_pages();
        let mut gone = Vec::new();
        let mut patches = BTreeMap::new();
        for stretch in self.stretches.overlapping_mut(around.clone()) {
            match stretch.compare(&mut self.memory) {
                Change::None => {}
                Change::Replaced => gone.push(stretch.start),
                Change::Patched(patch) => _ = patches.insert(stretch.start, patch),
            }
        }
        if !gone.is_empty() {
            self.retire(widened(around.clone(), FAR), &gone)?;
        }
        if patches.is_empty() {
            return Ok(());
        }
        let mut targets = Vec::new();
        for stretch in self.stretches.overlapping_mut(around) {
            let mut has_changed = stretch.update_constants(&mut self.memory);
            if let Some(patch) = patches.remove(&stretch.start) {
                stretch.apply(patch, &mut self.memory);
                targets.extend(stretch.instructions.iter().flat_map(|it| &it.targets));
                has_changed = true;
            }
            if has_changed && let Some(load) = stretch.stored {
                let mut code = self.dump.code(load)?;
                stretch.write_to(&mut code, load.range().start);
                self.dump.patch(load, &code)?;
            }
        }
        targets.into_iter().try_for_each(|target| self.walk(target, Evidence::Entered))
    }

    /// Stores the functions in `around` that the stretches at `gone` are part of, and forgets them.
    fn retire(&mut self, around: Range<u64>, gone: &[u64]) -> io::Result<()> {
        let is_gone = |it: &Stretch| gone.binary_search(&it.start).is_ok();
        self.store(around, is_gone)?;
        for &start in gone {
            let Some(stretch) = self.stretches.at(start) else { continue };
            let stored = stretch.stored;
            let gone = stretch.verified..self.memory.time;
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
        self.call_targets.extract_if(start..end, |_| true).for_each(drop);
        for earlier in self.replaced.remove(start..end) {
            let rests = [earlier.range.start..start, end..earlier.range.end];
            for range in rests.into_iter().filter(|range| !range.is_empty()) {
                self.replaced.insert(Replaced { range, ..earlier.clone() });
            }
        }
        self.replaced.insert(replaced);
    }
}

//! Copies the code that the lines of a perf map name.
//!
//! A line may arrive after its code has run and was recovered without a name. The named copy then
//! replaces the recovered code, and gets its samples. So a line that is late, or whose size is too
//! small, loses at most a name.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use super::named::NamedCopy;
use super::ranges::HasRange;
use super::{Copier, clock};
use crate::code::jit::map::Entry;
use crate::code::jit::{Doubt, JavaFrames};

/// A larger entry names a whole code heap rather than a function.
const MAX_COPY_SIZE: u32 = 64 << 20;

fn range_of(entry: &Entry) -> Range<u64> {
    entry.address.0..entry.address.0 + u64::from(entry.size)
}

impl Copier {
    /// Copies the code of `entries`, which were all in the map at `time`. If they `are_late`, they
    /// may describe code of any age.
    pub fn announce(&mut self, entries: &[Entry], time: u64, are_late: bool) -> io::Result<()> {
        self.memory.begin_poll(clock::now());
        let entries = entries.iter().filter(|entry| (1..=MAX_COPY_SIZE).contains(&entry.size));
        let ends: BTreeMap<_, _> =
            entries.clone().map(range_of).map(|it| (it.start, it.end)).collect();
        let mut copied = Vec::new();
        for entry in entries {
            let range = range_of(entry);
            self.verify(range.clone())?;
            if self.runs_past(&range, &ends) {
                self.short_lines.insert(range.start, entry.name.as_ref().into());
                continue;
            }
            let unstored =
                self.stretches.overlapping(range.clone()).filter(|it| it.stored.is_none());
            let since = unstored.filter_map(|it| self.since(it)).min();
            let is_late = are_late || since.is_some();
            for earlier in self.named.remove(range.clone()) {
                match earlier.continued_at(range.start) {
                    Ok(rest) => self.named.insert(rest),
                    Err(hidden) if hidden.seen == self.memory.time => {
                        self.dump.label(hidden.load, Some(Doubt::Late))?;
                    }
                    Err(_) => {}
                }
            }
            // The program may have put its data where freed code was.
            let is_code = !is_late || self.memory.mapping(range.start).is_some();
            let code = is_code.then(|| self.memory.read(range.clone())).flatten();
            let Some(code) = code.or_else(|| since.map(|_| self.recall(&range))) else { continue };
            let time = since.unwrap_or(time).max(self.published);
            let doubt = is_late.then_some(Doubt::Late);
            let load = self.dump.append(time, &entry.name, (range.start, &code), doubt)?;
            self.named.insert(NamedCopy::new(load, &entry.name, &code, self.memory.time));
            copied.push(range);
        }
        for range in copied {
            for stretch in self.stretches.remove(range.clone()) {
                stretch.cut_at(range.start).into_iter().for_each(|it| self.stretches.insert(it));
            }
        }
        self.dump.flush()
    }

    /// Copies a method or a stub of a JVM, which was first seen to run at `time`.
    pub fn announce_method(
        &mut self,
        entry: Entry,
        frames: Option<&JavaFrames>,
        time: u64,
    ) -> io::Result<()> {
        if let Some(frames) = frames {
            self.dump.append_record(
                JavaFrames::RECORD_TYPE,
                time,
                &frames.to_record(entry.address.0),
            )?;
        }
        self.announce(&[entry], time, false)
    }

    /// Whether the code in `range` goes on to sampled instructions that no line names. `ends` maps
    /// the start of each line that is not yet copied to its end.
    fn runs_past(&self, range: &Range<u64>, ends: &BTreeMap<u64, u64>) -> bool {
        let is_named = |address| {
            ends.range(..=address).next_back().is_some_and(|(_, &end)| address < end)
                || self.named.at(address).is_some()
        };
        let last = self.stretches.at(range.end - 1).filter(|it| it.stored.is_none());
        let next =
            last.filter(|it| it.falls_through).and_then(|it| self.stretches.at(it.range().end));
        let instructions = last.into_iter().chain(next).flat_map(|it| &it.instructions);
        let beyond = instructions.filter(|instruction| instruction.address >= range.end);
        beyond
            .take_while(|instruction| !is_named(instruction.address))
            .any(|instruction| instruction.samples > 0)
    }

    /// What was last seen of code that can no longer be read.
    fn recall(&self, range: &Range<u64>) -> Vec<u8> {
        let mut code = self.memory.recall(range.clone());
        for stretch in self.stretches.overlapping(range.clone()) {
            stretch.write_to(&mut code, range.start);
        }
        code
    }

    /// Compares up to `count` more named copies with the memory; with `usize::MAX`, all of them.
    pub fn check(&mut self, count: usize) -> io::Result<()> {
        self.memory.begin_poll(clock::now());
        let from = if count == usize::MAX { 0 } else { self.next_check };
        let starts = self.named.overlapping(from..u64::MAX).map(|it| it.range().start);
        let starts: Vec<_> = starts.take(count.saturating_add(1)).collect();
        self.next_check = starts.get(count).copied().unwrap_or(0);
        starts.into_iter().take(count).try_for_each(|start| self.verify_named(start))
    }
}

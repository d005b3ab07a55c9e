//! Finds where an unannounced function starts, and the functions that show only in call chains.
//!
//! Samples fall in loops, and no jump leads back from a loop to the prologue before it. So the code
//! before the first sample is searched for an entry: an address that a call goes to, or one that
//! follows padding. An entry is accepted only if control flows from there to the sample.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use super::ranges::HasRange;
use super::stretch::{Evidence, HOST, Stretch};
use super::{Copier, SampledAddress};
use crate::isa::frames::{Encoding, Target};
use crate::isa::{self, Mode};
use crate::model::Address;

/// How far before a sample its function's entry is looked for.
const MAX_ENTRY_DISTANCE: u64 = 4096;
/// Compilers align an entry to a multiple of this, if they pad at all.
const ENTRY_ALIGNMENT: u64 = 16;
/// How many possible entries are tried for one function, and how many stretches from each.
const MAX_CANDIDATES: usize = 12;
const MAX_STRETCHES: usize = 64;
/// No call takes more bytes, with the instructions that compute its target.
const MAX_CALL_SIZE: u64 = 16;
/// When more call targets or return addresses than this are known, they are forgotten.
const MAX_REMEMBERED: usize = 1 << 16;

/// What suggests that a function starts at an address.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hint {
    /// A call goes there, or traps or the edge of the mapping come before it.
    Strong,
    /// The address is aligned, and follows something that is also found within functions.
    Weak,
}

impl Copier {
    /// Reads the function from its entry on, if the stretch at `sampled` is not its first.
    pub(super) fn find_entry(&mut self, sampled: u64) -> io::Result<()> {
        let Some(goal) = self.stretches.at(sampled).map(|stretch| stretch.start) else {
            return Ok(());
        };
        let mut entry = None;
        for (candidate, hint) in self.entry_candidates(goal) {
            let Some(path) = self.explore(candidate, goal) else { continue };
            // A weak hint may mark a loop or a branch target, which the real entry leads through.
            if entry.is_none_or(|entry| path.iter().any(|range| range.contains(&entry))) {
                entry = Some(candidate);
                if hint == Hint::Strong {
                    break;
                }
            }
        }
        entry.map_or(Ok(()), |entry| self.walk(entry, Evidence::Entered))
    }

    /// The addresses at or before `goal` where its function may start, the nearest first.
    fn entry_candidates(&mut self, goal: u64) -> Vec<(u64, Hint)> {
        let (Some(mapping), Some(abi)) = (self.memory.mapping(goal), isa::abi(HOST)) else {
            return Vec::new();
        };
        // The function cannot start in or before code that has a name, or that has run already.
        let around = mapping.range.start.max(goal.saturating_sub(MAX_ENTRY_DISTANCE))..goal;
        let named = self.named.overlapping(around.clone()).map(|copy| copy.range().end);
        let stored = self.stretches.overlapping(around.clone()).filter(|it| it.stored.is_some());
        let start = named.chain(stored.map(|it| it.range().end)).fold(around.start, u64::max);
        let Some(bytes) = self.memory.read(start.min(goal)..goal) else { return Vec::new() };
        let hint = |address: u64| {
            let before = &bytes[..(address - start) as usize];
            let follows = |filler: &[u8]| before.ends_with(filler);
            let follows_two =
                |trap: &[u8]| before.strip_suffix(trap).is_some_and(|it| it.ends_with(trap));
            let ends_traps = follows_two(abi.trap) && !bytes[before.len()..].starts_with(abi.trap);
            if address == mapping.range.start || self.call_targets.contains(&address) || ends_traps
            {
                return Some(Hint::Strong);
            }
            let is_padded = follows(abi.trap) || abi.fillers.iter().any(|filler| follows(filler));
            // Within padding, only the end counts.
            let is_in_padding = bytes[before.len()..].starts_with(&[0, 0]);
            (address.is_multiple_of(ENTRY_ALIGNMENT) && is_padded && !is_in_padding)
                .then_some(Hint::Weak)
        };
        let addresses = (start..=goal).rev().step_by(abi.alignment.into());
        addresses
            .filter_map(|address| Some((address, hint(address)?)))
            .take(MAX_CANDIDATES)
            .collect()
    }

    /// The code that control reaches from `from`, if that includes the stretch at `goal`. It is read
    /// with the strictest test for being code, and none of it is kept.
    fn explore(&mut self, from: u64, goal: u64) -> Option<Vec<Range<u64>>> {
        let mut path = Vec::<Range<u64>>::new();
        let mut open = vec![from];
        let mut reaches_goal = false;
        while let Some(address) = open.pop()
            && path.len() < MAX_STRETCHES
        {
            let is_near = (from..goal + MAX_ENTRY_DISTANCE).contains(&address);
            if !is_near || path.iter().any(|range| range.contains(&address)) {
                continue;
            }
            let new;
            let stretch = match self.stretches.at(address) {
                // A jump into the middle of an instruction shows that these bytes are not code.
                Some(known) => known.instruction_at(address).map(|_| known)?,
                None => {
                    let next = self.stretches.overlapping(address..u64::MAX).next();
                    let room = address..next.map_or(u64::MAX, |next| next.start);
                    new = Stretch::read(&mut self.memory, room, Evidence::None);
                    match &new {
                        Some(stretch) => stretch,
                        None => continue,
                    }
                }
            };
            reaches_goal |= stretch.start == goal;
            path.push(stretch.range());
            // The code after the goal cannot tell where the function starts.
            if stretch.start != goal {
                open.extend(stretch.successors().map(|(address, _)| address));
            }
        }
        reaches_goal.then_some(path)
    }

    /// Notes that a call goes to `target`. Returns whether the caller should read the code there at
    /// once, because sampled code shortly after it may be the rest of that function.
    pub(super) fn note_call(&mut self, target: u64) -> bool {
        if self.call_targets.len() >= MAX_REMEMBERED {
            self.call_targets.clear();
        }
        let behind = target..target.saturating_add(MAX_ENTRY_DISTANCE);
        self.call_targets.insert(target)
            && self.stretches.overlapping(behind).any(|it| it.sampled.is_some())
    }

    /// The calls that `return_addresses` follow: the last byte of each, at its first and its last time.
    pub(super) fn calls_before(&self, return_addresses: &[SampledAddress]) -> Vec<SampledAddress> {
        let mut times = BTreeMap::new();
        for &SampledAddress { time, address } in return_addresses {
            if address > 0 && !self.memory.is_in_binary(address - 1) {
                times.entry(address - 1).or_insert([time; 2])[1] = time;
            }
        }
        let calls = times
            .into_iter()
            .flat_map(|(address, times)| times.map(|time| SampledAddress { time, address }));
        calls.collect()
    }

    /// Copies or recovers the function that was making the call whose last byte is at `call`.
    pub(super) fn add_caller(&mut self, call: SampledAddress) -> io::Result<()> {
        let SampledAddress { time, address } = call;
        if let Some(copy) = self.named.at_mut(address) {
            copy.last_sample = copy.last_sample.max(time);
            if self.named_calls.len() >= MAX_REMEMBERED {
                self.named_calls.clear();
            }
            if self.named_calls.insert(address)
                && let Some((_, Some(target))) = self.call_ending_at(address + 1)
                && self.note_call(target)
            {
                self.walk(target, Evidence::Entered)?;
            }
            return Ok(());
        }
        self.verify(address..address + 1)?;
        let Some(certainty) = self.certainty_of(call)? else { return Ok(()) };
        if self.stretches.at(address).is_none() {
            // Without frame pointers, a chain has all sorts of words.
            let Some((start, _)) = self.call_ending_at(address + 1) else { return Ok(()) };
            self.verify_neighbourhood(address)?;
            // Only the end of the call is sure to be the end of an instruction.
            self.walk(address + 1, Evidence::Entered)?;
            self.find_entry(address + 1)?;
            if self.stretches.at(address).is_none() {
                self.walk(start, Evidence::Entered)?;
                self.find_entry(start)?;
            }
        }
        let Some(stretch) = self.stretches.at_mut(address) else { return Ok(()) };
        let before = stretch.certainty;
        if stretch.sampled.is_none() {
            stretch.certainty = certainty;
        }
        stretch.count_call(address + 1, time);
        self.relabel(address, before)
    }

    /// The start and the direct target of the call in generated code that ends just before `end`.
    fn call_ending_at(&mut self, end: u64) -> Option<(u64, Option<u64>)> {
        let mapping = self.memory.mapping(end - 1).filter(|mapping| mapping.is_generated)?;
        let code =
            self.memory.read(mapping.range.start.max(end.saturating_sub(MAX_CALL_SIZE))..end)?;
        let abi = isa::abi(HOST)?;
        let encoding = Encoding { endian: HOST.endian, mode: Mode::Code };
        let call = abi.last_call(&code, encoding)?;
        let target = match abi.target(call, &code, Address(end), encoding) {
            Some(Target::Code(target)) => Some(target.0),
            _ => None,
        };
        Some((end - u64::from(call.size), target))
    }
}

//! A stretch of unannounced code: the instructions that follow each other from a place where
//! control is known to arrive. Stretches are all that is taken from a process unasked, so this is
//! where code is told from the program's other memory.

use std::cell::RefCell;
use std::ops::Range;

use super::dump::StoredLoad;
use super::memory::ProcessMemory;
use super::ranges::HasRange;
use crate::capture::guest::records::MACHINE;
use crate::code::jit::Doubt;
use crate::isa::{self, Flow, MachineCode, Traced};
use crate::model::{Address, Endian, Machine};

/// A longer run of instructions becomes several stretches.
const LONGEST: u64 = 4096;
const LONGEST_INSTRUCTION: u64 = 16;
/// A constant further behind the code that reads it is left out.
pub const FURTHEST_CONSTANT: u64 = 16 << 10;

pub struct Stretch {
    pub start: u64,
    pub bytes: Vec<u8>,
    pub steps: Vec<Step>,
    /// Whether control goes on at its end.
    pub falls_through: bool,
    /// Whether it ends as code does, rather than before bytes that are none.
    pub is_whole: bool,
    /// What its instructions read, each with its address.
    pub constants: Vec<(u64, Vec<u8>)>,
    /// When it was read, and when it was last found to be there.
    pub seen: u64,
    pub verified: u64,
    /// The times of its first and last sample.
    pub sampled: Option<(u64, u64)>,
    pub certainty: Certainty,
    pub is_patched: bool,
    pub stored: Option<StoredLoad>,
}

/// One instruction.
pub struct Step {
    pub address: u64,
    /// Where it may jump or branch to. A call leaves the function, and so has none.
    pub targets: Box<[u64]>,
    /// Whether it names where it goes, as a call may too.
    is_direct: bool,
    pub samples: u32,
}

/// Whether a stretch's bytes are those that its samples ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// They replaced other code, whose samples these may be. They may not be code at all.
    Tentative,
    /// They were read after the samples.
    Likely,
    /// They were the same before and after a sample.
    Certain,
    /// Some sample does not fit them.
    Contradicted,
}

/// What speaks for bytes being code, besides their looks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    None,
    /// A sample or a jump leads there, so instructions up to the first branch may be odd ones.
    Entered,
    /// Samples have come there before and after a look.
    Running,
}

pub enum Change {
    None,
    /// Only the targets of jumps, branches and calls differ.
    Patched,
    Replaced,
    Unreadable,
}

impl HasRange for Stretch {
    fn range(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }
}

impl Stretch {
    /// The stretch at the start of `room`, if the bytes there look like code.
    pub fn read(memory: &mut ProcessMemory, room: Range<u64>, evidence: Evidence) -> Option<Self> {
        let start = room.start;
        let mapping = memory.mapping(start).filter(|it| it.is_generated)?.range;
        let end = room.end.min(mapping.end);
        let mut bytes = memory.read_start(start..end.min(start.saturating_add(LONGEST)));
        let mut traced = decode(memory, start, &bytes);
        let end_of = |it: &Traced| start + u64::from(it.instruction.offset.0 + it.instruction.size);
        let trusted = match evidence {
            Evidence::None => 0,
            Evidence::Entered => through_first(&traced, |flow| flow != Flow::Next),
            Evidence::Running => through_first(&traced, |flow| flow == Flow::Call),
        };
        let rare = (trusted..traced.len()).find(|&index| traced[index].is_rare);
        traced.truncate(rare.unwrap_or(traced.len()));
        let is_whole = traced.last().is_some_and(|last| {
            let is_longest = end_of(last) + LONGEST_INSTRUCTION > start + LONGEST;
            !last.instruction.falls_through || end_of(last) == end || is_longest
        });
        if !is_whole {
            // Behind a call that never returns there may be anything. Text is full of branches, but
            // has neither calls nor branches that go back.
            let goes_back = |it: &Traced| it.instruction.target.is_some_and(|to| to.0 < end_of(it));
            let call = traced.iter().position(|it| it.instruction.flow == Flow::Call);
            let sure = call.or_else(|| traced.iter().rposition(goes_back)).map(|index| index + 1);
            let block = || through_first(&traced, |flow| flow != Flow::Next);
            traced.truncate(sure.or((evidence == Evidence::Running).then(block))?);
        }
        let last = traced.last()?;
        bytes.truncate((end_of(last) - start) as usize);
        let constants = traced.iter().filter_map(|it| it.constant).filter_map(|(at, size)| {
            let range = at.0..at.0.checked_add(size.into())?;
            let is_near = range.start.abs_diff(start) <= FURTHEST_CONSTANT;
            let is_inside = mapping.start <= range.start && range.end <= mapping.end;
            Some((at.0, (is_near && is_inside).then(|| memory.read(range))??))
        });
        Some(Self {
            start,
            bytes,
            steps: traced.iter().map(|it| Step::of(start, it)).collect(),
            falls_through: last.instruction.falls_through,
            is_whole,
            constants: constants.collect(),
            seen: memory.time,
            verified: memory.time,
            sampled: None,
            certainty: Certainty::Likely,
            is_patched: false,
            stored: None,
        })
    }

    /// Compares it with the memory, once in a look, and takes over a patch.
    pub fn verify(&mut self, memory: &mut ProcessMemory) -> Change {
        if self.verified == memory.time {
            return Change::None;
        }
        let Some(bytes) = memory.read(self.range()) else { return Change::Unreadable };
        let is_same = bytes == self.bytes;
        if !is_same {
            let traced = decode(memory, self.start, &bytes);
            let mut steps: Vec<_> = traced.iter().map(|it| Step::of(self.start, it)).collect();
            if !self.is_patched_to(&steps, &bytes) {
                return Change::Replaced;
            }
            steps.iter_mut().zip(&self.steps).for_each(|(new, old)| new.samples = old.samples);
            (self.steps, self.bytes, self.is_patched) = (steps, bytes, true);
        }
        self.verified = memory.time;
        memory.remember(self.range());
        if is_same { Change::None } else { Change::Patched }
    }

    fn is_patched_to(&self, steps: &[Step], bytes: &[u8]) -> bool {
        let is_kept = |(index, (old, new)): (usize, (&Step, &Step))| {
            let range = (old.address - self.start) as usize..self.end_of(index);
            old.address == new.address
                && (self.bytes[range.clone()] == bytes[range] || old.is_direct && new.is_direct)
        };
        steps.len() == self.steps.len() && self.steps.iter().zip(steps).enumerate().all(is_kept)
    }

    /// Where in the bytes a step ends.
    fn end_of(&self, step: usize) -> usize {
        self.steps.get(step + 1).map_or(self.bytes.len(), |it| (it.address - self.start) as usize)
    }

    pub fn step_at(&self, address: u64) -> Option<usize> {
        self.steps.binary_search_by_key(&address, |step| step.address).ok()
    }

    pub fn count_sample(&mut self, address: u64, time: u64) {
        let (first, last) = self.sampled.unwrap_or((time, time));
        self.sampled = Some((first.min(time), last.max(time)));
        match self.step_at(address) {
            Some(step) => self.steps[step].samples = self.steps[step].samples.saturating_add(1),
            None => self.certainty = Certainty::Contradicted,
        }
        if (self.seen..self.verified).contains(&time) {
            self.certainty = self.certainty.max(Certainty::Certain);
        }
    }

    /// The time of its first sample, unless its samples may be another's.
    pub fn since(&self) -> Option<u64> {
        self.sampled.filter(|_| self.certainty != Certainty::Tentative).map(|(first, _)| first)
    }

    /// Where control may go from it.
    pub fn successors(&self) -> impl Iterator<Item = (u64, Evidence)> {
        let evidence = if self.is_whole { Evidence::Entered } else { Evidence::None };
        let targets =
            self.steps.iter().flat_map(|step| &step.targets).map(move |&to| (to, evidence));
        self.falls_through.then_some((self.range().end, Evidence::None)).into_iter().chain(targets)
    }

    /// Keeps the instructions before `address`, if there are any.
    pub fn cut_at(mut self, address: u64) -> Option<Self> {
        let ends_before = |&step: &usize| self.start + self.end_of(step) as u64 <= address;
        let last = (0..self.steps.len()).rev().find(ends_before)?;
        self.bytes.truncate(self.end_of(last));
        self.steps.truncate(last + 1);
        self.sampled = self.sampled.filter(|_| self.steps.iter().any(|step| step.samples > 0));
        Some(Self { falls_through: false, ..self })
    }
}

/// The label for a function that is made of `stretches`.
pub fn doubt<'a>(stretches: impl Iterator<Item = &'a Stretch> + Clone) -> Option<Doubt> {
    let certainty = stretches.clone().map(|it| it.certainty).max();
    let is_patched = stretches.into_iter().any(|it| it.is_patched);
    match certainty {
        Some(Certainty::Certain) => is_patched.then_some(Doubt::Patched),
        _ => Some(Doubt::Late),
    }
}

impl Step {
    fn of(start: u64, Traced { instruction, cases, .. }: &Traced) -> Self {
        let target = instruction.target.filter(|_| instruction.flow != Flow::Call);
        Self {
            address: start + u64::from(instruction.offset.0),
            targets: target.iter().chain(cases).map(|target| target.0).collect(),
            is_direct: instruction.target.is_some(),
            samples: 0,
        }
    }
}

/// How many instructions there are up to and with the first of a kind.
fn through_first(traced: &[Traced], is_of_kind: impl Fn(Flow) -> bool) -> usize {
    traced.iter().position(|it| is_of_kind(it.instruction.flow)).map_or(traced.len(), |it| it + 1)
}

fn decode(memory: &mut ProcessMemory, address: u64, bytes: &[u8]) -> Vec<Traced> {
    let endian = if cfg!(target_endian = "big") { Endian::Big } else { Endian::Little };
    let memory = RefCell::new(memory);
    isa::straight_run(&MachineCode {
        machine: Machine { number: MACHINE, endian },
        address: Address(address),
        bytes,
        modes: &[],
        executed: &[],
        read: &|at, size| memory.borrow_mut().read(at.0..at.0.checked_add(size as u64)?),
    })
}

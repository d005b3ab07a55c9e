//! A stretch of unannounced code: the instructions from an address where control is known to
//! arrive, up to the first that does not fall through. Nothing but stretches is taken from memory
//! that no JIT has announced, so this file decides what is code and what is the program's data.

use std::cell::RefCell;
use std::ops::Range;

use super::dump::StoredLoad;
use super::memory::ProcessMemory;
use super::ranges::HasRange;
use crate::capture::guest::records::MACHINE;
use crate::code::jit::Doubt;
use crate::isa::{self, Flow, MachineCode, Traced};
use crate::model::{Address, Endian, Machine};

/// The machine that jittui and the recorded process run on.
pub const HOST: Machine = Machine {
    number: MACHINE,
    endian: if cfg!(target_endian = "big") { Endian::Big } else { Endian::Little },
};

/// A longer run of instructions becomes several stretches.
const MAX_STRETCH_SIZE: u64 = 4096;
const MAX_INSTRUCTION_SIZE: u64 = 16;
/// A constant that is further than this from the code that reads it is left out.
pub const MAX_CONSTANT_DISTANCE: u64 = 16 << 10;

pub struct Stretch {
    pub start: u64,
    pub bytes: Vec<u8>,
    pub instructions: Vec<Instruction>,
    /// Whether control goes on at its end.
    pub falls_through: bool,
    /// Whether the stretch ends as code does. Otherwise it was cut before bytes that are not code.
    pub is_whole: bool,
    /// What its instructions read, each with its address.
    pub constants: Vec<(u64, Vec<u8>)>,
    /// When the bytes were read.
    pub seen: u64,
    /// When the bytes were last found to be unchanged.
    pub verified: u64,
    /// The times of the first and the last sample that was in it, or in a function that it called.
    pub sampled: Option<(u64, u64)>,
    pub certainty: Certainty,
    pub is_patched: bool,
    pub stored: Option<StoredLoad>,
}

/// One instruction.
pub struct Instruction {
    pub address: u64,
    /// Where the instruction may jump or branch to. This is empty for a call.
    pub targets: Box<[u64]>,
    /// The target that a direct jump, branch or call names.
    direct_target: Option<u64>,
    is_call: bool,
    pub samples: u32,
}

/// Whether a stretch's bytes are those that its samples ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The bytes have replaced other code, to which the samples may belong. They may be data.
    Tentative,
    /// The bytes were read after the samples.
    Likely,
    /// The bytes were the same before and after a sample.
    Certain,
    /// Some sample is not at the start of an instruction.
    Contradicted,
}

/// What shows that bytes are code, other than that they decode to usual instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    None,
    /// A sample or a jump leads there, so instructions up to the first branch may be rare ones.
    Entered,
    /// The address was sampled in two different polls.
    Running,
}

pub enum Change {
    /// The bytes are the same, or can no longer be read.
    None,
    /// Only the targets of jumps, branches and calls differ.
    Patched(Patch),
    Replaced,
}

pub struct Patch {
    bytes: Vec<u8>,
    instructions: Vec<Instruction>,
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
        let mut bytes = memory.read_start(start..end.min(start.saturating_add(MAX_STRETCH_SIZE)));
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
            let is_longest = end_of(last) + MAX_INSTRUCTION_SIZE > start + MAX_STRETCH_SIZE;
            !last.instruction.falls_through || end_of(last) == end || is_longest
        });
        if !is_whole {
            // Anything may follow a call that never returns, so the stretch ends at the first call.
            // Without one, it ends at the last backward branch: text decodes to many branches, but
            // to none that goes back.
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
            let is_near = range.start.abs_diff(start) <= MAX_CONSTANT_DISTANCE;
            let is_inside = mapping.start <= range.start && range.end <= mapping.end;
            Some((at.0, (is_near && is_inside).then(|| memory.read(range))??))
        });
        Some(Self {
            start,
            bytes,
            instructions: traced.iter().map(|it| Instruction::of(start, it)).collect(),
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

    /// Whether the memory has other bytes by now. It is read at most once in a poll.
    pub fn has_changed(&mut self, memory: &mut ProcessMemory) -> bool {
        self.verified != memory.time && !matches!(self.compare(memory), Change::None)
    }

    /// Compares the stretch with the memory, and notes the time if it is still the same.
    pub fn compare(&mut self, memory: &mut ProcessMemory) -> Change {
        let Some(bytes) = memory.read(self.range()) else { return Change::None };
        if bytes == self.bytes {
            self.verified = memory.time;
            memory.remember(self.range());
            return Change::None;
        }
        let traced = decode(memory, self.start, &bytes);
        let instructions = Vec::from_iter(traced.iter().map(|it| Instruction::of(self.start, it)));
        if self.is_patched_to(&instructions, &bytes) {
            Change::Patched(Patch { bytes, instructions })
        } else {
            Change::Replaced
        }
    }

    pub fn apply(&mut self, mut patch: Patch, memory: &mut ProcessMemory) {
        for (new, old) in patch.instructions.iter_mut().zip(&self.instructions) {
            new.samples = old.samples;
        }
        self.instructions = patch.instructions;
        self.bytes = patch.bytes;
        self.is_patched = true;
        self.verified = memory.time;
        memory.remember(self.range());
    }

    /// Reads the constants again, and returns whether any has changed.
    pub fn update_constants(&mut self, memory: &mut ProcessMemory) -> bool {
        let mut has_changed = false;
        for (address, old) in &mut self.constants {
            if let Some(new) = memory.read(*address..*address + old.len() as u64) {
                has_changed |= std::mem::replace(old, new) != *old;
            }
        }
        self.is_patched |= has_changed;
        has_changed
    }

    fn is_patched_to(&self, instructions: &[Instruction], bytes: &[u8]) -> bool {
        let is_kept = |(index, (old, new)): (usize, (&Instruction, &Instruction))| {
            let range = (old.address - self.start) as usize..self.end_of(index);
            old.address == new.address
                && (self.bytes[range.clone()] == bytes[range]
                    || old.direct_target.and(new.direct_target).is_some())
        };
        instructions.len() == self.instructions.len()
            && self.instructions.iter().zip(instructions).enumerate().all(is_kept)
    }

    /// The offset in `bytes` at which an instruction ends.
    fn end_of(&self, instruction: usize) -> usize {
        self.instructions
            .get(instruction + 1)
            .map_or(self.bytes.len(), |it| (it.address - self.start) as usize)
    }

    pub fn instruction_at(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    pub fn count_sample(&mut self, address: u64, time: u64) {
        match self.instruction_at(address).map(|index| &mut self.instructions[index]) {
            Some(instruction) => instruction.samples = instruction.samples.saturating_add(1),
            None => self.certainty = Certainty::Contradicted,
        }
        self.note_running(time);
    }

    /// Notes that a call chain at `time` has `return_address`, if a call of this stretch ends there.
    pub fn count_call(&mut self, return_address: u64, time: u64) {
        let is_the_call = |index: usize| {
            self.instructions[index].is_call
                && self.start + self.end_of(index) as u64 == return_address
        };
        let after = self.instructions.partition_point(|it| it.address < return_address);
        if after.checked_sub(1).is_some_and(is_the_call) {
            self.note_running(time);
        }
    }

    fn note_running(&mut self, time: u64) {
        let (first, last) = self.sampled.unwrap_or((time, time));
        self.sampled = Some((first.min(time), last.max(time)));
        if (self.seen..self.verified).contains(&time) {
            self.certainty = self.certainty.max(Certainty::Certain);
        }
    }

    /// The time of its first sample, unless its samples may belong to earlier code.
    pub fn since(&self) -> Option<u64> {
        if self.certainty == Certainty::Tentative { None } else { Some(self.sampled?.0) }
    }

    /// Puts as much as fits of the constants and the instructions into `code`, which lies at `start`.
    pub fn write_to(&self, code: &mut [u8], start: u64) {
        let constants = self.constants.iter().map(|(address, bytes)| (*address, bytes));
        for (address, bytes) in constants.chain([(self.start, &self.bytes)]) {
            let to = code.iter_mut().skip(address.saturating_sub(start) as usize);
            let from = bytes.iter().skip(start.saturating_sub(address) as usize);
            to.zip(from).for_each(|(to, from)| *to = *from);
        }
    }

    /// The targets of its direct calls.
    pub fn callees(&self) -> impl Iterator<Item = u64> {
        self.instructions.iter().filter(|it| it.is_call).filter_map(|it| it.direct_target)
    }

    /// Where control may go from the stretch, within its function.
    pub fn successors(&self) -> impl Iterator<Item = (u64, Evidence)> {
        let evidence = if self.is_whole { Evidence::Entered } else { Evidence::None };
        let targets = self
            .instructions
            .iter()
            .flat_map(|instruction| &instruction.targets)
            .map(move |&to| (to, evidence));
        self.falls_through.then_some((self.range().end, Evidence::None)).into_iter().chain(targets)
    }

    /// Keeps the instructions before `address`, if there are any.
    pub fn cut_at(mut self, address: u64) -> Option<Self> {
        let ends_before =
            |&instruction: &usize| self.start + self.end_of(instruction) as u64 <= address;
        let last = (0..self.instructions.len()).rev().find(ends_before)?;
        self.bytes.truncate(self.end_of(last));
        self.instructions.truncate(last + 1);
        if self.instructions.iter().all(|instruction| instruction.samples == 0) {
            self.sampled = None;
        }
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

impl Instruction {
    fn of(start: u64, Traced { instruction, cases, .. }: &Traced) -> Self {
        let is_call = instruction.flow == Flow::Call;
        let target = if is_call { None } else { instruction.target };
        Self {
            address: start + u64::from(instruction.offset.0),
            targets: target.iter().chain(cases).map(|target| target.0).collect(),
            direct_target: instruction.target.map(|target| target.0),
            is_call,
            samples: 0,
        }
    }
}

/// The number of instructions up to and including the first of a kind.
fn through_first(traced: &[Traced], is_of_kind: impl Fn(Flow) -> bool) -> usize {
    traced.iter().position(|it| is_of_kind(it.instruction.flow)).map_or(traced.len(), |it| it + 1)
}

fn decode(memory: &mut ProcessMemory, address: u64, bytes: &[u8]) -> Vec<Traced> {
    let memory = RefCell::new(memory);
    isa::straight_run(&MachineCode {
        machine: HOST,
        address: Address(address),
        bytes,
        modes: &[],
        executed: &[],
        read: &|at, size| memory.borrow_mut().read(at.0..at.0.checked_add(size as u64)?),
    })
}

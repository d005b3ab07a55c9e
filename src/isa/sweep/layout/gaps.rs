//! Judges the bytes that no known path leads to: landing pads, switch cases and an interpreter's
//! handlers are code, while pools, tables and headers are not.

use super::{Claim, Layout, Trust};
use crate::isa::Flow;
use crate::isa::decoder::Look;
use crate::isa::sweep::candidates::{Candidate, CandidateId};

/// A run right behind code may have one rare instruction in this many.
const RARITY: usize = 5;
/// Within so many instructions, a run that began out of step has mostly fallen into step.
const OPENING: usize = 4;
/// JITs start blocks at multiples of this, in bytes.
const BLOCK_ALIGNMENT: u64 = 16;
/// A function's entry is judged by so many instructions.
const ENTRY_LENGTH: usize = 8;

/// What lies before a gap's byte.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Behind {
    Code,
    /// Code or data of known size, and since then at most zeros.
    Boundary,
    Unknown,
}

/// Instructions in a row, up to a call, a jump, a return, a trap or known code.
#[derive(Default)]
pub struct Run {
    length: usize,
    rare: usize,
    /// How many instructions there are up to and with the last rare one.
    through_last_rare: usize,
    odd_opening: bool,
    /// Whether it ends by falling or jumping into known code.
    rejoins: bool,
}

impl Run {
    fn add(&mut self, look: Look) {
        self.length += 1;
        if look == Look::Rare {
            self.rare += 1;
            self.through_last_rare = self.length;
        }
        self.odd_opening |= self.length <= OPENING && matches!(look, Look::Rare | Look::Unusual);
    }
}

impl Layout<'_> {
    /// Whether the function starts with a header, as HotSpot's interpreter does: odd instructions
    /// that soon come to something impossible.
    pub(super) fn opens_with_data(&mut self) -> bool {
        let (mut offset, mut odd) = (0, false);
        for _ in 0..ENTRY_LENGTH {
            if self.mapped || offset == self.size() || self.byte(offset).entered {
                break;
            }
            match self.decode(offset).map(|id| &self.candidates[id]) {
                None | Some(Candidate { look: Look::Nonsense, .. }) => return odd || offset == 0,
                Some(Candidate { instruction, .. }) if !instruction.falls_through => break,
                Some(Candidate { instruction, look, .. }) => {
                    odd |= matches!(look, Look::Rare | Look::Unusual);
                    offset += instruction.size;
                }
            }
        }
        false
    }

    /// The run from `start`, unless it meets something that cannot be code.
    pub(super) fn run(&mut self, start: u32) -> Option<Run> {
        let mut run = Run::default();
        let mut offset = start;
        while offset < self.size() && !self.byte(offset).doomed {
            if self.byte(offset).claim == Claim::Start || self.byte(offset).entered {
                return Some(Run { rejoins: true, ..run });
            }
            let Some(id) = self.acceptable(offset) else { break };
            let Candidate { instruction, look, .. } = &self.candidates[id];
            run.add(*look);
            if instruction.flow == Flow::Call || !instruction.falls_through {
                let target = instruction.target.and_then(|target| self.within(target));
                run.rejoins = target.is_some_and(|target| self.byte(target).claim == Claim::Start);
                return Some(run);
            }
            offset += instruction.size;
        }
        // Code may run on into the next function, or be cut off.
        if offset == self.size() && run.rare == 0 && !run.odd_opening && self.follows_code(start) {
            return Some(run);
        }
        self.doom(start, run.length);
        None
    }

    fn acceptable(&mut self, offset: u32) -> Option<CandidateId> {
        let id = self.fitting(offset)?;
        (self.candidates[id].look != Look::Nonsense && self.agrees(offset, id)).then_some(id)
    }

    /// Gives up the first instructions of a run, from each of which it would be walked again.
    fn doom(&mut self, mut offset: u32, length: usize) {
        for _ in 0..length {
            self.byte_mut(offset).doomed = true;
            offset = self.after(offset);
        }
    }

    fn after(&mut self, offset: u32) -> u32 {
        offset + self.decode(offset).map_or(1, |id| self.candidates[id].instruction.size)
    }

    fn follows_code(&self, offset: u32) -> bool {
        offset > 0 && matches!(self.byte(offset - 1).claim, Claim::Start | Claim::Inside)
    }

    pub(super) fn fill_gaps(&mut self) {
        let mut behind = Behind::Unknown;
        for offset in 0..self.size() {
            if self.byte(offset).claim == Claim::Free && self.can_enter(offset) {
                self.try_gap(offset, behind);
            }
            behind = match self.byte(offset).claim {
                Claim::Start | Claim::Inside => Behind::Code,
                Claim::Data => Behind::Boundary,
                Claim::Free if behind != Behind::Unknown && self.is_filler(offset) => {
                    Behind::Boundary
                }
                Claim::Free => Behind::Unknown,
            };
        }
    }

    /// Whether the byte is a zero, or fills up to where an instruction can start.
    fn is_filler(&self, offset: u32) -> bool {
        let alignment = self.alignment(offset);
        let unit = offset - offset % alignment;
        let mut bytes = self.code.bytes[unit as usize..].iter().take(alignment as usize);
        self.byte(unit).claim != Claim::Free || bytes.all(|&byte| byte == 0)
    }

    fn try_gap(&mut self, offset: u32, behind: Behind) {
        let Some(id) = self.fitting(offset).filter(|&id| self.agrees(offset, id)) else {
            return;
        };
        if self.candidates[id].look == Look::Padding && behind == Behind::Code {
            self.claim(offset, id);
        } else if self.mapped
            || self.reads_like_code(offset, behind) && !self.spans_better_start(offset, behind)
        {
            self.trace(offset, Trust::Guessed);
        }
    }

    fn reads_like_code(&mut self, offset: u32, behind: Behind) -> bool {
        if behind == Behind::Code && self.byte(offset).listed {
            return self.run(offset).is_some();
        }
        if behind != Behind::Code
            && !self.opens_soundly(offset, self.evidence_needed(offset, behind))
        {
            return false;
        }
        let Some(run) = self.run(offset) else { return false };
        if run.rare > if behind == Behind::Code { run.length / RARITY } else { 0 } {
            self.doom(offset, run.through_last_rare);
            return false;
        }
        behind != Behind::Code || run.rejoins || run.length > OPENING || !run.odd_opening
    }

    /// How many usual instructions in a row rule out chance, for code that begins amid data.
    fn evidence_needed(&self, offset: u32, behind: Behind) -> usize {
        let aligned =
            self.code.address.0.wrapping_add(offset.into()).is_multiple_of(BLOCK_ALIGNMENT);
        // Chance runs are much more common where instructions may start at any byte.
        match (self.alignment(offset) == 1, behind) {
            // Its address is taken, as a return address's is.
            _ if self.data.contains_key(&offset) => 2,
            (false, Behind::Unknown) => 3,
            (false, _) => 2,
            (true, Behind::Unknown) if !aligned => 6,
            (true, _) => OPENING,
        }
    }

    /// Whether so many usual instructions come first, through jumps and past calls.
    fn opens_soundly(&mut self, mut offset: u32, count: usize) -> bool {
        for passed in 0..count {
            if offset == self.size() {
                return false;
            }
            if self.byte(offset).claim == Claim::Start {
                return passed >= 2;
            }
            let Some(id) = self.acceptable(offset) else { return false };
            let Candidate { instruction, look, .. } = &self.candidates[id];
            if matches!(look, Look::Unusual | Look::Rare) {
                return false;
            }
            let target = instruction.target.and_then(|target| self.within(target));
            offset = target
                .filter(|_| instruction.flow == Flow::Jump)
                .unwrap_or(offset + instruction.size);
        }
        true
    }

    /// Whether the first instruction after unknown data swallows the start of an aligned block.
    fn spans_better_start(&mut self, offset: u32, behind: Behind) -> bool {
        let distance =
            self.code.address.0.wrapping_add(offset.into()).wrapping_neg() % BLOCK_ALIGNMENT;
        let aligned = offset + distance as u32;
        behind == Behind::Unknown
            && (offset + 1..self.after(offset)).contains(&aligned)
            && self.can_enter(aligned)
            && self.reads_like_code(aligned, Behind::Boundary)
    }
}

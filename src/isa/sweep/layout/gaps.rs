//! Decides about the gaps: the bytes that no known path leads to. Landing pads, switch cases and an
//! interpreter's handlers are code, while constant pools, tables and headers are data.

use super::{ByteKind, Layout, Trust};
use crate::isa::Flow;
use crate::isa::decoder::Rarity;
use crate::isa::sweep::candidates::{Candidate, CandidateId};

/// A run that directly follows code may have one rare instruction in this many.
const RUN_PER_RARE: usize = 5;
/// Decoding that starts in the middle of an instruction usually finds the true boundaries within
/// this many instructions.
const OPENING: usize = 4;
/// JITs start blocks at multiples of this, in bytes.
const BLOCK_ALIGNMENT: u64 = 16;
/// This many instructions are examined to decide whether a function starts with data.
const ENTRY_LENGTH: usize = 8;

/// What comes before a byte of a gap.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Preceding {
    Code,
    /// Code or data of known size, followed by nothing but zeros.
    Boundary,
    Unknown,
}

/// Consecutive instructions, up to a call, a jump, a return, a trap or known code.
#[derive(Default)]
pub struct Run {
    length: usize,
    rare: usize,
    /// The number of instructions up to and including the last rare one.
    through_last_rare: usize,
    /// Whether one of the first instructions is unusual or rare.
    odd_opening: bool,
    /// Whether the run ends by falling through or jumping into known code.
    rejoins: bool,
}

impl Run {
    fn add(&mut self, rarity: Rarity) {
        self.length += 1;
        if rarity == Rarity::Rare {
            self.rare += 1;
            self.through_last_rare = self.length;
        }
        self.odd_opening |=
            self.length <= OPENING && matches!(rarity, Rarity::Rare | Rarity::Unusual);
    }
}

impl Layout<'_> {
    /// Whether the function starts with a header, as HotSpot's interpreter does. A header decodes
    /// to odd instructions that soon reach an impossible one.
    pub(super) fn opens_with_data(&mut self) -> bool {
        let mut offset = 0;
        let mut odd = false;
        for _ in 0..ENTRY_LENGTH {
            if self.mapped || offset == self.size() || self.byte(offset).entered {
                break;
            }
            match self.decode(offset).map(|id| &self.candidates[id]) {
                None | Some(Candidate { rarity: Rarity::Never, .. }) => return odd || offset == 0,
                Some(Candidate { instruction, .. }) if !instruction.falls_through => break,
                Some(Candidate { instruction, rarity, .. }) => {
                    odd |= matches!(rarity, Rarity::Rare | Rarity::Unusual);
                    offset += instruction.size;
                }
            }
        }
        false
    }

    /// Decodes the run from `start`. Returns `None` if it reaches something that cannot be code.
    pub(super) fn run(&mut self, start: u32) -> Option<Run> {
        let mut run = Run::default();
        let mut offset = start;
        while offset < self.size() && !self.byte(offset).dead_end {
            if self.byte(offset).kind == ByteKind::Start || self.byte(offset).entered {
                return Some(Run { rejoins: true, ..run });
            }
            let Some(id) = self.acceptable(offset) else { break };
            let Candidate { instruction, rarity, .. } = &self.candidates[id];
            run.add(*rarity);
            if instruction.flow == Flow::Call || !instruction.falls_through {
                let target = instruction.target.and_then(|target| self.within(target));
                run.rejoins =
                    target.is_some_and(|target| self.byte(target).kind == ByteKind::Start);
                return Some(run);
            }
            offset += instruction.size;
        }
        // Code may run on into the next function, or be cut off.
        if offset == self.size() && run.rare == 0 && !run.odd_opening && self.follows_code(start) {
            return Some(run);
        }
        self.mark_dead_end(start, run.length);
        None
    }

    fn acceptable(&mut self, offset: u32) -> Option<CandidateId> {
        let id = self.fitting(offset)?;
        (self.candidates[id].rarity != Rarity::Never && self.agrees(offset, id)).then_some(id)
    }

    /// Marks the first `length` instructions of a failed run, so that it is not walked again from
    /// each of them.
    fn mark_dead_end(&mut self, mut offset: u32, length: usize) {
        for _ in 0..length {
            self.byte_mut(offset).dead_end = true;
            offset = self.after(offset);
        }
    }

    fn after(&mut self, offset: u32) -> u32 {
        offset + self.decode(offset).map_or(1, |id| self.candidates[id].instruction.size)
    }

    fn follows_code(&self, offset: u32) -> bool {
        offset > 0 && matches!(self.byte(offset - 1).kind, ByteKind::Start | ByteKind::Inside)
    }

    pub(super) fn fill_gaps(&mut self) {
        let mut preceding = Preceding::Unknown;
        for offset in 0..self.size() {
            if self.byte(offset).kind == ByteKind::Free && self.can_enter(offset) {
                self.try_gap(offset, preceding);
            }
            preceding = match self.byte(offset).kind {
                ByteKind::Start | ByteKind::Inside => Preceding::Code,
                ByteKind::Data => Preceding::Boundary,
                ByteKind::Free if preceding != Preceding::Unknown && self.is_filler(offset) => {
                    Preceding::Boundary
                }
                ByteKind::Free => Preceding::Unknown,
            };
        }
    }

    /// Whether the byte is a zero, or is padding up to the next offset at which an instruction can
    /// start.
    fn is_filler(&self, offset: u32) -> bool {
        let alignment = self.alignment(offset);
        let unit = offset - offset % alignment;
        let mut bytes = self.code.bytes[unit as usize..].iter().take(alignment as usize);
        self.byte(unit).kind != ByteKind::Free || bytes.all(|&byte| byte == 0)
    }

    fn try_gap(&mut self, offset: u32, preceding: Preceding) {
        let Some(id) = self.fitting(offset).filter(|&id| self.agrees(offset, id)) else {
            return;
        };
        if self.candidates[id].rarity == Rarity::Padding && preceding == Preceding::Code {
            self.claim(offset, id);
        } else if self.mapped
            || self.reads_like_code(offset, preceding)
                && !self.spans_better_start(offset, preceding)
        {
            self.trace(offset, Trust::Guessed);
        }
    }

    fn reads_like_code(&mut self, offset: u32, preceding: Preceding) -> bool {
        if preceding == Preceding::Code && self.byte(offset).listed {
            return self.run(offset).is_some();
        }
        if preceding != Preceding::Code
            && !self.opens_soundly(offset, self.evidence_needed(offset, preceding))
        {
            return false;
        }
        let Some(run) = self.run(offset) else { return false };
        if run.rare > if preceding == Preceding::Code { run.length / RUN_PER_RARE } else { 0 } {
            self.mark_dead_end(offset, run.through_last_rare);
            return false;
        }
        preceding != Preceding::Code || run.rejoins || run.length > OPENING || !run.odd_opening
    }

    /// How many usual instructions in a row are needed to accept code that starts among data.
    fn evidence_needed(&self, offset: u32, preceding: Preceding) -> usize {
        let aligned =
            self.code.address.0.wrapping_add(offset.into()).is_multiple_of(BLOCK_ALIGNMENT);
        // Data decodes to valid runs much more often where instructions may start at any byte.
        match (self.alignment(offset) == 1, preceding) {
            // Some instruction takes this address, as it would take a return address.
            _ if self.data.contains_key(&offset) => 2,
            (false, Preceding::Unknown) => 3,
            (false, _) => 2,
            (true, Preceding::Unknown) if !aligned => 6,
            (true, _) => OPENING,
        }
    }

    /// Whether the first `count` instructions are all usual. It follows jumps and steps over calls.
    fn opens_soundly(&mut self, mut offset: u32, count: usize) -> bool {
        for passed in 0..count {
            if offset == self.size() {
                return false;
            }
            if self.byte(offset).kind == ByteKind::Start {
                return passed >= 2;
            }
            let Some(id) = self.acceptable(offset) else { return false };
            let Candidate { instruction, rarity, .. } = &self.candidates[id];
            if matches!(rarity, Rarity::Unusual | Rarity::Rare) {
                return false;
            }
            let target = instruction.target.and_then(|target| self.within(target));
            offset = match target {
                Some(target) if instruction.flow == Flow::Jump => target,
                _ => offset + instruction.size,
            };
        }
        true
    }

    /// Whether the first instruction after unknown data overlaps an aligned offset at which
    /// plausible code starts.
    fn spans_better_start(&mut self, offset: u32, preceding: Preceding) -> bool {
        let distance =
            self.code.address.0.wrapping_add(offset.into()).wrapping_neg() % BLOCK_ALIGNMENT;
        let aligned = offset + distance as u32;
        preceding == Preceding::Unknown
            && (offset + 1..self.after(offset)).contains(&aligned)
            && self.can_enter(aligned)
            && self.reads_like_code(aligned, Preceding::Boundary)
    }
}

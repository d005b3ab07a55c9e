//! Decides which bytes of a function are code.
//!
//! Control is traced from the entry and from every executed offset, and what those instructions
//! read inside the function is data. Each gap that is left is code if it reads like a run of
//! code with a proper end. No offset is decoded twice, so the cost is linear.

mod gaps;
mod trace;

use super::candidates::{CandidateId, Candidates};
use super::data::{self, Datum};
use super::table::Table;
use super::values::Values;
use crate::isa::decoder::{Convention, Decoded, Decoder, Encoding, Look};
use crate::isa::{MachineCode, Mode};
use crate::model::{Address, Offset};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// So many unused zero bytes are one row.
const FEWEST_ZEROS: u32 = 16;

/// What each row is, in order.
pub fn choose(code: &MachineCode, decoder: &mut dyn Decoder) -> (Candidates, Vec<CandidateId>) {
    let mut layout = Layout::new(code, decoder);
    if layout.bytes.first().is_some_and(|byte| byte.claim == Claim::Free)
        && !layout.opens_with_data()
    {
        layout.trace(0, Trust::Certain);
    }
    for offset in code.executed.iter().filter(|offset| (offset.0 as usize) < code.bytes.len()) {
        layout.trace(offset.0, Trust::Certain);
    }
    layout.fill_gaps();
    layout.into_rows()
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Claim {
    #[default]
    Free,
    Start,
    Inside,
    Data,
}

#[derive(Clone, Copy, Default)]
enum Slot {
    #[default]
    Untried,
    Invalid,
    Decoded(CandidateId),
}

#[derive(Clone, Copy, Default)]
struct Byte {
    claim: Claim,
    /// Control is known to arrive here, so no instruction may span it.
    entered: bool,
    /// A table that may have ended before that entry leads here.
    listed: bool,
    /// The run from here is known to come to a bad end.
    doomed: bool,
    slot: Slot,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    /// Reached from the entry or a sample. It overrules whatever else claims its bytes.
    Certain,
    /// Reached from a gap. It gives way.
    Guessed,
}

struct Layout<'a> {
    code: &'a MachineCode<'a>,
    decoder: &'a mut dyn Decoder,
    convention: Convention,
    /// Whether the file marks its data, so that everything else is code.
    mapped: bool,
    bytes: Vec<Byte>,
    candidates: Candidates,
    encodings: FxHashMap<Encoding, Slot>,
    data: BTreeMap<u32, Datum>,
    tables: FxHashSet<Table>,
    /// Taken lowest first, so that a literal's load is met before the literal.
    pending: BTreeMap<u32, Values>,
}

impl<'a> Layout<'a> {
    fn new(code: &'a MachineCode, decoder: &'a mut dyn Decoder) -> Self {
        let mut layout = Self {
            code,
            convention: decoder.convention(),
            decoder,
            mapped: code.modes.iter().any(|(_, mode)| *mode == Mode::Data),
            bytes: vec![Byte::default(); code.bytes.len()],
            candidates: Candidates::default(),
            encodings: FxHashMap::default(),
            data: BTreeMap::new(),
            tables: FxHashSet::default(),
            pending: BTreeMap::new(),
        };
        if layout.mapped {
            for offset in 0..layout.size() {
                if code.mode_at(Offset(offset)) == Mode::Data {
                    layout.byte_mut(offset).claim = Claim::Data;
                }
            }
        }
        for offset in code.executed {
            if let Some(byte) = layout.bytes.get_mut(offset.0 as usize) {
                byte.entered = true;
            }
        }
        layout
    }

    fn size(&self) -> u32 {
        self.bytes.len() as u32
    }

    fn byte(&self, offset: u32) -> Byte {
        self.bytes[offset as usize]
    }

    fn byte_mut(&mut self, offset: u32) -> &mut Byte {
        &mut self.bytes[offset as usize]
    }

    fn within(&self, address: Address) -> Option<u32> {
        address.within(self.code.address, self.size()).map(|offset| offset.0)
    }

    fn alignment(&self, offset: u32) -> u32 {
        self.decoder.alignment(self.code.mode_at(Offset(offset)))
    }

    /// The instruction that would start at `offset`.
    fn decode(&mut self, offset: u32) -> Option<CandidateId> {
        if let Slot::Untried = self.byte(offset).slot {
            let (code, at) = (self.code, Offset(offset));
            let encoding = self.decoder.encoding(code, at);
            if let Some(&known) = encoding.and_then(|encoding| self.encodings.get(&encoding)) {
                self.byte_mut(offset).slot = known;
            } else {
                let decoded = self.decoder.decode(code, at, code.mode_at(at));
                self.store(offset, decoded);
                self.encodings.extend(encoding.zip(Some(self.byte(offset).slot)));
            }
        }
        match self.byte(offset).slot {
            Slot::Decoded(id) => Some(id),
            _ => None,
        }
    }

    fn store(&mut self, offset: u32, decoded: Option<Decoded>) {
        let id = decoded.map(|decoded| self.candidates.add(decoded));
        self.byte_mut(offset).slot = id.map_or(Slot::Invalid, Slot::Decoded);
    }

    fn prefixes(&self, start: u32, end: u32) -> Option<Decoded> {
        self.decoder.prefixes(&self.code.bytes[start as usize..end as usize])
    }

    /// Like `decode`, but an instruction may not span the start of another. If only its
    /// prefixes come before that start, they are the instruction.
    fn fitting(&mut self, offset: u32) -> Option<CandidateId> {
        let id = self.decode(offset)?;
        let end = offset + self.candidates[id].instruction.size;
        let starts = |byte: Byte| byte.entered || byte.claim == Claim::Start;
        match (offset + 1..end).find(|&inner| starts(self.byte(inner))) {
            None => Some(id),
            Some(cut) => {
                self.store(offset, Some(self.prefixes(offset, cut)?));
                self.decode(offset)
            }
        }
    }

    /// The start of the instruction whose inside `offset` is.
    fn start_of(&self, offset: u32) -> u32 {
        (0..offset).rfind(|&start| self.byte(start).claim != Claim::Inside).unwrap_or(0)
    }

    /// Whether an instruction can start at `offset` without overruling anything.
    fn can_enter(&self, offset: u32) -> bool {
        match self.byte(offset).claim {
            Claim::Start => true,
            Claim::Free => offset.is_multiple_of(self.alignment(offset)),
            Claim::Inside => self.prefixes(self.start_of(offset), offset).is_some(),
            Claim::Data => false,
        }
    }

    /// Whether the instruction keeps clear of data, and its target of other rows.
    fn agrees(&mut self, offset: u32, id: CandidateId) -> bool {
        let instruction = &self.candidates[id].instruction;
        let extent = offset..offset + instruction.size;
        let target = instruction.target.and_then(|target| self.within(target));
        // V8 loads a 64-bit constant from the end of another instruction that has it.
        let last_word = extent.end.checked_sub(8).filter(|&start| start > offset);
        let shared = last_word.filter(|start| self.data.get(start).is_some_and(|it| it.size == 8));
        (offset..shared.unwrap_or(extent.end)).all(|inner| self.byte(inner).claim != Claim::Data)
            && target.is_none_or(|target| {
                (target == offset || !extent.contains(&target))
                    && self.can_enter(target)
                    && (self.byte(target).entered || self.is_sensible(target))
            })
    }

    fn is_sensible(&mut self, offset: u32) -> bool {
        self.decode(offset).is_some_and(|id| self.candidates[id].look != Look::Nonsense)
    }

    fn into_rows(mut self) -> (Candidates, Vec<CandidateId>) {
        let mut rows = Vec::new();
        let mut offset = 0;
        // Where the wide datum ends that the last row began.
        let mut datum_end: u32 = 0;
        while offset < self.size() {
            let id = match (self.byte(offset).claim, self.byte(offset).slot) {
                (Claim::Start, Slot::Decoded(id)) => id,
                _ if datum_end <= offset
                    && let size @ FEWEST_ZEROS.. = self.zeros(offset) =>
                {
                    self.candidates.add(data::zeros(size))
                }
                _ => {
                    let rest = Datum { size: datum_end.saturating_sub(offset), target: None };
                    let datum = self.data.get(&offset).copied().unwrap_or(rest);
                    datum_end = offset.saturating_add(datum.size);
                    self.candidates.add(data::row(self.code, offset, self.room(offset), datum))
                }
            };
            offset += self.candidates[id].instruction.size;
            rows.push(id);
        }
        (self.candidates, rows)
    }

    /// Whether the byte may be the inside of a data row.
    fn is_unused(&self, offset: u32) -> bool {
        let byte = self.byte(offset);
        byte.claim != Claim::Start && !byte.entered && !self.data.contains_key(&offset)
    }

    /// How many bytes the data row at `offset` may take, up to eight.
    fn room(&self, offset: u32) -> u32 {
        1 + (offset + 1..self.size()).take(7).take_while(|&inner| self.is_unused(inner)).count()
            as u32
    }

    /// How many unused zeros lie at `offset`, without those that begin a word of other data.
    fn zeros(&self, offset: u32) -> u32 {
        let is_zero = |at: u32| self.code.bytes[at as usize] == 0 && self.is_unused(at);
        match (offset..self.size()).find(|&at| !is_zero(at)) {
            Some(end) if self.is_unused(end) => (end - end % 4).saturating_sub(offset),
            end => end.unwrap_or(self.size()) - offset,
        }
    }
}

//! Decides which bytes of a function are code.
//!
//! Control flow is traced from the entry and from every sampled offset. What those instructions
//! read inside the function is data. Each gap that is left is code if it decodes to a plausible run
//! of instructions with a proper end. No offset is decoded twice, so the time is linear.

mod gaps;
mod trace;

use super::candidates::{CandidateId, Candidates};
use super::data::{self, Datum};
use super::table::JumpTable;
use super::values::Values;
use crate::isa::architecture::Architecture;
use crate::isa::decoder::{Decoded, Decoder, Encoding, Rarity};
use crate::isa::{MachineCode, Mode};
use crate::model::{Address, Offset};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// At least this many unused zero bytes in a row are shown as one `.zero` row.
const MIN_ZEROS: u32 = 16;

/// Returns the function's rows in order, as ids into the returned candidates.
pub fn choose(
    code: &MachineCode,
    architecture: &Architecture,
    decoder: &mut dyn Decoder,
) -> (Candidates, Vec<CandidateId>) {
    let mut layout = Layout::new(code, architecture, decoder);
    if layout.bytes.first().is_some_and(|byte| byte.kind == ByteKind::Free)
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

/// What a byte has been found to be: not yet anything, the start or the inside of an instruction,
/// or data.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ByteKind {
    #[default]
    Free,
    Start,
    Inside,
    Data,
}

/// The cached result of decoding at one offset.
#[derive(Clone, Copy, Default)]
enum Slot {
    #[default]
    Untried,
    Invalid,
    Decoded(CandidateId),
}

#[derive(Clone, Copy, Default)]
struct Byte {
    kind: ByteKind,
    /// Control is known to arrive here, so no instruction may span it.
    entered: bool,
    /// A jump table of unknown length has an entry that leads here. The entry may lie past the
    /// table's real end.
    listed: bool,
    /// The run from here is known to reach something that cannot be code.
    dead_end: bool,
    slot: Slot,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    /// The code was reached from the entry or from a sample. It overrides other claims to its
    /// bytes.
    Certain,
    /// The code was reached from a gap. It never overrides another claim.
    Guessed,
}

struct Layout<'a> {
    code: &'a MachineCode<'a>,
    decoder: &'a mut dyn Decoder,
    architecture: &'a Architecture,
    /// Whether the file marks its data with mapping symbols, so that everything else is code.
    mapped: bool,
    bytes: Vec<Byte>,
    candidates: Candidates,
    encodings: FxHashMap<Encoding, Slot>,
    data: BTreeMap<u32, Datum>,
    tables: FxHashSet<JumpTable>,
    /// The offsets that are still to be traced. The lowest is taken first, so that a literal's load
    /// is seen before the literal.
    pending: BTreeMap<u32, Values>,
}

impl<'a> Layout<'a> {
    fn new(
        code: &'a MachineCode,
        architecture: &'a Architecture,
        decoder: &'a mut dyn Decoder,
    ) -> Self {
        // About one instruction in two is new, and one takes four bytes.
        let distinct = (code.bytes.len() / 8).min(4096);
        let mut layout = Self {
            code,
            architecture,
            decoder,
            mapped: code.modes.iter().any(|(_, mode)| *mode == Mode::Data),
            bytes: vec![Byte::default(); code.bytes.len()],
            candidates: Candidates::with_capacity(2 * distinct),
            encodings: FxHashMap::with_capacity_and_hasher(distinct, Default::default()),
            data: BTreeMap::new(),
            tables: FxHashSet::default(),
            pending: BTreeMap::new(),
        };
        if layout.mapped {
            for offset in 0..layout.size() {
                if code.mode_at(Offset(offset)) == Mode::Data {
                    layout.byte_mut(offset).kind = ByteKind::Data;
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
        let is_thumb = self.code.mode_at(Offset(offset)) == Mode::Thumb;
        if is_thumb { 2 } else { self.architecture.alignment }
    }

    /// The instruction that would start at `offset`.
    fn decode(&mut self, offset: u32) -> Option<CandidateId> {
        if let Slot::Untried = self.byte(offset).slot {
            let code = self.code;
            let at = Offset(offset);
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

    /// Like `decode`, but the instruction must not overlap the start of another. If only its
    /// prefixes come before that start, they become a row of their own.
    fn fitting(&mut self, offset: u32) -> Option<CandidateId> {
        let id = self.decode(offset)?;
        let end = offset + self.candidates[id].instruction.size;
        let starts = |byte: Byte| byte.entered || byte.kind == ByteKind::Start;
        match (offset + 1..end).find(|&inner| starts(self.byte(inner))) {
            None => Some(id),
            Some(cut) => {
                self.store(offset, Some(self.prefixes(offset, cut)?));
                self.decode(offset)
            }
        }
    }

    /// The start of the instruction that contains `offset`.
    fn start_of(&self, offset: u32) -> u32 {
        (0..offset).rfind(|&start| self.byte(start).kind != ByteKind::Inside).unwrap_or(0)
    }

    /// Whether an instruction can start at `offset` without overriding any claim.
    fn can_enter(&self, offset: u32) -> bool {
        match self.byte(offset).kind {
            ByteKind::Start => true,
            ByteKind::Free => offset.is_multiple_of(self.alignment(offset)),
            ByteKind::Inside => self.prefixes(self.start_of(offset), offset).is_some(),
            ByteKind::Data => false,
        }
    }

    /// Whether the instruction is consistent with what is known: it overlaps no data, and an
    /// instruction can start at its target.
    fn agrees(&mut self, offset: u32, id: CandidateId) -> bool {
        let instruction = &self.candidates[id].instruction;
        let extent = offset..offset + instruction.size;
        let target = instruction.target.and_then(|target| self.within(target));
        // V8 loads a 64-bit constant from the end of another instruction that has it.
        let last_word = extent.end.checked_sub(8).filter(|&start| start > offset);
        let shared = last_word.filter(|start| self.data.get(start).is_some_and(|it| it.size == 8));
        (offset..shared.unwrap_or(extent.end)).all(|inner| self.byte(inner).kind != ByteKind::Data)
            && target.is_none_or(|target| {
                (target == offset || !extent.contains(&target))
                    && self.can_enter(target)
                    && (self.byte(target).entered || self.is_sensible(target))
            })
    }

    fn is_sensible(&mut self, offset: u32) -> bool {
        self.decode(offset).is_some_and(|id| self.candidates[id].rarity != Rarity::Never)
    }

    fn into_rows(mut self) -> (Candidates, Vec<CandidateId>) {
        let mut rows = Vec::new();
        let mut offset = 0;
        // The end of the current datum, which may be wider than one row.
        let mut datum_end: u32 = 0;
        while offset < self.size() {
            let id = match (self.byte(offset).kind, self.byte(offset).slot) {
                (ByteKind::Start, Slot::Decoded(id)) => id,
                _ if datum_end <= offset
                    && let size @ MIN_ZEROS.. = self.zeros(offset) =>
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

    /// Whether the byte can continue a data row, because no instruction or datum starts there.
    fn is_unused(&self, offset: u32) -> bool {
        let byte = self.byte(offset);
        byte.kind != ByteKind::Start && !byte.entered && !self.data.contains_key(&offset)
    }

    /// How many bytes the data row at `offset` may take, up to eight.
    fn room(&self, offset: u32) -> u32 {
        1 + (offset + 1..self.size()).take(7).take_while(|&inner| self.is_unused(inner)).count()
            as u32
    }

    /// The number of unused zero bytes at `offset`. Zeros that start a word of other data do not
    /// count.
    fn zeros(&self, offset: u32) -> u32 {
        let is_zero = |at: u32| self.code.bytes[at as usize] == 0 && self.is_unused(at);
        match (offset..self.size()).find(|&at| !is_zero(at)) {
            Some(end) if self.is_unused(end) => (end - end % 4).saturating_sub(offset),
            end => end.unwrap_or(self.size()) - offset,
        }
    }
}

//! Decides which bytes of a function are code.
//!
//! Control is traced from the entry and from every executed offset, and what those instructions
//! read inside the function is data. Each gap that is left is code if it reads like a run of
//! code with a proper end. No offset is decoded twice, and none is found wanting twice.

use super::data::{self, Datum};
use super::table::Table;
use super::values::{Findings, Values};
use crate::isa::decoder::{Decoded, Decoder, Look};
use crate::isa::{Code, Flow, Mode, Reference, Registers, Text};
use crate::model::{Address, Offset};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// In the midst of data, a shorter run is taken for chance. Keyed by whether instructions may
/// start at any byte, which makes chance runs much more common.
const fn shortest_run(alignment: u32) -> usize {
    if alignment == 1 { 6 } else { 3 }
}

/// A run that nothing leads to may have one rare instruction in this many.
const RARITY: usize = 5;

pub fn rows(code: &Code, decoder: &mut dyn Decoder) -> Vec<Decoded> {
    let mut layout = Layout::new(code, decoder);
    if layout.bytes.first().is_some_and(|byte| byte.claim == Claim::Free) {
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
    /// An index into `Layout::decoded`.
    Decoded(u32),
}

#[derive(Clone, Copy, Default)]
struct Byte {
    claim: Claim,
    /// Control is known to arrive here, so no instruction may span it.
    entered: bool,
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

/// A run of instructions that ends well.
#[derive(Default)]
struct Run {
    length: usize,
    rare: usize,
}

struct Layout<'a> {
    code: &'a Code<'a>,
    decoder: &'a mut dyn Decoder,
    preserved: Registers,
    /// Whether the file marks its data, so that everything else is code.
    mapped: bool,
    bytes: Vec<Byte>,
    decoded: Vec<Decoded>,
    data: BTreeMap<u32, Datum>,
    tables: FxHashSet<Table>,
    /// Taken lowest first, so that a literal's load is met before the literal.
    pending: BTreeMap<u32, Values>,
}

impl<'a> Layout<'a> {
    fn new(code: &'a Code, decoder: &'a mut dyn Decoder) -> Self {
        let mut layout = Self {
            code,
            preserved: decoder.preserved(),
            decoder,
            mapped: code.modes.iter().any(|(_, mode)| *mode == Mode::Data),
            bytes: vec![Byte::default(); code.bytes.len()],
            decoded: Vec::with_capacity(code.bytes.len() / 4),
            data: BTreeMap::new(),
            tables: FxHashSet::default(),
            pending: BTreeMap::new(),
        };
        if layout.mapped {
            for offset in 0..layout.size() {
                if layout.mode(offset) == Mode::Data {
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

    fn mode(&self, offset: u32) -> Mode {
        let modes = self.code.modes;
        let before = modes.partition_point(|(start, _)| start.0 <= offset);
        modes[..before].last().map_or(Mode::Code, |(_, mode)| *mode)
    }

    fn alignment(&self, offset: u32) -> u32 {
        self.decoder.alignment(self.mode(offset))
    }

    /// The index of the instruction that would start at `offset`.
    fn decode(&mut self, offset: u32) -> Option<usize> {
        if let Slot::Untried = self.byte(offset).slot {
            let decoded = self.decoder.decode(self.code, Offset(offset), self.mode(offset));
            self.store(offset, decoded);
        }
        match self.byte(offset).slot {
            Slot::Decoded(index) => Some(index as usize),
            _ => None,
        }
    }

    fn store(&mut self, offset: u32, decoded: Option<Decoded>) {
        let index = self.decoded.len() as u32;
        self.byte_mut(offset).slot =
            decoded.as_ref().map_or(Slot::Invalid, |_| Slot::Decoded(index));
        self.decoded.extend(decoded);
    }

    fn prefixes(&self, start: u32, end: u32) -> Option<Decoded> {
        self.decoder.prefixes(&self.code.bytes[start as usize..end as usize])
    }

    /// Like `decode`, but an instruction may not span the start of another. If only its
    /// prefixes come before that start, they are the instruction.
    fn fitting(&mut self, offset: u32) -> Option<usize> {
        let index = self.decode(offset)?;
        let end = offset + self.decoded[index].instruction.size;
        let starts = |byte: Byte| byte.entered || byte.claim == Claim::Start;
        match (offset + 1..end).find(|&inner| starts(self.byte(inner))) {
            None => Some(index),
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
    fn agrees(&self, offset: u32, index: usize) -> bool {
        let instruction = &self.decoded[index].instruction;
        let end = offset + instruction.size;
        let target = instruction.target.and_then(|target| self.within(target));
        (offset..end).all(|inner| self.byte(inner).claim != Claim::Data)
            && target
                .is_none_or(|target| self.can_enter(target) && !(offset + 1..end).contains(&target))
    }

    /// Queues `offset` for tracing, and cuts short the instruction that spans it.
    fn enter(&mut self, offset: u32, values: &Values) {
        if self.byte(offset).claim == Claim::Inside {
            let start = self.start_of(offset);
            let prefixes = self.prefixes(start, offset);
            let from = if prefixes.is_some() { offset } else { start };
            let end = (offset..self.size()).find(|&end| self.byte(end).claim != Claim::Inside);
            for inner in from..end.unwrap_or(self.size()) {
                self.byte_mut(inner).claim = Claim::Free;
            }
            self.store(start, prefixes);
        }
        self.byte_mut(offset).entered = true;
        if self.byte(offset).claim != Claim::Start {
            let known = self.pending.entry(offset).or_insert_with(|| values.clone());
            known.meet(values);
        }
    }

    fn trace(&mut self, root: u32, trust: Trust) {
        self.enter(root, &Values::default());
        while let Some((offset, values)) = self.pending.pop_first() {
            self.trace_run(offset, values, trust);
        }
    }

    /// Claims instructions up to the next place that waits its turn.
    fn trace_run(&mut self, mut offset: u32, mut values: Values, trust: Trust) {
        while self.byte(offset).claim != Claim::Start {
            let fitting = self.fitting(offset);
            let Some(index) =
                fitting.filter(|&index| trust == Trust::Certain || self.agrees(offset, index))
            else {
                return self.claim_bad(offset);
            };
            let end = self.claim(offset, index);
            let decoded = &self.decoded[index];
            let findings = values.run(decoded, self.code.address.plus(Offset(end)), self.preserved);
            let instruction = &decoded.instruction;
            let (flow, falls_through) = (instruction.flow, instruction.falls_through);
            if let Some(target) = instruction.target.and_then(|target| self.within(target)) {
                self.enter(target, &values);
            }
            self.note(&findings, flow, &values);
            if !falls_through || end == self.size() || !self.goes_on(end, flow) {
                return;
            }
            if self.pending.first_key_value().is_some_and(|(&next, _)| next <= end) {
                return self.enter(end, &values);
            }
            offset = end;
        }
    }

    /// Whether there is code at `offset`, behind an instruction that may fall through to it.
    /// Behind a call that never returns there may be anything.
    fn goes_on(&mut self, offset: u32, flow: Flow) -> bool {
        match self.byte(offset) {
            Byte { entered: true, .. } => true,
            Byte { claim: Claim::Data | Claim::Inside, .. } => false,
            _ => flow != Flow::Call || self.mapped || self.run(offset).is_some(),
        }
    }

    fn claim(&mut self, offset: u32, index: usize) -> u32 {
        let end = offset + self.decoded[index].instruction.size;
        self.byte_mut(offset).claim = Claim::Start;
        (offset + 1..end).for_each(|inner| self.byte_mut(inner).claim = Claim::Inside);
        end
    }

    /// A place that control is known to enter starts a row of code, whatever it holds.
    fn claim_bad(&mut self, offset: u32) {
        if self.byte(offset).entered {
            let mut bad = Decoded::new(1);
            bad.instruction.text = Text::starting("(bad)");
            bad.instruction.falls_through = false;
            self.store(offset, Some(bad));
            self.byte_mut(offset).claim = Claim::Start;
        }
    }

    fn note(&mut self, findings: &Findings, flow: Flow, values: &Values) {
        if let Some(Reference::Memory { address, size }) = findings.reference {
            self.claim_data(address, Datum { size, target: None });
        }
        if let Some((address, size)) = findings.array {
            self.claim_data(address, Datum { size, target: None });
        }
        if let (Some(table), Flow::Jump | Flow::Branch) = (findings.table, flow)
            && self.tables.insert(table)
        {
            self.follow(table, values);
        }
    }

    fn claim_data(&mut self, address: Address, datum: Datum) {
        let Some(offset) = self.within(address) else { return };
        let bytes = self.bytes[offset as usize..].iter_mut().take(datum.size as usize);
        for byte in bytes.take_while(|byte| !byte.entered && byte.claim != Claim::Start) {
            if byte.claim == Claim::Free && !self.mapped {
                byte.claim = Claim::Data;
            }
        }
        let known = self.data.entry(offset).or_default();
        if datum.size > known.size || datum.target.is_some() {
            *known = datum;
        }
    }

    /// A table of unknown length outside the function may run on into its neighbour, and so
    /// cannot be trusted to say where instructions start.
    fn follow(&mut self, table: Table, values: &Values) {
        if table.count.is_none() && self.within(table.start).is_none() {
            return;
        }
        for entry in table.entries(self.code) {
            let place = self.within(entry.address).map(|offset| self.byte(offset));
            let is_code = place.is_some_and(|byte| byte.entered || byte.claim == Claim::Start);
            if is_code || entry.target.is_some_and(|target| !self.can_enter(target.0)) {
                return;
            }
            let target = entry.target.map(|target| self.code.address.plus(target));
            self.claim_data(entry.address, Datum { size: table.size.into(), target });
            if let Some(target) = entry.target {
                self.enter(target.0, values);
            }
        }
    }

    /// The run from `start`, if it comes to a call, a jump, a return, a trap or known code.
    fn run(&mut self, start: u32) -> Option<Run> {
        let mut run = Run::default();
        let mut passed = Vec::new();
        let mut offset = start;
        while offset < self.size() && !self.byte(offset).doomed {
            if self.byte(offset).claim == Claim::Start || self.byte(offset).entered {
                return Some(run);
            }
            passed.push(offset);
            let Some(index) = self.fitting(offset).filter(|&index| self.agrees(offset, index))
            else {
                break;
            };
            let Decoded { instruction, look, .. } = &self.decoded[index];
            match look {
                Look::Nonsense => break,
                Look::Rare => run.rare += 1,
                Look::Usual | Look::Padding => {}
            }
            run.length += 1;
            if instruction.flow == Flow::Call || !instruction.falls_through {
                return Some(run);
            }
            offset += instruction.size;
        }
        // Hand-written code may run on into the next function; data seldom gets this far.
        if offset == self.size() && run.rare == 0 && run.length >= 2 * shortest_run(1) {
            return Some(run);
        }
        passed.into_iter().for_each(|offset| self.byte_mut(offset).doomed = true);
        None
    }

    fn fill_gaps(&mut self) {
        let mut offset = 0;
        // Whether `offset` lies right behind code or data of known size, where code may well start.
        let mut fresh = true;
        while offset < self.size() {
            if self.byte(offset).claim == Claim::Free {
                self.try_gap(offset, fresh);
            }
            fresh = match self.byte(offset).claim {
                Claim::Free => fresh && self.is_filler(offset),
                _ => true,
            };
            offset += 1;
        }
    }

    /// Whether the byte is a zero, or fills up to where an instruction can start.
    fn is_filler(&self, offset: u32) -> bool {
        let alignment = self.alignment(offset);
        let unit = offset - offset % alignment;
        self.byte(unit).claim != Claim::Free
            || self.code.bytes[unit as usize..]
                .iter()
                .take(alignment as usize)
                .all(|&byte| byte == 0)
    }

    fn try_gap(&mut self, offset: u32, fresh: bool) {
        if !self.can_enter(offset) || self.byte(offset).doomed && !fresh {
            return;
        }
        let Some(index) = self.fitting(offset).filter(|&index| self.agrees(offset, index)) else {
            return;
        };
        let after_code =
            offset == 0 || matches!(self.byte(offset - 1).claim, Claim::Start | Claim::Inside);
        if self.decoded[index].look == Look::Padding && after_code {
            self.claim(offset, index);
        } else if self.mapped || self.reads_like_code(offset, after_code, fresh) {
            self.trace(offset, Trust::Guessed);
        }
    }

    fn reads_like_code(&mut self, offset: u32, after_code: bool, fresh: bool) -> bool {
        let Some(run) = self.run(offset) else { return false };
        let shortest = match (after_code || self.data.contains_key(&offset), fresh) {
            (true, _) => 1,
            (false, true) => 2,
            (false, false) => shortest_run(self.alignment(offset)),
        };
        let allowed = if fresh { run.length / RARITY } else { 0 };
        let accepted = run.length >= shortest && run.rare <= allowed;
        if !accepted {
            self.doom(offset, run.length);
        }
        accepted
    }

    /// Gives up a run, and with it its tails, which would otherwise each be walked again.
    fn doom(&mut self, mut offset: u32, length: usize) {
        for _ in 0..length {
            self.byte_mut(offset).doomed = true;
            offset += self.decode(offset).map_or(0, |index| self.decoded[index].instruction.size);
        }
    }

    fn into_rows(mut self) -> Vec<Decoded> {
        let mut rows = Vec::with_capacity(self.decoded.len());
        let mut offset = 0;
        // Where the wide datum ends that the last row began.
        let mut datum_end: u32 = 0;
        while offset < self.size() {
            let mut row = match (self.byte(offset).claim, self.byte(offset).slot) {
                (Claim::Start, Slot::Decoded(index)) => {
                    std::mem::take(&mut self.decoded[index as usize])
                }
                _ => {
                    let rest = Datum { size: datum_end.saturating_sub(offset), target: None };
                    let datum = self.data.get(&offset).copied().unwrap_or(rest);
                    datum_end = offset.saturating_add(datum.size);
                    let instruction = data::row(self.code, offset, self.room(offset), datum);
                    Decoded { instruction, ..Decoded::default() }
                }
            };
            row.instruction.offset = Offset(offset);
            offset += row.instruction.size;
            rows.push(row);
        }
        rows
    }

    /// How many bytes the data row at `offset` may take, up to eight.
    fn room(&self, offset: u32) -> u32 {
        let is_free = |inner: &u32| {
            let byte = self.byte(*inner);
            byte.claim != Claim::Start && !byte.entered && !self.data.contains_key(inner)
        };
        1 + (offset + 1..self.size()).take(7).take_while(is_free).count() as u32
    }
}

//! Follows the control flow of a function, and claims its instructions and the data that they use.

use super::{Byte, ByteKind, Layout, Trust};
use crate::isa::decoder::Decoded;
use crate::isa::sweep::candidates::CandidateId;
use crate::isa::sweep::data::Datum;
use crate::isa::sweep::table::JumpTable;
use crate::isa::sweep::values::{OperandInfo, Values};
use crate::isa::{Flow, Reference, Text};
use crate::model::{Address, Offset};

impl Layout<'_> {
    /// Queues `offset` for tracing. An instruction that overlaps it is cut short or removed.
    fn enter(&mut self, offset: u32, values: &Values) {
        if self.byte(offset).kind == ByteKind::Inside {
            let start = self.start_of(offset);
            let prefixes = self.prefixes(start, offset);
            let from = if prefixes.is_some() { offset } else { start };
            let end = (offset..self.size()).find(|&end| self.byte(end).kind != ByteKind::Inside);
            for inner in from..end.unwrap_or(self.size()) {
                self.byte_mut(inner).kind = ByteKind::Free;
            }
            self.store(start, prefixes);
        }
        self.byte_mut(offset).entered = true;
        if self.byte(offset).kind != ByteKind::Start {
            let known = self.pending.entry(offset).or_insert_with(|| values.clone());
            known.meet(values);
        }
    }

    pub(super) fn trace(&mut self, root: u32, trust: Trust) {
        self.enter(root, &Values::default());
        while let Some((offset, values)) = self.pending.pop_first() {
            self.trace_run(offset, values, trust);
        }
    }

    /// Claims instructions from `offset` on, up to the next offset that is queued.
    fn trace_run(&mut self, mut offset: u32, mut values: Values, trust: Trust) {
        while self.byte(offset).kind != ByteKind::Start {
            let fitting = self.fitting(offset);
            let Some(id) = fitting.filter(|&id| trust == Trust::Certain || self.agrees(offset, id))
            else {
                return self.claim_bad(offset);
            };
            let end = self.claim(offset, id);
            let candidate = &self.candidates[id];
            let info = values.run(
                candidate,
                self.code.address.plus(Offset(end)),
                self.architecture.convention,
            );
            let instruction = &candidate.instruction;
            let flow = instruction.flow;
            let falls_through = instruction.falls_through;
            if let Some(target) = instruction.target.and_then(|target| self.within(target)) {
                self.enter(target, &values);
            }
            self.note(&info, flow, &values);
            if !falls_through || end == self.size() || !self.goes_on(end, flow) {
                return;
            }
            if self.pending.first_key_value().is_some_and(|(&next, _)| next <= end) {
                return self.enter(end, &values);
            }
            offset = end;
        }
    }

    /// Whether there is code at `offset`, after an instruction that may fall through to it.
    /// Anything may follow a call that never returns, so the check is stricter after a call.
    fn goes_on(&mut self, offset: u32, flow: Flow) -> bool {
        match self.byte(offset) {
            Byte { entered: true, .. } => true,
            Byte { kind: ByteKind::Data | ByteKind::Inside, .. } => false,
            _ if self.mapped => true,
            _ if flow == Flow::Call => self.run(offset).is_some(),
            _ => self.is_sensible(offset),
        }
    }

    pub(super) fn claim(&mut self, offset: u32, id: CandidateId) -> u32 {
        let end = offset + self.candidates[id].instruction.size;
        self.byte_mut(offset).kind = ByteKind::Start;
        (offset + 1..end).for_each(|inner| self.byte_mut(inner).kind = ByteKind::Inside);
        end
    }

    /// Makes a `(bad)` row at `offset`, if control is known to arrive there.
    fn claim_bad(&mut self, offset: u32) {
        if self.byte(offset).entered {
            let mut bad = Decoded::new(1);
            bad.text = Text::starting("(bad)");
            bad.falls_through = false;
            self.store(offset, Some(bad));
            self.byte_mut(offset).kind = ByteKind::Start;
        }
    }

    fn note(&mut self, info: &OperandInfo, flow: Flow, values: &Values) {
        if let Some(Reference::Memory { address, size }) = info.reference {
            self.claim_data(address, Datum { size, target: None });
        }
        if let Some((address, size)) = info.array {
            self.claim_data(address, Datum { size, target: None });
        }
        if let (Some(table), Flow::Jump | Flow::Branch) = (info.table, flow)
            && self.tables.insert(table)
        {
            self.follow(table, values);
        }
    }

    fn claim_data(&mut self, address: Address, datum: Datum) {
        let Some(offset) = self.within(address) else { return };
        let bytes = self.bytes[offset as usize..].iter_mut().take(datum.size as usize);
        for byte in bytes.take_while(|byte| !byte.entered && byte.kind != ByteKind::Start) {
            if byte.kind == ByteKind::Free && !self.mapped {
                byte.kind = ByteKind::Data;
            }
        }
        let known = self.data.entry(offset).or_default();
        if datum.size > known.size || datum.target.is_some() {
            *known = datum;
        }
    }

    /// Claims the entries of a jump table, and traces their targets.
    ///
    /// A table of unknown length outside the function may run on into the next table, so its
    /// targets are not trusted. They are only marked as `listed`, which counts when gaps are
    /// filled.
    fn follow(&mut self, table: JumpTable, values: &Values) {
        if !table.is_checked() && !table.lies_in(self.code) {
            for target in table.entries(self.code).filter_map(|entry| entry.target) {
                self.byte_mut(target.0).listed = true;
            }
            return;
        }
        for entry in table.entries(self.code) {
            let first_byte = self.within(entry.address).map(|offset| self.byte(offset));
            let is_code =
                first_byte.is_some_and(|byte| byte.entered || byte.kind == ByteKind::Start);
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
}

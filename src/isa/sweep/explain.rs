//! Fills in the addresses, jump tables, constants and stack slots that instructions use.
//!
//! This is a forward dataflow analysis. Register values flow along every known edge until nothing
//! changes, so an address is named only if all paths agree on it.

use super::candidates::Candidate;
use super::table::JumpTable;
use super::values::{OperandInfo, Values};
use crate::isa::decoder::{Convention, number};
use crate::isa::{Float, Flow, Instruction, MachineCode, Reference, Registers, Targets};
use crate::model::{Address, Offset};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::sync::Arc;

const NO_ROW: u32 = u32::MAX;

/// `source` gives the candidate that each row was made from.
pub fn explain<'a>(
    code: &MachineCode,
    rows: &mut [Instruction],
    source: &dyn Fn(usize) -> &'a Candidate,
    convention: Convention,
) {
    let count = rows.len();
    let mut row_at = vec![NO_ROW; code.bytes.len()];
    for (row, index) in rows.iter().zip(0..).filter(|(row, _)| row.flow != Flow::Data) {
        row_at[row.offset.0 as usize] = index;
    }
    let mut flow = Dataflow {
        row_at,
        code,
        rows,
        source,
        convention,
        heads: vec![false; count],
        arrivals: FxHashMap::default(),
        first_visit: vec![None; count],
        pending: BTreeSet::new(),
        written: Registers::default(),
        framed: Registers::default(),
        tables: FxHashMap::default(),
        targets: FxHashMap::default(),
        named: FxHashSet::default(),
    };
    for index in 0..count {
        if let Some(target) = flow.direct_target(index) {
            flow.heads[target] = true;
        }
    }
    for root in 0..count {
        if flow.first_visit[root].is_none() && flow.rows[root].flow != Flow::Data {
            flow.settle(root as u32);
        }
    }
    flow.trim_tables();
}

struct Dataflow<'a, 'b> {
    code: &'a MachineCode<'a>,
    rows: &'a mut [Instruction],
    /// For each offset, the row of the instruction that starts there, or [`NO_ROW`].
    row_at: Vec<u32>,
    source: &'a dyn Fn(usize) -> &'b Candidate,
    convention: Convention,
    /// Whether each row starts a block.
    heads: Vec<bool>,
    /// The values that are known at the start of each block.
    arrivals: FxHashMap<usize, Values>,
    /// The root from which each row was first reached. A root is the entry, or code that no known
    /// edge leads to.
    first_visit: Vec<Option<u32>>,
    pending: BTreeSet<usize>,
    /// The registers that the code walked from the current root has written.
    written: Registers,
    /// The frame pointers that have been set up anywhere so far.
    framed: Registers,
    /// The table of each indirect jump.
    tables: FxHashMap<usize, JumpTable>,
    /// Where each table leads.
    targets: FxHashMap<JumpTable, Targets>,
    /// Addresses that the function names. A table of unknown length ends at the next one.
    named: FxHashSet<Address>,
}

impl Dataflow<'_, '_> {
    fn settle(&mut self, root: u32) {
        self.written = Registers::default();
        self.arrive(root as usize, &Values::in_frame(self.framed), root);
        while let Some(head) = self.pending.pop_first() {
            self.walk(head, self.first_visit[head].unwrap_or(root));
        }
    }

    /// Merges `values` into what is known at row `index`.
    ///
    /// Code that no known edge leads to, such as a landing pad, starts with nothing known but the
    /// frame. Where it joins other code, only the registers that it wrote are merged. Otherwise
    /// every loop that it joins would lose its constants.
    fn arrive(&mut self, index: usize, values: &Values, root: u32) {
        if self.first_visit[index].is_some_and(|first| first != root) {
            let written = self.written;
            if self.arrivals.get_mut(&index).is_some_and(|known| known.meet_in(written, values)) {
                self.pending.insert(index);
            }
            return;
        }
        self.heads[index] = true;
        let changed = match self.arrivals.get_mut(&index) {
            Some(known) => known.meet(values),
            None => {
                // A table may lead into the middle of a run that has been walked already.
                let walked = self.first_visit[index].is_some();
                let values =
                    if walked { Values::in_frame(values.framed()) } else { values.clone() };
                self.arrivals.insert(index, values).is_none()
            }
        };
        if changed {
            self.pending.insert(index);
        }
    }

    fn walk(&mut self, head: usize, root: u32) {
        let mut values = self.arrivals[&head].clone();
        for index in head..self.rows.len() {
            if index != head && self.heads[index] {
                return self.arrive(index, &values, root);
            }
            if *self.first_visit[index].get_or_insert(root) != root {
                return;
            }
            self.visit(index, &mut values, root);
            if !self.rows[index].falls_through {
                return;
            }
        }
    }

    fn visit(&mut self, index: usize, values: &mut Values, root: u32) {
        let row = &mut self.rows[index];
        let end = self.code.address.plus(Offset(row.offset.0 + row.size));
        let info = values.run((self.source)(index), end, self.convention);
        row.reference = info.reference;
        row.on_stack = info.on_stack;
        let constant = info.constant.or_else(|| pooled(self.code, &info));
        if row.facts.constant != constant {
            Arc::make_mut(&mut row.facts).constant = constant;
        }
        self.framed = self.framed.with(values.framed().shared_with(self.convention.frame_pointers));
        self.written = self.written.with(row.facts.writes);
        if let Some(Reference::Memory { address, .. }) = info.reference {
            self.named.insert(address);
        }
        let flow = row.flow;
        if let (Some(table), Flow::Jump | Flow::Branch) = (info.table, flow)
            && self.tables.insert(index, table) != Some(table)
        {
            self.named.insert(table.start);
            self.rows[index].table = self.targets(table);
        }
        if let Some(target) = self.direct_target(index) {
            let unknown = Values::default();
            self.arrive(target, if flow == Flow::Call { &unknown } else { values }, root);
        }
        for entry in 0..self.rows[index].table.len() {
            if let Some(target) = self.instruction_at(self.rows[index].table[entry]) {
                self.arrive(target, values, root);
            }
        }
    }

    /// Reads the tables of unknown length again, now that the addresses at which they must end are
    /// known.
    fn trim_tables(&mut self) {
        self.targets.clear();
        for (index, table) in std::mem::take(&mut self.tables) {
            if !table.is_checked() {
                self.rows[index].table = self.targets(table);
            }
        }
    }

    fn targets(&mut self, table: JumpTable) -> Targets {
        if let Some(known) = self.targets.get(&table) {
            return known.clone();
        }
        let neighbour = |address| address != table.start && self.named.contains(&address);
        let targets: Targets = table
            .entries(self.code)
            .take_while(|entry| table.is_checked() || !neighbour(entry.address))
            .filter_map(|entry| entry.target)
            .take_while(|&target| self.instruction_at(target).is_some())
            .collect();
        self.targets.insert(table, targets.clone());
        targets
    }

    fn direct_target(&self, index: usize) -> Option<usize> {
        let row = &self.rows[index];
        if row.flow == Flow::Data {
            return None;
        }
        let target = row.target?;
        self.instruction_at(target.within(self.code.address, self.code.bytes.len() as u32)?)
    }

    fn instruction_at(&self, offset: Offset) -> Option<usize> {
        self.row_at.get(offset.0 as usize).filter(|&&row| row != NO_ROW).map(|&row| row as usize)
    }
}

/// The float that an instruction loads from the function's own constant pool. A vector counts if
/// all its lanes are equal.
fn pooled(code: &MachineCode, info: &OperandInfo) -> Option<Float> {
    let Reference::Memory { address, size } = info.reference? else { return None };
    let lane = info.floats_in_memory?;
    let offset = address.within(code.address, code.bytes.len() as u32)?;
    let mut lanes = code.bytes[offset.0 as usize..].get(..size as usize)?.chunks_exact(lane.into());
    let first = lanes.next().filter(|first| lanes.all(|other| other == *first))?;
    Float::plausible(number(first, code.machine.endian), lane)
}

//! Fills in the addresses and jump tables that instructions use.
//!
//! Register values flow along every known edge until they settle, so an address is named only
//! if all those paths agree on it.

use super::table::Table;
use super::values::Values;
use crate::isa::decoder::Decoded;
use crate::isa::{Code, Flow, Reference, Registers};
use crate::model::{Address, Offset};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

pub fn explain(code: &Code, rows: &mut [Decoded], preserved: Registers) {
    let count = rows.len();
    let mut flow = Dataflow {
        code,
        rows,
        preserved,
        heads: vec![false; count],
        arrivals: FxHashMap::default(),
        first_visit: vec![None; count],
        pending: BTreeSet::new(),
        written: Registers::default(),
        tables: FxHashMap::default(),
        named: FxHashSet::default(),
    };
    for index in 0..count {
        if let Some(target) = flow.direct_target(index) {
            flow.heads[target] = true;
        }
    }
    for root in 0..count {
        if flow.first_visit[root].is_none() && flow.rows[root].instruction.flow != Flow::Data {
            flow.settle(root);
        }
    }
    flow.trim_tables();
}

struct Dataflow<'a> {
    code: &'a Code<'a>,
    rows: &'a mut [Decoded],
    preserved: Registers,
    /// Whether paths join at each row.
    heads: Vec<bool>,
    arrivals: FxHashMap<usize, Values>,
    /// The root from which each row was first reached.
    first_visit: Vec<Option<usize>>,
    pending: BTreeSet<usize>,
    /// By the code that has been walked for the current root.
    written: Registers,
    /// The table of each indirect jump.
    tables: FxHashMap<usize, Table>,
    /// Addresses that the function names. A table of unknown length ends at the next one.
    named: FxHashSet<Address>,
}

impl Dataflow<'_> {
    fn settle(&mut self, root: usize) {
        self.written = Registers::default();
        self.arrive(root, &Values::default(), root);
        while let Some(head) = self.pending.pop_first() {
            self.walk(head, self.first_visit[head].unwrap_or(root));
        }
    }

    /// Code that no known edge leads to, such as a landing pad, starts with nothing known. That
    /// ignorance is kept from the code that it joins, or every loop would forget its constants:
    /// only the registers that it writes count there.
    fn arrive(&mut self, index: usize, values: &Values, root: usize) {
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
                let values = if walked { Values::default() } else { values.clone() };
                self.arrivals.insert(index, values).is_none()
            }
        };
        if changed {
            self.pending.insert(index);
        }
    }

    fn walk(&mut self, head: usize, root: usize) {
        let mut values = self.arrivals[&head].clone();
        for index in head..self.rows.len() {
            if index != head && self.heads[index] {
                return self.arrive(index, &values, root);
            }
            if *self.first_visit[index].get_or_insert(root) != root {
                return;
            }
            self.visit(index, &mut values, root);
            if !self.rows[index].instruction.falls_through {
                return;
            }
        }
    }

    fn visit(&mut self, index: usize, values: &mut Values, root: usize) {
        let row = &mut self.rows[index];
        let end = self.code.address.plus(Offset(row.instruction.offset.0 + row.instruction.size));
        let findings = values.run(row, end, self.preserved);
        row.instruction.reference = findings.reference;
        self.written = self.written.with(row.instruction.writes);
        if let Some(Reference::Memory { address, .. }) = findings.reference {
            self.named.insert(address);
        }
        let flow = row.instruction.flow;
        if let (Some(table), Flow::Jump | Flow::Branch) = (findings.table, flow)
            && self.tables.insert(index, table) != Some(table)
        {
            self.named.insert(table.start);
            self.rows[index].instruction.table = self.targets(table);
        }
        if let Some(target) = self.direct_target(index) {
            let unknown = Values::default();
            self.arrive(target, if flow == Flow::Call { &unknown } else { values }, root);
        }
        for entry in 0..self.rows[index].instruction.table.len() {
            if let Some(target) = self.instruction_at(self.rows[index].instruction.table[entry]) {
                self.arrive(target, values, root);
            }
        }
    }

    /// Reads the tables of unknown length again, now that their neighbours are known.
    fn trim_tables(&mut self) {
        let mut trimmed = FxHashMap::default();
        for (&index, &table) in self.tables.iter().filter(|(_, table)| !table.is_checked()) {
            let targets = trimmed.entry(table).or_insert_with(|| self.targets(table));
            self.rows[index].instruction.table.clone_from(targets);
        }
    }

    fn targets(&self, table: Table) -> Vec<Offset> {
        let neighbour = |address| address != table.start && self.named.contains(&address);
        let mut targets: Vec<Offset> = table
            .entries(self.code)
            .take_while(|entry| table.is_checked() || !neighbour(entry.address))
            .filter_map(|entry| entry.target)
            .take_while(|&target| self.instruction_at(target).is_some())
            .collect();
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    fn direct_target(&self, index: usize) -> Option<usize> {
        let row = &self.rows[index].instruction;
        let target = row.target.filter(|_| row.flow != Flow::Data)?;
        self.instruction_at(target.within(self.code.address, self.code.bytes.len() as u32)?)
    }

    fn instruction_at(&self, offset: Offset) -> Option<usize> {
        let index = self.rows.binary_search_by_key(&offset, |row| row.instruction.offset).ok()?;
        (self.rows[index].instruction.flow != Flow::Data).then_some(index)
    }
}

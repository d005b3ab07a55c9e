//! Finds the loads in a loop that read what one of its stores wrote.
//!
//! The loop is run a few times on made-up values. Each register starts with a random number, sums
//! are computed exactly, and any other result is a hash of the instruction and its inputs. So two
//! addresses are equal only if they are equal whatever the registers hold. Addresses that meet
//! only for some data, as in a histogram, are not found.

use super::decoder::{Convention, Decoded, SCRATCH, Sum, ValueOp};
use super::{Flow, MachineCode, Mode, Register, architecture};
use crate::model::Offset;
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// A load that reads a store from more iterations ago than this is not found.
pub const MAX_RELOAD_DISTANCE: usize = 4;

/// A load of what a store wrote. Both are given by their positions in the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reload {
    pub store: usize,
    pub load: usize,
    /// How many iterations earlier the store ran. It is 0 for the same iteration.
    pub distance: usize,
    /// Whether the value goes to a general register.
    pub is_integer: bool,
}

#[derive(Debug, Default)]
pub struct LoopMemory {
    pub reloads: Vec<Reload>,
    /// The positions of the loads whose address is the same in every iteration.
    pub invariant_loads: Vec<usize>,
}

/// Examines a loop whose iteration runs the instructions of `code` at the offsets in `path`.
pub fn loop_memory(code: &MachineCode, path: &[Offset]) -> LoopMemory {
    let mut found = LoopMemory::default();
    let Some(architecture) = architecture(code.machine) else { return found };
    let Some(mut decoder) = architecture.decoder.map(|new| new(code, None)) else { return found };
    let decode = |&offset: &Offset| decoder.decode(code, offset, Mode::Code).unwrap_or_default();
    let path = Vec::from_iter(path.iter().map(decode));
    let registers = std::array::from_fn(hash);
    let mut state = State { registers, memory: FxHashMap::default(), last_call: 0 };
    // The iteration and the position of the last store to each address.
    let mut stores = FxHashMap::<u64, (usize, usize)>::default();
    let mut last_addresses = vec![None; path.len()];
    for iteration in 0..=MAX_RELOAD_DISTANCE {
        for (position, decoded) in path.iter().enumerate() {
            let facts = &decoded.facts;
            let unique = hash((iteration, position));
            let Some(address) = state.run(decoded, architecture.convention, unique) else {
                continue;
            };
            let is_invariant = last_addresses[position].replace(address) == Some(address);
            if facts.loads && iteration == MAX_RELOAD_DISTANCE {
                let is_float = |op: &ValueOp| matches!(op, ValueOp::FloatsInMemory(_));
                found.reloads.extend(stores.get(&address).map(|&(then, store)| Reload {
                    store,
                    load: position,
                    distance: iteration - then,
                    is_integer: facts.vector_bits == 0 && !decoded.value_ops.iter().any(is_float),
                }));
                found.invariant_loads.extend(is_invariant.then_some(position));
            }
            if facts.stores {
                stores.insert(address, (iteration, position));
            }
        }
    }
    found
}

/// The hash must mix well, since sums of its results stand for distinct addresses.
fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

struct State {
    registers: [u64; SCRATCH.0 as usize + 1],
    /// The values that were stored, each with `last_call` at that time.
    memory: FxHashMap<u64, (u64, u64)>,
    /// A number that each call changes.
    last_call: u64,
}

impl State {
    fn get(&self, register: Register) -> u64 {
        self.registers[usize::from(register.0)]
    }

    fn sum(&self, sum: Sum) -> u64 {
        let index = sum.index.map_or(0, |index| self.get(index).unbounded_shl(sum.shift.into()));
        sum.constant.wrapping_add(sum.base.map_or(0, |base| self.get(base))).wrapping_add(index)
    }

    /// A call may change any memory, except for its caller's stack.
    fn load(&self, address: u64, on_stack: bool) -> u64 {
        match self.memory.get(&address) {
            Some(&(value, last_call)) if on_stack || last_call == self.last_call => value,
            _ => hash((address, (!on_stack).then_some(self.last_call))),
        }
    }

    /// Runs one instruction, and returns the address that it accesses if that is known. `unique`
    /// is a value that nothing else has.
    fn run(&mut self, decoded: &Decoded, convention: Convention, unique: u64) -> Option<u64> {
        let facts = &decoded.facts;
        let all = || (0..=SCRATCH.0).map(Register);
        let reads = all().filter(|&register| facts.reads.contains(register));
        let inputs = reads.fold(hash(decoded.text.as_str()), |sum, it| hash((sum, self.get(it))));
        let stack_pointer = self.get(convention.stack_pointer);
        let on_stack = facts.base == Some(convention.stack_pointer);
        let mut address = None;
        let mut unassigned = facts.writes;
        for &op in &decoded.value_ops {
            let (to, value) = match op {
                ValueOp::Assign(to, sum) | ValueOp::Anchor(to, sum) => (to, self.sum(sum)),
                ValueOp::Extend { to, from, size: 4.., .. } => (to, self.get(from)),
                ValueOp::Load { to, from, .. } => {
                    (to, self.load(*address.insert(self.sum(from)), on_stack))
                }
                ValueOp::Access(sum, _) => {
                    address = Some(self.sum(sum));
                    continue;
                }
                _ => continue,
            };
            self.registers[usize::from(to.0)] = value;
            unassigned = unassigned.without([to].into_iter().collect());
        }
        let loaded =
            facts.loads.then(|| address.map_or(unique, |address| self.load(address, on_stack)));
        let result = hash((inputs, loaded));
        for register in all() {
            if decoded.flow == Flow::Call && !convention.preserved.contains(register) {
                self.registers[usize::from(register.0)] = hash((unique, register));
            } else if unassigned.contains(register) {
                self.registers[usize::from(register.0)] = hash((result, register));
            }
        }
        // An iteration leaves the stack pointer as it found it, though not every change is tracked.
        self.registers[usize::from(convention.stack_pointer.0)] = stack_pointer;
        if let Some(address) = address
            && facts.stores
        {
            self.memory.insert(address, (result, self.last_call));
        }
        if decoded.flow == Flow::Call {
            self.last_call = unique;
        }
        address
    }
}

//! What is known about the registers at one point in a function.

use super::candidates::Candidate;
use super::table::{JumpTable, Length};
use crate::isa::decoder::{Convention, SCRATCH, Sum, ValueOp};
use crate::isa::{Float, Flow, Reference, Register, Registers};
use crate::model::Address;

/// A smaller immediate is assumed to be a count or the offset of a field, not an address.
const MIN_ADDRESS: u64 = 0x1_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Value {
    /// A number that was built from immediates.
    Number(u64),
    /// An address that was derived from the program counter.
    Address(u64),
    /// An index into a table of this length. It may be scaled.
    Index(Length),
    /// The address of some element of the array at `start`.
    Element { start: u64, length: Length },
    /// Some entry that was loaded from this table, plus `JumpTable::base`.
    Entry(JumpTable),
}

impl Value {
    fn constant(self) -> Option<u64> {
        match self {
            Self::Number(value) | Self::Address(value) => Some(value),
            _ => None,
        }
    }

    fn address(self) -> Option<u64> {
        match self {
            Self::Number(value) if (MIN_ADDRESS..MIN_ADDRESS.wrapping_neg()).contains(&value) => {
                Some(value)
            }
            Self::Address(value) => Some(value),
            _ => None,
        }
    }
}

/// The addresses and constants that one instruction uses.
#[derive(Default)]
pub struct OperandInfo {
    pub reference: Option<Reference>,
    /// The start of an array that the instruction indexes, and the size of an element.
    pub array: Option<(Address, u32)>,
    pub table: Option<JumpTable>,
    pub on_stack: bool,
    pub constant: Option<Float>,
    /// The size of each floating-point number at `reference`.
    pub floats_in_memory: Option<u8>,
}

impl OperandInfo {
    fn drop_mode_bit(&mut self) {
        if let Some(Reference::Destination(address)) = &mut self.reference {
            address.0 &= !1;
        }
        if let Some(table) = &mut self.table {
            table.mode_bit = true;
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Values {
    known: Vec<(Register, Value)>,
    /// At least the registers in `known`. Most instructions touch none of them.
    maybe_known: Registers,
    /// The register and the constant of the last comparison.
    compared: Option<(Register, u64)>,
    /// The registers that hold a fixed address on the stack.
    framed: Registers,
}

impl Values {
    pub fn in_frame(framed: Registers) -> Self {
        Self { framed, ..Self::default() }
    }

    pub fn framed(&self) -> Registers {
        self.framed
    }

    /// Keeps only what `other` also knows. Returns whether anything was lost.
    pub fn meet(&mut self, other: &Self) -> bool {
        let before = (self.known.len(), self.framed);
        self.framed = self.framed.shared_with(other.framed);
        self.known.retain(|fact| other.known.contains(fact));
        if self.compared != other.compared {
            self.compared = None;
        }
        (self.known.len(), self.framed) != before
    }

    /// Like [`Self::meet`], but only for `registers`.
    pub fn meet_in(&mut self, registers: Registers, other: &Self) -> bool {
        let before = (self.known.len(), self.framed);
        self.framed = self.framed.without(registers.without(other.framed));
        self.known.retain(|fact| !registers.contains(fact.0) || other.known.contains(fact));
        (self.known.len(), self.framed) != before
    }

    /// Applies the effect of `candidate`, whose bytes end at the address `end`.
    #[inline(always)]
    pub fn run(
        &mut self,
        candidate: &Candidate,
        end: Address,
        convention: Convention,
    ) -> OperandInfo {
        let on_stack = self.follow_frame(candidate, convention);
        let mut info = OperandInfo { on_stack, ..OperandInfo::default() };
        let mut assigned = Registers::default();
        for &op in &candidate.value_ops {
            if let Some((register, value)) = self.op(op, end, &mut info) {
                self.set(register, value);
                assigned.insert(register);
            }
        }
        let instruction = &candidate.instruction;
        let mut lost = instruction.facts.writes.without(assigned);
        lost.insert(SCRATCH);
        if instruction.flow == Flow::Call {
            lost = lost.with(self.maybe_known.without(convention.preserved.with(assigned)));
        }
        self.forget(lost);
        self.compared.take_if(|(register, _)| instruction.facts.writes.contains(*register));
        info
    }

    /// Tracks which registers point into the frame, and returns whether `candidate` accesses the
    /// stack.
    fn follow_frame(&mut self, candidate: &Candidate, convention: Convention) -> bool {
        let Convention { preserved, stack_pointer, frame_pointers } = convention;
        let before = self.framed;
        let instruction = &candidate.instruction;
        self.framed = before.without(instruction.facts.writes);
        if instruction.flow == Flow::Call {
            self.framed = self.framed.shared_with(preserved);
        }
        if let [ValueOp::Assign(to, Sum { base: Some(from), index: None, .. })] =
            candidate.value_ops[..]
            && to != from
            && (from == stack_pointer || before.without(frame_pointers).contains(from))
        {
            self.framed.insert(to);
        }
        let framed = before.shared_with(frame_pointers);
        instruction.facts.base.is_some_and(|base| base == stack_pointer || framed.contains(base))
    }

    fn get(&self, register: Register) -> Option<Value> {
        if !self.maybe_known.contains(register) {
            return None;
        }
        self.known.iter().find(|fact| fact.0 == register).map(|fact| fact.1)
    }

    fn set(&mut self, register: Register, value: Option<Value>) {
        self.forget([register].into_iter().collect());
        if let Some(value) = value {
            self.known.push((register, value));
            self.maybe_known.insert(register);
        }
    }

    #[inline]
    fn forget(&mut self, registers: Registers) {
        if self.maybe_known.overlaps(registers) {
            self.known.retain(|fact| !registers.contains(fact.0));
            self.maybe_known = self.maybe_known.without(registers);
        }
    }

    /// Handles a second bounds check of an index. The table may be as short as the second check
    /// allows, even if it is indexed by an earlier copy. So the first bound becomes only a maximum.
    fn doubt_copies_of(&mut self, register: Register) {
        if let Some(checked @ Value::Index(Length::Checked(count))) = self.get(register) {
            let copies = self.known.iter_mut().filter(|fact| fact.1 == checked);
            copies.for_each(|fact| fact.1 = Value::Index(Length::AtMost(count)));
        }
    }

    /// Evaluates `op`. Returns the register that it changes, and the new value if that is known.
    fn op(
        &mut self,
        op: ValueOp,
        end: Address,
        info: &mut OperandInfo,
    ) -> Option<(Register, Option<Value>)> {
        match op {
            ValueOp::Assign(to, sum) => {
                let value = self.sum(sum);
                let computes = sum.relative || sum.constant != 0;
                if let (Some(Value::Address(address)), true) = (value, computes && to != SCRATCH) {
                    info.reference = Some(memory(address, 0));
                }
                return Some((to, value));
            }
            ValueOp::Anchor(to, sum) => return Some((to, self.sum(sum))),
            ValueOp::Insert { to, from, keep, bits } => {
                let value = self.get(from).and_then(Value::constant);
                return Some((to, value.map(|value| Value::Number(value & keep | bits))));
            }
            ValueOp::Extend { to, from, size, signed } => {
                return Some((to, self.extended(from, size, signed)));
            }
            ValueOp::Load { to, from, size, signed } => {
                let array = self.access(from, size, info);
                let table =
                    array.map(|(start, length)| JumpTable::new(start, length, size, signed));
                return Some((to, table.map(Value::Entry)));
            }
            ValueOp::Access(sum, size) => drop(self.access(sum, size, info)),
            ValueOp::FloatsInMemory(size) => info.floats_in_memory = Some(size),
            ValueOp::FloatIn(register, size) => {
                info.constant = Float::plausible(self.get(register)?.constant()?, size);
            }
            ValueOp::Limit(to, max) => {
                return Some((to, count(max, true).map(Length::AtMost).map(Value::Index)));
            }
            ValueOp::Compare(register, constant) => self.compared = Some((register, constant)),
            ValueOp::Below(low, high) => {
                let bound = |register| self.get(register).and_then(Value::constant);
                let inclusive = bound(high).is_none();
                self.compared =
                    Some(if inclusive { (high, bound(low)?) } else { (low, bound(high)?) });
                return self.op(ValueOp::Guard { inclusive }, end, info);
            }
            ValueOp::Guard { inclusive } => {
                let (register, constant) = self.compared.take()?;
                self.doubt_copies_of(register);
                let length = Length::Checked(count(constant, inclusive)?);
                return Some((register, Some(Value::Index(length))));
            }
            ValueOp::Goto(register) => match self.get(register)? {
                Value::Entry(table) => info.table = Some(table),
                value => {
                    info.reference = Some(Reference::Destination(Address(value.address()?)));
                }
            },
            ValueOp::ModeBit => info.drop_mode_bit(),
            ValueOp::TableMayFollow if info.reference.is_none() => {
                info.table.get_or_insert(JumpTable::of_distances(end));
            }
            ValueOp::TableMayFollow => {}
        }
        None
    }

    fn extended(&self, from: Register, size: u8, signed: bool) -> Option<Value> {
        match self.get(from)? {
            Value::Entry(table) if table.size == size => {
                Some(Value::Entry(JumpTable { signed, ..table }))
            }
            value @ Value::Entry(table) if table.size < size => Some(value),
            value @ Value::Index(_) => Some(value),
            _ => None,
        }
    }

    /// Records an access to memory. If it indexes an array, returns the array's start and length.
    fn access(&self, sum: Sum, size: u8, info: &mut OperandInfo) -> Option<(Address, Length)> {
        match self.sum(sum)? {
            Value::Element { start, length } => {
                info.array = sum.index.map(|_| (Address(start), size.into()));
                Some((Address(start), length))
            }
            value => {
                info.reference = Some(memory(value.address()?, size));
                None
            }
        }
    }

    #[inline]
    fn sum(&self, sum: Sum) -> Option<Value> {
        let constant =
            if sum.relative { Value::Address(sum.constant) } else { Value::Number(sum.constant) };
        // Most sums are a small distance from a register of which nothing is known.
        if sum.index.is_none()
            && sum.base.is_some_and(|base| !self.maybe_known.contains(base))
            && constant.address().is_none()
        {
            return None;
        }
        let mut total = Some(constant);
        if let Some(base) = sum.base {
            total = add(total, self.get(base));
        }
        if let Some(index) = sum.index {
            total = add(total, self.get(index).and_then(|value| shifted(value, sum.shift)));
        }
        total
    }
}

fn memory(address: u64, size: u8) -> Reference {
    Reference::Memory { address: Address(address), size: size.into() }
}

fn count(bound: u64, inclusive: bool) -> Option<u32> {
    u16::try_from(bound).ok().map(|bound| u32::from(bound) + u32::from(inclusive))
}

fn shifted(value: Value, shift: u8) -> Option<Value> {
    match value {
        _ if shift == 0 => Some(value),
        Value::Number(number) => number.checked_shl(shift.into()).map(Value::Number),
        Value::Index(_) => Some(value),
        Value::Entry(table) if table.base == 0 && table.shift == 0 && shift < 8 => {
            Some(Value::Entry(JumpTable { shift, ..table }))
        }
        _ => None,
    }
}

/// The sum of two values, either of which may be unknown.
fn add(a: Option<Value>, b: Option<Value>) -> Option<Value> {
    use Value::{Address, Element, Entry, Index, Number};
    let one_way = |a: Value, b: Option<Value>| match (a, b) {
        (_, Some(Number(0))) => Some(a),
        (Number(a), Some(Number(b))) => Some(Number(a.wrapping_add(b))),
        (Address(a), Some(Number(b))) => Some(Address(a.wrapping_add(b))),
        (Entry(table), Some(Number(b) | Address(b))) => {
            Some(Entry(JumpTable { base: table.base.wrapping_add(b), ..table }))
        }
        (_, Some(Index(length))) => Some(Element { start: a.address()?, length }),
        (_, None) => Some(Element { start: a.address()?, length: Length::Unknown }),
        _ => None,
    };
    a.and_then(|a| one_way(a, b)).or_else(|| one_way(b?, a))
}

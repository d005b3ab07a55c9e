//! A thread's registers and its dumped stack, and the step from one frame to its caller's.

use gimli::{EndianSlice, EvaluationResult, Format, Location, Value};

use crate::code::byte_order;
use crate::ingest::chains::tables::column;
use crate::isa::frames::{Abi, Column, Rule, Rules};
use crate::model::{Address, Endian};
use crate::perf::UserRegisters;

/// Why a value is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The value is on the stack, but above the part that was dumped.
    AboveDump,
    /// The value is below the stack pointer, where nothing is dumped.
    BelowDump,
    /// The sample lacks a register.
    Register,
    /// The rule gives an impossible result.
    Astray,
}

#[derive(Clone)]
pub struct State<'a> {
    pub abi: &'static Abi,
    endian: Endian,
    values: [Result<u64, Fault>; Column::COUNT],
    /// The address of the first byte of `dump`.
    bottom: u64,
    dump: &'a [u8],
}

impl<'a> State<'a> {
    pub fn new(
        abi: &'static Abi,
        endian: Endian,
        registers: &UserRegisters,
        dump: &'a [u8],
    ) -> Self {
        let values = [Err(Fault::Register); Column::COUNT];
        let mut state = Self { abi, endian, values, bottom: 0, dump };
        for (number, &column) in (0..).zip(abi.sampled) {
            if let Some(value) = registers.get(number) {
                state.set(column, Ok(state.wrapped(value)));
            }
        }
        state.bottom = state.get(abi.stack_pointer).unwrap_or(0);
        state
    }

    #[inline]
    pub fn get(&self, column: Column) -> Result<u64, Fault> {
        self.values[usize::from(column.0)]
    }

    #[inline]
    pub fn set(&mut self, column: Column, value: Result<u64, Fault>) {
        if column != Column::UNUSED {
            self.values[usize::from(column.0)] = value;
        }
    }

    #[inline]
    fn wrapped(&self, value: u64) -> u64 {
        value & u64::MAX >> (64 - 8 * self.abi.word)
    }

    /// A bound on the number of frames: all but a few keep their return address on the stack.
    pub fn max_frames(&self) -> usize {
        self.dump.len() / usize::from(self.abi.word) + 8
    }

    /// Whether `address` is in the stack, as far as that was dumped.
    fn is_dumped(&self, address: u64) -> bool {
        address.wrapping_sub(self.bottom) < self.dump.len() as u64
    }

    #[inline]
    pub fn read(&self, address: u64, size: u8) -> Result<u64, Fault> {
        /// An address that is further than this from the dump is not on the stack.
        const NEAR: u64 = 8 << 20;
        let offset = address.wrapping_sub(self.bottom);
        let rest = usize::try_from(offset).ok().and_then(|offset| self.dump.get(offset..));
        match (rest.unwrap_or_default(), self.endian) {
            (&[a, b, c, d, e, f, g, h, ..], Endian::Little) if size == 8 => {
                Ok(u64::from_le_bytes([a, b, c, d, e, f, g, h]))
            }
            (rest, endian) if rest.len() >= size.into() => {
                Ok(crate::isa::number(&rest[..size.into()], endian))
            }
            _ if offset < NEAR => Err(Fault::AboveDump),
            _ if offset.wrapping_neg() < NEAR => Err(Fault::BelowDump),
            _ => Err(Fault::Astray),
        }
    }

    #[inline]
    fn value(&self, rule: &Rule) -> Result<u64, Fault> {
        let sum = |base, distance| Ok(self.wrapped(self.get(base)?.wrapping_add_signed(distance)));
        match *rule {
            Rule::Sum(base, distance) => sum(base, distance),
            Rule::At(base, distance) => self.read(sum(base, distance)?, self.abi.word),
            Rule::Expression(ref program) => self.evaluate(program),
            Rule::AtExpression(ref program) => self.read(self.evaluate(program)?, self.abi.word),
            Rule::Undefined => Err(Fault::Astray),
        }
    }

    /// Runs a DWARF expression. Its stack starts with the CFA, if that is known yet.
    #[inline(never)]
    fn evaluate(&self, program: &[u8]) -> Result<u64, Fault> {
        const MAX_STEPS: u32 = 256;
        let encoding =
            gimli::Encoding { address_size: self.abi.word, format: Format::Dwarf32, version: 4 };
        let program = gimli::Expression(EndianSlice::new(program, byte_order(self.endian)));
        let mut evaluation = program.evaluation(encoding);
        evaluation.set_max_iterations(MAX_STEPS);
        if let Ok(cfa) = self.get(Column::CFA) {
            evaluation.set_initial_value(cfa);
        }
        let mut need = evaluation.evaluate();
        loop {
            need = match need.or(Err(Fault::Astray))? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.get(column(register))?))
                }
                EvaluationResult::RequiresMemory { address, size: size @ ..=8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.read(address, size)?))
                }
                _ => return Err(Fault::Astray),
            };
        }
        match evaluation.as_result().first().map(|piece| &piece.location) {
            Some(&Location::Address { address }) => Ok(address),
            Some(Location::Value { value }) => value.to_u64(u64::MAX).or(Err(Fault::Astray)),
            _ => Err(Fault::Astray),
        }
    }

    /// The first half of a step to the caller. It changes nothing but the CFA.
    #[inline]
    pub fn return_address(&mut self, rules: &Rules) -> Result<Address, Fault> {
        self.set(Column::CFA, Err(Fault::Astray));
        let cfa = self.value(&rules.cfa)?;
        self.set(Column::CFA, Ok(cfa));
        let address = self.value(&rules.return_address)? & self.abi.address_bits;
        // A caller's frame lies above its callee's, so that every walk ends.
        let rise = cfa.wrapping_sub(self.get(self.abi.stack_pointer)?).cast_signed();
        let stays = rise == self.abi.frame_bias && Ok(address) == self.get(self.abi.pc);
        if !rules.is_signal && (rise < 0 || stays) || self.is_dumped(address) {
            return Err(Fault::Astray);
        }
        Ok(Address(address))
    }

    /// The second half of a step, after [`Self::return_address`]. `scratch` holds the new values
    /// meanwhile, since each rule reads the old ones.
    #[inline]
    pub fn leave(&mut self, rules: &Rules, to: Address, scratch: &mut Vec<Result<u64, Fault>>) {
        scratch.clear();
        scratch.extend(rules.saved.iter().map(|(_, rule)| self.value(rule)));
        let stack = self.get(Column::CFA).map(|cfa| cfa.wrapping_add_signed(-self.abi.frame_bias));
        self.set(self.abi.stack_pointer, stack);
        for (&(column, _), &value) in rules.saved.iter().zip(&*scratch) {
            // Unwind tables may still name a stack slot after the epilogue has popped it.
            if value != Err(Fault::BelowDump) {
                self.set(column, value);
            }
        }
        self.set(self.abi.pc, Ok(to.0));
        if let Some(link) = self.abi.link
            && !rules.is_signal
        {
            self.set(link, Ok(to.0));
        }
    }
}

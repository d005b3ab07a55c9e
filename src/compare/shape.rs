//! Hashes a function's instructions without their addresses, so that code can be compared with code
//! at another address.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHasher};

use super::stem::Stem;
use crate::analysis::{Disassembly, Operand};
use crate::ingest::Recording;
use crate::isa::{self, Flow, Instruction, Operation, Reference, Role};
use crate::model::{Address, ObjectKind};

/// The lowest address at which executables are linked. Smaller numbers are never treated as
/// addresses.
const MIN_ADDRESS: u64 = 0x40_0000;
/// The number of instructions with which a JIT builds an address from constants: 3 on AArch64, and
/// 5 on POWER.
const ADDRESS_BUILDERS: [usize; 2] = [3, 5];

pub fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// One instruction, as three hashes of increasing detail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Token {
    pub opcode: u64,
    /// The opcode with its numbers and the names that it refers to, but without its registers.
    pub meaning: u64,
    /// The opcode with all its operands, except for targets inside the function.
    pub whole: u64,
    /// Whether it reads memory, and whether it writes it.
    pub memory: [bool; 2],
    pub starts_block: bool,
    pub in_loop: bool,
    /// Whether the row is padding or data, which varies with the code's address.
    pub is_filler: bool,
}

pub fn tokens(code: &Disassembly, recording: &Recording) -> Vec<Token> {
    let has_address_operands = code.machine.is_some_and(isa::has_address_operands);
    let tokenizer = Tokenizer { code, recording, has_address_operands };
    let builds = |a: &Instruction, b: &Instruction| {
        !has_address_operands
            && tokenizer.builds(a)
            && tokenizer.builds(b)
            && a.facts.writes == b.facts.writes
            && b.facts.reads == b.facts.writes
    };
    let mut tokens = Vec::with_capacity(code.instructions.len());
    for run in code.instructions.chunk_by(builds) {
        let is_address = ADDRESS_BUILDERS.contains(&run.len())
            && code.function_ref.object.kind == ObjectKind::Jit;
        run.iter().for_each(|_| tokens.push(tokenizer.token(tokens.len(), is_address)));
    }
    tokens
}

/// The instructions of the function that the one at `index` jumps to or points at.
pub fn destinations(code: &Disassembly, index: usize) -> impl Iterator<Item = usize> {
    let is_code = |&to: &usize| code.instructions[to].flow != Flow::Data;
    let cases = code.instructions[index].table.iter().filter_map(|&offset| code.at(offset));
    code.local_destination(index).into_iter().chain(cases).filter(is_code)
}

/// A hash that is equal for code that differs only in addresses.
pub fn fingerprint(code: &Disassembly, tokens: &[Token]) -> u64 {
    let count = |seen: &mut usize, token: &Token| {
        Some(std::mem::replace(seen, *seen + usize::from(!token.is_filler)))
    };
    let positions: Vec<_> = tokens.iter().scan(0, count).collect();
    let mut hasher = FxHasher::default();
    for (index, token) in tokens.iter().enumerate().filter(|(_, token)| !token.is_filler) {
        token.whole.hash(&mut hasher);
        destinations(code, index).for_each(|to| positions[to].hash(&mut hasher));
    }
    hasher.finish()
}

struct Tokenizer<'a> {
    code: &'a Disassembly,
    recording: &'a Recording,
    has_address_operands: bool,
}

impl Tokenizer<'_> {
    /// Whether the instruction computes a register from only constants and that register.
    fn builds(&self, instruction: &Instruction) -> bool {
        let facts = &instruction.facts;
        instruction.flow == Flow::Next
            && !(facts.loads || facts.stores)
            && facts.reads.without(facts.writes) == Default::default()
    }

    fn token(&self, index: usize, builds_address: bool) -> Token {
        let code = self.code;
        let instruction = &self.code.instructions[index];
        let mut meaning = FxHasher::default();
        let mut registers = FxHasher::default();
        let mut refers = instruction.target.is_some();
        for (role, piece) in instruction.text.pieces() {
            match role {
                Role::Target => {}
                Role::Number => match number(piece) {
                    Some(number) if builds_address || self.is_reference(instruction, number) => {
                        refers = true;
                    }
                    Some(number) if self.is_address(number) => {}
                    _ => piece.hash(&mut meaning),
                },
                _ => piece.hash(&mut registers),
            }
        }
        match if refers { code.operands.get(&index) } else { None } {
            Some(Operand::Leaves(to) | Operand::Names(to)) => {
                // A name that is only an address has an empty stem, so it adds nothing to the hash.
                Stem::of(&to.name).text.bytes().for_each(|byte| meaning.write_u8(byte));
                if to.function_ref.is_none() {
                    to.distance.hash(&mut meaning);
                }
            }
            Some(&Operand::Value(at, size)) => {
                let bytes = &code.bytes[at.0 as usize..][..size as usize];
                if !self.holds_address(bytes) {
                    bytes.hash(&mut meaning);
                }
            }
            _ => {}
        }
        let opcode = hash(instruction.opcode());
        let facts = &instruction.facts;
        let meaning = hash((opcode, meaning.finish()));
        let starts_block = code.graph.blocks[code.graph.block_of(index)].start == index;
        Token {
            opcode,
            meaning,
            whole: hash((meaning, registers.finish())),
            memory: [facts.loads, facts.stores],
            starts_block,
            in_loop: code.loops_around(index).next().is_some(),
            is_filler: facts.operation == Operation::Nop
                || instruction.flow == Flow::Data && code.machine.is_some_and(isa::decodes),
        }
    }

    /// Whether `number` in the instruction's text stands for the address that it refers to. Only on
    /// x86 can such an instruction have other numbers too.
    fn is_reference(&self, instruction: &Instruction, number: u64) -> bool {
        let next = self.code.function_ref.address.plus(instruction.offset).0;
        let next = next.wrapping_add(instruction.size.into());
        match instruction.reference {
            Some(Reference::Memory { address, .. } | Reference::Destination(address))
                if self.has_address_operands =>
            {
                let is_relative = instruction.facts.pc_relative;
                address.0 == number
                    || address.0 == next.wrapping_add(number)
                    || address.0 == next.wrapping_sub(number)
                    || is_relative && matches!(instruction.flow, Flow::Call | Flow::Jump)
            }
            Some(_) => true,
            // This is the address of a page, which a later instruction completes.
            None => instruction.facts.pc_relative,
        }
    }

    /// Whether `number` is an address. In a binary, it is if the file has content or a symbol
    /// there. JIT code also points into heaps that we know nothing about, so there any
    /// pointer-sized number counts, unless it looks like a mask.
    fn is_address(&self, number: u64) -> bool {
        let function_ref = &self.code.function_ref;
        let address = Address(number);
        let is_mask = || (number + 1).is_power_of_two() || number as u32 == 0 && number < 1 << 46;
        match number {
            ..MIN_ADDRESS => false,
            0x1_0000_0000..0x1_0000_0000_0000 if function_ref.object.kind == ObjectKind::Jit => {
                !is_mask()
            }
            _ => {
                self.recording.read(function_ref, address, 1).is_some()
                    || self.recording.locate(function_ref, address).is_some()
            }
        }
    }

    fn holds_address(&self, bytes: &[u8]) -> bool {
        let is_address = |endian| self.is_address(isa::number(bytes, endian));
        bytes.len() == 8 && self.code.machine.is_some_and(|machine| is_address(machine.endian))
    }
}

/// Reads `$0x1f`, `#-16` and the like.
fn number(text: &str) -> Option<u64> {
    let text = text.trim_start_matches(['$', '#']);
    let digits = text.trim_start_matches('-');
    let size = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    size.ok().map(|size| if digits.len() < text.len() { size.wrapping_neg() } else { size })
}

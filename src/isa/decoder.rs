//! The interface of a decoder, which each architecture implements, and helpers for bit fields.

use super::{Facts, Flow, MachineCode, Mode, Operation, Register, Registers, Syntax, Text};
use crate::model::{Address, Endian, Offset};

/// Makes the decoder of one function. Without a syntax, it may leave the text of instructions empty.
pub type NewDecoder = for<'a> fn(&MachineCode<'a>, Option<Syntax>) -> Box<dyn Decoder + 'a>;

/// Decodes one instruction at a time. Each function gets its own decoder, which may keep state.
pub trait Decoder {
    /// Decodes the instruction at `offset`. Returns `None` if the bytes cannot be an instruction.
    fn decode(&mut self, code: &MachineCode, offset: Offset, mode: Mode) -> Option<Decoded>;

    /// The bytes of the instruction at `offset`, if they would decode the same at any address. They
    /// are the key of a cache, so a decoder should implement this only if it is much cheaper than
    /// [`Self::decode`].
    fn encoding(&mut self, _code: &MachineCode, _offset: Offset) -> Option<Encoding> {
        None
    }

    /// Decodes `bytes` as a row of their own, if they are only prefixes. Code may jump over a
    /// `lock` prefix, into the rest of the instruction.
    fn prefixes(&self, _bytes: &[u8]) -> Option<Decoded> {
        None
    }
}

/// Up to 15 bytes packed into a number, after a leading 1 that preserves their count.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Encoding(u128);

impl Encoding {
    pub fn of(bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(1, |bits, &byte| bits << 8 | u128::from(byte)))
    }
}

/// The calling convention: how functions use the registers.
#[derive(Clone, Copy)]
pub struct Convention {
    /// The registers that keep their value across a call.
    pub preserved: Registers,
    pub stack_pointer: Register,
    /// The registers that may be a frame pointer. One counts as such only where it has been derived
    /// from the stack pointer.
    pub frame_pointers: Registers,
}

/// What can be known from one instruction's bytes alone. See [`super::Instruction`] for the fields.
#[derive(Clone, Debug, Default)]
pub struct Decoded {
    pub size: u32,
    pub flow: Flow,
    pub falls_through: bool,
    pub target: Option<Address>,
    pub facts: Facts,
    pub text: Text,
    pub rarity: Rarity,
    /// The instruction's effect on registers, as far as is needed to track addresses.
    pub value_ops: Vec<ValueOp>,
}

impl Decoded {
    pub fn new(size: u32) -> Self {
        Self { size, falls_through: true, ..Self::default() }
    }

    /// The row for an encoding that the decoder does not know. It falls through, because it may be
    /// an instruction of a newer extension.
    pub fn unknown(directive: &str, size: u32, bits: u64) -> Self {
        let text = Text::directive(directive, size, bits);
        Self { text, rarity: Rarity::Rare, ..Self::new(size) }
    }

    /// Marks the instruction as a jump, call or return. A `conditional` jump is a branch.
    pub fn transfers(&mut self, flow: Flow, conditional: bool) {
        self.flow = if flow == Flow::Jump && conditional { Flow::Branch } else { flow };
        self.falls_through = conditional || flow == Flow::Call;
    }

    pub fn traps(&mut self, conditional: bool) {
        self.facts.operation = Operation::Trap;
        self.falls_through = conditional;
    }

    /// Marks the instruction as a no-op of the kind that fills the space between blocks.
    pub fn pads(&mut self) {
        self.facts.operation = Operation::Nop;
        self.rarity = Rarity::Padding;
    }
}

/// How rarely compilers emit an instruction. This tells code from data where no known path leads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rarity {
    #[default]
    Usual,
    /// Compilers use it to fill the space between blocks.
    Padding,
    /// Compilers emit it, but seldom at the start of a block.
    Unusual,
    /// Data decodes to it more often than a compiler emits it.
    Rare,
    /// No compiler emits it.
    Never,
}

/// A register that no machine has. It holds a value between two [`ValueOp`]s of one instruction.
pub const SCRATCH: Register = Register(127);

/// One part of an instruction's effect, in a form that all architectures share. `sweep::values`
/// evaluates these to find the addresses, constants and jump tables that code uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueOp {
    Assign(Register, Sum),
    /// Like `Assign`, for a partial address that should not be named, such as the page of `adrp`.
    Anchor(Register, Sum),
    /// `to = from & keep | bits`, which builds a constant piece by piece.
    Insert {
        to: Register,
        from: Register,
        keep: u64,
        bits: u64,
    },
    /// Sign-extends or zero-extends the low `size` bytes of `from`.
    Extend {
        to: Register,
        from: Register,
        size: u8,
        signed: bool,
    },
    Load {
        to: Register,
        from: Sum,
        size: u8,
        signed: bool,
    },
    /// Any other access to memory, with its size in bytes.
    Access(Sum, u8),
    /// The memory that was just accessed holds floating-point numbers of this size in bytes.
    FloatsInMemory(u8),
    /// The register is moved into a floating-point register, as a number of this size in bytes.
    FloatIn(Register, u8),
    /// The register is masked, so that it now holds at most this value.
    Limit(Register, u64),
    Compare(Register, u64),
    /// A branch on whether the first register is below the second. Either may hold a bound.
    Below(Register, Register),
    /// A branch on whether the last `Compare` found its register below its constant: the bounds
    /// check before a jump table. With `inclusive`, the constant is itself a valid index.
    Guard {
        inclusive: bool,
    },
    /// An indirect jump or call.
    Goto(Register),
    /// Bit 0 of the jump's target chooses the instruction set, and is not part of the address.
    ModeBit,
    /// If the jump's table cannot be traced, assume a table of 32-bit offsets right after the jump.
    TableMayFollow,
}

/// `constant + base + (index << shift)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub constant: u64,
    /// Whether `constant` derives from the program counter, and so is certainly an address.
    pub relative: bool,
    pub base: Option<Register>,
    pub index: Option<Register>,
    pub shift: u8,
}

impl Sum {
    pub fn number(constant: u64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn address(address: Address) -> Self {
        Self { constant: address.0, relative: true, ..Self::default() }
    }

    pub fn of(base: Register) -> Self {
        Self { base: Some(base), ..Self::default() }
    }

    pub fn plus(self, distance: i64) -> Self {
        Self { constant: self.constant.wrapping_add_signed(distance), ..self }
    }

    pub fn indexed(self, index: Register, shift: u8) -> Self {
        Self { index: Some(index), shift, ..self }
    }
}

/// Reads up to eight bytes as an unsigned number.
pub fn number(bytes: &[u8], endian: Endian) -> u64 {
    let append = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
    match endian {
        Endian::Big => bytes.iter().fold(0, append),
        Endian::Little => bytes.iter().rev().fold(0, append),
    }
}

/// The low `bits` bits of `value` as a signed number.
pub fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)).cast_signed() >> (64 - bits)
}

/// A bit field that is split across an instruction: the lowest bit and the width of each part, the
/// most significant part first.
pub type Parts = &'static [(u32, u32)];

/// An instruction of a machine whose instructions are 32 bits wide.
#[derive(Clone, Copy)]
pub struct Word(pub u32);

impl Word {
    pub fn at(code: &MachineCode, offset: Offset, endian: Endian) -> Option<Self> {
        let bytes = code.bytes.get(offset.0 as usize..)?.get(..4)?;
        Some(Self(number(bytes, endian) as u32))
    }

    /// The `width` bits from bit `low` up, where bit 0 is the least significant.
    pub fn bits(self, low: u32, width: u32) -> u32 {
        self.0 >> low & ((1 << width) - 1)
    }

    pub fn bit(self, position: u32) -> bool {
        self.bits(position, 1) == 1
    }

    pub fn signed(self, low: u32, width: u32) -> i64 {
        sign_extend(self.bits(low, width).into(), width)
    }

    /// Joins the parts of a split field into one number.
    pub fn gather(self, parts: Parts) -> u32 {
        parts.iter().fold(0, |value, &(low, width)| value << width | self.bits(low, width))
    }

    pub fn is(self, mask: u32, value: u32) -> bool {
        self.0 & mask == value
    }

    /// The register in the five bits from `low` up.
    pub fn register(self, low: u32) -> Register {
        Register(self.bits(low, 5) as u8)
    }
}

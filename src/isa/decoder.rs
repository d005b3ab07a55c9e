//! The decoder of one instruction at a time, which each architecture supplies.

use super::{Facts, Flow, MachineCode, Mode, Operation, Register, Registers, Role, Text};
use crate::model::{Address, Endian, Offset};

/// Serves one function, and so may remember what it has seen in it.
pub trait Decoder {
    /// The instruction at `offset`, which lies in `code`; none if the bytes cannot be one.
    fn decode(&mut self, code: &MachineCode, offset: Offset, mode: Mode) -> Option<Decoded>;

    /// The bytes of the instruction at `offset`, if they decode alike anywhere in the function. It
    /// is for a decoder that can tell so at a fraction of the cost of [`Self::decode`].
    fn encoding(&self, _code: &MachineCode, _offset: Offset) -> Option<Encoding> {
        None
    }

    /// The row for `bytes`, if they are only prefixes, which a jump may skip.
    fn prefixes(&self, _bytes: &[u8]) -> Option<Decoded> {
        None
    }

    /// Instructions start at multiples of this.
    fn alignment(&self, mode: Mode) -> u32;

    fn convention(&self) -> Convention;
}

/// Up to 15 bytes, and their number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Encoding(u128);

impl Encoding {
    pub fn of(bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(1, |bits, &byte| bits << 8 | u128::from(byte)))
    }
}

/// How functions use the registers.
#[derive(Clone, Copy)]
pub struct Convention {
    /// Those that keep their value across a call.
    pub preserved: Registers,
    pub stack_pointer: Register,
    /// Each is a frame pointer only where it has been derived from the stack pointer.
    pub frame_pointers: Registers,
}

/// What an instruction's own bytes say. Most fields are those of [`super::Instruction`].
#[derive(Clone, Debug, Default)]
pub struct Decoded {
    pub size: u32,
    pub flow: Flow,
    pub falls_through: bool,
    pub target: Option<Address>,
    pub facts: Facts,
    pub text: Text,
    pub look: Look,
    /// As much of what it does as serves to follow addresses, in order.
    pub steps: Vec<Step>,
}

impl Decoded {
    pub fn new(size: u32) -> Self {
        Self { size, falls_through: true, ..Self::default() }
    }

    /// The row for an encoding that the decoder does not know. Control goes on past it, since it
    /// may well be an instruction of a newer extension.
    pub fn unknown(directive: &str, size: u32, bits: u64) -> Self {
        let mut text = Text::starting(directive);
        text.push(Role::Other, " ");
        text.push(Role::Number, &format!("{bits:#0width$x}", width = 2 + 2 * size as usize));
        Self { text, look: Look::Rare, ..Self::new(size) }
    }

    /// Makes this a transfer of control. A `conditional` jump is a branch.
    pub fn transfers(&mut self, flow: Flow, conditional: bool) {
        self.flow = if flow == Flow::Jump && conditional { Flow::Branch } else { flow };
        self.falls_through = conditional || flow == Flow::Call;
    }

    pub fn traps(&mut self, conditional: bool) {
        (self.facts.operation, self.falls_through) = (Operation::Trap, conditional);
    }

    /// Makes this a no-op of the kind that fills the space between blocks.
    pub fn pads(&mut self) {
        (self.facts.operation, self.look) = (Operation::Nop, Look::Padding);
    }
}

/// What an instruction suggests about bytes that no known path leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Look {
    #[default]
    Usual,
    /// It fills the space between blocks.
    Padding,
    /// Compilers emit it, but it is no likely way for a block to begin.
    Unusual,
    /// Data decodes to it more often than a compiler emits it.
    Rare,
    /// No compiler emits it.
    Nonsense,
}

/// Holds a value from one step of an instruction to the next.
pub const SCRATCH: Register = Register(127);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Assign(Register, Sum),
    /// Like `Assign`, for an address that means nothing yet, such as a page or the program counter.
    Anchor(Register, Sum),
    /// `to = from & keep | bits`, as constants are built piece by piece.
    Insert {
        to: Register,
        from: Register,
        keep: u64,
        bits: u64,
    },
    /// Widens the low `size` bytes of `from`.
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
    /// Any other use of so many bytes of memory.
    Access(Sum, u8),
    /// The memory just used holds floating-point numbers of so many bytes.
    FloatsInMemory(u8),
    /// So many bytes of the register go into a floating-point register.
    FloatIn(Register, u8),
    /// The register now holds at most this.
    Limit(Register, u64),
    Compare(Register, u64),
    /// A branch on whether the first register is below the second, of which one may be a bound.
    Below(Register, Register),
    /// A branch that parts the values below the last comparison's constant from those above.
    Guard {
        inclusive: bool,
    },
    /// An indirect jump or call.
    Goto(Register),
    /// Bit 0 of where the jump goes chooses the instruction set, and is no part of the address.
    ModeBit,
    /// If the jump's table cannot be traced, it may be 32-bit distances right behind the jump.
    TableMayFollow,
}

/// `constant + base + (index << shift)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub constant: u64,
    /// Whether `constant` derives from the program counter, and so is surely an address.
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

/// Up to eight bytes as a number.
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

/// The lowest bit and the width of each part of a field, the most significant part first.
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

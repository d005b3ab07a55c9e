//! The properties of an instruction that the analysis needs, in a form that all architectures
//! share.

use super::{Register, Registers};
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts {
    pub operation: Operation,
    /// Whether the instruction reads memory. A pop does; a call, a plain return and a prefetch do
    /// not.
    pub loads: bool,
    pub stores: bool,
    /// In a pair such as `ldxr` and `stxr`, only the conditional store counts as atomic.
    pub atomic: bool,
    /// The base register of the load or store.
    pub base: Option<Register>,
    /// Whether an operand is a page or an offset from the program counter, as with `adrp` and
    /// `(%rip)`, so that the number in the text changes when the code moves. It is set on x86 and
    /// AArch64.
    pub pc_relative: bool,
    /// The width of a packed operation, load or store. For SVE and RISC-V it is the minimum width.
    /// It is 0 for scalar code, register moves and zeroing.
    pub vector_bits: u16,
    pub reads: Registers,
    pub writes: Registers,
    /// The floating-point constant that the instruction takes from an integer register, or from a
    /// constant pool inside the function.
    pub constant: Option<Float>,
}

impl Facts {
    pub(super) fn uses_memory(&self) -> bool {
        self.loads || self.stores
    }

    /// `operation` must be set first.
    pub(super) fn set_vector_bits(&mut self, bits: u16) {
        let computes = !matches!(self.operation, Operation::Move | Operation::Zero);
        self.vector_bits = if computes { bits } else { 0 };
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operation {
    #[default]
    Other,
    /// Copies one register to another.
    Move,
    /// Clears a register.
    Zero,
    Nop,
    /// A trap that can fall through is conditional.
    Trap,
    /// A division, a remainder or a square root. Estimates such as `rsqrtps` do not count.
    Divide,
    Compare,
    /// A memory barrier, such as `mfence`, `dmb` or `lwsync`.
    Barrier,
}

/// The bits of a floating-point number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    Single(u32),
    Double(u64),
}

impl Float {
    /// The low `size` bytes of `bits` as a float, if that is likely what they mean. Masks and
    /// integers pass through the same registers, and read as NaN or as tiny or huge numbers.
    pub(super) fn plausible(bits: u64, size: u8) -> Option<Self> {
        let (float, value, limit) = match size {
            4 => (Self::Single(bits as u32), f32::from_bits(bits as u32).into(), 1e12),
            8 => (Self::Double(bits), f64::from_bits(bits), 1e40),
            _ => return None,
        };
        (value.is_infinite() || (1.0 / limit..limit).contains(&value.abs())).then_some(float)
    }
}

/// Prints the fewest digits that identify the number: `0.1`, `2.0`, `1e-9`.
impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Single(bits) => write!(f, "{:?}", f32::from_bits(bits)),
            Self::Double(bits) => write!(f, "{:?}", f64::from_bits(bits)),
        }
    }
}

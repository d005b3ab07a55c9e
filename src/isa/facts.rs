//! What an instruction does, as far as analysis asks.

use super::{Register, Registers};
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts {
    pub operation: Operation,
    /// Whether it reads memory. A pop does; a call, a plain return and a prefetch do not.
    pub loads: bool,
    pub stores: bool,
    /// Of a reserving load and its conditional store, only the store is atomic.
    pub atomic: bool,
    /// The register that the address of its load or store counts from.
    pub base: Option<Register>,
    /// The width of a packed operation, load or store, and the least that it can be where the
    /// processor chooses. 0 for scalar code, register moves and zeroing.
    pub vector_bits: u16,
    pub reads: Registers,
    pub writes: Registers,
    /// The number that it takes from an integer register or from the function's own pool.
    pub constant: Option<Float>,
}

impl Facts {
    pub(super) fn uses_memory(&self) -> bool {
        self.loads || self.stores
    }

    /// Follows the setting of `operation`.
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
    /// If control can fall through it, the trap has a condition.
    Trap,
    /// A division, a remainder or a square root, but no estimate of one.
    Divide,
    Compare,
}

/// The bits of a floating-point number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    Single(u32),
    Double(u64),
}

impl Float {
    /// The low `size` bytes of `bits`, if they were likely meant as a number. Masks and integers
    /// pass through the same registers, and read as NaN or as tiny or huge.
    pub(super) fn plausible(bits: u64, size: u8) -> Option<Self> {
        let (float, value, limit) = match size {
            4 => (Self::Single(bits as u32), f32::from_bits(bits as u32).into(), 1e12),
            8 => (Self::Double(bits), f64::from_bits(bits), 1e40),
            _ => return None,
        };
        (value.is_infinite() || (1.0 / limit..limit).contains(&value.abs())).then_some(float)
    }
}

/// With as few digits as tell it from its neighbours: `0.1`, `2.0`, `1e-9`.
impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Single(bits) => write!(f, "{:?}", f32::from_bits(bits)),
            Self::Double(bits) => write!(f, "{:?}", f64::from_bits(bits)),
        }
    }
}

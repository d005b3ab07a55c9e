//! The operand fields of POWER instructions, by their names in the Power ISA.
//!
//! Bit 0 is the least significant, and a prefix is bits 32 to 63.

use crate::isa::decoder::sign_extend;

#[derive(Clone, Copy)]
enum Kind {
    /// A register with this prefix.
    Register(&'static str),
    /// The even register of a pair, of which the field holds half the number.
    Pair(&'static str),
    /// A general register, where 0 means zero.
    Base,
    ConditionBit,
    Unsigned,
    /// Scaled by so many bits.
    Signed(u32),
    /// Scaled by eight, and always negative.
    BelowStack,
}

#[derive(Clone, Copy)]
pub struct Field {
    kind: Kind,
    /// The lowest bit and the width of each part, most significant part first.
    parts: [(u32, u32); 3],
}

impl Field {
    pub fn named(name: &str) -> Option<Self> {
        use Kind::{Base, BelowStack, ConditionBit, Pair, Register, Signed, Unsigned};
        let (kind, parts): (_, &[_]) = match name {
            "RT" => (Register("r"), &[(21, 5)]),
            "RA" => (Register("r"), &[(16, 5)]),
            "RA0" => (Base, &[(16, 5)]),
            "RB" => (Register("r"), &[(11, 5)]),
            "RC" => (Register("r"), &[(6, 5)]),
            "RTp" => (Pair("r"), &[(22, 4)]),
            "FRT" => (Register("f"), &[(21, 5)]),
            "FRA" => (Register("f"), &[(16, 5)]),
            "FRB" => (Register("f"), &[(11, 5)]),
            "FRC" => (Register("f"), &[(6, 5)]),
            "FRTp" => (Pair("f"), &[(22, 4)]),
            "FRAp" => (Pair("f"), &[(17, 4)]),
            "FRBp" => (Pair("f"), &[(12, 4)]),
            "VRT" => (Register("v"), &[(21, 5)]),
            "VRA" => (Register("v"), &[(16, 5)]),
            "VRB" => (Register("v"), &[(11, 5)]),
            "VRC" => (Register("v"), &[(6, 5)]),
            "XT" => (Register("vs"), &[(0, 1), (21, 5)]),
            "XA" => (Register("vs"), &[(2, 1), (16, 5)]),
            "XB" => (Register("vs"), &[(1, 1), (11, 5)]),
            "XC" => (Register("vs"), &[(3, 1), (6, 5)]),
            "XTdq" => (Register("vs"), &[(3, 1), (21, 5)]),
            "XTd" => (Register("vs"), &[(26, 1), (21, 5)]),
            "XTi" => (Register("vs"), &[(16, 1), (21, 5)]),
            "XTp" => (Pair("vs"), &[(21, 1), (22, 4)]),
            "AT" => (Register("a"), &[(23, 3)]),
            "BF" => (Register("cr"), &[(23, 3)]),
            "BFA" => (Register("cr"), &[(18, 3)]),
            "BT" => (ConditionBit, &[(21, 5)]),
            "BA" => (ConditionBit, &[(16, 5)]),
            "BB" => (ConditionBit, &[(11, 5)]),
            "BC" => (ConditionBit, &[(6, 5)]),
            "SI" => (Signed(0), &[(0, 16)]),
            "DS" => (Signed(2), &[(2, 14)]),
            "DQ" => (Signed(4), &[(4, 12)]),
            "D34" => (Signed(0), &[(32, 18), (0, 16)]),
            "DX" => (Signed(0), &[(6, 10), (16, 5), (0, 1)]),
            "SIM" => (Signed(0), &[(16, 5)]),
            "SIB" => (Signed(0), &[(11, 5)]),
            "IMM32" => (Unsigned, &[(32, 16), (0, 16)]),
            "DW" => (BelowStack, &[(0, 1), (21, 5)]),
            "SH" => (Unsigned, &[(1, 1), (11, 5)]),
            "SPR" => (Unsigned, &[(11, 5), (16, 5)]),
            "DCMX" => (Unsigned, &[(6, 1), (2, 1), (16, 5)]),
            // `U16_5` is the number in the five bits from bit 16 up.
            _ => {
                let (low, width) = name.strip_prefix('U')?.split_once('_')?;
                (Unsigned, &[(low.parse().ok()?, width.parse().ok()?)])
            }
        };
        let parts = std::array::from_fn(|index| parts.get(index).copied().unwrap_or_default());
        Some(Self { kind, parts })
    }

    pub fn mask(self) -> u64 {
        self.parts.iter().fold(0, |mask, (low, width)| mask | ((1 << width) - 1) << low)
    }

    pub fn text(self, bits: u64) -> String {
        let part = |value: u64, &(low, width): &(u32, u32)| {
            value << width | bits >> low & ((1 << width) - 1)
        };
        let value = self.parts.iter().fold(0, part);
        match self.kind {
            Kind::Register(prefix) => format!("{prefix}{value}"),
            Kind::Pair(prefix) => format!("{prefix}{}", 2 * value),
            Kind::Base if value != 0 => format!("r{value}"),
            Kind::Base | Kind::Unsigned => value.to_string(),
            Kind::ConditionBit => condition_bit(value as u32),
            Kind::Signed(scale) => {
                (sign_extend(value, self.mask().count_ones()) << scale).to_string()
            }
            Kind::BelowStack => (8 * value.cast_signed() - 512).to_string(),
        }
    }
}

pub fn condition_bit(bit: u32) -> String {
    let name = ["lt", "gt", "eq", "so"][bit as usize % 4];
    if bit < 4 { name.into() } else { format!("4*cr{}+{name}", bit / 4) }
}

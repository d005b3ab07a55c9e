//! The instructions that capstone lacks or misprints, as listed in `forms.txt`.

use crate::isa::forms::{Field, Forms, Style};
use crate::isa::operands::AsmText;
use crate::model::Address;
use std::sync::LazyLock;

static FORMS: LazyLock<Forms> =
    LazyLock::new(|| Forms::new(include_str!("forms.txt"), |_| 0xf800_0000, field));

/// `bits` is one word. For a prefixed instruction, the prefix is in the upper half.
pub fn to_asm(bits: u64) -> Option<AsmText> {
    Some(FORMS.to_asm(bits, Address(0))?.0)
}

/// The field with this name in the Power ISA. Bit 0 is the least significant, and a prefix is in
/// bits 32 to 63.
fn field(name: &str) -> Option<Field> {
    use Style::{Numbered, Other, Signed, Unsigned};
    let (style, parts): (_, &[_]) = match name {
        "RT" => (Numbered("r"), &[(21, 5)]),
        "RA" => (Numbered("r"), &[(16, 5)]),
        "RA0" => (Other(base), &[(16, 5)]),
        "RB" => (Numbered("r"), &[(11, 5)]),
        "RC" => (Numbered("r"), &[(6, 5)]),
        "RTp" => (Other(|pair| format!("r{}", 2 * pair)), &[(22, 4)]),
        "FRT" => (Numbered("f"), &[(21, 5)]),
        "FRA" => (Numbered("f"), &[(16, 5)]),
        "FRB" => (Numbered("f"), &[(11, 5)]),
        "FRC" => (Numbered("f"), &[(6, 5)]),
        "FRTp" => (Other(|pair| format!("f{}", 2 * pair)), &[(22, 4)]),
        "FRAp" => (Other(|pair| format!("f{}", 2 * pair)), &[(17, 4)]),
        "FRBp" => (Other(|pair| format!("f{}", 2 * pair)), &[(12, 4)]),
        "VRT" => (Numbered("v"), &[(21, 5)]),
        "VRA" => (Numbered("v"), &[(16, 5)]),
        "VRB" => (Numbered("v"), &[(11, 5)]),
        "VRC" => (Numbered("v"), &[(6, 5)]),
        "XT" => (Numbered("vs"), &[(0, 1), (21, 5)]),
        "XA" => (Numbered("vs"), &[(2, 1), (16, 5)]),
        "XB" => (Numbered("vs"), &[(1, 1), (11, 5)]),
        "XC" => (Numbered("vs"), &[(3, 1), (6, 5)]),
        "XTdq" => (Numbered("vs"), &[(3, 1), (21, 5)]),
        "XTd" => (Numbered("vs"), &[(26, 1), (21, 5)]),
        "XTi" => (Numbered("vs"), &[(16, 1), (21, 5)]),
        "XTp" => (Other(|pair| format!("vs{}", 2 * pair)), &[(21, 1), (22, 4)]),
        "AT" => (Numbered("a"), &[(23, 3)]),
        "BF" => (Numbered("cr"), &[(23, 3)]),
        "BFA" => (Numbered("cr"), &[(18, 3)]),
        "BT" => (Other(|bit| condition_bit(bit as u32)), &[(21, 5)]),
        "BA" => (Other(|bit| condition_bit(bit as u32)), &[(16, 5)]),
        "BB" => (Other(|bit| condition_bit(bit as u32)), &[(11, 5)]),
        "BC" => (Other(|bit| condition_bit(bit as u32)), &[(6, 5)]),
        "SI" => (Signed(0), &[(0, 16)]),
        "DS" => (Signed(2), &[(2, 14)]),
        "DQ" => (Signed(4), &[(4, 12)]),
        "D34" => (Signed(0), &[(32, 18), (0, 16)]),
        "DX" => (Signed(0), &[(6, 10), (16, 5), (0, 1)]),
        "SIM" => (Signed(0), &[(16, 5)]),
        "SIB" => (Signed(0), &[(11, 5)]),
        "IMM32" => (Unsigned(0), &[(32, 16), (0, 16)]),
        "DW" => (Other(|words| (8 * words.cast_signed() - 512).to_string()), &[(0, 1), (21, 5)]),
        "SH" => (Unsigned(0), &[(1, 1), (11, 5)]),
        "SPR" => (Unsigned(0), &[(11, 5), (16, 5)]),
        "DCMX" => (Unsigned(0), &[(6, 1), (2, 1), (16, 5)]),
        // `U16_5` is the number in the five bits from bit 16 up.
        _ => {
            let (low, width) = name.strip_prefix('U')?.split_once('_')?;
            (Unsigned(0), &[(low.parse().ok()?, width.parse().ok()?)])
        }
    };
    Some(Field::new(style, parts))
}

/// Prints a base register. Number 0 means the value zero, not `r0`.
fn base(number: u64) -> String {
    if number == 0 { "0".into() } else { format!("r{number}") }
}

pub fn condition_bit(bit: u32) -> String {
    let name = ["lt", "gt", "eq", "so"][bit as usize % 4];
    if bit < 4 { name.into() } else { format!("4*cr{}+{name}", bit / 4) }
}

//! s390x text as GNU objdump writes it, from `forms.txt`.

use crate::isa::forms::{Field, Forms, Style};
use crate::isa::operands::AsmText;
use crate::model::Address;
use std::sync::LazyLock;

static FORMS: LazyLock<Forms> =
    LazyLock::new(|| Forms::new(include_str!("forms.txt"), opcode_mask, field));

/// The opcode is the first byte. In the larger groups it continues in the second or the last byte.
fn opcode_mask(bits: u64) -> u64 {
    match bits >> 40 {
        0xb2 | 0xb3 | 0xb9 => 0xffff_0000_0000,
        0xe3 | 0xe6 | 0xe7 | 0xeb..=0xed => 0xff00_0000_00ff,
        _ => 0xff00_0000_0000,
    }
}

/// `bits` is padded with zeros to six bytes. Also returns the address that a PC-relative operand
/// names.
pub fn to_asm(bits: u64, address: Address) -> Option<(AsmText, Option<Address>)> {
    let (mut asm, named) = FORMS.to_asm(bits, address)?;
    // An address leaves out the registers that it does not use.
    for (unused, shown) in [("(,", "("), ("()", ""), (",)", ",%r0)")] {
        if asm.operands.contains(unused) {
            asm.operands = asm.operands.replace(unused, shown);
        }
    }
    Some((asm, named))
}

/// The field with this name in `forms.txt`. A name is a letter for the kind, the first bit counted
/// from the left as IBM does, and an optional width: `I16_32` is a signed number in bits 16 to 47.
fn field(name: &str) -> Option<Field> {
    use Style::{Distance, Numbered, Other, Signed, Unsigned};
    let (kind, rest) = name.split_at_checked(1)?;
    let (first, width) = rest.split_once('_').unwrap_or((rest, "4"));
    let (first, width): (u32, u32) = (first.parse().ok()?, width.parse().ok()?);
    let bits = |first: u32, width: u32| (48 - first - width, width);
    let plain = [bits(first, width)];
    let (style, parts): (_, &[_]) = match kind {
        "R" => (Numbered("%r"), &plain),
        "F" => (Numbered("%f"), &plain),
        "A" => (Numbered("%a"), &plain),
        "C" => (Numbered("%c"), &plain),
        // The fifth bit of each vector register is in bits 36 to 39.
        "V" => (Numbered("%v"), &[bits(36 + (first / 4 - 2).min(3), 1), bits(first, 4)]),
        // An index and a base register, where 0 means that there is none.
        "X" | "B" => (
            Other(|number| if number == 0 { String::new() } else { format!("%r{number}") }),
            &plain,
        ),
        // A short and a long displacement.
        "D" => (Unsigned(0), &[bits(first, 12)]),
        "Y" => (Signed(0), &[bits(first + 12, 8), bits(first, 12)]),
        "L" => (Other(|last| (last + 1).to_string()), &plain),
        "U" => (Unsigned(0), &plain),
        // The high half of a mask, whose low half is in the mnemonic.
        "H" => (Unsigned(2), &[bits(first, 2)]),
        "I" => (Signed(0), &plain),
        "P" => (Distance(1), &plain),
        _ => return None,
    };
    Some(Field::new(style, parts))
}

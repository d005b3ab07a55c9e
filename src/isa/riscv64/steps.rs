//! What RISC-V instructions do with addresses.

use super::registers::named;
use crate::isa::decoder::{SCRATCH, Step, Sum, sign_extend};
use crate::isa::operands::{Spelling, integer};
use crate::model::Address;

pub fn steps(spelling: &Spelling, address: Address) -> Option<Vec<Step>> {
    let (name, parts) = (spelling.mnemonic.as_str(), spelling.parts());
    let register = |operand: usize| named(parts.get(operand)?);
    let last = *parts.last()?;
    let size = || Some(1 << "bhwd".find(name.trim_end_matches('u').chars().last()?)?);
    Some(match name {
        "jr" | "jalr" => vec![Step::Assign(SCRATCH, place(last)?), Step::Goto(SCRATCH)],
        "bltu" | "bgeu" => vec![Step::Below(register(0)?, register(1)?)],
        "lb" | "lh" | "lw" | "ld" | "lbu" | "lhu" | "lwu" => {
            let signed = !name.ends_with('u');
            vec![Step::Load { to: register(0)?, from: place(last)?, size: size()?, signed }]
        }
        "flw" | "fld" => vec![Step::Access(place(last)?, size()?), Step::FloatsInMemory(size()?)],
        "sb" | "sh" | "sw" | "sd" | "fsw" | "fsd" => vec![Step::Access(place(last)?, size()?)],
        _ => vec![arithmetic(name, &parts, address)?],
    })
}

/// `8(a0)`, or `a0`.
fn place(operand: &str) -> Option<Sum> {
    let (distance, base) = operand.trim_end_matches(')').split_once('(').unwrap_or(("0", operand));
    Some(Sum::of(named(base)?).plus(integer(distance)? as i64))
}

fn arithmetic(name: &str, parts: &[&str], address: Address) -> Option<Step> {
    let register = |operand: usize| named(parts.get(operand)?);
    let (to, from) = (register(0)?, register(1));
    let immediate = integer(parts.last()?).map(|value| value as i64);
    let upper = |value: i64| sign_extend(value.cast_unsigned() << 12, 32);
    let extend = |size, signed| Some(Step::Extend { to, from: from?, size, signed });
    Some(match (name, immediate) {
        ("auipc", Some(value)) => Step::Anchor(to, Sum::address(address).plus(upper(value))),
        ("lui", Some(value)) => Step::Assign(to, Sum::number(0).plus(upper(value))),
        ("li", Some(value)) => Step::Assign(to, Sum::number(0).plus(value)),
        ("mv", _) => Step::Assign(to, Sum::of(from?)),
        ("add" | "addw", Some(value)) => Step::Assign(to, Sum::of(from?).plus(value)),
        ("add", None) => Step::Assign(to, Sum::of(from?).indexed(register(2)?, 0)),
        ("sh1add" | "sh2add" | "sh3add" | "sh1add.uw" | "sh2add.uw" | "sh3add.uw", _) => {
            Step::Assign(to, Sum::of(register(2)?).indexed(from?, name.as_bytes()[2] - b'0'))
        }
        ("sll" | "slli.uw", Some(count)) => {
            Step::Assign(to, Sum::number(0).indexed(from?, count as u8))
        }
        // With an `sll` before it, it widens and scales an index.
        ("srl", Some(29..=32)) | ("zext.w", _) => extend(4, false)?,
        ("sext.w", _) => extend(4, true)?,
        ("and", Some(mask @ 0..)) => Step::Limit(to, mask.cast_unsigned()),
        ("fmv.w.x", _) => Step::FloatIn(from?, 4),
        ("fmv.d.x", _) => Step::FloatIn(from?, 8),
        _ => return None,
    })
}

//! The [`ValueOp`]s of RISC-V instructions, from their text.

use super::registers::named;
use crate::isa::decoder::{SCRATCH, Sum, ValueOp, sign_extend};
use crate::isa::operands::{AsmText, integer};
use crate::model::Address;

pub fn value_ops(asm: &AsmText, address: Address) -> Option<Vec<ValueOp>> {
    let name = asm.mnemonic.as_str();
    let parts = asm.parts();
    let register = |operand: usize| named(parts.get(operand)?);
    let last = *parts.last()?;
    let size = || Some(1 << "bhwd".find(name.trim_end_matches('u').chars().last()?)?);
    Some(match name {
        "jr" | "jalr" => vec![ValueOp::Assign(SCRATCH, address_in(last)?), ValueOp::Goto(SCRATCH)],
        "bltu" | "bgeu" => vec![ValueOp::Below(register(0)?, register(1)?)],
        "lb" | "lh" | "lw" | "ld" | "lbu" | "lhu" | "lwu" => {
            let signed = !name.ends_with('u');
            vec![ValueOp::Load { to: register(0)?, from: address_in(last)?, size: size()?, signed }]
        }
        "flw" | "fld" => {
            vec![ValueOp::Access(address_in(last)?, size()?), ValueOp::FloatsInMemory(size()?)]
        }
        "sb" | "sh" | "sw" | "sd" | "fsw" | "fsd" => {
            vec![ValueOp::Access(address_in(last)?, size()?)]
        }
        _ => vec![arithmetic(name, &parts, address)?],
    })
}

/// Parses an address operand: `8(a0)` or `a0`.
fn address_in(operand: &str) -> Option<Sum> {
    let (distance, base) = operand.trim_end_matches(')').split_once('(').unwrap_or(("0", operand));
    Some(Sum::of(named(base)?).plus(integer(distance)? as i64))
}

fn arithmetic(name: &str, parts: &[&str], address: Address) -> Option<ValueOp> {
    let register = |operand: usize| named(parts.get(operand)?);
    let (to, from) = (register(0)?, register(1));
    let immediate = integer(parts.last()?).map(|value| value as i64);
    let upper = |value: i64| sign_extend(value.cast_unsigned() << 12, 32);
    let extend = |size, signed| Some(ValueOp::Extend { to, from: from?, size, signed });
    Some(match (name, immediate) {
        ("auipc", Some(value)) => ValueOp::Anchor(to, Sum::address(address).plus(upper(value))),
        ("lui", Some(value)) => ValueOp::Assign(to, Sum::number(0).plus(upper(value))),
        ("li", Some(value)) => ValueOp::Assign(to, Sum::number(0).plus(value)),
        ("mv", _) => ValueOp::Assign(to, Sum::of(from?)),
        ("add" | "addw", Some(value)) => ValueOp::Assign(to, Sum::of(from?).plus(value)),
        ("add", None) => ValueOp::Assign(to, Sum::of(from?).indexed(register(2)?, 0)),
        ("sh1add" | "sh2add" | "sh3add" | "sh1add.uw" | "sh2add.uw" | "sh3add.uw", _) => {
            ValueOp::Assign(to, Sum::of(register(2)?).indexed(from?, name.as_bytes()[2] - b'0'))
        }
        ("sll" | "slli.uw", Some(count)) => {
            ValueOp::Assign(to, Sum::number(0).indexed(from?, count as u8))
        }
        // After an `sll`, this zero-extends and scales an index.
        ("srl", Some(29..=32)) | ("zext.w", _) => extend(4, false)?,
        ("sext.w", _) => extend(4, true)?,
        ("and", Some(mask @ 0..)) => ValueOp::Limit(to, mask.cast_unsigned()),
        ("fmv.w.x", _) => ValueOp::FloatIn(from?, 4),
        ("fmv.d.x", _) => ValueOp::FloatIn(from?, 8),
        _ => return None,
    })
}

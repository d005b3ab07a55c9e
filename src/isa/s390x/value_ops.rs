//! The [`ValueOp`]s of s390x instructions, from their text.

use super::flow::compares_and_branches;
use super::registers::named;
use crate::isa::decoder::{Decoded, SCRATCH, Sum, ValueOp};
use crate::isa::operands::{AsmText, integer};
use crate::isa::{Flow, Register};
use crate::model::{Address, Offset};

/// `relative` is the address that the instruction's PC-relative operand names.
pub fn value_ops(
    asm: &AsmText,
    decoded: &Decoded,
    address: Address,
    relative: Option<Address>,
) -> Option<Vec<ValueOp>> {
    let name = asm.mnemonic.as_str();
    let parts = asm.parts();
    let first = named(parts[0]);
    let operand = || relative.map(Sum::address).or_else(|| address_in(&asm.operands));
    if decoded.flow != Flow::Next {
        let operand = if relative.is_none() { operand() } else { None };
        return transfer(name, &parts, operand, address);
    }
    let load = |to, (size, signed)| Some(ValueOp::Load { to, from: operand()?, size, signed });
    Some(match name {
        "la" | "lay" | "larl" => vec![ValueOp::Assign(first?, operand()?)],
        "basr" => vec![ValueOp::Anchor(first?, Sum::address(address).plus(2))],
        "ag" | "agf" => {
            let width = if name == "ag" { (8, false) } else { (4, true) };
            vec![
                load(SCRATCH, width)?,
                ValueOp::Assign(first?, Sum::of(first?).indexed(SCRATCH, 0)),
            ]
        }
        _ if let Some(width) = loaded_width(name) => vec![load(first?, width)?],
        _ if decoded.facts.uses_memory() => {
            let size = accessed_size(name, &parts);
            let floats = parts[0].starts_with("%f") && decoded.facts.loads && size > 0;
            [ValueOp::Access(operand()?, size)]
                .into_iter()
                .chain(floats.then_some(ValueOp::FloatsInMemory(size)))
                .collect()
        }
        _ => vec![arithmetic(name, first?, &parts)?],
    })
}

/// Parses the first address operand, such as `8(%r1,%r2)`.
fn address_in(operands: &str) -> Option<Sum> {
    let (before, rest) = operands.split_once('(')?;
    let mut registers =
        rest.split_once(')')?.0.rsplit(',').filter_map(named).filter(|it| it.0 != 0);
    let sum = Sum::of(registers.next()?).plus(integer(before.rsplit(',').next()?)? as i64);
    Some(Sum { index: registers.next(), ..sum })
}

fn transfer(
    name: &str,
    parts: &[&str],
    operand: Option<Sum>,
    address: Address,
) -> Option<Vec<ValueOp>> {
    let guard = |condition| match condition {
        "h" | "nh" | "le" | "nle" => Some(ValueOp::Guard { inclusive: true }),
        "l" | "nl" | "he" | "nhe" => Some(ValueOp::Guard { inclusive: false }),
        _ => None,
    };
    Some(match name {
        "br" | "basr" => vec![ValueOp::Goto(named(parts.last()?)?)],
        "b" | "bas" => vec![ValueOp::Assign(SCRATCH, operand?), ValueOp::Goto(SCRATCH)],
        "bi" => vec![
            ValueOp::Load { to: SCRATCH, from: operand?, size: 8, signed: false },
            ValueOp::Goto(SCRATCH),
        ],
        "bras" => vec![ValueOp::Anchor(named(parts[0])?, Sum::address(address.plus(Offset(4))))],
        _ if compares_and_branches(name) => {
            let condition = ["clij", "clgij", "clib", "clgib"]
                .iter()
                .find_map(|stem| name.strip_prefix(stem))?;
            vec![ValueOp::Compare(named(parts[0])?, integer(parts[1])? as u64), guard(condition)?]
        }
        _ => vec![guard(name.trim_start_matches(['j', 'g', 'b']).trim_end_matches('r'))?],
    })
}

/// The size of a load into a general register, and whether it is sign-extended.
fn loaded_width(name: &str) -> Option<(u8, bool)> {
    Some(match name.strip_suffix("rl").unwrap_or(name) {
        "lg" => (8, false),
        "lgf" => (4, true),
        "l" | "ly" | "llgf" => (4, false),
        "lgh" => (2, true),
        "llgh" => (2, false),
        "llgc" => (1, false),
        _ => return None,
    })
}

/// The size of the access in bytes, or 0 if it is not known.
fn accessed_size(name: &str, parts: &[&str]) -> u8 {
    match name {
        "vl" | "vst" => 16,
        "ld" | "ldy" | "std" | "stdy" | "stg" | "stgrl" | "vlrepg" => 8,
        "le" | "ley" | "lde" | "ste" | "stey" | "st" | "sty" | "strl" | "vlrepf" => 4,
        _ if !parts[0].starts_with("%f") => 0,
        _ if name.ends_with("db") => 8,
        _ if name.ends_with("eb") => 4,
        _ => 0,
    }
}

fn arithmetic(name: &str, to: Register, parts: &[&str]) -> Option<ValueOp> {
    let register = |operand: usize| named(parts.get(operand)?);
    let number = |operand: usize| integer(parts.get(operand)?).map(|value| value as u64);
    let extend = |signed| Some(ValueOp::Extend { to, from: register(1)?, size: 4, signed });
    let shifted =
        |count: u64| Some(ValueOp::Assign(to, Sum::number(0).indexed(register(1)?, count as u8)));
    let insert = |keep, bits| ValueOp::Insert { to, from: to, keep, bits };
    Some(match name {
        "lgr" => ValueOp::Assign(to, Sum::of(register(1)?)),
        "lghi" | "lgfi" | "llill" | "llilf" => ValueOp::Assign(to, Sum::number(number(1)?)),
        "llilh" => ValueOp::Assign(to, Sum::number(number(1)? << 16)),
        "llihl" | "llihf" => ValueOp::Assign(to, Sum::number(number(1)? << 32)),
        "llihh" => ValueOp::Assign(to, Sum::number(number(1)? << 48)),
        "iilf" => insert(u64::MAX << 32, number(1)?),
        "iihf" => insert(u64::MAX >> 32, number(1)? << 32),
        "oilf" | "oill" => insert(u64::MAX, number(1)?),
        "aghi" | "agfi" => ValueOp::Assign(to, Sum::of(to).plus(number(1)?.cast_signed())),
        "aghik" => ValueOp::Assign(to, Sum::of(register(1)?).plus(number(2)?.cast_signed())),
        "agr" | "algr" | "agfr" => ValueOp::Assign(to, Sum::of(to).indexed(register(1)?, 0)),
        "agrk" => ValueOp::Assign(to, Sum::of(register(1)?).indexed(register(2)?, 0)),
        "lgfr" => extend(true)?,
        "llgfr" | "lr" => extend(false)?,
        "sllg" => shifted(number(2)?)?,
        // This zero-extends and scales an index at once.
        "risbgz" | "risbgnz" if number(3)? + number(4)? == 63 && number(2)? + number(4)? == 32 => {
            shifted(number(4)?)?
        }
        "clfi" | "clgfi" => ValueOp::Compare(to, number(1)?),
        "ldgr" => ValueOp::FloatIn(register(1)?, 8),
        _ => return None,
    })
}

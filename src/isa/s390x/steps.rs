//! What s390x instructions do with addresses.

use super::flow::compares_and_branches;
use super::registers::named;
use crate::isa::decoder::{Decoded, SCRATCH, Step, Sum};
use crate::isa::operands::{Spelling, integer};
use crate::isa::{Flow, Register};
use crate::model::{Address, Offset};

/// `relative` is the address that a distance in the instruction leads to.
pub fn steps(
    spelling: &Spelling,
    decoded: &Decoded,
    address: Address,
    relative: Option<Address>,
) -> Option<Vec<Step>> {
    let (name, parts) = (spelling.mnemonic.as_str(), spelling.parts());
    let first = named(parts[0]);
    let place = || relative.map(Sum::address).or_else(|| place(&spelling.operands));
    if decoded.flow != Flow::Next {
        return transfer(name, &parts, place().filter(|_| relative.is_none()), address);
    }
    let load = |to, (size, signed)| Some(Step::Load { to, from: place()?, size, signed });
    Some(match name {
        "la" | "lay" | "larl" => vec![Step::Assign(first?, place()?)],
        "basr" => vec![Step::Anchor(first?, Sum::address(address).plus(2))],
        "ag" | "agf" => {
            let width = if name == "ag" { (8, false) } else { (4, true) };
            vec![load(SCRATCH, width)?, Step::Assign(first?, Sum::of(first?).indexed(SCRATCH, 0))]
        }
        _ if let Some(width) = loaded_width(name) => vec![load(first?, width)?],
        _ if decoded.facts.uses_memory() => {
            let size = accessed_size(name, &parts);
            let floats = parts[0].starts_with("%f") && decoded.facts.loads && size > 0;
            [Step::Access(place()?, size)]
                .into_iter()
                .chain(floats.then_some(Step::FloatsInMemory(size)))
                .collect()
        }
        _ => vec![arithmetic(name, first?, &parts)?],
    })
}

/// The first address, such as `8(%r1,%r2)`.
fn place(operands: &str) -> Option<Sum> {
    let (before, rest) = operands.split_once('(')?;
    let mut registers =
        rest.split_once(')')?.0.rsplit(',').filter_map(named).filter(|it| it.0 != 0);
    let sum = Sum::of(registers.next()?).plus(integer(before.rsplit(',').next()?)? as i64);
    Some(Sum { index: registers.next(), ..sum })
}

fn transfer(name: &str, parts: &[&str], place: Option<Sum>, address: Address) -> Option<Vec<Step>> {
    let guard = |condition| match condition {
        "h" | "nh" | "le" | "nle" => Some(Step::Guard { inclusive: true }),
        "l" | "nl" | "he" | "nhe" => Some(Step::Guard { inclusive: false }),
        _ => None,
    };
    Some(match name {
        "br" | "basr" => vec![Step::Goto(named(parts.last()?)?)],
        "b" | "bas" => vec![Step::Assign(SCRATCH, place?), Step::Goto(SCRATCH)],
        "bi" => vec![
            Step::Load { to: SCRATCH, from: place?, size: 8, signed: false },
            Step::Goto(SCRATCH),
        ],
        "bras" => vec![Step::Anchor(named(parts[0])?, Sum::address(address.plus(Offset(4))))],
        _ if compares_and_branches(name) => {
            let condition = ["clij", "clgij", "clib", "clgib"]
                .iter()
                .find_map(|stem| name.strip_prefix(stem))?;
            vec![Step::Compare(named(parts[0])?, integer(parts[1])? as u64), guard(condition)?]
        }
        _ => vec![guard(name.trim_start_matches(['j', 'g', 'b']).trim_end_matches('r'))?],
    })
}

/// The size of what is loaded into a general register, and whether it has a sign.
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

/// 0 where it is not known.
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

fn arithmetic(name: &str, to: Register, parts: &[&str]) -> Option<Step> {
    let register = |operand: usize| named(parts.get(operand)?);
    let number = |operand: usize| integer(parts.get(operand)?).map(|value| value as u64);
    let extend = |signed| Some(Step::Extend { to, from: register(1)?, size: 4, signed });
    let shifted =
        |count: u64| Some(Step::Assign(to, Sum::number(0).indexed(register(1)?, count as u8)));
    let insert = |keep, bits| Step::Insert { to, from: to, keep, bits };
    Some(match name {
        "lgr" => Step::Assign(to, Sum::of(register(1)?)),
        "lghi" | "lgfi" | "llill" | "llilf" => Step::Assign(to, Sum::number(number(1)?)),
        "llilh" => Step::Assign(to, Sum::number(number(1)? << 16)),
        "llihl" | "llihf" => Step::Assign(to, Sum::number(number(1)? << 32)),
        "llihh" => Step::Assign(to, Sum::number(number(1)? << 48)),
        "iilf" => insert(u64::MAX << 32, number(1)?),
        "iihf" => insert(u64::MAX >> 32, number(1)? << 32),
        "oilf" | "oill" => insert(u64::MAX, number(1)?),
        "aghi" | "agfi" => Step::Assign(to, Sum::of(to).plus(number(1)?.cast_signed())),
        "aghik" => Step::Assign(to, Sum::of(register(1)?).plus(number(2)?.cast_signed())),
        "agr" | "algr" | "agfr" => Step::Assign(to, Sum::of(to).indexed(register(1)?, 0)),
        "agrk" => Step::Assign(to, Sum::of(register(1)?).indexed(register(2)?, 0)),
        "lgfr" => extend(true)?,
        "llgfr" | "lr" => extend(false)?,
        "sllg" => shifted(number(2)?)?,
        // It widens and scales an index at once.
        "risbgz" | "risbgnz" if number(3)? + number(4)? == 63 && number(2)? + number(4)? == 32 => {
            shifted(number(4)?)?
        }
        "clfi" | "clgfi" => Step::Compare(to, number(1)?),
        "ldgr" => Step::FloatIn(register(1)?, 8),
        _ => return None,
    })
}

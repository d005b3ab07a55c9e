//! RISC-V text as GNU objdump writes it, from `forms.txt`.

use super::registers::{FLOAT, GENERAL};
use crate::isa::decoder::{Parts, sign_extend};
use crate::isa::forms::{Field, Forms, Style};
use crate::isa::operands::AsmText;
use crate::model::Address;
use std::sync::LazyLock;

static FORMS: LazyLock<Forms> =
    LazyLock::new(|| Forms::new(include_str!("forms.txt"), opcode_mask, field));

/// The distance of a branch or a jump, in halfwords.
pub const BRANCH: Parts = &[(31, 1), (7, 1), (25, 6), (8, 4)];
pub const JUMP: Parts = &[(31, 1), (12, 8), (20, 1), (21, 10)];
pub const SHORT_BRANCH: Parts = &[(12, 1), (5, 2), (2, 1), (10, 2), (3, 2)];
pub const SHORT_JUMP: Parts = &[(12, 1), (8, 1), (9, 2), (6, 1), (7, 1), (2, 1), (11, 1), (3, 3)];
pub const IMMEDIATE: Parts = &[(20, 12)];
pub const STORE_OFFSET: Parts = &[(25, 7), (7, 5)];

fn opcode_mask(bits: u64) -> u64 {
    if bits & 3 == 3 { 0x7f } else { 0xe003 }
}

/// Disassembles `bits`, and also returns the target of a direct jump or branch.
pub fn to_asm(bits: u64, address: Address) -> Option<(AsmText, Option<Address>)> {
    let (asm, target) = FORMS.to_asm(bits, address)?;
    Some((with_equal_sources(&asm).unwrap_or(asm), target))
}

/// The pseudo-instructions for operations whose two sources are the same register.
fn with_equal_sources(asm: &AsmText) -> Option<AsmText> {
    let (stem, suffix) = asm.mnemonic.split_once('.')?;
    let parts = asm.parts();
    let [to, from, other, ref mask @ ..] = parts[..] else { return None };
    let (name, count) = match (stem, suffix) {
        _ if from != other => return None,
        ("fsgnj", _) => (format!("fmv.{suffix}"), 2),
        ("fsgnjn", _) => (format!("fneg.{suffix}"), 2),
        ("fsgnjx", _) => (format!("fabs.{suffix}"), 2),
        ("vfsgnjn", "vv") => ("vfneg.v".into(), 2),
        ("vfsgnjx", "vv") => ("vfabs.v".into(), 2),
        ("vmand", _) => ("vmmv.m".into(), 2),
        ("vmnand", _) => ("vmnot.m".into(), 2),
        ("vmxor", _) if to == from => ("vmclr.m".into(), 1),
        ("vmxnor", _) if to == from => ("vmset.m".into(), 1),
        _ => return None,
    };
    Some(AsmText::new(name, [&parts[..count], mask].concat().join(",")))
}

/// The field with this name in `forms.txt`. The fields of compressed instructions start with a C,
/// or end in the number of their lowest bit.
fn field(name: &str) -> Option<Field> {
    use Style::{Distance, Numbered, Other, Signed, Unsigned};
    let general = Other(|number| GENERAL[number as usize].into());
    let float = Other(|number| FLOAT[number as usize].into());
    let compressed = Other(|number| GENERAL[8 + number as usize].into());
    let hex = Other(|value| format!("{value:#x}"));
    let (style, parts): (_, &[_]) = match name {
        "RD" => (general, &[(7, 5)]),
        "RS1" => (general, &[(15, 5)]),
        "RS2" => (general, &[(20, 5)]),
        "FD" => (float, &[(7, 5)]),
        "FS1" => (float, &[(15, 5)]),
        "FS2" => (float, &[(20, 5)]),
        "FS3" => (float, &[(27, 5)]),
        "VD" => (Numbered("v"), &[(7, 5)]),
        "VS1" => (Numbered("v"), &[(15, 5)]),
        "VS2" => (Numbered("v"), &[(20, 5)]),
        "VM" => (Other(|all| ["v0.t", ""][all as usize].into()), &[(25, 1)]),
        "RM" => (Other(rounding), &[(12, 3)]),
        "IMM" => (Signed(0), IMMEDIATE),
        "SIMM" => (Signed(0), STORE_OFFSET),
        "PIMM" => (Signed(5), &[(25, 7)]),
        "I5" => (Signed(0), &[(15, 5)]),
        "U5" => (Unsigned(0), &[(15, 5)]),
        "UPPER" => (hex, &[(12, 20)]),
        "SHAMT" => (hex, &[(20, 6)]),
        "SHAMTW" => (hex, &[(20, 5)]),
        "BRANCH" => (Distance(1), BRANCH),
        "JUMP" => (Distance(1), JUMP),
        "PRED" => (Other(fenced), &[(24, 4)]),
        "SUCC" => (Other(fenced), &[(20, 4)]),
        "CSR" => (Other(control_register), &[(20, 12)]),
        "VTYPE" => (Other(vector_type), &[(20, 11)]),
        "VTYPE10" => (Other(vector_type), &[(20, 10)]),
        "R2" => (compressed, &[(2, 3)]),
        "R7" => (compressed, &[(7, 3)]),
        "F2" => (Other(|number| FLOAT[8 + number as usize].into()), &[(2, 3)]),
        "CRS2" => (general, &[(2, 5)]),
        "CFS2" => (float, &[(2, 5)]),
        "CIMM" => (Signed(0), &[(12, 1), (2, 5)]),
        "CSHAMT" => (hex, &[(12, 1), (2, 5)]),
        "CUPPER" => {
            (Other(|value| format!("{:#x}", sign_extend(value, 6) & 0xf_ffff)), &[(12, 1), (2, 5)])
        }
        "CSP4" => (Unsigned(2), &[(7, 4), (11, 2), (5, 1), (6, 1)]),
        "CSP16" => (Signed(4), &[(12, 1), (3, 2), (5, 1), (2, 1), (6, 1)]),
        "CB" => (Unsigned(0), &[(5, 1), (6, 1)]),
        "CH" => (Unsigned(1), &[(5, 1)]),
        "CW" => (Unsigned(2), &[(5, 1), (10, 3), (6, 1)]),
        "CD" => (Unsigned(3), &[(5, 2), (10, 3)]),
        "CLW" => (Unsigned(2), &[(2, 2), (12, 1), (4, 3)]),
        "CLD" => (Unsigned(3), &[(2, 3), (12, 1), (5, 2)]),
        "CSW" => (Unsigned(2), &[(7, 2), (9, 4)]),
        "CSD" => (Unsigned(3), &[(7, 3), (10, 3)]),
        "CBRANCH" => (Distance(1), SHORT_BRANCH),
        "CJUMP" => (Distance(1), SHORT_JUMP),
        _ => return None,
    };
    Some(Field::new(style, parts))
}

/// Prints a rounding mode. The dynamic mode, which is the default, is left out.
fn rounding(mode: u64) -> String {
    ["rne", "rtz", "rdn", "rup", "rmm", "unknown", "unknown", ""][mode as usize].into()
}

fn fenced(set: u64) -> String {
    let kinds = "iorw".chars().zip([8, 4, 2, 1]).filter(|(_, bit)| set & bit != 0);
    if set == 0 { "unknown".into() } else { kinds.map(|(letter, _)| letter).collect() }
}

/// Prints a CSR. Only those that programs and Linux use have names.
#[rustfmt::skip]
fn control_register(number: u64) -> String {
    match number {
        0x001 => "fflags", 0x002 => "frm", 0x003 => "fcsr", 0x008 => "vstart", 0x009 => "vxsat",
        0x00a => "vxrm", 0x00f => "vcsr", 0x100 => "sstatus", 0x104 => "sie", 0x105 => "stvec",
        0x106 => "scounteren", 0x140 => "sscratch", 0x141 => "sepc", 0x142 => "scause",
        0x143 => "stval", 0x144 => "sip", 0x180 => "satp", 0xc00 => "cycle", 0xc01 => "time",
        0xc02 => "instret", 0xc20 => "vl", 0xc21 => "vtype", 0xc22 => "vlenb",
        _ => return format!("{number:#x}"),
    }
    .into()
}

fn vector_type(bits: u64) -> String {
    let element = bits >> 3 & 7;
    let group = bits as usize & 7;
    if bits >> 8 != 0 || element > 3 || group == 4 {
        return bits.to_string();
    }
    let group = ["m1", "m2", "m4", "m8", "", "mf8", "mf4", "mf2"][group];
    let policy = |bit: u32| if bits >> bit & 1 == 1 { 'a' } else { 'u' };
    format!("e{},{group},t{},m{}", 8 << element, policy(6), policy(7))
}

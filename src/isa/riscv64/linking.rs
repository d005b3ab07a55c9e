//! The PLT stubs and relocations of RISC-V.

use super::forms::{BRANCH, IMMEDIATE, JUMP, SHORT_BRANCH, SHORT_JUMP, STORE_OFFSET};
use crate::isa::decoder::Parts;
use crate::isa::linking::{Linking, Relocation, Stub, StubSite, fitting};
use object::elf::*;

pub const LINKING: Linking =
    Linking { has_mapping_symbols: true, stub, relocate, ..Linking::UNKNOWN };

/// `auipc t3; ld t3; jalr t1,t3; nop`.
fn stub(site: &StubSite) -> Option<Stub> {
    let auipc = site.word(0)?;
    let load = site.word(1)?;
    let distance = (auipc.signed(12, 20) << 12) + load.signed(20, 12);
    (auipc.is(0xfff, 0xe17) && load.is(0xf_ffff, 0xe_3e03) && site.word(2)?.0 == 0x000e_0367)
        .then(|| site.stub(16, site.address.wrapping_add_signed(distance)))
}

fn relocate(relocation: &mut Relocation) -> Option<()> {
    let target = relocation.target(0);
    let distance = relocation.distance(0);
    // The symbol of a low half is the address of its `auipc`.
    let paired =
        relocation.distances.get(&relocation.symbol).map(|distance| distance.cast_unsigned());
    match relocation.kind {
        R_RISCV_64 => relocation.absolute(8),
        R_RISCV_32 | R_RISCV_SET32 => relocation.absolute(4),
        R_RISCV_SET16 => relocation.absolute(2),
        R_RISCV_SET8 => relocation.absolute(1),
        R_RISCV_32_PCREL | R_RISCV_PLT32 => relocation.relative(4),
        R_RISCV_BRANCH => branch(relocation, BRANCH),
        R_RISCV_JAL => branch(relocation, JUMP),
        R_RISCV_RVC_BRANCH => branch(relocation, SHORT_BRANCH),
        R_RISCV_RVC_JUMP => branch(relocation, SHORT_JUMP),
        R_RISCV_CALL | R_RISCV_CALL_PLT => {
            high(relocation, distance)?;
            relocation
                .write(8, relocation.read(8)? & u64::MAX >> 12 | distance.cast_unsigned() << 52)
        }
        R_RISCV_PCREL_HI20 => {
            relocation.distances.insert(relocation.at, distance);
            high(relocation, distance)
        }
        R_RISCV_PCREL_LO12_I => relocation.scatter(IMMEDIATE, paired?),
        R_RISCV_PCREL_LO12_S => relocation.scatter(STORE_OFFSET, paired?),
        R_RISCV_HI20 => high(relocation, target.cast_signed()),
        R_RISCV_LO12_I => relocation.scatter(IMMEDIATE, target),
        R_RISCV_LO12_S => relocation.scatter(STORE_OFFSET, target),
        // The linker may shorten code, so distances in debug information are stored as relocations.
        R_RISCV_ADD8 => add(relocation, 1, target),
        R_RISCV_ADD16 => add(relocation, 2, target),
        R_RISCV_ADD32 => add(relocation, 4, target),
        R_RISCV_ADD64 => add(relocation, 8, target),
        R_RISCV_SUB8 => add(relocation, 1, target.wrapping_neg()),
        R_RISCV_SUB16 => add(relocation, 2, target.wrapping_neg()),
        R_RISCV_SUB32 => add(relocation, 4, target.wrapping_neg()),
        R_RISCV_SUB64 => add(relocation, 8, target.wrapping_neg()),
        R_RISCV_SET6 => relocation.insert(0, 6, target),
        R_RISCV_SUB6 => relocation.insert(0, 6, relocation.read(1)?.wrapping_sub(target)),
        _ => None,
    }
}

fn branch(relocation: &mut Relocation, parts: Parts) -> Option<()> {
    let width = parts.iter().map(|(_, width)| width).sum();
    relocation.scatter(parts, fitting(relocation.distance(0) >> 1, width)?)
}

/// Relocates `auipc` or `lui`, so that adding the sign-extended low 12 bits gives `value`.
fn high(relocation: &mut Relocation, value: i64) -> Option<()> {
    relocation.insert(12, 20, fitting(value.checked_add(0x800)? >> 12, 20)?)
}

fn add(relocation: &mut Relocation, size: usize, value: u64) -> Option<()> {
    relocation.write(size, relocation.read(size)?.wrapping_add(value))
}

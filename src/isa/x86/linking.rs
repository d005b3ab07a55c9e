//! The PLT stubs and relocations of x86.

use crate::isa::linking::{Linking, Relocation, Stub, StubSite};
use object::elf::*;

pub const X86_64: Linking = Linking { stub: stub_64, relocate: relocate_64, ..Linking::UNKNOWN };
pub const I386: Linking = Linking { stub: stub_32, relocate: relocate_32, ..Linking::UNKNOWN };

/// Skips what may come before a stub's jump: `endbr`, and mold's `mov $index` or a `bnd` prefix.
fn skip_preamble<'a>(site: &StubSite<'a>) -> Option<&'a [u8]> {
    if !site.address.is_multiple_of(8) {
        return None;
    }
    let mut rest = site.bytes;
    if let [0xf3, 0x0f, 0x1e, 0xfa | 0xfb, after @ ..] = rest {
        rest = after;
    }
    if let [0x41, 0xbb, _, _, _, _, after @ ..]
    | [0xb9, _, _, _, _, after @ ..]
    | [0xf2, after @ ..] = rest
    {
        rest = after;
    }
    Some(rest)
}

/// `jmp *slot(%rip)`, or `mov slot(%rip),%r11` followed by a retpoline.
fn stub_64(site: &StubSite) -> Option<Stub> {
    let (operand, size) = match skip_preamble(site)? {
        [0xff, 0x25, operand @ ..] => (operand, 16),
        [0x4c, 0x8b, 0x1d, operand @ ..] if matches!(operand.get(4), Some(0xe8 | 0xe9)) => {
            (operand, 32)
        }
        _ => return None,
    };
    let (distance, after) = operand.split_first_chunk()?;
    let next = site.address.wrapping_add((site.bytes.len() - after.len()) as u64);
    Some(site.stub(size, next.wrapping_add_signed(i32::from_le_bytes(*distance).into())))
}

/// `jmp *slot`, or `push %eax; mov slot,%eax` followed by a retpoline. The slot is absolute, or
/// relative to the GOT in `%ebx`.
fn stub_32(site: &StubSite) -> Option<Stub> {
    let (base, operand, size) = match skip_preamble(site)? {
        [0xff, 0x25, operand @ ..] => (0, operand, 16),
        [0xff, 0xa3, operand @ ..] => (site.got, operand, 16),
        [0x50, 0xa1, operand @ ..] => (0, operand, 32),
        [0x50, 0x8b, 0x83, operand @ ..] => (site.got, operand, 32),
        _ => return None,
    };
    let slot = u32::from_le_bytes(*operand.first_chunk()?).wrapping_add(base as u32);
    Some(site.stub(size, slot.into()))
}

fn relocate_64(relocation: &mut Relocation) -> Option<()> {
    match relocation.kind {
        R_X86_64_64 => relocation.absolute(8),
        R_X86_64_32 | R_X86_64_32S => relocation.absolute(4),
        R_X86_64_PC64 => relocation.relative(8),
        R_X86_64_PC32 | R_X86_64_PLT32 => relocation.relative(4),
        _ => None,
    }
}

fn relocate_32(relocation: &mut Relocation) -> Option<()> {
    match relocation.kind {
        R_386_32 => relocation.absolute(4),
        R_386_PC32 | R_386_PLT32 => relocation.relative(4),
        _ => None,
    }
}

//! The PLT stubs and relocations of s390x.

use crate::isa::linking::{Linking, Relocation, Stub, StubSite, fitting};
use object::elf::*;

pub const LINKING: Linking = Linking { stub, relocate, ..Linking::UNKNOWN };

/// `larl %r1; lg %r1,0(%r1)` or `lgrl %r1`, then `br %r1` and the code that calls the lazy
/// resolver.
fn stub(site: &StubSite) -> Option<Stub> {
    let (&[0xc0, 0x10, a, b, c, d, 0xe3, 0x10, 0x10, 0, 0, 0x04, ..]
    | &[0xc4, 0x18, a, b, c, d, ..]) = site.bytes
    else {
        return None;
    };
    let halfwords = i64::from(i32::from_be_bytes([a, b, c, d]));
    Some(site.stub(32, site.address.wrapping_add_signed(2 * halfwords)))
}

fn relocate(relocation: &mut Relocation) -> Option<()> {
    let halfwords = relocation.distance(0) >> 1;
    match relocation.kind {
        R_390_64 => relocation.absolute(8),
        R_390_32 => relocation.absolute(4),
        R_390_PC64 => relocation.relative(8),
        R_390_PC32 | R_390_PLT32 => relocation.relative(4),
        R_390_PC32DBL | R_390_PLT32DBL => relocation.write(4, fitting(halfwords, 32)?),
        R_390_PC16DBL | R_390_PLT16DBL => relocation.write(2, fitting(halfwords, 16)?),
        _ => None,
    }
}

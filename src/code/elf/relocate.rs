//! Kernel modules and object files: placing their sections, and filling in what refers to them.

use object::elf;
use object::read::elf::Crel;

use super::image::{Image, Section, Symbol};
use crate::files::Bytes;
use crate::model::{Address, Endian};

/// Places the sections from address 0 as the kernel does: the code that stays loaded comes first,
/// in the file's order.
pub fn lay_out(sections: &mut [Section]) {
    let mut loaded: Vec<_> = sections.iter_mut().filter(|section| section.is_loaded()).collect();
    loaded.sort_by_key(|section| (section.name.starts_with(".init"), !section.is_code()));
    let mut end = 0u64;
    for section in loaded {
        section.address = end.checked_next_multiple_of(section.align.max(1)).unwrap_or(end);
        end = section.addresses().end;
    }
}

/// How a relocation writes `symbol + addend` into its place.
#[derive(Clone, Copy)]
enum Field {
    Absolute(usize),
    /// 32 bits, relative to the place.
    Relative,
    /// These bits of an instruction hold the distance from it, shifted right.
    Branch {
        mask: u32,
        shift: u32,
    },
    /// AArch64's `adrp` holds the distance in pages.
    Page,
    /// The instruction after it holds the rest of the address, in units of `1 << shift` bytes.
    InPage {
        shift: u32,
    },
}

fn field(machine: elf::Machine, kind: elf::RelocationType) -> Option<Field> {
    use elf::*;
    Some(match (machine, kind) {
        (EM_X86_64, R_X86_64_64) | (EM_AARCH64, R_AARCH64_ABS64) | (EM_PPC64, R_PPC64_ADDR64) => {
            Field::Absolute(8)
        }
        (EM_X86_64, R_X86_64_32 | R_X86_64_32S)
        | (EM_386, R_386_32)
        | (EM_AARCH64, R_AARCH64_ABS32)
        | (EM_ARM, R_ARM_ABS32)
        | (EM_PPC64, R_PPC64_ADDR32) => Field::Absolute(4),
        (EM_X86_64, R_X86_64_PC32 | R_X86_64_PLT32)
        | (EM_386, R_386_PC32 | R_386_PLT32)
        | (EM_AARCH64, R_AARCH64_PREL32)
        | (EM_PPC64, R_PPC64_REL32) => Field::Relative,
        (EM_AARCH64, R_AARCH64_CALL26 | R_AARCH64_JUMP26) => {
            Field::Branch { mask: 0x03ff_ffff, shift: 2 }
        }
        (EM_AARCH64, R_AARCH64_ADR_PREL_PG_HI21) => Field::Page,
        (EM_AARCH64, R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC) => {
            Field::InPage { shift: 0 }
        }
        (EM_AARCH64, R_AARCH64_LDST16_ABS_LO12_NC) => Field::InPage { shift: 1 },
        (EM_AARCH64, R_AARCH64_LDST32_ABS_LO12_NC) => Field::InPage { shift: 2 },
        (EM_AARCH64, R_AARCH64_LDST64_ABS_LO12_NC) => Field::InPage { shift: 3 },
        (EM_AARCH64, R_AARCH64_LDST128_ABS_LO12_NC) => Field::InPage { shift: 4 },
        (EM_PPC64, R_PPC64_REL24 | R_PPC64_REL24_NOTOC) => {
            Field::Branch { mask: 0x03ff_fffc, shift: 0 }
        }
        _ => return None,
    })
}

/// The content of the section `index`, with the addresses in it filled in.
pub fn data(image: &Image, index: usize, stored: Bytes) -> Bytes {
    let mut bytes = stored.to_vec();
    let at = image.sections[index].address;
    apply(image, index, 0, &mut bytes, at, |symbol, _, _| symbol.address);
    bytes.into()
}

/// Fills in `code`, which is linked at `start` and runs `at`. `external` gives the address of a
/// symbol of another file, from its name and its index.
pub fn code(
    image: &Image,
    start: u64,
    code: &mut [u8],
    Address(at): Address,
    external: impl Fn(&[u8], u32) -> Option<Address>,
) {
    let holds = |section: &Section| section.is_code() && section.addresses().contains(&start);
    let Some(index) = image.sections.iter().position(holds) else { return };
    let slide = at.wrapping_sub(start);
    let skipped = start - image.sections[index].address;
    apply(image, index, skipped, code, at, |symbol, name, index| match symbol.address {
        Some(address) => Some(through_descriptor(image, address).wrapping_add(slide)),
        None => external(name, index).map(|address| address.0),
    });
}

/// An ELFv1 call names a function's descriptor, and the linker sends it to the code.
fn through_descriptor(image: &Image, address: u64) -> u64 {
    let code = || {
        let opd = image.section(".opd").filter(|opd| opd.addresses().contains(&address))?;
        image.pointer_in(image.content(".opd")?.get((address - opd.address) as usize..)?)
    };
    code().unwrap_or(address)
}

/// `bytes` lie `skipped` bytes into the section `index`, and are loaded `at`.
fn apply(
    image: &Image,
    index: usize,
    skipped: u64,
    bytes: &mut [u8],
    at: u64,
    address_of: impl Fn(&Symbol, &[u8], u32) -> Option<u64>,
) {
    let Some(symbols) = image.symbols(elf::SHT_SYMTAB) else { return };
    let mut apply_one = |relocation: Crel, has_addend| {
        let offset = relocation.r_offset.checked_sub(skipped)?;
        let place =
            bytes.get_mut(usize::try_from(offset).ok()?..).filter(|rest| !rest.is_empty())?;
        let field = field(image.architecture(), relocation.r_type)?;
        let symbol = symbols.get(relocation.r_sym as usize)?;
        let target = address_of(&symbol, symbols.name(&symbol), relocation.r_sym)?;
        let value = target.wrapping_add_signed(relocation.r_addend);
        write(place, image.machine.endian, field, value, at.wrapping_add(offset), has_addend)
    };
    for table in image.sections.iter().filter(|table| table.info == index) {
        for relocation in image.relocations(table) {
            apply_one(relocation, table.kind == elf::SHT_RELA);
        }
    }
}

/// Leaves the place as it is if `value` is out of a branch's reach, where the loader adds a stub.
fn write(
    place: &mut [u8],
    endian: Endian,
    field: Field,
    value: u64,
    at: u64,
    has_addend: bool,
) -> Option<()> {
    let place = place.get_mut(..if let Field::Absolute(size) = field { size } else { 4 })?;
    let mut bytes = [0; 8];
    let little = &mut bytes[..place.len()];
    little.copy_from_slice(place);
    if endian == Endian::Big {
        little.reverse();
    }
    let old = u64::from_le_bytes(bytes);
    let value = if has_addend { value } else { value.wrapping_add(old) };
    let distance = value.wrapping_sub(at);
    let new = match field {
        Field::Absolute(_) => value,
        Field::Relative => distance,
        Field::Page => {
            let pages = (value >> 12).wrapping_sub(at >> 12);
            (-1 << 20..1 << 20).contains(&pages.cast_signed()).then_some(())?;
            old & 0x9f00_001f | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5
        }
        Field::InPage { shift } => old & !(0xfff << 10) | (value & 0xfff) >> shift << 10,
        Field::Branch { mask, shift } => {
            let bits = distance.cast_signed() >> shift;
            (-1 << 25..1 << 25).contains(&bits).then_some(())?;
            old & !u64::from(mask) | bits.cast_unsigned() & u64::from(mask)
        }
    };
    place.copy_from_slice(&new.to_le_bytes()[..place.len()]);
    if endian == Endian::Big {
        place.reverse();
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// objdump reads the answers as `adrp x0, 0x5000` and `ldr w0, [x0, #0x124]`.
    #[test]
    fn an_aarch64_address_is_split_between_two_instructions() {
        let relocated = |word: u32, field| {
            let mut place = word.to_le_bytes();
            write(&mut place, Endian::Little, field, 0x5124, 0x2008, true).unwrap();
            u32::from_le_bytes(place)
        };
        assert_eq!(relocated(0x9000_0000, Field::Page), 0xf000_0000);
        assert_eq!(relocated(0xb940_0000, Field::InPage { shift: 2 }), 0xb941_2400);
    }
}

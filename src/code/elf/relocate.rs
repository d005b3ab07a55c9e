//! Assigns addresses to the sections of kernel modules and object files, and applies their
//! relocations.

use object::elf;
use object::read::elf::Crel;
use rustc_hash::FxHashMap;

use super::image::{Image, Section, Symbol};
use crate::files::Bytes;
use crate::isa::linking::Relocation;
use crate::model::Address;
use crate::store::SharedSort;

/// Lays out the sections from address 0 as the kernel does: the code that stays loaded comes first,
/// in the file's order.
pub fn lay_out(sections: &mut [Section]) {
    let mut loaded: Vec<_> = sections.iter_mut().filter(|section| section.is_loaded()).collect();
    loaded.shared_sort_by_key(|section| (section.name.starts_with(".init"), !section.is_code()));
    let mut end = 0u64;
    for section in loaded {
        section.address = end.checked_next_multiple_of(section.align.max(1)).unwrap_or(end);
        end = section.addresses().end;
    }
}

/// The content of the section `index`, relocated.
pub fn data(image: &Image, index: usize, stored: Bytes) -> Bytes {
    let mut bytes = stored.to_vec();
    let at = image.sections[index].address;
    apply(image, index, 0, &mut bytes, at, |symbol, _, _| symbol.address);
    bytes.into()
}

/// Relocates `code`, which is linked at `start`, to run at the address `at`. `external` gives the
/// address of an undefined symbol, from its name and its index.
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

/// An ELFv1 call names a function's descriptor, and the linker redirects it to the code.
fn through_descriptor(image: &Image, address: u64) -> u64 {
    let code = || {
        let opd = image.descriptors().filter(|opd| opd.addresses().contains(&address))?;
        image.pointer_in(image.content(&opd.name)?.get((address - opd.address) as usize..)?)
    };
    code().unwrap_or(address)
}

/// Applies the relocations of the section `index` to `bytes`, which start `skipped` bytes into it
/// and are loaded at the address `at`.
fn apply(
    image: &Image,
    index: usize,
    skipped: u64,
    bytes: &mut [u8],
    at: u64,
    address_of: impl Fn(&Symbol, &[u8], u32) -> Option<u64>,
) {
    let Some(symbols) = image.symbols(elf::SHT_SYMTAB) else { return };
    let relocate = image.linking().relocate;
    let mut distances = FxHashMap::default();
    let mut apply_one = |relocation: Crel, has_addend: bool| {
        let offset = relocation.r_offset.checked_sub(skipped)?;
        let place =
            bytes.get_mut(usize::try_from(offset).ok()?..).filter(|rest| !rest.is_empty())?;
        let symbol = symbols.get(relocation.r_sym as usize)?;
        relocate(&mut Relocation {
            kind: relocation.r_type,
            place,
            endian: image.machine.endian,
            at: at.wrapping_add(offset),
            symbol: address_of(&symbol, symbols.name(&symbol), relocation.r_sym)?,
            addend: has_addend.then_some(relocation.r_addend),
            distances: &mut distances,
        })
    };
    for table in image.sections.iter().filter(|table| table.info == index) {
        for relocation in image.relocations(table) {
            apply_one(relocation, table.kind == elf::SHT_RELA);
        }
    }
}

//! The PLT stubs through which a file calls into others, and the GOT slots that they jump through.
//!
//! Linkers disagree on the size and order of stubs, so each one is decoded to find its slot.

use object::elf;
use rustc_hash::FxHashMap;

use super::image::{Image, Section};
pub use crate::isa::linking::Stub;
use crate::isa::linking::StubSite;
use crate::store::SharedSort;

/// What the dynamic loader puts in a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotTarget {
    /// The address of this entry of `.dynsym`.
    Symbol(u32),
    /// This address in the same file or, for an IFUNC, what the resolver there returns.
    Address(u64),
}

pub struct Plt {
    slots: FxHashMap<u64, SlotTarget>,
    /// The stubs in PLT sections, in order of address.
    pub stubs: Vec<Stub>,
}

pub fn is_plt(section: &Section) -> bool {
    section.is_code()
        && matches!(&*section.name, ".plt" | ".plt.sec" | ".plt.got" | ".plt.bnd" | ".iplt")
}

/// On PowerPC, `.plt` holds slots and not code.
pub fn is_got(section: &Section) -> bool {
    !section.is_code()
        && matches!(&*section.name, ".got" | ".got.plt" | ".igot.plt" | ".toc" | ".plt" | ".iplt")
}

impl Plt {
    pub fn new(image: &Image) -> Self {
        let mut linkage = Self { slots: slots(image), stubs: Vec::new() };
        let with_base = |table| {
            let base = image.section(table).map_or(0, |table| table.address);
            // A valid file has at most one section of each kind. The limit bounds the work on a
            // damaged one.
            let sections = image.sections.iter().filter(|section| is_plt(section)).take(8);
            Vec::from_iter(sections.flat_map(|plt| linkage.decode(image, plt, base)))
        };
        // i386 stubs are relative to one of these sections, and linkers disagree on which.
        linkage.stubs = std::cmp::max_by_key(with_base(".got"), with_base(".got.plt"), Vec::len);
        linkage.stubs.shared_sort_by_key(|stub| stub.start);
        linkage
    }

    fn decode(&self, image: &Image, section: &Section, got: u64) -> Vec<Stub> {
        let stored = image.bytes_from(section.address).map_or(0, <[u8]>::len) as u64;
        let end = section.address.saturating_add(stored.min(section.size));
        let mut stubs: Vec<Stub> = Vec::new();
        let found =
            (section.address..end).step_by(4).filter_map(|start| starting_at(image, start, got));
        for mut stub in found.filter(|stub| self.slots.contains_key(&stub.slot)) {
            if let Some(last) =
                stubs.last_mut().filter(|last| stub.start - last.start < last.size.into())
            {
                // A stub also matches without its first instruction, so skip this second match.
                if last.slot == stub.slot {
                    continue;
                }
                last.size = (stub.start - last.start) as u32;
            }
            stub.size = (end - stub.start).min(stub.size.into()) as u32;
            stubs.push(stub);
        }
        stubs
    }

    /// The stub that holds `address`, on a machine whose stubs lie among the functions. Such stubs
    /// have symbols until the file is stripped.
    pub fn scattered_stub_at(&self, image: &Image, address: u64) -> Option<Stub> {
        let got = image.section(".got")?.address;
        let starts = (0..10).rev().filter_map(|back| (address & !3).checked_sub(4 * back));
        let mut stubs = starts.filter_map(|start| starting_at(image, start, got));
        let stub = stubs.find(|stub| address - stub.start < stub.size.into());
        stub.filter(|stub| self.slots.contains_key(&stub.slot))
    }

    pub fn target(&self, slot: u64) -> Option<SlotTarget> {
        self.slots.get(&slot).copied()
    }

    pub fn stub_at(&self, address: u64) -> Option<Stub> {
        let before = self.stubs[..self.stubs.partition_point(|stub| stub.start <= address)].last();
        before.copied().filter(|stub| address - stub.start < stub.size.into())
    }
}

fn slots(image: &Image) -> FxHashMap<u64, SlotTarget> {
    let tables = image.sections.iter().filter(|section| is_got(section)).take(8);
    let tables: Vec<_> = tables.map(Section::addresses).collect();
    let mut slots = FxHashMap::default();
    for section in image.sections.iter().filter(|section| section.is_loaded()) {
        for relocation in image.relocations(section) {
            let slot = relocation.r_offset;
            if !tables.iter().any(|table| table.contains(&slot)) {
                continue;
            }
            let target = match (relocation.r_sym, section.kind) {
                (0, elf::SHT_RELA) => SlotTarget::Address(relocation.r_addend.cast_unsigned()),
                (0, _) => SlotTarget::Address(image.pointer_at(slot).unwrap_or(0)),
                (symbol, _) => SlotTarget::Symbol(symbol),
            };
            slots.insert(slot, target);
        }
    }
    slots
}

fn starting_at(image: &Image, address: u64, got: u64) -> Option<Stub> {
    let site =
        StubSite { address, bytes: image.bytes_from(address)?, endian: image.machine.endian, got };
    (image.linking().stub)(&site)
}

//! The stubs through which a file calls into others, and the GOT slots that they jump through.
//!
//! Linkers disagree on the size and order of stubs, so each one is decoded to find its slot.

use std::ops::Range;

use object::elf;
use rustc_hash::FxHashMap;

use super::image::{Image, Section};

/// What the dynamic loader puts in a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filling {
    /// The address of this entry of `.dynsym`.
    Symbol(u32),
    /// This address in the same file or, for an IFUNC, what the resolver there returns.
    Address(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stub {
    pub start: u64,
    pub size: u32,
    pub slot: u64,
}

pub struct Linkage {
    slots: FxHashMap<u64, Filling>,
    /// Those in PLT sections, by address.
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

impl Linkage {
    pub fn new(image: &Image) -> Self {
        let mut linkage = Self { slots: slots(image), stubs: Vec::new() };
        let with_base = |table| {
            let base = image.section(table).map_or(0, |table| table.address);
            // A file has one of each kind at most.
            let sections = image.sections.iter().filter(|section| is_plt(section)).take(8);
            Vec::from_iter(sections.flat_map(|plt| linkage.decode(image, plt.addresses(), base)))
        };
        // i386 stubs count from one of these, and linkers disagree on which.
        linkage.stubs = std::cmp::max_by_key(with_base(".got"), with_base(".got.plt"), Vec::len);
        linkage.stubs.sort_by_key(|stub| stub.start);
        linkage
    }

    fn decode(&self, image: &Image, section: Range<u64>, base: u64) -> Vec<Stub> {
        let mut stubs = Vec::new();
        let stub_at = |start| {
            let stub = match image.architecture() {
                elf::EM_X86_64 | elf::EM_386 => x86(image, start, base),
                elf::EM_AARCH64 => aarch64(image, start),
                elf::EM_ARM => arm(image, start),
                _ => None,
            };
            stub.filter(|stub| self.slots.contains_key(&stub.slot))
        };
        let len = image.bytes_from(section.start).map_or(0, <[u8]>::len) as u64;
        let (mut start, end) = (section.start, section.start + len);
        while start < end {
            let mut size = 4;
            if let Some(mut stub) = stub_at(start) {
                // An x86 stub that is never bound lazily may have 8 bytes instead of 16.
                if start.checked_add(8).and_then(stub_at).is_some() {
                    stub.size = 8;
                }
                stub.size = (end - start).min(stub.size.into()) as u32;
                size = stub.size;
                stubs.push(stub);
            }
            start = start.saturating_add(size.into());
        }
        stubs
    }

    pub fn filling(&self, slot: u64) -> Option<Filling> {
        self.slots.get(&slot).copied()
    }

    pub fn stub_at(&self, address: u64) -> Option<Stub> {
        let before = self.stubs[..self.stubs.partition_point(|stub| stub.start <= address)].last();
        before.copied().filter(|stub| address - stub.start < stub.size.into())
    }
}

fn slots(image: &Image) -> FxHashMap<u64, Filling> {
    let tables = image.sections.iter().filter(|section| is_got(section)).take(8);
    let tables: Vec<_> = tables.map(Section::addresses).collect();
    let mut slots = FxHashMap::default();
    for section in image.sections.iter().filter(|section| section.is_loaded()) {
        for relocation in image.relocations(section) {
            let slot = relocation.r_offset;
            if !tables.iter().any(|table| table.contains(&slot)) {
                continue;
            }
            let filling = match (relocation.r_sym, section.kind) {
                (0, elf::SHT_RELA) => Filling::Address(relocation.r_addend.cast_unsigned()),
                (0, _) => Filling::Address(image.pointer_at(slot).unwrap_or(0)),
                (symbol, _) => Filling::Symbol(symbol),
            };
            slots.insert(slot, filling);
        }
    }
    slots
}

/// `jmp *slot`, perhaps after `endbr`, after mold's `mov $index`, or with `bnd`. On i386, `%ebx`
/// holds `base`.
fn x86(image: &Image, start: u64, base: u64) -> Option<Stub> {
    let all = image.bytes_from(start).filter(|_| start.is_multiple_of(8))?;
    let mut rest = all;
    if let [0xf3, 0x0f, 0x1e, 0xfa | 0xfb, after @ ..] = rest {
        rest = after;
    }
    if let [0x41, 0xbb, _, _, _, _, after @ ..]
    | [0xb9, _, _, _, _, after @ ..]
    | [0xf2, after @ ..] = rest
    {
        rest = after;
    }
    let (&[0xff, form, a, b, c, d], after) = rest.split_first_chunk()? else { return None };
    let operand = i32::from_le_bytes([a, b, c, d]);
    let next = start.wrapping_add((all.len() - after.len()) as u64);
    let slot = match (image.architecture(), form) {
        (elf::EM_X86_64, 0x25) => next.wrapping_add_signed(operand.into()),
        (elf::EM_386, 0x25) => operand.cast_unsigned().into(),
        (elf::EM_386, 0xa3) => base.wrapping_add_signed(operand.into()),
        _ => return None,
    };
    Some(Stub { start, size: 16, slot })
}

/// `adrp x16; ldr x17, [x16, #low]; add x16; br x17`, perhaps with `bti c` and `autia1716`.
fn aarch64(image: &Image, start: u64) -> Option<Stub> {
    const BTI_C: u32 = 0xd503_245f;
    const BR_X17: u32 = 0xd61f_0220;
    // Instructions are little-endian even where data is not.
    let words = image.bytes_from(start)?.as_chunks().0;
    let word = |index: usize| words.get(index).copied().map(u32::from_le_bytes);
    let first = usize::from(word(0)? == BTI_C);
    let (adrp, ldr) = (word(first)?, word(first + 1)?);
    if adrp & 0x9f00_001f != 0x9000_0010 || ldr & 0xffc0_03ff != 0xf940_0211 {
        return None;
    }
    let pages = signed((adrp >> 5 & 0x7_ffff) << 2 | adrp >> 29 & 3, 21);
    let page = (start.wrapping_add(4 * first as u64) & !0xfff).wrapping_add_signed(pages << 12);
    let last = (first + 2..first + 5).find(|&index| word(index) == Some(BR_X17))?;
    Some(Stub {
        start,
        size: 4 * (last as u32 + 1),
        slot: page.wrapping_add(u64::from(ldr >> 10 & 0xfff) * 8),
    })
}

/// `add ip, pc, #…`, more `add ip, ip, #…` and `ldr pc, [ip, #…]!`; or the same with a literal.
/// Thumb callers may enter through a `bx pc` before it.
fn arm(image: &Image, start: u64) -> Option<Stub> {
    let first = if starts_in_thumb(image, start) { start.wrapping_add(4) } else { start };
    let word = |index: u32| image.word_at(first.wrapping_add((4 * index).into()));
    let stub = |words: u32, slot: u32| {
        Some(Stub { start, size: first.wrapping_sub(start) as u32 + 4 * words, slot: slot.into() })
    };
    let pc = (first as u32).wrapping_add(8);
    if [word(0)?, word(1)?, word(2)?] == [0xe59f_c004, 0xe08c_c00f, 0xe59c_f000] {
        return stub(4, pc.wrapping_add(4).wrapping_add(word(3)?));
    }
    let mut slot = pc;
    for index in 0..4 {
        let word = word(index)?;
        match (index, word >> 12) {
            (0, 0xe28fc) | (1.., 0xe28cc) => {
                slot = slot.wrapping_add((word & 0xff).rotate_right(2 * (word >> 8 & 0xf)));
            }
            (1.., 0xe5bcf) => return stub(index + 1, slot.wrapping_add(word & 0xfff)),
            _ => break,
        }
    }
    None
}

/// Whether the ARM stub at `start` begins with Thumb's `bx pc`.
pub fn starts_in_thumb(image: &Image, start: u64) -> bool {
    image.architecture() == elf::EM_ARM
        && image.bytes_from(start).is_some_and(|bytes| bytes.starts_with(&[0x78, 0x47]))
}

/// The ppc64 call stub around `address`. These lie among the functions, and have symbols of their
/// own until the file is stripped.
pub fn power_stub_at(image: &Image, address: u64) -> Option<Stub> {
    let toc = image.section(".got")?.address.wrapping_add(0x8000);
    let starts = (0..10).rev().filter_map(|back| (address & !3).checked_sub(4 * back));
    let mut stubs = starts.filter_map(|start| power(image, start, toc));
    stubs.find(|stub| address - stub.start < stub.size.into())
}

/// `std r2`, a load of `r12` by way of the TOC or with `pld`, `mtctr r12`, and soon a `bctr`.
fn power(image: &Image, start: u64, toc: u64) -> Option<Stub> {
    const MTCTR_R12: u32 = 0x7d89_03a6;
    const BCTR: u32 = 0x4e80_0420;
    const BNECTR: u32 = 0x4ce2_0420;
    const NOP: u32 = 0x6000_0000;
    let at = |index: u32| start.wrapping_add((4 * index).into());
    let word = |index| image.word_at(at(index));
    let saves_toc = matches!(word(0)?, 0xf841_0018 | 0xf841_0028);
    let mut load = u32::from(saves_toc);
    load += u32::from(saves_toc && word(load)? == NOP);
    let (first, second) = (word(load)?, word(load + 1)?);
    let low = |word: u32| signed(word & 0xfffc, 16);
    let (slot, after) = match (first >> 16, second >> 16) {
        (0xe982, _) => (toc.wrapping_add_signed(low(first)), load + 1),
        (0x3d62, 0xe98b) | (0x3d82, 0xe98c) => {
            (toc.wrapping_add_signed((signed(first & 0xffff, 16) << 16) + low(second)), load + 2)
        }
        (0x0410..=0x0413, 0xe580) => {
            let distance = signed(first & 0x3_ffff, 18) << 16 | i64::from(second & 0xffff);
            (at(load).wrapping_add_signed(distance), load + 2)
        }
        _ => return None,
    };
    let mtctr = (after..after + 2).find(|&index| word(index) == Some(MTCTR_R12))?;
    let words = (mtctr + 1..mtctr + 6).find_map(|index| match word(index)? {
        BCTR => Some(index + 1),
        // A branch to the lazy resolver follows.
        BNECTR => Some(index + 2),
        _ => None,
    })?;
    Some(Stub { start, size: 4 * words, slot })
}

/// The low `bits` bits of `value`, as a two's complement number.
pub fn signed(value: u32, bits: u32) -> i64 {
    ((value << (32 - bits)).cast_signed() >> (32 - bits)).into()
}

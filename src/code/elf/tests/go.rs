//! Go's table in each of its layouts, built around the code of a C library.

use super::*;

const TEXT: u64 = 0x219;
/// The function names are at offset 0, the unit's files at 21, and the file names at 29.
const STRINGS: &[u8] = b"\0main.leaf\0main.main\0\0\0\0\0\0\0\0\0/app/main.go\0";
/// Three value tables. At offset 1: a frame of 8 bytes for 6 bytes of code. At 4: file 1 for 6
/// bytes. At 7: line 6 for 2 bytes, then line 5 for 4.
const VALUES: &[u8] = &[0, 18, 6, 0, 4, 6, 0, 14, 2, 1, 4, 0];

/// `main.leaf` is followed by a byte of padding, and `main.main` has no value tables.
fn table(magic: u32, text: u64) -> Vec<u8> {
    let is_oldest = magic == 0xffff_fffb;
    let is_relative = magic < 0xffff_fffa;
    let strings = 0x100;
    let values = 0x140;
    let list = if is_oldest { 16 } else { 0x180 };
    let width = if is_relative { 4 } else { 8 };
    let mut bytes = vec![0; 0x280];
    let mut put = |at: u64, width: usize, numbers: &[u64]| {
        let encoded =
            Vec::from_iter(numbers.iter().flat_map(|it| it.to_le_bytes()[..width].to_vec()));
        bytes[at as usize..][..encoded.len()].copy_from_slice(&encoded);
    };
    put(0, 4, &[magic.into(), 0x0801_0000]);
    let parts = [strings, strings + 21, strings + 29, values, list];
    let counts = if is_relative { &[2, 1, text][..] } else { &[2, 1] };
    put(8, 8, &[counts, &parts].concat());
    let start = if is_relative { 0 } else { TEXT };
    let base = if is_oldest { 0 } else { list };
    put(list, width, &[start, 0x200 - base, start + 7, 0x240 - base, start + 16]);
    let (name, value) = if is_oldest { (strings, values) } else { (0, 0) };
    put(0x200 + width as u64, 4, &[name + 1, 0, 0, value + 1, value + 4, value + 7]);
    put(0x240 + width as u64, 4, &[name + 11]);
    if is_oldest {
        put(list + 40, 4, &[0x160]);
        put(0x160, 4, &[2, strings + 29]);
    }
    bytes[strings as usize..][..STRINGS.len()].copy_from_slice(STRINGS);
    bytes[values as usize..][..VALUES.len()].copy_from_slice(VALUES);
    bytes
}

/// A library whose last section is `name` and holds `content`, at the address 0x10000.
fn with_section(name: &str, content: &[u8]) -> Elf {
    let mut bytes = object("lines-stripped.so");
    let index = from_bytes("lib", bytes.clone()).unwrap().image.filled_section(".comment").unwrap();
    let header = u64::from_le_bytes(bytes[40..48].try_into().unwrap()) as usize + 64 * index;
    let fields = [elf::SHF_ALLOC.0, 0x10000, bytes.len() as u64, content.len() as u64];
    bytes[header + 8..][..32].copy_from_slice(fields.map(u64::to_le_bytes).as_flattened());
    let mut elf = from_bytes("lib", [&bytes, content].concat()).unwrap();
    elf.image.sections[index].name = name.into();
    elf
}

fn check(elf: &Elf) {
    let leaf = named(elf, "main.leaf");
    assert_eq!(leaf.addresses(), TEXT..TEXT + 6);
    assert_eq!(describe(&elf.lines(leaf)), ["0 main.go:6", "2 main.go:5"]);
    assert_eq!(place(elf, TEXT + 8), "main.main+1");
    assert_eq!(elf.missing_symbols(), None);
}

#[test]
fn every_layout_gives_names_and_lines() {
    for magic in [0xffff_fffb, 0xffff_fffa, 0xffff_fff0, 0xffff_fff1] {
        check(&with_section(".gopclntab", &table(magic, TEXT)));
    }
}

#[test]
fn a_table_without_a_section_or_a_start_is_found_through_the_module() {
    let mut module = [0u64; 23];
    (module[0], module[22]) = (0x10000 + size_of_val(&module) as u64, TEXT);
    let content = [module.map(u64::to_le_bytes).as_flattened(), &table(0xffff_fff1, 0)].concat();
    check(&with_section(".go.buildinfo", &content));
}

#[test]
fn a_damaged_table_is_refused_or_read() {
    for magic in [0xffff_fffb, 0xffff_fffa, 0xffff_fff1] {
        for table in damaged(&table(magic, TEXT), 300) {
            exercise(&with_section(".gopclntab", &table));
        }
    }
}

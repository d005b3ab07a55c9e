//! Finding names when the binary's own symbol table does not have them.

use super::*;

/// Removes the section table, as `sstrip` does.
pub fn without_sections(mut bytes: Vec<u8>) -> Vec<u8> {
    let (offset, counts) =
        if bytes[4] == elf::ELFCLASS64.0 { (40..48, 60..64) } else { (32..36, 48..52) };
    bytes[offset].fill(0);
    bytes[counts].fill(0);
    bytes
}

#[test]
fn a_file_without_sections_has_its_dynamic_symbols_and_unwind_tables() {
    for path in ["objects/plt-x86_64-ibt.so", "objects/plt-i386-lld.so", "objects/plt-arm.so"] {
        let whole = open(path);
        let bare = from_bytes(path, without_sections(fs::read(fixture(path)).unwrap())).unwrap();
        for name in ["calls", "one@plt"] {
            assert_eq!(named(&bare, name), named(&whole, name), "{path}");
        }
    }
    let whole = open("objects/lines-zstd.so");
    let bare = from_bytes("lib.so", without_sections(object("lines-zstd.so"))).unwrap();
    let hidden = named(&whole, "hidden");
    assert_eq!(bare.unnamed_at(hidden.start).unwrap().addresses(), hidden.addresses());
    for name in [".eh_frame", ".eh_frame_hdr"] {
        let [bare, whole] = [&bare, &whole].map(|elf| elf.section(name).unwrap());
        assert!(bare.range.start == whole.range.start && bare.bytes.starts_with(&whole.bytes));
    }
}

#[test]
fn a_debug_file_alone_gives_names_and_lines_but_no_code() {
    let scene = Scene::new();
    scene.put("run/any name", object("lines.dbg"));
    let elf = Elf::find(&scene.finder(), &wanted("/lib.so", "lines.dbg")).unwrap();
    let hidden = elf.function_at(elf.link_address(FileOffset(0x21c)).unwrap()).unwrap();
    assert_eq!((elf.name(hidden), describe(&elf.lines(hidden)).len()), ("hidden".into(), 3));
    assert_eq!(elf.body(hidden).err().as_ref(), elf.missing_code());
    assert!(elf.missing_code().unwrap().cause.starts_with("/lib.so (build id"));
}

#[test]
fn the_offsets_of_a_binary_are_restored_from_its_addresses() {
    for path in [APP, "recordings/x86-native-lld/symfs/opt/demo/native/lld/app", ELFV1] {
        let segments = open(path).image.segments;
        let mut emptied = segments.clone();
        emptied.iter_mut().for_each(|segment| (segment.offset, segment.stored_size) = (0, 0));
        segments::restore_offsets(&mut emptied);
        let code = segments.iter().position(|segment| segment.is_code).unwrap();
        assert_eq!(emptied[code].offset, segments[code].offset, "{path}");
    }
}

#[test]
fn a_partial_symbol_table_is_completed_from_the_debug_file() {
    assert_eq!(place(&found("lines-partial.so", &[]).0, 0x219), "-");
    let (elf, _scene) = found("lines-partial.so", &["lines.dbg"]);
    let hidden = elf.full_name(named(&elf, "hidden"));
    assert_eq!(hidden.file.as_deref(), Some("lines.c"));
    assert_eq!(elf.full_name(named(&elf, "visible")).file, None);
}

#[test]
fn a_function_has_its_signature_and_linkage_name() {
    let elf = open("objects/namesakes.so");
    let name = elf.full_name(named(&elf, "both"));
    assert_eq!(
        [name.signature, name.linkage],
        ["both(long)", "_Z4bothl"].map(|it| Some(it.into()))
    );
}

#[test]
fn a_function_without_a_symbol_has_the_name_in_its_dwarf() {
    let elf = stripped("objects/namesakes.so");
    assert_eq!(elf.name(Extent::unnamed(named(&elf, "both").start, 1)), "both");
}

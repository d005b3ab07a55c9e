mod changed;
mod go;
mod lines;
mod stripped;

use std::fs;

use super::*;
use crate::code::{Content, Lines};
use crate::files::Search;
use crate::files::tests::{Scene, damaged, fixture, object, wanted};

const APP: &str = "recordings/x86-native/symfs/opt/demo/native/app";
const THUMB: &str = "recordings/arm32-user/symfs/opt/demo/thumb";
const ELFV1: &str = "recordings/ppc64-user/symfs/opt/demo/power";
const ELFV1_LIBRARY: &str = "recordings/ppc64-user/symfs/opt/demo/libmix.so";
const ELFV2_LIBRARY: &str = "recordings/ppc64le-user/symfs/opt/demo/libmix.so";

fn finder() -> Arc<Finder> {
    Arc::new(Finder::new(&Search::default(), &fixture("perf.data"), false))
}

fn open(path: &str) -> Elf {
    Elf::open(&finder(), &fixture(path)).unwrap()
}

fn from_bytes(path: &str, bytes: Vec<u8>) -> Result<Elf, Diagnostic> {
    Elf::new(&finder(), path, Opened { path: path.into(), bytes: bytes.into() })
}

/// The object `binary` as a recording's `/lib.so`, with the objects `beside` it under their names.
fn found(binary: &str, beside: &[&str]) -> (Elf, Scene) {
    let scene = Scene::new();
    scene.put("run/lib.so", object(binary));
    beside.iter().for_each(|name| _ = scene.put(format!("run/{name}"), object(name)));
    (Elf::find(&scene.finder(), &wanted("/lib.so", binary)).unwrap(), scene)
}

/// The file as `strip` would leave it, but for the space.
fn stripped(path: &str) -> Elf {
    let mut elf = open(path);
    elf.image.sections.iter_mut().filter(|section| section.kind == elf::SHT_SYMTAB).for_each(
        |table| {
            (table.kind, table.name) = (elf::SHT_NULL, "".into());
        },
    );
    elf
}

fn named(elf: &Elf, name: &str) -> Extent {
    elf.functions().find(|&function| elf.name(function) == name).expect(name)
}

/// `name+distance`, or `-` where there is nothing.
fn place(elf: &Elf, address: u64) -> String {
    elf.locate(LinkAddress(address))
        .map_or("-".into(), |place| format!("{}+{}", place.name, place.distance))
}

/// Each run as `offset file:line file:line…`.
pub fn describe(lines: &Lines) -> Vec<String> {
    let mut runs = Vec::from_iter(lines.runs.iter().map(|run| {
        let frames = run
            .frames
            .iter()
            .map(|frame| format!("{}:{}", frame.file.rsplit('/').next().unwrap(), frame.line));
        (run.start.0, Vec::from_iter(frames).join(" "))
    }));
    runs.dedup_by(|next, first| next.1 == first.1);
    runs.into_iter().map(|(start, frames)| format!("{start} {frames}")).collect()
}

pub fn bytes_of(body: Body) -> Vec<u8> {
    let Content::Bytes(bytes) = body.content else { panic!("an ELF file holds bytes") };
    bytes
}

/// The names in `expected/symbols.tsv` come from perf, and the offsets were sampled.
#[test]
fn every_sampled_offset_lies_in_a_function_of_its_name() {
    let mut checked = 0;
    for case in fs::read_dir(fixture("recordings")).unwrap().map(|case| case.unwrap().path()) {
        let Ok(expected) = fs::read_to_string(case.join("expected/instructions.tsv")) else {
            continue;
        };
        let mut folders = vec![case.join("symfs")];
        while let Some(path) = folders.pop() {
            if let Ok(entries) = path.read_dir() {
                folders.extend(entries.map(|entry| entry.unwrap().path()));
            } else if let Ok(elf) = Elf::open(&finder(), &path) {
                let rows = expected.lines().map(|row| Vec::from_iter(row.split('\t')));
                for row in rows.filter(|row| path.ends_with(row[1])) {
                    let offset = u64::from_str_radix(&row[3][2..], 16).unwrap();
                    let mut functions =
                        elf.functions().filter(|&function| elf.name(function) == row[2]);
                    let holds = |function: Extent| {
                        elf.function_at(LinkAddress(function.start.0 + offset)) == Some(function)
                    };
                    assert!(functions.any(holds), "{} {row:?}", path.display());
                    checked += 1;
                }
            }
        }
    }
    assert!(checked > 1000, "{checked}");
}

#[test]
fn file_offsets_follow_the_segments() {
    let lld = open("recordings/x86-native-lld/symfs/opt/demo/native/lld/app");
    assert_eq!(lld.link_address(FileOffset(0x980)), Some(LinkAddress(0x1980)));
    assert_eq!(open(ELFV1).link_address(FileOffset(0x660)), Some(LinkAddress(0x1000_0660)));
    assert_eq!(lld.link_address(FileOffset(1 << 40)), None);
}

#[test]
fn hand_written_symbols() {
    let elf = open("objects/labels.so");
    let start = named(&elf, "sized").start.0;
    let pieces = Vec::from_iter((0..13).map(|piece| place(&elf, start + 16 * piece + 1))).join(" ");
    let expected = "sized+1 sized+17 sized+33 - unsized+1 unsized+17 alias_longer+1 \
                    outer+1 second_entry+1 outer+33 table+1 last+1 -";
    assert_eq!(pieces, expected);
    assert_eq!(elf.locate(LinkAddress(start + 160)).unwrap().function, None);
    let gap = elf.unnamed_at(LinkAddress(start + 50)).unwrap();
    assert_eq!((gap.start.0, gap.size), (start + 48, 16));
}

#[test]
fn plt_stubs_of_every_linker() {
    for (file, stubs) in [
        ("x86_64-mold", "560 one, 570 three, 580 picked, 590 two"),
        ("x86_64-ibt", "3c0 two, 3d0 picked, 3e0 one, 3f0 three"),
        ("i386-lld", "380 two, 390 one, 3a0 three, 3b0 picked"),
        ("i386-mold", "440 one, 450 three, 460 picked, 470 two"),
        ("aarch64-pac", "340 two, 358 one, 370 three, 388 picked"),
        ("arm", "1e8 two, 1f4 one, 200 three, 20c picked"),
        ("arm-mold", "370 one, 380 three, 390 picked, 3a0 two"),
    ] {
        let elf = open(&format!("objects/plt-{file}.so"));
        let found = elf.functions().filter_map(|function| {
            assert!(!elf.name(function).starts_with('$'), "{file}");
            assert_eq!(elf.function_at(LinkAddress(function.start.0 + 3)), Some(function));
            Some(format!("{:x} {}", function.start.0, elf.name(function).strip_suffix("@plt")?))
        });
        assert_eq!(Vec::from_iter(found).join(", "), stubs, "{file}");
    }
    assert_eq!(place(&stripped("objects/plt-x86_64-ibt.so"), 0x3d0), "*ABS*+0x40a@plt+0");
}

#[test]
fn power_stubs_keep_a_name_when_stripped() {
    for (path, start, name) in [
        ("objects/plt-ppc64le.so", 0x340, "three"),
        ("objects/plt-power10.so", 0x3a0, "one"),
        (ELFV1, 0x1000_0660, "mix_buffer"),
    ] {
        assert!(place(&open(path), start).ends_with(&format!(".plt_call.{name}+0")), "{path}");
        assert_eq!(place(&stripped(path), start + 12), format!("{name}@plt+12"));
    }
}

#[test]
fn got_slots_and_variables() {
    assert_eq!(place(&open("objects/plt-x86_64-ibt.so"), 0x778), "two+0");
    assert_eq!(place(&open("objects/plt-x86_64-ibt.so"), 0x798), "picked+0");
    let kernel = open("objects/vmlinux-x86_64");
    let jiffies = kernel.address_of("jiffies").unwrap().0;
    assert_eq!([7, 8].map(|distance| place(&kernel, jiffies + distance)), ["jiffies+7", "-"]);
}

#[test]
fn elfv1_functions_are_their_code_and_not_their_descriptors() {
    const MFLR_R0: [u8; 4] = [0x7c, 0x08, 0x02, 0xa6];
    let library = open(ELFV1_LIBRARY);
    assert!(
        library.section(".text").unwrap().range.contains(&named(&library, "mix_buffer").start.0)
    );
    let kernel = open("objects/vmlinux-ppc64");
    let function = named(&kernel, ".ktime_get");
    assert_eq!(function.size, 48);
    assert!(bytes_of(kernel.body(function).unwrap()).starts_with(&MFLR_R0));
    assert_eq!(named(&kernel, ".read_clock").size, 24);
}

#[test]
fn an_elfv2_local_entry_counts_as_the_start() {
    let library = open(ELFV2_LIBRARY);
    let start = named(&library, "mix_buffer").start.0;
    let places = [4, 8, 12].map(|distance| place(&library, start + distance));
    assert_eq!(places, ["mix_buffer+4", "mix_buffer+0", "mix_buffer+12"]);
}

#[test]
fn arm_modes_come_from_mapping_symbols_or_the_thumb_bit() {
    let modes = |elf: &Elf, name| {
        let function = named(elf, name);
        assert_eq!(function.start.0 % 2, 0);
        Vec::from_iter(elf.body(function).unwrap().modes.into_iter().map(|(_, mode)| mode))
    };
    let elf = open(THUMB);
    assert_eq!(modes(&elf, "arm_mode_crc")[0], Mode::Code);
    assert_eq!(modes(&elf, "pool_in_loop")[..3], [Mode::Thumb, Mode::Data, Mode::Thumb]);
    let elf = stripped("objects/plt-arm.so");
    assert_eq!([modes(&elf, "calls"), modes(&elf, "one@plt")], [[Mode::Thumb], [Mode::Code]]);
}

#[test]
fn code_without_a_symbol_has_the_range_of_its_unwind_entry() {
    let (elf, _scene) = found("lines-stripped.so", &[]);
    assert_eq!(elf.function_at(LinkAddress(0x21c)), None);
    let hidden = elf.unnamed_at(LinkAddress(0x21c)).unwrap();
    assert_eq!((elf.name(hidden), hidden.size), ("0x219".into(), 7));
    assert_eq!(elf.unnamed_at(LinkAddress(0x220)), None);
    assert!(elf.missing_symbols().unwrap().to_string().contains("DEBUGINFOD_URLS"));

    let full = open(APP);
    let bare = stripped(APP);
    let function = named(&full, "demo::call_through_plt");
    let found = bare.unnamed_at(LinkAddress(function.start.0 + 9)).unwrap();
    assert_eq!(found.addresses(), function.addresses());
}

#[test]
fn mini_debug_info_adds_to_the_dynamic_symbols() {
    let elf = from_bytes("/lib.so", object("lines-mini.so")).unwrap();
    assert_eq!([place(&elf, 0x219), place(&elf, 0x220)], ["hidden+0", "visible+0"]);
}

#[test]
fn an_injected_file_resolves_without_program_headers() {
    let path = "recordings/x86-skvm-injected/symfs/opt/demo/skvm/jitted-9489-1.so";
    let mut bytes = fs::read(fixture(path)).unwrap();
    let name_at = |bytes: &[u8], offset| {
        let elf = from_bytes(path, bytes.into()).unwrap();
        place(&elf, elf.link_address(FileOffset(offset)).unwrap().0)
    };
    assert_eq!(name_at(&bytes, 0x84), "skvm-jit-5032c351+4");
    // `e_phnum`, and then `sh_offset` of `.text`.
    bytes[56] = 0;
    assert_eq!(name_at(&bytes, 0x84), "skvm-jit-5032c351+4");
    bytes[0x228 + 64 + 24] = 0x40;
    assert_eq!(name_at(&bytes, 0x44), "skvm-jit-5032c351+4");
}

#[test]
fn an_injected_file_has_its_jits_names_and_lines() {
    let v8 = open("objects/jitted-1-1.so");
    assert_eq!(describe(&v8.lines(named(&v8, "hot"))), ["0 a.js:1", "16 a.js:4"]);
    assert_eq!(named(&open("objects/jitted-1-2.so"), "Sieve.fib(int)").size, 32);

    let mut bytes = object("jitted-1-1.so");
    let name = memchr::memmem::find(&bytes, b"a.js").unwrap();
    bytes[name] = 0x1b;
    let corrupt = from_bytes("jitted-1-1.so", bytes).unwrap();
    assert!(corrupt.lines(named(&corrupt, "hot")).problem.unwrap().cause.contains("corrupt"));
}

#[test]
fn an_object_file_names_what_it_calls() {
    let elf = open("objects/module-x86_64.ko");
    let work = bytes_of(elf.body(named(&elf, "work")).unwrap());
    let callee = |end: usize| {
        let distance = i32::from_le_bytes(work[end - 4..end].try_into().unwrap());
        place(&elf, (end as u64).wrapping_add_signed(distance.into()))
    };
    assert_eq!([callee(6), callee(14)], ["slow+0", "ktime_get+0"]);
}

#[test]
fn damaged_files_are_refused_or_read() {
    let objects = fs::read_dir(fixture("objects")).unwrap().map(|entry| entry.unwrap().path());
    let mut opened = 0;
    for path in objects.chain([APP, THUMB, ELFV1_LIBRARY].map(fixture)) {
        let Some(original) = fs::read(&path).ok().filter(|bytes| bytes.starts_with(&elf::ELFMAG))
        else {
            continue;
        };
        for bytes in damaged(&original, 100)
            .chain(damaged(&stripped::without_sections(original.clone()), 30))
        {
            let Ok(elf) = from_bytes(&path.file_name().unwrap().to_string_lossy(), bytes) else {
                continue;
            };
            opened += 1;
            exercise(&elf);
        }
    }
    assert!(opened > 1000, "{opened}");
}

fn exercise(elf: &Elf) {
    let offsets = (0..0x600).step_by(29).filter_map(|offset| elf.link_address(FileOffset(offset)));
    let around = offsets.chain([0, u64::MAX].map(LinkAddress)).filter_map(|address| {
        elf.locate(address);
        let function = elf.function_at(address).or_else(|| elf.unnamed_at(address))?;
        assert!(function.addresses().contains(&address.0));
        Some(function)
    });
    for function in elf.functions().take(50).chain(around) {
        assert_eq!(elf.name(function), elf.full_name(function).plain);
        elf.inlined_at(function.start);
        assert!(
            elf.lines(function)
                .runs
                .iter()
                .all(|run| run.start < run.end && run.end.0 <= function.size)
        );
        if let Ok(body) = elf.body(function) {
            assert_eq!(bytes_of(body).len(), function.size as usize);
        }
    }
    elf.section(".eh_frame");
}

//! Files that are changed while jittui has them open.

use super::*;

/// The object `name`, padded until it is large enough to be memory-mapped.
fn padded(name: &str) -> Vec<u8> {
    [object(name), vec![1; 1 << 20]].concat()
}

fn opened() -> (Elf, Extent, Scene) {
    let scene = Scene::new();
    scene.put("run/lib.so", padded("lines-stripped.so"));
    scene.put("run/lib.so.debug", padded("lines.dbg"));
    let elf = Elf::find(&scene.finder(), &wanted("/lib.so", "lines.dbg")).unwrap();
    let hidden = named(&elf, "hidden");
    (elf, hidden, scene)
}

fn says_changed(text: impl ToString) -> bool {
    text.to_string().contains("has changed since it was opened")
}

#[test]
fn a_binary_that_is_cut_or_overwritten_gives_a_message() {
    for content in [Vec::new(), object("lines-stripped.so"), padded("labels.so")] {
        let (elf, hidden, scene) = opened();
        scene.put("run/lib.so", content);
        assert!(says_changed(elf.body(hidden).unwrap_err()));
        assert!(says_changed(elf.lines(hidden).problem.unwrap()));
        assert_eq!((elf.read(hidden.start, 1), elf.name(hidden)), (None, "0x219".into()));
    }
}

#[test]
fn a_patch_that_keeps_the_build_id_is_noticed_by_its_time() {
    let (elf, hidden, scene) = opened();
    let mut content = padded("lines-stripped.so");
    content[5000] = 2;
    let path = scene.put("run/lib.so", content);
    fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert!(says_changed(elf.body(hidden).unwrap_err()));
}

#[test]
fn a_debug_file_that_is_cut_loses_names_and_lines_but_not_code() {
    let (elf, hidden, scene) = opened();
    scene.put("run/lib.so.debug", "");
    assert!(says_changed(elf.lines(hidden).problem.unwrap()));
    assert_eq!((elf.inlined_at(hidden.start), elf.name(hidden)), (vec![], "0x219".into()));
    assert_eq!(bytes_of(elf.body(hidden).unwrap()).last(), Some(&0xc3));
}

#[test]
fn a_binary_that_is_replaced_keeps_its_answers() {
    let (elf, hidden, scene) = opened();
    let before = elf.body(hidden).unwrap();
    fs::rename(scene.put("new", padded("labels.so")), scene.path("run/lib.so")).unwrap();
    assert_eq!((elf.body(hidden), elf.name(hidden)), (Ok(before), "hidden".into()));
}

use std::fs;
use std::path::Path;

use super::*;
use crate::files::tests::{Scene, damaged, object, wanted};
use crate::files::{Finder, Search};
use crate::work::{Cancelled, Progress};

fn open(path: &Path) -> anyhow::Result<Unpacked> {
    unpack(path, &Search::default(), &Progress::default())
}

fn pack_scene(scene: &Scene, finder: &Finder) -> anyhow::Result<Summary> {
    pack(&scene.path("run/perf.data"), finder, None, &scene.path("out"), &Progress::default())
}

/// Asks for one file of each kind, and gives their contents.
fn ask(finder: &Finder) -> Vec<Vec<u8>> {
    let library = wanted("/opt/../opt/lib.so", "lines-stripped.so");
    let binary = finder.binary(&library).unwrap();
    let kernel = wanted("vmlinux", "vmlinux-x86_64");
    let found = [
        finder.debug_file(&library, &binary.path, None),
        Ok(binary),
        finder.binary(&wanted(&library.path, "labels.so")),
        finder.binary(&wanted("[vdso]", "plt-arm.so")),
        finder.binary(&wanted(&format!("/{}/long.so", "folder/".repeat(30)), "plt-i386-lld.so")),
        finder.given_vmlinux(&kernel).unwrap_or_else(|| finder.vmlinux(&kernel, None)),
        finder.module(&wanted("[my_module]", "module-x86_64.ko")),
    ];
    let jit = [finder.jit_file("/tmp/perf-0.map"), finder.jit_file("/app/jit-7.dump")];
    let jit = jit.into_iter().map(Option::unwrap).chain(finder.jit_given());
    let source = finder.text_of("/build/a.c").unwrap().as_bytes().to_vec();
    let found = found.into_iter().map(|found| found.unwrap().bytes.to_vec());
    found.chain(jit.map(|path| fs::read(path).unwrap())).chain([source]).collect()
}

fn full_scene() -> Scene {
    let mut scene = Scene::new();
    for name in ["lines-stripped.so", "lines.dbg", "labels.so", "plt-arm.so", "plt-i386-lld.so"] {
        scene.put(format!("run/{name}"), object(name));
    }
    scene.put("run/my_module.ko.xz", object("module-x86_64.ko.xz"));
    scene.put("run/symfs/tmp/perf-0.map", "map");
    scene.put("run/jit-7.dump", "dump");
    scene.put("run/jit-8.dump", "another run's");
    scene.put("run/a.c", "source");
    scene.search.vmlinux = Some(scene.put("kernel", object("vmlinux-x86_64")));
    scene.search.jit = vec![scene.put("b/x.log", "first"), scene.put("a/x.log", "second")];
    scene
}

/// An archive whose one entry is called `path`, whatever a tar library would think of that.
fn forged(manifest_path: &str, path: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
    let file =
        serde_json::json!({ "path": manifest_path, "kind": "binary", "name": "", "size": size });
    let manifest =
        serde_json::json!({ "version": 1, "recording": "perf.data", "files": [file] }).to_string();
    let mut tar = tar::Builder::new(Vec::new());
    for (path, kind, content) in
        [(MANIFEST, tar::EntryType::Regular, manifest.as_str()), (path, kind, "")]
    {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(kind);
        header.set_link_name("..").unwrap();
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

#[test]
fn every_file_is_found_again_with_no_flags() {
    let scene = full_scene();
    let finder = scene.finder();
    let before = ask(&finder);
    assert!(
        finder.binary(&wanted("/opt/absent", "plt-power10.so")).is_err()
            && finder.text_of("b.c").is_none()
    );
    let summary = pack_scene(&scene, &finder).unwrap();
    assert_eq!((summary.files.len(), summary.missing_sources), (before.len(), vec!["b.c".into()]));
    assert!(summary.missing[0].cause.starts_with("/opt/absent (build id"));

    let elsewhere = Scene::new();
    let archive = elsewhere.put("any name", fs::read(scene.path("out")).unwrap());
    drop(scene);
    assert!(is_archive(&archive) && !is_archive(&elsewhere.path("run/perf.data")));
    let unpacked = open(&archive).unwrap();
    let finder = Finder::new(&unpacked.search, &unpacked.recording, false);
    assert_eq!(fs::read(&unpacked.recording).unwrap(), b"PERFILE2");
    assert_eq!(ask(&finder), before);
    assert_eq!(finder.jit_beside().len(), 1);

    let folder = unpacked.recording.parent().unwrap().to_owned();
    drop(unpacked);
    assert!(!folder.exists());
}

#[test]
fn a_recording_may_be_a_folder() {
    let scene = Scene::new();
    fs::remove_file(scene.path("run/perf.data")).unwrap();
    for name in ["data", "data.0", "data.1", "notes"] {
        scene.put(format!("run/perf.data/{name}"), name);
    }
    pack_scene(&scene, &scene.finder()).unwrap();
    let unpacked = open(&scene.path("out")).unwrap();
    assert_eq!(unpacked.recording.read_dir().unwrap().count(), 3);
    assert_eq!(fs::read(unpacked.recording.join("data.1")).unwrap(), b"data.1");
}

#[test]
fn only_an_archive_is_replaced_and_only_by_a_whole_one() {
    let scene = Scene::new();
    scene.put("out", "precious");
    assert!(
        pack_scene(&scene, &scene.finder()).unwrap_err().to_string().contains("is not an archive")
    );
    fs::remove_file(scene.path("out")).unwrap();
    pack_scene(&scene, &scene.finder()).unwrap();
    let first = fs::read(scene.path("out")).unwrap();

    let recording = scene.put("run/perf.data", "PERFILE2 again");
    let cancelled = Progress::default();
    cancelled.cancel();
    assert!(
        pack(&recording, &scene.finder(), None, &scene.path("out"), &cancelled)
            .unwrap_err()
            .is::<Cancelled>()
    );
    assert_eq!(fs::read(scene.path("out")).unwrap(), first);
    assert_eq!(scene.path("").read_dir().unwrap().count(), 3);
    pack_scene(&scene, &scene.finder()).unwrap();
    assert_ne!(fs::read(scene.path("out")).unwrap(), first);
}

#[test]
fn no_entry_reaches_outside() {
    use tar::EntryType::{Fifo, Link, Regular, Symlink};
    let scene = Scene::new();
    let outside = scene.path("outside");
    let absolute = outside.to_str().unwrap();
    let relative = format!("../{}/outside", scene.path("").file_name().unwrap().display());
    assert!(open(&scene.put("archive", forged("a", "a", Regular, 0))).is_ok());
    for (archive, error) in [
        (forged(absolute, absolute, Regular, 0), "leads out of the archive"),
        (forged(&relative, &relative, Regular, 0), "leads out of the archive"),
        (forged("a", &relative, Regular, 0), "differ from its manifest"),
        (forged("a", "a", Symlink, 0), "not a plain file"),
        (forged("a", "a", Link, 0), "not a plain file"),
        (forged("a", "a", Fifo, 0), "not a plain file"),
        (forged("a", "a", Regular, MAX_UNPACKED_SIZE + 1), "limit of 64 GiB"),
    ] {
        let message = format!("{:#}", open(&scene.put("archive", archive)).unwrap_err());
        assert!(message.contains(error) && !outside.exists(), "{message}");
    }
}

#[test]
fn a_newer_format_asks_for_a_newer_jittui() {
    let mut archive = forged("a", "a", tar::EntryType::Regular, 0);
    let version = memchr::memmem::find(&archive, b"\"version\":1").unwrap();
    archive[version + 10] = b'3';
    let error = open(&Scene::new().put("archive", archive)).unwrap_err();
    assert!(format!("{error:#}").ends_with("update jittui"), "{error:#}");
}

#[test]
fn a_damaged_archive_is_refused_unless_its_files_are_whole() {
    let scene = full_scene();
    let finder = scene.finder();
    let before = ask(&finder);
    pack_scene(&scene, &finder).unwrap();
    let archive = fs::read(scene.path("out")).unwrap();
    for bytes in damaged(&archive, 200) {
        if let Ok(unpacked) = open(&scene.put("damaged", bytes)) {
            assert_eq!(ask(&Finder::new(&unpacked.search, &unpacked.recording, false)), before);
        }
    }
    // Without zstd's checksum, damage reaches the tar reader and the manifest.
    let tar = zstd::decode_all(archive.as_slice()).unwrap();
    let refused = damaged(&tar, 200).filter(|bytes| open(&scene.put("damaged", bytes)).is_err());
    assert!(refused.count() > 50);
}

#[test]
fn the_tarball_of_perf_archive_all_opens() {
    let tar = |entries: &[(&str, &[u8])]| {
        let mut tar = tar::Builder::new(Vec::new());
        for (path, content) in entries {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mtime(1);
            tar.append_data(&mut header, path, *content).unwrap();
        }
        zstd::encode_all(&*tar.into_inner().unwrap(), 1).unwrap()
    };
    let scene = Scene::new();
    let library = wanted("/opt/lib.so", "labels.so");
    let cached = format!("opt/lib.so/{}/elf", library.build_id.as_ref().unwrap());
    let binaries = tar(&[(&cached, &object("labels.so"))]);
    let all =
        scene.put("all", tar(&[("out/a.data", b"PERFILE2"), ("perf.symbols.tar.bz2", &binaries)]));
    assert!(is_archive(&all));
    let unpacked = open(&all).unwrap();
    assert!(unpacked.recording.ends_with("out/a.data"));
    assert!(Finder::new(&unpacked.search, &unpacked.recording, false).binary(&library).is_ok());

    let refusal = format!("{:#}", open(&scene.put("out", binaries)).unwrap_err());
    assert!(refusal.contains("--buildid-dir"), "{refusal}");
    assert!(pack_scene(&scene, &scene.finder()).is_err());
}

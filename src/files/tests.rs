//! Tests of the search for files, and what other modules' tests need to set one up.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tempfile::TempDir;

pub use super::debuginfod::tests::{Server, finder as online_finder, response};
use super::host::Host;
use super::own_folder;
use super::selection::build_id_of;
use super::{BuildId, DebugLink, Finder, JitFileName, MappedAt, Search, Wanted};
use crate::model::{Endian, FileOffset, Machine};

/// The file at `path` below `tests/`.
pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(path)
}

/// The content of a file in `tests/data/objects`.
pub fn object(name: &str) -> Vec<u8> {
    fs::read(fixture("objects").join(name)).unwrap()
}

/// The object `name` as a recording would name it at `path`.
pub fn wanted(path: &str, name: &str) -> Wanted {
    Wanted { path: path.into(), build_id: build_id_of(&object(name)), ..Wanted::default() }
}

/// `original` cut short, or with a few bytes changed, in `count` ways that are the same in each run.
pub fn damaged(original: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(original.len() as u64);
    (0..count).map(move |round| {
        let mut bytes = original.to_vec();
        if round % 8 == 0 {
            bytes.truncate(random.usize(..bytes.len()));
            return bytes;
        }
        for _ in 0..random.usize(1..12) {
            let start = random.usize(..bytes.len());
            let end = bytes.len().min(start + random.choice([1, 1, 2, 4, 8]).unwrap());
            let any = random.u8(..);
            bytes[start..end].fill(random.choice([0, 0xff, 0x7f, any, any]).unwrap());
        }
        bytes
    })
}

/// A folder with a recording in `run/`, and a build-id cache of its own in `cache/`.
pub struct Scene {
    root: TempDir,
    pub search: Search,
}

impl Scene {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let search = Search { buildid_dir: Some(root.path().join("cache")), ..Search::default() };
        let scene = Self { root, search };
        fs::create_dir(scene.path("cache")).unwrap();
        scene.put("run/perf.data", "PERFILE2");
        scene
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn put(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn finder(&self) -> Arc<Finder> {
        Arc::new(Finder::new(&self.search, &self.path("run/perf.data"), false))
    }

    /// A finder that sees this machine's files and its kernel.
    fn finder_on_host(&self) -> Finder {
        let mut finder = Finder::new(&self.search, &self.path("run/perf.data"), false);
        finder.host = Host::default();
        finder
    }
}

impl Finder {
    /// The jitdump, or the map in /tmp, that was recorded at `path`.
    pub fn jit_file(&self, path: &str) -> Option<PathBuf> {
        match JitFileName::of(path) {
            Some(name) if name.in_tmp() == Path::new(path) => {
                self.file_in_tmp(name, &Default::default())
            }
            _ => {
                let at = MappedAt { pid: Default::default(), addresses: 0..0 };
                self.announced_dump(&Wanted { path: path.into(), ..Wanted::default() }, &at)
            }
        }
    }

    /// The text of the file that a line table calls `file`, whichever version it is.
    pub fn text_of(&self, file: &str) -> Option<Arc<str>> {
        self.source_of(file, Default::default()).ok().map(|source| source.text)
    }
}

fn link(wanted: &Wanted, suffix: &str) -> String {
    wanted.build_id.as_ref().unwrap().link(suffix).to_string_lossy().into()
}

#[test]
fn places_are_tried_in_order() {
    let mut scene = Scene::new();
    scene.search.symfs = Some(scene.path("given"));
    let recorded = scene.path("host/lib.so");
    let wanted = wanted(recorded.to_str().unwrap(), "labels.so");
    let places = [
        format!("given{}", recorded.display()),
        "run/lib.so".into(),
        format!("run/symfs{}", recorded.display()),
        format!("cache/{}", link(&wanted, "/elf")),
        "host/lib.so".into(),
        "run/renamed".into(),
    ];
    for place in places.map(|place| scene.put(place, object("labels.so"))) {
        assert_eq!(scene.finder().binary(&wanted).unwrap().path, place);
        fs::remove_file(place).unwrap();
    }
    scene.put("run/jitted-1-1.so", object("labels.so"));
    let miss = scene.finder().binary(&wanted).unwrap_err().to_string();
    assert!(
        miss.contains(&wanted.build_id.unwrap().to_string()) && miss.contains("--symfs"),
        "{miss}"
    );
}

#[test]
fn another_build_is_reported_and_passed_over() {
    let scene = Scene::new();
    let wanted = wanted("/opt/lib.so", "labels.so");
    scene.put("run/lib.so", object("lines-stripped.so"));
    let miss = scene.finder().binary(&wanted).unwrap_err().cause;
    assert!(miss.contains("run/lib.so was rebuilt"), "{miss}");
    let right = scene.put("run/symfs/opt/lib.so", object("labels.so"));
    assert_eq!(scene.finder().binary(&wanted).unwrap().path, right);
}

#[test]
fn the_hosts_file_needs_a_build_id_or_at_least_the_architecture() {
    let mut scene = Scene::new();
    let path = scene.put("host/lib.so", object("labels.so"));
    let deleted = Wanted { path: format!("{} (deleted)", path.display()), ..Wanted::default() };
    let miss = scene.finder().binary(&deleted).unwrap_err();
    assert!(miss.cause.ends_with("is not the one that was mapped"), "{miss}");

    let unverified = Wanted { path: path.display().to_string(), ..Wanted::default() };
    assert_eq!(scene.finder().binary(&unverified).unwrap().path, path);

    let machine = Some(Machine { number: object::elf::EM_AARCH64.0, endian: Endian::Little });
    let miss = scene.finder().binary(&Wanted { machine, ..unverified.clone() }).unwrap_err();
    assert!(miss.cause.ends_with("is for another architecture"), "{miss}");

    scene.search.symfs = Some(scene.path("absent"));
    assert!(scene.finder().binary(&unverified).is_err());
    assert!(scene.finder().diagnostics()[0].cause.starts_with("--symfs"));
}

#[test]
fn a_projects_file_does_not_pass_for_a_librarys() {
    let mut scene = Scene::new();
    scene.search.source_dirs = vec![scene.path("run"), scene.path("rust")];
    scene.put("run/src/lib.rs", "mine");
    let text = |scene: &Scene| scene.finder().text_of("/rustc/5980/library/core/src/lib.rs");
    assert_eq!(text(&scene), None);
    scene.put("rust/core/src/lib.rs", "core");
    assert_eq!(text(&scene).as_deref(), Some("core"));
}

#[test]
fn a_fifo_is_not_waited_for() {
    let mut scene = Scene::new();
    let fifo = scene.path("run/jit-1.dump");
    nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
    scene.search.kallsyms = Some(fifo.clone());
    let finder = scene.finder();
    let path = fifo.to_str().unwrap();
    assert!(finder.binary(&wanted(path, "labels.so")).is_err());
    assert!(finder.given_kallsyms().unwrap().is_err());
    assert_eq!((finder.jit_file(path), finder.text_of(path)), (None, None));
    assert!(finder.jit_beside().is_empty());
}

#[test]
fn a_debug_file_is_no_binary() {
    let scene = Scene::new();
    scene.put("run/lib.so", object("lines.dbg"));
    let miss = scene.finder().binary(&wanted("/lib.so", "lines.dbg")).unwrap_err();
    assert!(miss.cause.ends_with("holds debug information and no code"), "{miss}");
}

#[test]
fn debug_files_are_found_by_link_and_by_build_id() {
    let binary = wanted("/opt/lib.so", "lines-stripped.so");
    let debug_link = DebugLink { name: "lib.debug".into(), crc: 0 };
    for place in [
        "bin/lib.debug".into(),
        "bin/.debug/lib.debug".into(),
        "run/symfs/usr/lib/debug/opt/lib.debug".into(),
        format!("run/symfs/usr/lib/debug/{}", link(&binary, ".debug")),
        format!("cache/{}", link(&binary, "/debug")),
        "run/any name".to_string(),
    ] {
        let scene = Scene::new();
        let found_at = scene.put("bin/lib.so", object("lines-stripped.so"));
        scene.put("run/lib.debug", object("vmlinux-x86_64"));
        let place = scene.put(place, object("lines.dbg"));
        assert_eq!(
            scene.finder().debug_file(&binary, &found_at, Some(&debug_link)).unwrap().path,
            place
        );
    }
}

#[test]
fn without_a_build_id_the_checksum_decides() {
    let scene = Scene::new();
    scene.put("run/lib.debug", object("lines.dbg"));
    let binary = Wanted { path: "/opt/lib.so".into(), ..Wanted::default() };
    let find = |crc| {
        let link = DebugLink { name: "lib.debug".into(), crc };
        scene.finder().debug_file(&binary, &scene.path("run/lib.so"), Some(&link))
    };
    assert!(find(crc32fast::hash(&object("lines.dbg"))).is_ok());
    assert!(find(1).unwrap_err().cause.contains("checksum differs"));
}

#[test]
fn a_tarball_from_perf_archive_serves_as_a_cache() {
    let wanted = wanted("/opt/lib.so", "labels.so");
    let entry = format!("opt/lib.so/{}/elf", wanted.build_id.as_ref().unwrap());
    let mut tar = tar::Builder::new(Vec::new());
    tar.append_path_with_name(fixture("objects/labels.so"), entry).unwrap();
    let mut tarball = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    tarball.write_all(&tar.into_inner().unwrap()).unwrap();
    let tarball = tarball.finish().unwrap();

    let beside = Scene::new();
    beside.put("run/perf.data.tar.bz2", &tarball);
    assert_eq!(*beside.finder().binary(&wanted).unwrap().bytes, object("labels.so"));

    let mut given = Scene::new();
    given.search.buildid_dir = Some(given.put("symbols", &tarball));
    assert!(given.finder().binary(&wanted).is_ok());

    given.put("symbols", &tarball[..tarball.len() / 2]);
    let finder = given.finder();
    assert!(finder.binary(&wanted).is_err());
    assert!(finder.diagnostics()[0].cause.contains("symbols cannot be read"));
}

#[test]
fn the_hosts_vdso_and_kallsyms_serve_only_its_own_kernel() {
    let mut scene = Scene::new();
    let finder = scene.finder_on_host();
    let vdso =
        |build_id| finder.binary(&Wanted { path: "[vdso]".into(), build_id, ..Wanted::default() });
    let other = BuildId::new(&[1; 20]);
    assert!(vdso(other.clone()).is_err() && vdso(None).is_err());
    assert_eq!(finder.kallsyms(other.as_ref()).count() + finder.kallsyms(None).count(), 0);

    scene.search.symfs = Some("/".into());
    assert_eq!(scene.finder_on_host().kallsyms(None).count(), 0);

    // A sandbox may hide either.
    if let Some(id) = finder.host.vdso().and_then(|vdso| build_id_of(&vdso.bytes)) {
        assert!(vdso(Some(id)).is_ok());
    }
    if let Some(id) = finder.host.kallsyms().and(finder.host.kernel_build_id()) {
        assert_eq!(finder.kallsyms(Some(&id)).last().unwrap().path, Path::new("/proc/kallsyms"));
    }
}

#[test]
fn a_test_sees_nothing_of_this_machine_unless_it_asks() {
    let scene = Scene::new();
    let program = std::env::current_exe().unwrap().display().to_string();
    let wanted = Wanted { path: program.clone(), ..Wanted::default() };
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let finds = |finder: &Finder| {
        let binary = finder.binary(&wanted).is_ok();
        [binary, finder.jit_file(&program).is_some(), finder.text_of(source).is_some()]
    };
    assert_eq!(finds(&scene.finder_on_host()), [true; 3]);
    assert_eq!(finds(&scene.finder()), [false; 3]);
    assert_eq!(scene.finder().host.kernel_build_id(), None);
}

#[test]
fn jit_files_are_found_by_name_and_listed() {
    let scene = Scene::new();
    let map = scene.put("run/symfs/tmp/perf-0.map", "");
    let beside = ["hotspot.log", "jit-1.dump", "perf-1.map"]
        .map(|name| scene.put(format!("run/{name}"), ""));
    scene.put("run/jit-1.txt", "");
    let finder = scene.finder();
    assert_eq!(finder.jit_file("/tmp/perf-0.map"), Some(map));
    assert_eq!(finder.jit_file("/container/jit-1.dump").as_ref(), Some(&beside[1]));
    assert_eq!(finder.jit_file("/container/jit-2.dump"), None);
    assert_eq!(finder.jit_beside(), beside);
}

#[test]
fn sources_are_found_by_their_longest_ending() {
    let mut scene = Scene::new();
    let text = |scene: &Scene| {
        scene.finder().text_of("/build/lib/x/../a/mod.rs").as_deref().map(String::from)
    };
    assert_eq!(text(&scene), None);
    for place in ["run/src/mod.rs", "run/a/mod.rs", "run/symfs/build/lib/a/mod.rs"] {
        scene.put(place, place);
        assert_eq!(text(&scene).unwrap(), place);
    }
    (scene.search.prefix, scene.search.prefix_strip) = (Some(scene.path("new")), 2);
    scene.search.source_dirs = vec![scene.path("one"), scene.path("two")];
    for place in ["new/a/mod.rs", "one/mod.rs", "two/lib/a/mod.rs"] {
        scene.put(place, place);
        assert_eq!(text(&scene).unwrap(), place);
    }
}

#[test]
fn a_local_source_that_a_foreign_recording_named_keeps_the_screen_from_being_saved() {
    let mut scene = Scene::new();
    let path = scene.put("private/notes.txt", "text");
    let obstacles = |scene: &Scene| {
        let finder = scene.finder();
        assert!(finder.text_of(path.to_str().unwrap()).is_some());
        [true, false].map(|has_source| finder.obstacle_to_page(has_source).is_some())
    };
    assert_eq!(obstacles(&scene), [true, false]);
    scene.search.source_dirs.push(scene.path("private"));
    assert_eq!(obstacles(&scene), [false, false]);
}

#[test]
fn a_source_saved_on_windows_reads_as_a_clean_one() {
    let scene = Scene::new();
    let path = scene.put("a.mjs", "\u{feff}one\r\n\r\ntwo\r\n");
    let text = scene.finder().text_of(&format!("file://{}", path.display()));
    assert_eq!(text.as_deref(), Some("one\n\ntwo\n"));
}

#[test]
fn the_vdso_of_a_recording_without_build_ids_is_that_of_this_boot() {
    let read = |name| fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap();
    let is_found = |hostname: &str, recorded| {
        let scene = Scene::new();
        fs::File::open(scene.path("run/perf.data")).unwrap().set_modified(recorded).unwrap();
        let finder = scene.finder_on_host();
        finder.set_recorded_host(hostname.trim(), read("osrelease").trim());
        finder.binary(&Wanted { path: "[vdso]".into(), ..Wanted::default() }).is_ok()
    };
    let hostname = read("hostname");
    let now = SystemTime::now();
    assert_eq!(is_found(&hostname, now), Host::default().vdso().is_some());
    assert!(!is_found("another", now) && !is_found(&hostname, SystemTime::UNIX_EPOCH));
}

#[test]
fn a_library_is_found_inside_the_file_that_was_mapped() {
    let library = object("labels.so");
    let name = "lib/x.so";
    let size = (library.len() as u32).to_le_bytes();
    // From the version that is needed to the length of the name.
    let fields = [&[0; 14][..], &size, &size, &[name.len() as u8, 0]].concat();
    let padding = 4096 - 30 - name.len();
    let local =
        [b"PK\x03\x04", &*fields, &(padding as u16).to_le_bytes(), name.as_bytes()].concat();
    let entries = [local, vec![0; padding], library.clone()].concat();
    let directory = [b"PK\x01\x02\0\0", &*fields, &[0; 16], name.as_bytes()].concat();
    let bounds = [directory.len(), entries.len()].map(|len| (len as u32).to_le_bytes());
    let end = [b"PK\x05\x06\0\0\0\0\x01\0\x01\0", bounds.as_flattened(), &[0; 2]].concat();

    let scene = Scene::new();
    scene.put("run/app.apk", [entries, directory, end].concat());
    scene.put("run/pack", [vec![0; 4096], library.clone(), vec![0; 8192]].concat());
    scene.put("run/plain", &library);
    let finder = scene.finder();
    let member = |path: &str, offset| {
        finder.member_at(&Wanted { path: path.into(), ..Wanted::default() }, FileOffset(offset))
    };
    for (path, offset, expected) in
        [("/app.apk", 4096, "/app.apk!/lib/x.so"), ("/pack", 8192, "/pack!/pack@0x1000")]
    {
        let (wanted, start) = member(path, offset).unwrap();
        assert_eq!((&*wanted.path, start), (expected, FileOffset(4096)));
        assert!(finder.binary(&wanted).unwrap().bytes.starts_with(&library));
    }
    assert_eq!([member("/plain", 0), member("/app.apk", 0)], [None, None]);
}

#[test]
fn a_library_from_a_memory_file_goes_by_the_name_that_it_was_given() {
    let scene = Scene::new();
    let path = scene.put("run/x.so", object("labels.so"));
    let wanted = Wanted { path: "/memfd:x.so (deleted)".into(), ..Wanted::default() };
    assert_eq!(scene.finder().binary(&wanted).unwrap().path, path);
}

#[test]
fn files_that_were_set_aside_hide_those_of_a_later_run() {
    let scene = Scene::new();
    let [kept, binary] = ["jit-1.dump", "app"]
        .map(|name| scene.put(format!("run/perf.data.files/{name}"), object("labels.so")));
    let [_, _, other, _] = ["jit-1.dump", "perf-1.map", "perf-2.map", "app"]
        .map(|name| scene.put(format!("run/{name}"), object("labels.so")));
    let finder = scene.finder();
    assert_eq!(finder.jit_beside(), [kept.clone(), other]);
    assert_eq!(
        [finder.jit_file("/x/jit-1.dump"), finder.jit_file("/x/perf-1.map")],
        [Some(kept), None]
    );
    assert_eq!(finder.binary(&wanted("/x/app", "labels.so")).unwrap().path, binary);

    // A manifest ties the folder to a recording by content, whatever that is called now.
    let first = scene.put("run/perf.data", [1; 200]);
    let mut manifest = own_folder::Manifest::new(Vec::new());
    manifest.recordings.extend(own_folder::Fingerprint::of(&first, u64::MAX));
    let folder = scene.path("run/perf.data.files");
    manifest.write(&folder).unwrap();
    assert_eq!(scene.finder().jit_beside().len(), 2);
    let renamed = scene.put("run/before.data", [1; 200]);
    scene.put("run/perf.data", [2; 200]);
    assert_eq!(scene.finder().jit_beside().len(), 3);
    assert_eq!(own_folder::find(&renamed, &scene.path("run")), Some(folder));
}

#[test]
fn a_dump_that_went_on_after_it_was_copied_beats_the_copy() {
    let scene = Scene::new();
    let [original, copy] = [("app", 90), ("run", 50)]
        .map(|(folder, len)| scene.put(format!("{folder}/jit-1.dump"), vec![1; len]));
    let find = || scene.finder().jit_file(original.to_str().unwrap()).unwrap();
    assert_eq!(find(), original);
    scene.put("app/jit-1.dump", [2; 90]);
    assert_eq!(find(), copy);
}

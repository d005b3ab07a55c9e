//! The file at a mapping's path is not always the file that was mapped.
//!
//! These recordings say that they are from this machine, and have the inodes of real files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::support::{Dump, Elf, Folder, Mode, Perf, Report, Sample, jittui};
use crate::{APP, HEAP, MAIN};

/// Linux gives out no such pid, so the process has always ended.
const ENDED: u32 = 5_000_000;
const HOST_ID: [u8; 20] = [1; 20];

fn from_this_machine() -> Perf {
    let mut perf = Perf::default();
    for (feature, file) in [(3, "hostname"), (4, "osrelease")] {
        let name = fs::read_to_string(format!("/proc/sys/kernel/{file}")).unwrap();
        let name = perf.bytes().c_string(name.trim()).align(4);
        perf.feature(feature, Some(perf.bytes().u32s(&[name.size() as u32]).raw(&name.data)));
    }
    perf
}

/// Adds a mapping that is called `path`, and has the inode of `file`.
fn map(perf: &mut Perf, pid: u32, start: u64, path: &str, file: &Path) {
    let status = file.metadata().unwrap();
    let device = [libc::major(status.dev()), libc::minor(status.dev())];
    let body = perf.bytes().u32s(&[pid, pid]).u64s(&[start, 0x1000, 0]);
    let body = body.u32s(&device).u64s(&[status.ino(), 0]).u32s(&[5, 2]).c_string(path);
    perf.side(2, 10, 2, body);
}

/// Adds a process with one sample in the file `mapped`, which it knows as `path`.
fn run(perf: &mut Perf, folder: &Folder, pid: u32, path: &str, mapped: &str) {
    map(perf, pid, APP, folder.path(path).to_str().unwrap(), &folder.path(mapped));
    perf.hit(10, pid, MAIN);
}

/// Puts the build ids of `path` into the header, as perf does when a recording ends.
fn list(perf: &mut Perf, path: &Path, ids: &[[u8; 20]]) {
    let entry = |id: &[u8; 20]| {
        let body = perf.bytes().u32s(&[u32::MAX]).raw(id).u32s(&[0]);
        let body = body.c_string(path.to_str().unwrap()).align(4);
        perf.bytes().u32s(&[0]).u16(2).u16(body.size() as u16 + 8).raw(&body.data).data
    };
    let entries = perf.bytes().raw(&Vec::from_iter(ids.iter().flat_map(entry)));
    perf.feature(2, Some(entries));
}

fn output(folder: &Folder, line: &str) -> Vec<u8> {
    let mut command = jittui(&folder.path(""));
    let output = command.env_remove("JITTUI_TEST_VISIBLE").args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn report(folder: &Folder, flags: &str) -> Report {
    Report(serde_json::from_slice(&output(folder, &format!("report --json{flags}"))).unwrap())
}

/// The rows of the recording, which its archive must show too.
#[track_caller]
fn rows(folder: &Folder, flags: &str) -> Vec<String> {
    let rows = report(folder, flags).rows();
    output(folder, &format!("archive -o packed{flags}"));
    assert_eq!(report(folder, " -i packed").rows(), rows);
    rows
}

fn date_back(path: &Path, seconds: u64) {
    let time = SystemTime::now() - Duration::from_secs(seconds);
    fs::File::open(path).unwrap().set_modified(time).unwrap();
}

/// A host with `app`, and a container whose `app` is `image/app`. Neither has a build id.
fn host_and_container() -> Folder {
    let folder = Folder::default().and("app", Elf::with(&["on_host"]).file());
    folder.and("image/app", Elf::with(&["in_container"]).file())
}

#[test]
fn a_file_with_another_inode_is_not_used_even_if_it_lies_beside_the_recording() {
    let folder = host_and_container();
    let mut perf = from_this_machine();
    run(&mut perf, &folder, ENDED, "app", "image/app");
    run(&mut perf, &folder, ENDED + 1, "app", "app");
    let folder = folder.and("perf.data", perf.file());
    assert_eq!(rows(&folder, ""), ["app [unknown] 1", "app on_host 1"]);
    report(&folder, "").assert_says("is not the one that was mapped");
}

#[test]
fn the_user_can_name_the_file_that_ran() {
    let folder = host_and_container();
    let mut perf = from_this_machine();
    run(&mut perf, &folder, ENDED, "app", "image/app");
    let folder = folder.and("perf.data", perf.file());
    assert_eq!(rows(&folder, " --symfs image"), ["app in_container 1"]);
}

#[test]
fn the_inodes_of_another_machine_are_no_evidence() {
    let folder = host_and_container();
    let mut perf = Perf::default();
    run(&mut perf, &folder, ENDED, "app", "image/app");
    assert_eq!(rows(&folder.and("perf.data", perf.file()), ""), ["app on_host 1"]);
}

#[test]
fn the_file_that_ran_comes_before_a_namesake_beside_the_recording() {
    let folder = host_and_container();
    let mut perf = from_this_machine();
    run(&mut perf, &folder, ENDED, "image/app", "image/app");
    assert_eq!(rows(&folder.and("perf.data", perf.file()), ""), ["app in_container 1"]);
}

#[test]
fn a_killed_recording_is_from_this_machine_if_one_of_its_files_is_here() {
    let folder = host_and_container().and("lib.so", Elf::with(&["library"]).file());
    let mut perf = Perf::default();
    perf.feature(3, None);
    run(&mut perf, &folder, ENDED, "app", "image/app");
    run(&mut perf, &folder, ENDED + 1, "lib.so", "lib.so");
    let folder = folder.and("perf.data", perf.file());
    assert_eq!(rows(&folder, ""), ["app [unknown] 1", "lib.so library 1"]);
}

#[test]
fn a_build_id_that_perf_read_from_the_hosts_file_does_not_count() {
    let folder = host_and_container().and("app", Elf::with(&["on_host"]).with_build_id(HOST_ID));
    let mut perf = from_this_machine();
    run(&mut perf, &folder, ENDED, "app", "image/app");
    list(&mut perf, &folder.path("app"), &[HOST_ID]);
    let folder = folder.and("perf.data", perf.file());
    assert_eq!(rows(&folder, ""), ["app [unknown] 1"]);
    assert_eq!(rows(&folder, " --symfs image"), ["app in_container 1"]);

    // A file that came after the recording, with the same id, is a second build of one source.
    date_back(&folder.path("perf.data"), 5);
    assert_eq!(rows(&folder, ""), ["app on_host 1"]);
}

#[test]
fn a_path_with_two_build_ids_has_none() {
    let folder = host_and_container().and("app", Elf::with(&["on_host"]).with_build_id(HOST_ID));
    let mut perf = from_this_machine();
    run(&mut perf, &folder, ENDED, "app", "app");
    run(&mut perf, &folder, ENDED + 1, "app", "image/app");
    list(&mut perf, &folder.path("app"), &[HOST_ID, [2; 20]]);
    assert_eq!(
        rows(&folder.and("perf.data", perf.file()), ""),
        ["app [unknown] 1", "app on_host 1"]
    );
}

#[test]
fn the_successor_of_a_deleted_file_is_not_used() {
    let folder = host_and_container();
    let mut perf = Perf::default();
    perf.mmap(2, ENDED, APP, 0x1000, &format!("{} (deleted)", folder.path("app").display()));
    let folder = folder.and("perf.data", perf.hit(10, ENDED, MAIN).file());
    assert_eq!(rows(&folder, ""), ["app [unknown] 1"]);
}

#[test]
fn a_file_that_was_overwritten_in_place_is_not_used() {
    let folder = host_and_container();
    let mut perf = from_this_machine();
    run(&mut perf, &folder, ENDED, "app", "app");
    let folder = folder.and("perf.data", perf.file());
    date_back(&folder.path("perf.data"), 5);
    let folder = folder.and("app", Elf::with(&["next_build"]).file());
    assert_eq!(rows(&folder, ""), ["app [unknown] 1"]);
}

#[test]
fn a_dump_with_another_inode_is_not_used() {
    let dump = |name| Dump::new(1).load(3, HEAP, name, &[0xc3]).file();
    let folder = Folder::default().and("jit-1.dump", dump("on_host"));
    let folder = folder.and("image/jit-1.dump", dump("in_container"));
    for (mapped, row) in
        [("jit-1.dump", "[jit] on_host 1"), ("image/jit-1.dump", "[jit] [unknown] 1")]
    {
        let mut perf = from_this_machine();
        let path = folder.path("jit-1.dump");
        map(&mut perf, ENDED, APP, path.to_str().unwrap(), &folder.path(mapped));
        perf.mmap(2, ENDED, HEAP, 0x1000, "//anon").hit(10, ENDED, HEAP);
        fs::write(folder.path("perf.data"), perf.file()).unwrap();
        assert_eq!(rows(&folder, ""), [row]);
    }
}

#[test]
fn a_map_in_tmp_counts_only_if_it_was_written_while_its_process_lived() {
    const SECOND: u64 = 1_000_000_000;
    // The pid is unique among the tests that run at once, and above all real ones.
    let pid = ENDED + std::process::id();
    let path = format!("/tmp/perf-{pid}.map");
    let _map = tempfile::TempPath::try_from_path(&path).unwrap();
    fs::write(&path, format!("{HEAP:x} 10 named\n")).unwrap();
    let uptime = fs::read_to_string("/proc/uptime").unwrap();
    let now = uptime.split('.').next().unwrap().parse::<u64>().unwrap() * SECOND;
    let mut perf = from_this_machine();
    perf.exec(now, pid, "jit").mmap(now, pid, HEAP, 0x1000, "//anon").hit(now + 1, pid, HEAP);
    let folder = Folder::with(perf.exit(now + 2, [pid, pid]).file());
    assert_eq!(rows(&folder, ""), ["[jit] named 1"]);

    // An earlier process with this pid has left the map.
    date_back(path.as_ref(), 7 * 24 * 3600);
    assert_eq!(rows(&folder, ""), ["[jit] [unknown] 1"]);

    // A later process has written it.
    fs::File::open(&path)
        .unwrap()
        .set_modified(SystemTime::now() + Duration::from_secs(600))
        .unwrap();
    assert_eq!(rows(&folder, ""), ["[jit] [unknown] 1"]);
}

#[test]
fn a_kernel_that_may_have_been_moved_is_used_only_on_request() {
    for (second, by_default) in
        [("kaslr_init", "[kernel] [unknown] 1"), ("other", "[kernel] first 1")]
    {
        let mut perf = Perf::default();
        perf.kernel_mmap([0, 0x1000, 0], "[kernel.kallsyms]_text");
        perf.sample(Sample { mode: Mode::Kernel, ..Sample::at(10, ENDED, 0x100) });
        let folder = Folder::with(perf.file()).and("vmlinux", Elf::with(&["first", second]).file());
        assert_eq!(folder.report(&[]).rows(), [by_default]);
        assert_eq!(folder.report(&["-k", "vmlinux"]).rows(), ["[kernel] first 1"]);
    }
}

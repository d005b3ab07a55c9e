//! Every load plan gives the same profile, for any number of chunks.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::writers::{Perf, Sample};
use super::{CODE, HEAP, Jit, PID, answers_in_order, request};
use crate::files::Finder;
use crate::ingest::chunks;
use crate::ingest::file::{FileLoader, LoadPlan};
use crate::ingest::input::{self, Input};
use crate::ingest::loader::Loader;
use crate::model::Profile;
use crate::perf::{Boundary, Records};
use crate::work::Progress;

fn open(path: &Path) -> (Loader, Records) {
    let request = request(path);
    let Ok(Input::Recording(file)) = input::open(&request, &Progress::default()) else {
        panic!("{path:?}")
    };
    let finder = Arc::new(Finder::new(&request.search, path, true));
    (Loader::new(&request, "file".into(), file.metadata, finder), file.records)
}

fn load(path: &Path, plan: impl FnOnce(&FileLoader) -> LoadPlan) -> Profile {
    let (loader, records) = open(path);
    let progress = Progress::default();
    let file = FileLoader::new(loader, &records, &progress);
    let plan = plan(&file);
    file.run(plan, None).unwrap().profile
}

/// Returns the most chunks that the file could be split into, or 0 if no split held.
fn assert_same_for_any_plan(path: &Path) -> usize {
    let serial = load(path, |_| LoadPlan::Serial);
    let compare = |count| {
        let (mut loader, records) = open(path);
        let progress = Progress::default();
        let first = records.begin_walk(&progress).boundary().unwrap_or(Boundary::END);
        let starts = chunks::guess_starts(&records, first, count);
        let scanned = chunks::scan(&mut loader, &records, &starts, &progress).unwrap();
        let chosen = load(path, |file| file.plan(count, None));
        for split in [chosen, load(path, |_| LoadPlan::TwoPass(starts))] {
            assert!(answers_in_order(&split) == answers_in_order(&serial), "{path:?} in {count}");
            assert_eq!(split.diagnostics, serial.diagnostics);
            assert_eq!(split.threads, serial.threads);
            assert!(split.functions == serial.functions && split.sites == serial.sites, "{path:?}");
        }
        scanned.map_or(0, |chunks| chunks.len())
    };
    compare(2).max(compare(7))
}

#[test]
fn real_recordings() {
    let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings"));
    let inputs = cases.unwrap().map(|case| case.unwrap().path().join("perf.data"));
    let counts = inputs.filter(|input| input.is_file()).map(|it| assert_same_for_any_plan(&it));
    assert!(counts.filter(|&count| count == 7).count() > 10);
}

/// Samples while code is replaced and threads are renamed, with `between` after every hundredth.
fn churning(between: impl Fn(&mut Perf)) -> Jit {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut jit, _) = Jit::start(Perf::default());
    jit.perf.exec(1, PID, "jit").mmap(2, PID, HEAP, 1 << 20, "//anon");
    for time in 10..3000 {
        let pid = PID + random.u32(..3);
        let mut address = || HEAP + 16 * random.u64(..60);
        match time % 100 {
            0 => _ = jit.perf.fork(time, [PID; 2], [pid.max(PID + 1); 2]),
            1 => _ = jit.perf.comm(time, pid, pid, &format!("at{time}")),
            2 => between(&mut jit.perf),
            3..8 => _ = jit.dump.load(time, address(), &format!("f{time}"), &CODE),
            _ => {
                _ = jit.perf.sample(Sample::at(time, pid, address()).called_from(&[address() + 5]))
            }
        }
    }
    fs::write(jit.input(), jit.perf.file()).unwrap();
    jit.flush();
    jit
}

#[test]
fn code_and_names_that_change() {
    let jit = churning(|_| ());
    assert_eq!(assert_same_for_any_plan(&jit.input()), 7);
    load(&jit.input(), |file| {
        let plan = file.plan(7, None);
        assert!(matches!(plan, LoadPlan::OnePass(_)), "{plan:?}");
        plan
    });
}

#[test]
fn bytes_that_only_look_like_records() {
    let lookalikes = |perf: &mut Perf| {
        let mut inner = Perf::default();
        (0..500).for_each(|time| _ = inner.hit(time, PID, HEAP));
        perf.record(99, 0, perf.bytes().raw(&inner.take_records()));
    };
    assert_eq!(assert_same_for_any_plan(&churning(lookalikes).input()), 0);
}

#[test]
fn damage_ends_the_reading_in_whichever_chunk_it_lies() {
    let jit = churning(|_| ());
    let bytes = fs::read(jit.input()).unwrap();
    for at in [bytes.len() / 3, bytes.len() - 2000] {
        let mut damaged = bytes.clone();
        damaged[at..at + 200].fill(0);
        fs::write(jit.input(), damaged).unwrap();
        assert!(
            load(&jit.input(), |file| file.plan(7, None))
                .diagnostics
                .iter()
                .any(|it| it.cause.contains("0 bytes"))
        );
        assert_same_for_any_plan(&jit.input());
    }
}

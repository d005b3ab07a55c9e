//! Into however many pieces a file is cut, it gives the same profile.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::writers::{Perf, Sample};
use super::{CODE, HEAP, Jit, PID, answers_in_order, request};
use crate::files::Finder;
use crate::ingest::file::{self, Cutting};
use crate::ingest::input::{self, Input};
use crate::ingest::loader::Loader;
use crate::ingest::pieces;
use crate::model::Profile;
use crate::perf::Cut;
use crate::work::Progress;

/// Also returns how many pieces the survey had. With none, the file is walked twice from its start.
fn in_pieces(path: &Path, pieces: u64) -> (Profile, usize) {
    let (request, progress, cutting) =
        (request(path), Progress::default(), Cutting { head: 0, pieces });
    let open = || {
        let Ok(Input::Recording(file)) = input::open(&request, &progress) else {
            panic!("{path:?}")
        };
        let finder = Arc::new(Finder::new(&request.search, path, true));
        (Loader::new(&request, "file".into(), file.metadata, finder), file.records)
    };
    let (mut loader, records) = open();
    let cuts =
        pieces::guess(&records, records.begin_walk(&progress).cut().unwrap_or(Cut::END), pieces);
    let starts = pieces::survey(&mut loader, &records, &cuts, false, &progress).unwrap();
    let profile = file::load(open().0, (&records, cutting), &progress, None).unwrap().profile;
    (profile, starts.map_or(0, |starts| starts.len()))
}

/// Returns into how many pieces it was cut at most.
fn assert_same_in_any_pieces(path: &Path) -> usize {
    let whole = in_pieces(path, 0).0;
    let compare = |pieces| {
        let (cut, count) = in_pieces(path, pieces);
        assert!(answers_in_order(&cut) == answers_in_order(&whole), "{path:?} in {pieces}");
        assert_eq!((&cut.diagnostics, &cut.threads), (&whole.diagnostics, &whole.threads));
        assert!((&cut.functions, &cut.sites) == (&whole.functions, &whole.sites), "{path:?}");
        count
    };
    compare(2).max(compare(7))
}

#[test]
fn real_recordings() {
    let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings"));
    let inputs = cases.unwrap().map(|case| case.unwrap().path().join("perf.data"));
    let counts = inputs.filter(|input| input.is_file()).map(|it| assert_same_in_any_pieces(&it));
    assert!(counts.filter(|&count| count == 7).count() > 10);
}

/// Samples while code is replaced and threads are renamed, with `between` after every hundredth.
fn churning(between: impl Fn(&mut Perf)) -> Jit {
    let (mut random, (mut jit, _)) = (fastrand::Rng::with_seed(1), Jit::start(Perf::default()));
    jit.perf.exec(1, PID, "jit").mmap(2, PID, HEAP, 1 << 20, "//anon");
    for time in 10..3000 {
        let (pid, mut address) = (PID + random.u32(..3), || HEAP + 16 * random.u64(..60));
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
    assert_eq!(assert_same_in_any_pieces(&churning(|_| ()).input()), 7);
}

#[test]
fn bytes_that_only_look_like_records() {
    let lookalikes = |perf: &mut Perf| {
        let mut inner = Perf::default();
        (0..500).for_each(|time| _ = inner.hit(time, PID, HEAP));
        perf.record(99, 0, perf.bytes().raw(&inner.take_records()));
    };
    assert_eq!(assert_same_in_any_pieces(&churning(lookalikes).input()), 0);
}

#[test]
fn damage_ends_the_reading_in_whichever_piece_it_lies() {
    let jit = churning(|_| ());
    let bytes = fs::read(jit.input()).unwrap();
    for at in [bytes.len() / 3, bytes.len() - 2000] {
        let mut damaged = bytes.clone();
        damaged[at..at + 200].fill(0);
        fs::write(jit.input(), damaged).unwrap();
        assert!(
            in_pieces(&jit.input(), 7).0.diagnostics.iter().any(|it| it.cause.contains("0 bytes"))
        );
        assert_same_in_any_pieces(&jit.input());
    }
}

//! Snapshots from another thread.

use std::fs;
use std::io::Write;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::writers::Perf;
use super::{CODE, HEAP, Jit, PID, answers, request, sampled, whole};
use crate::ingest::{Completeness, Feed, Recording, SnapshotPace, Source};

fn start(jit: &Jit, source: Source, delay: Duration) -> (Feed, Receiver<Recording>) {
    let (sender, snapshots) = channel();
    let deliver = move |snapshot: anyhow::Result<_>| _ = sender.send(snapshot.unwrap());
    (
        Feed::start(request(&jit.input()), source, SnapshotPace { delay, window: None }, deliver),
        snapshots,
    )
}

/// Waits for a snapshot with samples in just these functions.
fn having(names: &[&str], snapshots: &Receiver<Recording>) -> Recording {
    const PATIENCE: usize = 6000;
    snapshots.iter().take(PATIENCE).find(|snapshot| sampled(snapshot) == names).expect("it came")
}

#[test]
fn a_pipe_shows_what_has_arrived() {
    let (mut jit, header) = Jit::start(Perf::default());
    let (reader, mut writer) = std::io::pipe().unwrap();
    let (feed, snapshots) = start(&jit, Source::Pipe(reader.into()), Duration::from_millis(10));
    writer.write_all(&header).unwrap();
    writer.write_all(&jit.perf.hit(20, PID, HEAP).end_round().take_records()).unwrap();
    assert!(matches!(
        having(&["[unknown]"], &snapshots).completeness,
        Completeness::Growing { .. }
    ));

    jit.dump.load(10, HEAP, "late", &CODE);
    jit.flush();
    having(&["late"], &snapshots);

    jit.dump.load(30, HEAP, "new", &CODE);
    jit.perf.hit(40, PID, HEAP).side(41, 2, 0, Perf::default().bytes().u64s(&[100, 7]));
    writer.write_all(&jit.flush()).unwrap();
    assert_eq!(having(&["late", "new"], &snapshots).profile.lost, 7);

    feed.clear();
    having(&[], &snapshots);
    writer.write_all(&jit.perf.hit(50, PID, HEAP).take_records()).unwrap();
    drop(writer);
    let last = snapshots.iter().last().unwrap();
    assert_eq!((last.completeness, answers(&last.profile).len()), (Completeness::Whole, 1));
}

#[test]
fn dropping_a_feed_stops_it_while_its_pipe_is_silent() {
    let jit = Jit::start(Perf::default()).0;
    let (reader, _writer) = std::io::pipe().unwrap();
    let (feed, snapshots) = start(&jit, Source::Pipe(reader.into()), Duration::ZERO);
    drop(feed);
    assert!(snapshots.recv().is_err());
}

#[test]
fn a_big_file_gives_partial_snapshots_first() {
    let (mut jit, header) = Jit::start(Perf::default());
    for number in 0..300 {
        jit.dump.load(10 + number, HEAP + 16 * (number % 100), &format!("f{number}"), &CODE);
        jit.perf.hit(10 + number, PID, HEAP + 16 * (number % 100));
        jit.perf.record(999, 0, jit.perf.bytes().raw(&[0; 60_000]));
    }
    fs::write(jit.input(), [header, jit.flush()].concat()).unwrap();
    let (_feed, snapshots) = start(&jit, Source::Input, Duration::from_secs(3600));
    let [first, last] = Vec::from_iter(snapshots).try_into().ok().unwrap();
    assert!(
        matches!(first.completeness, Completeness::Partial { read, total } if 4 * read < total)
    );
    assert_eq!(last.completeness, Completeness::Whole);

    let early = answers(&first.profile);
    let all = answers(&last.profile);
    assert_eq!(all, answers(&whole(&jit.input()).profile));
    assert!((1..all.len()).contains(&early.len()) && early.iter().all(|line| all.contains(line)));
    for (id, symbol) in first.profile.symbols.iter() {
        assert_eq!(&last.profile.symbols[id], symbol);
    }
}

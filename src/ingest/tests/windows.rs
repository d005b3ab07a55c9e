//! A window over a recording that has no end.

use super::writers::{Event, Perf, Sample, field};
use super::{CODE, HEAP, Jit, PID, SECOND, answers, sampled, stream, whole};
use crate::ingest::Recording;
use crate::ingest::stream::Writer;
use crate::model::Time;

const WINDOW: u64 = 3;

/// Each second, the JIT compiles eight functions over older ones and calls them from one that
/// stays, and a child comes and goes. `visit` gets each snapshot with the size of the map.
fn run(event: Event, seconds: u64, mut visit: impl FnMut(u64, &Jit, Recording, usize)) {
    let (mut jit, start) = Jit::start(Perf::of(event));
    let (mut stream, rest) = stream(&jit.input(), &start);
    stream.push(rest);
    jit.dump.load(3, HEAP, "stays", &CODE);
    for second in 1..=seconds {
        let now = second * SECOND;
        let child = 5000 + second as u32;
        jit.perf.mmap(now, PID, HEAP, 1 << 20, "//anon").fork(now, [PID; 2], [child; 2]);
        for number in 0..8 {
            let address = HEAP + 16 * (1 + number + second % 2 * 8);
            let time = now + 10 * number;
            jit.dump.load(time + 1, address, &format!("f{second}_{number}"), &CODE);
            let totals = vec![(second * 8 + number - 7) * Event::PERIOD];
            jit.perf.sample(Sample {
                totals,
                ..Sample::at(time + 2, PID, address).called_from(&[HEAP + 5])
            });
        }
        jit.perf.exit(now + 200, [child; 2]);
        stream.push(&jit.flush());
        stream.begin_at(Time((second + 1).saturating_sub(WINDOW) * SECOND));
        visit(second, &jit, stream.snapshot(Writer::Idle).unwrap(), stream.loader.map_size());
    }
}

#[test]
fn it_has_the_last_samples_with_their_code() {
    run(Event::named("cpu-clock"), 12, |second, _, snapshot, _| {
        let seconds = (second + 1).saturating_sub(WINDOW).max(1)..=second;
        let mut names =
            Vec::from_iter(seconds.flat_map(|at| (0..8).map(move |n| format!("f{at}_{n}"))));
        names.sort();
        assert_eq!(sampled(&snapshot), names);
        for line in answers(&snapshot.profile) {
            assert!(line.contains("[jit]:stays+4/16") && line.contains("name: \"jit\""), "{line}");
        }
        for site in snapshot
            .profile
            .sites
            .values()
            .filter(|site| snapshot.profile.functions[site.function].is_resolved())
        {
            assert!(snapshot.body(&snapshot.function_ref(site.function)).is_ok());
        }
    });
}

#[test]
fn no_table_grows_with_time() {
    let mut sizes = Vec::new();
    run(Event::named("cpu-clock"), 100, |_, _, Recording { profile, .. }, map| {
        let names = [profile.functions.len(), profile.symbols.len()];
        let places = [profile.sites.len(), profile.stacks.len()];
        sizes.push([names, places, [profile.code_loads.len(), map]].concat());
    });
    for table in 0..sizes[0].len() {
        let max = |sizes: &[Vec<usize>]| sizes.iter().map(|sizes| sizes[table]).max().unwrap();
        assert_eq!(max(&sizes[..20]), max(&sizes), "table {table}");
    }
}

#[test]
fn a_function_keeps_its_id_until_it_has_left() {
    let mut snapshots = Vec::<Recording>::new();
    let mut gone = 0;
    run(Event::named("cpu-clock"), 12, |_, _, snapshot, _| snapshots.push(snapshot));
    for (index, earlier) in snapshots.iter().enumerate() {
        for (distance, later) in snapshots[index..].iter().enumerate() {
            for id in earlier.profile.sites.values().map(|site| site.function) {
                let function_ref = earlier.function_ref(id);
                let same = later.same_function_ref(&function_ref);
                assert_eq!(same.name, function_ref.name);
                assert!(same.function == Some(id) || same.function.is_none() && distance > 1);
                gone += usize::from(same.function.is_none());
            }
        }
    }
    assert!(gone > 0);
}

#[test]
fn a_snapshot_is_written_out_with_the_same_answers() {
    let plain = Event::named("cpu-clock");
    for event in [Event { fields: plain.fields | field::READ, ..plain.clone() }, plain] {
        let mut frozen = None;
        run(event, 20, |second, jit, snapshot, _| {
            if second % 10 == 0 {
                for snapshot in frozen.iter().chain([&snapshot]) {
                    snapshot.write_records(&jit.input()).unwrap();
                    assert_eq!(answers(&whole(&jit.input()).profile), answers(&snapshot.profile));
                }
            }
            frozen = frozen.take().or((second == 8).then_some(snapshot));
        });
    }
}

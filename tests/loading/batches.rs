//! Recordings that are long enough to pass through the loader in many batches.

use std::collections::BTreeMap;

use crate::support::{Dump, Event, Folder, Perf, Sample, field};
use crate::{HEAP, PID, started, with_app};

const CODE: [u8; 16] = [0x90; 16];
const SLOTS: u64 = 600;
const SAMPLES: u64 = 12_000;
/// The code in the even slots is replaced at this interval. The code in the odd slots never is.
const RELOAD_INTERVAL: u64 = 1000;
const TENANTS: u64 = 4;

fn address(slot: u64) -> u64 {
    HEAP + slot * CODE.len() as u64
}

fn name_at(slot: u64, time: u64) -> String {
    format!("slot{slot}_{}", if slot.is_multiple_of(2) { time / RELOAD_INTERVAL } else { 1 })
}

fn folder(perf: &Perf, dump: &Dump) -> Folder {
    with_app(perf.file()).and("jit-4242.dump", dump.file())
}

/// Checks `--folded` on samples with random stacks, in random order of time. Each sample is written
/// twice, and `counted` says how many of the two must be counted.
fn check(event: Event, counted: u64) {
    let mut perf = started(Perf::of(event));
    let mut dump = Dump::new(PID);
    for time in (1..=TENANTS).map(|number| number * RELOAD_INTERVAL) {
        for slot in (0..SLOTS).filter(|slot| slot.is_multiple_of(2) || time == RELOAD_INTERVAL) {
            dump.load(time, address(slot), &name_at(slot, time), &CODE);
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut expected = BTreeMap::<_, u64>::new();
    for total in 1..=SAMPLES {
        let time = random.u64(RELOAD_INTERVAL..(TENANTS + 1) * RELOAD_INTERVAL);
        let leaf = random.u64(..SLOTS);
        let callers: Vec<_> = (0..random.usize(1..4)).map(|_| random.u64(..8)).collect();
        let returns: Vec<_> = callers.iter().map(|&slot| address(slot) + 5).collect();
        let sample = Sample::at(time, PID, address(leaf) + random.u64(..16)).called_from(&returns);
        // With leader sampling, the counter has not advanced at the second sample.
        let totals = vec![total];
        perf.sample(Sample { totals: totals.clone(), ..sample.clone() });
        perf.sample(Sample { totals, ..sample });
        let path = callers.iter().rev().chain([&leaf]).map(|&slot| name_at(slot, time));
        *expected.entry(path.collect::<Vec<_>>().join(";")).or_default() += counted;
    }
    let mut lines: Vec<_> = expected.iter().map(|(path, n)| format!("{path} {n}")).collect();
    lines.sort();
    assert_eq!(folder(&perf, &dump).folded(), lines);
}

#[test]
fn every_sample_keeps_its_stack_while_code_is_replaced() {
    check(Event::named("cpu-clock"), 2);
}

#[test]
fn records_that_give_no_sample_do_not_shift_the_stacks_of_the_others() {
    let event = Event::named("cpu-clock");
    check(Event { fields: event.fields | field::READ, ..event }, 1);
}

#[test]
fn code_that_moved_down_has_the_address_of_its_earliest_sample() {
    let mut dump = Dump::new(PID);
    dump.load(10, address(9), "mover", &CODE).moved(20, 0, 16, [address(9), address(1)]);
    let mut perf = started(Perf::default());
    perf.hit(25, PID, address(1)).hit(15, PID, address(9));
    assert_eq!(folder(&perf, &dump).annotate("mover")[0]["address"], format!("{:#x}", address(9)));
}

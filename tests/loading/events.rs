//! Attributes that change what an event's samples mean.

use crate::support::{Elf, Endian, Event, Folder, Perf, Sample, USER, field, flag};
use crate::{LEAF, MAIN, MIDDLE, PID, app, started, with_app};

/// The time that `perf record --off-cpu` gives the totals that it writes at the end.
const OFF_CPU_TIME: u64 = 0xffff_ffff_0000_0000;

fn off_cpu(fields: u64) -> Event {
    let event = Event::named("offcpu-time");
    Event { config: 10, fields: event.fields & !field::CALLCHAIN | fields, ..event }
}

#[test]
fn an_off_cpu_sample_is_in_its_raw_field() {
    for endian in [Endian::Little, Endian::Big] {
        let mut perf = started(Perf::new("x86_64", endian, &[off_cpu(field::RAW)]));
        for (time, wait, ip) in [(10, 3000, LEAF), (OFF_CPU_TIME, 1000, MIDDLE)] {
            let raw = perf.bytes().u32s(&[PID, PID]).u64s(&[wait, 3, USER, ip, MAIN + 5, 0]).data;
            perf.sample(Sample { time, raw, ..Sample::default() });
        }
        let report =
            Folder::with(perf.file()).and("app", Elf { endian, ..app() }.file()).report(&[]);
        assert_eq!(report.events(), ["offcpu-time 2 4000"]);
        assert_eq!(report.rows(), ["app leaf 1", "app middle 1"]);
        let main = report.0["events"][0]["symbols"].as_array().unwrap().last().unwrap();
        assert_eq!((&main["symbol"], &main["total_period"]), (&"main".into(), &4000.into()));
    }
}

#[test]
fn off_cpu_totals_are_not_part_of_the_run() {
    let mut perf =
        started(Perf::new("x86_64", Endian::Little, &[Event::named("cpu-clock"), off_cpu(0)]));
    perf.hit(1000, PID, MAIN).hit(1900, PID, LEAF).hit(2000, PID, LEAF);
    perf.sample(Sample { event: 1, ..Sample::at(OFF_CPU_TIME, PID, LEAF) });
    assert_eq!(with_app(perf.file()).report(&["--time", "50%-100%"]).rows(), ["app leaf 2"]);
}

#[test]
fn overwritten_totals_are_weighed_in_order_of_time_and_from_the_oldest_that_is_left() {
    let read = |name| {
        let event = Event::named(name);
        Event { fields: event.fields | field::READ, flags: &[flag::WRITE_BACKWARD], ..event }
    };
    let mut perf = started(Perf::new("x86_64", Endian::Little, &[read("cycles"), read("faults")]));
    for (time, ip, totals) in
        [(12, LEAF, [92_500, 708]), (11, MAIN, [91_000, 703]), (10, MAIN, [90_000, 700])]
    {
        perf.sample(Sample { totals: totals.into(), ..Sample::at(time, PID, ip) });
    }
    let report = with_app(perf.file()).report(&[]);
    assert_eq!(report.events(), ["cycles 3 3500", "faults 2 8"]);
    report.assert_says("up to the oldest sample that is left");
}

#[test]
fn a_pipe_may_name_its_events_before_it_has_them() {
    let pipe = started(Perf::of(Event::named("ticks"))).hit(10, PID, MAIN).pipe();
    let (header, rest) = pipe.split_at(16);
    let (attr, rest) = rest.split_at(8 + 128 + 8);
    let records = started(Perf::default()).hit(10, PID, MAIN).take_records().len();
    let (features, records) = rest.split_at(rest.len() - records);
    assert_eq!(
        with_app([header, features, attr, records].concat()).report(&[]).events(),
        ["ticks 1 1000"]
    );
}

#[test]
fn what_an_event_excludes_is_reported() {
    let event = Event::named("faults");
    let without = |field: u64| Event { config: 2, fields: event.fields & !field, ..event.clone() };
    for (event, said) in [
        (without(field::IP), Some("faults: the samples have no instruction pointer")),
        (without(field::TID), Some("name no process")),
        (
            Event { flags: &[flag::FREQ], ..without(field::PERIOD) },
            Some("all samples weigh the same"),
        ),
        (Event { flags: &[flag::WRITE_BACKWARD], ..without(0) }, Some("overwritten older ones")),
        (
            Event { flags: &[flag::EXCLUDE_CALLCHAIN_USER], ..without(0) },
            Some("--kernel-callchains"),
        ),
        (
            Event { flags: &[flag::EXCLUDE_CALLCHAIN_KERNEL], ..without(0) },
            Some("--user-callchains"),
        ),
        (Event { flags: &[flag::FREQ], config: 0, ..without(field::PERIOD) }, None),
        (without(field::PERIOD), None),
    ] {
        let report = with_app(started(Perf::of(event)).hit(10, PID, MAIN).file()).report(&[]);
        match said {
            Some(said) => report.assert_says(said),
            None => assert_eq!(report.diagnostics(), [""; 0]),
        }
    }
}

#[test]
fn a_list_of_mappings_that_perf_gave_up_on_is_reported() {
    let mut perf = started(Perf::default());
    perf.mmap_as(0, PID, [0x1000, 0x1000, 0], "/opt/demo/last.so", 1 << 12, None);
    with_app(perf.hit(10, PID, MAIN).file()).report(&[]).assert_says("--proc-map-timeout");
}

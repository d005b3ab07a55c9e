//! The data that samples touched.

use std::fs;

use super::writers::{Elf, Event, Perf, Sample, field};
use super::{HEAP, Jit, PID, whole};
use crate::model::{Pid, Time};

#[test]
fn a_sample_keeps_its_access_and_its_data_has_a_name() {
    const APP: u64 = 0x5500_0000_0000;
    const STACK: u64 = 0x7fff_0000_0000;
    const DATA: u16 = 1 << 13;
    let event = Event::named("mem-loads");
    let fields = event.fields | field::ADDR | field::WEIGHT_STRUCT | field::DATA_SRC;
    let (mut jit, start) = Jit::start(Perf::of(Event { fields, ..event }));
    fs::write(jit.folder.path().join("app"), Elf::with(&["main", "table"]).file()).unwrap();
    jit.perf.mmap(3, PID, APP, 0x200, "/opt/demo/app");
    jit.perf.mmap_as(4, PID, [APP + 0x200, 0x1000, 0x200], "/opt/demo/app", DATA, None);
    jit.perf.mmap_as(5, PID, [APP + 0x280, 0x1000, 0], "//anon", DATA, None);
    jit.perf.mmap_as(11, PID, [STACK, 0x1000, 0], "[stack]", DATA, None);
    for data_address in [APP + 0x208, APP + 0x290, APP + 0x400, STACK, HEAP, 8] {
        let weight = 9 << 32 | 70;
        let data_source = 0x2_6810_0142;
        jit.perf.sample(Sample {
            data_address,
            weight,
            data_source,
            ..Sample::at(10, PID, APP + 0x100)
        });
    }
    fs::write(jit.input(), [start, jit.flush()].concat()).unwrap();

    let recording = whole(&jit.input());
    let samples = &recording.profile.events.values().next().unwrap().samples;
    let places = (0..samples.len()).map(|index| {
        let access = samples.access(index).unwrap();
        assert_eq!((access.latency, access.instruction_latency), (Some(70), 9));
        assert_eq!(access.source.unwrap().to_string(), "L1");
        let place = recording.name_data(Pid(PID as i32), Time(10), access.address.unwrap());
        format!("{} {}", place.symbol.as_deref().unwrap_or("-"), place.mapping)
    });
    let expected = ["table app", "table app", "- //anon", "- [stack]", "- //anon", "- [unknown]"];
    assert_eq!(Vec::from_iter(places), expected);
}

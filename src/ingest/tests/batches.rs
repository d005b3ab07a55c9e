//! However a recording is cut into batches, the last snapshot has the answers of the whole file.

use std::fs;
use std::path::Path;

use super::writers::{Bytes, Endian, Perf, Sample};
use super::{CODE, HEAP, Jit, PID, answers, stream, whole};
use crate::ingest::Recording;
use crate::ingest::stream::Writer;

/// The same recording as `perf record -o -` would have written it.
fn as_pipe(file: &[u8]) -> Vec<u8> {
    let endian = if file.starts_with(b"PERFILE2") { Endian::Little } else { Endian::Big };
    let word = |at: usize| {
        let bytes = file[at..at + 8].try_into().unwrap();
        (if endian == Endian::Little {
            u64::from_le_bytes(bytes)
        } else {
            u64::from_be_bytes(bytes)
        }) as usize
    };
    if word(8) == 16 {
        return file.into();
    }
    let section = |at| &file[word(at)..][..word(at + 8)];
    let record = |pipe: Bytes, kind, body: &[&[u8]]| {
        pipe.u32s(&[kind])
            .u16(0)
            .u16((8 + body.concat().len()).try_into().unwrap())
            .raw(&body.concat())
    };
    let mut pipe = Bytes::new(endian).raw(&file[..8]).u64s(&[16]);
    for entry in (word(24)..word(24) + word(32)).step_by(word(16)) {
        let ids = entry + word(16) - 16;
        pipe = record(pipe, 64, &[&file[entry..ids], section(ids)]);
    }
    let features = (0..256).filter(|bit| word(72 + bit / 64 * 8) >> (bit % 64) & 1 != 0);
    for (feature, at) in features.zip((word(40) + word(48)..).step_by(16)) {
        if section(at).len() < 60_000 {
            pipe =
                record(pipe, 80, &[&Bytes::new(endian).u64s(&[feature as u64]).data, section(at)]);
        }
    }
    pipe.raw(section(40)).data
}

/// Feeds `pipe` in pieces of random sizes, with some snapshots in between.
fn in_batches(input: &Path, pipe: &[u8], seed: u64) -> Recording {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut stream, mut rest) = stream(input, pipe);
    let mut last: Option<Recording> = None;
    while !rest.is_empty() {
        // The first snapshots come in the middle of the preamble.
        let is_early = pipe.len() - rest.len() < 500;
        let max = if is_early { 100 } else { random.choice([7, 100, pipe.len() / 3]).unwrap() }
            .min(rest.len());
        stream.push(rest.split_off(..random.usize(..=max)).unwrap());
        if stream.has_events() && random.u8(..3) == 0 {
            let snapshot = stream.snapshot(Writer::Busy).unwrap();
            // This also finds that every id in the snapshot has a row.
            let samples = answers(&snapshot.profile).len();
            if let Some(last) = &last {
                assert!(answers(&last.profile).len() <= samples);
                for (id, function) in last.profile.functions.iter() {
                    assert_eq!(
                        snapshot.same_function_ref(&last.function_ref(id)).function,
                        Some(id)
                    );
                    assert_eq!(snapshot.profile.functions[id].symbol, function.symbol);
                }
            }
            last = Some(snapshot);
        }
    }
    stream.finish().unwrap()
}

#[test]
fn real_recordings() {
    let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings"));
    let inputs = cases.unwrap().map(|case| case.unwrap().path().join("perf.data"));
    let mut compared = 0;
    for input in inputs.filter(|input| input.is_file()) {
        let file = whole(&input).profile;
        if file.diagnostics.iter().any(|said| {
            said.cause.contains("did not finish") || said.cause.contains("is truncated")
        }) {
            continue;
        }
        let bytes = fs::read(&input).unwrap();
        let grown = in_batches(&input, &as_pipe(&bytes), bytes.len() as u64).profile;
        assert!(answers(&grown) == answers(&file), "{input:?}");
        assert_eq!(
            (grown.diagnostics, grown.code_loads),
            (file.diagnostics, file.code_loads),
            "{input:?}"
        );
        compared += 1;
    }
    assert!(compared > 15);
}

#[test]
fn records_in_no_order_at_all() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut jit, start) = Jit::start(Perf::default());
    let mut records = Vec::new();
    for time in 10..1500 {
        let pid = PID + random.u32(..3);
        let mut address = || HEAP + 16 * random.u64(..20);
        match time % 50 {
            0 => _ = jit.perf.fork(time, [PID; 2], [pid.max(PID + 1); 2]),
            1 => _ = jit.perf.comm(time, pid, pid, &format!("at{time}")),
            2 if pid != PID => _ = jit.perf.exec(time, pid, "other"),
            3..8 => _ = jit.dump.load(time, address(), &format!("f{time}"), &CODE),
            _ => {
                _ = jit.perf.sample(
                    Sample::at(time, pid, address()).called_from(&[address() + 5, address() + 9]),
                )
            }
        }
        records.push(jit.perf.take_records());
    }
    jit.flush();
    fs::write(jit.input(), [start.clone(), records.concat()].concat()).unwrap();
    let in_order = answers(&whole(&jit.input()).profile);
    assert!(in_order.len() > 1000);
    for seed in 0..3 {
        random.shuffle(&mut records);
        let pipe = [start.clone(), records.concat()].concat();
        assert!(answers(&in_batches(&jit.input(), &pipe, seed).profile) == in_order);
    }
}

#[test]
fn each_of_a_long_line_of_forks_has_the_code_of_those_before() {
    const FORKS: u32 = 100;
    let (mut jit, start) = Jit::start(Perf::default());
    let address = |owner: u32| HEAP + 16 * u64::from(owner * 37 % FORKS);
    for owner in 0..FORKS {
        let time = 10 * u64::from(owner + 1);
        jit.dump.pid = PID + owner;
        jit.dump.load(time, address(owner), &format!("of{owner}"), &CODE);
        jit.perf.fork(time + 1, [PID + owner; 2], [PID + owner + 1; 2]);
    }
    jit.dump.pid = PID;
    for (process, owner) in (0..FORKS).flat_map(|process| (0..FORKS).map(move |it| (process, it))) {
        jit.perf.hit(5000 + u64::from(owner), PID + process, address(owner));
    }
    fs::write(jit.input(), [start, jit.flush()].concat()).unwrap();
    let profile = whole(&jit.input()).profile;
    let samples = &profile.events.values().next().unwrap().samples;
    assert_eq!(samples.len(), 10_000);
    for sample in samples.iter() {
        let owner = sample.time.0 as u32 - 5000;
        let pid = profile.threads[sample.thread].pid.0 as u32;
        let name = if PID + owner <= pid { format!("of{owner}") } else { "[unknown]".into() };
        assert_eq!(*profile.symbols[profile.symbol_of(sample.site)].name, name);
    }
}

//! However a file is damaged, reading it does not panic, and the result is consistent.

use super::dumps::Dump;
use super::logs::{ARM64_TEXT, X86_HEX, log, printed};
use super::{Saved, fixture, try_open};
use crate::code::Content;

fn originals() -> Vec<Vec<u8>> {
    let dump = Dump::new().lines(0x1000, b"a.js", &[(0x40, 1, 1), (0x48, 2, 1)]);
    vec![
        dump.unwinding(4, &[0x14, 0, 0, 0, 1, 0x1b, 3, 0x3b]).load(0x1000, "LA;f([ZLa/B;)V", 16).0,
        fixture("x86-reuse/jit-9865.dump"),
        fixture("ppc64-jit/jit-34.dump"),
        fixture("arm64-jit/jit-96.dump"),
        fixture("x86-xbyak/perf-9709.map"),
        log("amd64", &printed(X86_HEX)).into(),
        log("aarch64", &printed(ARM64_TEXT)).into(),
    ]
}

fn read_everything(file: &Saved) {
    for (index, load) in file.loads().iter().enumerate() {
        assert!(load.size > 0 && load.address.0.checked_add(load.size.into()).is_some());
        assert!(!file.name(index).is_empty());
        file.eh_frame(index);
        let size = file.body(index).map(|body| match body.content {
            Content::Bytes(bytes) => bytes.len() as u32,
            Content::Instructions(instructions) => instructions.iter().map(|it| it.size).sum(),
        });
        assert_eq!(size.unwrap_or(load.size), load.size);
        let bounds = file.lines(index).runs.into_iter().flat_map(|run| [run.start.0, run.end.0]);
        assert!(bounds.chain([load.size]).is_sorted());
    }
    assert!(
        file.moves().iter().all(|it| it.load < it.position && it.position <= file.loads().len())
    );
}

#[test]
fn a_truncated_file_keeps_the_loads_before_the_cut() {
    let ranges =
        |file: &Saved| file.loads().iter().map(|it| (it.address, it.size)).collect::<Vec<_>>();
    for original in originals() {
        let whole = ranges(&try_open("file", &original).unwrap());
        let mut most = 0;
        for length in (0..original.len() + 1).rev().step_by(original.len() / 300 + 1).rev() {
            let Ok(file) = try_open("file", &original[..length]) else { continue };
            read_everything(&file);
            assert!(
                whole.starts_with(&ranges(&file)) && file.loads().len() >= most,
                "cut at {length}"
            );
            most = file.loads().len();
        }
        assert_eq!(most, whole.len());
    }
}

#[test]
fn a_mutated_file_is_read_or_refused() {
    const SPLICES: [&[u8]; 8] = [
        &[0; 4],
        &[0xff; 8],
        &[0xff, 0xff, 0xff, 0x7f],
        b"ffffffffffffffff",
        b"\n",
        b"<",
        b"&;",
        "é".as_bytes(),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for original in originals() {
        let mut opened = 0;
        for _ in 0..400 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                let byte = [if random.bool() {
                    random.u8(..)
                } else {
                    bytes[random.usize(..bytes.len())]
                }];
                let splice =
                    if random.bool() { &byte } else { SPLICES[random.usize(..SPLICES.len())] };
                bytes[at..].iter_mut().zip(splice).for_each(|(old, new)| *old = *new);
            }
            opened += try_open("file", bytes).map(|file| read_everything(&file)).iter().count();
        }
        assert!(opened > 200, "most mutations are harmless, but only {opened} files opened");
    }
}

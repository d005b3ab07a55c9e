//! The invariants of rows hold for random bytes.

use super::*;
use fastrand::Rng;

const KINDS: [Kind; 10] =
    [X86_64, I386, AARCH64, PPC64, PPC64LE, ARM, THUMB, RISCV, S390X, LOONGARCH];

fn random_case(kind: Kind, rng: &mut Rng) -> Case {
    // Small bytes make near branches, and so targets inside the function.
    let byte = |rng: &mut Rng| if rng.u8(..4) == 0 { rng.u8(..4) } else { rng.u8(..) };
    let bytes: Vec<u8> = (0..rng.usize(..200)).map(|_| byte(rng)).collect();
    let step = rng.choice([1, 4]).unwrap();
    let offsets = (0..bytes.len() as u32 + 4).step_by(step).map(Offset);
    let executed = offsets.clone().filter(|_| rng.u8(..12) == 0).collect();
    let mut case = Case { bytes, executed, ..Case::new(kind, "") };
    if rng.u8(..4) == 0 {
        let modes = [Mode::Code, Mode::Thumb, Mode::Data];
        case.modes =
            offsets.filter_map(|offset| Some((offset, *modes.get(rng.usize(..60))?))).collect();
    }
    case.address = rng.choice([0, 0x10_0000, 0xffff_ff80, u64::MAX - 0xff]).unwrap();
    case.syntax = rng.choice([Syntax::Att, Syntax::Intel]).unwrap();
    case
}

fn check_promises(case: &Case) {
    let rows = case.rows();
    let context = || format!("machine {}: {:02x?}", case.machine.number, case.bytes);
    let size = rows.iter().fold(0, |offset, row| {
        assert!(row.offset.0 == offset && row.size > 0, "{}", context());
        offset + row.size
    });
    assert_eq!(size as usize, case.bytes.len(), "{}", context());
    let within = |row: &Instruction| row.target?.within(Address(case.address), size);
    let code = rows.iter().filter(|row| row.flow != Flow::Data);
    let targets = code.flat_map(|row| row.table.iter().copied().chain(within(row)));
    for start in targets.chain(case.executed.iter().copied().filter(|offset| offset.0 < size)) {
        let found = rows.binary_search_by_key(&start, |row| row.offset);
        assert!(found.is_ok(), "no row at {start:?} in {}", context());
    }
}

#[test]
fn rows_cover_each_byte_once_and_start_where_control_arrives() {
    let mut rng = Rng::with_seed(1);
    for kind in KINDS {
        (0..1000).for_each(|_| check_promises(&random_case(kind, &mut rng)));
    }
}

#[test]
fn no_word_panics_a_decoder() {
    let mut rng = Rng::with_seed(2);
    for kind in KINDS {
        let bytes = std::iter::repeat_with(|| rng.u8(..)).take(80_000).collect();
        let executed = (0..80_000).step_by(4).map(Offset).collect();
        check_promises(&Case { bytes, executed, ..Case::new(kind, "") });
    }
}

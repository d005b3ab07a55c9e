//! Each case gives a pair of instructions and a core, and checks the verdict.

use super::*;
use crate::isa::tests::{AARCH64, Case, I386, Kind, PPC64, RISCV, X86_64};
use Verdict::{Likely, No, Yes};

const JE: &str = "7410";
const JB: &str = "7210";
const JL: &str = "7c10";
const JS: &str = "7810";
const JO: &str = "7010";
const CMP: &str = "39c8";
const ADD: &str = "01c8";
const XOR: &str = "31c8";
const DEC: &str = "ffc8";

fn core(id: &str) -> &'static Core {
    Core::identify(id, "cycles").unwrap()
}

fn pairs(id: &str, case: &Case) -> Vec<Pair> {
    case.with(|code, rows| core(id).pairs(code, &rows))
}

fn verdict(id: &str, kind: Kind, first: &str, second: &str) -> Verdict {
    let found = pairs(id, &Case::new(kind, &format!("{first} {second}"))).pop();
    assert!(found.is_none_or(|pair| pair.reason.is_empty() == (pair.verdict == Yes)));
    found.map_or(No, |pair| pair.verdict)
}

/// The verdicts on Skylake, Ice Lake, Zen 2, Zen 4 and Zen 5.
#[track_caller]
fn x86(first: &str, second: &str, expected: [Verdict; 5]) {
    let cores = ["skylake", "icelake", "zen2", "zen4", "zen5"];
    assert_eq!(cores.map(|id| verdict(id, X86_64, first, second)), expected, "{first} {second}");
}

#[test]
fn a_mnemonic_that_only_contains_a_fusing_one_never_fuses() {
    let xorps_orps = ["0f57c0", "0f56c0"];
    let addsd_vaddsd_pand = ["f20f58c0", "c5fb58c0", "660fdbc0"];
    let cmpsb_cmpsd_cmpps_andn = ["a6", "f20fc2c001", "0fc2c001", "c4e278f2c0"];
    let ptest_vtestps_kortest = ["660f3817c0", "c4e2790ec0", "c5f898c0"];
    let pcmpeqb_xadd = ["660f74c0", "0fc1c1"];
    for first in [
        &xorps_orps[..],
        &addsd_vaddsd_pand,
        &cmpsb_cmpsd_cmpps_andn,
        &ptest_vtestps_kortest,
        &pcmpeqb_xadd,
    ]
    .concat()
    {
        x86(first, JE, [No; 5]);
    }
}

#[test]
fn the_verdict_depends_on_the_condition() {
    x86(CMP, JE, [Yes; 5]);
    x86(CMP, JS, [No, No, Yes, Yes, Yes]);
    x86(ADD, JO, [No, No, No, Yes, Yes]);
    x86(XOR, JE, [No, No, No, Yes, Yes]);
    x86(DEC, JE, [Yes, Likely, No, Yes, Yes]);
    x86(DEC, JB, [No, No, No, Yes, Yes]);
    x86("ffc0", JB, [No, No, No, Yes, Yes]);
    // jrcxz
    x86(CMP, "e310", [No; 5]);
}

#[test]
fn the_verdict_depends_on_the_operands() {
    // cmp %eax,(%rdi)
    x86("3907", JE, [Yes, Likely, Yes, Yes, Yes]);
    // cmpl $1,0(%rip)
    x86("833d0001000001", JO, [No, No, Likely, Likely, Likely]);
    // addl $0,-8(%rsp)
    x86("834424f800", JE, [No; 5]);
    // testb $0x80,0x51(%rax)
    x86("f6405180", "7510", [No, No, Likely, Likely, Yes]);
    assert_eq!(verdict("bulldozer", X86_64, "f6405180", "7510"), Likely);
    // cmpl $0x1000,0x1000(%rax)
    x86("81b80010000000100000", JE, [No; 5]);
}

#[test]
fn older_and_smaller_cores_have_their_own_rules() {
    assert_eq!(verdict("GenuineIntel,6,26,4", X86_64, DEC, JE), No);
    assert_eq!(verdict("GenuineIntel,6,26,4", X86_64, CMP, JL), Yes);
    assert_eq!(verdict("GenuineIntel,6,44,2", X86_64, ADD, JE), No);
    assert_eq!(verdict("core2", X86_64, CMP, JE), No);
    assert_eq!(verdict("core2", I386, CMP, JE), Yes);
    assert_eq!(verdict("core2", I386, CMP, JL), No);
    assert_eq!(verdict("GenuineIntel,6,92,9", X86_64, CMP, JE), No);
    assert_eq!(verdict("AuthenticAMD,22,0,1", X86_64, CMP, JE), No);
}

#[test]
fn a_newer_model_gets_the_nearest_rules_as_likely() {
    for id in ["GenuineIntel,18,1,0", "GenuineIntel,6,250,0", "AuthenticAMD,27,0,0"] {
        assert_eq!(verdict(id, X86_64, CMP, JE), Likely);
        assert_eq!(verdict(id, X86_64, "834424f800", JE), No);
    }
}

#[test]
fn intel_does_not_fuse_a_jump_at_a_64_byte_boundary() {
    let mut case = Case::new(X86_64, "39c8 7410");
    case.address += 62;
    let reason = "the jump starts on a 64-byte boundary";
    assert_eq!(pairs("skylake", &case), [Pair { first: 0, verdict: No, reason }]);
    assert_eq!(pairs("zen4", &case)[0].verdict, Yes);
}

#[test]
fn a_compare_apart_from_its_jump_says_so() {
    let reason = "another instruction stands between the compare and the jump";
    let found = pairs("zen4", &Case::new(X86_64, "39c8 89d0 7410"));
    assert_eq!(found, [Pair { first: 1, verdict: No, reason }]);
}

#[test]
fn zen_5_fuses_a_move_with_arithmetic_on_its_destination() {
    x86("89d0", ADD, [No, No, No, No, Yes]);
    x86("89d0", "01c0", [No; 5]);
    x86("89d3", ADD, [No; 5]);
    let found = pairs("zen5", &Case::new(X86_64, "89d0 01c8 7410"));
    assert_eq!(found, [Pair { first: 1, verdict: Yes, reason: "" }]);
}

#[test]
fn the_jcc_erratum_counts_from_the_fused_compare() {
    let hit = |id, hex, start| {
        let mut case = Case::new(X86_64, hex);
        case.address += start;
        case.with(|code, rows| core(id).erratum_jumps(code, &rows))
    };
    assert!(hit("skylake", "39c8 7410", 27).is_empty());
    assert_eq!(hit("skylake", "39c8 7410", 28), [1]);
    assert_eq!(hit("skylake", "39c8 7410", 30), [1]);
    assert!(hit("skylake", "31c8 7410", 30).is_empty());
    assert_eq!(hit("skylake", "c3", 31), [0]);
    assert!(hit("icelake", "39c8 7410", 28).is_empty());
}

#[test]
fn arm_cores() {
    let cmp = "3f0400f1";
    let b_ne = "81000054";
    let aese = "2048284e";
    let cores = ["neoverse-n1", "neoverse-v1", "neoverse-v2", "neoverse-v3", "m1"];
    for (what, first, second, expected) in [
        ("cmp, b.ne", cmp, b_ne, [No, Likely, Yes, Likely, Yes]),
        ("shifted cmp, b.ne", "3f0802eb", b_ne, [No; 5]),
        ("tst, b.ne", "3f0040f2", b_ne, [No, Likely, Likely, Likely, Yes]),
        ("subs, b.ne", "210400f1", b_ne, [No, No, No, No, Yes]),
        ("add, cbz on its result", "2100028b", "810000b4", [No, No, No, No, Yes]),
        ("add, cbz on another", "2100028b", "820000b4", [No; 5]),
        ("cmp, csel", cmp, "2000829a", [No, Yes, Yes, Likely, No]),
        ("cmn, csel", "3f0002ab", "2000829a", [No; 5]),
        ("cmp, cset", cmp, "e0179f1a", [No, No, Yes, Likely, No]),
        ("aese, aesmc", aese, "0068284e", [Yes, Yes, Yes, Likely, Yes]),
        ("aese, aesimc", aese, "0078284e", [No; 5]),
        ("aese, eor", aese, "011c226e", [No, No, No, No, Yes]),
        ("adrp, add", "000000b0", "00800091", [No; 5]),
    ] {
        assert_eq!(cores.map(|id| verdict(id, AARCH64, first, second)), expected, "{what}");
    }
}

#[test]
fn power_cores() {
    for (what, first, second, expected) in [
        ("addis, ld", "3d220001", "e9290008", [Yes, No, No]),
        ("addis too far, ld", "3d220010", "e9290008", [No; 3]),
        ("addis, ld to another", "3d220001", "e8690008", [No; 3]),
        ("addi, lvx", "39210010", "7c0348ce", [Yes, No, No]),
        ("add, and", "7c642a14", "7c663838", [No, No, Yes]),
        ("add, independent and", "7c642a14", "7c863838", [No; 3]),
        ("sldi 3, add", "78831f24", "7cc33a14", [No, No, Yes]),
        ("sldi 2, add", "78831764", "7cc33a14", [No; 3]),
        ("ld, cmpdi", "e8690008", "2c230000", [No, No, Likely]),
        ("mtctr, bctr", "7c6903a6", "4e800420", [No, No, Likely]),
        ("cmpdi, bne", "2c230000", "40820010", [No; 3]),
    ] {
        let found = ["power8", "power9", "power10"].map(|id| verdict(id, PPC64, first, second));
        assert_eq!(found, expected, "{what}");
    }
}

#[test]
fn cores_are_found_by_cpuid_and_by_name() {
    for (id, key) in [
        ("GenuineIntel,6,15,11", "core2"),
        ("GenuineIntel,6,46,6", "nehalem"),
        ("GenuineIntel,6,85,4", "skylake-server"),
        ("GenuineIntel,6,190,0", "e-core"),
        ("AuthenticAMD,23,49,0", "zen2"),
        ("AuthenticAMD,25,1,1", "zen3"),
        ("AuthenticAMD,25,17,1", "zen4"),
        ("AuthenticAMD,26,2,1", "zen5"),
        ("HygonGenuine,24,0,1", "zen1"),
        ("0x00000000413fd0c1", "neoverse-n1"),
        ("0x00000000410FD4F0", "neoverse-v2"),
        ("0x00000000480fd400", "arm-other"),
        ("0x00000000610f0230", "m1"),
        ("77,512", "power8"),
        ("128,512", "power10"),
        (" Zen 4", "zen4"),
        ("Neoverse_V2", "neoverse-v2"),
        ("POWER10", "power10"),
        ("Cascade Lake", "skylake-server"),
    ] {
        assert_eq!(core(id).key, key, "{id}");
    }
    for id in ["", "zen9", "GenuineIntel", "0x", "CentaurHauls,6,15,0"] {
        assert_eq!(Core::identify(id, "cycles"), None, "{id}");
    }
    assert!(cpuid::PRODUCTS.iter().all(|(name, _)| Core::identify(name, "cycles").is_some()));
}

#[test]
fn a_hybrid_processor_uses_the_core_of_the_event() {
    for id in ["GenuineIntel,6,151,2", "alderlake"] {
        assert_eq!(Core::identify(id, "cpu_core/cycles/").unwrap().key, "p-core");
        assert_eq!(Core::identify(id, "cpu_atom/cycles/").unwrap().key, "e-core");
    }
}

#[test]
fn a_core_runs_only_its_own_architecture() {
    assert!(core("zen4").runs(I386.0) && !core("zen4").runs(AARCH64.0));
    assert_eq!(pairs("m1", &Case::new(X86_64, "39c8 7410")), []);
}

#[test]
fn riscv_fuses_what_overwrites_the_first_result() {
    for (hex, expected) in [
        // lui a0,0x12345; addiw a0,a0,0x678
        ("375534121b058567", [Yes, No, Yes]),
        // auipc a0,1; addi a0,a0,-4
        ("171500007115", [Yes, No, Yes]),
        // lui a0,0x12345; addi a1,a0,1
        ("3755341293051500", [No, No, No]),
        // lui a0,1; add a0,a0,a1
        ("05652e95", [No, No, No]),
        // slli a0,a1,32; srli a0,a0,30
        ("139505027981", [No, Yes, Yes]),
        // slli a0,a1,48; srli a0,a0,47
        ("139505033d91", [No, No, No]),
        // add a0,a1,a2; ld a0,0(a0)
        ("3385c5000861", [No, No, Yes]),
        // add a0,a1,a2; lw a0,4(a0)
        ("3385c5004841", [No, No, Likely]),
        // addi a0,a1,8; ld a0,0(a0)
        ("138585000861", [No, No, No]),
    ] {
        let cores =
            ["0x489-0x8000000000000008-0x6220425", "nanhu", "0x61f-0x8000000000010000-0x111"];
        assert_eq!(cores.map(|id| verdict(id, RISCV, hex, "")), expected, "{hex}");
    }
    assert_eq!(core("0x5b7-0x0-0x0").key, "riscv-other");
}

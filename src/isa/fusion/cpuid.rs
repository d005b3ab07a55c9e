//! Maps the cpuid string of a recording to the key of a core.
//!
//! Sources: Intel's perfmon `mapfile.csv`, PyTorch's cpuinfo for AMD, util-linux's `lscpu-arm.c`,
//! Linux's `asm/reg.h` for POWER, and perf's `mapfile.csv` and LLVM for RISC-V.

/// More names that `--cpuid` takes, each with the cpuid string of one such processor.
pub const PRODUCTS: &[(&str, &str)] = &[
    ("westmere", "genuineintel,6,44"),
    ("ivybridge", "genuineintel,6,58"),
    ("cascadelake", "genuineintel,6,85"),
    ("cooperlake", "genuineintel,6,85"),
    ("kabylake", "genuineintel,6,158"),
    ("coffeelake", "genuineintel,6,158"),
    ("tigerlake", "genuineintel,6,140"),
    ("rocketlake", "genuineintel,6,167"),
    ("goldencove", "genuineintel,6,143"),
    ("emeraldrapids", "genuineintel,6,207"),
    ("graniterapids", "genuineintel,6,173"),
    ("alderlake", "genuineintel,6,151"),
    ("raptorlake", "genuineintel,6,183"),
    ("meteorlake", "genuineintel,6,170"),
    ("lunarlake", "genuineintel,6,189"),
    ("arrowlake", "genuineintel,6,198"),
    ("atom", "genuineintel,6,92"),
    ("silvermont", "genuineintel,6,55"),
    ("goldmont", "genuineintel,6,92"),
    ("tremont", "genuineintel,6,134"),
    ("gracemont", "genuineintel,6,190"),
    ("sierraforest", "genuineintel,6,175"),
    ("pantherlake", "genuineintel,6,204"),
    ("zen", "authenticamd,23,1"),
];

/// `id` is a cpuid string in lower case. Its format is `vendor,family,model,stepping` on x86, a
/// MIDR in hex on Arm, `version,revision` on POWER, and `vendor-architecture-implementation` in hex
/// on RISC-V.
pub fn core_key(id: &str, event: &str) -> Option<&'static str> {
    if let [vendor, architecture, _] = id.split('-').collect::<Vec<_>>()[..]
        && id.starts_with("0x")
    {
        let hex = |field: &str| u64::from_str_radix(field.strip_prefix("0x")?, 16).ok();
        return Some(riscv(hex(vendor)?, hex(architecture)?));
    }
    if let Some(midr) = id.strip_prefix("0x") {
        let midr = u64::from_str_radix(midr, 16).ok()?;
        return arm(midr >> 24 & 0xff, midr >> 4 & 0xfff);
    }
    let fields: Vec<&str> = id.split(',').map(str::trim).collect();
    let number = |index: usize| fields.get(index)?.parse::<u32>().ok();
    match fields[0] {
        "genuineintel" => Some(intel(number(1)?, number(2)?, event)),
        "authenticamd" | "hygongenuine" => Some(amd(number(1)?, number(2)?)),
        _ => number(1).and(power(number(0)?)),
    }
}

fn intel(family: u32, model: u32, event: &str) -> &'static str {
    if event.contains("cpu_atom/") || event.contains("cpu_lowpower/") {
        return "e-core";
    }
    match (family, model) {
        (6, 15 | 22 | 23 | 29) => "core2",
        (6, 26 | 30 | 31 | 46 | 37 | 44 | 47) => "nehalem",
        (6, 42 | 45 | 58 | 62) => "sandybridge",
        (6, 60 | 63 | 69 | 70) => "haswell",
        (6, 61 | 71 | 79 | 86) => "broadwell",
        (6, 78 | 94 | 142 | 158 | 165 | 166) => "skylake",
        (6, 85) => "skylake-server",
        (6, 102) => "cannonlake",
        (6, 125 | 126 | 140 | 141 | 167) => "icelake",
        (6, 106 | 108) => "icelake-server",
        (6, 143 | 207 | 173 | 174) => "sapphirerapids",
        // The hybrids from Alder Lake to Panther Lake.
        (6, 151 | 154 | 183 | 186 | 191 | 170 | 172 | 181 | 189 | 197 | 198 | 204 | 213 | 229) => {
            "p-core"
        }
        // The Atom line, Xeon Phi, and Alder Lake-N, which has no P-core.
        (6, 28 | 38 | 39 | 53 | 54 | 55 | 74 | 76 | 77 | 90 | 92 | 95 | 122 | 134 | 150 | 156)
        | (6, 175 | 182 | 221 | 87 | 133 | 190) => "e-core",
        (6, 128..) | (16.., _) => "intel-newer",
        _ => "x86-older",
    }
}

fn amd(family: u32, model: u32) -> &'static str {
    match (family, model) {
        (..21, _) => "x86-older",
        (21, _) => "bulldozer",
        (22, _) => "jaguar",
        // Family 24 is Hygon's.
        (23, ..0x30) | (24, _) => "zen1",
        (23, _) => "zen2",
        (25, ..0x10 | 0x20..0x60) => "zen3",
        (25, _) => "zen4",
        (26, ..0x30 | 0x40..0x50 | 0x60..0x80) => "zen5",
        (26, 0x50..0x60 | 0x80..0xb0 | 0xc0..0xd0) => "zen6",
        _ => "amd-newer",
    }
}

fn arm(implementer: u64, part: u64) -> Option<&'static str> {
    Some(match (implementer, part) {
        (0, _) => return None,
        (0x41, 0xd0b) => "cortex-a76",
        (0x41, 0xd0c) => "neoverse-n1",
        (0x41, 0xd0d) => "cortex-a77",
        (0x41, 0xd40) => "neoverse-v1",
        (0x41, 0xd41) => "cortex-a78",
        (0x41, 0xd44) => "cortex-x1",
        // Microsoft's Cobalt 100 is an N2.
        (0x41 | 0x6d, 0xd49) => "neoverse-n2",
        (0x41, 0xd4f) => "neoverse-v2",
        (0x41, 0xd83 | 0xd84) => "neoverse-v3",
        (0x41, 0xd8e) => "neoverse-n3",
        // The small cores: Cortex-A510, Neoverse E1 and Cortex-A520.
        (0x41, 0xd46 | 0xd4a | 0xd80) => "arm-other",
        (0x41, 0xd40..) => "arm-newer",
        (0x61, 0x20..0x30) => "m1",
        (0x61, 0x30..0x40) => "m2",
        (0x61, 0x40..) => "apple-newer",
        _ => "arm-other",
    })
}

fn power(version: u32) -> Option<&'static str> {
    match version {
        63 | 74 => Some("power7"),
        75..=77 => Some("power8"),
        78 => Some("power9"),
        128 => Some("power10"),
        130 => Some("power11"),
        129..=255 => Some("power-newer"),
        _ => None,
    }
}

fn riscv(vendor: u64, architecture: u64) -> &'static str {
    match (vendor, architecture & u64::MAX >> 1) {
        (0x489, 0x008) => "sifive-p550",
        // perf puts these in one family with the P650.
        (0x489, 0x108 | 0x208 | 0x308 | 0x408 | 0x508 | 0x608) => "sifive-p670",
        (0x61f, 0x1_0000) => "veyron-v1",
        _ => "riscv-other",
    }
}

//! The known cores, each with its fusion rules. `--cpuid` takes their keys.

use super::Rules::{self, AArch64, Power, RiscV, X86};
use super::{Core, aarch64, power, riscv, x86};

const fn known(
    key: &'static str,
    name: &'static str,
    llvm_name: &'static str,
    rules: Rules,
) -> Core {
    Core { key, name, llvm_name, rules, assumed: false }
}

const fn assumed(
    key: &'static str,
    name: &'static str,
    llvm_name: &'static str,
    rules: Rules,
) -> Core {
    Core { key, name, llvm_name, rules, assumed: true }
}

pub static CORES: &[Core] = &[
    known("core2", "Core 2", "core2", X86(x86::CORE_2)),
    known("nehalem", "Nehalem", "nehalem", X86(x86::NEHALEM)),
    known("sandybridge", "Sandy Bridge", "sandybridge", X86(x86::SANDY_BRIDGE)),
    known("haswell", "Haswell", "haswell", X86(x86::SANDY_BRIDGE)),
    known("broadwell", "Broadwell", "broadwell", X86(x86::SANDY_BRIDGE)),
    known("skylake", "Skylake", "skylake", X86(x86::SKYLAKE)),
    known("skylake-server", "Skylake server", "skylake-avx512", X86(x86::SKYLAKE)),
    known("cannonlake", "Cannon Lake", "cannonlake", X86(x86::SANDY_BRIDGE)),
    known("icelake", "Ice Lake", "icelake-client", X86(x86::ICE_LAKE)),
    known("icelake-server", "Ice Lake server", "icelake-server", X86(x86::ICE_LAKE)),
    known("p-core", "Intel P-core", "alderlake", X86(x86::ICE_LAKE)),
    known("sapphirerapids", "Intel server P-core", "sapphirerapids", X86(x86::ICE_LAKE)),
    known("e-core", "Intel E-core or Atom", "", X86(x86::UNLISTED)),
    assumed("intel-newer", "newer Intel core", "", X86(x86::ICE_LAKE)),
    known("bulldozer", "Bulldozer", "bdver2", X86(x86::BULLDOZER)),
    known("jaguar", "Jaguar", "btver2", X86(x86::UNLISTED)),
    known("zen1", "Zen 1", "znver1", X86(x86::BULLDOZER)),
    known("zen2", "Zen 2", "znver2", X86(x86::BULLDOZER)),
    known("zen3", "Zen 3", "znver3", X86(x86::ZEN_3)),
    known("zen4", "Zen 4", "znver4", X86(x86::ZEN_3)),
    known("zen5", "Zen 5", "znver5", X86(x86::ZEN_5)),
    assumed("zen6", "Zen 6", "znver6", X86(x86::ZEN_5)),
    assumed("amd-newer", "newer AMD core", "", X86(x86::ZEN_5)),
    known("x86-older", "older x86 core", "", X86(x86::UNLISTED)),
    known("cortex-a76", "Cortex-A76", "cortex-a76", AArch64(aarch64::NEOVERSE_N1)),
    known("cortex-a77", "Cortex-A77", "cortex-a77", AArch64(aarch64::CORTEX_A77)),
    known("cortex-a78", "Cortex-A78", "cortex-a78", AArch64(aarch64::CORTEX_A78)),
    known("cortex-x1", "Cortex-X1", "cortex-x1", AArch64(aarch64::CORTEX_A77)),
    known("neoverse-n1", "Neoverse N1", "neoverse-n1", AArch64(aarch64::NEOVERSE_N1)),
    known("neoverse-n2", "Neoverse N2", "neoverse-n2", AArch64(aarch64::NEOVERSE_V1)),
    assumed("neoverse-n3", "Neoverse N3", "neoverse-n3", AArch64(aarch64::NEOVERSE_V2)),
    known("neoverse-v1", "Neoverse V1", "neoverse-v1", AArch64(aarch64::NEOVERSE_V1)),
    known("neoverse-v2", "Neoverse V2", "neoverse-v2", AArch64(aarch64::NEOVERSE_V2)),
    assumed("neoverse-v3", "Neoverse V3", "neoverse-v3", AArch64(aarch64::NEOVERSE_V2)),
    assumed("arm-newer", "newer Arm core", "", AArch64(aarch64::NEOVERSE_V2)),
    known("arm-other", "other Arm core", "", AArch64(aarch64::UNLISTED)),
    known("m1", "Apple M1", "apple-m1", AArch64(aarch64::APPLE_M1)),
    known("m2", "Apple M2", "apple-m2", AArch64(aarch64::APPLE_M1)),
    assumed("apple-newer", "newer Apple core", "", AArch64(aarch64::APPLE_M1)),
    known("power7", "POWER7", "pwr7", Power(power::Rules::Unlisted)),
    known("power8", "POWER8", "pwr8", Power(power::Rules::Power8)),
    known("power9", "POWER9", "pwr9", Power(power::Rules::Unlisted)),
    known("power10", "POWER10", "pwr10", Power(power::Rules::Power10)),
    known("power11", "POWER11", "pwr11", Power(power::Rules::Power10)),
    assumed("power-newer", "newer POWER core", "", Power(power::Rules::Power10)),
    known("sifive-p450", "SiFive P450", "sifive-p450", RiscV(riscv::SIFIVE_P)),
    known("sifive-p550", "SiFive P550", "sifive-p550", RiscV(riscv::SIFIVE_P)),
    known("sifive-p670", "SiFive P670", "sifive-p670", RiscV(riscv::SIFIVE_P)),
    known("veyron-v1", "Ventana Veyron V1", "veyron-v1", RiscV(riscv::VEYRON)),
    known("nanhu", "XiangShan Nanhu", "xiangshan-nanhu", RiscV(riscv::XIANGSHAN)),
    known("kunminghu", "XiangShan Kunminghu", "xiangshan-kunminghu", RiscV(riscv::XIANGSHAN)),
    known("riscv-other", "other RISC-V core", "", RiscV(riscv::UNLISTED)),
];

/// The model to try if LLVM lacks one, or fails on a loop. The first of each pair is LLVM's name for
/// a core, or the key of a family that has none. The x86 lines end in a core with AVX-512.
#[rustfmt::skip]
pub const STAND_INS: &[(&str, &str)] = &[
    ("amd-newer", "znver6"), ("znver6", "znver5"), ("znver5", "znver4"), ("znver4", "znver3"),
    ("znver3", "icelake-server"), ("znver1", "znver2"), ("znver2", "znver3"),
    ("btver2", "bdver2"), ("bdver2", "znver1"),
    ("intel-newer", "alderlake"), ("alderlake", "sapphirerapids"),
    ("sapphirerapids", "icelake-server"), ("icelake-client", "icelake-server"),
    ("icelake-server", "skylake-avx512"), ("cannonlake", "skylake-avx512"),
    ("e-core", "gracemont"), ("gracemont", "skylake"),
    ("x86-older", "core2"), ("core2", "nehalem"), ("nehalem", "sandybridge"),
    ("sandybridge", "haswell"), ("haswell", "broadwell"), ("broadwell", "skylake"),
    ("skylake", "skylake-avx512"),
    ("arm-newer", "neoverse-v3"), ("neoverse-v3", "neoverse-v2"), ("neoverse-v2", "neoverse-v1"),
    ("neoverse-v1", "neoverse-n2"), ("neoverse-n3", "neoverse-n2"), ("neoverse-n1", "neoverse-n2"),
    ("cortex-a76", "neoverse-n1"), ("cortex-a77", "neoverse-n1"), ("cortex-a78", "neoverse-n2"),
    ("cortex-x1", "neoverse-v1"),
    ("apple-newer", "apple-m2"), ("apple-m2", "apple-m1"), ("apple-m1", "apple-a14"),
    // Older versions of llvm-mca cannot use LLVM's tables for POWER7 and POWER8.
    ("pwr7", "pwr8"), ("pwr8", "pwr9"), ("pwr9", "pwr10"),
    ("power-newer", "pwr11"), ("pwr11", "pwr10"),
    ("sifive-p670", "sifive-p550"), ("sifive-p550", "sifive-p450"),
    ("xiangshan-kunminghu", "xiangshan-nanhu"),
];

/// The keys of the recent x86 cores, on which a reload of an integer can take no time.
#[rustfmt::skip]
pub const RENAMING_MEMORY: &[&str] = &[
    "zen2", "zen3", "zen4", "zen5", "zen6", "amd-newer",
    "icelake", "icelake-server", "p-core", "sapphirerapids", "intel-newer",
];

//! What a sample says about the data that its instruction touched.

use std::fmt;

use super::Address;
use crate::store::Row;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub address: Option<Address>,
    /// The sample's weight field, which is usually a number of cycles.
    pub latency: Option<u64>,
    /// This is `None` if the hardware did not report the source.
    pub source: Option<DataSource>,
    /// The recorded bits of the source, even if they say nothing.
    pub raw_source: u64,
    /// The latency of the whole instruction in cycles, or 0 if it is unknown.
    pub instruction_latency: u16,
}

/// The hardware reports an unknown address or latency as 0, so `None` is stored as 0 too.
impl Row<4> for Access {
    #[inline]
    fn fields(&self) -> [u64; 4] {
        [
            self.address.map(|at| at.0),
            self.latency,
            Some(self.raw_source),
            Some(self.instruction_latency.into()),
        ]
        .map(Option::unwrap_or_default)
    }

    #[inline]
    fn from_fields(fields: [u64; 4]) -> Self {
        let [address, latency, raw_source, instruction_latency] = fields;
        Self {
            address: (address != 0).then_some(Address(address)),
            latency: (latency != 0).then_some(latency),
            source: Some(DataSource(raw_source)).filter(|source| source.is_known()),
            raw_source,
            instruction_latency: instruction_latency as u16,
        }
    }
}

/// The kind of access and the memory that served it, as the kernel's `perf_mem_data_src` has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DataSource(pub u64);

impl DataSource {
    fn bits(self, shift: u32, width: u32) -> usize {
        (self.0 >> shift & ((1 << width) - 1)) as usize
    }

    /// Returns the level of the memory that served the access, and whether that was remote. Newer
    /// kernels number the level, and older ones have a bit for each.
    fn level(self) -> Option<(bool, &'static str)> {
        const NUMBERED: [&str; 15] = [
            "",
            "L1",
            "L2",
            "L3",
            "L4",
            "L2 miss buffer",
            "memory-side cache",
            "L0",
            "uncached",
            "CXL",
            "I/O",
            "cache",
            "LFB",
            "RAM",
            "PMEM",
        ];
        const FLAGGED: [(bool, &str); 11] = [
            (false, "L1"),
            (false, "LFB"),
            (false, "L2"),
            (false, "L3"),
            (false, "RAM"),
            (true, "RAM"),
            (true, "RAM"),
            (true, "cache"),
            (true, "cache"),
            (false, "I/O"),
            (false, "uncached"),
        ];
        let numbered = NUMBERED.get(self.bits(33, 4)).filter(|name| !name.is_empty());
        (numbered.map(|&name| (self.bits(37, 1) == 1, name)))
            .or_else(|| FLAGGED.get(self.bits(8, 11).trailing_zeros() as usize).copied())
    }

    /// Whether the source says anything. An event that cannot tell marks each field as not
    /// available.
    pub fn is_known(self) -> bool {
        self.level().is_some() || self.bits(1, 4) != 0
    }
}

/// Prints a few words, such as `L1`, `remote RAM` or `store L1 miss`.
impl fmt::Display for DataSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (is_remote, level) = self.level().unzip();
        let is_miss = level.is_some() && self.bits(6, 2) == 0b10;
        let words = [
            (self.bits(2, 1) == 1).then_some("store"),
            (self.bits(3, 1) == 1).then_some("prefetch"),
            (is_remote == Some(true)).then_some("remote"),
            level,
            is_miss.then_some("miss"),
        ];
        match Vec::from_iter(words.into_iter().flatten()).join(" ").as_str() {
            "" => f.write_str("unknown"),
            text => f.write_str(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_read_as_the_kernels_header_defines_them() {
        for (bits, text) in [
            (0x2_6810_0142, "L1"),
            (0x18_6810_0242, "LFB"),
            (0x1a_6810_1042, "RAM"),
            (0x3a_0000_0042, "remote RAM"),
            (0x2042, "remote RAM"),
            (0x0842, "L3"),
            (0x0184, "store L1 miss"),
            (0x1e_0508_0021, "unknown"),
        ] {
            assert_eq!(DataSource(bits).to_string(), text, "{bits:#x}");
        }
        assert!(!DataSource(0x1e_0508_0021).is_known());
    }
}

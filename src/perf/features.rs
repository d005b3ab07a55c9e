//! The optional sections that describe the machine and the run. They are kept as bytes, and a
//! damaged one reads as if it were shorter or absent.

use std::collections::BTreeMap;

use linux_perf_data::Feature;

use super::cursor::Cursor;
use crate::model::{Endian, Time};

pub struct Features {
    sections: BTreeMap<u32, Vec<u8>>,
    pub(super) endian: Endian,
}

/// What a performance-monitoring unit can do, as names and values.
pub(super) type Capabilities = Vec<(String, String)>;

impl Features {
    pub(super) fn new(endian: Endian) -> Self {
        Self { sections: BTreeMap::new(), endian }
    }

    pub(super) fn insert(&mut self, feature: Feature, bytes: Vec<u8>) {
        self.sections.insert(feature.0, bytes);
    }

    pub(super) fn get(&self, feature: Feature) -> Option<Cursor<'_>> {
        self.sections.get(&feature.0).map(|bytes| Cursor::new(bytes, self.endian))
    }

    pub(super) fn text(&self, feature: Feature) -> Option<String> {
        self.get(feature)?.string().filter(|text| !text.is_empty())
    }

    /// The architecture, as `uname -m` prints it.
    pub fn arch(&self) -> Option<String> {
        self.text(Feature::ARCH)
    }

    pub fn cpuid(&self) -> Option<String> {
        self.text(Feature::CPUID)
    }

    pub fn hostname(&self) -> Option<String> {
        self.text(Feature::HOSTNAME)
    }

    pub fn os_release(&self) -> Option<String> {
        self.text(Feature::OSRELEASE)
    }

    /// The section that holds the code of BPF programs.
    pub fn bpf_programs(&self) -> Option<&[u8]> {
        Some(self.get(Feature::BPF_PROG_INFO)?.rest())
    }

    /// One instant on two clocks: in nanoseconds of the wall clock, and on the clock of the
    /// recording.
    pub fn reference_time(&self) -> Option<(u64, Time)> {
        let mut times = self.get(Feature::CLOCK_DATA)?.at(8)?;
        Some((times.u64()?, Time(times.u64()?)))
    }

    /// The capabilities of each PMU by name, the processor's own first.
    pub(super) fn capabilities(&self) -> Vec<(String, Capabilities)> {
        let pairs = |bytes: &mut Cursor| bytes.list(|pair| pair.string().zip(pair.string()));
        let own =
            self.get(Feature::CPU_PMU_CAPS).map(|mut bytes| ("cpu".into(), pairs(&mut bytes)));
        let others = self.get(Feature::HYBRID_CPU_PMU_CAPS).map(|mut bytes| {
            bytes.list(|unit| {
                let capabilities = pairs(unit);
                Some((unit.string()?, capabilities))
            })
        });
        own.into_iter().chain(others.into_iter().flatten()).collect()
    }

    /// How many branches the processor remembers.
    pub fn branch_stack_depth(&self) -> Option<usize> {
        let mut all = self.capabilities().into_iter().flat_map(|(_, capabilities)| capabilities);
        all.find(|(name, _)| name == "branches")?.1.parse().ok()
    }
}

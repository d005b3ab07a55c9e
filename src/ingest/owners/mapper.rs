//! Makes an [`AddressMap`] of the records that have been read so far. Open files and their ids are
//! kept from one map to the next.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::AddressMap;
use super::binaries::{Binaries, Kind};
use super::catalogue::Catalogue;
use super::changes::{Change, ChangeId, Needs};
use super::history::{Claim, History};
use super::images::{ImageId, Images};
use super::jit::{JitFiles, Jits, SampleClock};
use crate::code::{Kernel, KernelImage, KernelModule};
use crate::files::{BuildId, Finder};
use crate::model::{Address, Machine, Pid, Time};
use crate::perf::{CpuMode, KERNEL_PATH, KernelSymbol, Metadata, SideRecord};
use crate::store::Table;

/// The number of the kernel's mappings, and its listed build id. If either changes, the kernel is
/// opened again.
type KernelVersion = (usize, Option<Vec<u8>>);

pub struct Mapper {
    pub catalogue: Catalogue,
    pub jit_files: JitFiles,
    kernel: Option<(Arc<Kernel>, KernelVersion)>,
    generated: Vec<KernelSymbol>,
    generated_ids: FxHashMap<(Time, Address), u32>,
    /// Whether functions go by their linkage names.
    is_mangled: bool,
}

impl Mapper {
    pub fn new(finder: Arc<Finder>, is_mangled: bool) -> Self {
        Self {
            catalogue: Catalogue::new(finder),
            jit_files: JitFiles::default(),
            kernel: None,
            generated: Vec::new(),
            generated_ids: FxHashMap::default(),
            is_mangled,
        }
    }

    /// `changes` are in order of time, and `sampled` has the number of samples of each process.
    pub fn map(
        &mut self,
        changes: &Table<ChangeId, Change>,
        sampled: &FxHashMap<Pid, u64>,
        metadata: &Metadata,
        machine: Option<Machine>,
        clock: &SampleClock,
    ) -> AddressMap {
        if let Some((host, release)) =
            metadata.features.hostname().zip(metadata.features.os_release())
        {
            self.catalogue.binaries.finder.set_recorded_host(&host, &release);
        }
        self.catalogue.binaries.machine = machine;
        self.catalogue.prepare(metadata, changes);
        let mut pids = Vec::from_iter(sampled.keys().copied());
        pids.sort_unstable();
        let images = Images::new(changes, &pids, &mut self.catalogue);
        let binaries = self.catalogue.binaries.clone();
        let version = (
            images.all[ImageId::KERNEL].mappings.all().len(),
            metadata.build_ids.get(KERNEL_PATH).cloned(),
        );
        self.kernel.take_if(|kernel| kernel.1 != version);
        let make = || (Arc::new(kernel(changes, metadata, &images, &binaries)), version);
        AddressMap {
            kernel: self.kernel.get_or_insert_with(make).0.clone(),
            jits: Jits::new(&mut self.jit_files, &images, &binaries, sampled, clock),
            generated: self.generated(changes),
            generated_symbols: self.generated.clone(),
            images,
            binaries,
            is_mangled: self.is_mangled,
        }
    }

    fn generated(&mut self, changes: &Table<ChangeId, Change>) -> History<u32> {
        let claim = |change: &Change| {
            let SideRecord::KernelSymbol(symbol) = &change.record else { return None };
            let owner =
                *self.generated_ids.entry((change.time, symbol.start)).or_insert_with(|| {
                    self.generated.push(symbol.clone());
                    self.generated.len() as u32 - 1
                });
            Some(Claim { start: symbol.start, size: symbol.size.into(), time: change.time, owner })
        };
        History::new(changes.values().filter_map(claim).collect())
    }

    /// Forgets the generated code that is not needed. `map` must be the last that was made.
    pub fn forget_code(&mut self, map: &AddressMap, needs: &Needs) {
        let temporary = map.binaries.finder.temporary_folder();
        self.jit_files.retain(&map.jits.still_needed(needs, map), temporary);
    }
}

fn kernel(
    changes: &Table<ChangeId, Change>,
    metadata: &Metadata,
    images: &Images,
    binaries: &Binaries,
) -> Kernel {
    // The image's mapping is named after a symbol, and has that symbol's address as its offset.
    let reference = changes.values().find_map(|change| match &change.record {
        SideRecord::Mmap(mmap) if mmap.mode == CpuMode::Kernel && mmap.offset.0 != 0 => {
            Some((mmap.path.strip_prefix(KERNEL_PATH)?.to_owned(), Address(mmap.offset.0)))
        }
        _ => None,
    });
    let mut build_id = metadata.build_ids.get(KERNEL_PATH).and_then(|bytes| BuildId::new(bytes));
    let mut modules = Vec::new();
    let mut end = None;
    for mapping in images.all[ImageId::KERNEL].mappings.all() {
        let binary = &binaries.all[mapping.owner.binary];
        let file = binary.wanted.clone();
        match binary.kind {
            Kind::Module => {
                modules.push(KernelModule { file, start: mapping.start, size: mapping.size })
            }
            _ => {
                build_id = file.build_id;
                end = Some(Address(mapping.end()));
            }
        }
    }
    let release = metadata.features.os_release();
    // A pipe has no build ids, nor has a recording made with -z or -B.
    let build_id = build_id.or_else(|| {
        let hostname = metadata.features.hostname()?;
        binaries.finder.host.build_id_of_this_boot(
            &hostname,
            release.as_ref()?,
            reference.as_ref()?,
        )
    });
    build_id.iter().for_each(|id| binaries.finder.set_recorded_kernel(id));
    let image = KernelImage { build_id, reference, end, release, machine: binaries.machine };
    let mut kernel = Kernel::new(&binaries.finder, image, modules);
    if let Some(programs) = metadata.features.bpf_programs() {
        kernel.set_bpf_programs(programs, metadata.endian());
    }
    kernel
}

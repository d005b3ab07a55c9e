//! All the memory of a recording over time: from an address to the function that it lies in.

use std::sync::Arc;

use super::binaries::{Binaries, BinaryId, Catalogue, Kind};
use super::code::{Code, Gap, Hit, Viewpoint};
use super::history::{History, Span, Tenancy};
use super::jit::{Jits, Query, SampleClock};
use super::spaces::{Mapping, SpaceId, Spaces};
use super::survey::Survey;
use crate::code::{Elf, Extent, Kernel, KernelImage, KernelModule};
use crate::files::{BuildId, Finder, build_id_of_this_boot};
use crate::model::{Address, LinkAddress, Machine, Time};
use crate::perf::{CpuMode, KERNEL_PATH, Metadata, SideRecord};

pub struct Memory {
    pub spaces: Spaces,
    pub binaries: Binaries,
    pub jits: Jits,
    pub kernel: Kernel,
    /// Code that the kernel generated. A tenant is an index into `generated_symbols`.
    generated: History<u32>,
    pub generated_symbols: Vec<crate::perf::KernelSymbol>,
}

impl Memory {
    pub fn new(
        survey: &Survey,
        metadata: &Metadata,
        clock: &SampleClock,
        binaries: Binaries,
    ) -> Self {
        let mut catalogue = Catalogue::new(binaries, metadata);
        let mut spaces = Spaces::new(&survey.changes, &mut catalogue);
        let binaries = catalogue.binaries;
        let mut sampled: Vec<_> = survey.sampled.keys().copied().collect();
        sampled.sort_unstable();
        sampled.into_iter().for_each(|pid| _ = spaces.latest(pid));

        let (mut generated, mut generated_symbols) = (Vec::new(), Vec::new());
        for (time, change) in &survey.changes {
            if let SideRecord::KernelSymbol(symbol) = change {
                let (size, tenant) = (symbol.size.into(), generated_symbols.len() as u32);
                generated.push(Tenancy { start: symbol.start, size, time: *time, tenant });
                generated_symbols.push(symbol.clone());
            }
        }
        Self {
            jits: Jits::new(&spaces, &binaries, &survey.sampled, clock),
            kernel: kernel(&survey.changes, metadata, &spaces, &binaries),
            generated: History::new(generated),
            generated_symbols,
            spaces,
            binaries,
        }
    }

    /// Memory that nothing is mapped in.
    pub fn empty(finder: Arc<Finder>, machine: Option<Machine>) -> Self {
        let image = KernelImage { build_id: None, reference: None, release: None, machine };
        Self {
            spaces: Spaces::default(),
            jits: Jits::default(),
            kernel: Kernel::new(&finder, image, Vec::new()),
            binaries: Binaries::new(finder, machine),
            generated: History::default(),
            generated_symbols: Vec::new(),
        }
    }

    /// What lay at `address`. `span` is narrowed to the times at which that is so.
    pub fn find(&self, viewpoint: Viewpoint, address: Address, span: &mut Span) -> Hit {
        let Viewpoint { space, time } = viewpoint;
        let mapping = self.spaces.mapping(space, address, time, span);
        match space {
            SpaceId::KERNEL => self.find_in_kernel(mapping, address, time, span),
            SpaceId::GUEST_KERNEL
            | SpaceId::GUEST_USER
            | SpaceId::HYPERVISOR
            | SpaceId::MISSING_CALLER
            | SpaceId::TRUNCATED => Hit::unknown(Gap::Elsewhere(space)),
            _ => (self.find_generated(mapping, viewpoint, address, span))
                .or_else(|| Some(self.find_mapped(mapping?, space, address)))
                .unwrap_or(Hit::unknown(Gap::Unmapped)),
        }
    }

    /// The file that is mapped at `address`, and what it calls that address.
    pub fn file_at(
        &self,
        Viewpoint { space, time }: Viewpoint,
        address: Address,
    ) -> Option<(&Elf, LinkAddress)> {
        self.place_in_file(
            self.spaces.mapping(space, address, time, &mut { Span::ALWAYS })?,
            address,
        )
    }

    fn place_in_file(&self, mapping: &Mapping, address: Address) -> Option<(&Elf, LinkAddress)> {
        let binary =
            Some(mapping.tenant.binary).filter(|&id| self.binaries.all[id].kind == Kind::File)?;
        let elf = self.binaries.elf(binary).ok()?;
        Some((elf, elf.link_address(mapping.file_offset(address))?))
    }

    /// The machine of a recording that does not name one, going by the first files that it maps.
    pub fn machine_of_first_file(&self) -> Option<Machine> {
        const TRIES: usize = 4;
        let files = self.binaries.all.iter().filter(|(_, binary)| binary.kind == Kind::File);
        files.take(TRIES).find_map(|(id, _)| self.binaries.elf(id).ok()).map(Elf::machine)
    }

    /// Whether `address`, whose mode is not known, is the kernel's.
    pub fn is_in_kernel(&self, viewpoint: Viewpoint, address: Address) -> bool {
        let is_in = |space| {
            self.spaces.mapping(space, address, viewpoint.time, &mut { Span::ALWAYS }).is_some()
        };
        // A 32-bit kernel lies in the upper half of the first 4 GiB, or of what its processes leave.
        let may_be_32_bit = (1 << 31..1 << 32).contains(&address.0);
        address.0 >> 63 == 1 || may_be_32_bit && !is_in(viewpoint.space) && is_in(SpaceId::KERNEL)
    }

    /// Generated code outranks the mapping that it lies in, unless that is a file which took the
    /// place of other memory. JITs map anonymous memory again and again, which changes nothing.
    fn find_generated(
        &self,
        mapping: Option<&Mapping>,
        Viewpoint { space, time }: Viewpoint,
        address: Address,
        span: &mut Span,
    ) -> Option<Hit> {
        let binary = mapping.map(|mapping| mapping.tenant.binary);
        let file = binary.filter(|&binary| self.binaries.all[binary].kind == Kind::File);
        let has_same_memory = |then| {
            let mapping = || self.spaces.mapping(space, address, then, &mut { Span::ALWAYS });
            file.is_none_or(|file| mapping().is_none_or(|mapping| mapping.tenant.binary == file))
        };
        let query = Query { space, address, time, has_same_memory: &has_same_memory };
        self.jits.find(&query, &self.spaces, &self.binaries, span)
    }

    fn find_mapped(&self, mapping: &Mapping, space: SpaceId, address: Address) -> Hit {
        let binary = mapping.tenant.binary;
        let embedded = || self.find_embedded(mapping, address);
        match self.binaries.all[binary].kind {
            Kind::Injected if self.binaries.elf(binary).is_err() => {
                Hit::unknown(Gap::Binary(binary))
            }
            Kind::File => {
                let place = self.place_in_file(mapping, address);
                let named = place.and_then(|(elf, link)| {
                    let extent = elf.function_at(link)?;
                    Some(Hit::new(Code::Native { binary, extent }, start_of(extent, link, address)))
                });
                let unnamed = || {
                    let (elf, link) = place?;
                    let extent = elf.unnamed_at(link)?;
                    Some(Hit::new(
                        Code::Unnamed { binary, extent },
                        start_of(extent, link, address),
                    ))
                };
                named
                    .or_else(embedded)
                    .or_else(unnamed)
                    .unwrap_or(Hit::unknown(Gap::Binary(binary)))
            }
            _ => embedded().unwrap_or(Hit::unknown(Gap::Unannounced(space))),
        }
    }

    fn find_embedded(&self, mapping: &Mapping, address: Address) -> Option<Hit> {
        let binary = mapping.tenant.binary;
        let file = self.binaries.all[binary].embedded.as_ref()?;
        let (symbol, distance) = file.symbol_at(address, mapping.start, mapping.tenant.offset)?;
        let start = Address(address.0.wrapping_sub(distance.into()));
        Some(Hit::new(Code::Embedded { binary, symbol: symbol as u32 }, start))
    }

    fn find_in_kernel(
        &self,
        mapping: Option<&Mapping>,
        address: Address,
        time: Time,
        span: &mut Span,
    ) -> Hit {
        if let Some(symbol) = self.generated.at(address, time, span) {
            return Hit::new(Code::Generated(symbol.tenant), symbol.start);
        }
        let module = self.module(mapping);
        let named = self.kernel.function_at(address);
        (named.map(|function| Hit::new(Code::Kernel { function, module }, function.address)))
            .or_else(|| self.find_embedded(mapping?, address))
            .unwrap_or(Hit::new(Code::Unknown(Gap::Kernel(module)), address))
    }

    fn module(&self, mapping: Option<&Mapping>) -> Option<BinaryId> {
        Some(mapping?.tenant.binary)
            .filter(|&binary| self.binaries.all[binary].kind == Kind::Module)
    }
}

/// Where `extent` starts in a process that has `link` at `address`.
pub fn start_of(extent: Extent, link: LinkAddress, address: Address) -> Address {
    Address(address.0.wrapping_sub(link.0).wrapping_add(extent.start.0))
}

fn kernel(
    changes: &[(Time, SideRecord)],
    metadata: &Metadata,
    spaces: &Spaces,
    binaries: &Binaries,
) -> Kernel {
    // The image's mapping is named after a symbol, and has that symbol's address as its offset.
    let reference = changes.iter().find_map(|(_, change)| match change {
        SideRecord::Mmap(mmap) if mmap.mode == CpuMode::Kernel && mmap.offset.0 != 0 => {
            Some((mmap.path.strip_prefix(KERNEL_PATH)?.to_owned(), Address(mmap.offset.0)))
        }
        _ => None,
    });
    let mut build_id = metadata.build_ids.get(KERNEL_PATH).and_then(|bytes| BuildId::new(bytes));
    let mut modules = Vec::new();
    for mapping in spaces.all[SpaceId::KERNEL].mappings.all() {
        let binary = &binaries.all[mapping.tenant.binary];
        let file = binary.wanted.clone();
        match binary.kind {
            Kind::Module => {
                modules.push(KernelModule { file, start: mapping.start, size: mapping.size })
            }
            _ => build_id = file.build_id,
        }
    }
    let release = metadata.features.os_release();
    // A pipe has no build ids, nor has a recording made with -z or -B.
    let build_id = build_id.or_else(|| {
        let hostname = metadata.features.hostname()?;
        build_id_of_this_boot(&hostname, release.as_ref()?, reference.as_ref()?)
    });
    build_id.iter().for_each(|id| binaries.finder.set_recorded_kernel(id));
    let image = KernelImage { build_id, reference, release, machine: binaries.machine };
    Kernel::new(&binaries.finder, image, modules)
}

//! Resolves an address in a process, at a time, to the function that was there.

mod binaries;
mod catalogue;
mod changes;
mod code_ref;
mod history;
mod images;
mod inheritance;
mod jit;
mod location;
mod mapper;
mod threads;
mod twins;

use std::sync::Arc;

pub use binaries::{BinaryId, Kind, jit_object, kernel_object};
pub use changes::{Change, ChangeId, Needs};
pub use code_ref::{CodeRef, Gap, Hit, Origin, SpaceAtTime};
pub use history::{Interval, RangeSet};
pub use images::Mapping;
pub use jit::{FileId, Jits, LoadId, SampleClock};
pub use location::{Foreign, FrameMarker, Location, Space, SpaceId};
pub use mapper::Mapper;
pub use threads::Threads;

use crate::code::{Elf, Extent, Kernel};
use crate::files::Finder;
use crate::model::{Address, LinkAddress, Machine, Offset, Pid, Time};
use crate::perf::KernelSymbol;
use binaries::Binaries;
use catalogue::Catalogue;
use history::History;
use images::{ImageId, Images};
use jit::Query;

/// All the memory of a recording over time, as far as it has been read.
pub struct AddressMap {
    pub images: Images,
    pub binaries: Binaries,
    pub jits: Jits,
    pub kernel: Arc<Kernel>,
    /// Code that the kernel generated, such as BPF programs. Each owner is an index into `generated_symbols`.
    generated: History<u32>,
    pub generated_symbols: Vec<KernelSymbol>,
    /// Whether functions go by their linkage names.
    pub is_mangled: bool,
}

impl AddressMap {
    /// The one process of [`Self::empty`].
    pub const ONLY_PID: Pid = Pid(0);

    /// A map in which nothing is mapped.
    pub fn empty(finder: Arc<Finder>, machine: Option<Machine>, is_mangled: bool) -> Self {
        let image = crate::code::KernelImage { machine, ..Default::default() };
        let images = Images::new(
            &Default::default(),
            &[Self::ONLY_PID],
            &mut Catalogue::new(finder.clone()),
        );
        Self {
            jits: Jits::default(),
            images,
            kernel: Kernel::new(&finder, image, Vec::new()).into(),
            binaries: Binaries::new(finder, machine),
            generated: History::default(),
            generated_symbols: Vec::new(),
            is_mangled,
        }
    }

    /// The function at `address`.
    pub fn function_at(&self, space_at_time: SpaceAtTime, address: Address) -> Hit {
        let mut interval = Interval::ALWAYS;
        self.find(space_at_time, address, &mut interval)
    }

    /// The function at `address`. `interval` is narrowed to the times at which it is there.
    pub fn find(
        &self,
        space_at_time: SpaceAtTime,
        address: Address,
        interval: &mut Interval,
    ) -> Hit {
        let SpaceAtTime { space, time } = space_at_time;
        let (image, times) = self.images.at_with_interval(space_at_time);
        interval.narrow(times);
        let own = self.images.all[image].mappings.around(address, time).narrowing(interval);
        let mapping = own.past().next().or_else(|| self.images.inherited_mapping(image, address));
        match space.unpack() {
            Space::Process(_) => {}
            Space::Kernel => return self.find_in_kernel(mapping, address, time, interval),
            Space::Foreign(foreign) => return Hit::unknown(Gap::Foreign(foreign)),
            Space::Marker(marker) => return Hit::unknown(Gap::Marker(marker)),
        }
        let mapped = || Some(self.find_mapped(mapping?, space, address));
        let has_same_memory = |then| self.has_same_memory(image, address, mapping, then);
        let query =
            Query { images: &self.images, image, address, time, has_same_memory: &has_same_memory };
        let hit = match self.jits.find(&query, &self.binaries, interval) {
            Some(hit) if self.jits.is_unnamed(hit.code) => {
                mapped().filter(|hit| matches!(hit.code, CodeRef::Native { .. })).or(Some(hit))
            }
            Some(hit) => Some(hit),
            None => mapped().map(|hit| self.announced_twin(hit, &query, interval).unwrap_or(hit)),
        };
        hit.unwrap_or(Hit::unknown(Gap::Unmapped))
    }

    /// [`Self::find`] has returned `hit` for `address`. It returns the same for all addresses from
    /// there up to the one that is returned here. That is not known for the kernel, and only in
    /// a process with few ancestors.
    pub fn end_of_answer(
        &self,
        space_at_time: SpaceAtTime,
        address: Address,
        hit: Hit,
    ) -> Option<Address> {
        const MAX_ANCESTORS: usize = 3;
        let image = self.images.at(space_at_time);
        let mut end = match hit.code {
            CodeRef::Jit { .. } if !self.jits.is_unnamed(hit.code) => {
                hit.start.plus(Offset(self.size(hit.code)))
            }
            CodeRef::Native { binary, extent } | CodeRef::Unnamed { binary, extent }
                if self.images.all[image].twins.is_empty()
                    && self.binaries.all[binary].embedded.is_none() =>
            {
                let link = extent.start.0.wrapping_add(address.0.wrapping_sub(hit.start.0));
                let elf = self.binaries.elf(binary).ok()?;
                Address(address.0.checked_add(elf.span_of_answer(LinkAddress(link), extent)?)?)
            }
            _ => return None,
        };
        for (ancestors, (image, _)) in self.images.lineage(image, space_at_time.time).enumerate() {
            if ancestors > MAX_ANCESTORS {
                return None;
            }
            let code = self.jits.next_bound(image, address)?;
            end = end.min(code).min(self.images.all[image].mappings.next_bound(address));
        }
        Some(end)
    }

    /// Whether code that was announced at the time `then` can still be in `mapping`. It cannot if a
    /// file has since been mapped over it. A new anonymous mapping changes nothing, since JITs map
    /// their memory again and again.
    fn has_same_memory(
        &self,
        image: ImageId,
        address: Address,
        mapping: Option<&Mapping>,
        then: Time,
    ) -> bool {
        let binary_of =
            |mapping: &Mapping| (!mapping.owner.is_copy).then_some(mapping.owner.binary);
        mapping
            .and_then(binary_of)
            .filter(|&binary| self.binaries.all[binary].kind == Kind::File)
            .is_none_or(|file| {
                let earlier = self.images.mapping(image, address, then);
                earlier.is_none_or(|mapping| binary_of(mapping) == Some(file))
            })
    }

    /// The file that is mapped at `address`, and the link address there.
    pub fn file_at(
        &self,
        space_at_time: SpaceAtTime,
        address: Address,
    ) -> Option<(&Elf, LinkAddress)> {
        self.place_in_file(self.images.mapping_at(space_at_time, address)?, address)
    }

    fn place_in_file(&self, mapping: &Mapping, address: Address) -> Option<(&Elf, LinkAddress)> {
        let binary =
            Some(mapping.owner.binary).filter(|&id| self.binaries.all[id].kind == Kind::File)?;
        let elf = self.binaries.elf(binary).ok()?;
        Some((elf, elf.link_address(mapping.file_offset(address))?))
    }

    /// The machine of the first mapped file that is found, for a recording that names none.
    pub fn machine_of_first_file(&self) -> Option<Machine> {
        const TRIES: usize = 4;
        let files = self.binaries.all.iter().filter(|(_, binary)| binary.kind == Kind::File);
        files.take(TRIES).find_map(|(id, _)| self.binaries.elf(id).ok()).map(Elf::machine)
    }

    /// Whether `address`, whose mode is not known, is the kernel's.
    pub fn is_in_kernel(&self, space_at_time: SpaceAtTime, address: Address) -> bool {
        let is_in = |space| {
            self.images.mapping_at(SpaceAtTime { space, ..space_at_time }, address).is_some()
        };
        // A 32-bit kernel lies between 2 and 4 GiB, where a 32-bit process may have mappings too.
        let may_be_32_bit = (1 << 31..1 << 32).contains(&address.0);
        address.0 >> 63 == 1
            || may_be_32_bit && !is_in(space_at_time.space) && is_in(SpaceId::KERNEL)
    }

    fn find_mapped(&self, mapping: &Mapping, space: SpaceId, address: Address) -> Hit {
        let binary = mapping.owner.binary;
        let embedded = || self.find_embedded(mapping, address);
        match self.binaries.all[binary].kind {
            Kind::Injected if self.binaries.elf(binary).is_err() => {
                Hit::unknown(Gap::Binary(binary))
            }
            Kind::File => {
                let place = self.place_in_file(mapping, address);
                let named = place.and_then(|(elf, link)| {
                    let extent = elf.function_at(link)?;
                    Some(Hit::new(
                        CodeRef::Native { binary, extent },
                        start_of(extent, link, address),
                    ))
                });
                let unnamed = || {
                    let (elf, link) = place?;
                    let extent = elf.unnamed_at(link)?;
                    Some(Hit::new(
                        CodeRef::Unnamed { binary, extent },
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
        let binary = mapping.owner.binary;
        let file = self.binaries.all[binary].embedded.as_ref()?;
        let (symbol, distance) = file.symbol_at(address, mapping.start, mapping.owner.offset)?;
        let start = Address(address.0.wrapping_sub(distance.into()));
        Some(Hit::new(CodeRef::Embedded { binary, symbol: symbol as u32 }, start))
    }

    fn find_in_kernel(
        &self,
        mapping: Option<&Mapping>,
        address: Address,
        time: Time,
        interval: &mut Interval,
    ) -> Hit {
        if let Some(symbol) = self.generated.around(address, time).narrowing(interval).past().next()
        {
            return Hit::new(CodeRef::Generated(symbol.owner), symbol.start);
        }
        let module = self.module(mapping);
        let named = self.kernel.function_at(address);
        (named.map(|function| Hit::new(CodeRef::Kernel { function, module }, function.address)))
            .or_else(|| self.find_embedded(mapping?, address))
            .unwrap_or(Hit::new(CodeRef::Unknown(Gap::Kernel(module)), address))
    }

    fn module(&self, mapping: Option<&Mapping>) -> Option<BinaryId> {
        Some(mapping?.owner.binary).filter(|&binary| self.binaries.all[binary].kind == Kind::Module)
    }
}

/// Where `extent` starts in a process that has `link` at `address`.
pub fn start_of(extent: Extent, link: LinkAddress, address: Address) -> Address {
    Address(address.0.wrapping_sub(link.0).wrapping_add(extent.start.0))
}

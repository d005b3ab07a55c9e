//! The functions at which a call or a jump may arrive in one process. For a call through the GOT,
//! this does the work of the dynamic loader again.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::code::{Exports, Import};
use crate::ingest::owners::{
    AddressMap, BinaryId, CodeRef, Hit, Interval, Kind, SpaceAtTime, SpaceId,
};
use crate::isa::frames::Target;
use crate::model::{Address, LinkAddress, Time};

pub type Functions = SmallVec<[Hit; 1]>;

/// Where to look for the definition of an imported symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Search {
    /// Only in the files that have a sample or a caller, and so are open already.
    SampledFiles,
    /// In the other files of the process too, if no sampled file defines it.
    AllFiles,
}

/// A mapped file, and an address in it.
type MappedFile = (BinaryId, Address);

pub struct Targets {
    sampled_files: FxHashSet<BinaryId>,
    exports: FxHashMap<BinaryId, Exports>,
    mapped_files: FxHashMap<(SpaceId, Time), Arc<[MappedFile]>>,
    /// By the file that has the GOT slot, and by the slot's address in a process.
    imports: FxHashMap<(BinaryId, SpaceId, Address, Search), Option<Functions>>,
}

impl Targets {
    pub fn new(sampled_files: FxHashSet<BinaryId>) -> Self {
        Self {
            sampled_files,
            exports: Default::default(),
            mapped_files: Default::default(),
            imports: Default::default(),
        }
    }

    /// Where `target`, which is in the code of `from`, may lead. It is `None` if that is not known.
    pub fn resolve(
        &mut self,
        from: Hit,
        target: Target,
        search: Search,
        space_at_time: SpaceAtTime,
        map: &AddressMap,
    ) -> Option<Functions> {
        let slot = match target {
            Target::Code(address) => {
                return Some([lasting_owner(address, from, space_at_time, map)?].into());
            }
            Target::Slot(slot) => slot,
        };
        let key = (binary_of(from.code)?, space_at_time.space, slot, search);
        if !self.imports.contains_key(&key) {
            let functions = self.import(from, slot, search, space_at_time, map);
            self.imports.insert(key, functions);
        }
        self.imports[&key].clone()
    }

    fn import(
        &mut self,
        from: Hit,
        slot: Address,
        search: Search,
        space_at_time: SpaceAtTime,
        map: &AddressMap,
    ) -> Option<Functions> {
        let (elf, extent) = map.extent(from.code)?;
        let bias = from.start.0.wrapping_sub(extent.start.0);
        let addresses = match elf.import(LinkAddress(slot.0.wrapping_sub(bias)))? {
            Import::Local(functions) if functions.is_empty() => return None,
            Import::Local(functions) => loaded_at(&functions, bias).collect(),
            Import::Symbol(name) => {
                let files = self.mapped_files(space_at_time, map);
                let (sampled, others): (Vec<_>, Vec<_>) =
                    files.iter().partition(|(binary, _)| self.sampled_files.contains(binary));
                let mut addresses = self.definitions(&name, &sampled, space_at_time, map);
                if addresses.is_empty() && search == Search::AllFiles {
                    addresses = self.definitions(&name, &others, space_at_time, map);
                }
                addresses
            }
        };
        addresses
            .into_iter()
            .map(|address| lasting_owner(address, from, space_at_time, map))
            .collect()
    }

    /// The dynamic loader takes the first definition in an order that a recording does not show, so
    /// all definitions count.
    fn definitions(
        &mut self,
        name: &[u8],
        files: &[MappedFile],
        space_at_time: SpaceAtTime,
        map: &AddressMap,
    ) -> Vec<Address> {
        let mut addresses = Vec::new();
        for &(binary, address) in files {
            let Some((elf, link)) = map.file_at(space_at_time, address) else { continue };
            let exports = self.exports.entry(binary).or_insert_with(|| elf.exports());
            let functions = elf.definitions(exports, name);
            addresses.extend(loaded_at(&functions, address.0.wrapping_sub(link.0)));
        }
        addresses
    }

    fn mapped_files(&mut self, space_at_time: SpaceAtTime, map: &AddressMap) -> Arc<[MappedFile]> {
        let files = self
            .mapped_files
            .entry((space_at_time.space, space_at_time.time))
            .or_insert_with(|| {
                let image = map.images.at(space_at_time);
                let mut files = Vec::new();
                for (image, _) in map.images.lineage(image, space_at_time.time) {
                    for mapping in map.images.all[image].mappings.all() {
                        let binary = mapping.owner.binary;
                        let is_current = || {
                            let current = map.images.mapping_at(space_at_time, mapping.start);
                            current.is_some_and(|current| current.owner.binary == binary)
                        };
                        if map.binaries.all[binary].kind == Kind::File && is_current() {
                            files.push((binary, mapping.start));
                        }
                    }
                }
                files.sort_unstable();
                files.dedup_by_key(|&mut (binary, _)| binary);
                files.into()
            });
        files.clone()
    }
}

pub fn binary_of(code: CodeRef) -> Option<BinaryId> {
    match code {
        CodeRef::Native { binary, .. } | CodeRef::Unnamed { binary, .. } => Some(binary),
        _ => None,
    }
}

fn loaded_at(functions: &[LinkAddress], bias: u64) -> impl Iterator<Item = Address> {
    functions.iter().map(move |function| Address(function.0.wrapping_add(bias)))
}

/// The function at `address`, if no other takes its place for as long as `from` is there. An answer
/// serves all samples, and a JIT may reuse the address between two of them.
fn lasting_owner(
    address: Address,
    from: Hit,
    space_at_time: SpaceAtTime,
    map: &AddressMap,
) -> Option<Hit> {
    /// JITs map their memory again and again, and each time counts as a change.
    const MAX_CHANGES: usize = 32;
    let mut interval = Interval::ALWAYS;
    let owner = map.find(space_at_time, address, &mut interval);
    match owner.code {
        CodeRef::Unknown(_) => return None,
        code if binary_of(code).is_some() && !map.is_compilation(code) => return Some(owner),
        _ => {}
    }
    for _ in 0..MAX_CHANGES {
        let Some(time) = interval.last.0.checked_add(1) else { return Some(owner) };
        let later = SpaceAtTime { time: Time(time), ..space_at_time };
        interval = Interval::ALWAYS;
        if map.find(later, from.start, &mut interval).code != from.code {
            return Some(owner);
        }
        if map.find(later, address, &mut interval).code != owner.code {
            return None;
        }
    }
    None
}

//! Resolves a data address to a variable and a mapping, and a site to an offset in a file.

use super::Recording;
use crate::ingest::owners::{BinaryId, Kind, Mapping, SpaceAtTime, SpaceId};
use crate::model::{Address, FileOffset, LinkAddress, Pid, SiteId, Symbol, Time};
use crate::perf::KERNEL_PATH;
use crate::words::base_name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DataSymbol {
    /// The variable or function.
    pub symbol: Option<String>,
    /// A file's base name, `[heap]`, `[stack]`, `//anon`, `[kernel]` or `[unknown]`.
    pub mapping: String,
}

/// The same as a [`DataSymbol`], with more detail.
pub struct DataAddress {
    /// The variable or function, and the distance from its start.
    pub symbol: Option<(String, u64)>,
    /// The recorded path of the mapping.
    pub path: String,
}

impl Recording {
    pub fn name_data(&self, pid: Pid, time: Time, address: Address) -> DataSymbol {
        let DataAddress { symbol, path } = self.locate_data(pid, time, address);
        let mapping = match path.as_str() {
            KERNEL_PATH => "[kernel]",
            "//anon" => "//anon",
            path => base_name(path),
        };
        DataSymbol { symbol: symbol.map(|(name, _)| name), mapping: mapping.into() }
    }

    pub fn locate_data(&self, pid: Pid, time: Time, address: Address) -> DataAddress {
        let map = &self.map;
        // A sample without a time is resolved against the last mapping.
        let time = if time == Time::UNKNOWN { Time::MAX } else { time };
        let space_at_time = SpaceAtTime { space: SpaceId::of(pid), time };
        if map.is_in_kernel(space_at_time, address) {
            let symbol =
                map.kernel.locate(address).map(|occupant| (occupant.name, occupant.distance));
            return DataAddress { symbol, path: KERNEL_PATH.into() };
        }
        let image = map.images.at(space_at_time);
        let lineage =
            || map.images.lineage(image, time).map(|(id, time)| (&map.images.all[id], time));
        let data = || lineage().flat_map(|(image, time)| image.data.around(address, time).past());
        let candidates = [data().next(), map.images.mapping(image, address, time)];
        // The kernel extends a stack after the access that needs it, so the mapping may come later.
        let mapping = (candidates.into_iter().flatten().max_by_key(|mapping| mapping.time))
            .or_else(|| map.images.all[image].data.around(address, time).next());

        // A file's zeroed variables lie in anonymous memory, which replaces a mapping of the file.
        let is_file = |binary: &BinaryId| map.binaries.all[*binary].kind == Kind::File;
        let covering =
            mapping.into_iter().chain(data().take(2)).map(|mapping| mapping.owner.binary);
        let variable_in = |binary| {
            let is_its = |code: &&Mapping| code.owner.binary == binary && code.time <= time;
            let code =
                lineage().find_map(|(image, _)| image.mappings.all().iter().rfind(is_its))?;
            let elf = map.binaries.elf(binary).ok()?;
            let middle = Address(code.start.0.wrapping_add(code.size / 2));
            let link = elf.link_address(code.file_offset(middle)).map(|link| (link, middle));
            let (link, at) =
                link.or_else(|| Some((elf.link_address(code.owner.offset)?, code.start)))?;
            let occupant =
                elf.locate(LinkAddress(link.0.wrapping_add(address.0.wrapping_sub(at.0))))?;
            Some(((occupant.name, occupant.distance), binary))
        };
        let variable =
            covering.filter(is_file).chain(map.images.all[image].program).find_map(variable_in);
        let (symbol, binary) = variable.unzip();
        let binary = binary.or(mapping.map(|mapping| mapping.owner.binary));
        let path = binary.map_or(Symbol::UNKNOWN, |binary| &map.binaries.all[binary].wanted.path);
        DataAddress { symbol, path: path.into() }
    }

    /// The recorded path of the file that a process had mapped at `site`, and where in it the site
    /// lies. This needs [`crate::ingest::Request::addresses`].
    pub fn mapped(&self, site: SiteId) -> Option<(&str, FileOffset)> {
        let &space_at_time = self.viewpoints.get(site)?;
        let address = self.profile.addresses[site];
        let mapping = self.map.images.mapping_at(space_at_time, address)?;
        let binary = &self.map.binaries.all[mapping.owner.binary];
        matches!(binary.kind, Kind::File | Kind::Injected)
            .then(|| (binary.wanted.path.as_str(), mapping.file_offset(address)))
    }
}

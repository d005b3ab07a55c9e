//! Code that a process has mapped at two addresses.
//!
//! V8 maps its builtins a second time, near its generated code, and announces only one of the two
//! addresses. The samples at both belong to the one function that it has announced.

use super::images::Mapping;
use super::jit::Query;
use super::{AddressMap, CodeRef, Hit, Interval};
use crate::model::Address;

/// Two ranges of addresses that have the same bytes of one file.
#[derive(Clone, Copy)]
pub struct Twin {
    starts: [Address; 2],
    size: u64,
}

impl Twin {
    /// The result is `None` unless `second` maps a part of `first` at another address.
    pub fn of(first: &Mapping, second: &Mapping) -> Option<Self> {
        let distance = second.owner.offset.0.checked_sub(first.owner.offset.0)?;
        let start = Address(first.start.0.checked_add(distance)?);
        let is_twin = first.owner.binary == second.owner.binary
            && distance.checked_add(second.size)? <= first.size
            && start != second.start;
        is_twin.then_some(Self { starts: [start, second.start], size: second.size })
    }

    fn other_address(&self, address: Address) -> Option<Address> {
        let [first, second] = self.starts;
        [(first, second), (second, first)].into_iter().find_map(|(from, to)| {
            let distance =
                address.0.checked_sub(from.0).filter(|&distance| distance < self.size)?;
            Some(Address(to.0.wrapping_add(distance)))
        })
    }
}

impl AddressMap {
    /// The function that a JIT has announced at the twin of the address in `query`, as if it lay at
    /// that address itself. `native` is what the mapped file has there.
    pub(super) fn announced_twin(
        &self,
        native: Hit,
        query: &Query,
        interval: &mut Interval,
    ) -> Option<Hit> {
        let (CodeRef::Native { binary, .. } | CodeRef::Unnamed { binary, .. }) = native.code else {
            return None;
        };
        self.images.all[query.image].twins.iter().find_map(|twin| {
            let address = twin.other_address(query.address)?;
            let mapping = self.images.mapping(query.image, address, query.time)?;
            if mapping.owner.binary != binary {
                return None;
            }
            let has_same_memory =
                |then| self.has_same_memory(query.image, address, Some(mapping), then);
            let at_twin = Query { address, has_same_memory: &has_same_memory, ..*query };
            let hit = self.jits.find(&at_twin, &self.binaries, interval)?;
            let start = Address(hit.start.0.wrapping_sub(address.0).wrapping_add(query.address.0));
            let is_named =
                matches!(hit.code, CodeRef::Jit { .. }) && !self.jits.is_unnamed(hit.code);
            is_named.then_some(Hit { start, ..hit })
        })
    }
}

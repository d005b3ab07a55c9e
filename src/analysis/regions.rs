//! Hot regions, as in JMH's perfasm: ranges of code whose samples lie close together.

use crate::model::{FunctionId, Offset};
use crate::query::Weight;
use crate::store::SharedSort;

/// Samples that are more than this many bytes apart belong to different regions. This is twice
/// perfasm's margin, which splits an unrolled vector loop when there are only a few thousand
/// samples.
const MERGE_MARGIN: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub function: FunctionId,
    /// The offsets of the first, the last and the heaviest sampled instruction.
    pub first: Offset,
    pub last: Offset,
    pub peak: Offset,
    pub weight: Weight,
}

/// Groups `sites` into regions, the hottest first. `sites` must be sorted by function and offset.
pub fn hot_regions(sites: &[(FunctionId, Offset, Weight)]) -> Vec<Region> {
    let groups = sites.chunk_by(|a, b| a.0 == b.0 && b.1.0 - a.1.0 <= MERGE_MARGIN);
    let mut regions: Vec<_> = groups
        .map(|sites| {
            let (function, first, _) = sites[0];
            Region {
                function,
                first,
                last: sites[sites.len() - 1].1,
                peak: sites.iter().rev().max_by_key(|site| site.2).map_or(first, |site| site.1),
                weight: sites.iter().map(|site| site.2).sum(),
            }
        })
        .collect();
    regions.shared_sort_by_key(|region| std::cmp::Reverse(region.weight));
    regions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_ends_at_a_gap_or_with_its_function() {
        let sites = [(0, 0, 1), (0, 64, 5), (0, 129, 9), (1, 130, 2)]
            .map(|(function, at, period)| (FunctionId(function), Offset(at), Weight::one(period)));
        let regions = hot_regions(&sites);
        let found: Vec<_> = regions
            .iter()
            .map(|r| (r.function.0, r.first.0, r.last.0, r.peak.0, r.weight.period))
            .collect();
        assert_eq!(found, [(0, 129, 129, 129, 9), (0, 0, 64, 64, 6), (1, 130, 130, 130, 2)]);
    }
}

//! Finds the ancestors from which a forked process has inherited an address, without asking each
//! one in a long line of forks. Mappings and generated code both use it. An image is the memory of
//! one process, from a fork or an exec until the next exec.
//!
//! This is a heavy-path decomposition. The tree of forks is cut into lines, each of which continues
//! with the child that has the most descendants. Few lines lie between any image and the root, and
//! a long line has one index of all that its images hand down.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::history::{Claim, History};
use super::images::{Fork, ImageId, ProcessImage};
use crate::model::{Address, Time};
use crate::store::Table;

/// The images of a shorter line are asked one by one.
const MIN_INDEXED_LINE: usize = 16;

/// A line of images, each forked from the one before it.
struct Line {
    first: ImageId,
    /// Each range of addresses, with the fork at which it was handed down. The time of a claim is
    /// the position of that fork in the line.
    handed_down: History<Fork>,
}

/// Has the line and the position of each image in a long line, except for the first image.
#[derive(Default)]
pub struct Inheritance(FxHashMap<ImageId, (Arc<Line>, Time)>);

impl Inheritance {
    /// `handed_down` gives the addresses that the parent of a fork had itself claimed by then.
    pub fn new<Ranges: Iterator<Item = Range<u64>>>(
        images: &Table<ImageId, ProcessImage>,
        handed_down: impl Fn(Fork) -> Ranges,
    ) -> Self {
        let mut descendants = Table::<ImageId, _>::filled(0, images.len());
        let mut next = Table::<ImageId, Option<ImageId>>::filled(None, images.len());
        // A child always has a higher id than its parent.
        for (child, image) in images.iter().rev() {
            let Some(Fork { parent, .. }) = image.fork else { continue };
            descendants[parent] += descendants[child] + 1;
            if next[parent].is_none_or(|other| descendants[other] <= descendants[child]) {
                next[parent] = Some(child);
            }
        }
        let is_first =
            |&id: &ImageId| images[id].fork.is_none_or(|fork| next[fork.parent] != Some(id));
        let mut lines = FxHashMap::default();
        for first in images.ids().filter(is_first) {
            let children = Vec::from_iter(std::iter::successors(next[first], |&id| next[id]));
            if children.len() < MIN_INDEXED_LINE {
                continue;
            }
            let positions = || children.iter().copied().zip((0..).map(Time));
            let mut claims = Vec::new();
            for (child, time) in positions() {
                let owner = images[child].fork.expect("a child was forked");
                claims.extend(handed_down(owner).map(|Range { start, end }| Claim {
                    start: Address(start),
                    size: end - start,
                    time,
                    owner,
                }));
            }
            let line = Arc::new(Line { first, handed_down: History::new(claims) });
            lines.extend(positions().map(|(child, position)| (child, (line.clone(), position))));
        }
        Self(lines)
    }

    /// The forks through which `image` may have inherited `address`, the latest first.
    pub fn forks<'a>(
        &'a self,
        images: &'a Table<ImageId, ProcessImage>,
        image: ImageId,
        address: Address,
    ) -> impl Iterator<Item = Fork> + 'a {
        // A step leads to the start of a long line, or else to the parent.
        let step = move |image: ImageId| {
            let fork = images[image].fork?;
            Some((fork, self.0.get(&image)))
        };
        let steps = std::iter::successors(step(image), move |&(fork, line)| {
            step(line.map_or(fork.parent, |(line, _)| line.first))
        });
        let mut last = None;
        let forks = steps.flat_map(move |(fork, line)| {
            let claims =
                line.map(|(line, position)| line.handed_down.around(address, *position).past());
            let indexed = claims.into_iter().flatten().map(|claim| claim.owner);
            line.is_none().then_some(fork).into_iter().chain(indexed)
        });
        // One ancestor can have several claims of the address.
        forks.filter(move |&fork| last.replace(fork) != Some(fork))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_ancestor_that_has_the_address_in_order() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut images = Table::<ImageId, ProcessImage>::default();
        let mut ranges = Table::<ImageId, [Range<u64>; 2]>::default();
        for id in 0..300u32 {
            // Most images continue a line, so that some lines are long.
            let distance = if random.u8(..20) == 0 { random.u32(1..40) } else { 1 };
            let parent = id.checked_sub(distance).map(ImageId);
            let fork = parent.map(|parent| Fork { parent, time: Time(id.into()) });
            images.push(ProcessImage { fork, ..ProcessImage::default() });
            ranges.push([0, 1].map(|_| random.u64(..30)).map(|start| start..start + 4));
        }
        let inheritance = Inheritance::new(&images, |fork| ranges[fork.parent].clone().into_iter());
        assert!(!inheritance.0.is_empty());
        for (image, address) in images.ids().flat_map(|id| (0..35).map(move |at| (id, at))) {
            let has_it = |fork: &Fork| ranges[fork.parent].iter().any(|it| it.contains(&address));
            let all = std::iter::successors(images[image].fork, |fork| images[fork.parent].fork);
            let found = inheritance.forks(&images, image, Address(address));
            assert!(found.filter(has_it).eq(all.filter(has_it)));
        }
    }
}

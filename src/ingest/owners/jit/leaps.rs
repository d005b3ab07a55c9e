//! Finds the ancestors that may have code at an address, without asking each of a long line of forks.

use std::ops::Range;

use super::layers::Layers;
use crate::ingest::owners::images::{Ancestry, ImageId, Images};
use crate::model::{Address, Time};
use crate::store::Table;

/// An image and some of its nearest ancestors. Their numbers are those of a skew-binary list, so
/// that any stretch of a line is a few leaps.
#[derive(Clone)]
struct Leap {
    images: u32,
    /// All their code lies in here.
    span: Range<u64>,
    /// The first ancestor after them, and the time of its fork.
    beyond: Option<(ImageId, Time)>,
}

#[derive(Default)]
pub struct Leaps(Table<ImageId, Leap>);

impl Leaps {
    pub fn new(images: &Images, ancestry: &Ancestry, layers: &Layers) -> Self {
        let join = |a: Range<u64>, b: &Range<u64>| match (a.is_empty(), b.is_empty()) {
            (true, _) => b.clone(),
            (_, true) => a,
            _ => a.start.min(b.start)..a.end.max(b.end),
        };
        let mut all = Table::<ImageId, Leap>::default();
        for image in images.all.ids() {
            let own = layers.get(&image).into_iter().flatten();
            let span = own.fold(0..0, |span, layer| join(span, &layer.loads.span()));
            let beyond = ancestry.parent(image);
            let first = beyond.map(|(parent, _)| &all[parent]);
            let pair = first.and_then(|first| Some((first, &all[first.beyond?.0])));
            let leap = match pair.filter(|(first, second)| first.images == second.images) {
                Some((first, second)) => Leap {
                    images: 2 * first.images + 1,
                    span: join(join(span, &first.span), &second.span),
                    beyond: second.beyond,
                },
                None => Leap { images: 1, span, beyond },
            };
            all.push(leap);
        }
        Self(all)
    }

    /// As [`Ancestry::lineage`], without most of the images that never had code at `address`.
    pub fn lineage(
        &self,
        ancestry: &Ancestry,
        start: (ImageId, Time),
        address: Address,
    ) -> impl Iterator<Item = (ImageId, Time)> {
        let land = move |mut next: Option<(ImageId, Time)>| {
            while let Some(leap) = self.0.get(next?.0).filter(|it| !it.span.contains(&address.0)) {
                next = leap.beyond;
            }
            next
        };
        std::iter::successors(land(Some(start)), move |&(image, _)| land(ancestry.parent(image)))
    }
}

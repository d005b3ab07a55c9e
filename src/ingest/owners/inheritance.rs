//! The mappings that a process has from its ancestors, found in few steps however many those are.
//!
//! The tree of forks is cut into lines, each of which goes on with the child that has the most heirs.
//! Few lines lie between any image and the root, and one history has all that a long line hands down.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::history::{History, Interval};
use super::images::{Image, ImageId, Mapped, Mapping};
use crate::model::Address;
use crate::store::Table;

/// The images of a shorter line are asked one by one.
const LONG_LINE: usize = 16;

/// For each image of a long line but its first: that first one, and what is handed down the line.
#[derive(Default)]
pub struct Inheritance(FxHashMap<ImageId, (ImageId, Arc<History<Mapped>>)>);

impl Inheritance {
    pub fn new(images: &Table<ImageId, Image>) -> Self {
        let mut heirs = Table::<ImageId, _>::filled(0, images.len());
        let mut next = Table::<ImageId, Option<ImageId>>::filled(None, images.len());
        for (id, parent) in
            images.iter().rev().filter_map(|(id, image)| Some((id, image.parent?.0)))
        {
            heirs[parent] += heirs[id] + 1;
            next[parent] = next[parent].filter(|&other| heirs[other] > heirs[id]).or(Some(id));
        }
        let is_first =
            |&id: &ImageId| images[id].parent.is_none_or(|(parent, _)| next[parent] != Some(id));
        let mut lines = FxHashMap::default();
        for first in images.ids().filter(is_first) {
            let line = Vec::from_iter(std::iter::successors(next[first], |&id| next[id]));
            if line.len() >= LONG_LINE {
                let handed_down =
                    line.iter().filter_map(|&id| images[id].parent).flat_map(|(parent, forked)| {
                        images[parent]
                            .mappings
                            .all()
                            .iter()
                            .filter(move |mapping| mapping.time <= forked)
                    });
                let history = Arc::new(History::new(handed_down.copied().collect()));
                lines.extend(line.into_iter().map(|id| (id, (first, history.clone()))));
            }
        }
        Self(lines)
    }

    pub fn mapping<'a>(
        &'a self,
        images: &'a Table<ImageId, Image>,
        mut image: ImageId,
        address: Address,
    ) -> Option<&'a Mapping> {
        loop {
            let (parent, forked) = images[image].parent?;
            let line = self.0.get(&image).map(|(first, history)| (*first, &**history));
            let (ancestor, history) = line.unwrap_or((parent, &images[parent].mappings));
            match history.at(address, forked, &mut { Interval::ALWAYS }) {
                None => image = ancestor,
                mapping => return mapping,
            }
        }
    }
}

//! Where the code of a source line, a file or an inlined function lies.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Key, Label, LabelId, LabelKind, Part, View, Weight};
use crate::model::{FunctionId, Offset, SiteId};

/// One function's part of it or, of an inlined function, one of the calls that were inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub function: FunctionId,
    /// The line that has the inlined call, among the labels of [`LabelKind::Line`].
    pub call: Option<LabelId>,
    /// With what is inlined there in turn.
    pub weight: Weight,
    /// The offsets of the first, the last and the heaviest site.
    pub first: Offset,
    pub last: Offset,
    pub peak: Offset,
}

impl View {
    /// The places of the group `key` of `parts`, the heaviest first. One that has only calls is
    /// among them if none has samples.
    pub fn places(&self, parts: &[Part], key: Key) -> Vec<Place> {
        let profile = self.profile();
        let wanted = self.labels_of(parts).into_iter().zip([key.source, key.function]);
        let wanted: Vec<_> = wanted.filter_map(|(labels, id)| labels.zip(id)).collect();
        let depth_at = |site: SiteId| {
            let symbol = profile.symbol_of(site);
            let is_its_code = key.symbol.is_none_or(|own| own == symbol)
                && key.object.is_none_or(|own| own == profile.symbols[symbol].object);
            let mut depths =
                wanted.iter().map(|(all, id)| all.at(site).iter().position(|l| l == id));
            depths.try_fold(0, |_, depth| depth).filter(|_| is_its_code)
        };
        let calls = parts.contains(&Part::Inlined).then(|| self.labels(LabelKind::Line));
        let mut places = FxHashMap::<_, (Place, Weight)>::default();
        for (id, site) in profile.sites.iter() {
            let Some(depth) = depth_at(id) else { continue };
            let (function, at, weight) = (site.function, site.offset, self.site_weights()[id]);
            let call = calls.and_then(|lines| lines.at(id).get(depth + 1).copied());
            let empty =
                Place { function, call, weight: Weight::default(), first: at, last: at, peak: at };
            let (place, peak) = places.entry((function, call)).or_insert((empty, weight));
            (place.first, place.last) = (place.first.min(at), place.last.max(at));
            place.weight += weight;
            if (weight, Reverse(at)) > (*peak, Reverse(place.peak)) {
                (*peak, place.peak) = (weight, at);
            }
        }
        let mut places: Vec<_> = places.into_values().map(|(place, _)| place).collect();
        places.sort_unstable_by_key(|it| (Reverse(it.weight), it.function, it.first));
        let sampled = places.partition_point(|place| !place.weight.is_zero());
        places.truncate(if sampled > 0 { sampled } else { usize::MAX });
        places
    }

    /// The inlined function that `is_wanted` accepts by its name and that has the most samples, and its places.
    pub fn find_inlined(&self, is_wanted: impl Fn(&str) -> bool) -> Option<(&str, Vec<Place>)> {
        let labels = self.labels(LabelKind::Inlined);
        let mut weights = FxHashMap::<LabelId, Weight>::default();
        for (site, weight) in self.site_weights().sampled() {
            let (_, inlined) = labels.at(site).split_last()?;
            inlined.iter().for_each(|&id| *weights.entry(id).or_default() += weight);
        }
        let wanted = weights.into_iter().filter(|&(id, _)| is_wanted(labels.text(id)));
        let (id, _) = wanted.max_by_key(|&(id, weight)| (weight, Reverse(id)))?;
        let &Label::Function(object, _) = labels.get(id) else { return None };
        let key = Key { function: Some(id), object: Some(object), ..Key::default() };
        Some((labels.text(id), self.places(&[Part::Inlined], key)))
    }
}

//! Finds where the code of a source line, a file or an inlined function lies.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Key, Label, LabelId, LabelKind, SortKey, View, Weight};
use crate::model::{FunctionId, Offset, SiteId};
use crate::store::SharedSort;

/// The code that a line or a file has in one function. An inlined function has a place for each
/// inlined call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub function: FunctionId,
    /// The line that has the inlined call, among the labels of [`LabelKind::Line`].
    pub call: Option<LabelId>,
    /// The weight includes the code that is inlined here in turn.
    pub weight: Weight,
    /// The offsets of the first, the last and the heaviest site.
    pub first: Offset,
    pub last: Offset,
    pub peak: Offset,
}

impl View {
    /// Returns the places of the group `key`, the heaviest first. Places without self time are left
    /// out, unless no place has any.
    pub fn places(&self, parts: &[SortKey], key: Key) -> Vec<Place> {
        let profile = self.profile();
        let wanted = self.labels_of(parts).into_iter().zip([key.source, key.function]);
        let wanted: Vec<_> = wanted.filter_map(|(labels, id)| labels.zip(id)).collect();
        let depth_at = |site: SiteId| {
            let symbol = profile.symbol_of(site);
            let is_its_code = key.symbol.is_none_or(|own| own == symbol)
                && key.object.is_none_or(|own| own == profile.symbols[symbol].object);
            let mut depths =
                wanted.iter().map(|(all, id)| all.at(site).iter().position(|l| l == id));
            if is_its_code { depths.try_fold(0, |_, depth| depth) } else { None }
        };
        let calls = parts.contains(&SortKey::Inlined).then(|| self.labels(LabelKind::Line));
        let mut places = FxHashMap::<_, (Place, Weight)>::default();
        for (id, site) in profile.sites.iter() {
            let Some(depth) = depth_at(id) else { continue };
            let function = site.function;
            let at = site.offset;
            let weight = self.site_weights()[id];
            let call = calls.and_then(|lines| lines.at(id).get(depth + 1).copied());
            let empty =
                Place { function, call, weight: Weight::default(), first: at, last: at, peak: at };
            let (place, peak) = places.entry((function, call)).or_insert((empty, weight));
            place.first = place.first.min(at);
            place.last = place.last.max(at);
            place.weight += weight;
            if (weight, Reverse(at)) > (*peak, Reverse(place.peak)) {
                *peak = weight;
                place.peak = at;
            }
        }
        let mut places: Vec<_> = places.into_values().map(|(place, _)| place).collect();
        places.shared_sort_by_key(|it| (Reverse(it.weight), it.function, it.first));
        let sampled = places.partition_point(|place| !place.weight.is_zero());
        if sampled > 0 {
            places.truncate(sampled);
        }
        places
    }

    /// Finds the hottest inlined function whose name `is_wanted`, and returns its name and its
    /// places.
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
        Some((labels.text(id), self.places(&[SortKey::Inlined], key)))
    }
}

//! The hottest stretches of code in the whole profile, as rows of a table.

use std::sync::Arc;

use super::{Heat, Line, Role, bar, count};
use crate::analysis::{self, Region};
use crate::query::View;
use crate::query::Weight;

pub struct Regions {
    pub view: Arc<View>,
    /// The hottest first.
    pub all: Vec<Region>,
    pub whole: Weight,
}

impl Regions {
    pub fn new(view: Arc<View>, relative: bool) -> Self {
        // The unresolved samples of an object are at one place, and so make one region.
        let sites = view.sites_in_order();
        Self { all: analysis::hot_regions(&sites), whole: view.whole(relative), view }
    }

    /// How many regions reach `threshold` percent.
    pub fn count_above(&self, threshold: f64) -> usize {
        self.all.partition_point(|region| region.weight.percent_of(self.whole) >= threshold)
    }

    /// `12-ca`, or nothing for samples that are in no known function.
    pub fn offsets(&self, region: &Region) -> Option<String> {
        let has_code = self.view.profile().functions[region.function].size > 0;
        has_code.then(|| format!("{:x}-{:x}", region.first.0, region.last.0))
    }

    pub fn titles(&self) -> Line {
        Line::of(Role::Faint, "   Self         Samples      Offsets  Object      Symbol")
    }

    pub fn line(&self, region: &Region) -> Line {
        let profile = self.view.profile();
        let symbol = profile.functions[region.function].symbol;
        let object = profile.object_of(symbol);
        let share = region.weight.percent_of(self.whole);
        let role = Role::Heat(Heat::of(share));
        let mut line = Line::default();
        line.right(role, format!("{share:.2}%"), 7).space(1);
        line.push(role, bar(region.weight.percent_of(self.all[0].weight) / 100.0, 6));
        line.right(Role::Plain, count(region.weight.samples), 9);
        line.right(Role::Label, self.offsets(region).unwrap_or_default(), 13).space(2);
        line.left(Role::Object(object.kind), &object.name, 10).space(2);
        line.push_name(Role::Plain, profile.symbols[symbol].label());
        line
    }
}

//! The hottest stretches of code in the whole profile, as rows of a table.

use std::sync::Arc;

use super::{Cell, Column, Columns, Line, Role};
use crate::analysis::{self, Region};
use crate::query::View;
use crate::query::Weight;

pub struct Regions {
    pub view: Arc<View>,
    /// The regions, the hottest first.
    pub all: Vec<Region>,
    pub whole: Weight,
    columns: Columns<Kind>,
}

enum Kind {
    Own,
    Bar,
    Samples,
    Offsets,
    Object,
    Name,
}

impl Regions {
    pub fn new(view: Arc<View>, relative: bool) -> Self {
        // The unresolved samples of an object share one site, and so make one region.
        let sites = view.sites_in_order();
        let columns = Columns(vec![
            Column::right(Kind::Own, "Self", 7),
            Column::bar(Kind::Bar, 6).priority(2),
            Column::right(Kind::Samples, "Samples", 9).priority(1),
            Column::right(Kind::Offsets, "Offsets", 13),
            Column::left(Kind::Object, "Object", 10).priority(3),
            Column::last(Kind::Name, "Symbol", 28),
        ]);
        Self { all: analysis::hot_regions(&sites), whole: view.whole(relative), columns, view }
    }

    /// How many regions reach `threshold` percent.
    pub fn count_above(&self, threshold: f64) -> usize {
        self.all.partition_point(|region| region.weight.percent_of(self.whole) >= threshold)
    }

    /// `12-ca`, or nothing for samples that are in no known function.
    pub fn offsets(&self, region: &Region) -> Option<String> {
        let has_code = self.view.profile().functions[region.function].is_resolved();
        has_code.then(|| format!("{:x}-{:x}", region.first.0, region.last.0))
    }

    pub fn titles(&self, width: Option<usize>) -> Line {
        self.columns.titles(width)
    }

    /// The characters of the name at the positions `matched` are marked.
    pub fn line(&self, region: &Region, width: Option<usize>, matched: &[usize]) -> Line {
        let profile = self.view.profile();
        let symbol = profile.functions[region.function].symbol;
        let object = profile.object_of(symbol);
        let share = region.weight.percent_of(self.whole);
        self.columns.row(width, |kind, room| match kind {
            Kind::Own => Cell::percent(share),
            Kind::Bar => Cell::bar(share, region.weight.percent_of(self.all[0].weight), room),
            Kind::Samples => Cell::count(region.weight.samples),
            Kind::Offsets => Cell::of(Role::Label, self.offsets(region).unwrap_or_default()),
            Kind::Object => Cell::of(Role::Object(object.kind), &object.name),
            Kind::Name => Cell::Line(Line::of_match(profile.symbols[symbol].label(), matched)),
        })
    }
}

//! Prints the hottest regions of code and then the totals, in the same order as JMH's perfasm.

use std::io;
use std::ops::RangeInclusive;

use super::Printer;
use crate::analysis::{AnalysisOptions, Annotation};
use crate::listing::{Branching, Options, Regions, Report, ReportOptions, percent, plural};
use crate::model::Offset;
use crate::query::{SortKey, Weight};

/// Instructions shown before and after a region.
const CONTEXT: usize = 10;
/// The number of rows in each table. The rest is summed.
const TOP: usize = 20;

impl Printer<'_> {
    /// The code of the first `count` regions, and tables by region, by function and by object.
    pub fn hot_regions(
        &mut self,
        regions: &Regions,
        count: usize,
        analysis: &AnalysisOptions,
        options: &Options,
    ) -> io::Result<()> {
        let view = &regions.view;
        let options = &Options { global: true, ..*options };
        self.filter(view)?;
        for (rank, region) in regions.all[..count].iter().enumerate() {
            let share = percent(region.weight.percent_of(regions.whole));
            let samples = plural(region.weight.samples, "sample");
            let total = format!("{share} of {}, {samples}", view.event_name());
            let offsets = regions.offsets(region).map(|it| format!("offsets {it}, "));
            self.plain(format!("── Region {}: {}{total}", rank + 1, offsets.unwrap_or_default()))?;
            let annotation = Annotation::of_function(view, region.function, analysis);
            self.surroundings(&annotation, options, region.first..=region.last)?;
            self.plain("")?;
        }

        self.plain("── Hottest regions")?;
        self.line(&regions.titles(None))?;
        regions
            .all
            .iter()
            .take(TOP)
            .try_for_each(|region| self.line(&regions.line(region, None, &[])))?;
        self.rest(regions.all.iter().map(|region| region.weight), regions.whole)?;
        for (title, part) in [("functions", SortKey::Symbol), ("objects", SortKey::Object)] {
            let relative = analysis.relative;
            let options = ReportOptions { parts: vec![part], relative, ..ReportOptions::default() };
            let report = Report::new(view.clone(), options);
            self.plain("")?;
            self.plain(format!("── Hottest {title}"))?;
            self.line(&report.titles())?;
            for entry in report.entries.iter().take(TOP) {
                self.line(&report.line(entry, Branching::Leaf, &[]))?;
            }
            self.rest(report.entries.iter().map(|entry| entry.own), regions.whole)?;
        }
        Ok(())
    }

    /// The function's title, and its code at `offsets` with some context.
    pub fn surroundings(
        &mut self,
        annotation: &Annotation,
        options: &Options,
        offsets: RangeInclusive<Offset>,
    ) -> io::Result<()> {
        self.title(annotation)?;
        let code = &annotation.code;
        let Some((first, last)) = code.at(*offsets.start()).zip(code.at(*offsets.end())) else {
            return self.lines(annotation.explain_absence());
        };
        let end = (last + 1 + CONTEXT).min(code.instructions.len());
        self.excerpt(annotation, options, first.saturating_sub(CONTEXT)..end)
    }

    fn rest(
        &mut self,
        all: impl ExactSizeIterator<Item = Weight>,
        whole: Weight,
    ) -> io::Result<()> {
        match all.len().saturating_sub(TOP) {
            0 => Ok(()),
            others => {
                let share = all.skip(TOP).sum::<Weight>().percent_of(whole);
                self.plain(format!("{share:6.2}% in {}", plural(others as u64, "other")))
            }
        }
    }
}

//! Plain text, without colour or cursor movement, that pastes cleanly into a bug report.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;

use crate::analysis::Annotation;
use crate::listing::{
    self, Branching, Comments, Entry, Folds, Layout, Line, Options, Painter, Report, Role, Viewport,
};
use crate::model::Header;
use crate::query::View;
use crate::query::{Direction, ItemId, Outline, PATH_LIMIT, Weight};
use crate::words::printable;
use crate::work::parallel;

/// Enough for every edge of all but the most tangled functions, and still half a wide terminal for the code.
const STANDARD_LANES: usize = 32;

pub struct Printer<'a> {
    pub out: &'a mut dyn Write,
    pub ascii: bool,
}

impl Printer<'_> {
    pub fn line(&mut self, line: &Line) -> io::Result<()> {
        let text = line.to_string();
        if self.ascii {
            writeln!(self.out, "{}", text.chars().map(listing::ascii).collect::<String>())
        } else {
            writeln!(self.out, "{text}")
        }
    }

    pub fn plain(&mut self, text: impl AsRef<str>) -> io::Result<()> {
        self.line(&Line::of(Role::Plain, text))
    }

    pub fn header(&mut self, header: &Header) -> io::Result<()> {
        header.fields.iter().try_for_each(|(name, value)| self.plain(format!("# {name} : {value}")))
    }

    pub(super) fn filter(&mut self, view: &View) -> io::Result<()> {
        if view.filter.is_empty() {
            return Ok(());
        }
        self.plain(format!("# Filter: {}", listing::describe_filter(view)))
    }

    /// Rows of the report, each followed by its call paths in `paths`' direction. Titles start with
    /// `#`, as perf's do.
    pub fn report<'r>(
        &mut self,
        report: &Report,
        entries: impl Iterator<Item = &'r Entry>,
        paths: Option<Direction>,
        titled: bool,
    ) -> io::Result<()> {
        if titled {
            self.plain(format!("# {}", report.summary()))?;
            self.filter(&report.view)?;
            self.plain("#")?;
            self.plain(report.titles().to_string().replacen(' ', "#", 1))?;
        }
        let (entries, ascii) = (Vec::from_iter(entries), self.ascii);
        let texts = parallel::halves(entries.len(), |range| {
            let mut out = Vec::new();
            Printer { out: &mut out, ascii }.entries(report, &entries[range], paths).map(|()| out)
        });
        texts.into_iter().try_for_each(|text| self.out.write_all(&text?))
    }

    fn entries(
        &mut self,
        report: &Report,
        entries: &[&Entry],
        paths: Option<Direction>,
    ) -> io::Result<()> {
        for entry in entries {
            self.line(&report.line(entry, Branching::Leaf, &[]))?;
            let wanted = report.has_paths() && entry.total.percent_of(report.whole()) >= PATH_LIMIT;
            if let Some((direction, symbol)) = paths.zip(entry.key.symbol).filter(|_| wanted) {
                self.paths(
                    report,
                    Outline::of_symbol(report.view.tree().clone(), direction, symbol),
                )?;
            }
        }
        Ok(())
    }

    fn paths(&mut self, report: &Report, mut outline: Outline) -> io::Result<()> {
        let mut work: Vec<ItemId> = outline.open(Outline::ROOT).rev().collect();
        while let Some(item) = work.pop() {
            if outline.item(item).total.percent_of(report.whole()) >= PATH_LIMIT {
                self.line(&report.call(&outline, item, Branching::Leaf))?;
                work.extend(outline.open(item).rev());
            }
        }
        Ok(())
    }

    /// A line for each call path, as flame graph tools read it: frames from the outermost, and a count.
    pub fn folded(&mut self, view: &View, periods: bool) -> io::Result<()> {
        let mut stacks = BTreeMap::<String, Weight>::new();
        for (path, weight) in view.filtered_tree().paths() {
            let names =
                path.iter().map(|frame| printable(frame.name(view.profile())).replace(';', ":"));
            *stacks.entry(names.collect::<Vec<_>>().join(";")).or_default() += weight;
        }
        stacks.iter().try_for_each(|(stack, weight)| {
            writeln!(self.out, "{stack} {}", if periods { weight.period } else { weight.samples })
        })
    }

    pub fn annotation(&mut self, annotation: &Annotation, options: &Options) -> io::Result<()> {
        self.title(annotation)?;
        self.filter(&annotation.view)?;
        if annotation.code.instructions.is_empty() {
            return annotation.explain_absence().iter().try_for_each(|line| self.line(line));
        }
        self.excerpt(annotation, options, 0..annotation.code.instructions.len())
    }

    pub fn title(&mut self, annotation: &Annotation) -> io::Result<()> {
        let routine = &annotation.code.routine;
        self.plain(format!(
            "{}  {} at {} · {}",
            routine.name,
            routine.object.name,
            routine.address,
            annotation.facts().join(" · ")
        ))
    }

    /// The instructions in `range` under their column titles, with all their edges and comments.
    pub fn excerpt(
        &mut self,
        annotation: &Annotation,
        options: &Options,
        range: Range<usize>,
    ) -> io::Result<()> {
        let comments =
            if options.comments == Comments::Hidden { Comments::Hidden } else { Comments::All };
        let options = &Options { comments, ..*options };
        let layout = Layout::new(annotation, options, range, &Folds::default(), STANDARD_LANES);
        let painter = Painter::new(annotation, &layout, options, Viewport::default());
        self.line(&painter.titles())?;
        (0..layout.rows.len()).try_for_each(|row| self.line(&painter.line(row)))
    }
}

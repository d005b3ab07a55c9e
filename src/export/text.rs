//! Plain text, without colour or cursor movement, that pastes cleanly into a bug report.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;

use crate::analysis::Annotation;
use crate::listing::{
    self, Branching, CallPaths, Entry, Line, Options, PathOptions, Report, Role, fold,
};
use crate::model::Header;
use crate::query::{View, Weight};
use crate::words::printable;
use crate::work::parallel;

const ROWS_PER_CHUNK: usize = 512;

pub struct Printer<'a> {
    pub out: &'a mut dyn Write,
    pub ascii: bool,
}

impl Printer<'_> {
    pub fn line(&mut self, line: &Line) -> io::Result<()> {
        if self.ascii {
            let text = String::from_iter(line.as_str().chars().map(listing::ascii));
            self.out.write_all(text.as_bytes())?;
        } else {
            self.out.write_all(line.as_str().as_bytes())?;
        }
        self.out.write_all(b"\n")
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        lines.into_iter().try_for_each(|line| self.line(&line))
    }

    pub fn plain(&mut self, text: impl AsRef<str>) -> io::Result<()> {
        self.line(&Line::of(Role::Plain, text))
    }

    pub fn header(&mut self, header: &Header) -> io::Result<()> {
        header.fields.iter().try_for_each(|(name, value)| self.plain(format!("# {name} : {value}")))
    }

    pub fn filter(&mut self, view: &View) -> io::Result<()> {
        if let Some(rule) = view.own_code() {
            self.plain(format!("# Own code: {}", rule.summary()))?;
        }
        if view.filter.is_empty() {
            return Ok(());
        }
        self.plain(format!("# Filter: {}", listing::describe_filter(view)))
    }

    /// The lines above the column titles. They start with `#`, as in perf.
    pub fn heading(&mut self, report: &Report) -> io::Result<()> {
        self.plain(format!("# {}", report.summary()))?;
        self.filter(&report.view)?;
        self.plain("#")
    }

    /// Rows of the report, each followed by its call paths if those are wanted.
    pub fn report<'r>(
        &mut self,
        report: &Report,
        entries: impl Iterator<Item = &'r Entry>,
        paths: Option<PathOptions>,
        titled: bool,
    ) -> io::Result<()> {
        if titled {
            self.heading(report)?;
            self.plain(report.titles().to_string().replacen(' ', "#", 1))?;
        }
        let entries = Vec::from_iter(entries);
        let ascii = self.ascii;
        let paths = paths.and_then(|options| CallPaths::new(report, options));
        let text = |entries: &[&Entry]| {
            let mut out = Vec::new();
            let mut printer = Printer { out: &mut out, ascii };
            for entry in entries {
                printer.line(&report.line(entry, Branching::Leaf, &[]))?;
                printer.lines(paths.iter().flat_map(|paths| paths.under(entry)))?;
            }
            io::Result::Ok(out)
        };
        parallel::try_in_order(entries.chunks(ROWS_PER_CHUNK), text, |text| {
            self.out.write_all(&text?)
        })
    }

    /// Prints folded stacks for flame graph tools: the frames from the outermost, and then a count.
    /// Paths below `limit` percent are left out.
    pub fn folded(&mut self, view: &View, periods: bool, limit: f64) -> io::Result<()> {
        let mut stacks = BTreeMap::<String, Weight>::new();
        for (path, weight) in view.filtered_tree().paths() {
            let names = path.iter().map(|frame| printable(frame.name(view.profile())));
            *stacks.entry(fold(&Vec::from_iter(names))).or_default() += weight;
        }
        stacks.retain(|_, weight| weight.percent_of(view.whole(false)) >= limit);
        stacks.iter().try_for_each(|(stack, weight)| {
            writeln!(self.out, "{stack} {}", if periods { weight.period } else { weight.samples })
        })
    }

    pub fn annotation(&mut self, annotation: &Annotation, options: &Options) -> io::Result<()> {
        self.title(annotation)?;
        self.filter(&annotation.view)?;
        if annotation.code.instructions.is_empty() {
            return self.lines(annotation.explain_absence());
        }
        if options.locations {
            self.lines(annotation.hottest_lines(options))?;
        }
        self.excerpt(annotation, options, 0..annotation.code.instructions.len())?;
        let data = annotation.touched_data(None);
        self.lines(data.first().map(|_| Line::default()).into_iter().chain(data))
    }

    pub fn title(&mut self, annotation: &Annotation) -> io::Result<()> {
        self.line(&annotation.title())
    }

    pub fn excerpt(
        &mut self,
        annotation: &Annotation,
        options: &Options,
        range: Range<usize>,
    ) -> io::Result<()> {
        annotation.excerpt(options, range, |line| self.line(&line))
    }
}

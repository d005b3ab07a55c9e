//! The flags of `jittui report`, and the list that they ask for.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::call_graph::CallGraph;
use crate::commands::arguments::Common;
use crate::commands::html;
use crate::commands::session::{Medium, Session};
use crate::listing::{Field, Order, PathOptions, ReportOptions};
use crate::query::{Direction, Part};

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "report")]
pub struct Args {
    /// A recording, an archive, an ELF file or a jitdump; - reads a pipe [default: perf.data]
    pub file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE")]
    pub(super) input: Option<PathBuf>,
    /// What a row stands for
    #[arg(
        short,
        long,
        value_enum,
        value_name = "KEYS",
        value_delimiter = ',',
        ignore_case = true,
        help_heading = "List"
    )]
    pub(super) sort: Vec<Column>,
    /// Sort by total time, callees included
    #[arg(long, overrides_with = "no_children", help_heading = "List")]
    pub(super) children: bool,
    /// Show self time only
    #[arg(long, alias = "no-child", help_heading = "List")]
    no_children: bool,
    /// Print call paths under each row, as perf's words say: callee, caller, fractal, folded, none, …
    #[arg(short = 'g', long, value_name = "WORDS", num_args = 0..=1, default_missing_value = "graph", value_parser = CallGraph::parse, help_heading = "List")]
    pub(super) call_graph: Option<CallGraph>,
    /// The same as -g caller
    #[arg(short = 'G', long, help_heading = "List")]
    inverted: bool,
    /// Keep only the N innermost frames of each call chain
    #[arg(long, value_name = "N", help_heading = "List")]
    pub(super) max_stack: Option<usize>,
    /// Make inlined functions frames of the call paths
    #[arg(long, overrides_with = "no_inline", help_heading = "List")]
    pub(super) inline: bool,
    #[arg(long, hide = true)]
    no_inline: bool,
    /// Accepted for perf's sake; the header is always whole
    #[arg(short = 'I', long, hide = true)]
    show_info: bool,
    /// Print these of perf's columns: the sort keys, overhead, overhead_children, latency, sample, period
    #[arg(short = 'F', long, value_enum, value_name = "KEYS", value_delimiter = ',', ignore_case = true, hide_possible_values = true, conflicts_with_all = ["json", "tui"], help_heading = "List")]
    pub(super) fields: Vec<Column>,
    /// Print perf's columns with TEXT between them
    #[arg(short = 't', long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new(), conflicts_with_all = ["json", "tui"], help_heading = "List")]
    pub(super) field_separator: Option<String>,
    /// Print the rows nested, a level for each sort key [default keys: comm,dso,symbol]
    #[arg(short = 'H', long, conflicts_with_all = ["json", "tui", "fields", "field_separator", "children"], help_heading = "List")]
    pub(super) hierarchy: bool,
    /// Sort by the share of the elapsed time, which needs perf record --switch-events
    #[arg(long, conflicts_with_all = ["json", "hierarchy"], help_heading = "List")]
    latency: bool,
    /// Also print each thread's counts, which needs perf record -s
    #[arg(short = 'T', long, conflicts_with_all = ["json", "tui"], help_heading = "List")]
    pub(super) threads: bool,
    /// Print folded stacks for flame graph tools
    #[arg(long, conflicts_with_all = ["json", "tui"], help_heading = "List")]
    pub(super) folded: bool,
    /// Print the recording's header before the list
    #[arg(long, help_heading = "List")]
    pub(super) header: bool,
    /// Print the recording's header and stop
    #[arg(long, help_heading = "List")]
    pub(super) header_only: bool,
    /// Print what could not be resolved, with the remedies, and stop
    #[arg(long, conflicts_with_all = ["json", "tui"], help_heading = "List")]
    pub(super) diagnostics: bool,
    #[command(flatten)]
    pub html: html::Flag,
    #[command(flatten)]
    pub common: Common,
    /// What to call the recording, in place of its path.
    #[arg(skip)]
    pub title: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Column {
    #[value(alias = "sym")]
    Symbol,
    #[value(alias = "object")]
    Dso,
    Comm,
    Pid,
    #[value(hide = true, alias = "process")]
    Tgid,
    #[value(alias = "thread")]
    Tid,
    Cpu,
    Srcline,
    Srcfile,
    /// The innermost inlined function
    #[value(alias = "inline")]
    Inlined,
    /// A JIT's function, all its tiers together
    Function,
    #[value(hide = true)]
    Overhead,
    #[value(hide = true, name = "overhead_children")]
    OverheadChildren,
    #[value(hide = true)]
    Latency,
    #[value(hide = true)]
    Period,
    #[value(hide = true)]
    Sample,
}

impl Column {
    fn field(self) -> Field {
        Field::Part(match self {
            Self::Symbol => Part::Symbol,
            Self::Dso => Part::Object,
            Self::Comm => Part::Command,
            Self::Pid | Self::Tgid => Part::Process,
            Self::Tid => Part::Thread,
            Self::Cpu => Part::Cpu,
            Self::Srcline => Part::Line,
            Self::Srcfile => Part::File,
            Self::Inlined => Part::Inlined,
            Self::Function => Part::AnyTier,
            Self::Overhead => return Field::Overhead,
            Self::OverheadChildren => return Field::Children,
            Self::Latency => return Field::Latency,
            Self::Period => return Field::Period,
            Self::Sample => return Field::Samples,
        })
    }
}

impl Args {
    /// As if `file` were the only argument.
    pub fn of(file: PathBuf) -> Self {
        Self { file: Some(file), ..Self::default() }
    }

    pub fn names_two_inputs(&self) -> bool {
        self.file.is_some() && self.input.is_some()
    }

    /// As in `perf report NAME`, a word that is no file, and is not written like one, filters the symbols.
    pub fn take_word_for_symbol(&mut self) {
        let is_word = |word: &mut PathBuf| {
            let text = word.to_string_lossy();
            let like_file = text == "-" || text.contains('/') || text.contains(".data");
            self.input.is_some() || !like_file && !word.exists() && Path::new("perf.data").exists()
        };
        if self.common.select.symbol_filter.is_none() {
            let word = self.file.take_if(is_word);
            self.common.select.symbol_filter = word.map(|word| word.to_string_lossy().into());
        }
    }

    pub(super) fn is_text_only(&self) -> bool {
        let is_other_text = self.folded || self.header_only || self.diagnostics;
        is_other_text || self.hierarchy || self.threads || self.has_perfs_columns()
    }

    pub(super) fn has_perfs_columns(&self) -> bool {
        !self.fields.is_empty() || self.field_separator.is_some()
    }

    /// The fields and the sort keys, each once.
    fn named(&self) -> Vec<Field> {
        let mut fields = Vec::new();
        for &column in self.fields.iter().chain(&self.sort) {
            // In perf's own columns, `pid` means what it means there.
            let is_thread = column == Column::Pid && self.has_perfs_columns();
            let field = if is_thread { Field::Part(Part::Thread) } else { column.field() };
            fields.extend(Some(field).filter(|field| !fields.contains(field)));
        }
        fields
    }

    fn parts(&self) -> Vec<Part> {
        let part = |field| if let Field::Part(part) = field { Some(part) } else { None };
        match Vec::from_iter(self.named().into_iter().filter_map(part)) {
            parts if !parts.is_empty() || !self.fields.is_empty() => parts,
            _ if self.hierarchy || self.has_perfs_columns() => {
                vec![Part::Command, Part::Object, Part::Symbol]
            }
            _ => vec![Part::Symbol],
        }
    }

    /// The columns that perf would print for a report with or without totals.
    pub(super) fn perfs_columns(&self, has_totals: bool) -> Vec<Field> {
        if !self.fields.is_empty() {
            return self.named();
        }
        let show = &self.common.show;
        let numbers = [
            (self.wants_latency(), Field::Latency),
            (has_totals, Field::Children),
            (true, Field::Overhead),
            (show.show_nr_samples, Field::Samples),
            (show.show_total_period, Field::Period),
        ];
        let numbers = numbers.into_iter().filter_map(|(shown, field)| shown.then_some(field));
        numbers.chain(self.parts().into_iter().map(Field::Part)).collect()
    }

    pub(super) fn wants_latency(&self) -> bool {
        self.latency || self.named().contains(&Field::Latency)
    }

    pub(super) fn paths(&self) -> Option<PathOptions> {
        let implied = self.inverted.then(CallGraph::default);
        let graph = self.call_graph.as_ref().or(implied.as_ref()).filter(|graph| !graph.is_none)?;
        let direction =
            if self.children || self.inverted { Direction::Callees } else { Direction::Callers };
        Some(graph.options(direction, self.no_children, self.common.select.percent_limit))
    }

    pub(super) fn options(&self, session: &Session) -> ReportOptions {
        let by_total = self.children || self.named().contains(&Field::Children);
        let totals = match session.medium {
            Medium::Json => true,
            _ if self.no_children || self.hierarchy => by_total,
            Medium::Screen => true,
            Medium::Text => by_total || self.paths().is_some() || self.has_perfs_columns(),
        };
        let is_as_perf = totals && self.has_perfs_columns() && self.fields.is_empty();
        ReportOptions {
            parts: self.parts(),
            order: if by_total || is_as_perf { Order::Total } else { Order::Own },
            by_samples: self.sort.contains(&Column::Sample),
            latency: self.wants_latency(),
            totals,
            ..session.settings.report.clone()
        }
    }
}

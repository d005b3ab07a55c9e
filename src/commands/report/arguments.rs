//! The flags of `jittui report`, and the function that turns them into a [`Plan`].

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::call_graph::CallGraph;
use super::{Format, ReportTask};
use crate::commands::arguments::Common;
use crate::commands::plan::{Environment, Output, Plan, Task};
use crate::listing::{Field, Order, PathOptions};
use crate::query::{Direction, SortKey};

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "report")]
pub struct Args {
    /// A recording, an archive, an ELF file or a jitdump; - reads a pipe [default: perf.data]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    #[command(flatten)]
    pub list: ListFlags,
    /// Print call paths under each row. WORDS are perf's: callee, caller, fractal, folded, none, …
    #[arg(short = 'g', long, value_name = "WORDS", num_args = 0..=1, default_missing_value = "graph", value_parser = CallGraph::parse, help_heading = "List")]
    call_graph: Option<CallGraph>,
    /// The same as -g caller
    #[arg(short = 'G', long, help_heading = "List")]
    inverted: bool,
    /// Sort by the share of the elapsed time, which needs perf record --switch-events
    #[arg(long, conflicts_with_all = ["json", "hierarchy"], help_heading = "List")]
    latency: bool,
    /// Also print each thread's counts, which needs perf record -s
    #[arg(short = 'T', long, conflicts_with_all = ["json", "tui"], help_heading = "List")]
    threads: bool,
    /// Print folded stacks for flame graph tools
    #[arg(long, conflicts_with_all = ["json", "tui"], help_heading = "List")]
    folded: bool,
    /// Print the recording's header before the list
    #[arg(long, help_heading = "Output")]
    header: bool,
    /// Print the recording's header and stop
    #[arg(long, help_heading = "Output")]
    header_only: bool,
    /// As in perf; jittui always prints the whole header
    #[arg(short = 'I', long, hide = true, help_heading = "Output")]
    show_info: bool,
    /// Print what could not be resolved, with the remedies, and stop
    #[arg(long, conflicts_with_all = ["json", "tui"], help_heading = "Output")]
    diagnostics: bool,
    #[command(flatten)]
    common: Common,
}

/// The flags for rows and columns that `report` and `top` share.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "List")]
pub struct ListFlags {
    /// What a row stands for
    #[arg(short, long, value_enum, value_name = "KEYS", value_delimiter = ',', ignore_case = true)]
    sort: Vec<Column>,
    /// Sort by total time, callees included
    #[arg(long, overrides_with = "no_children")]
    children: bool,
    /// Show self time only
    #[arg(long, alias = "no-child")]
    no_children: bool,
    /// Keep only the N innermost frames of each call chain
    #[arg(long, value_name = "N")]
    max_stack: Option<usize>,
    /// Show inlined functions as frames of call paths
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    #[arg(long, hide = true)]
    no_inline: bool,
    /// Print these of perf's columns: the sort keys, overhead, overhead_children, latency, sample, period
    #[arg(short = 'F', long, value_enum, value_name = "KEYS", value_delimiter = ',', ignore_case = true, hide_possible_values = true, conflicts_with_all = ["json", "tui"])]
    fields: Vec<Column>,
    /// Print perf's columns with TEXT between them
    #[arg(short = 't', long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new(), conflicts_with_all = ["json", "tui"])]
    field_separator: Option<String>,
    /// Print the rows nested, a level for each sort key [default keys: comm,dso,symbol]
    #[arg(short = 'H', long, conflicts_with_all = ["json", "tui", "fields", "field_separator", "children"])]
    hierarchy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Column {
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
        Field::SortKey(match self {
            Self::Symbol => SortKey::Symbol,
            Self::Dso => SortKey::Object,
            Self::Comm => SortKey::Command,
            Self::Pid | Self::Tgid => SortKey::Process,
            Self::Tid => SortKey::Thread,
            Self::Cpu => SortKey::Cpu,
            Self::Srcline => SortKey::Line,
            Self::Srcfile => SortKey::File,
            Self::Inlined => SortKey::Inlined,
            Self::Function => SortKey::AnyTier,
            Self::Overhead => return Field::Overhead,
            Self::OverheadChildren => return Field::Children,
            Self::Latency => return Field::Latency,
            Self::Period => return Field::Period,
            Self::Sample => return Field::Samples,
        })
    }
}

impl Args {
    pub fn of(file: PathBuf, common: Common) -> Self {
        Self { file: Some(file), common, ..Self::default() }
    }

    pub fn names_two_inputs(&self) -> bool {
        self.file.is_some() && self.input.is_some()
    }

    /// As in `perf report NAME`, a word that is not a file, and does not look like one, filters the
    /// symbols.
    pub fn with_symbol_filter(&self, env: &Environment) -> Self {
        let is_symbol = |word: &mut PathBuf| {
            let text = word.to_string_lossy();
            let looks_like_file = text == "-" || text.contains('/') || text.contains(".data");
            self.input.is_some()
                || !looks_like_file && !(env.exists)(word) && (env.exists)(Path::new("perf.data"))
        };
        let mut args = self.clone();
        let filter = &mut args.common.select.rows.symbol_filter;
        if filter.is_none() {
            *filter = args.file.take_if(is_symbol).map(|word| word.to_string_lossy().into());
        }
        args
    }

    fn paths(&self) -> Option<PathOptions> {
        let implied = self.inverted.then(CallGraph::default);
        let graph = self.call_graph.as_ref().or(implied.as_ref()).filter(|graph| !graph.is_none)?;
        let is_top_down = self.list.children || self.inverted;
        let direction = if is_top_down { Direction::Callees } else { Direction::Callers };
        Some(graph.options(
            direction,
            self.list.no_children,
            self.common.select.rows.percent_limit.unwrap_or(0.0),
        ))
    }

    fn task(&self) -> ReportTask {
        let list = &self.list;
        let format = if self.folded {
            Format::Folded
        } else if list.hierarchy {
            Format::Hierarchy
        } else if list.has_perf_columns() {
            Format::PerfColumns {
                fields: if list.fields.is_empty() { self.default_fields() } else { list.keys() },
                are_defaults: list.fields.is_empty(),
                separator: list.field_separator.clone(),
            }
        } else {
            Format::List
        };
        ReportTask {
            format,
            paths: self.paths(),
            has_path_style: self.call_graph.as_ref().is_some_and(CallGraph::has_style),
            asks_for_callers: list.children || self.folded || self.paths().is_some(),
            header: self.header,
            thread_counts: self.threads,
            max_rows: usize::MAX,
        }
    }

    /// The columns that perf prints without `-F`, for a recording with call chains.
    fn default_fields(&self) -> Vec<Field> {
        let show = &self.common.show;
        let numbers = [
            (self.wants_latency(), Field::Latency),
            (true, Field::Children),
            (true, Field::Overhead),
            (show.show_nr_samples, Field::Samples),
            (show.show_total_period, Field::Period),
        ];
        let numbers = numbers.into_iter().filter_map(|(shown, field)| shown.then_some(field));
        numbers.chain(self.list.parts().into_iter().map(Field::SortKey)).collect()
    }

    fn wants_latency(&self) -> bool {
        self.latency || self.list.keys().contains(&Field::Latency)
    }
}

impl ListFlags {
    fn has_perf_columns(&self) -> bool {
        !self.fields.is_empty() || self.field_separator.is_some()
    }

    /// The keys of `--fields` and `--sort`, each once.
    fn keys(&self) -> Vec<Field> {
        let mut keys = Vec::new();
        for &column in self.fields.iter().chain(&self.sort) {
            // perf's `pid` column lists threads.
            let is_thread = column == Column::Pid && self.has_perf_columns();
            let key = if is_thread { Field::SortKey(SortKey::Thread) } else { column.field() };
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys
    }

    fn parts(&self) -> Vec<SortKey> {
        let part = |field| if let Field::SortKey(part) = field { Some(part) } else { None };
        let parts = Vec::from_iter(self.keys().into_iter().filter_map(part));
        if !parts.is_empty() || !self.fields.is_empty() {
            parts
        } else if self.hierarchy || self.has_perf_columns() {
            vec![SortKey::Command, SortKey::Object, SortKey::Symbol]
        } else {
            vec![SortKey::Symbol]
        }
    }
}

pub fn plan(args: &Args, env: &Environment) -> anyhow::Result<Plan> {
    let task = if args.header_only {
        Task::Header
    } else if args.diagnostics {
        Task::Diagnostics
    } else {
        Task::Report(args.task())
    };
    let input = args.input.as_ref().or(args.file.as_ref());
    let mut plan = Plan::from_common_flags(task, &args.common, input, env)?;
    let list = &args.list;
    let has_paths = args.paths().is_some();
    let by_total = list.children || list.keys().contains(&Field::Children);
    let totals = match plan.output {
        Output::Json => true,
        _ if list.no_children || list.hierarchy => by_total,
        Output::Tui | Output::Html(_) => true,
        Output::Text => by_total || has_paths || list.has_perf_columns(),
    };
    // perf sorts its default columns by total time.
    let is_perf_order = totals && list.has_perf_columns() && list.fields.is_empty();
    plan.report.parts = list.parts();
    plan.report.order = if by_total || is_perf_order { Order::Total } else { Order::Own };
    plan.report.by_samples = list.sort.contains(&Column::Sample);
    plan.report.latency = args.wants_latency();
    plan.report.totals = totals;
    plan.request.stacks |= totals || has_paths || args.folded || args.diagnostics;
    plan.request.max_stack = list.max_stack;
    plan.request.latency = plan.report.latency;
    plan.inline = list.inline;
    Ok(plan)
}

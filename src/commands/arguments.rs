//! The flags that several commands share. They are perf's wherever perf has one for the purpose.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, ValueEnum};

use crate::files::Search;
use crate::isa::Syntax;
use crate::isa::fusion::Core;
use crate::listing::{Counts, Options, parse_percent};
use crate::model::{Pid, Tid};
use crate::query::{Condition, Filter, Measure, TimeSpec, View};

/// Where the files that a recording needs are.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Find code and source")]
pub struct Find {
    /// Look for binaries at their recorded paths under DIR
    #[arg(long, value_name = "DIR")]
    symfs: Option<PathBuf>,
    /// The recorded kernel's image
    #[arg(short = 'k', long, value_name = "FILE")]
    vmlinux: Option<PathBuf>,
    /// A copy of the recorded machine's /proc/kallsyms
    #[arg(long, value_name = "FILE")]
    kallsyms: Option<PathBuf>,
    /// perf's build-id cache, or a tarball from `perf archive` [default: ~/.debug]
    #[arg(long, value_name = "DIR")]
    buildid_dir: Option<PathBuf>,
    /// A jitdump, perf map or HotSpot log (repeatable)
    #[arg(long, value_name = "FILE")]
    jit: Vec<PathBuf>,
    /// Look for source files in DIR (repeatable)
    #[arg(long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,
    /// Put DIR before the paths of source files
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// Drop N leading components from the paths of source files
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    prefix_strip: usize,
}

impl From<Find> for Search {
    fn from(find: Find) -> Self {
        Self {
            symfs: find.symfs,
            vmlinux: find.vmlinux,
            kallsyms: find.kallsyms,
            buildid_dir: find.buildid_dir,
            jit: find.jit,
            source_dirs: find.source_dir,
            prefix: find.prefix,
            prefix_strip: find.prefix_strip,
            ..Self::default()
        }
    }
}

/// The filters that `top` has too. Its other choices of samples are perf's.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Select samples")]
pub struct RowFilter {
    /// Only these objects: base names, paths, [jit] or [kernel.kallsyms]
    #[arg(short, long, alias = "dso", value_name = "LIST", value_delimiter = ',')]
    dsos: Vec<String>,
    /// Only the symbols with these names
    #[arg(short = 'S', long, value_name = "LIST", value_delimiter = ',')]
    symbols: Vec<String>,
    /// Only the symbols whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    pub symbol_filter: Option<String>,
    /// Leave out the samples that are in no known symbol
    #[arg(short = 'U', long)]
    hide_unresolved: bool,
    /// Only threads with these names
    #[arg(short, long, alias = "comm", value_name = "LIST", value_delimiter = ',')]
    comms: Vec<String>,
    /// Charge the samples in libraries, headers, runtimes and the kernel to your nearest own code
    #[arg(long)]
    pub own_code: bool,
    /// Leave out rows below this percentage
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub percent_limit: Option<f64>,
    /// Whether 100% is everything, or what the filters let through
    #[arg(long, value_enum, value_name = "BASE", default_value_t)]
    pub percentage: Percentage,
}

/// Which samples count.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Select samples")]
pub struct Select {
    /// Only this event, with or without its modifiers
    #[arg(long, value_name = "NAME")]
    pub event: Option<String>,
    /// Only these processes
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pid: Vec<i32>,
    /// Only these threads
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    tid: Vec<i32>,
    /// Only these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "LIST", value_delimiter = ',', value_parser = cpus)]
    cpu: Vec<RangeInclusive<u32>>,
    /// Only this time: START,STOP in seconds as `perf script` has them, 10%-50%, or 10%/2
    #[arg(long, value_name = "RANGE")]
    pub time: Option<TimeSpec>,
    #[command(flatten)]
    pub rows: RowFilter,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Percentage {
    #[default]
    Absolute,
    Relative,
}

fn any_of<T>(values: Vec<T>, condition: fn(Vec<T>) -> Condition) -> Option<Condition> {
    (!values.is_empty()).then(|| condition(values))
}

impl RowFilter {
    pub fn conditions(&self) -> anyhow::Result<impl Iterator<Item = Condition>> {
        let conditions = [
            any_of(names(&self.comms)?, Condition::Commands),
            any_of(names(&self.dsos)?, Condition::Objects),
            any_of(names(&self.symbols)?, Condition::Symbols),
            self.symbol_filter.clone().map(Condition::NamesWith),
            self.hide_unresolved.then_some(Condition::Resolved),
        ];
        Ok(conditions.into_iter().flatten())
    }
}

impl From<RowFilter> for Select {
    fn from(rows: RowFilter) -> Self {
        Self { rows, ..Self::default() }
    }
}

impl Select {
    pub fn filter(&self, view: &View) -> anyhow::Result<Filter> {
        let conditions = [
            self.time.as_ref().map(|time| Condition::Times(time.ranges(view.span()))),
            any_of(self.cpu.clone(), Condition::Cpus),
            any_of(self.pid.iter().copied().map(Pid).collect(), Condition::Processes),
            any_of(self.tid.iter().copied().map(Tid).collect(), Condition::Threads),
        ];
        Ok(conditions.into_iter().flatten().chain(self.rows.conditions()?).collect())
    }
}

/// clap splits a list at every comma, so this joins the pieces of a name such as `f<a, b>(c, d)` again.
/// As in perf, `file://PATH` stands for the lines of that file.
fn names(pieces: &[String]) -> anyhow::Result<Vec<String>> {
    let has_open_bracket = |name: &&mut String| {
        let count = |brackets| name.matches(brackets).count();
        count(['(', '<']) > count([')', '>']) && !name.ends_with(['<', '='])
    };
    let mut names = Vec::<String>::new();
    for piece in pieces {
        if let Some(path) = piece.strip_prefix("file://") {
            let text = std::fs::read_to_string(path)
                .with_context(|| format!("cannot read the list of names in {path}"))?;
            let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
            names.extend(lines.filter(|line| !line.is_empty()).map(String::from));
        } else if let Some(name) = names.last_mut().filter(has_open_bracket) {
            *name += &format!(",{piece}");
        } else {
            names.push(piece.clone());
        }
    }
    Ok(names)
}

fn cpus(text: &str) -> Result<RangeInclusive<u32>, std::num::ParseIntError> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Ok(first.trim().parse()?..=last.trim().parse()?)
}

/// Where the result goes.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Print text (the default when the output is redirected)
    #[arg(long, visible_alias = "stdio2", overrides_with = "stdio")]
    pub stdio: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Open the full-screen interface (the default on a terminal)
    #[arg(long, conflicts_with_all = ["stdio", "json"])]
    pub tui: bool,
    /// Draw with ASCII characters only
    #[arg(long)]
    pub ascii: bool,
    /// Print no warnings and no titles
    #[arg(short, long)]
    pub quiet: bool,
    /// As in perf; jittui never checks who owns a file
    #[arg(short, long)]
    force: bool,
    /// Print every warning, and add periods and full paths to the list
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Accepted as in perf, but text has no colour
    #[arg(long, hide = true, value_name = "WHEN", num_args = 0..=1, default_missing_value = "always")]
    pub stdio_color: Option<String>,
}

/// How numbers and instructions are shown.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Show")]
pub struct Show {
    /// Show all events side by side
    #[arg(long, overrides_with = "no_group")]
    pub group: bool,
    #[arg(long, hide = true)]
    no_group: bool,
    /// Count samples beside instructions, in place of percentages
    #[arg(short = 'n', long)]
    pub show_nr_samples: bool,
    /// Show sums of periods
    #[arg(long)]
    pub show_total_period: bool,
    /// What an instruction's percentage is a share of
    #[arg(long, value_enum, value_name = "TYPE")]
    percent_type: Option<PercentType>,
    /// The syntax of x86 code
    #[arg(short = 'M', long, value_enum, value_name = "STYLE", ignore_case = true)]
    pub disassembler_style: Option<Style>,
    /// Show the bytes of each instruction
    #[arg(long, overrides_with = "no_asm_raw")]
    asm_raw: bool,
    #[arg(long, hide = true)]
    no_asm_raw: bool,
    /// Show source lines between the instructions
    #[arg(long, overrides_with = "no_source")]
    source: bool,
    /// Show no source lines
    #[arg(long)]
    pub no_source: bool,
    /// Show file and line beside the instructions, and start text with the hottest lines
    #[arg(short = 'l', long)]
    print_line: bool,
    /// Show the full paths of source files and objects
    #[arg(short = 'P', long, alias = "full-source-path")]
    pub full_paths: bool,
    /// Show mangled names
    #[arg(long, overrides_with = "demangle")]
    pub no_demangle: bool,
    #[arg(long, hide = true)]
    demangle: bool,
    /// Mark fused pairs for this core: a perf cpuid string, or a name such as zen4
    #[arg(long, value_name = "ID", value_parser = known_core)]
    pub cpuid: Option<String>,
    /// Accepted as in perf, but jittui needs no objdump
    #[arg(long, hide = true, value_name = "PATH")]
    objdump: Option<PathBuf>,
    /// Accepted as in perf, but jittui needs no addr2line
    #[arg(long, hide = true, value_name = "PATH")]
    addr2line: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum PercentType {
    LocalPeriod,
    GlobalPeriod,
    LocalHits,
    GlobalHits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    Att,
    Intel,
}

impl From<Style> for Syntax {
    fn from(style: Style) -> Self {
        match style {
            Style::Att => Self::Att,
            Style::Intel => Self::Intel,
        }
    }
}

fn known_core(id: &str) -> Result<String, String> {
    let keys = || Core::all().map(|core| core.key).collect::<Vec<_>>().join(", ");
    let unknown = || format!("expected a string such as GenuineIntel,6,85,4 or one of {}", keys());
    Core::identify(id, "").map(|_| id.to_owned()).ok_or_else(unknown)
}

impl Show {
    /// Overrides the preferred `options` with the flags.
    pub fn apply(&self, mut options: Options) -> Options {
        use PercentType::{GlobalHits, GlobalPeriod, LocalHits};
        if self.show_total_period {
            options.counts = Counts::Period;
        } else if self.show_nr_samples {
            options.counts = Counts::Samples;
        }
        if let Some(kind) = self.percent_type {
            options.global = matches!(kind, GlobalPeriod | GlobalHits);
            options.measure = if matches!(kind, LocalHits | GlobalHits) {
                Measure::Hits
            } else {
                Measure::Period
            };
        }
        options.bytes = (options.bytes || self.asm_raw) && !self.no_asm_raw;
        options.full_paths = self.full_paths;
        options.locations |= self.print_line;
        options.source = (options.source || self.source) && !self.no_source;
        options
    }
}

/// The flags of `report`, `annotate`, `loops` and `diff`. `top` and `script` have some of them.
#[derive(Clone, Debug, Default, Args)]
pub struct Common {
    #[command(flatten)]
    pub output: OutputFlags,
    /// Write one page that needs no network and no jittui; - is standard output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "tui", "stdio"], help_heading = "Output")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub find: Find,
    #[command(flatten)]
    pub select: Select,
    #[command(flatten)]
    pub show: Show,
}

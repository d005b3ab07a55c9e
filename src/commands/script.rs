//! `jittui script`: the samples in order of time, as `perf script` prints them.

use std::path::PathBuf;

use anyhow::bail;

use super::arguments::{Common, Find, Percentage, Select, Style};
use super::output::print;
use super::session::Session;
use crate::export::script::{self, Choice, Field, FieldSet, ScriptOptions};
use crate::listing::WORTH_A_WARNING;
use crate::model::{EventId, EventKind, Profile};

pub const EXAMPLES: &str = "\
Fields: comm, pid, tid, cpu, time, period, event, addr, data_src, weight, ins_lat, ip, sym, symoff, dso, srcline, \
brstack, insn, disasm.

Examples:
  jittui script | inferno-collapse-perf | inferno-flamegraph > flame.svg
  jittui script -F +pid > profile.txt       for the Firefox Profiler or speedscope
  jittui script -G -F sym,ip,symoff,disasm  each sample's instruction, in JIT code too";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The recording, or - for a pipe [default: perf.data]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The fields to print, or changes to the usual ones, such as +pid,-period (repeatable)
    #[arg(short = 'F', long, value_name = "LIST", allow_hyphen_values = true)]
    fields: Vec<Choice>,
    /// Print no call chains
    #[arg(short = 'G', long)]
    hide_call_graph: bool,
    /// Print no more than N frames of a chain
    #[arg(long, value_name = "N")]
    max_stack: Option<usize>,
    /// Print inlined functions as frames (the default for --call-graph dwarf)
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    /// Print no inlined functions
    #[arg(long)]
    no_inline: bool,
    /// Print times with nine decimals
    #[arg(long)]
    ns: bool,
    /// Print the recording's header first
    #[arg(long)]
    header: bool,
    /// Print names as their files have them
    #[arg(long, overrides_with = "demangle")]
    no_demangle: bool,
    #[arg(long, hide = true)]
    demangle: bool,
    /// Print the whole paths of source files
    #[arg(long)]
    full_source_path: bool,
    /// The syntax of x86 code
    #[arg(short = 'M', long, value_enum, value_name = "STYLE", ignore_case = true)]
    disassembler_style: Option<Style>,
    /// Print no warnings
    #[arg(short, long)]
    quiet: bool,
    /// Print every warning
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Accepted for perf's sake; jittui does not ask who owns a file
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    find: Find,
    #[command(flatten)]
    select: Select,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let (find, select) = (args.find.clone(), args.select.clone());
    let mut common = Common { find, select, ..Common::default() };
    (common.output.quiet, common.output.verbose) = (args.quiet, args.verbose);
    let mut session = Session::new(&common, args.input.clone(), true)?;
    let shares = [
        (args.select.percent_limit > 0.0, "--percent-limit"),
        (args.select.percentage == Percentage::Relative, "--percentage"),
    ];
    session.unheeded(shares, "single samples have no shares");
    let wants_branches = args.fields.iter().any(|choice| choice.added.has(Field::Brstack));
    let request = &mut session.settings.request;
    (request.addresses, request.stacks) = (true, !args.hide_call_graph || wants_branches);
    request.mangled = args.no_demangle;
    let view = session.open(false)?;

    let profile = view.profile();
    let events: Vec<_> = match view.event.filter(|_| args.select.event.is_some()) {
        Some(event) => vec![event],
        None => profile.events.ids().collect(),
    };
    check_fields(args, profile, &events, &mut session)?;
    let syntax = args.disassembler_style.map(Into::into);
    let options = ScriptOptions {
        choices: args.fields.clone(),
        chains: !args.hide_call_graph,
        inlines: (args.inline || args.no_inline).then_some(args.inline),
        max_stack: args.max_stack.unwrap_or(usize::MAX),
        nanoseconds: args.ns,
        full_paths: args.full_source_path,
        syntax: syntax.unwrap_or(session.settings.analysis.syntax),
    };
    let order = script::in_order(&view, &events);
    session.warn_about(&view, WORTH_A_WARNING);
    session.warn_if_empty(&view, order.is_empty());
    if args.header {
        session.print(|printer| printer.header(&profile.header))?;
    }
    print(|out| script::write(&view, &order, &options, out))
}

/// Fails if a field was asked for that no event has, and tells of those that will not show.
fn check_fields(
    args: &Args,
    profile: &Profile,
    events: &[EventId],
    session: &mut Session,
) -> anyhow::Result<()> {
    let events = || events.iter().map(|&event| &profile.events[event]);
    for choice in &args.fields {
        for field in choice.added.iter() {
            let concerned = events().filter(|event| choice.concerns(event));
            let flags: Option<Vec<_>> = concerned.map(|event| field.lacking_flag(event)).collect();
            if let Some(flag) = flags.as_ref().and_then(|flags| flags.first()) {
                let (name, field) = (&session.settings.name, field.name());
                bail!("the samples of {name} have no {field}; record with `perf record {flag}`");
            }
        }
    }
    let is_asked = |field| args.fields.iter().any(|choice| choice.added.has(field));
    let is_printed = |field| events().any(|event| FieldSet::of(event, &args.fields).has(field));
    let parts = [Field::Sym, Field::Symoff, Field::Dso, Field::Srcline];
    if !is_printed(Field::Ip) && !is_printed(Field::Brstack) && events().next().is_some() {
        session.unheeded(parts.map(|field| (is_asked(field), field.name())), "-F lacks ip");
    } else if !is_printed(Field::Sym) {
        session.unheeded([(is_asked(Field::Symoff), "symoff")], "-F lacks sym");
    }
    let unused_syntax = args.disassembler_style.is_some() && !is_printed(Field::Disasm);
    session.unheeded([(unused_syntax, "-M")], "-F lacks disasm");
    if events().any(|event| event.kind == EventKind::Tracepoint) {
        session.warn("the arguments of tracepoints are not printed; `perf script` has them");
    }
    Ok(())
}

//! `jittui script`: the samples in order of time, as `perf script` prints them.

use std::path::PathBuf;

use anyhow::bail;

use super::arguments::{Common, Find, Select, Style};
use super::ignored::no_effect;
use super::output::print;
use super::plan::{Environment, Plan, Task};
use super::session::Session;
use crate::export::script::{self, Choice, Field, FieldSet, ScriptOptions};
use crate::listing::MIN_WARNING_SHARE;
use crate::model::{EventId, EventKind, Profile};

pub const EXAMPLES: &str = "\
Fields: comm, pid, tid, cpu, time, period, event, addr, data_src, weight, ins_lat, ip, sym, symoff, dso, srcline, \
brstack, insn, disasm.

Examples:
  jittui script | inferno-collapse-perf | inferno-flamegraph > flame.svg
  jittui script -F +pid > profile.txt       for the Firefox Profiler or speedscope
  jittui script -G -F sym,ip,symoff,disasm  each sample's instruction, in JIT code too";

#[derive(Debug, clap::Args)]
// In perf script, -d is --debug-mode.
#[command(mut_arg("dsos", |arg| arg.short(None)))]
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
    /// Print the recording's header and stop
    #[arg(long)]
    header_only: bool,
    /// As in perf; jittui always prints the whole header
    #[arg(short = 'I', long, hide = true)]
    show_info: bool,
    /// Print mangled names
    #[arg(long, overrides_with = "demangle")]
    no_demangle: bool,
    #[arg(long, hide = true)]
    demangle: bool,
    /// Print the full paths of source files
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
    /// As in perf; jittui never checks who owns a file
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    find: Find,
    #[command(flatten)]
    select: Select,
}

pub fn plan(args: &Args, env: &Environment) -> anyhow::Result<Plan> {
    let mut common =
        Common { find: args.find.clone(), select: args.select.clone(), ..Common::default() };
    common.output.quiet = args.quiet;
    common.output.verbose = args.verbose;
    common.show.no_demangle = args.no_demangle;
    let options = ScriptOptions {
        choices: args.fields.clone(),
        chains: !args.hide_call_graph,
        inlines: (args.inline || args.no_inline).then_some(args.inline),
        max_stack: args.max_stack.unwrap_or(usize::MAX),
        nanoseconds: args.ns,
        full_paths: args.full_source_path,
        syntax: args.disassembler_style.map_or(env.preferences.analysis.syntax, Into::into),
        header: args.header,
    };
    let needs_stacks = options.chains || options.asks_for(Field::Brstack);
    let task = if args.header_only { Task::Header } else { Task::Script(options) };
    let mut plan = Plan::from_common_flags(task, &common, args.input.as_ref(), env)?;
    plan.request.addresses = true;
    plan.request.stacks = needs_stacks;
    Ok(plan)
}

pub fn run(mut session: Session, options: &ScriptOptions) -> anyhow::Result<()> {
    let view = session.open(&session.plan.request)?;
    let profile = view.profile();
    let events = match session.plan.select.event {
        Some(_) => Vec::from_iter(view.event),
        None => profile.events.ids().collect(),
    };
    check_fields(&session, options, profile, &events)?;
    let order = script::in_order(&view, &events);
    session.warn_about(&view, MIN_WARNING_SHARE);
    if order.is_empty() {
        session.warn_if_empty(&view);
    }
    if options.header {
        session.print(|printer| printer.header(&profile.header))?;
    }
    print(|out| script::write(&view, &order, options, out))
}

/// Fails if `-F` asks for a field that no event has, and warns about fields that will not be printed.
fn check_fields(
    session: &Session,
    options: &ScriptOptions,
    profile: &Profile,
    events: &[EventId],
) -> anyhow::Result<()> {
    let events = || events.iter().map(|&event| &profile.events[event]);
    for choice in &options.choices {
        for field in choice.added.iter() {
            let concerned = events().filter(|event| choice.concerns(event));
            let flags: Option<Vec<_>> = concerned.map(|event| field.lacking_flag(event)).collect();
            if let Some(flag) = flags.as_ref().and_then(|flags| flags.first()) {
                let name = &session.plan.name;
                let field = field.name();
                bail!("the samples of {name} have no {field}; record with `perf record {flag}`");
            }
        }
    }
    let is_printed = |field| events().any(|event| FieldSet::of(event, &options.choices).has(field));
    let warn_ignored = |fields: &[Field], why| {
        let asked = fields.iter().filter(|&&field| options.asks_for(field));
        let warning = no_effect(&Vec::from_iter(asked.map(|field| field.name())), why);
        warning.inspect(|warning| session.warn(warning));
    };
    if !is_printed(Field::Ip) && !is_printed(Field::Brstack) && events().next().is_some() {
        warn_ignored(&[Field::Sym, Field::Symoff, Field::Dso, Field::Srcline], "-F lacks ip");
    } else if !is_printed(Field::Sym) {
        warn_ignored(&[Field::Symoff], "-F lacks sym");
    }
    if events().any(|event| event.kind == EventKind::Tracepoint) {
        session.warn("the arguments of tracepoints are not printed; `perf script` has them");
    }
    Ok(())
}

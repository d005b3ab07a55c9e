//! `jittui top`: records as `jittui record` does, and shows the samples as they are taken.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::arguments::{Common, Find, OutputFlags, RowFilter, Show};
use super::output::pass_on;
use super::plan::{Environment, Output, Plan, Task};
use super::record::RecordingArgs;
use super::report::{ListFlags, ReportTask};
use super::session::Session;
use super::{archive, report};
use crate::capture::{Live, Options};
use crate::export::json;
use crate::ingest::{Completeness, Feed, Recording, Request, SnapshotPace, Source};
use crate::listing::Report;
use crate::query::{Filter, SortKey, View};
use crate::tui::{RecordedProgram, SampleSource, Signalled, Start};
use crate::work::Progress;

const EXAMPLES: &str = "\
Examples:
  jittui top -- node app.js                watch a program, with its JIT's code
  jittui top -g -p 1234                    a running process, with call chains
  jittui top                               the whole system
  jittui top -s comm,dso -K                rows by command and object, without the kernel
  jittui top --json -d 5 -- java Main      one report a line, every five seconds

Any other flag goes to `perf record`: -a, -C, -e, -F, -g, -p, -t and so on.";

/// With a shorter delay, jittui would do nothing but refresh.
const MIN_DELAY: Duration = Duration::from_millis(50);

/// The flags of `perf top` and `jittui report` that `jittui top` lacks. They must not reach
/// `perf record`, which has other meanings for some, and would take the value of others for a command.
pub const REFUSED_FLAGS: &str = "-D -f -w --branch-history --column-widths --count-filter \
    --demangle-kernel --dump-symtab --group-sort-idx --ignore-callees --ignore-vmlinux --overwrite \
    --raw-trace --show-on-off-events --stitch-lbr --switch-off --switch-on --sym-annotate \
    --diagnostics --folded --header --header-only --html --input --inverted --time";

/// In `perf top` or `perf record`, the letters of these flags mean something else.
const WITHOUT_LETTER: [&str; 8] = [
    "comms",
    "dsos",
    "field_separator",
    "fields",
    "force",
    "full_paths",
    "hide_unresolved",
    "symbols",
];

#[derive(Debug, clap::Args)]
#[group(id = "top")]
#[command(override_usage = "jittui top [OPTIONS] [PERF OPTIONS] [-p PID] [-- COMMAND...]", after_help = EXAMPLES)]
#[command(mut_args = |arg| if WITHOUT_LETTER.contains(&arg.get_id().as_str()) { arg.short(None) } else { arg })]
pub struct Args {
    /// The time from one refresh to the next
    #[arg(short, long, value_name = "SECONDS", default_value = "1", value_parser = delay)]
    delay: Duration,
    /// For how long a sample counts; 0 keeps all samples
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    window: Duration,
    /// Count only the samples since the last refresh
    #[arg(short, long, conflicts_with = "window")]
    zero: bool,
    /// Print at most N rows at each refresh
    #[arg(short = 'E', long, value_name = "N")]
    entries: Option<usize>,
    /// Take no samples in the kernel
    #[arg(short = 'K', long = "hide_kernel_symbols", conflicts_with = "hide_user_symbols")]
    hide_kernel_symbols: bool,
    /// Take no samples in user space
    #[arg(short = 'U', long = "hide_user_symbols")]
    hide_user_symbols: bool,
    /// Record call chains: fp, lbr or dwarf[,BYTES]
    #[arg(long, value_name = "MODE", value_parser = call_graph)]
    call_graph: Option<String>,
    /// With --json or --stdio, save the last window as an archive
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    archive: Option<PathBuf>,
    #[command(flatten)]
    pub recording: RecordingArgs,
    #[command(flatten)]
    list: ListFlags,
    #[command(flatten)]
    rows: RowFilter,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    find: Find,
    #[command(flatten)]
    show: Show,
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| time.as_secs() <= u32::MAX.into())
        .ok_or("expected a number of seconds, such as 2 or 0.5")
}

fn delay(text: &str) -> Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|&time| time >= MIN_DELAY).ok_or("expected at least 0.05")
}

/// `perf top` also takes words for how to print call paths, which `perf record` would ignore.
fn call_graph(text: &str) -> Result<String, &'static str> {
    match text.split(',').collect::<Vec<_>>()[..] {
        ["fp" | "dwarf" | "lbr"] => Ok(text.into()),
        ["fp" | "dwarf", size] if size.starts_with(|c: char| c.is_ascii_digit()) => Ok(text.into()),
        _ => {
            Err("expected fp, lbr or dwarf[,BYTES]; keys on the screen choose how paths are shown")
        }
    }
}

pub struct TopTask {
    pub options: Options,
    pub pace: SnapshotPace,
    pub report: ReportTask,
    /// Where to save the last window.
    archive: Option<PathBuf>,
}

pub fn plan(args: &Args, env: &Environment) -> anyhow::Result<Plan> {
    let common = Common {
        output: args.output.clone(),
        html: None,
        find: args.find.clone(),
        select: args.rows.clone().into(),
        show: args.show.clone(),
    };
    let mut report_args = report::Args::of("perf.data".into(), common);
    report_args.list = args.list.clone();
    let mut plan = report::plan(&report_args, env)?;
    ensure!(!plan.report.latency, "top has no latency column; use `jittui report --latency`");
    let Task::Report(mut report) = plan.task else { bail!("top shows only a list") };
    report.max_rows = args.entries.unwrap_or(usize::MAX);

    let mut options = args.recording.options();
    plan.name = title(&options);
    if let Some(mode) = &args.call_graph {
        options.push("--call-graph", Some(mode));
    }
    if args.hide_kernel_symbols {
        options.push("--all-user", None);
    }
    if args.hide_user_symbols {
        options.push("--all-kernel", None);
    }
    if plan.report.parts.contains(&SortKey::Cpu) {
        options.push("--sample-cpu", None);
    }
    let window = if args.zero { args.delay } else { args.window };
    let pace = SnapshotPace { delay: args.delay, window: (!window.is_zero()).then_some(window) };
    plan.task = Task::Top(TopTask { options, pace, report, archive: args.archive.clone() });
    // An archive needs the files of the callers too.
    plan.request.stacks |= args.archive.is_some();
    plan.request.wait_for_downloads = false;
    Ok(plan)
}

/// The command, or else perf's flags.
fn title(options: &Options) -> String {
    let words = if options.command.is_empty() {
        &[&["top".into()], &options.perf[..]].concat()
    } else {
        &options.command
    };
    words.join(" ".as_ref()).to_string_lossy().into()
}

/// The running `perf record`. Dropping this ends perf, and the command if there is one.
struct Recorder {
    live: Live,
    pace: SnapshotPace,
    request: Request,
    filter: Filter,
}

impl RecordedProgram for Recorder {
    fn window(&self) -> Option<Duration> {
        self.pace.window
    }

    fn output(&self) -> String {
        self.live.output()
    }

    fn status(&self) -> Option<u8> {
        self.live.status()
    }

    fn save(&self, view: &Arc<View>, output: &Path) -> anyhow::Result<u64> {
        let folder = crate::files::private_folder(self.live.folder())?;
        let records = folder.path().join("perf.data");
        let contents = archive::Contents::default();
        view.recording().write_records(&records)?;
        Ok(archive::pack(view, &records, contents, output, &Progress::default())?.size)
    }
}

impl Recorder {
    /// Delivers snapshots, each with the recorder's diagnostics. A run that fails before its first
    /// sample is an error, which perf's output explains.
    fn feed(
        self: &Arc<Self>,
        pipe: OwnedFd,
        deliver: impl Fn(anyhow::Result<Recording>) + Send + 'static,
    ) -> Feed {
        let recorder = self.clone();
        let mut has_had_samples = false;
        Feed::start(self.request.clone(), Source::Pipe(pipe), self.pace, move |mut snapshot| {
            let mut is_last = true;
            if let Ok(Recording { profile, completeness, .. }) = &mut snapshot {
                has_had_samples |= profile.events.values().any(|event| !event.samples.is_empty());
                is_last = *completeness == Completeness::Whole;
                profile.diagnostics.extend(recorder.live.diagnostics());
            }
            deliver(match recorder.status() {
                Some(status @ 1..) if is_last && !has_had_samples => {
                    Err(anyhow!("the recording ended with status {status} before its first sample"))
                }
                _ => snapshot,
            });
        })
    }
}

pub fn run(session: Session, task: &TopTask) -> anyhow::Result<()> {
    let plan = session.plan;
    let filter = plan.select.rows.conditions()?.collect();
    task.archive.as_deref().map(crate::files::archive::check_output).transpose()?;
    // Signals are caught before perf starts, so that it is never left running.
    let signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let (live, pipe) = Live::start(
        task.options.clone(),
        task.pace.window.map(|window| window + 2 * task.pace.delay),
    )?;
    let mut request = Request { input: live.folder().join("perf.data"), ..plan.request.clone() };
    request.search.is_live = true;
    let recorder = Arc::new(Recorder { live, pace: task.pace, request, filter });
    let outcome = match plan.output {
        Output::Tui => show_live(session, &recorder, pipe.into()),
        _ => print_live(&session, task, &recorder, pipe.into(), signals),
    };
    let has_failed = outcome.as_ref().is_err_and(|error| !error.is::<Signalled>());
    if plan.output != Output::Tui || has_failed {
        recorder.output().lines().for_each(pass_on);
    }
    outcome
}

fn show_live(mut session: Session, recorder: &Arc<Recorder>, pipe: OwnedFd) -> anyhow::Result<()> {
    let settings = session.tui_settings();
    let first =
        session.interface.follow(&settings, SampleSource::Top(recorder.clone()), |screen| {
            recorder.feed(pipe, move |snapshot| screen.send(snapshot))
        })?;
    let view = first.with(first.event, recorder.filter.clone(), session.plan.inline);
    let view = view.with_own_code(session.plan.own_code.clone());
    session.interact(Arc::new(view), Start::Symbols)
}

fn print_live(
    session: &Session,
    task: &TopTask,
    recorder: &Arc<Recorder>,
    pipe: OwnedFd,
    mut signals: Signals,
) -> anyhow::Result<()> {
    // The channel has no buffer, so snapshots do not pile up if the output is read slowly.
    let (sender, snapshots) = sync_channel(0);
    let for_signals = sender.clone();
    std::thread::spawn(move || {
        signals.forever().try_for_each(|it| for_signals.send(Err(Signalled(it).into())).ok())
    });
    let _feed = recorder.feed(pipe, move |snapshot| drop(sender.send(snapshot)));
    let mut last = None;
    let mut warned = Vec::new();
    let mut outcome = Ok(());
    for snapshot in snapshots {
        let view = match snapshot {
            Ok(recording) => {
                let all = View::new(recording).with_own_code(session.plan.own_code.clone());
                last.insert(Arc::new(all.with(all.event, recorder.filter.clone(), false)))
            }
            Err(error) => {
                outcome = Err(error);
                break;
            }
        };
        for warning in overload_warnings(view.recording()) {
            if !warned.contains(&warning) {
                session.warn(warning);
                warned.push(warning);
            }
        }
        let is_read = print_refresh(session, &task.report, view)?;
        if !is_read || view.recording().completeness == Completeness::Whole {
            break;
        }
    }
    let Some(last) = last else { return outcome };
    session.warn_about(&last, 0.0);
    if task.report.asks_for_callers {
        last.why_no_callers().inspect(|why| session.warn(why));
    }
    if let Some(status @ 1..) = recorder.status() {
        session.warn(format_args!("the recording ended with status {status}"));
    }
    if let Some(archive) = &task.archive {
        recorder.save(&last, archive).context("the last window was not saved")?;
    }
    outcome
}

fn overload_warnings(recording: &Recording) -> impl Iterator<Item = &'static str> + use<> {
    let is_behind = recording.completeness == Completeness::Growing { is_behind: true };
    let warnings = [
        (is_behind, "the samples come faster than they are read; sample less often with -F"),
        (
            recording.profile.lost > 0,
            "perf has lost samples; sample less often with -F, or give it a larger buffer with -m",
        ),
    ];
    warnings.into_iter().filter_map(|(applies, warning)| applies.then_some(warning))
}

/// Returns whether anyone still reads the output.
fn print_refresh(session: &Session, task: &ReportTask, view: &Arc<View>) -> anyhow::Result<bool> {
    let plan = session.plan;
    let mut is_read = false;
    session.print(|printer| {
        if plan.output == Output::Json {
            json::report(printer.out, view, &report::json_reports(plan, view))?;
        } else {
            let report = Report::new(view.clone(), plan.report.clone());
            report::print_report(printer, task, &report, !plan.quiet)?;
            printer.plain("")?;
        }
        printer.out.flush().inspect(|()| is_read = true)
    })?;
    Ok(is_read)
}

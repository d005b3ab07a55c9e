//! `jittui top`: records as `jittui record` does, and shows the samples as they are taken.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use anyhow::{Context, anyhow};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::arguments::{Common, Find, Output, Select, Show};
use super::output::print;
use super::record::RecordingArgs;
use super::session::{Medium, Session};
use super::{archive, report};
use crate::capture::Live;
use crate::export::{Printer, json};
use crate::ingest::{Completeness, Feed, Pace, Recording, Request, Source};
use crate::listing::{Report, ReportOptions};
use crate::query::View;
use crate::tui::{Signalled, Start, Supply, Watched};
use crate::words::printable;
use crate::work::Progress;

const EXAMPLES: &str = "\
Examples:
  jittui top -- node app.js                watch a program, with its JIT's code
  jittui top -g -p 1234                    a running process, with call chains
  jittui top                               the whole system
  jittui top --json -d 5 -- java Main      one report a line, every five seconds

`perf record -h` lists perf's options.";

/// A shorter time between refreshes would go into making them.
const SHORTEST_DELAY: Duration = Duration::from_millis(50);

#[derive(Debug, clap::Args)]
#[group(id = "top")]
#[command(override_usage = "jittui top [OPTIONS] [PERF OPTIONS] [-p PID] [-- COMMAND...]", after_help = EXAMPLES)]
// `perf record` has a use for these letters.
#[command(mut_arg("vmlinux", |it| it.short(None)), mut_arg("full_paths", |it| it.short(None)))]
pub struct Args {
    /// The time from one refresh to the next
    #[arg(short, long, value_name = "SECONDS", default_value = "1", value_parser = delay)]
    delay: Duration,
    /// For how long a sample counts; 0 is for ever
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    window: Duration,
    /// With --json or --stdio, save the last window as an archive
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    archive: Option<PathBuf>,
    #[command(flatten)]
    pub recording: RecordingArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    find: Find,
    #[command(flatten)]
    show: Show,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| time.as_secs() <= u32::MAX.into())
        .ok_or("expected a number of seconds, such as 2 or 0.5")
}

fn delay(text: &str) -> Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|&time| time >= SHORTEST_DELAY).ok_or("expected at least 0.05")
}

impl Args {
    /// The command, or else perf's flags.
    fn title(&self) -> String {
        let options = &self.recording.perf;
        let words = if options.command.is_empty() {
            &[&["top".into()], &options.perf[..]].concat()
        } else {
            &options.command
        };
        words.join(" ".as_ref()).to_string_lossy().into()
    }
}

/// Dropping it ends perf, and the command if there is one.
struct Recorder {
    live: Live,
    pace: Pace,
}

impl Watched for Recorder {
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
        let folder = tempfile::tempdir_in(self.live.folder())?;
        let (records, contents) = (folder.path().join("perf.data"), archive::Contents::default());
        view.recording().write_records(&records)?;
        Ok(archive::pack(view, &records, contents, output, &Progress::default())?.size)
    }
}

impl Recorder {
    /// Adds what the recorder has to say to each snapshot. A run that fails before its first sample
    /// is an error, which its output explains.
    fn feed(
        self: &Arc<Self>,
        request: Request,
        pipe: OwnedFd,
        deliver: impl Fn(anyhow::Result<Recording>) + Send + 'static,
    ) -> Feed {
        let (recorder, mut has_had_samples) = (self.clone(), false);
        Feed::start(request, Source::Pipe(pipe), self.pace, move |mut snapshot| {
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

    /// For a terminal that no longer has the screen, or never had it.
    fn pass_output_on(&self) {
        for line in self.output().lines() {
            let _ = writeln!(io::stderr(), "{}", printable(&line.replace('\t', "    ")));
        }
    }
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let (output, find, show) = (args.output.clone(), args.find.clone(), args.show.clone());
    let common = Common { output, find, show, select: Select::default() };
    let mut session = Session::new(&common, Some("perf.data".into()), false)?;
    let is_on_screen = session.medium == Medium::Screen;
    if is_on_screen {
        session.unheeded([(args.archive.is_some(), "-o")], "on the screen, a key saves the window");
    } else {
        session.unheeded(args.show.of_annotations(), "only the screen shows code");
    }
    // Caught before there is anything to leave behind. The screen acts on them itself.
    let signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let (live, pipe) = Live::start(args.recording.options())?;
    session.settings.name = args.title();
    session.settings.request.input = live.folder().join("perf.data");
    session.settings.request.wait_for_downloads = false;
    let pace = Pace { delay: args.delay, window: Some(args.window).filter(|it| !it.is_zero()) };
    let recorder = Arc::new(Recorder { live, pace });
    let outcome = match is_on_screen {
        true => show_live(session, &recorder, pipe.into()),
        false => print_live(args, &session, &recorder, pipe.into(), signals),
    };
    let has_failed = outcome.as_ref().is_err_and(|error| !error.is::<Signalled>());
    if !is_on_screen || has_failed {
        recorder.pass_output_on();
    }
    outcome
}

fn show_live(mut session: Session, recorder: &Arc<Recorder>, pipe: OwnedFd) -> anyhow::Result<()> {
    let (request, supply) = (session.settings.request.clone(), Supply::Top(recorder.clone()));
    let first = session.interface.follow(&session.settings, supply, |screen| {
        recorder.feed(request, pipe, move |snapshot| screen.send(snapshot))
    })?;
    session.interact(Arc::new(first), Start::Symbols)
}

fn print_live(
    args: &Args,
    session: &Session,
    recorder: &Arc<Recorder>,
    pipe: OwnedFd,
    mut signals: Signals,
) -> anyhow::Result<()> {
    // Nothing queues up behind a slow reader.
    let (sender, snapshots) = sync_channel(0);
    let for_signals = sender.clone();
    std::thread::spawn(move || {
        signals.forever().try_for_each(|it| for_signals.send(Err(Signalled(it).into())).ok())
    });
    let request = session.settings.request.clone();
    let _feed = recorder.feed(request, pipe, move |snapshot| drop(sender.send(snapshot)));
    let (mut last, mut warned) = (None, Vec::new());
    let mut outcome = Ok(());
    for snapshot in snapshots {
        let view = match snapshot {
            Ok(recording) => last.insert(Arc::new(View::new(recording))),
            Err(error) => {
                outcome = Err(error);
                break;
            }
        };
        for warning in troubles(view.recording()) {
            if !warned.contains(&warning) {
                session.warn(warning);
                warned.push(warning);
            }
        }
        if !print_refresh(session, view)? || view.recording().completeness == Completeness::Whole {
            break;
        }
    }
    let Some(last) = last else { return outcome };
    session.warn_about(&last, 0.0);
    if let Some(status @ 1..) = recorder.status() {
        session.warn(format_args!("the recording ended with status {status}"));
    }
    if let Some(archive) = &args.archive {
        recorder.save(&last, archive).context("the last window was not saved")?;
    }
    outcome
}

fn troubles(recording: &Recording) -> impl Iterator<Item = &'static str> + use<> {
    let is_behind = recording.completeness == Completeness::Growing { is_behind: true };
    let troubles = [
        (is_behind, "the samples come faster than they are read; sample less often with -F"),
        (
            recording.profile.lost > 0,
            "perf has lost samples; sample less often with -F, or give it more room with -m",
        ),
    ];
    troubles.into_iter().filter_map(|(is_so, warning)| is_so.then_some(warning))
}

/// Returns whether anyone still reads the output.
fn print_refresh(session: &Session, view: &Arc<View>) -> anyhow::Result<bool> {
    let (options, mut is_read) = (session.settings.report.clone(), false);
    print(|out| {
        if session.medium == Medium::Json {
            let options = ReportOptions { totals: true, ..options };
            json::report(out, view, &report::json_reports(session, view, &options))?;
        } else {
            let report = Report::new(view.clone(), options);
            let mut printer = Printer { out, ascii: session.settings.ascii };
            printer.report(&report, report.entries.iter(), None, !session.common.output.quiet)?;
            printer.plain("")?;
        }
        out.flush().inspect(|()| is_read = true)
    })?;
    Ok(is_read)
}

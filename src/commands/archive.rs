//! `jittui archive`: a recording and the files that it needs, as one file for another machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{bail, ensure};
use indicatif::DecimalBytes;
use rustc_hash::FxHashSet;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::arguments::Find;
use super::output::{print, warn};
use crate::analysis::Disassembly;
use crate::code;
use crate::files::archive::{self, Summary};
use crate::files::{Bytes, Search};
use crate::ingest::{self, Request};
use crate::listing::{describe_diagnostic, plural};
use crate::model::{Diagnostic, ObjectKind, SiteId, Topic};
use crate::query::View;
use crate::store::Id;
use crate::words::printable;
use crate::work::{Cancelled, Progress, parallel};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "archive")]
pub struct Args {
    /// A recording, or an archive to add files to; - reads a pipe [default: perf.data]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,
    /// The archive to write
    #[arg(short, long, value_name = "FILE", default_value = "perf.jittui.tar.zst")]
    output: PathBuf,
    #[command(flatten)]
    contents: Contents,
    /// List the packed files
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    find: Find,
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Contents {
    /// Also pack the source files of the sampled functions
    #[arg(long, visible_alias = "sources")]
    source: bool,
    /// Pack only the sampled functions of each file, with their symbols and lines, and none of
    /// the program's data
    #[arg(long)]
    small: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    ensure!(args.output != *"-", "an archive is written whole or not at all, so -o needs a file");
    let input = args.file.as_ref().or(args.input.as_ref()).cloned().unwrap_or("perf.data".into());
    let request = Request {
        input,
        search: Search { notes_usage: args.contents.small, ..args.find.clone().into() },
        stacks: true,
        branches: true,
        wait_for_downloads: true,
        keeps_pipe: true,
        ..Request::default()
    };
    let view = Arc::new(View::new(ingest::load(&request, &Progress::default())?));
    ensure!(
        view.event.is_some(),
        "{} is a file of code and not a recording; it opens anywhere as it is",
        request.input.display()
    );
    let recording = request.spools.content_path(view.recording().finder().recording());
    let progress = cancelled_by_signal()?;
    let summary = match pack(&view, &recording, args.contents, &args.output, &progress) {
        Err(error) if error.is::<Cancelled>() => {
            bail!("interrupted; {} was not written", args.output.display())
        }
        packed => packed?,
    };
    warn_about_gaps(&view, &summary, args.contents.source);
    print(|out| {
        if args.verbose {
            for (kind, name) in &summary.files {
                writeln!(out, "{kind:<9} {}", printable(name))?;
            }
        }
        let output = args.output.to_string_lossy();
        let size = DecimalBytes(summary.size);
        let files = plural(summary.files.len() as u64, "file");
        writeln!(out, "{}: the recording and {files}, {size}", printable(&output))
    })
}

/// Packs what `view` shows. Its samples are in `recording`, a file or a folder of `--threads`.
pub fn pack(
    view: &Arc<View>,
    recording: &Path,
    contents: Contents,
    output: &Path,
    progress: &Progress,
) -> anyhow::Result<Summary> {
    let redact = || contents.small.then(|| view.recording().redacted(recording, progress));
    let (gathered, redacted) = parallel::join(|| gather(view, contents, progress), redact);
    gathered?;
    let finder = view.recording().finder();
    let Some(redacted) = redacted.transpose()? else {
        code::withhold_scripts(finder);
        return archive::pack(recording, finder, None, output, progress);
    };
    let profile = view.profile();
    let functions = profile.functions.values();
    let generated = functions.filter(|it| profile.object_of(it.symbol).kind == ObjectKind::Jit);
    let generated = generated.map(|it| it.address.0..it.address.0.saturating_add(it.size.into()));
    let mut excerpts =
        code::excerpts(finder, &Vec::from_iter(generated)).map_err(anyhow::Error::msg)?;
    for (name, copy) in redacted {
        excerpts.insert(name.clone().into(), Bytes::of(&copy, name.as_ref())?);
    }
    archive::pack(recording, finder, Some(&excerpts), output, progress)
}

/// Disassembles every function, so that the finder opens each file that a reader of the archive needs.
fn gather(view: &View, contents: Contents, progress: &Progress) -> Result<(), Cancelled> {
    const FUNCTIONS_PER_CHUNK: usize = 16;
    const SITES_PER_CHUNK: usize = 1024;
    let recording = view.recording();
    let profile = view.profile();
    let functions = profile.functions.iter().filter(|(_, function)| function.is_resolved());
    let functions = Vec::from_iter(functions.map(|(id, _)| id));
    let visit = |index: usize| {
        let function_ref = recording.function_ref(functions[index]);
        // Naming what a function calls can take a library that has no samples.
        for address in Disassembly::references(view, function_ref.clone()) {
            recording.look_up(&function_ref, address);
        }
        let lines = recording.lines(&function_ref);
        if contents.source {
            for frame in lines.runs.iter().flat_map(|run| &run.frames) {
                _ = lines.source(recording.finder(), &frame.file);
            }
        }
    };
    parallel::chunks_in_order(functions.len(), FUNCTIONS_PER_CHUNK, visit, |_| {
        progress.advance(0)
    })?;
    if contents.small {
        let visit = |index| _ = recording.inlined_at(SiteId::new(index));
        parallel::chunks_in_order(profile.sites.len(), SITES_PER_CHUNK, visit, |_| {
            progress.advance(0)
        })?;
    }
    Ok(())
}

/// Makes a signal cancel the packing with an error, so that the unfinished file is removed.
fn cancelled_by_signal() -> std::io::Result<Arc<Progress>> {
    let progress = Arc::new(Progress::default());
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let cancel = progress.clone();
    std::thread::spawn(move || signals.forever().for_each(|_| cancel.cancel()));
    Ok(progress)
}

fn warn_about_gaps(view: &View, summary: &Summary, sources: bool) {
    const SOURCES_NAMED: usize = 3;
    let diagnostics = &view.profile().diagnostics;
    for diagnostic in diagnostics {
        warn(describe_diagnostic(view, diagnostic));
    }
    // A missing file that only the annotations need has no diagnostic yet, since it has no samples.
    let topics = FxHashSet::from_iter(diagnostics.iter().filter_map(|said| said.topic.as_ref()));
    let is_of_kernel =
        |said: &&Diagnostic| matches!(said.topic, Some(Topic::KernelNames | Topic::KernelCode));
    let of_kernel = Vec::from_iter(diagnostics.iter().filter(is_of_kernel));
    let is_news = |missing: &&Diagnostic| {
        missing.topic.as_ref().is_none_or(|topic| !topics.contains(topic))
            && !of_kernel.iter().any(|said| said.cause.contains(&missing.cause))
    };
    summary.missing.iter().filter(is_news).for_each(warn);

    let missing = &summary.missing_sources;
    if sources && !missing.is_empty() {
        let files = plural(missing.len() as u64, "source file");
        let some = missing[..missing.len().min(SOURCES_NAMED)].join(", ");
        let more = if missing.len() > SOURCES_NAMED { ", …" } else { "" };
        warn(format_args!("{files} could not be found ({some}{more}); pass --source-dir DIR"));
    }
}

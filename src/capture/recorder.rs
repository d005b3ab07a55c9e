//! One run of `jittui record`.

use std::os::fd::AsFd;
use std::path::Path;
use std::{fs, io, thread};

use anyhow::Context;

use super::binaries::BinaryKeeper;
use super::copy::DumpReader;
use super::follow::StaleMaps;
use super::inventory::Inventory;
use super::jit_process::WatchContext;
use super::launch::{self, Launch};
use super::options::Options;
use super::outcome::Outcome;
use super::output::Output;
use super::perf_process::{self, Ended, HeldSignals, PerfProcess};
use super::runtime::{RecordedRuntimes, TOOLS};
use super::tap::{ControlFifo, Tap};
use super::watch::Watcher;
use super::{MAP_FOLDER, gather, hotspot};
use crate::files::own_folder::NOTES;
use crate::model::Diagnostic;

/// Runs `perf record` to its end. `say` is told what is added to the command. Call it while the
/// program has no other thread.
pub fn record(options: Options, say: impl Fn(&str)) -> anyhow::Result<Outcome> {
    launch::check(&options)?;
    // From here on, Ctrl-C ends only perf, and the recording is completed.
    let signals = HeldSignals::new()?;
    let mut output = Output::claim(&options.output)?;
    let folder = output.folder().to_owned();
    let launch = Launch::prepare(options, &folder);
    let launch = match launch.with_context(|| format!("cannot write to {}", folder.display())) {
        Ok(launch) => launch,
        Err(error) => {
            output.roll_back();
            return Err(error);
        }
    };
    let Launch { options, additions, .. } = &launch;
    if !options.perf.iter().any(|flag| flag == "-q" || flag == "--quiet") {
        additions.summary().inspect(|summary| say(&format!("adding {summary}")));
        if additions.silences_jvm {
            say("the JVM's own messages, such as those of -XX:+Print flags, go to its log");
        }
    }

    let stale = StaleMaps::in_folder(MAP_FOLDER.as_ref());
    let mut outcome = Outcome::default();
    let ended = run_perf(&launch, &mut output, &stale, &signals, &mut outcome.diagnostics);
    outcome.processor_time = ended.as_ref().map(|ended| ended.processor_time).unwrap_or_default();
    let status = ended.map(|ended| ended.status);

    let keeper = (!options.copies()).then(|| BinaryKeeper::new(&folder));
    let mut inventory = Inventory { keeper, ..Inventory::default() };
    let mut runtimes = RecordedRuntimes::new(additions);
    let recordings = output.recordings();
    let read = recordings.iter().map(|it| inventory.add(it, |record| runtimes.note(record)));
    let errors: Vec<_> = read.filter_map(Result::err).collect();
    outcome.diagnostics.extend(inventory.keeper.take().into_iter().flat_map(BinaryKeeper::finish));
    if !matches!(status, Ok(0)) && additions.silences_jvm {
        outcome.jvm_errors = hotspot::log::jvm_errors(&folder);
    }
    // A recording that cannot be read may still hold the user's samples.
    let has_run = inventory.has_run || !errors.is_empty() && is_more_than_a_header(&recordings);
    if !has_run && !matches!(status, Ok(0)) {
        output.roll_back();
        outcome.status = status?;
        outcome.diagnostics.extend(perf_process::paranoia());
        return Ok(outcome);
    }
    let unread = errors.iter().map(|error| format!("cannot look for jitdumps: {error:#}"));
    outcome.diagnostics.extend(unread.map(Diagnostic::new));
    let failures = gather::gather(&folder, &inventory, &stale);
    if failures.is_empty() {
        runtimes.remove_caused_files(&folder, &stale);
    }
    outcome.diagnostics.extend(failures);
    _ = fs::remove_dir_all(folder.join(TOOLS));
    let notes = runtimes.notes(options, &folder);
    if !notes.is_empty() {
        _ = fs::write(folder.join(NOTES), serde_json::to_vec_pretty(&notes)?);
    }
    outcome.diagnostics.extend(output.commit());
    Ok(Outcome { status: status?, recording: recordings.last().cloned(), ..outcome })
}

fn is_more_than_a_header(recordings: &[impl AsRef<Path>]) -> bool {
    const MAX_HEADER_SIZE: u64 = 64 << 10;
    recordings.iter().any(|it| it.as_ref().metadata().is_ok_and(|it| it.len() > MAX_HEADER_SIZE))
}

fn run_perf(
    launch: &Launch,
    output: &mut Output,
    stale: &StaleMaps,
    signals: &HeldSignals,
    diagnostics: &mut Vec<Diagnostic>,
) -> anyhow::Result<Ended> {
    let options = &launch.options;
    let mut ours = Vec::new();
    // Left to itself, perf would write the recording to standard output if that is a pipe.
    if !options.has_output {
        ours.extend(["-o".into(), options.output.clone().into_os_string()]);
    }
    if !options.copies() {
        return PerfProcess::start(&mut launch.perf(ours), Some(signals))?.wait(signals);
    }
    let can_ping = !options.rules_out_pings && launch::perf_has_control_fifo();
    let control = can_ping.then(ControlFifo::new).transpose()?;
    ours.push(control.as_ref().map_or("--no-buffering".into(), ControlFifo::option).into());
    let mut tap = Tap::of_file(&options.output, control);
    let events = Watcher::listen();
    let (stop, running) = io::pipe()?;
    let perf = PerfProcess::start(&mut launch.perf(ours), Some(signals))?;
    let root = options.records_command().then(|| perf.pid());
    let folder = &output.folder().to_owned();
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut runtimes = RecordedRuntimes::new(&launch.additions);
            let context = WatchContext { folder, reader: DumpReader::AtTheEnd, stale, events };
            Watcher::new(&options.attached, root, context).run(
                &mut tap,
                stop.as_fd(),
                |record| {
                    runtimes.note(record);
                    runtimes.make_private(record, folder, stale);
                },
                |new| {
                    diagnostics.extend(new);
                    output.update_fingerprint();
                },
            );
        });
        let _running = running;
        perf.wait(signals)
    })
}

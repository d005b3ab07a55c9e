//! One run of `jittui record`. The scratch folder lies beside the recording, and what is in it is
//! gathered afterwards, with the runtimes' own files, into the recording's folder.

use std::os::fd::AsFd;
use std::path::PathBuf;
use std::{io, thread};

use anyhow::{Context, ensure};

use super::copy::Reader;
use super::earlier::{self, Rotation};
use super::follow::Leftovers;
use super::gather::Gathering;
use super::inventory::Inventory;
use super::jit_process::Surroundings;
use super::launch::{self, Launch};
use super::litter::Litter;
use super::options::Options;
use super::outcome::Outcome;
use super::perf_process::{self, HeldSignals, PerfProcess};
use super::tap::{Prompter, Tap};
use super::watch::Watcher;
use super::{MAP_FOLDER, runtime};
use crate::model::Diagnostic;

/// A run of `perf record` that is ready to start.
pub struct Capture {
    launch: Launch,
    folder: PathBuf,
}

impl Capture {
    pub fn prepare(options: Options) -> anyhow::Result<Self> {
        let output = std::path::absolute(&options.output)?;
        let folder = output.parent().context("-o needs the name of a file")?.to_owned();
        ensure!(folder.is_dir(), "there is no folder {}; make it, or change -o", folder.display());
        Ok(Self {
            launch: Launch::prepare(options, &folder, "name another place with -o")?,
            folder,
        })
    }

    /// What is added to the command and its environment, and what follows from that.
    pub fn notices(&self) -> Vec<String> {
        let additions = &self.launch.additions;
        let silence =
            "the JVM's own messages, such as those of -XX:+Print flags, go to hotspot-PID.log";
        let added = additions.summary().map(|summary| format!("adding {summary}"));
        added.into_iter().chain(additions.silences_jvm().then(|| silence.into())).collect()
    }

    /// Runs perf to its end. Call it while the program has no other thread.
    pub fn run(self) -> anyhow::Result<Outcome> {
        // Until the scratch folder is gone, Ctrl-C ends only the recording.
        let signals = HeldSignals::new()?;
        self.run_holding(&signals)
    }

    fn run_holding(self, signals: &HeldSignals) -> anyhow::Result<Outcome> {
        let Self { launch: Launch { options, additions, scratch }, folder } = &self;
        let (leftovers, mut outcome) =
            (&Leftovers::in_folder(MAP_FOLDER.as_ref()), Outcome::default());
        earlier::make_way_for_likely_pids(folder, scratch);
        let rotation = Rotation::begin(&options.output, scratch);
        let status = self.record(leftovers, signals, &mut outcome.diagnostics);

        let gathering = Gathering { folder, scratch, leftovers };
        let (mut inventory, mut litter) = (Inventory::default(), Litter::new(additions, scratch));
        let mut recordings = gathering.recordings(&options.output);
        let read = recordings.iter().map(|it| inventory.add(it, |record| litter.note(record)));
        let errors: Vec<_> = read.filter_map(Result::err).collect();
        if !rotation.end(!inventory.has_run && !matches!(status, Ok(0))) {
            recordings.clear();
        }
        outcome.status = status?;
        if outcome.status != 0 && additions.silences_jvm() {
            outcome.last_words = runtime::java::last_words(scratch.path());
        }
        let Some(recording) = recordings.pop() else {
            outcome.diagnostics.extend(perf_process::paranoia().filter(|_| outcome.status != 0));
            return Ok(outcome);
        };
        let unread = errors.iter().map(|error| format!("cannot look for jitdumps: {error:#}"));
        let unkept = earlier::keep_binaries(&recording, &inventory.fresh_binaries).err();
        let unkept = unkept.map(|error| format!("cannot keep a copy of the program: {error}"));
        outcome.diagnostics.extend(unread.chain(unkept).map(Diagnostic::new));
        earlier::make_way(folder, &inventory.pids, scratch);
        outcome.gathered = gathering.gather(&inventory, &mut outcome.diagnostics);
        litter.remove_strays(folder);
        Ok(Outcome { recording: Some(recording), ..outcome })
    }

    /// Returns perf's status.
    fn record(
        &self,
        leftovers: &Leftovers,
        signals: &HeldSignals,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> anyhow::Result<u8> {
        let Launch { options, scratch, .. } = &self.launch;
        // Left to itself, perf would write the recording to standard output if that is a pipe.
        let output = ["-o".into(), options.output.clone().into_os_string()];
        let mut ours = Vec::from_iter(output.into_iter().filter(|_| !options.has_output));
        if !options.copies() {
            return PerfProcess::start(&mut self.launch.perf(ours), Some(signals))?.wait(signals);
        }
        let takes_prompts = !options.rules_out_prompts && launch::perf_takes_prompts();
        let prompter = takes_prompts.then(Prompter::new).transpose()?;
        ours.push(prompter.as_ref().map_or("--no-buffering".into(), Prompter::option).into());
        let mut tap = Tap::of_file(&options.output, prompter);
        let (events, (stop, running)) = (Watcher::listen(), io::pipe()?);
        let perf = PerfProcess::start(&mut self.launch.perf(ours), Some(signals))?;
        let root = options.records_command().then(|| perf.pid());
        thread::scope(|scope| {
            scope.spawn(|| {
                let (folder, reader) = (scratch.path(), Reader::Afterwards);
                let surroundings = Surroundings { folder, reader, leftovers, events };
                Watcher::new(&options.attached, root, surroundings).run(
                    &mut tap,
                    stop.as_fd(),
                    |_| {},
                    |new| diagnostics.extend(new),
                );
            });
            let _running = running;
            perf.wait(signals)
        })
    }
}

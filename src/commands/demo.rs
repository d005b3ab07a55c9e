//! `jittui demo`: real recordings, built into the program.

use std::process::ExitCode;

use anyhow::Context;
use clap::ValueEnum;

use super::arguments::{Common, OutputFlags};
use super::ignored::GivenFlag;
use super::plan::{Environment, Plan, Task};
use super::{Viewer, diff, loops, report};
use crate::analysis::Modeller;
use crate::compare::Sides;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "demo")]
pub struct Args {
    #[arg(value_enum, default_value_t = Demo::X86, ignore_case = true)]
    which: Demo,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Demo {
    /// A JIT for a tiny language, with call chains and source, recorded on an AMD Zen 5
    X86,
    /// A JIT on AArch64, whose hot loop is shaped like a Java benchmark's
    Arm64,
    /// A big-endian POWER8 program and its library, with call chains
    Ppc64,
    /// Loops that are each slow for another reason; llvm-mca's stored model says which
    Loops,
    /// A JIT before and after a change to two of its loops
    Diff,
}

const STORED_MODELS: &str = include_str!("../../assets/demo/models.jsonl");

macro_rules! embed {
    ($folder:literal: $($name:literal),+) => {
        &[$(($name, include_bytes!(concat!("../../assets/demo/", $folder, "/", $name)))),+]
    };
}

impl Demo {
    fn files(self) -> &'static [(&'static str, &'static [u8])] {
        match self {
            Self::X86 => {
                embed!("x86": "perf.data", "jit-14140.dump", "tiny", "primes.tiny", "tiny.c", "jitdump.h")
            }
            Self::Arm64 => {
                embed!("arm64": "perf.data", "jit-96.dump", "a64jit", "a64jit.c", "jitlog.h")
            }
            Self::Ppc64 => embed!("ppc64": "perf.data", "power", "libmix.so", "power.c", "mix.c"),
            Self::Loops => embed!("loops": "perf.data", "loops"),
            Self::Diff => {
                embed!("diff": "before/perf.data", "before/jit-25635.dump", "before/blend",
                "after/perf.data", "after/jit-25643.dump", "after/blend")
            }
        }
    }
}

/// The files are laid out in a temporary folder, and from there opened like any other recording.
pub fn run(args: Args, given: Vec<GivenFlag>) -> anyhow::Result<ExitCode> {
    let lay_out = || {
        let folder = crate::files::private_folder(std::env::temp_dir())?;
        for (name, bytes) in args.which.files() {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
            std::fs::write(path, bytes)?;
        }
        std::io::Result::Ok(folder)
    };
    let folder = lay_out()
        .context("cannot unpack the demo; set TMPDIR to a folder that you can write to")?;
    let file = |name| folder.path().join(name);
    let common = Common { output: args.output, ..Common::default() };
    let command = match args.which {
        Demo::Diff => {
            Viewer::Diff(diff::Args::of(file("before/perf.data"), file("after/perf.data"), common))
        }
        Demo::Loops => Viewer::Loops(loops::Args::of(file("perf.data"), common)),
        _ => Viewer::Default(report::Args::of(file("perf.data"), common)),
    };
    let env = Environment::of_process();
    let mut plan = Plan::new(&command, given, &env)?;
    // A demo comes without its machine's kernel and C library.
    plan.hides_diagnostics = true;
    plan.analysis.stored_models = STORED_MODELS;
    plan.analysis.modeller = matches!(args.which, Demo::Loops).then(Modeller::default);
    let name = args.which.to_possible_value().expect("no demo is hidden");
    plan.name = format!("demo {}", name.get_name());
    if let Task::Diff(diff::DiffTask { source: diff::Source::Files { names, .. }, .. }) =
        &mut plan.task
    {
        let titles = Sides { before: "demo, first run", after: "demo, second run" };
        *names = titles.map(|name| vec![name.into()]);
    }
    super::execute(&plan, env)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::analysis::{AnalysisOptions, Annotation, Modeller, NoModel};
    use crate::ingest::{self, Request};
    use crate::query::View;

    /// `UPDATE_MODELS=1 cargo test stored_model` asks llvm-mca again, which must know Zen 5.
    #[test]
    fn every_hot_loop_of_the_x86_demos_has_a_stored_model() {
        let is_update = std::env::var_os("UPDATE_MODELS").is_some();
        let modeller = Modeller::default();
        let options = AnalysisOptions {
            modeller: Some(modeller.clone()),
            stored_models: if is_update { "" } else { super::STORED_MODELS },
            ..AnalysisOptions::default()
        };
        let mut count = 0;
        for folder in ["x86", "loops", "diff/before", "diff/after"] {
            let input = format!("assets/demo/{folder}/perf.data").into();
            let recording =
                ingest::load(&Request { input, ..Request::default() }, &Default::default());
            let view = Arc::new(View::new(recording.unwrap()));
            for id in view.self_time().sampled_functions() {
                // This machine may or may not have the demo's kernel and C library.
                let object = &view.profile().object_of(view.profile().functions[id].symbol).name;
                if !["[jit]", "tiny", "loops", "blend"].contains(&object.as_str()) {
                    continue;
                }
                for model in Annotation::of_function(&view, id, &options).models.values() {
                    assert!(!matches!(model, Err(NoModel::Problem(_))), "{model:?}");
                    count += model.iter().filter(|it| is_update || it.is_stored).count();
                }
            }
        }
        assert!(count >= 20, "{count}");
        match is_update {
            true => {
                std::fs::write("assets/demo/models.jsonl", modeller.answers_to_store()).unwrap()
            }
            false => assert_eq!(modeller.answers_to_store(), "", "llvm-mca was run"),
        }
    }
}

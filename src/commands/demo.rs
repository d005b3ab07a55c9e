//! `jittui demo`: real recordings, built into the program.

use std::process::ExitCode;

use anyhow::Context;
use clap::ValueEnum;

use super::arguments::{Common, OutputFlags};
use super::ignored::GivenFlag;
use super::plan::{Environment, Plan, Task};
use super::{Viewer, diff, loops, report};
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
    /// A JIT that emits AVX2 pixel loops, recorded on an AMD Zen 5
    X86,
    /// A JIT on AArch64, whose hot loop is shaped like a Java benchmark's
    Arm64,
    /// A big-endian POWER8 program and its library, with call chains
    Ppc64,
    /// Loops that are each slow for another reason; the key B says which
    Loops,
    /// A JIT before and after a change to two of its loops
    Diff,
}

macro_rules! embed {
    ($folder:literal: $($name:literal),+) => {
        &[$(($name, include_bytes!(concat!("../../assets/demo/", $folder, "/", $name)))),+]
    };
}

impl Demo {
    fn files(self) -> &'static [(&'static str, &'static [u8])] {
        match self {
            Self::X86 => {
                embed!("x86": "perf.data", "jit-9489.dump", "blend", "blend.c", "jitdump.h")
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
    let name = args.which.to_possible_value().expect("no demo is hidden");
    plan.name = format!("demo {}", name.get_name());
    if let Task::Diff(task) = &mut plan.task {
        let names = Sides { before: "demo, first run", after: "demo, second run" };
        task.names = names.map(|name| vec![name.into()]);
    }
    super::execute(&plan, env)
}

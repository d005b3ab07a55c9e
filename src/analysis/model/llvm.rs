//! Finds and runs llvm-mca. We give the code to llvm-mc as bytes and pass its output on, so our
//! syntax need not match LLVM's.

use std::cmp::Reverse;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::simulation::{Iterations, Simulation};
use crate::isa;
use crate::model::Diagnostic;
use crate::store::SharedSort;
use crate::work::parallel;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// All loops in one run of llvm-mca get the same number of iterations. A short loop needs many to
/// fill the pipeline and to give a precise figure. For a long one, each takes milliseconds.
const MAX_SHORT_LOOP: usize = 64;
const SHORT_LOOP: Iterations = Iterations { timed: 12, steady: 100 };
const LONG_LOOP: Iterations = Iterations { timed: 4, steady: 8 };
/// The first version of LLVM whose JSON has every field that we read.
const MIN_VERSION: u32 = 13;

/// A loop to simulate, and the core to simulate it on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SimulationInput {
    pub triple: &'static str,
    pub core: &'static str,
    /// The values of `-mcpu` to try, in order.
    pub cpus: Vec<&'static str>,
    pub instructions: Vec<Vec<u8>>,
}

/// The `llvm-mca` and `llvm-mc` of one version of LLVM.
pub struct Llvm {
    mca: PathBuf,
    mc: PathBuf,
    version: u32,
    /// How long one run of a program may take.
    time_limit: Duration,
    /// The values of `-mcpu` that this version has been found to lack.
    unknown_cpus: Mutex<Vec<&'static str>>,
}

/// Why a simulation failed. The path is that of the program that failed.
pub enum Failure {
    UnknownCore,
    CannotRun(PathBuf, io::Error),
    TimedOut(PathBuf, Duration),
    Refused(PathBuf, String),
}

impl Llvm {
    pub fn new(mca: PathBuf, mc: PathBuf, version: u32, time_limit: Duration) -> Self {
        Self { mca, mc, version, time_limit, unknown_cpus: Mutex::default() }
    }

    /// Finds every `llvm-mca` and `llvm-mca-NN`, in the order of PATH. Within a folder, the newest
    /// comes first.
    pub fn installed() -> Vec<Self> {
        let in_folder = |folder: PathBuf| {
            let named = |entry: fs::DirEntry| {
                let name = entry.file_name();
                let suffix = name.to_str()?.strip_prefix("llvm-mca")?;
                let version = match suffix {
                    "" => version_of(entry.path()),
                    _ => suffix.strip_prefix('-')?.parse().ok()?,
                };
                let mc = format!("llvm-mc{suffix}");
                let beside = Some(folder.join(&mc)).filter(|path| path.exists());
                let mc = beside.unwrap_or_else(|| mc.into());
                Some(Self::new(entry.path(), mc, version, TIME_LIMIT))
            };
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let mut found: Vec<_> = entries.filter_map(named).collect();
            found.shared_sort_by_key(|llvm| (Reverse(llvm.version), llvm.mca.clone()));
            found
        };
        let mut all: Vec<Self> = Vec::new();
        for llvm in
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).flat_map(in_folder)
        {
            if all.iter().all(|earlier| earlier.version != llvm.version) {
                all.push(llvm);
            }
        }
        all
    }

    fn name(&self) -> String {
        if self.version == 0 { "llvm-mca".into() } else { format!("llvm-mca {}", self.version) }
    }

    /// LLVM's programs take longer to start than to simulate a loop, so each run gets many loops.
    fn simulate(
        &self,
        inputs: &[&SimulationInput],
        cpu: &'static str,
    ) -> Result<Vec<Simulation>, Failure> {
        let target = (inputs[0].triple, cpu);
        let mut texts = self.disassemble(inputs, target)?.into_iter();
        let mut groups = vec![(LONG_LOOP, Vec::new()), (SHORT_LOOP, Vec::new())];
        for (position, input) in inputs.iter().enumerate() {
            let len = input.instructions.len();
            let text = Vec::from_iter(texts.by_ref().take(len));
            groups[usize::from(len <= MAX_SHORT_LOOP)].1.push((position, text));
        }
        groups.retain(|(_, loops)| !loops.is_empty());
        let reports = parallel::map(&groups, |(iterations, loops)| {
            let texts = Vec::from_iter(loops.iter().map(|(_, text)| &text[..]));
            self.analyse(&texts, *iterations, target)
        });
        let mut simulations = Vec::new();
        for ((_, loops), report) in groups.iter().zip(reports) {
            simulations.extend(loops.iter().map(|&(position, _)| position).zip(report?));
        }
        simulations.shared_sort_by_key(|&(position, _)| position);
        Ok(simulations.into_iter().map(|(_, simulation)| simulation).collect())
    }

    /// A line of assembly for each instruction of all `inputs`.
    fn disassemble(
        &self,
        inputs: &[&SimulationInput],
        (triple, cpu): (&str, &str),
    ) -> Result<Vec<String>, Failure> {
        let instructions = || inputs.iter().flat_map(|input| &input.instructions);
        let mut hex = String::new();
        for bytes in instructions() {
            // The brackets make LLVM fail if it reads these bytes as anything but one instruction.
            let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
            let _ = writeln!(hex, "[{}]", bytes.join(" "));
        }
        let mut mc = Command::new(&self.mc);
        mc.args(["--disassemble", &format!("-triple={triple}"), &format!("-mcpu={cpu}")]);
        let text = run(&mut mc, &hex, self.time_limit)?;
        let is_code = |line: &&str| !line.is_empty() && !line.starts_with('.');
        let lines: Vec<_> = text.lines().map(str::trim).filter(is_code).collect();
        let rows = lines.split_inclusive(|line| !isa::llvm::is_prefix(line));
        let rows: Vec<_> = rows.map(|lines| lines.join(" ") + "\n").collect();
        if rows.len() != instructions().count() {
            return Err(Failure::Refused(
                self.mc.clone(),
                "it decodes the loop differently".into(),
            ));
        }
        Ok(rows)
    }

    /// Runs llvm-mca on `loops`, each of which is a list of lines of assembly.
    fn analyse(
        &self,
        loops: &[&[String]],
        iterations: Iterations,
        (triple, cpu): (&str, &'static str),
    ) -> Result<Vec<Simulation>, Failure> {
        let mut mca = Command::new(&self.mca);
        mca.args([format!("-mtriple={triple}"), format!("-mcpu={cpu}")]);
        mca.args([
            &format!("-iterations={}", iterations.timed + iterations.steady),
            "-json",
            "-timeline",
            "-timeline-max-cycles=0",
        ]);
        mca.arg(format!("-timeline-max-iterations={}", iterations.timed));
        let region =
            |rows: &&[String]| format!("# LLVM-MCA-BEGIN\n{}# LLVM-MCA-END\n", rows.concat());
        let json = run(&mut mca, &String::from_iter(loops.iter().map(region)), self.time_limit)?;
        let lens = Vec::from_iter(loops.iter().map(|rows| rows.len()));
        Simulation::read_all(&json, &lens, iterations, &self.name(), cpu)
            .ok_or_else(|| Failure::Refused(self.mca.clone(), "its report cannot be read".into()))
    }
}

/// Tries each value of `-mcpu` with each installed version until one succeeds. If none does, returns
/// the first failure other than an unknown core.
///
/// All `inputs` must be for one core. Several fail together at the first version that knows the core,
/// so that a loop never gets a worse model because of another loop.
pub fn simulate(
    installed: &[Llvm],
    inputs: &[&SimulationInput],
) -> Result<Vec<Simulation>, Failure> {
    let mut first = Failure::UnknownCore;
    for &cpu in &inputs[0].cpus {
        for llvm in installed.iter().filter(|llvm| !(1..MIN_VERSION).contains(&llvm.version)) {
            let unknown = || llvm.unknown_cpus.lock().expect("a look-up does not panic");
            if unknown().contains(&cpu) {
                continue;
            }
            match (llvm.simulate(inputs, cpu), &first) {
                (outcome @ (Ok(_) | Err(Failure::TimedOut(..))), _) => return outcome,
                (Err(Failure::UnknownCore), _) => unknown().push(cpu),
                (failed, _) if inputs.len() > 1 => return failed,
                (Err(failure), Failure::UnknownCore) => first = failure,
                _ => {}
            }
        }
    }
    Err(first)
}

/// The major version of LLVM that `program --version` prints, or 0.
fn version_of(program: PathBuf) -> u32 {
    let text = run(Command::new(program).arg("--version"), "", TIME_LIMIT).unwrap_or_default();
    let number = text.split_once("LLVM version ").and_then(|(_, rest)| rest.split('.').next());
    number.and_then(|number| number.parse().ok()).unwrap_or(0)
}

/// Runs the program and returns its output. Temporary files are used in place of pipes, so that
/// neither process can block the other.
fn run(command: &mut Command, input: &str, time_limit: Duration) -> Result<String, Failure> {
    let program = PathBuf::from(command.get_program());
    let text_of = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned())
    };
    let mut attempt = || {
        let mut stdin = tempfile::tempfile()?;
        let out = tempfile::tempfile()?;
        let err = tempfile::tempfile()?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        command.stdin(Stdio::from(stdin)).stdout(out.try_clone()?).stderr(err.try_clone()?);
        let mut child = command.spawn()?;
        let start = Instant::now();
        while start.elapsed() < time_limit {
            if let Some(status) = child.try_wait()? {
                return Ok(Some((status, text_of(out)?, text_of(err)?)));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        child.kill().and_then(|()| child.wait()).map(|_| None)
    };
    let (status, out, err) = match attempt() {
        Ok(Some(ended)) => ended,
        Ok(None) => return Err(Failure::TimedOut(program, time_limit)),
        Err(error) => return Err(Failure::CannotRun(program, error)),
    };
    // LLVM only warns about an unknown core or a line that it skips, so stderr must be checked.
    let complaint = err.lines().find_map(|line| {
        let kinds = ["error: ", "ERROR: ", "warning: invalid"];
        let at = kinds.iter().find_map(|kind| Some(line.find(kind)? + kind.find(' ')?))?;
        Some(line[at..].trim().trim_end_matches('.').to_owned())
    });
    let no_model = ["is not a recognized processor", "instruction-level scheduling information"];
    match complaint {
        _ if no_model.iter().any(|words| err.contains(words)) => Err(Failure::UnknownCore),
        Some(complaint) => Err(Failure::Refused(program, complaint)),
        None if !status.success() => Err(Failure::Refused(program, status.to_string())),
        None => Ok(out),
    }
}

impl Failure {
    pub fn explain(&self, installed: &[Llvm], input: &SimulationInput) -> Diagnostic {
        const INSTALL: &str = "install LLVM's tools (the package is called llvm)";
        const NEWER: &str = "install a newer LLVM (any llvm-mca-NN on PATH is found), or name another core with --cpuid";
        let (cause, remedy) = match (self, installed.iter().max_by_key(|llvm| llvm.version)) {
            (_, None) => ("the model needs llvm-mca, which is not on PATH".into(), INSTALL),
            (Self::UnknownCore, Some(newest)) => {
                (format!("{} has no model of {}", newest.name(), input.core), NEWER)
            }
            (Self::CannotRun(program, error), _) => {
                (format!("cannot run {}: {error}", program.display()), INSTALL)
            }
            (Self::TimedOut(program, limit), _) => {
                let program = program.display();
                let limit = limit.as_secs_f64();
                (
                    format!("{program} gave no answer in {limit} s"),
                    "check that it works outside jittui",
                )
            }
            (Self::Refused(program, why), _) => {
                (format!("{} fails on a loop for {}: {why}", program.display(), input.core), NEWER)
            }
        };
        Diagnostic::new(cause).with_remedy(remedy)
    }
}

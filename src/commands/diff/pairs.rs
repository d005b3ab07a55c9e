//! The folder that `diff --run` records into: `before-N/perf.data`, `after-N/perf.data` and a manifest.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::compare::{RunTimes, Side, Sides};
use crate::files::{Readers, write_whole};

pub const MANIFEST: &str = "runs.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    /// The commands are used only for titles. jittui never runs a command from this file.
    pub commands: Sides<String>,
    pub pairs: Vec<Sides<RunTimes>>,
}

impl Manifest {
    pub fn new(commands: Sides<String>) -> Self {
        Self { version: VERSION, commands, pairs: Vec::new() }
    }

    pub fn read(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(MANIFEST);
        let read = || {
            let manifest: Self = serde_json::from_slice(&fs::read(&path)?)?;
            ensure!(manifest.version == VERSION, "it is from a later jittui");
            ensure!(!manifest.pairs.is_empty(), "it lists no runs");
            Ok(manifest)
        };
        read().with_context(|| {
            format!(
                "cannot read {} (--before and --after open the runs without it)",
                path.display()
            )
        })
    }

    pub fn write(&self, folder: &Path) -> anyhow::Result<()> {
        let path = folder.join(MANIFEST);
        let json = serde_json::to_vec_pretty(self)?;
        write_whole(&path, Readers::Owner, |out| out.write_all(&json))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// The folder of one run. `pair` counts from 0.
pub fn run_folder(folder: &Path, side: Side, pair: usize) -> PathBuf {
    folder.join(format!("{}-{}", side.name(), pair + 1))
}

pub fn recording(folder: &Path, side: Side, pair: usize) -> PathBuf {
    run_folder(folder, side, pair).join("perf.data")
}

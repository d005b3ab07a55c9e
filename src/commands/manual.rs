//! `jittui man` and `jittui completions`, both made from the definitions of the arguments.

use std::path::PathBuf;

use anyhow::Context;
use clap::Command;

use super::output::print;

#[derive(Clone, Debug, clap::Args)]
pub struct ManArgs {
    /// Write a page for each command into DIR, in place of printing the first
    dir: Option<PathBuf>,
}

#[derive(Clone, Debug, clap::Args)]
pub struct CompletionArgs {
    shell: clap_complete::Shell,
}

pub fn man(args: &ManArgs, command: Command) -> anyhow::Result<()> {
    let Some(dir) = &args.dir else {
        return print(|out| clap_mangen::Man::new(command).render(out));
    };
    let written =
        std::fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(command, dir));
    written.with_context(|| format!("cannot write the pages into {}", dir.display()))
}

pub fn completions(args: &CompletionArgs, mut command: Command) -> anyhow::Result<()> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "jittui", &mut script);
    print(|out| out.write_all(&script))
}

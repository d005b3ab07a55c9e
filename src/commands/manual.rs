//! `jittui man` and `jittui completions`, both made from the definitions of the arguments.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Command;

use super::output::print;
use crate::files::{Readers, write_whole};

#[derive(Clone, Debug, clap::Args)]
pub struct ManArgs {
    /// Write a page for each command into DIR, instead of printing the main page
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
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let written = std::fs::create_dir_all(dir).and_then(|()| write_pages(&command, dir));
    written.with_context(|| format!("cannot write the pages into {}", dir.display()))
}

fn write_pages(command: &Command, dir: &Path) -> std::io::Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    write_whole(&dir.join(page.get_filename()), Readers::Anyone, |out| page.render(out))?;
    let mut subcommands = command.get_subcommands().filter(|command| !command.is_hide_set());
    subcommands.try_for_each(|command| write_pages(command, dir))
}

pub fn completions(args: &CompletionArgs, mut command: Command) -> anyhow::Result<()> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "jittui", &mut script);
    print(|out| out.write_all(&script))
}

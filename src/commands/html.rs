//! `--html FILE`, which several commands have.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::output::{print, say};
use super::session::Session;
use crate::export::html::{self, Contents, Focus, Page};
use crate::files::{Readers, write_whole};
use crate::listing::{Options, ReportOptions, WORTH_A_WARNING, count};
use crate::query::View;

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "page")]
pub struct Flag {
    /// Write one page that needs no network and no jittui; - is standard output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "tui", "stdio"], help_heading = "Output")]
    html: Option<PathBuf>,
}

impl Flag {
    pub fn is_given(&self) -> bool {
        self.html.is_some()
    }

    fn file(&self) -> Option<&Path> {
        self.html.as_deref().filter(|&path| path != Path::new("-"))
    }

    /// In `--html perf.data` the user has forgotten the page's name, and must not lose the recording.
    pub fn check(&self) -> anyhow::Result<()> {
        const START: &[u8] = b"<!doctype html";
        let Some(path) = self.file().filter(|path| path.is_file()) else { return Ok(()) };
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(START.len() as u64).read_to_end(&mut start))
            .with_context(|| format!("cannot open {}", path.display()))?;
        let is_named_so = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("html"));
        ensure!(
            is_named_so || start.is_empty() || start.eq_ignore_ascii_case(START),
            "{} exists and is no web page; give --html the name of the page to write",
            path.display()
        );
        Ok(())
    }

    pub fn save(&self, page: &Page, quiet: bool) -> anyhow::Result<()> {
        let Some(path) = self.file() else { return print(|out| page.write(out)) };
        let mut bytes = Vec::new();
        page.write(&mut bytes)
            .and_then(|()| write_whole(path, Readers::Anyone, |out| out.write_all(&bytes)))
            .with_context(|| format!("cannot write {}", path.display()))?;
        if !quiet {
            say(format_args!(
                "wrote {} ({} kB)",
                path.display(),
                count(bytes.len().div_ceil(1000) as u64)
            ));
        }
        Ok(())
    }

    pub fn save_profile(
        &self,
        session: &Session,
        view: &Arc<View>,
        focus: Focus,
    ) -> anyhow::Result<()> {
        let settings = &session.settings;
        session.warn_about(view, WORTH_A_WARNING);
        session.warn_if_empty(view, true);
        session.mention_other_cores(view);
        let contents = Contents {
            name: settings.name.clone(),
            report: ReportOptions { totals: true, ..settings.report.clone() },
            analysis: settings.analysis.clone(),
            options: Options { source: !session.common.show.no_source, ..settings.options },
            focus,
        };
        self.save(&html::profile(view, &contents), session.common.output.quiet)
    }
}

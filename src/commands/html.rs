//! Writes the page of `--html FILE`.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::output::{print, say};
use super::session::Session;
use crate::export::html::{self, Contents, Focus, Page};
use crate::files::{Readers, write_whole};
use crate::listing::{MIN_WARNING_SHARE, count};
use crate::query::View;

/// Refuses to replace a file that is not a page. In `--html perf.data` the user has forgotten the
/// page's name, and must not lose the recording.
pub fn check(path: &Path) -> anyhow::Result<()> {
    const DOCTYPE: &[u8] = b"<!doctype html";
    if path == "-" || !path.is_file() {
        return Ok(());
    }
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(DOCTYPE.len() as u64).read_to_end(&mut start))
        .with_context(|| format!("cannot open {}", path.display()))?;
    let has_extension = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("html"));
    ensure!(
        has_extension || start.is_empty() || start.eq_ignore_ascii_case(DOCTYPE),
        "{} exists and is not a web page; give --html the name of the page to write",
        path.display()
    );
    Ok(())
}

pub fn save(session: &Session, path: &Path, page: &Page) -> anyhow::Result<()> {
    if path == "-" {
        return print(|out| page.write(out));
    }
    let mut bytes = Vec::new();
    page.write(&mut bytes)
        .and_then(|()| write_whole(path, Readers::Anyone, |out| out.write_all(&bytes)))
        .with_context(|| format!("cannot write {}", path.display()))?;
    if !session.plan.quiet {
        let kilobytes = count(bytes.len().div_ceil(1000) as u64);
        say(format_args!("wrote {} ({kilobytes} kB)", path.display()));
    }
    Ok(())
}

pub fn save_profile(
    session: &Session,
    path: &Path,
    view: &Arc<View>,
    focus: Focus,
) -> anyhow::Result<()> {
    let plan = session.plan;
    session.warn_about(view, MIN_WARNING_SHARE);
    session.warn_if_empty(view);
    session.mention_other_cores(view);
    let contents = Contents {
        name: plan.name.clone(),
        report: plan.report.clone(),
        analysis: plan.analysis.clone(),
        options: plan.listing,
        focus,
    };
    save(session, path, &html::profile(view, &contents))
}

//! A recording that is shown while it is read: the row that says so, and the keys that go with it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use indicatif::DecimalBytes;

use super::app::App;
use super::keys::{Action, Section, actions};
use super::saving::first_free;
use super::screen::Screen;
use super::screens::page::Page;
use super::shared::{Effect, Shared};
use crate::ingest::Completeness;
use crate::listing::{Line, Role, plural};
use crate::query::View;

/// The program that `jittui top` records.
pub trait Watched: Send + Sync {
    /// For how long its samples count; `None` is for ever.
    fn window(&self) -> Option<Duration>;
    fn output(&self) -> String;
    /// As a shell gives it, once the program has ended.
    fn status(&self) -> Option<u8>;
    /// Writes an archive of the view's recording, and returns its size.
    fn save(&self, view: &Arc<View>, archive: &Path) -> anyhow::Result<u64>;
}

/// Where samples come from as they are taken.
#[derive(Clone, Default)]
pub enum Supply {
    /// They were all taken before.
    #[default]
    File,
    /// A perf that the user runs.
    Pipe,
    Top(Arc<dyn Watched>),
}

actions! {
    pub enum FreezeAction => freeze;
    "Live" {
        Freeze  "X"  "freeze the view while the recording goes on, or thaw it"
    }
}

actions! {
    pub enum TopAction => act;
    "Live" {
        Clear       "K"  "forget the samples so far"
        SaveWindow  "W"  "save what is shown as the archive top.N.jittui.tar.zst"
        Output      "D"  "the command's output"
    }
}

pub const KEYS: &[Section] = &[FreezeAction::ALL, TopAction::ALL];

impl Supply {
    pub(super) fn keys(&self) -> &'static [Section] {
        match self {
            Self::File => &[],
            Self::Pipe => &[FreezeAction::ALL],
            Self::Top(_) => KEYS,
        }
    }
}

fn freeze(_: &mut dyn Screen, FreezeAction::Freeze: FreezeAction, shared: &mut Shared) {
    match shared.view.recording().completeness {
        Completeness::Whole => shared.say("The recording has ended"),
        _ => shared.is_frozen ^= true,
    }
}

fn act(_: &mut dyn Screen, action: TopAction, shared: &mut Shared) {
    let Supply::Top(watched) = shared.supply.clone() else { return };
    match action {
        TopAction::Clear if watched.status().is_some() => shared.say("The recording has ended"),
        TopAction::Clear => {
            shared.is_frozen = false;
            shared.defer(App::drop_pending_snapshot);
            shared.effects.push(Effect::Clear);
        }
        TopAction::SaveWindow => {
            let view = shared.view.clone();
            let work = move |_: &_| {
                let name = first_free((0..).map(|number| format!("top.{number}.jittui.tar.zst")));
                watched.save(&view, name.as_ref()).map(|size| (name, DecimalBytes(size)))
            };
            shared.start("Saving", work, |_: &mut dyn Screen, shared, saved| match saved {
                Ok((name, size)) => shared.say(format!("Saved to {name}, {size}")),
                Err(error) => shared.complain(format!("{error:#}")),
            });
        }
        TopAction::Output => {
            let output = watched.output();
            // A terminal would show only what follows a line's last carriage return.
            let shown = |line: &str| line.rsplit('\r').next().unwrap_or(line).replace('\t', "    ");
            let lines = output.lines().map(|line| Line::of(Role::Plain, shown(line)));
            match output.is_empty() {
                true => shared.say("There has been no output"),
                false => shared.open(Page::new("Output", lines.collect(), 0).at_its_end()),
            }
        }
    }
}

/// Says that the numbers are not those of a whole recording, unless they are.
pub fn banner(shared: &Shared) -> Option<Line> {
    let (recording, mut line) = (shared.view.recording(), Line::of(Role::Plain, " "));
    let watched = if let Supply::Top(watched) = &shared.supply { Some(watched) } else { None };
    let has_ended = recording.completeness == Completeness::Whole;
    match (recording.completeness, watched.map(|watched| watched.status())) {
        (Completeness::Partial { read, total }, _) => {
            let share = (read * 100 / total.max(1)).min(99);
            line.push(Role::Warning, format!("Partial: {share}% of the file"));
            line.push(Role::Faint, " · the numbers change as the rest is read");
            return Some(line);
        }
        (Completeness::Whole, None) => return None,
        (Completeness::Whole, Some(None | Some(0))) => line.push(Role::Key, "Ended with status 0"),
        (Completeness::Whole, Some(Some(status))) => {
            line.push(Role::Warning, format!("Ended with status {status}"))
        }
        _ if shared.is_frozen => line.push(Role::Warning, "Frozen"),
        (Completeness::Growing { is_behind: true }, _) => {
            line.push(Role::Warning, "Falling behind")
        }
        (Completeness::Growing { .. }, _) => line.push(Role::Key, "Live"),
    };
    match watched.and_then(|watched| watched.window()) {
        Some(window) => line.push(Role::Plain, format!(" · the last {} s", window.as_secs_f64())),
        None if has_ended => &mut line,
        None => line.push(Role::Plain, " · all samples so far"),
    };
    if recording.profile.lost > 0 {
        line.push(
            Role::Warning,
            format!(" · perf lost {}", plural(recording.profile.lost, "sample")),
        );
    }
    line.space(1);
    let hints: [(Action, _); 4] = [
        (FreezeAction::Freeze.into(), if shared.is_frozen { "thaw" } else { "freeze" }),
        (TopAction::Clear.into(), "clear"),
        (TopAction::SaveWindow.into(), "save"),
        (TopAction::Output.into(), "output"),
    ];
    for (action, word) in &hints[if has_ended { 2 } else { 0 }..] {
        if let Some(key) = shared.bindings.of(*action).and_then(|binding| binding.key()) {
            line.push(Role::Key, format!("  {key}")).push(Role::Faint, format!(" {word}"));
        }
    }
    Some(line)
}

//! A recording that is shown while it is read: the banner that says that it is partial or live, and
//! the keys for it.

use std::path::Path;
use std::time::Duration;

use indicatif::DecimalBytes;

use self::LiveAction::{Clear, Freeze, Output, SaveWindow};
use super::saving::first_free;
use super::screens::popup::Popup;
use crate::ingest::Completeness;
use crate::listing::plural;
use crate::tui::prelude::*;

/// The program that `jittui top` records.
pub trait RecordedProgram: Send + Sync {
    /// How long a sample stays in the profile, or `None` if it stays for ever.
    fn window(&self) -> Option<Duration>;
    fn output(&self) -> String;
    /// The exit status as a shell gives it, once the program has ended.
    fn status(&self) -> Option<u8>;
    /// Writes an archive of the view's recording, and returns its size.
    fn save(&self, view: &Arc<View>, archive: &Path) -> anyhow::Result<u64>;
}

/// Where the samples come from.
#[derive(Clone, Default)]
pub enum SampleSource {
    /// The samples are in a file that is complete.
    #[default]
    File,
    /// The samples come from a perf that the user runs.
    Pipe,
    Top(Arc<dyn RecordedProgram>),
}

actions! {
    pub enum LiveAction => act, |_: &dyn Screen, action, shared| state_of(action, shared);
    "Live" {
        Freeze      "X"  "freeze the view while the recording goes on, or thaw it"
        Clear       "K"  "forget the samples so far"
        SaveWindow  "W"  "save what is shown as the archive top.N.jittui.tar.zst"
        Output      "D"  "the command's output"
    }
}

pub const KEYS: &[Section] = &[LiveAction::ALL];

fn state_of(action: LiveAction, shared: &Shared) -> State {
    let has_ended = shared.view.recording().completeness == Completeness::Whole;
    match (action, &shared.supply) {
        (Freeze | Clear, _) if has_ended => State::Refused("The recording has ended"),
        (Freeze, _) | (_, SampleSource::Top(_)) => State::Ready,
        _ => State::Refused("This only works in jittui top"),
    }
}

fn act(_: &mut dyn Screen, action: LiveAction, shared: &mut Shared) {
    match (action, shared.supply.clone()) {
        (Freeze, _) => shared.is_frozen ^= true,
        (_, SampleSource::File | SampleSource::Pipe) => {}
        (Clear, _) => {
            shared.is_frozen = false;
            shared.defer(App::drop_pending_snapshot);
            shared.effects.push(Effect::Clear);
        }
        (SaveWindow, SampleSource::Top(watched)) => {
            let view = Arc::new(shared.view.with_own_code(None));
            let work = move |_: &_| {
                let name = first_free((0..).map(|number| format!("top.{number}.jittui.tar.zst")));
                watched.save(&view, name.as_ref()).map(|size| (name, DecimalBytes(size)))
            };
            shared.start("Saving", work, |_: &mut dyn Screen, shared, saved| match saved {
                Ok((name, size)) => shared.say(format!("Saved to {name}, {size}")),
                Err(error) => shared.warn(format!("{error:#}")),
            });
        }
        (Output, SampleSource::Top(watched)) => {
            let output = watched.output();
            // A terminal would show only what follows a line's last carriage return.
            let shown = |line: &str| line.rsplit('\r').next().unwrap_or(line).replace('\t', "    ");
            let lines = output.lines().map(|line| Line::of(Role::Plain, shown(line)));
            let mut page = Popup::page("Output", lines.collect(), 0);
            page.opens_at_its_end = true;
            if output.is_empty() {
                shared.say("There has been no output")
            } else {
                shared.open(page)
            }
        }
    }
}

/// The row that says that the recording is partial, live or frozen. A whole file has none.
pub fn banner(shared: &Shared) -> Option<Line> {
    let recording = shared.view.recording();
    let mut line = Line::of(Role::Plain, " ");
    let watched =
        if let SampleSource::Top(watched) = &shared.supply { Some(watched) } else { None };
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
        let lost = plural(recording.profile.lost, "sample");
        line.push(Role::Warning, format!(" · perf lost {lost}"));
    }
    line.space(1);
    let freeze = if shared.is_frozen { "thaw" } else { "freeze" };
    let hints = [(Freeze, freeze), (Clear, "clear"), (SaveWindow, "save"), (Output, "output")];
    for (action, word) in hints {
        if !matches!(state_of(action, shared), State::Refused(_)) {
            line.push(Role::Key, format!("  {}", shared.key(action)))
                .push(Role::Faint, format!(" {word}"));
        }
    }
    Some(line)
}

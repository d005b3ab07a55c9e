//! Drawing the timeline.

use super::{Axis, TimelineAction, TimelinePanel};
use crate::listing::{Heat, Line, Role, percent, plural, short_name};
use crate::model::{ObjectKind, Time};
use crate::query::{Track, View, Weight};
use crate::tui::canvas::Canvas;
use crate::tui::shared::Shared;

const LEVELS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Slices from one time on the axis to the next.
const TICK: usize = 12;

struct Tracks<'a> {
    view: &'a View,
    whole: Weight,
    panel: &'a TimelinePanel,
    label_width: usize,
}

pub fn draw(canvas: &mut Canvas, panel: &TimelinePanel, view: &View, whole: Weight, legend: &str) {
    let area = panel.room;
    let tracks = Tracks { view, whole, panel, label_width: Axis::label_width(area.width.into()) };
    let (timeline, profile) = (&panel.timeline, view.profile());
    let peak = |track: &Track| track.slices.iter().copied().max().unwrap_or_default();
    let thread_peak =
        timeline.threads.iter().map(|(_, track)| peak(track)).max().unwrap_or_default();

    let mut lines = vec![tracks.axis(legend)];
    if panel.has_loads() {
        let most = timeline.loads.iter().copied().max().unwrap_or(1);
        let glyph = |slice: usize| match timeline.loads[slice] {
            0 => ' ',
            loads if loads * 4 >= most => '◆',
            _ => '·',
        };
        lines.push(tracks.row("JIT compilations", "", Role::Object(ObjectKind::Jit), glyph));
    }
    if let Some(symbol) = panel.axis.symbol {
        let scale = peak(&timeline.symbol).max(thread_peak);
        lines.push(tracks.track(
            &short_name(profile.symbols[symbol].label(), tracks.name_width()),
            &timeline.symbol,
            scale,
            Role::Heat(Heat::Warm),
        ));
    }
    if timeline.threads.len() > 1 {
        lines.push(tracks.track("all threads", &timeline.all, peak(&timeline.all), Role::Label));
    }
    let room = usize::from(area.height).saturating_sub(lines.len() + 1);
    let threads = timeline.threads.iter().skip(panel.first_thread).take(room);
    let hidden = timeline.threads.len() - threads.len();
    lines.extend(threads.map(|(id, track)| {
        let thread = &profile.threads[*id];
        tracks.track(&format!("{} {}", thread.tid.0, thread.name), track, thread_peak, Role::Label)
    }));
    let more = if hidden > 0 {
        format!("⋯ {}", plural(hidden as u64, "more thread"))
    } else {
        String::new()
    };
    let mark = |slice| {
        if slice == panel.slice {
            '▲'
        } else if panel.chosen().contains(&slice) {
            '─'
        } else {
            ' '
        }
    };
    lines.push(tracks.row(&more, "", Role::Key, mark));
    canvas.lines(area, lines);
}

impl Tracks<'_> {
    fn name_width(&self) -> usize {
        self.label_width.saturating_sub(9)
    }

    fn axis(&self, legend: &str) -> Line {
        let slices = self.panel.timeline.slices;
        let mut line = Line::default();
        line.right(Role::Faint, legend, self.label_width.saturating_sub(1));
        line = line.cut(self.label_width);
        for slice in (0..slices.count.saturating_sub(TICK / 2)).step_by(TICK) {
            let time = seconds(self.view, self.panel, *slices.times(slice, slice).start());
            line.pad_to(self.label_width + slice).push(Role::Faint, format!("▏{time}"));
        }
        line
    }

    fn track(&self, name: &str, track: &Track, peak: Weight, role: Role) -> Line {
        let share = percent(track.total.percent_of(self.whole));
        let level = |slice: usize| (track.slices[slice].percent_of(peak) * 0.08).ceil() as usize;
        self.row(name, &share, role, |slice| LEVELS[level(slice).min(8)])
    }

    /// Slices that the filter cuts off are faint.
    fn row(&self, name: &str, share: &str, role: Role, glyph: impl Fn(usize) -> char) -> Line {
        let slices = self.panel.timeline.slices;
        let mut line = Line::of(Role::Plain, " ");
        line.left(Role::Plain, name, self.name_width()).right(Role::Faint, share, 7);
        line = line.cut(self.label_width);
        line.pad_to(self.label_width);
        for slice in 0..slices.count {
            let times = slices.times(slice, slice);
            let overlaps = |range: &std::ops::RangeInclusive<Time>| {
                range.start() <= times.end() && times.start() <= range.end()
            };
            let role = match self.view.filter.times() {
                _ if self.panel.chosen().contains(&slice) => Role::Heat(Heat::Hot),
                Some(ranges) if !ranges.iter().any(overlaps) => Role::Faint,
                _ => role,
            };
            line.push(role, glyph(slice).encode_utf8(&mut [0; 4]));
        }
        line
    }
}

/// From the first sample, with as many decimals as tell two slices apart.
fn seconds(view: &View, panel: &TimelinePanel, time: Time) -> String {
    let slice = panel.timeline.slices.times(0, 0);
    let decimals =
        (-slice.end().seconds_since(*slice.start()).log10()).ceil().clamp(0.0, 6.0) as usize;
    format!("{:.decimals$}s", time.seconds_since(view.span().0))
}

pub fn status(panel: &TimelinePanel, shared: &Shared) -> Line {
    if shared.view.span().0 == shared.view.span().1 {
        return Line::of(Role::Warning, super::NO_TIMES);
    }
    let (from, to) = panel.chosen_times().into_inner();
    let weight: Weight = panel.timeline.all.slices[panel.chosen()].iter().copied().sum();
    let loads: u64 = panel.timeline.loads[panel.chosen()].iter().sum();
    let mut facts = vec![
        format!("{} to {}", seconds(&shared.view, panel, from), seconds(&shared.view, panel, to)),
        plural(weight.samples, "sample"),
    ];
    facts.extend((loads > 0).then(|| plural(loads, "compilation")));
    facts.push(match panel.anchor {
        Some(_) => format!("{} filters by this range", shared.key(TimelineAction::Mark)),
        None => format!(
            "{} and {} move the cursor",
            shared.key(TimelineAction::Left),
            shared.key(TimelineAction::Right)
        ),
    });
    Line::of(Role::Faint, facts.join(" · "))
}

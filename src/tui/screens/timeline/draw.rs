//! The rows of the timeline, and its status line.

use std::ops::RangeInclusive;

use super::{NO_TIMES, TimelineAction, TimelinePanel, label_width};
use crate::listing::{Heat, percent, plural, short_name};
use crate::model::{ObjectKind, Time};
use crate::query::{Track, Weight};
use crate::tui::prelude::*;

const LEVELS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The number of slices from one time on the axis to the next.
const TICK: usize = 12;

/// A bar that has its full height at `peak`.
pub fn level(weight: Weight, peak: Weight) -> char {
    LEVELS[((weight.percent_of(peak) * 0.08).ceil() as usize).min(8)]
}

impl TimelinePanel {
    pub(super) fn lines(&self, shared: &Shared) -> Vec<Line> {
        let Self { timeline, room, .. } = self;
        let profile = shared.view.profile();
        let peak = |track: &Track| track.slices.iter().copied().max().unwrap_or_default();
        let thread_peak = timeline.threads.iter().map(|it| peak(&it.1)).max().unwrap_or_default();
        let track = |name: &str, track: &Track, peak: Weight, role| {
            let share = percent(track.total.percent_of(shared.whole()));
            self.row(shared, [name, &share], role, |slice| level(track.slices[slice], peak))
        };
        let mut lines = vec![self.ticks(shared)];
        if self.has_loads() {
            let max = timeline.loads.iter().copied().max().unwrap_or(1);
            let glyph = |slice: usize| match timeline.loads[slice] {
                0 => ' ',
                loads if loads * 4 >= max => '◆',
                _ => '·',
            };
            lines.push(self.row(
                shared,
                ["JIT compilations", ""],
                Role::Object(ObjectKind::Jit),
                glyph,
            ));
        }
        if let Some(symbol) = self.axis.symbol {
            let name = short_name(profile.symbols[symbol].label(), self.name_width());
            let scale = peak(&timeline.symbol).max(thread_peak);
            lines.push(track(&name, &timeline.symbol, scale, Role::Heat(Heat::Warm)));
        }
        if timeline.threads.len() > 1 {
            lines.push(track("all threads", &timeline.all, peak(&timeline.all), Role::Label));
        }
        let room = usize::from(room.height).saturating_sub(lines.len() + 1);
        let threads = timeline.threads.iter().skip(self.first_thread).take(room);
        let hidden = (timeline.threads.len() - threads.len()) as u64;
        for (id, own) in threads {
            let thread = &profile.threads[*id];
            lines.push(track(
                &format!("{} {}", thread.tid.0, thread.name),
                own,
                thread_peak,
                Role::Label,
            ));
        }
        let more =
            if hidden > 0 { format!("⋯ {}", plural(hidden, "more thread")) } else { "".into() };
        let mark = |slice| match self.chosen().contains(&slice) {
            true if slice == self.slice => '▲',
            true => '─',
            false => ' ',
        };
        lines.push(self.row(shared, [&more, ""], Role::Key, mark));
        lines
    }

    fn name_width(&self) -> usize {
        label_width(self.room.width.into()).saturating_sub(9)
    }

    fn ticks(&self, shared: &Shared) -> Line {
        let slices = self.timeline.slices;
        let start = label_width(self.room.width.into());
        let mut line =
            Line::of(Role::Faint, format!("{:>27} ", shared.legend_of_shares())).cut(start);
        for slice in (0..slices.count.saturating_sub(TICK / 2)).step_by(TICK) {
            let time = self.seconds(&shared.view, *slices.times(slice, slice).start());
            line.pad_to(start + slice).push(Role::Faint, format!("▏{time}"));
        }
        line
    }

    /// Slices that the filter cuts off are faint.
    fn row(
        &self,
        shared: &Shared,
        label: [&str; 2],
        role: Role,
        glyph: impl Fn(usize) -> char,
    ) -> Line {
        let start = label_width(self.room.width.into());
        let mut line = Line::of(Role::Plain, " ");
        line.left(Role::Plain, label[0], self.name_width()).right(Role::Faint, label[1], 7);
        line = line.cut(start);
        line.pad_to(start);
        for slice in 0..self.timeline.slices.count {
            let (from, to) = self.timeline.slices.times(slice, slice).into_inner();
            let overlaps =
                |range: &RangeInclusive<Time>| *range.start() <= to && from <= *range.end();
            let role = match shared.view.filter.times() {
                _ if self.chosen().contains(&slice) => Role::Heat(Heat::Hot),
                Some(ranges) if !ranges.iter().any(overlaps) => Role::Faint,
                _ => role,
            };
            line.push(role, glyph(slice).encode_utf8(&mut [0; 4]));
        }
        line
    }

    /// The time since the first sample, with as many decimals as tell two slices apart.
    fn seconds(&self, view: &View, time: Time) -> String {
        let (start, end) = self.timeline.slices.times(0, 0).into_inner();
        let decimals = (-end.seconds_since(start).log10()).ceil().clamp(0.0, 6.0) as usize;
        format!("{:.decimals$}s", time.seconds_since(view.span().0))
    }

    pub(super) fn describe_cursor(&self, shared: &Shared) -> Line {
        use TimelineAction::{Left, Mark, Right};
        let view = &shared.view;
        if view.span().0 == view.span().1 {
            return Line::of(Role::Warning, NO_TIMES);
        }
        let (from, to) = self.chosen_times().into_inner();
        let weight: Weight = self.timeline.all.slices[self.chosen()].iter().copied().sum();
        let loads: u64 = self.timeline.loads[self.chosen()].iter().sum();
        let times = format!("{} to {}", self.seconds(view, from), self.seconds(view, to));
        let mut facts = vec![times, plural(weight.samples, "sample")];
        facts.extend((loads > 0).then(|| plural(loads, "compilation")));
        facts.push(match self.anchor {
            Some(_) => format!("{} filters by this range", shared.key(Mark)),
            None => format!("{} and {} move the cursor", shared.key(Left), shared.key(Right)),
        });
        Line::of(Role::Faint, facts.join(" · "))
    }
}

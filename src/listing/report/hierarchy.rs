//! The list as nested groups: each of its parts divides the rows of the one before.

use rustc_hash::FxHashMap;

use super::{Report, ReportOptions};
use crate::listing::{Heat, Line, Role, count};
use crate::query::{Key, Part};

const INDENT: usize = 3;

impl Report {
    /// The titles, and the rows.
    pub fn hierarchy(&self) -> (Line, Vec<Line>) {
        let parts = &self.options.parts;
        let level = |depth: usize| {
            let parts = parts[..=depth].to_vec();
            Report::new(self.view.clone(), ReportOptions { parts, ..self.options.clone() })
        };
        let levels = Vec::from_iter((0..parts.len()).map(level));
        let mut children = FxHashMap::<(usize, Key), Vec<_>>::default();
        for (depth, level) in levels.iter().enumerate() {
            for entry in &level.entries {
                children.entry((depth, entry.key.only(&parts[..depth]))).or_default().push(entry);
            }
        }
        let under = |depth: usize, key: Key| {
            children.get(&(depth, key)).into_iter().flatten().rev().map(move |entry| (depth, entry))
        };
        let width = INDENT * (parts.len() - 1) + "#   Self".len();
        let (mut lines, mut work) = (Vec::new(), Vec::from_iter(under(0, Key::default())));
        while let Some((depth, entry)) = work.pop() {
            let share = entry.own.percent_of(self.whole());
            let mut line = Line::default();
            line.space(INDENT * depth).right(
                Role::Heat(Heat::of(share)),
                format!("{share:.2}%"),
                8,
            );
            line.pad_to(width).right(Role::Plain, count(entry.own.samples), self.samples_width + 1);
            line.space(2 + INDENT * depth);
            line.push_name(Role::Plain, levels[depth].describe(entry.key, parts[depth]));
            lines.push(line);
            work.extend(under(depth + 1, entry.key));
        }
        let mut titles = Line::of(Role::Faint, "#   Self");
        titles.pad_to(width).right(Role::Faint, "Samples", self.samples_width + 1).space(2);
        titles.push(Role::Faint, Vec::from_iter(parts.iter().map(|it| it.name())).join(" / "));
        (titles, lines)
    }

    /// What `key` has for `part`.
    fn describe(&self, key: Key, part: Part) -> String {
        let profile = self.view.profile();
        let thread = |id: Option<_>| id.map(|id| &profile.threads[id]);
        let text = match part {
            Part::Command => thread(key.command).map(|it| it.name.clone()),
            Part::Process => thread(key.process).map(|it| format!("{} {}", it.pid.0, it.name)),
            Part::Thread => thread(key.thread).map(|it| format!("{} {}", it.tid.0, it.name)),
            Part::Cpu => key.cpu.map(|cpu| cpu.to_string()),
            Part::Object => key.object.map(|id| self.object_name(&profile.objects[id]).into()),
            Part::Symbol => key.symbol.map(|id| profile.symbols[id].label().into()),
            _ => self.label(key, part),
        };
        text.unwrap_or_else(|| "-".into())
    }
}

//! The list as nested groups: each sort key divides the rows of the key before it.

use rustc_hash::FxHashMap;

use super::{Report, ReportOptions};
use crate::listing::{Heat, Line, Role, count};
use crate::query::Key;

const INDENT: usize = 3;

impl Report {
    /// Returns the titles and the rows.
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
        let mut lines = Vec::new();
        let mut work = Vec::from_iter(under(0, Key::default()));
        while let Some((depth, entry)) = work.pop() {
            let share = entry.own.percent_of(self.whole());
            let mut line = Line::default();
            line.right(Role::Heat(Heat::of(share)), format!("{share:.2}%"), INDENT * depth + 8);
            line.pad_to(width).right(Role::Plain, count(entry.own.samples), self.samples_width());
            line.space(2 + INDENT * depth);
            let text = levels[depth].part_text(entry.key, parts[depth]);
            line.push_name(Role::Plain, text.as_deref().map_or("-", str::trim_start));
            lines.push(line);
            work.extend(under(depth + 1, entry.key));
        }
        let mut titles = Line::of(Role::Faint, "#   Self");
        titles.pad_to(width).right(Role::Faint, "Samples", self.samples_width()).space(2);
        titles.push(Role::Faint, Vec::from_iter(parts.iter().map(|it| it.name())).join(" / "));
        (titles, lines)
    }
}

//! Draws the flame graph, its legend and its status line.

use ratatui::style::{Color, Style};

use super::{Colouring, Flame};
use crate::listing::diff::{describe_change, relative, role};
use crate::listing::{flame_label, percent, plural};
use crate::model::{Diagnostic, ObjectKind, Topic};
use crate::query::{Direction, ItemId};
use crate::tui::Theme;
use crate::tui::prelude::*;
use crate::tui::screens::overview;

/// A frame's style in one of two shades, and the tag that tells its kind where there is no colour.
fn paint_kind(theme: Theme, kind: ObjectKind, is_inlined: bool, shade: bool) -> (Style, String) {
    let tag = match kind {
        _ if theme != Theme::None => "",
        _ if is_inlined => "[i]",
        ObjectKind::Jit => "[j]",
        ObjectKind::Kernel => "[k]",
        ObjectKind::Native | ObjectKind::Unknown => "",
    };
    (theme.flame(kind, is_inlined, shade), tag.into())
}

impl Flame {
    /// A frame's style in one of two shades, and the text before its name.
    fn paint(&self, theme: Theme, item: ItemId, shade: bool) -> (Style, String) {
        let Colouring::ByChange(_, paths) = &self.colouring else {
            let frame = self.graph.tree_view.frame(item);
            let profile = self.graph.view.profile();
            let kind = frame.map_or(ObjectKind::Unknown, |it| profile.object_of(it.symbol).kind);
            return paint_kind(theme, kind, frame.is_some_and(|it| it.inlined.is_some()), shade);
        };
        let change = paths.change(item);
        if !change.verdict().is_change() {
            return paint_kind(theme, ObjectKind::Unknown, false, shade);
        }
        let style = match theme.style(role(change.verdict()), Emphasis::None).fg {
            Some(ink) => Style::new().bg(ink).fg(Color::Indexed(if shade { 16 } else { 232 })),
            None => Style::new(),
        };
        (style.bold(), format!("{} ", relative(change)))
    }

    pub(super) fn draw_frames(&self, canvas: &mut Canvas) {
        let graph = &self.graph;
        for (level, row) in graph.cursor.visible().zip(graph.cursor.area().rows()) {
            for (position, cell) in graph.levels[level].iter().enumerate() {
                let (own, tag) = self.paint(canvas.theme, cell.item, (level + position) % 2 == 1);
                let style = match cell.item {
                    item if item == graph.selected => Style::new().reversed().bold(),
                    item if graph.is_marked(item) => canvas.theme.flame_match(),
                    _ if graph.is_above_zoom(level) => Style::new().dim(),
                    _ => own,
                };
                let width = cell.columns.len();
                let frame = graph.tree_view.frame(cell.item);
                let name =
                    flame_label(graph.view.profile(), frame, width.saturating_sub(1 + tag.len()));
                let text = if width > 2 { format!("{tag}{name}") } else { String::new() };
                let mut label = Line::of(Role::Plain, "▏");
                label.left(Role::Plain, text, width.saturating_sub(1));
                let text: String = label.spans().map(|(_, text)| text).collect();
                let x = row.x + cell.columns.start as u16;
                canvas.buffer.set_stringn(x, row.y, text, width, style);
            }
        }
    }

    pub(super) fn draw_legend(&self, canvas: &mut Canvas, shared: &Shared) {
        let mut rest = self.legend;
        let mut line = Line::default();
        if let Colouring::ByChange(side, _) = self.colouring {
            line.push(Role::More, " + more").push(Role::Less, "  - less");
            line.push(Role::Faint, format!("  the widths are those {}", side.name()));
        } else if !rest.is_empty() {
            use ObjectKind::{Jit, Kernel, Native};
            let kinds = [("native", Native), ("JIT", Jit), ("kernel", Kernel)];
            let inlined = self.graph.view.inlined.then_some(("inlined", ObjectKind::Native));
            for (position, (name, kind)) in kinds.into_iter().chain(inlined).enumerate() {
                let (style, tag) = paint_kind(canvas.theme, kind, position == kinds.len(), false);
                let text = format!(" {tag}{name} ");
                rest.x =
                    canvas.buffer.set_stringn(rest.x, rest.y, text, rest.width.into(), style).0;
                rest.width = self.legend.right() - rest.x;
            }
        }
        let is_inverted = self.graph.tree_view.direction() == Direction::Callers;
        let below = if is_inverted { "inverted: callers" } else { "callees" };
        let recursion = if shared.collapses_recursion { ", recursion collapsed" } else { "" };
        line.push(Role::Faint, format!("  {below} below{recursion}"));
        if let Some(marks) = &self.graph.search {
            let share =
                percent(marks.weight.percent_of(self.graph.view.whole(shared.report.relative)));
            line.push(Role::Match, format!("  {share} under {}", marks.text));
        }
        canvas.line(rest, line);
    }

    pub(super) fn describe_selection(&self, shared: &Shared) -> Line {
        let graph = &self.graph;
        let profile = graph.view.profile();
        let item = graph.tree_view.item(graph.selected);
        let mut line = Line::default();
        if let (Colouring::ByChange(_, paths), Some(comparison)) =
            (&self.colouring, &shared.comparison)
        {
            let change = paths.change(graph.selected);
            line.push(
                role(change.verdict()),
                describe_change(change, graph.view.event_name(), comparison.compared),
            );
        } else {
            // On the root frame, the status line says what is wrong with the call chains.
            let cuts_chains = |it: &Diagnostic| it.topic == Some(Topic::FramePointers);
            let no_callers = graph.view.why_no_callers().map(|why| Line::of(Role::Warning, why));
            let warning = || overview::alarm(shared, cuts_chains, "lack a caller");
            if let Some(warning) = no_callers.or_else(|| graph.frame().is_none().then(warning)?) {
                return warning;
            }
            let whole = graph.view.name_of_whole(shared.report.relative);
            line.push(Role::Title, percent(item.total.percent_of(shared.whole())));
            line.push(Role::Faint, format!(" of the {whole}"));
            if graph.tree_view.direction() == Direction::Callees {
                let own = percent(item.own.percent_of(shared.whole()));
                line.push(Role::Faint, format!(", self {own}"));
            }
            line.push(Role::Faint, format!(" · {}", plural(item.total.samples, "sample")));
        }
        if let Some(frame) = graph.frame() {
            let object = profile.object_of(frame.symbol);
            line.space(2).push_name(Role::Plain, frame.name(profile));
            line.space(2).push(Role::Object(object.kind), &object.name);
        }
        line
    }
}

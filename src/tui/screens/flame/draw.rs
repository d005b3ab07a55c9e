//! Drawing the flame graph.

use ratatui::layout::Rect;
use ratatui::style::Style;

use super::graph::{Graph, Marks};
use crate::listing::{Line, Role, flame_label, percent, plural};
use crate::model::ObjectKind;
use crate::query::{Direction, ItemId, Weight};
use crate::tui::Theme;
use crate::tui::canvas::Canvas;

pub fn draw(canvas: &mut Canvas, titles: Rect, graph: &Graph, whole: Weight) {
    draw_legend(canvas, titles, graph, whole);
    draw_frames(canvas, graph, |canvas, item, shade| {
        let (frame, profile) = (graph.outline.frame(item), graph.view.profile());
        let kind = frame.map_or(ObjectKind::Unknown, |frame| profile.object_of(frame.symbol).kind);
        let inlined = frame.is_some_and(|frame| frame.inlined.is_some());
        let tag = if canvas.theme == Theme::None { tag(kind, inlined) } else { "" };
        (canvas.theme.flame(kind, inlined, shade), tag.into())
    });
}

/// `paint` gives a frame's style in one of two shades, and what stands before its name.
pub fn draw_frames(
    canvas: &mut Canvas,
    graph: &Graph,
    paint: impl Fn(&Canvas, ItemId, bool) -> (Style, String),
) {
    if graph.view.why_empty().is_some() {
        return;
    }
    let (profile, theme) = (graph.view.profile(), canvas.theme);
    for (level, row) in graph.cursor.visible().zip(graph.cursor.area().rows()) {
        for (position, cell) in graph.levels[level].iter().enumerate() {
            let frame = graph.outline.frame(cell.item);
            let (own, tag) = paint(canvas, cell.item, (level + position) % 2 == 1);
            let style = match cell.item {
                item if item == graph.selected => Style::new().reversed().bold(),
                item if graph.is_marked(item) => theme.flame_match(),
                _ if graph.is_above_zoom(level) => Style::new().dim(),
                _ => own,
            };
            let room = cell.columns.len().saturating_sub(1 + tag.len());
            let name = flame_label(profile, frame, room);
            let mut label = Line::of(Role::Plain, "▏");
            label.left(
                Role::Plain,
                if cell.columns.len() > 2 { format!("{tag}{name}") } else { String::new() },
                cell.columns.len().saturating_sub(1),
            );
            let text: String = label.spans().map(|(_, text)| text).collect();
            canvas.buffer.set_stringn(
                row.x + cell.columns.start as u16,
                row.y,
                text,
                cell.columns.len(),
                style,
            );
        }
    }
}

/// What tells the kinds of frame apart without colour.
fn tag(kind: ObjectKind, inlined: bool) -> &'static str {
    match kind {
        _ if inlined => "[i]",
        ObjectKind::Jit => "[j]",
        ObjectKind::Kernel => "[k]",
        ObjectKind::Native | ObjectKind::Unknown => "",
    }
}

fn draw_legend(canvas: &mut Canvas, area: Rect, graph: &Graph, whole: Weight) {
    let kinds = [
        ("native", ObjectKind::Native, false),
        ("JIT", ObjectKind::Jit, false),
        ("kernel", ObjectKind::Kernel, false),
        ("inlined", ObjectKind::Native, true),
    ];
    let mut rest = area;
    for (name, kind, inlined) in
        kinds.into_iter().filter(|&(.., inlined)| !inlined || graph.view.inlined)
    {
        if rest.is_empty() {
            return;
        }
        let text = format!(
            " {}{name} ",
            if canvas.theme == Theme::None { tag(kind, inlined) } else { "" }
        );
        let style = canvas.theme.flame(kind, inlined, false);
        let (end, _) = canvas.buffer.set_stringn(rest.x, rest.y, text, rest.width.into(), style);
        rest = Rect { x: end, width: area.right() - end, ..area };
    }
    let inverted = graph.outline.direction() == Direction::Callers;
    let mut line = Line::of(
        Role::Faint,
        if inverted { "  inverted: callers below" } else { "  callees below" },
    );
    if let Some(Marks { text, weight }) = &graph.search {
        line.push(Role::Match, format!("  {} under {text}", percent(weight.percent_of(whole))));
    }
    canvas.line(rest, line);
}

pub fn status(graph: &Graph, whole: Weight) -> Line {
    let (item, profile) = (graph.outline.item(graph.selected), graph.view.profile());
    let mut line = Line::of(Role::Title, percent(item.total.percent_of(whole)));
    line.push(Role::Faint, format!(" {}", plural(item.total.samples, "sample")));
    if graph.outline.direction() == Direction::Callees {
        line.push(Role::Faint, format!(", self {}", percent(item.own.percent_of(whole))));
    }
    if let Some(frame) = graph.frame() {
        let object = profile.object_of(frame.symbol);
        line.space(2)
            .push_name(Role::Plain, frame.name(profile))
            .space(2)
            .push(Role::Object(object.kind), &object.name);
    }
    line
}

//! The flame graph, with its root at the top as on the screen.

use std::fmt::Write as _;

use super::page::Escaped;
use crate::listing::{flame_label, flame_levels, percent, plural};
use crate::model::{ObjectKind, SymbolId};
use crate::query::{CallTreeView, Direction, View};

/// The graph is laid out in this many columns. The number is halved until the markup fits in
/// `MAX_BYTES`. Frames that are narrower than a column are left out.
const MAX_COLUMNS: usize = 4000;
const MIN_COLUMNS: usize = 50;
const MAX_BYTES: usize = 200_000;
const MIN_FRAME_SIZE: usize = 70;
const MAX_DEPTH: usize = 400;
const MAX_NAME_LENGTH: usize = 120;

/// The call tree as far as it has been opened, so that drawing it again costs little.
pub struct Flame<'a> {
    view: &'a View,
    tree_view: CallTreeView,
    columns: usize,
}

impl<'a> Flame<'a> {
    /// `None` if the samples have no call chains.
    pub fn new(view: &'a View) -> Option<Self> {
        if !view.profile().stacks.has_calls() || view.self_time().selected.is_zero() {
            return None;
        }
        let tree_view = CallTreeView::of_profile(view.filtered_tree().clone(), Direction::Callees);
        Some(Self { view, tree_view, columns: MAX_COLUMNS })
    }

    /// Returns the markup, and a sentence that says what it leaves out. `link` gives the HTML id of
    /// a symbol's code.
    pub fn draw(&mut self, link: impl Fn(SymbolId) -> Option<String>) -> (String, String) {
        loop {
            let max_bytes = if self.columns > MIN_COLUMNS { MAX_BYTES } else { usize::MAX };
            if let Some((markup, depth)) =
                draw(self.view, &mut self.tree_view, self.columns, max_bytes, &link)
            {
                let deep = if depth > MAX_DEPTH {
                    format!(" or deeper than {MAX_DEPTH}")
                } else {
                    String::new()
                };
                let smallest = 100.0 / self.columns as f64;
                return (markup, format!("Frames below about {smallest:.2}%{deep} are left out."));
            }
            self.columns /= 2;
        }
    }
}

/// Returns the markup and the number of levels, or `None` if the markup would exceed `max_bytes`.
fn draw(
    view: &View,
    tree_view: &mut CallTreeView,
    columns: usize,
    max_bytes: usize,
    link: impl Fn(SymbolId) -> Option<String>,
) -> Option<(String, usize)> {
    let profile = view.profile();
    let whole = tree_view.item(CallTreeView::ROOT).total;
    let levels = flame_levels(tree_view, CallTreeView::ROOT, columns);
    if levels.iter().take(MAX_DEPTH).map(Vec::len).sum::<usize>() * MIN_FRAME_SIZE > max_bytes {
        return None;
    }
    let percent_of_width = |column: usize| (1e5 * column as f64 / columns as f64).round() / 1e3;
    let mut markup = String::from("<div class=flame>");
    for level in levels.iter().take(MAX_DEPTH) {
        markup += "<div>";
        for cell in level {
            let frame = tree_view.frame(cell.item);
            let weight = tree_view.item(cell.item).total;
            let class =
                match frame.map(|it| (it.inlined.is_some(), profile.object_of(it.symbol).kind)) {
                    Some((true, _)) => "inl",
                    Some((_, ObjectKind::Native)) => "nat",
                    Some((_, ObjectKind::Jit)) => "jit",
                    Some((_, ObjectKind::Kernel)) => "ker",
                    Some((_, ObjectKind::Unknown)) | None => "unk",
                };
            let name = flame_label(profile, frame, MAX_NAME_LENGTH);
            let name = Escaped(&name);
            let share = percent(weight.percent_of(whole));
            let href = frame.and_then(|it| link(it.symbol)).map(|id| format!(" href=\"#{id}\""));
            let _ = write!(
                markup,
                "<a class={class} style=\"left:{}%;width:{}%\" title=\"{name} · {} · {}\"{}>{name}</a>",
                percent_of_width(cell.columns.start),
                percent_of_width(cell.columns.len()),
                Escaped(&share),
                plural(weight.samples, "sample"),
                href.unwrap_or_default()
            );
        }
        markup += "</div>";
    }
    (markup.len() <= max_bytes).then(|| (markup + "</div>\n", levels.len()))
}

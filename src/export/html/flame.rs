//! The flame graph, with its root at the top as on the screen.

use std::fmt::Write as _;

use super::page::Escaped;
use crate::listing::{flame_label, flame_levels, percent, plural};
use crate::model::{ObjectKind, SymbolId};
use crate::query::{Direction, Outline, View};

/// The graph is laid out in so many columns, or in half as many until it fits its bytes. Frames
/// narrower than a column are left out.
const FINEST: usize = 4000;
const COARSEST: usize = 50;
const BYTES: usize = 200_000;
const DEEPEST: usize = 400;
const LONGEST_NAME: usize = 120;

/// The markup, and what it leaves out. `link` gives the id of a symbol's code.
pub fn flame(view: &View, link: impl Fn(SymbolId) -> Option<String>) -> (String, String) {
    let mut outline = Outline::of_profile(view.filtered_tree().clone(), Direction::Callees);
    let mut columns = FINEST;
    loop {
        let (markup, depth) = draw(view, &mut outline, columns, &link);
        if markup.len() <= BYTES || columns <= COARSEST {
            let deep =
                if depth > DEEPEST { format!(" or deeper than {DEEPEST}") } else { String::new() };
            let least = 100.0 / columns as f64;
            return (markup, format!("Frames below about {least:.2}%{deep} are left out."));
        }
        columns /= 2;
    }
}

fn draw(
    view: &View,
    outline: &mut Outline,
    columns: usize,
    link: impl Fn(SymbolId) -> Option<String>,
) -> (String, usize) {
    let (profile, whole) = (view.profile(), outline.item(Outline::ROOT).total);
    let levels = flame_levels(outline, Outline::ROOT, columns);
    let place = |column: usize| (1e5 * column as f64 / columns as f64).round() / 1e3;
    let mut markup = String::from("<div class=flame>");
    for level in levels.iter().take(DEEPEST) {
        markup += "<div>";
        for cell in level {
            let (frame, weight) = (outline.frame(cell.item), outline.item(cell.item).total);
            let class =
                match frame.map(|it| (it.inlined.is_some(), profile.object_of(it.symbol).kind)) {
                    Some((true, _)) => "inl",
                    Some((_, ObjectKind::Native)) => "nat",
                    Some((_, ObjectKind::Jit)) => "jit",
                    Some((_, ObjectKind::Kernel)) => "ker",
                    Some((_, ObjectKind::Unknown)) | None => "unk",
                };
            let name = flame_label(profile, frame, LONGEST_NAME);
            let (name, share) = (Escaped(&name), percent(weight.percent_of(whole)));
            let href = frame.and_then(|it| link(it.symbol)).map(|id| format!(" href=\"#{id}\""));
            let _ = write!(
                markup,
                "<a class={class} style=\"left:{}%;width:{}%\" title=\"{name} · {} · {}\"{}>{name}</a>",
                place(cell.columns.start),
                place(cell.columns.len()),
                Escaped(&share),
                plural(weight.samples, "sample"),
                href.unwrap_or_default()
            );
        }
        markup += "</div>";
    }
    (markup + "</div>\n", levels.len())
}

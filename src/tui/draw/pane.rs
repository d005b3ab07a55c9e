//! The annotation pane.

use ratatui::layout::Rect;

use super::Canvas;
use crate::analysis::Annotation;
use crate::isa::Flow;
use crate::isa::fusion::Verdict;
use crate::listing::{Heat, Line, Options, Painter, Role, Row, Viewport, percent, plural};
use crate::query::Measure;
use crate::tui::Action;
use crate::tui::app::App;
use crate::tui::screens::{Pane, contains};
use crate::tui::theme::Emphasis;

pub fn draw(canvas: &mut Canvas, app: &App, pane: &Pane) {
    let (areas, annotation, options) = (&app.areas, &*pane.annotation, &app.settings.options);
    if annotation.code.instructions.is_empty() {
        return canvas.paragraphs(areas.titles.union(areas.body), annotation.explain_absence());
    }
    let mut area = canvas.scroll_bar(areas.body, pane.cursor);
    if area != areas.body && area.width > 0 {
        area.width -= 1;
        draw_heat_map(canvas, Rect { x: area.right(), width: 1, ..area }, pane);
    }
    let viewport = Viewport {
        cursor: pane.instruction().filter(|_| matches!(pane.row(), Some(Row::Instruction(_)))),
        register: pane.register,
        inputs: pane.inputs,
        visible: Some(pane.cursor.visible()),
        width: Some(area.width.into()),
    };
    let painter = Painter::new(annotation, &pane.layout, options, viewport);
    canvas.line(areas.titles, with_legend(painter.titles(), app, pane));

    let source_has_keys = pane.source.as_ref().is_some_and(|source| source.focused);
    let selection = pane.selection().unwrap_or_default();
    let of_source_line = |index| {
        pane.source.as_ref().is_some_and(|source| {
            source.view.rows_of(annotation, index).contains(&source.cursor.row())
        })
    };
    for (row, area) in pane.cursor.visible().zip(area.rows()) {
        let index = pane.layout.rows[row].instruction();
        let emphasis = match row == pane.cursor.row() {
            true if !source_has_keys => Emphasis::Cursor,
            _ if selection.contains(&index) || of_source_line(index) => Emphasis::Related,
            _ => Emphasis::None,
        };
        canvas.row(area, mark_match(painter.line(row), pane), emphasis);
    }
    if let Some(source) = &pane.source {
        canvas.line(areas.panel, source.view.titles(source.cursor.visible().start));
        canvas.list(areas.panel_body(), source.cursor, source.focused, |row| {
            source.view.line(annotation, options, row)
        });
    }
}

fn mark_match(line: Line, pane: &Pane) -> Line {
    let Some((wanted, _)) = &pane.search else { return line };
    let text = line.to_string();
    let Some(at) = contains(&text, wanted).map(|at| text[..at].chars().count()) else {
        return line;
    };
    line.mark(Role::Match, |position| (at..at + wanted.chars().count()).contains(&position))
}

/// The glyph tells the heat, so it can be read without colour.
fn draw_heat_map(canvas: &mut Canvas, area: Rect, pane: &Pane) {
    for (&(weight, _), row) in pane.heat_map.iter().zip(area.rows()) {
        let share = weight.percent_of(pane.annotation.weights.function);
        let glyph = match share {
            _ if weight.is_zero() => " ",
            20.0.. => "█",
            5.0.. => "▓",
            0.5.. => "▒",
            _ => "░",
        };
        canvas.line(row, Line::of(Role::Heat(Heat::of(share)), glyph));
    }
}

/// The source line of the first instruction in view, if that line's own row has scrolled away.
fn line_above(pane: &Pane, options: &Options) -> Option<Line> {
    let first = pane.layout.rows.get(pane.cursor.visible().start)?;
    let sources = pane.annotation.sources.as_ref().filter(|_| options.source)?;
    let wanted =
        !matches!(first, Row::Source(_)) && !sources.frames(first.instruction()).is_empty();
    wanted.then(|| pane.annotation.source_line(first.instruction(), options))
}

/// Adds the source line, and what is not as by default, to the right of the column titles.
fn with_legend(mut titles: Line, app: &App, pane: &Pane) -> Line {
    let annotation = &pane.annotation;
    let mut notes = Vec::new();
    if app.settings.options.measure == Measure::Hits {
        notes.push("percent of samples".to_owned());
    }
    if !annotation.problems().is_empty() {
        notes.push("may differ from what ran".to_owned());
    }
    if annotation.siblings().len() > 1 {
        let keys = [Action::PreviousCompilation, Action::NextCompilation]
            .map(|action| app.key(action))
            .join(" ");
        notes.push(format!(
            "compilation {} of {}  {keys}",
            annotation.position_among_siblings() + 1,
            annotation.siblings().len()
        ));
    }
    let (notes, width) =
        (Line::of(Role::Faint, notes.join(" · ")), usize::from(app.areas.titles.width));
    let notes_start = width.saturating_sub(notes.width() + 1);
    if let Some(source) = line_above(pane, &app.settings.options) {
        let room = notes_start.saturating_sub(titles.width() + 2);
        titles.space(1).append(source.cut(room));
    }
    titles.pad_to(notes_start).append(notes);
    titles
}

/// The name, and as many facts as leave it half the width.
pub fn title(pane: &Pane, width: usize) -> Line {
    let routine = &pane.annotation.code.routine;
    let name = Line::of(Role::Title, " ").push_name(Role::Title, &routine.name).clone();
    let mut facts =
        Line::of(Role::Object(routine.object.kind), format!("  {}", routine.object.name));
    for (position, fact) in pane.annotation.facts().into_iter().enumerate() {
        let fact =
            Line::of(Role::Plain, format!("{}{fact}", if position == 0 { "  " } else { " · " }));
        if facts.width() + fact.width() + name.width().min(width / 2) > width {
            break;
        }
        facts.append(fact);
    }
    let mut line = name.cut(width.saturating_sub(facts.width()).max(width / 2));
    line.append(facts);
    line
}

/// What there is to say about the row at the cursor.
pub fn status(app: &App, pane: &Pane) -> Line {
    let (annotation, options) = (&*pane.annotation, &app.settings.options);
    let hint = |text: String| Line::of(Role::Faint, text);
    if let Some(selection) = pane.selection() {
        let weight = annotation.weights.instructions[selection.clone()].iter().copied().sum();
        let share = percent(annotation.weights.share(weight, options));
        return hint(format!(
            "{} selected, {share}; {} copies",
            plural(selection.len() as u64, "instruction"),
            app.key(Action::Copy)
        ));
    }
    if pane.source.as_ref().is_some_and(|source| source.focused) {
        return hint(format!(
            "{} goes to this line's code, {} closes the source",
            app.key(Action::Follow),
            app.key(Action::SourceView)
        ));
    }
    match pane.row() {
        None => Line::default(),
        Some(Row::Fold(_)) => hint(format!(
            "{} unfolds this, {} everything",
            app.key(Action::Fold),
            app.key(Action::FoldAll)
        )),
        Some(row) => {
            let index = row.instruction();
            fusion_status(app, annotation, index).unwrap_or_else(|| {
                hint(fitted(facts(annotation, options, index), app.areas.status.width))
            })
        }
    }
}

/// Why the pair at the cursor does not fuse, or may not.
fn fusion_status(app: &App, annotation: &Annotation, index: usize) -> Option<Line> {
    if !app.settings.options.fusion {
        return None;
    }
    let core = annotation.fusion.core?.name;
    if annotation.fusion.is_hit_by_erratum(index) {
        return Some(Line::of(
            Role::Warning,
            "JCC erratum: crosses or ends on a 32-byte boundary, so is not in the µop cache",
        ));
    }
    let pairs = [Some(index), index.checked_sub(1)]
        .into_iter()
        .flatten()
        .filter_map(|first| annotation.fusion.pair_at(first));
    let pair = pairs.min_by_key(|pair| pair.verdict == Verdict::No)?;
    match pair.verdict {
        Verdict::Yes => None,
        Verdict::Likely => {
            Some(Line::of(Role::Fused, format!("Likely fused on {core}: {}", pair.reason)))
        }
        Verdict::No => Some(Line::of(Role::Plain, format!("Not fused on {core}: {}", pair.reason))),
    }
}

/// Joins those of `facts` that fit whole, since a number that is cut short reads as another.
fn fitted(facts: Vec<String>, width: u16) -> String {
    let add = |text: String, fact: String| {
        let longer = format!("{text} · {fact}");
        if longer.chars().count() < width.into() { longer } else { text }
    };
    facts.into_iter().reduce(add).unwrap_or_default()
}

fn facts(annotation: &Annotation, options: &Options, index: usize) -> Vec<String> {
    let instruction = &annotation.code.instructions[index];
    let share = |weight| percent(annotation.weights.share(weight, options));
    let block = annotation.code.graph.block_of(index);
    let mut facts = vec![format!(
        "{} +{:x}",
        annotation.code.routine.address.plus(instruction.offset),
        instruction.offset.0
    )];
    if let Some(callee) = annotation.code.callee(index) {
        facts.push(format!(
            "{} {callee}",
            if instruction.flow == Flow::Call { "calls" } else { "leaves for" }
        ));
    } else if instruction.flow == Flow::Call {
        let profile = annotation.view.profile();
        let name = |call: crate::query::Call| {
            &*profile.symbols[profile.functions[call.callee].symbol].name
        };
        let callees: Vec<_> =
            annotation.weights.callees_at(&annotation.code, index).into_iter().map(name).collect();
        facts.extend((!callees.is_empty()).then(|| format!("calls {}", callees.join(", "))));
    }
    facts.extend(annotation.location(index));
    if !annotation.weights.function.is_zero() {
        facts.push(plural(annotation.weights.instructions[index].samples, "sample"));
        facts.push(format!("block {}", share(annotation.weights.blocks[block])));
        facts.extend(annotation.code.loops.around(block).take(2).map(|id| {
            let head = annotation.code.instructions[annotation.code.loops.all[id].head].offset;
            format!(
                "loop {}: {}",
                annotation.code.label(head, options),
                share(annotation.weights.loops[id])
            )
        }));
    }
    facts
}

//! What stands around the pane: its title, its legend and its status.

use super::{MoveAction, Pane, ShowAction, TakeAction};
use crate::analysis::Annotation;
use crate::isa::Flow;
use crate::isa::fusion::Verdict;
use crate::listing::{Line, Options, Role, Row, percent, plural};
use crate::query::Measure;
use crate::tui::shared::Shared;

/// What is not as by default.
pub fn legend(pane: &Pane, shared: &Shared) -> Line {
    let annotation = &pane.annotation;
    let mut notes = Vec::new();
    if pane.options.measure == Measure::Hits {
        notes.push("percent of samples".to_owned());
    }
    if !annotation.problems().is_empty() {
        notes.push("may differ from what ran".to_owned());
    }
    if annotation.siblings().len() > 1 {
        let keys = [MoveAction::PreviousCompilation, MoveAction::NextCompilation]
            .map(|action| shared.key(action))
            .join(" ");
        notes.push(format!(
            "compilation {} of {}  {keys}",
            annotation.position_among_siblings() + 1,
            annotation.siblings().len()
        ));
    }
    Line::of(Role::Faint, notes.join(" · "))
}

/// The name, and as many facts as leave it half the width.
pub fn title(pane: &Pane, width: usize) -> Line {
    let routine = &pane.annotation.code.routine;
    let name = Line::of(Role::Title, " ").push_name(Role::Title, routine.label()).clone();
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
pub fn status(pane: &Pane, shared: &Shared) -> Line {
    let (annotation, options) = (&*pane.annotation, &pane.options);
    let hint = |text: String| Line::of(Role::Faint, text);
    if let Some(selection) = pane.selection() {
        let weight = annotation.weights.instructions[selection.clone()].iter().copied().sum();
        let share = percent(annotation.weights.share(weight, options));
        return hint(format!(
            "{} selected, {share}; {} copies",
            plural(selection.len() as u64, "instruction"),
            shared.key(TakeAction::Copy)
        ));
    }
    if pane.source.as_ref().is_some_and(|source| source.focused) {
        return hint(format!(
            "{} goes to this line's code, {} closes the source",
            shared.key(MoveAction::Follow),
            shared.key(ShowAction::SourceView)
        ));
    }
    match pane.row() {
        None => Line::default(),
        Some(Row::Fold(_)) => hint(format!(
            "{} unfolds this, {} everything",
            shared.key(ShowAction::Fold),
            shared.key(ShowAction::FoldAll)
        )),
        Some(row) => {
            let index = row.instruction();
            fusion_status(annotation, options, index)
                .unwrap_or_else(|| hint(fitted(facts(annotation, options, index), shared.width)))
        }
    }
}

/// Why the pair at the cursor does not fuse, or may not.
fn fusion_status(annotation: &Annotation, options: &Options, index: usize) -> Option<Line> {
    if !options.fusion {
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
fn fitted(facts: Vec<String>, width: usize) -> String {
    let add = |text: String, fact: String| {
        let longer = format!("{text} · {fact}");
        if longer.chars().count() < width { longer } else { text }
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
            profile.symbols[profile.functions[call.callee].symbol].label()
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

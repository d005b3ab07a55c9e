//! The pane's title and its status line.

use super::code::Spot;
use super::{CopyAction, MoveAction, Pane, ShowAction};
use crate::analysis::{Annotation, NoModel};
use crate::isa::Flow;
use crate::isa::fusion::Verdict;
use crate::listing::{Line, Options, Role, Row, diff, plural};
use crate::query::Call;
use crate::tui::shared::Shared;

impl Pane {
    /// The function's name, and as many facts as leave it half the width.
    pub(super) fn describe_function(&self, width: usize) -> Line {
        let mut name = Line::of(Role::Title, " ");
        if let Some(pair) = self.code.pair() {
            return name + diff::pair_title(pair);
        }
        let function_ref = &self.code.latest().code.function_ref;
        name.push_name(Role::Title, function_ref.label());
        let mut facts = Line::of(
            Role::Object(function_ref.object.kind),
            format!("  {}", function_ref.object.name),
        );
        for (position, fact) in self.code.latest().facts().into_iter().enumerate() {
            let fact = Line::of(Role::Plain, if position == 0 { "  " } else { " · " })
                .with(Role::Plain, fact);
            if facts.width() + fact.width() + name.width().min(width / 2) > width {
                break;
            }
            facts.append(fact);
        }
        name.cut(width.saturating_sub(facts.width()).max(width / 2)) + facts
    }

    /// What there is to say about the row at the cursor.
    pub(super) fn describe_cursor(&self, shared: &Shared) -> Line {
        let annotation = self.code.latest();
        let hint = |text: String| Line::of(Role::Faint, text);
        let mut models = self.code.annotations().flat_map(|(_, it)| it.models.values());
        let model_problem = models.find_map(|it| match it {
            Err(NoModel::Problem(problem)) => Some(problem),
            _ => None,
        });
        if let Some(steps) = self.selection() {
            let size = plural(steps.len() as u64, "instruction");
            let spots = steps
                .flat_map(|it| self.code.spots(it))
                .filter(|it| it.side == self.code.latest_side());
            let weight = spots.map(|it| annotation.weights.instructions[it.index]).sum();
            let share = annotation.labelled_share(weight, &self.options);
            hint(format!("{size} selected, {share}; {} copies", shared.key(CopyAction::Copy)))
        } else if self.successor.is_some() {
            let key = shared.key(MoveAction::NextCompilation);
            Line::of(Role::Warning, format!("This function was compiled again; {key} goes there"))
        } else if let Some(problem) = model_problem {
            Line::of(Role::Warning, format!("No model: {problem}"))
        } else if self.source.as_ref().is_some_and(|source| source.focused) {
            let follow = shared.key(MoveAction::Follow);
            hint(format!(
                "{follow} goes to this line's code, {} closes the source",
                shared.key(ShowAction::SourceView)
            ))
        } else if let Some(Row::Fold(_)) = self.row_kind() {
            let all = shared.key(ShowAction::FoldAll);
            hint(format!("{} unfolds this, {all} everything", shared.key(ShowAction::Expand)))
        } else if let Some(fired) =
            self.spot().and_then(|it| it.annotation.describe_fired(it.index))
        {
            Line::of(Role::Warning, fired)
        } else if let Some(spot) = self.spot() {
            let chains =
                if spot.side == self.code.latest_side() { self.chains.1.as_ref() } else { None };
            let room = shared.width.saturating_sub(2);
            let chain = chains.and_then(|it| it.describe(spot.instruction().offset, room));
            let chain = Line::of(Role::Source, chain.map(|it| it + "  ").unwrap_or_default());
            let edits =
                self.code.pair().map(|pair| Line::of(Role::Plain, diff::describe_edits(pair)));
            let rest = fusion_status(spot, &self.options).or(edits);
            let room = shared.width.saturating_sub(chain.width());
            chain + rest.unwrap_or_else(|| hint(fitted(facts(spot, &self.options), room)))
        } else {
            Line::default()
        }
    }
}

/// Why the pair at the cursor does not fuse, or may not.
fn fusion_status(Spot { annotation, index, .. }: Spot, options: &Options) -> Option<Line> {
    let fusion = &annotation.fusion;
    let core = fusion.core?.name;
    if !options.fusion {
        return None;
    } else if fusion.is_hit_by_erratum(index) {
        let text = "JCC erratum: crosses or ends on a 32-byte boundary, so is not in the µop cache";
        return Some(Line::of(Role::Warning, text));
    }
    let pairs =
        [Some(index), index.checked_sub(1)].into_iter().filter_map(|it| fusion.pair_at(it?));
    let pair = pairs.min_by_key(|pair| pair.verdict == Verdict::No)?;
    match pair.verdict {
        Verdict::Yes => None,
        Verdict::Likely => {
            Some(Line::of(Role::Fused, format!("Likely fused on {core}: {}", pair.reason)))
        }
        Verdict::No => Some(Line::of(Role::Plain, format!("Not fused on {core}: {}", pair.reason))),
    }
}

/// Joins those of `facts` that fit whole, since a number that is cut short reads as another number.
fn fitted(facts: Vec<String>, width: usize) -> String {
    let add = |text: String, fact: String| {
        let longer = if text.is_empty() { fact } else { format!("{text} · {fact}") };
        if longer.chars().count() < width { longer } else { text }
    };
    facts.into_iter().fold(String::new(), add)
}

fn facts(Spot { annotation, index, .. }: Spot, options: &Options) -> Vec<String> {
    let Annotation { code, weights, view, .. } = annotation;
    let instruction = &code.instructions[index];
    let share = |weight| annotation.labelled_share(weight, options);
    let block = code.graph.block_of(index);
    let offset = instruction.offset;
    let mut facts = vec![format!("{} +{:x}", code.function_ref.address.plus(offset), offset.0)];
    if let Some(callee) = code.callee(index) {
        let verb = if instruction.flow == Flow::Call { "calls" } else { "leaves for" };
        facts.push(format!("{verb} {callee}"));
    } else if instruction.flow == Flow::Call {
        let profile = view.profile();
        let name = |call: Call| profile.symbols[profile.functions[call.callee].symbol].label();
        let callees = Vec::from_iter(weights.callees_at(code, index).into_iter().map(name));
        facts.extend((!callees.is_empty()).then(|| format!("calls {}", callees.join(", "))));
    }

    if !weights.function.is_zero() {
        facts.push(plural(weights.instructions[index].samples, "sample"));
        facts.extend(code.loops.around(block).take(1).map(|id| {
            let head = code.instructions[code.loops.all[id].head].offset;
            format!("loop {}: {}", code.label(head, options), share(weights.loops[id]))
        }));
        facts.push(format!("block {}", share(weights.blocks[block])));
    }
    facts
}

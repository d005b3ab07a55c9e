//! The short notes to the right of an instruction.

use super::accesses::describe_accesses;
use super::{Heat, Painter, Role, count, percent, plural};
use crate::isa::Flow;
use crate::isa::fusion::Verdict;
use crate::query::Weight;

impl Painter<'_> {
    /// The notes on an instruction, the most important first.
    pub(super) fn notes(&self, index: usize, row: usize) -> Vec<(Role, String)> {
        let annotation = self.annotation;
        let share = |weight: Weight| percent(annotation.weights.share(weight, self.options));
        let weights = &annotation.weights;
        let block = annotation.code.graph.block_of(index);
        // A screen has a legend for the bracket of a fused pair. Printed output has no legend, so
        // it gets a note.
        let fusion = match self.fusion_at(index) {
            Some(Verdict::Yes) if !self.is_on_screen() => Some("fused"),
            Some(Verdict::Likely) if !self.is_on_screen() => Some("likely fused"),
            _ => None,
        };
        let starts_block = annotation.code.graph.blocks[block].start == index;
        let has_block_note =
            self.options.blocks && starts_block && !weights.blocks[block].is_zero();
        let has_erratum = self.options.fusion && annotation.fusion.is_hit_by_erratum(index);
        let loop_note =
            |it: Weight| if it.is_zero() { "loop".into() } else { format!("loop {}", share(it)) };
        let [marked, modelled] = annotation.loop_notes(index, self.options);
        let exit_note = match annotation.describe_fired(index) {
            None if annotation.is_quiet_guard(index) => (Role::Faint, None),
            None => (Role::Faint, annotation.describe_exit(index)),
            fired => (Role::Warning, fired),
        };
        let notes = [
            marked,
            modelled,
            (Role::Match, self.writers.contains(&index).then(|| "◂ input".into())),
            (Role::Fused, fusion.map(String::from)),
            (Role::Warning, has_erratum.then(|| "JCC erratum".into())),
            (Role::Loop, annotation.code.loop_at(index).map(|id| loop_note(weights.loops[id]))),
            (Role::Loop, has_block_note.then(|| format!("block {}", share(weights.blocks[block])))),
            exit_note,
            (Role::Name, self.callee_note(index)),
            (Role::Number, annotation.weights.accesses.get(&index).and_then(describe_accesses)),
            (Role::Number, self.branch_note(index)),
            (Role::Source, self.location(index, row)),
            (Role::Faint, self.far_target(index, row)),
            (Role::Faint, self.far_source(row)),
        ];
        notes.into_iter().filter_map(|(role, note)| Some((role, note?))).collect()
    }

    /// The time in the callees of a call. Any other instruction can enter the kernel, by a system
    /// call, a fault or an interrupt, and that time is only noted if it reaches the heat `Warm`.
    fn callee_note(&self, index: usize) -> Option<String> {
        let annotation = self.annotation;
        let weight = annotation.weights.in_callees.get(&index).copied();
        if let Some(&more) = annotation.weights.uncounted.get(&index) {
            let least = weight.unwrap_or_default();
            let most = annotation.share_of_whole([least, more].into_iter().sum(), self.options);
            let least = weight.map(|it| annotation.share_of_whole(it, self.options) + ", ");
            return Some(format!("callees {}up to {most}", least.unwrap_or_default()));
        }
        let weight = weight?;
        let share = annotation.share_of_whole(weight, self.options);
        if annotation.code.instructions[index].flow == Flow::Call {
            return Some(format!("callees {share}"));
        }
        let heat = Heat::of(weight.percent_of(annotation.weights.whole));
        (heat > Heat::Cool).then(|| format!("kernel {share}"))
    }

    /// `taken 1,204 (93%), 12 mispredicted`
    fn branch_note(&self, index: usize) -> Option<String> {
        let branches = self.annotation.weights.branches.as_ref()?;
        let is_conditional = self.annotation.code.instructions[index].flow == Flow::Branch;
        let Some(taken) = branches.taken(index) else {
            let is_known = self.annotation.weights.has_every_branch && branches.was_executed(index);
            return (is_conditional && is_known).then(|| "never taken".into());
        };
        let mut note = format!("taken {}", count(taken.times));
        if is_conditional && let Some(share) = branches.percent_taken(index) {
            note += &format!(" ({share:.0}%)");
        }
        if let Some(mispredicted) = taken.mispredicted.filter(|&times| times > 0) {
            note += &format!(", {} mispredicted", count(mispredicted));
        }
        Some(note)
    }

    /// The note `file:line`. It is shown where it changes, on sampled rows, and on the first row in
    /// view.
    fn location(&self, index: usize, row: usize) -> Option<String> {
        if !self.options.locations {
            return None;
        }
        let sources = self.annotation.sources.as_ref()?;
        let first_row = self.viewport.visible.as_ref().map_or(0, |rows| rows.start);
        let changes = row == first_row || sources.starts_line(index);
        let wanted = changes || !self.annotation.weights.instructions[index].is_zero();
        if wanted { self.annotation.location_with(index, self.options) } else { None }
    }

    fn visible(&self) -> std::ops::Range<isize> {
        let rows = self.viewport.visible.clone().unwrap_or(0..self.layout.rows.len());
        rows.start as isize..rows.end as isize
    }

    /// How far a drawn jump goes, if its target is out of view.
    fn far_target(&self, index: usize, row: usize) -> Option<String> {
        let graph = &self.annotation.code.graph;
        if self.annotation.exit_from(index).is_some() {
            return None;
        }
        if let &[edge] = &graph.edges[graph.outgoing(index)]
            && self.layout.is_folded(edge.to)
        {
            return Some("to cold code".into());
        }
        let row = row as isize;
        let &[target] = self.layout.gutter.leaving(row)?.targets.as_slice() else { return None };
        let arrow = if target < row { '↑' } else { '↓' };
        match usize::try_from(target).ok().filter(|&target| target < self.layout.rows.len()) {
            _ if self.visible().contains(&target) => None,
            Some(_) => Some(format!("{arrow} {}", plural(target.abs_diff(row) as u64, "row"))),
            None => Some(format!("{arrow} leaves the region")),
        }
    }

    /// Where the drawn jumps to this row come from, if that is out of view.
    fn far_source(&self, row: usize) -> Option<String> {
        let sources = self.layout.gutter.far_sources(row as isize, &self.visible());
        let first = *sources.first()?;
        let arrow = if first < row as isize { '↑' } else { '↓' };
        let code = &self.annotation.code;
        let index = usize::try_from(first).ok().and_then(|row| self.layout.instruction_in(row));
        let label = index.map(|index| code.label(code.instructions[index].offset, self.options));
        let more = format!(" and {} more", sources.len() - 1);
        let more = if sources.len() > 1 { &more } else { "" };
        Some(format!("from {} {arrow}{more}", label.as_deref().unwrap_or("outside")))
    }
}

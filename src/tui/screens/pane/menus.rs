//! The lists that the pane offers: jumps, callees, compilations, data, cores and inlined functions.

use super::code::{Spot, Subject, Version};
use super::opening::{Way, open_pair};
use super::{Landing, Pane, open};
use crate::analysis::Annotation;
use crate::compare::{self, Side, Sides};
use crate::isa::fusion::Core;
use crate::listing::{self, count};
use crate::query::Call;
use crate::store::SharedSort;
use crate::tui::prelude::*;
use crate::tui::screens::popup::Popup;
use crate::tui::screens::popup::share_cell;

fn version_of(annotation: &Annotation) -> Option<Version> {
    Some((annotation.view.clone(), annotation.code.function_ref.function?))
}

/// A menu's row for one compilation: its share of the run, its name and when it was loaded.
fn version_row((view, id): &Version, relative: bool) -> Line {
    let mut line = share_cell(view.self_time().functions[*id].percent_of(view.whole(relative)));
    line.push_name(Role::Plain, view.recording().function_ref(*id).label());
    line.push(Role::Faint, format!("  {}", listing::describe_function(view, *id)));
    line
}

/// The other compilations, tiers and clones of a function.
fn other_versions((view, id): &Version) -> impl Iterator<Item = Version> {
    compare::versions(view, *id).into_iter().map(|id| (view.clone(), id))
}

impl Pane {
    /// Offers the instructions at one end of `edges`. Branch records rank them by the times that
    /// each edge was taken. Without those, they are ranked by the share of the instruction's block.
    pub(super) fn offer_edges(
        &self,
        spot: Spot,
        edges: Vec<usize>,
        at_source: bool,
        shared: &mut Shared,
    ) {
        let Annotation { code, weights, .. } = spot.annotation;
        let options = &self.options;
        let item = |edge: usize| {
            let edge = code.graph.edges[edge];
            let index = if at_source { edge.from } else { edge.to };
            let block = weights.blocks[code.graph.block_of(index)];
            let (rank, mut line) = match weights.edge_counts().map(|it| it.times_taken(edge)) {
                Some(taken) => (taken, Line::of(Role::Number, format!("{:>9}  ", count(taken)))),
                None => (block.period, share_cell(weights.share(block, options))),
            };
            line.right(Role::Label, code.label(code.instructions[index].offset, options) + ":", 6);
            line.space(2).append(code.text(index, options, None, true));
            (rank, (line, self.code.step_of(spot.side, index)))
        };
        let mut items: Vec<_> = edges.into_iter().map(item).collect();
        items.shared_sort_by_key(|item| std::cmp::Reverse(item.0));
        let base = format!("their block's % of {}", spot.annotation.name_of_base(options));
        let rank = if weights.edge_counts().is_some() { "times taken" } else { &base };
        let title =
            format!("{}, by {rank}", if at_source { "Jumps to this block" } else { "Cases" });
        let items = items.into_iter().map(|(_, item)| item).collect();
        shared.offer(title, items, None, |pane: &mut Self, _, step| pane.go(step));
    }

    pub(super) fn show_incoming(&self, shared: &mut Shared) {
        let Some(spot) = self.spot() else { return };
        let code = &spot.annotation.code;
        let head = code.graph.blocks[code.graph.block_of(spot.index)].start;

        match code.graph.incoming(head) {
            [] => shared.say("No jump leads to this block"),
            edges => self.offer_edges(spot, edges.to_vec(), true, shared),
        }
    }

    pub(super) fn show_callees(Spot { side, annotation, index }: Spot, shared: &mut Shared) {
        let item = |call: Call| {
            let callee = annotation.view.recording().function_ref(call.callee);
            let share = share_cell(call.weight.percent_of(annotation.weights.whole));
            (share + Line::of_name(Role::Plain, callee.label()), callee)
        };
        let items = annotation.weights.callees_at(&annotation.code, index).into_iter().map(item);
        let title = format!("Callees of this call, in {}", shared.legend_of_shares());
        shared.offer(title, items.collect(), None, move |pane: &mut Self, shared, callee| {
            pane.enter(side, callee, Landing::Hottest, shared);
        });
    }

    /// Offers the compilations of the function's name or, in a comparison, another compilation for
    /// either side.
    pub(super) fn show_compilations(&self, shared: &mut Shared) {
        let title = format!("Compilations, in {}", shared.legend_of_shares());
        let relative = shared.report.relative;
        if self.code.pair().is_none() {
            let annotation = self.code.latest();
            let versions = annotation.siblings().iter().map(|&id| (annotation.view.clone(), id));
            let items =
                versions.map(|version| (version_row(&version, relative), version)).collect();
            let show =
                |_: &mut Self, shared: &mut _, (view, id)| open(shared, view, id, Landing::Hottest);
            return shared.offer(title, items, Some(self.compilation().0), show);
        }
        let shown = Sides::new(|side| self.code.annotation(side).and_then(version_of));
        let mut items = Vec::new();
        for side in Side::BOTH {
            for version in shown[side].iter().flat_map(other_versions) {
                let line = Line::of(Role::Faint, format!("{:7}", side.name()))
                    + version_row(&version, relative);
                let mut versions = shown.clone();
                versions[side] = Some(version);
                items.push((line, Subject::of_versions(versions)));
            }
        }
        offer_pairs(title, items, shared);
    }

    /// Compares the function with another compilation in its own recording. The earlier one is "before".
    pub(super) fn compare_versions(&self, shared: &mut Shared) {
        let own = version_of(self.code.latest());
        let item = |other: Version| {
            let line = version_row(&other, shared.report.relative);
            let mut pair = [own.clone()?, other];
            pair.shared_sort_by_key(|(view, id)| (view.profile().functions[*id].loaded, *id));
            let [before, after] = pair.map(Some);
            Some((line, Subject::of_versions(Sides { before, after })))
        };
        let mut items = Vec::from_iter(own.iter().flat_map(other_versions).filter_map(item));
        let title = format!("Compare with, in {}", shared.legend_of_shares());
        match items.len() {
            1 => open_pair(shared, items.remove(0).1, Way::Aside),
            _ => offer_pairs(title, items, shared),
        }
    }

    pub(super) fn show_data(&self, shared: &mut Shared) {
        let code = self.code.clone();
        let step = self.current_step();
        let work = move |_: &_| {
            let spot = step.and_then(|step| code.spots(step).next());
            let own =
                spot.map(|it| ("this instruction", it.annotation.touched_data(Some(it.index))));
            let own = own.filter(|(_, lines)| !lines.is_empty());
            own.unwrap_or_else(|| ("this function", code.latest().touched_data(None)))
        };
        shared.start("Looking up the addresses", work, |_: &mut Self, shared, (what, lines)| {
            let title = format!("The data of {what}, in % of its samples");
            match lines.is_empty() {
                true => shared.warn("These samples name no data; record with perf record -d"),
                false => shared.open(Popup::page(title, lines, 0)),
            }
        });
    }

    pub(super) fn show_cores(&self, shared: &mut Shared) {
        let annotation = self.code.latest();
        let cores = Vec::from_iter(
            Core::all().filter(|core| annotation.code.machine.is_some_and(|it| core.runs(it))),
        );
        let current = cores.iter().position(|&core| Some(core) == annotation.fusion.core);
        let item = |core: &'static Core| {
            let name = Line::of(Role::Plain, format!("{:32}", core.name));
            (name.with(Role::Faint, format!(" --cpuid {}", core.key)), core)
        };
        if cores.is_empty() {
            return shared.say("No fusion rules are known for this architecture");
        }
        let title = "The core for fusion and the model".into();
        let items = cores.into_iter().map(item).collect();
        shared.offer(title, items, current, |_: &mut Self, shared, core: &Core| {
            shared.settings.options.fusion = true;
            shared.change(|next| next.analysis.cpuid = Some(core.key.into()));
        });
    }

    pub(super) fn show_inlined_functions(&self, shared: &mut Shared) {
        let annotation = self.code.latest();
        let share = |weight| share_cell(annotation.weights.share(weight, &self.options));
        let item = |(name, cost): (Arc<str>, listing::Cost)| {
            let line = share(cost.total) + share(cost.own) + Line::of_name(Role::Plain, name);
            Some((line, self.code.step_of(self.code.latest_side(), cost.hottest?)))
        };
        let items =
            Vec::from_iter(listing::inlined_functions(annotation).into_iter().filter_map(item));
        if items.len() < 2 {
            return shared.say("The line table names no inlined function");
        }
        shared.message = None;
        let base = annotation.name_of_base(&self.options);
        let title = format!("Inlined functions: total and self, in % of {base}");
        shared.offer(title, items, None, |pane: &mut Self, _, step| pane.go(step));
    }
}

fn offer_pairs(title: String, items: Vec<(Line, Subject)>, shared: &mut Shared) {
    if items.is_empty() {
        return shared.say(
            "No other compilation of this function was sampled; jittui diff compares two runs",
        );
    }
    shared.offer(title, items, None, |_: &mut Pane, shared, subject| {
        open_pair(shared, subject, Way::Aside)
    });
}

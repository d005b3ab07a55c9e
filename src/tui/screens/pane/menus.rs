//! The lists that the annotation pane offers: jumps, calls, compilations, data, cores and inlined functions.

use super::opening::Way;
use super::{Annotator, Landing};
use crate::isa::fusion::Core;
use crate::listing::{self, Line, Options, Role, count};
use crate::model::Site;
use crate::query;
use crate::tui::screens::menu::weighed;
use crate::tui::screens::page::Page;
use crate::tui::shared::Shared;

impl Annotator {
    /// An item for the instruction at one end of an edge, and its rank. Branch records give the
    /// edge's own weight; without them, that of the instruction's block has to do.
    fn edge_item(&self, edge: usize, at_source: bool, options: &Options) -> (u64, (Line, usize)) {
        let (code, weights) = (&self.pane.annotation.code, &self.pane.annotation.weights);
        let edge = code.graph.edges[edge];
        let index = if at_source { edge.from } else { edge.to };
        let block = weights.blocks[code.graph.block_of(index)];
        let (rank, mut line) = match weights.edge_counts().map(|it| it.times_taken(edge)) {
            Some(taken) => (taken, Line::of(Role::Number, format!("{:>9}  ", count(taken)))),
            None => (block.period, weighed(weights.share(block, options))),
        };
        line.right(Role::Label, code.label(code.instructions[index].offset, options) + ":", 6);
        line.space(2).append(code.text(index, options, None, true));
        (rank, (line, index))
    }

    fn offer_edges(&self, title: &str, edges: Vec<usize>, at_source: bool, shared: &mut Shared) {
        let item = |edge| self.edge_item(edge, at_source, &shared.settings.options);
        let mut items: Vec<_> = edges.into_iter().map(item).collect();
        items.sort_by_key(|item| std::cmp::Reverse(item.0));
        let by = match self.pane.annotation.weights.edge_counts() {
            Some(_) => "times taken",
            None => "the share of their blocks",
        };
        let items = items.into_iter().map(|(_, item)| item).collect();
        shared.offer(format!("{title}, by {by}"), items, None, Self::go_to_instruction);
    }

    fn go_to_instruction(&mut self, _: &mut Shared, index: usize) {
        self.pane.go(index);
    }

    pub(super) fn show_incoming(&self, shared: &mut Shared) {
        let (Some(index), code) = (self.pane.instruction(), &self.pane.annotation.code) else {
            return;
        };
        let head = code.graph.blocks[code.graph.block_of(index)].start;
        let label = code.label(code.instructions[head].offset, &shared.settings.options);
        match code.graph.incoming(head) {
            [] => shared.say("No jump leads to this block"),
            edges => self.offer_edges(&format!("Jumps to {label}"), edges.to_vec(), true, shared),
        }
    }

    pub(super) fn show_cases(&self, jump: usize, shared: &mut Shared) {
        let edges = self.pane.annotation.code.graph.outgoing(jump).collect();
        self.offer_edges("Cases", edges, false, shared);
    }

    pub(super) fn show_callers(&self, shared: &mut Shared) {
        let annotation = self.pane.annotation.clone();
        if annotation.weights.calls.incoming.is_empty() {
            return match annotation.view.why_no_callers() {
                Some(why) => shared.complain(format!("No callers: {why}")),
                None => shared.say("No sample shows a caller of this function"),
            };
        }
        let title = format!("Callers, by share of {}", annotation.view.event_name());
        let work = move |_: &_| {
            let item = |call: &query::Call| {
                let mut line = weighed(call.weight.percent_of(annotation.weights.whole));
                line.append(listing::describe_caller(&annotation.view, call.site));
                (line, call.site)
            };
            annotation.weights.calls.incoming.iter().map(item).collect()
        };
        shared.start("Reading the callers' lines", work, |_: &mut Self, shared, items| {
            shared.offer(title, items, None, |screen: &mut Self, shared, site: Site| {
                screen.go_aside(site.function, Landing::At(site.offset), shared);
            });
        });
    }

    pub(super) fn show_callees(&self, call: usize, shared: &mut Shared) {
        let annotation = &self.pane.annotation;
        let profile = annotation.view.profile();
        let item = |call: query::Call| {
            let mut line = weighed(call.weight.percent_of(annotation.weights.whole));
            line.push_name(
                Role::Plain,
                profile.symbols[profile.functions[call.callee].symbol].label(),
            );
            (line, call.callee)
        };
        let title =
            format!("Sampled beneath this call, by share of {}", annotation.view.event_name());
        let calls = annotation.weights.callees_at(&annotation.code, call);
        let items = calls.into_iter().map(item).collect();
        shared.offer(title, items, None, |screen: &mut Self, shared, callee| {
            let routine = screen.pane.annotation.view.recording().routine(callee);
            screen.go_to(routine, Landing::Hottest, Way::Call, shared);
        });
    }

    pub(super) fn show_compilations(&self, shared: &mut Shared) {
        let annotation = &self.pane.annotation;
        let item = |&function: &_| {
            let mut line = weighed(
                annotation.view.tally().functions[function].percent_of(annotation.weights.whole),
            );
            line.push(Role::Plain, listing::describe_function(&annotation.view, function));
            (line, function)
        };
        shared.offer(
            "Compilations",
            annotation.siblings().iter().map(item).collect(),
            Some(annotation.position_among_siblings()),
            |screen: &mut Self, shared, function| {
                screen.go_aside(function, Landing::Hottest, shared)
            },
        );
    }

    pub(super) fn show_data(&self, shared: &mut Shared) {
        let (annotation, here) = (self.pane.annotation.clone(), self.pane.instruction());
        let work = move |_: &_| {
            let own = here.map(|index| ("this instruction", annotation.touched_data(Some(index))));
            let own = own.filter(|(_, lines)| !lines.is_empty());
            own.unwrap_or_else(|| ("this function", annotation.touched_data(None)))
        };
        shared.start("Looking up the addresses", work, |_: &mut Self, shared, (what, lines)| {
            if lines.is_empty() {
                return shared.complain("These samples name no data; record with perf record -d");
            }
            let lines = lines.into_iter().map(|line| (line, 0)).collect();
            shared.open(Page::new(format!("The data of {what}"), lines));
        });
    }

    pub(super) fn show_cores(&self, shared: &mut Shared) {
        let annotation = &self.pane.annotation;
        let Some(machine) = annotation.code.machine else { return };
        let cores: Vec<_> = Core::all().filter(|core| core.runs(machine)).collect();
        let current = cores.iter().position(|&core| Some(core) == annotation.fusion.core);
        let item = |core: &'static Core| {
            let mut line = Line::default();
            line.left(Role::Plain, core.name, 32)
                .push(Role::Faint, format!(" --cpuid {}", core.key));
            (line, core)
        };
        if cores.is_empty() {
            return shared.say("No fusion rules are known for this architecture");
        }
        let items = cores.into_iter().map(item).collect();
        shared.offer("Fusion rules", items, current, |_: &mut Self, shared, core: &Core| {
            let mut next = shared.basis();
            (next.analysis.cpuid, shared.settings.options.fusion) = (Some(core.key.into()), true);
            shared.change(next);
        });
    }

    pub(super) fn show_inlined_functions(&self, shared: &mut Shared) {
        let annotation = &self.pane.annotation;
        let share = |weight| annotation.weights.share(weight, &shared.settings.options);
        let item = |(name, cost): (std::sync::Arc<str>, listing::Cost)| {
            let mut line = weighed(share(cost.total));
            line.append(weighed(share(cost.own))).push_name(Role::Plain, name);
            Some((line, cost.hottest?))
        };
        let items: Vec<_> =
            listing::inlined_functions(annotation).into_iter().filter_map(item).collect();
        if items.len() < 2 {
            return shared.say("The line table names no inlined function");
        }
        shared.message = None;
        shared.offer("Inlined functions: total, self", items, None, Self::go_to_instruction);
    }
}

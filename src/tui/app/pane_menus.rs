//! The lists that the annotation pane offers: jumps, calls, compilations, cores and inlined functions.

use super::App;
use super::menus::weighed;
use crate::analysis::Annotation;
use crate::isa::fusion::Core;
use crate::listing::{self, Line, NO_CALL_CHAINS, Role, count};
use crate::query;
use crate::tui::screens::Choice;

impl App {
    fn annotation(&self) -> Option<&Annotation> {
        self.pane.as_ref().map(|pane| &*pane.annotation)
    }

    /// An item for the instruction at one end of an edge. Branch records give the edge's own
    /// weight; without them, that of the instruction's block has to do.
    fn edge_item(
        &self,
        annotation: &Annotation,
        edge: usize,
        at_source: bool,
    ) -> (u64, Line, Choice) {
        let edge = annotation.code.graph.edges[edge];
        let index = if at_source { edge.from } else { edge.to };
        let (options, block) = (
            &self.settings.options,
            annotation.weights.blocks[annotation.code.graph.block_of(index)],
        );
        let (rank, mut line) = match &annotation.weights.branches {
            Some(branches) => (
                branches.times_taken(edge),
                Line::of(Role::Number, format!("{:>9}  ", count(branches.times_taken(edge)))),
            ),
            None => (block.period, weighed(annotation.weights.share(block, options))),
        };
        line.right(
            Role::Label,
            annotation.code.label(annotation.code.instructions[index].offset, options) + ":",
            6,
        )
        .space(2);
        line.append(annotation.code.text(index, options, None, true));
        (rank, line, Choice::Instruction(index))
    }

    fn offer_edges(&mut self, title: &str, edges: Vec<usize>, at_source: bool) {
        let Some(annotation) = self.annotation() else { return };
        let mut items: Vec<_> =
            edges.into_iter().map(|edge| self.edge_item(annotation, edge, at_source)).collect();
        items.sort_by_key(|item| std::cmp::Reverse(item.0));
        let by = if annotation.weights.branches.is_some() {
            "times taken"
        } else {
            "the share of their blocks"
        };
        self.offer(
            format!("{title}, by {by}"),
            items.into_iter().map(|(_, line, choice)| (line, choice)).collect(),
            None,
        );
    }

    pub(super) fn show_incoming(&mut self) {
        let Some((annotation, index)) =
            self.annotation().zip(self.pane.as_ref().and_then(|pane| pane.instruction()))
        else {
            return;
        };
        let head = annotation.code.graph.blocks[annotation.code.graph.block_of(index)].start;
        let label = annotation
            .code
            .label(annotation.code.instructions[head].offset, &self.settings.options);
        match annotation.code.graph.incoming(head) {
            [] => self.say("No jump leads to this block"),
            edges => self.offer_edges(&format!("Jumps to {label}"), edges.to_vec(), true),
        }
    }

    pub(super) fn show_cases(&mut self, jump: usize) {
        let edges =
            self.annotation().map(|annotation| annotation.code.graph.outgoing(jump).collect());
        self.offer_edges("Cases", edges.unwrap_or_default(), false);
    }

    pub(super) fn show_callers(&mut self) {
        let Some(annotation) = self.annotation() else { return };
        let profile = annotation.view.profile();
        let item = |call: &query::Call| {
            let mut line = weighed(call.weight.percent_of(annotation.weights.whole));
            line.push_name(
                Role::Plain,
                &profile.symbols[profile.functions[call.site.function].symbol].name,
            );
            // A caller's site is the last byte of the call, and not its first.
            if profile.functions[call.site.function].size > 0 {
                line.push(Role::Faint, format!(" near +{:x}", call.site.offset.0));
            }
            (line, Choice::CallSite(call.site))
        };
        match annotation.weights.calls.incoming.as_slice() {
            _ if !profile.stacks.has_calls() => {
                self.complain(format!("No callers: {NO_CALL_CHAINS}"))
            }
            [] => self.say("No sample shows a caller of this function"),
            calls => self.offer(
                format!("Callers, by share of {}", annotation.view.event_name()),
                calls.iter().map(item).collect(),
                None,
            ),
        }
    }

    pub(super) fn show_callees(&mut self, call: usize) {
        let Some(annotation) = self.annotation() else { return };
        let profile = annotation.view.profile();
        let item = |call: query::Call| {
            let mut line = weighed(call.weight.percent_of(annotation.weights.whole));
            line.push_name(
                Role::Plain,
                &profile.symbols[profile.functions[call.callee].symbol].name,
            );
            (line, Choice::Callee(call.callee))
        };
        let title =
            format!("Sampled beneath this call, by share of {}", annotation.view.event_name());
        self.offer(
            title,
            annotation.weights.callees_at(&annotation.code, call).into_iter().map(item).collect(),
            None,
        );
    }

    pub(super) fn show_compilations(&mut self) {
        let Some(annotation) = self.annotation() else { return };
        let item = |&function: &_| {
            let mut line = weighed(
                annotation.view.tally().functions[function].percent_of(annotation.weights.whole),
            );
            line.push(Role::Plain, listing::describe_function(&annotation.view, function));
            (line, Choice::Compilation(function))
        };
        self.offer(
            "Compilations",
            annotation.siblings().iter().map(item).collect(),
            Some(annotation.position_among_siblings()),
        );
    }

    pub(super) fn show_cores(&mut self) {
        let Some((annotation, machine)) =
            self.annotation().and_then(|a| Some((a, a.code.machine?)))
        else {
            return;
        };
        let cores: Vec<_> = Core::all().filter(|core| core.runs(machine)).collect();
        let current = cores.iter().position(|&core| Some(core) == annotation.fusion.core);
        let item = |core: &'static Core| {
            let mut line = Line::default();
            line.left(Role::Plain, core.name, 32)
                .push(Role::Faint, format!(" --cpuid {}", core.key));
            (line, Choice::Core(core))
        };
        if cores.is_empty() {
            return self.say("No fusion rules are known for this architecture");
        }
        self.offer("Fusion rules", cores.into_iter().map(item).collect(), current);
    }

    pub(super) fn show_inlined_functions(&mut self) {
        let Some(annotation) = self.annotation() else { return };
        let share = |weight| annotation.weights.share(weight, &self.settings.options);
        let item = |(name, cost): (std::sync::Arc<str>, listing::Cost)| {
            let mut line = weighed(share(cost.total));
            line.append(weighed(share(cost.own))).push_name(Role::Plain, name);
            Some((line, Choice::Instruction(cost.hottest?)))
        };
        let items: Vec<_> =
            listing::inlined_functions(annotation).into_iter().filter_map(item).collect();
        if items.len() < 2 {
            return self.say("The line table names no inlined function");
        }
        self.message = None;
        self.offer("Inlined functions: total, self", items, None);
    }
}

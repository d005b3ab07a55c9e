//! The menus, and what choosing from them does.

use super::App;
use super::annotating::Way;
use crate::isa::fusion::Core;
use crate::listing::{self, Annotation, Heat, Line, NO_CALL_CHAINS, Role, Shape, count, percent};
use crate::query::{self, Condition, Key, Part, Weight};
use crate::tui::Action;
use crate::tui::screens::{Choice, Landing, Popup, Selected};

/// The start of an item: its share, in a column.
fn weighed(share: f64) -> Line {
    let mut line = Line::default();
    line.right(
        if share > 0.0 { Role::Heat(Heat::of(share)) } else { Role::Faint },
        percent(share),
        6,
    )
    .space(2);
    line
}

impl App {
    pub(super) fn act_in_popup(&mut self, action: Action) {
        let Some(popup) = self.popups.last_mut() else { return };
        match (action, popup.cursor.distance(action)) {
            (Action::Back | Action::Choose, _) => {
                let choice = popup
                    .choices
                    .get(popup.cursor.row())
                    .cloned()
                    .filter(|_| action == Action::Choose);
                self.popups.pop();
                choice.into_iter().for_each(|choice| self.choose(choice));
            }
            (_, Some(rows)) if !popup.is_menu() => popup.cursor.scroll(rows),
            _ => drop(popup.cursor.apply(action)),
        }
    }

    fn choose(&mut self, choice: Choice) {
        match choice {
            Choice::Action(action) => self.act(action),
            Choice::Zoom(conditions) => self.zoom(conditions),
            Choice::Group(part) => {
                self.reshape(Shape { parts: vec![part], ..self.symbols.report.shape.clone() })
            }
            Choice::Core(core) => {
                (self.settings.recipe.cpuid, self.settings.options.fusion) =
                    (Some(core.key.into()), true)
            }
            Choice::Instruction(index) => self.pane.iter_mut().for_each(|pane| pane.go(index)),
            Choice::Compilation(function) => self.open_function_at(function, Landing::Hottest),
            Choice::Callee(function) => self.open(
                move |view| view.recording().routine(function),
                Landing::Hottest,
                Way::Call,
            ),
            Choice::CallSite(site) => {
                self.open_function_at(site.function, Landing::At(site.offset))
            }
        }
    }

    fn offer(
        &mut self,
        title: impl Into<String>,
        items: Vec<(Line, Choice)>,
        selected: Option<usize>,
    ) {
        self.popups.push(Popup::menu(title, items, selected.unwrap_or(0)));
    }

    pub(super) fn show_menu(&mut self) {
        use Action::*;
        let offered = [
            Annotate,
            Expand,
            ZoomThread,
            ZoomProcess,
            ZoomObject,
            ZoomKernel,
            Flame,
            Timeline,
            Regions,
            Header,
            Diagnostics,
            Quit,
        ];
        let item = |action| {
            let binding = self
                .settings
                .keymap
                .of(self.base_screen())
                .find(|binding| binding.action == action)?;
            let mut line = Line::default();
            line.left(Role::Key, self.key(action), 7).push(Role::Plain, binding.help);
            Some((line, Choice::Action(action)))
        };
        self.offer("Menu", offered.into_iter().filter_map(item).collect(), None);
    }

    pub(super) fn show_groupings(&mut self) {
        let parts =
            [Part::Symbol, Part::Object, Part::Process, Part::Thread, Part::Command, Part::Cpu];
        let current = parts.iter().position(|&part| self.symbols.report.shape.parts == [part]);
        let items = parts.map(|part| (Line::of(Role::Plain, part.name()), Choice::Group(part)));
        self.offer("Group by", items.into(), current);
    }

    /// Zooms out if the filter has a condition of that `kind`. Otherwise zooms into the `part` that
    /// the selected symbol ran in, and asks which if there are several.
    pub(super) fn zoom_by(&mut self, part: Part, kind: &Condition) {
        if self.zoom_out(kind) {
            return;
        }
        let (view, symbol) = (self.view().clone(), self.selected_symbol());
        let key = match self.selected() {
            Some(Selected::Group(key)) => key,
            _ => Key {
                object: symbol.map(|symbol| view.profile().symbols[symbol].object),
                ..Key::default()
            },
        };
        if let Some(condition) =
            key.conditions(view.profile()).into_iter().find(|own| own.is_same_kind(kind))
        {
            return self.zoom(vec![condition]);
        }
        // A function that was only seen as a caller has no samples to go by.
        let symbol = symbol.filter(|&symbol| !view.tally().symbols[symbol].is_zero());
        let work = move |_: &_| query::group(&view.scope(), &[part], symbol);
        self.start("Weighing the samples", work, move |app, groups| {
            let view = app.view();
            let whole: Weight = groups.iter().map(|group| group.weight).sum();
            let item = |group: &query::Group| {
                let conditions = group.key.conditions(view.profile());
                let mut line = weighed(group.weight.percent_of(whole));
                line.push(Role::Plain, listing::describe_condition(view, conditions.first()?));
                Some((line, Choice::Zoom(conditions)))
            };
            let mut items: Vec<_> = groups.iter().filter_map(item).collect();
            let of = symbol
                .map(|symbol| format!(" of {}", view.profile().symbols[symbol].name))
                .unwrap_or_default();
            match items.len() {
                0 if groups.is_empty() => app.say("There are no samples to zoom into"),
                0 => app.complain("The samples name no CPU; record with perf record --sample-cpu"),
                1 => app.choose(items.remove(0).1),
                _ => app.offer(format!("Zoom into a {}{of}", part.name()), items, None),
            }
        });
    }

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
        let edge = annotation.graph.edges[edge];
        let index = if at_source { edge.from } else { edge.to };
        let (options, block) =
            (&self.settings.options, annotation.block_weights[annotation.graph.block_of(index)]);
        let (rank, mut line) = match &annotation.branches {
            Some(branches) => (
                branches.times_taken(edge),
                Line::of(Role::Number, format!("{:>9}  ", count(branches.times_taken(edge)))),
            ),
            None => (block.period, weighed(annotation.columns[0].share(block, options))),
        };
        line.right(
            Role::Label,
            annotation.label(annotation.instructions[index].offset, options) + ":",
            6,
        )
        .space(2);
        line.append(annotation.text(index, options, None, true));
        (rank, line, Choice::Instruction(index))
    }

    fn offer_edges(&mut self, title: &str, edges: Vec<usize>, at_source: bool) {
        let Some(annotation) = self.annotation() else { return };
        let mut items: Vec<_> =
            edges.into_iter().map(|edge| self.edge_item(annotation, edge, at_source)).collect();
        items.sort_by_key(|item| std::cmp::Reverse(item.0));
        let by =
            if annotation.branches.is_some() { "times taken" } else { "the share of their blocks" };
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
        let head = annotation.graph.blocks[annotation.graph.block_of(index)].start;
        let label = annotation.label(annotation.instructions[head].offset, &self.settings.options);
        match annotation.graph.incoming(head) {
            [] => self.say("No jump leads to this block"),
            edges => self.offer_edges(&format!("Jumps to {label}"), edges.to_vec(), true),
        }
    }

    pub(super) fn show_cases(&mut self, jump: usize) {
        let edges = self.annotation().map(|annotation| annotation.graph.outgoing(jump).collect());
        self.offer_edges("Cases", edges.unwrap_or_default(), false);
    }

    pub(super) fn show_callers(&mut self) {
        let Some(annotation) = self.annotation() else { return };
        let profile = annotation.view.profile();
        let item = |call: &query::Call| {
            let mut line = weighed(call.weight.percent_of(annotation.columns[0].whole));
            line.push(
                Role::Plain,
                &profile.symbols[profile.functions[call.site.function].symbol].name,
            );
            // A caller's site is the last byte of the call, and not its first.
            if profile.functions[call.site.function].size > 0 {
                line.push(Role::Faint, format!(" near +{:x}", call.site.offset.0));
            }
            (line, Choice::CallSite(call.site))
        };
        match annotation.calls.incoming.as_slice() {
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
            let mut line = weighed(call.weight.percent_of(annotation.columns[0].whole));
            line.push(Role::Plain, &profile.symbols[profile.functions[call.callee].symbol].name);
            (line, Choice::Callee(call.callee))
        };
        let title =
            format!("Sampled beneath this call, by share of {}", annotation.view.event_name());
        self.offer(title, annotation.callees_at(call).into_iter().map(item).collect(), None);
    }

    pub(super) fn show_compilations(&mut self) {
        let Some(annotation) = self.annotation() else { return };
        let item = |&function: &_| {
            let mut line = weighed(
                annotation.view.tally().functions[function].percent_of(annotation.columns[0].whole),
            );
            line.push(Role::Plain, listing::describe_function(&annotation.view, function));
            (line, Choice::Compilation(function))
        };
        self.offer(
            "Compilations",
            annotation.siblings.iter().map(item).collect(),
            Some(annotation.position_among_siblings()),
        );
    }

    pub(super) fn show_cores(&mut self) {
        let Some((annotation, machine)) = self.annotation().and_then(|a| Some((a, a.machine?)))
        else {
            return;
        };
        let cores: Vec<_> = Core::all().filter(|core| core.runs(machine)).collect();
        let current = cores.iter().position(|&core| Some(core) == annotation.core);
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
        let share = |weight| annotation.columns[0].share(weight, &self.settings.options);
        let item = |(name, cost): (std::sync::Arc<str>, listing::Cost)| {
            let mut line = weighed(share(cost.total));
            line.append(weighed(share(cost.own))).push(Role::Plain, name);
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

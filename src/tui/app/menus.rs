//! What choosing from a menu does, and the menus about the whole profile.

use super::App;
use super::annotating::Way;
use crate::listing::{self, Heat, Line, ReportOptions, Role, percent};
use crate::query::{self, Condition, Key, Part, Weight};
use crate::tui::Action;
use crate::tui::screens::{Choice, Landing, Popup, Selected};

/// The start of an item: its share, in a column.
pub(super) fn weighed(share: f64) -> Line {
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
            Choice::Group(part) => self.reshape(ReportOptions {
                parts: vec![part],
                ..self.symbols.report.options.clone()
            }),
            Choice::Core(core) => {
                (self.settings.analysis.cpuid, self.settings.options.fusion) =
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

    pub(super) fn offer(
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
        let current = parts.iter().position(|&part| self.symbols.report.options.parts == [part]);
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
}

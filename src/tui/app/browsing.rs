//! Actions on the screens that show the whole profile. They share one selection and one filter.

use std::sync::Arc;

use super::refreshing::Plan;
use super::{App, Effect, Overview};
use crate::listing::ReportOptions;
use crate::model::{ObjectKind, SymbolId};
use crate::query::{Condition, Direction, Part};
use crate::tui::Action;
use crate::tui::screens::{Landing, Selected};

impl App {
    pub(super) fn browse(&mut self, action: Action) {
        if !self.act_in_overview(action) {
            self.act_on_profile(action);
        }
    }

    /// Returns whether the overview has a use of its own for `action`.
    fn act_in_overview(&mut self, action: Action) -> bool {
        match &mut self.overview {
            Overview::Flame(_) => self.act_in_flame(action),
            Overview::Regions(_, cursor) => cursor.apply(action),
            Overview::Timeline(_) => self.act_in_timeline(action) || self.act_in_list(action),
            Overview::Symbols => self.act_in_list(action),
        }
    }

    fn act_on_profile(&mut self, action: Action) {
        let view = self.view().clone();
        let shape = self.symbols.report.options.clone();
        let showing = |wanted: Action| match self.overview {
            Overview::Flame(_) => wanted == Action::Flame,
            Overview::Timeline(_) => wanted == Action::Timeline,
            Overview::Regions(..) => wanted == Action::Regions,
            Overview::Symbols => false,
        };
        match action {
            Action::Back if matches!(self.overview, Overview::Symbols) => {
                self.effects.push(Effect::Quit)
            }
            Action::Undo => self.undo(),
            Action::Annotate => self.annotate_selection(),
            Action::Header => self.show_header(),
            Action::Diagnostics => self.show_diagnostics(),
            _ if action == Action::Back || showing(action) => {
                self.share_selection();
                self.overview = Overview::Symbols;
            }
            _ if view.event.is_none() => self.say("This file holds code and no samples"),
            Action::Menu => self.show_menu(),
            Action::Flame => self.switch_to(Plan::Flame(Direction::Callees)),
            Action::Regions => self.switch_to(Plan::Regions),
            Action::Timeline if view.span().0 == view.span().1 => {
                self.complain("The samples have no times; record with perf record -T");
            }
            Action::Timeline => self.switch_to(Plan::Timeline(self.axis(false))),
            Action::NextEvent => self.step_event(true),
            Action::PreviousEvent => self.step_event(false),
            Action::ZoomThread => self.zoom_by(Part::Thread, &Condition::Threads(Vec::new())),
            Action::ZoomProcess => self.zoom_by(Part::Process, &Condition::Processes(Vec::new())),
            Action::ZoomCpu => self.zoom_by(Part::Cpu, &Condition::Cpus(Vec::new())),
            Action::ZoomObject => self.zoom_by(Part::Object, &Condition::Objects(Vec::new())),
            Action::ZoomKernel if self.zoom_out(&Condition::Kernel) => {}
            Action::ZoomKernel
                if view.profile().objects.values().any(|o| o.kind == ObjectKind::Kernel) =>
            {
                self.zoom(vec![Condition::Kernel]);
            }
            Action::ZoomKernel => self.say("No sample is in the kernel"),
            Action::Relative => {
                self.say(if shape.relative {
                    "Percentages are of everything"
                } else {
                    "Percentages are of what is zoomed into"
                });
                self.reshape(ReportOptions { relative: !shape.relative, ..shape });
            }
            Action::Inlined => {
                self.say(if view.inlined {
                    "Inlined functions are hidden"
                } else {
                    "Inlined functions are frames of the call paths"
                });
                self.refresh(
                    Arc::new(view.with(view.event, view.filter.clone(), !view.inlined)),
                    shape,
                );
            }
            _ => {}
        }
    }

    fn undo(&mut self) {
        let mut filter = self.view().filter.clone();
        if self.hides_rows() && !self.symbols.query.is_empty() {
            self.filter_names("");
        } else if filter.undo().is_some() {
            self.refilter(filter);
        } else if self.hides_rows() {
            self.set_limit("0");
        } else if !matches!(self.overview, Overview::Symbols)
            || std::mem::replace(&mut self.leaving, true)
        {
            self.browse(Action::Back);
        } else {
            self.say(format!(
                "Nothing to undo; {} again or {} quits",
                self.key(Action::Undo),
                self.key(Action::Back)
            ));
        }
    }

    /// What the cursor of the overview is on.
    pub fn selected(&self) -> Option<Selected> {
        match &self.overview {
            Overview::Flame(flame) => flame.frame().map(|frame| Selected::Symbol(frame.symbol)),
            Overview::Regions(regions, cursor) => {
                regions.all.get(cursor.row()).map(|r| Selected::Function(r.function))
            }
            _ => self.symbols.selected(),
        }
    }

    pub(super) fn selected_symbol(&self) -> Option<SymbolId> {
        match self.selected()? {
            Selected::Group(_) => None,
            Selected::Symbol(symbol) | Selected::Caller(symbol, _) => Some(symbol),
            Selected::Function(function) => Some(self.view().profile().functions[function].symbol),
        }
    }

    pub(super) fn share_selection(&mut self) {
        if let (Overview::Flame(_) | Overview::Regions(..), Some(symbol)) =
            (&self.overview, self.selected_symbol())
        {
            self.symbols.select(symbol);
        }
    }

    fn annotate_selection(&mut self) {
        self.share_selection();
        let landing = match &self.overview {
            Overview::Regions(regions, cursor) => {
                regions.all.get(cursor.row()).map(|region| Landing::At(region.peak))
            }
            _ => None,
        };
        match self.selected() {
            Some(Selected::Group(key)) => {
                let shape = ReportOptions {
                    parts: vec![Part::Symbol],
                    ..self.symbols.report.options.clone()
                };
                self.refresh(self.narrowed(key.conditions(self.view().profile())), shape);
            }
            Some(Selected::Symbol(symbol)) => self.open_symbol(symbol, Landing::Hottest),
            Some(Selected::Caller(symbol, callee)) => {
                self.open_symbol(symbol, Landing::CallOf(callee))
            }
            Some(Selected::Function(function)) => {
                self.open_function_at(function, landing.unwrap_or(Landing::Hottest))
            }
            None => self.say("No function is selected"),
        }
    }
}

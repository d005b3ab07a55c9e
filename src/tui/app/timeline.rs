//! Actions on the timeline.

use super::refreshing::Plan;
use super::{App, Overview};
use crate::query::Condition;
use crate::tui::Action;
use crate::tui::screens::Axis;

impl App {
    pub(super) fn act_in_timeline(&mut self, action: Action) -> bool {
        let view = self.view().clone();
        let Overview::Timeline(panel) = &mut self.overview else { return false };
        let current = view.filter.times().and_then(|ranges| ranges.first().cloned());
        let (first, last) = current.map_or(view.span(), std::ops::RangeInclusive::into_inner);
        let (from, to) = panel.chosen_times().into_inner();
        let range = match action {
            Action::Mark | Action::Annotate if panel.anchor.is_some() => from..=to,
            Action::CutBefore => from..=if from < last { last } else { view.span().1 },
            Action::CutAfter => (if first < to { first } else { view.span().0 })..=to,
            _ => {
                match action {
                    Action::Left => panel.step(-1),
                    Action::Right => panel.step(1),
                    Action::FarLeft => panel.step(-10),
                    Action::FarRight => panel.step(10),
                    Action::ThreadsUp => panel.scroll_threads(-1),
                    Action::ThreadsDown => panel.scroll_threads(1),
                    Action::Mark => panel.anchor = Some(panel.slice),
                    Action::Undo => return panel.anchor.take().is_some(),
                    Action::ZoomIn if view.filter.times().is_none() => {
                        self.say(format!("Choose a range with {} first", self.key(Action::Mark)))
                    }
                    Action::ZoomIn => {
                        let stretched = !panel.axis.stretched;
                        self.switch_to(Plan::Timeline(self.axis(stretched)));
                    }
                    _ => return false,
                }
                return true;
            }
        };
        panel.anchor = None;
        self.zoom(vec![Condition::Times(vec![range])]);
        true
    }

    pub(super) fn axis(&self, stretched: bool) -> Axis {
        let stretched = stretched && self.view().filter.times().is_some();
        Axis {
            slices: Axis::slices_in(self.areas.whole.width.into()),
            symbol: self.selected_symbol(),
            stretched,
        }
    }
}

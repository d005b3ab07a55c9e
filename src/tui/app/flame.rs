//! Actions on the flame graph.

use super::refreshing::Plan;
use super::{App, Overview};
use crate::tui::Action;
use crate::tui::screens::{Prompt, Question};

impl App {
    pub(super) fn act_in_flame(&mut self, action: Action) -> bool {
        let Overview::Flame(flame) = &mut self.overview else { return false };
        match action {
            Action::Left => flame.sidestep(-1),
            Action::Right => flame.sidestep(1),
            Action::ZoomIn => flame.zoom_in(),
            Action::ZoomOut => drop(flame.zoom_out()),
            Action::Undo => return flame.search.take().is_some() || flame.zoom_out(),
            Action::Search => {
                self.prompt = Some(Prompt { question: Question::MarkFrames, text: String::new() })
            }
            Action::NextMatch if flame.next_marked() => {}
            Action::NextMatch => self.say("No frame on screen is marked"),
            Action::Reverse => {
                let direction = flame.outline.direction().reversed();
                self.switch_to(Plan::Flame(direction));
            }
            _ => return flame.cursor.distance(action).map(|levels| flame.climb(levels)).is_some(),
        }
        true
    }
}

//! Keys and the mouse, passed on to the screen that they are for.

use crossterm::event::{Event, KeyCode, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::App;
use crate::tui::Keystroke;
use crate::tui::cursor::{Gesture, Motion};
use crate::tui::keys::Offer;
use crate::tui::screen::Cover;
use crate::tui::screens::everywhere::{CommonAction, cancels};
use crate::tui::screens::overview::OverviewAction;

const WHEEL_ROWS: isize = 3;

fn moves(offer: &Offer) -> bool {
    Motion::ALL.iter().any(|motion| motion.action == offer.action)
}

fn is_any(offer: &Offer, actions: [CommonAction; 2]) -> bool {
    actions.map(Into::into).contains(&offer.action)
}

impl App {
    pub fn handle(&mut self, event: Event) {
        let key = event.as_key_event().map(Keystroke::from);
        // What a preview has yet to show is outdated by the next letter.
        let typing = self.top().prompt.as_ref().is_some_and(|prompt| prompt.preview.is_some())
            && key.is_some_and(|key| key.typed().is_some() || key.code == KeyCode::Backspace);
        let can_cancel = self.shared.work.slow().is_some() && self.top().prompt.is_none();
        match (event, key.filter(|_| can_cancel).and_then(|key| self.meaning(key))) {
            (Event::Resize(width, height), _) => {
                self.areas.whole = Rect::new(0, 0, width, height);
                self.settle();
            }
            (event, _) if !self.is_busy() || typing && self.waiting.is_empty() => {
                self.apply(&event)
            }
            (_, Some(offer)) if cancels(offer) => self.abandon(|shared| shared.say("Cancelled")),
            (_, Some(offer)) if is_any(offer, [CommonAction::Quit, CommonAction::Suspend]) => {
                (offer.run)(self)
            }
            (event, _) => self.waiting.push_back(event),
        }
    }

    fn meaning(&self, key: Keystroke) -> Option<&'static Offer> {
        self.top().bindings.find(key)
    }

    pub(super) fn apply(&mut self, event: &Event) {
        self.halted = false;
        match *event {
            Event::Key(event) if event.kind != KeyEventKind::Release => self.press(event.into()),
            Event::Mouse(event) => self.mouse(event),
            _ => return,
        }
        self.settle();
    }

    fn press(&mut self, key: Keystroke) {
        let offer = self.meaning(key);
        (self.shared.message, self.shared.pressed) = (None, Some(key));
        self.leaving &= offer.is_some_and(|offer| offer.action == OverviewAction::Undo.into());
        if self.top().prompt.is_some() || !offer.is_some_and(moves) {
            self.postpone_later_state();
        }
        match offer {
            _ if self.top().prompt.is_some() => self.type_in_prompt(key, offer),
            Some(offer) => (offer.run)(self),
            None => {
                let help = self.shared.key(CommonAction::Help);
                self.shared.say(format!("{key} does nothing here; {help} lists the keys"));
            }
        }
    }

    fn type_in_prompt(&mut self, key: Keystroke, offer: Option<&Offer>) {
        let Some(mut prompt) = self.top_mut().prompt.take() else { return };
        if prompt.edit(key) {
            prompt.preview.iter().for_each(|preview| preview(self, &prompt.text));
        } else if key.code == KeyCode::Enter {
            return (prompt.accept)(self, &prompt.text);
        } else if offer.is_some_and(cancels) && key.code != KeyCode::Left {
            return prompt.preview.iter().for_each(|preview| preview(self, ""));
        } else if let Some(offer) = offer
            && (is_any(offer, [CommonAction::Help, CommonAction::Suspend])
                || moves(offer) && prompt.preview.is_some())
        {
            (offer.run)(self);
        }
        self.top_mut().prompt = Some(prompt);
    }

    fn mouse(&mut self, event: MouseEvent) {
        let gesture = match event.kind {
            MouseEventKind::ScrollUp => Gesture::Wheel(-WHEEL_ROWS),
            MouseEventKind::ScrollDown => Gesture::Wheel(WHEEL_ROWS),
            MouseEventKind::Down(MouseButton::Left) => Gesture::Click,
            MouseEventKind::Drag(MouseButton::Left) => Gesture::Drag,
            MouseEventKind::Up(MouseButton::Left) => Gesture::Release,
            _ => return,
        };
        if gesture == Gesture::Click {
            (self.shared.message, self.top_mut().prompt) = (None, None);
            self.postpone_later_state();
        }
        let at = Position::new(event.column, event.row);
        let passes_by = matches!(self.top().screen.cover(), Cover::Top(_))
            && matches!(gesture, Gesture::Click | Gesture::Wheel(_))
            && !self.top().room.contains(at);
        let position = self.layers.len() - 1 - usize::from(passes_by);
        self.layers[position].screen.mouse(gesture, at, &mut self.shared);
    }
}

//! Keys and the mouse, passed on to the screen that they are for.

use crossterm::event::{Event, KeyCode, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};

use crate::tui::Keystroke;
use crate::tui::prelude::*;
use crate::tui::screens::everywhere::{CommonAction, ScreenAction, cancels};
use crate::tui::screens::overview::FilterAction;
use crate::tui::screens::popup::Popup;
use crate::tui::screens::{help, tabs};

const WHEEL_ROWS: isize = 3;

fn moves(spec: &ActionSpec) -> bool {
    Motion::ALL.iter().any(|motion| motion.action == spec.action)
}

fn is_any(spec: &ActionSpec, actions: [CommonAction; 2]) -> bool {
    actions.map(Into::into).contains(&spec.action)
}

impl App {
    pub fn handle(&mut self, event: Event) {
        let key = event.as_key_event().map(Keystroke::from);
        // A letter typed into a live filter does not wait, since it outdates the work under way.
        let typing = self.top().prompt.as_ref().is_some_and(|prompt| prompt.preview.is_some())
            && key.is_some_and(|key| key.typed().is_some() || key.code == KeyCode::Backspace);
        let can_cancel = self.shared.work.slow().is_some() && self.top().prompt.is_none();
        let urgent = if can_cancel { key.and_then(|key| self.meaning(key)) } else { None };
        match (event, urgent) {
            (Event::Resize(width, height), _) => {
                self.areas.whole = Rect::new(0, 0, width, height);
                self.settle();
            }
            (event, _) if !self.is_busy() || typing && self.waiting.is_empty() => {
                self.apply(&event)
            }
            (_, Some(spec)) if cancels(spec) => self.abandon(|shared| shared.say("Cancelled")),
            (_, Some(spec)) if is_any(spec, [CommonAction::Quit, CommonAction::Suspend]) => {
                (spec.run)(self)
            }
            (event, _) => self.waiting.push_back(event),
        }
    }

    fn meaning(&self, key: Keystroke) -> Option<&'static ActionSpec> {
        self.top().bindings.find(key)
    }

    pub(super) fn apply(&mut self, event: &Event) {
        self.is_halted = false;
        match *event {
            Event::Key(event) if event.kind != KeyEventKind::Release => self.press(event.into()),
            Event::Mouse(event) => self.mouse(event),
            _ => return,
        }
        self.settle();
    }

    fn press(&mut self, key: Keystroke) {
        let spec = self.meaning(key);
        self.shared.message = None;
        self.shared.announced = None;
        self.shared.pressed = Some(key);
        self.leaving &= spec.is_some_and(|spec| spec.action == FilterAction::Undo.into());
        if self.top().prompt.is_some() || !spec.is_some_and(moves) {
            self.postpone_snapshot();
        }
        match spec {
            _ if self.top().prompt.is_some() => self.type_in_prompt(key, spec),
            Some(spec) => self.run(spec),
            None if self.top().screen.cover() == Cover::Floating => self.pass_through_popup(key),
            None => {
                let menu = self.shared.key(ScreenAction::Menu);
                self.shared.say(format!("{key} does nothing here; {menu} lists what you can do"));
            }
        }
    }

    /// In help and the menu, a key of the screen under them runs its action. `m` closes the menu.
    fn pass_through_popup(&mut self, key: Keystroke) {
        let Some(popup) = Popup::of(&*self.top().screen).filter(|it| it.passes_keys) else {
            return;
        };
        if let Some(spec) = self.layers[self.layers.len() - 2].bindings.find(key) {
            let was_menu = popup.title == help::MENU_TITLE;
            self.close();
            if !was_menu || spec.action != ScreenAction::Menu.into() {
                self.run(spec);
            }
        }
    }

    fn type_in_prompt(&mut self, key: Keystroke, spec: Option<&ActionSpec>) {
        let Some(mut prompt) = self.top_mut().prompt.take() else { return };
        if prompt.edit(key) {
            prompt.preview.iter().for_each(|preview| preview(self, &prompt.text));
        } else if key.code == KeyCode::Enter {
            return (prompt.accept)(self, &prompt.text);
        } else if spec.is_some_and(cancels) && key.code != KeyCode::Left {
            return prompt.preview.iter().for_each(|preview| preview(self, ""));
        } else if let Some(spec) = spec
            && (is_any(spec, [CommonAction::Help, CommonAction::Suspend])
                || moves(spec) && prompt.preview.is_some())
        {
            (spec.run)(self);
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
            self.shared.message = None;
            self.shared.announced = None;
            self.top_mut().prompt = None;
            self.postpone_snapshot();
        }
        let at = Position::new(event.column, event.row);
        if gesture == Gesture::Click
            && self.areas.tabs.contains(at)
            && self.top().screen.cover() != Cover::Floating
        {
            // Where the tabs are not shown, the row starts with the name of the tab to go back to.
            let is_on_name = usize::from(at.x) <= self.tab().name().len();
            let clicked = match self.top().screen.tab() {
                Some(_) => tabs::at_column(at.x.into(), self.tab(), &self.shared),
                None => is_on_name.then(|| self.tab()),
            };
            return clicked.into_iter().for_each(|tab| tab.show(self));
        }
        let passes_by = matches!(self.top().screen.cover(), Cover::Top(_))
            && matches!(gesture, Gesture::Click | Gesture::Wheel(_))
            && !self.top().room.contains(at);
        let position = self.layers.len() - 1 - usize::from(passes_by);
        self.layers[position].screen.mouse(gesture, at, &mut self.shared);
    }
}

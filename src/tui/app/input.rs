//! Keys and the mouse, turned into actions.

use crossterm::event::{Event, KeyCode, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Margin, Position, Rect};

use super::{App, Overview};
use crate::query::Condition;
use crate::tui::screens::{Axis, Question};
use crate::tui::{Action, Key};

const WHEEL_ROWS: isize = 3;

impl App {
    pub fn handle(&mut self, event: Event) {
        let key = event.as_key_event().map(Key::from);
        let action = key.and_then(|key| self.settings.keymap.action(self.screen(), key));
        let filtering =
            self.prompt.as_ref().is_some_and(|prompt| prompt.question == Question::FilterNames);
        let typing = filtering
            && key.is_some_and(|key| key.typed().is_some() || key.code == KeyCode::Backspace);
        match event {
            Event::Resize(width, height) => {
                self.areas.whole = Rect::new(0, 0, width, height);
                self.settle();
            }
            _ if !self.is_busy() || typing && self.work.waiting.is_empty() => self.apply(&event),
            _ if self.slow_work().is_none() || self.prompt.is_some() => {
                self.work.waiting.push_back(event)
            }
            _ => match action {
                Some(Action::Back | Action::Undo) => {
                    self.give_up();
                    self.keep_annotation();
                    self.work.waiting.clear();
                    self.say("Cancelled");
                }
                Some(action @ (Action::Quit | Action::Suspend)) => self.act(action),
                _ => self.work.waiting.push_back(event),
            },
        }
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match *event {
            Event::Key(event) if event.kind != KeyEventKind::Release => self.press(event.into()),
            Event::Mouse(event) if event.kind != MouseEventKind::Moved => self.mouse(event),
            _ => return,
        }
        self.settle();
    }

    /// Brings everything that depends on the state in step with it.
    pub(super) fn settle(&mut self) {
        self.fit();
        if !self.is_busy() {
            self.catch_up();
        }
    }

    fn press(&mut self, key: Key) {
        self.message = None;
        let action = self.settings.keymap.action(self.screen(), key);
        self.leaving &= action == Some(Action::Undo);
        if self.popups.is_empty() && self.prompt.is_some() {
            return self.type_in_prompt(key, action);
        }
        match (action, key.typed().and_then(|c| c.to_digit(10))) {
            (Some(Action::NthEvent), Some(digit)) => self.choose_event(digit as usize),
            (Some(action), _) => self.act(action),
            (None, _) => self
                .say(format!("{key} does nothing here; {} lists the keys", self.key(Action::Help))),
        }
    }

    fn type_in_prompt(&mut self, key: Key, action: Option<Action>) {
        let Some(mut prompt) = self.prompt.take() else { return };
        if prompt.edit(key) {
            self.preview(prompt.question, &prompt.text);
        } else if key.code == KeyCode::Enter {
            return self.answer(prompt.question, &prompt.text);
        } else if matches!(action, Some(Action::Back | Action::Undo)) && key.code != KeyCode::Left {
            return self.preview(prompt.question, "");
        } else if let Some(action @ (Action::Help | Action::Suspend)) = action {
            self.act(action);
        } else if let Some(action) = action.filter(|_| prompt.question == Question::FilterNames) {
            self.symbols.cursor.apply(action);
        }
        self.prompt = Some(prompt);
    }

    fn preview(&mut self, question: Question, text: &str) {
        match (question, &mut self.overview) {
            (Question::FilterNames, _) => self.filter_names(text),
            (Question::MarkFrames, Overview::Flame(flame)) => flame.mark(text),
            _ => {}
        }
    }

    fn answer(&mut self, question: Question, text: &str) {
        match question {
            Question::FilterNames => {}
            Question::MarkFrames => self.browse(Action::NextMatch),
            Question::Search { backward } => self.search(text, backward),
            Question::GoTo => self.go_to(text.trim()),
            Question::Limit => self.set_limit(text.trim()),
        }
    }

    fn mouse(&mut self, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        match event.kind {
            MouseEventKind::ScrollUp => self.wheel(at, -WHEEL_ROWS),
            MouseEventKind::ScrollDown => self.wheel(at, WHEEL_ROWS),
            MouseEventKind::Down(MouseButton::Left) => {
                (self.message, self.prompt) = (None, None);
                self.click(at);
            }
            MouseEventKind::Drag(MouseButton::Left) => self.drag(at, false),
            MouseEventKind::Up(MouseButton::Left) => self.drag(at, true),
            _ => {}
        }
    }

    fn wheel(&mut self, at: Position, rows: isize) {
        let in_panel = self.areas.panel.contains(at);
        match (self.popups.last_mut(), &mut self.pane, &mut self.overview) {
            (Some(popup), ..) => popup.cursor.scroll(rows),
            (_, Some(pane), _) => match pane.source.as_mut().filter(|_| in_panel) {
                Some(source) => {
                    source.cursor.scroll(rows);
                    source.lead().into_iter().for_each(|index| pane.point_at(index));
                }
                None => pane.cursor.scroll(rows),
            },
            (.., Overview::Flame(flame)) => flame.climb(rows.signum()),
            (.., Overview::Regions(_, cursor)) => cursor.scroll(rows),
            (.., Overview::Timeline(timeline)) if in_panel => {
                timeline.scroll_threads(rows.signum())
            }
            _ => self.symbols.cursor.scroll(rows),
        }
    }

    /// A click selects, and a click on what is selected opens it.
    fn click(&mut self, at: Position) {
        let line_in = |area: Rect| area.contains(at).then(|| usize::from(at.y - area.y));
        if let Some(popup) = self.popups.last_mut() {
            let frame = self.areas.popup(popup.width(), popup.lines.len());
            if !frame.contains(at) {
                self.popups.pop();
            } else if popup.is_menu()
                && line_in(frame.inner(Margin::new(1, 1)))
                    .and_then(|line| popup.cursor.click(line))
                    .is_some()
            {
                self.act(Action::Choose);
            }
            return;
        }
        if self.areas.panel.contains(at) {
            return self.click_panel(at);
        }
        let Some(line) = line_in(self.areas.body) else { return };
        let on_scroll_bar = at.x + 2 >= self.areas.body.right();
        let (again, action) = match (&mut self.pane, &mut self.overview) {
            (Some(pane), _) if on_scroll_bar && pane.cursor.len() > pane.heat_map.len() => {
                return pane.cursor.jump(pane.heat_map[line].1);
            }
            (Some(pane), _) => {
                pane.source.iter_mut().for_each(|source| source.focused = false);
                (pane.cursor.click(line), Action::Follow)
            }
            (_, Overview::Flame(flame)) => (Some(flame.click(at.x.into(), line)), Action::ZoomIn),
            (_, Overview::Regions(_, cursor)) => (cursor.click(line), Action::Annotate),
            _ => (self.symbols.cursor.click(line), Action::Annotate),
        };
        if again == Some(true) {
            self.act(action);
        }
    }

    fn click_panel(&mut self, at: Position) {
        let line = usize::from(at.y - self.areas.panel.y);
        let slice = usize::from(at.x).checked_sub(Axis::label_width(self.areas.panel.width.into()));
        match (&mut self.pane, &mut self.overview, slice) {
            (Some(pane), ..) => {
                let Some((source, line)) = pane.source.as_mut().zip(line.checked_sub(1)) else {
                    return;
                };
                source.focused = true;
                source.cursor.click(line);
                source.lead().into_iter().for_each(|index| pane.point_at(index));
            }
            (_, Overview::Timeline(panel), Some(slice)) => {
                (panel.slice, panel.anchor) = (slice, None);
                panel.step(0);
            }
            (_, Overview::Timeline(panel), None) => {
                let row = line
                    .checked_sub(panel.fixed_rows())
                    .filter(|_| at.y + 1 < self.areas.panel.bottom());
                if let Some(&(thread, _)) =
                    row.and_then(|row| panel.timeline.threads.get(panel.first_thread + row))
                {
                    let tid = self.view().profile().threads[thread].tid;
                    self.zoom(vec![Condition::Threads(vec![tid])]);
                }
            }
            _ => {}
        }
    }

    fn drag(&mut self, at: Position, released: bool) {
        let (None, None, Overview::Timeline(panel)) =
            (self.popups.last(), &self.pane, &mut self.overview)
        else {
            return;
        };
        if released && panel.anchor.is_some() {
            self.browse(Action::Mark);
        } else if !released && (panel.anchor.is_some() || self.areas.panel.contains(at)) {
            panel.anchor.get_or_insert(panel.slice);
            panel.slice =
                usize::from(at.x).saturating_sub(Axis::label_width(self.areas.panel.width.into()));
            panel.step(0);
        }
    }
}

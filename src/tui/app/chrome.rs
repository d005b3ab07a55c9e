//! A frame: the screens, and around them the rows for the title, the filter, the status and the keys.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::App;
use crate::listing::{self, Line, Role};
use crate::tui::canvas::Canvas;
use crate::tui::keys::{Action, Binding};
use crate::tui::live;
use crate::tui::prompt::Prompt;
use crate::tui::screen::Cover;
use crate::tui::screens::everywhere::CommonAction;
use crate::tui::screens::overview::{self, OverviewAction};

#[derive(Clone, Copy, Debug)]
pub struct Areas {
    pub whole: Rect,
    title: Rect,
    banner: Rect,
    filter: Rect,
    pub main: Rect,
    status: Rect,
    footer: Rect,
}

impl Areas {
    pub fn new(whole: Rect, has_banner: bool, filtered: bool) -> Self {
        let row = |shown: bool| Constraint::Length(shown.into());
        let roomy = whole.height >= 6;
        let rows = [
            row(true),
            row(has_banner),
            row(filtered),
            Constraint::Fill(1),
            row(roomy),
            row(roomy),
        ];
        let [title, banner, filter, main, status, footer] = Layout::vertical(rows).areas(whole);
        Self { whole, title, banner, filter, main, status, footer }
    }

    pub fn above_footer(&self) -> Rect {
        Rect { height: self.whole.height - self.footer.height, ..self.whole }
    }
}

impl App {
    /// Returns where the terminal's cursor belongs, if the user is typing.
    pub fn draw(&self, buffer: &mut Buffer) -> Option<Position> {
        let (areas, shared) = (&self.areas, &self.shared);
        // The terminal may have shrunk since the last event.
        if buffer.area != areas.whole {
            return None;
        }
        let canvas = &mut Canvas { buffer, theme: shared.settings.theme };
        let screens = self.visible().iter().map(|layer| &layer.screen);
        let (popups, flat): (Vec<_>, Vec<_>) =
            screens.partition(|screen| screen.cover() == Cover::Floating);
        flat.iter().for_each(|screen| screen.draw(canvas, shared));
        canvas.line(areas.title, self.base().screen.title(shared, areas.whole.width.into()));
        canvas.line(areas.banner, live::banner(shared).unwrap_or_default());
        canvas.line(areas.filter, self.filter_row());
        canvas.line(areas.footer, self.footer());
        self.draw_status(canvas, popups.is_empty() && self.top().prompt.is_none());
        popups.iter().for_each(|popup| popup.draw(canvas, shared));
        let caret = self.top().prompt.as_ref().and_then(|it| draw_prompt(canvas, areas.status, it));
        if shared.settings.ascii {
            canvas.make_ascii();
        }
        caret
    }

    fn draw_status(&self, canvas: &mut Canvas, may_overflow: bool) {
        let (whole, mut line) = (self.areas.whole, Line::of(Role::Plain, " "));
        match (self.shared.work.slow(), &self.shared.message) {
            (Some((doing, lasted)), _) => line
                .push(Role::Key, format!("{doing}… {:.1}s", lasted.as_secs_f64()))
                .push(Role::Faint, "  Esc cancels"),
            (_, Some(message)) => line.append(message.clone()),
            _ => line.append(self.base().screen.status(&self.shared)),
        };
        if line.width() <= whole.width.into() || self.shared.message.is_none() || !may_overflow {
            return canvas.line(self.areas.status, line);
        }
        // A long message matters more than the keys.
        let wrapped = line.wrap(whole.width.into(), 1);
        let height = wrapped.len().min(4) as u16;
        let area = Rect { y: whole.bottom().saturating_sub(height), height, ..whole };
        let rows = area.intersection(whole).rows();
        wrapped.into_iter().zip(rows).for_each(|(line, row)| canvas.line(row, line));
    }

    /// What the filter and the screens leave out.
    pub(super) fn hidden(&self) -> Vec<String> {
        let view = &self.shared.view;
        let filter = (!view.filter.is_empty()).then(|| listing::describe_filter(view));
        filter.into_iter().chain(self.visible().iter().flat_map(|it| it.screen.hides())).collect()
    }

    fn filter_row(&self) -> Line {
        let mut line = Line::of(Role::Faint, " Only ");
        line.push(Role::Key, self.hidden().join(" · "));
        if let Some(undo) = self.shared.bindings.of(OverviewAction::Undo) {
            line.push(Role::Faint, format!("  {} undoes", undo.key()));
        }
        line
    }

    /// The hints of the keymap, of which the least important go first if they do not fit.
    fn footer(&self) -> Line {
        let hint = |key: String, word: &str| {
            let mut line = Line::of(Role::Key, format!(" {key}"));
            line.push(Role::Faint, format!(" {word} "));
            line
        };
        if self.top().prompt.is_some() {
            return hint("Enter".into(), "accept").append(hint("Esc".into(), "cancel")).clone();
        }
        let (screen, shared, is_first) =
            (&*self.top().screen, &self.shared, self.layers.len() == 1);
        let applies = |action: Action| {
            screen.hints_at(action, shared) && overview::hints_at(action, &shared.view, is_first)
        };
        let ranked = |binding: &Binding| {
            let action = binding.offer.action;
            let (rank, word) = binding.offer.hint.filter(|_| applies(action))?;
            let word = if is_first && action == CommonAction::Back.into() { "quit" } else { word };
            Some((action != OverviewAction::Annotate.into(), rank, hint(binding.key(), word)))
        };
        let mut hints: Vec<_> = self.top().bindings.iter().filter_map(ranked).collect();
        hints.sort_by_key(|hint| hint.0);
        let width = usize::from(self.areas.whole.width);
        while hints.iter().map(|hint| hint.2.width()).sum::<usize>() > width + 1
            && let Some(least) = (0..hints.len()).rev().max_by_key(|&at| hints[at].1)
        {
            hints.remove(least);
        }
        let mut line = Line::default();
        for (.., hint) in hints {
            line.append(hint);
        }
        line.trimmed()
    }
}

fn draw_prompt(canvas: &mut Canvas, area: Rect, prompt: &Prompt) -> Option<Position> {
    let width = usize::from(area.width);
    let room = width.saturating_sub(prompt.label.len() + 2);
    let skipped = prompt.text.chars().count().saturating_sub(room);
    let mut line = Line::of(Role::Plain, " ");
    line.push(Role::Key, prompt.label);
    line.push(Role::Plain, String::from_iter(prompt.text.chars().skip(skipped)));
    let caret = Position::new(line.width().min(width.saturating_sub(1)) as u16, area.y);
    canvas.line(area, line);
    Some(caret).filter(|_| !area.is_empty())
}

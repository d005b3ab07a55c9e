//! The rows around the screens: the tabs, the title, the filter, the status line and the footer.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout};

use crate::listing::{self, short_name};
use crate::store::SharedSort;
use crate::tui::keys::Binding;
use crate::tui::live;
use crate::tui::prelude::*;
use crate::tui::prompt::Prompt;
use crate::tui::screens::everywhere::CommonAction;
use crate::tui::screens::overview::FilterAction;
use crate::tui::screens::tabs;

/// Hints of this rank are always in the footer, at its end.
const FIXED_RANK: u8 = 0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Areas {
    pub whole: Rect,
    /// The tabs share this row with the title, unless both do not fit.
    pub tabs: Rect,
    pub title: Rect,
    pub banner: Rect,
    pub filter: Rect,
    pub main: Rect,
    pub status: Rect,
    pub footer: Rect,
}

impl Areas {
    /// Popups leave the footer free, and the row above it for a prompt.
    pub fn for_popups(&self) -> Rect {
        Rect { height: self.whole.height - 2 * self.footer.height, ..self.whole }
    }
}

impl App {
    pub(super) fn lay_out(&self, status_rows: u16) -> Areas {
        let whole = self.areas.whole;
        let is_roomy = whole.height >= 6;
        let strip = self.tab_strip().width() as u16;
        let title = self.base().screen.title(&self.shared, u16::MAX.into());
        let needs_own_row = strip > 0 && usize::from(strip) + title.width() > whole.width.into();
        let row = |is_shown: bool| Constraint::Length(is_shown.into());
        let rows = [
            row(true),
            row(needs_own_row && is_roomy),
            row(live::banner(&self.shared).is_some()),
            row(!self.hidden().is_empty()),
            Constraint::Fill(1),
            Constraint::Length(if is_roomy { status_rows.clamp(1, whole.height / 2) } else { 0 }),
            row(is_roomy),
        ];
        let [tabs, mut title, banner, filter, main, status, footer] =
            Layout::vertical(rows).areas(whole);
        if !needs_own_row {
            title = Rect { x: strip, width: whole.width - strip, ..tabs };
        }
        Areas { whole, tabs, title, banner, filter, main, status, footer }
    }

    /// Returns where the terminal's cursor belongs, if the user is typing.
    pub fn draw(&self, buffer: &mut Buffer) -> Option<Position> {
        let areas = &self.areas;
        let shared = &self.shared;
        // The terminal may have shrunk since the last event.
        if buffer.area != areas.whole {
            return None;
        }
        let canvas = &mut Canvas { buffer, theme: shared.settings.theme };
        let screens = self.visible().iter().map(|layer| &layer.screen);
        let (popups, flat): (Vec<_>, Vec<_>) =
            screens.partition(|it| it.cover() == Cover::Floating);
        flat.iter().for_each(|screen| screen.draw(canvas, shared));
        canvas.line(areas.tabs, self.tab_strip());
        canvas.line(areas.title, self.title());
        canvas.line(areas.banner, live::banner(shared).unwrap_or_default());
        canvas.line(areas.filter, self.filter_row());
        canvas.lines(areas.status, self.status());
        canvas.line(areas.footer, self.footer());
        popups.iter().for_each(|popup| popup.draw(canvas, shared));
        let caret = self.top().prompt.as_ref().and_then(|it| draw_prompt(canvas, areas.status, it));
        if shared.settings.ascii {
            canvas.make_ascii();
        }
        caret
    }

    /// Empty on a screen that is not a tab.
    fn tab_strip(&self) -> Line {
        self.base().screen.tab().map(|tab| tabs::strip(tab, &self.shared)).unwrap_or_default()
    }

    /// The screen's title, after the way back to the tab: `Loops › main › fib`.
    fn title(&self) -> Line {
        let width = usize::from(self.areas.title.width);
        let mut trail = Vec::from_iter(self.layers.iter().flat_map(|layer| layer.screen.trail()));
        let mut line = Line::default();
        if trail.pop().is_some() {
            let mut room = width / 5;
            let names =
                trail.iter().rev().map(|name| Line::of(Role::Faint, short_name(name, 20)).cut(20));
            let fits =
                |name: &Line| room.checked_sub(name.width() + 3).map(|left| room = left).is_some();
            let names = Vec::from_iter(names.take_while(fits));
            line.push(Role::Key, format!(" {}", self.tab().name())).push(Role::Faint, " ›");
            line.push(Role::Faint, if names.len() < trail.len() { " … ›" } else { "" });
            for name in names.into_iter().rev() {
                line.space(1).append(name).push(Role::Faint, " ›");
            }
        }
        let room = width.saturating_sub(line.width());
        line + self.base().screen.title(&self.shared, room)
    }

    /// A message or a warning takes as many rows as it needs, since its remedy comes last.
    pub(super) fn status(&self) -> Vec<Line> {
        let shared = &self.shared;
        let announced = shared.announced.map(|spec| (spec.help, (spec.state)(self)));
        let mut line = Line::of(Role::Plain, " ");
        match (shared.work.slow(), &shared.message, announced) {
            _ if self.top().prompt.is_some() => &mut line,
            (Some((doing, lasted)), ..) => line
                .push(Role::Key, format!("{doing}… {:.1}s", lasted.as_secs_f64()))
                .push(Role::Faint, "  Esc cancels"),
            (_, Some(message), _) => line.append(message.clone()),
            (.., Some((setting, State::Value(value)))) if !self.is_busy() => {
                line.push(Role::Plain, format!("{setting}: ")).push(Role::Key, value)
            }
            _ => line.append(self.base().screen.status(shared)),
        };
        let must_be_whole =
            shared.message.is_some() || line.spans().any(|it| it.0 == Role::Warning);
        if must_be_whole { line.wrap(shared.width, 1) } else { vec![line] }
    }

    /// Descriptions of what the filter and the screens leave out.
    fn hidden(&self) -> Vec<String> {
        let view = &self.shared.view;
        let filter = (!view.filter.is_empty()).then(|| listing::describe_filter(view));
        let own = self.visible().iter().flat_map(|it| it.screen.hides(&self.shared));
        filter.into_iter().chain(own).collect()
    }

    fn filter_row(&self) -> Line {
        let line = Line::of(Role::Faint, " Only ").with(Role::Key, self.hidden().join(" · "));
        let undo = self.shared.bindings.of(FilterAction::Undo).and_then(Binding::key);
        line.with(Role::Faint, undo.map(|key| format!("  {key} undoes")).unwrap_or_default())
    }

    /// As many of the keys that work now as fit, the most useful first.
    fn footer(&self) -> Line {
        let hint = |key: &str, word: &str| {
            Line::of(Role::Key, format!(" {key}")).with(Role::Faint, format!(" {word} "))
        };
        if self.top().prompt.is_some() {
            return hint("Enter", "accept") + hint("Esc", "cancel");
        }
        let ranked = |binding: &Binding| {
            let (rank, word) = binding.spec.hint?;
            let quits = binding.spec.action == CommonAction::Back.into()
                && self.top().screen.tab().is_some();
            let works = matches!((binding.spec.state)(self), State::Ready | State::Value(_));
            works.then_some((rank, hint(&binding.key()?, if quits { "quit" } else { word })))
        };
        let mut hints = Vec::from_iter(self.top().bindings.iter().filter_map(ranked));
        hints.shared_sort_by_key(|hint| hint.0);
        // The space after the last hint need not fit.
        let mut room = self.shared.width + 1;
        hints.retain(|(_, hint)| room.checked_sub(hint.width()).map(|left| room = left).is_some());
        hints.shared_sort_by_key(|hint| hint.0 == FIXED_RANK);
        hints.into_iter().fold(Line::default(), |line, (_, hint)| line + hint).trimmed()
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
    (!area.is_empty()).then_some(caret)
}

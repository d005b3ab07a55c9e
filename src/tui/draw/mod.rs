//! State to frame. Nothing here changes the state, and a frame costs only its visible rows.

mod canvas;
mod chrome;
mod flame;
mod pane;
mod timeline;

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Block, Clear, Gauge, Widget};

use self::canvas::Canvas;
use super::app::{App, Overview};
use super::screens::{Pattern, Popup};
use super::theme::Emphasis;
use super::{Action, Settings};
use crate::listing::{Line, Role};
use crate::work::Progress;

pub fn draw(frame: &mut Frame, app: &App) {
    // The terminal may have shrunk since the last event.
    if frame.area() != app.areas.whole {
        return;
    }
    let mut canvas = Canvas { buffer: frame.buffer_mut(), theme: app.settings.theme };
    let areas = &app.areas;
    match (&app.pane, &app.overview) {
        (Some(pane), _) => pane::draw(&mut canvas, app, pane),
        (_, Overview::Flame(flame)) => {
            flame::draw(&mut canvas, areas, flame, app.symbols.report.whole())
        }
        (_, Overview::Regions(regions, cursor)) => {
            canvas.line(areas.titles, regions.titles());
            canvas.list(areas.body, *cursor, true, |row| regions.line(&regions.all[row]));
        }
        (_, overview) => {
            if let Overview::Timeline(panel) = overview {
                timeline::draw(&mut canvas, areas.panel, &app.symbols.report, panel);
            }
            let pattern = Pattern::new(&app.symbols.query);
            canvas.line(areas.titles, app.symbols.report.titles());
            canvas
                .list(areas.body, app.symbols.cursor, true, |row| app.symbols.line(row, &pattern));
        }
    }
    if let Some(why) = why_empty(app) {
        canvas.paragraphs(areas.body, vec![Line::of(Role::Warning, why)]);
    }
    let caret = chrome::draw(&mut canvas, app);
    app.popups.iter().for_each(|popup| {
        draw_popup(&mut canvas, areas.popup(popup.width(), popup.lines.len()), popup)
    });
    if app.settings.ascii {
        canvas.make_ascii();
    }
    if let Some(caret) = caret.filter(|_| app.popups.is_empty()) {
        frame.set_cursor_position(caret);
    }
}

/// Why the overview has no rows, and the way out.
fn why_empty(app: &App) -> Option<String> {
    let undo = format!("{} undoes that.", app.key(Action::Undo));
    match (app.view().why_empty(), &app.overview) {
        _ if app.pane.is_some() => None,
        // A function that only makes calls has a row, though no sample passes the filter.
        (_, Overview::Symbols | Overview::Timeline(_)) if !app.symbols.shown().is_empty() => None,
        (Some(why), _) if app.view().filter.is_empty() => Some(format!("Nothing to show: {why}.")),
        (Some(why), _) => Some(format!("Nothing to show: {why}. {undo}")),
        (_, Overview::Regions(regions, _)) if regions.all.is_empty() => Some(format!(
            "No sample is in a known function. {} says why.",
            app.key(Action::Diagnostics)
        )),
        _ if !app.hides_rows() || !app.symbols.shown().is_empty() => None,
        _ if app.symbols.query.is_empty() => Some(format!("No row reaches the limit. {undo}")),
        _ => Some(format!("No name matches {}. {undo}", app.symbols.query)),
    }
}

fn draw_popup(canvas: &mut Canvas, area: Rect, popup: &Popup) {
    let style = |role| canvas.theme.style(role, Emphasis::None);
    let title = Line::of(Role::Title, format!(" {} ", popup.title))
        .cut(area.width.saturating_sub(2).into());
    let mut block = Block::bordered()
        .border_style(style(Role::Label))
        .title(canvas.styled(&title, Emphasis::None));
    let visible = popup.cursor.visible();
    if visible.len() < popup.lines.len() {
        let arrow = if visible.end < popup.lines.len() { '↓' } else { '↑' };
        let position =
            format!(" {arrow} {}-{} of {} ", visible.start + 1, visible.end, popup.lines.len());
        block = block.title_bottom(ratatui::text::Line::from(position).right_aligned());
    }
    Clear.render(area, canvas.buffer);
    block.render(area, canvas.buffer);
    for (row, area) in visible.zip(area.inner(Margin::new(2, 1)).rows()) {
        let selected = popup.is_menu() && row == popup.cursor.row();
        canvas.row(
            area,
            popup.lines[row].clone(),
            if selected { Emphasis::Cursor } else { Emphasis::None },
        );
    }
}

/// What shows while the recording loads.
pub fn draw_loading(frame: &mut Frame, settings: &Settings, progress: &Progress) {
    let area = frame
        .area()
        .centered(ratatui::layout::Constraint::Max(60), ratatui::layout::Constraint::Length(3));
    let mut canvas = Canvas { buffer: frame.buffer_mut(), theme: settings.theme };
    let rows: Vec<_> = area.rows().collect();
    let &[title, bar, hint] = rows.as_slice() else { return };
    let (done, total) = progress.bytes();
    canvas.line(title, Line::of(Role::Title, format!("Loading {}", settings.name)));
    let ratio = total.map_or(0.0, |total| (done as f64 / total as f64).min(1.0));
    let style = settings.theme.style(Role::Label, Emphasis::None);
    Gauge::default().ratio(ratio).gauge_style(style).render(bar, canvas.buffer);
    canvas.line(hint, Line::of(Role::Faint, "q cancels"));
    if settings.ascii {
        canvas.make_ascii();
    }
}

//! What shows while the recording loads.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint;
use ratatui::widgets::{Gauge, Widget};

use super::Settings;
use super::canvas::{Canvas, Emphasis};
use crate::listing::{Line, Role};
use crate::work::Progress;

pub fn draw(buffer: &mut Buffer, settings: &Settings, progress: &Progress) {
    let area = buffer.area.centered(Constraint::Max(60), Constraint::Length(3));
    let mut canvas = Canvas { buffer, theme: settings.theme };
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

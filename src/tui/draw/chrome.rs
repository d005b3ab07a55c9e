//! The rows around the body: title, filter, status and footer.

use ratatui::layout::Position;

use super::Canvas;
use crate::listing::{self, Line, NO_CALL_CHAINS, Role, WORTH_A_WARNING, count, percent, plural};
use crate::tui::Action;
use crate::tui::app::{App, Overview};
use crate::tui::bindings::Screen;
use crate::tui::screens::Selected;

/// Returns where the terminal's cursor belongs, if the user is typing.
pub fn draw(canvas: &mut Canvas, app: &App) -> Option<Position> {
    let areas = &app.areas;
    let width = usize::from(areas.whole.width);
    canvas.line(
        areas.title,
        app.pane.as_ref().map_or_else(|| title(app, width), |pane| super::pane::title(pane, width)),
    );
    canvas.line(areas.filter, filter(app));
    canvas.line(areas.footer, footer(app, width));

    let mut line = Line::of(Role::Plain, " ");
    if let Some(prompt) = &app.prompt {
        let room = width.saturating_sub(prompt.label().len() + 2);
        let tail: String =
            prompt.text.chars().skip(prompt.text.chars().count().saturating_sub(room)).collect();
        line.push(Role::Key, prompt.label()).push(Role::Plain, tail);
        let caret = Position::new(line.width().min(width.saturating_sub(1)) as u16, areas.status.y);
        canvas.line(areas.status, line);
        return Some(caret).filter(|_| !areas.status.is_empty());
    }
    match (app.slow_work(), &app.message) {
        (Some((doing, lasted)), _) => line
            .push(Role::Key, format!("{doing}… {:.1}s", lasted.as_secs_f64()))
            .push(Role::Faint, "  Esc cancels"),
        (_, Some(message)) => line.append(message.clone()),
        _ => line.append(status(app)),
    };
    // A long message matters more than the keys.
    if line.width() > width && app.message.is_some() && app.popups.is_empty() {
        let wrapped = line.wrap(width, 1);
        let rows = wrapped.len().min(4) as u16;
        let area = ratatui::layout::Rect {
            y: areas.whole.bottom().saturating_sub(rows),
            height: rows,
            ..areas.whole
        };
        wrapped
            .into_iter()
            .zip(area.intersection(areas.whole).rows())
            .for_each(|(line, row)| canvas.line(row, line));
    } else {
        canvas.line(areas.status, line);
    }
    None
}

fn title(app: &App, width: usize) -> Line {
    let view = app.view();
    let mut facts = Line::of(Role::Plain, format!("  {}", app.symbols.report.summary()));
    let events = view.sampled_events();
    if let Some(position) =
        events.iter().position(|&event| Some(event) == view.event).filter(|_| events.len() > 1)
    {
        facts.push(Role::Faint, format!(" · event {} of {}", position + 1, events.len()));
    }
    let screen = match &app.overview {
        Overview::Symbols => "",
        Overview::Timeline(_) => "Timeline of ",
        Overview::Flame(_) => "Flame graph of ",
        Overview::Regions(..) => "Hot regions of ",
    };
    let mut line = Line::of(Role::Title, format!(" {screen}{}", app.settings.name))
        .cut(width.saturating_sub(facts.width()).max(width / 3));
    line.append(facts);
    line
}

fn filter(app: &App) -> Line {
    let mut parts: Vec<_> = Some(listing::describe_filter(app.view()))
        .into_iter()
        .filter(|text| !text.is_empty())
        .collect();
    if app.pane.is_none() && app.hides_rows() {
        let (symbols, limit) = (&app.symbols, app.symbols.report.options.limit);
        parts.extend((limit > 0.0).then(|| format!("rows from {limit}%")));
        let matches = format!(
            "{} of {}",
            count(symbols.shown().len() as u64),
            count(symbols.report.entries.len() as u64)
        );
        parts.extend(
            (!symbols.query.is_empty())
                .then(|| format!("names like {} ({matches})", symbols.query)),
        );
    }
    let mut line = Line::of(Role::Faint, " Only ");
    line.push(Role::Key, parts.join(" · "));
    if app.pane.is_none() {
        line.push(Role::Faint, format!("  {} undoes", app.key(Action::Undo)));
    }
    line
}

fn status(app: &App) -> Line {
    match (&app.pane, &app.overview) {
        (Some(pane), _) => super::pane::status(app, pane),
        (_, Overview::Flame(flame))
            if flame.frame().is_none() && !app.view().profile().stacks.has_calls() =>
        {
            Line::of(Role::Warning, NO_CALL_CHAINS)
        }
        (_, Overview::Flame(flame)) => super::flame::status(flame, app.symbols.report.whole()),
        (_, Overview::Timeline(panel)) => super::timeline::status(app, panel),
        _ => warning(app).or_else(|| selection(app)).unwrap_or_default(),
    }
}

/// Points to the diagnostics if they concern many samples, or the recording as a whole.
fn warning(app: &App) -> Option<Line> {
    let diagnostics = &app.view().profile().diagnostics;
    let share =
        app.view().share_of_samples(diagnostics.iter().map(|diagnostic| diagnostic.samples).sum());
    let notes = diagnostics.iter().filter(|diagnostic| diagnostic.samples == 0).count();
    let mut line = match notes {
        _ if share >= WORTH_A_WARNING => Line::of(
            Role::Warning,
            format!("{} of the samples lack a name or code", percent(share)),
        ),
        0 => return None,
        _ => Line::of(
            Role::Heat(listing::Heat::Warm),
            format!("{} about this recording", plural(notes as u64, "warning")),
        ),
    };
    line.push(Role::Plain, ": ")
        .push(Role::Key, app.key(Action::Diagnostics))
        .push(Role::Plain, " says why, and what to do");
    // The name of the selection matters more once the user is on the move.
    Some(line).filter(|_| app.symbols.cursor.row() == 0 || !is_cut_off(app))
}

fn is_cut_off(app: &App) -> bool {
    let symbols = &app.symbols;
    let row = symbols.cursor.row();
    row < symbols.cursor.len()
        && symbols.line(row, &crate::tui::screens::Pattern::new("")).width()
            >= app.areas.body.width.into()
}

/// The selected name, if its row is too narrow for it.
fn selection(app: &App) -> Option<Line> {
    let profile = app.view().profile();
    let symbol = match app.selected()? {
        Selected::Group(_) => {
            return Some(Line::of(
                Role::Faint,
                format!("{} lists this group's symbols", app.key(Action::Annotate)),
            ));
        }
        Selected::Symbol(symbol) | Selected::Caller(symbol, _) => symbol,
        Selected::Function(function) => profile.functions[function].symbol,
    };
    let wanted = app.screen() == Screen::Regions || is_cut_off(app);
    wanted.then(|| Line::of(Role::Faint, &profile.symbols[symbol].name))
}

/// The hints of the keymap, of which the least important go first if they do not fit.
fn footer(app: &App, width: usize) -> Line {
    let hint = |key: String, word: &str| {
        let mut line = Line::of(Role::Key, format!(" {key}"));
        line.push(Role::Faint, format!(" {word} "));
        line
    };
    if app.prompt.is_some() && app.popups.is_empty() {
        return hint("Enter".into(), "accept").append(hint("Esc".into(), "cancel")).clone();
    }
    let screen = app.screen();
    let applies = |action| match action {
        Action::NextEvent => app.view().sampled_events().len() > 1,
        Action::Choose => app.popups.last().is_some_and(|popup| popup.is_menu()),
        Action::Flame | Action::Timeline | Action::Regions | Action::ZoomThread => {
            screen == Screen::Symbols && app.view().event.is_some()
        }
        Action::Callers => app.view().profile().stacks.has_calls(),
        _ => true,
    };
    let bindings = app.settings.keymap.of(screen).filter(|binding| applies(binding.action));
    let mut hints: Vec<_> = bindings
        .filter_map(|binding| {
            let (rank, word) = binding.hint?;
            let word = if binding.action == Action::Back && screen == Screen::Symbols {
                "quit"
            } else {
                word
            };
            Some((
                binding.action != Action::Annotate,
                rank,
                hint(binding.keys.first()?.to_string(), word),
            ))
        })
        .collect();
    hints.sort_by_key(|hint| hint.0);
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

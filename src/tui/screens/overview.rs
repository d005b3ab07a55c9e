//! What the screens that show the whole profile can all do. They share one selection and one filter.

use super::everywhere::CommonAction;
use super::flame::Flame;
use super::list::ListAction;
use super::loops::LoopScreen;
use super::menu::{NAME_IN_TITLE, weighed};
use super::page::Page;
use super::pane::{self, Landing};
use super::places;
use super::regions::RegionList;
use super::timeline::TimelinePanel;
use crate::export::html::Focus;
use crate::ingest::Completeness;
use crate::listing::{self, Heat, Line, Role, WORTH_A_WARNING, percent, plural};
use crate::model::{ObjectKind, SymbolId};
use crate::query::{self, Condition, Key, Part, View, Weight};
use crate::tui::Supply;
use crate::tui::app::App;
use crate::tui::keys::{Action, Offer, actions};
use crate::tui::screen::{Screen, Selected};
use crate::tui::shared::{Basis, Shared};

actions! {
    pub enum OverviewAction => act;
    "Overviews: other screens" {
        Annotate       "Enter a"    "annotate"  [0 "annotate"]
        Menu           "m"          "a menu of what can be done with the selection"
        Flame          "f"          "the flame graph"  [2 "flame"]
        Timeline       "T"          "the timeline"  [3 "timeline"]
        Loops          "O"          "the hot loops of every function"  [3 "loops"]
        Regions        "R"          "the hot regions"  [4 "regions"]
        Header         "i"          "the recording's header"  [6 "header"]
        Diagnostics    "!"          "what could not be resolved, and the remedies"
        SavePage       "U"          "save the profile as the web page perf.N.html"
        Help           "?"          "help"
    }
    "Overviews: events and filters" {
        NextEvent      "Tab"        "the next event"  [1 "event"]
        PreviousEvent  "Shift-Tab"  "the previous event"
        NthEvent       "0 1 2 3 4 5 6 7 8 9"  "the event with that number"
        ZoomThread     "t"          "zoom into one of the symbol's threads, or out"  [5 "thread"]
        ZoomProcess    "p"          "zoom into one of its processes, or out"
        ZoomCpu        "c"          "zoom into one of its CPUs, or out"
        ZoomObject     "d"          "zoom into its object, or out"
        ZoomKernel     "k"          "zoom into the kernel, or out"
        Undo           "Esc"        "undo the last zoom or filter"
        Relative       "F"          "percentages of what is zoomed into, or of everything"
        Inlined        "I"          "show inlined functions as frames"
    }
}

pub const NO_SAMPLES: &str = "This file holds code and no samples";

fn act(screen: &mut dyn Screen, action: OverviewAction, shared: &mut Shared) {
    use OverviewAction as Do;
    let view = shared.view.clone();
    match action {
        Do::Annotate => screen.choose(shared),
        Do::Undo => screen.undo(shared),
        Do::Help => super::everywhere::act(screen, CommonAction::Help, shared),
        Do::SavePage if screen.is::<LoopScreen>() => shared.save_page(view, Focus::Loops),
        Do::SavePage => shared.save_page(view, Focus::Symbols),
        Do::Header => show_header(shared),
        Do::Diagnostics => show_diagnostics(shared),
        Do::Loops => toggle(screen, shared, LoopScreen::new),
        _ if view.event.is_none() => shared.say(NO_SAMPLES),
        Do::Menu => show_menu(shared),
        Do::Flame => toggle(screen, shared, Flame::new),
        Do::Regions => toggle(screen, shared, RegionList::new),
        Do::Timeline if view.span().0 == view.span().1 && !screen.is::<TimelinePanel>() => {
            shared.complain("The samples have no times; record with perf record -T");
        }
        Do::Timeline => {
            let width = shared.width;
            toggle(screen, shared, move |basis, symbol| TimelinePanel::new(&basis, symbol, width));
        }
        Do::NextEvent | Do::PreviousEvent => shared.step_event(action == Do::NextEvent),
        Do::NthEvent => match shared.pressed.and_then(|key| key.typed()?.to_digit(10)) {
            Some(number) => shared.choose_event(number as usize),
            None => shared.say("Press the event's number, counting from 0"),
        },
        Do::ZoomThread => zoom_by(shared, Part::Thread, &Condition::Threads(Vec::new())),
        Do::ZoomProcess => zoom_by(shared, Part::Process, &Condition::Processes(Vec::new())),
        Do::ZoomCpu => zoom_by(shared, Part::Cpu, &Condition::Cpus(Vec::new())),
        Do::ZoomObject => zoom_by(shared, Part::Object, &Condition::Objects(Vec::new())),
        Do::ZoomKernel if shared.zoom_out(&Condition::Kernel) => {}
        Do::ZoomKernel if view.profile().objects.values().any(|o| o.kind == ObjectKind::Kernel) => {
            shared.zoom(vec![Condition::Kernel]);
        }
        Do::ZoomKernel => shared.say("No sample is in the kernel"),
        Do::Relative => {
            shared.say(match shared.settings.report.relative {
                true => "Percentages are of everything",
                false => "Percentages are of what is zoomed into",
            });
            shared.change_report(|report| report.relative ^= true);
        }
        Do::Inlined => {
            shared.say(match view.inlined {
                true => "Inlined functions are hidden",
                false => "Inlined functions are frames of the call paths",
            });
            shared.change_view(view.with(view.event, view.filter.clone(), !view.inlined));
        }
    }
}

/// As if its key had been pressed.
pub fn run(shared: &mut Shared, action: OverviewAction) {
    shared.reach(move |screen, shared| act(screen, action, shared));
}

/// Closes `top` if it is an `S`. Otherwise has one built around the selection, in its place.
fn toggle<S: Screen + Send>(
    top: &dyn Screen,
    shared: &mut Shared,
    build: impl FnOnce(Basis, Option<SymbolId>) -> S + Send + 'static,
) {
    if top.is::<S>() {
        return shared.close();
    }
    let (basis, symbol) = (shared.basis(), shared.selected_symbol());
    let work = move |_: &_| build(basis, symbol);
    shared.start("Weighing the samples", work, |_: &mut dyn Screen, shared, screen| {
        shared.errand(App::close_all_but_the_first);
        shared.open(screen);
    });
}

/// Whether the action is worth its place in the footer. The ways to other screens are only on the first.
pub fn hints_at(action: Action, view: &View, is_first: bool) -> bool {
    use OverviewAction::*;
    if action == NextEvent.into() {
        return view.sampled_events().len() > 1;
    }
    let leads_on =
        [Flame, Timeline, Loops, Regions, ZoomThread].map(Action::from).contains(&action);
    !leads_on || is_first && view.event.is_some()
}

pub fn annotate(shared: &mut Shared) {
    let view = shared.view.clone();
    match shared.selected {
        Some(Selected::Group(key)) if key.has_places() => places::open_group(shared, key),
        Some(Selected::Group(key)) => {
            let mut next = shared.basis();
            next.view = shared.narrowed(key.conditions(view.profile())).into();
            next.report.parts = vec![Part::Symbol];
            shared.change(next);
        }
        Some(Selected::Symbol(symbol)) => pane::open_symbol(shared, symbol, Landing::Hottest),
        Some(Selected::Caller(symbol, of)) => {
            pane::open_symbol(shared, symbol, Landing::CallOf(of))
        }
        Some(Selected::Function(function)) => pane::open(shared, view, function, Landing::Hottest),
        Some(Selected::Code(function, at)) => pane::open(shared, view, function, Landing::At(at)),
        None => shared.say("No function is selected"),
    }
}

/// Zooms out if the filter has a condition of that `kind`. Otherwise zooms into the `part` that the
/// selected symbol ran in, and asks which if there are several.
fn zoom_by(shared: &mut Shared, part: Part, kind: &Condition) {
    if shared.zoom_out(kind) {
        return;
    }
    let (view, symbol) = (shared.view.clone(), shared.selected_symbol());
    let key = match shared.selected {
        Some(Selected::Group(key)) => key,
        _ => Key { object: symbol.map(|id| view.profile().symbols[id].object), ..Key::default() },
    };
    if let Some(own) = key.conditions(view.profile()).into_iter().find(|it| it.is_same_kind(kind)) {
        return shared.zoom(vec![own]);
    }
    // A function that was only seen as a caller has no samples to go by.
    let symbol = symbol.filter(|&symbol| !view.tally().symbols[symbol].is_zero());
    let work = move |_: &_| view.groups(&[part], symbol);
    shared.start("Weighing the samples", work, move |_: &mut dyn Screen, shared, groups| {
        let view = &shared.view;
        let whole: Weight = groups.iter().map(|group| group.weight).sum();
        let item = |group: &query::Group| {
            let conditions = group.key.conditions(view.profile());
            let mut line = weighed(group.weight.percent_of(whole));
            line.push(Role::Plain, listing::describe_condition(view, conditions.first()?));
            Some((line, conditions))
        };
        let mut items: Vec<_> = groups.iter().filter_map(item).collect();
        let name = |id| listing::short_name(view.profile().symbols[id].label(), NAME_IN_TITLE);
        let of = symbol.map(|symbol| format!(" of {}", name(symbol))).unwrap_or_default();
        let zoom = |_: &mut dyn Screen, shared: &mut Shared, conditions| shared.zoom(conditions);
        match items.len() {
            0 if groups.is_empty() => shared.say("There are no samples to zoom into"),
            0 => shared.complain("The samples name no CPU; record with perf record --sample-cpu"),
            1 => shared.zoom(items.remove(0).1),
            _ => shared.offer(format!("Zoom into a {}{of}", part.name()), items, None, zoom),
        }
    });
}

fn show_menu(shared: &mut Shared) {
    use OverviewAction::*;
    let onward = [ZoomThread, ZoomProcess, ZoomObject, ZoomKernel, Flame, Timeline, Loops, Regions];
    let offered = [Annotate.into(), ListAction::Expand.into()].into_iter();
    let offered = offered.chain(onward.into_iter().chain([Header, Diagnostics]).map(Action::from));
    let item = |action| {
        let (binding, mut line) = (shared.bindings.of(action)?, Line::default());
        line.left(Role::Key, binding.key(), 7).push(Role::Plain, binding.offer.help);
        Some((line, binding.offer))
    };
    let items = offered.chain([CommonAction::Quit.into()]).filter_map(item).collect();
    shared.offer("Menu", items, None, |_: &mut dyn Screen, shared, offer: &Offer| {
        shared.errand(offer.run);
    });
}

fn show_header(shared: &mut Shared) {
    let fields = &shared.view.profile().header.fields;
    let width = fields.iter().map(|(name, _)| name.len()).max().unwrap_or(0).min(20) + 2;
    let field = |(name, value): &(String, String)| {
        let mut line = Line::of(Role::Label, format!("{name} "));
        line.pad_to(width).push(Role::Plain, value);
        (line, width)
    };
    if fields.is_empty() {
        return shared.say("This file has no header");
    }
    shared.open(Page::new("Header", fields.iter().map(field).collect()));
}

fn show_diagnostics(shared: &mut Shared) {
    let view = &shared.view;
    let paragraph = |it| [(Line::default(), 0), (listing::describe_diagnostic(view, it), 2)];
    let lines: Vec<_> = view.profile().diagnostics.iter().flat_map(paragraph).skip(1).collect();
    if lines.is_empty() {
        return shared.say("Everything was resolved");
    }
    shared.open(Page::new("Diagnostics", lines));
}

/// `what` stands before the recording's name.
pub fn title(what: &str, shared: &Shared, width: usize) -> Line {
    let view = &shared.view;
    let samples = listing::describe_samples(view, shared.settings.report.relative);
    let (mut facts, events) =
        (Line::of(Role::Plain, format!("  {samples}")), view.sampled_events());
    let position = events.iter().position(|&event| Some(event) == view.event);
    if let Some(position) = position.filter(|_| events.len() > 1) {
        facts.push(Role::Faint, format!(" · event {} of {}", position + 1, events.len()));
    }
    let mut line = Line::of(Role::Title, format!(" {what}{}", shared.settings.name))
        .cut(width.saturating_sub(facts.width()).max(width / 3));
    line.append(facts);
    line
}

/// Points to the diagnostics if they concern many samples, or the recording as a whole.
pub fn warning(shared: &Shared) -> Option<Line> {
    let diagnostics = &shared.view.profile().diagnostics;
    let share = shared.view.share_of_samples(diagnostics.iter().map(|it| it.samples).sum());
    let mut line = match diagnostics.iter().filter(|it| it.samples == 0).count() {
        _ if share >= WORTH_A_WARNING => Line::of(
            Role::Warning,
            // A sample may be counted by several.
            format!(
                "Up to {} of the samples lack a name, code or a caller",
                percent(share.min(100.0))
            ),
        ),
        0 => return None,
        notes => Line::of(
            Role::Heat(Heat::Warm),
            format!("{} about this recording", plural(notes as u64, "warning")),
        ),
    };
    line.push(Role::Plain, ": ").push(Role::Key, shared.key(OverviewAction::Diagnostics));
    line.push(Role::Plain, " says why");
    Some(line)
}

/// Why the view has no samples, and the way out.
pub fn why_empty(shared: &Shared) -> Option<String> {
    let why = format!("Nothing to show: {}.", shared.view.why_empty()?);
    let may_get_more = shared.view.recording().completeness != Completeness::Whole;
    if may_get_more && shared.view.sampled_events().is_empty() {
        return Some(
            match shared.supply {
                Supply::Pipe => {
                    "Waiting for samples. With --no-buffering, perf sends them at once."
                }
                _ => "Waiting for samples.",
            }
            .into(),
        );
    }
    Some(if shared.view.filter.is_empty() { why } else { undoable(&why, shared) })
}

pub fn undoable(why: &str, shared: &Shared) -> String {
    format!("{why} {} undoes that.", shared.key(OverviewAction::Undo))
}

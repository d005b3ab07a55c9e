//! What all tabs can do: open the selection, and change the event and the filters that they share.

use super::everywhere::ScreenAction;
use super::pane::{self, Landing};
use super::popup::{MAX_NAME_IN_TITLE, share_cell};
use super::tabs::Tab;
use super::{diff, help, places};
use crate::export::html::Focus;
use crate::ingest::Completeness;
use crate::listing::{self, Heat, percent, plural};
use crate::model::{Diagnostic, ObjectKind};
use crate::query::{self, Condition, Key, SortKey, Weight};
use crate::tui::SampleSource;
use crate::tui::prelude::*;

actions! {
    pub enum FilterAction => filter;
    "All tabs" {
        Search  "/"    "filter by name as you type"  [2 "filter"]
        Undo    "Esc"  "undo the last zoom or filter"
        Help    "?"    "help"
    }
}

actions! {
    pub enum OverviewAction => act, state;
    "All tabs" {
        Annotate       "Enter a"    "annotate the selected function"  [1 "annotate"]
        OwnCode        "'"          "charge all samples to your own code"  [4 "own code"]
        Relative       "F"          "what 100% is"
        Inlined        "I"          "inlined functions as frames"  [8 "inlined"]
        SavePage       "U"          "save the profile as the web page perf.N.html"
    }
    "Zooming" {
        ZoomThread     "t"          "zoom into a thread of the selection, or out"  [7 "thread"]
        ZoomObject     "d"          "zoom into its object, or out"  [7 "object"]
        ZoomKernel     "k"          "zoom into the kernel, or out"
        ZoomProcess    ""           "zoom into one of its processes, or out"
        ZoomCpu        ""           "zoom into one of its CPUs, or out"
    }

    "Events" {
        NextEvent      "Tab"        "the next event"  [2 "event"]
        PreviousEvent  "Shift-Tab"  "the previous event"
        NthEvent       "0 1 2 3 4 5 6 7 8 9"  "the event with that number"
    }
}

pub const NO_SAMPLES: &str = "This file holds code and no samples";
pub const NO_OTHER_EVENT: &str = "There is no other event with samples";

fn filter(screen: &mut dyn Screen, action: FilterAction, shared: &mut Shared) {
    let set_query = |_: &mut dyn Screen, shared: &mut Shared, text: &str| {
        shared.change(|next| next.query = text.into());
    };
    let mut filter = shared.view.filter.clone();
    match action {
        FilterAction::Help => shared.defer(help::toggle_help),
        FilterAction::Search => {
            shared.ask_as_typed("Filter: ", shared.query.clone(), set_query, |_, _, _| {});
        }
        FilterAction::Undo if screen.undo() => {}
        FilterAction::Undo if !shared.query.is_empty() => set_query(screen, shared, ""),
        FilterAction::Undo if shared.comparison.is_some() => diff::undo(shared),
        FilterAction::Undo if filter.undo().is_some() => shared.refilter(filter),
        FilterAction::Undo if shared.report.limit > 0.0 => {
            shared.change(|next| next.report.limit = 0.0);
        }
        FilterAction::Undo => shared.defer(App::quit_on_repeat),
    }
}

fn state(_: &dyn Screen, action: OverviewAction, shared: &Shared) -> State {
    use OverviewAction as Do;
    let view = &shared.view;
    let profile = view.profile();
    match action {
        Do::Annotate => State::ready_if(shared.selected.is_some()),
        Do::SavePage => State::Ready,
        _ if view.event.is_none() => State::Refused(NO_SAMPLES),
        Do::NextEvent | Do::PreviousEvent | Do::NthEvent if view.other_events().count() == 0 => {
            State::Refused(NO_OTHER_EVENT)
        }
        Do::Relative if shared.report.relative => State::Value("zoom"),
        Do::Relative => State::Value(view.name_of_whole(false)),
        Do::OwnCode => State::on_off(view.own_code().is_some()),
        Do::Inlined => State::on_off(view.inlined),
        Do::ZoomThread => State::ready_if(profile.threads.len() > 1),
        Do::ZoomKernel if !profile.objects.values().any(|it| it.kind == ObjectKind::Kernel) => {
            State::Refused("No sample is in the kernel")
        }
        _ => State::Ready,
    }
}

fn act(screen: &mut dyn Screen, action: OverviewAction, shared: &mut Shared) {
    use OverviewAction as Do;
    let view = shared.view.clone();
    match action {
        Do::Annotate => screen.choose(shared),
        Do::SavePage if screen.tab() == Some(Tab::Loops) => shared.save_page(view, Focus::Loops),
        Do::SavePage if screen.tab() == Some(Tab::Compilations) => {
            shared.save_page(view, Focus::Compilations)
        }
        Do::SavePage => shared.save_page(view, Focus::Symbols),
        Do::NextEvent | Do::PreviousEvent => change_event(Some(action == Do::NextEvent), shared),
        Do::NthEvent => change_event(None, shared),
        Do::ZoomThread => zoom_by(shared, SortKey::Thread, Condition::Threads(Vec::new())),
        Do::ZoomProcess => zoom_by(shared, SortKey::Process, Condition::Processes(Vec::new())),
        Do::ZoomCpu => zoom_by(shared, SortKey::Cpu, Condition::Cpus(Vec::new())),
        Do::ZoomObject => zoom_by(shared, SortKey::Object, Condition::Objects(Vec::new())),
        Do::ZoomKernel => zoom_by(shared, SortKey::Object, Condition::Kernel),
        Do::OwnCode => toggle_own_code(shared),
        Do::Relative => shared.change(|next| next.report.relative ^= true),
        Do::Inlined => {
            shared.change_view(view.with(view.event, view.filter.clone(), !view.inlined))
        }
    }
}

fn toggle_own_code(shared: &mut Shared) {
    let rule = shared.view.own_code().is_none().then(|| shared.settings.own_code.clone());
    let view = shared.view.with_own_code(rule);
    // The samples are charged when the profile is first asked for, which must not hold up the screen.
    let work = move |_: &_| {
        view.profile();
        view
    };
    shared.start("Reading the line tables", work, |_: &mut dyn Screen, shared, view| {
        if let Some(rule) = view.own_code() {
            let key = shared.key(ScreenAction::Header);
            shared.say(format!("Own code is {}; {key} shows the patterns", rule.summary()));
        }
        shared.change_view(view);
    });
}

pub fn recursion_state(shared: &Shared) -> State {
    match shared.view.profile().stacks.has_calls() {
        true => State::on_off(shared.collapses_recursion),
        false => State::Refused("The recording has no call chains; record with perf record -g"),
    }
}

/// Goes `forward` or back through the events or, without that, to the one whose digit was pressed.
pub fn change_event(forward: Option<bool>, shared: &mut Shared) {
    let events = shared.view.sampled_events();
    let current = events.iter().position(|&event| Some(event) == shared.view.event);
    let digit = shared.pressed.and_then(|key| Some(key.typed()?.to_digit(10)? as usize));
    let number = forward.map(|forward| round(current, forward, events.len())).or(digit);
    match number.and_then(|number| events.get(number)) {
        Some(&event) => {
            shared.settings.keeps_event = true;
            shared.change_view(shared.view.of_event(event));
        }
        None => shared.say(format!("Press the event's number, from 0 to {}", events.len() - 1)),
    }
}

/// Opens the code of `selected` or, if that is a group such as a thread, lists its functions.
pub fn annotate(selected: Option<Selected>, shared: &mut Shared) {
    let view = shared.view.clone();
    match selected {
        Some(Selected::Group(key)) if key.has_places() => places::open_group(shared, key),
        Some(Selected::Group(key)) => {
            let narrowed = shared.narrowed(key.conditions(view.profile()));
            shared.change(|next| {
                next.view = narrowed.into();
                next.report.parts = vec![SortKey::Symbol];
            });
        }
        Some(Selected::Symbol(symbol)) => pane::open_symbol(shared, symbol, Landing::Hottest),
        Some(Selected::Caller(symbol, of)) => {
            pane::open_symbol(shared, symbol, Landing::CallOf(of))
        }
        Some(Selected::Function(function)) => pane::open(shared, view, function, Landing::Hottest),
        Some(Selected::Code(function, at)) => pane::open(shared, view, function, Landing::At(at)),
        Some(Selected::Change(row)) => pane::open_change(shared, row),
        None => shared.say("No function is selected"),
    }
}

/// Zooms out if the filter has a condition of that `kind`. Otherwise zooms into the `part` that the
/// selected symbol ran in, and asks which if there are several.
fn zoom_by(shared: &mut Shared, part: SortKey, kind: Condition) {
    let view = shared.view.clone();
    let mut filter = view.filter.clone();
    if filter.clear(&kind) {
        return shared.refilter(filter);
    } else if kind == Condition::Kernel {
        return shared.zoom(vec![kind]);
    }
    let symbol = shared.selected_symbol();
    let key = match shared.selected {
        Some(Selected::Group(key)) => key,
        _ => Key { object: symbol.map(|id| view.profile().symbols[id].object), ..Key::default() },
    };
    if let Some(own) = key.conditions(view.profile()).into_iter().find(|it| it.is_same_kind(&kind))
    {
        return shared.zoom(vec![own]);
    }
    // A function that was only seen as a caller has no samples to go by.
    let symbol = symbol.filter(|&symbol| !view.self_time().symbols[symbol].is_zero());
    let work = move |_: &_| view.groups(&[part], symbol);
    shared.start("Summing the samples", work, move |_: &mut dyn Screen, shared, groups| {
        let view = &shared.view;
        let whole: Weight = groups.iter().map(|group| group.weight).sum();
        let item = |group: &query::Group| {
            let conditions = group.key.conditions(view.profile());
            let mut line = share_cell(group.weight.percent_of(whole));
            line.push(Role::Plain, listing::describe_condition(view, conditions.first()?));
            Some((line, conditions))
        };
        let mut items: Vec<_> = groups.iter().filter_map(item).collect();
        let name = |id| listing::short_name(view.profile().symbols[id].label(), MAX_NAME_IN_TITLE);
        let of = symbol.map_or_else(|| "the samples shown".into(), name);
        let title = format!("Zoom into a {}, in % of {of}", part.name());
        let zoom = |_: &mut dyn Screen, shared: &mut Shared, conditions| shared.zoom(conditions);
        match items.len() {
            0 if groups.is_empty() => shared.say("There are no samples to zoom into"),
            0 => shared.warn("The samples name no CPU; record with perf record --sample-cpu"),
            1 => shared.zoom(items.remove(0).1),
            _ => shared.offer(title, items, None, zoom),
        }
    });
}

/// The recording's name, its event and the number of its samples.
pub fn title(shared: &Shared, width: usize) -> Line {
    let view = &shared.view;
    if let Some(comparison) = &shared.comparison {
        return diff::title(comparison);
    }
    let samples = listing::describe_samples(view, shared.report.relative);
    let mut facts = Line::of(Role::Plain, format!("  {samples}"));
    let events = view.sampled_events();
    if events.len() > 1
        && let Some(position) = events.iter().position(|&event| Some(event) == view.event)
    {
        facts.push(Role::Faint, format!(" · event {} of {}", position + 1, events.len()));
    }
    let room = width.saturating_sub(facts.width()).max(width / 3);
    Line::of(Role::Title, format!(" {}", shared.settings.name)).cut(room) + facts
}

/// A red line, if a diagnostic that `spoils` the hot rows has a remedy and concerns many samples.
/// `lack` says what those samples lack.
pub fn alarm(shared: &Shared, spoils: impl Fn(&Diagnostic) -> bool, lack: &str) -> Option<Line> {
    let diagnostics = shared.view.profile().diagnostics.iter();
    let mendable = diagnostics.filter(|it| it.remedy.is_some() && spoils(it));
    // One sample may be counted by several diagnostics.
    let share = shared.view.share_of_samples(mendable.map(|it| it.samples).sum());
    (Heat::of(share) == Heat::Hot).then(|| {
        let text = format!("Up to {} of the samples {lack}", percent(share));
        with_pointer(Line::of(Role::Warning, text), shared)
    })
}

/// A calmer line that points to `count` warnings about the recording as a whole.
pub fn notice(shared: &Shared, count: usize) -> Option<Line> {
    let line = Line::of(Role::Heat(Heat::Warm), plural(count as u64, "warning"));
    (count > 0).then(|| with_pointer(line, shared))
}

fn with_pointer(line: Line, shared: &Shared) -> Line {
    let line = line.with(Role::Plain, ": ").with(Role::Key, shared.key(ScreenAction::Diagnostics));
    line.with(Role::Plain, " says what to do")
}

/// Why the view has no samples, and what to do about it.
pub fn why_empty(shared: &Shared) -> Option<String> {
    let why = format!("Nothing to show: {}.", shared.view.why_empty()?);
    let may_get_more = shared.view.recording().completeness != Completeness::Whole;
    let is_waiting = may_get_more && shared.view.sampled_events().is_empty();
    Some(match shared.supply {
        SampleSource::Pipe if is_waiting => {
            "Waiting for samples. With --no-buffering, perf sends them at once.".into()
        }
        _ if is_waiting => "Waiting for samples.".into(),
        _ if shared.view.filter.is_empty() => why,
        _ => undoable(&why, shared),
    })
}

pub fn undoable(why: &str, shared: &Shared) -> String {
    format!("{why} {} undoes that.", shared.key(FilterAction::Undo))
}

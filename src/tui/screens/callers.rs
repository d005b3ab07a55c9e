//! The list of the call sites that lead to a function, from any screen.

use rustc_hash::FxHashMap;

use super::pane::{self, Landing, Pane};
use super::popup::{MAX_NAME_IN_TITLE, share_cell};
use crate::listing::{describe_caller, short_name};
use crate::model::{FunctionId, Site};
use crate::query::{Calls, Weight};
use crate::store::SharedSort;
use crate::tui::prelude::*;

/// Each compilation of a name takes a pass over all samples, so only the hottest are looked at.
const MAX_COMPILATIONS: usize = 16;

pub fn state(screen: &dyn Screen, shared: &Shared) -> State {
    match (shared.view.why_no_callers(), Pane::of(screen), shared.selected) {
        (_, Some(pane), _) => {
            State::ready_if(!pane.code.latest().weights.calls.incoming.is_empty())
        }
        (Some(_), ..) | (.., None | Some(Selected::Group(_))) => State::Idle,
        _ => State::ready_if(shared.view.event.is_some()),
    }
}

/// The selected function, or all compilations of the selected name.
fn functions(screen: &dyn Screen, shared: &Shared) -> Option<(Arc<View>, Vec<FunctionId>)> {
    if let Some(pane) = Pane::of(screen) {
        let annotation = pane.code.latest();
        return Some((annotation.view.clone(), vec![annotation.code.function_ref.function?]));
    }
    let view = shared.view.clone();
    match shared.selected? {
        Selected::Function(id) | Selected::Code(id, _) => Some((view, vec![id])),
        Selected::Change(row) => {
            let comparison = shared.comparison.as_ref()?;
            let member = comparison.latest(comparison.row(row));
            Some((member.view.clone(), vec![member.function()]))
        }
        other => {
            let all = view.functions_of(other.symbol(view.profile())?).to_vec();
            Some((view.clone(), view.self_time().hottest_first(all)))
        }
    }
}

pub fn show(screen: &dyn Screen, shared: &mut Shared) {
    let Some((view, functions)) = functions(screen, shared) else {
        return shared.say("No sampled function is selected");
    };
    if let Some(why) = view.why_no_callers() {
        return shared.warn(format!("No callers are known: {why}"));
    }
    let relative = shared.report.relative;
    let name = short_name(view.recording().function_ref(functions[0]).label(), MAX_NAME_IN_TITLE);
    let mut title = format!("Callers of {name}, in % of the {}", view.name_of_whole(relative));
    if functions.len() > MAX_COMPILATIONS {
        title += &format!(", of its {MAX_COMPILATIONS} hottest compilations");
    }
    let work = move |_: &_| {
        let mut weights = FxHashMap::<Site, Weight>::default();
        for &function in functions.iter().take(MAX_COMPILATIONS) {
            for call in Calls::of(&view.scope_of_calls(), function).incoming {
                *weights.entry(call.site).or_default() += call.weight;
            }
        }
        let mut sites = Vec::from_iter(weights);
        sites.shared_sort_by_key(|&(site, weight)| {
            (std::cmp::Reverse(weight), site.function, site.offset)
        });
        let item = |(site, weight): (Site, Weight)| {
            let share = share_cell(weight.percent_of(view.whole(relative)));
            (share + describe_caller(&view, site), (view.clone(), site))
        };
        Vec::from_iter(sites.into_iter().map(item))
    };
    shared.start("Finding the callers", work, |_: &mut dyn Screen, shared, items| {
        if items.is_empty() {
            return shared.say("No sample shows a caller of this function");
        }
        shared.offer(title, items, None, |_: &mut dyn Screen, shared, (view, site)| {
            pane::open(shared, view, site.function, Landing::At(site.offset));
        });
    });
}

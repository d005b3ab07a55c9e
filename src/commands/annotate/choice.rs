//! Which functions `jittui annotate` shows.

use std::path::Path;

use anyhow::bail;

use super::Target;
use crate::commands::plan::Output;
use crate::commands::session::Session;
use crate::listing::percent;
use crate::model::{Diagnostic, FunctionId};
use crate::query::{self, NameFit, Place, View};

/// How many other matches of a name are listed in the note.
const MAX_MATCHES_SHOWN: usize = 5;
/// If unresolved samples outweigh the hottest function by this factor, they are shown in its place.
const UNRESOLVED_FACTOR: u64 = 10;

#[derive(Default)]
pub struct Choice {
    /// The functions to show, the hottest first.
    pub functions: Vec<FunctionId>,
    /// The inlined function that was named, and where it is in those functions.
    pub inlined: Option<(String, Vec<Place>)>,
    /// What else the user may have meant.
    pub note: Option<Diagnostic>,
    /// How many functions `--all` would add.
    pub left_out: usize,
}

pub fn choose(target: &Target, session: &Session, view: &View) -> anyhow::Result<Choice> {
    match (target.name(), view.event) {
        (Some(name), _) => by_name(name, session, view),
        (None, Some(_)) => by_heat(target.is_all(), session, view),
        (None, None) => {
            let functions = Vec::from_iter(view.profile().functions.ids());
            let input = &session.plan.name;
            match functions.len() {
                _ if target.is_all() => {}
                0 => bail!(session.why_empty(view).unwrap_or_default()),
                1 => {}
                _ if session.plan.output == Output::Tui => return Ok(Choice::default()),
                _ => {
                    bail!("{input} has no samples to choose a function by; name one, or use --all")
                }
            }
            Ok(Choice { functions, ..Choice::default() })
        }
    }
}

fn by_heat(all: bool, session: &Session, view: &View) -> anyhow::Result<Choice> {
    let profile = view.profile();
    let self_time = view.self_time();
    let options = &session.plan.report;
    let share = |id: FunctionId| self_time.functions[id].percent_of(view.whole(options.relative));
    let (mut functions, unresolved): (Vec<_>, Vec<_>) = self_time
        .sampled_functions()
        .into_iter()
        .partition(|&id| profile.functions[id].is_resolved());
    let input = &session.plan.name;
    let is_known = !functions.is_empty();
    functions.retain(|&id| share(id) >= options.limit);
    if all {
        return Ok(Choice { functions, ..Choice::default() });
    }
    let Some(&hottest) = functions.first() else {
        if is_known {
            bail!("no function of {input} has {}%; lower --percent-limit", options.limit);
        }
        let which = if view.filter.is_empty() { "" } else { " that passes the filter" };
        bail!(session.why_empty(view).unwrap_or_else(|| format!(
            "no sample of {input}{which} is in a known function; `jittui report --diagnostics` says why"
        )));
    };
    let period = |id: FunctionId| self_time.functions[id].period;
    let name = |id: FunctionId| profile.symbols[profile.functions[id].symbol].label();
    let (shown, note) = match unresolved.first() {
        Some(&unknown) if period(unknown) / UNRESOLVED_FACTOR > period(hottest) => {
            let known = percent(share(hottest));
            (unknown, Some(format!("the hottest known function, {}, has {known}", name(hottest))))
        }
        Some(&unknown) if period(unknown) > period(hottest) => {
            let object = &profile.object_of(profile.functions[unknown].symbol).name;
            let share = percent(share(unknown));
            (hottest, Some(format!("unknown code in {object} has more samples: {share}")))
        }
        _ => (hottest, None),
    };
    let left_out = functions.len() - usize::from(shown == hottest);
    Ok(Choice { functions: vec![shown], inlined: None, note: note.map(Diagnostic::new), left_out })
}

/// The name that fits best wins. Of two that fit equally, a function comes before an inlined one.
fn by_name(name: &str, session: &Session, view: &View) -> anyhow::Result<Choice> {
    let functions = query::functions_named(view, name);
    if !functions.is_empty() {
        return Ok(Choice { functions, ..Choice::default() });
    }
    let found = query::functions_containing(view, name);
    for fit in [NameFit::Whole, NameFit::Unqualified, NameFit::Substring] {
        if found.fit == fit && !found.functions.is_empty() {
            let others = found.others.iter().map(|&id| view.profile().symbols[id].label());
            let note = also_matches(name, others);
            return Ok(Choice { functions: found.functions, note, ..Choice::default() });
        }
        if let Some((inlined, places)) =
            view.find_inlined(|other| NameFit::of(other, name) == Some(fit))
        {
            let mut functions = Vec::new();
            for place in &places {
                if !functions.contains(&place.function) {
                    functions.push(place.function);
                }
            }
            let inlined = Some((inlined.into(), places));
            return Ok(Choice { functions, inlined, ..Choice::default() });
        }
    }
    let input = &session.plan.name;
    if Path::new(name).exists() {
        bail!("no function in {input} is called {name}, but a file is; open it with -i {name}");
    }
    let kind = view.event.map_or("function", |_| "sampled function");
    bail!("no {kind} in {input} has {name} in its name; `jittui report` lists them")
}

/// A note on the `others` that a part of a name matches, if there are any.
pub fn also_matches<'a>(
    part: &str,
    others: impl ExactSizeIterator<Item = &'a str>,
) -> Option<Diagnostic> {
    let more = others.len().saturating_sub(MAX_MATCHES_SHOWN);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    let names = Vec::from_iter(others.take(MAX_MATCHES_SHOWN)).join(", ");
    (!names.is_empty()).then(|| Diagnostic::new(format!("{part} also matches {names}{more}")))
}

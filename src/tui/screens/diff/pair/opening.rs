//! Choosing the two functions.

use std::sync::Arc;

use super::PairScreen;
use crate::analysis::{AnalysisOptions, Annotation};
use crate::compare::{self, Comparison, FunctionPair, Half, Side, Sides};
use crate::listing::{Line, Options, Role, describe_function};
use crate::model::FunctionId;
use crate::query::View;
use crate::tui::screen::Screen;
use crate::tui::screens::menu::weighed;
use crate::tui::shared::Shared;

type Function = (Arc<View>, FunctionId);

#[derive(Clone)]
pub enum Subject {
    /// A row, and which of its pairs of compilations, counting round.
    Row(Arc<Comparison>, usize, isize),
    /// Each as one run has it.
    Functions(Sides<Option<Function>>),
}

impl Subject {
    pub(super) fn screen(self, analysis: &AnalysisOptions, options: &Options) -> PairScreen {
        let analysis = &AnalysisOptions { all_events: false, ..analysis.clone() };
        let half = |(view, id): &Function| Half::new(Annotation::of_function(view, *id, analysis));
        let mut position = (0, 1);
        let pair = match &self {
            Self::Row(comparison, row, nth) => {
                let row = comparison.row(*row);
                let pairs = comparison.compilations(row);
                let nth = nth.rem_euclid(pairs.len() as isize) as usize;
                position = (nth, pairs.len());
                FunctionPair::of_row(comparison, row, pairs[nth], analysis)
            }
            Self::Functions(functions) => {
                FunctionPair::new(functions.as_ref().map(|it| it.as_ref().map(half)))
            }
        };
        PairScreen::new(self, position, pair, options)
    }

    /// Over the top screen, or in its place.
    fn open(self, shared: &mut Shared, replaces: bool) {
        let (analysis, options) = (shared.settings.analysis.clone(), shared.settings.options);
        let work = move |_: &_| self.screen(&analysis, &options);
        shared.start("Comparing", work, move |_: &mut dyn Screen, shared, screen| {
            let halves = screen.pair.halves.iter().flatten().map(|half| &half.annotation);
            let mut doubts =
                halves.filter(|it| !it.code.instructions.is_empty()).flat_map(Annotation::problems);
            doubts.next().inspect(|doubt| shared.complain(doubt.to_string()));
            drop(doubts);
            if replaces {
                shared.close();
            }
            shared.open(screen);
        });
    }
}

pub fn open(shared: &mut Shared, comparison: Arc<Comparison>, row: usize) {
    Subject::Row(comparison, row, 0).open(shared, false);
}

fn function_of(annotation: &Annotation) -> Option<Function> {
    Some((annotation.view.clone(), annotation.code.routine.function?))
}

/// A menu's rows for the function's other compilations, tiers and clones.
fn versions((view, id): &Function) -> impl Iterator<Item = (Line, Function)> {
    compare::versions(view, *id).into_iter().map(|id| {
        let mut line = weighed(view.tally().functions[id].percent_of(view.whole(false)));
        line.push_name(Role::Plain, view.recording().routine(id).label());
        line.push(Role::Faint, format!("  {}", describe_function(view, id)));
        (line, (view.clone(), id))
    })
}

/// Compares the function with another compilation of it in its own recording. The earlier one is "before".
pub fn compare_versions(shared: &mut Shared, annotation: &Annotation) {
    let Some(own) = function_of(annotation) else {
        return shared.say("This function has no samples, so no other compilation of it is known");
    };
    let subject = |(line, other): (Line, Function)| {
        let mut pair = [own.clone(), other];
        pair.sort_by_key(|(view, id)| (view.profile().functions[*id].loaded, *id));
        let [before, after] = pair.map(Some);
        (line, Subject::Functions(Sides { before, after }))
    };
    let mut items: Vec<_> = versions(&own).map(subject).collect();
    match items.len() {
        0 => shared.say(
            "No other compilation of this function was sampled; jittui diff compares two runs",
        ),
        1 => items.remove(0).1.open(shared, false),
        _ => shared.offer(
            "Compare with",
            items,
            None,
            |_: &mut dyn Screen, shared, subject: Subject| {
                subject.open(shared, false);
            },
        ),
    }
}

impl PairScreen {
    pub(super) fn step_compilation(&self, by: isize, shared: &mut Shared) {
        match &self.subject {
            Subject::Row(comparison, row, nth) if self.position.1 > 1 => {
                Subject::Row(comparison.clone(), *row, nth + by).open(shared, true)
            }
            _ => shared.say("No other pair of this name has many samples"),
        }
    }

    /// Offers to show another compilation on one of the sides.
    pub(super) fn choose_version(&self, shared: &mut Shared) {
        let shown = Sides::new(|side| self.pair.annotation(side).and_then(function_of));
        let mut items = Vec::new();
        for side in Side::BOTH {
            for (line, function) in shown[side].iter().flat_map(versions) {
                let (mut functions, mut label) = (shown.clone(), Line::default());
                functions[side] = Some(function);
                label.left(Role::Faint, side.name(), 7).append(line);
                items.push((label, Subject::Functions(functions)));
            }
        }
        match items.is_empty() {
            true => shared.say("No other compilation of this function was sampled"),
            false => shared.offer(
                "Compilations",
                items,
                None,
                |_: &mut dyn Screen, shared, subject: Subject| {
                    subject.open(shared, true);
                },
            ),
        }
    }
}

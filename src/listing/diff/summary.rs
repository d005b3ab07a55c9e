//! What changed, in a sentence.

use super::unit::{self, Unit, describe_change, describe_gap};
use crate::compare::{
    Compared, Comparison, Design, Edit, FunctionPair, Gap, MAX_MORE_RUNS, Sameness, Side, Sides,
    Verdict,
};
use crate::listing::{Line, Role, count, describe_filter, plural};

/// If the runs' lengths differ by less than this fraction, they may have run for a fixed time.
const EQUALLY_LONG: f64 = 0.005;

/// The answer to "did my change help?"
pub fn headline(comparison: &Comparison) -> Line {
    if !comparison.has_samples() {
        return Line::of(Role::Title, changed_code(comparison));
    }
    let event = comparison.view(Side::After).event_name();
    let whole = &comparison.whole;
    let those =
        |verdict| comparison.rows().iter().filter(move |row| row.change.verdict() == verdict);
    let mut line = Line::of(Role::Title, format!("{event}: "));
    let is_all = comparison.judge.is_whole_fixed;
    if !is_all {
        line.push(unit::role(whole.verdict()), describe_change(whole, event, comparison.compared));
        line.push(Role::Plain, "; ");
    }
    let [more, less] = [Verdict::More, Verdict::Less].map(|it| those(it).count() as u64);
    if whole.verdict().is_change()
        && let Some(row) = those(whole.verdict()).next()
    {
        let share = 100.0 * row.change.difference() / whole.difference();
        let part = if share < 99.5 { format!("{share:.0}%") } else { "all".into() };
        line.push_name(Role::Name, comparison.latest(row).name());
        line.push(Role::Plain, format!(" explains {part} of it"));
    } else if more + less > 0 {
        let words = if is_all { ["a larger share", "a smaller share"] } else { ["more", "less"] };
        let parts = [more, less].into_iter().zip(words).filter(|&(number, _)| number > 0);
        let parts = parts.map(|(number, what)| {
            let verb = if number == 1 { "takes" } else { "take" };
            format!("{} {verb} {what}", plural(number, "function"))
        });
        line.push(Role::Plain, Vec::from_iter(parts).join(", and "));
    } else if whole.verdict().is_change() {
        line.push(Role::Plain, "no one function stands out");
    } else if let unclear @ 1.. = those(Verdict::Unclear).filter(|it| !it.change.is_small).count() {
        let functions = plural(unclear as u64, "function");
        line.push(Role::Plain, format!("the runs cannot tell for {functions}"));
    } else if those(Verdict::Unclear).next().is_some() {
        line.push(Role::Plain, "only functions under 0.5% are unclear");
    } else {
        let what = if is_all { "function's share" } else { "function" };
        line.push(Role::Plain, format!("no {what} changed"));
    }
    line
}

fn changed_code(comparison: &Comparison) -> String {
    let kinds = ["changed", "added", "removed", "without code", "the same"];
    let mut counts = [0; 5];
    for row in comparison.rows() {
        counts[match comparison.code(row) {
            Some(Sameness::Changed) => 0,
            None if comparison.member(row, Side::Before).is_none() => 1,
            None if comparison.member(row, Side::After).is_none() => 2,
            None => 3,
            Some(Sameness::Same) => 4,
        }] += 1;
    }
    let counted = kinds.iter().zip(counts).filter(|&(_, number)| number > 0);
    let counted: Vec<_> =
        counted.map(|(kind, number)| format!("{} {kind}", count(number))).collect();
    format!("{}: {}", plural(comparison.rows().len() as u64, "function"), counted.join(", "))
}

/// `before: a.data, b.data · 4,280 samples in 2 runs`
pub fn describe_side(comparison: &Comparison, side: Side, names: &[String]) -> Line {
    let view = comparison.view(side);
    let runs = comparison.runs[side].len() as u64;
    let mut facts = vec![names.join(", ")];
    if comparison.has_samples() {
        let samples = plural(comparison.whole.amounts[side].weight.samples, "sample");
        facts.push(if runs > 1 { format!("{samples} in {runs} runs") } else { samples });
    }
    for (name, change) in ["wall", "processor"].iter().zip(comparison.times().into_iter().flatten())
    {
        let unit = Unit::new("cpu-clock", Compared::Amounts, change.larger_amount());
        let mut fact = format!("{name} {}", unit.amount(change.amounts[side].mean));
        if side == Side::After {
            fact += &format!(" ({})", unit::with_margin(&change));
        }
        facts.push(fact);
    }
    let gap = comparison.runs[side].iter().find_map(|view| Gap::of(view));
    facts.extend(gap.map(|gap| format!("too few, because a recording {}", describe_gap(gap))));
    facts.extend((!view.filter.is_empty()).then(|| describe_filter(view)));
    let mut line = Line::of(Role::Faint, format!("{:7} ", format!("{}:", side.name())));
    line.push(Role::Plain, facts.join(" · "));
    line
}

/// A line for the whole and for the first few of `rows`, while runs are still being added.
pub fn describe_progress(comparison: &Comparison, rows: &[usize]) -> Vec<Line> {
    const MAX_ROWS: usize = 8;
    const WIDTH: usize = 78;
    let rows = rows.iter().take(MAX_ROWS).map(|&index| comparison.row(index));
    let rows = rows.map(|row| (comparison.latest(row).symbol().label(), &row.change));
    let whole = (comparison.view(Side::After).event_name(), &comparison.whole);
    let line = |(name, change)| {
        let relative = unit::relative(change);
        let margin = unit::margin(change);
        let verdict = change.verdict().name();
        Line::of(Role::Plain, format!("{relative:>8}{margin:>7}  {verdict:7}  {name}")).cut(WIDTH)
    };
    [whole].into_iter().chain(rows).map(line).collect()
}

/// Warnings and advice to show under the headline.
pub fn remarks(comparison: &Comparison) -> Vec<String> {
    let mut remarks = Vec::new();
    if !comparison.has_samples() {
        return remarks;
    }
    let changes = || comparison.rows().iter().map(|row| &row.change);
    let changed = changes().filter(|change| change.verdict().is_change()).count();
    let has_whole_changed = comparison.whole.verdict().is_change();
    let lengths = comparison.runs.iter().flatten().map(|it| it.span().1.seconds_since(it.span().0));
    let shortest = lengths.clone().fold(f64::MAX, f64::min);
    let longest = lengths.fold(0.0, f64::max);
    let is_fixed_time = !has_whole_changed
        && changed > 2 * comparison.moves.len()
        && longest - shortest < EQUALLY_LONG * longest;
    if comparison.compared == Compared::Amounts {
        if is_fixed_time {
            remarks.push(format!(
                "Every run lasted {longest:.1} s. If that time is fixed, a faster program does more work in it: use --shares."
            ));
        } else if has_whole_changed && changed == 0 {
            remarks.push(
                "The amount of work or the machine's speed may have changed: --shares leaves both out.".into(),
            );
        }
    }
    let hint = match comparison.design {
        Design::Independent => "Repeat --before and --after to add runs, or let --run make them.",
        Design::Paired { .. } => {
            "A larger --budget makes more runs, and --symbol waits for one row."
        }
    };
    if let Some(runs) = comparison.whole.more_runs() {
        let about = if runs < MAX_MORE_RUNS { "About" } else { "At least" };
        let runs = plural(runs as u64, "more run");
        remarks.push(format!("{about} {runs} a side would decide the whole. {hint}"));
    } else if changes().any(|change| change.more_runs().is_some()) {
        remarks.push(format!("An unclear row needs more runs on each side. {hint}"));
    }
    remarks
}

/// `rotate → rotate.constprop.0  stages · more (+341% ±12%), from … `
pub fn pair_title(pair: &FunctionPair) -> Line {
    let latest = pair.latest();
    let names = Sides::new(|side| pair.annotation(side).map(|it| it.code.function_ref.label()));
    let mut line = Line::default();
    if let Some(names) = names.both().filter(|names| !names.are_equal()) {
        line.push_name(Role::Title, names.before).push(Role::Plain, " → ");
    }
    line.push_name(Role::Title, latest.code.function_ref.label()).space(2);
    line.push(
        Role::Object(latest.code.function_ref.object.kind),
        &latest.code.function_ref.object.name,
    );
    if let Some(change) = &pair.change {
        let text = describe_change(change, latest.view.event_name(), pair.compared);
        line.push(Role::Plain, " · ").push(unit::role(change.verdict()), text);
    }
    line
}

/// `3 instructions added, 1 removed`
pub fn describe_edits(pair: &FunctionPair) -> String {
    let edits = [
        (Edit::Added, "added"),
        (Edit::Removed, "removed"),
        (Edit::Operands, "with other operands"),
    ];
    let edits = edits.map(|(edit, word)| (pair.count(edit) as u64, word));
    let edits = edits.iter().filter(|(number, _)| *number > 0).enumerate();
    let edits = edits.map(|(position, &(number, word))| {
        let number = if position == 0 { plural(number, "instruction") } else { count(number) };
        format!("{number} {word}")
    });
    match pair.code {
        Some(Sameness::Same) => "the same code, but for addresses".into(),
        Some(Sameness::Changed) => Vec::from_iter(edits).join(", "),
        None => "no two listings to compare".into(),
    }
}

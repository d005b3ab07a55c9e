//! The JSON of `jittui report`: the symbol list.

use std::io::{self, Write};

use serde::Serialize;

use super::{Diagnostic, VERSION, write};
use crate::listing::{Entry, Report};
use crate::query::{Key, Label, SortKey, View};

#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    samples: u64,
    period: u64,
    symbols: Vec<Symbol<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Vec<Group<'a>>>,
}

#[derive(Serialize)]
struct Symbol<'a> {
    symbol: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<&'a str>,
    dso: &'a str,
    samples: u64,
    period: u64,
    total_samples: u64,
    total_period: u64,
}

/// One row of a report that is not by symbol. It has only the fields that the report is sorted by.
#[derive(Serialize)]
struct Group<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    comm: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tid: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dso: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    symbol: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    srcline: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    srcfile: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    samples: u64,
    period: u64,
    total_samples: u64,
    total_period: u64,
}

/// `events` has each event's report by symbol, and its report by the `--sort` keys if there is one.
pub fn report(
    out: &mut dyn Write,
    view: &View,
    events: &[(Report, Option<Report>)],
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        version: u32,
        events: Vec<Event<'a>>,
        /// The symbols of an ELF file or a jitdump that was opened without a recording, and so has
        /// no events.
        #[serde(skip_serializing_if = "Option::is_none")]
        symbols: Option<Vec<Symbol<'a>>>,
        diagnostics: Vec<Diagnostic>,
    }

    let mut events: Vec<_> =
        events.iter().map(|(symbols, groups)| event(symbols, groups.as_ref())).collect();
    let symbols = events.pop_if(|_| view.event.is_none()).map(|event| event.symbols);
    let diagnostics = view.profile().diagnostics.iter().map(Diagnostic::from).collect();
    write(out, &Document { version: VERSION, events, symbols, diagnostics })
}

fn event<'a>(symbols: &'a Report, groups: Option<&'a Report>) -> Event<'a> {
    let profile = symbols.view.profile();
    let symbol = |entry: &Entry| {
        let id = entry.key.symbol?;
        Some(Symbol {
            symbol: &profile.symbols[id].name,
            signature: profile.symbols[id].signature.as_deref(),
            dso: &profile.object_of(id).name,
            samples: entry.own.samples,
            period: entry.own.period,
            total_samples: entry.total.samples,
            total_period: entry.total.period,
        })
    };
    let source = |report: &'a Report, key: Key| {
        let labels = report.view.labels_of(&report.options.parts)[0]?;
        match labels.get(key.source?) {
            Label::Line(file, line) => Some((&**file, Some(*line))),
            Label::File(file) => Some((&**file, None)),
            _ => None,
        }
    };
    let label = |report: &Report, key, part| {
        if report.options.parts.contains(&part) { report.label(key, part) } else { None }
    };
    let group = |report: &'a Report, &Entry { key, own, total }: &Entry| Group {
        signature: key.symbol.and_then(|id| profile.symbols[id].signature.as_deref()),
        srcline: label(report, key, SortKey::Line),
        srcfile: label(report, key, SortKey::File),
        file: source(report, key).map(|(file, _)| file),
        line: source(report, key).and_then(|(_, line)| line),
        function: report.label(key, SortKey::Inlined),
        comm: key
            .command
            .or(key.thread)
            .or(key.process)
            .map(|id| profile.threads[id].name.as_str()),
        pid: key.thread.or(key.process).map(|id| profile.threads[id].pid.0),
        tid: key.thread.map(|id| profile.threads[id].tid.0),
        cpu: key.cpu,
        dso: key.object.map(|id| profile.objects[id].name.as_str()),
        symbol: key.symbol.map(|id| &*profile.symbols[id].name),
        samples: own.samples,
        period: own.period,
        total_samples: total.samples,
        total_period: total.period,
    };
    let selected = symbols.view.self_time().selected;
    Event {
        name: symbols.view.event_name(),
        samples: selected.samples,
        period: selected.period,
        symbols: symbols.entries.iter().filter_map(symbol).collect(),
        groups: groups
            .map(|report| report.entries.iter().map(|entry| group(report, entry)).collect()),
    }
}

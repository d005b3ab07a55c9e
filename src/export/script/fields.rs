//! Which fields are printed for which event, as `perf script -F` chooses them.

use std::str::FromStr;

use crate::model::{Event, EventKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Comm,
    Pid,
    Tid,
    Cpu,
    Time,
    Period,
    Event,
    Addr,
    DataSrc,
    Weight,
    InsLat,
    Ip,
    Sym,
    Symoff,
    Dso,
    Srcline,
    Brstack,
    Insn,
    Disasm,
    /// A tracepoint's own text, which we do not decode. It is accepted because FlameGraph's usual
    /// command names it.
    Trace,
}

use Field::*;

/// The fields in the order in which they are printed.
const NAMES: [(Field, &str); 20] = [
    (Comm, "comm"),
    (Pid, "pid"),
    (Tid, "tid"),
    (Cpu, "cpu"),
    (Time, "time"),
    (Period, "period"),
    (Field::Event, "event"),
    (Trace, "trace"),
    (Addr, "addr"),
    (DataSrc, "data_src"),
    (Weight, "weight"),
    (InsLat, "ins_lat"),
    (Ip, "ip"),
    (Sym, "sym"),
    (Symoff, "symoff"),
    (Dso, "dso"),
    (Srcline, "srcline"),
    (Brstack, "brstack"),
    (Insn, "insn"),
    (Disasm, "disasm"),
];

const KINDS: [(EventKind, &str); 4] = [
    (EventKind::Hardware, "hw"),
    (EventKind::Software, "sw"),
    (EventKind::Tracepoint, "trace"),
    (EventKind::Raw, "raw"),
];

impl Field {
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|&&(field, _)| field == self).map_or("", |&(_, name)| name)
    }

    /// The flag of `perf record` that this field needs, if `event` was recorded without it.
    pub fn lacking_flag(self, event: &Event) -> Option<&'static str> {
        let recorded = event.fields;
        let (is_there, flag) = match self {
            Cpu => (recorded.cpu, "--sample-cpu"),
            Time => (recorded.time, "-T"),
            Addr => (recorded.data_address, "-d"),
            DataSrc => (recorded.data_source, "-d"),
            Weight => (recorded.weight, "-W"),
            InsLat => (recorded.instruction_latency, "-W on a processor that measures it"),
            Brstack => (recorded.branches, "-b"),
            _ => return None,
        };
        (!is_there).then_some(flag)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FieldSet(u32);

impl FieldSet {
    #[inline]
    pub fn has(self, field: Field) -> bool {
        self.0 >> field as u32 & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = Field> {
        NAMES.into_iter().map(|(field, _)| field).filter(move |&field| self.has(field))
    }

    fn usual(event: &Event) -> Self {
        let is_tracepoint = event.kind == EventKind::Tracepoint;
        let groups: [(bool, &[Field]); 4] = [
            (true, &[Comm, Tid, Cpu, Time, Field::Event]),
            (!is_tracepoint, &[Period]),
            (!is_tracepoint || event.has_chains, &[Ip, Sym, Symoff, Dso]),
            (event.kind == EventKind::Raw, &[Addr, DataSrc, Weight, InsLat]),
        ];
        groups.iter().filter(|group| group.0).flat_map(|group| group.1).copied().collect()
    }

    /// Applies `choices` to perf's default fields for `event`, and drops the fields that were not
    /// recorded.
    pub fn of(event: &Event, choices: &[Choice]) -> Self {
        let choices = choices.iter().filter(|choice| choice.concerns(event));
        let chosen = choices.fold(Self::usual(event), |so_far, choice| {
            Self((if choice.replaces { 0 } else { so_far.0 } | choice.added.0) & !choice.removed.0)
        });
        chosen.iter().filter(|field| field.lacking_flag(event).is_none()).collect()
    }
}

impl FromIterator<Field> for FieldSet {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self(fields.into_iter().fold(0, |set, field| set | 1 << field as u32))
    }
}

/// One `-F` argument: `comm,ip` or `+pid,-period`, optionally after a kind of event, as in
/// `sw:comm,ip`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choice {
    kind: Option<EventKind>,
    replaces: bool,
    pub added: FieldSet,
    removed: FieldSet,
}

impl Choice {
    pub fn concerns(&self, event: &Event) -> bool {
        self.kind.is_none_or(|kind| kind == event.kind)
    }
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        fn find<T: Copy>(all: &[(T, &str)], wanted: &str, what: &str) -> Result<T, String> {
            let found = all.iter().find(|(_, name)| name.eq_ignore_ascii_case(wanted));
            found.map(|&(value, _)| value).ok_or_else(|| {
                let names = Vec::from_iter(all.iter().map(|&(_, name)| name)).join(", ");
                format!(
                    "jittui has no {what} `{wanted}`; choose from {names}, or run `perf script`"
                )
            })
        }
        let (kind, list) = match text.split_once(':') {
            Some((kind, list)) => (Some(find(&KINDS, kind, "kind of event")?), list),
            None => (None, text),
        };
        let words = list.split(',').map(str::trim).filter(|word| !word.is_empty());
        let (changes, plain): (Vec<_>, Vec<_>) =
            words.partition(|word| word.starts_with(['+', '-']));
        if !changes.is_empty() && !plain.is_empty() {
            return Err("either name all fields, or change the usual ones with + and -".into());
        }
        let signed = |sign| changes.iter().filter_map(move |word| word.strip_prefix(sign));
        let field = |name| find(&NAMES, name, "field");
        Ok(Self {
            kind,
            replaces: changes.is_empty(),
            added: signed('+').chain(plain).map(field).collect::<Result<_, _>>()?,
            removed: signed('-').map(field).collect::<Result<_, _>>()?,
        })
    }
}

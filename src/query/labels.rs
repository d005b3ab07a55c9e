//! Labels each site with its source line, its file, its inlined function, or its name without the
//! tier. Samples can then be grouped by something finer or coarser than their symbol.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ingest::Recording;
use crate::model::{FunctionId, ObjectId, SiteId, SymbolId};
use crate::runtimes::{source_name, tier};
use crate::store::{Lists, Table, ids};
use crate::words::base_name;
use crate::work::parallel;

ids!(LabelId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelKind {
    Line,
    File,
    Inlined,
    AnyTier,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Line(Arc<str>, u32),
    File(Arc<str>),
    Function(ObjectId, Arc<str>),
    /// The code of a symbol that has no lines.
    Lineless(SymbolId),
    Fileless,
}

pub struct Labels {
    all: Table<LabelId, (Label, Box<str>)>,
    /// For each site, a label for each inlined function, the innermost first, and then one for the
    /// function itself.
    of_site: Lists<SiteId, LabelId>,
}

impl Labels {
    pub(super) fn new(recording: &Recording, kind: LabelKind) -> Self {
        let profile = &recording.profile;
        let owned = || profile.sites.iter().map(|(id, site)| (site.function, id));
        let sites = Lists::<FunctionId, _>::new(profile.functions.len(), owned);
        let functions = Vec::from_iter(profile.functions.ids().filter(|&id| !sites[id].is_empty()));
        let found = parallel::map(&functions, |&id| of_function(recording, kind, id, &sites[id]));
        let mut found = Vec::from_iter(found.into_iter().flatten());
        if kind == LabelKind::Inlined {
            join_with_inlined(&mut found);
        }
        let mut all = Table::default();
        let mut ids = FxHashMap::default();
        let mut intern = |label: Label| {
            let text = |label: &Label| match *label {
                Label::Line(ref file, line) => format!("{}:{line}", base_name(file)),
                Label::File(ref file) => base_name(file).into(),
                Label::Function(_, ref name) => name.to_string(),
                Label::Lineless(symbol) => format!("[no line] {}", profile.symbols[symbol].label()),
                Label::Fileless => "[no line]".into(),
            };
            *ids.entry(label).or_insert_with_key(|it| all.push((it.clone(), text(it).into())))
        };
        let pairs = found.into_iter().map(|(site, label)| (site, intern(label)));
        let pairs = Vec::from_iter(pairs);
        Self { of_site: Lists::new(profile.sites.len(), || pairs.iter().copied()), all }
    }

    /// Returns the labels of `site`, of which there is at least one.
    pub fn at(&self, site: SiteId) -> &[LabelId] {
        &self.of_site[site]
    }

    pub fn get(&self, id: LabelId) -> &Label {
        &self.all[id].0
    }

    /// Returns the text that a row shows, such as `blend.c:7`.
    pub fn text(&self, id: LabelId) -> &str {
        &self.all[id].1
    }

    /// Like [`Self::text`], but with the full path of a file.
    pub fn full_text(&self, id: LabelId) -> String {
        match self.get(id) {
            Label::Line(file, line) => format!("{file}:{line}"),
            Label::File(file) => file.to_string(),
            _ => self.text(id).into(),
        }
    }
}

/// An inlined frame is named without parameters, as in `A.mix`. A function that also runs on its own
/// gets that name too, in place of `A.mix(int[])`, unless it has overloads to be told from.
fn join_with_inlined(labels: &mut [(SiteId, Label)]) {
    let names = FxHashSet::from_iter(labels.iter().filter_map(|(_, label)| match label {
        Label::Function(object, name) => Some((*object, name.clone())),
        _ => None,
    }));
    // For each name of an inlined function, the longer names that stand for it.
    let mut longer = FxHashMap::<_, Vec<_>>::default();
    for (object, name) in &names {
        let short = (*object, Arc::<str>::from(source_name(name)));
        if short.1 != *name && tier(name).is_none() && names.contains(&short) {
            longer.entry(short).or_default().push(name.clone());
        }
    }
    let mut renames = FxHashMap::default();
    // An inlined frame has no tier either, so it stands for all tiers.
    for (object, name) in &names {
        let common = tier(name).map(|(common, _)| (*object, Arc::<str>::from(common)));
        if let Some((_, common)) = common.filter(|common| names.contains(common)) {
            renames
                .insert(Label::Function(*object, name.clone()), Label::Function(*object, common));
        }
    }
    for ((object, short), names) in longer {
        if let [name] = &names[..] {
            renames.insert(Label::Function(object, name.clone()), Label::Function(object, short));
        }
    }
    for (_, label) in labels {
        if let Some(renamed) = renames.get(label) {
            *label = renamed.clone();
        }
    }
}

fn of_function(
    recording: &Recording,
    kind: LabelKind,
    id: FunctionId,
    sites: &[SiteId],
) -> Vec<(SiteId, Label)> {
    let profile = &recording.profile;
    let symbol_id = profile.functions[id].symbol;
    let symbol = &profile.symbols[symbol_id];
    let function = |name: Arc<str>| Label::Function(symbol.object, name);
    let own = match kind {
        LabelKind::Line => Label::Lineless(symbol_id),
        LabelKind::File => Label::Fileless,
        LabelKind::Inlined => function(symbol.label().into()),
        LabelKind::AnyTier => {
            function(tier(&symbol.name).map_or(symbol.label().into(), |(name, _)| name.into()))
        }
    };
    let lines = (kind != LabelKind::AnyTier).then(|| recording.lines(&recording.function_ref(id)));
    let mut labels = Vec::new();
    for &site in sites {
        let frames = lines.as_ref().map_or(&[][..], |lines| lines.at(profile.sites[site].offset));
        let label = |depth: usize| match (kind, frames.get(depth)) {
            (LabelKind::Line, Some(frame)) => Label::Line(frame.file.clone(), frame.line),
            (LabelKind::File, Some(frame)) => Label::File(frame.file.clone()),
            (_, Some(frame)) if depth + 1 < frames.len() => {
                frame.function.clone().map_or_else(|| own.clone(), function)
            }
            _ => own.clone(),
        };
        labels.extend((0..frames.len().max(1)).map(|depth| (site, label(depth))));
    }
    labels
}

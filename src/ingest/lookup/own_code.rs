//! A copy of a recording in which each sample is charged to the nearest frame in the user's own code.
//!
//! A sample in foreign code moves to the call that led there, and foreign functions that were inlined
//! into the user's own are left out of the line tables. All ids stay, and so does each sample's weight.

use super::Recording;
use crate::code::{Lines, SourceFrame};
use crate::model::{
    Diagnostic, Event, FunctionId, ObjectKind, OwnCode, Profile, Sample, SiteId, StackId, SymbolId,
};
use crate::store::{Lists, Table};
use crate::work::parallel;

pub struct Charged {
    rule: OwnCode,
    /// For each site in the user's own code, the number of foreign functions that are inlined there.
    foreign_frames: Table<SiteId, Option<u16>>,
}

/// The number of `frames` inside the innermost one that is the user's own, if any is. `frames` are
/// those of some code of `symbol`, the innermost first.
fn foreign_frames(
    rule: &OwnCode,
    profile: &Profile,
    symbol: SymbolId,
    frames: &[SourceFrame],
) -> Option<usize> {
    let object = profile.object_of(symbol);
    let name = &*profile.symbols[symbol].name;
    // The path of generated code is `[jit]` or that of a dump, which says nothing about the code.
    let path = match object.kind {
        ObjectKind::Native => &*object.path,
        ObjectKind::Jit => "",
        ObjectKind::Kernel | ObjectKind::Unknown => return None,
    };
    if frames.is_empty() {
        // Unnamed code in the user's own stripped binary is the user's own.
        let name =
            if object.kind == ObjectKind::Native && name.starts_with('[') { "" } else { name };
        return rule.is_own(&[path, name]).then_some(0);
    }
    frames.iter().enumerate().position(|(depth, frame)| {
        let inlined = if depth + 1 < frames.len() { frame.function.as_deref() } else { Some(name) };
        rule.is_own(&[path, &frame.file, inlined.unwrap_or_default()])
    })
}

impl Charged {
    /// Drops the foreign frames that are inlined into the user's own code.
    pub(super) fn trim_lines(&self, profile: &Profile, function: FunctionId, lines: &mut Lines) {
        let symbol = profile.functions[function].symbol;
        for run in lines.runs.iter_mut().filter(|run| run.frames.len() > 1) {
            run.frames
                .drain(..foreign_frames(&self.rule, profile, symbol, &run.frames).unwrap_or(0));
        }
    }

    /// The number of inlined functions that [`Self::trim_lines`] drops at `site`.
    pub(super) fn dropped_at(&self, site: SiteId) -> usize {
        self.foreign_frames[site].unwrap_or(0).into()
    }
}

impl Recording {
    /// This reads the line table of every function that has a site and may be the user's own.
    pub fn charged_to_own_code(&self, rule: &OwnCode) -> Self {
        let old = &self.profile;
        let foreign_frames = self.foreign_frames_by_site(rule);
        // For each stack, its innermost call in the user's own code, and the callers of that.
        let mut nearest = Table::<StackId, _>::filled(None, old.stacks.len());
        for stack in nearest.ids() {
            if let Some((parent, site)) = old.stacks.split(stack) {
                nearest[stack] = foreign_frames[site].map(|_| (parent, site)).or(nearest[parent]);
            }
        }
        let mut unmoved = 0;
        let mut charge = |sample: Sample| match (foreign_frames[sample.site], nearest[sample.stack])
        {
            (None, Some((stack, site))) => Sample { site, stack, ..sample },
            (own, _) => {
                unmoved += u64::from(own.is_none());
                sample
            }
        };
        let events =
            old.events.values().map(|it: &Event| it.with_samples(it.samples.moved(&mut charge)));
        let mut profile = old.with_events(events.collect());
        let patterns = Vec::from_iter(rule.foreign_patterns()).join("  ");
        profile.header.fields.push(("own code".into(), rule.summary()));
        profile.header.fields.push(("foreign code".into(), patterns));
        if unmoved > 0 {
            let remedy = match old.events.values().any(|event| event.has_chains) {
                true => {
                    "change the rule under [own-code] in the preferences, if that code is yours"
                }
                false => "record with -g, or --call-graph dwarf",
            };
            let cause = "no frame is in your own code, so these samples stay where they are";
            let at = profile.diagnostics.partition_point(|it| it.samples > unmoved);
            profile
                .diagnostics
                .insert(at, Diagnostic::new(cause).with_remedy(remedy).affecting(unmoved));
        }
        Self {
            profile,
            completeness: self.completeness,
            map: self.map.clone(),
            origins: self.origins.clone(),
            viewpoints: self.viewpoints.clone(),
            records: None,
            charged: Some(Charged { rule: rule.clone(), foreign_frames }),
            _unpacked: self._unpacked.clone(),
        }
    }

    fn foreign_frames_by_site(&self, rule: &OwnCode) -> Table<SiteId, Option<u16>> {
        let profile = &self.profile;
        let owned = || profile.sites.iter().map(|(id, site)| (site.function, id));
        let sites = Lists::<FunctionId, _>::new(profile.functions.len(), owned);
        let functions = Vec::from_iter(profile.functions.ids().filter(|&id| !sites[id].is_empty()));
        let of_function = |&id: &FunctionId| {
            let symbol = profile.functions[id].symbol;
            let object = profile.object_of(symbol);
            // The line tables of a foreign library are not read, unless a pattern may claim its files.
            let may_be_own = match object.kind {
                ObjectKind::Native => !rule.own.is_empty() || rule.is_own(&[&object.path]),
                kind => kind == ObjectKind::Jit,
            };
            let lines =
                if may_be_own { self.lines(&self.function_ref(id)) } else { Lines::default() };
            // Neighbouring sites mostly have the same frames, and the rule is then asked once.
            let mut last: Option<(&[SourceFrame], _)> = None;
            let of_site = |&site: &SiteId| {
                let frames = lines.at(profile.sites[site].offset);
                let known = last.filter(|last| last.0 == frames).map(|last| last.1);
                let count = known.unwrap_or_else(|| foreign_frames(rule, profile, symbol, frames));
                last = Some((frames, count));
                (site, count.map(|count| count as u16))
            };
            Vec::from_iter(sites[id].iter().map(of_site))
        };
        let mut table = Table::filled(None, profile.sites.len());
        for (site, count) in parallel::map(&functions, of_function).into_iter().flatten() {
            table[site] = count;
        }
        table
    }
}

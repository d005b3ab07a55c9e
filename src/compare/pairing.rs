//! Pairs the functions of one run with those of another: by name, then by the stem of the name,
//! then by the similarity of the code. Each step works on what the earlier ones left unpaired.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::compilations::compare_code;
use super::likeness::{Sketch, best_pairs};
use super::stem::Stem;
use super::{Member, Sameness, Side, Sides};
use crate::model::{ObjectKind, Symbol};
use crate::store::SharedSort;
use crate::work::parallel;

/// Of the functions that names do not pair, this many of each run's hottest are decoded.
const MAX_DECODED: usize = 2000;
/// The minimum likeness for pairing two functions with the same stem, two well-sampled functions
/// without names, and any other two.
const ALIKE_OF_ONE_STEM: f32 = 0.3;
const ALIKE_OF_UNNAMED: f32 = 0.45;
const ALIKE: f32 = 0.6;
/// A function with fewer samples is not looked for under another name. It may be missing from the
/// other run just by chance.
const SAMPLES_OF_RENAMED: u64 = 10;
/// Smaller functions all look alike, so they are not looked for under another name.
const BYTES_OF_RENAMED: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PairedBy {
    Name,
    Stem,
    Code,
}

/// Indices into the members of each side.
pub type Pair = (Sides<usize>, PairedBy);

pub fn pair(members: Sides<&[Member]>) -> Vec<Pair> {
    let mut pairs = by_name(members);
    let objects = members.map(|members| -> FxHashSet<&str> {
        members.iter().map(|member| member.object().name.as_str()).collect()
    });
    let candidates = Sides::new(|side| {
        let mut is_left = vec![true; members[side].len()];
        pairs.iter().for_each(|(pair, _)| is_left[pair[side]] = false);
        let left = members[side].iter().enumerate().filter(|&(index, _)| is_left[index]);
        let candidate = |(index, &member)| Candidate::new(index, member, &objects[side.other()]);
        let mut left: Vec<_> = left.map(candidate).collect();
        left.shared_sort_by_key(|it| Reverse((it.member.weight(), it.member.size())));
        left
    });
    // Most of those left were just not sampled in the other run, and reading their code would be wasted.
    let stems =
        candidates.as_ref().map(|all| FxHashSet::from_iter(all.iter().map(|it| &it.stem.text)));
    let left = Sides::new(|side| {
        let may_have_partner = |it: &&Candidate| {
            it.may_be_renamed().is_some() || stems[side.other()].contains(&it.stem.text)
        };
        candidates[side].iter().filter(may_have_partner).collect()
    });
    let mut rest = Unpaired { left, pairs: &mut pairs };
    rest.last_of_each_stem();
    rest.by_key(|it| Some((it.family(), &it.stem.ordinals, it.bytes()?)));
    rest.by_key(|it| Some((it.family(), it.bytes()?)));
    for left in [&mut rest.left.before, &mut rest.left.after] {
        // Without a recording, there are no samples to say which functions matter.
        let has_samples = left.first().is_some_and(|it| it.member.view.event.is_some());
        left.iter()
            .take(if has_samples { MAX_DECODED } else { usize::MAX })
            .for_each(|it| it.decode());
    }
    rest.by_key(|it| Some((it.family(), &it.stem.ordinals, it.code()?.0)));
    rest.by_key(|it| Some((it.family(), it.code()?.0)));
    rest.by_likeness(ALIKE_OF_ONE_STEM, |it| it.is_named().then(|| it.family()));
    rest.last_of_each_stem();
    rest.by_key(|it| Some((it.may_be_renamed()?, it.code()?.0)));
    rest.by_likeness(ALIKE, Candidate::may_be_renamed);
    let is_hot = |it: &Candidate| it.member.weight().samples >= SAMPLES_OF_RENAMED;
    rest.by_likeness(ALIKE_OF_UNNAMED, |it| (!it.is_named() && is_hot(it)).then(|| it.family()));
    pairs
}

fn by_name(members: Sides<&[Member]>) -> Vec<Pair> {
    /// The inner `None` marks a name that several members have.
    type Index<'a> = FxHashMap<(&'a str, Option<&'a str>, &'a str), Sides<Option<Option<usize>>>>;
    let mut names = Index::with_capacity_and_hasher(members.before.len(), Default::default());
    for side in Side::BOTH {
        for (index, member) in members[side].iter().enumerate() {
            let key = (member.name(), member.symbol().signature.as_deref(), &*member.object().name);
            let slot = &mut names.entry(key).or_default()[side];
            *slot = Some(slot.is_none().then_some(index));
        }
    }
    let holds = |pair: &Sides<usize>| {
        let pair = Sides::new(|side| members[side][pair[side]]);
        !Stem::of(pair.after.name()).is_reusable || compare_code(pair) != Some(Sameness::Changed)
    };
    let pairs = names.into_values().filter_map(|found| found.map(Option::flatten).both());
    let pairs = Vec::from_iter(pairs);
    let held = parallel::map(&pairs, |pair| holds(pair).then_some((*pair, PairedBy::Name)));
    held.into_iter().flatten().collect()
}

struct Candidate<'a> {
    index: usize,
    member: Member<'a>,
    stem: Stem,
    /// The name of its object. `None` if the other side has no such object, which may have been
    /// renamed.
    object: Option<&'a str>,
    bytes: OnceCell<Option<u64>>,
    /// The fingerprint and the sketch.
    code: OnceCell<Option<(u64, Sketch)>>,
}

impl<'a> Candidate<'a> {
    fn new(index: usize, member: Member<'a>, other_objects: &FxHashSet<&str>) -> Self {
        Self {
            index,
            member,
            stem: Stem::of(member.name()),
            object: Some(&*member.object().name).filter(|name| other_objects.contains(name)),
            bytes: OnceCell::new(),
            code: OnceCell::new(),
        }
    }

    fn family(&self) -> (&str, Option<&str>, ObjectKind) {
        (&self.stem.text, self.object, self.member.object().kind)
    }

    fn is_named(&self) -> bool {
        !self.stem.text.is_empty()
    }

    fn bytes(&self) -> Option<u64> {
        *self.bytes.get_or_init(|| self.member.hash_of_bytes(self.member.function()).flatten())
    }

    fn decode(&self) {
        self.code.get_or_init(|| {
            let decoded = self.member.decode(self.member.function())?;
            let sketch = Sketch::new(&decoded.tokens, &decoded.heat(self.member.view));
            Some((decoded.fingerprint(), sketch))
        });
    }

    fn code(&self) -> Option<&(u64, Sketch)> {
        self.code.get()?.as_ref()
    }

    /// If the function may have another name in the other run, the kind of code in which to look
    /// for it.
    fn may_be_renamed(&self) -> Option<ObjectKind> {
        let member = self.member;
        let is_missed =
            member.view.event.is_none() || member.weight().samples >= SAMPLES_OF_RENAMED;
        let may_be = !self.is_named() || is_missed && member.size() >= BYTES_OF_RENAMED;
        (may_be && member.name() != Symbol::UNKNOWN).then(|| member.object().kind)
    }

    /// The likeness of the code, plus a little for each other thing that the two have in common.
    fn score(&self, other: &Self) -> f32 {
        let ratio = |a: u64, b: u64| a.min(b) as f32 / a.max(b).max(1) as f32;
        let of = |points: f32, holds: bool| if holds { points } else { 0.0 };
        let (ours, theirs) = (self.member, other.member);
        let code = match self.code().zip(other.code()) {
            Some(((_, ours), (_, theirs))) => ours.likeness(theirs),
            None => ALIKE_OF_ONE_STEM + of(0.15, ours.size() == theirs.size()),
        };
        let has_same_stem = self.is_named() && self.stem.text == other.stem.text;
        code + of(0.3, has_same_stem && self.family() != other.family())
            + of(0.08, has_same_stem && self.stem.ordinals == other.stem.ordinals)
            + of(0.02, ours.name() == theirs.name())
            + 0.03 * ratio(ours.weight().period, theirs.weight().period)
    }
}

/// The candidates that have no partner yet, the heaviest first.
struct Unpaired<'a, 'm> {
    left: Sides<Vec<&'a Candidate<'m>>>,
    pairs: &'a mut Vec<Pair>,
}

impl<'a, 'm> Unpaired<'a, 'm> {
    /// Groups the candidates by `key`, and lets `choose` pair them by their indices in each group.
    fn step<K: Hash + Eq>(
        &mut self,
        key: impl Fn(&'a Candidate<'m>) -> Option<K>,
        choose: impl Fn(Sides<&[&Candidate]>) -> Vec<Sides<usize>>,
    ) {
        if self.left.iter().any(Vec::is_empty) {
            return;
        }
        let mut groups = FxHashMap::<K, Sides<Vec<&Candidate>>>::default();
        for side in Side::BOTH {
            for (key, candidate) in self.left[side].iter().filter_map(|&it| Some((key(it)?, it))) {
                groups.entry(key).or_default()[side].push(candidate);
            }
        }
        let mut taken = Sides::<FxHashSet<usize>>::default();
        for group in groups.values() {
            for chosen in choose(group.as_ref().map(Vec::as_slice)) {
                let Sides { before, after } = Sides::new(|side| group[side][chosen[side]]);
                let by = match before.is_named() && before.stem.text == after.stem.text {
                    true if before.member.name() == after.member.name() => PairedBy::Name,
                    true => PairedBy::Stem,
                    false => PairedBy::Code,
                };
                self.pairs.push((Sides { before: before.index, after: after.index }, by));
                taken.before.insert(before.index);
                taken.after.insert(after.index);
            }
        }
        Side::BOTH
            .into_iter()
            .for_each(|side| self.left[side].retain(|it| !taken[side].contains(&it.index)));
    }

    /// Pairs the functions whose stem has only one candidate left on each side.
    fn last_of_each_stem(&mut self) {
        let only = |group: Sides<&[&Candidate]>| {
            Vec::from_iter(group.iter().all(|side| side.len() == 1).then(Sides::default))
        };
        self.step(|it| it.is_named().then(|| it.family()), only);
    }

    /// Pairs the candidates with the same key, in order of weight.
    fn by_key<K: Hash + Eq>(&mut self, key: impl Fn(&'a Candidate<'m>) -> Option<K>) {
        self.step(key, |group| {
            (0..group.before.len().min(group.after.len())).map(|n| Sides::new(|_| n)).collect()
        });
    }

    /// Pairs the candidates with the same key, the most similar first.
    fn by_likeness<K: Hash + Eq>(
        &mut self,
        min_score: f32,
        key: impl Fn(&'a Candidate<'m>) -> Option<K>,
    ) {
        let decoded = |it: &'a Candidate<'m>| it.code.get().and_then(|_| key(it));
        self.step(decoded, |group| {
            let score = |it: Sides<usize>| group.before[it.before].score(group.after[it.after]);
            best_pairs(group.map(<[_]>::len), min_score, score)
        });
    }
}

//! Measures how similar two functions are, by what their instructions do and mostly regardless of
//! their order.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::Sides;
use super::shape::{Token, hash};

/// Only this many of a function's features are kept, the heaviest, so that a comparison has a fixed
/// cost.
const MAX_FEATURES: usize = 256;

/// At most this many functions of each side are compared with all those of the other.
const MAX_COMPARED: usize = 300;

/// A function's features, sorted, with weights that add up to 1.
#[derive(Debug, Default)]
pub struct Sketch(Vec<(u64, f32)>);

/// Three features of each instruction: its opcode, its opcode with its constants, and its opcode
/// with the previous opcode.
fn features(tokens: &[Token]) -> impl Iterator<Item = (usize, [u64; 3])> {
    let code = tokens.iter().enumerate().filter(|(_, token)| !token.is_filler);
    code.scan(0, |previous, (index, token)| {
        let pair = hash((std::mem::replace(previous, token.opcode), token.opcode));
        Some((index, [token.opcode, token.meaning, pair]))
    })
}

impl Sketch {
    /// `heat` is each instruction's share of the samples. Half of the weight goes by heat, and half
    /// evenly to all the code. Code alone would mislead, because a runtime wraps every function in
    /// the same checks and stubs.
    pub fn new(tokens: &[Token], heat: &[f32]) -> Self {
        let mut weights = FxHashMap::<u64, f32>::default();
        for (index, features) in features(tokens) {
            for feature in features {
                *weights.entry(feature).or_default() += heat[index] + 1.0 / tokens.len() as f32;
            }
        }
        let mut features = Vec::from_iter(weights);
        features.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        features.truncate(MAX_FEATURES);
        features.sort_unstable_by_key(|&(feature, _)| feature);
        let sum: f32 = features.iter().map(|(_, weight)| weight).sum();
        Self(features.into_iter().map(|(feature, weight)| (feature, weight / sum)).collect())
    }

    /// The weight that the two have in common: from 0 to 1.
    pub fn likeness(&self, other: &Self) -> f32 {
        let mut ours = self.0.as_slice();
        let mut theirs = other.0.as_slice();
        let mut common = 0.0;
        while let ([a, our_rest @ ..], [b, their_rest @ ..]) = (ours, theirs) {
            match a.0.cmp(&b.0) {
                Ordering::Less => ours = our_rest,
                Ordering::Greater => theirs = their_rest,
                Ordering::Equal => {
                    ours = our_rest;
                    theirs = their_rest;
                    common += a.1.min(b.1);
                }
            }
        }
        common
    }
}

/// Greedily pairs the indices below `len`, the highest score first, down to `min_score`.
pub fn best_pairs(
    len: Sides<usize>,
    min_score: f32,
    score: impl Fn(Sides<usize>) -> f32,
) -> Vec<Sides<usize>> {
    let len = len.map(|len| len.min(MAX_COMPARED));
    let all =
        (0..len.before).flat_map(|before| (0..len.after).map(move |after| Sides { before, after }));
    let mut scored =
        Vec::from_iter(all.map(|it| (score(it), it)).filter(|&(score, _)| score >= min_score));
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut is_free = len.map(|len| vec![true; len]);
    let take = |pair: &Sides<usize>| {
        let are_free = is_free.before[pair.before] && is_free.after[pair.after];
        if are_free {
            is_free.before[pair.before] = false;
            is_free.after[pair.after] = false;
        }
        are_free
    };
    scored.into_iter().map(|(_, pair)| pair).filter(take).collect()
}

/// A function's instructions, and each one's share of its samples.
pub type Heated<'a> = (&'a [Token], &'a [f32]);

/// How much of the code that ran in `part` also ran in `whole`, from 0 to 1.
pub fn containment(part: Heated, whole: Heated) -> f32 {
    let ran = features(whole.0).filter(|&(index, _)| whole.1[index] > 0.0);
    let ran: rustc_hash::FxHashSet<_> = ran.flat_map(|(_, features)| features).collect();
    let found = |features: [u64; 3]| features.iter().filter(|it| ran.contains(it)).count() as f32;
    features(part.0).map(|(index, features)| part.1[index] * found(features) / 3.0).sum()
}

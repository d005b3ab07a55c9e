//! Compares the functions that share a symbol: a JIT's compilations of one name, or the instances
//! of a generic function. Each one that matters on one side is looked for on the other.

use super::likeness::{Sketch, best_pairs};
use super::{Member, Sameness, Side, Sides};
use crate::model::{FunctionId, ObjectKind};
use crate::store::SharedSort;

/// Only this many of a symbol's functions are compared, the hottest first.
const MAX_COMPARED: usize = 12;
/// A function matters if it has at least `1 / SHARE_DIVISOR` of the hottest one's samples, and at
/// least `MIN_SAMPLES`.
const SHARE_DIVISOR: u64 = 5;
const MIN_SAMPLES: u64 = 10;
/// Padding and the lengths of jumps change a function's size by less than an eighth plus this many
/// bytes.
const PADDING: u32 = 64;

/// The symbol's functions, the hottest first, each with whether it matters. Without a recording
/// they all matter.
pub(super) fn functions(member: Member) -> Vec<(FunctionId, bool)> {
    let self_time = member.view.self_time();
    let all = member.view.functions_of(member.id);
    if member.view.event.is_none() {
        return all.iter().map(|&id| (id, true)).collect();
    }
    let first = member.function();
    let hottest = self_time.hottest_first(all.to_vec());
    let min_samples = MIN_SAMPLES.max(self_time.functions[first].samples / SHARE_DIVISOR);
    let others = hottest.into_iter().filter(|&id| id != first).take(MAX_COMPARED - 1);
    [(first, true)]
        .into_iter()
        .chain(others.map(|id| (id, self_time.functions[id].samples >= min_samples)))
        .collect()
}

/// The code is the same if each function that matters has an equal one on the other side. Returns
/// `None` unless both sides have code. Most functions are decided by their bytes or size, without
/// decoding.
pub(super) fn compare_code(members: Sides<Member>) -> Option<Sameness> {
    let functions = members.map(functions);
    let are_matched = |keys: Sides<Vec<Option<u64>>>| {
        let sorted = keys.clone().map(|mut keys| (keys.sort_unstable(), keys).1);
        Side::BOTH.into_iter().all(|side| {
            let mut mattering = keys[side].iter().zip(&functions[side]).filter(|(_, it)| it.1);
            mattering
                .all(|(key, _)| key.is_some() && sorted[side.other()].binary_search(key).is_ok())
        })
    };
    let bytes = Sides::new(|side| {
        let mut hashes = functions[side].iter().map(|&(id, _)| members[side].hash_of_bytes(id));
        let first = hashes.next()??;
        Some(Vec::from_iter([first].into_iter().chain(hashes.map(Option::flatten))))
    });
    if are_matched(bytes.both()?) {
        return Some(Sameness::Same);
    }
    let size = members.map(Member::size);
    if functions.iter().all(|it| it.len() == 1)
        && size.before.abs_diff(size.after) > size.before / 8 + PADDING
    {
        return Some(Sameness::Changed);
    }
    let fingerprint = |side: Side, id| Some(members[side].decode(id)?.fingerprint());
    Some(Sameness::of(are_matched(Sides::new(|side| {
        functions[side].iter().map(|&(id, _)| fingerprint(side, id)).collect()
    }))))
}

/// Pairs each function that matters with the most similar one on the other side, the hottest first.
/// Without samples, the pairs that changed come first.
pub(super) fn pair(members: Sides<Option<Member>>) -> Vec<Sides<Option<FunctionId>>> {
    let functions = members.map(|member| member.map(functions).unwrap_or_default());
    let mut pairs = match members.both() {
        Some(members) if functions.iter().any(|it| it.len() > 1) => most_alike(members, &functions),
        Some(_) => vec![(Sides::default(), false)],
        None => Vec::new(),
    };
    pairs.shared_sort_by_key(|&(_, is_same)| is_same);
    let mut pairs = Vec::from_iter(pairs.into_iter().map(|(pair, _)| pair.map(Some)));
    for side in Side::BOTH {
        let mut is_free = vec![true; functions[side].len()];
        pairs.iter().filter_map(|pair| pair[side]).for_each(|at| is_free[at] = false);
        pairs.extend((0..is_free.len()).filter(|&at| is_free[at]).map(|at| Sides::only(side, at)));
    }
    let pairs =
        pairs.into_iter().map(|pair| Sides::new(|side| pair[side].map(|at| functions[side][at])));
    let mattering = pairs.filter(|pair| pair.iter().flatten().any(|&(_, matters)| matters));
    let mut pairs = Vec::from_iter(mattering.map(|pair| pair.map(|it| it.map(|(id, _)| id))));
    pairs.shared_sort_by_key(|pair| {
        let weight = |side: Side| Some(members[side]?.view.self_time().functions[pair[side]?]);
        std::cmp::Reverse(
            weight(Side::Before).unwrap_or_default().max(weight(Side::After).unwrap_or_default()),
        )
    });
    pairs
}

/// Pairs of indices into `functions`, each with whether the two have the same code.
fn most_alike(
    members: Sides<Member>,
    functions: &Sides<Vec<(FunctionId, bool)>>,
) -> Vec<(Sides<usize>, bool)> {
    let code = Sides::new(|side| {
        let sketch = |&(id, _): &(FunctionId, bool)| {
            let decoded = members[side].decode(id)?;
            let heat = decoded.heat(members[side].view);
            Some((decoded.fingerprint(), Sketch::new(&decoded.tokens, &heat)))
        };
        Vec::from_iter(functions[side].iter().map(sketch))
    });
    let of = |pair: Sides<usize>| Sides::new(|side| code[side][pair[side]].as_ref()).both();
    let is_same = |pair| of(pair).is_some_and(|it| it.before.0 == it.after.0);
    // A JIT's hottest compilation is usually its final one, so those two pair up even if they
    // differ a lot.
    let is_jit = members.after.object().kind == ObjectKind::Jit;
    let score = |pair: Sides<usize>| {
        let likeness = of(pair).map_or(0.0, |it| it.before.1.likeness(&it.after.1));
        let matter = functions.before[pair.before].1 && functions.after[pair.after].1;
        let are_hottest = is_jit && pair == Sides::default();
        let bonuses = [matter && is_same(pair), is_same(pair), matter, are_hottest];
        likeness + bonuses.map(f32::from).iter().sum::<f32>()
    };
    let pairs = best_pairs(code.as_ref().map(Vec::len), 0.0, score);
    pairs.into_iter().map(|pair| (pair, is_same(pair))).collect()
}

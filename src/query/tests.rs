//! Compares the queries with naive sums over the samples of random profiles.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::totals::Ancestors;
use super::*;
use crate::ingest::Recording;
use crate::model::*;
use crate::store::{Id, Rows, Trie};

/// The sizes of a random profile.
#[derive(Clone, Copy, Debug)]
struct Shape {
    symbols: u32,
    depth: usize,
    samples: usize,
}

/// Few symbols give much recursion, and more than 64 share the bits of a Bloom filter. The last
/// shape has enough samples to be shared between threads.
const SHAPES: [Shape; 5] = [
    Shape { symbols: 1, depth: 3, samples: 50 },
    Shape { symbols: 4, depth: 9, samples: 700 },
    Shape { symbols: 30, depth: 0, samples: 300 },
    Shape { symbols: 200, depth: 14, samples: 1100 },
    Shape { symbols: 70, depth: 6, samples: 9000 },
];

/// The first event has most of the samples. The second has so few that its tables are sparse.
fn random_profile(shape: Shape, random: &mut Rng) -> Profile {
    let symbol = |number| Symbol {
        name: format!("f{number}").into(),
        signature: None,
        linkage_name: None,
        needs_signature: false,
        object: ObjectId(number % 2),
    };
    let object =
        |name: &str| Object { name: name.into(), path: name.into(), kind: ObjectKind::Jit };
    let thread = |id| Thread { pid: Pid(1), tid: Tid(id), name: "app".into(), since: Time::MIN };
    // Each symbol has two compilations, and each of those has three sites.
    let function =
        |id| Function { symbol: SymbolId(id / 2), address: Address(0), size: 3, loaded: None };
    let site = |id| Site { function: FunctionId(id / 3), offset: Offset(id % 3) };
    let sites = 6 * shape.symbols;

    let mut trie = Trie::default();
    let mut stacks = vec![(Stacks::EMPTY, 0)];
    for _ in 0..shape.samples.min(1500) {
        let (parent, depth) = stacks[random.usize(stacks.len() / 2..stacks.len())];
        if depth < shape.depth {
            stacks.push((trie.child(parent, SiteId(random.u32(..sites))), depth + 1));
        }
    }
    let event = |count| {
        let mut rows = Rows::default();
        for time in 0..count as u64 {
            rows.push(Sample {
                time: Time(time),
                site: SiteId(random.u32(..sites)),
                stack: stacks[random.usize(..stacks.len())].0,
                thread: ThreadId(random.u32(..3)),
                cpu: Some(random.u32(..4)),
                period: random.u64(1..1000),
            });
        }
        let samples = Samples::new(rows.seal(), Default::default(), Default::default());
        Event { samples, ..Event::default() }
    };
    Profile {
        events: [shape.samples, 2].into_iter().map(event).collect(),
        objects: ["even", "odd"].into_iter().map(object).collect(),
        symbols: (0..shape.symbols).map(symbol).collect(),
        functions: (0..2 * shape.symbols).map(function).collect(),
        sites: (0..sites).map(site).collect(),
        stacks: trie.into(),
        threads: (0..3).map(thread).collect(),
        ..Profile::default()
    }
}

/// A view, and the samples that pass its filter.
struct Case {
    view: View,
    selected: Vec<Sample>,
    /// The samples that pass if the conditions on code are ignored, as they are for totals.
    of_any_code: Vec<Sample>,
}

/// Calls `check` for each event of each shape, through several filters.
fn for_each_case(check: impl Fn(&Case)) {
    type Passes<'a> = &'a dyn Fn(&Sample) -> bool;
    let mut has_sparse_case = false;
    for (shape, seed) in SHAPES.into_iter().zip(1..) {
        let profile = random_profile(shape, &mut Rng::with_seed(seed));
        let unfiltered = View::new(Recording::without_code(profile));
        let profile = unfiltered.profile();
        let times = Time(1)..=Time(shape.samples as u64 * 2 / 3);
        let filters: [(Vec<Condition>, Passes); 4] = [
            (vec![], &|_| true),
            (vec![Condition::Times(vec![times.clone()])], &|it| times.contains(&it.time)),
            (vec![Condition::Threads(vec![Tid(1)]), Condition::Cpus(vec![1..=3])], &|it| {
                it.thread == ThreadId(1) && it.cpu != Some(0)
            }),
            (vec![Condition::Objects(vec!["even".into()])], &|_| true),
        ];
        for (conditions, passes) in filters {
            let filter = Filter::from_iter(conditions);
            for (id, event) in profile.events.iter() {
                let of_any_code = Vec::from_iter(event.samples.iter().filter(passes));
                let mut selected = of_any_code.clone();
                selected.retain(|it| {
                    !filter.is_on_code() || profile.symbol_of(it.site).0.is_multiple_of(2)
                });
                println!("{shape:?}, {id:?}, {filter:?}");
                let view = unfiltered.with(Some(id), filter.clone(), false);
                has_sparse_case |= view.scope().has_few_samples_for(profile.stacks.len());
                check(&Case { view, selected, of_any_code });
            }
        }
    }
    assert!(has_sparse_case);
}

/// Adds each sample once to each of its keys.
fn naive_sum<K: Ord, I: IntoIterator<Item = K>>(
    samples: &[Sample],
    keys: impl Fn(&Sample) -> I,
) -> BTreeMap<K, Weight> {
    let mut sums = BTreeMap::<K, Weight>::new();
    for sample in samples {
        for key in BTreeSet::from_iter(keys(sample)) {
            *sums.entry(key).or_default() += Weight::one(sample.period);
        }
    }
    sums
}

fn to_map<I: Id + Ord>(table: &WeightTable<I>) -> BTreeMap<I, Weight> {
    table.sampled().collect()
}

/// The sampled site, and then its callers from the innermost outwards.
fn path(profile: &Profile, sample: &Sample) -> Vec<SiteId> {
    [sample.site].into_iter().chain(profile.stacks.callers(sample.stack)).collect()
}

#[test]
fn self_time_is_the_sum_of_the_samples() {
    for_each_case(|Case { view, selected, .. }| {
        let profile = view.profile();
        let functions = naive_sum(selected, |it| [profile.sites[it.site].function]);
        let symbols = naive_sum(selected, |it| [profile.symbol_of(it.site)]);
        assert_eq!(to_map(view.site_weights()), naive_sum(selected, |it| [it.site]));
        for sites in [None, Some(&SiteSelfTime::new(&view.scope()))] {
            let found = SelfTime::new(&view.scope(), sites);
            assert_eq!(to_map(&found.functions), functions);
            assert_eq!(to_map(&found.symbols), symbols);
            assert_eq!(found.selected, symbols.values().copied().sum());
        }
        let groups = view.groups(&[SortKey::Symbol], None).into_iter();
        assert_eq!(
            BTreeMap::from_iter(groups.map(|it| (it.key.symbol.unwrap(), it.weight))),
            symbols
        );
    });
}

#[test]
fn total_time_counts_a_sample_once_for_each_symbol_in_its_path() {
    for_each_case(|Case { view, of_any_code, .. }| {
        let profile = view.profile();
        let symbols = |it: &Sample| path(profile, it).into_iter().map(|it| profile.symbol_of(it));
        let expected = naive_sum(of_any_code, symbols);
        assert_eq!(to_map(view.totals()), expected);

        // The view chooses one of these two ways, and here each gets all cases.
        let scope = view.scope_of_calls();
        let self_time = SelfTime::new(&scope, None).symbols;
        assert_eq!(to_map(&Ancestors::new(profile).totals(&scope, &self_time)), expected);
        let groups = view.group_totals(&[SortKey::Symbol]).into_iter();
        assert_eq!(
            BTreeMap::from_iter(groups.map(|(key, it)| (key.symbol.unwrap(), it))),
            expected
        );

        for (&symbol, &total) in expected.iter().take(5) {
            let callees = CallTreeView::of_symbol(view.tree().clone(), Direction::Callees, symbol);
            assert_eq!(callees.item(CallTreeView::ROOT).total, total);
        }
    });
}

#[test]
fn a_call_counts_each_sample_under_it_once() {
    for_each_case(|Case { view, of_any_code, .. }| {
        let profile = view.profile();
        let sites = &profile.sites;
        let calls = naive_sum(of_any_code, |sample| {
            let path = Vec::from_iter(path(profile, sample).into_iter().map(|id| sites[id]));
            Vec::from_iter(path.windows(2).map(|it| (it[1].function, it[1].offset, it[0].function)))
        });
        for function in profile.functions.ids().take(4) {
            let found = Calls::of(&view.scope_of_calls(), function);
            let to_map = |calls: &[Call]| {
                let entry = |it: &Call| ((it.site.function, it.site.offset, it.callee), it.weight);
                BTreeMap::from_iter(calls.iter().map(entry))
            };
            let mut incoming = calls.clone();
            let mut outgoing = calls.clone();
            incoming.retain(|&(.., callee), _| callee == function);
            outgoing.retain(|&(caller, ..), _| caller == function);
            assert_eq!(to_map(&found.incoming), incoming);
            assert_eq!(to_map(&found.outgoing), outgoing);

            let expected = naive_sum(of_any_code, |sample| {
                let callers = profile.stacks.callers(sample.stack).map(|id| sites[id]);
                let own = callers.filter(|site| site.function == function).map(|site| site.offset);
                Some(BTreeSet::from_iter(own)).filter(|offsets| !offsets.is_empty())
            });
            let mut by_call_sites = BTreeMap::<_, Weight>::new();
            for (offsets, weight) in found.in_callees {
                *by_call_sites.entry(BTreeSet::from_iter(offsets)).or_default() += weight;
            }
            assert_eq!(by_call_sites, expected);
        }
    });
}

//! Tells apart the rows of one object that have one name.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::ingest::owners::{AddressMap, CodeRef};
use crate::ingest::samples::Origins;
use crate::model::{Profile, SymbolId};
use crate::store::{SharedSort, Table};

/// Marks the symbols that need their signature. Equal signatures get a suffix, as in `f [a.c]`.
pub fn distinguish(profile: &mut Profile, origins: &Origins, map: &AddressMap) {
    let mut codes = Table::<SymbolId, _>::filled(None, profile.symbols.len());
    profile
        .functions
        .iter()
        .for_each(|(id, function)| codes[function.symbol] = Some(origins.all[id].code));
    // Generated code has a row for each signature, so two of its rows can share a name only if they
    // have signatures.
    let may_have_namesake = |&(id, code): &(SymbolId, CodeRef)| {
        profile.symbols[id].signature.is_some() || !map.is_compilation(code)
    };
    let mut by_name = FxHashMap::<_, SmallVec<[_; 1]>>::default();
    by_name.reserve(codes.values().flatten().filter(|&&code| !map.is_compilation(code)).count());
    for (id, code) in
        codes.iter().filter_map(|(id, code)| Some((id, (*code)?))).filter(may_have_namesake)
    {
        by_name
            .entry((&profile.symbols[id].name, profile.symbols[id].object))
            .or_default()
            .push((id, code));
    }
    let groups = Vec::from_iter(by_name.into_values().filter(|all| all.len() > 1));
    let symbols = &mut profile.symbols;
    for mut namesakes in groups {
        namesakes.iter().for_each(|&(id, _)| symbols[id].needs_signature = true);
        namesakes.shared_sort_by(|a, b| symbols[a.0].signature.cmp(&symbols[b.0].signature));
        let same =
            |a: &(SymbolId, _), b: &(SymbolId, _)| symbols[a.0].signature == symbols[b.0].signature;
        for twins in Vec::from_iter(namesakes.chunk_by(same).filter(|twins| twins.len() > 1)) {
            for (&(id, _), mark) in twins.iter().zip(marks(twins, map)) {
                let symbol = &mut symbols[id];
                symbol.signature = Some(format!("{} [{mark}]", symbol.label()).into());
            }
        }
    }
}

/// A suffix for each of `twins`: the source file, the address or the build, whichever differs first.
fn marks(twins: &[(SymbolId, CodeRef)], map: &AddressMap) -> Vec<String> {
    let file = |code| map.full_name(code).file;
    let address = |code| match code {
        CodeRef::Kernel { function, .. } => Some(function.address.to_string()),
        CodeRef::Embedded { binary, symbol } => {
            Some(format!("{:#x}", map.embedded(binary, symbol).vaddr))
        }
        _ => Some(format!("{:#x}", map.extent(code)?.1.start.0)),
    };
    let build = |code| {
        let (CodeRef::Native { binary, .. } | CodeRef::Unnamed { binary, .. }) = code else {
            return None;
        };
        let id = map.binaries.all[binary].wanted.build_id.as_ref()?.to_string();
        Some(format!("{}, build {id:.8}", address(code)?))
    };
    let ways: [&dyn Fn(CodeRef) -> Option<String>; 3] = [&file, &address, &build];
    let all = ways
        .into_iter()
        .filter_map(|way| twins.iter().map(|&(_, code)| way(code)).collect::<Option<Vec<_>>>());
    let differ = |marks: &Vec<String>| FxHashSet::from_iter(marks).len() == marks.len();
    let numbers = || (1..=twins.len()).map(|number| format!("#{number}")).collect();
    { all }.find(differ).unwrap_or_else(numbers)
}

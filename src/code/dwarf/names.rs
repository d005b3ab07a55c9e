//! Gives each function that was inlined into one function a name that is unique among them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::dies::{DieRef, text};
use crate::code::Name;

/// What the legacy mangling of Rust calls every closure.
const CLOSURE: &str = "{{closure}}";

/// Longer generic arguments, such as those of an iterator chain, make a name harder to read than a
/// number does.
const MAX_GENERICS_LENGTH: usize = 40;

#[derive(Default)]
pub struct Callees {
    all: Vec<Callee>,
    by_entry: FxHashMap<(usize, usize), usize>,
    by_identity: FxHashMap<Callee, usize>,
}

/// What a DIE, and the DIEs that it refers to, say about a function.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Callee {
    linkage: Option<String>,
    /// The name as in the source, with any template arguments: `fold<u64>`, `{closure#1}`.
    name: Option<String>,
    line: Option<u64>,
    column: Option<u64>,
}

impl Callees {
    /// Returns the index of the function at `position`. Each compile unit has its own DIE for a
    /// function, and all of them get the same index.
    pub fn add(&mut self, position: DieRef) -> usize {
        *self.by_entry.entry(position.key()).or_insert_with(|| {
            let callee = Callee::at(position);
            let next = self.all.len();
            let can_be_identified = callee.linkage.is_some() || callee.line.is_some();
            let index = if can_be_identified {
                *self.by_identity.entry(callee.identity()).or_insert(next)
            } else {
                next
            };
            if index == next {
                self.all.push(callee);
            }
            index
        })
    }

    /// Each function gets its plain name. Where names clash, we add the parameters, then the line,
    /// and at last a number.
    pub fn into_names(self) -> Vec<Option<Arc<str>>> {
        let (mut names, longer): (Vec<_>, Vec<_>) = self.all.iter().map(Callee::names).unzip();
        refine(&mut names, |index, _, _| longer[index].clone());
        refine(&mut names, |index, name, _| {
            Some(format!("{name} (line {})", self.all[index].line?))
        });
        refine(&mut names, |_, name, ordinal| Some(format!("{name} #{ordinal}")));
        names.into_iter().map(|name| name.map(Arc::from)).collect()
    }
}

/// Renames each group of equal names with `longer`, unless the new names are all equal too.
/// `longer` takes the index, the name and the ordinal within the group.
fn refine(names: &mut [Option<String>], longer: impl Fn(usize, &str, usize) -> Option<String>) {
    let mut groups = FxHashMap::<String, Vec<usize>>::default();
    for (index, name) in names.iter().enumerate() {
        name.iter().for_each(|name| groups.entry(name.clone()).or_default().push(index));
    }
    for (name, group) in groups.into_iter().filter(|(_, group)| group.len() > 1) {
        let numbered = group.iter().zip(1..);
        let new: Vec<_> = numbered.map(|(&index, ordinal)| longer(index, &name, ordinal)).collect();
        if new.iter().any(|other| *other != new[0]) {
            let renamed = group.into_iter().zip(new).filter(|(_, new)| new.is_some());
            renamed.for_each(|(index, new)| names[index] = new);
        }
    }
}

impl Callee {
    fn at(position: DieRef) -> Self {
        // An inlined instance refers to its abstract origin, which refers to its declaration.
        const MAX_CHAIN: usize = 16;
        let mut callee = Self::default();
        let mut next = Some(position);
        for _ in 0..MAX_CHAIN {
            let Some(position) = next else { break };
            let Ok(entry) = position.unit.entry(position.offset) else { break };
            let text = |name| text(position.unit, entry.attr_value(name)?);
            let number = |name| entry.attr(name)?.udata_value();
            callee = Self {
                linkage: (callee.linkage.or_else(|| text(gimli::DW_AT_linkage_name)))
                    .or_else(|| text(gimli::DW_AT_MIPS_linkage_name)),
                name: callee.name.or_else(|| text(gimli::DW_AT_name)),
                line: callee.line.or(number(gimli::DW_AT_decl_line)),
                column: callee.column.or(number(gimli::DW_AT_decl_column)),
            };
            let references = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            next = references.into_iter().find_map(|name| position.follow(entry.attr_value(name)?));
        }
        callee
    }

    fn identity(&self) -> Self {
        match &self.linkage {
            Some(_) => Self { linkage: self.linkage.clone(), ..Self::default() },
            None => self.clone(),
        }
    }

    /// The plain name, and a longer one with the C++ parameters or the Rust generic arguments.
    fn names(&self) -> (Option<String>, Option<String>) {
        let Some(linkage) = &self.linkage else { return (self.name.clone(), None) };
        let Name { mut plain, signature, .. } = Name::of(linkage);
        let own = self.name.as_deref().unwrap_or_default();
        let (own, generics) = own.split_at(own.find('<').unwrap_or(own.len()));
        let is_hash =
            |text: &String| text.strip_prefix(&plain).is_some_and(|it| it.starts_with("::h"));
        let parameters = signature.filter(|signature| !is_hash(signature));
        if plain.ends_with(CLOSURE) && own.starts_with('{') {
            plain.replace_range(plain.len() - CLOSURE.len().., own);
        }
        let longer = parameters
            .or((generics.len() <= MAX_GENERICS_LENGTH).then(|| format!("{plain}{generics}")));
        (Some(plain), longer)
    }
}

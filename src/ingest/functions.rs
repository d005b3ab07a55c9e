//! Gives ids to functions, their symbols and their objects, in the order in which they are met.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::code::{Code, Hit, Origin, Viewpoint};
use super::facts::Home;
use super::memory::Memory;
use crate::model::{Function, FunctionId, Object, ObjectId, Profile, Symbol, SymbolId};
use crate::store::Table;

/// The way from a profile's functions to their code, and back.
#[derive(Default)]
pub struct Origins {
    pub all: Table<FunctionId, Origin>,
    ids: HashTable<FunctionId>,
}

impl Origins {
    pub fn function(&self, code: Code) -> Option<FunctionId> {
        self.ids.find(FxBuildHasher.hash_one(code), |&id| self.all[id].code == code).copied()
    }

    fn add(&mut self, origin: Origin) {
        let id = self.all.push(origin);
        let hash = |&id: &FunctionId| FxBuildHasher.hash_one(self.all[id].code);
        self.ids.insert_unique(hash(&id), id, hash);
    }
}

#[derive(Default)]
pub struct Functions {
    pub origins: Origins,
    pub table: Table<FunctionId, Function>,
    symbols: Table<SymbolId, Symbol>,
    symbol_ids: HashTable<SymbolId>,
    objects: Table<ObjectId, Object>,
    object_ids: FxHashMap<String, ObjectId>,
    homes: FxHashMap<Home, ObjectId>,
}

impl Functions {
    /// A function keeps the earliest viewpoint, and the address that it has from there.
    pub fn id(&mut self, hit: Hit, viewpoint: Viewpoint, memory: &Memory) -> FunctionId {
        let Hit { code, start, loaded } = hit;
        let Some(id) = self.origins.function(code) else {
            let object = self.object(code.home(), memory);
            let name = memory.name(code).into();
            let symbol = self.symbol(Symbol {
                name,
                signature: None,
                linkage_name: None,
                needs_signature: false,
                object,
            });
            self.origins.add(Origin { code, viewpoint });
            let size = memory.size(code);
            return self.table.push(Function { symbol, address: start, size, loaded });
        };
        if viewpoint.time < self.origins.all[id].viewpoint.time {
            self.origins.all[id].viewpoint = viewpoint;
            (self.table[id].address, self.table[id].loaded) = (start, loaded);
        }
        id
    }

    fn symbol(&mut self, symbol: Symbol) -> SymbolId {
        let hash = |symbol: &Symbol| FxBuildHasher.hash_one((&symbol.name, symbol.object));
        let symbols = &mut self.symbols;
        let entry = self.symbol_ids.entry(
            hash(&symbol),
            |&id| symbols[id] == symbol,
            |&id| hash(&symbols[id]),
        );
        *entry.or_insert_with(|| symbols.push(symbol)).get()
    }

    fn object(&mut self, home: Home, memory: &Memory) -> ObjectId {
        *self.homes.entry(home).or_insert_with(|| {
            let object = memory.object(home);
            *self.object_ids.entry(object.path.clone()).or_insert_with(|| self.objects.push(object))
        })
    }

    /// A profile that has nothing but these tables.
    pub fn finish(self) -> (Profile, Origins) {
        let Self { origins, table: functions, symbols, objects, .. } = self;
        (Profile { objects, symbols, functions, ..Profile::default() }, origins)
    }
}

//! Gives ids to functions, their symbols and their objects, in the order in which they are met. An
//! id lasts from one snapshot to the next.

use rustc_hash::FxHashMap;

use crate::ingest::lookup::Home;
use crate::ingest::owners::{AddressMap, CodeRef, Hit, Origin, Viewpoint};
use crate::model::{Function, FunctionId, Object, ObjectId, Profile, Symbol, SymbolId};
use crate::store::{IdSet, Table};

/// The way from a profile's functions to their code, and back.
#[derive(Clone, Default)]
pub struct Origins {
    pub all: Table<FunctionId, Origin>,
    ids: IdSet<FunctionId>,
}

impl Origins {
    pub fn function(&self, code: CodeRef) -> Option<FunctionId> {
        self.ids.find(code, |id| self.all[id].code == code)
    }

    /// `id` is the next, or one that is taken from another function.
    fn set(&mut self, id: FunctionId, origin: Origin) {
        self.all.get(id).inspect(|old| self.ids.remove(old.code, id));
        self.all.set(id, origin);
        self.ids.insert(origin.code, id);
    }
}

#[derive(Default)]
pub struct Functions {
    pub origins: Origins,
    pub table: Table<FunctionId, Function>,
    /// The number of the snapshot that is being made, and of the last that had each function.
    snapshot: u32,
    last_met: Table<FunctionId, u32>,
    /// Those whose ids may be given to others, unless they are met first.
    spare: Vec<FunctionId>,
    symbols: Symbols,
    objects: Table<ObjectId, Object>,
    object_ids: FxHashMap<String, ObjectId>,
    homes: FxHashMap<Home, ObjectId>,
}

impl Functions {
    /// Begins a snapshot. If ids are to be `reused`, the functions that the last one did not have
    /// give theirs to new ones.
    pub fn begin(&mut self, reused: bool) {
        let is_spare = |&id: &FunctionId| reused && self.last_met[id] != self.snapshot;
        self.spare = self.table.ids().filter(is_spare).collect();
        self.snapshot += 1;
    }

    /// A function keeps the earliest viewpoint, and the address that it has from there.
    pub fn id(&mut self, hit: Hit, viewpoint: Viewpoint, map: &AddressMap) -> FunctionId {
        let Hit { code, start: address, loaded } = hit;
        let Some(id) = self.origins.function(code) else { return self.add(hit, viewpoint, map) };
        if self.last_met[id] != self.snapshot
            || viewpoint.time < self.origins.all[id].viewpoint.time
        {
            (self.last_met[id], self.origins.all[id].viewpoint) = (self.snapshot, viewpoint);
            self.table[id] = Function { address, size: map.size(code), loaded, ..self.table[id] };
        }
        id
    }

    fn add(
        &mut self,
        Hit { code, start: address, loaded }: Hit,
        viewpoint: Viewpoint,
        map: &AddressMap,
    ) -> FunctionId {
        let object = self.object(code.home(), map);
        let symbol = self.symbols.add(map.symbol(code, object), map.is_compilation(code));
        let spare =
            std::iter::from_fn(|| self.spare.pop()).find(|&id| self.last_met[id] != self.snapshot);
        spare.inspect(|&id| self.symbols.release(self.table[id].symbol));
        let id = spare.unwrap_or(self.table.next_id());
        self.origins.set(id, Origin { code, viewpoint });
        self.last_met.set(id, self.snapshot);
        self.table.set(id, Function { symbol, address, size: map.size(code), loaded });
        id
    }

    fn object(&mut self, home: Home, map: &AddressMap) -> ObjectId {
        *self.homes.entry(home).or_insert_with(|| {
            let object = map.object(home);
            *self.object_ids.entry(object.path.clone()).or_insert_with(|| self.objects.push(object))
        })
    }

    /// A profile that has nothing but these tables.
    pub fn to_profile(&self) -> (Profile, Origins) {
        let (objects, symbols, functions) =
            (self.objects.clone(), self.symbols.table.clone(), self.table.clone());
        (Profile { objects, symbols, functions, ..Profile::default() }, self.origins.clone())
    }

    pub fn into_profile(self) -> (Profile, Origins) {
        let Self { origins, table: functions, symbols, objects, .. } = self;
        (Profile { objects, symbols: symbols.table, functions, ..Profile::default() }, origins)
    }
}

#[derive(Default)]
struct Symbols {
    table: Table<SymbolId, Symbol>,
    /// Those that all compilations of their name share.
    shared: IdSet<SymbolId>,
    /// How many functions each has.
    users: Table<SymbolId, u32>,
    spare: Vec<SymbolId>,
}

fn key(symbol: &Symbol) -> (&str, Option<&str>, ObjectId) {
    (&symbol.name, symbol.signature.as_deref(), symbol.object)
}

impl Symbols {
    /// The symbol of one more function.
    fn add(&mut self, symbol: Symbol, is_shared: bool) -> SymbolId {
        let is_same = |id: SymbolId| is_shared && key(&self.table[id]) == key(&symbol);
        if let Some(id) = self.shared.find(key(&symbol), is_same) {
            self.users[id] += 1;
            return id;
        }
        let id = self.spare.pop().unwrap_or(self.table.next_id());
        self.table.set(id, symbol);
        self.users.set(id, 1);
        if is_shared {
            self.shared.insert(key(&self.table[id]), id);
        }
        id
    }

    /// Says that one of its functions is gone.
    fn release(&mut self, id: SymbolId) {
        self.users[id] -= 1;
        if self.users[id] == 0 {
            self.shared.remove(key(&self.table[id]), id);
            self.spare.push(id);
        }
    }
}

//! Gives ids to functions, symbols and objects, in the order in which they are first seen. An id
//! stays the same from one snapshot to the next.

use rustc_hash::FxHashMap;

use crate::ingest::lookup::ObjectKey;
use crate::ingest::owners::{AddressMap, CodeRef, Hit, Origin, SpaceAtTime};
use crate::model::{Function, FunctionId, Object, ObjectId, Profile, Symbol, SymbolId};
use crate::store::{IdSet, Table};
use crate::work::parallel;

const NAMES_PER_CHUNK: usize = 128;

/// Maps a profile's functions to their code, and back.
#[derive(Clone, Default)]
pub struct Origins {
    pub all: Table<FunctionId, Origin>,
    ids: IdSet<FunctionId>,
}

impl Origins {
    pub fn function(&self, code: CodeRef) -> Option<FunctionId> {
        self.ids.find(code, |id| self.all[id].code == code)
    }

    /// `id` must be the next id or a recycled one.
    fn set(&mut self, id: FunctionId, origin: Origin) {
        if let Some(old) = self.all.get(id) {
            self.ids.remove(old.code, id);
        }
        self.all.set(id, origin);
        self.ids.insert(origin.code, id);
    }
}

#[derive(Default)]
pub struct Functions {
    pub origins: Origins,
    pub table: Table<FunctionId, Function>,
    /// The number of the snapshot that is being made.
    snapshot: u32,
    /// The number of the last snapshot that had each function.
    last_seen: Table<FunctionId, u32>,
    /// The ids that new functions may take, unless this snapshot sees their old functions first.
    free_ids: Vec<FunctionId>,
    /// The functions whose `symbol` is a placeholder until [`Self::name_all`].
    unnamed: Vec<(FunctionId, ObjectId)>,
    symbols: Symbols,
    objects: Table<ObjectId, Object>,
    object_ids: FxHashMap<String, ObjectId>,
    homes: FxHashMap<ObjectKey, ObjectId>,
}

impl Functions {
    pub fn begin_snapshot(&mut self) {
        self.snapshot += 1;
    }

    /// Lets new functions take the ids of those that the last snapshot did not have. This keeps the
    /// tables of a live window from growing.
    pub fn recycle_ids(&mut self) {
        self.free_ids =
            self.table.ids().filter(|&id| self.last_seen[id] != self.snapshot).collect();
    }

    /// Returns the id of the function. It keeps the earliest viewpoint, and the address that it had
    /// there.
    pub fn id(&mut self, hit: Hit, space_at_time: SpaceAtTime, map: &AddressMap) -> FunctionId {
        let Hit { code, start: address, loaded } = hit;
        let Some(id) = self.origins.function(code) else {
            return self.add(hit, space_at_time, map);
        };
        if self.last_seen[id] != self.snapshot
            || space_at_time.time < self.origins.all[id].space_at_time.time
        {
            self.last_seen[id] = self.snapshot;
            self.origins.all[id].space_at_time = space_at_time;
            self.table[id] = Function { address, size: map.size(code), loaded, ..self.table[id] };
        }
        id
    }

    fn add(
        &mut self,
        Hit { code, start: address, loaded }: Hit,
        space_at_time: SpaceAtTime,
        map: &AddressMap,
    ) -> FunctionId {
        let object = self.object(code.home(), map);
        let recycled = std::iter::from_fn(|| self.free_ids.pop())
            .find(|&id| self.last_seen[id] != self.snapshot);
        if let Some(id) = recycled {
            self.symbols.release(self.table[id].symbol);
        }
        let id = recycled.unwrap_or(self.table.next_id());
        self.origins.set(id, Origin { code, space_at_time });
        self.last_seen.set(id, self.snapshot);
        self.table.set(
            id,
            Function { symbol: SymbolId::default(), address, size: map.size(code), loaded },
        );
        self.unnamed.push((id, object));
        id
    }

    /// Gives the new functions their symbols. Demangling is slow, so all cores share it, and the
    /// unwinder, which needs no names, never pays for it.
    pub fn name_all(&mut self, map: &AddressMap) {
        let Self { origins, table, symbols, unnamed, .. } = self;
        let name = |chunk: &[(FunctionId, ObjectId)]| {
            let name = |&(id, object)| (id, map.symbol(origins.all[id].code, object));
            Vec::from_iter(chunk.iter().map(name))
        };
        parallel::in_order(unnamed.chunks(NAMES_PER_CHUNK), name, |named| {
            for (id, symbol) in named {
                table[id].symbol = symbols.add(symbol, map.is_compilation(origins.all[id].code));
            }
        });
        unnamed.clear();
    }

    fn object(&mut self, home: ObjectKey, map: &AddressMap) -> ObjectId {
        *self.homes.entry(home).or_insert_with(|| {
            let object = map.object(home);
            *self.object_ids.entry(object.path.clone()).or_insert_with(|| self.objects.push(object))
        })
    }

    /// Returns a profile that has only objects, symbols and functions.
    pub fn copy_profile(&mut self, map: &AddressMap) -> (Profile, Origins) {
        self.name_all(map);
        let objects = self.objects.clone();
        let symbols = self.symbols.table.clone();
        let functions = self.table.clone();
        (Profile { objects, symbols, functions, ..Profile::default() }, self.origins.clone())
    }

    pub fn into_profile(mut self, map: &AddressMap) -> (Profile, Origins) {
        self.name_all(map);
        let Self { origins, table: functions, symbols, objects, .. } = self;
        (Profile { objects, symbols: symbols.table, functions, ..Profile::default() }, origins)
    }
}

#[derive(Default)]
struct Symbols {
    table: Table<SymbolId, Symbol>,
    /// Indexes the symbols of JIT code, which all compilations of one name share.
    shared: IdSet<SymbolId>,
    /// The number of functions that have each symbol.
    function_counts: Table<SymbolId, u32>,
    free_ids: Vec<SymbolId>,
}

fn key(symbol: &Symbol) -> (&str, Option<&str>, ObjectId) {
    (&symbol.name, symbol.signature.as_deref(), symbol.object)
}

impl Symbols {
    /// Returns the id of the symbol of a new function. If it `is_shared`, an equal symbol is
    /// reused.
    fn add(&mut self, symbol: Symbol, is_shared: bool) -> SymbolId {
        let is_same = |id: SymbolId| is_shared && key(&self.table[id]) == key(&symbol);
        if let Some(id) = self.shared.find(key(&symbol), is_same) {
            self.function_counts[id] += 1;
            return id;
        }
        let id = self.free_ids.pop().unwrap_or(self.table.next_id());
        self.table.set(id, symbol);
        self.function_counts.set(id, 1);
        if is_shared {
            self.shared.insert(key(&self.table[id]), id);
        }
        id
    }

    /// Notes that a function of the symbol is gone, and frees the id with the last one.
    fn release(&mut self, id: SymbolId) {
        self.function_counts[id] -= 1;
        if self.function_counts[id] == 0 {
            self.shared.remove(key(&self.table[id]), id);
            self.free_ids.push(id);
        }
    }
}

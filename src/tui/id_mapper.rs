//! Maps the ids of one view to those of another, which may be of a newer snapshot or another load.

use crate::model::{FunctionId, Profile, SymbolId};
use crate::query::{CallTreeView, Frame, ItemId, View};
use crate::store::Id;

#[derive(Clone, Copy)]
pub struct IdMapper<'a> {
    pub from: &'a View,
    pub to: &'a View,
}

impl IdMapper<'_> {
    /// Whether the views are of different snapshots or loads, and do not only differ in their filters.
    pub fn is_other_recording(self) -> bool {
        !self.from.is_of_same_recording(self.to)
    }

    /// A symbol mostly keeps its id, but the id is reused once its function has left the live window.
    pub fn symbol(self, id: SymbolId) -> Option<SymbolId> {
        fn identity(profile: &Profile, id: SymbolId) -> impl PartialEq {
            let symbol = &profile.symbols[id];
            (&symbol.name, &symbol.signature, &profile.objects[symbol.object].name)
        }
        let wanted = identity(self.from.profile(), id);
        let to = self.to.profile();
        let kept = Some(id).filter(|id| id.index() < to.symbols.len());
        kept.into_iter().chain(to.symbols.ids()).find(|&id| identity(to, id) == wanted)
    }

    pub fn function(self, id: FunctionId) -> Option<FunctionId> {
        let old = &self.from.profile().functions[id];
        let functions = &self.to.profile().functions;
        let new = (id.index() < functions.len()).then(|| &functions[id])?;
        ((new.address, new.loaded) == (old.address, old.loaded)
            && Some(new.symbol) == self.symbol(old.symbol))
        .then_some(id)
    }

    /// The frames that lead to `item`, as far as the new view has their symbols.
    pub fn path(self, tree_view: &CallTreeView, item: ItemId) -> Vec<Frame> {
        let mut items: Vec<_> = tree_view.lineage(item).collect();
        items.pop();
        let carried = |item| {
            let frame = tree_view.frame(item)?;
            Some(Frame { symbol: self.symbol(frame.symbol)?, ..frame.clone() })
        };
        items.into_iter().rev().map_while(carried).collect()
    }
}

/// The item at the end of `path`, or as far along it as the outline goes.
pub fn follow(tree_view: &mut CallTreeView, path: &[Frame]) -> ItemId {
    let mut item = CallTreeView::ROOT;
    for frame in path {
        let Some(child) = tree_view.open(item).find(|&id| tree_view.frame(id) == Some(frame))
        else {
            break;
        };
        item = child;
    }
    item
}

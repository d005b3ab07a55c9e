//! The ways out of a frame, worked out once for each site.

use rustc_hash::FxHashMap;

use crate::ingest::chains::reading::{FunctionBytes, Spot};
use crate::ingest::chains::tables::{Tables, own_rules};
use crate::ingest::owners::CodeRef;
use crate::ingest::samples::Sites;
use crate::isa::frames::{Abi, FrameState, FrameStates, FrameUse, KernelWalk, Rules};
use crate::model::SiteId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Tables,
    /// What the function's code does to the stack.
    Code,
    FramePointer,
    /// The frame pointer, although the function keeps none: it leads past the caller.
    CallersFramePointer,
}

#[derive(Default)]
pub struct Exits {
    /// In the order in which they are tried.
    pub ways: Vec<(Rules, Basis)>,
    /// Whether a stack is whole if it ends here.
    pub is_outermost: bool,
    /// In a frame that was interrupted, the instruction that comes next.
    pub frame_use: Option<FrameUse>,
}

#[derive(Default)]
pub struct KnownExits {
    /// By site, whether it is a call, and the size of a word.
    all: FxHashMap<(SiteId, bool, u8), Exits>,
    sources: Sources,
}

#[derive(Default)]
struct Sources {
    tables: Tables,
    bytes: FxHashMap<CodeRef, Option<FunctionBytes>>,
    states: FxHashMap<CodeRef, FrameStates>,
}

impl KnownExits {
    #[inline]
    pub fn at(&mut self, site: SiteId, is_call: bool, abi: &Abi, sites: &Sites) -> &Exits {
        let exits = self.all.entry((site, is_call, abi.word));
        exits.or_insert_with(|| self.sources.exits(&Spot::of(site, sites), is_call, abi))
    }
}

impl Sources {
    #[inline(never)]
    fn exits(&mut self, spot: &Spot, is_call: bool, abi: &Abi) -> Exits {
        let frame_use = if is_call {
            None
        } else {
            self.bytes(spot).and_then(|bytes| bytes.frame_use(spot.offset))
        };
        let mut exits = Exits { frame_use, ..Exits::default() };
        let told = spot.signal_rules(is_call, abi).or_else(|| self.tables.rules(spot, abi));
        let entry = FrameState::entry(abi);
        // Older compilers do not describe epilogues.
        if frame_use.is_some_and(|next| next.only_returns()) {
            exits.add(entry.rules(abi), Basis::Code);
        }
        // A compiler's tables have the last word. A JIT's are often a sketch.
        let is_settled = told.is_some() && spot.file.is_some();
        exits.add(told, Basis::Tables);
        if is_settled {
            return exits;
        }
        let states = self.states(spot);
        exits.is_outermost = spot.is_outermost(states);
        if exits.is_outermost {
            return exits;
        }
        let is_stub = || !is_call && spot.map.name(spot.code).ends_with("@plt");
        let state = states.at(spot.offset).or_else(|| is_stub().then_some(entry));
        let (by_code, own) = (state.and_then(|state| state.rules(abi)), own_rules(spot, abi));
        match own {
            Some(rules) if is_call || rules.is_signal || by_code.is_none() => {
                exits.add(Some(rules), Basis::Tables);
            }
            _ => exits.add(by_code, Basis::Code),
        }
        let has_pointer = abi.kernel_walk == KernelWalk::FramePointers;
        let basis = match state {
            Some(state) if has_pointer && !state.has_record() => Basis::CallersFramePointer,
            _ => Basis::FramePointer,
        };
        exits.add(abi.usual_rules.map(|rules| rules(abi)), basis);
        exits
    }

    fn bytes(&mut self, spot: &Spot) -> Option<&FunctionBytes> {
        self.bytes.entry(spot.code).or_insert_with(|| spot.bytes()).as_ref()
    }

    fn states(&mut self, spot: &Spot) -> &FrameStates {
        let states = || spot.bytes().map(|bytes| bytes.states()).unwrap_or_default();
        self.states.entry(spot.code).or_insert_with(states)
    }
}

impl Exits {
    fn add(&mut self, rules: Option<Rules>, basis: Basis) {
        self.ways.extend(rules.map(|rules| (rules, basis)));
    }
}

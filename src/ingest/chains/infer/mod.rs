//! Names the caller that the kernel's walk has skipped.
//!
//! If `outer` calls `middle` and that calls the frameless `leaf`, the chain has `leaf` and then a
//! return address in `outer`. The instruction before that address is `call middle`. So `middle` is
//! the skipped caller if its code calls `leaf`, and no function that it jumps to could have done so.

mod routes;
mod targets;
mod transfers;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::site_code::SiteCode;
use crate::ingest::owners::{AddressMap, BinaryId, CodeRef, Gap, Hit, SpaceAtTime, SpaceId};
use crate::ingest::samples::Sites;
use crate::isa::frames::Target;
use crate::model::{Address, Offset, Site, SiteId};
use crate::store::{Table, ids};
use routes::{Frame, Route, Routes};
use targets::{Functions, Search, Targets, binary_of};
use transfers::{Transfer, TransferKind};

/// How many functions are read to learn where one call can lead.
const MAX_FUNCTIONS_PER_CALL: usize = 96;
/// How many frames in a row can be named.
const MAX_SKIPPED_FRAMES: usize = 3;

ids!(CalleeId);

#[derive(Default)]
pub struct Inference {
    graph: Option<CallGraph>,
    /// What the call at each site enters. It is `None` if no caller can be named there.
    calls: FxHashMap<SiteId, Option<CalleeId>>,
}

impl Inference {
    /// Whether [`Self::skipped_callers`] can have an answer for the call at `call`.
    pub fn can_name_callers(&mut self, call: SiteId, sites: &Sites) -> bool {
        self.callee(call, sites).is_some()
    }

    /// Whether the call at `call` may go to `function`, directly or by way of tail calls.
    pub fn may_enter(&mut self, call: SiteId, function: CodeRef, sites: &Sites) -> bool {
        let callee = self.callee(call, sites);
        callee.is_none_or(|(id, graph)| graph.callees[id].entered.contains(&function))
    }

    /// The sites of the frames between the call at `call` and `function`, the outermost first.
    pub fn skipped_callers(
        &mut self,
        call: SiteId,
        function: CodeRef,
        sites: &mut Sites,
    ) -> Option<SmallVec<[SiteId; 2]>> {
        let (callee, graph) = self.callee(call, sites)?;
        let space_at_time = graph.callees[callee].space_at_time;
        let route = Explorer { graph, space_at_time, map: sites.memory }.route(callee, function)?;
        let space_at_time = sites.functions.origins.all[sites.table[call].function].space_at_time;
        let site = |frame: Frame| {
            let function = sites.functions.id(frame.function, space_at_time, sites.memory);
            sites.table.id(Site { function, offset: frame.call.unwrap_or(Site::UNKNOWN_CALL) })
        };
        Some(route.into_iter().map(site).collect())
    }

    fn callee(&mut self, call: SiteId, sites: &Sites) -> Option<(CalleeId, &mut CallGraph)> {
        let callee = self.calls.entry(call).or_insert_with(|| {
            let function = sites.table[call].function;
            let origin = sites.functions.origins.all[function];
            let caller = Hit::new(origin.code, sites.functions.table[function].address);
            let code = SiteCode::of(call, sites);
            let target = code.call_target(caller.start)?;
            let graph = self.graph.get_or_insert_with(|| CallGraph::new(sites));
            Explorer { graph, space_at_time: origin.space_at_time, map: sites.memory }
                .callee(caller, target)
        });
        callee.zip(self.graph.as_mut())
    }
}

/// The code that one call enters, and the routes from there as far as they have been followed.
struct Callee {
    space_at_time: SpaceAtTime,
    /// The functions that the call itself may enter, directly or by way of tail calls.
    entered: Vec<CodeRef>,
    routes: Routes,
    /// The calls in that code which have not been followed yet.
    unfollowed: std::vec::IntoIter<InnerCall>,
}

/// A call that a [`Callee`] makes.
struct InnerCall {
    from: Hit,
    transfer: Transfer,
    frame: Frame,
    is_framed: bool,
}

/// What has been read of the program's code so far.
struct CallGraph {
    /// It is `None` for a function whose code is missing.
    transfers: FxHashMap<CodeRef, Option<Arc<[Transfer]>>>,
    targets: Targets,
    callees: Table<CalleeId, Callee>,
    callee_ids: FxHashMap<CalleeKey, Option<CalleeId>>,
    /// Where a call can lead. Thousands of functions call `free`, and its code is followed once.
    reaches: FxHashMap<CallTarget, Arc<Reach>>,
}

/// The target of a call, in the file or the generated function that makes it, and in one process.
type CallTarget = (Option<Target>, Result<BinaryId, CodeRef>, SpaceId);

/// Where one call can lead before another frame record is made. The routes leave out the frame that
/// makes the call.
#[derive(Default)]
struct Reach {
    functions: Vec<(CodeRef, Route)>,
    /// The routes whose ends are not known.
    open_ended: Vec<Route>,
}

impl Reach {
    /// [`Routes`] looks only at the functions of such a route, so one for each series is enough.
    fn add_open_ended(&mut self, route: &Route) {
        let is_same = |other: &Route| routes::functions(other).eq(routes::functions(route));
        if !self.open_ended.iter().any(is_same) {
            self.open_ended.push(route.clone());
        }
    }

    /// `frame` is the frame that makes the call. If it has no frame record (`is_framed` is false), the
    /// kernel's chain would look different, so either the call was not made or its code is misread.
    fn add_to(&self, routes: &mut Routes, frame: Frame, is_framed: bool) {
        let whole = |route: &Route| -> SmallVec<[Frame; MAX_SKIPPED_FRAMES + 1]> {
            [frame].into_iter().chain(route.iter().copied()).collect()
        };
        for (function, route) in &self.functions {
            if is_framed {
                routes.add(*function, &whole(route));
            } else {
                routes.rule_out(*function);
            }
        }
        self.open_ended.iter().for_each(|route| routes.add_open_ended(&whole(route)));
    }
}

/// The functions that one call may reach, in one address space.
type CalleeKey = (SmallVec<[CodeRef; 1]>, SpaceId);

impl CallGraph {
    fn new(sites: &Sites) -> Self {
        let functions = sites.table.rows.values().map(|site| site.function);
        let codes = functions.map(|function| sites.functions.origins.all[function].code);
        let files = codes.filter_map(|code| match code {
            CodeRef::Unknown(Gap::Binary(binary)) => Some(binary),
            code => binary_of(code),
        });
        Self {
            transfers: Default::default(),
            targets: Targets::new(files.collect()),
            callees: Default::default(),
            callee_ids: Default::default(),
            reaches: Default::default(),
        }
    }
}

/// Follows calls and jumps through the code of one process.
struct Explorer<'a> {
    graph: &'a mut CallGraph,
    space_at_time: SpaceAtTime,
    map: &'a AddressMap,
}

/// Code that may run in the frame that a call has made.
#[derive(Clone, Copy)]
struct Part {
    code: Hit,
    /// The function that has made the frame. It differs from `code` in a part such as `f.cold`.
    owner: Hit,
}

impl Explorer<'_> {
    /// What the call of `target` that `caller` makes enters.
    fn callee(&mut self, caller: Hit, target: Target) -> Option<CalleeId> {
        let functions = self.resolve(caller, target, Search::AllFiles)?;
        // A call goes to the start of a function. Bytes that only look like a call hardly ever do.
        if matches!(target, Target::Code(address) if address != functions[0].start) {
            return None;
        }
        let key = (functions.iter().map(|it| it.code).collect(), self.space_at_time.space);
        if let Some(&known) = self.graph.callee_ids.get(&key) {
            return known;
        }
        let id = self.read_callee(&functions).map(|callee| self.graph.callees.push(callee));
        self.graph.callee_ids.insert(key, id);
        id
    }

    fn read_callee(&mut self, functions: &[Hit]) -> Option<Callee> {
        let parts = self.parts(functions)?;
        let mut calls = Vec::new();
        for &Part { code, owner } in &parts {
            let mut uses = FxHashMap::<_, u32>::default();
            for &transfer in self.transfers(code)?.iter() {
                let is_framed = match transfer.kind {
                    TransferKind::FramedCall => true,
                    TransferKind::FramelessCall => code != owner,
                    TransferKind::TailCall | TransferKind::Continuation => continue,
                };
                let frame =
                    Frame { function: owner, call: (code == owner).then_some(transfer.last_byte) };
                // A second call of one target leaves the call site in doubt, and a third adds nothing.
                let count = uses.entry((transfer.target, is_framed)).or_default();
                *count += 1;
                if *count <= 2 {
                    calls.push(InnerCall { from: code, transfer, frame, is_framed });
                }
            }
        }
        // Every route starts at a frame that the kernel's walk sees.
        calls.iter().any(|call| call.is_framed).then(|| Callee {
            space_at_time: self.space_at_time,
            entered: parts.iter().map(|part| part.code.code).collect(),
            routes: Routes::default(),
            unfollowed: calls.into_iter(),
        })
    }

    /// The frames between `callee`'s caller and `function`. To name them takes all of the callee's
    /// calls. But in code without frame pointers, the first few usually show that there is no answer.
    fn route(&mut self, callee: CalleeId, function: CodeRef) -> Option<Route> {
        while !self.graph.callees[callee].routes.rules_out(function)
            && let Some(call) = self.graph.callees[callee].unfollowed.next()
        {
            let reach = self.reach(call.from, &call.transfer);
            reach.add_to(&mut self.graph.callees[callee].routes, call.frame, call.is_framed);
        }
        self.graph.callees[callee].routes.to(function)
    }

    /// `callees` and all the code that they jump to. It is `None` if a tail call cannot be followed,
    /// since any function might then be the one that has made the frame.
    fn parts(&mut self, callees: &[Hit]) -> Option<Vec<Part>> {
        let mut parts = Vec::from_iter(callees.iter().map(|&code| Part { code, owner: code }));
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            next += 1;
            if next > MAX_FUNCTIONS_PER_CALL {
                return None;
            }
            for jump in self.transfers(part.code)?.iter() {
                // A cold part shows no frame of its own, so all its jumps look like tail calls.
                let keeps_frame = match jump.kind {
                    TransferKind::Continuation => true,
                    TransferKind::TailCall => part.code != part.owner,
                    TransferKind::FramedCall | TransferKind::FramelessCall => continue,
                };
                let targets = self.follow(part.code, jump, Search::AllFiles);
                for code in if keeps_frame { targets.unwrap_or_default() } else { targets? } {
                    if parts.iter().all(|part| part.code.code != code.code) {
                        let is_continuation = keeps_frame && !self.makes_framed_calls(code);
                        parts.push(Part {
                            code,
                            owner: if is_continuation { part.owner } else { code },
                        });
                    }
                }
            }
        }
        Some(parts)
    }

    fn reach(&mut self, from: Hit, call: &Transfer) -> Arc<Reach> {
        let target = call.target.map(|target| target.moved_by(from.start.0));
        let key = (target, binary_of(from.code).ok_or(from.code), self.space_at_time.space);
        if !self.graph.reaches.contains_key(&key) {
            let reach = self.explore(from, call);
            self.graph.reaches.insert(key, reach.into());
        }
        self.graph.reaches[&key].clone()
    }

    fn explore(&mut self, from: Hit, call: &Transfer) -> Reach {
        let mut reach = Reach::default();
        let mut open = vec![(from, *call, Route::new(), false)];
        while let Some((from, transfer, route, is_in_ifunc)) = open.pop() {
            // Some variants of `memcpy` compute a jump into their own code, but none leaves its
            // code by an indirect jump.
            if is_in_ifunc && transfer.kind == TransferKind::TailCall && transfer.target.is_none() {
                continue;
            }
            let functions = self.follow(from, &transfer, Search::SampledFiles);
            let is_within_limits =
                reach.functions.len() < MAX_FUNCTIONS_PER_CALL && route.len() < MAX_SKIPPED_FRAMES;
            if functions.is_none() || !is_within_limits {
                reach.add_open_ended(&route);
                continue;
            }
            let functions = functions.unwrap_or_default();
            let is_in_ifunc = is_in_ifunc || functions.len() > 1;
            for function in functions {
                if reach
                    .functions
                    .iter()
                    .any(|(code, earlier)| *code == function.code && *earlier == route)
                {
                    continue;
                }
                reach.functions.push((function.code, route.clone()));
                let Some(transfers) = self.transfers(function) else {
                    reach.add_open_ended(&route);
                    continue;
                };
                for &next in transfers.iter() {
                    let mut route = route.clone();
                    match next.kind {
                        TransferKind::TailCall => {}
                        TransferKind::FramelessCall => {
                            route.push(Frame { function, call: Some(next.last_byte) });
                        }
                        TransferKind::FramedCall | TransferKind::Continuation => continue,
                    }
                    open.push((function, next, route, is_in_ifunc));
                }
            }
        }
        reach
    }

    fn makes_framed_calls(&mut self, function: Hit) -> bool {
        let transfers = self.transfers(function).unwrap_or_default();
        transfers.iter().any(|transfer| transfer.kind == TransferKind::FramedCall)
    }

    fn follow(&mut self, from: Hit, transfer: &Transfer, search: Search) -> Option<Functions> {
        self.resolve(from, transfer.target?.moved_by(from.start.0), search)
    }

    /// The result is empty only if the target is in a file that was not searched.
    fn resolve(&mut self, from: Hit, target: Target, search: Search) -> Option<Functions> {
        let functions =
            self.graph.targets.resolve(from, target, search, self.space_at_time, self.map)?;
        (search == Search::SampledFiles || !functions.is_empty()).then_some(functions)
    }

    fn transfers(&mut self, function: Hit) -> Option<Arc<[Transfer]>> {
        let transfers = self.graph.transfers.entry(function.code).or_insert_with(|| {
            if let Some((_, extent)) = self.map.extent(function.code)
                && let Some(slot) = extent.stub_slot()
            {
                let target = Some(Target::Slot(Address(slot.0.wrapping_sub(extent.start.0))));
                return Some(
                    [Transfer { kind: TransferKind::TailCall, last_byte: Offset(0), target }]
                        .into(),
                );
            }
            let bytes = SiteCode::at_start(function, self.space_at_time, self.map).bytes()?;
            Some(transfers::transfers(&bytes, function.start).into())
        });
        transfers.clone()
    }
}

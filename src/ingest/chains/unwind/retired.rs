//! Unwinds from a precise sample on x86. Such a sample has the address of an instruction, but the
//! registers and the stack as they were after that instruction ran.

use rustc_hash::FxHashMap;

use super::{Position, State, Unwinder};
use crate::ingest::chains::cuts::Cut;
use crate::ingest::chains::site_code::SiteCode;
use crate::ingest::owners::{CodeRef, Location, SpaceAtTime};
use crate::ingest::samples::Sites;
use crate::isa::Flow;
use crate::isa::frames::Column;
use crate::model::{Address, Offset, SiteId};

/// How far up the stack a caller's own return address is looked for.
const MAX_WORDS: u64 = 512;

/// One call instruction. Its addresses are distances from the start of its function.
#[derive(Clone, Copy)]
struct Call {
    returns_to: u32,
    target: Option<i64>,
}

/// The calls in each function that has been read, in the order of their addresses.
#[derive(Default)]
pub struct Calls(FxHashMap<CodeRef, Vec<Call>>);

impl Calls {
    fn of(&mut self, site: SiteId, sites: &Sites) -> &[Call] {
        self.0.entry(sites.code_at(site).0).or_insert_with(|| {
            let bytes = SiteCode::of(site, sites).bytes();
            let calls = bytes.iter().flat_map(|bytes| bytes.sweep());
            let calls = calls.filter(|(_, call)| call.flow == Flow::Call);
            Vec::from_iter(calls.map(|(Offset(at), call)| Call {
                returns_to: at + u32::from(call.size),
                target: call.target.map(|distance| i64::from(at) + distance),
            }))
        })
    }
}

impl Unwinder {
    /// Returns the position whose unwind rules fit `state`, which is from after the instruction at
    /// `position` ran.
    pub(super) fn after_retiring(
        &mut self,
        position: Position,
        state: &mut State,
        space_at_time: SpaceAtTime,
        sites: &mut Sites,
        frames: &mut Vec<Location>,
    ) -> Result<Position, Cut> {
        let abi = state.abi;
        let pc = frames[frames.len() - 1];
        let Some(frame_use) =
            self.rules.at(position.site, false, state.abi, sites).next_instruction
        else {
            return Ok(position);
        };
        match frame_use.flow {
            Flow::Next => {
                let address = pc.address.plus(Offset(frame_use.size.into()));
                state.set(abi.pc, Ok(address.0));
                Ok(Position {
                    site: sites.at(Location { address, ..pc }, space_at_time.time),
                    ..position
                })
            }
            Flow::Call => {
                let stack = state.get(abi.stack_pointer);
                state.set(abi.stack_pointer, stack.map(|top| top.wrapping_add(abi.word.into())));
                Ok(position)
            }
            Flow::Return => {
                let start = start_of(pc, position.site, sites);
                let caller =
                    self.returned_to(start, state, space_at_time, sites).ok_or(Cut::Returned)?;
                frames.push(caller);
                Ok(Position { site: sites.at(caller, space_at_time.time), is_call: true })
            }
            _ => Ok(position),
        }
    }

    /// The call that `callee` has just returned to. The return address was popped, so it is not in
    /// the stack dump. But the caller's own return address is there, and the call before that
    /// address names the caller. A word of the stack counts as that return address if the function
    /// that it names can have called `callee`, and if that function's frame ends exactly at the
    /// word.
    fn returned_to(
        &mut self,
        callee: Address,
        state: &mut State,
        SpaceAtTime { space, time }: SpaceAtTime,
        sites: &mut Sites,
    ) -> Option<Location> {
        let word = state.abi.word;
        let top = state.get(state.abi.stack_pointer).ok()?;
        for slot in (0..MAX_WORDS).map(|index| top.wrapping_add(index * u64::from(word))) {
            let outer = Address(state.read(slot, word).ok()?);
            let Some(start) = self.called_before(outer, SpaceAtTime { space, time }, sites) else {
                continue;
            };
            let caller = sites.at(Location { space, address: start }, time);
            let mut calls = self.calls.of(caller, sites).to_vec();
            let target = |call: &Call| Some(Address(start.0.wrapping_add_signed(call.target?)));
            calls.retain(|call| {
                target(call).is_none_or(|address| {
                    let code = sites.code(Location { space, address }, time).0;
                    address == callee || sites.memory.name(code).ends_with("@plt")
                })
            });
            calls.sort_by_key(|call| target(call) != Some(callee));
            for call in calls {
                let frame = Location::returning_to(start.plus(Offset(call.returns_to)), space);
                let known = self.rules.at(sites.at(frame, time), true, state.abi, sites);
                let rules = &known.attempts.first()?.0;
                if state.return_address(rules) == Ok(outer)
                    && state.get(Column::CFA) == Ok(slot.wrapping_add(word.into()))
                {
                    return Some(frame);
                }
            }
        }
        None
    }

    /// The function that is called just before `address`, if that is a direct call.
    fn called_before(
        &mut self,
        address: Address,
        space_at_time: SpaceAtTime,
        sites: &mut Sites,
    ) -> Option<Address> {
        let frame = Location::returning_to(address, space_at_time.space);
        // Most words of a stack are not code addresses, and must not be remembered as sites.
        let hit = sites.memory.function_at(space_at_time, frame.address);
        if matches!(hit.code, CodeRef::Unknown(_)) {
            return None;
        }
        let site = sites.at(frame, space_at_time.time);
        let start = start_of(frame, site, sites);
        let returns_to = sites.code_at(site).1.0 + 1;
        let calls = self.calls.of(site, sites);
        let call = calls[calls.binary_search_by_key(&returns_to, |call| call.returns_to).ok()?];
        let target = Address(start.0.wrapping_add_signed(call.target?));
        let (_, offset) = sites.code(Location { address: target, ..frame }, space_at_time.time);
        (offset.0 == 0).then_some(target)
    }
}

/// The start of the function that has `frame`, whose site is `site`.
fn start_of(frame: Location, site: SiteId, sites: &Sites) -> Address {
    Address(frame.address.0.wrapping_sub(sites.code_at(site).1.0.into()))
}

//! Unwinds the stack dumps of `--call-graph dwarf`.
//!
//! A frame is left by its unwind tables, or without them by what its code does to the stack, or
//! else by the frame pointer. The rules are kept by site, so they serve every process.

mod exits;
mod retired;
mod state;

use super::cuts::Cut;
use super::reading::is_no_code;
use crate::ingest::owners::{CodeRef, Gap, Location, Viewpoint};
use crate::ingest::samples::Sites;
use crate::isa::frames::Rule;
use crate::model::{Address, Offset, SiteId};
use exits::{Basis, KnownExits};
use retired::Calls;
use state::Fault;
pub use state::State;

#[derive(Default)]
pub struct Unwinder {
    exits: KnownExits,
    calls: Calls,
    scratch: Vec<Result<u64, Fault>>,
}

/// The frame that is to be left next.
#[derive(Clone, Copy)]
struct Position {
    site: SiteId,
    /// Otherwise it was interrupted.
    is_call: bool,
}

impl Unwinder {
    /// Adds the frame that `state` is in and its callers, and fails if they are not all.
    /// `is_exact` says that the sample is a precise one of that very instruction.
    pub fn unwind(
        &mut self,
        mut state: State,
        is_exact: bool,
        viewpoint: Viewpoint,
        sites: &mut Sites,
        frames: &mut Vec<Location>,
    ) -> Result<(), Cut> {
        let pc = state.get(state.abi.pc).or(Err(Cut::Registers))?;
        let frame = Location { space: viewpoint.space, address: Address(pc) };
        frames.push(frame);
        let position = Position { site: sites.at(frame, viewpoint.time), is_call: false };
        if !(is_exact && state.abi.samples_retired) {
            return self.walk(position, &mut state, viewpoint, sites, frames);
        }
        // Intel's precise samples are taken after their instruction. AMD's only name it.
        let (start, mut after) = (frames.len(), state.clone());
        let result = self
            .after_retiring(position, &mut after, viewpoint, sites, frames)
            .and_then(|position| self.walk(position, &mut after, viewpoint, sites, frames));
        if matches!(result, Ok(()) | Err(Cut::DumpEnds)) {
            return result;
        }
        let end = frames.len();
        let otherwise = self.walk(position, &mut state, viewpoint, sites, frames);
        frames.drain(if otherwise.is_ok() { start..end } else { end..frames.len() });
        otherwise.or(result)
    }

    #[inline]
    fn walk(
        &mut self,
        mut position: Position,
        state: &mut State,
        viewpoint: Viewpoint,
        sites: &mut Sites,
        frames: &mut Vec<Location>,
    ) -> Result<(), Cut> {
        for _ in 0..state.most_frames() {
            let Some(caller) = self.step(position, state, viewpoint, sites, frames)? else {
                return Ok(());
            };
            position = caller;
        }
        Err(Cut::WrongTables(sites.code_at(position.site).0.home()))
    }

    /// Adds the caller of the frame at `position`, if it has one.
    #[inline]
    fn step(
        &mut self,
        Position { site, is_call }: Position,
        state: &mut State,
        Viewpoint { space, time }: Viewpoint,
        sites: &mut Sites,
        frames: &mut Vec<Location>,
    ) -> Result<Option<Position>, Cut> {
        let exits = self.exits.at(site, is_call, state.abi, sites);
        let mut first_fault = None;
        for (at, (rules, basis)) in exits.ways.iter().enumerate() {
            let is_told = *basis == Basis::Tables;
            let address = match state.return_address(rules) {
                Ok(Address(0)) if is_told => return Ok(None),
                Err(_) if rules.return_address == Rule::Undefined => return Ok(None),
                Ok(address) => address,
                Err(fault) => {
                    first_fault.get_or_insert(fault);
                    // A frame pointer would only lead past the frames that are not in the dump.
                    if fault == Fault::AboveDump {
                        break;
                    }
                    continue;
                }
            };
            let caller = match rules.is_signal {
                true => Location { space, address },
                false => Location::returning_to(address, space),
            };
            let site = sites.at(caller, time);
            let code = sites.code_at(site).0;
            // A pointer to the heap looks like one to code that nobody announced.
            let is_doubtful = matches!(code, CodeRef::Unknown(Gap::Unannounced(_)));
            let has_other_way = !is_told && at + 1 < exits.ways.len();
            if is_no_code(code, sites.memory) || is_doubtful && has_other_way {
                first_fault.get_or_insert(Fault::Astray);
                continue;
            }
            if let Some(trampoline) = frames.last_mut().filter(|_| rules.is_signal && is_call) {
                trampoline.address = trampoline.address.plus(Offset(1));
            }
            frames
                .extend((*basis == Basis::CallersFramePointer).then_some(Location::MISSING_CALLER));
            frames.push(caller);
            state.leave(rules, address, &mut self.scratch);
            return Ok(Some(Position { site, is_call: !rules.is_signal }));
        }
        if exits.is_outermost {
            return Ok(None);
        }
        let (code, basis) = (sites.code_at(site).0, exits.ways.first().map(|&(_, basis)| basis));
        Err(match (first_fault, code) {
            (Some(Fault::AboveDump), _) => Cut::DumpEnds,
            (Some(Fault::Register), _) => Cut::Registers,
            (_, CodeRef::Unknown(Gap::Unmapped)) => Cut::Unmapped,
            (_, CodeRef::Unknown(Gap::Binary(_)) | CodeRef::Embedded { .. }) => {
                Cut::NoFile(code.home())
            }
            _ if basis == Some(Basis::Tables) => Cut::WrongTables(code.home()),
            _ => Cut::NoTables(code.home()),
        })
    }
}

//! Unwinds the stack dumps of `--call-graph dwarf`.
//!
//! A frame is unwound by its unwind tables. Without tables, it is unwound by what its code does to
//! the stack, or else by the frame pointer. The rules are kept by site, so they serve every process.

mod methods;
mod retired;
mod state;

use rustc_hash::FxHashMap;

use super::cuts::Cut;
use super::site_code::{SiteCode, is_not_code};
use crate::ingest::owners::{CodeRef, Gap, Location, SpaceAtTime};
use crate::ingest::samples::Sites;
use crate::isa::frames::Rule;
use crate::model::{Address, Offset, SiteId};
use methods::{Method, RuleCache};
use retired::Calls;
use state::Fault;
pub use state::State;

#[derive(Default)]
pub struct Unwinder {
    rules: RuleCache,
    /// Whether each site that [`Method::Exit`] has led to may be a call.
    guessed_callers: FxHashMap<SiteId, bool>,
    calls: Calls,
    scratch: Vec<Result<u64, Fault>>,
}

/// The frame that is to be unwound next.
#[derive(Clone, Copy)]
struct Position {
    site: SiteId,
    /// Whether the frame is making a call. Otherwise, it was interrupted by the sample or a signal.
    is_call: bool,
}

impl Unwinder {
    /// Adds the frame that `state` is in and its callers. It fails if the outer callers are missing.
    /// `is_exact` says that the sample is precise, and was taken in user mode.
    pub fn unwind(
        &mut self,
        mut state: State,
        is_exact: bool,
        space_at_time: SpaceAtTime,
        sites: &mut Sites,
        frames: &mut Vec<Location>,
    ) -> Result<(), Cut> {
        let pc = state.get(state.abi.pc).or(Err(Cut::Registers))?;
        let frame = Location { space: space_at_time.space, address: Address(pc) };
        frames.push(frame);
        let position = Position { site: sites.at(frame, space_at_time.time), is_call: false };
        if !(is_exact && state.abi.samples_retired) {
            return self.walk(position, &mut state, space_at_time, sites, frames);
        }
        // Intel's precise samples have the registers from after their instruction. AMD's do not, so
        // the registers are then tried as they are.
        let start = frames.len();
        let mut after = state.clone();
        let result = self
            .after_retiring(position, &mut after, space_at_time, sites, frames)
            .and_then(|position| self.walk(position, &mut after, space_at_time, sites, frames));
        if matches!(result, Ok(()) | Err(Cut::DumpEnds)) {
            return result;
        }
        let end = frames.len();
        let otherwise = self.walk(position, &mut state, space_at_time, sites, frames);
        frames.drain(if otherwise.is_ok() { start..end } else { end..frames.len() });
        otherwise.or(result)
    }

    #[inline]
    fn walk(
        &mut self,
        mut position: Position,
        state: &mut State,
        space_at_time: SpaceAtTime,
        sites: &mut Sites,
        frames: &mut Vec<Location>,
    ) -> Result<(), Cut> {
        for _ in 0..state.max_frames() {
            let Some(caller) = self.step(position, state, space_at_time, sites, frames)? else {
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
        SpaceAtTime { space, time }: SpaceAtTime,
        sites: &mut Sites,
        frames: &mut Vec<Location>,
    ) -> Result<Option<Position>, Cut> {
        let known = self.rules.at(site, is_call, state.abi, sites);
        let mut first_fault = None;
        for (at, (rules, method)) in known.attempts.iter().enumerate() {
            let is_by_tables = *method == Method::Tables;
            let address = match state.return_address(rules) {
                Ok(Address(0)) if is_by_tables => return Ok(None),
                Err(_) if rules.return_address == Rule::Undefined => return Ok(None),
                Ok(address) => address,
                Err(fault) => {
                    first_fault.get_or_insert(fault);
                    // A frame pointer would only lead past the frames that are not in the dump.
                    if fault == Fault::AboveDump && *method != Method::Exit {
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
            // A pointer to the heap looks the same as a pointer to code that nobody announced.
            let is_doubtful = matches!(code, CodeRef::Unknown(Gap::Unannounced(_)));
            let has_other_method = !is_by_tables && at + 1 < known.attempts.len();
            let is_bad_guess = *method == Method::Exit
                && !*self
                    .guessed_callers
                    .entry(site)
                    .or_insert_with(|| SiteCode::of(site, sites).may_be_call());
            if is_not_code(code, sites.memory) || is_doubtful && has_other_method || is_bad_guess {
                first_fault.get_or_insert(Fault::Astray);
                continue;
            }
            // A signal trampoline makes no call, so its frame is at the return address itself.
            if rules.is_signal
                && is_call
                && let Some(trampoline) = frames.last_mut()
            {
                trampoline.address = trampoline.address.plus(Offset(1));
            }
            if *method == Method::CallersFramePointer {
                frames.push(Location::MISSING_CALLER);
            }
            frames.push(caller);
            state.leave(rules, address, &mut self.scratch);
            return Ok(Some(Position { site, is_call: !rules.is_signal }));
        }
        if known.is_outermost {
            return Ok(None);
        }
        let code = sites.code_at(site).0;
        let method = known.attempts.first().map(|&(_, method)| method);
        Err(match (first_fault, code) {
            (Some(Fault::AboveDump), _) => Cut::DumpEnds,
            (Some(Fault::Register), _) => Cut::Registers,
            (_, CodeRef::Unknown(Gap::Unmapped)) => Cut::Unmapped,
            (_, CodeRef::Unknown(Gap::Binary(_)) | CodeRef::Embedded { .. }) => {
                Cut::NoFile(code.home())
            }
            _ if method == Some(Method::Tables) => Cut::WrongTables(code.home()),
            _ => Cut::NoTables(code.home()),
        })
    }
}

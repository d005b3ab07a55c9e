//! The callers of a sample, from whichever of its parts has them: the chain that the kernel walked,
//! the processor's stack of open calls, or a dump of the user stack.

mod intern;
mod link_register;
mod unwind;

use object::elf::{EM_AARCH64, EM_ARM, EM_PPC, EM_PPC64, EM_X86_64};
use rustc_hash::FxHashMap;

use super::code::Viewpoint;
use super::sites::{Frame, Sites};
use super::spaces::SpaceId;
use crate::model::{Address, Diagnostic, Machine};
use crate::perf::{ChainMarker, CpuMode, RawSample, Trace};
pub use intern::{Chain, StackTable};
use link_register::{PowerChains, names_a_caller};
use unwind::{AARCH64_ADDRESS, Aarch64, Unwinding, X86};

/// What the architecture adds to the kernel's chain.
enum Convention {
    X86(Box<Unwinding<X86>>),
    Aarch64(Box<Unwinding<Aarch64>>),
    Arm,
    Power(PowerChains),
    Other,
}

pub struct Chains {
    convention: Convention,
    /// The user parts that were written apart from their samples, by cookie.
    deferred: FxHashMap<u64, Vec<u64>>,
    /// How many open calls the processor can hold.
    call_stack_depth: usize,
    /// Of the current sample, the innermost first.
    frames: Vec<Frame>,
    /// Whether a stack dump was met that cannot be unwound.
    has_foreign_dumps: bool,
}

/// The parts that the kernel's chain has put in [`Chains::frames`].
#[derive(Default)]
struct Parts {
    /// Where the part in the sample's own mode starts, if that is with the sample's own frame.
    own: Option<usize>,
    user: Option<usize>,
    is_truncated: bool,
}

impl Chains {
    pub fn new(
        machine: Option<Machine>,
        deferred: FxHashMap<u64, Vec<u64>>,
        call_stack_depth: Option<usize>,
    ) -> Self {
        const USUAL_CALL_STACK_DEPTH: usize = 32;
        let convention = match machine.map(|machine| object::elf::Machine(machine.number)) {
            Some(EM_X86_64) => Convention::X86(Box::default()),
            Some(EM_AARCH64) => Convention::Aarch64(Box::default()),
            Some(EM_ARM) => Convention::Arm,
            Some(EM_PPC | EM_PPC64) => Convention::Power(PowerChains::default()),
            _ => Convention::Other,
        };
        Self {
            convention,
            deferred,
            call_stack_depth: call_stack_depth.unwrap_or(USUAL_CALL_STACK_DEPTH),
            frames: Vec::new(),
            has_foreign_dumps: false,
        }
    }

    /// The callers of `sample`, the innermost first. `viewpoint` has the space of its process.
    #[inline]
    pub fn callers(
        &mut self,
        sample: &RawSample,
        trace: &Trace,
        viewpoint: Viewpoint,
        sites: &mut Sites,
    ) -> &[Frame] {
        self.frames.clear();
        let mut parts = self.read_chain(sample, trace, viewpoint, sites);
        self.complete_user_part(&mut parts, sample, trace, viewpoint, sites);
        if parts.is_truncated {
            self.frames.push(Frame::TRUNCATED);
        }
        // A precise sample in user mode may be delivered after the kernel was entered.
        let callers = match parts.own {
            Some(own) => own + 1,
            None if sample.mode == CpuMode::User => parts.user.unwrap_or(self.frames.len()),
            None => 0,
        };
        &self.frames[callers..]
    }

    /// Each part starts at the instruction where its mode was left. Return addresses follow.
    #[inline]
    fn read_chain(
        &mut self,
        sample: &RawSample,
        trace: &Trace,
        viewpoint: Viewpoint,
        sites: &mut Sites,
    ) -> Parts {
        let mut parts = Parts::default();
        let (mut mode, mut start, mut depth) = (sample.mode, 0, 0);
        let mut space = viewpoint.space.in_mode(mode);
        let mut words = trace.chain;
        loop {
            let addresses = words.take_while(ChainMarker::is_address);
            let returns = addresses.iter().map(|word| Frame::returning_to(Address(word), space));
            self.frames.extend(returns);
            if let Some(first) =
                addresses.get(0).filter(|_| start + addresses.len() == self.frames.len())
            {
                self.frames[start].address = Address(first);
            }
            depth += addresses.len();
            let Some(marker) = words.take_first().map(ChainMarker::of) else { break };
            self.end_part(&mut parts, mode, start, sample, viewpoint, sites);
            mode = if let ChainMarker::Context(mode) = marker { mode } else { CpuMode::User };
            (space, start) = (viewpoint.space.in_mode(mode), self.frames.len());
            if let ChainMarker::Deferred = marker {
                parts.is_truncated = !self.push_deferred(words.take_first(), space);
            }
        }
        self.end_part(&mut parts, mode, start, sample, viewpoint, sites);
        // A chain that is longer than the limit was not walked by the kernel.
        parts.is_truncated |= depth == sample.attr.max_stack();
        // A chain that another tool wrote may lack both the markers and the sample's own frame.
        if trace
            .chain
            .get(0)
            .is_some_and(|first| first != sample.ip.0 && ChainMarker::is_address(first))
        {
            parts.own = None;
        }
        parts
    }

    /// Returns whether the recording has the part.
    fn push_deferred(&mut self, cookie: Option<u64>, space: SpaceId) -> bool {
        let Some(words) = cookie.and_then(|cookie| self.deferred.get(&cookie)) else {
            return false;
        };
        let mut addresses =
            words.iter().filter(|&&word| ChainMarker::is_address(word)).map(|&word| Address(word));
        self.frames.extend(addresses.next().map(|address| Frame { space, address }));
        self.frames.extend(addresses.map(|address| Frame::returning_to(address, space)));
        true
    }

    #[inline(always)]
    fn end_part(
        &mut self,
        parts: &mut Parts,
        mode: CpuMode,
        start: usize,
        sample: &RawSample,
        viewpoint: Viewpoint,
        sites: &mut Sites,
    ) {
        if self.frames.len() == start {
            return;
        }
        parts.own = parts.own.or((mode == sample.mode).then_some(start));
        parts.user = parts.user.or((mode == CpuMode::User).then_some(start));
        // A null return address ends a chain, or is one that the kernel has blanked.
        let null = Frame::returning_to(Address(0), self.frames[start].space);
        if let Convention::Power(power) = &mut self.convention {
            power.mend(&mut self.frames, start, viewpoint.time, sites);
            self.frames.extract_if(start + 1.., |frame| *frame == null).for_each(drop);
        }
        while self.frames.len() > start + 1 && self.frames.pop_if(|frame| *frame == null).is_some()
        {
        }
    }

    /// Adds what the rest of the sample knows about the callers in user mode.
    #[inline]
    fn complete_user_part(
        &mut self,
        parts: &mut Parts,
        sample: &RawSample,
        trace: &Trace,
        viewpoint: Viewpoint,
        sites: &mut Sites,
    ) {
        let start = parts.user.unwrap_or(self.frames.len());
        if sample.attr.has_call_stack_branches() {
            self.add_open_calls(parts, start, sample, trace, viewpoint.space);
        } else if trace.registers.is_none() {
            return;
        } else if sample.attr.dumps_stack() && parts.user.is_none() {
            parts.is_truncated |= !self.unwind(trace, viewpoint, sites);
        } else {
            self.add_link_register(start, trace, viewpoint, sites);
        }
        if self.frames.len() > start && parts.user.is_none() {
            parts.user = Some(start);
            parts.own = parts.own.or((sample.mode == CpuMode::User).then_some(start));
        }
    }

    /// The processor's open calls take the place of all but the first frame of the user part.
    fn add_open_calls(
        &mut self,
        parts: &mut Parts,
        start: usize,
        sample: &RawSample,
        trace: &Trace,
        space: SpaceId,
    ) {
        let calls = trace.branches().count();
        if calls > 0 {
            if parts.user.is_none() && sample.mode == CpuMode::User {
                self.frames.push(Frame { space, address: sample.ip });
            }
            self.frames.truncate(start + 1);
            self.frames.extend(trace.branches().map(|call| Frame { space, address: call.from }));
            parts.is_truncated = calls >= self.call_stack_depth;
        }
    }

    /// Returns whether the outermost frame was reached.
    fn unwind(&mut self, trace: &Trace, viewpoint: Viewpoint, sites: &mut Sites) -> bool {
        let (frames, stack) = (&mut self.frames, trace.stack);
        match (&mut self.convention, trace.registers.filter(|registers| registers.is_64_bit)) {
            (Convention::X86(x86), Some(registers)) => {
                x86.unwind(&registers, stack, viewpoint, sites, frames)
            }
            (Convention::Aarch64(arm), Some(registers)) => {
                arm.unwind(&registers, stack, viewpoint, sites, frames)
            }
            _ => {
                self.has_foreign_dumps = true;
                false
            }
        }
    }

    /// A function that has made no frame record is missing its caller in an ARM chain.
    fn add_link_register(
        &mut self,
        start: usize,
        trace: &Trace,
        viewpoint: Viewpoint,
        sites: &mut Sites,
    ) {
        let number = match self.convention {
            Convention::Aarch64(_) => 30,
            Convention::Arm => 14,
            _ => return,
        };
        let link = trace.registers.and_then(|registers| registers.get(number));
        let Some((&pc, link)) = self.frames.get(start).zip(link) else { return };
        let link = Frame::returning_to(Address(link & AARCH64_ADDRESS), viewpoint.space);
        if names_a_caller(pc, link, self.frames.get(start + 1).copied(), viewpoint.time, sites) {
            self.frames.insert(start + 1, link);
        }
    }

    pub fn finish(self) -> Option<Diagnostic> {
        let foreign =
            Diagnostic::new("stack dumps are unwound only for x86-64 and AArch64 processes")
                .with_remedy("build with frame pointers and record with `--call-graph fp`");
        self.has_foreign_dumps.then_some(foreign)
    }
}

//! The callers of a sample, from whichever of its parts has them: the chain that the kernel walked,
//! the processor's stack of open calls (LBR), or a dump of the user stack.

mod cuts;
mod infer;
mod kernel_walk;
mod link_register;
mod site_code;
mod skips;
mod tables;
mod unwind;

use rustc_hash::FxHashMap;

use crate::ingest::owners::{AddressMap, Location, SpaceAtTime, SpaceId};
use crate::ingest::samples::Sites;
use crate::isa;
use crate::isa::frames::{Abi, KernelWalk};
use crate::model::{Address, Diagnostic, Endian, Machine};
use crate::perf::{ChainMarker, CpuMode, RawSample, Trace, UserRegisters};
use cuts::{Cut, Cuts};
use link_register::{BackChains, names_a_caller};
pub use skips::{Marks, SkipCounts, Skips};
use unwind::{State, Unwinder};

pub struct Chains {
    /// The kernel's ABI.
    abi: Option<&'static Abi>,
    /// The ABI of the 32-bit processes that the kernel can run.
    narrow_abi: Option<&'static Abi>,
    endian: Endian,
    unwinder: Unwinder,
    back_chains: BackChains,
    /// The user parts of chains that the kernel wrote in records of their own, by their cookies.
    deferred: FxHashMap<u64, Vec<u64>>,
    /// How many open calls the processor can hold.
    call_stack_depth: usize,
    /// The frames of the current sample, the innermost first.
    frames: Vec<Location>,
    cuts: Cuts,
}

/// A chain has a part for each mode, such as kernel and user. This says where the parts start in
/// [`Chains::frames`].
#[derive(Default)]
struct Parts {
    /// The part in the sample's own mode, if its first frame is the sampled instruction.
    own: Option<usize>,
    user: Option<usize>,
    cut: Option<Cut>,
}

impl Chains {
    pub fn of(machine: Option<Machine>, call_stack_depth: Option<usize>) -> Self {
        const USUAL_CALL_STACK_DEPTH: usize = 32;
        let abi = machine.and_then(isa::abi);
        Self {
            abi,
            narrow_abi: machine
                .and_then(isa::companion)
                .and_then(isa::abi)
                .or(abi.filter(|abi| abi.word == 4)),
            endian: machine.map_or(Endian::Little, |machine| machine.endian),
            unwinder: Unwinder::default(),
            back_chains: BackChains::default(),
            deferred: FxHashMap::default(),
            call_stack_depth: call_stack_depth.unwrap_or(USUAL_CALL_STACK_DEPTH),
            frames: Vec::new(),
            cuts: Cuts::default(),
        }
    }

    /// Whether the chains that the kernel of `machine` has walked can be taken as they are.
    pub fn need_no_code(machine: Machine) -> bool {
        !Self::of(Some(machine), None).has_back_chains()
    }

    /// Keeps a user part for the samples that name its `cookie`.
    pub fn defer(&mut self, cookie: u64, words: Vec<u64>) {
        self.deferred.insert(cookie, words);
    }

    pub fn forget_deferred(&mut self, cookie: u64) {
        self.deferred.remove(&cookie);
    }

    /// Drops all that is cached by site. It must be called before other [`Sites`] are passed in.
    pub fn forget_sites(&mut self) {
        self.unwinder = Unwinder::default();
        self.back_chains = BackChains::default();
    }

    /// The callers of `sample`, the innermost first. `space_at_time` has the address space of its
    /// process.
    #[inline(always)]
    pub fn callers(
        &mut self,
        sample: &RawSample,
        trace: &Trace,
        space_at_time: SpaceAtTime,
        sites: &mut Sites,
    ) -> &[Location] {
        self.frames.clear();
        let mut parts = self.read_chain(sample, trace, space_at_time, sites);
        self.complete_user_part(&mut parts, sample, trace, space_at_time, sites);
        if let Some(cut) = parts.cut {
            self.cuts.count(cut, 1);
            self.frames.push(Location::TRUNCATED);
        }
        // A precise sample in user mode may be delivered after the kernel was entered.
        let callers = match parts.own {
            Some(own) => own + 1,
            None if sample.mode == CpuMode::User => parts.user.unwrap_or(self.frames.len()),
            None => 0,
        };
        &self.frames[callers..]
    }

    /// Reads the kernel's chain. Each part starts with the instruction at which its mode was left,
    /// and goes on with return addresses.
    #[inline(always)]
    fn read_chain(
        &mut self,
        sample: &RawSample,
        trace: &Trace,
        space_at_time: SpaceAtTime,
        sites: &mut Sites,
    ) -> Parts {
        let mut parts = Parts::default();
        let mut mode = sample.mode;
        let mut start = 0;
        let mut depth = 0;
        let mut space = space_at_time.space.in_mode(mode);
        let mut words = trace.chain;
        loop {
            let addresses = words.take_while(ChainMarker::is_address);
            let returns = addresses.iter().map(|word| Location::returning_to(Address(word), space));
            self.frames.extend(returns);
            let starts_part = start + addresses.len() == self.frames.len();
            if starts_part && let Some(first) = addresses.get(0) {
                self.frames[start].address = Address(first);
            }
            depth += addresses.len();
            let Some(marker) = words.take_first().map(ChainMarker::of) else { break };
            self.end_part(&mut parts, mode, start, sample, space_at_time, sites);
            mode = if let ChainMarker::Context(mode) = marker { mode } else { CpuMode::User };
            space = space_at_time.space.in_mode(mode);
            start = self.frames.len();
            if let ChainMarker::Deferred = marker {
                parts.cut =
                    (!self.push_deferred(words.take_first(), space)).then_some(Cut::Deferred);
            }
        }
        self.end_part(&mut parts, mode, start, sample, space_at_time, sites);
        // A chain that is longer than the limit was not walked by the kernel.
        if depth == sample.attr.max_stack() {
            parts.cut = Some(Cut::Limit(depth));
        }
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

    /// Adds the deferred user part that has `cookie`, and returns whether the recording has it.
    fn push_deferred(&mut self, cookie: Option<u64>, space: SpaceId) -> bool {
        let Some(words) = cookie.and_then(|cookie| self.deferred.get(&cookie)) else {
            return false;
        };
        let mut addresses =
            words.iter().filter(|&&word| ChainMarker::is_address(word)).map(|&word| Address(word));
        self.frames.extend(addresses.next().map(|address| Location { space, address }));
        self.frames.extend(addresses.map(|address| Location::returning_to(address, space)));
        true
    }

    #[inline(always)]
    fn end_part(
        &mut self,
        parts: &mut Parts,
        mode: CpuMode,
        start: usize,
        sample: &RawSample,
        space_at_time: SpaceAtTime,
        sites: &mut Sites,
    ) {
        if self.frames.len() == start {
            return;
        }
        parts.own = parts.own.or((mode == sample.mode).then_some(start));
        parts.user = parts.user.or((mode == CpuMode::User).then_some(start));
        // A null return address ends a chain, or is one that the kernel has blanked.
        let null = Location::returning_to(Address(0), self.frames[start].space);
        if let Some(abi) = self.abi
            && self.has_back_chains()
        {
            self.back_chains.mend(&mut self.frames, start, abi, space_at_time.time, sites);
            self.frames.extract_if(start + 1.., |frame| *frame == null).for_each(drop);
        }
        while self.frames.len() > start + 1 && self.frames.pop_if(|frame| *frame == null).is_some()
        {
        }
    }

    /// Adds what the rest of the sample knows about the callers in user mode.
    #[inline(always)]
    fn complete_user_part(
        &mut self,
        parts: &mut Parts,
        sample: &RawSample,
        trace: &Trace,
        space_at_time: SpaceAtTime,
        sites: &mut Sites,
    ) {
        let start = parts.user.unwrap_or(self.frames.len());
        if sample.attr.has_call_stack_branches() {
            self.add_open_calls(parts, start, sample, trace, space_at_time.space);
        } else if let Some(registers) = &trace.registers {
            if sample.attr.dumps_stack() {
                let result =
                    self.unwind(start, (sample, registers, trace.stack), space_at_time, sites);
                parts.cut = parts.cut.or(result.err());
            } else {
                self.add_link_register(start, registers, space_at_time, sites);
            }
        }
        let is_alone = self.frames.len() == start + 1 && parts.cut.is_none();
        if is_alone && sample.attr.walks_user_stack() && !self.has_back_chains() {
            parts.cut = Some(Cut::FramePointers);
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
                self.frames.push(Location { space, address: sample.ip });
            }
            self.frames.truncate(start + 1);
            self.frames.extend(trace.branches().map(|call| Location { space, address: call.from }));
            parts.cut = (calls >= self.call_stack_depth).then_some(Cut::OpenCalls(calls));
        }
    }

    /// The ABI of the process that has `registers`.
    fn abi_of(&self, registers: &UserRegisters) -> Option<&'static Abi> {
        if registers.is_64_bit { self.abi } else { self.narrow_abi }
    }

    /// Unwinds the stack dump, and replaces the user part at `start` with the result. If the sample
    /// also has the kernel's chain, the two are joined: the dump gives the inner frames, and the
    /// chain gives those beyond the end of the dump.
    fn unwind(
        &mut self,
        start: usize,
        (sample, registers, dump): (&RawSample, &UserRegisters, &[u8]),
        space_at_time: SpaceAtTime,
        sites: &mut Sites,
    ) -> Result<(), Cut> {
        let Some(abi) = self.abi_of(registers).filter(|abi| !abi.sampled.is_empty()) else {
            return if self.frames.len() > start + 1 { Ok(()) } else { Err(Cut::Architecture) };
        };
        let walked = self.frames.split_off(start);
        let state = State::new(abi, self.endian, registers, dump);
        let is_exact = sample.is_exact && sample.mode == CpuMode::User;
        let result = self.unwinder.unwind(state, is_exact, space_at_time, sites, &mut self.frames);
        let (Err(_), Some(caller)) = (result, walked.get(1)) else {
            return result.map_err(|cut| cut.of_dump(sample.attr.stack_dump_size(), dump.len()));
        };
        // A dump that ends before the kernel's first caller has only frames that lie below it.
        let common = self.frames[start..].iter().position(|frame| frame == caller);
        let below = (result == Err(Cut::DumpEnds)).then_some(self.frames.len() - start);
        let kept = common.or(below).unwrap_or(0);
        self.frames.truncate(start + kept);
        self.frames.extend(&walked[kept.min(1)..]);
        Ok(())
    }

    /// The kernel's chain lacks the caller of a function that has made no frame record. This adds
    /// that caller, if it is still in the link register.
    fn add_link_register(
        &mut self,
        start: usize,
        registers: &UserRegisters,
        space_at_time: SpaceAtTime,
        sites: &mut Sites,
    ) -> Option<()> {
        let abi = self.abi_of(registers)?;
        if self.has_back_chains() || abi.chain_starts_with_link {
            return None;
        }
        // A 64-bit kernel also gives a 32-bit process's link register under the 64-bit number.
        let link = registers.get(self.abi?.sampled_link()?)? & abi.address_bits;
        let pc = *self.frames.get(start)?;
        let link = Location::returning_to(Address(link), space_at_time.space);
        if names_a_caller(pc, link, self.frames.get(start + 1).copied(), space_at_time.time, sites)
        {
            self.frames.insert(start + 1, link);
        }
        Some(())
    }

    #[inline]
    fn has_back_chains(&self) -> bool {
        self.abi.is_some_and(|abi| abi.kernel_walk == KernelWalk::BackChain)
    }

    /// Says why stacks have ended early, over all the shards of a recording.
    pub fn diagnostics<'a>(
        all: impl Iterator<Item = &'a Self>,
        map: &AddressMap,
    ) -> Vec<Diagnostic> {
        let mut cuts = Cuts::default();
        let mut abi = None;
        for chains in all {
            cuts.add(&chains.cuts);
            abi = chains.abi;
        }
        cuts.diagnostics(map, abi)
    }
}

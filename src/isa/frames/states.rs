//! What a function has done to its frame at each instruction, read from its code.
//!
//! This serves code without unwind tables, and tells for which functions the kernel's walk along
//! frame pointers misses the caller. It follows direct jumps from the first byte, and gives no
//! answer where the code does not behave like a function that starts there.

use std::collections::VecDeque;

use super::{Abi, Column, Encoding, KernelWalk, Rule, Rules};
use crate::isa::Flow;
use crate::model::Offset;

/// An instruction, as far as frames are concerned.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameUse {
    pub size: u8,
    /// A trap counts as [`Flow::Data`], since no path goes on from it.
    pub flow: Flow,
    /// The distance from the start of a direct call or jump to its target.
    pub target: Option<i64>,
    effects: [Option<Effect>; 3],
}

impl FrameUse {
    pub fn new(size: u8, flow: Flow, target: Option<i64>) -> Self {
        Self { size, flow, target, ..Self::default() }
    }

    pub fn trap(size: u8) -> Self {
        Self::new(size, Flow::Data, None)
    }

    /// An instruction that goes on to the next, with up to three effects in their order.
    pub fn doing(size: u8, effects: impl IntoIterator<Item = Effect>) -> Self {
        let mut effects = effects.into_iter();
        Self { size, effects: std::array::from_fn(|_| effects.next()), ..Self::default() }
    }

    /// Whether it returns from a frame that is already undone.
    pub fn only_returns(&self) -> bool {
        self.flow == Flow::Return && self.effects[0].is_none()
    }

    /// Whether it takes the function's frame out of the chain that the kernel follows.
    pub fn unlinks_frame(&self) -> bool {
        let unlinks = |effect: &Effect| {
            matches!(effect, Effect::Restore(Kept::FramePointer, _) | Effect::UnlinkFrame)
        };
        self.effects.iter().flatten().any(unlinks)
    }
}

/// A register whose value the caller needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kept {
    FramePointer,
    Link,
}

/// What an instruction does to the frame. Each number is a distance in bytes, and a slot is given
/// by its distance from the stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    MoveStack(i32),
    StackFromPointer(i32),
    /// The stack pointer is again as it was at the entry.
    EmptyStack,
    /// The stack pointer changes in a way that is not followed.
    LoseStack,
    Save(Kept, i32),
    Restore(Kept, i32),
    MovePointer(i32),
    PointerFromStack(i32),
    /// The frame pointer is used as any other register.
    LosePointer,
    /// The frame joins the chain of [`KernelWalk::OptionalLinks`].
    LinkFrame,
    UnlinkFrame,
}

/// The frame at which the kernel's walk starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChainHead {
    /// It starts at the function's own frame, and so finds the function's caller.
    Own,
    /// It starts at the frame of a caller, and so skips that caller.
    Callers,
    /// The frame pointer holds something else, so the walk goes astray.
    Lost,
}

/// What the frame pointer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pointer {
    Callers,
    Below(i32),
    /// The address of a frame record, in a stack that was realigned.
    Record,
    Other,
}

/// What a function has done to its frame so far. Each number is a distance below the caller's
/// stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameState {
    stack: Option<i32>,
    pointer: Pointer,
    saved_pointer: Option<i32>,
    saved_link: Option<i32>,
    is_linked: bool,
}

impl FrameState {
    /// The state at a function's first instruction, and at its return.
    pub fn entry(abi: &Abi) -> Self {
        let pushed = abi.link.is_none().then_some(abi.word.into());
        let stack = pushed.or(Some(0));
        Self {
            stack,
            pointer: Pointer::Callers,
            saved_pointer: None,
            saved_link: pushed,
            is_linked: false,
        }
    }

    /// The state at `offset`, going by the code that follows it: a function leaves with its stack
    /// as it found it. This serves code that no path from the start reaches, such as the second of
    /// several stubs that a JIT has announced as one function.
    ///
    /// The result is `None` unless some path leaves without a call, and changes nothing on its way
    /// but the stack pointer.
    pub fn by_exit(code: &[u8], offset: Offset, abi: &Abi, encoding: Encoding) -> Option<Self> {
        const MAX_INSTRUCTIONS: usize = 256;
        let entry = Self::entry(abi);
        // Each path has its position, and the bytes that it has popped so far.
        let mut paths = VecDeque::from([(offset.0 as usize, 0)]);
        let mut seen = Vec::new();
        while let Some((at, mut popped)) = paths.pop_front() {
            if seen.contains(&at) || seen.len() == MAX_INSTRUCTIONS {
                continue;
            }
            seen.push(at);
            let instruction = abi.frame_use?(code.get(at..)?, encoding)?;
            for effect in instruction.effects.into_iter().flatten() {
                let Effect::MoveStack(by) = effect else { return None };
                popped = by.checked_add(popped)?;
            }
            let next = at + usize::from(instruction.size);
            let target =
                instruction.target.and_then(|by| at.checked_add_signed(by.try_into().ok()?));
            let target = target.filter(|&target| target < code.len());
            match (instruction.flow, target) {
                (Flow::Call | Flow::Data, _) => {}
                (Flow::Next, _) | (Flow::Branch, None) => paths.push_back((next, popped)),
                (Flow::Branch, Some(target)) => paths.extend([(next, popped), (target, popped)]),
                (Flow::Jump, Some(target)) => paths.push_back((target, popped)),
                (Flow::Jump | Flow::Return, _) if popped < 0 => return None,
                (Flow::Jump | Flow::Return, _) => {
                    return Some(Self { stack: entry.stack?.checked_add(popped), ..entry });
                }
            }
        }
        None
    }

    /// Whether the frame pointer leads to this function's return address.
    pub fn has_record(self) -> bool {
        // On RISC-V the frame pointer points just above the record.
        matches!(self.pointer, Pointer::Record | Pointer::Below(0))
            || self.saved_pointer.is_some_and(|slot| self.pointer == Pointer::Below(slot))
    }

    pub fn chain_head(self, abi: &Abi) -> ChainHead {
        match abi.kernel_walk {
            KernelWalk::OptionalLinks if self.is_linked => ChainHead::Own,
            KernelWalk::OptionalLinks => ChainHead::Callers,
            _ if self.has_record() => ChainHead::Own,
            _ if self.pointer == Pointer::Callers => ChainHead::Callers,
            _ => ChainHead::Lost,
        }
    }

    /// Whether a jump in this state can be a tail call: the function keeps nothing on the stack.
    pub fn allows_tail_call(self, abi: &Abi) -> bool {
        self.chain_head(abi) == ChainHead::Callers
            && (self.stack.is_none() || self.stack == Self::entry(abi).stack)
    }

    /// Whether the return address is still in the link register.
    pub fn keeps_link(self) -> bool {
        self.saved_link.is_none()
    }

    pub fn rules(self, abi: &Abi) -> Option<Rules> {
        let below = |column, distance: i32| Rule::Sum(column, i64::from(distance) + abi.frame_bias);
        let slot = |distance: i32| Rule::At(Column::CFA, -i64::from(distance) - abi.frame_bias);
        let cfa = match self.pointer {
            Pointer::Record => return None,
            Pointer::Below(distance) if self.has_record() || self.stack.is_none() => {
                below(abi.frame_pointer, distance)
            }
            _ => below(abi.stack_pointer, self.stack?),
        };
        let return_address =
            self.saved_link.map(slot).or(abi.link.map(|link| Rule::Sum(link, 0)))?;
        let saved = Vec::from_iter(self.saved_pointer.map(|at| (abi.frame_pointer, slot(at))));
        Some(Rules { cfa, return_address, saved, is_signal: false })
    }

    /// `None` if the effect needs a frame that other code has made.
    fn after(mut self, effect: Effect, entry: Self) -> Option<Self> {
        let slot = |distance| self.stack?.checked_sub(distance);
        match (effect, self.pointer) {
            // Code that pops its return address may push it anywhere.
            (Effect::MoveStack(by), _) => {
                self.stack = slot(by).filter(|&at| Some(at) >= entry.stack)
            }
            (Effect::LinkFrame, _) => self.is_linked = true,
            (Effect::UnlinkFrame, _) => self.is_linked = false,
            (Effect::EmptyStack, _) => self.stack = entry.stack,
            (Effect::StackFromPointer(_), Pointer::Callers) => return None,
            (Effect::StackFromPointer(by), Pointer::Below(at)) => self.stack = at.checked_sub(by),
            (Effect::StackFromPointer(_) | Effect::LoseStack, _) => self.stack = None,
            (Effect::Save(Kept::Link, at), _) => self.saved_link = self.saved_link.or(slot(at)),
            (Effect::Restore(Kept::Link, _), _) => self.saved_link = None,
            (Effect::Save(Kept::FramePointer, at), Pointer::Callers) => {
                self.saved_pointer = slot(at)
            }
            (Effect::Save(Kept::FramePointer, _), _) => {}
            (Effect::Restore(Kept::FramePointer, at), _)
                if slot(at).is_none_or(|slot| self.saved_pointer == Some(slot)) =>
            {
                (self.pointer, self.saved_pointer) = (Pointer::Callers, None);
            }
            (Effect::PointerFromStack(by), _) => {
                self.pointer = slot(by).map_or(Pointer::Record, Pointer::Below);
            }
            (Effect::MovePointer(by), Pointer::Below(at)) => {
                self.pointer = Pointer::Below(at.checked_sub(by)?);
            }
            (Effect::Restore(..) | Effect::MovePointer(_) | Effect::LosePointer, _) => {
                self.pointer = Pointer::Other;
            }
        }
        Some(self)
    }
}

/// The states of one function.
#[derive(Debug, Default)]
pub struct FrameStates {
    /// The state from each offset on, sorted. It is `None` in code that no path reaches.
    runs: Vec<(Offset, Option<FrameState>)>,
    /// Whether a path ends in a return or in a jump to other code.
    pub leaves: bool,
}

impl FrameStates {
    /// The result is empty if `code` is not a function, or its architecture's code is not read.
    pub fn of(code: &[u8], abi: &Abi, encoding: Encoding) -> Self {
        Self::follow(code, abi, encoding).unwrap_or_default()
    }

    fn follow(code: &[u8], abi: &Abi, encoding: Encoding) -> Option<Self> {
        abi.frame_use?;
        let mut read = abi.reader(code, encoding);
        let entry = FrameState::entry(abi);
        let mut is_seen = vec![false; code.len()];
        let mut stretches = Vec::new();
        let mut open = VecDeque::from([(0, entry)]);
        let mut leaves = false;
        let mut calls = false;
        while let Some((mut at, mut state)) = open.pop_front() {
            while !std::mem::replace(is_seen.get_mut(at)?, true) {
                let Some(frame_use) = read(at) else { break };
                let next = at + usize::from(frame_use.size);
                match stretches.last_mut() {
                    Some((_, end, same)) if *end == at && *same == state => *end = next,
                    _ => stretches.push((at, next, state)),
                }
                for &effect in frame_use.effects.iter().flatten() {
                    state = state.after(effect, entry)?;
                }
                let target = frame_use.target.map(|distance| at as i64 + distance);
                let inside = target.filter(|target| (0..code.len() as i64).contains(target));
                match (frame_use.flow, inside) {
                    (Flow::Next, _) => {}
                    (Flow::Jump | Flow::Branch, Some(to)) => open.push_front((to as usize, state)),
                    // A call may never return, so other paths to the next instruction come first.
                    // The path ends at a call that is made without any frame: that follows no ABI,
                    // and the callee may make the frame, as V8's builtins do.
                    (Flow::Call, _) if state != entry && next < code.len() => {
                        open.push_back((next, state));
                    }
                    (flow, _) => leaves |= flow == Flow::Return || state == entry,
                }
                calls |= frame_use.flow == Flow::Call;
                if !matches!(frame_use.flow, Flow::Next | Flow::Branch) {
                    break;
                }
                at = next;
            }
        }
        stretches.sort_unstable_by_key(|&(start, ..)| start);
        // A JIT may announce a row of stubs as one function. Each starts as the first does.
        let is_stubs = !calls && stretches.iter().all(|&(.., state)| state == entry) && {
            let starts = (0..code.len()).step_by(abi.alignment.into());
            let effects = starts.filter(|&at| !is_seen[at]).filter_map(&mut read);
            !effects.flat_map(|frame_use| frame_use.effects).any(|effect| {
                matches!(effect, Some(Effect::PointerFromStack(_) | Effect::Save(Kept::Link, _)))
            })
        };
        let unreached = is_stubs.then_some(entry);
        let mut runs = Vec::new();
        for (start, end, state) in stretches {
            while runs.pop_if(|(from, _): &mut (Offset, _)| from.0 as usize >= start).is_some() {}
            runs.extend([(Offset(start as u32), Some(state)), (Offset(end as u32), unreached)]);
        }
        Some(Self { runs, leaves })
    }

    pub fn at(&self, offset: Offset) -> Option<FrameState> {
        self.runs[..self.runs.partition_point(|&(from, _)| from <= offset)].last()?.1
    }

    /// Whether the kernel's walk starts at the function's own frame anywhere in it.
    pub fn links_frame(&self, abi: &Abi) -> bool {
        let mut states = self.runs.iter().filter_map(|&(_, state)| state);
        states.any(|state| state.chain_head(abi) == ChainHead::Own)
    }

    /// The state from each offset on.
    pub fn runs(&self) -> &[(Offset, Option<FrameState>)] {
        &self.runs
    }
}

//! The calls that a function makes, and the jumps by which it leaves.

use crate::ingest::chains::site_code::FunctionBytes;
use crate::isa::Flow;
use crate::isa::frames::{ChainHead, FrameState, Target};
use crate::model::{Address, Offset};

/// One call or jump. It holds for every process that has the function.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub kind: TransferKind,
    /// The last byte of the instruction, which is how a call chain names a call.
    pub last_byte: Offset,
    /// The address is a distance from the function's start. It is `None` for an indirect transfer.
    pub target: Option<Target>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferKind {
    /// A call from a frame that the kernel's walk sees.
    FramedCall,
    /// A call from a function that the kernel's walk skips.
    FramelessCall,
    TailCall,
    /// A jump that keeps the frame, to a part of the function that lies elsewhere: `f.cold`.
    Continuation,
}

/// `start` is where the function lies, which only matters for targets that are absolute.
pub fn transfers(bytes: &FunctionBytes, start: Address) -> Vec<Transfer> {
    let abi = bytes.abi;
    let states = bytes.states();
    let links_frame = states.links_frame(abi);
    let mut transfers = Vec::new();
    // Code that no direct jump reaches is taken for data or for exception handlers, unless the
    // function has a way there that cannot be followed.
    let mut has_hidden_paths = states.runs().is_empty();
    let mut unreached = Vec::new();
    let mut has_unlinked = false;
    let mut returns = false;
    for (offset, instruction) in bytes.sweep() {
        has_unlinked |= instruction.unlinks_frame();
        if instruction.flow == Flow::Next {
            continue;
        }
        returns |= instruction.flow == Flow::Return;
        let end = Offset(offset.0 + u32::from(instruction.size));
        let target = bytes.target(instruction, end, start).map(|target| target.relative_to(start));
        let state = states.at(offset);
        let (head, allows_tail_call) = match state {
            Some(state) => (state.chain_head(abi), state.allows_tail_call(abi)),
            None if links_frame && !has_unlinked => (ChainHead::Own, false),
            None => (ChainHead::Callers, true),
        };
        has_unlinked &= instruction.flow == Flow::Branch;
        has_hidden_paths |= match instruction.flow {
            Flow::Jump => state.is_some() && target.is_none(),
            Flow::Call => state == Some(FrameState::entry(abi)),
            _ => false,
        };
        let kind = match (instruction.flow, target) {
            (Flow::Call, _) if head == ChainHead::Own => TransferKind::FramedCall,
            (Flow::Call, _) if head == ChainHead::Callers => TransferKind::FramelessCall,
            (_, Some(Target::Code(to))) if to.0 < bytes.size().into() => continue,
            (Flow::Jump, None) if bytes.is_switch(end) => continue,
            (Flow::Jump, _) | (Flow::Branch, Some(_)) if allows_tail_call => TransferKind::TailCall,
            (Flow::Jump | Flow::Branch, Some(_)) if head == ChainHead::Own => {
                TransferKind::Continuation
            }
            // No call chain leads through code that has lost the frame pointer.
            _ => continue,
        };
        let list = if state.is_some() { &mut transfers } else { &mut unreached };
        list.push(Transfer { kind, last_byte: Offset(end.0 - 1), target });
    }
    if has_hidden_paths {
        transfers.append(&mut unreached);
    }
    // A function such as `__stack_chk_fail` ends the program, so no samples are taken below it.
    if !returns && transfers.iter().all(|it| it.kind == TransferKind::FramelessCall) {
        transfers.clear();
    }
    transfers
}

impl Target {
    fn relative_to(self, start: Address) -> Self {
        self.moved_by(start.0.wrapping_neg())
    }

    pub(super) fn moved_by(self, distance: u64) -> Self {
        match self {
            Self::Code(address) => Self::Code(Address(address.0.wrapping_add(distance))),
            Self::Slot(address) => Self::Slot(Address(address.0.wrapping_add(distance))),
        }
    }
}

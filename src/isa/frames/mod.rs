//! How a function's caller is found, as one table for each architecture.
//!
//! Unwind tables, signal frames, frame pointers and the reading of a prologue all come to the same
//! thing: [`Rules`] that give the caller's registers from the callee's.

mod states;

pub use states::{Effect, FrameState, FrameStates, FrameUse, Kept};

use super::Mode;
use crate::model::{Endian, LinkAddress, Offset};

/// A register by its DWARF number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column(pub u8);

impl Column {
    /// The program counter, where DWARF has no number for it.
    pub const PC: Self = Self(66);
    /// The canonical frame address, which is the caller's stack pointer plus [`Abi::frame_bias`].
    pub const CFA: Self = Self(67);
    /// In a list, a register that unwinding has no use for.
    pub const UNUSED: Self = Self(68);
    pub const COUNT: usize = 69;

    /// A list that starts with the columns in `first`, and has the others of `0..N` in their order.
    pub const fn list<const N: usize>(first: &[u8]) -> [Self; N] {
        let (mut list, mut at) = ([Self::UNUSED; N], 0);
        while at < N {
            list[at] = Self(if at < first.len() { first[at] } else { at as u8 });
            at += 1;
        }
        list
    }
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    /// A register plus a distance.
    Sum(Column, i64),
    /// The word in memory at such a sum.
    At(Column, i64),
    /// A DWARF expression.
    Expression(Box<[u8]>),
    AtExpression(Box<[u8]>),
    Undefined,
}

/// From the registers at one instruction to those of the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    pub cfa: Rule,
    /// Undefined in the outermost frame.
    pub return_address: Rule,
    /// The other registers keep their values.
    pub saved: Vec<(Column, Rule)>,
    /// Whether the next frame was interrupted, and did not make a call.
    pub is_signal: bool,
}

/// What the kernel follows for `perf record -g`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelWalk {
    /// A function that sets up no frame pointer hides its caller.
    FramePointers,
    /// Every frame links to its caller's, and two candidates stand for the first caller.
    BackChain,
    /// Links that code has only if it was built for them.
    Other,
}

/// The code that a signal handler returns to, and where it finds the interrupted registers.
pub struct SignalReturn {
    pub code: &'static [u8],
    /// How far above the stack pointer `registers` lie, a word each.
    pub distance: i64,
    pub registers: &'static [Column],
}

/// How a function's bytes are to be read.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub endian: Endian,
    pub mode: Mode,
}

/// Reads the instruction with which some bytes start.
pub type ReadFrameUse = fn(&[u8], Encoding) -> Option<FrameUse>;

/// Of a function that has a frame record from its prologue on, except at its returns.
pub struct PlainFrame {
    pub body: Offset,
    pub returns: Vec<Offset>,
}

/// Reads 32 bits of a file.
pub type ReadWord<'a> = &'a dyn Fn(LinkAddress) -> Option<u32>;

/// Unwind tables in a format of the architecture's own.
pub struct OwnTables {
    pub section: &'static str,
    /// The rules at an address, from the section at the given addresses.
    pub rules: fn(std::ops::Range<u64>, LinkAddress, ReadWord) -> Option<Rules>,
}

pub struct Abi {
    /// The size of an address, in bytes.
    pub word: u8,
    /// The registers of a sample, in the order of the architecture's `perf_regs.h`.
    pub sampled: &'static [Column],
    pub pc: Column,
    pub stack_pointer: Column,
    pub frame_pointer: Column,
    /// The register in which a call leaves its return address, unless it pushes that.
    pub link: Option<Column>,
    /// The bits of a return address that are no signature and no choice of instruction set.
    pub address_bits: u64,
    pub frame_bias: i64,
    pub kernel_walk: KernelWalk,
    /// What makes a compiler keep the links for that.
    pub chain_flag: &'static str,
    /// The rules for code about which nothing is known, if its frames usually link up.
    pub usual_rules: Option<fn(&Abi) -> Rules>,
    /// Those that need no unwind tables to be recognised.
    pub signal_returns: &'static [SignalReturn],
    pub own_tables: Option<OwnTables>,
    pub frame_use: Option<ReadFrameUse>,
    /// A quick look that spares the reading of most functions.
    pub plain_frame: fn(&[u8]) -> Option<PlainFrame>,
    /// Instructions start at multiples of this.
    pub alignment: u8,
    /// Whether a precise sample has the registers as its instruction left them.
    pub samples_retired: bool,
}

impl Abi {
    /// What most 64-bit architectures have in common.
    pub const USUAL: Self = Self {
        word: 8,
        sampled: &[],
        pc: Column::PC,
        stack_pointer: Column::UNUSED,
        frame_pointer: Column::UNUSED,
        link: None,
        address_bits: u64::MAX,
        frame_bias: 0,
        kernel_walk: KernelWalk::FramePointers,
        chain_flag: "-fno-omit-frame-pointer",
        usual_rules: None,
        signal_returns: &[],
        own_tables: None,
        frame_use: None,
        plain_frame: |_| None,
        alignment: 4,
        samples_retired: false,
    };

    /// The number that `perf_regs.h` gives the link register.
    pub fn sampled_link(&self) -> Option<u32> {
        self.sampled.iter().position(|&column| Some(column) == self.link).map(|at| at as u32)
    }

    /// The frame pointer points at its own earlier value, and the return address follows.
    pub fn frame_record_rules(&self) -> Rules {
        let word = i64::from(self.word);
        Rules {
            cfa: Rule::Sum(self.frame_pointer, 2 * word),
            return_address: Rule::At(Column::CFA, -word),
            saved: vec![(self.frame_pointer, Rule::At(Column::CFA, -2 * word))],
            is_signal: false,
        }
    }

    pub fn signal_rules(&self, signal: &SignalReturn) -> Rules {
        let slots = (signal.distance..).step_by(self.word.into());
        let slots = slots.map(|distance| Rule::At(self.stack_pointer, distance));
        let mut saved = Vec::from_iter(signal.registers.iter().copied().zip(slots));
        let pc = saved.extract_if(.., |(column, _)| *column == self.pc).next();
        let return_address = pc.map_or(Rule::Undefined, |(_, rule)| rule);
        Rules { cfa: Rule::Sum(self.stack_pointer, 0), return_address, saved, is_signal: true }
    }
}

//! How a function's caller is found, as one table for each architecture.
//!
//! Unwind tables, signal frames, frame pointers and the reading of a prologue all come to the same
//! thing: [`Rules`] that give the caller's registers from the callee's.

mod states;

pub use states::{ChainHead, Effect, FrameState, FrameStates, FrameUse, Kept};

use super::{Flow, Mode};
use crate::model::{Address, Endian, LinkAddress, Offset};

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
        let mut list = [Self::UNUSED; N];
        let mut at = 0;
        while at < N {
            list[at] = Self(if at < first.len() { first[at] } else { at as u8 });
            at += 1;
        }
        list
    }
}

/// Where a register of the caller comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    /// A register plus a distance.
    Sum(Column, i64),
    /// The word in memory at a register plus a distance.
    At(Column, i64),
    /// A DWARF expression.
    Expression(Box<[u8]>),
    AtExpression(Box<[u8]>),
    Undefined,
}

/// How to get the caller's registers from the registers at one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    pub cfa: Rule,
    /// [`Rule::Undefined`] in the outermost frame.
    pub return_address: Rule,
    /// Registers that are not listed keep their values.
    pub saved: Vec<(Column, Rule)>,
    /// Whether the next frame was interrupted, and did not make a call.
    pub is_signal: bool,
}

/// What the kernel follows for `perf record -g`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelWalk {
    /// A function that sets up no frame pointer hides its caller.
    FramePointers,
    /// Every frame links to its caller's. The kernel records two candidates for the first caller.
    BackChain,
    /// Frames link up only in code that was built for that, and not through
    /// [`Abi::frame_pointer`]. A function that has not linked its frame hides its caller.
    OptionalLinks,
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

/// Decodes the instruction at the start of some bytes.
pub type ReadFrameUse = fn(&[u8], Encoding) -> Option<FrameUse>;

/// Decodes the instruction at any offset of one function.
pub type FrameReader<'a> = Box<dyn FnMut(usize) -> Option<FrameUse> + 'a>;

/// Where a call or a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Code(Address),
    /// It goes to the address that is stored here, such as in a GOT slot.
    Slot(Address),
}

/// Finds the target of a call or a jump that has no [`FrameUse::target`]. The arguments are the
/// code up to the end of that instruction, and the address of that end.
pub type ReadComputedTarget = fn(&[u8], Address, Encoding) -> Option<Target>;

/// A function that has a frame record from the start of its `body` on, except at its `returns`.
pub struct PlainFrame {
    pub body: Offset,
    pub returns: Vec<Offset>,
}

/// Whether a function starts at an aligned address, judged by the bytes before it and from it on.
pub type StartsFunction = fn(&[u8], &[u8]) -> bool;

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
    /// The mask that strips a return address of its pointer signature and its Thumb bit.
    pub address_bits: u64,
    /// How far the canonical frame address lies above the caller's stack pointer.
    pub frame_bias: i64,
    pub kernel_walk: KernelWalk,
    /// Whether the kernel records the link register in place of the first return address that its
    /// walk finds.
    pub chain_starts_with_link: bool,
    /// The compiler flag that keeps the links which the kernel follows.
    pub chain_flag: &'static str,
    /// The rules for code about which nothing is known, if its frames usually link up.
    pub usual_rules: Option<fn(&Abi) -> Rules>,
    /// The signal trampolines that are recognised by their code, without unwind tables.
    pub signal_returns: &'static [SignalReturn],
    pub own_tables: Option<OwnTables>,
    pub frame_use: Option<ReadFrameUse>,
    /// Gives the same answers as `frame_use`. It is for a decoder that is slow to set up.
    pub frame_reader: Option<fn(&[u8]) -> FrameReader>,
    pub computed_target: ReadComputedTarget,
    /// Whether the indirect jump with which some code ends is that of a `switch`, and not a tail
    /// call.
    pub ends_in_switch: fn(&[u8]) -> bool,
    /// Recognises the usual prologue and epilogue, so that most functions need no decoding.
    pub plain_frame: fn(&[u8]) -> Option<PlainFrame>,
    /// A quick test of a function's bytes. It is false only if no instruction in them can set up a
    /// frame pointer.
    pub may_link_frame: fn(&[u8]) -> bool,
    pub starts_function: Option<StartsFunction>,
    /// The trap that JITs put between functions, and nowhere else twice in a row.
    pub trap: &'static [u8],
    /// Other bytes that often come just before a function: a return, or the end of a no-op.
    pub fillers: &'static [&'static [u8]],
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
        chain_starts_with_link: false,
        chain_flag: "-fno-omit-frame-pointer",
        usual_rules: None,
        signal_returns: &[],
        own_tables: None,
        frame_use: None,
        frame_reader: None,
        computed_target: |_, _, _| None,
        ends_in_switch: |_| false,
        plain_frame: |_| None,
        may_link_frame: |_| true,
        starts_function: None,
        trap: &[0; 4],
        fillers: &[],
        alignment: 4,
        samples_retired: false,
    };

    /// The number that `perf_regs.h` gives the link register.
    pub fn sampled_link(&self) -> Option<u32> {
        self.sampled.iter().position(|&column| Some(column) == self.link).map(|at| at as u32)
    }

    /// A decoder for many instructions of `code`.
    pub fn reader<'a>(&self, code: &'a [u8], encoding: Encoding) -> FrameReader<'a> {
        match (self.frame_reader, self.frame_use) {
            (Some(new), _) => new(code),
            (None, read) => Box::new(move |at| read?(code.get(at..)?, encoding)),
        }
    }

    /// The call with which `code` ends, if it may end with one. Where instructions differ in
    /// length, the end of another instruction can look like a call.
    pub fn last_call(&self, code: &[u8], encoding: Encoding) -> Option<FrameUse> {
        // The sizes of direct calls come first. Then a call with a prefix comes before one without.
        [5, 4, 7, 6, 3, 2, 8].into_iter().find_map(|size: u8| {
            let start = code.len().checked_sub(size.into())?;
            self.frame_use?(&code[start..], encoding)
                .filter(|call| call.flow == Flow::Call && call.size == size)
        })
    }

    /// The target of `instruction`, which is the last one in `code` and ends at the address `end`.
    pub fn target(
        &self,
        instruction: FrameUse,
        code: &[u8],
        end: Address,
        encoding: Encoding,
    ) -> Option<Target> {
        let Some(distance) = instruction.target else {
            return (self.computed_target)(code, end, encoding);
        };
        let start = end.0.wrapping_sub(instruction.size.into());
        Some(Target::Code(Address(start.wrapping_add_signed(distance))))
    }

    /// The rules where the frame pointer points at its own earlier value, and the return address
    /// follows.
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

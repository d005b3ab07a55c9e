//! The input and the output of disassembly. Later stages read the decoded fields, never the text.

use super::Facts;
use crate::model::{Address, Machine, Offset};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::sync::Arc;

/// One function's bytes, and what else is known about them.
#[derive(Clone, Copy)]
pub struct MachineCode<'a> {
    pub machine: Machine,
    pub address: Address,
    pub bytes: &'a [u8],
    /// The offsets at which the file's mapping symbols change the [`Mode`], in order.
    pub modes: &'a [(Offset, Mode)],
    /// The sampled offsets, in order. Each is known to start an instruction.
    pub executed: &'a [Offset],
    /// Reads bytes outside the function, such as a jump table in `.rodata`.
    pub read: &'a dyn Fn(Address, usize) -> Option<Vec<u8>>,
}

impl MachineCode<'_> {
    pub(super) fn mode_at(&self, offset: Offset) -> Mode {
        let before = self.modes.partition_point(|&(start, _)| start <= offset);
        self.modes[..before].last().map_or(Mode::Code, |&(_, mode)| mode)
    }
}

/// What a mapping symbol, or bit 0 of an ARM symbol, says about the bytes that follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The machine's main instruction set.
    Code,
    Thumb,
    Data,
}

/// How x86 operands are written. The other architectures have one syntax each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Att,
    Intel,
}

/// One row of a disassembly. The rows of a function are in order and cover each of its bytes once.
///
/// A function may have millions of rows, so equal rows share their text and their facts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    pub offset: Offset,
    pub size: u32,
    pub flow: Flow,
    /// Whether the next row can run after this one. It can after a branch, a call and a conditional
    /// return. It cannot after a jump, a return or a trap such as `ud2`.
    pub falls_through: bool,
    /// Where a direct jump, branch or call goes.
    pub target: Option<Address>,
    /// Where an indirect jump can go, if its table could be read.
    pub table: Targets,
    /// An address that the instruction refers to, other than its direct target.
    pub reference: Option<Reference>,
    /// Whether the instruction accesses memory through the stack pointer, or through a frame
    /// pointer that the function has set up.
    pub on_stack: bool,
    pub facts: Arc<Facts>,
    pub text: Arc<Text>,
}

impl Instruction {
    pub fn opcode(&self) -> Opcode {
        Opcode(FxBuildHasher.hash_one(self.text.mnemonic()))
    }
}

/// A hash of the mnemonic, which is equal for instructions that differ only in their operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(u64);

/// The distinct targets of a jump table, in order. Jumps through the same table share them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Targets(Option<Arc<Vec<Offset>>>);

impl std::ops::Deref for Targets {
    type Target = [Offset];

    fn deref(&self) -> &[Offset] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl FromIterator<Offset> for Targets {
    fn from_iter<I: IntoIterator<Item = Offset>>(offsets: I) -> Self {
        let mut offsets = Vec::from_iter(offsets);
        offsets.sort_unstable();
        offsets.dedup();
        Self((!offsets.is_empty()).then(|| offsets.into()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    /// An unconditional jump, direct or indirect.
    Jump,
    /// A conditional jump.
    Branch,
    Call,
    Return,
    /// Bytes that are not code.
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// `size` bytes are read or written at `address`. The size is 0 if only the address is taken.
    Memory { address: Address, size: u32 },
    /// The target of an indirect call or jump, which earlier instructions put in its register.
    Destination(Address),
}

impl Reference {
    pub fn address(self) -> Address {
        let (Self::Memory { address, .. } | Self::Destination(address)) = self;
        address
    }
}

/// An architectural register, numbered below 128. `al`, `eax` and `rax` are the same register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u8);

/// A set of registers. The flags count as registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Registers(u128);

impl Registers {
    pub(super) const fn numbered(numbers: &[u8]) -> Self {
        match numbers {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first | Self::numbered(rest).0),
        }
    }

    pub fn insert(&mut self, register: Register) {
        self.0 |= Self::bit(register);
    }

    pub fn contains(self, register: Register) -> bool {
        self.0 & Self::bit(register) != 0
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    fn bit(register: Register) -> u128 {
        1u128.checked_shl(register.0.into()).unwrap_or(0)
    }
}

impl FromIterator<Register> for Registers {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        Self(registers.into_iter().fold(0, |set, register| set | Self::bit(register)))
    }
}

/// What a piece of an instruction's text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The mnemonic with its prefixes, or a data directive. One space follows it if there are
    /// operands.
    Mnemonic,
    Register(Register),
    Number,
    /// The direct target, in hex without `0x`. A listing replaces it with a label or a name.
    Target,
    Other,
}

/// An instruction as objdump prints it, split into pieces by role.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    string: String,
    /// Where each piece ends in `string`.
    pieces: Vec<(u32, Role)>,
}

impl Text {
    pub fn push(&mut self, role: Role, piece: &str) {
        self.string.push_str(piece);
        let end = self.string.len() as u32;
        match self.pieces.last_mut() {
            Some(last) if last.1 == role => last.0 = end,
            _ => self.pieces.push((end, role)),
        }
    }

    /// Starts a text with its mnemonic, and reserves room for typical operands.
    pub(super) fn starting(mnemonic: &str) -> Self {
        let mut text = Self { string: String::with_capacity(32), pieces: Vec::with_capacity(8) };
        text.push(Role::Mnemonic, mnemonic);
        text
    }

    /// A directive with one number of `size` bytes: `.long 0x000000ff`.
    pub(super) fn directive(name: &str, size: u32, value: u64) -> Self {
        let mut text = Self::starting(name);
        text.push(Role::Other, " ");
        text.push(Role::Number, &format!("{value:#0width$x}", width = 2 + 2 * size as usize));
        text
    }

    pub fn as_str(&self) -> &str {
        &self.string
    }

    pub(super) fn mnemonic(&self) -> &str {
        self.pieces().next().map_or("", |(_, mnemonic)| mnemonic)
    }

    pub fn pieces(&self) -> impl Iterator<Item = (Role, &str)> {
        self.pieces.iter().scan(0, |start, &(end, role)| {
            let piece = &self.string[std::mem::replace(start, end as usize)..end as usize];
            Some((role, piece))
        })
    }
}

//! An instruction's text with its addresses explained: labels, names and constants.

use rustc_hash::FxHashMap;

use super::source::Sources;
use super::{Annotation, Line, Options, Role};
use crate::ingest::{Located, Routine};
use crate::isa::{self, Flow, Instruction, Reference, Register};
use crate::model::{Address, Endian, Offset};

/// Operands start in this column, unless the mnemonic is longer.
const MNEMONIC_WIDTH: usize = 7;

#[derive(Clone, Debug)]
pub(super) enum Operand {
    /// Where a jump or call leaves for.
    Leaves(Located),
    /// A variable or function that is read, written or pointed at.
    Names(Located),
    /// A constant in the function's own pool.
    Value(Offset, String),
    /// A place in the function itself.
    Local(Offset),
    Unnamed(Address),
}

pub(super) fn explain(annotation: &Annotation) -> FxHashMap<usize, Operand> {
    let routine = &annotation.routine;
    let mut known = FxHashMap::<Address, Option<Located>>::default();
    let mut locate = |address| {
        let look_up = || annotation.view.recording().locate(routine, address);
        known.entry(address).or_insert_with(look_up).clone()
    };
    let mut explain = |instruction: &Instruction| {
        if let Some(target) = instruction.target {
            return match annotation.offset_of(target) {
                None => locate(target).map(Operand::Leaves),
                // A function that calls itself is named like any other callee.
                Some(_) if instruction.flow == Flow::Call => {
                    locate(target).filter(|to| to.distance == 0).map(Operand::Leaves)
                }
                Some(_) => None,
            };
        }
        Some(match instruction.reference? {
            Reference::Destination(address) => {
                locate(address).map_or(Operand::Unnamed(address), Operand::Leaves)
            }
            Reference::Memory { address, size } => match annotation.offset_of(address) {
                Some(at) => constant(annotation, at, size)
                    .map_or(Operand::Local(at), |v| Operand::Value(at, v)),
                None => locate(address).map_or(Operand::Unnamed(address), Operand::Names),
            },
        })
    };
    let instructions = annotation.instructions.iter().enumerate();
    instructions.filter_map(|(index, instruction)| Some((index, explain(instruction)?))).collect()
}

/// Up to 8 bytes as one number, and a vector as its 32-bit lanes.
fn constant(annotation: &Annotation, at: Offset, size: u32) -> Option<String> {
    let bytes = annotation.bytes.get(at.0 as usize..)?.get(..size as usize).filter(|_| size > 0)?;
    let endian = annotation.machine?.endian;
    let number = |bytes: &[u8]| {
        let mut digits: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        if endian == Endian::Little {
            digits.reverse();
        }
        format!("0x{}", digits.concat())
    };
    let lanes: Vec<_> = bytes.chunks(if size <= 8 { 8 } else { 4 }).map(number).collect();
    let splat = lanes.len() > 1 && lanes.iter().all(|lane| *lane == lanes[0]);
    Some(if splat { format!("{} × {}", lanes.len(), lanes[0]) } else { lanes.join(" ") })
}

fn name(located: &Located) -> String {
    match located.distance {
        0 => located.name.clone(),
        distance => format!("{}+{distance:#x}", located.name),
    }
}

impl Annotation {
    /// `address` as an offset, if it lies in the function's code.
    pub fn offset_of(&self, address: Address) -> Option<Offset> {
        let last = self.instructions.last()?;
        address.within(self.routine.address, last.offset.0.saturating_add(last.size))
    }

    /// How an offset is written, in hex and without a colon.
    pub fn label(&self, offset: Offset, options: &Options) -> String {
        let absolute = options.addresses || options.raw;
        format!(
            "{:x}",
            if absolute { self.routine.address.plus(offset).0 } else { offset.0.into() }
        )
    }

    /// The name of the function that a direct call or jump leaves for.
    pub fn callee(&self, index: usize) -> Option<&str> {
        match self.operands.get(&index)? {
            Operand::Leaves(to) => Some(&to.name),
            _ => None,
        }
    }

    /// The function that the instruction leaves for or points at, and the offset in it.
    pub fn destination(&self, index: usize) -> Option<(&Routine, Offset)> {
        match self.operands.get(&index)? {
            Operand::Leaves(to) | Operand::Names(to) => {
                Some((to.routine.as_ref()?, Offset(to.distance.try_into().ok()?)))
            }
            _ => None,
        }
    }

    /// The row of this function that the instruction goes to or refers to.
    pub fn local_destination(&self, index: usize) -> Option<usize> {
        match self.operands.get(&index) {
            Some(&(Operand::Value(offset, _) | Operand::Local(offset))) => self.at(offset),
            Some(_) => None,
            None => self.at(self.offset_of(self.instructions[index].target?)?),
        }
    }

    /// The instruction as it is shown, with the uses of `register` marked. If `aligned`, the
    /// operands start in a column.
    pub fn text(
        &self,
        index: usize,
        options: &Options,
        register: Option<Register>,
        aligned: bool,
    ) -> Line {
        let instruction = &self.instructions[index];
        let mut line = Line::default();
        for (role, piece) in instruction.text.pieces() {
            match role {
                isa::Role::Target => line.append(self.target_text(index, piece, options)),
                isa::Role::Mnemonic if aligned => {
                    let role =
                        if instruction.flow == Flow::Data { Role::Faint } else { Role::Mnemonic };
                    line.push(role, piece).pad_to(MNEMONIC_WIDTH)
                }
                isa::Role::Register(used) if Some(used) == register => {
                    line.push(Role::Match, piece)
                }
                isa::Role::Register(_) => line.push(Role::Register, piece),
                isa::Role::Number => line.push(Role::Number, piece),
                isa::Role::Mnemonic | isa::Role::Other => line.push(Role::Plain, piece),
            };
        }
        line
    }

    fn target_text(&self, index: usize, raw: &str, options: &Options) -> Line {
        let local = self.instructions[index].target.and_then(|target| self.offset_of(target));
        match (self.operands.get(&index), local) {
            (Some(Operand::Leaves(to)), _) if options.raw => {
                Line::of(Role::Name, format!("{raw} <{}>", name(to)))
            }
            (Some(Operand::Leaves(to)), _) => Line::of(Role::Name, name(to)),
            (_, Some(offset)) if options.raw => {
                Line::of(Role::Label, format!("{raw} <{}+{:#x}>", self.routine.name, offset.0))
            }
            (_, Some(offset)) => Line::of(Role::Label, self.label(offset, options)),
            _ => Line::of(Role::Number, format!("0x{raw}")),
        }
    }

    /// The texts that a search looks at for the instruction.
    pub fn searchable(&self, index: usize, options: &Options) -> impl Iterator<Item = String> {
        let label = self.label(self.instructions[index].offset, options) + ":";
        let is_labelled = !self.graph.incoming(index).is_empty();
        let starts_line = |sources: &Sources| sources.starts_line(index);
        let has_source = options.source && self.sources.as_ref().is_some_and(starts_line);
        let parts = [
            Some(self.text(index, options, None, false).to_string()),
            is_labelled.then_some(label),
            self.remark(index, options),
            has_source.then(|| self.source_line(index, options).to_string()),
        ];
        parts.into_iter().flatten().chain(self.comments_at(index).map(String::from))
    }

    /// What the instruction's operand stands for, where its text does not say.
    pub fn remark(&self, index: usize, options: &Options) -> Option<String> {
        let is_direct = self.instructions[index].target.is_some();
        Some(match self.operands.get(&index)? {
            // A function's cold part, or another compilation, goes by the same name.
            Operand::Leaves(Located { routine: Some(other), .. })
                if other.name == self.routine.name && other.address != self.routine.address =>
            {
                format!("the one at {}", other.address)
            }
            _ if is_direct => return None,
            Operand::Leaves(located) | Operand::Names(located) => name(located),
            Operand::Value(_, value) => value.clone(),
            Operand::Local(offset) => self.label(*offset, options),
            Operand::Unnamed(address) => address.to_string(),
        })
    }
}

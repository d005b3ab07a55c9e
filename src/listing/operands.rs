//! An instruction's text with its addresses explained: labels, names and constants.

use super::{Line, Options, Role, short_name};
use crate::analysis::{Annotation, Disassembly, ExitKind, Operand, Sources};
use crate::ingest::Located;
use crate::isa::{self, Flow, Register};
use crate::model::{Endian, Offset};

/// Operands start in this column, unless the mnemonic is longer.
const MNEMONIC_WIDTH: usize = 7;

/// Formats a constant: up to 8 bytes as one number, and a vector as its 32-bit lanes.
fn constant(code: &Disassembly, at: Offset, size: u32) -> Option<String> {
    let bytes = &code.bytes[at.0 as usize..][..size as usize];
    let endian = code.machine?.endian;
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

impl Disassembly {
    /// How an offset is written, in hex and without a colon.
    pub fn label(&self, offset: Offset, options: &Options) -> String {
        let absolute = options.addresses || options.raw;
        let at = if absolute { self.function_ref.address.plus(offset).0 } else { offset.0.into() };
        format!("{at:x}")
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
            (Some(Operand::Leaves(to)), _) => Line::of_name(Role::Name, name(to)),
            (_, Some(offset)) if options.raw => {
                Line::of(Role::Label, format!("{raw} <{}+{:#x}>", self.function_ref.name, offset.0))
            }
            (_, Some(offset)) => Line::of(Role::Label, self.label(offset, options)),
            _ => Line::of(Role::Number, format!("0x{raw}")),
        }
    }

    /// The comment that explains the instruction's operand, if its text does not.
    pub fn remark(&self, index: usize, options: &Options) -> Option<String> {
        let is_direct = self.instructions[index].target.is_some();
        let float = self.instructions[index].facts.constant.map(|float| format!("= {float}"));
        let Some(operand) = self.operands.get(&index) else { return float };
        Some(match operand {
            // A function's cold part, or another compilation, has the same name, so give its
            // address.
            Operand::Leaves(Located { function_ref: Some(other), .. })
                if other.name == self.function_ref.name
                    && other.address != self.function_ref.address =>
            {
                format!("the one at {}", other.address)
            }
            _ if is_direct => return None,
            Operand::Leaves(located) | Operand::Names(located) => name(located),
            &Operand::Value(at, size) => {
                Vec::from_iter(constant(self, at, size).into_iter().chain(float)).join(" ")
            }
            Operand::Local(offset) => self.label(*offset, options),
            Operand::Unnamed(address) => address.to_string(),
        })
    }
}

impl Annotation {
    /// When and why the guard at `index` fired, if it did.
    pub fn describe_fired(&self, index: usize) -> Option<String> {
        let mut own = self.deopts.iter().filter(|(_, guard)| *guard == Some(index));
        let first = super::describe_deopt(&self.view, &own.next()?.0);
        Some(match own.map(|(deopt, _)| deopt.count).sum() {
            0 => first,
            more => format!("{first}, and {} more", super::count(more)),
        })
    }

    /// Whether the jump is a guard that would deoptimise, and a log shows which of those have fired.
    pub(super) fn is_quiet_guard(&self, jump: usize) -> bool {
        self.exit_from(jump).is_some_and(|exit| exit.ending == ExitKind::Deoptimisation)
            && self.view.recording().has_jit_log()
            && self.deopts.iter().all(|(_, guard)| guard.is_some())
    }

    /// Describes the cold exit that the instruction jumps to.
    pub fn describe_exit(&self, jump: usize) -> Option<String> {
        let exit = self.exit_from(jump)?;
        let reason = self.code.traps.get(&exit.last).map(|reason| format!(": {reason}"));
        Some(match (exit.ending, self.code.callee(exit.last)) {
            (ExitKind::Deoptimisation, _) => "deoptimises".into(),
            (ExitKind::UncommonTrap, _) => format!("uncommon trap{}", reason.unwrap_or_default()),
            (ExitKind::Bounds, _) => "bounds check".into(),
            (ExitKind::Failure, Some(callee)) => format!("fails in {}", short_name(callee, 24)),
            (ExitKind::Failure, None) => "fails".into(),
            (ExitKind::Trap, _) => "traps".into(),
            (ExitKind::Departure, _) => "exit".into(),
            (ExitKind::SlowPath, _) => "slow path".into(),
        })
    }

    /// The texts that a search looks at for the instruction.
    pub fn searchable(&self, index: usize, options: &Options) -> impl Iterator<Item = String> {
        let label = self.code.label(self.code.instructions[index].offset, options) + ":";
        let is_labelled = !self.code.graph.incoming(index).is_empty();
        let starts_line = |sources: &Sources| sources.starts_line(index);
        let has_source = options.source && self.sources.as_deref().is_some_and(starts_line);
        let parts = [
            Some(self.code.text(index, options, None, false).to_string()),
            is_labelled.then_some(label),
            self.code.remark(index, options),
            self.describe_fired(index).or_else(|| self.describe_exit(index)),
            has_source.then(|| self.source_line(index, options).to_string()),
        ];
        parts.into_iter().flatten().chain(self.code.comments_at(index).map(String::from))
    }
}

//! One run of instructions at a time, for those who find out where a function is by following it.

use super::candidates::Candidate;
use super::table::Table;
use super::values::Values;
use crate::isa::decoder::{Decoder, Look};
use crate::isa::{Flow, Instruction, MachineCode, Mode, Reference};
use crate::model::{Address, Offset};

/// A table of unchecked length ends before an entry that leads further from its jump, in bytes.
const FARTHEST_CASE: u64 = 32 << 10;

pub struct Traced {
    pub instruction: Instruction,
    /// Whether data decodes to it more often than a compiler emits it.
    pub is_rare: bool,
    /// The start and size of the known memory that it only reads, or of its jump table.
    pub constant: Option<(Address, u32)>,
    /// Where its jump table leads, in the code or outside it.
    pub cases: Vec<Address>,
}

pub fn straight_run(code: &MachineCode, decoder: &mut dyn Decoder) -> Vec<Traced> {
    let mode = code.modes.first().map_or(Mode::Code, |&(_, mode)| mode);
    let (mut run, mut values, mut offset) = (Vec::new(), Values::default(), Offset(0));
    while (offset.0 as usize) < code.bytes.len()
        && let Some(decoded) =
            decoder.decode(code, offset, mode).filter(|it| it.look != Look::Nonsense)
    {
        let candidate = Candidate::new(decoded, Into::into);
        let end = Offset(offset.0 + candidate.instruction.size);
        let findings = values.run(&candidate, code.address.plus(end), decoder.convention());
        let instruction =
            Instruction { offset, reference: findings.reference, ..candidate.instruction };
        let table =
            findings.table.filter(|_| matches!(instruction.flow, Flow::Jump | Flow::Branch));
        let cases = table.map_or(Vec::new(), |table| cases(table, code, code.address.plus(offset)));
        let constant = match (table, findings.reference) {
            (Some(table), _) => Some((table.start, cases.len() as u32 * u32::from(table.size))),
            (_, Some(Reference::Memory { address, size })) if !instruction.facts.stores => {
                Some((address, size))
            }
            _ => None,
        };
        let (constant, goes_on) =
            (constant.filter(|&(_, size)| size > 0), instruction.falls_through);
        run.push(Traced { instruction, is_rare: candidate.look == Look::Rare, constant, cases });
        if !goes_on {
            break;
        }
        offset = end;
    }
    run
}

fn cases(table: Table, code: &MachineCode, jump: Address) -> Vec<Address> {
    let is_near = |case: &Address| table.is_checked() || case.0.abs_diff(jump.0) <= FARTHEST_CASE;
    table.destinations(code).map(|(_, case)| case).take_while(is_near).collect()
}

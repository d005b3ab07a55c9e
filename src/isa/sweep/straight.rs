//! Decodes one straight run of instructions, for callers that find a function's extent by following
//! its control flow.

use super::candidates::Candidate;
use super::table::JumpTable;
use super::values::Values;
use crate::isa::decoder::{Convention, Decoder, Rarity};
use crate::isa::{Flow, Instruction, MachineCode, Mode, Reference};
use crate::model::{Address, Offset};

/// A table of unchecked length ends at the first entry whose target is more than this many bytes
/// from the jump.
const MAX_CASE_DISTANCE: u64 = 32 << 10;

/// One instruction of a straight run.
pub struct Traced {
    pub instruction: Instruction,
    /// Whether data decodes to this instruction more often than a compiler emits it.
    pub is_rare: bool,
    /// The address and size of the constant that the instruction reads, or of its jump table.
    pub constant: Option<(Address, u32)>,
    /// The targets of its jump table, which may lie outside the code.
    pub cases: Vec<Address>,
}

pub fn straight_run(
    code: &MachineCode,
    convention: Convention,
    decoder: &mut dyn Decoder,
) -> Vec<Traced> {
    let mode = code.modes.first().map_or(Mode::Code, |&(_, mode)| mode);
    let mut run = Vec::new();
    let mut values = Values::default();
    let mut offset = Offset(0);
    while (offset.0 as usize) < code.bytes.len()
        && let Some(decoded) =
            decoder.decode(code, offset, mode).filter(|it| it.rarity != Rarity::Never)
    {
        let candidate = Candidate::new(decoded, Into::into);
        let end = Offset(offset.0 + candidate.instruction.size);
        let info = values.run(&candidate, code.address.plus(end), convention);
        let instruction =
            Instruction { offset, reference: info.reference, ..candidate.instruction };
        let table = match instruction.flow {
            Flow::Jump | Flow::Branch => info.table,
            _ => None,
        };
        let cases = table.map_or(Vec::new(), |table| cases(table, code, code.address.plus(offset)));
        let constant = match (table, info.reference) {
            (Some(table), _) => Some((table.start, cases.len() as u32 * u32::from(table.size))),
            (_, Some(Reference::Memory { address, size })) if !instruction.facts.stores => {
                Some((address, size))
            }
            _ => None,
        };
        let constant = constant.filter(|&(_, size)| size > 0);
        let goes_on = instruction.falls_through;
        run.push(Traced {
            instruction,
            is_rare: candidate.rarity == Rarity::Rare,
            constant,
            cases,
        });
        if !goes_on {
            break;
        }
        offset = end;
    }
    run
}

fn cases(table: JumpTable, code: &MachineCode, jump: Address) -> Vec<Address> {
    let is_near =
        |case: &Address| table.is_checked() || case.0.abs_diff(jump.0) <= MAX_CASE_DISTANCE;
    table.destinations(code).map(|(_, case)| case).take_while(is_near).collect()
}

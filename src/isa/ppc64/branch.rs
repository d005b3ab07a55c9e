//! POWER's branches: their flow, and objdump's extended mnemonics for them.

use super::forms::condition_bit;
use super::primary;
use super::registers::{COUNT, LINK, condition_field};
use crate::isa::decoder::{Decoded, Word};
use crate::isa::operands::{AsmText, TARGET};
use crate::isa::{Flow, Register};
use crate::model::Address;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Destination {
    Direct,
    Link,
    Count,
    TargetRegister,
}

/// The BO and BI fields of a branch: whether it tests a condition bit or decrements the count
/// register, and which bit it tests.
#[derive(Clone, Copy)]
struct Condition {
    options: u32,
    bit: u32,
}

impl Condition {
    const ALWAYS: Self = Self { options: 20, bit: 0 };

    fn tests(self) -> bool {
        self.options & 16 == 0
    }

    fn counts(self) -> bool {
        self.options & 4 == 0
    }

    fn hint(self) -> &'static str {
        let bits = match (self.tests(), self.counts()) {
            (true, false) => self.options & 3,
            (false, true) => self.options >> 2 & 2 | self.options & 1,
            _ => 0,
        };
        ["", "", "-", "+"][bits as usize]
    }

    /// What follows the `b` of the mnemonic, and the operands that say which bit is tested.
    fn asm(self) -> (String, Vec<String>) {
        let if_set = self.options & 8 != 0;
        let count = if self.options & 2 == 0 { "dnz" } else { "dz" };
        match (self.tests(), self.counts()) {
            (true, false) => {
                let names =
                    if if_set { ["lt", "gt", "eq", "so"] } else { ["ge", "le", "ne", "ns"] };
                let field = (self.bit >= 4).then(|| format!("cr{}", self.bit / 4));
                (names[self.bit as usize % 4].into(), field.into_iter().collect())
            }
            (true, true) => (
                format!("{count}{}", if if_set { 't' } else { 'f' }),
                vec![condition_bit(self.bit)],
            ),
            (false, true) if self.bit == 0 => (count.into(), Vec::new()),
            (false, false) if self.bit == 0 => (String::new(), Vec::new()),
            _ => self.numbers(),
        }
    }

    fn numbers(self) -> (String, Vec<String>) {
        ("c".into(), vec![self.options.to_string(), condition_bit(self.bit)])
    }
}

/// Whether this is `bcl 20,31` to the next instruction, which only reads the program counter.
pub fn reads_program_counter(word: Word) -> bool {
    matches!(word.0, 0x429f_0005 | 0x4800_0005)
}

/// If `word` is a branch, returns its text, and sets its flow and its implied registers.
pub fn decode(word: Word, address: Address, decoded: &mut Decoded) -> Option<AsmText> {
    let conditional = Condition { options: word.bits(21, 5), bit: word.bits(16, 5) };
    let (destination, condition, distance) = match (primary(word), word.bits(1, 10)) {
        (18, _) => (Destination::Direct, Condition::ALWAYS, word.signed(2, 24) << 2),
        (16, _) => (Destination::Direct, conditional, word.signed(2, 14) << 2),
        (19, 16) => (Destination::Link, conditional, 0),
        (19, 528) => (Destination::Count, conditional, 0),
        (19, 560) => (Destination::TargetRegister, conditional, 0),
        _ => return None,
    };
    let links = word.bit(0);
    let absolute = destination == Destination::Direct && word.bit(1);
    if destination == Destination::Direct {
        let base = if absolute { 0 } else { address.0 };
        decoded.target = Some(Address(base.wrapping_add_signed(distance)));
    }
    let flow = match destination {
        _ if reads_program_counter(word) => Flow::Next,
        _ if links => Flow::Call,
        Destination::Link => Flow::Return,
        _ => Flow::Jump,
    };
    decoded.transfers(flow, flow == Flow::Next || condition.tests() || condition.counts());
    set_registers(destination, condition, links, decoded);

    // The count register cannot both be decremented and be the destination. Linux uses that form as
    // a hint.
    let is_hint = destination == Destination::Count && condition.counts();
    let (name, mut operands) = if is_hint { condition.numbers() } else { condition.asm() };
    let via = match destination {
        Destination::Direct => "",
        Destination::Link => "lr",
        Destination::Count => "ctr",
        Destination::TargetRegister => "tar",
    };
    if destination == Destination::Direct {
        operands.push(TARGET.into());
    }
    let link = if links { "l" } else { "" };
    let absolute = if absolute { "a" } else { "" };
    let mnemonic = format!("b{name}{via}{link}{absolute}{}", condition.hint());
    Some(AsmText::new(mnemonic, operands.join(",")))
}

fn set_registers(
    destination: Destination,
    condition: Condition,
    links: bool,
    decoded: &mut Decoded,
) {
    let reads = [
        (condition.tests(), condition_field(condition.bit / 4)),
        (condition.counts() || destination == Destination::Count, COUNT),
        (destination == Destination::Link, LINK),
    ];
    let writes =
        [(condition.counts(), COUNT), (links, LINK), (decoded.flow == Flow::Call, Register(3))];
    let chosen = |(used, register): (bool, Register)| used.then_some(register);
    decoded.facts.reads = reads.into_iter().filter_map(chosen).collect();
    decoded.facts.writes = writes.into_iter().filter_map(chosen).collect();
}

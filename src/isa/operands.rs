//! Splits an instruction's text into pieces by role, for the decoders that give only strings.

use super::{Register, Registers, Role, Text};
use crate::model::Address;
use capstone::Capstone;

/// The placeholder for the direct target in the text of operands.
pub const TARGET: &str = "@";

/// An instruction as plain strings, which are rewritten until they match objdump's.
pub struct AsmText {
    pub mnemonic: String,
    pub operands: String,
}

/// One occurrence of a register in the operands.
#[derive(Clone, Copy)]
pub struct Mention {
    pub register: Register,
    /// The index of the operand. A whole register list or address is one operand.
    pub operand: usize,
    /// Whether the register is part of an address in brackets.
    pub addresses: bool,
}

impl AsmText {
    pub fn new(mnemonic: impl Into<String>, operands: impl Into<String>) -> Self {
        Self { mnemonic: mnemonic.into(), operands: operands.into() }
    }

    /// Disassembles the first instruction in `bytes` with capstone.
    pub fn from_capstone(capstone: &Capstone, bytes: &[u8], address: Address) -> Option<Self> {
        let mut instructions = capstone.disasm_iter(bytes, address.0).ok()?;
        let instruction = instructions.next()?;
        Some(Self::new(instruction.mnemonic()?, instruction.op_str()?))
    }

    /// Splits the operands at every comma, including those inside lists and addresses.
    pub fn parts(&self) -> Vec<&str> {
        self.operands.split(',').map(str::trim).collect()
    }

    /// Replaces the last operand with [`TARGET`].
    pub fn end_in_target(&mut self) {
        self.operands
            .replace_range(self.operands.rfind(',').map_or(0, |comma| comma + 1).., TARGET);
    }

    /// Splits the text into pieces by role, and lists the registers in it.
    pub fn tokenize(
        &self,
        target: Option<Address>,
        register_named: fn(&str) -> Option<Register>,
    ) -> (Text, Vec<Mention>) {
        let mut text = Text::starting(&self.mnemonic);
        if !self.operands.is_empty() {
            text.push(Role::Other, " ");
        }
        let mut mentions: Vec<Mention> = Vec::with_capacity(4);
        let mut operand = 0;
        let mut in_address = false;
        let mut in_list = false;
        let mut previous = "";
        for word in words(&self.operands) {
            match word {
                "[" | "(" | "]" | ")" => in_address = matches!(word, "[" | "("),
                "{" | "}" => in_list = word == "{",
                "," if !in_address && !in_list => operand += 1,
                _ => {}
            }
            if let (TARGET, Some(target)) = (word, target) {
                text.push(Role::Target, &format!("{:x}", target.0));
            } else if let Some(register) = register_named(word) {
                let first = match mentions.last() {
                    Some(start) if in_list && previous == "-" => start.register.0.min(register.0),
                    _ => register.0,
                };
                mentions.extend((first..=register.0).map(|number| Mention {
                    register: Register(number),
                    operand,
                    addresses: in_address,
                }));
                text.push(Role::Register(register), word);
            } else {
                text.push(if is_number(word) { Role::Number } else { Role::Other }, word);
            }
            previous = word;
        }
        (text, mentions)
    }
}

/// The registers of the mentions that pass `test`.
pub fn mentioned(mentions: &[Mention], test: impl Fn(&Mention) -> bool) -> Registers {
    mentions.iter().filter(|mention| test(mention)).map(|mention| mention.register).collect()
}

/// Splits `text` into names and numbers. Every other character is a word of its own.
pub fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let belongs = |index: usize| match bytes[index] {
            b'-' => {
                let leads =
                    index == 0 || b"#$".contains(&bytes[index - 1]) || is_number(&text[..index]);
                leads && bytes.get(index + 1).is_some_and(u8::is_ascii_digit)
            }
            // The plus is part of the word in `4*cr1+eq` and `#1.5e+00`.
            b'+' => index > 0 && begins(text, &["cr", "#"]),
            byte => byte.is_ascii_alphanumeric() || b"#._%$".contains(&byte),
        };
        let length = (0..bytes.len()).take_while(|&index| belongs(index)).count();
        let word;
        (word, text) = text.split_at(length.max(text.chars().next()?.len_utf8()));
        Some(word)
    })
}

fn is_number(word: &str) -> bool {
    word.trim_start_matches(['#', '$', '-']).starts_with(|first: char| first.is_ascii_digit())
}

/// The value of a word such as `#-0x10` or `12`.
pub fn integer(word: &str) -> Option<i128> {
    let word = word.strip_prefix('#').unwrap_or(word);
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    Some(sign * i128::from(magnitude.ok()?))
}

/// Parses a register name such as `r12`: `prefix`, and then a number below `count`.
pub fn numbered(name: &str, prefix: &str, count: u8) -> Option<u8> {
    name.strip_prefix(prefix)?.parse().ok().filter(|&number| number < count)
}

pub fn begins(mnemonic: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| mnemonic.starts_with(prefix))
}

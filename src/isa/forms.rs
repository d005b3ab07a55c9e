//! A table-driven disassembler, for the instructions that no library prints as objdump does.
//!
//! Each line of a `forms.txt` is one form of an instruction: its bits in hex with every operand
//! zero, its mnemonic, and its operands. A word in the operands is the name of a field, or else
//! literal text.

use super::decoder::sign_extend;
use super::operands::{AsmText, words};
use crate::model::Address;
use crate::store::SharedSort;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::fmt::Write;

/// How a field's value is printed. A `u32` is the number of bits to shift the value left by.
#[derive(Clone, Copy)]
pub enum Style {
    /// A register, with this prefix before its number.
    Numbered(&'static str),
    Unsigned(u32),
    Signed(u32),
    /// An address, which the field holds as an offset from the instruction.
    Distance(u32),
    Other(fn(u64) -> String),
}

pub struct Field {
    style: Style,
    /// The lowest bit and the width of each part, the most significant part first.
    parts: SmallVec<[(u32, u32); 2]>,
}

impl Field {
    pub fn new(style: Style, parts: &[(u32, u32)]) -> Self {
        Self { style, parts: parts.into() }
    }

    fn mask(&self) -> u64 {
        self.parts.iter().fold(0, |mask, (low, width)| mask | ((1 << width) - 1) << low)
    }

    /// Appends the field's value to `text`. If the value is an address, returns it.
    fn write(&self, bits: u64, address: Address, text: &mut String) -> Option<Address> {
        let append = |value: u64, &(low, width): &(u32, u32)| {
            value << width | bits >> low & ((1 << width) - 1)
        };
        let value = self.parts.iter().fold(0, append);
        let signed = |scale| sign_extend(value, self.mask().count_ones()) << scale;
        let mut named = None;
        let _ = match self.style {
            Style::Numbered(prefix) => write!(text, "{prefix}{value}"),
            Style::Unsigned(scale) => write!(text, "{}", value << scale),
            Style::Signed(scale) => write!(text, "{}", signed(scale)),
            Style::Distance(scale) => {
                let target = Address(address.0.wrapping_add_signed(signed(scale)));
                write!(text, "{}", named.insert(target))
            }
            Style::Other(show) => write!(text, "{}", show(value)),
        };
        named
    }
}

struct Form {
    /// The bits that no operand covers.
    mask: u64,
    value: u64,
    mnemonic: &'static str,
    operands: &'static str,
}

pub struct Forms {
    /// The forms by opcode. If two forms match, the one with fewer operand bits comes first.
    groups: FxHashMap<u64, Vec<Form>>,
    key: fn(u64) -> u64,
    fields: FxHashMap<&'static str, Field>,
}

impl Forms {
    /// `key` gives the mask of an instruction's opcode bits, which no operand may overlap.
    pub fn new(
        table: &'static str,
        key: fn(u64) -> u64,
        field_named: fn(&str) -> Option<Field>,
    ) -> Self {
        let mut forms = Self { groups: FxHashMap::default(), key, fields: FxHashMap::default() };
        for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let form = forms.parse(line, field_named).expect("the table is well formed");
            forms.groups.entry(form.value & key(form.value)).or_default().push(form);
        }
        for group in forms.groups.values_mut() {
            group.shared_sort_by_key(|form| form.mask.count_zeros());
        }
        forms
    }

    fn parse(
        &mut self,
        line: &'static str,
        field_named: fn(&str) -> Option<Field>,
    ) -> Option<Form> {
        let mut columns = line.split_whitespace();
        let value = u64::from_str_radix(columns.next()?, 16).ok()?;
        let mnemonic = columns.next()?;
        let operands = columns.next().unwrap_or("");
        let mut free = 0;
        for (name, field) in words(operands).filter_map(|word| Some((word, field_named(word)?))) {
            free |= self.fields.entry(name).or_insert(field).mask();
        }
        let is_valid = (value | (self.key)(value)) & free == 0;
        is_valid.then_some(Form { mask: !free, value, mnemonic, operands })
    }

    /// Disassembles `bits` at `address`. Also returns the address that a PC-relative operand names.
    pub fn to_asm(&self, bits: u64, address: Address) -> Option<(AsmText, Option<Address>)> {
        let group = self.groups.get(&(bits & (self.key)(bits)))?;
        let form = group.iter().find(|form| bits & form.mask == form.value)?;
        let mut operands = String::with_capacity(24);
        let mut named = None;
        for word in words(form.operands) {
            match self.fields.get(word) {
                Some(field) => named = field.write(bits, address, &mut operands).or(named),
                None => operands += word,
            }
        }
        // An optional last operand is empty, and leaves a comma.
        operands.truncate(operands.trim_end_matches(',').len());
        Some((AsmText::new(form.mnemonic, operands), named))
    }
}

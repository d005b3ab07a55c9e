//! The instructions that capstone lacks or misprints, as listed in `forms.txt`.

use super::fields::Field;
use crate::isa::operands::{Spelling, words};
use std::sync::LazyLock;

struct Form {
    /// The bits that no operand covers.
    mask: u64,
    value: u64,
    mnemonic: &'static str,
    operands: &'static str,
}

/// By the top five bits of the last word, which are never an operand. Where two forms fit, the one
/// with fewer free bits is first.
static FORMS: LazyLock<Vec<Vec<Form>>> = LazyLock::new(|| {
    let mut forms: Vec<Vec<Form>> = (0..32).map(|_| Vec::new()).collect();
    let lines = include_str!("forms.txt").lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let form = Form::parse(line).expect("forms.txt is well formed");
        forms[group(form.value)].push(form);
    }
    forms.iter_mut().for_each(|group| group.sort_by_key(|form| form.mask.count_zeros()));
    forms
});

fn group(bits: u64) -> usize {
    (bits >> 27 & 31) as usize
}

impl Form {
    fn parse(line: &'static str) -> Option<Self> {
        let mut columns = line.split_whitespace();
        let value = u64::from_str_radix(columns.next()?, 16).ok()?;
        let (mnemonic, operands) = (columns.next()?, columns.next().unwrap_or(""));
        let free =
            words(operands).filter_map(Field::named).fold(0, |free, field| free | field.mask());
        Some(Self { mask: !free, value, mnemonic, operands })
    }
}

/// `bits` is one word, or a prefix above its suffix.
pub fn spell(bits: u64) -> Option<Spelling> {
    let form = FORMS[group(bits)].iter().find(|form| bits & form.mask == form.value)?;
    let fill = |word| Field::named(word).map_or_else(|| word.into(), |field| field.text(bits));
    Some(Spelling::new(form.mnemonic, words(form.operands).map(fill).collect::<String>()))
}

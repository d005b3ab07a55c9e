//! From a function's bytes to its rows, the same way on every architecture.
//!
//! [`layout`] decides which bytes are code, [`data`] writes the rows for the rest, and
//! [`explain`] finds the addresses and tables that the instructions use.

mod data;
mod explain;
mod layout;
mod table;
mod values;

pub use data::raw_rows;

use super::decoder::Decoder;
use super::{Code, Instruction};

pub fn rows(code: &Code, decoder: &mut dyn Decoder) -> Vec<Instruction> {
    let preserved = decoder.preserved();
    let mut rows = layout::rows(code, decoder);
    explain::explain(code, &mut rows, preserved);
    rows.into_iter().map(|row| row.instruction).collect()
}

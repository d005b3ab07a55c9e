//! The code of one function, in the same form whichever file it came from.

use crate::isa::{Instruction, Mode};
use crate::model::{Machine, Offset};

#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    pub machine: Machine,
    pub content: Content,
    /// From each offset on, how the bytes are to be read; sorted.
    pub modes: Vec<(Offset, Mode)>,
    /// What the compiler said about the instruction at each offset, a line each; sorted.
    pub comments: Vec<(Offset, String)>,
    /// Which compiler made it, for the title: `C2 · tier 4 · compile 312`.
    pub compiler: Option<String>,
    /// Why the bytes may not be those that ran.
    pub caveat: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Bytes(Vec<u8>),
    /// The file holds a disassembly and no bytes.
    Instructions(Vec<Instruction>),
}

impl Body {
    /// Bytes about which nothing more is known.
    pub fn new(machine: Machine, bytes: Vec<u8>) -> Self {
        Self {
            machine,
            content: Content::Bytes(bytes),
            modes: Vec::new(),
            comments: Vec::new(),
            compiler: None,
            caveat: None,
        }
    }
}

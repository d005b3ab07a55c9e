//! The code of one function, in the same form whichever file it came from.

use crate::isa::{Instruction, Mode};
use crate::model::{Machine, Offset};

/// Decoding takes some hundred times the code's size in memory. What is larger than this is a whole
/// code heap, or has a damaged size.
const LARGEST: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    pub machine: Machine,
    pub content: Content,
    /// From each offset on, how the bytes are to be read; sorted.
    pub modes: Vec<(Offset, Mode)>,
    /// What the compiler said about the instruction at each offset, a line each; sorted.
    pub comments: Vec<(Offset, String)>,
    /// The calls that leave compiled code for good, each with the reason, such as `range_check`; sorted.
    pub traps: Vec<(Offset, String)>,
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
            traps: Vec::new(),
            compiler: None,
            caveat: None,
        }
    }

    /// No more of it than can be decoded.
    pub fn within_limit(mut self) -> Self {
        if let Content::Bytes(bytes) = &mut self.content
            && bytes.len() > LARGEST
        {
            bytes.truncate(LARGEST);
            let cut = format!("only the first {} MiB of this code are shown", LARGEST >> 20);
            self.caveat = Some(self.caveat.map(|other| other + "; ").unwrap_or_default() + &cut);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Endian;

    #[test]
    fn a_whole_code_heap_is_cut_with_a_note() {
        let body = |size| Body::new(Machine { number: 62, endian: Endian::Little }, vec![0; size]);
        assert!(body(LARGEST).within_limit() == body(LARGEST));
        let caveat = Some("only the first 4 MiB of this code are shown".into());
        assert!(body(LARGEST + 1).within_limit() == Body { caveat, ..body(LARGEST) });
    }
}

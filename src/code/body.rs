//! The code of one function, in the same form whichever file it came from.

use crate::isa::{Instruction, Mode};
use crate::model::{Machine, Offset};

/// Decoding needs a few hundred bytes of memory for each byte of code. A function larger than this
/// is a whole code heap, or its size is corrupt.
const MAX_CODE_SIZE: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    pub machine: Machine,
    pub content: Content,
    /// The offsets at which the file's mapping symbols change the [`Mode`], in order.
    pub modes: Vec<(Offset, Mode)>,
    /// The compiler's comments, one per line, in order of offset.
    pub comments: Vec<(Offset, String)>,
    /// The calls to HotSpot's uncommon traps, each with its reason, such as `range_check`. They are
    /// in order of offset.
    pub traps: Vec<(Offset, String)>,
    /// The compiler that made the code, for the title: `C2 · tier 4 · compile 312`.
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
    /// A body that has only its bytes.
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

    pub fn is_blank(&self) -> bool {
        matches!(&self.content, Content::Bytes(bytes) if bytes.iter().all(|&byte| byte == 0))
    }

    /// Truncates code that is too large to decode, and says so in `caveat`.
    pub fn within_limit(mut self) -> Self {
        if let Content::Bytes(bytes) = &mut self.content
            && bytes.len() > MAX_CODE_SIZE
        {
            bytes.truncate(MAX_CODE_SIZE);
            let cut = format!("only the first {} MiB of this code are shown", MAX_CODE_SIZE >> 20);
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
        assert!(body(MAX_CODE_SIZE).within_limit() == body(MAX_CODE_SIZE));
        let caveat = Some("only the first 4 MiB of this code are shown".into());
        assert!(body(MAX_CODE_SIZE + 1).within_limit() == Body { caveat, ..body(MAX_CODE_SIZE) });
    }
}

//! Decodes instructions at any offset of some bytes.

use iced_x86::{Decoder, DecoderOptions, Instruction};

use crate::model::Address;

/// Making an iced-x86 decoder takes longer than decoding an instruction, so one serves all offsets.
pub struct Reader<'a> {
    decoder: Decoder<'a>,
    start: Address,
    /// The offset of `instruction`, which was decoded last.
    offset: Option<usize>,
    instruction: Instruction,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bitness: u32, bytes: &'a [u8], start: Address) -> Self {
        let decoder = Decoder::new(bitness, bytes, DecoderOptions::NONE);
        Self { decoder, start, offset: None, instruction: Instruction::default() }
    }

    pub fn bitness(&self) -> u32 {
        self.decoder.bitness()
    }

    /// The instruction may be invalid, as it is past the end of the bytes.
    #[inline]
    pub fn at(&mut self, offset: usize) -> &Instruction {
        if self.offset.replace(offset) != Some(offset) {
            _ = self.decoder.set_position(offset.min(self.decoder.max_position()));
            self.decoder.set_ip(self.start.0.wrapping_add(offset as u64));
            self.decoder.decode_out(&mut self.instruction);
        }
        &self.instruction
    }
}

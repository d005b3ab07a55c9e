//! Writes numbers in either byte order.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endian {
    Little,
    Big,
}

#[derive(Clone)]
pub struct Bytes {
    pub data: Vec<u8>,
    endian: Endian,
}

impl Bytes {
    pub fn new(endian: Endian) -> Self {
        Self { data: Vec::new(), endian }
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.data.extend(bytes);
        self
    }

    fn number(self, value: u64, size: usize) -> Self {
        match self.endian {
            Endian::Little => self.raw(&value.to_le_bytes()[..size]),
            Endian::Big => self.raw(&value.to_be_bytes()[8 - size..]),
        }
    }

    pub fn u16(self, value: u16) -> Self {
        self.number(value.into(), 2)
    }

    pub fn u32s(self, values: &[u32]) -> Self {
        values.iter().fold(self, |bytes, &value| bytes.number(value.into(), 4))
    }

    pub fn u64s(self, values: &[u64]) -> Self {
        values.iter().fold(self, |bytes, &value| bytes.number(value, 8))
    }

    /// A word of C bit fields, each given as its position in the declaration, width and value.
    pub fn bit_fields(self, fields: &[(u32, u32, u64)]) -> Self {
        let place = |&(position, width, value): &(u32, u32, u64)| match self.endian {
            Endian::Little => value << position,
            Endian::Big => value << (64 - position - width),
        };
        let word = fields.iter().map(place).sum();
        self.u64s(&[word])
    }

    pub fn c_string(self, text: &str) -> Self {
        self.raw(text.as_bytes()).raw(&[0])
    }

    /// Pads with zeros to a multiple of `size`.
    pub fn align(mut self, size: usize) -> Self {
        self.data.resize(self.data.len().next_multiple_of(size), 0);
        self
    }

    pub fn size(&self) -> u64 {
        self.data.len() as u64
    }
}

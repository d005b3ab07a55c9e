//! Reading numbers and strings from bytes, in either byte order, never past their end.

use crate::model::Endian;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    endian: Endian,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], endian: Endian) -> Self {
        Self { rest: bytes, endian }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// A cursor `offset` bytes further on.
    #[inline]
    pub fn at(&self, offset: usize) -> Option<Self> {
        Some(Self::new(self.rest.get(offset..)?, self.endian))
    }

    #[inline]
    pub fn bytes(&mut self, len: u64) -> Option<&'a [u8]> {
        let (bytes, rest) = self.rest.split_at_checked(usize::try_from(len).ok()?)?;
        self.rest = rest;
        Some(bytes)
    }

    /// Takes the next `len` bytes as a cursor of their own.
    #[inline]
    pub fn part(&mut self, len: u64) -> Option<Self> {
        Some(Self::new(self.bytes(len)?, self.endian))
    }

    #[inline]
    fn little_endian<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (&(mut bytes), rest) = self.rest.split_first_chunk::<N>()?;
        self.rest = rest;
        if self.endian == Endian::Big {
            bytes.reverse();
        }
        Some(bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.little_endian().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.little_endian().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn i32(&mut self) -> Option<i32> {
        self.little_endian().map(i32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.words(1)?.get(0)
    }

    #[inline]
    pub fn words(&mut self, count: u64) -> Option<Words<'a>> {
        Some(Words::new(self.bytes(count.checked_mul(8)?)?, self.endian))
    }

    /// All the whole words that are left.
    #[inline]
    pub fn into_words(self) -> Words<'a> {
        Words::new(self.rest, self.endian)
    }

    /// Text up to the next NUL, or to the end.
    pub fn c_string(&mut self) -> String {
        let len = memchr::memchr(0, self.rest).unwrap_or(self.rest.len());
        let text = String::from_utf8_lossy(&self.rest[..len]).into_owned();
        self.rest = self.rest.get(len + 1..).unwrap_or_default();
        text
    }

    /// A string of the header: a length, then that many bytes of text and padding.
    pub fn string(&mut self) -> Option<String> {
        let len = self.u32()?;
        Some(self.part(len.into())?.c_string())
    }

    /// A count, then that many items, or as many of them as can be read.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Vec<T> {
        (0..self.u32().unwrap_or(0)).map_while(|_| item(self)).collect()
    }
}

/// An array of 64-bit words, borrowed from a record.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    endian: Endian,
}

impl<'a> Words<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], endian: Endian) -> Self {
        Self { words: bytes.as_chunks().0, endian }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.words.as_flattened()
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<u64> {
        self.words.get(index).map(|&word| self.value(word))
    }

    /// The two 32-bit numbers that share a word.
    #[inline]
    pub fn halves(&self, index: usize) -> Option<[u32; 2]> {
        let word = self.get(index)?.rotate_left(if self.endian == Endian::Big { 32 } else { 0 });
        Some([word as u32, (word >> 32) as u32])
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = u64> + 'a {
        self.words.iter().map(move |&word| self.value(word))
    }

    #[inline]
    pub fn take_first(&mut self) -> Option<u64> {
        self.words.split_off_first().map(|&word| self.value(word))
    }

    /// Splits off the words before the first that is not `wanted`.
    #[inline]
    pub fn take_while(&mut self, wanted: impl Fn(u64) -> bool) -> Self {
        let len = self.iter().position(|word| !wanted(word)).unwrap_or(self.len());
        let (words, rest) = self.words.split_at(len);
        self.words = rest;
        Self { words, ..*self }
    }

    /// Reads a C bit field from the word at `index`. The field is declared after `shift` other
    /// bits.
    pub(super) fn field(&self, index: usize, shift: u32, width: u32) -> Option<u64> {
        let shift = match self.endian {
            Endian::Little => shift,
            Endian::Big => 64 - shift - width,
        };
        Some(self.get(index)? >> shift & ((1 << width) - 1))
    }

    #[inline]
    fn value(&self, word: [u8; 8]) -> u64 {
        match self.endian {
            Endian::Little => u64::from_le_bytes(word),
            Endian::Big => u64::from_be_bytes(word),
        }
    }
}

impl Default for Words<'_> {
    fn default() -> Self {
        Self::new(&[], Endian::Little)
    }
}

//! Neighbouring values of one field, which differ little.

/// Each value is stored as its distance from the least, in as few bytes as the greatest needs: none
/// if all are equal. There are fewer than 2^16.
#[derive(Clone, Debug, Default)]
pub struct Column {
    least: u64,
    most: u64,
    mask: u64,
    width: u8,
    /// The values, then padding so that each can be read as a whole word.
    bytes: Box<[u8]>,
}

impl Column {
    #[inline]
    pub fn pack(values: impl ExactSizeIterator<Item = u64> + Clone) -> Self {
        let mut column = Self::default();
        column.replace(values);
        column
    }

    /// Keeps the memory if the new values need as much.
    #[inline]
    pub fn replace(&mut self, values: impl ExactSizeIterator<Item = u64> + Clone) {
        let first = values.clone().next().unwrap_or(0);
        if values.clone().all(|value| value == first) {
            *self = Self { least: first, most: first, ..Self::default() };
            return;
        }
        let bounds = |(least, most): (u64, u64), value| (least.min(value), most.max(value));
        let (least, most) = values.clone().fold((u64::MAX, 0), bounds);
        self.most = most;
        let width = 8 - (most - least).leading_zeros() / 8;
        (self.least, self.mask, self.width) = (least, u64::MAX >> (64 - 8 * width), width as u8);
        let (width, size) = (width as usize, values.len() * width as usize + 8);
        if self.bytes.len() != size {
            self.bytes = vec![0; size].into();
        }
        // Each word's upper bytes are zero, and the next value overwrites them.
        let (bytes, mut at) = (&mut *self.bytes, 0);
        for value in values {
            bytes[at..at + 8].copy_from_slice(&(value - least).to_le_bytes());
            at += width;
        }
    }

    /// This cannot panic, so the compiler drops the reading of a column whose value is not used.
    #[inline(always)]
    pub fn get(&self, index: usize) -> u64 {
        let at = usize::from(index as u16) * usize::from(self.width);
        let word = self.bytes.get(at..at + 8).and_then(<[u8]>::first_chunk);
        self.least + word.map_or(0, |&word| u64::from_le_bytes(word) & self.mask)
    }

    pub fn bounds(&self) -> (u64, u64) {
        (self.least, self.most)
    }

    #[cfg(test)]
    pub fn width(&self) -> u8 {
        self.width
    }
}

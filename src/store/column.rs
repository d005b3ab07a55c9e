//! Packs the values that one field has in neighbouring rows, which differ little.

/// Holds fewer than 2^16 values. Each is stored as its distance from the minimum, in as few bytes
/// as the maximum needs. If all values are equal, they take no bytes.
#[derive(Clone, Debug, Default)]
pub struct Column {
    min: u64,
    max: u64,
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

    /// Replaces the values, and reuses the allocation if its size fits.
    #[inline]
    pub fn replace(&mut self, values: impl ExactSizeIterator<Item = u64> + Clone) {
        let first = values.clone().next().unwrap_or(0);
        if values.clone().all(|value| value == first) {
            *self = Self { min: first, max: first, ..Self::default() };
            return;
        }
        let bounds = |(min, max): (u64, u64), value| (min.min(value), max.max(value));
        let (min, max) = values.clone().fold((u64::MAX, 0), bounds);
        self.max = max;
        let width = 8 - (max - min).leading_zeros() / 8;
        self.min = min;
        self.mask = u64::MAX >> (64 - 8 * width);
        self.width = width as u8;
        let width = width as usize;
        let size = values.len() * width + 8;
        if self.bytes.len() != size {
            self.bytes = vec![0; size].into();
        }
        // Each word's upper bytes are zero, and the next value overwrites them.
        let bytes = &mut *self.bytes;
        let mut at = 0;
        for value in values {
            bytes[at..at + 8].copy_from_slice(&(value - min).to_le_bytes());
            at += width;
        }
    }

    /// This cannot panic, so the compiler drops the reading of a column whose value is not used.
    #[inline(always)]
    pub fn get(&self, index: usize) -> u64 {
        let at = usize::from(index as u16) * usize::from(self.width);
        let word = self.bytes.get(at..at + 8).and_then(<[u8]>::first_chunk);
        self.min + word.map_or(0, |&word| u64::from_le_bytes(word) & self.mask)
    }

    pub fn bounds(&self) -> (u64, u64) {
        (self.min, self.max)
    }

    #[cfg(test)]
    pub fn width(&self) -> u8 {
        self.width
    }
}

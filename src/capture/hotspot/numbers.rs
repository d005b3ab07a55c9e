//! HotSpot's compressed numbers, which it calls UNSIGNED5.
//!
//! A number has up to five bytes, each of which weighs 64 times as much as the one before. A byte
//! below 192 is the last.

const FIRST_HIGH_BYTE: u8 = 192;

pub struct Numbers<'a> {
    pub bytes: &'a [u8],
    /// Whether each byte was written with 1 added.
    pub avoids_zero: bool,
}

impl Numbers<'_> {
    pub fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    pub fn unsigned(&mut self) -> Option<u64> {
        let mut number = 0;
        for position in 0..5 {
            let byte = self.byte()?;
            number += u64::from(byte.checked_sub(self.avoids_zero.into())?) << (6 * position);
            if byte < FIRST_HIGH_BYTE {
                break;
            }
        }
        Some(number)
    }

    /// The sign is in the lowest bit.
    pub fn signed(&mut self) -> Option<i64> {
        let number = self.unsigned()?.cast_signed();
        Some((number >> 1) ^ -(number & 1))
    }
}

#[cfg(test)]
mod tests {
    use super::Numbers;

    #[test]
    fn both_encodings_are_read() {
        for (bytes, avoids_zero, expected) in [
            (&[191][..], false, Some(191)),
            (&[192, 0], false, Some(192)),
            (&[255, 2], false, Some(383)),
            (&[1], true, Some(0)),
            (&[192, 1], true, Some(191)),
            (&[0], true, None),
            (&[200], false, None),
        ] {
            assert_eq!(Numbers { bytes, avoids_zero }.unsigned(), expected, "{bytes:?}");
        }
        let mut numbers = Numbers { bytes: &[6, 5], avoids_zero: false };
        assert_eq!([numbers.signed(), numbers.signed()], [Some(3), Some(-3)]);
    }
}

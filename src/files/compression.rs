//! Compressed streams, recognised by their first bytes.

use std::io::{self, BufRead, Read};

enum Format {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Format {
    fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

pub fn is_compressed(head: &[u8]) -> bool {
    Format::of(head).is_some()
}

/// Decompresses `input` if it is gzip, bzip2, xz or zstd, and otherwise passes it through.
pub(super) fn decompressed<'a>(mut input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match Format::of(input.fill_buf()?) {
        Some(Format::Gzip) => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        Some(Format::Bzip2) => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        Some(Format::Xz) => Box::new(lzma_rust2::XzReader::new(input, true)),
        Some(Format::Zstd) => Box::new(zstd::Decoder::with_buffer(input)?),
        None => Box::new(input),
    })
}

/// The content of a compressed ELF file: a kernel module, or the one in `.gnu_debugdata`.
pub fn inflate(compressed: &[u8]) -> io::Result<Vec<u8>> {
    // The biggest module, amdgpu with its debug information, has about 700 MB.
    const LIMIT: u64 = 2 << 30;
    let mut stream = decompressed(compressed)?;
    let mut bytes = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut bytes)?;
    if bytes != object::elf::ELFMAG {
        return Err(io::Error::other("not an ELF file"));
    }
    if stream.take(LIMIT).read_to_end(&mut bytes)? as u64 == LIMIT {
        return Err(io::Error::other("more than 2 GiB when decompressed"));
    }
    Ok(bytes)
}

//! The identity of one build of a binary.

use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::Bytes;
use super::selection::build_id_of;

/// How many bytes of a build id perf keeps. It pads shorter ones with zeros, and before Linux 5.10
/// did not record their length.
const RECORDED_LEN: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BuildId(Box<[u8]>);

impl BuildId {
    /// `None` if the bytes are all zero, which is how perf writes that it has no id.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        // Linkers make ids of 8, 16 or 20 bytes.
        let padded = |&len: &usize| {
            bytes.len() == RECORDED_LEN && bytes[len..].iter().all(|&byte| byte == 0)
        };
        let len = [8, 16].into_iter().find(padded).unwrap_or(bytes.len());
        bytes.iter().any(|&byte| byte != 0).then(|| Self(bytes[..len].into()))
    }

    /// `None` if `file` is not an ELF file, or has no build id.
    pub fn of_file(file: &File) -> Option<Self> {
        let mut magic = [0; 4];
        file.read_exact_at(&mut magic, 0).ok()?;
        if magic != object::elf::ELFMAG {
            return None;
        }
        build_id_of(&Bytes::mapped(file, Path::new("")).ok()?)
    }

    pub(super) fn from_hex(text: &[u8]) -> Option<Self> {
        let byte = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        Self::new(&text.chunks(2).map(byte).collect::<Option<Vec<_>>>()?)
    }

    /// Whether the two are the same, as far as a recording can tell.
    pub fn matches(&self, other: &Self) -> bool {
        self.as_recorded() == other.as_recorded()
    }

    pub(super) fn as_recorded(&self) -> [u8; RECORDED_LEN] {
        std::array::from_fn(|index| self.0.get(index).copied().unwrap_or(0))
    }

    /// The path of this build in a folder that is indexed by build id: `.build-id/ab/cdef…SUFFIX`.
    pub(super) fn link(&self, suffix: &str) -> PathBuf {
        let hex = self.to_string();
        format!(".build-id/{}/{}{suffix}", &hex[..2], &hex[2..]).into()
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

#[cfg(test)]
mod tests {
    use super::BuildId;

    #[test]
    fn padding_and_cutting_by_perf_change_nothing() {
        let id = |bytes: &[u8]| BuildId::new(bytes).unwrap();
        let padded = id(&[[0xab; 8].as_slice(), &[0; 12]].concat());
        assert_eq!(padded.link(".debug").to_str(), Some(".build-id/ab/ababababababab.debug"));
        assert!(padded.matches(&id(&[0xab; 8])));
        assert!(!padded.matches(&id(&[0xab; 16])));
        assert!(id(&[7; 32]).matches(&id(&[7; 20])));
        assert_eq!(BuildId::new(&[0; 20]), None);
        assert_eq!(BuildId::new(&[]), None);
    }
}

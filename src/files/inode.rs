//! The device and inode of a file, as `stat` gives them and as the kernel records them for a mapping.

use std::fmt;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Bytes;
use crate::model::Time;

/// Identifies a file on this machine, whichever paths lead to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inode {
    device: u64,
    number: u64,
}

impl Inode {
    pub fn of(status: &Metadata) -> Self {
        Self { device: status.dev(), number: status.ino() }
    }

    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }
}

/// What an MMAP2 record says about the file that was mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordedInode {
    inode: Inode,
    /// A file system gives the number of a deleted file to the next one, with a new generation.
    /// perf does not know the generation for the mappings of a process that it attached to.
    generation: Option<u32>,
    /// When this [version](super::versions) of the file was first mapped, unless it is the first one.
    pub since: Option<Time>,
    /// Whether a later version has replaced this one.
    pub is_overwritten: bool,
}

impl RecordedInode {
    /// `None` for memory that has no file.
    pub fn new(major: u32, minor: u32, number: u64, generation: u64) -> Option<Self> {
        // This is Linux's `makedev`, for the 12 and 20 bits that the kernel uses.
        let device = u64::from(major) << 8 | u64::from(minor & 0xff) | u64::from(minor >> 8) << 20;
        let generation = Some(generation as u32).filter(|&generation| generation != 0);
        let inode = Inode { device, number };
        (number != 0).then_some(Self { inode, generation, since: None, is_overwritten: false })
    }

    pub(super) fn is_on_device_of(&self, status: &Metadata) -> bool {
        self.inode.device == status.dev()
    }

    /// What the kernel says about a mapping of `file`. On a layered file system that can differ from
    /// `stat`: older kernels name the inode in the layer below.
    fn of_own_mapping(file: &File) -> Option<Self> {
        let bytes = Bytes::mapped(file, Path::new("")).ok()?;
        let start = format!("{:08x}-", bytes.as_ptr().addr());
        let maps = std::fs::read("/proc/self/maps").ok()?;
        let maps = String::from_utf8_lossy(&maps);
        let mut fields = maps.lines().find(|line| line.starts_with(&start))?.split(' ').skip(3);
        let (major, minor) = fields.next()?.split_once(':')?;
        let [major, minor] = [major, minor].map(|hex| u32::from_str_radix(hex, 16).ok());
        Self::new(major?, minor?, fields.next()?.parse().ok()?, 0)
    }

    /// Whether `file` is the one that was mapped.
    pub fn is(&self, file: &File) -> bool {
        if self.is_overwritten {
            return false;
        }
        let Ok(actual) = file.metadata().as_ref().map(Inode::of) else { return false };
        // With its option `xino`, overlayfs puts the number of a layer into the highest bits.
        let has_number = (actual.number ^ self.inode.number) << 16 == 0;
        let is_same = actual == self.inode || has_number && linux::has_made_up_device(file);
        // Only a file system without a disk of its own, whose major number is 0, can be layered.
        let may_be_layered = actual.device >> 8 & 0xfff == 0;
        (is_same
            || may_be_layered
                && Self::of_own_mapping(file).is_some_and(|it| it.inode == self.inode))
            && self.generation.is_none_or(|recorded| {
                linux::generation(file).is_none_or(|actual| actual == recorded)
            })
    }
}

/// The form is `DEVICE-INODE-GENERATION`, with `@TIME` for a later version, which serves as a file name.
impl fmt::Display for RecordedInode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Inode { device, number } = self.inode;
        write!(f, "{device}-{number}-{}", self.generation.unwrap_or(0))?;
        self.since.map_or(Ok(()), |Time(since)| write!(f, "@{since}"))
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::c_int;
    use std::fs::File;
    use std::os::fd::AsRawFd;

    use nix::sys::statfs::{BTRFS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, fstatfs};

    /// On these file systems, `stat` gives another device than the kernel records for a mapping.
    pub fn has_made_up_device(file: &File) -> bool {
        fstatfs(file).is_ok_and(|system| {
            [OVERLAYFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC].contains(&system.filesystem_type())
        })
    }

    /// The inode's generation number. Only some file systems report it, among them ext4, XFS and
    /// Btrfs.
    pub fn generation(file: &File) -> Option<u32> {
        let mut answer: [c_int; 2] = [0; 2];
        // SAFETY: the request is declared to write a `long`, for which there is room.
        let status = unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, &mut answer) };
        // The file systems really write an `int`.
        (status == 0).then_some(answer[0].cast_unsigned())
    }
}

/// No recording is made on another system, so no file there is the one that was mapped.
#[cfg(not(target_os = "linux"))]
mod linux {
    pub fn has_made_up_device(_: &std::fs::File) -> bool {
        false
    }

    pub fn generation(_: &std::fs::File) -> Option<u32> {
        None
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_mapping_is_of_its_own_file_and_generation_only() {
        let [mut mapped, mut other] = [0, 1].map(|_| tempfile::tempfile().unwrap());
        mapped.write_all(b"same").and_then(|()| other.write_all(b"same")).unwrap();
        let recorded = RecordedInode::of_own_mapping(&mapped).unwrap();
        assert!(recorded.is(&mapped) && !recorded.is(&other));

        let generation = linux::generation(&mapped);
        assert!(RecordedInode { generation, ..recorded }.is(&mapped));
        let earlier = RecordedInode { generation: Some(!generation.unwrap_or(0)), ..recorded };
        assert_eq!(earlier.is(&mapped), generation.is_none());
    }
}

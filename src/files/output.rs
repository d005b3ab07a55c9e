//! Writes output files and makes temporary folders.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

/// Who may read a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readers {
    /// Only the owner, as for perf.data. This is for all files that hold a program's memory.
    Owner,
    /// Everyone whom the umask allows.
    Anyone,
}

/// Lets `fill` write a temporary file, and then renames that to `path`. If anything fails, `path`
/// stays as it was.
pub fn write_whole<E: From<io::Error>>(
    path: &Path,
    readers: Readers,
    fill: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let existing = path.metadata().ok();
    // A rename would replace a pipe, or a device such as /dev/null.
    if existing.as_ref().is_some_and(|status| !status.is_file()) {
        return fill(&mut File::create(path)?);
    }
    let mode = match readers {
        Readers::Owner => 0o600,
        Readers::Anyone => existing.map_or(0o666, |status| status.permissions().mode()),
    };
    // A symbolic link stays, and its target is replaced.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let file = tempfile::Builder::new()
        .prefix(".jittui-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(path.parent().unwrap_or(&path))
        // The message would name the temporary file, which means nothing to the user.
        .map_err(|error| io::Error::from(error.kind()))?;
    let mut writer = BufWriter::new(file.as_file());
    fill(&mut writer)?;
    writer.into_inner().map_err(io::Error::from)?.sync_all()?;
    file.persist(path).map_err(io::Error::from)?;
    Ok(())
}

/// A new folder in `parent` that only its owner can enter. It is removed when it is dropped.
pub fn private_folder(parent: impl AsRef<Path>) -> io::Result<TempDir> {
    let owner_only = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("jittui-").permissions(owner_only).tempdir_in(parent)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn mode(path: &Path) -> u32 {
        path.metadata().unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn a_failed_write_leaves_the_earlier_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("page.html");
        fs::write(&path, "earlier").unwrap();
        let written = write_whole(&path, Readers::Anyone, |out| {
            out.write_all(&[b'x'; 100_000])?;
            Err(io::Error::from(io::ErrorKind::StorageFull))
        });
        assert!(written.is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "earlier");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_replaced_file_keeps_its_link_and_gains_no_readers() {
        let folder = private_folder(std::env::temp_dir()).unwrap();
        let [target, link] = ["target", "link"].map(|name| folder.path().join(name));
        write_whole(&target, Readers::Owner, |out| out.write_all(b"first")).unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        write_whole(&link, Readers::Anyone, |out| out.write_all(b"second")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&target).unwrap(), "second");
        assert_eq!([mode(folder.path()), mode(&target)], [0o700, 0o600]);
    }
}

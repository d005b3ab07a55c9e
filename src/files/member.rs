//! Libraries that a loader maps straight out of another file, as Android's does out of an APK.
//!
//! One is named as Android names it, `app.apk!/lib/libx.so`, or by its offset outside a zip file.

use std::ops::Range;
use std::sync::Arc;

use object::elf::ELFMAG;

use super::bytes::head;
use super::finder::SYMFS;
use super::ledger::{Kind, Packed, rooted};
use super::{Finder, Opened, Wanted};
use crate::model::FileOffset;

const SEPARATOR: &str = "!/";
const PAGE: usize = 4096;
/// Outside a zip file, a library's ELF header is searched for this far before its code.
const MAX_DISTANCE_TO_CODE: usize = 64 << 20;

/// A library's name, and the range of its bytes in the container.
type Member = (String, Range<u64>);

/// A mapped file that is not an ELF file, but may hold some.
#[derive(Clone)]
pub(super) struct Container {
    file: Opened,
    /// The uncompressed ELF files in it, if it is a zip file.
    members: Option<Arc<[Member]>>,
}

impl Wanted {
    pub fn is_member(&self) -> bool {
        self.path.contains(SEPARATOR)
    }
}

impl Finder {
    /// The library at `offset` in the `mapped` file, and where it starts.
    pub fn member_at(&self, mapped: &Wanted, offset: FileOffset) -> Option<(Wanted, FileOffset)> {
        let Container { file, members } = self.container(mapped)?;
        let (name, start) = match members {
            Some(members) => {
                let (name, range) = members.iter().find(|(_, range)| range.contains(&offset.0))?;
                (name.clone(), range.start)
            }
            None => {
                let end = usize::try_from(offset.0).ok().filter(|&end| end < file.bytes.len())?;
                let mut pages =
                    (end.saturating_sub(MAX_DISTANCE_TO_CODE)..=end).rev().step_by(PAGE);
                let start = pages.find(|&start| file.bytes[start..].starts_with(&ELFMAG))?;
                (format!("{}@{start:#x}", mapped.name().display()), start as u64)
            }
        };
        let path = format!("{}{SEPARATOR}{name}", mapped.file().display());
        Some((Wanted { path, inode: None, ..mapped.clone() }, FileOffset(start)))
    }

    /// The content of `wanted`, if its path names a member.
    pub(super) fn member(&self, wanted: &Wanted) -> Option<Opened> {
        let (path, name) = wanted.path.split_once(SEPARATOR)?;
        let Container { file, members } =
            self.container(&Wanted { path: path.into(), ..Wanted::default() })?;
        let Range { start, end } = match members {
            Some(members) => members.iter().find(|(other, _)| other == name)?.1.clone(),
            None => {
                u64::from_str_radix(name.rsplit_once("@0x")?.1, 16).ok()?..file.bytes.len() as u64
            }
        };
        let bytes = file.bytes.slice(start, end.checked_sub(start)?)?;
        self.note_if_unverified(Kind::Binary, &file.path, path.as_ref());
        self.note(Kind::Binary, rooted(SYMFS, path), path, Packed::Read(file.clone()));
        Some(Opened { path: format!("{}{SEPARATOR}{name}", file.path.display()).into(), bytes })
    }

    fn container(&self, wanted: &Wanted) -> Option<Container> {
        let open = || {
            let mut places =
                self.places_by_name(wanted).into_iter().chain(self.recorded_path(wanted));
            let (magic, path) = places.find_map(|path| Some((head(&path)?, path)))?;
            let file = (magic != ELFMAG).then(|| Opened::open(path))?.ok()?;
            Some(Container { members: stored_in_zip(&file.bytes).map(Into::into), file })
        };
        let mut containers = self.containers.lock().expect("reading a zip file does not panic");
        containers.entry(wanted.file().into()).or_insert_with(open).clone()
    }
}

fn stored_in_zip(bytes: &[u8]) -> Option<Vec<Member>> {
    let zip = rawzip::ZipArchive::from_slice(bytes).ok()?;
    let stored = zip.entries().map_while(Result::ok).filter_map(|header| {
        let entry = zip.get_entry(header.wayfinder()).ok()?;
        let (start, end) = entry.compressed_data_range();
        let name = || String::from_utf8_lossy(header.file_path().as_ref()).into();
        entry.data().starts_with(&ELFMAG).then(|| (name(), start..end))
    });
    Some(stored.collect())
}

//! What `-gsplit-dwarf` keeps out of a binary: a `.dwo` file for each unit, or a `.dwp` of them all.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gimli::DwarfPackage;

use super::entries::{Entries, UnitRef, text};
use super::{Reader, Sections, byte_order, line_program, section};
use crate::code::elf::Image;
use crate::files::{Finder, Opened};
use crate::model::Diagnostic;

pub struct SplitFiles {
    finder: Arc<Finder>,
    /// The binary's path as recorded.
    binary: PathBuf,
    /// Where its DWARF was found.
    found_at: PathBuf,
    package: OnceLock<Option<(DwarfPackage<Reader>, Opened)>>,
}

impl SplitFiles {
    pub fn new(finder: &Arc<Finder>, binary: &Path, found_at: &Path) -> Self {
        let (binary, found_at) = (binary.into(), found_at.into());
        Self { finder: finder.clone(), binary, found_at, package: OnceLock::new() }
    }

    /// The entries that were split off `skeleton`, if any were, and which of their units it is.
    pub(super) fn other_half(
        &self,
        skeleton: UnitRef,
    ) -> Option<Result<(Entries, usize), Diagnostic>> {
        let id = skeleton.dwo_id?;
        let complete = |sections: Sections| {
            let mut entries = Entries::new(Arc::new(sections)).ok()?;
            entries.complete(skeleton).map(|index| (entries, index))
        };
        let package = self.package.get_or_init(|| self.find_package(skeleton)).as_ref();
        let packed = package.and_then(|(package, _)| package.find_cu(id, skeleton.dwarf).ok()?);
        let path = line_program::path(skeleton, text(skeleton, skeleton.dwo_name().ok()??));
        let read = |file: &Opened| {
            // There may be thousands, so none is kept to be checked for changes.
            let copy = Opened { path: file.path.clone(), bytes: file.bytes.to_vec().into() };
            let image = Image::parse(copy).ok()?;
            let mut sections = Sections::load(|id| section(&image, id, id.dwo_name())).ok()?;
            sections.make_dwo(skeleton.dwarf);
            complete(sections)
        };
        let found = (packed.and_then(complete))
            .or_else(|| self.finder.split_dwarf(path.as_ref(), &self.found_at, read));
        Some(found.ok_or_else(|| {
            let cause =
                format!("inlined functions are not known, as {path} is missing or was rebuilt");
            Diagnostic::new(cause)
                .with_remedy("copy it, or the binary's .dwp, beside the recording")
        }))
    }

    pub(super) fn package_file(&self) -> Option<&Opened> {
        self.package.get()?.as_ref().map(|(_, file)| file)
    }

    /// A package has no build id, but one that is for this binary has its `first` unit.
    fn find_package(&self, first: UnitRef) -> Option<(DwarfPackage<Reader>, Opened)> {
        let read = |file: &Opened| {
            let image = Image::parse(file.clone()).ok()?;
            let empty = Reader::new(Default::default(), byte_order(image.machine.endian));
            let package =
                DwarfPackage::load(|id| section(&image, id, id.dwo_name()), empty).ok()?;
            package.cu_index.find(first.dwo_id?.0).map(|_| (package, image.file))
        };
        self.finder.split_dwarf(&self.binary.with_added_extension("dwp"), &self.found_at, read)
    }
}

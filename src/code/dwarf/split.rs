//! Finds the DWARF that `-gsplit-dwarf` keeps out of a binary: a `.dwo` file for each unit, or one
//! `.dwp` file for all of them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gimli::DwarfPackage;

use super::dies::{Dies, UnitRef, text};
use super::{Sections, Slice, byte_order, line_program, section};
use crate::code::elf::Image;
use crate::files::{Finder, Opened};
use crate::model::Diagnostic;

pub struct SplitFiles {
    finder: Arc<Finder>,
    /// The binary's path as recorded.
    binary: PathBuf,
    /// The path of the file that has the binary's DWARF.
    found_at: PathBuf,
    package: OnceLock<Option<(DwarfPackage<Slice>, Opened)>>,
}

impl SplitFiles {
    pub fn new(finder: &Arc<Finder>, binary: &Path, found_at: &Path) -> Self {
        let binary = binary.into();
        let found_at = found_at.into();
        Self { finder: finder.clone(), binary, found_at, package: OnceLock::new() }
    }

    /// The file that was split off `skeleton`, and the index of the unit in it. Returns `None` if
    /// the unit was not split.
    pub(super) fn split_unit(
        &self,
        skeleton: UnitRef,
    ) -> Option<Result<(Dies, usize), Diagnostic>> {
        let id = skeleton.dwo_id?;
        let complete = |sections: Sections| {
            let mut dies = Dies::new(Arc::new(sections)).ok()?;
            dies.complete(skeleton).map(|index| (dies, index))
        };
        let package = self.package.get_or_init(|| self.find_package(skeleton)).as_ref();
        let packed = package.and_then(|(package, _)| package.find_cu(id, skeleton.dwarf).ok()?);
        let path = line_program::path(skeleton, text(skeleton, skeleton.dwo_name().ok()??));
        let read = |file: &Opened| {
            // There may be thousands of `.dwo` files, so each is copied and does not stay mapped.
            let copy = Opened { path: file.path.clone(), bytes: file.bytes.to_vec().into() };
            let image = Image::parse(copy).ok()?;
            let mut sections = Sections::load(|id| section(&image, id, id.dwo_name())).ok()?;
            sections.make_dwo(skeleton.dwarf);
            complete(sections)
        };
        let found = (packed.and_then(complete))
            .or_else(|| self.finder.split_dwarf(path.as_ref(), &self.found_at, read));
        Some(found.ok_or_else(|| {
            let cause = format!(
                "inlined functions are not known, because {path} is missing or was rebuilt"
            );
            Diagnostic::new(cause)
                .with_remedy("copy it, or the binary's .dwp, beside the recording")
        }))
    }

    pub(super) fn package_file(&self) -> Option<&Opened> {
        self.package.get()?.as_ref().map(|(_, file)| file)
    }

    /// Finds the `.dwp` file. It has no build id, so we check that it contains the binary's `first`
    /// unit.
    fn find_package(&self, first: UnitRef) -> Option<(DwarfPackage<Slice>, Opened)> {
        let read = |file: &Opened| {
            let image = Image::parse(file.clone()).ok()?;
            let empty = Slice::new(Default::default(), byte_order(image.machine.endian));
            let package =
                DwarfPackage::load(|id| section(&image, id, id.dwo_name()), empty).ok()?;
            package.cu_index.find(first.dwo_id?.0).map(|_| (package, image.file))
        };
        self.finder.split_dwarf(&self.binary.with_added_extension("dwp"), &self.found_at, read)
    }
}

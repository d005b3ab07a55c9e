//! What a file's debug information adds, whether it lies in the file itself or was split off.

use std::sync::Arc;

use super::image::Image;
use super::{Elf, Extent, SectionData, parse};
use crate::code::Lines;
use crate::code::dwarf::{self, Dwarf};
use crate::code::jit::LineTable;
use crate::files::{self, DebugLink, Found, Wanted};
use crate::model::{Diagnostic, LinkAddress};

impl Elf {
    pub fn lines(&self, function: Extent) -> Lines {
        if self.is_injected() {
            return self.injected_lines(function);
        }
        match self.dwarf() {
            Some(Ok(dwarf)) => dwarf.lines(function.addresses()),
            Some(Err(problem)) => Lines { problem: Some(problem.clone()), ..Lines::default() },
            None => Lines::default(),
        }
    }

    /// The functions inlined at `address`, the outermost first, without the one that they are in.
    pub fn inlined_at(&self, address: LinkAddress) -> Vec<Arc<str>> {
        let dwarf = self.dwarf().and_then(|dwarf| dwarf.as_ref().ok());
        dwarf.map(|dwarf| dwarf.inlined_at(address.0)).unwrap_or_default()
    }

    /// A section by its name. A `.debug_` section may come from the debug file.
    pub fn section(&self, name: &str) -> Option<SectionData> {
        let image = if name.starts_with(".debug_") { self.image_with(name)? } else { &self.image };
        let range = image.sections[image.filled_section(name)?].addresses();
        Some(SectionData { range, bytes: image.content(name)? })
    }

    /// Why code in this file may have no name, if it is stripped.
    pub fn missing_symbols(&self) -> Option<Diagnostic> {
        if self.image_with(".symtab").is_some() {
            return None;
        }
        let missing = self.debug_file().as_ref().err()?;
        Some(Diagnostic {
            cause: format!("{}, which is stripped", missing.cause),
            ..missing.clone()
        })
    }

    /// This file if it has the section `name`, or else its debug file if that does.
    pub(super) fn image_with(&self, name: &str) -> Option<&Image> {
        let has_it = |image: &&Image| image.filled_section(name).is_some();
        let debug_file = || self.debug_file().as_ref().ok().filter(has_it);
        Some(&self.image).filter(has_it).or_else(|| (!self.is_injected()).then(debug_file)?)
    }

    pub(super) fn mini_debug_file(&self) -> Option<Image> {
        let bytes = files::inflate(&self.image.content(".gnu_debugdata")?).ok()?.into();
        Image::parse(Found { bytes, path: self.image.file.path.clone() }).ok()
    }

    fn injected_lines(&self, function: Extent) -> Lines {
        let Some(program) = self.image.content(".debug_line") else { return Lines::default() };
        let address_size = if self.image.is_64 { 8 } else { 4 };
        match dwarf::injected::entries(&program, self.machine().endian, address_size) {
            Some(entries) => {
                let name = &self.symbols().name(function.start.0).unwrap_or_default();
                LineTable { name, size: function.size, entries, others_biased: None }.into_lines()
            }
            None => Lines {
                runs: Vec::new(),
                problem: Some("the JIT wrote a corrupt line table".into()),
            },
        }
    }

    fn debug_file(&self) -> &Result<Image, Diagnostic> {
        self.debug_file.get_or_init(|| {
            let link = self.image.debug_link();
            parse(self.finder.debug_file(&self.identity, &self.image.file.path, link.as_ref())?)
        })
    }

    fn dwarf(&self) -> Option<&Result<Dwarf, String>> {
        let load = || {
            let image = self.image_with(".debug_info")?;
            let shared = self.shared_dwarf(image);
            let shared = shared.as_ref().map(|shared| |name: &str| shared.content(name));
            let dwarf = Dwarf::new(image.machine.endian, |name| image.content(name), shared);
            let path = image.file.path.display();
            Some(dwarf.map_err(|error| format!("the DWARF in {path} cannot be read: {error}")))
        };
        self.dwarf.get_or_init(load).as_ref()
    }

    fn shared_dwarf(&self, image: &Image) -> Option<Image> {
        let (path, id) = image.shared_dwarf()?;
        let link = DebugLink { name: path.clone(), crc: 0 };
        let path = image.file.path.canonicalize().ok()?.with_file_name(path);
        let wanted =
            Wanted { path: path.to_string_lossy().into(), build_id: Some(id), machine: None };
        parse(self.finder.debug_file(&wanted, &image.file.path, Some(&link)).ok()?).ok()
    }
}

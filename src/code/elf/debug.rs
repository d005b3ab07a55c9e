//! Reads a file's debug information, from the file itself or from its separate debug file.

use std::ops::Range;
use std::sync::Arc;

use object::elf;

use super::image::Image;
use super::{Elf, Extent, SectionData, parse};
use crate::code::Lines;
use crate::code::dwarf::{self, Dwarf, SplitFiles};
use crate::code::jit::LineTable;
use crate::files::{self, Compiled, Opened};
use crate::model::{Diagnostic, LinkAddress};

impl Elf {
    pub fn lines(&self, function: Extent) -> Lines {
        if self.is_injected() {
            return self.injected_lines(function);
        }
        let addresses = function.addresses();
        self.note(|parts| parts.lines.insert((addresses.start, addresses.end)));
        let lines = match &self.excerpt {
            Some(excerpt) => excerpt.lines(function),
            None => self.lines_in_tables(addresses),
        };
        // The checks below take system calls, and there is nothing that they could put in doubt.
        if lines.runs.is_empty()
            && self.dwarf.get().is_none_or(Option::is_none)
            && self.looks_intact()
        {
            return lines;
        }
        let build = Compiled {
            md5: None,
            build_id: self.identity.build_id.clone(),
            built: self.image.file.path.metadata().and_then(|status| status.modified()).ok(),
        };
        self.check_dwarf().map_or_else(Lines::absent, |()| Lines { build, ..lines })
    }

    fn lines_in_tables(&self, addresses: Range<u64>) -> Lines {
        let described = match (self.dwarf(), self.debug_file.get()) {
            (Some(Ok(dwarf)), _) => dwarf.lines(addresses.clone()),
            (Some(Err(problem)), _) => Lines::absent(Diagnostic::new(problem)),
            // A debug link shows that the binary was built with debug information.
            (None, Some(Err(missing))) if self.image.debug_link().is_some() => {
                Lines::absent(missing.clone())
            }
            (None, _) => Lines::default(),
        };
        if described.runs.is_empty()
            && let Some(lines) = self.go().and_then(|go| go.lines(addresses))
        {
            return lines;
        }
        described
    }

    /// The functions inlined at `address`, the outermost first. The function that contains them is
    /// left out.
    pub fn inlined_at(&self, address: LinkAddress) -> Vec<Arc<str>> {
        self.note(|parts| parts.inlined.insert(address.0));
        if let Some(excerpt) = &self.excerpt {
            return excerpt.inlined_at(address.0);
        }
        let dwarf = self.dwarf().and_then(|dwarf| dwarf.as_ref().ok());
        let inlined = dwarf.map(|dwarf| dwarf.inlined_at(address.0));
        inlined
            .filter(|inlined| inlined.is_empty() || self.check_dwarf().is_ok())
            .unwrap_or_default()
    }

    /// A section by its name. A `.debug_` section may come from the debug file.
    pub fn section(&self, name: &str) -> Option<SectionData> {
        let image = if name.starts_with(".debug_") { self.image_with(name)? } else { &self.image };
        self.note(|parts| parts.sections.insert(name.into()));
        let range = image.sections[image.filled_section(name)?].addresses();
        Some(SectionData { range, bytes: image.content(name)? })
    }

    /// If the file is stripped and has no debug file, the message that explains its missing names.
    pub fn missing_symbols(&self) -> Option<Diagnostic> {
        if self.image.symbols(elf::SHT_SYMTAB).is_some_and(|own| own.is_whole())
            || self.is_injected()
        {
            return None;
        }
        // A `.symtab` that looks stripped may be all that an assembler wrote. Only a debug link
        // shows that there was more.
        let may_lack_some = self.image.section(".symtab").is_none() && self.go().is_none()
            || self.image.debug_link().is_some();
        let missing = self.debug_file().as_ref().err()?;
        let cause = format!("{}, which is stripped", missing.cause);
        may_lack_some.then(|| Diagnostic { cause, ..missing.clone() })
    }

    /// This file if it has the section `name`, or else its debug file if that does.
    pub(super) fn image_with(&self, name: &str) -> Option<&Image> {
        let has_it = |image: &&Image| image.filled_section(name).is_some();
        let debug_file = || self.debug_file().as_ref().ok().filter(has_it);
        Some(&self.image).filter(has_it).or_else(|| (!self.is_injected()).then(debug_file)?)
    }

    pub(super) fn mini_debug_file(&self) -> Option<Image> {
        let bytes = files::inflate(&self.image.content(".gnu_debugdata")?).ok()?.into();
        Image::parse(Opened { bytes, path: self.image.file.path.clone() }).ok()
    }

    fn injected_lines(&self, function: Extent) -> Lines {
        let Some(program) = self.image.content(".debug_line") else { return Lines::default() };
        let address_size = if self.image.is_64 { 8 } else { 4 };
        match dwarf::injected::entries(&program, self.machine().endian, address_size) {
            Some(entries) => {
                let name = &self.symbols().name(function.start.0).unwrap_or_default();
                LineTable { name, size: function.size, entries, others_biased: None }.into_lines()
            }
            None => Lines::absent(Diagnostic::new("the JIT wrote a corrupt line table")),
        }
    }

    pub(super) fn debug_file(&self) -> &Result<Image, Diagnostic> {
        self.debug_file.get_or_init(|| {
            let link = self.image.debug_link();
            parse(self.finder.debug_file(&self.identity, &self.image.file.path, link.as_ref())?)
        })
    }

    fn dwarf(&self) -> Option<&Result<Box<Dwarf>, String>> {
        let load = || {
            let image = self.image_with(".debug_info")?;
            let path = &image.file.path;
            let supplement =
                image.supplement().map(|link| parse(self.finder.supplement(&link, path)?));
            let split = SplitFiles::new(&self.finder, self.identity.file(), path);
            let unreadable =
                |error| format!("the DWARF in {} cannot be read: {error}", path.display());
            Some(Dwarf::new(image, supplement, split).map(Box::new).map_err(unreadable))
        };
        self.dwarf.get_or_init(load).as_ref()
    }

    fn check_dwarf(&self) -> Result<(), Diagnostic> {
        self.check()?;
        self.dwarf.get().into_iter().flatten().flatten().try_for_each(|dwarf| dwarf.check())
    }
}

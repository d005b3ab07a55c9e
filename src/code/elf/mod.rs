//! An executable, library or kernel module: its functions, their code and their source lines.
//!
//! Opening a file reads only its headers. Its symbols, its debug file and its DWARF are each read
//! on first use.

mod by_address;
mod debug;
mod excerpt;
mod image;
mod imports;
mod names;
mod padding;
mod plt;
mod relocate;
mod segments;
mod symbol_entries;
mod symbols;
mod tables;
#[cfg(test)]
pub(super) mod tests;
mod unnamed;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use object::elf;

use self::excerpt::Excerpt;
pub(super) use self::image::{Image, string_at};
pub use self::imports::{Exports, Import};
use self::plt::{Plt, Stub};
use self::symbols::{InnerLabels, SymbolRange, Symbols};
use self::unnamed::{Place, UnwindRanges};
use super::Body;
use super::dwarf::Dwarf;
use super::go::GoTable;
use crate::files::{self, Bytes, Finder, Opened, Parts, Usage, Wanted};
use crate::isa::Mode;
use crate::model::{Address, Diagnostic, FileOffset, LinkAddress, Machine, Offset};
use crate::store::SharedSort;

pub struct Elf {
    finder: Arc<Finder>,
    /// The path as recorded, and the file's own build id.
    identity: Wanted,
    image: Image,
    plt_sections: Vec<Range<u64>>,
    got_sections: Vec<Range<u64>>,
    /// Why the binary was not found, if `image` is its debug file.
    missing_code: Option<Diagnostic>,
    /// What is left of the file, if it comes from a small archive.
    excerpt: Option<Box<Excerpt>>,
    /// Collects the parts of the file that are used, while a small archive is being made.
    usage: Option<Arc<Usage>>,
    labels: InnerLabels,
    debug_file: OnceLock<Result<Image, Diagnostic>>,
    symbols: OnceLock<Symbols>,
    linkage: OnceLock<Plt>,
    unwind_ranges: OnceLock<UnwindRanges>,
    dwarf: OnceLock<Option<Result<Box<Dwarf>, String>>>,
    go: OnceLock<Option<Box<GoTable>>>,
}

/// The addresses of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub start: LinkAddress,
    pub size: u32,
    origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Origin {
    Symbol,
    Stub { slot: u64 },
    Unnamed,
}

/// The function or variable at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occupant<F> {
    /// Its name. A GOT slot has the name of the symbol that the loader puts in it.
    pub name: String,
    /// The offset of the address in it. Each entry point of a function counts as offset 0.
    pub distance: u64,
    /// `None` for a variable.
    pub function: Option<F>,
}

pub struct SectionData {
    /// The section's link addresses.
    pub range: Range<u64>,
    pub bytes: Bytes,
}

impl Extent {
    /// Code that has no symbol.
    pub(super) fn unnamed(start: LinkAddress, size: u32) -> Self {
        Self { start, size, origin: Origin::Unnamed }
    }

    fn addresses(self) -> Range<u64> {
        self.start.0..self.start.0.saturating_add(self.size.into())
    }
}

impl From<SymbolRange> for Extent {
    fn from(range: SymbolRange) -> Self {
        Self { start: LinkAddress(range.start), size: range.size, origin: Origin::Symbol }
    }
}

impl From<Stub> for Extent {
    fn from(Stub { start, size, slot }: Stub) -> Self {
        Self { start: LinkAddress(start), size, origin: Origin::Stub { slot } }
    }
}

impl Elf {
    /// Finds the binary that a recording names. If it is missing, its debug file still gives the
    /// names.
    pub fn find(finder: &Arc<Finder>, wanted: &Wanted) -> Result<Self, Diagnostic> {
        let missing = match finder.binary(wanted) {
            Ok(binary) => return Self::new(finder, &wanted.path, binary),
            Err(missing) => missing,
        };
        let is_known = wanted.build_id.is_some() && !files::is_injected(&wanted.path);
        let debug_file = is_known.then(|| finder.debug_file(wanted, Path::new(""), None).ok());
        let Some(debug_file) = debug_file.flatten() else { return Err(missing) };
        let elf = Self::new(finder, &wanted.path, debug_file)?;
        // A debuginfod server may return the whole binary as the debug file.
        let has_code = elf.image.filled_section(".text").is_some();
        Ok(Self { missing_code: (!has_code).then_some(missing), ..elf })
    }

    /// Opens a file without a recording. It may be compressed, as kernel modules are.
    pub fn open(finder: &Arc<Finder>, path: &Path) -> anyhow::Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        let mut found = Opened::open(path).with_context(unreadable)?;
        if !found.bytes.starts_with(&elf::ELFMAG) {
            found.bytes = files::inflate(&found.bytes).with_context(unreadable)?.into();
        }
        let absolute = path.canonicalize().with_context(unreadable)?;
        Self::new(finder, &absolute.to_string_lossy(), found).map_err(anyhow::Error::msg)
    }

    /// Opens vmlinux, a module or kcore, which the recording calls `path`.
    pub(super) fn of_kernel(
        finder: &Arc<Finder>,
        path: &str,
        found: Opened,
    ) -> Result<Self, Diagnostic> {
        Ok(Self { labels: InnerLabels::StartFunctions, ..Self::new(finder, path, found)? })
    }

    fn new(finder: &Arc<Finder>, path: &str, found: Opened) -> Result<Self, Diagnostic> {
        let image = parse(found)?;
        let identity =
            Wanted { path: path.into(), build_id: image.build_id(), ..Wanted::default() };
        let excerpt = Excerpt::of(&image.file).map(Box::new);
        let stays_whole = excerpt.is_some() || identity.is_member() || files::is_injected(path);
        let sections = |kind: fn(&image::Section) -> bool| {
            let sections = image.sections.iter().filter(|it| kind(it) && !image.is_relocatable);
            sections.map(image::Section::addresses).collect()
        };
        Ok(Self {
            plt_sections: sections(plt::is_plt),
            got_sections: sections(plt::is_got),
            finder: finder.clone(),
            usage: (!stays_whole).then(|| finder.usage(&identity, &image.file)).flatten(),
            identity,
            image,
            excerpt,
            missing_code: None,
            labels: InnerLabels::Ignored,
            debug_file: OnceLock::new(),
            symbols: OnceLock::new(),
            linkage: OnceLock::new(),
            unwind_ranges: OnceLock::new(),
            dwarf: OnceLock::new(),
            go: OnceLock::new(),
        })
    }

    pub fn machine(&self) -> Machine {
        self.image.machine
    }

    /// The program's entry point.
    pub fn entry(&self) -> LinkAddress {
        LinkAddress(self.image.entry)
    }

    /// If only the debug file was found, the message that says why the functions have no code.
    pub fn missing_code(&self) -> Option<&Diagnostic> {
        self.missing_code.as_ref()
    }

    pub fn link_address(&self, offset: FileOffset) -> Option<LinkAddress> {
        self.image.link_address(offset)
    }

    /// The function or PLT stub that holds `address`.
    pub fn function_at(&self, LinkAddress(address): LinkAddress) -> Option<Extent> {
        self.note(|parts| parts.named.insert(address));
        let symbol = self.symbols().range_at(address);
        // mold gives its stubs symbols with unusual names, so in the PLT the stub wins over the
        // symbol.
        let stub = if self.is_in_plt(address) {
            self.linkage().stub_at(address)
        } else if symbol.is_none() && self.image.linking().has_scattered_stubs {
            self.linkage().scattered_stub_at(&self.image, address)
        } else {
            None
        };
        stub.map(Extent::from).or(symbol.map(Extent::from))
    }

    /// `function` is the answer of [`Self::function_at`] or [`Self::unnamed_at`] for `address`. Returns
    /// the number of bytes from there on that surely have the same answer.
    pub fn span_of_answer(
        &self,
        LinkAddress(address): LinkAddress,
        function: Extent,
    ) -> Option<u64> {
        let has_stubs = self.is_in_plt(address) || self.image.linking().has_scattered_stubs;
        let end = function.addresses().end.min(self.symbols().gap_around(address).end);
        end.checked_sub(address).filter(|_| !has_stubs)
    }

    /// If no symbol covers `address`, the likely extent of the function around it.
    pub fn unnamed_at(&self, address: LinkAddress) -> Option<Extent> {
        let section = self.image.code_around(address.0)?;
        if self.function_at(address).is_some() {
            return None;
        }
        let gap = self.symbols().gap_around(address.0);
        let gap = gap.start.max(section.start)..gap.end.min(section.end);
        let unwind_ranges = self.unwind_ranges.get_or_init(|| UnwindRanges::new(&self.image));
        let Range { start, end } = match unwind_ranges.around(address.0, gap) {
            Place::In(function) => function,
            Place::Between(code) => self.padded_function(address.0, code),
        };
        Some(Extent::unnamed(LinkAddress(start), u32::try_from(end - start).ok()?))
    }

    /// Every function that has a symbol, and every PLT stub, by address.
    pub fn functions(&self) -> impl Iterator<Item = Extent> + use<> {
        let symbols = self.symbols();
        let linkage = self.linkage();
        let ranges = symbols.ranges().iter().copied();
        let named = ranges.filter(|range| {
            !symbols.is_data(range.start) && linkage.stub_at(range.start).is_none()
        });
        let stubs = linkage.stubs.iter().copied().map(Extent::from);
        let mut functions: Vec<_> = named.map(Extent::from).chain(stubs).collect();
        functions.shared_sort_by_key(|function| function.start);
        functions.into_iter()
    }

    /// The `len` bytes at `address`, if all are in the file.
    pub fn read(&self, address: LinkAddress, len: usize) -> Option<&[u8]> {
        let bytes = self.image.bytes_from(address.0)?.get(..len)?;
        let end = address.0 + len as u64;
        self.note(|parts| parts.read.insert((address.0, end)));
        let is_real = self.excerpt.as_ref().is_none_or(|excerpt| excerpt.has(address.0..end));
        (is_real && self.image.file.looks_intact()).then_some(bytes)
    }

    /// As [`Self::read`], for a caller that keeps the bytes.
    pub fn read_shared(&self, address: LinkAddress, len: usize) -> Option<Bytes> {
        self.read(address, len)?;
        self.image.file.bytes.slice(self.image.file_offset(address.0)?, len as u64)
    }

    pub fn body(&self, function: Extent) -> Result<Body, Diagnostic> {
        let external = |_: &[u8], index| Some(Address(self.externals() + 16 * u64::from(index)));
        self.body_at(function, Address(function.start.0), external)
    }

    /// The function's code, relocated to run at the address `at`. `external` gives the address of
    /// an undefined symbol, from its name and its index.
    pub(super) fn body_at(
        &self,
        function: Extent,
        at: Address,
        external: impl Fn(&[u8], u32) -> Option<Address>,
    ) -> Result<Body, Diagnostic> {
        let Some(bytes) = self.read(function.start, function.size as usize) else {
            self.check()?;
            return Err(self.missing_code.clone().unwrap_or_else(|| self.why_no_code(function)));
        };
        self.note(|parts| parts.named.insert(function.start.0));
        let mut bytes = bytes.to_vec();
        if self.image.is_relocatable {
            relocate::code(&self.image, function.start.0, &mut bytes, at, external);
        }
        let body = Body { modes: self.modes(function), ..Body::new(self.machine(), bytes) };
        self.image.file.check().map(|()| body)
    }

    fn why_no_code(&self, function: Extent) -> Diagnostic {
        let path = self.image.file.path.display();
        let name = self.name(function);
        if self.image.file_offset(function.start.0).is_none() {
            return Diagnostic::new(format!("{path} holds debug information and no code"))
                .with_remedy("open the binary that it was split off");
        }
        if self.excerpt.is_some() {
            return super::excerpts::left_out(&name);
        }
        Diagnostic::new(format!("{path} does not hold all of the code of {name}"))
            .with_remedy("copy the file again")
    }

    /// The file, and its debug file if that has been needed.
    fn files(&self) -> impl Iterator<Item = &Opened> {
        let debug_file = self.debug_file.get().into_iter().flatten();
        std::iter::once(&self.image).chain(debug_file).map(|image| &image.file)
    }

    /// Records that a part of the file was used, if a small archive is being made.
    fn note(&self, part: impl FnOnce(&mut Parts) -> bool) {
        if let Some(usage) = &self.usage {
            part(&mut usage.parts());
        }
    }

    fn check(&self) -> Result<(), Diagnostic> {
        self.files().try_for_each(Opened::check)
    }

    fn looks_intact(&self) -> bool {
        self.files().all(Opened::looks_intact)
    }

    /// The address of the symbol `name`, even if it is only a label such as `_text`.
    pub(super) fn address_of(&self, name: &str) -> Option<LinkAddress> {
        let table = self.image_with(".symtab")?.symbols(elf::SHT_SYMTAB)?;
        let symbol = table.iter().find(|symbol| table.name(symbol) == name.as_bytes())?;
        symbol
            .address
            .inspect(|&address| self.note(|parts| parts.named.insert(address)))
            .map(LinkAddress)
    }

    /// The functions whose symbol is `name`.
    pub(super) fn functions_named(&self, name: &[u8]) -> impl Iterator<Item = Extent> {
        self.symbols().starts_of(name).filter_map(|start| self.function_at(LinkAddress(start)))
    }

    /// The name and address of every global symbol.
    pub(super) fn globals(&self) -> impl Iterator<Item = (&[u8], LinkAddress)> {
        self.symbols().globals().map(|(name, address)| (name, LinkAddress(address)))
    }

    /// The changes of mode in the function, on a machine that has several.
    pub fn modes(&self, function: Extent) -> Vec<(Offset, Mode)> {
        let symbols = self.symbols();
        let start = function.start.0;
        let linking = self.image.linking();
        if !linking.has_mapping_symbols {
            return Vec::new();
        }
        if self.is_in_plt(start) && symbols.modes(function.addresses()).is_empty() {
            return (linking.stub_modes)(self.image.bytes_from(start).unwrap_or_default()).to_vec();
        }
        let (_, as_entry) = linking.entry(self.image.entry);
        let mut modes = vec![(Offset(0), symbols.mode_at(start).unwrap_or(as_entry))];
        let changes = symbols.modes(start.saturating_add(1)..function.addresses().end).iter();
        for &(address, mode) in changes {
            let offset = Offset((address - start) as u32);
            modes.pop_if(|last| last.0 == offset);
            modes.push((offset, mode));
        }
        modes
    }

    /// The made-up address of an object file's undefined symbols. They are placed 16 bytes apart
    /// from here, so that a call to one can be named. The address is past the file's own sections,
    /// and within the range of a call.
    fn externals(&self) -> u64 {
        self.image.linking().call_reach / 4 * 3
    }

    fn is_in_plt(&self, address: u64) -> bool {
        self.plt_sections.iter().any(|section| section.contains(&address))
    }

    fn is_in_got(&self, address: u64) -> bool {
        self.got_sections.iter().any(|section| section.contains(&address))
    }

    fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| {
            let own = self.image.symbols(elf::SHT_SYMTAB);
            let is_whole = self.is_injected() || own.as_ref().is_some_and(|own| own.is_whole());
            let split_off = (!is_whole).then(|| self.debug_file().as_ref().ok()).flatten();
            let split_off = split_off.and_then(|image| image.symbols(elf::SHT_SYMTAB));
            let is_stripped = own.is_none() && split_off.is_none();
            // Fedora keeps the functions that `.dynsym` lacks in a compressed file inside the
            // binary (MiniDebugInfo).
            let mini = is_stripped.then(|| self.mini_debug_file()).flatten();
            let mini = mini.as_ref().and_then(|image| image.symbols(elf::SHT_SYMTAB));
            let tables = [split_off, own, mini, self.image.symbols(elf::SHT_DYNSYM)];
            let go = is_stripped.then(|| self.go()).flatten();
            let tables = Vec::from_iter(tables.into_iter().flatten());
            Symbols::new(&self.image, tables, go, self.labels)
        })
    }

    fn go(&self) -> Option<&GoTable> {
        self.go.get_or_init(|| GoTable::find(&self.image).map(Box::new)).as_deref()
    }

    fn linkage(&self) -> &Plt {
        self.linkage.get_or_init(|| Plt::new(&self.image))
    }

    fn is_injected(&self) -> bool {
        files::is_injected(&self.identity.path)
    }
}

fn parse(found: Opened) -> Result<Image, Diagnostic> {
    let path = found.path.clone();
    Image::parse(found).map_err(|error| {
        Diagnostic::new(format!("{} is damaged ({error})", path.display()))
            .with_remedy("copy it again")
    })
}

//! Picks the functions, labels and variables out of a file's symbol tables.
//!
//! A big binary has hundreds of thousands of symbols, and few are ever named. So an entry holds only
//! what it takes to find it by address, and the rest is read from its table on demand.

use std::ops::Range;

use object::elf;

use super::by_address::Addressed;
use super::image::{Image, Symbol, SymbolTable, string_at};
use crate::code::go::GoTable;
use crate::files::Bytes;
use crate::isa::Mode;
use crate::isa::linking::Linking;
use crate::work::parallel;

const MIN_SYMBOLS_PER_THREAD: usize = 32 << 10;

#[derive(Clone, Copy)]
pub struct Entry {
    pub start: u64,
    pub size: u32,
    /// The symbol's position, counted through all tables. Go's functions come last.
    number: u32,
}

impl Addressed for Entry {
    fn start(&self) -> u64 {
        self.start
    }
}

/// The entries of a file, in the order of its tables.
#[derive(Default)]
pub struct Entries {
    /// The symbols in executable sections.
    pub code: Vec<Entry>,
    pub variables: Vec<Entry>,
    /// The mapping symbols.
    pub modes: Vec<(u64, Mode)>,
    files: Vec<u32>,
}

/// What the tables say about an [`Entry`].
#[derive(Clone, Copy)]
pub struct Details<'a> {
    strings: &'a [u8],
    /// The index of the string table, and the offset of the name in it.
    pub name_position: (usize, u32),
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    /// The offset of ELFv2's local entry point, which callers with the same TOC use.
    pub local_entry: u8,
    pub mode: Mode,
    /// Whether the symbol itself named an ELFv1 descriptor, which points to the code.
    pub is_descriptor: bool,
}

impl<'a> Details<'a> {
    pub fn name(&self) -> &'a [u8] {
        string_at(self.strings, self.name_position.1)
    }
}

/// The tables that entries come from.
pub struct Tables {
    tables: Vec<SymbolTable>,
    /// The string table of Go's functions, and the offset of each name in it.
    go_names: (Bytes, Vec<u32>),
    /// The number of each symbol that names a source file.
    files: Vec<u32>,
    linking: &'static Linking,
    /// The addresses and the bytes of ELFv1's descriptors.
    descriptors: Option<(Range<u64>, Bytes)>,
}

impl Tables {
    /// `image` is the file that has the code. `tables` may come from other files, such as its debug
    /// file.
    pub fn read(image: &Image, tables: Vec<SymbolTable>, go: Option<&GoTable>) -> (Self, Entries) {
        let descriptors =
            image.descriptors().and_then(|it| Some((it.addresses(), image.content(&it.name)?)));
        let linking = image.linking();
        let mut all =
            Self { tables, go_names: Default::default(), files: Vec::new(), linking, descriptors };
        let count = all.tables.iter().map(SymbolTable::len).sum::<usize>().min(u32::MAX as usize);
        let read = |numbers| all.entries(image, numbers, count);
        let mut entries = parallel::fold(count, MIN_SYMBOLS_PER_THREAD, read, |all, more| {
            all.code.extend(more.code);
            all.variables.extend(more.variables);
            all.modes.extend(more.modes);
            all.files.extend(more.files);
        });
        all.files = std::mem::take(&mut entries.files);
        let mut sections = CodeSections::of(image);
        let mut number = count as u32;
        if let Some(go) = go {
            all.go_names.0 = go.names();
            for (Range { start, end }, name) in go.functions() {
                if start < end && sections.around(start).is_some() {
                    let size = u32::try_from(end - start).unwrap_or(u32::MAX);
                    entries.code.push(Entry { start, size, number });
                    all.go_names.1.push(name);
                    number = number.saturating_add(1);
                }
            }
        }
        (all, entries)
    }

    /// The entries of the symbols with these `numbers`, out of `count`.
    fn entries(&self, image: &Image, numbers: Range<usize>, count: usize) -> Entries {
        // The first part has room for the others.
        let room = if numbers.start == 0 { count } else { numbers.len() };
        let mut entries = Entries { code: Vec::with_capacity(room), ..Entries::default() };
        let mut sections = CodeSections::of(image);
        let mut first = 0;
        for table in &self.tables {
            for number in numbers.start.max(first)..numbers.end.min(first + table.len()) {
                match table.get(number - first) {
                    Some(Symbol { kind: elf::STT_FILE, .. }) => entries.files.push(number as u32),
                    Some(symbol) => {
                        _ = self.add(table, &symbol, number as u32, &mut sections, &mut entries)
                    }
                    None => {}
                }
            }
            first += table.len();
        }
        entries
    }

    #[inline(always)]
    fn add(
        &self,
        table: &SymbolTable,
        symbol: &Symbol,
        number: u32,
        sections: &mut CodeSections,
        entries: &mut Entries,
    ) -> Option<()> {
        let is_label = symbol.kind == elf::STT_NOTYPE;
        if symbol.name == 0 || !(is_function(symbol) || is_label || symbol.kind == elf::STT_OBJECT)
        {
            return None;
        }
        let mut start = symbol.address?;
        // mold gives its mapping symbols the type of a function.
        if self.linking.has_mapping_symbols
            && symbol.size == 0
            && let Some(mode) = self.linking.mapping_symbol(table.name(symbol))
        {
            entries.modes.push((start, mode));
            return None;
        }
        if is_label {
            // C++ has a label for each exception table. Reading their names would page in the
            // whole string table.
            if symbol.size == 0 && sections.around(start).is_none() {
                return None;
            }
            let name = table.name(symbol);
            // Compilers, nasm and annobin generate these labels. perf also skips hidden labels.
            let is_hidden = matches!(symbol.other & 3, 1 | 2) && symbol.size == 0;
            if name.starts_with(b".L") || name.starts_with(b"..@") || is_hidden {
                return None;
            }
        }
        if let Some(descriptor) = self.descriptor_of(symbol) {
            start = sections.image.pointer_in(descriptor)?;
        }
        if is_function(symbol) {
            (start, _) = self.linking.entry(start);
        }
        let entry = Entry { start, size: u32::try_from(symbol.size).unwrap_or(u32::MAX), number };
        if sections.around(start).is_some() {
            entries.code.push(entry);
        } else if entry.size > 0 {
            entries.variables.push(entry);
        }
        Some(())
    }

    pub fn has_descriptors(&self) -> bool {
        self.descriptors.is_some()
    }

    /// The bytes from the symbol's descriptor on, if it names one.
    #[inline]
    fn descriptor_of(&self, symbol: &Symbol) -> Option<&[u8]> {
        let (addresses, bytes) = self.descriptors.as_ref()?;
        let address = symbol.address.filter(|it| is_function(symbol) && addresses.contains(it))?;
        Some(bytes.get((address - addresses.start) as usize..).unwrap_or_default())
    }

    /// The index of the table that has the symbol `number`, and the symbol's index in it. For a Go
    /// function, the table's index is past the last table.
    fn locate(&self, number: u32) -> (usize, usize) {
        let mut index = number as usize;
        for (position, table) in self.tables.iter().enumerate() {
            match index.checked_sub(table.len()) {
                Some(rest) => index = rest,
                None => return (position, index),
            }
        }
        (self.tables.len(), index)
    }

    pub fn details(&self, entry: &Entry) -> Details<'_> {
        let (position, index) = self.locate(entry.number);
        let Some((table, symbol)) =
            self.tables.get(position).and_then(|it| Some((it, it.get(index)?)))
        else {
            let (strings, names) = &self.go_names;
            return Details {
                strings,
                name_position: (position, names.get(index).copied().unwrap_or(u32::MAX)),
                kind: elf::STT_FUNC,
                binding: elf::STB_GLOBAL,
                local_entry: 0,
                mode: Mode::Code,
                is_descriptor: false,
            };
        };
        let address = symbol.address.filter(|_| is_function(&symbol));
        Details {
            strings: &table.strings,
            name_position: (position, symbol.name),
            kind: symbol.kind,
            binding: symbol.binding,
            local_entry: (self.linking.local_entry)(symbol.other),
            mode: address.map_or(Mode::Code, |address| self.linking.entry(address).1),
            is_descriptor: self.descriptor_of(&symbol).is_some(),
        }
    }

    /// The source file of a static symbol.
    pub fn file_of(&self, entry: &Entry) -> Option<&[u8]> {
        let &file = self.files[..self.files.partition_point(|&file| file < entry.number)].last()?;
        let (position, index) = self.locate(file);
        let details = self.details(entry);
        if details.binding != elf::STB_LOCAL || details.name_position.0 != position {
            return None;
        }
        let table = &self.tables[position];
        table.get(index).filter(|file| file.name != 0).map(|file| table.name(&file))
    }
}

fn is_function(symbol: &Symbol) -> bool {
    matches!(symbol.kind, elf::STT_FUNC | elf::STT_GNU_IFUNC)
}

/// Finds executable sections. Most symbols are in the same one as the last, which saves the search.
pub struct CodeSections<'a> {
    image: &'a Image,
    last: Range<u64>,
}

impl<'a> CodeSections<'a> {
    pub fn of(image: &'a Image) -> Self {
        Self { image, last: 0..0 }
    }

    #[inline]
    pub fn around(&mut self, address: u64) -> Option<Range<u64>> {
        if !self.last.contains(&address) {
            self.last = self.image.code_around(address)?;
        }
        Some(self.last.clone())
    }
}

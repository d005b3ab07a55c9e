//! The functions and variables of a file, by address.
//!
//! To be fast, building the table reads only the names of labels and of symbols without a size.
//! Other names are read, and one of the aliases is chosen, on demand.

use std::cmp::Reverse;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::OnceLock;

use object::elf;

use super::by_address::{Addressed, ByAddress};
use super::image::{Image, Symbol, SymbolTable, string_at};
use crate::code::Name;
use crate::code::demangle::demangle;
use crate::code::go::GoTable;
use crate::files::Bytes;
use crate::isa::Mode;
use crate::isa::linking::Linking;

#[derive(Default)]
pub struct Symbols {
    strings: Vec<Bytes>,
    /// The symbols in executable sections, in order of address.
    code: ByAddress<SymbolEntry>,
    /// The other symbols. Only an annotation needs them, so they are sorted on first use.
    unsorted_variables: Vec<SymbolEntry>,
    variables: OnceLock<ByAddress<SymbolEntry>>,
    /// One range for each address in `code`, except for labels inside functions.
    ranges: ByAddress<SymbolRange>,
    /// The mapping symbols, in order of address.
    modes: Vec<(u64, Mode)>,
}

#[derive(Clone, Copy)]
struct SymbolEntry {
    start: u64,
    size: u32,
    name: u32,
    /// The source file of a static symbol, or 0.
    file: u32,
    /// The string table that `name` and `file` are offsets into.
    table: u8,
    kind: elf::SymbolType,
    binding: elf::SymbolBind,
    /// The offset of ELFv2's local entry point, which callers with the same TOC use.
    local_entry: u8,
    mode: Mode,
    /// Whether the symbol itself named an ELFv1 descriptor, which points to `start`.
    is_descriptor: bool,
}

#[derive(Clone, Copy)]
pub struct SymbolRange {
    pub start: u64,
    pub size: u32,
    /// How many ranges before this one is a range that contains its start.
    outer: Option<NonZeroU32>,
}

/// How to treat a global label in the middle of a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InnerLabels {
    Ignored,
    /// Each starts a function, as in kallsyms. Users know names like
    /// `entry_SYSCALL_64_after_hwframe` from there.
    StartFunctions,
}

impl Addressed for SymbolEntry {
    fn start(&self) -> u64 {
        self.start
    }
}

impl Addressed for SymbolRange {
    fn start(&self) -> u64 {
        self.start
    }
}

impl SymbolRange {
    fn end(&self) -> u64 {
        self.start.saturating_add(self.size.into())
    }
}

impl Symbols {
    /// `image` is the file that has the code. `tables` may come from other files, such as its debug
    /// file.
    pub fn new(
        image: &Image,
        tables: &[SymbolTable],
        go: Option<&GoTable>,
        labels: InnerLabels,
    ) -> Self {
        let mut symbols = Self::default();
        let descriptors =
            image.descriptors().and_then(|it| Some((it.addresses(), image.content(&it.name)?)));
        let linking = image.linking();
        let mut code = Vec::with_capacity(tables.iter().map(SymbolTable::len).sum());
        let mut sections = CodeSections::of(image);
        for table in tables {
            let mut file = 0;
            for symbol in table.iter() {
                match (symbol.kind, symbol.binding) {
                    (elf::STT_FILE, _) => file = symbol.name,
                    (_, elf::STB_LOCAL) => {}
                    _ => file = 0,
                }
                let is_code = |address| sections.around(address).is_some();
                let entry =
                    symbols.entry(image, linking, descriptors.as_ref(), table, &symbol, is_code);
                match entry.map(|entry| SymbolEntry { file, ..entry }) {
                    Some(entry) if sections.around(entry.start).is_some() => code.push(entry),
                    entry => symbols.unsorted_variables.extend(entry.filter(|it| it.size > 0)),
                }
            }
            symbols.strings.push(table.strings.clone());
        }
        if let Some(go) = go {
            symbols.add_go(image, go, &mut code);
        }
        symbols.code = sorted(code);
        // Empty data may have the same address as the code that follows it, and the code must win.
        symbols.modes.sort_by_key(|&(address, mode)| (address, mode != Mode::Data));
        symbols.ranges = ByAddress::new(symbols.measure(image, labels));
        symbols
    }

    /// The entry of a function, a label or a variable. A mapping symbol goes to `modes`.
    #[inline]
    fn entry(
        &mut self,
        image: &Image,
        linking: &Linking,
        descriptors: Option<&(Range<u64>, Bytes)>,
        table: &SymbolTable,
        symbol: &Symbol,
        mut is_code: impl FnMut(u64) -> bool,
    ) -> Option<SymbolEntry> {
        let is_function = matches!(symbol.kind, elf::STT_FUNC | elf::STT_GNU_IFUNC);
        let is_label = symbol.kind == elf::STT_NOTYPE;
        if symbol.name == 0 || !(is_function || is_label || symbol.kind == elf::STT_OBJECT) {
            return None;
        }
        let mut start = symbol.address?;
        // mold gives its mapping symbols the type of a function.
        if symbol.size == 0
            && linking.has_mapping_symbols
            && let Some(mode) = linking.mapping_symbol(table.name(symbol))
        {
            self.modes.push((start, mode));
            return None;
        }
        if is_label {
            // C++ has a label for each exception table. Reading their names would page in the
            // whole string table.
            if symbol.size == 0 && !is_code(start) {
                return None;
            }
            let name = table.name(symbol);
            // Compilers, nasm and annobin generate these labels. perf also skips hidden labels.
            let is_hidden = matches!(symbol.other & 3, 1 | 2) && symbol.size == 0;
            if name.starts_with(b".L") || name.starts_with(b"..@") || is_hidden {
                return None;
            }
        }
        let descriptor = descriptors.filter(|(opd, _)| is_function && opd.contains(&start));
        if let Some((opd, bytes)) = descriptor {
            start = image.pointer_in(bytes.get((start - opd.start) as usize..)?)?;
        }
        let (start, mode) = if is_function { linking.entry(start) } else { (start, Mode::Code) };
        Some(SymbolEntry {
            start,
            size: u32::try_from(symbol.size).unwrap_or(u32::MAX),
            name: symbol.name,
            file: 0,
            table: self.strings.len() as u8,
            kind: symbol.kind,
            binding: symbol.binding,
            local_entry: (linking.local_entry)(symbol.other),
            mode,
            is_descriptor: descriptor.is_some(),
        })
    }

    fn add_go(&mut self, image: &Image, go: &GoTable, code: &mut Vec<SymbolEntry>) {
        let functions = go.functions().filter(|(addresses, _)| {
            !addresses.is_empty() && image.code_around(addresses.start).is_some()
        });
        code.extend(functions.map(|(Range { start, end }, name)| SymbolEntry {
            start,
            size: u32::try_from(end - start).unwrap_or(u32::MAX),
            name,
            file: 0,
            table: self.strings.len() as u8,
            kind: elf::STT_FUNC,
            binding: elf::STB_GLOBAL,
            local_entry: 0,
            mode: Mode::Code,
            is_descriptor: false,
        }));
        self.strings.push(go.names());
    }

    /// Gives each function its size. A symbol without a size runs to the next function, or to the
    /// end of its section.
    fn measure(&self, image: &Image, labels: InnerLabels) -> Vec<SymbolRange> {
        let mut ranges = Vec::<SymbolRange>::with_capacity(self.code.len());
        let mut sections = CodeSections::of(image);
        // The aliases of the last range, if it has no size of its own.
        let mut open: Option<&[SymbolEntry]> = None;
        for aliases in self.code.chunk_by(|a, b| a.start == b.start) {
            let start = aliases[0].start;
            let last = ranges.len().checked_sub(1);
            let outer = match (last, open) {
                (Some(last), Some(_)) => covering(&ranges, outer_of(&ranges, last), start),
                _ => covering(&ranges, last, start),
            };
            let size = self.stated_size(aliases);
            let is_label = |entry: &SymbolEntry| {
                entry.kind == elf::STT_NOTYPE
                    && (entry.binding == elf::STB_LOCAL || labels == InnerLabels::Ignored)
            };
            let is_inner =
                outer.is_some() || open.is_some_and(|open| self.is_local_to(&aliases[0], open));
            if size == 0 && is_inner && aliases.iter().all(is_label) {
                continue;
            }
            if let Some(last) =
                ranges.last_mut().filter(|last| open.is_some() && last.end() > start)
            {
                last.size = (start - last.start) as u32;
            }
            let mut end = sections.around(start).map_or(start, |section| section.end);
            if size > 0 {
                end = end.min(start.saturating_add(size.into()));
            } else if let Some(outer) = outer {
                end = end.min(ranges[outer].end());
            }
            open = (size == 0).then_some(aliases);
            let size = u32::try_from(end - start).unwrap_or(u32::MAX);
            let outer = outer.and_then(|outer| NonZeroU32::new((ranges.len() - outer) as u32));
            ranges.push(SymbolRange { start, size, outer });
        }
        ranges
    }

    /// The largest size among the aliases. If the code has a dot symbol (ELFv1), the symbol without
    /// the dot has the size of the descriptor, and is ignored.
    fn stated_size(&self, aliases: &[SymbolEntry]) -> u32 {
        let has_dot = aliases.iter().any(|entry| entry.is_descriptor)
            && aliases.iter().any(|entry| self.is_dot_symbol(entry));
        let sized = aliases.iter().filter(|entry| !(has_dot && entry.is_descriptor));
        sized.map(|entry| entry.size).max().unwrap_or(0)
    }

    fn is_dot_symbol(&self, entry: &SymbolEntry) -> bool {
        !entry.is_descriptor && self.raw_name(entry).starts_with(b".")
    }

    /// Whether `label` belongs to `routine`. nasm and yasm write the label `.loop` in the routine
    /// `sum` as `sum.loop`.
    fn is_local_to(&self, label: &SymbolEntry, routine: &[SymbolEntry]) -> bool {
        let label = self.raw_name(label);
        let owns = |entry| {
            label.strip_prefix(self.raw_name(entry)).is_some_and(|rest| rest.starts_with(b"."))
        };
        routine.iter().take(8).any(owns)
    }

    fn variables(&self) -> &ByAddress<SymbolEntry> {
        self.variables.get_or_init(|| sorted(self.unsorted_variables.clone()))
    }

    pub fn ranges(&self) -> &[SymbolRange] {
        &self.ranges
    }

    /// The innermost function that holds `address`.
    pub fn range_at(&self, address: u64) -> Option<SymbolRange> {
        let last = self.ranges.up_to(address).len().checked_sub(1);
        covering(&self.ranges, last, address).map(|index| self.ranges[index])
    }

    /// The range around `address` that no function covers.
    pub fn gap_around(&self, address: u64) -> Range<u64> {
        let next = self.ranges.up_to(address).len();
        let before =
            enclosing(&self.ranges, next.checked_sub(1)).map(|index| self.ranges[index].end());
        before.max().unwrap_or(0)..self.ranges.get(next).map_or(u64::MAX, |range| range.start)
    }

    /// The addresses of the symbols that determine the name and extent at `address`. The first
    /// range goes from the outermost function around it, or else the previous one, to the next one.
    /// The second has the previous variable.
    pub fn relevant_to(&self, address: u64) -> impl Iterator<Item = Range<u64>> + use<> {
        let last = self.ranges.up_to(address).len().checked_sub(1);
        let around = || enclosing(&self.ranges, last).map(|index| self.ranges[index]);
        let start = around().last().map_or(0, |range| range.start);
        let end = around().map(|range| range.end()).fold(address.saturating_add(1), u64::max);
        let next = self.ranges.get(self.ranges.partition_point(|range| range.start < end));
        let end = next.map_or(end, |range| range.start).saturating_add(1);
        let variable = self.variables().up_to(address).last();
        let variable = variable.map(|entry| entry.start..entry.start.saturating_add(1));
        std::iter::once(start..end).chain(variable)
    }

    /// The name of the function that starts at `start`.
    pub fn name(&self, start: u64) -> Option<String> {
        self.best(self.code.starting_at(start).iter()).map(|entry| self.plain_name(entry))
    }

    pub fn full_name(&self, start: u64) -> Option<Name> {
        let entry = self.best(self.code.starting_at(start).iter())?;
        let file = string_at(&self.strings[usize::from(entry.table)], entry.file);
        let file = (entry.file != 0).then(|| String::from_utf8_lossy(file).into());
        Some(Name { file, ..Name::of(&String::from_utf8_lossy(self.raw_name(entry))) })
    }

    /// Whether the name of the function at `start` is surely that of a C++ or Rust function.
    pub fn is_mangled(&self, start: u64) -> bool {
        let is_mangled = |entry| matches!(self.raw_name(entry), [b'_', b'Z' | b'R', ..]);
        self.code.starting_at(start).iter().all(is_mangled)
    }

    /// The public name of the IFUNC whose resolver is at `start`.
    pub fn resolved_by(&self, start: u64) -> Option<String> {
        let aliases = self.code.starting_at(start).iter();
        let names = aliases.filter(|entry| entry.kind == elf::STT_GNU_IFUNC);
        // glibc's internal aliases are the public name with something added, so take the shortest.
        let name = names.map(|entry| self.raw_name(entry)).min_by_key(|name| name.len())?;
        Some(demangle(&String::from_utf8_lossy(name)).into())
    }

    /// Where the functions with the symbol `name` start.
    pub fn starts_of(&self, name: &[u8]) -> impl Iterator<Item = u64> {
        self.code.iter().filter(move |entry| self.raw_name(entry) == name).map(|entry| entry.start)
    }

    /// The name and address of every global symbol.
    pub fn globals(&self) -> impl Iterator<Item = (&[u8], u64)> {
        let entries = self.code.iter().chain(self.variables().iter());
        let globals = entries.filter(|entry| entry.binding != elf::STB_LOCAL);
        globals.map(|entry| (self.raw_name(entry), entry.start))
    }

    /// The name and start of the variable that holds `address`.
    pub fn variable_at(&self, address: u64) -> Option<(String, u64)> {
        let start = self.variables().up_to(address).last()?.start;
        let aliases = self.variables().starting_at(start).iter();
        let entry = self.best(aliases.filter(|entry| address - start < entry.size.into()))?;
        Some((self.plain_name(entry), start))
    }

    /// Whether the range at `start` is a table that an assembler put among the code.
    pub fn is_data(&self, start: u64) -> bool {
        self.code.starting_at(start).iter().all(|entry| entry.kind == elf::STT_OBJECT)
    }

    pub fn local_entry(&self, start: u64) -> u64 {
        let aliases = self.code.starting_at(start).iter();
        aliases.map(|entry| entry.local_entry.into()).max().unwrap_or(0)
    }

    /// The mode of the code at `address`, if any symbol at or before it gives one.
    pub fn mode_at(&self, address: u64) -> Option<Mode> {
        let mapping = self.modes[..self.modes.partition_point(|&(at, _)| at <= address)].last();
        let before = self.code.up_to(address);
        let function = before.iter().rev().take(8).find(|entry| entry.kind == elf::STT_FUNC);
        match (mapping, function) {
            (Some(&(at, mode)), _) if function.is_none_or(|function| function.start <= at) => {
                Some(mode)
            }
            _ => function.map(|function| function.mode),
        }
    }

    /// The changes of mode within `addresses`.
    pub fn modes(&self, addresses: Range<u64>) -> &[(u64, Mode)] {
        let index = |address| self.modes.partition_point(|&(at, _)| at < address);
        self.modes.get(index(addresses.start)..index(addresses.end)).unwrap_or_default()
    }

    /// Chooses among aliases as perf does, except that an ELFv1 function keeps its dot.
    fn best<'a>(
        &self,
        aliases: impl Iterator<Item = &'a SymbolEntry> + Clone,
    ) -> Option<&'a SymbolEntry> {
        // A linker that folds identical code can give thousands of names to one `ret`.
        const MAX_COMPARED: usize = 256;
        let aliases = aliases.take(MAX_COMPARED);
        if aliases.clone().nth(1).is_none() {
            return aliases.last();
        }
        let rank = |entry: &SymbolEntry| {
            (
                entry.kind != elf::STT_NOTYPE && self.is_dot_symbol(entry),
                entry.size > 0,
                entry.kind != elf::STT_NOTYPE,
                entry.binding != elf::STB_WEAK,
                entry.binding == elf::STB_GLOBAL,
            )
        };
        let highest = aliases.clone().map(rank).max()?;
        let mut tied = aliases.filter(|entry| rank(entry) == highest);
        // Demangling is slow, so it is left out where it cannot decide.
        let first = self.raw_name(tied.clone().next()?);
        if tied.clone().all(|other| have_same_plain_name(first, self.raw_name(other))) {
            return tied.next();
        }
        tied.min_by_key(|entry| {
            let name = self.plain_name(entry);
            let underscores = name.trim_start_matches('.').bytes().take_while(|&it| it == b'_');
            (underscores.count(), Reverse(name.len()))
        })
    }

    fn plain_name(&self, entry: &SymbolEntry) -> String {
        demangle(&String::from_utf8_lossy(self.raw_name(entry))).into()
    }

    fn raw_name(&self, entry: &SymbolEntry) -> &[u8] {
        string_at(&self.strings[usize::from(entry.table)], entry.name)
    }
}

/// Finds executable sections. Most symbols are in the same one as the last, which saves the search.
struct CodeSections<'a> {
    image: &'a Image,
    last: Range<u64>,
}

impl<'a> CodeSections<'a> {
    fn of(image: &'a Image) -> Self {
        Self { image, last: 0..0 }
    }

    #[inline]
    fn around(&mut self, address: u64) -> Option<Range<u64>> {
        if !self.last.contains(&address) {
            self.last = self.image.code_around(address)?;
        }
        Some(self.last.clone())
    }
}

/// Aliases are in the order of their tables, and then of their names in the string table.
fn sorted(entries: Vec<SymbolEntry>) -> ByAddress<SymbolEntry> {
    ByAddress::with_ties_by(entries, |entry| (entry.table, entry.name))
}

/// Whether two symbols are equal, or are forms of one C++ constructor or destructor: `C1` and `C2`,
/// or `D1` and `D2`.
fn have_same_plain_name(a: &[u8], b: &[u8]) -> bool {
    let common = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    match (&a[common.saturating_sub(1)..], &b[common..]) {
        ([b'C' | b'D', b'1' | b'2', a_rest @ ..], [b'1' | b'2', b_rest @ ..]) => {
            a.starts_with(b"_Z") && a_rest == b_rest
        }
        _ => a == b,
    }
}

/// The range `index` and the ranges that contain its start, the innermost first.
fn enclosing(ranges: &[SymbolRange], index: Option<usize>) -> impl Iterator<Item = usize> {
    // Real code nests only a few entry points. The limit keeps a damaged file from taking quadratic
    // time.
    std::iter::successors(index, |&index| outer_of(ranges, index)).take(64)
}

fn outer_of(ranges: &[SymbolRange], index: usize) -> Option<usize> {
    Some(index - ranges[index].outer?.get() as usize)
}

fn covering(ranges: &[SymbolRange], index: Option<usize>, address: u64) -> Option<usize> {
    enclosing(ranges, index).find(|&index| address < ranges[index].end())
}

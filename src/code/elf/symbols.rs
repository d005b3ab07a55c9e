//! The functions and variables of a file, by address.
//!
//! To be fast, building the table reads only the names of labels and of symbols without a size.
//! Other names are read, and one of the aliases is chosen, on demand.

use std::cmp::Reverse;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::OnceLock;

use object::elf;
use smallvec::SmallVec;

use super::by_address::{Addressed, ByAddress};
use super::image::{Image, SymbolTable};
use super::symbol_entries::{CodeSections, Details, Entries, Entry, Tables};
use crate::code::Name;
use crate::code::demangle::demangle;
use crate::code::go::GoTable;
use crate::isa::Mode;

pub struct Symbols {
    tables: Tables,
    /// The symbols in executable sections.
    code: ByAddress<Entry>,
    /// The other symbols. Only an annotation needs them, so they are sorted on first use.
    unsorted_variables: Vec<Entry>,
    variables: OnceLock<ByAddress<Entry>>,
    /// One range for each address in `code`, except for labels inside functions.
    ranges: ByAddress<SymbolRange>,
    /// The mapping symbols, in order of address.
    modes: Vec<(u64, Mode)>,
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
        tables: Vec<SymbolTable>,
        go: Option<&GoTable>,
        labels: InnerLabels,
    ) -> Self {
        let (tables, Entries { code, variables, mut modes, .. }) = Tables::read(image, tables, go);
        // Empty data may have the same address as the code that follows it, and the code must win.
        modes.sort_by_key(|&(address, mode)| (address, mode != Mode::Data));
        let symbols = Self {
            tables,
            code: ByAddress::new(code),
            unsorted_variables: variables,
            variables: OnceLock::new(),
            ranges: ByAddress::default(),
            modes,
        };
        Self { ranges: ByAddress::new(symbols.measure(image, labels)), ..symbols }
    }

    /// Gives each function its size. A symbol without a size runs to the next function, or to the
    /// end of its section.
    fn measure(&self, image: &Image, labels: InnerLabels) -> Vec<SymbolRange> {
        let mut ranges = Vec::<SymbolRange>::with_capacity(self.code.len());
        let mut sections = CodeSections::of(image);
        // The aliases of the last range, if it has no size of its own.
        let mut open: Option<&[Entry]> = None;
        for aliases in self.code.chunk_by(|a, b| a.start == b.start) {
            let start = aliases[0].start;
            let last = ranges.len().checked_sub(1);
            let outer = match (last, open) {
                (Some(last), Some(_)) => covering(&ranges, outer_of(&ranges, last), start),
                _ => covering(&ranges, last, start),
            };
            let size = self.stated_size(aliases);
            let is_label = |entry: &Entry| {
                let Details { kind, binding, .. } = self.tables.details(entry);
                kind == elf::STT_NOTYPE
                    && (binding == elf::STB_LOCAL || labels == InnerLabels::Ignored)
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
    #[inline]
    fn stated_size(&self, aliases: &[Entry]) -> u32 {
        let is_descriptor = |entry: &Entry| self.tables.details(entry).is_descriptor;
        let has_dot = self.tables.has_descriptors()
            && aliases.iter().any(|entry| is_dot_symbol(&self.tables.details(entry)));
        let sized = aliases.iter().filter(|entry| !(has_dot && is_descriptor(entry)));
        sized.map(|entry| entry.size).max().unwrap_or(0)
    }

    /// Whether `label` belongs to `routine`. nasm and yasm write the label `.loop` in the routine
    /// `sum` as `sum.loop`.
    fn is_local_to(&self, label: &Entry, routine: &[Entry]) -> bool {
        let label = self.raw_name(label);
        let owns = |entry| {
            label.strip_prefix(self.raw_name(entry)).is_some_and(|rest| rest.starts_with(b"."))
        };
        routine.iter().take(8).any(owns)
    }

    fn variables(&self) -> &ByAddress<Entry> {
        self.variables.get_or_init(|| ByAddress::new(self.unsorted_variables.clone()))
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
        let file = self.tables.file_of(entry).map(|file| String::from_utf8_lossy(file).into());
        Some(Name { file, ..Name::of(&String::from_utf8_lossy(self.raw_name(entry))) })
    }

    /// Whether the name of the function at `start` is surely that of a C++ or Rust function.
    pub fn is_mangled(&self, start: u64) -> bool {
        let is_mangled = |entry| matches!(self.raw_name(entry), [b'_', b'Z' | b'R', ..]);
        self.code.starting_at(start).iter().all(is_mangled)
    }

    /// The public name of the IFUNC whose resolver is at `start`.
    pub fn resolved_by(&self, start: u64) -> Option<String> {
        let ifuncs = self.aliases(start).filter(|alias| alias.kind == elf::STT_GNU_IFUNC);
        // glibc's internal aliases are the public name with something added, so take the shortest.
        let name = ifuncs.min_by_key(|it| (it.name().len(), it.name_position))?.name();
        Some(demangle(&String::from_utf8_lossy(name)).into())
    }

    /// Where the functions with the symbol `name` start.
    pub fn starts_of(&self, name: &[u8]) -> impl Iterator<Item = u64> {
        self.code.iter().filter(move |entry| self.raw_name(entry) == name).map(|entry| entry.start)
    }

    /// The name and address of every global symbol.
    pub fn globals(&self) -> impl Iterator<Item = (&[u8], u64)> {
        let entries = self.code.iter().chain(self.variables().iter());
        let globals = entries.filter(|entry| self.tables.details(entry).binding != elf::STB_LOCAL);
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
        self.aliases(start).all(|alias| alias.kind == elf::STT_OBJECT)
    }

    pub fn local_entry(&self, start: u64) -> u64 {
        self.aliases(start).map(|alias| alias.local_entry.into()).max().unwrap_or(0)
    }

    /// The mode of the code at `address`, if any symbol at or before it gives one.
    pub fn mode_at(&self, address: u64) -> Option<Mode> {
        let mapping = self.modes[..self.modes.partition_point(|&(at, _)| at <= address)].last();
        let before = self.code.up_to(address);
        let before = before.iter().rev().take(8).map(|it| (it.start, self.tables.details(it)));
        let function = { before }.find(|(_, details)| details.kind == elf::STT_FUNC);
        match (mapping, function) {
            (Some(&(at, mode)), _) if function.is_none_or(|(start, _)| start <= at) => Some(mode),
            _ => function.map(|(_, function)| function.mode),
        }
    }

    /// The changes of mode within `addresses`.
    pub fn modes(&self, addresses: Range<u64>) -> &[(u64, Mode)] {
        let index = |address| self.modes.partition_point(|&(at, _)| at < address);
        self.modes.get(index(addresses.start)..index(addresses.end)).unwrap_or_default()
    }

    /// The symbols in executable sections that start at `start`.
    fn aliases(&self, start: u64) -> impl Iterator<Item = Details<'_>> {
        self.code.starting_at(start).iter().map(|entry| self.tables.details(entry))
    }

    /// Chooses among aliases as perf does, except that an ELFv1 function keeps its dot.
    fn best<'a>(&self, aliases: impl Iterator<Item = &'a Entry>) -> Option<&'a Entry> {
        // A linker that folds identical code can give thousands of names to one `ret`.
        const MAX_READ: usize = 4096;
        const MAX_COMPARED: usize = 256;
        let aliases = aliases.take(MAX_READ).map(|entry| (entry, self.tables.details(entry)));
        let mut aliases = SmallVec::<[_; 4]>::from_iter(aliases);
        if aliases.len() > 1 {
            aliases.sort_unstable_by_key(|(_, details)| details.name_position);
            aliases.truncate(MAX_COMPARED);
            let rank = |(entry, details): &(&Entry, Details)| {
                (
                    details.kind != elf::STT_NOTYPE && is_dot_symbol(details),
                    entry.size > 0,
                    details.kind != elf::STT_NOTYPE,
                    details.binding != elf::STB_WEAK,
                    details.binding == elf::STB_GLOBAL,
                )
            };
            let highest = aliases.iter().map(rank).max()?;
            aliases.retain(|alias| rank(alias) == highest);
        }
        let ((first, details), others) = aliases.split_first()?;
        // Demangling is slow, so it is left out where it cannot decide.
        if others.iter().all(|(_, other)| have_same_plain_name(details.name(), other.name())) {
            return Some(first);
        }
        aliases.iter().map(|&(entry, _)| entry).min_by_key(|entry| {
            let name = self.plain_name(entry);
            let underscores = name.trim_start_matches('.').bytes().take_while(|&it| it == b'_');
            (underscores.count(), Reverse(name.len()))
        })
    }

    fn plain_name(&self, entry: &Entry) -> String {
        demangle(&String::from_utf8_lossy(self.raw_name(entry))).into()
    }

    fn raw_name(&self, entry: &Entry) -> &[u8] {
        self.tables.details(entry).name()
    }
}

fn is_dot_symbol(symbol: &Details) -> bool {
    !symbol.is_descriptor && symbol.name().starts_with(b".")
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

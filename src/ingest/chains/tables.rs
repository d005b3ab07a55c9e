//! DWARF's call frame information, from `.eh_frame`, `.debug_frame` and a jitdump's records, and the
//! unwind tables that an architecture has of its own.

use std::cell::OnceCell;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice,
    FrameDescriptionEntry, RegisterRule, RunTimeEndian, UnwindContext, UnwindExpression,
    UnwindSection, Vendor,
};
use rustc_hash::FxHashMap;

use super::site_code::SiteCode;
use crate::code::{Elf, byte_order};
use crate::files::Bytes;
use crate::ingest::owners::CodeRef;
use crate::isa::frames::{Abi, Column, Rule, Rules};
use crate::model::{Address, Endian};

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

#[derive(Default)]
pub struct Tables {
    /// The key is the address of the [`Elf`], which does not move as long as the sites exist.
    files: FxHashMap<usize, FileTables>,
    /// The unwind record of each JIT function, with the address that it was written for.
    loads: FxHashMap<CodeRef, Option<(Address, Section)>>,
    context: Box<UnwindContext<usize>>,
}

#[derive(Default)]
struct FileTables {
    eh_frame: OnceCell<Option<Section>>,
    /// This is read only when it is needed, since that may start a search for the debug file.
    debug_frame: OnceCell<Option<Section>>,
}

struct Section {
    bytes: Bytes,
    is_debug: bool,
    endian: Endian,
    bases: BaseAddresses,
    /// `.eh_frame_hdr`.
    header: Option<Bytes>,
    /// Each entry's first address and its offset in the section, sorted. It replaces a missing header.
    index: OnceCell<Vec<(u64, usize)>>,
}

impl Tables {
    /// The rules at `code`, if DWARF has them.
    pub fn rules(&mut self, code: &SiteCode, abi: &Abi) -> Option<Rules> {
        self.of_file(code, abi).or_else(|| self.of_load(code, abi))
    }

    pub fn of_file(&mut self, code: &SiteCode, abi: &Abi) -> Option<Rules> {
        let (elf, address) = code.in_file()?;
        let file = self.files.entry(std::ptr::from_ref(elf).addr()).or_default();
        let mut look_in = |section: &OnceCell<Option<Section>>, name| {
            let section = section.get_or_init(|| Section::of_file(elf, name)).as_ref()?;
            section.rules(address.0, abi, &mut self.context)
        };
        look_in(&file.eh_frame, ".eh_frame").or_else(|| look_in(&file.debug_frame, ".debug_frame"))
    }

    fn of_load(&mut self, code: &SiteCode, abi: &Abi) -> Option<Rules> {
        let load = self.loads.entry(code.function).or_insert_with(|| {
            let (start, frames) = code.map.eh_frame(code.function)?;
            let bases = BaseAddresses::default().set_eh_frame(start.plus(frames.offset).0);
            Some((start, Section::new(frames.bytes.into(), code.bytes()?.encoding.endian, bases)))
        });
        let (start, section) = load.as_ref()?;
        section.rules(start.plus(code.offset).0, abi, &mut self.context)
    }
}

/// The rules at `code` by the tables that the architecture has of its own.
pub fn own_rules(code: &SiteCode, abi: &Abi) -> Option<Rules> {
    let tables = abi.own_tables.as_ref()?;
    let (elf, address) = code.in_file()?;
    let read =
        |address| Some(crate::isa::number(elf.read(address, 4)?, elf.machine().endian) as u32);
    (tables.rules)(elf.section(tables.section)?.range, address, &read)
}

impl Section {
    fn new(bytes: Bytes, endian: Endian, bases: BaseAddresses) -> Self {
        Self { bytes, is_debug: false, endian, bases, header: None, index: OnceCell::new() }
    }

    fn of_file(elf: &Elf, name: &str) -> Option<Self> {
        let section = elf.section(name)?;
        let is_debug = name == ".debug_frame";
        let header = if is_debug { None } else { elf.section(".eh_frame_hdr") };
        let bases = BaseAddresses::default()
            .set_eh_frame(section.range.start)
            .set_eh_frame_hdr(header.as_ref().map_or(0, |header| header.range.start));
        let header = header.map(|header| header.bytes);
        Some(Self { is_debug, header, ..Self::new(section.bytes, elf.machine().endian, bases) })
    }

    fn rules(&self, address: u64, abi: &Abi, context: &mut UnwindContext<usize>) -> Option<Rules> {
        let order = byte_order(self.endian);
        // The vendor AArch64 only adds the instruction for signed return addresses, so it suits all.
        if self.is_debug {
            let mut section = DebugFrame::new(&self.bytes, order);
            section.set_address_size(abi.word);
            section.set_vendor(Vendor::AArch64);
            return self.row(&section, &self.indexed(&section, address)?, address, abi, context);
        }
        let mut section = EhFrame::new(&self.bytes, order);
        section.set_address_size(abi.word);
        section.set_vendor(Vendor::AArch64);
        let header = self.header.as_ref().map(|header| EhFrameHdr::new(header, order));
        let header = header.and_then(|header| header.parse(&self.bases, abi.word).ok());
        let entry = match header.as_ref().and_then(|header| header.table()) {
            Some(table) => {
                let start = self.bases.eh_frame.section?;
                let entry =
                    table.lookup(address, &self.bases).ok()?.pointer().checked_sub(start)?;
                let offset = usize::try_from(entry).ok()?.into();
                section.fde_from_offset(&self.bases, offset, EhFrame::cie_from_offset).ok()?
            }
            None => self.indexed(&section, address)?,
        };
        self.row(&section, &entry, address, abi, context)
    }

    /// The last entry that starts at or before `address`.
    fn indexed<'a, S: UnwindSection<Slice<'a>>>(
        &self,
        section: &S,
        address: u64,
    ) -> Option<FrameDescriptionEntry<Slice<'a>>> {
        let index = self.index.get_or_init(|| {
            let mut entries = section.entries(&self.bases);
            let mut index = Vec::new();
            while let Ok(Some(entry)) = entries.next() {
                // A linker leaves the entries of the functions that it drops at address 0.
                if let CieOrFde::Fde(partial) = entry
                    && let Ok(entry) = partial.parse(S::cie_from_offset)
                    && entry.initial_address() > 0
                    && entry.len() > 0
                {
                    index.push((entry.initial_address(), entry.offset()));
                }
            }
            index.sort_unstable();
            index
        });
        let &(_, offset) = index[..index.partition_point(|&(start, _)| start <= address)].last()?;
        section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset).ok()
    }

    fn row<'a>(
        &self,
        section: &impl UnwindSection<Slice<'a>>,
        entry: &FrameDescriptionEntry<Slice<'a>>,
        address: u64,
        abi: &Abi,
        context: &mut UnwindContext<usize>,
    ) -> Option<Rules> {
        let entry = Some(entry).filter(|entry| entry.contains(address))?;
        let row = entry.unwind_info_for_address(section, &self.bases, context, address).ok()?;
        let program = |expression: &UnwindExpression<usize>| {
            Some(expression.get(section).ok()?.0.slice().into())
        };
        let cfa = match row.cfa() {
            &CfaRule::RegisterAndOffset { register, offset } => Rule::Sum(column(register), offset),
            CfaRule::Expression(expression) => Rule::Expression(program(expression)?),
        };
        let rule = |register, rule: &RegisterRule<usize>| match *rule {
            RegisterRule::SameValue => Some(Rule::Sum(column(register), 0)),
            RegisterRule::Register(other) => Some(Rule::Sum(column(other), 0)),
            RegisterRule::Offset(distance) => Some(Rule::At(Column::CFA, distance)),
            RegisterRule::ValOffset(distance) => Some(Rule::Sum(Column::CFA, distance)),
            RegisterRule::Expression(expression) => program(&expression).map(Rule::AtExpression),
            RegisterRule::ValExpression(expression) => program(&expression).map(Rule::Expression),
            _ => Some(Rule::Undefined),
        };
        let returns_by = entry.cie().return_address_register();
        let return_address =
            rule(returns_by, &row.register(returns_by).unwrap_or(RegisterRule::SameValue))?;
        let saved = row.registers().filter(|&&(register, _)| {
            let column = column(register);
            ![abi.pc, Column::UNUSED].contains(&column) && abi.sampled.contains(&column)
        });
        let saved = saved.map(|(register, how)| Some((column(*register), rule(*register, how)?)));
        let saved = saved.collect::<Option<_>>()?;
        Some(Rules { cfa, return_address, saved, is_signal: entry.is_signal_trampoline() })
    }
}

pub fn column(gimli::Register(number): gimli::Register) -> Column {
    if number < Column::PC.0.into() { Column(number as u8) } else { Column::UNUSED }
}

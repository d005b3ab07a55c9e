//! What Android's simpleperf adds to the format: event names, and symbols read on the device.

use linux_perf_data::prost::Message;
use linux_perf_data::{
    Feature, SimpleperfElfFileInfo, SimpleperfFileRecord, SimpleperfSymbol,
    SimpleperfTypeSpecificInfo as Details, simpleperf_dso_type::*,
};

use super::Mmap;
use super::cursor::Cursor;
use super::features::Features;
use crate::model::{Address, FileOffset};
use crate::store::SharedSort;

/// The sampled symbols of one file.
pub struct EmbeddedFile {
    pub path: String,
    /// Sorted by address.
    pub symbols: Vec<SimpleperfSymbol>,
    addressing: Addressing,
}

/// What the addresses of the symbols in a file are relative to.
#[derive(Clone, Copy)]
enum Addressing {
    RunTime,
    /// The file offset plus this much.
    FileOffset(u64),
    /// The distance from the start of the mapping, plus this much.
    Mapping(u64),
}

impl EmbeddedFile {
    fn new(record: SimpleperfFileRecord) -> Self {
        let lowest = record.min_vaddr;
        let addressing = match (record.r#type, record.type_specific_msg) {
            (DSO_KERNEL | DSO_SYMBOL_MAP_FILE, _) => Addressing::RunTime,
            (DSO_DEX_FILE, _) => Addressing::FileOffset(0),
            (_, Some(Details::ElfFile(elf))) if elf.file_offset_of_min_vaddr != u64::MAX => {
                Addressing::FileOffset(lowest.wrapping_sub(elf.file_offset_of_min_vaddr))
            }
            (_, Some(Details::KernelModule(module))) => {
                Addressing::Mapping(lowest.wrapping_sub(module.memory_offset_of_min_vaddr))
            }
            _ => Addressing::Mapping(lowest),
        };
        let mut symbols = record.symbol;
        symbols.shared_sort_by_key(|symbol| symbol.vaddr);
        Self { path: record.path, symbols, addressing }
    }

    /// A JIT's symbols have run-time addresses, whatever kind of file they came from.
    pub fn mapped_by(self, mmap: &Mmap) -> Self {
        if mmap.is_generated { Self { addressing: Addressing::RunTime, ..self } } else { self }
    }

    /// The index of the symbol at `address`, and the distance from its start. The file is mapped
    /// at `start` from `offset` on.
    pub fn symbol_at(
        &self,
        address: Address,
        start: Address,
        offset: FileOffset,
    ) -> Option<(usize, u32)> {
        let distance = address.0.wrapping_sub(start.0);
        let wanted = match self.addressing {
            Addressing::RunTime => address.0,
            Addressing::FileOffset(bias) => distance.wrapping_add(offset.0).wrapping_add(bias),
            Addressing::Mapping(bias) => distance.wrapping_add(bias),
        };
        let index = self.symbols.partition_point(|symbol| symbol.vaddr <= wanted).checked_sub(1)?;
        let symbol = &self.symbols[index];
        Some((index, Address(wanted).within(Address(symbol.vaddr), symbol.len)?.0))
    }
}

/// The events' names, in their order. The section is a list of keys and values.
pub fn event_names(mut section: Cursor) -> Vec<String> {
    while !section.rest().is_empty() {
        let key = section.c_string();
        let value = section.c_string();
        if key == "event_type_info" {
            // Each line is `name,type,config`.
            return value
                .lines()
                .filter_map(|line| line.split(',').next())
                .map(Into::into)
                .collect();
        }
    }
    Vec::new()
}

pub fn files(features: &Features) -> Vec<EmbeddedFile> {
    let entries = |feature| {
        let mut section = features.get(feature);
        std::iter::from_fn(move || {
            let size = section.as_mut()?.u32()?;
            section.as_mut()?.part(size.into())
        })
    };
    let old = entries(Feature::SIMPLEPERF_FILE).filter_map(old_entry);
    let new = entries(Feature::SIMPLEPERF_FILE2)
        .filter_map(|entry| SimpleperfFileRecord::decode(entry.rest()).ok());
    old.chain(new).map(EmbeddedFile::new).collect()
}

/// An entry as simpleperf wrote it before it used protocol buffers.
fn old_entry(mut entry: Cursor) -> Option<SimpleperfFileRecord> {
    let path = entry.c_string();
    let r#type = entry.u32()?;
    let min_vaddr = entry.u64()?;
    let symbol = entry.list(|symbol| {
        Some(SimpleperfSymbol { vaddr: symbol.u64()?, len: symbol.u32()?, name: symbol.c_string() })
    });
    let elf = |offset| Details::ElfFile(SimpleperfElfFileInfo { file_offset_of_min_vaddr: offset });
    let type_specific_msg = if r#type == DSO_ELF_FILE { entry.u64().map(elf) } else { None };
    Some(SimpleperfFileRecord { path, r#type, min_vaddr, symbol, type_specific_msg })
}

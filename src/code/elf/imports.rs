//! Where a call through a PLT stub or a GOT slot arrives, as far as the files can tell.

use std::hash::BuildHasher;

use object::elf;
use rustc_hash::FxBuildHasher;

use super::plt::SlotTarget;
use super::{Elf, Extent, Origin};
use crate::code::Content;
use crate::isa::{self, MachineCode, Reference, Syntax};
use crate::model::{Address, LinkAddress};

/// What the dynamic loader puts in a GOT slot.
pub enum Import {
    /// The address of this symbol, which any file of the process may define.
    Symbol(Box<[u8]>),
    /// The address of one of these functions of the same file.
    Local(Vec<LinkAddress>),
}

/// An index of the functions that a file exports: the hash of each name, and its position in
/// `.dynsym`. It is sorted.
pub struct Exports(Vec<(u64, usize)>);

impl Extent {
    /// The GOT slot through which this code jumps, if it is a PLT stub.
    pub fn stub_slot(self) -> Option<LinkAddress> {
        match self.origin {
            Origin::Stub { slot } => Some(LinkAddress(slot)),
            _ => None,
        }
    }
}

impl Elf {
    /// The result is `None` if `slot` is not in the GOT, since the program may then change it.
    pub fn import(&self, LinkAddress(slot): LinkAddress) -> Option<Import> {
        if !self.is_in_got(slot) {
            return None;
        }
        let stored = || self.image.pointer_at(slot).map(SlotTarget::Address);
        Some(match self.linkage().target(slot).or_else(stored)? {
            SlotTarget::Symbol(index) => {
                let table = self.image.symbols(elf::SHT_DYNSYM)?;
                Import::Symbol(table.name(&table.get(index as usize)?).into())
            }
            SlotTarget::Address(address) => {
                self.note(|parts| parts.named.insert(address));
                // A file needs a stub for its own function only if that is an IFUNC.
                let is_ifunc = self.linkage().stubs.iter().any(|stub| stub.slot == slot)
                    || self.symbols().resolved_by(address).is_some();
                Import::Local(self.implementations(address, is_ifunc)?)
            }
        })
    }

    pub fn exports(&self) -> Exports {
        let mut index = Vec::new();
        if let Some(table) = self.image.symbols(elf::SHT_DYNSYM) {
            for (position, symbol) in table.iter().enumerate() {
                if symbol.address.is_some() && symbol.kind != elf::STT_OBJECT {
                    index.push((FxBuildHasher.hash_one(table.name(&symbol)), position));
                }
            }
        }
        index.sort_unstable();
        Exports(index)
    }

    /// The functions of this file that a call of `name` may arrive at. There are several if the
    /// symbol has several versions, or is an IFUNC.
    pub fn definitions(&self, Exports(index): &Exports, name: &[u8]) -> Vec<LinkAddress> {
        let hash = FxBuildHasher.hash_one(name);
        let first = index.partition_point(|&(other, _)| other < hash);
        let definition = |&(_, position): &(u64, usize)| {
            let table = self.image.symbols(elf::SHT_DYNSYM)?;
            let symbol = table.get(position).filter(|symbol| table.name(symbol) == name)?;
            let address = symbol.address?;
            self.note(|parts| parts.named.insert(address));
            self.implementations(address, symbol.kind == elf::STT_GNU_IFUNC)
        };
        let candidates = index[first..].iter().take_while(|&&(other, _)| other == hash);
        candidates.filter_map(definition).flatten().collect()
    }

    /// The function at `pointer`. For an IFUNC, that is only the resolver, so the result is every
    /// function whose address the resolver takes.
    fn implementations(&self, pointer: u64, is_ifunc: bool) -> Option<Vec<LinkAddress>> {
        let entry = |pointer| LinkAddress(self.image.linking().entry(pointer).0);
        if !is_ifunc {
            return Some(vec![entry(pointer)]);
        }
        let function_at = |address| self.function_at(address).or_else(|| self.unnamed_at(address));
        let resolver = function_at(entry(pointer))?;
        let body = self.body(resolver).ok()?;
        let Content::Bytes(bytes) = &body.content else { return None };
        let code = MachineCode {
            machine: body.machine,
            address: Address(resolver.start.0),
            bytes,
            modes: &body.modes,
            executed: &[],
            read: &|address, len| Some(self.read(LinkAddress(address.0), len)?.to_vec()),
        };
        let mut functions = Vec::new();
        for instruction in isa::disassemble(&code, Syntax::Att) {
            if let Some(Reference::Memory { address, size: 0 }) = instruction.reference
                && function_at(entry(address.0)).is_some()
            {
                functions.push(entry(address.0));
            }
        }
        Some(functions)
    }
}

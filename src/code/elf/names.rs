//! The names of functions, and of the variables and GOT slots that an instruction can point at.

use object::elf;

use super::plt::SlotTarget;
use super::{Elf, Extent, Occupant, Origin};
use crate::code::Name;
use crate::code::demangle::demangle;
use crate::code::jit::java;
use crate::model::{LinkAddress, Offset};

impl Elf {
    /// The demangled name. Code without a name is called by its link address: `0x1139`.
    pub fn name(&self, function: Extent) -> String {
        let name = match function.origin {
            Origin::Symbol if self.is_injected() => return self.full_name(function).plain,
            Origin::Symbol => self.symbols().name(function.start.0),
            Origin::Stub { slot } => self.stub_symbol(slot).map(|symbol| demangle(&symbol).into()),
            Origin::Unnamed => self.name_in_dwarf(function),
        };
        match name {
            Some(name) if self.looks_intact() => name,
            _ => format!("{:#x}", function.start.0),
        }
    }

    pub fn full_name(&self, function: Extent) -> Name {
        let name = match function.origin {
            Origin::Symbol => self.symbols().full_name(function.start.0).map(|name| {
                self.is_injected().then(|| java::name(&name.plain)).flatten().unwrap_or(name)
            }),
            Origin::Stub { slot } => self.stub_symbol(slot).as_deref().map(Name::of),
            Origin::Unnamed => self.name_in_dwarf(function).map(Name::from),
        };
        match name {
            Some(name) if self.looks_intact() => name,
            _ => format!("{:#x}", function.start.0).into(),
        }
    }

    /// Whether the function is from C++ or Rust. This is much quicker than to get its name.
    pub fn is_mangled(&self, function: Extent) -> bool {
        function.origin == Origin::Symbol && self.symbols().is_mangled(function.start.0)
    }

    /// How far `address` is into its function. Each entry point counts as offset 0.
    pub fn distance_in_function(&self, address: LinkAddress) -> Option<u64> {
        let start = self.function_at(address)?.start.0;
        let distance = address.0 - start;
        Some(if distance == self.symbols().local_entry(start) { 0 } else { distance })
    }

    /// The function, variable or GOT slot that holds `address`.
    pub fn locate(&self, address: LinkAddress) -> Option<Occupant<Extent>> {
        let symbols = self.symbols();
        if let Some(function) = self.function_at(address) {
            let start = function.start.0;
            let is_data = function.origin == Origin::Symbol && symbols.is_data(start);
            return Some(Occupant {
                name: self.name(function),
                distance: self.distance_in_function(address)?,
                function: (!is_data).then_some(function),
            });
        }
        let slot = || Some((self.slot_name(address.0)?, address.0));
        let (name, start) = slot()
            .or_else(|| symbols.variable_at(address.0))
            .or_else(|| self.external_at(address.0))?;
        self.looks_intact().then(|| Occupant { name, distance: address.0 - start, function: None })
    }

    /// The function's name in the DWARF. A linker can drop the static symbols and keep the DWARF.
    fn name_in_dwarf(&self, function: Extent) -> Option<String> {
        self.image.section(".debug_info")?;
        Some(self.lines(function).at(Offset(0)).last()?.function.as_deref()?.into())
    }

    fn stub_symbol(&self, slot: u64) -> Option<String> {
        let target = self.linkage().target(slot)?;
        match (self.target_name(target), target) {
            (Some(name), _) => Some(format!("{name}@plt")),
            // This is objdump's name for an IFUNC whose resolver has no symbol.
            (None, SlotTarget::Address(resolver)) => Some(format!("*ABS*+{resolver:#x}@plt")),
            (None, SlotTarget::Symbol(_)) => None,
        }
    }

    fn slot_name(&self, address: u64) -> Option<String> {
        if !self.is_in_got(address) {
            return None;
        }
        let stored = || self.image.pointer_at(address).map(SlotTarget::Address);
        Some(demangle(&self.target_name(self.linkage().target(address).or_else(stored)?)?).into())
    }

    /// The name of the slot's target, which may still be mangled.
    fn target_name(&self, target: SlotTarget) -> Option<String> {
        match target {
            SlotTarget::Symbol(index) => {
                let table = self.image.symbols(elf::SHT_DYNSYM)?;
                Some(String::from_utf8_lossy(table.name(&table.get(index as usize)?)).into())
            }
            SlotTarget::Address(address) => {
                self.note(|parts| parts.named.insert(address));
                let symbols = self.symbols();
                let variable =
                    || symbols.variable_at(address).filter(|&(_, start)| start == address);
                let (code, _) = self.image.linking().entry(address);
                symbols
                    .resolved_by(code)
                    .or_else(|| symbols.name(code))
                    .or_else(|| Some(variable()?.0))
            }
        }
    }

    fn external_at(&self, address: u64) -> Option<(String, u64)> {
        if !self.image.is_relocatable {
            return None;
        }
        let index = address.checked_sub(self.externals())? / 16;
        let table = self.image.symbols(elf::SHT_SYMTAB)?;
        let symbol =
            table.get(usize::try_from(index).ok()?).filter(|symbol| symbol.address.is_none())?;
        let name = String::from_utf8_lossy(table.name(&symbol));
        Some((demangle(&name).into(), self.externals() + 16 * index))
    }
}

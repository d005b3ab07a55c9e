//! What the files say about a function: its name, its size, its object, its bytes and its lines.

use super::binaries::{BinaryId, jit_object, kernel_object};
use super::code::{Code, Gap};
use super::memory::Memory;
use super::spaces::SpaceId;
use crate::code::demangle::demangle;
use crate::code::{Body, Elf, Extent, Lines};
use crate::model::{Diagnostic, Object, ObjectKind, Symbol};

/// The object of a function, cheap to compare.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Home {
    Binary(BinaryId),
    Jit,
    Kernel,
    Unknown,
}

impl Code {
    pub fn home(self) -> Home {
        match self {
            Self::Native { binary, .. }
            | Self::Unnamed { binary, .. }
            | Self::Embedded { binary, .. }
            | Self::Unknown(Gap::Binary(binary)) => Home::Binary(binary),
            Self::Kernel { module, .. } | Self::Unknown(Gap::Kernel(module)) => {
                module.map_or(Home::Kernel, Home::Binary)
            }
            Self::Generated(_) => Home::Kernel,
            Self::Jit { .. } | Self::Unknown(Gap::Unannounced(_) | Gap::Ambiguous(_)) => Home::Jit,
            Self::Unknown(Gap::Unmapped | Gap::Elsewhere(_)) => Home::Unknown,
        }
    }
}

impl Memory {
    /// The file that `code` is a part of, and which part.
    pub fn extent(&self, code: Code) -> Option<(&Elf, Extent)> {
        match code {
            Code::Native { binary, extent } | Code::Unnamed { binary, extent } => {
                Some((self.binaries.elf(binary).ok()?, extent))
            }
            _ => None,
        }
    }

    pub fn object(&self, home: Home) -> Object {
        match home {
            Home::Binary(binary) => self.binaries.all[binary].object(),
            Home::Jit => jit_object(),
            Home::Kernel => kernel_object(),
            Home::Unknown => {
                let name = String::from(Symbol::UNKNOWN);
                Object { path: name.clone(), name, kind: ObjectKind::Unknown }
            }
        }
    }

    pub fn name(&self, code: Code) -> String {
        match code {
            Code::Native { .. } => {
                self.extent(code).map(|(elf, extent)| elf.name(extent)).unwrap_or_default()
            }
            Code::Unnamed { extent, .. } => format!("{:#x}", extent.start.0),
            Code::Jit { file, load } => self.jits.files[file].name(load as usize).into(),
            Code::Kernel { function, .. } => self.kernel.name(function),
            Code::Generated(index) => self.generated_symbols[index as usize].name.clone(),
            Code::Embedded { binary, symbol } => {
                demangle(&self.embedded(binary, symbol).name).into()
            }
            Code::Unknown(gap) => String::from(match gap {
                Gap::Elsewhere(SpaceId::GUEST_KERNEL) => "[guest kernel]",
                Gap::Elsewhere(SpaceId::GUEST_USER) => "[guest user]",
                Gap::Elsewhere(SpaceId::HYPERVISOR) => "[hypervisor]",
                Gap::Elsewhere(SpaceId::MISSING_CALLER) => Symbol::MISSING_CALLER,
                Gap::Elsewhere(_) => Symbol::TRUNCATED,
                _ => Symbol::UNKNOWN,
            }),
        }
    }

    pub fn size(&self, code: Code) -> u32 {
        match code {
            Code::Native { extent, .. } | Code::Unnamed { extent, .. } => extent.size,
            Code::Jit { file, load } => self.jits.files[file].loads()[load as usize].size,
            Code::Kernel { function, .. } => function.size,
            Code::Generated(index) => self.generated_symbols[index as usize].size,
            Code::Embedded { binary, symbol } => self.embedded(binary, symbol).len,
            Code::Unknown(_) => 0,
        }
    }

    /// `None` where no file was found that could have the bytes.
    pub fn body(&self, code: Code) -> Option<Result<Body, Diagnostic>> {
        match code {
            Code::Jit { file, load } => Some(self.jits.files[file].body(load as usize)),
            Code::Kernel { function, .. } => Some(self.kernel.body(function)),
            _ => self.extent(code).map(|(elf, extent)| elf.body(extent)),
        }
    }

    pub fn lines(&self, code: Code) -> Lines {
        match code {
            Code::Jit { file, load } => self.jits.files[file].lines(load as usize),
            Code::Kernel { function, .. } => self.kernel.lines(function),
            _ => self.extent(code).map(|(elf, extent)| elf.lines(extent)).unwrap_or_default(),
        }
    }

    fn embedded(&self, binary: BinaryId, symbol: u32) -> &linux_perf_data::SimpleperfSymbol {
        let file = self.binaries.all[binary].embedded.as_ref();
        &file.expect("an embedded symbol was found in an embedded file").symbols[symbol as usize]
    }
}

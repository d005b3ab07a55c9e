//! What the files say about a function: its name, its size, its object, its bytes and its lines.

use crate::code::jit::EhFrame;
use crate::code::{Body, Elf, Extent, Lines, Name};
use crate::ingest::owners::{
    AddressMap, BinaryId, CodeRef, Foreign, FrameMarker, Gap, Kind, jit_object, kernel_object,
};
use crate::model::{Address, Diagnostic, Machine, Object, ObjectId, ObjectKind, Symbol};

/// Identifies a function's object. It is cheaper to compare than an [`Object`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ObjectKey {
    Binary(BinaryId),
    Jit,
    Kernel,
    Unknown,
}

impl CodeRef {
    pub fn home(self) -> ObjectKey {
        match self {
            Self::Native { binary, .. }
            | Self::Unnamed { binary, .. }
            | Self::Embedded { binary, .. }
            | Self::Unknown(Gap::Binary(binary)) => ObjectKey::Binary(binary),
            Self::Kernel { module, .. } | Self::Unknown(Gap::Kernel(module)) => {
                module.map_or(ObjectKey::Kernel, ObjectKey::Binary)
            }
            Self::Generated(_) => ObjectKey::Kernel,
            Self::Jit { .. } | Self::Unknown(Gap::Unannounced(_) | Gap::Ambiguous(_)) => {
                ObjectKey::Jit
            }
            Self::Unknown(Gap::Unmapped | Gap::Foreign(_) | Gap::Marker(_)) => ObjectKey::Unknown,
        }
    }
}

impl AddressMap {
    /// The file that `code` is a part of, and which part.
    pub fn extent(&self, code: CodeRef) -> Option<(&Elf, Extent)> {
        match code {
            CodeRef::Native { binary, extent } | CodeRef::Unnamed { binary, extent } => {
                Some((self.binaries.elf(binary).ok()?, extent))
            }
            _ => None,
        }
    }

    pub fn object(&self, home: ObjectKey) -> Object {
        match home {
            ObjectKey::Binary(binary) => self.binaries.all[binary].object(),
            ObjectKey::Jit => jit_object(),
            ObjectKey::Kernel => kernel_object(),
            ObjectKey::Unknown => {
                let name = String::from(Symbol::UNKNOWN);
                Object { path: name.clone(), name, kind: ObjectKind::Unknown }
            }
        }
    }

    /// Whether `code` is generated. Generated functions with one name share a row in the report.
    pub fn is_compilation(&self, code: CodeRef) -> bool {
        match code {
            CodeRef::Native { binary, .. }
            | CodeRef::Unnamed { binary, .. }
            | CodeRef::Embedded { binary, .. } => {
                matches!(self.binaries.all[binary].kind, Kind::Injected | Kind::Anonymous)
            }
            CodeRef::Kernel { .. } => false,
            CodeRef::Jit { .. } | CodeRef::Generated(_) | CodeRef::Unknown(_) => true,
        }
    }

    pub fn symbol(&self, code: CodeRef, object: ObjectId) -> Symbol {
        let Name { plain, signature, linkage, .. } = self.full_name(code);
        Symbol {
            needs_signature: signature.as_ref().is_some_and(|text| text.contains(" [clone ")),
            name: plain.into(),
            signature: signature.map(Into::into),
            linkage_name: linkage.map(Into::into),
            object,
        }
    }

    pub fn name(&self, code: CodeRef) -> String {
        self.full_name(code).plain
    }

    pub fn full_name(&self, code: CodeRef) -> Name {
        match self.demangled(code) {
            Name { linkage: Some(linkage), file, .. } if self.is_mangled => {
                Name { file, ..linkage.into() }
            }
            name => name,
        }
    }

    fn demangled(&self, code: CodeRef) -> Name {
        let unknown = || Name::from(String::from(Symbol::UNKNOWN));
        match code {
            CodeRef::Native { .. } => {
                self.extent(code).map_or_else(unknown, |(elf, extent)| elf.full_name(extent))
            }
            CodeRef::Unnamed { extent, .. } => format!("{:#x}", extent.start.0).into(),
            CodeRef::Jit { .. } => {
                self.jits.load(code).map_or_else(unknown, |(file, load)| file.full_name(load))
            }
            CodeRef::Kernel { function, .. } => self.kernel.full_name(function),
            CodeRef::Generated(index) => self.generated_symbols[index as usize].name.clone().into(),
            CodeRef::Embedded { binary, symbol } => Name::of(&self.embedded(binary, symbol).name),
            CodeRef::Unknown(gap) => String::from(match gap {
                Gap::Foreign(Foreign::GuestKernel) => "[guest kernel]",
                Gap::Foreign(Foreign::GuestUser) => "[guest user]",
                Gap::Foreign(Foreign::Hypervisor) => "[hypervisor]",
                Gap::Marker(FrameMarker::MissingCaller) => Symbol::MISSING_CALLER,
                Gap::Marker(FrameMarker::Truncated) => Symbol::TRUNCATED,
                _ => Symbol::UNKNOWN,
            })
            .into(),
        }
    }

    pub fn size(&self, code: CodeRef) -> u32 {
        match code {
            CodeRef::Native { extent, .. } | CodeRef::Unnamed { extent, .. } => extent.size,
            CodeRef::Jit { .. } => {
                self.jits.load(code).map_or(0, |(file, load)| file.loads()[load].size)
            }
            CodeRef::Kernel { function, .. } => function.size,
            CodeRef::Generated(index) => self.generated_symbols[index as usize].size,
            CodeRef::Embedded { binary, symbol } => self.embedded(binary, symbol).len,
            CodeRef::Unknown(_) => 0,
        }
    }

    /// The code of a function. `None` if no file was found that could have the bytes.
    pub fn body(&self, code: CodeRef) -> Option<Result<Body, Diagnostic>> {
        match code {
            CodeRef::Jit { .. } => Some(match self.jits.load(code) {
                Some((file, load)) => file.body(load),
                None => Err(Diagnostic::new("the JIT replaced this code before the window began")),
            }),
            CodeRef::Kernel { function, .. } => Some(self.kernel.body(function)),
            CodeRef::Generated(index) => {
                let symbol = &self.generated_symbols[index as usize];
                self.kernel.generated_body(symbol.start, symbol.size).map(Ok)
            }
            _ => self.extent(code).map(|(elf, extent)| elf.body(extent)),
        }
    }

    pub fn lines(&self, code: CodeRef) -> Lines {
        match code {
            CodeRef::Jit { .. } => {
                self.jits.load(code).map(|(file, load)| file.lines(load)).unwrap_or_default()
            }
            CodeRef::Kernel { function, .. } => self.kernel.lines(function),
            _ => self.extent(code).map(|(elf, extent)| elf.lines(extent)).unwrap_or_default(),
        }
    }

    /// The unwind table of generated code, if its JIT wrote one, and the address at which it was loaded.
    pub fn eh_frame(&self, code: CodeRef) -> Option<(Address, EhFrame)> {
        let (file, load) = self.jits.load(code)?;
        Some((file.loads()[load].address, file.eh_frame(load)?))
    }

    /// Puts generated code in `bytes`, if its file has it.
    pub fn jit_bytes(&self, code: CodeRef, bytes: &mut Vec<u8>) -> Option<Machine> {
        let (file, load) = self.jits.load(code)?;
        file.code(load, bytes)
    }

    pub(super) fn embedded(
        &self,
        binary: BinaryId,
        symbol: u32,
    ) -> &linux_perf_data::SimpleperfSymbol {
        let file = self.binaries.all[binary].embedded.as_ref();
        &file.expect("an embedded symbol was found in an embedded file").symbols[symbol as usize]
    }
}

//! A reference to a function. It is made without reading the function's name or bytes.

use super::{BinaryId, FileId, Foreign, FrameMarker, LoadId, SpaceId};
use crate::code::{Extent, KernelFunction};
use crate::model::{Address, Time};

/// One function. Processes that share a file share its functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CodeRef {
    Native {
        binary: BinaryId,
        extent: Extent,
    },
    /// Code of a file that no symbol covers.
    Unnamed {
        binary: BinaryId,
        extent: Extent,
    },
    Jit {
        file: FileId,
        load: LoadId,
    },
    /// `module` is the mapping that it lies in, if that is not the kernel's image.
    Kernel {
        function: KernelFunction,
        module: Option<BinaryId>,
    },
    /// Code that the kernel generated. The number is an index into `generated_symbols`.
    Generated(u32),
    /// A symbol that simpleperf put in the recording.
    Embedded {
        binary: BinaryId,
        symbol: u32,
    },
    Unknown(Gap),
}

/// Why an address has no function. Each cause gets its own row in the profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gap {
    Unmapped,
    /// The file is missing, or has no code there.
    Binary(BinaryId),
    /// The address is in anonymous memory, and no JIT of that process announced code there.
    Unannounced(SpaceId),
    /// The file has several loads there, and no times to choose by.
    Ambiguous(FileId),
    /// The address is in the kernel's image or in that module, and no symbol covers it.
    Kernel(Option<BinaryId>),
    Foreign(Foreign),
    Marker(FrameMarker),
}

/// The function that an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    pub code: CodeRef,
    pub start: Address,
    /// When a JIT announced the function.
    pub loaded: Option<Time>,
}

impl Hit {
    pub fn new(code: CodeRef, start: Address) -> Self {
        Self { code, start, loaded: None }
    }

    pub fn unknown(gap: Gap) -> Self {
        Self::new(CodeRef::Unknown(gap), Address(0))
    }
}

/// A function, with one process and time in which it was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub code: CodeRef,
    pub space_at_time: SpaceAtTime,
}

/// An address space at one time. An address can be resolved only with this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpaceAtTime {
    pub space: SpaceId,
    pub time: Time,
}

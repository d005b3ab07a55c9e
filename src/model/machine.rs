//! Which processor a piece of code is for. It comes from the code's own file, then from the
//! recording, and never from the host.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Endian {
    Little,
    Big,
}

/// An instruction set, named as ELF files and jitdumps name it. `isa` knows what the numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    /// The `EM_*` number; 0 when nothing names the processor.
    pub number: u16,
    pub endian: Endian,
}

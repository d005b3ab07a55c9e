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
    /// The `EM_*` number.
    pub number: u16,
    pub endian: Endian,
}

impl Machine {
    /// Returns false if the file has `EM_NONE`, and so names no processor.
    pub fn is_known(self) -> bool {
        self.number != object::elf::EM_NONE.0
    }
}

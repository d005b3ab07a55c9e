//! The ranges and names that a file announces, packed so that many of them take little memory.

use crate::model::{Address, Pid};

/// The announcement of one piece of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub address: Address,
    pub size: u32,
    /// A forked child may go on writing to its parent's dump. 0 if the file does not say.
    pub pid: Pid,
    /// On the file's [`super::Clock`].
    pub time: u64,
}

/// Code that was announced earlier now lies elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// The index of the load that announced it.
    pub load: usize,
    pub from: Address,
    pub to: Address,
    pub pid: Pid,
    /// On the file's [`super::Clock`].
    pub time: u64,
    /// How many loads come before this move in the file.
    pub position: usize,
}

/// `size` as the size of code at `address`, unless it is empty or impossibly large.
pub(super) fn code_size(address: u64, size: u64) -> Option<u32> {
    address.checked_add(size)?;
    u32::try_from(size).ok().filter(|&size| size > 0)
}

#[derive(Default)]
pub(super) struct Loads {
    loads: Vec<Load>,
    names: String,
    /// Where each load's name ends in `names`.
    name_ends: Vec<usize>,
}

impl Loads {
    pub fn push(&mut self, load: Load, name: &str) {
        self.loads.push(load);
        if name.is_empty() {
            self.names.push_str(&load.address.to_string());
        }
        self.names.push_str(name);
        self.name_ends.push(self.names.len());
    }

    pub fn all(&self) -> &[Load] {
        &self.loads
    }

    pub fn name(&self, load: usize) -> &str {
        let start = load.checked_sub(1).map_or(0, |previous| self.name_ends[previous]);
        &self.names[start..self.name_ends[load]]
    }
}

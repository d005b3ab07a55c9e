//! The ranges and names that a file announces, packed so that many of them take little memory.

use crate::model::{Address, Pid};

/// The announcement of one piece of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub address: Address,
    pub size: u32,
    /// The process that loaded the code, or 0 if the file does not say. A forked child may continue
    /// to write to its parent's dump.
    pub pid: Pid,
    /// The time on the file's [`super::Clock`].
    pub time: u64,
}

/// The announcement that code has moved to another address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// The index of the load that announced it.
    pub load: usize,
    pub from: Address,
    pub to: Address,
    pub pid: Pid,
    /// The time on the file's [`super::Clock`].
    pub time: u64,
    /// How many loads come before this move in the file.
    pub position: usize,
}

/// Checks the size of code at `address`. Returns `None` if it is zero or impossibly large.
pub(super) fn code_size(address: u64, size: u64) -> Option<u32> {
    address.checked_add(size)?;
    u32::try_from(size).ok().filter(|&size| size > 0)
}

/// What Ruby's YJIT puts before the name of a method. It announces each basic block on its own.
const BLOCK_PREFIX: &str = "[JIT] ";
/// If a block ends with a jump to the next block, the JIT writes the next block over that jump. So
/// two blocks may overlap by this many bytes.
const MAX_JUMP_SIZE: u64 = 20;

#[derive(Clone, Default)]
pub(super) struct Loads {
    loads: Vec<Load>,
    names: String,
    /// Where each load's name ends in `names`.
    name_ends: Vec<usize>,
    /// How many loads callers have already seen. Those must not change.
    sealed: usize,
    /// Whether the last load is known to consist of blocks.
    ends_in_blocks: bool,
}

impl Loads {
    pub fn push(&mut self, load: Load, name: &str) {
        self.loads.push(load);
        self.names.push_str(name);
        self.name_ends.push(self.names.len());
        self.ends_in_blocks = false;
    }

    /// Adds a line of a perf map. If it is the next block of the last function, it is joined to
    /// that function and the result is true. The last load then covers both, or a new load does if
    /// the last one is sealed.
    pub fn push_or_join(&mut self, block: Load, name: &str) -> bool {
        let is_block = name.starts_with(BLOCK_PREFIX);
        let Some(index) = self.loads.len().checked_sub(1) else {
            self.push(block, name);
            return false;
        };
        let last = self.loads[index];
        let has_same_name = !name.is_empty() && self.name(index) == name;
        let [end, block_end] = [last, block].map(|load| load.address.0 + u64::from(load.size));
        let overlap = end.checked_sub(block.address.0).filter(|&overlap| overlap <= MAX_JUMP_SIZE);
        let replaces_jump = overlap > Some(0) && last.address < block.address && end < block_end;
        let continues = overlap.is_some() && last.address <= block.address && last.pid == block.pid;
        let size = code_size(last.address.0, end.max(block_end) - last.address.0);
        match size {
            Some(size)
                if has_same_name
                    && continues
                    && (is_block || replaces_jump || self.ends_in_blocks) =>
            {
                if index < self.sealed {
                    self.push(Load { time: block.time, ..last }, name);
                }
                self.loads.last_mut().expect("there is a last load").size = size;
                self.ends_in_blocks = true;
            }
            _ => {
                if is_block && replaces_jump && index >= self.sealed {
                    self.loads[index].size = (block.address.0 - last.address.0) as u32;
                }
                self.push(block, name);
            }
        }
        self.ends_in_blocks
    }

    pub fn seal(&mut self) {
        self.sealed = self.loads.len();
    }

    pub fn retain(&mut self, keep: &[bool]) {
        let old = std::mem::take(self);
        for index in (0..old.loads.len()).filter(|&index| keep[index]) {
            self.push(old.loads[index], old.name(index));
        }
    }

    pub fn all(&self) -> &[Load] {
        &self.loads
    }

    /// Empty if the JIT gave none.
    pub fn name(&self, load: usize) -> &str {
        let start = load.checked_sub(1).map_or(0, |previous| self.name_ends[previous]);
        &self.names[start..self.name_ends[load]]
    }
}

/// Removes the `items` for which `keep` is false.
pub(super) fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    items.retain(|_| keep.next() == Some(&true));
}

//! Finding the compiled method or the stub at an address of HotSpot's code cache.
//!
//! The cache has one or more heaps, each cut into segments of one size. A map with a byte for each
//! segment says how many segments to go back to reach the start of its block, where a `CodeBlob` lies.

use std::ops::Range;

use super::vm::{POINTER_SIZE, Vm};
use crate::code::jit::JavaCompilation;

/// The entry bytecode of code that is entered by a call, and not in a loop: -1.
const METHOD_ENTRY: u64 = u32::MAX as u64;
const MAX_HEAPS: u64 = 16;
const FREE_SEGMENT: u8 = 0xff;
const MAX_HOPS: usize = 4096;

pub struct Heap {
    pub addresses: Range<u64>,
    segment_map: u64,
    segment_bits: u32,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Blob {
    /// The address of the `CodeBlob` object.
    pub address: u64,
    pub code: Range<u64>,
    pub kind: Kind,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Kind {
    /// `method` is the address of its `Method`.
    Compiled { method: u64, compilation: JavaCompilation },
    /// The interpreter or other code of the JVM's own, with its name.
    Stub(String),
}

impl Vm<'_> {
    pub fn heaps(&self) -> Option<Vec<Heap>> {
        // JDK 8 has one heap.
        if let Some(only) = self.pointer(0, "CodeCache::_heap") {
            return Some(vec![self.heap(only)?]);
        }
        let array = self.pointer(0, "CodeCache::_heaps")?;
        let count = self.u32(array, "GrowableArrayBase::_len");
        let count = count.or_else(|| self.u32(array, "GenericGrowableArray::_len"))?;
        let first = self.pointer(array, "GrowableArray<int>::_data")?;
        let heap =
            |index| self.heap(self.memory.pointer(first.checked_add(index * POINTER_SIZE)?)?);
        (0..count.min(MAX_HEAPS)).map(heap).collect()
    }

    fn heap(&self, heap: u64) -> Option<Heap> {
        let memory = self.address(heap, "CodeHeap::_memory")?;
        let start = self.pointer(memory, "VirtualSpace::_low")?;
        let end = self.pointer(memory, "VirtualSpace::_high")?;
        let map = self.address(heap, "CodeHeap::_segmap")?;
        let segment_bits = self.u32(heap, "CodeHeap::_log2_segment_size")?;
        Some(Heap {
            addresses: start..end,
            segment_map: self.pointer(map, "VirtualSpace::_low")?,
            segment_bits: (segment_bits < 32).then_some(segment_bits as u32)?,
        })
    }

    /// The blob whose code has `address`, which lies in `heap`.
    pub fn blob_at(&self, heap: &Heap, address: u64) -> Option<Blob> {
        let block = self.block_at(heap, address)?;
        if self.u8(block, "HeapBlock::Header::_used")? == 0 {
            return None;
        }
        let blob = self.after(block, "HeapBlock")?;
        // From JDK 9 to 22 these are addresses, and before and after they are offsets.
        let code = match self.pointer(blob, "CodeBlob::_code_begin") {
            Some(start) => start..self.pointer(blob, "CodeBlob::_code_end")?,
            None => {
                let start = blob + self.u32(blob, "CodeBlob::_code_offset")?;
                start..blob + self.u32(blob, "CodeBlob::_data_offset")?
            }
        };
        if !code.contains(&address) || code.end > heap.addresses.end {
            return None;
        }
        let name = self.memory.c_string(self.pointer(blob, "CodeBlob::_name")?)?;
        let kind = if name == "nmethod" || name == "native nmethod" {
            let method = self.pointer(blob, "nmethod::_method");
            let method = method.or_else(|| self.pointer(blob, "CompiledMethod::_method"))?;
            // The level has had several sizes. Its low byte comes first on a little-endian machine.
            let level = self.u8(blob, "nmethod::_comp_level").unwrap_or(0);
            let compilation = JavaCompilation {
                id: self.u32(blob, "nmethod::_compile_id")? as u32,
                level: level as u32,
                is_osr: self
                    .u32(blob, "nmethod::_entry_bci")
                    .is_some_and(|bci| bci != METHOD_ENTRY),
            };
            Kind::Compiled { method, compilation }
        } else {
            Kind::Stub(name)
        };
        Some(Blob { address: blob, code, kind })
    }

    fn block_at(&self, heap: &Heap, address: u64) -> Option<u64> {
        let mut segment = (address - heap.addresses.start) >> heap.segment_bits;
        for _ in 0..MAX_HOPS {
            match self.memory.array(heap.segment_map.checked_add(segment)?)? {
                [FREE_SEGMENT] => break,
                [0] => return Some(heap.addresses.start + (segment << heap.segment_bits)),
                [hop] => segment = segment.checked_sub(hop.into())?,
            }
        }
        None
    }
}

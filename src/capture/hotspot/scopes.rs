//! The source lines and inlined methods of each part of a compiled method.
//!
//! A `PcDesc` describes the instructions that end at its offset. It points to a scope, which has a
//! method, a bytecode index, and the scope of the caller into which that method was inlined.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::methods::Method;
use super::numbers::Numbers;
use super::vm::{POINTER_SIZE, Vm};
use crate::code::jit::{JavaFrames, JavaMethod};

/// HotSpot never inlines this deep.
const MAX_DEPTH: usize = 256;

/// Where the debugging information of a compiled method lies.
struct Sections {
    descriptors: Range<u64>,
    scopes: Range<u64>,
    /// An array of pointers, which a scope indexes from 1.
    metadata: u64,
}

impl Vm<'_> {
    /// `blob` is the address of an `nmethod`.
    pub fn frames(&self, blob: u64) -> Option<JavaFrames> {
        let sections = self.sections(blob)?;
        let read = |range: &Range<u64>| {
            self.memory.bytes(range.start, range.end.checked_sub(range.start)?)
        };
        let descriptors = read(&sections.descriptors)?;
        let scopes = read(&sections.scopes)?;
        let avoids_zero = self.avoids_zero_bytes();
        let descriptor_size = self.after(0, "PcDesc").filter(|&size| size > 0)?;
        let field = |descriptor: &[u8], name| {
            let bytes = descriptor.get(self.address(0, name)? as usize..)?.first_chunk()?;
            Some(i32::from_ne_bytes(*bytes))
        };

        let mut frames = JavaFrames::default();
        // The methods by their index in the metadata, each with its index in `frames`.
        let mut methods = FxHashMap::<u64, (usize, Method)>::default();
        for descriptor in descriptors.chunks_exact(descriptor_size as usize) {
            // The first descriptor has the offset -1.
            let Ok(end) = u32::try_from(field(descriptor, "PcDesc::_pc_offset")?) else { continue };
            let mut scope =
                usize::try_from(field(descriptor, "PcDesc::_scope_decode_offset")?).ok()?;
            let mut chain = Vec::new();
            while scope != 0 && chain.len() < MAX_DEPTH {
                let mut numbers = Numbers { bytes: scopes.get(scope..)?, avoids_zero };
                scope = numbers.unsigned()? as usize;
                let index = numbers.unsigned()?.checked_sub(1)?;
                let bytecode = numbers.unsigned()?.cast_signed() - 1;
                if !methods.contains_key(&index) {
                    let entry = sections.metadata.checked_add(index * POINTER_SIZE)?;
                    let method = self.method(self.memory.pointer(entry)?)?;
                    let name = method.name.as_str().into();
                    frames.methods.push(JavaMethod { name, file: method.file.as_str().into() });
                    methods.insert(index, (methods.len(), method));
                }
                let (number, method) = &methods[&index];
                chain.push((*number, method.line_at(bytecode)));
            }
            match frames.runs.last_mut() {
                Some((last_end, last_chain)) if *last_chain == chain => *last_end = end,
                _ => frames.runs.push((end, chain)),
            }
        }
        Some(frames)
    }

    fn sections(&self, blob: u64) -> Option<Sections> {
        let at = |base: u64, field| base.checked_add(self.u32(blob, field)?);
        // Up to JDK 22, all sections lie in the blob.
        let Some(immutable) = self.pointer(blob, "nmethod::_immutable_data") else {
            let descriptors = at(blob, "nmethod::_scopes_pcs_offset")?;
            let scopes = self.pointer(blob, "CompiledMethod::_scopes_data_begin");
            return Some(Sections {
                descriptors: descriptors..at(blob, "nmethod::_dependencies_offset")?,
                scopes: scopes.or_else(|| at(blob, "nmethod::_scopes_data_offset"))?..descriptors,
                metadata: at(blob, "nmethod::_metadata_offset")?,
            });
        };
        // The metadata left the blob in JDK 25.
        let metadata = match self.pointer(blob, "CodeBlob::_mutable_data") {
            Some(mutable) => at(mutable, "CodeBlob::_relocation_size")?,
            None => {
                at(blob, "CodeBlob::_data_offset")? + self.u16(blob, "nmethod::_metadata_offset")?
            }
        };
        let scopes = at(immutable, "nmethod::_scopes_data_offset")?;
        Some(Sections {
            descriptors: at(immutable, "nmethod::_scopes_pcs_offset")?..scopes,
            scopes: scopes..at(immutable, "nmethod::_immutable_data_size")?,
            metadata,
        })
    }
}

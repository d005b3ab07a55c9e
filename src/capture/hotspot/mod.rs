//! The names, lines and inlined methods of a running JVM's code, read from its memory.
//!
//! The JVM needs no flag for this, and is neither stopped nor signalled. So it works behind any
//! script and with `-p`. It has been tried on JDK 8 to 25. A JVM with other fields gives no names.

mod code_cache;
pub mod log;
mod methods;
mod numbers;
mod scopes;
mod vm;

use std::collections::BTreeMap;
use std::io;

use rustc_hash::FxHashMap;

use super::copy::{Copier, SampledAddress};
use super::process;
use crate::code::jit::JavaFrames;
use crate::code::jit::map::Entry;
use crate::model::{Address, Pid};
use code_cache::{Blob, Kind};
use vm::{Layout, Memory, Vm};

pub struct Jvm {
    pid: Pid,
    layout: Layout,
    /// Whether the JVM has `-XX:+DebugNonSafepoints`. Without it, the JVM knows the line only at
    /// calls and safepoint polls, and such lines would mislead.
    has_all_lines: bool,
    /// The blobs that were handed to the copier, by their address.
    announced: FxHashMap<u64, Blob>,
}

impl Jvm {
    pub fn of(pid: Pid) -> Option<Self> {
        let layout = Layout::of(pid)?;
        let has_all_lines = process::was_started_with(pid, "-XX:+DebugNonSafepoints");
        Some(Self { pid, layout, has_all_lines, announced: FxHashMap::default() })
    }

    /// Has `copier` copy each method and stub that one of `addresses` lies in, unless it is copied
    /// already. The addresses are in order of time. Most may be stack words that do not point to
    /// code.
    pub fn announce(
        &mut self,
        addresses: impl Iterator<Item = SampledAddress>,
        copier: &mut Copier,
    ) -> io::Result<()> {
        let Some(memory) = Memory::open(self.pid) else { return Ok(()) };
        let vm = Vm { memory, layout: &self.layout };
        let heaps = vm.heaps().unwrap_or_default();
        // The start and the end of the code that has been looked up in this batch.
        let mut seen = BTreeMap::new();
        for SampledAddress { time, address, .. } in addresses {
            let Some(heap) = heaps.iter().find(|it| it.addresses.contains(&address)) else {
                continue;
            };
            if seen.range(..=address).next_back().is_some_and(|(_, &end)| address < end) {
                continue;
            }
            let Some(blob) = vm.blob_at(heap, address) else {
                seen.insert(address, address + 1);
                continue;
            };
            seen.insert(blob.code.start, blob.code.end);
            if self.announced.get(&blob.address) == Some(&blob) && copier.has_name_at(address) {
                continue;
            }
            let (name, frames) = match &blob.kind {
                Kind::Stub(name) => (name.clone(), None),
                &Kind::Compiled { method, compilation } => {
                    let Some(method) = vm.method(method) else { continue };
                    let frames = if self.has_all_lines { vm.frames(blob.address) } else { None };
                    let compilation = Some(compilation);
                    (method.name, Some(JavaFrames { compilation, ..frames.unwrap_or_default() }))
                }
            };
            let Ok(size) = u32::try_from(blob.code.end - blob.code.start) else { continue };
            let entry = Entry { address: Address(blob.code.start), size, name: name.into() };
            copier.announce_method(entry, frames.as_ref(), time)?;
            self.announced.insert(blob.address, blob);
        }
        Ok(())
    }
}

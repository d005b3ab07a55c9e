//! The code around a site, as far as callers depend on it.

use crate::code::{Content, Elf};
use crate::ingest::owners::{AddressMap, CodeRef, Gap};
use crate::ingest::samples::Sites;
use crate::isa::Mode;
use crate::isa::frames::{Abi, Encoding, FrameStates, FrameUse, PlainFrame, Rules};
use crate::model::{LinkAddress, Offset, SiteId};

/// The functions in which a process or a thread starts, in glibc, musl and Go.
const OUTERMOST: [&str; 14] = [
    "_start",
    "_dl_start_user",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "libc_start_main_stage2",
    "start_thread",
    "thread_start",
    "clone",
    "__clone",
    "clone3",
    "__clone3",
    "__start_context",
    "runtime.goexit",
];

/// Larger code is a whole heap, or has a damaged size.
const LARGEST: u32 = 1 << 20;

pub struct FunctionBytes {
    bytes: Vec<u8>,
    /// That of its own file.
    pub abi: &'static Abi,
    pub encoding: Encoding,
}

impl FunctionBytes {
    pub fn states(&self) -> FrameStates {
        FrameStates::of(&self.bytes, self.abi, self.encoding)
    }

    pub fn plain_frame(&self) -> Option<PlainFrame> {
        (self.abi.plain_frame)(&self.bytes)
    }

    pub fn frame_use(&self, Offset(offset): Offset) -> Option<FrameUse> {
        self.abi.frame_use?(self.bytes.get(offset as usize..)?, self.encoding)
    }

    /// Each instruction with its offset, taking all of the bytes for code.
    pub fn sweep(&self) -> impl Iterator<Item = (Offset, FrameUse)> {
        let read = |offset| (offset, self.frame_use(offset).unwrap_or_default());
        let next = move |&(Offset(offset), last): &(Offset, FrameUse)| {
            let next = offset + u32::from(last.size.max(self.abi.alignment));
            ((next as usize) < self.bytes.len()).then(|| read(Offset(next)))
        };
        std::iter::successors(Some(read(Offset(0))), next)
    }
}

/// A site, with the ways to its bytes.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub map: &'a AddressMap,
    pub code: CodeRef,
    pub offset: Offset,
    /// The file that has the function, and where that starts in it. A JIT may name code that lies
    /// in the runtime's own file, as V8 does with its builtins.
    pub file: Option<(&'a Elf, LinkAddress)>,
}

impl<'a> Spot<'a> {
    pub fn of(site: SiteId, sites: &'a Sites) -> Self {
        let (site, map) = (sites.table[site], sites.memory);
        let origin = sites.functions.origins.all[site.function];
        let file = match origin.code {
            CodeRef::Jit { .. } => {
                map.file_at(origin.viewpoint, sites.functions.table[site.function].address)
            }
            code => map.extent(code).map(|(elf, extent)| (elf, extent.start)),
        };
        Self { map, code: origin.code, offset: site.offset, file }
    }

    pub fn in_file(&self) -> Option<(&'a Elf, LinkAddress)> {
        let (elf, start) = self.file?;
        Some((elf, LinkAddress(start.0.wrapping_add(self.offset.0.into()))))
    }

    /// All of the function, if it ran in user mode and its architecture is known.
    pub fn bytes(&self) -> Option<FunctionBytes> {
        let size = Some(self.map.size(self.code)).filter(|&size| size <= LARGEST)?;
        let (mut bytes, mut mode) = (Vec::new(), Mode::Code);
        let machine = match (self.code, self.file) {
            (CodeRef::Jit { .. }, None) => self.map.jit_bytes(self.code, &mut bytes)?,
            (CodeRef::Jit { .. }, Some((elf, start))) => {
                bytes.extend(elf.read(start, size as usize)?);
                elf.machine()
            }
            (code, _) => {
                let (elf, extent) = self.map.extent(code)?;
                let body = elf.body(extent).ok()?;
                let Content::Bytes(content) = body.content else { return None };
                (bytes, mode) = (content, body.modes.first().map_or(mode, |&(_, mode)| mode));
                body.machine
            }
        };
        let encoding = Encoding { endian: machine.endian, mode };
        Some(FunctionBytes { bytes, abi: crate::isa::abi(machine)?, encoding })
    }

    /// The rules of a signal's frame, if this is the code that a handler returns to. That address
    /// lies behind no call, so for a return address the code starts a byte on.
    pub fn signal_rules(&self, is_call: bool, abi: &Abi) -> Option<Rules> {
        let (elf, address) = self.in_file()?;
        let start = LinkAddress(address.0.wrapping_add(is_call.into()));
        let is_there = |code: &[u8]| elf.read(start, code.len()) == Some(code);
        let signal = abi.signal_returns.iter().find(|signal| is_there(signal.code))?;
        Some(abi.signal_rules(signal))
    }

    /// Whether nothing of interest can have called the function. Without its symbols, a library's
    /// start-up code is known by never leaving.
    pub fn is_outermost(&self, states: &FrameStates) -> bool {
        /// No more than the code at a program's entry takes.
        const ENTRY_SIZE: u64 = 128;
        match (self.code, self.in_file()) {
            (CodeRef::Native { .. }, _) => {
                let name = self.map.name(self.code);
                name.split('@').next().is_some_and(|name| OUTERMOST.contains(&name))
            }
            (CodeRef::Unnamed { .. }, Some((elf, address))) => {
                address.0.wrapping_sub(elf.entry().0) < ENTRY_SIZE
                    || !states.runs().is_empty() && !states.leaves && self.is_in_c_library()
            }
            _ => false,
        }
    }

    fn is_in_c_library(&self) -> bool {
        let name = self.map.object(self.code.home()).name;
        ["libc.so", "libc-", "libpthread", "ld-musl"].iter().any(|start| name.starts_with(start))
    }
}

/// Whether an address in `code` cannot have been executed, and so is no return address.
pub fn is_no_code(code: CodeRef, map: &AddressMap) -> bool {
    match code {
        CodeRef::Unknown(Gap::Unmapped) => true,
        CodeRef::Unknown(Gap::Binary(binary)) => map.binaries.elf(binary).is_ok(),
        _ => false,
    }
}

//! The code around a site, as far as the search for callers needs it.

use crate::code::Elf;
use crate::files::Bytes;
use crate::ingest::owners::{AddressMap, CodeRef, Gap, Hit, SpaceAtTime};
use crate::ingest::samples::Sites;
use crate::isa::Mode;
use crate::isa::frames::{
    Abi, Encoding, FrameState, FrameStates, FrameUse, PlainFrame, Rules, Target,
};
use crate::model::{Address, LinkAddress, Offset, SiteId};
use crate::runtimes;

/// A larger function is really a whole code heap, or has a damaged size.
const MAX_FUNCTION_SIZE: u32 = 1 << 20;

pub struct FunctionBytes {
    bytes: Bytes,
    /// The ABI of the function's own file, which may differ from the kernel's.
    pub abi: &'static Abi,
    pub encoding: Encoding,
}

impl FunctionBytes {
    pub fn size(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn states(&self) -> FrameStates {
        FrameStates::of(&self.bytes, self.abi, self.encoding)
    }

    pub fn state_by_exit(&self, offset: Offset) -> Option<FrameState> {
        FrameState::by_exit(&self.bytes, offset, self.abi, self.encoding)
    }

    pub fn plain_frame(&self) -> Option<PlainFrame> {
        (self.abi.plain_frame)(&self.bytes)
    }

    pub fn may_link_frame(&self) -> bool {
        (self.abi.may_link_frame)(&self.bytes)
    }

    pub fn frame_use(&self, Offset(offset): Offset) -> Option<FrameUse> {
        self.abi.frame_use?(self.bytes.get(offset as usize..)?, self.encoding)
    }

    /// The call that ends just before `end`, if the bytes there decode as one.
    pub fn call_before(&self, Offset(end): Offset) -> Option<FrameUse> {
        self.abi.last_call(self.bytes.get(..end as usize)?, self.encoding)
    }

    /// The target of the `instruction` that ends just before `end`, if the function lies at `start`.
    pub fn target(&self, instruction: FrameUse, end: Offset, start: Address) -> Option<Target> {
        let code = self.bytes.get(..end.0 as usize)?;
        self.abi.target(instruction, code, start.plus(end), self.encoding)
    }

    /// Whether the indirect jump that ends just before `end` is that of a `switch`.
    pub fn is_switch(&self, Offset(end): Offset) -> bool {
        self.bytes.get(..end as usize).is_some_and(self.abi.ends_in_switch)
    }

    /// Each instruction with its offset, assuming that all of the bytes are code.
    pub fn sweep(&self) -> impl Iterator<Item = (Offset, FrameUse)> {
        let mut read = self.abi.reader(&self.bytes, self.encoding);
        let mut next = 0;
        std::iter::from_fn(move || {
            let offset = Some(next).filter(|&next| next < self.size())?;
            let instruction = read(offset as usize).unwrap_or_default();
            next += u32::from(instruction.size.max(self.abi.alignment));
            Some((Offset(offset), instruction))
        })
    }
}

/// A site, with what it takes to read its function.
#[derive(Clone, Copy)]
pub struct SiteCode<'a> {
    pub map: &'a AddressMap,
    pub function: CodeRef,
    pub offset: Offset,
    /// The file that has the function, and the function's start in it. A JIT may name code that
    /// lies in the runtime's own file, as V8 does with its builtins.
    pub file: Option<(&'a Elf, LinkAddress)>,
}

impl<'a> SiteCode<'a> {
    pub fn of(site: SiteId, sites: &'a Sites) -> Self {
        let site = sites.table[site];
        let origin = sites.functions.origins.all[site.function];
        let function = Hit::new(origin.code, sites.functions.table[site.function].address);
        Self { offset: site.offset, ..Self::at_start(function, origin.space_at_time, sites.memory) }
    }

    pub fn at_start(function: Hit, space_at_time: SpaceAtTime, map: &'a AddressMap) -> Self {
        let file = match function.code {
            CodeRef::Jit { .. } => map.file_at(space_at_time, function.start),
            code => map.extent(code).map(|(elf, extent)| (elf, extent.start)),
        };
        Self { map, function: function.code, offset: Offset(0), file }
    }

    /// The file that has the site, and the site's address in it.
    pub fn in_file(&self) -> Option<(&'a Elf, LinkAddress)> {
        let (elf, start) = self.file?;
        Some((elf, LinkAddress(start.0.wrapping_add(self.offset.0.into()))))
    }

    /// The whole function, if it ran in user mode and its architecture is known.
    pub fn bytes(&self) -> Option<FunctionBytes> {
        let size = self.map.size(self.function);
        if size > MAX_FUNCTION_SIZE {
            return None;
        }
        let mut mode = Mode::Code;
        let (bytes, machine) = match (self.function, self.file) {
            (CodeRef::Jit { .. }, None) => {
                let mut bytes = Vec::new();
                let machine = self.map.jit_bytes(self.function, &mut bytes)?;
                (bytes.into(), machine)
            }
            (code, file) => {
                let (elf, start) = file?;
                if let Some((_, extent)) = self.map.extent(code) {
                    mode = elf.modes(extent).first().map_or(mode, |&(_, mode)| mode);
                }
                (elf.read_shared(start, size as usize)?, elf.machine())
            }
        };
        let encoding = Encoding { endian: machine.endian, mode };
        Some(FunctionBytes { bytes, abi: crate::isa::abi(machine)?, encoding })
    }

    /// The target of the call whose last byte is this site, if the function lies at `start`.
    pub fn call_target(&self, start: Address) -> Option<Target> {
        let bytes = self.bytes()?;
        let end = Offset(self.offset.0.checked_add(1)?);
        bytes.target(bytes.call_before(end)?, end, start)
    }

    /// Whether this site may be the last byte of a call. For generated code whose bytes are
    /// missing, the answer is yes.
    pub fn may_be_call(&self) -> bool {
        match self.bytes() {
            Some(bytes) => bytes.call_before(Offset(self.offset.0.saturating_add(1))).is_some(),
            None => matches!(self.function, CodeRef::Jit { .. }),
        }
    }

    /// The rules of a signal frame, if this is the trampoline that a signal handler returns to.
    /// A caller's site is one byte before its return address, and so before the trampoline.
    pub fn signal_rules(&self, is_caller: bool, abi: &Abi) -> Option<Rules> {
        let (elf, address) = self.in_file()?;
        let start = LinkAddress(address.0.wrapping_add(is_caller.into()));
        let is_there = |code: &[u8]| elf.read(start, code.len()) == Some(code);
        let signal = abi.signal_returns.iter().find(|signal| is_there(signal.code))?;
        Some(abi.signal_rules(signal))
    }

    /// Whether the function is known by its name to leave the stack as its caller had it.
    pub fn is_frameless_stub(&self) -> bool {
        match self.map.extent(self.function) {
            Some((_, extent)) if extent.stub_slot().is_some() => true,
            _ => {
                self.map.is_compilation(self.function)
                    && runtimes::is_frameless_stub(&self.map.name(self.function))
            }
        }
    }

    /// Whether a stack is whole if it ends in this function. In a C library without symbols, the
    /// start-up code is known by never returning.
    pub fn is_outermost(&self, states: &FrameStates) -> bool {
        /// The code at a program's entry is no longer than this.
        const MAX_ENTRY_SIZE: u64 = 128;
        match (self.function, self.in_file()) {
            (CodeRef::Native { .. }, _) => {
                self.unmangled_name().is_some_and(|name| runtimes::starts_stack(&name))
            }
            (CodeRef::Unnamed { .. }, Some((elf, address))) => {
                address.0.wrapping_sub(elf.entry().0) < MAX_ENTRY_SIZE
                    || !states.runs().is_empty() && !states.leaves && self.is_in_c_library()
            }
            _ => false,
        }
    }

    /// The name of a function that has a symbol, unless it is from C++ or Rust. Those are slow to
    /// demangle, and no stack starts in one.
    pub fn unmangled_name(&self) -> Option<String> {
        let CodeRef::Native { .. } = self.function else { return None };
        let (elf, extent) = self.map.extent(self.function)?;
        (!elf.is_mangled(extent)).then(|| self.map.name(self.function))
    }

    pub fn is_in_c_library(&self) -> bool {
        let name = self.map.object(self.function.home()).name;
        ["libc.so", "libc-", "libpthread", "ld-musl"].iter().any(|start| name.starts_with(start))
    }
}

/// Whether an address in `code` cannot have been executed, and so is not a return address.
pub fn is_not_code(code: CodeRef, map: &AddressMap) -> bool {
    match code {
        CodeRef::Unknown(Gap::Unmapped) => true,
        CodeRef::Unknown(Gap::Binary(binary)) => map.binaries.elf(binary).is_ok(),
        _ => false,
    }
}

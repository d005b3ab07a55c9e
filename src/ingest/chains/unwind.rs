//! Unwinds the stack dumps of `--call-graph dwarf`.
//!
//! Each file has an unwinder of its own that works in link addresses, so it serves every process
//! and no mapping has to be replayed. Code without unwind tables is left by its frame pointer.

use framehop::aarch64::{PtrAuthMask, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder};
use rustc_hash::FxHashMap;

use crate::code::Elf;
use crate::code::jit::JitFile;
use crate::files::Bytes;
use crate::ingest::binaries::BinaryId;
use crate::ingest::code::{Code, Gap, Viewpoint};
use crate::ingest::jit::FileId;
use crate::ingest::memory::Memory;
use crate::ingest::sites::{Frame, Sites};
use crate::model::{Address, Offset};
use crate::perf::UserRegisters;

/// A dump has at most 64 KiB, and a frame at least 8 bytes.
const MAX_FRAMES: usize = 8192;

/// The bits of an AArch64 user address. Those above them may hold a signature.
pub const AARCH64_ADDRESS: u64 = (1 << 48) - 1;

pub type X86 = UnwinderX86_64<Bytes>;
pub type Aarch64 = UnwinderAarch64<Bytes>;

/// Registers are numbered as in each architecture's `perf_regs.h`.
pub trait Architecture: Unwinder<Module = Module<Bytes>, Cache: Default> + Default {
    const PC: u32;
    const SP: u32;

    fn registers(registers: &UserRegisters) -> Option<Self::UnwindRegs>;
}

impl Architecture for X86 {
    const PC: u32 = 8;
    const SP: u32 = 7;

    fn registers(registers: &UserRegisters) -> Option<UnwindRegsX86_64> {
        let [bp, sp, ip] = [6, Self::SP, Self::PC].map(|number| registers.get(number));
        Some(UnwindRegsX86_64::new(ip?, sp?, bp?))
    }
}

impl Architecture for Aarch64 {
    const PC: u32 = 32;
    const SP: u32 = 31;

    fn registers(registers: &UserRegisters) -> Option<UnwindRegsAarch64> {
        let [fp, lr, sp] = [29, 30, Self::SP].map(|number| registers.get(number));
        Some(UnwindRegsAarch64::new_with_ptr_auth_mask(PtrAuthMask(AARCH64_ADDRESS), lr?, sp?, fp?))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tables {
    Binary(BinaryId),
    Load(FileId, u32),
}

#[derive(Default)]
pub struct Unwinding<U: Architecture> {
    /// `None` where the file has no tables.
    unwinders: FxHashMap<Tables, Option<U>>,
    by_frame_pointer: U,
    cache: U::Cache,
}

impl<U: Architecture> Unwinding<U> {
    /// Adds the frame that `registers` are in and its callers. Returns whether they are all.
    pub fn unwind(
        &mut self,
        registers: &UserRegisters,
        stack: &[u8],
        Viewpoint { space, time }: Viewpoint,
        sites: &mut Sites,
        frames: &mut Vec<Frame>,
    ) -> bool {
        let Some(pc) = registers.get(U::PC) else { return false };
        let mut frame = Frame { space, address: Address(pc) };
        frames.push(frame);
        // framehop subtracts from the stack pointer without a check.
        let bottom = registers.get(U::SP).filter(|&sp| sp >= 4096);
        let Some((bottom, mut registers)) = bottom.zip(U::registers(registers)) else {
            return false;
        };
        let mut read = |address: u64| {
            let offset =
                address.checked_sub(bottom).and_then(|offset| usize::try_from(offset).ok());
            let word = offset.and_then(|offset| stack.get(offset..)?.first_chunk());
            word.map(|&word| u64::from_le_bytes(word)).ok_or(())
        };
        for depth in 0..MAX_FRAMES {
            let (code, offset) = sites.code(frame, time);
            let tables = tables(code, offset, sites.memory).and_then(|(tables, address)| {
                let unwinder =
                    self.unwinders.entry(tables).or_insert_with(|| unwinder(tables, sites.memory));
                Some((unwinder.as_ref()?, address))
            });
            let (unwinder, address) = tables.unwrap_or((&self.by_frame_pointer, frame.address.0));
            let address = match FrameAddress::from_return_address(address.wrapping_add(1)) {
                Some(return_address) if depth > 0 => return_address,
                _ => FrameAddress::from_instruction_pointer(address),
            };
            match unwinder.unwind_frame(address, &mut registers, &mut self.cache, &mut read) {
                Ok(Some(address)) => frame = Frame::returning_to(Address(address), space),
                // Code that is not known need not keep a frame pointer, so a null one proves nothing.
                Ok(None) => return !matches!(code, Code::Unknown(_)),
                Err(_) => return false,
            }
            if sites.code(frame, time).0 == Code::Unknown(Gap::Unmapped) {
                return false;
            }
            frames.push(frame);
        }
        false
    }
}

/// Whose tables would describe `code`, and the address that they have for `offset` in it.
fn tables(code: Code, offset: Offset, memory: &Memory) -> Option<(Tables, u64)> {
    let (tables, start) = match code {
        Code::Native { binary, extent } | Code::Unnamed { binary, extent } => {
            (Tables::Binary(binary), extent.start.0)
        }
        Code::Jit { file, load } => {
            (Tables::Load(file, load), memory.jits.files[file].loads()[load as usize].address.0)
        }
        _ => return None,
    };
    Some((tables, start.wrapping_add(offset.0.into())))
}

fn unwinder<U: Architecture>(tables: Tables, memory: &Memory) -> Option<U> {
    let sections = match tables {
        Tables::Binary(binary) => sections_of_elf(memory.binaries.elf(binary).ok()?)?,
        Tables::Load(file, load) => sections_of_load(&memory.jits.files[file], load as usize)?,
    };
    let mut unwinder = U::default();
    let base = sections.base_svma;
    unwinder.add_module(Module::new(String::new(), base..u64::MAX, base, sections));
    Some(unwinder)
}

fn sections_of_elf(elf: &Elf) -> Option<ExplicitModuleSectionInfo<Bytes>> {
    let section = |name| elf.section(name).map(|section| (section.range, section.bytes)).unzip();
    let ((eh_frame_svma, eh_frame), (eh_frame_hdr_svma, eh_frame_hdr)) =
        (section(".eh_frame"), section(".eh_frame_hdr"));
    let debug_frame =
        if eh_frame.is_some() { None } else { Some(elf.section(".debug_frame")?.bytes) };
    Some(ExplicitModuleSectionInfo {
        text_svma: section(".text").0,
        eh_frame_svma,
        eh_frame,
        eh_frame_hdr_svma,
        eh_frame_hdr,
        debug_frame,
        ..ExplicitModuleSectionInfo::default()
    })
}

fn sections_of_load(file: &JitFile, load: usize) -> Option<ExplicitModuleSectionInfo<Bytes>> {
    let (code, eh_frame) = (file.loads()[load].address, file.eh_frame(load)?);
    let start = code.plus(eh_frame.offset).0;
    Some(ExplicitModuleSectionInfo {
        base_svma: code.0,
        eh_frame_svma: Some(start..start.checked_add(eh_frame.bytes.len() as u64)?),
        eh_frame: Some(eh_frame.bytes.into()),
        ..ExplicitModuleSectionInfo::default()
    })
}

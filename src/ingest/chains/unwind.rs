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
use crate::model::{Address, LinkAddress, Offset};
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
    /// The code that a signal handler returns to, which calls `rt_sigreturn`.
    const SIGNAL_RETURN: &[u8];

    fn registers(registers: &UserRegisters) -> Option<Self::UnwindRegs>;

    /// Where a signal interrupted the program, from the `rt_sigframe` at the stack pointer.
    fn interrupted(
        registers: &Self::UnwindRegs,
        read: &impl Fn(u64) -> Option<u64>,
    ) -> Option<(Address, Self::UnwindRegs)>;
}

impl Architecture for X86 {
    const PC: u32 = 8;
    const SP: u32 = 7;
    const SIGNAL_RETURN: &[u8] = b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05";

    fn registers(registers: &UserRegisters) -> Option<UnwindRegsX86_64> {
        let [bp, sp, ip] = [6, Self::SP, Self::PC].map(|number| registers.get(number));
        Some(UnwindRegsX86_64::new(ip?, sp?, bp?))
    }

    fn interrupted(
        registers: &UnwindRegsX86_64,
        read: &impl Fn(u64) -> Option<u64>,
    ) -> Option<(Address, UnwindRegsX86_64)> {
        const CONTEXT: u64 = 40;
        let [bp, sp, ip] =
            [10, 15, 16].map(|slot| read(registers.sp().checked_add(CONTEXT + 8 * slot)?));
        Some((Address(ip?), UnwindRegsX86_64::new(ip?, sp.filter(is_stack)?, bp?)))
    }
}

impl Architecture for Aarch64 {
    const PC: u32 = 32;
    const SP: u32 = 31;
    const SIGNAL_RETURN: &[u8] = b"\x68\x11\x80\xd2\x01\0\0\xd4";

    fn registers(registers: &UserRegisters) -> Option<UnwindRegsAarch64> {
        let [fp, lr, sp] = [29, 30, Self::SP].map(|number| registers.get(number));
        Some(aarch64_registers(lr?, sp?, fp?))
    }

    fn interrupted(
        registers: &UnwindRegsAarch64,
        read: &impl Fn(u64) -> Option<u64>,
    ) -> Option<(Address, UnwindRegsAarch64)> {
        const CONTEXT: u64 = 312;
        let [fp, lr, sp, pc] =
            [29, 30, 31, 32].map(|slot| read(registers.sp().checked_add(CONTEXT + 8 * slot)?));
        Some((Address(pc?), aarch64_registers(lr?, sp.filter(is_stack)?, fp?)))
    }
}

fn aarch64_registers(lr: u64, sp: u64, fp: u64) -> UnwindRegsAarch64 {
    UnwindRegsAarch64::new_with_ptr_auth_mask(PtrAuthMask(AARCH64_ADDRESS), lr, sp, fp)
}

/// framehop subtracts from the stack pointer without a check.
fn is_stack(&pointer: &u64) -> bool {
    pointer >= 4096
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
        let bottom = registers.get(U::SP).filter(is_stack);
        let Some((bottom, mut registers)) = bottom.zip(U::registers(registers)) else {
            return false;
        };
        let read = |address: u64| {
            let offset =
                address.checked_sub(bottom).and_then(|offset| usize::try_from(offset).ok());
            let word = offset.and_then(|offset| stack.get(offset..)?.first_chunk());
            word.map(|&word| u64::from_le_bytes(word))
        };
        let mut is_caller = false;
        for _ in 0..MAX_FRAMES {
            let (code, offset) = sites.code(frame, time);
            if is_caller && is_followed_by(U::SIGNAL_RETURN, code, offset, sites.memory) {
                // Neither the handler's return address nor the interrupted one lies behind a call.
                frames.pop();
                frames.push(Frame { space, address: frame.address.plus(Offset(1)) });
                let Some((address, saved)) = U::interrupted(&registers, &read) else {
                    return false;
                };
                (frame, registers, is_caller) = (Frame { space, address }, saved, false);
                frames.push(frame);
                continue;
            }
            let tables = tables(code, offset, sites.memory).and_then(|(tables, address)| {
                let unwinder =
                    self.unwinders.entry(tables).or_insert_with(|| unwinder(tables, sites.memory));
                Some((unwinder.as_ref()?, address))
            });
            let (unwinder, address) = tables.unwrap_or((&self.by_frame_pointer, frame.address.0));
            let address = match FrameAddress::from_return_address(address.wrapping_add(1)) {
                Some(return_address) if is_caller => return_address,
                _ => FrameAddress::from_instruction_pointer(address),
            };
            let mut read = |address| read(address).ok_or(());
            // The dynamic linker's entry has no table that says that it is the outermost frame.
            let is_entry = |sites: &Sites| sites.memory.name(code) == "_start";
            match unwinder.unwind_frame(address, &mut registers, &mut self.cache, &mut read) {
                Ok(Some(address)) => {
                    (frame, is_caller) = (Frame::returning_to(Address(address), space), true)
                }
                // Code that is not known need not keep a frame pointer, so a null one proves nothing.
                Ok(None) => return !matches!(code, Code::Unknown(_)),
                Err(_) => return is_entry(sites),
            }
            if sites.code(frame, time).0 == Code::Unknown(Gap::Unmapped) {
                return is_entry(sites);
            }
            frames.push(frame);
        }
        false
    }
}

/// Whether `bytes` start right after the byte at `offset` in `code`.
fn is_followed_by(bytes: &[u8], code: Code, offset: Offset, memory: &Memory) -> bool {
    memory.extent(code).is_some_and(|(elf, extent)| {
        let next = LinkAddress(extent.start.0.wrapping_add(u64::from(offset.0) + 1));
        elf.read(next, bytes.len()) == Some(bytes)
    })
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

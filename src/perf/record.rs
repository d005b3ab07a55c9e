//! One record of perf.data, and the parsing of all kinds but samples.

use linux_perf_data::linux_perf_event_reader::{
    self as reader, EventRecord, Mmap2FileId, RawData, RawEventRecord, RecordIdParseInfo,
    RecordParseInfo, RecordType, constants::*,
};

use super::Attr;
use super::cursor::Cursor;
use crate::files::{BuildId, FileIdentity, MappedAt, RecordedInode};
use crate::model::{Address, Endian, FileOffset, Pid, Tid, Time};

pub const CALLCHAIN_DEFERRED: u32 = 22;
pub const HEADER_ATTR: u32 = 64;
pub const HEADER_TRACING_DATA: u32 = 66;
pub const HEADER_BUILD_ID: u32 = 67;
pub const FINISHED_ROUND: u32 = 68;
pub const AUXTRACE: u32 = 71;
pub const EVENT_UPDATE: u32 = 78;
pub const TIME_CONV: u32 = 79;
pub const HEADER_FEATURE: u32 = 80;
pub const COMPRESSED: u32 = 81;
pub const COMPRESSED2: u32 = 83;

pub const HEADER_SIZE: usize = 8;
pub const MAX_BUILD_ID_SIZE: u8 = 20;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) kind: u32,
    pub(super) misc: u16,
    pub(super) body: Cursor<'a>,
    pub(super) endian: Endian,
}

/// The privilege level at which code ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CpuMode {
    Unknown,
    Kernel,
    User,
    Hypervisor,
    GuestKernel,
    GuestUser,
}

/// A record that is not a sample. perf calls these side-band records.
pub enum SideRecord {
    Mmap(Mmap),
    Comm {
        pid: Pid,
        tid: Tid,
        name: String,
        exec: bool,
    },
    /// `copies_memory` is false where perf describes a process that was running already.
    Fork {
        pid: Pid,
        tid: Tid,
        parent: (Pid, Tid),
        copies_memory: bool,
    },
    Exit {
        pid: Pid,
        tid: Tid,
    },
    /// The thread in the record's trailer began or ceased to run.
    Switch {
        is_out: bool,
    },
    /// A thread's total count of the event in the record's trailer.
    Count {
        pid: Pid,
        tid: Tid,
        count: u64,
    },
    Loss(Loss),
    KernelSymbol(KernelSymbol),
    TimeConversion(TimeConversion),
    /// The user part of the call chains that end in `cookie`.
    DeferredChain {
        cookie: u64,
        addresses: Vec<u64>,
    },
}

/// Something that happened and is not among the samples.
pub enum Loss {
    /// This many records did not fit in the buffer.
    Records(u64),
    /// The kernel dropped this many samples. In a record without a time, this is instead perf's
    /// final count of the samples that did not fit in the buffer.
    Samples(u64),
    Throttle,
    /// This many bytes of a hardware trace, which only a decoder can turn into samples.
    HardwareTrace(u64),
}

/// A new memory mapping.
#[derive(Clone)]
pub struct Mmap {
    pub pid: Pid,
    pub mode: CpuMode,
    pub start: Address,
    pub size: u64,
    pub offset: FileOffset,
    pub path: String,
    pub build_id: Option<Vec<u8>>,
    /// A record has this or a build id, never both.
    pub inode: Option<RecordedInode>,
    /// Whether simpleperf made the mapping up for a JIT's function. Its path then only leads to the
    /// function's name.
    pub is_generated: bool,
    /// Whether it holds no code. perf records such memory only along with data addresses.
    pub is_data: bool,
    pub is_shared_or_writable: bool,
    /// Whether perf ran out of time here while it listed the mappings of a running process.
    pub ends_list_early: bool,
}

impl Mmap {
    /// The path without the kernel's mark on a deleted file.
    pub fn file(&self) -> &std::path::Path {
        self.path.strip_suffix(" (deleted)").unwrap_or(&self.path).as_ref()
    }

    /// Whether this is a library that was loaded from a file that exists only in memory.
    pub fn is_library_in_memory(&self) -> bool {
        self.path.starts_with("/memfd:") && (self.build_id.is_some() || self.path.contains(".so"))
    }

    pub fn identity(&self) -> Option<FileIdentity> {
        let build = || BuildId::new(self.build_id.as_ref()?).map(FileIdentity::Build);
        self.inode.map(FileIdentity::Inode).or_else(build)
    }

    pub fn mapped_at(&self) -> MappedAt {
        MappedAt { pid: self.pid, addresses: self.start.0..self.start.0.saturating_add(self.size) }
    }
}

/// Code that the kernel generated, such as a BPF program.
#[derive(Clone)]
pub struct KernelSymbol {
    pub start: Address,
    pub size: u32,
    pub name: String,
}

/// How the processor's time-stamp counter relates to the recording's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeConversion {
    shift: u32,
    multiplier: u64,
    zero: u64,
    /// For a counter of fewer than 64 bits: one value that it had, and the mask of its bits.
    short: Option<(u64, u64)>,
}

impl TimeConversion {
    fn parse(mut body: Cursor) -> Option<Self> {
        let shift = u32::try_from(body.u64()?).ok().filter(|&shift| shift < 64)?;
        let multiplier = body.u64().filter(|&m| m != 0)?;
        let zero = body.u64()?;
        let short = body.u64().zip(body.u64());
        let is_short = body.rest().get(1).is_some_and(|&flag| flag != 0);
        Some(Self { shift, multiplier, zero, short: if is_short { short } else { None } })
    }

    pub fn time(&self, cycles: u64) -> Time {
        let extend = |(base, mask): (u64, u64)| base.wrapping_add(cycles.wrapping_sub(base) & mask);
        let cycles = self.short.map_or(cycles, extend);
        let elapsed = (u128::from(cycles) * u128::from(self.multiplier)) >> self.shift;
        Time(self.zero.wrapping_add(elapsed as u64))
    }
}

impl<'a> Record<'a> {
    /// The record at the start of `bytes` with the size that it claims, if it is all there.
    /// A size below [`HEADER_SIZE`] comes with an empty body.
    #[inline]
    pub(super) fn first_of(bytes: &'a [u8], endian: Endian) -> Option<(Self, usize)> {
        let mut cursor = Cursor::new(bytes, endian);
        let kind = cursor.u32()?;
        let misc = cursor.u16()?;
        let size = usize::from(cursor.u16()?);
        let body = cursor.part(size.saturating_sub(HEADER_SIZE) as u64)?;
        Some((Self { kind, misc, body, endian }, size))
    }

    #[inline]
    pub fn is_sample(&self) -> bool {
        self.kind == PERF_RECORD_SAMPLE
    }

    /// Whether perf has just read each of its buffers once. No later record is older than those
    /// that came before the previous such mark.
    pub fn ends_round(&self) -> bool {
        self.kind == FINISHED_ROUND
    }

    /// The cookie of the user part of call chains, if that is what the record holds.
    pub fn deferred_cookie(&self) -> Option<u64> {
        (self.kind == CALLCHAIN_DEFERRED).then(|| { self.body }.u64())?
    }

    /// The size in bytes, including the header.
    pub fn size(&self) -> usize {
        HEADER_SIZE + self.body.rest().len()
    }

    pub fn adds_event(&self) -> bool {
        self.kind == HEADER_ATTR
    }

    /// Whether this is a record that a pipe has in place of a section of a file's header.
    pub fn is_preamble(&self) -> bool {
        const ID_INDEX: u32 = 69;
        const THREAD_AND_CPU_MAPS: [u32; 2] = [73, 74];
        [HEADER_ATTR, HEADER_BUILD_ID, ID_INDEX, EVENT_UPDATE, TIME_CONV, HEADER_FEATURE]
            .contains(&self.kind)
            || THREAD_AND_CPU_MAPS.contains(&self.kind)
    }

    /// Adds the record to `bytes` as its file has it.
    pub fn write_to(&self, bytes: &mut Vec<u8>) {
        let size = self.size() as u16;
        let (kind, misc, size) = match self.endian {
            Endian::Little => {
                (self.kind.to_le_bytes(), self.misc.to_le_bytes(), size.to_le_bytes())
            }
            Endian::Big => (self.kind.to_be_bytes(), self.misc.to_be_bytes(), size.to_be_bytes()),
        };
        [&kind[..], &misc, &size, self.body.rest()].iter().for_each(|part| bytes.extend(*part));
    }

    /// Like [`Self::write_to`], for a recording that lacks its oldest samples. An event with leader
    /// sampling is marked as overwritten, so that its first count is not mistaken for a period.
    pub fn write_without_past(&self, bytes: &mut Vec<u8>) {
        const FLAGS_AT: usize = HEADER_SIZE + 40;
        const WRITE_BACKWARD: usize = 27;
        let start = bytes.len();
        self.write_to(bytes);
        let attr = Attr::parse(self.body);
        if self.kind == HEADER_ATTR && attr.is_some_and(|attr| attr.has(reader::SampleFormat::READ))
        {
            let bit = if self.endian == Endian::Big {
                7 - WRITE_BACKWARD % 8
            } else {
                WRITE_BACKWARD % 8
            };
            bytes[start + FLAGS_AT + WRITE_BACKWARD / 8] |= 1 << bit;
        }
    }

    /// Whether `bytes` look like records, of which only the last may be cut off.
    pub(super) fn seem_to_fill(bytes: &'a [u8], endian: Endian) -> bool {
        const KINDS: std::ops::Range<u32> = 1..128;
        let is_usual =
            |record: &Self| KINDS.contains(&record.kind) && record.size().is_multiple_of(8);
        let usual: usize =
            Self::all_of(bytes, endian).take_while(is_usual).map(|it| it.size()).sum();
        usual > 0 && Self::first_of(&bytes[usual..], endian).is_none()
    }

    /// The whole records that `bytes` start with.
    pub fn all_of(mut bytes: &'a [u8], endian: Endian) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (record, size @ HEADER_SIZE..) = Self::first_of(bytes, endian)? else {
                return None;
            };
            bytes = &bytes[size..];
            Some(record)
        })
    }

    #[inline]
    pub(super) fn mode(&self) -> CpuMode {
        use CpuMode::*;
        // A `match` would become an indirect jump, which many virtual machines do not predict.
        const MODES: [CpuMode; 8] =
            [Unknown, Kernel, User, Hypervisor, GuestKernel, GuestUser, Unknown, Unknown];
        MODES[usize::from(self.misc & PERF_RECORD_MISC_CPUMODE_MASK)]
    }

    /// The number of bytes that follow the record but are not counted in its size.
    #[inline]
    pub fn payload_size(&self) -> u64 {
        let mut body = self.body;
        match self.kind {
            AUXTRACE => body.u64().unwrap_or(0),
            HEADER_TRACING_DATA => body.u32().unwrap_or(0).into(),
            _ => 0,
        }
    }

    /// The record's piece of a zstd stream.
    #[inline]
    pub(super) fn compressed(&self) -> Option<&'a [u8]> {
        let mut body = self.body;
        match self.kind {
            COMPRESSED => Some(body.rest()),
            COMPRESSED2 => body.u64().and_then(|size| body.bytes(size)),
            _ => None,
        }
    }

    /// Returns `None` for a record that is malformed or does not affect a profile.
    pub fn side(&self) -> Option<SideRecord> {
        let mut body = self.body;
        Some(match self.kind {
            PERF_RECORD_MMAP | PERF_RECORD_MMAP2 => SideRecord::Mmap(self.mmap()?),
            PERF_RECORD_COMM | PERF_RECORD_FORK | PERF_RECORD_EXIT | PERF_RECORD_LOST => {
                self.task_or_loss()?
            }
            PERF_RECORD_LOST_SAMPLES => {
                const FILTERED_BY_BPF: u16 = 1 << 15;
                if self.misc & FILTERED_BY_BPF != 0 {
                    return None;
                }
                SideRecord::Loss(Loss::Samples(body.u64()?))
            }
            PERF_RECORD_SWITCH | PERF_RECORD_SWITCH_CPU_WIDE => {
                SideRecord::Switch { is_out: self.misc & PERF_RECORD_MISC_SWITCH_OUT != 0 }
            }
            PERF_RECORD_READ => SideRecord::Count {
                pid: Pid(body.i32()?),
                tid: Tid(body.i32()?),
                count: body.u64()?,
            },
            PERF_RECORD_THROTTLE => SideRecord::Loss(Loss::Throttle),
            PERF_RECORD_KSYMBOL => {
                const UNREGISTER: u16 = 1;
                let start = Address(body.u64()?);
                let size = body.u32()?;
                let _kind = body.u16()?;
                body.u16().filter(|flags| flags & UNREGISTER == 0)?;
                SideRecord::KernelSymbol(KernelSymbol { start, size, name: body.c_string() })
            }
            CALLCHAIN_DEFERRED => {
                let cookie = body.u64()?;
                let count = body.u64()?;
                SideRecord::DeferredChain { cookie, addresses: body.words(count)?.iter().collect() }
            }
            TIME_CONV => SideRecord::TimeConversion(TimeConversion::parse(body)?),
            AUXTRACE => SideRecord::Loss(Loss::HardwareTrace(self.payload_size())),
            _ => return None,
        })
    }

    fn task_or_loss(&self) -> Option<SideRecord> {
        Some(match self.parsed()? {
            EventRecord::Comm(comm) => SideRecord::Comm {
                pid: Pid(comm.pid),
                tid: Tid(comm.tid),
                name: text(comm.name),
                exec: comm.is_execve,
            },
            EventRecord::Fork(fork) => SideRecord::Fork {
                pid: Pid(fork.pid),
                tid: Tid(fork.tid),
                parent: (Pid(fork.ppid), Tid(fork.ptid)),
                copies_memory: self.misc & PERF_RECORD_MISC_FORK_EXEC == 0,
            },
            EventRecord::Exit(exit) => SideRecord::Exit { pid: Pid(exit.pid), tid: Tid(exit.tid) },
            EventRecord::Lost(lost) => SideRecord::Loss(Loss::Records(lost.count)),
            _ => return None,
        })
    }

    fn mmap(&self) -> Option<Mmap> {
        const BUILD_ID_SIZE_AT: usize = 32;
        const MAP_SHARED: u32 = 1;
        const PROT_WRITE: u32 = 2;
        const PROT_JIT_SYMFILE_MAP: u32 = 0x4000;
        let has_build_id =
            self.kind == PERF_RECORD_MMAP2 && self.misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0;
        // linux-perf-data panics at a build id that is too long.
        let readable =
            !has_build_id || *self.body.rest().get(BUILD_ID_SIZE_AT)? <= MAX_BUILD_ID_SIZE;
        if !readable {
            return None;
        }
        let mut is_generated = false;
        let mut is_shared_or_writable = false;
        let mut inode = None;
        let (pid, start, size, offset, path, build_id) = match self.parsed()? {
            EventRecord::Mmap(m) => (m.pid, m.address, m.length, m.page_offset, m.path, None),
            EventRecord::Mmap2(m) => {
                is_generated = m.protection & PROT_JIT_SYMFILE_MAP != 0;
                is_shared_or_writable = m.flags & MAP_SHARED != 0 || m.protection & PROT_WRITE != 0;
                let build_id = match m.file_id {
                    Mmap2FileId::BuildId(id) => Some(id),
                    Mmap2FileId::InodeAndVersion(it) => {
                        inode =
                            RecordedInode::new(it.major, it.minor, it.inode, it.inode_generation);
                        None
                    }
                };
                (m.pid, m.address, m.length, m.page_offset, m.path, build_id)
            }
            _ => return None,
        };
        Some(Mmap {
            pid: Pid(pid),
            mode: self.mode(),
            start: Address(start),
            size,
            offset: FileOffset(offset),
            path: text(path),
            build_id,
            inode,
            is_generated,
            // `prot` cannot tell code from data: `perf inject` puts a file mode there.
            is_data: self.misc & PERF_RECORD_MISC_MMAP_DATA != 0,
            is_shared_or_writable,
            ends_list_early: self.misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT != 0,
        })
    }

    /// The record as linux-perf-data reads it, for the kinds whose layout no attr changes.
    fn parsed(&self) -> Option<EventRecord<'a>> {
        let layout = RecordParseInfo {
            endian: match self.endian {
                Endian::Little => reader::Endianness::LittleEndian,
                Endian::Big => reader::Endianness::BigEndian,
            },
            sample_format: reader::SampleFormat::empty(),
            branch_sample_format: reader::BranchSampleFormat::empty(),
            read_format: reader::ReadFormat::empty(),
            common_data_offset_from_end: None,
            sample_regs_user: 0,
            user_regs_count: 0,
            sample_regs_intr: 0,
            intr_regs_count: 0,
            id_parse_info: RecordIdParseInfo {
                nonsample_record_id_offset_from_end: None,
                sample_record_id_offset_from_start: None,
            },
            nonsample_record_time_offset_from_end: None,
            sample_record_time_offset_from_start: None,
        };
        let body = RawData::Single(self.body.rest());
        RawEventRecord::new(RecordType(self.kind), self.misc, body, layout).parse().ok()
    }
}

fn text(bytes: RawData) -> String {
    String::from_utf8_lossy(&bytes.as_slice()).into_owned()
}

//! `PERF_RECORD_SAMPLE`. Its arrays are borrowed, so parsing costs the same however deep the chain.

use linux_perf_data::linux_perf_event_reader::{
    AttrFlags, BranchSampleFormat, SampleFormat as Field, constants::*,
};

use super::cursor::{Cursor, Words};
use super::{Attr, CpuMode, Record};
use crate::model::{Access, Address, Branch, Pid, Tid, Time};
use crate::store::Row;

const FORMAT_LOST: u64 = 1 << 4;
const BRANCH_COUNTERS: u64 = 1 << 19;
/// The kernel's `PERF_BR_SPEC_WRONG_PATH`.
const SPEC_WRONG_PATH: u64 = 1;
const CONTEXT_USER_DEFERRED: u64 = -640i64 as u64;

pub struct RawSample<'a> {
    pub mode: CpuMode,
    pub ip: Address,
    /// Whether `ip` is the instruction that caused the event, and not where it was delivered.
    pub is_exact: bool,
    pub pid: Pid,
    pub tid: Tid,
    pub time: Time,
    pub cpu: Option<u32>,
    pub period: u64,
    pub attr: &'a Attr,
    /// The fields of fixed size.
    words: Words<'a>,
    /// The fields of varying size.
    tail: Cursor<'a>,
}

/// The parts of a sample from which its callers are found. A part that is cut off is empty.
#[derive(Default)]
pub struct Trace<'a> {
    /// Addresses and [`ChainMarker`]s.
    pub chain: Words<'a>,
    branches: Words<'a>,
    pub registers: Option<UserRegisters<'a>>,
    /// The user stack, from the stack pointer upwards.
    pub stack: &'a [u8],
    /// The fields that follow the stack.
    pub(super) rest: Words<'a>,
    /// All the room for the stack. After `stack` it holds whatever was in perf's buffer before.
    pub(super) stack_field: &'a [u8],
    /// The fields of a tracepoint.
    pub(super) raw: &'a [u8],
}

/// A word of a call chain that is not an address.
pub enum ChainMarker {
    /// The addresses that follow are of this mode. The first is where it was interrupted.
    Context(CpuMode),
    /// The next word is the cookie of a user part that came in a record of its own.
    Deferred,
}

impl ChainMarker {
    #[inline]
    pub fn is_address(word: u64) -> bool {
        word < PERF_CONTEXT_MAX
    }

    #[inline]
    pub fn of(word: u64) -> Self {
        match word {
            PERF_CONTEXT_USER => Self::Context(CpuMode::User),
            PERF_CONTEXT_KERNEL => Self::Context(CpuMode::Kernel),
            _ => Self::rare(word),
        }
    }

    #[cold]
    #[inline(never)]
    fn rare(word: u64) -> Self {
        match word {
            CONTEXT_USER_DEFERRED => Self::Deferred,
            PERF_CONTEXT_HV => Self::Context(CpuMode::Hypervisor),
            PERF_CONTEXT_GUEST | PERF_CONTEXT_GUEST_KERNEL => Self::Context(CpuMode::GuestKernel),
            PERF_CONTEXT_GUEST_USER => Self::Context(CpuMode::GuestUser),
            _ => Self::Context(CpuMode::Unknown),
        }
    }
}

#[derive(Clone, Copy)]
pub struct UserRegisters<'a> {
    pub is_64_bit: bool,
    mask: u64,
    pub(super) values: Words<'a>,
}

impl UserRegisters<'_> {
    /// The register that has `number` in the architecture's `perf_regs.h`.
    pub fn get(&self, number: u32) -> Option<u64> {
        let earlier = (self.mask & ((1 << number) - 1)).count_ones();
        if self.mask >> number & 1 != 0 { self.values.get(earlier as usize) } else { None }
    }
}

/// The running totals that leader sampling (`:S`) reads from each counter of a group.
#[derive(Clone, Copy)]
pub struct Counters<'a> {
    words: Words<'a>,
    /// The number of words per counter. The first is its count.
    stride: usize,
    id_at: usize,
}

impl Counters<'_> {
    /// Each counter's id and total.
    pub fn iter(self) -> impl Iterator<Item = (u64, u64)> {
        let counter = move |at| self.words.get(at + self.id_at).zip(self.words.get(at));
        (0..self.words.len()).step_by(self.stride).filter_map(counter)
    }
}

/// What the raw field of an off-CPU sample describes. Its call chain is in user mode.
struct OffCpuSample<'a> {
    pid: Pid,
    tid: Tid,
    period: u64,
    ip: Address,
    chain: Cursor<'a>,
}

impl<'a> OffCpuSample<'a> {
    #[inline(always)]
    fn parse(mut tail: Cursor<'a>, attr: &Attr) -> Option<Self> {
        if attr.has(Field::CALLCHAIN) {
            let len = tail.u64()?;
            tail.words(len)?;
        }
        let size = tail.u32()?;
        let mut raw = tail.part(size.into())?;
        let pid = Pid(raw.i32()?);
        let tid = Tid(raw.i32()?);
        let period = raw.u64()?;
        let chain = raw;
        let len = raw.u64()?;
        let ip = raw.words(len)?.iter().find(|&word| ChainMarker::is_address(word));
        Some(Self { pid, tid, period, ip: Address(ip.unwrap_or(0)), chain })
    }
}

impl<'a> RawSample<'a> {
    /// `None` if the record ends within the fields of fixed size.
    #[inline(always)]
    pub fn parse(record: &Record<'a>, attr: &'a Attr) -> Option<Self> {
        let mut sample = Self::plain(record, attr)?;
        if attr.is_off_cpu {
            let OffCpuSample { pid, tid, period, ip, chain } =
                OffCpuSample::parse(sample.tail, attr)?;
            sample = Self { mode: CpuMode::User, ip, pid, tid, period, tail: chain, ..sample };
        }
        Some(sample)
    }

    #[inline(always)]
    fn plain(record: &Record<'a>, attr: &'a Attr) -> Option<Self> {
        let mut body = record.body;
        let word_indices = attr.word_indices;
        let words = body.words(word_indices.count.into())?;
        let word = |index: u8| words.get(index.into());
        let ip = Address(word(word_indices.ip).unwrap_or(0));
        let time = Time(word(word_indices.time).unwrap_or(0));
        let [pid, tid] = words.halves(word_indices.thread.into()).unwrap_or([u32::MAX; 2]);
        let pid = Pid(pid.cast_signed());
        let tid = Tid(tid.cast_signed());
        let cpu = words.halves(word_indices.cpu.into()).map(|[cpu, _]| cpu);
        let period = word(word_indices.period).unwrap_or_else(|| {
            if attr.flags.contains(AttrFlags::FREQ) { 1 } else { attr.rate.max(1) }
        });
        let mode = record.mode();
        let is_exact = record.misc & PERF_RECORD_MISC_EXACT_IP != 0;
        Some(Self { mode, ip, is_exact, pid, tid, time, cpu, period, attr, words, tail: body })
    }

    /// What the sample says about the data that its instruction touched.
    pub fn access(&self) -> Access {
        let mut words = self.trace().rest;
        let mut word =
            |fields| self.attr.sample_type.intersects(fields).then(|| words.take_first())?;
        let weight = word(Field::WEIGHT | Field::WEIGHT_STRUCT);
        let source = word(Field::DATA_SRC);
        let (latency, instruction_latency) = match weight.unwrap_or(0) {
            parts if self.attr.has(Field::WEIGHT_STRUCT) => {
                (parts & 0xffff_ffff, parts >> 32 & 0xffff)
            }
            whole => (whole, 0),
        };
        let address = self.words.get(self.attr.word_indices.data_address.into()).unwrap_or(0);
        Access::from_fields([address, latency, source.unwrap_or(0), instruction_latency])
    }

    /// The counters that were read, if the sample says which they are.
    #[inline]
    pub fn counters(&self) -> Option<Counters<'a>> {
        if !self.attr.reads_counters() {
            return None;
        }
        self.take_counters(&mut self.tail.clone())
    }

    #[inline(always)]
    fn take_counters(&self, body: &mut Cursor<'a>) -> Option<Counters<'a>> {
        let count = |fields: u64| (self.attr.read_format & fields).count_ones() as usize;
        let times = count(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
        let stride = 1 + count(PERF_FORMAT_ID | FORMAT_LOST);
        if count(PERF_FORMAT_GROUP) == 0 {
            let stride = stride + times;
            return Some(Counters { words: body.words(stride as u64)?, stride, id_at: 1 + times });
        }
        let members = body.u64()?;
        body.words(times as u64)?;
        Some(Counters { words: body.words(members.checked_mul(stride as u64)?)?, stride, id_at: 1 })
    }

    #[inline(always)]
    pub fn trace(&self) -> Trace<'a> {
        let mut trace = Trace::default();
        self.fill(&mut trace);
        trace
    }

    #[inline(always)]
    fn fill(&self, trace: &mut Trace<'a>) -> Option<()> {
        let attr = self.attr;
        let mut body = self.tail;
        if attr.has(Field::READ) {
            self.take_counters(&mut body)?;
        }
        if attr.has(Field::CALLCHAIN) || attr.is_off_cpu {
            let len = body.u64()?;
            trace.chain = body.words(len)?;
        }
        if attr.is_off_cpu {
            return Some(());
        }
        if attr.has(Field::RAW) {
            let size = body.u32()?;
            trace.raw = body.bytes(size.into())?;
        }
        if attr.has(Field::BRANCH_STACK) {
            let len = body.u64()?;
            body.words(attr.branch_sample_type.contains(BranchSampleFormat::HW_INDEX).into())?;
            trace.branches = body.words(len.checked_mul(3)?)?;
            if attr.branch_sample_type.bits() & BRANCH_COUNTERS != 0 {
                body.words(len)?;
            }
        }
        if attr.has(Field::REGS_USER) {
            let abi = body.u64()?;
            let mask = attr.user_registers;
            if abi != 0 {
                let values = body.words(mask.count_ones().into())?;
                let is_64_bit = abi != PERF_SAMPLE_REGS_ABI_32;
                trace.registers = Some(UserRegisters { is_64_bit, mask, values });
            }
        }
        if attr.has(Field::STACK_USER)
            && let size @ 1.. = body.u64()?
        {
            trace.stack_field = body.bytes(size)?;
            trace.stack = trace.stack_field.get(..usize::try_from(body.u64()?).ok()?)?;
        }
        trace.rest = body.into_words();
        Some(())
    }
}

impl Trace<'_> {
    /// The branch stack, the newest first, without the slots that the hardware left empty.
    #[inline]
    pub fn branches(&self) -> impl Iterator<Item = Branch<Address>> {
        let words = self.branches;
        let branch = move |at: usize| {
            let flag = |shift| words.field(at + 2, shift, 1) == Some(1);
            Some(Branch {
                from: Address(words.get(at)?),
                to: Address(words.get(at + 1)?),
                mispredicted: (flag(0) || flag(1)).then(|| flag(0)),
                cycles: words.field(at + 2, 4, 16)? as u16,
                in_transaction: flag(2),
                aborts: flag(3),
                is_wrong_path: words.field(at + 2, 24, 2) == Some(SPEC_WRONG_PATH),
            })
        };
        (0..words.len()).step_by(3).filter_map(branch).filter(|b| b.from.0 != 0 || b.to.0 != 0)
    }
}

//! `perf_event_attr`: what an event counts, and which fields its records have.

use linux_perf_data::linux_perf_event_reader::{
    AttrFlags, BranchSampleFormat, SampleFormat, constants,
};

use super::cursor::Cursor;
use crate::model::{BranchFilter, CallGraph, EventKind, Fields};

/// The size of the first published attr. Later fields are 0 in an attr that ends before them.
const FIRST_SIZE: usize = 64;

#[derive(Clone, Debug)]
pub struct Attr {
    pub(super) kind: u32,
    pub(super) size: u32,
    pub(super) config: u64,
    /// A period, or a frequency if `flags` says so.
    pub(super) rate: u64,
    pub(super) sample_type: SampleFormat,
    pub(super) read_format: u64,
    /// The bits are in little-endian order, whichever machine wrote them.
    pub(super) flags: AttrFlags,
    pub(super) precise_ip: u8,
    pub(super) breakpoint_type: u32,
    pub(super) config1: u64,
    pub(super) branch_sample_type: BranchSampleFormat,
    pub(super) user_registers: u64,
    pub(super) user_stack_size: u32,
    pub(super) clock: i32,
    pub(super) max_stack: u16,
    /// Whether a sample's thread, period and call chain are in its raw field.
    pub(super) is_off_cpu: bool,
    pub(super) word_indices: WordIndices,
}

/// The index of each fixed-size field among a sample's 64-bit words. An absent field has an index
/// past the end.
#[derive(Clone, Copy, Debug)]
pub(super) struct WordIndices {
    pub ip: u8,
    pub thread: u8,
    pub time: u8,
    pub data_address: u8,
    pub cpu: u8,
    pub period: u8,
    pub count: u8,
}

impl WordIndices {
    fn of(fields: SampleFormat) -> Self {
        use SampleFormat as F;
        let mut count = 0;
        let all = [
            F::IDENTIFIER,
            F::IP,
            F::TID,
            F::TIME,
            F::ADDR,
            F::ID,
            F::STREAM_ID,
            F::CPU,
            F::PERIOD,
        ];
        let [_, ip, thread, time, data_address, _, _, cpu, period] = all.map(|field| {
            count += u8::from(fields.contains(field));
            if fields.contains(field) { count - 1 } else { u8::MAX }
        });
        Self { ip, thread, time, data_address, cpu, period, count }
    }
}

impl Attr {
    /// Reads the attr that fills `bytes`. Fields that are newer than those known here are ignored.
    pub(super) fn parse(bytes: Cursor) -> Option<Self> {
        if bytes.rest().len() < FIRST_SIZE {
            return None;
        }
        let words = bytes.into_words();
        let word = |offset: usize| words.get(offset / 8).unwrap_or(0);
        let half = |offset| bytes.at(offset).and_then(|mut field| field.u32()).unwrap_or(0);
        let flags = (0..64).map(|bit| words.field(5, bit, 1).unwrap_or(0) << bit).sum();
        Some(Self {
            kind: half(0),
            size: half(4),
            config: word(8),
            rate: word(16),
            sample_type: SampleFormat::from_bits_retain(word(24)),
            read_format: word(32),
            flags: AttrFlags::from_bits_retain(flags),
            precise_ip: words.field(5, 15, 2)? as u8,
            breakpoint_type: half(52),
            config1: word(56),
            branch_sample_type: BranchSampleFormat::from_bits_retain(word(72)),
            user_registers: word(80),
            user_stack_size: half(88),
            clock: half(92).cast_signed(),
            max_stack: bytes.at(108).and_then(|mut field| field.u16()).unwrap_or(0),
            is_off_cpu: false,
            word_indices: WordIndices::of(SampleFormat::from_bits_retain(word(24))),
        })
    }

    /// Recognises the event of `perf record --off-cpu`. Only its name tells it from the output of
    /// any other BPF program.
    pub(super) fn note_name(&mut self, name: &str) {
        self.is_off_cpu = name == "offcpu-time"
            && (self.kind, self.config)
                == (constants::PERF_TYPE_SOFTWARE, constants::PERF_COUNT_SW_BPF_OUTPUT)
            && self.has(SampleFormat::RAW);
    }

    #[inline]
    pub(super) fn has(&self, field: SampleFormat) -> bool {
        self.sample_type.contains(field)
    }

    /// How many of `fields` a record has.
    #[inline]
    pub(super) fn count(&self, fields: SampleFormat) -> usize {
        (self.sample_type & fields).bits().count_ones() as usize
    }

    /// Whether records other than samples end in the fields that identify a sample.
    pub(super) fn has_trailers(&self) -> bool {
        self.flags.contains(AttrFlags::SAMPLE_ID_ALL)
    }

    /// The `CLOCK_*` number that `perf record -k` chose, if it was given.
    pub fn clock(&self) -> Option<i32> {
        self.flags.contains(AttrFlags::USE_CLOCKID).then_some(self.clock)
    }

    /// Whether the event exists only to receive mappings and the like.
    pub fn is_dummy(&self) -> bool {
        self.kind == constants::PERF_TYPE_SOFTWARE && self.config == constants::PERF_COUNT_SW_DUMMY
    }

    /// Whether children inherit the event, so that each thread has a count of its own.
    pub fn is_inherited(&self) -> bool {
        self.flags.contains(AttrFlags::INHERIT)
    }

    /// Whether the branch stack holds the open calls (`--call-graph lbr`), and not a history of
    /// branches.
    pub fn has_call_stack_branches(&self) -> bool {
        self.branch_sample_type.contains(BranchSampleFormat::CALL_STACK)
    }

    pub fn fields(&self) -> Fields {
        use SampleFormat as Field;
        Fields {
            tid: self.has(Field::TID),
            time: self.has(Field::TIME),
            cpu: self.has(Field::CPU),
            period: self.has(Field::PERIOD),
            data_address: self.has(Field::ADDR),
            weight: self.has(Field::WEIGHT) || self.has(Field::WEIGHT_STRUCT),
            instruction_latency: self.has(Field::WEIGHT_STRUCT),
            data_source: self.has(Field::DATA_SRC),
            branches: self.has(Field::BRANCH_STACK),
        }
    }

    pub fn event_kind(&self) -> EventKind {
        match self.kind {
            constants::PERF_TYPE_HARDWARE | constants::PERF_TYPE_HW_CACHE => EventKind::Hardware,
            constants::PERF_TYPE_SOFTWARE => EventKind::Software,
            constants::PERF_TYPE_TRACEPOINT => EventKind::Tracepoint,
            constants::PERF_TYPE_RAW => EventKind::Raw,
            _ => EventKind::Other,
        }
    }

    pub fn call_graph(&self) -> CallGraph {
        match (self.has_call_stack_branches(), self.dumps_stack()) {
            (true, _) => CallGraph::OpenCalls,
            (_, true) => CallGraph::Dumped,
            _ => CallGraph::Walked,
        }
    }

    pub fn has_chains(&self) -> bool {
        self.has(SampleFormat::CALLCHAIN)
            || self.dumps_stack()
            || self.has_call_stack_branches()
            || self.is_off_cpu
    }

    /// A filter that names no privilege level has the levels of the event.
    pub fn branch_filter(&self) -> BranchFilter {
        use BranchSampleFormat as Kind;
        const KINDS: [(Kind, &str); 8] = [
            (Kind::ANY_CALL, "any_call"),
            (Kind::ANY_RETURN, "any_ret"),
            (Kind::IND_CALL, "ind_call"),
            (Kind::ABORT_TX, "abort_tx"),
            (Kind::IN_TX, "in_tx"),
            (Kind::COND, "cond"),
            (Kind::IND_JUMP, "ind_jmp"),
            (Kind::CALL, "call"),
        ];
        let wanted = self.branch_sample_type;
        let kinds = KINDS.iter().filter(|kind| wanted.contains(kind.0)).map(|kind| kind.1);
        let kinds = kinds.collect::<Vec<_>>().join(",");
        let has_all =
            kinds.is_empty() || wanted.contains(Kind::ANY) && !wanted.contains(Kind::IN_TX);
        let names_levels = wanted.intersects(Kind::USER | Kind::KERNEL | Kind::HV);
        let skips = |level, excluded| {
            if names_levels {
                !wanted.contains(level)
            } else {
                !wanted.is_empty() && self.flags.contains(excluded)
            }
        };
        BranchFilter {
            kinds: (!has_all).then_some(kinds),
            skips_user: skips(Kind::USER, AttrFlags::EXCLUDE_USER),
            skips_kernel: skips(Kind::KERNEL, AttrFlags::EXCLUDE_KERNEL),
        }
    }

    /// Whether the kernel walked the frame pointers of the user stack.
    pub fn walks_user_stack(&self) -> bool {
        self.has(SampleFormat::CALLCHAIN)
            && !self.flags.contains(AttrFlags::EXCLUDE_CALLCHAIN_USER)
            && !self.has_call_stack_branches()
            && !self.dumps_stack()
    }

    /// Whether samples hold the user register that has `number` in `perf_regs.h`.
    pub fn has_user_register(&self, number: u32) -> bool {
        self.has(SampleFormat::REGS_USER) && self.user_registers >> number & 1 != 0
    }

    /// Whether samples hold registers or branches.
    pub fn has_machine_state(&self) -> bool {
        self.sample_type.intersects(SampleFormat::REGS_USER | SampleFormat::BRANCH_STACK)
    }

    /// Whether samples hold a copy of the user stack (`--call-graph dwarf`).
    pub fn dumps_stack(&self) -> bool {
        self.has(SampleFormat::STACK_USER)
    }

    /// The maximum size of the stack copy in a sample.
    pub fn stack_dump_size(&self) -> usize {
        self.user_stack_size as usize
    }

    /// Whether samples have a data address, a weight or a data source.
    #[inline]
    pub fn has_accesses(&self) -> bool {
        use SampleFormat as Field;
        self.sample_type
            .intersects(Field::ADDR | Field::WEIGHT | Field::WEIGHT_STRUCT | Field::DATA_SRC)
    }

    /// Whether the samples hold the running counts of a group, with their ids (leader sampling).
    #[inline]
    pub fn reads_counters(&self) -> bool {
        self.has(SampleFormat::READ) && self.read_format & constants::PERF_FORMAT_ID != 0
    }

    /// Whether new samples overwrote old ones (`--overwrite`). The newest sample then comes first.
    pub fn is_overwritten(&self) -> bool {
        self.flags.contains(AttrFlags::WRITE_BACKWARD)
    }

    /// The number of frames at which the kernel ends a call chain.
    pub fn max_stack(&self) -> usize {
        const KERNEL_DEFAULT: usize = 127;
        if self.max_stack == 0 { KERNEL_DEFAULT } else { self.max_stack.into() }
    }
}

//! Why stacks end early, how many do, and how the user can avoid it.

use rustc_hash::FxHashMap;

use crate::ingest::lookup::ObjectKey;
use crate::ingest::owners::AddressMap;
use crate::isa::frames::Abi;
use crate::model::{Diagnostic, Topic};

/// Why a stack lacks frames.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cut {
    /// The kernel's chain has reached its limit, which is this number of frames.
    Limit(usize),
    /// The processor's call stack (LBR) is full, with this number of calls.
    OpenCalls(usize),
    /// The kernel deferred the user part of the chain to a later record, which is missing.
    Deferred,
    FramePointers,
    /// The chain goes on, without the caller of a function that keeps no frame pointer.
    Skip,
    /// The unwinder needs more than the sample's stack dump has. [`Self::of_dump`] turns this into
    /// one of the next three causes.
    DumpEnds,
    SmallDump(usize),
    LargestDump,
    UncopiedDump,
    Registers,
    Architecture,
    Unmapped,
    NoFile(ObjectKey),
    NoTables(ObjectKey),
    WrongTables(ObjectKey),
    /// The sample is a precise one of a return instruction.
    Returned,
}

/// The largest dump that `perf record` allows. The sample's other fields count towards it.
const MAX_DUMP_SIZE: usize = 65528;

impl Cut {
    /// Tells the kinds of [`Self::DumpEnds`] apart, by the bytes that were wanted and copied.
    pub fn of_dump(self, wanted: usize, copied: usize) -> Self {
        const OTHER_FIELDS: usize = 2048;
        match self {
            Self::DumpEnds if copied + OTHER_FIELDS > MAX_DUMP_SIZE => Self::LargestDump,
            Self::DumpEnds if copied >= wanted => Self::SmallDump(wanted),
            Self::DumpEnds => Self::UncopiedDump,
            other => other,
        }
    }

    fn explain(self, map: &AddressMap, abi: Option<&Abi>) -> Diagnostic {
        let flag = abi.unwrap_or(&Abi::USUAL).chain_flag;
        let keep = format!("build with {flag} (a JVM needs -XX:+PreserveFramePointer)");
        let path = |home| map.object(home).path;
        let by_pointers = || format!("{keep} and record with `-g`");
        let (cause, remedy) = match self {
            Self::Limit(frames) => (
                format!("at the limit of {frames} frames"),
                Some("raise kernel.perf_event_max_stack, and the event's max-stack if set".into()),
            ),
            Self::OpenCalls(calls) => (
                format!("at the {calls} calls that the processor remembers"),
                Some("record with `--call-graph dwarf`".into()),
            ),
            Self::Deferred => (
                "at the kernel, since the records of their user parts were lost".into(),
                Some("record with a larger buffer, such as `-m 8M`".into()),
            ),
            Self::FramePointers => (
                "in code that keeps no frame pointer".into(),
                Some(format!("{keep}, or record with `--call-graph dwarf`")),
            ),
            Self::Skip => {
                let cause = "call chains skip the caller of code that has set up no frame pointer";
                return Diagnostic::new(cause).with_remedy("record with `--call-graph dwarf`");
            }
            Self::SmallDump(size) => (
                format!("after the {size} bytes of stack that a sample holds"),
                Some(format!(
                    "record with `--call-graph dwarf,{}`",
                    (4 * size).clamp(8192, MAX_DUMP_SIZE)
                )),
            ),
            Self::LargestDump => {
                ("after the most stack that a sample can hold".into(), Some(by_pointers()))
            }
            Self::DumpEnds | Self::UncopiedDump => {
                ("at a page of the stack that the kernel could not copy".into(), None)
            }
            Self::Registers => (
                "for lack of a register".into(),
                Some("record with `--call-graph dwarf` and without `--user-regs`".into()),
            ),
            Self::Architecture => (
                "since the stack dumps of this architecture are not unwound".into(),
                Some(by_pointers()),
            ),
            Self::Unmapped => ("at an address for which the recording has no mapping".into(), None),
            Self::NoFile(home) => (
                format!("in {}, which was not found", path(home)),
                Some("copy it beside the recording, or pass --symfs DIR".into()),
            ),
            Self::NoTables(ObjectKey::Jit) | Self::WrongTables(ObjectKey::Jit) => (
                "in generated code that has no frame pointer and no usable unwind record".into(),
                Some("make the JIT keep frame pointers, as -XX:+PreserveFramePointer does".into()),
            ),
            Self::NoTables(home) => (
                format!("in code of {} that has no unwind tables", path(home)),
                Some(
                    "install its debug file, or build it with -fasynchronous-unwind-tables".into(),
                ),
            ),
            Self::WrongTables(home) => {
                (format!("in {}, whose unwind tables lead to no caller", path(home)), None)
            }
            Self::Returned => (
                "at precise samples of a return, which has popped its caller's address".into(),
                Some("record without the modifiers p and P".into()),
            ),
        };
        let topic = (self == Self::FramePointers).then_some(Topic::FramePointers);
        Diagnostic { remedy, topic, ..Diagnostic::new(format!("call chains end early {cause}")) }
    }
}

/// How many samples each cause affects. The causes are in the order of their first samples.
#[derive(Default)]
pub struct Cuts {
    counts: Vec<(Cut, u64)>,
    positions: FxHashMap<Cut, usize>,
}

impl Cuts {
    pub fn count(&mut self, cut: Cut, samples: u64) {
        let position = *self.positions.entry(cut).or_insert_with(|| {
            self.counts.push((cut, 0));
            self.counts.len() - 1
        });
        self.counts[position].1 += samples;
    }

    pub fn add(&mut self, other: &Self) {
        other.counts.iter().for_each(|&(cut, samples)| self.count(cut, samples));
    }

    pub fn diagnostics(&self, map: &AddressMap, abi: Option<&Abi>) -> Vec<Diagnostic> {
        self.counts.iter().map(|&(cut, samples)| cut.explain(map, abi).affecting(samples)).collect()
    }
}

//! A loaded profile: facts stored once, by id. Percentages, orders and trees are derived in `query`.
//!
//! Every string here is as the files had it. Outputs pass it through [`crate::words::printable`].

use super::{
    Address, Diagnostic, EventId, FunctionId, Machine, ObjectId, Offset, Samples, SiteId, Stacks,
    SymbolId, ThreadId, Time,
};
use crate::store::Table;

#[derive(Debug, Default)]
pub struct Profile {
    pub header: Header,
    /// This is empty for a file of code that was opened on its own.
    pub events: Table<EventId, Event>,
    pub objects: Table<ObjectId, Object>,
    pub symbols: Table<SymbolId, Symbol>,
    /// The functions that have a site, or had one in an earlier snapshot. A file of code that was
    /// opened on its own has all its functions here.
    pub functions: Table<FunctionId, Function>,
    pub sites: Table<SiteId, Site>,
    /// The run-time address of each site, if addresses were asked for. Then equal sites may have
    /// several ids.
    pub addresses: Table<SiteId, Address>,
    pub stacks: Stacks,
    pub threads: Table<ThreadId, Thread>,
    /// Every code load of a JIT, sampled or not, in order of time.
    pub code_loads: Vec<CodeLoad>,
    /// How many samples perf and the kernel have lost.
    pub lost: u64,
    /// Each thread's total count of an event, from `perf record -s`.
    pub thread_counts: Vec<(Pid, Tid, EventId, u64)>,
    /// The number of running threads after each context switch, if those were recorded.
    pub parallelism: Vec<(Time, u32)>,
    /// The warnings, sorted so that those that affect the most samples come first.
    pub diagnostics: Vec<Diagnostic>,
}

/// What the recording says about the machine and the run.
#[derive(Clone, Debug, Default)]
pub struct Header {
    pub machine: Option<Machine>,
    /// perf's string for the processor model, such as `GenuineIntel,6,85,4`.
    pub cpuid: Option<String>,
    /// Labels and values for people, as `perf report --header-only` has them.
    pub fields: Vec<(String, String)>,
}

#[derive(Debug, Default)]
pub struct Event {
    /// The name as perf prints it, with its modifiers: `cpu-clock:u`, `cpu_core/cycles/`.
    pub name: String,
    pub samples: Samples,
    /// Whether it was recorded with call chains of any kind, whether or not they were read.
    pub has_chains: bool,
    pub branch_filter: BranchFilter,
    pub fields: Fields,
    pub kind: EventKind,
    pub call_graph: CallGraph,
}

/// The optional fields that the samples of an event have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    pub tid: bool,
    pub time: bool,
    pub cpu: bool,
    pub period: bool,
    pub data_address: bool,
    pub weight: bool,
    /// Whether the weight comes with the instruction's own latency.
    pub instruction_latency: bool,
    pub data_source: bool,
    pub branches: bool,
}

/// The type in the event's `perf_event_attr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EventKind {
    Hardware,
    Software,
    Tracepoint,
    Raw,
    #[default]
    Other,
}

/// How the callers in user mode were found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallGraph {
    /// The kernel followed the frame pointers, or there are no call chains.
    #[default]
    Walked,
    /// Each sample has a copy of the stack (`--call-graph dwarf`).
    Dumped,
    /// The processor recorded the calls that had not returned (`--call-graph lbr`).
    OpenCalls,
}

/// The taken branches that the branch records of an event leave out. By default they leave out
/// none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BranchFilter {
    /// The only kinds that are kept, as `perf record -j` names them: `any_call,any_ret`. Then other
    /// branches lie between two records, and nothing is known about the code between them.
    pub kinds: Option<String>,
    /// Whether the branches into user code are left out.
    pub skips_user: bool,
    /// Whether the branches into the kernel are left out, so that cycles may include its time.
    pub skips_kernel: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// A file's base name, `[jit]`, `[kernel]` or `[unknown]`.
    pub name: String,
    /// The name that perf recorded: a full path, `[kernel.kallsyms]`, `[vdso]`.
    pub path: String,
    pub kind: ObjectKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    Native,
    Jit,
    Kernel,
    Unknown,
}

/// One function of an object, or all the compilations that a JIT gave one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// The name as perf prints it. Overloads and clones share it.
    pub name: Box<str>,
    /// The longer name that tells overloads and clones apart: `scan(long) [clone .cold]`.
    pub signature: Option<Box<str>>,
    /// The name in the symbol table, if that is different: `_Z4scanl.cold`.
    pub linkage_name: Option<Box<str>>,
    /// Whether `name` alone would mislead, because this is a clone or another symbol of the object
    /// has the same name.
    pub needs_signature: bool,
    pub object: ObjectId,
}

impl Symbol {
    /// The name of the row that holds an object's unresolved samples.
    pub const UNKNOWN: &str = "[unknown]";
    /// The name of the outermost frame of a call chain that was cut short.
    pub const TRUNCATED: &str = "[truncated]";
    /// The name of a frame that a call chain is known to skip.
    pub const MISSING_CALLER: &str = "[missing caller]";

    /// Returns the name to show.
    pub fn label(&self) -> &str {
        match &self.signature {
            Some(signature) if self.needs_signature => signature,
            _ => &self.name,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub symbol: SymbolId,
    /// Where the code started when it was first sampled.
    pub address: Address,
    /// The size in bytes, or 0 unless the function [is resolved](Self::is_resolved).
    pub size: u32,
    /// When a JIT announced it, if it did so on the recording's clock.
    pub loaded: Option<Time>,
}

impl Function {
    /// Returns false for a placeholder such as `[unknown]`, which holds samples but has no code.
    pub fn is_resolved(&self) -> bool {
        self.size > 0
    }
}

/// A sample's site is at its instruction pointer. A caller's site is one byte before the return
/// address, so that it lies in the call instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub function: FunctionId,
    pub offset: Offset,
}

impl Site {
    /// The offset of a caller that is known although its call is not. The chain skipped the caller,
    /// and several of its calls could have led on. This lies in no instruction.
    pub const UNKNOWN_CALL: Offset = Offset(u32::MAX);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pid(pub i32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tid(pub i32);

/// A thread under one name: an exec or a rename starts another entry with the same tid.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub pid: Pid,
    pub tid: Tid,
    pub name: String,
    /// The time at which the thread got this name.
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeLoad {
    pub time: Time,
    pub pid: Pid,
}

impl Event {
    pub fn with_samples(&self, samples: Samples) -> Self {
        Self {
            name: self.name.clone(),
            samples,
            branch_filter: self.branch_filter.clone(),
            ..*self
        }
    }
}

impl Profile {
    /// A copy with other events.
    pub fn with_events(&self, events: Table<EventId, Event>) -> Self {
        Self {
            events,
            header: self.header.clone(),
            objects: self.objects.clone(),
            symbols: self.symbols.clone(),
            functions: self.functions.clone(),
            sites: self.sites.clone(),
            addresses: self.addresses.clone(),
            stacks: self.stacks.clone(),
            threads: self.threads.clone(),
            code_loads: self.code_loads.clone(),
            thread_counts: self.thread_counts.clone(),
            parallelism: self.parallelism.clone(),
            diagnostics: self.diagnostics.clone(),
            lost: self.lost,
        }
    }

    pub fn symbol_of(&self, site: SiteId) -> SymbolId {
        self.functions[self.sites[site].function].symbol
    }

    pub fn object_of(&self, symbol: SymbolId) -> &Object {
        &self.objects[self.symbols[symbol].object]
    }
}

//! The profile and its parts, independent of the file that they came from.

mod access;
mod address;
mod diagnostic;
mod id;
mod machine;
mod own_code;
mod profile;
mod samples;
mod stacks;

pub use access::Access;
pub use address::{Address, FileOffset, LinkAddress, Offset, Time};
pub use diagnostic::{Diagnostic, Topic};
pub use id::{EventId, FunctionId, ObjectId, SiteId, StackId, SymbolId, ThreadId};
pub use machine::{Endian, Machine};
pub use own_code::OwnCode;
pub use profile::{
    BranchFilter, CallGraph, CodeLoad, Event, EventKind, Fields, Function, Header, Object,
    ObjectKind, Pid, Profile, Site, Symbol, Thread, Tid,
};
pub use samples::{Branch, Branches, Sample, Samples};
pub use stacks::Stacks;

//! What a profile is, whatever file it came from.

mod address;
mod diagnostic;
mod id;
mod machine;
mod profile;
mod samples;
mod stacks;

pub use address::{Address, FileOffset, LinkAddress, Offset, Time};
pub use diagnostic::Diagnostic;
pub use id::{EventId, FunctionId, ObjectId, SiteId, StackId, SymbolId, ThreadId};
pub use machine::{Endian, Machine};
pub use profile::{
    BranchFilter, CodeLoad, Event, Function, Header, Object, ObjectKind, Pid, Profile, Site,
    Symbol, Thread, Tid,
};
pub use samples::{Access, Branch, Sample, Samples};
pub use stacks::Stacks;

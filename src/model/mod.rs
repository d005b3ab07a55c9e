//! What a profile is, whatever file it came from.

mod address;
mod diagnostic;
mod id;
mod lists;
mod machine;
mod profile;
mod progress;
mod samples;
mod stacks;
mod text;

pub use address::{Address, FileOffset, LinkAddress, Offset, Time};
pub use diagnostic::Diagnostic;
pub(crate) use id::ids;
pub use id::{EventId, FunctionId, Id, ObjectId, SiteId, StackId, SymbolId, Table, ThreadId};
pub use lists::Lists;
pub use machine::{Endian, Machine};
pub use profile::{
    CodeLoad, Event, Function, Header, Object, ObjectKind, Pid, Profile, Site, Symbol, Thread, Tid,
};
pub use progress::{Cancelled, Progress};
pub use samples::{Branch, Sample, Samples};
pub use stacks::Stacks;
pub use text::{is_unprintable, printable};

//! What a profile is, whatever file it came from.

mod address;
mod column;
mod count;
mod diagnostic;
mod id;
mod lists;
mod machine;
pub mod parallel;
mod prefetch;
mod profile;
mod progress;
mod row_index;
mod samples;
mod stacks;
mod text;
mod trie;

pub use address::{Address, FileOffset, LinkAddress, Offset, Time};
pub use count::{count, plural};
pub use diagnostic::Diagnostic;
pub(crate) use id::ids;
pub use id::{EventId, FunctionId, Id, ObjectId, SiteId, StackId, SymbolId, Table, ThreadId};
pub use lists::Lists;
pub use machine::{Endian, Machine};
pub use profile::{
    CodeLoad, Event, Function, Header, Object, ObjectKind, Pid, Profile, Site, Symbol, Thread, Tid,
};
pub use progress::{Cancelled, Progress};
pub use row_index::{KeyHash, RowIndex};
pub use samples::{Branch, Sample, Samples};
pub use stacks::Stacks;
pub use text::{is_unprintable, printable};
pub use trie::Trie;

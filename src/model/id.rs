//! The ids of the rows of a profile's tables.

use crate::store::ids;

ids! {
    EventId,
    ObjectId,
    /// A name in an object: one row of the symbol list.
    SymbolId,
    /// One body of code. Each compilation of a name has its own id.
    FunctionId,
    /// A byte of a function at which a sample, a call or a branch was seen.
    SiteId,
    /// A chain of callers.
    StackId,
    ThreadId,
}

//! Tables and indexes that stay small and quick at millions of rows.

mod column;
mod lists;
mod prefetch;
mod row_index;
mod table;
mod trie;

pub use column::Column;
pub use lists::Lists;
pub use row_index::{KeyHash, RowIndex};
pub(crate) use table::ids;
pub use table::{Id, Table};
pub use trie::Trie;

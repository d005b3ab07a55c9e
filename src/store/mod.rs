//! Tables and indexes that stay small and quick at millions of rows.

mod column;
mod id_set;
mod interner;
mod lists;
mod prefetch;
mod row_index;
mod rows;
mod shared_sort;
mod table;
mod trie;

use column::Column;
pub use id_set::IdSet;
pub use interner::Interner;
pub use lists::Lists;
use row_index::{KeyHash, RowIndex};
pub use rows::{Block, Row, Rows, Sealed};
pub use shared_sort::SharedSort;
pub(crate) use table::ids;
pub use table::{Id, MaybeId, Table};
pub use trie::Trie;

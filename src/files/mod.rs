//! Finding a file by name or build id: folders, archives and debuginfod.

mod search;

pub use search::Search;

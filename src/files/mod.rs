//! Finding a file by name or build id: folders, archives and debuginfod.

pub mod archive;
mod build_id;
mod bytes;
mod cache;
mod compression;
mod debuginfod;
mod finder;
mod host;
mod hunt;
mod jit;
mod kernel;
mod ledger;
mod search;
mod source;
#[cfg(test)]
pub mod tests;

pub use build_id::BuildId;
pub use bytes::{Bytes, Found, open_regular};
pub use compression::{inflate, is_compressed};
pub use finder::{DebugLink, Finder};
pub use host::{build_id_of_this_boot, mapping_extent};
pub use hunt::Wanted;
pub use kernel::module_name;
pub use search::Search;

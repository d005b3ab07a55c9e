//! Finding a file by name or build id: folders, archives and debuginfod.

pub mod archive;
mod binary;
mod build_id;
mod bytes;
mod cache;
mod compression;
mod debug;
mod debuginfod;
mod finder;
mod host;
mod identity;
mod inode;
mod jit;
mod kept;
mod kernel;
mod ledger;
mod mapping;
mod member;
mod names;
mod origin;
mod output;
pub mod own_folder;
mod search;
mod selection;
mod source;
#[cfg(test)]
pub mod tests;
mod usage;

pub use build_id::BuildId;
pub use bytes::{Bytes, Opened, changed, open_regular};
pub use compression::{inflate, is_compressed};
pub use debug::DebugLink;
pub use finder::Finder;
pub use host::{inner_pid, mapping_extent};
pub use identity::{FileIdentity, MappedAt};
pub use inode::{Inode, RecordedInode};
pub use jit::{ProcessStart, RecordedProcess};
pub use kept::KeptFile;
pub use kernel::module_name;
pub use names::{JitFileName, JitKind, MAP_FOLDER, is_anonymous, is_injected};
pub use output::{Readers, private_folder, write_whole};
pub use search::Search;
pub use selection::{Supplement, Wanted};
pub use source::{Compiled, Source};
pub use usage::{Parts, Usage};

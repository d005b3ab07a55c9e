//! A function's disassembly and its weights, and hot regions, from decoded fields alone.
//!
//! An instruction is named by its index among its function's rows.

mod annotation;
mod branch_counts;
mod disassembly;
mod dispatch;
mod fusion;
mod operands;
mod sources;
mod weights;
mod graph;
mod inputs;
mod loops;
mod regions;
#[cfg(test)]
pub mod sketch;

pub use annotation::{AnalysisOptions, Annotation};
pub use branch_counts::BranchCounts;
pub use disassembly::Disassembly;
pub use fusion::Fusion;
pub use operands::Operand;
pub use sources::{SourcePlace, Sources};
pub use weights::{Weights, sampled_offsets};
pub use graph::{BlockId, Edge, Graph, containing};
pub use inputs::last_writers;
pub use loops::{LoopId, Loops};
pub use regions::{Region, hot_regions};

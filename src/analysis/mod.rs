//! A function's disassembly and its weights, and hot regions, from decoded fields alone.
//!
//! An instruction is named by its index among its function's rows.

mod annotation;
mod body;
mod branch_counts;
mod disassembly;
mod dispatch;
mod exits;
mod fusion;
mod graph;
mod hot_loops;
mod inputs;
mod loops;
mod model;
mod operands;
mod regions;
#[cfg(test)]
pub mod sketch;
mod sources;
mod weights;

pub use annotation::{AnalysisOptions, Annotation};
pub use body::{LoopBody, Trait, Trips};
pub use branch_counts::BranchCounts;
pub use disassembly::Disassembly;
pub use exits::{Ending, Exit};
pub use fusion::Fusion;
pub use graph::{BlockId, Edge, Graph, containing};
pub use hot_loops::{HotLoop, IpcEvents, LOOPS_MODELLED, LoopSearch};
pub use inputs::last_writers;
pub use loops::{LoopId, Loops};
pub use model::{Bound, Doubt, Model, Modelled, Modeller, NoModel, Step};
pub use operands::Operand;
pub use regions::{Region, hot_regions};
pub use sources::{SourcePlace, Sources};
pub use weights::{Weights, beneath, sampled_offsets};

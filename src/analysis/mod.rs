//! Analyses one function: its instructions, blocks, loops and guards, and the weight of each. It
//! reads the decoded fields of instructions, never their text.
//!
//! A `usize` that stands for an instruction is an index into [`Disassembly::instructions`].

mod annotation;
mod body;
mod branch_counts;
mod compilations;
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
mod uncounted;
mod weights;

pub use crate::code::SourceFrame;
pub use annotation::{AnalysisOptions, Annotation};
pub use body::{InstructionClass, LoopBody, Trips};
pub use branch_counts::BranchCounts;
pub use compilations::{Compilation, Compilations, CompiledFunction, Concern, WorkWeights};
pub use disassembly::Disassembly;
pub use exits::{Exit, ExitKind};
pub use fusion::Fusion;
pub use graph::{BlockId, Edge, Graph, containing};
pub use hot_loops::{HotLoop, IpcEvents, LoopSearch};
pub use inputs::last_writers;
pub use loops::{LoopId, Loops};
pub use model::{Bound, Cause, Doubt, LeftOut, Model, ModelResult, Modeller, NoModel, Stall, Step};
pub use operands::Operand;
pub use regions::{Region, hot_regions};
pub use sources::{SourcePosition, Sources};
pub use weights::{Weights, in_callees, sampled_offsets};

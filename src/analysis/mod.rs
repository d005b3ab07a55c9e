//! Blocks, edges, loops and hot regions, from decoded fields alone.
//!
//! An instruction is named by its index among its function's rows.

mod dispatch;
mod graph;
mod inputs;
mod loops;
mod regions;
#[cfg(test)]
pub mod sketch;

pub use graph::{BlockId, Edge, Graph, containing};
pub use inputs::last_writers;
pub use loops::{LoopId, Loops};
pub use regions::{Region, hot_regions};

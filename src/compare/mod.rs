//! What changed between two sets of runs: amounts and verdicts, which function became which, and
//! which instruction. Code is compared by its decoded fields; text tells only whether operands differ.

mod alignment;
mod amounts;
mod comparison;
mod compilations;
mod events;
mod functions;
mod likeness;
mod member;
mod moves;
mod pairing;
mod paths;
mod shape;
mod sides;
mod stem;

pub use amounts::{Change, Compared, Verdict};
pub use comparison::{Comparison, Row};
pub use events::{Runs, caveats, common_events, is_time};
pub use functions::{Edit, FunctionPair, Half, Step, versions};
pub use member::{Member, Sameness};
pub use moves::{Move, MoveKind};
pub use pairing::PairedBy;
pub use paths::Paths;
pub use sides::{Side, Sides};

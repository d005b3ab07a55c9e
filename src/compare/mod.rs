//! What changed between two sets of runs: amounts and verdicts, which function became which, and
//! which instruction. Code is compared by its decoded fields; text tells only whether operands differ.

mod alignment;
mod amounts;
mod change;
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
mod student;

pub use amounts::{Compared, Design, RunTimes};
pub use change::{Change, MAX_MORE_RUNS, MIN_PAIRS_TO_STOP, Verdict};
pub use comparison::{Comparison, Row};
pub use events::{Gap, Runs, caveats, common_events, is_time};
pub use functions::{AlignedRow, Edit, FunctionPair, PairSide, versions};
pub use member::{Member, Sameness};
pub use moves::{Move, MoveKind};
pub use pairing::PairedBy;
pub use paths::Paths;
pub use sides::{Side, Sides};

//! Running perf, and getting code out of JITs that write no jitdump.

//! The perf.data container, as borrowed records. Nothing here knows about symbols.

//! rocprof

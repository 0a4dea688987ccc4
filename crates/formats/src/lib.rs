//! Readers and writers of GPU traces: one module for each format.

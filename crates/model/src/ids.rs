//! Times and identifiers, as types that cannot be confused with one another.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident($repr:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub $repr);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

numbers! {
    /// Nanoseconds of `CLOCK_BOOTTIME` on the process's host, or of the clock that another tool
    /// used. Hosts are not aligned.
    Time(u64);
    /// A position in [`Catalog::processes`](crate::Catalog::processes). Unlike a pid, it is unique.
    ProcessId(u32);
    /// The operating system's id of a thread.
    Tid(u32);
    /// Names one call or marker in its process. GPU work carries that of the call that made it.
    Correlation(u64);
    /// A CPU or GPU of a process. On AMD it is the topology node.
    DeviceId(u32);
    /// A hardware queue (AMD) or channel (NVIDIA) of a process, from 1.
    QueueId(u32);
    /// A stream of a process. 0 is the default stream.
    StreamId(u32);
    /// A kernel symbol of a process, from 1.
    SymbolId(u32);
    /// A code object of a process, from 1.
    CodeObjectId(u32);
    /// A counter of a process.
    CounterId(u64);
    /// A graph of a process, or an executable made from one.
    GraphId(u64);
    /// A node of a graph.
    NodeId(u64);
}

/// An interval of time. An instant has `start == end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: Time,
    pub end: Time,
}

impl Span {
    /// All of time.
    pub const ALL: Span = Span { start: Time(0), end: Time(u64::MAX) };

    pub fn new(start: u64, end: u64) -> Span {
        Span { start: Time(start), end: Time(end) }
    }

    /// The length, or zero if a source's clock ran backwards.
    pub fn nanos(self) -> u64 {
        self.end.0.saturating_sub(self.start.0)
    }

    /// Whether they have a moment in common, if only an end.
    #[inline]
    pub fn touches(self, other: Span) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    #[inline]
    pub fn contains(self, other: Span) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// The part of `other` that is in this span. What has a length, and only touches it, has none.
    #[inline]
    pub fn clip(self, other: Span) -> Option<Span> {
        let part = Span { start: self.start.max(other.start), end: self.end.min(other.end) };
        (part.start < part.end || self.contains(other)).then_some(part)
    }

    /// The least span that holds both.
    pub fn union(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

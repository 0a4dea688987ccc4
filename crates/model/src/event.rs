//! The things that happen in a process and on its GPUs.

use enumset::{EnumSet, EnumSetType};
use serde::{Deserialize, Serialize};

use crate::{
    Allocation, Barrier, Call, Correlation, Graph, GraphLaunch, Kernel, Marker, Paging, Reading,
    Sample, Slice, Span, Transfer,
};

/// One thing that happened.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Marker(Marker),
    Call(Call),
    Kernel(Kernel),
    Transfer(Transfer),
    Allocation(Allocation),
    Graph(Graph),
    GraphLaunch(GraphLaunch),
    Barrier(Barrier),
    Paging(Paging),
    Reading(Reading),
    Sample(Sample),
    Slice(Slice),
}

/// The variants of [`Event`], for choosing and counting, and the parts of events that a source
/// may leave out unless they are asked for.
#[derive(EnumSetType, Debug, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Marker,
    Call,
    Kernel,
    Transfer,
    Allocation,
    Graph,
    GraphLaunch,
    Barrier,
    Paging,
    Reading,
    Sample,
    /// [`Kernel::counters`]. A catalog counts one for each kernel and counter.
    Counter,
    /// [`Call::detail`]. A catalog does not count these.
    Detail,
    Slice,
}

pub type Kinds = EnumSet<Kind>;

impl Kind {
    /// What users call events of this kind.
    pub fn plural(self) -> &'static str {
        match self {
            Kind::Marker => "markers",
            Kind::Call => "calls",
            Kind::Kernel => "kernels",
            Kind::Transfer => "copies",
            Kind::Allocation => "allocations",
            Kind::Graph => "graph_steps",
            Kind::GraphLaunch => "graph_launches",
            Kind::Barrier => "barriers",
            Kind::Paging => "paging_events",
            Kind::Reading => "counter_readings",
            Kind::Sample => "pc_samples",
            Kind::Slice => "slices",
            Kind::Counter => "counter_values",
            Kind::Detail => "call_details",
        }
    }
}

impl Event {
    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Event::Marker(_) => Kind::Marker,
            Event::Call(_) => Kind::Call,
            Event::Kernel(_) => Kind::Kernel,
            Event::Transfer(_) => Kind::Transfer,
            Event::Allocation(_) => Kind::Allocation,
            Event::Graph(_) => Kind::Graph,
            Event::GraphLaunch(_) => Kind::GraphLaunch,
            Event::Barrier(_) => Kind::Barrier,
            Event::Paging(_) => Kind::Paging,
            Event::Reading(_) => Kind::Reading,
            Event::Sample(_) => Kind::Sample,
            Event::Slice(_) => Kind::Slice,
        }
    }

    /// False for a kernel whose source has no times for it.
    #[inline]
    pub fn is_timed(&self) -> bool {
        !matches!(self, Event::Kernel(kernel) if !kernel.timed)
    }

    /// Its own, or that of the call that caused it.
    pub fn correlation(&self) -> Option<Correlation> {
        match self {
            Event::Marker(Marker { correlation, .. }) | Event::Call(Call { correlation, .. }) => {
                Some(*correlation)
            }
            Event::Kernel(Kernel { origin, .. })
            | Event::Transfer(Transfer { origin, .. })
            | Event::Allocation(Allocation { origin, .. })
            | Event::Graph(Graph { origin, .. })
            | Event::GraphLaunch(GraphLaunch { origin, .. })
            | Event::Barrier(Barrier { origin, .. }) => origin.correlation,
            Event::Sample(sample) => sample.correlation,
            Event::Paging(_) | Event::Reading(_) | Event::Slice(_) => None,
        }
    }

    /// Its [correlation](Event::correlation), and then its parent's.
    pub fn correlations_mut(&mut self) -> [Option<&mut Correlation>; 2] {
        match self {
            Event::Marker(Marker { correlation, parent, .. })
            | Event::Call(Call { correlation, parent, .. }) => [Some(correlation), parent.as_mut()],
            Event::Kernel(Kernel { origin, .. })
            | Event::Transfer(Transfer { origin, .. })
            | Event::Allocation(Allocation { origin, .. })
            | Event::Graph(Graph { origin, .. })
            | Event::GraphLaunch(GraphLaunch { origin, .. })
            | Event::Barrier(Barrier { origin, .. }) => [origin.correlation.as_mut(), None],
            Event::Sample(sample) => [sample.correlation.as_mut(), None],
            Event::Paging(_) | Event::Reading(_) | Event::Slice(_) => [None, None],
        }
    }

    /// `None` for what happens at one moment.
    pub fn span_mut(&mut self) -> Option<&mut Span> {
        match self {
            Event::Marker(Marker { span, .. })
            | Event::Call(Call { span, .. })
            | Event::Kernel(Kernel { span, .. })
            | Event::Transfer(Transfer { span, .. })
            | Event::Allocation(Allocation { span, .. })
            | Event::Graph(Graph { span, .. })
            | Event::GraphLaunch(GraphLaunch { span, .. })
            | Event::Barrier(Barrier { span, .. })
            | Event::Paging(Paging { span, .. })
            | Event::Slice(Slice { span, .. }) => Some(span),
            Event::Reading(_) | Event::Sample(_) => None,
        }
    }

    #[inline]
    pub fn span(&self) -> Span {
        match self {
            Event::Marker(Marker { span, .. })
            | Event::Call(Call { span, .. })
            | Event::Kernel(Kernel { span, .. })
            | Event::Transfer(Transfer { span, .. })
            | Event::Allocation(Allocation { span, .. })
            | Event::Graph(Graph { span, .. })
            | Event::GraphLaunch(GraphLaunch { span, .. })
            | Event::Barrier(Barrier { span, .. })
            | Event::Paging(Paging { span, .. })
            | Event::Slice(Slice { span, .. }) => *span,
            Event::Reading(Reading { time, .. }) | Event::Sample(Sample { time, .. }) => {
                Span { start: *time, end: *time }
            }
        }
    }
}

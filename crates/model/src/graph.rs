//! How graphs are made and launched.

use serde::{Deserialize, Serialize};

use crate::{DeviceId, GraphId, NodeId, Origin, QueueId, Span, StreamId};

/// A step in the making of a graph, which leads from launched work back to where it was captured.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    /// An instant.
    pub span: Span,
    pub origin: Origin,
    pub step: GraphStep,
}

/// One step on the way from a stream's capture to a graph that can be launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GraphStep {
    /// The capture of a stream ended with this graph.
    Captured {
        graph: GraphId,
        stream: StreamId,
    },
    Instantiated {
        graph: GraphId,
        executable: GraphId,
    },
    /// A node was added, by hand or by capture.
    NodeAdded {
        node: NodeId,
    },
    /// A node was copied into another graph or an executable.
    NodeCloned {
        node: NodeId,
        original: NodeId,
    },
}

/// One launch of a graph's executable.
#[derive(Clone, Debug, PartialEq)]
pub struct GraphLaunch {
    pub span: Span,
    pub origin: Origin,
    pub executable: GraphId,
    pub device: Option<DeviceId>,
    pub queue: Option<QueueId>,
    /// How many kernels it ran.
    pub kernels: Option<u64>,
}

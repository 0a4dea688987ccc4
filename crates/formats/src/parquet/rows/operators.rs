//! The table of operators, which is worked out from the events and never read back.

use wavetap_model::{Name, Naming, Process, Result, Source};

use crate::parquet::columns::*;
use crate::parquet::packer::Packer;

/// The calls of one operator that have the same shapes, module and phase. Lists are JSON.
pub struct OperatorRow {
    pub name: Name,
    pub shapes: Option<Name>,
    pub types: Option<Name>,
    pub model: Option<Name>,
    pub module: Option<Name>,
    pub phase: Option<Name>,
    pub category: Option<Name>,
    pub count: u64,
    pub gpu_ns: u64,
    pub flops: Option<f64>,
    pub bytes: Option<f64>,
    pub roofline_share: Option<f64>,
}

/// Works out the rows of a process that has operators. That takes an analysis, which is the caller's.
pub type OperatorRows = fn(&dyn Source, &Process, Naming) -> Result<Vec<OperatorRow>>;

/// Leaves the table empty.
pub const NO_OPERATORS: OperatorRows = |_, _, _| Ok(Vec::new());

columns!(OperatorRow {
    name: "name",
    shapes: "shapes",
    types: "types",
    model: "model",
    module: "module",
    phase: "phase",
    category: "category",
    count: "count",
    gpu_ns: "gpu_ns",
    flops: "flops",
    bytes: "bytes",
    roofline_share: "roofline_share",
});

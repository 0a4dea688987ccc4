//! The tables of a data set.

use enumset::{EnumSet, EnumSetType};
use wavetap_model::*;

use super::columns::{Column, Columns, Redundant};
use super::rows::{CountRow, KernelRow, Named, OperatorRow, ProcessRow};

/// Each line has a table's folder, its id, the ids that lead to other rows, and the type of the rest.
macro_rules! tables {
    ($($table:ident $(of $kind:ident)?: $name:literal, $ids:expr, $links:expr, $row:ty;)*) => {
        /// A folder of a data set. `docs/parquet.md` has the columns.
        #[derive(EnumSetType, Debug, Hash, PartialOrd, Ord)]
        pub enum Table {
            $($table),*
        }

        impl Table {
            pub fn name(self) -> &'static str {
                match self {
                    $(Table::$table => $name),*
                }
            }

            /// What it has a row for each of, if that is a kind of event.
            pub(super) fn kind(self) -> Option<Kind> {
                match self {
                    $(Table::$table => None$(.or(Some(Kind::$kind)))?),*
                }
            }

            /// Its columns, and how many of the first are ids.
            pub(super) fn columns(self) -> (Vec<Column>, usize) {
                match self {
                    $(Table::$table => describe::<$row>(&$ids, &$links)),*
                }
            }
        }
    };
}

const LAUNCH: [&str; 2] = ["call_id", "range_id"];
const REPLAY: [&str; 3] = ["call_id", "range_id", "capture_range_id"];

tables! {
    Kernels of Kernel: "kernels", ["kernel_id"], REPLAY, KernelRow;
    Calls of Call: "calls", ["call_id"], ["range_id"], Call;
    Ranges of Marker: "ranges", ["range_id"], ["parent_range_id"], Marker;
    Copies of Transfer: "copies", ["copy_id"], REPLAY, Transfer;
    Counters: "counters", ["kernel_id"], [], CounterValue;
    Allocations of Allocation: "allocations", ["allocation_id"], LAUNCH, Allocation;
    GraphSteps of Graph: "graph_steps", ["graph_step_id"], LAUNCH, Graph;
    GraphLaunches of GraphLaunch: "graph_launches", ["graph_launch_id"], LAUNCH, GraphLaunch;
    Barriers of Barrier: "barriers", ["barrier_id"], LAUNCH, Barrier;
    Paging of Paging: "paging_events", ["paging_id"], [], Paging;
    Readings of Reading: "counter_readings", ["reading_id"], [], Reading;
    Samples of Sample: "pc_samples", ["sample_id"], LAUNCH, Sample;
    Slices of Slice: "slices", ["slice_id"], [], Slice;
    Operators: "operators", [], [], OperatorRow;
    Stacks: "stacks", ["stack_id"], [], Vec<StackFrame>;
    Symbols: "symbols", ["symbol_id"], [], Symbol;
    CounterDefinitions: "counter_definitions", ["counter_id"], [], Counter;
    Devices: "devices", [], [], Device;
    CodeObjects: "code_objects", [], [], CodeObject;
    Threads: "threads", [], [], Named<Tid>;
    Streams: "streams", [], [], Named<StreamId>;
    Counts: "counts", [], [], CountRow;
    Processes: "processes", [], [], ProcessRow;
}

pub type Tables = EnumSet<Table>;

impl Table {
    pub fn named(name: &str) -> Option<Table> {
        Tables::all().iter().find(|table| table.name() == name)
    }
}

fn describe<T: Columns>(ids: &[&str], links: &[&str]) -> (Vec<Column>, usize) {
    let mut all = Vec::new();
    ["process_id"].iter().chain(ids).for_each(|id| i64::describe(id, &mut all));
    links.iter().for_each(|link| Redundant::<Option<i64>>::describe(link, &mut all));
    let keys = all.len();
    T::describe("", &mut all);
    (all, keys)
}

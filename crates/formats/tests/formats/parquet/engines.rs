//! What DuckDB, pyarrow, pandas and Polars find, with no flags.

use std::collections::BTreeMap;

use serde_json::json;
use wavetap_answers::Analysis;

use super::drafts::job;
use super::*;

#[test]
fn all_agree_on_ranks_nulls_and_large_numbers() {
    const SCRIPT: &str = r#"
import pandas, polars, pyarrow.parquet
tables = {}
for table in root.glob("[a-z]*"):
    found = duckdb.sql(f"FROM {table.name}")
    frame = pandas.read_parquet(table).astype(object)
    all = [
        [dict(zip(found.columns, row)) for row in found.fetchall()],
        pyarrow.parquet.read_table(table).to_pylist(),
        polars.read_parquet(table).to_dicts(),
        frame.where(frame.notna(), None).to_dict("records"),
    ]
    all = [sorted(rows, key=lambda row: row["process_id"]) for rows in all]
    assert all[1:] == all[:-1], table
    tables[table.name] = all[0]
give(tables)
"#;
    const OFFSET: i64 = 1_767_189_312_000_000_001;
    let mut trace = sample();
    trace.catalog.processes[1].host.wall_offset = Some(OFFSET);
    let tables = python(&Written::of(&trace).root, SCRIPT);
    let cells = |table: &str, columns: &[&str]| {
        let row = |row: &Value| Value::from_iter(columns.iter().map(|&name| row[name].clone()));
        Value::from_iter(tables[table].as_array().unwrap().iter().map(row))
    };
    assert_eq!(
        cells("processes", &["rank", "pid", "clock_offset_ns", "clock_error_ns", "ending"]),
        json!([
            [3, PID, -5, 250_000, "signalled"],
            [3, PID + 9, OFFSET, null, null],
            [-1, 7, null, null, null]
        ])
    );
    let kernels = cells("kernels", &["name", "start_ns", "end_ns", "duration_ns", "grid_x"]);
    assert_eq!(kernels[0], json!(["void k2<int>(int*)", 100, 200, 100, 1u64 << 33]));
    assert_eq!(kernels[1], json!(["untimed", null, null, null, null]));

    // With no rank at all, and with empty tables.
    let tables = python(&Written::of(&orphans()).root, SCRIPT);
    assert_eq!((&tables["kernels"][0]["rank"], &tables["ranges"]), (&json!(-1), &json!([])));
}

/// Captures a launch in each of two ranges, and replays the graph in a third.
fn replayed() -> Trace {
    let origin = |id| Origin { correlation: Some(Correlation(id)), thread: Some(Tid(PID)) };
    let hip = |name, start| Event::Call(call(Api::HipRuntime, name, start, start + 2));
    let step = |at, step| Event::Graph(Graph { span: Span::new(at, at), origin: origin(at), step });
    let (graph, executable) = (GraphId(1), GraphId(2));
    let run = |node, start, end| {
        let node = Some(GraphNode { executable, node: NodeId(node) });
        Event::Kernel(Kernel { origin: origin(61), node, ..kernel(1, "k", start, end) })
    };
    Trace::of([
        hip("hipStreamBeginCapture", 1),
        range("attention", 10, 20),
        Event::Call(call(Api::Operator, "aten::mm", 10, 15)),
        hip("hipLaunchKernel", 11),
        range("mlp", 20, 30),
        hip("hipLaunchKernel", 20),
        step(40, GraphStep::Captured { graph, stream: StreamId(1) }),
        step(50, GraphStep::Instantiated { graph, executable }),
        range("decode", 60, 70),
        hip("hipGraphLaunch", 61),
        run(0, 100, 200),
        run(1, 200, 210),
    ])
}

/// PyTorch runs a backward pass on a thread of its own, while the caller waits in a range.
fn backward_pass() -> Trace {
    let (worker, mut process) = (Tid(PID + 1), process(PID));
    process.thread_names.insert(worker, "pt_autograd_0".into());
    let launch = |thread, at| {
        let origin = Origin { correlation: Some(Correlation(at)), thread: Some(thread) };
        let call = Call { thread, ..call(Api::CudaRuntime, "cudaLaunchKernel", at, at + 1) };
        [Event::Call(call), Event::Kernel(Kernel { origin, ..kernel(1, "k", 100 * at, 101 * at) })]
    };
    let launches = [launch(Tid(PID), 2), launch(worker, 10), launch(worker, 30)].concat();
    Trace::default().with(process, launches.into_iter().chain([range("backward", 1, 20)]))
}

/// For each data set beside `root`: checks ids, links and order, and gives the kernels' time by the
/// names of their ranges, from the outermost. Analysis puts N for some numbers, so both are left out.
const LINKS: &str = r#"
import pyarrow.parquet, re
def check(root):
    use(root)
    for table in ["kernels", "calls", "ranges", "copies", "allocations"]:
        id = duckdb.sql(f"FROM {table}").columns[1]
        assert sql(f"SELECT count(*) - count(DISTINCT {id}) FROM {table}") == [(0,)]
        for file in root.glob(f"{table}/*/*"):
            starts = pyarrow.parquet.ParquetFile(file).read()["start_ns"].drop_null().to_pylist()
            assert starts == sorted(starts), file
    assert not sql("""FROM kernels k LEFT JOIN calls c USING (call_id)
        WHERE call_id NOT NULL AND (k.process_id, k.correlation, k.range_id)
            IS DISTINCT FROM (c.process_id, c.correlation, c.range_id)""")
    assert not sql("""FROM calls c JOIN ranges r USING (range_id)
        WHERE c.process_id <> r.process_id OR c.start_ns < r.start_ns OR c.start_ns >= r.end_ns""")
    ranges = {id: rest for id, *rest in sql("SELECT range_id, parent_range_id, name FROM ranges")}
    def path(id):
        return [] if id is None else path(ranges[id][0]) + [re.sub("[0-9N]", "", ranges[id][1])]
    times = {}
    for launch, capture, nanos in sql("SELECT range_id, capture_range_id, duration_ns FROM kernels"):
        key = "/".join(path(launch) + path(capture))
        times[key] = times.get(key, 0) + nanos
    return times
give([check(each) for each in sorted(root.parent.iterdir())])
"#;

fn by_analysis(trace: &dyn Source) -> BTreeMap<String, u64> {
    let analysis = Analysis::of(trace, Naming::default()).unwrap();
    let mut times = BTreeMap::from([(String::new(), analysis.unattributed_ns.unwrap())]);
    for range in analysis.ranges {
        let path = range.path.join("/").replace(|c: char| c.is_ascii_digit() || c == 'N', "");
        *times.entry(path).or_default() += range.exclusive_ns;
    }
    times.retain(|_, nanos| *nanos > 0);
    times
}

#[test]
fn joins_by_id_give_the_ranges_that_analyze_does() {
    let mut traces: Vec<Box<dyn Source>> =
        vec![Box::new(replayed()), Box::new(job(3)), Box::new(backward_pass())];
    for trace in ["rocprofv3-reference/two-ranks", "pytorch/b200-eager", "rpd/pytorch-autograd"] {
        traces.extend(corpus().map(|corpus| Box::new(open(&[corpus.join(trace)]).unwrap()) as _));
    }
    let folder = TempDir::new().unwrap();
    for (number, trace) in traces.iter().enumerate() {
        let root = folder.path().join(number.to_string());
        parquet::write(&**trace, &root, Tables::all(), Naming::default()).unwrap();
    }
    let found = python(&folder.path().join("0"), LINKS);
    assert_eq!(found[0], json!({ "decode/attention": 100, "decode/mlp": 10 }));
    assert_eq!(found[1], json!({ "step/epoch": 300 }));
    assert_eq!(found[2], json!({ "backward": 12, "": 30 }));
    assert_eq!(found, json!(Vec::from_iter(traces.iter().map(|trace| by_analysis(&**trace)))));
}

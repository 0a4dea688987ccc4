//! Reads rocprofv3's own CSV files into events, writes them again, and compares.

use std::fs;
use std::path::{Path, PathBuf};

use wavetap_analysis::{Domains, Statistics};
use wavetap_formats::summary::{Medium, Scope, Summary};
use wavetap_harness::corpus;
use wavetap_model::*;

use crate::trace::*;
use wavetap_harness::readers::{Record, csv};

const TOUR: &str = "rocprofv3-reference/system-trace/tour";

/// The files of one run, by their common prefix.
pub struct Run(PathBuf);

struct Row(Record);

impl Run {
    pub fn tour(corpus: &Path) -> Run {
        Run(corpus.join(TOUR))
    }

    pub fn file(&self, suffix: &str) -> PathBuf {
        format!("{}_{suffix}", self.0.display()).into()
    }

    fn text(&self, suffix: &str) -> String {
        fs::read_to_string(self.file(suffix)).unwrap()
    }

    fn rows(&self, suffix: &str) -> impl Iterator<Item = Row> + use<> {
        let path = self.file(suffix);
        (if path.exists() { csv(&path) } else { Vec::new() }).into_iter().map(Row)
    }

    pub fn trace(&self) -> Trace {
        let pid = self.rows("hip_api_trace.csv").next().map_or(1, |row| row.small("Process_Id"));
        let mut devices: Vec<_> = self.rows("agent_info.csv").map(|row| row.device()).collect();
        let gpus = devices.iter_mut().filter(|device| device.kind == DeviceKind::Gpu);
        gpus.zip(0..).for_each(|(gpu, index)| gpu.kind_index = index);
        let events = self
            .rows("kernel_trace.csv")
            .map(|row| row.kernel())
            .chain(self.rows("hip_api_trace.csv").map(|row| row.call(Api::HipRuntime)))
            .chain(self.rows("hsa_api_trace.csv").map(|row| row.call(Api::CudaDriver)))
            .chain(self.rows("marker_api_trace.csv").map(|row| row.marker()))
            .chain(self.rows("memory_copy_trace.csv").map(|row| row.transfer()))
            .chain(self.rows("memory_allocation_trace.csv").map(|row| row.allocation()));
        Trace::default().with(Process { devices, ..process(pid) }, events)
    }
}

impl Row {
    fn text(&self, column: &str) -> &str {
        self.0[column].as_str().unwrap()
    }

    fn number(&self, column: &str) -> u64 {
        self.text(column).parse().unwrap()
    }

    fn small(&self, column: &str) -> u32 {
        self.text(column).parse().unwrap()
    }

    fn agent(&self, column: &str) -> Option<DeviceId> {
        self.text(column).strip_prefix("Agent ").map(|index| DeviceId(index.parse().unwrap()))
    }

    fn times(&self) -> (u64, u64) {
        (self.number("Start_Timestamp"), self.number("End_Timestamp"))
    }

    fn correlation(&self) -> Correlation {
        Correlation(self.number("Correlation_Id"))
    }

    fn origin(&self) -> Origin {
        let thread = self.0.contains_key("Thread_Id").then(|| Tid(self.small("Thread_Id")));
        Origin { correlation: Some(self.correlation()), thread }
    }

    fn device(&self) -> Device {
        let kind = if self.text("Agent_Type") == "GPU" { DeviceKind::Gpu } else { DeviceKind::Cpu };
        let property = |key: &String| Some((key.to_lowercase(), self.text(key).parse().ok()?));
        Device {
            name: self.text("Name").into(),
            vendor: self.text("Vendor_Name").into(),
            product: self.text("Product_Name").into(),
            model: self.text("Model_Name").into(),
            properties: self.0.keys().skip(2).filter_map(property).collect(),
            ..device(DeviceId(self.small("Node_Id")), kind, self.small("Logical_Node_Id"))
        }
    }

    fn kernel(&self) -> Event {
        let code = KernelCode {
            vector_registers: Some(self.small("VGPR_Count")),
            accumulator_registers: Some(self.small("Accum_VGPR_Count")),
            scalar_registers: Some(self.small("SGPR_Count")),
            ..KernelCode::default()
        };
        let ((start, end), axes) = (self.times(), ["X", "Y", "Z"]);
        Event::Kernel(Kernel {
            span: Span::new(start, end),
            origin: self.origin(),
            symbol: symbol(self.small("Kernel_Id"), self.text("Kernel_Name"), code),
            dispatch: self.number("Dispatch_Id"),
            device: self.agent("Agent_Id").unwrap(),
            queue: Some(QueueId(self.small("Queue_Id"))),
            stream: Some(StreamId(self.small("Stream_Id"))),
            timed: true,
            range: None,
            counters: Vec::new(),
            grid: Some(axes.map(|axis| self.number(&format!("Grid_Size_{axis}")))),
            workgroup: Some(axes.map(|axis| self.small(&format!("Workgroup_Size_{axis}")))),
            lds: Some(self.small("LDS_Block_Size")),
            scratch: Some(self.small("Scratch_Size")),
            node: None,
        })
    }

    fn call(&self, api: Api) -> Event {
        let ((start, end), thread) = (self.times(), Tid(self.small("Thread_Id")));
        let plain = call(api, self.text("Function"), start, end);
        Event::Call(Call { thread, correlation: self.correlation(), ..plain })
    }

    fn marker(&self) -> Event {
        let ((start, end), thread) = (self.times(), Tid(self.small("Thread_Id")));
        let shape = if start == end { MarkerShape::Mark } else { MarkerShape::ThreadRange };
        let plain = marker(self.text("Function"), shape, start, end);
        Event::Marker(Marker { thread, correlation: self.correlation(), ..plain })
    }

    fn transfer(&self) -> Event {
        let direction = match self.text("Direction") {
            "MEMORY_COPY_HOST_TO_DEVICE" => Direction::HostToDevice,
            _ => Direction::DeviceToHost,
        };
        let ends = ["Source_Agent_Id", "Destination_Agent_Id"].map(|end| self.agent(end).unwrap());
        let (start, end) = self.times();
        Event::Transfer(Transfer { origin: self.origin(), ..transfer(direction, ends, start, end) })
    }

    fn allocation(&self) -> Event {
        let (device, (start, end)) = (self.agent("Agent_Id"), self.times());
        let action = if device.is_some() { MemoryAction::Allocate } else { MemoryAction::Free };
        Event::Allocation(Allocation {
            origin: self.origin(),
            device,
            address: u64::from_str_radix(&self.text("Address")[2..], 16).ok(),
            bytes: Some(self.number("Allocation_Size")),
            ..allocation(action, start, end)
        })
    }
}

/// Lines may differ in order only where totals tie, which rocprofv3 leaves unspecified.
fn assert_same_table(ours: &str, theirs: &str, total: impl Fn(&str) -> Option<&str>) {
    let totals = |text| Vec::from_iter(str::lines(text).map(&total));
    assert_eq!(totals(ours), totals(theirs));
    let [mut ours, mut theirs] = [ours, theirs].map(|text| Vec::from_iter(text.split('\n')));
    ours.sort();
    theirs.sort();
    assert_eq!(ours.len(), theirs.len());
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
}

fn assert_rewritten(run: &Run, stems: &[&str]) {
    let output = run.trace().write(csv_with_stats());
    assert_eq!(output.text("agent_info.csv"), run.text("agent_info.csv"));
    for stem in stems {
        let suffix = format!("{stem}_trace.csv");
        // The model has one layer below the runtime, where HSA has a core and extensions.
        let theirs = run.text(&suffix).replace("HSA_AMD_EXT_API", "HSA_CORE_API");
        assert!(output.text(&suffix) == theirs, "{suffix} differs");
    }
    for stem in stems.iter().chain(&["domain"]) {
        let suffix = format!("{stem}_stats.csv");
        assert_same_table(&output.text(&suffix), &run.text(&suffix), |line| {
            line.rsplit(',').nth(5)
        });
    }
}

#[test]
fn every_file_of_a_system_trace_is_reproduced() {
    let Some(corpus) = corpus() else { return };
    let stems = ["kernel", "hip_api", "hsa_api", "marker_api", "memory_copy", "memory_allocation"];
    assert_rewritten(&Run::tour(&corpus), &stems);
}

#[test]
fn kernel_files_from_real_gpus_are_reproduced() {
    let Some(corpus) = corpus() else { return };
    for set in ["gfx950-flash-attn", "gfx950-mqa-logits"] {
        assert_rewritten(
            &Run(corpus.join("rocprofv3-csv").join(set).join("discover")),
            &["kernel"],
        );
    }
}

#[test]
fn the_summary_text_is_reproduced() {
    let Some(corpus) = corpus() else { return };
    let run = Run::tour(&corpus);
    let statistics = &Statistics::of_trace(&run.trace(), Naming::default()).unwrap();
    let scopes = Domains::all().iter().map(|domain| Scope::Only(domain.into()));
    let table = |scope| Summary { statistics, scope, medium: Medium::File }.to_string();
    let ours: String = scopes.chain([Scope::Overall]).map(table).collect();
    assert_same_table(&ours, &run.text("summary.txt"), |line| {
        line.rsplit('|').nth(6).or(Some(line))
    });
}

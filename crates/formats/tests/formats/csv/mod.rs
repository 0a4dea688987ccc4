use std::path::{Path, PathBuf};

use proptest::collection::vec;
use proptest::prelude::*;
use wavetap_formats::{Format, Layout, Options, convert, open};
use wavetap_model::{Count, DiagnosticCode, Event, Kind, Kinds, Source, Time};

mod converted;
mod corpus;
pub mod domains;
mod reading;
pub mod reference;
mod resaved;

use crate::trace::*;
use wavetap_harness::readers::{csv, listing};

fn column(output: &Output, suffix: &str, title: &str) -> Vec<String> {
    csv(&output.file(suffix)).iter().map(|row| row[title].as_str().unwrap().into()).collect()
}

fn body(output: &Output, suffix: &str) -> Vec<String> {
    output.text(suffix).lines().skip(1).map(String::from).collect()
}

fn converted_csv() -> Options {
    Options { formats: Format::Csv.into(), layout: Layout::Rocpd, ..Options::default() }
}

/// Reads files into memory, and checks that the catalog's counts are those of the events.
fn load(paths: &[impl AsRef<Path>]) -> Trace {
    let source = open(paths).unwrap();
    let mut trace = Trace { catalog: source.catalog().clone(), ..Trace::default() };
    for process in &source.catalog().processes {
        let mut all = Vec::new();
        let mut keep = |events: &[Event]| {
            all.extend_from_slice(events);
            Ok(())
        };
        source.read(process.id, Kinds::all(), &mut keep).unwrap();
        for kind in Kinds::all() {
            let count = |event: &Event| match (kind, event) {
                (Kind::Counter, Event::Kernel(kernel)) => kernel.counter_totals().count() as u64,
                _ => u64::from(event.kind() == kind),
            };
            assert_eq!(process.kept(kind), all.iter().map(count).sum::<u64>(), "{kind:?}");
        }
        trace.events.push(all);
    }
    trace
}

/// Writes files into a folder, and returns their paths.
fn save(folder: &Path, files: &[(&str, impl AsRef<[u8]>)]) -> Vec<PathBuf> {
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes).unwrap());
    files.iter().map(|(name, _)| folder.join(name)).collect()
}

fn load_files(files: &[(&str, impl AsRef<[u8]>)]) -> Trace {
    load(&save(tempfile::tempdir().unwrap().path(), files))
}

/// The rule that the manual gives to readers.
fn unguard(cell: &str) -> &str {
    let formula =
        cell.trim_start_matches(['\'', ' ']).starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    cell.strip_prefix('\'').filter(|_| formula).unwrap_or(cell)
}

#[test]
fn a_cuda_trace_fills_the_same_files() {
    let output = tour().write(csv_with_stats());
    assert_eq!(
        body(&output, "kernel_trace.csv"),
        [
            r#""KERNEL_DISPATCH","Agent 1",9,3,401,1,2,"add(int*)",20,100,200,1024,8,32,0,0,128,4,1,8589934592,2,3"#
        ]
    );
    assert_eq!(
        body(&output, "hip_api_trace.csv"),
        [
            r#""HIP_RUNTIME_API_EXT","cudaLaunchKernel",400,400,20,20,30"#,
            r#""HIP_RUNTIME_API_EXT","cudaFree",400,400,700,700,900"#,
        ]
    );
    assert_eq!(
        body(&output, "hsa_api_trace.csv"),
        [r#""HSA_CORE_API","cuLaunchKernel",400,400,20,22,28"#]
    );
    assert_eq!(
        body(&output, "marker_api_trace.csv")[2..],
        [
            r#""MARKER_CORE_RANGE_API","tick",400,400,12,12,12"#,
            r#""MARKER_CONTROL_API","roctxProfilerResume",400,400,13,13,13"#,
        ]
    );
    assert_eq!(
        body(&output, "memory_copy_trace.csv"),
        [
            r#""MEMORY_COPY","MEMORY_COPY_HOST_TO_DEVICE",3,"Agent 0","Agent 1",40,150,250"#,
            r#""MEMORY_COPY","MEMORY_SET",0,"Agent 1","Agent 1",0,400,500"#,
        ]
    );
    assert_eq!(
        body(&output, "memory_allocation_trace.csv"),
        [
            r#""MEMORY_ALLOCATION","MEMORY_ALLOCATION_VMEM_ALLOCATE","Agent 1",4096,"0x000000000000ab00",50,50,60"#,
            r#""MEMORY_ALLOCATION","MEMORY_ALLOCATION_FREE","",0,"0x000000000000ab00",0,70,75"#,
        ]
    );
    assert_eq!(column(&output, "agent_info.csv", "Node_Id"), ["0", "4"]);
    assert_eq!(column(&output, "agent_info.csv", "Simd_Count"), ["0", "0"]);
}

#[test]
fn only_domains_with_events_have_files() {
    let trace = Trace::of([Event::Kernel(kernel(1, "k", 0, 5))]);
    let plain = trace.write(Options { stats: false, ..csv_with_stats() });
    assert_eq!(listing(plain.0.path()), ["out_agent_info.csv", "out_kernel_trace.csv"]);
    assert_eq!(
        listing(trace.write(csv_with_stats()).0.path()),
        [
            "out_agent_info.csv",
            "out_domain_stats.csv",
            "out_kernel_stats.csv",
            "out_kernel_trace.csv"
        ]
    );
}

#[test]
fn kernels_are_named_as_asked() {
    for (naming, name) in [
        (wavetap_model::Spelling::Mangled.into(), "_Z2.kd"),
        (wavetap_model::Spelling::Truncated.into(), "k2"),
    ] {
        let output = tour().write(Options { naming, ..csv_with_stats() });
        assert_eq!(column(&output, "kernel_trace.csv", "Kernel_Name"), [name]);
        assert_eq!(column(&output, "kernel_stats.csv", "Name"), [name]);
    }
}

#[test]
fn a_domain_that_took_no_time_has_no_nan() {
    let output = Trace::of([range("instant", 5, 5)]).write(csv_with_stats());
    let expected = r#""instant",1,0,0.00000000e+00,0.000e+00,0,0,0.00000000e+00"#;
    assert_eq!(body(&output, "marker_api_stats.csv"), [expected]);
}

#[test]
fn awkward_names_come_back_unchanged() {
    let names = awkward_names();
    let events = (1..).zip(&names).flat_map(|(id, name)| {
        [range(name, u64::from(id), 100), Event::Kernel(kernel(id, name, u64::from(id), 100))]
    });
    let output = Trace::of(events).write(csv_with_stats());
    assert_eq!(column(&output, "marker_api_trace.csv", "Function"), names);
    assert_eq!(column(&output, "kernel_trace.csv", "Kernel_Name"), names);
    assert_eq!(column(&output, "kernel_stats.csv", "Name"), names);
}

#[test]
fn formulas_are_guarded_unless_that_is_turned_off() {
    let names = ["=1+1", "+x", "-x", "@x", "\tx", " =x", "'=x", "'x", "x="];
    let trace = Trace::of(names.map(|name| range(name, 0, 1)));
    assert_eq!(
        column(&trace.write(csv_with_stats()), "marker_api_trace.csv", "Function"),
        ["'=1+1", "'+x", "'-x", "'@x", "'\tx", "' =x", "''=x", "'x", "x="]
    );
    let unguarded = trace.write(Options { spreadsheet_guard: false, ..csv_with_stats() });
    assert_eq!(column(&unguarded, "marker_api_trace.csv", "Function"), names);
}

#[test]
fn what_is_missing_is_noted_until_a_whole_trace_replaces_it() {
    let mut trace = tour();
    trace.catalog.warn(DiagnosticCode::FileDamaged, "A chunk was damaged.");
    trace.catalog.processes[0].counts.insert(Kind::Kernel, Count { kept: 1, lost: 2 });
    trace.catalog.processes[0].watermark = Some(Time(77));
    let output = trace.write(csv_with_stats());
    assert_eq!(
        output.text("missing.txt"),
        "Process 400 lost 2 of 3 kernels.\n\
         Process 400 may lack GPU records from its last 1 ms, after 77 ns.\n\
         A chunk was damaged.\n"
    );
    convert(&tour(), &output.aim(Options { formats: Format::Csv.into(), ..Options::default() }))
        .unwrap();
    assert!(!output.file("missing.txt").exists());
}

proptest! {
    #![proptest_config(crate::seeded(6))]

    #[test]
    fn any_text_survives_the_guard(
        names in vec(prop_oneof!["[-='\" ,@+\t\r\n\0a]{0,6}", "(?s).{0,200}"], 1..3000),
    ) {
        let output = Trace::of(names.iter().map(|name| range(name, 0, 1))).write(csv_with_stats());
        let cells = column(&output, "marker_api_trace.csv", "Function");
        prop_assert!(!cells.iter().any(|cell| cell.starts_with(['=', '+', '-', '@', '\t', '\r'])));
        prop_assert_eq!(Vec::from_iter(cells.iter().map(|cell| unguard(cell))), names);
    }
}

//! Sets of files in older layouts, and with the faults of the tools that wrote them.

use wavetap_formats::open;
use wavetap_model::*;

use super::{load_files, save};
use crate::gzip;

const CALLS: &str = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp""#;

fn calls(pid: u32) -> String {
    format!("{CALLS}\n\"HIP_RUNTIME_API\",\"hipInit\",{pid},{pid},1,10,20\n")
}

fn kernels(events: &[Event]) -> Vec<&Kernel> {
    events.iter().filter_map(|e| if let Event::Kernel(k) = e { Some(k) } else { None }).collect()
}

fn values(kernel: &Kernel) -> Vec<f64> {
    kernel.counter_totals().map(|(_, total)| total.unwrap()).collect()
}

#[test]
fn a_prefix_makes_a_set_and_a_header_tells_what_a_file_holds() {
    let kernels = "end_timestamp,KERNEL NAME,agent_id,Start_Timestamp,Dispatch_Id\n9,k,2,5,1\n";
    let trace = load_files(&[
        ("4711_kernel_trace.csv", b"Node_Id,Agent_Type,Name\n2,GPU,gfx942\n".to_vec()),
        ("4711_agent_info.csv.gz", gzip(kernels)),
        ("job_rank3_hip_api_trace.csv", calls(8).into()),
        ("notes.csv", kernels.replace("9,k", "8,k").into()),
    ]);
    let [set, rank, alone] = &trace.catalog.processes[..] else { panic!() };
    assert_eq!([set.pid, rank.pid, alone.pid], [4711, 8, 0]);
    assert!(set.file.ends_with("4711_kernel_trace.csv"));
    assert_eq!((set.span, &*set.devices[0].name), (Span::new(5, 9), "gfx942"));
    assert_eq!(rank.rank.unwrap().index, 3);
    assert_eq!(
        alone.devices,
        [Device { kind_index: 0, ..Device::unknown(DeviceId(2), DeviceKind::Gpu) }]
    );
}

#[test]
fn counters_of_rocm_6_2_join_their_kernels_by_correlation() {
    let traced = "Agent_Id,Kernel_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp
        1,4,c,9,50,60\n1,2,a,7,10,20\n1,3,b,7,30,40\n";
    let counted =
        "Correlation_Id,Dispatch_Id,Agent_Id,Kernel_Name,VGPR_Count,Counter_Name,Counter_Value
        7,2,1,b,8,X,3\n7,1,1,a,8,X,1\n7,2,1,b,8,Y,4\n7,1,1,a,8,Y,2\n";
    let trace =
        load_files(&[("r_kernel_trace.csv", traced), ("r_counter_collection.csv", counted)]);
    let facts =
        |k: &Kernel| (k.dispatch, k.symbol.demangled.to_string(), k.span.start.0, values(k));
    assert_eq!(
        Vec::from_iter(kernels(&trace.events[0]).into_iter().map(facts)),
        [
            (1, "a".into(), 10, vec![1., 2.]),
            (2, "b".into(), 30, vec![3., 4.]),
            (3, "c".into(), 50, vec![])
        ]
    );
    assert_eq!(trace.catalog.texts(Severity::Warning), [""; 0]);
}

#[test]
fn the_first_converted_files_find_their_processes_without_a_guid() {
    let traced = "Guid,Agent_Id,Thread_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp
        a,1,11,1,k,1,2\nb,1,21,1,k,3,4\na,1,11,2,k,5,6";
    let counted = "Pid,Dispatch_Id,Agent_Id,Thread_Id,Kernel_Name,Counter_Name,Counter_Value
        20,1,1,21,k,X,7\n10,1,1,11,k,X,8\n";
    let scratch = "Operation,Agent_Id,Thread_Id,Alloc_Flags,Start_Timestamp,End_Timestamp
        SCRATCH_MEMORY_ALLOC,1,21,0,1,2\n";
    let freed = r#"Guid,Operation,Agent_Id,Allocation_Size,Start_Timestamp,End_Timestamp
        a,MEMORY_ALLOCATION_FREE,"""",0,7,8"#;
    let trace = load_files(&[
        ("r_kernel_trace.csv", traced),
        ("r_counter_collection.csv", counted),
        ("r_scratch_memory_trace.csv", scratch),
        ("r_memory_allocation_trace.csv", freed),
    ]);
    let facts = |p: &Process| (p.pid, p.kept(Kind::Kernel), p.kept(Kind::Allocation));
    assert_eq!(Vec::from_iter(trace.catalog.processes.iter().map(facts)), [(10, 2, 1), (20, 1, 1)]);
    assert_eq!([0, 1].map(|at| values(kernels(&trace.events[at])[0])), [[8.0], [7.0]]);
}

#[test]
fn rocprofv2_has_a_row_for_each_xcc() {
    let text =
        "Dispatch_ID,GPU_ID,PID,Grid_Size,Kernel_Name,Start_Timestamp,End_Timestamp,XCC_Index,X

        1,2,7,64,k,1,2,0,1.500000\n1,2,7,64,k,1,2,1,2.000000\n1,2,8,64,k,1,2,0,9.000000\n";
    let trace = load_files(&[("results.csv", text)]);
    let totals = trace.events.iter().flat_map(|events| kernels(events)).map(values);
    assert_eq!(Vec::from_iter(totals), [[3.5], [9.0]]);
}

#[test]
fn a_column_of_remarks_is_no_counter() {
    let text = "Index,KernelName,gpu-id,queue-id,grd,X,Notes,Y\n0,k,2,0,64,1.5,slow,None\n";
    let trace = load_files(&[("results.csv", text)]);
    let kernel = kernels(&trace.events[0])[0];
    let totals = kernel.counter_totals().map(|(counter, total)| (counter.name.as_str(), total));
    assert_eq!(Vec::from_iter(totals), [("X", Some(1.5)), ("Y", None)]);
    assert_eq!((kernel.dispatch, kernel.queue), (1, Some(QueueId(1))));
}

#[test]
fn renamed_kernels_do_not_share_a_symbol_id() {
    let text = "Agent_Id,Dispatch_Id,Kernel_Id,Kernel_Name\n1,1,5,forward\n1,2,5,backward\n";
    let trace = load_files(&[("k.csv", text)]);
    let [first, second] = kernels(&trace.events[0])[..] else { panic!() };
    assert!(first.symbol.id == SymbolId(5) && second.symbol.id != first.symbol.id);
}

#[test]
fn quotes_that_rocprofv3_did_not_escape_are_kept() {
    let names = [r#"say "hi" now"#, r#"5""#, "plain", r#"{"a":1,"b":"c"}"#, r#"""#, "x", r#"6""#];
    let rows = names.map(|name| format!("\"MARKER_CORE_API\",\"{name}\",1,1,1,10,20\n"));
    let trace = load_files(&[("m.csv", format!("{CALLS}\n{}", rows.concat()))]);
    let name = |e: &Event| if let Event::Marker(m) = e { m.name.to_string() } else { panic!() };
    assert_eq!(Vec::from_iter(trace.events[0].iter().map(name)), names);
}

#[test]
fn files_that_repeat_each_other_are_refused() {
    let regions = calls(1).replace("\"Domain", "Guid,\"Domain").replace("\"HIP", "a,\"HIP");
    for twin in
        [("r_hip_api_trace.csv.gz", gzip(&calls(1))), ("r_regions_trace.csv", regions.into())]
    {
        let folder = tempfile::tempdir().unwrap();
        let paths = save(folder.path(), &[("r_hip_api_trace.csv", calls(1).into()), twin]);
        let error = open(&paths).err().unwrap().to_string();
        assert!(error.ends_with("r_hip_api_trace.csv. Leave one of them out"), "{error}");
    }
}

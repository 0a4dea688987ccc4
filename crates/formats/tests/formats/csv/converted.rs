//! The layout of `rocpd convert`.

use wavetap_formats::rocpd::guid;
use wavetap_harness::readers::{csv, listing};
use wavetap_model::*;

use super::domains::everything;
use super::{body, column, converted_csv, load};
use crate::trace::*;

#[test]
fn headers_are_those_of_the_late_files() {
    let output = Trace::of(everything()).write(converted_csv());
    let counters = "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Grid_Size,\
        Kernel_Id,Kernel_Name,Workgroup_Size,Lds_Block_Size,Scratch_Size,Vgpr_Count,\
        Accum_Vgpr_Count,Sgpr_Count,Counter_Name,Counter_Value";
    for (stem, header) in [
        (
            "kernel",
            "Kind,Agent_Id,Queue_Id,Stream_Id,Graph_Exec_Id,Graph_Node_Id,Thread_Id,Dispatch_Id,\
            Kernel_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,Duration,\
            Lds_Block_Size,Scratch_Size,Vgpr_Count,Accum_Vgpr_Count,Sgpr_Count,Workgroup_Size_X,\
            Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z",
        ),
        (
            "regions",
            "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp",
        ),
        (
            "memory_copy",
            "Kind,Direction,Stream_Id,Graph_Exec_Id,Graph_Node_Id,Source_Agent_Id,\
            Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp",
        ),
        (
            "memory_allocation",
            "Kind,Operation,Agent_Id,Allocation_Size,Address,Correlation_Id,Start_Timestamp,\
            End_Timestamp",
        ),
        (
            "scratch_memory",
            "Kind,Operation,Agent_Id,Queue_Id,Thread_Id,Alloc_Flags,Start_Timestamp,End_Timestamp",
        ),
        ("counter_collection", &format!("{counters},Start_Timestamp,End_Timestamp")),
        ("spm_counter_collection", &format!("{counters},Timestamp")),
        (
            "graph_launch",
            "Kind,Agent_Id,Queue_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp,\
            Duration,Graph_Exec_Id,Kernel_Dispatch_Count",
        ),
        (
            "hip_event",
            "Kind,Operation,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Event_Handle,Source_Queue_Id,\
            Correlation_Id,Start_Timestamp,End_Timestamp,Duration",
        ),
    ] {
        let rows = csv(&output.file(&format!("{stem}_trace.csv")));
        assert_eq!(Vec::from_iter(rows[0].keys().cloned()).join(","), format!("Guid,{header}"));
    }
    let values = column(&output, "counter_collection_trace.csv", "Counter_Value");
    assert_eq!(values, ["64.0", "0.25", ""]);
    assert_eq!(
        column(&output, "memory_allocation_trace.csv", "Operation"),
        ["MEMORY_ALLOCATION_ALLOCATE", "SCRATCH_MEMORY_ALLOCATE"]
    );
}

#[test]
fn rows_have_graph_ids_durations_and_exact_sizes() {
    let trace = tour();
    let (output, guid) = (trace.write(converted_csv()), guid(&trace.catalog.processes[0]));
    let rows = |suffix| body(&output, suffix).join("\n").replace(&format!("\"{guid}\""), "GUID");
    assert_eq!(
        rows("kernel_trace.csv"),
        r#"GUID,"KERNEL_DISPATCH","Agent 1",9,3,5,6,401,1,2,"add(int*)",20,100,200,100,600,8,32,0,0,128,4,1,8589934592,2,3"#
    );
    assert_eq!(
        rows("memory_copy_trace.csv"),
        r#"GUID,"MEMORY_COPY","MEMORY_COPY_HOST_TO_DEVICE",3,5,6,"Agent 0","Agent 1",40,150,250
GUID,"MEMORY_COPY","MEMORY_SET",0,0,0,"Agent 1","Agent 1",0,400,500"#
    );
    assert!(
        rows("memory_allocation_trace.csv")
            .ends_with(r#"_FREE","",0,"0x000000000000AB00",0,70,75"#)
    );
    assert_eq!(column(&output, "regions_trace.csv", "Function")[..3], ["step", "epoch", "tick"]);
}

#[test]
fn agents_have_a_column_for_each_capability() {
    let mut trace = tour();
    let capability = (1 << 31) | (9 << 22) | (2 << 12) | 1;
    let properties = [("capability", capability), ("fw_version", 0x4c8), ("family_id", 141)];
    let properties = properties.map(|(name, value)| (name.into(), value));
    trace.catalog.processes[0].devices[1].properties.extend(properties);
    let output = trace.write(converted_csv());
    let gpu = &csv(&output.file("agent_info.csv"))[1];
    let cells = Vec::from_iter(gpu.iter().map(|(key, cell)| (&**key, cell.as_str().unwrap())));
    assert_eq!(cells.len(), 78);
    assert_eq!(cells[34..36], [("Fw_Version", "200"), ("Cap_Hotpluggable", "1")]);
    assert_eq!([cells[44], cells[53]], [("Cap_Doorbelltype", "2"), ("Cap_Asicrevision", "9")]);
    assert_eq!(cells[59], ("Cap_Perqueueresetsupported", "1"));
    assert_eq!(cells[62..64], [("Workgroup_Max_Size", "0"), ("Family_Id", "141")]);
    let read = load(&[output.0.path()]);
    assert_eq!(read.catalog.processes[0].devices[1].properties["capability"], capability);
}

#[test]
fn processes_share_files_in_order_of_guid_and_time() {
    let long = "long ".repeat(50);
    let events = || [range("late", 9, 10), range("inner", 1, 5), range(&long, 1, 8)];
    let trace = (1..=5).fold(Trace::default(), |trace, pid| trace.with(process(pid), events()));
    let output = trace.write(converted_csv());
    assert_eq!(listing(output.0.path()), ["out_agent_info.csv", "out_regions_trace.csv"]);

    let identity = |process: &Process| (guid(process), process.pid);
    let mut expected = Vec::from_iter(trace.catalog.processes.iter().map(identity));
    expected.sort();
    let guids = expected.iter().flat_map(|(guid, _)| [guid.as_str(); 3]);
    assert_eq!(column(&output, "regions_trace.csv", "Guid"), Vec::from_iter(guids));
    assert_eq!(
        column(&output, "regions_trace.csv", "Function"),
        [&long, "inner", "late"].repeat(5)
    );

    let read = load(&[output.0.path()]);
    let stored = |process: &Process| (process.guid.clone().unwrap(), process.pid);
    assert_eq!(Vec::from_iter(read.catalog.processes.iter().map(stored)), expected);
    assert!(read.events.iter().all(|read| read.iter().rev().eq(&events())));
}

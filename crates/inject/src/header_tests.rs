//! Holds what this library declares of vendors' ABIs to their own headers and binaries.

use std::fs::{self, File};
use std::mem::offset_of;
use std::path::Path;
use std::process::Command;

use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::nvidia::{CUPTI_RELEASES, cupti_flags};
use wavetap_harness::{Build, assert_in_cpp, testing_dir};

use crate::amd::event_ages::{self, Event, Wait};
use crate::amd::hip::tracer;
use crate::amd::hsa::{Packet, PointerInfo, QueueHead, Root, SLOTS};
use crate::amd::hsa_calls::{self, LARGE_FUNCTION};
use crate::amd::paging::{self, lines};
use crate::amd::scratch;
use crate::nvidia::layout::{FIELDS, kind};
use crate::sys::arch::STACK_WORDS;

const HIP_FUNCTIONS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/amd/hip/functions.txt");

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn hsa_is_as_its_headers_say() {
    let slots = SLOTS.iter().map(|(table, index, name)| match *table {
        "core" => format!("offsetof(CoreApiTable, hsa_{name}_fn) == 16 + 8 * {index}"),
        _ => format!("offsetof(AmdExtTable, hsa_amd_{name}_fn) == 16 + 8 * {index}"),
    });
    let fields = [
        ("hsa_kernel_dispatch_packet_t, workgroup_size_x", offset_of!(Packet, workgroup)),
        ("hsa_kernel_dispatch_packet_t, grid_size_x", offset_of!(Packet, grid)),
        ("hsa_kernel_dispatch_packet_t, private_segment_size", offset_of!(Packet, scratch)),
        ("hsa_kernel_dispatch_packet_t, group_segment_size", offset_of!(Packet, lds)),
        ("hsa_kernel_dispatch_packet_t, kernel_object", offset_of!(Packet, kernel_object)),
        ("hsa_barrier_and_packet_t, completion_signal", offset_of!(Packet, completion)),
        ("hsa_queue_t, base_address", offset_of!(QueueHead, packets)),
        ("hsa_queue_t, doorbell_signal", offset_of!(QueueHead, doorbell)),
        ("hsa_queue_t, size", offset_of!(QueueHead, size)),
        ("hsa_amd_pointer_info_t, agentOwner", offset_of!(PointerInfo, owner)),
        ("HsaApiTable, finalizer_ext_", offset_of!(Root, finalizer)),
        ("HsaApiTable, image_ext_", offset_of!(Root, image)),
        ("HsaApiTable, tools_", offset_of!(Root, tools)),
        ("ToolsApiTable, hsa_amd_tool_scratch_event_async_reclaim_end_fn", 16 + 8 * 5),
        ("hsa_amd_event_scratch_free_end_t, queue", offset_of!(scratch::Event, queue)),
        ("hsa_amd_event_scratch_free_end_t, flags", offset_of!(scratch::Event, flags)),
        ("hsa_amd_event_scratch_alloc_end_t, size", offset_of!(scratch::Event, bytes)),
    ];
    let fields = fields.map(wavetap_harness::offset_claim);
    assert_in_hsa(slots.chain(fields));
}

fn assert_in_hsa(claims: impl IntoIterator<Item = String>) {
    let flags = [
        "-DAMD_INTERNAL_BUILD".into(),
        format!("-I{}/hsa", Stack::current().include_dir().display()),
        format!("-I{}/tools", testing_dir().display()),
    ];
    assert_in_cpp(&["hsa_api_trace.h", "stack_words.h"], &flags, claims);
}

#[test]
fn hsas_tables_are_listed_whole_and_the_wrappers_can_pass_their_calls_on() {
    let header = Stack::current().include_dir().join("hsa/hsa_api_trace.h");
    let header = fs::read_to_string(header).unwrap();
    let mut claims = Vec::new();
    let tables = ["CoreApiTable", "AmdExtTable", "FinalizerExtTable", "ImageExtTable"];
    for (table, functions) in tables.into_iter().zip(&*hsa_calls::FUNCTIONS) {
        let names = functions.iter().map(|function| function.name);
        let names: Vec<_> =
            names.take_while(|name| header.contains(&format!("{name}_fn"))).collect();
        claims.push(format!("sizeof({table}) == 16 + 8 * {}", names.len()));
        for (index, name) in names.into_iter().enumerate() {
            let most = if name == LARGE_FUNCTION.0 { LARGE_FUNCTION.1 } else { STACK_WORDS };
            claims.push(format!("offsetof({table}, {name}_fn) == 16 + 8 * {index}"));
            claims.push(format!("stack_words(decltype({table}::{name}_fn)()) <= {most}"));
        }
    }
    assert_in_hsa(claims);
}

#[test]
fn the_drivers_events_are_as_linuxs_header_says() {
    use lines::kind::*;
    let kinds = [
        ("MIGRATE_START", MIGRATE_START),
        ("MIGRATE_END", MIGRATE_END),
        ("PAGE_FAULT_START", FAULT_START),
        ("PAGE_FAULT_END", FAULT_END),
        ("QUEUE_EVICTION", EVICTION),
        ("QUEUE_RESTORE", RESTORE),
        ("UNMAP_FROM_GPU", UNMAP),
    ];
    let mut claims = vec![format!("AMDKFD_IOC_SMI_EVENTS == {}", paging::OPEN_STREAM)];
    claims.extend(kinds.map(|(name, number)| format!("KFD_SMI_EVENT_{name} == {number}")));
    for (prefix, causes) in [
        ("MIGRATE", lines::MIGRATION_CAUSES),
        ("QUEUE_EVICTION", lines::EVICTION_CAUSES),
        ("SVM_UNMAP", lines::UNMAP_CAUSES),
    ] {
        let claim = |(number, cause)| format!("KFD_{prefix}_TRIGGER_{cause} == {number}");
        let claim = |pair| claim(pair).replace("TRIGGER_CRIU", "CRIU");
        claims.extend(causes.iter().enumerate().map(claim));
    }
    claims.push(format!("AMDKFD_IOC_WAIT_EVENTS == {}", event_ages::WAIT));
    claims.push(format!("sizeof(kfd_event_data) == {}", size_of::<Event>()));
    let fields = [
        ("kfd_ioctl_wait_events_args, events_ptr", offset_of!(Wait, events)),
        ("kfd_ioctl_wait_events_args, num_events", offset_of!(Wait, count)),
        ("kfd_ioctl_wait_events_args, wait_for_all", offset_of!(Wait, for_all)),
        // The age shares its place with this, and Debian 12's header is too old to name it.
        ("kfd_event_data, memory_exception_data", offset_of!(Event, age)),
        ("kfd_event_data, event_id", offset_of!(Event, id)),
    ];
    claims.extend(fields.map(wavetap_harness::offset_claim));
    // It includes a header that Debian 12 lacks, and needs only the basic types from it.
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("drm")).unwrap();
    fs::write(folder.path().join("drm/drm.h"), "#include <linux/types.h>").unwrap();
    assert_in_cpp(&["linux/kfd_ioctl.h"], &[format!("-I{}", folder.path().display())], claims);
}

/// ROCm 6.3.3 comes with no HIP headers, so this asks the library itself.
#[test]
fn hips_functions_are_in_the_slots_that_its_library_calls() {
    let stack = Stack::current();
    let probe = stack.host(Build::new("workloads/hip/slots.c").arg("-rdynamic")).program();
    let sim = Sim::new().preload(stack.bridge());
    let found = output_of(
        sim.command(probe).arg(stack.hip_runtime()).stdin(File::open(HIP_FUNCTIONS).unwrap()),
    );

    let listed = fs::read_to_string(HIP_FUNCTIONS).unwrap();
    let listed: Vec<&str> =
        listed.lines().map(|line| line.split([' ', '\t']).next().unwrap()).collect();
    for (slot, name) in found.lines().map(|line| line.split_once(' ').unwrap()) {
        // The plain symbol is the first version's. The header gives the name to the second.
        let name = if name == "hipChooseDevice" { "hipChooseDeviceR0000" } else { name };
        assert_eq!(listed[slot.parse::<usize>().unwrap()], name);
    }
    assert!(found.lines().count() > 440);

    if stack.include_dir().join("hip").exists() {
        let script = testing_dir().join("tools/hip_functions.py");
        for (table, list) in [
            ("HipDispatchTable", include_str!("amd/hip/functions.txt")),
            ("HipCompilerDispatchTable", include_str!("amd/hip/compiler_functions.txt")),
        ] {
            let mut generate = Command::new("python3");
            assert_eq!(output_of(generate.arg(&script).arg(stack.include_dir()).arg(table)), list);
        }
        let headers =
            ["hip/hip_runtime.h", "hip/hip_deprecated.h", "hip/amd_detail/hip_prof_str.h"];
        let flags =
            ["-D__HIP_PLATFORM_AMD__".into(), format!("-I{}", stack.include_dir().display())];
        let claims = [
            format!("sizeof(hip_api_data_t) + 32 == {}", size_of::<tracer::Data>()),
            "offsetof(hipLaunchConfig_t, stream) == 32 && offsetof(HIP_LAUNCH_CONFIG, hStream) == 32".into(),
        ];
        assert_in_cpp(&headers, &flags, claims);
    }
}

/// The version of a record that a release of CUPTI writes: the highest in its header.
fn current_type(header: &str, family: &str) -> String {
    let version = |rest: &str| rest.split_once(';')?.0.parse::<u32>().ok();
    let highest = header.split(&format!("}} {family}")).skip(1).filter_map(version).max();
    highest.map_or(family.into(), |version| format!("{family}{version}"))
}

#[test]
fn cuptis_records_are_as_the_headers_of_each_release_say() {
    for release in CUPTI_RELEASES {
        let flags = cupti_flags(release);
        let header = fs::read_to_string(
            Path::new(flags[0].trim_start_matches("-isystem")).join("cupti_activity.h"),
        )
        .unwrap();
        let fields =
            FIELDS.iter().filter(|(_, field, ..)| (release, *field) != ("12.0", "graphExec"));
        let fields = fields.map(|&(family, names, offset, size)| {
            let record = current_type(&header, family);
            let (first, last) = names.split_once("..").unwrap_or((names, names));
            let end = format!("offsetof({record}, {last}) + sizeof({record}::{last})");
            format!("offsetof({record}, {first}) == {offset} && {end} == {offset} + {size}")
        });
        let kinds = [
            ("MEMCPY", kind::COPY),
            ("MEMSET", kind::FILL),
            ("DRIVER", kind::DRIVER_CALL),
            ("RUNTIME", kind::RUNTIME_CALL),
            ("DEVICE", kind::DEVICE),
            ("CONCURRENT_KERNEL", kind::KERNEL),
            ("MEMCPY2", kind::PEER_COPY),
            ("MEMORY2", kind::MEMORY),
            ("GRAPH_TRACE", kind::GRAPH),
        ];
        let kinds = kinds.map(|(name, number)| format!("CUPTI_ACTIVITY_KIND_{name} == {number}"));
        assert_in_cpp(&["cupti.h"], &flags, fields.chain(kinds));
    }
}

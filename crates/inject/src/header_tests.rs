//! Holds what this library declares of vendors' ABIs to their own headers and binaries.

use std::fs::{self, File};
use std::mem::offset_of;
use std::path::Path;
use std::process::Command;

use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::nvidia::{CUPTI_RELEASES, cupti_flags};
use wavetap_harness::{Build, assert_in_cpp, testing_dir};

use crate::amd::hip::tracer;
use crate::amd::hsa::{Packet, PointerInfo, QueueHead, SLOTS};
use crate::nvidia::layout::{FIELDS, kind};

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
    ];
    let fields = fields.map(|(field, offset)| format!("offsetof({field}) == {offset}"));
    let flags = [
        "-DAMD_INTERNAL_BUILD".into(),
        format!("-I{}/hsa", Stack::current().include_dir().display()),
    ];
    assert_in_cpp(&["hsa_api_trace.h"], &flags, slots.chain(fields));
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
    let listed: Vec<&str> = listed.lines().map(|line| line.split(' ').next().unwrap()).collect();
    for (slot, name) in found.lines().map(|line| line.split_once(' ').unwrap()) {
        // The plain symbol is the first version's. The header gives the name to the second.
        let name = if name == "hipChooseDevice" { "hipChooseDeviceR0000" } else { name };
        assert_eq!(listed[slot.parse::<usize>().unwrap()], name);
    }
    assert!(found.lines().count() > 440);

    if stack.include_dir().join("hip").exists() {
        let script = testing_dir().join("tools/hip_functions.py");
        let generated = output_of(Command::new("python3").arg(script).arg(stack.include_dir()));
        assert_eq!(generated, fs::read_to_string(HIP_FUNCTIONS).unwrap());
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
            let (record, (first, last)) =
                (current_type(&header, family), names.split_once("..").unwrap_or((names, names)));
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
        ];
        let kinds = kinds.map(|(name, number)| format!("CUPTI_ACTIVITY_KIND_{name} == {number}"));
        assert_in_cpp(&["cupti.h"], &flags, fields.chain(kinds));
    }
}
